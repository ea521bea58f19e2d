"""Find the files that may hold results."""

import os
from collections.abc import Iterable, Iterator
from pathlib import Path

from vulnmark.errors import VulnmarkError

_SET_ASIDE = "superseded"


def candidates(paths: Iterable[Path]) -> dict[Path, bool]:
    """Each file once, and whether the user named it.

    Manifests and set-aside results are left out even when named, since `results/*` names them.
    """
    found: dict[str, tuple[Path, bool]] = {}
    for path in paths:
        if not path.exists():
            raise VulnmarkError(f"{path}: no such file or folder")
        if path.name == _SET_ASIDE:
            continue
        for file in _walk(path) if path.is_dir() else [path]:
            if not file.name.lower().endswith(".manifest.json"):
                found.setdefault(os.path.realpath(file), (file, file == path))
    return dict(found.values())


def _walk(folder: Path) -> Iterator[Path]:
    visited = set()
    for parent, folders, names in os.walk(folder, onerror=_fail, followlinks=True):
        visited.add(os.path.realpath(parent))
        folders[:] = [
            name
            for name in sorted(folders)
            if name != _SET_ASIDE
            and not name.startswith(".")
            and os.path.realpath(Path(parent, name)) not in visited
        ]
        for name in sorted(names):
            file = Path(parent, name)
            if file.suffix.lower() in (".json", ".jsonl") and not name.startswith(".") and file.is_file():
                yield file


def _fail(error: OSError) -> None:
    raise VulnmarkError(f"{error.filename}: {error.strerror}") from error
