"""Read a unified diff, undoing the damage in transit that has only one reading, and apply its hunks.

`git apply` will not serve: it skips lines that a hunk's header does not count, and guesses where a hunk
with no context goes.
"""

import codecs
import operator
import os
import re
from collections.abc import Sequence
from dataclasses import dataclass, field
from functools import partial
from itertools import takewhile

from vulnmark.tasks.line_edits import split_lines

_COLOUR = re.compile(rb"\x1b\[[0-9;]*[mK]")
_HUNK_HEADER = re.compile(rb"@@ -(\d{1,9})(?:,(\d{1,9}))? \+(\d{1,9})(?:,(\d{1,9}))? @@")
_GIT_HEADER = re.compile(
    rb"(old mode|new mode|new file mode|deleted file mode|(?:dis)?similarity index|index"
    rb"|(?:rename|copy) (?:from|to)) (.*)"
)
_BINARY_STUB = re.compile(rb"Binary files (.*) and (.*) differ")
_ONLY_IN = re.compile(rb"Only in (.*?)/?: (.*)")
_NEXT_COMMIT = re.compile(rb"(?:From|commit) [0-9a-f]{40}")
_TIME = re.compile(rb"\t.*| +\d{4}-\d\d-\d\d \d\d:.*")
# How `diff -N` dates a file that does not exist, in any time zone.
_EPOCH = re.compile(rb"\s(?:1970-01-01|1969-12-31) \d\d:\d\d:00(?:\.0+)? [-+]\d{4}")
_RULE = re.compile(rb"--+")
_BULLET = re.compile(rb"[-+] \S")


class PatchError(Exception):
    """The patch does not apply to the task's source."""


@dataclass
class DiffHunk:
    old_start: int
    new_start: int
    lines: list[tuple[bytes, bytes]] = field(default_factory=list)
    """Each with its sign: a space, + or -."""
    lost_lines: int = 0
    """Of context, at its end. Stripping a patch loses those that are blank."""
    is_last: bool = False
    """It ends the patch, so its last line may have lost the white space at its end."""


@dataclass
class FileDiff:
    """What a patch says of one file. Names keep their prefixes."""

    old_name: str
    new_name: str
    span: list[int]
    """Its first line in the patch, and the one after its last."""
    commit: int = 0
    headers: dict[str, str] = field(default_factory=dict)
    """Git's extended headers, such as `rename from`. Any diff's new or deleted file is noted as git's is."""
    hunks: list[DiffHunk] = field(default_factory=list)
    binary: bytes | None = None
    """Git's binary patch."""
    lacks_content: bool = False
    """The patch only mentions the file, as in `Binary files differ` or `Only in`."""
    damage: str | None = None


def _undamaged(patch: bytes) -> bytes:
    patch = patch.removeprefix(codecs.BOM_UTF8)
    # No line of a plain diff starts with an escape.
    if b"\n\x1b[" in b"\n" + patch:
        patch = _COLOUR.sub(b"", patch)
    # If even its headers end in CRLF, the patch file itself was converted.
    if patch.count(b"\n") == patch.count(b"\r\n"):
        patch = patch.replace(b"\r\n", b"\n").removesuffix(b"\r")
    return patch


