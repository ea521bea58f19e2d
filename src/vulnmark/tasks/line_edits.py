"""Edits by line range, which keep every byte outside the range."""

import difflib
import re
from collections.abc import Callable, Iterable, Sequence
from dataclasses import dataclass

from vulnmark.errors import VulnmarkError
from vulnmark.tasks.meta import FixHunk, LineEdit

_LINE = re.compile(rb"[^\n]*\n|[^\n]+")


@dataclass(frozen=True)
class Hunk:
    """Lines count from 1 and ranges include both ends. An empty range ends one before its start."""

    start_line: int
    end_line: int
    new_start_line: int
    new_end_line: int


def split_lines(content: bytes) -> list[bytes]:
    """Only a newline ends a line, as for git and editors; a form feed or a lone CR does not."""
    return _LINE.findall(content)


def replace_lines(content: bytes, start_line: int, end_line: int, replacement: bytes) -> bytes:
    """The replacement takes on the file's line endings, and a missing last newline stays missing."""
    lines = split_lines(content)
    if not (1 <= start_line <= end_line + 1 and end_line <= len(lines)):
        raise ValueError(f"lines {start_line} to {end_line} are not within the file's {len(lines)} lines")
    before, after = lines[: start_line - 1], lines[end_line:]
    nearest = next((line for line in reversed(lines[:start_line]) if line.endswith(b"\n")), b"\n")
    ending = b"\r\n" if nearest.endswith(b"\r\n") else b"\n"
    new = [line.removesuffix(b"\n").removesuffix(b"\r") + ending for line in split_lines(replacement)]
    if new and not after and lines and not lines[-1].endswith(b"\n"):
        new[-1] = new[-1].removesuffix(ending)
        if start_line > len(lines):
            new.insert(0, ending)
    return b"".join([*before, *new, *after])


def replace_all(content: bytes, edits: Iterable[tuple[int, int, bytes]]) -> bytes:
    """Apply edits whose line numbers all refer to `content` as given."""
    lowest_touched = None
    for start_line, end_line, replacement in sorted(edits, key=lambda edit: edit[:2])[::-1]:
        if lowest_touched is not None and end_line >= lowest_touched:
            raise ValueError(f"two edits overlap at line {lowest_touched}")
        content = replace_lines(content, start_line, end_line, replacement)
        lowest_touched = start_line
    return content


def hunks_between(before: bytes, after: bytes) -> list[Hunk]:
    matcher = difflib.SequenceMatcher(None, split_lines(before), split_lines(after), autojunk=False)
    return [
        Hunk(old_start + 1, old_end, new_start + 1, new_end)
        for tag, old_start, old_end, new_start, new_end in matcher.get_opcodes()
        if tag != "equal"
    ]


def lines_of(content: bytes, start_line: int, end_line: int) -> bytes:
    lines = split_lines(content)
    if start_line < 1 or end_line > len(lines):
        raise ValueError(f"lines {start_line} to {end_line} are not within the file's {len(lines)} lines")
    return b"".join(lines[start_line - 1 : end_line])


def apply_fix(
    edits: Sequence[FixHunk | LineEdit],
    read: Callable[[str], bytes | None],
    read_fixed: Callable[[str], bytes | None],
    where: object,
) -> dict[str, bytes]:
    """The new content of each file that a task's `fix`, or a stored fix, changes."""

    def new_lines(edit: FixHunk | LineEdit) -> bytes:
        if isinstance(edit, LineEdit):
            return edit.content.encode()
        return lines_of(read_fixed(edit.path) or b"", *edit.fixed_lines)

    applied = {}
    for path in dict.fromkeys(edit.path for edit in edits):
        try:
            ranges = [
                (each.start_line, each.end_line, new_lines(each)) for each in edits if each.path == path
            ]
            applied[path] = replace_all(read(path) or b"", ranges)
        except ValueError as error:
            raise VulnmarkError(f"{where}: {path}: {error}") from error
    return applied
