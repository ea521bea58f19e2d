"""The upstream changes as numbered hunks, to be read and chosen from."""

import difflib
import re
from collections import defaultdict
from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass

from vulnmark.errors import VulnmarkError
from vulnmark.tasks.build import functions_by_hunk
from vulnmark.tasks.ecosystems.contract import Syntax
from vulnmark.tasks.line_edits import lines_of, split_lines
from vulnmark.tasks.meta import FixHunk
from vulnmark.tasks.workspace import Edits

Read = Callable[[str], bytes | None]

_VERSION_LINE = re.compile(rb"\s*_*version_*\b[^=]*=.*\s*", re.IGNORECASE)
_RANGE = re.compile(r"(\d+)(?:-(\d+))?")
_NUMBERS = re.compile(r"[\d\s,#-]+")
_NOT_CODE = re.compile(
    r"(?:docs?|examples?|\.[^/]+)/.*|.*-info/.*|[^/.]+|.*\.(?:md|rst|txt|toml|cfg|ini|in|lock|po|map|ya?ml)"
    r"|package(?:-lock)?\.json"
)
_LARGEST_OTHER_FILE = 200_000
_CONTEXT_LINES = 3


@dataclass(frozen=True)
class NumberedHunk:
    number: int
    lines: FixHunk
    functions: list[str]
    is_source: bool
    """Part of the fix, unless the author chooses."""

    @property
    def size(self) -> int:
        """Lines removed and added."""
        first, last = self.lines.fixed_lines
        return self.lines.end_line - self.lines.start_line + last - first + 2

    def is_at(self, place: str) -> bool:
        """By the vulnerable file's lines, an insertion counts if a line next to it is in the range."""
        path, colon, part = place.partition(":")
        if path != self.lines.path:
            return False
        if match := _RANGE.fullmatch(part):
            first, last = sorted((self.lines.start_line, self.lines.end_line))
            return first <= int(match[2] or match[1]) and last >= int(match[1])
        return not colon or part in (self.functions or [""])


def numbered_hunks(syntax: Syntax, read: Read, changes: Edits, only: Sequence[str]) -> list[NumberedHunk]:
    """Source comes first, then templates and the like, then whatever else `only` names."""

    def is_other_code(path: str) -> bool:
        is_small = max(len(read(path) or b""), len(changes[path] or b"")) <= _LARGEST_OTHER_FILE
        is_text = b"\0" not in (changes[path] or b"")
        return is_small and is_text and not (path.endswith(syntax.SUFFIXES) or _NOT_CODE.fullmatch(path))

    paths = sorted(path for path, content in changes.items() if content is not None)
    named = {place.partition(":")[0] for place in only}
    tests = (syntax.is_source, is_other_code, named.__contains__)
    hunks: list[NumberedHunk] = []
    for path in dict.fromkeys(path for test in tests for path in paths if test(path)):
        before = read(path) or b""
        for hunk, functions in functions_by_hunk(syntax, before, changes[path] or b"").items():
            start, end, new = hunk.start_line, hunk.end_line, (hunk.new_start_line, hunk.new_end_line)
            is_source = syntax.is_source(path) and not _VERSION_LINE.fullmatch(lines_of(before, start, end))
            lines = FixHunk(path=path, start_line=start, end_line=end, fixed_lines=new)
            hunks.append(NumberedHunk(len(hunks) + 1, lines, sorted(functions), is_source))
    return hunks


def chosen_hunks(hunks: Sequence[NumberedHunk], only: Sequence[str]) -> list[NumberedHunk]:
    """`only` holds numbers, `3-5`, `path`, `path:Function`, `path:10-20`, or `path:` (no function)."""
    wanted = set() if only else {hunk.number for hunk in hunks if hunk.is_source}
    unmatched = []
    for place in only:
        if _NUMBERS.fullmatch(place):
            found = _numbers_in(place, len(hunks))
        else:
            found = {hunk.number for hunk in hunks if hunk.is_at(place)}
        wanted |= found
        unmatched += [] if found else [place]
    if unmatched or not wanted:
        raise VulnmarkError(f"The two versions do not differ in {', '.join(unmatched) or 'any source file'}.")
    return [hunk for hunk in hunks if hunk.number in wanted]


def _numbers_in(text: str, count: int) -> set[int]:
    numbers: set[int] = set()
    for match in _RANGE.finditer(text):
        first, last = int(match[1]), int(match[2] or match[1])
        if not 1 <= first <= last <= count:
            raise VulnmarkError(f"--only {match[0]}: the hunks are numbered from 1 to {count}.")
        numbers.update(range(first, last + 1))
    return numbers


def show_hunks(
    hunks: Sequence[NumberedHunk], shown: Sequence[NumberedHunk], read: Read, changes: Edits
) -> str:
    """The context of each stops at its neighbours, whether or not they are shown."""
    lines = []
    for hunk in shown:
        at, old = hunk.lines, split_lines(read(hunk.lines.path) or b"")
        near = [
            each for each in hunks[max(hunk.number - 2, 0) : hunk.number + 1] if each.lines.path == at.path
        ]
        top = max((each.lines.end_line for each in near if each.number < hunk.number), default=0)
        end = min((each.lines.start_line - 1 for each in near if each.number > hunk.number), default=len(old))
        parts = (
            (" ", old[max(top, at.start_line - 1 - _CONTEXT_LINES) : at.start_line - 1]),
            ("-", old[at.start_line - 1 : at.end_line]),
            ("+", split_lines(lines_of(changes[at.path] or b"", *at.fixed_lines))),
            (" ", old[at.end_line : min(end, at.end_line + _CONTEXT_LINES)]),
        )
        lines.append(f"@@ hunk {hunk.number}: {at.path}:{at.start_line} {', '.join(hunk.functions)}".rstrip())
        lines += [(sign + line.decode(errors="replace")).rstrip() for sign, part in parts for line in part]
    return "\n".join(lines)


def places_of(hunks: Sequence[NumberedHunk]) -> list[str]:
    """A line for each function, as `--only` names it, with the numbers of its hunks."""
    numbers = defaultdict(list)
    for hunk in hunks:
        for function in hunk.functions or [""]:
            numbers[f"{hunk.lines.path}:{function}"].append(str(hunk.number))
    return [f"{place}  (hunk {' '.join(each)})" for place, each in numbers.items()]


def show_other_changes(hunks: Sequence[NumberedHunk], read: Read, changes: Edits) -> Iterator[str]:
    """Tests, changelogs and the rest, which tell the author what a hunk is for."""
    for path in sorted(changes.keys() - {hunk.lines.path for hunk in hunks}):
        before, after = read(path) or b"", changes[path] or b""
        if changes[path] is None:
            yield f"--- {path} is deleted"
        elif b"\0" in after or len(after) > _LARGEST_OTHER_FILE:
            yield f"--- {path} is changed"
        else:
            old, new = (each.decode(errors="replace").splitlines() for each in (before, after))
            yield from difflib.unified_diff(old, new, path, path, lineterm="")
