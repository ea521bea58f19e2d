"""Writes that survive a crash, and the lock that keeps two runs off one output."""

import hashlib
import os
import secrets
import shutil
import time
from collections.abc import Iterable, Iterator
from contextlib import contextmanager
from datetime import UTC, datetime
from pathlib import Path
from typing import BinaryIO

from filelock import FileLock, Timeout

from vulnmark.errors import VulnmarkError

_SYNC_INTERVAL_S = 1.0


@contextmanager
def _naming(path: Path) -> Iterator[None]:
    try:
        yield
    except OSError as error:
        raise VulnmarkError(f"Cannot write {path}: {error.strerror}") from error


def _partial_prefix(path: Path) -> str:
    """Tells whose partial file it is, and is short however long the name is."""
    return f".{hashlib.sha256(os.fsencode(path.name)).hexdigest()[:12]}-"


def remove_partials(folder: Path, names: Iterable[str]) -> None:
    """Delete what killed runs left of their attempts to replace these files. Hold the lock first."""
    prefixes = tuple(_partial_prefix(folder / name) for name in names)
    with _naming(folder):
        for partial in folder.glob(".*.partial"):
            if partial.name.startswith(prefixes):
                partial.unlink()


@contextmanager
def replacing(path: Path) -> Iterator[BinaryIO]:
    """A file that takes the place of `path` once it is whole. Until then `path` is untouched."""
    partial = path.with_name(f"{_partial_prefix(path)}{secrets.token_hex(6)}.partial")
    with _naming(path):
        path.parent.mkdir(parents=True, exist_ok=True)
        try:
            with partial.open("xb") as file:
                yield file
                file.flush()
                os.fsync(file.fileno())
            partial.replace(path)
        finally:
            partial.unlink(missing_ok=True)


def write_atomically(path: Path, content: str | bytes) -> None:
    with replacing(path) as file:
        file.write(content.encode(errors="backslashreplace") if isinstance(content, str) else content)


def set_aside_path(path: Path) -> Path:
    """Where to keep what a run would drop from `path`. Reports skip this folder."""
    stamp = datetime.now(UTC).strftime("%Y%m%dT%H%M%S%fZ")
    return path.parent / "superseded" / stamp / path.name


def set_aside(path: Path, keep_original: bool = False) -> Path:
    target = set_aside_path(path)
    with _naming(target):
        target.parent.mkdir(parents=True, exist_ok=True)
        (shutil.copy if keep_original else os.replace)(path, target)
    return target


class LineLog:
    """An append-only file. A line has reached the operating system when `append` returns."""

    def __init__(self, path: Path) -> None:
        self.path = path
        with _naming(path):
            path.parent.mkdir(parents=True, exist_ok=True)
            self._file = path.open("a+b", buffering=0)
            self._size = self._file.seek(0, os.SEEK_END)
            self._file.seek(max(0, self._size - 1))
            # A torn last line must not swallow the next record.
            if self._file.read(1) not in (b"", b"\n"):
                self._size += self._file.write(b"\n")
        self._synced_at = time.monotonic()

    def append(self, line: bytes) -> int:
        """Add `line`, which holds no newline, and return the offset at which it starts."""
        offset, remaining = self._size, memoryview(line + b"\n")
        with _naming(self.path):
            try:
                while remaining:
                    remaining = remaining[self._file.write(remaining) :]
            except OSError:
                self._file.truncate(offset)
                raise
            # Syncing each line would bound a run's speed; only a power cut can lose this second.
            if time.monotonic() - self._synced_at > _SYNC_INTERVAL_S:
                os.fsync(self._file.fileno())
                self._synced_at = time.monotonic()
        self._size += len(line) + 1
        return offset

    def close(self) -> None:
        with _naming(self.path), self._file:
            os.fsync(self._file.fileno())


@contextmanager
def exclusive(output: Path) -> Iterator[None]:
    """Hold `output` for this run. The lock dies with the process, so a killed run leaves none."""
    lock = FileLock(output.with_name(f".{output.name}.lock"), blocking=False)
    with _naming(output):
        output.parent.mkdir(parents=True, exist_ok=True)
        try:
            lock.acquire()
        except Timeout:
            raise VulnmarkError(
                f"Another run is writing {output}. Wait for it, or choose another output."
            ) from None
    try:
        yield
    finally:
        lock.release()