class Diff:
    """A patch, as its files. Reading one never fails: what is wrong with it is noted as `damage`."""

    def __init__(self, patch: bytes) -> None:
        patch = _undamaged(patch)
        self._is_stripped = not patch.endswith(b"\n")
        self.lines = split_lines(patch + b"\n" * self._is_stripped)
        self.files: list[FileDiff] = []
        self.damage: str | None = None
        """That which cannot be put down to one file."""
        self._at = self._commit = 0
        self._in_prose = self._in_preamble = True
        while self._at < len(self.lines):
            self._read_next()
            if self.files and not self._in_preamble:
                self.files[-1].span[1] = self._at

    def _peek(self, ahead: int = 0) -> bytes:
        return b"".join(self.lines[self._at + ahead : self._at + ahead + 1])

    def _take(self) -> bytes:
        self._at += 1
        return self.lines[self._at - 1].rstrip(b"\r\n")

    def _at_names(self) -> bool:
        return self._peek().startswith(b"--- ") and self._peek(1).startswith(b"+++ ")

    def _open(self, old_name: str, new_name: str) -> FileDiff:
        self.files.append(FileDiff(old_name, new_name, [self._at, self._at], self._commit))
        self._in_prose = self._in_preamble = False
        return self.files[-1]

    def _read_next(self) -> None:
        line = self._peek().rstrip(b"\r\n")
        if line.startswith(b"diff --git "):
            self._read_git_headers(self._open(*_split_names(line.removeprefix(b"diff --git "))))
        elif self._at_names():
            self._read_names(self._open("", ""))
        elif line.startswith(b"@@") and not self._in_prose:
            self._read_hunk(self.files[-1])
        elif stub := _BINARY_STUB.fullmatch(line):
            self._open(_unquoted(stub[1]), _unquoted(stub[2])).lacks_content = True
            self._take()
        elif only := _ONLY_IN.fullmatch(line):
            self._open("", os.fsdecode(b"/".join(only.groups()))).lacks_content = True
            self._take()
        else:
            self._read_other(self._take())

    def _read_other(self, line: bytes) -> None:
        """Prose may surround a diff. A line that looks like a change must not be taken for prose."""
        is_change = line.startswith((b"+", b"-")) and not _RULE.fullmatch(line.rstrip())
        if _HUNK_HEADER.search(line) or line.startswith(b"+++ "):
            self.damage = self.damage or f"line {self._at} belongs to no file"
        elif _NEXT_COMMIT.match(line):
            self._commit += 1
            self._in_prose = self._in_preamble = True
        elif is_change and not self._in_preamble and not (self._in_prose and _BULLET.match(line)):
            self.files[-1].damage = f"no hunk's header counts line {self._at}"
        elif line.strip() and not line.startswith(b" "):
            self._in_prose = True

    def _read_git_headers(self, file: FileDiff) -> None:
        self._take()
        while header := _GIT_HEADER.fullmatch(self._peek().rstrip(b"\r\n")):
            file.headers[header[1].decode()] = _unquoted(header[2])
            self._take()
        if self._at_names():
            self._read_names(file)
        elif self._peek().startswith(b"GIT binary patch"):
            start = self._at
            while self._peek() and not self._peek().startswith((b"diff --git ", b"-- ", b"```")):
                self._take()
            file.binary = b"".join(self.lines[start : self._at]).rstrip() + b"\n\n"
        elif self._peek().startswith(b"Binary files "):
            file.lacks_content = True
            self._take()
        elif not _may_have_no_hunk(file.headers):
            file.damage = "its changes are missing"

    def _read_names(self, file: FileDiff) -> None:
        names = []
        for header in ("new file mode", "deleted file mode"):
            text = self._take()[4:]
            name = _unquoted(_TIME.sub(b"", text).rstrip())
            if name == "/dev/null" or _EPOCH.search(text):
                file.headers.setdefault(header, "")
            names.append("" if name == "/dev/null" else name)
        file.old_name, file.new_name = names[0] or file.old_name, names[1] or file.new_name
        if not self._peek().startswith(b"@@"):
            file.damage = "its changes are missing"

    def _read_hunk(self, file: FileDiff) -> None:
        if not (header := _HUNK_HEADER.match(self._take())):
            file.damage = f"line {self._at} is no hunk's header"
            return
        old_start, old_left, new_start, new_left = (int(number or 1) for number in header.groups())
        hunk = DiffHunk(old_start, new_start)
        while line := self._peek():
            # An editor strips the space that marks a blank line of context.
            sign, text = (b" ", line) if line in (b"\n", b"\r\n") else (line[:1], line[1:])
            is_next_file = self._at_names() and self._peek(2).startswith(b"@@") and old_left * new_left != 1
            if sign == b"\\" and hunk.lines:
                hunk.lines[-1] = hunk.lines[-1][0], hunk.lines[-1][1].removesuffix(b"\n")
            elif (
                sign in b" +-"
                and (old_left or sign == b"+")
                and (new_left or sign == b"-")
                and not is_next_file
            ):
                hunk.lines.append((sign, text))
                old_left, new_left = old_left - (sign != b"+"), new_left - (sign != b"-")
            elif line.startswith(b" ") and not (old_left or new_left):
                # Context that the header does not count must match too.
                hunk.lines.append((sign, text))
            else:
                break
            self._take()
        hunk.lost_lines, hunk.is_last = old_left, self._at == len(self.lines)
        if hunk.is_last and (self._is_stripped or old_left) and len(hunk.lines) > 1:
            *others, (sign, text) = hunk.lines
            if sign == b"+" and all(each.endswith(b"\r\n") for _, each in others):
                hunk.lines[-1] = sign, _with_crlf(text)
        if old_left != new_left or all(sign == b" " for sign, _ in hunk.lines):
            file.damage = f"the hunk that ends at line {self._at} is not as its header counts"
        file.hunks.append(hunk)


