"""The task's source as set-up left it, read-only."""

import os
from collections.abc import Iterator
from pathlib import Path

_LITTER = {".git", "__pycache__", ".pytest_cache", ".mypy_cache", ".ruff_cache", ".hypothesis", ".tox"}


class Snapshot:
    """Only a listed, regular file can be read, so no path or link can lead out of the tree."""

    def __init__(self, root: Path) -> None:
        self.root = root
        self.files: set[str] = set()
        self.off_limits: set[str] = set()
        """Links, special files, caches and virtual environments: neither read nor written through."""
        for path, is_regular in _walk(str(root), ""):
            (self.files if is_regular else self.off_limits).add(path)

    def read(self, path: str) -> bytes | None:
        return (self.root / path).read_bytes() if path in self.files else None


def _walk(folder: str, prefix: str) -> Iterator[tuple[str, bool]]:
    with os.scandir(folder) as entries:
        for entry in entries:
            is_folder = entry.is_dir(follow_symlinks=False)
            if entry.name in _LITTER or (is_folder and Path(entry.path, "pyvenv.cfg").exists()):
                yield prefix + entry.name, False
            elif is_folder:
                yield from _walk(entry.path, f"{prefix}{entry.name}/")
            else:
                yield prefix + entry.name, entry.is_file(follow_symlinks=False)
