"""A task's source, read-only, and a set of edits over it that is held in memory."""

import os
import posixpath
import re
from collections.abc import Iterator, Mapping
from pathlib import Path

from vulnmark.limits import MIB, PATCH_BYTES

Edits = Mapping[str, bytes | None]
"""New content by path. None deletes."""

# What tools leave in a tree. An agent may use any of them, whatever the task's language.
_LITTER = {".git", "__pycache__", ".pytest_cache", ".mypy_cache", ".ruff_cache", ".hypothesis", ".tox"}
_LONGEST_NAME = 255
# macOS ends a whole path at 1024 bytes, and a patch is made in a temporary folder.
_LONGEST_PATH = 900
# Every spelling that git takes for its own folder, and so keeps out of a patch.
_GIT_FOLDER = re.compile(r"(?:\.git|git~1)[. ]*(?::.*)?", re.IGNORECASE)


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


class WorkspaceError(Exception):
    """What was asked cannot be done. The message says what to do instead."""


class EditsTooLarge(WorkspaceError):
    """Together, the edited files would pass their limit."""


class Workspace:
    def __init__(self, snapshot: Snapshot) -> None:
        self.snapshot = snapshot
        self.edits: dict[str, bytes | None] = {}

    def paths(self) -> list[str]:
        return sorted(
            path for path in self.snapshot.files | self.edits.keys() if self.edits.get(path, b"") is not None
        )

    def read(self, path: str) -> bytes | None:
        return self.edits[path] if path in self.edits else self.snapshot.read(path)

    def write(self, path: str, content: bytes | None) -> None:
        if content is not None and self.read(path) is None:
            self._check_can_create(path)
        others = sum(len(edit or b"") for edited, edit in self.edits.items() if edited != path)
        if others + len(content or b"") > PATCH_BYTES:
            raise EditsTooLarge(f"The edited files would pass the limit of {PATCH_BYTES // MIB} MiB.")
        if content == self.snapshot.read(path):
            self.edits.pop(path, None)
        else:
            self.edits[path] = content

    def _check_can_create(self, path: str) -> None:
        parts = path.split("/")
        for depth, part in enumerate(parts, 1):
            above = "/".join(parts[:depth])
            if above in self.snapshot.off_limits or _GIT_FOLDER.fullmatch(part):
                raise WorkspaceError(f"{above} is a link or is not part of the source. Choose another path.")
            if self.read(above) is not None:
                raise WorkspaceError(f"{above} is a file, not a folder. Choose another path.")
        if any(other.startswith(f"{path}/") for other in self.paths()):
            raise WorkspaceError(f"{path} is a folder. Name a file in it.")


def inside_path(path: str, repo: str) -> str:
    """`path` relative to the repository, which is at `repo` in the sandbox. The root is ''."""
    normal = posixpath.normpath(path.strip().replace("\\", "/") or ".")
    if normal == repo or normal.startswith(f"{repo}/"):
        normal = normal.removeprefix(repo).lstrip("/") or "."
    if normal.startswith("/") or normal.split("/")[0] == "..":
        raise WorkspaceError(f"{path} is outside the repository. Give a path relative to its root.")
    if not (normal.isprintable() and _fits(normal.encode())):
        raise WorkspaceError("That is not a usable path. Use list_files to see the repository's paths.")
    return "" if normal == "." else normal


def _fits(path: bytes) -> bool:
    return len(path) <= _LONGEST_PATH and all(len(name) <= _LONGEST_NAME for name in path.split(b"/"))
