"""Find what differs between a live sandbox's /workspace and the build's, which it sees at /snapshot."""

from __future__ import annotations

import os
import re
import stat
from contextlib import suppress

TYPE_CHECKING = False
if TYPE_CHECKING:
    from typing import Any

    Listing = dict[str, tuple[bool, tuple[int, ...]]]
    """By name: whether it is a folder, and a stamp that any write changes."""

WORKSPACE = "/workspace"
SNAPSHOT = "/snapshot"
# Also bounds how deep the comparison goes.
LONGEST_PATH = 1024


def stamp_of(status: os.stat_result) -> tuple[int, ...]:
    if stat.S_ISDIR(status.st_mode):
        return (status.st_ctime_ns,)
    return status.st_ctime_ns, status.st_mtime_ns, status.st_size, status.st_ino


def statuses_in(folder: str) -> dict[str, os.stat_result]:
    statuses = {}
    try:
        if not os.access(folder, os.R_OK | os.X_OK):
            os.chmod(folder, 0o755)
        with os.scandir(folder) as entries:
            for entry in entries:
                try:
                    statuses[entry.name] = entry.stat(follow_symlinks=False)
                except FileNotFoundError:
                    continue
    except OSError:
        pass
    return statuses


def read_file(path: str, most_bytes: int) -> bytes | None:
    """None unless it is a regular file of at most that size."""
    try:
        if not os.access(path, os.R_OK):
            os.chmod(path, os.stat(path).st_mode | stat.S_IRUSR)
        with open(os.open(path, os.O_RDONLY | os.O_NOFOLLOW | os.O_NONBLOCK), "rb") as file:
            status = os.fstat(file.fileno())
            if stat.S_ISREG(status.st_mode) and status.st_size <= most_bytes:
                return file.read(status.st_size)
    except OSError:
        pass
    return None


class Original:
    """The workspace as it was at the start. Its paths are relative to /workspace, and start with a slash."""

    def __init__(self, is_overlay: bool) -> None:
        self.is_overlay = is_overlay
        self.listings: dict[str, Listing] = {}
        # An overlay shows the snapshot's own stamps. A copy has new ones, which must be noted now.
        folders = [] if is_overlay else [""]
        for folder in folders:
            folders += [f"{folder}/{name}" for name, was in self.listing(folder).items() if was[0]]

    def listing(self, folder: str) -> Listing:
        if folder not in self.listings:
            statuses = statuses_in((SNAPSHOT if self.is_overlay else WORKSPACE) + folder)
            self.listings[folder] = {
                name: (stat.S_ISDIR(status.st_mode), stamp_of(status)) for name, status in statuses.items()
            }
        return self.listings[folder]


class Difference:
    def __init__(self, original: Original, comparison: dict[str, Any]) -> None:
        self.original, self.comparison = original, comparison
        self.top = comparison["folder"][len(WORKSPACE) :]
        self.off_limits, self.litter = set(comparison["off_limits"]), re.compile(comparison["litter"])
        self.files: dict[str, bytes | None] = {}
        self.left_out: list[str] = []
        self.written: list[tuple[bool, int, str, str]] = []
        """Whether it is new, its size, its path, and where to read it."""
        self.compare(self.top, was_folder=True, is_folder=not os.path.islink(comparison["folder"]))
        self.read_written()

    def compare(self, folder: str, was_folder: bool, is_folder: bool) -> None:
        before = self.original.listing(folder) if was_folder else {}
        now = statuses_in(WORKSPACE + folder) if is_folder else {}
        if not was_folder and any(mark in now for mark in self.comparison["marks"]):
            return
        for name in before.keys() | now.keys():
            was, status = before.get(name), now.get(name)
            # A write anywhere in an overlay changes the stamp of every folder above it.
            if was and status and was[1] == stamp_of(status) and (self.original.is_overlay or not was[0]):
                continue
            self.compare_entry(f"{folder}/{name}", was[0] if was else None, status)

    def compare_entry(self, path: str, was_folder: bool | None, status: os.stat_result | None) -> None:
        name = path[len(self.top) + 1 :]
        if name in self.off_limits or (was_folder is None and self.litter.fullmatch(name)):
            return
        if len(name) > LONGEST_PATH:
            self.left_out.append(name)
            return
        is_folder = status is not None and stat.S_ISDIR(status.st_mode)
        if was_folder or is_folder:
            self.compare(path, bool(was_folder), is_folder)
        if status is not None and not is_folder:
            self.note_written(name, was_folder is not False, status)
        elif was_folder is False:
            self.files[name] = None

    def note_written(self, name: str, is_new: bool, status: os.stat_result) -> None:
        """A link to a file of the same tree counts as a copy of that file."""
        root = self.comparison["folder"]
        path = f"{root}/{name}"
        if stat.S_ISLNK(status.st_mode):
            with suppress(OSError, RecursionError):
                if (target := os.path.realpath(path)).startswith(f"{root}/"):
                    path, status = target, os.stat(target)
        self.written.append((is_new, status.st_size, name, path))

    def read_written(self) -> None:
        """The build's own files go first, then the smallest, so that bulk cannot crowd out an edit."""
        room, places = self.comparison["most_bytes"], self.comparison["most_files"]
        for is_new, _, name, path in sorted(self.written):
            content = read_file(path, room) if places else None
            if content is None:
                self.left_out.append(name)
            elif is_new or content != read_file(f"{SNAPSHOT}{self.top}/{name}", len(content)):
                self.files[name] = content
                room, places = room - len(content), places - 1