def _may_have_no_hunk(headers: dict[str, str]) -> bool:
    """A change of name or mode, or an empty file that comes or goes."""
    if "index" not in headers:
        return bool(
            headers.keys() & {"rename to", "copy to", "new mode", "deleted file mode", "new file mode"}
        )
    return all(
        not blob.strip("0") or blob.startswith(("e69de29", "473a0f4"))
        for blob in headers["index"].split("..")
    )


def _unquoted(name: bytes) -> str:
    if name.startswith(b'"') and name.endswith(b'"'):
        name = name[1:-1].decode("unicode_escape", "replace").encode("latin-1", "replace")
    return os.fsdecode(name)


def _split_names(both: bytes) -> tuple[str, str]:
    """Either may hold spaces, so split where the two end most alike."""
    pairs = [
        (_unquoted(both[: space.start()]), _unquoted(both[space.end() :]))
        for space in re.finditer(b" ", both[:4096])
    ]
    return max(pairs, key=lambda pair: shared_ending(*pair), default=("", ""))


def shared_ending(one: Sequence[str], other: Sequence[str]) -> int:
    """How many items at their ends are the same."""
    return sum(1 for _ in takewhile(bool, map(operator.eq, reversed(one), reversed(other))))


def apply_hunks(content: bytes, hunks: list[DiffHunk]) -> bytes:
    """Context must match byte for byte, and each hunk must have one place."""
    lines, placed, drift, growth = split_lines(content), [], 0, 0
    for hunk in hunks:
        start, changes = _place(lines, hunk, drift, growth)
        old, new = iter(lines[start : start + len(changes)]), []
        for sign, text in changes:
            line = text if sign == b"+" else next(old)
            new += [] if sign == b"-" else [line]
        end = start + sum(sign != b"+" for sign, _ in changes)
        placed.append((start, end, new))
        drift, growth = start - hunk.old_start + (end > start), growth + len(new) - (end - start)
    result, done = [], 0
    for start, end, new in sorted(placed, key=lambda each: each[:2]):
        if start < done:
            raise PatchError(f"patch does not apply: two hunks overlap at line {start + 1}")
        result += [*lines[done:start], *new]
        done = end
    result += lines[done:]
    if not all(line.endswith(b"\n") for line in result[:-1]):
        raise PatchError("patch does not apply: it is wrong about where the file ends")
    return b"".join(result)


def _place(
    lines: list[bytes], hunk: DiffHunk, drift: int, growth: int
) -> tuple[int, list[tuple[bytes, bytes]]]:
    """Where the hunk starts, counted from 0, and its lines with the endings that the file has."""
    where = f"patch does not apply: the hunk at line {hunk.old_start}"
    signs = {sign for sign, _ in hunk.lines}
    if signs == {b"+"} and not hunk.lost_lines:
        if hunk.old_start > len(lines) or hunk.new_start != hunk.old_start + growth + 1:
            raise PatchError(f"{where} has no context, and its line numbers do not fit the file")
        return hunk.old_start, hunk.lines
    # Reading a patch as text turns CRLF into LF.
    with_crlf = [(sign, _with_crlf(text)) for sign, text in hunk.lines]
    expected = [hunk.old_start - 1 + drift, hunk.old_start - 1]
    lost_crlf = b"".join(lines[:1]).endswith(b"\r\n") and not any(b"\r" in text for _, text in hunk.lines)
    for changes in (with_crlf, hunk.lines) if lost_crlf else (hunk.lines, with_crlf):
        old = [text for sign, text in changes if sign != b"+"]
        is_stripped = hunk.is_last and changes[-1][0] != b"+"
        fits = partial(_fits, lines, old, is_stripped, hunk.lost_lines)
        if b" " not in signs:
            starts = list(filter(fits, expected[1:]))
        else:
            starts = list(filter(fits, expected))[:1] or list(filter(fits, range(len(lines))))
        if len(starts) > 1:
            raise PatchError(f"{where} is not there, and fits {len(starts)} other places")
        if starts:
            return starts[0], changes
    raise PatchError(f"{where} does not match the file")


def _with_crlf(line: bytes) -> bytes:
    return re.sub(rb"(?<!\r)\n", b"\r\n", line)


def _fits(lines: list[bytes], old: list[bytes], is_stripped: bool, lost_lines: int, start: int) -> bool:
    end = start + len(old)
    if (
        start < 0
        or end + lost_lines > len(lines)
        or any(line.strip() for line in lines[end : end + lost_lines])
    ):
        return False
    if is_stripped and lines[end - 1].rstrip() == old[-1].rstrip(b"\r\n"):
        return lines[start : end - 1] == old[:-1]
    return lines[start:end] == old
