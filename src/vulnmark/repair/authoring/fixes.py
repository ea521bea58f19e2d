"""Fixes as line ranges: the upstream one by reference, and the author's own by content."""

import json
import re
from collections.abc import Callable, Iterable, Sequence
from pathlib import Path
from typing import Any

from vulnmark.durable import write_atomically
from vulnmark.errors import VulnmarkError
from vulnmark.repair.outside.submissions import edits_of, tree_in
from vulnmark.tasks.build import BuiltTask, functions_by_hunk
from vulnmark.tasks.diffs import PatchError
from vulnmark.tasks.ecosystems.contract import Syntax
from vulnmark.tasks.line_edits import Hunk, hunks_between, lines_of
from vulnmark.tasks.meta import FixHunk, LineEdit, StoredFix
from vulnmark.tasks.workspace import Edits

FIX_NAME = re.compile(r"(fair|incomplete|raises)[\w-]*")


_VERSION_LINE = re.compile(rb"\s*_*version_*\b[^=]*=.*\s*", re.IGNORECASE)
_LINE_RANGE = re.compile(r"(\d+)(?:-(\d+))?")
_NUMBER_LIST = re.compile(r"\[\s+(\d+),\s+(\d+)\s+\]")


def upstream_hunks(
    syntax: Syntax, read: Callable[[str], bytes | None], changes: Edits, only: Sequence[str]
) -> list[FixHunk]:
    """`only` holds `path`, `path:Function` or `path:10-20`. `path:` is the lines outside any function."""
    hunks = []
    unmatched = set(only)
    for path, after in changes.items():
        named = [each for each in only if each.partition(":")[0] == path]
        if after is None or not (named if only else syntax.is_source(path)):
            continue
        before = read(path) or b""
        for hunk, functions in functions_by_hunk(syntax, before, after).items():
            places = {path, *(f"{path}:{name}" for name in functions or [""])}
            wanted = places.intersection(named) | {each for each in named if _is_in_range(hunk, each)}
            unmatched -= wanted
            if wanted or not (
                only or _VERSION_LINE.fullmatch(lines_of(before, hunk.start_line, hunk.end_line))
            ):
                lines = (hunk.new_start_line, hunk.new_end_line)
                hunks.append(
                    FixHunk(path=path, start_line=hunk.start_line, end_line=hunk.end_line, fixed_lines=lines)
                )
    if unmatched or not hunks:
        raise VulnmarkError(
            f"The two versions do not differ in {', '.join(sorted(unmatched)) or 'any source file'}."
        )
    return hunks


def _is_in_range(hunk: Hunk, place: str) -> bool:
    """By the vulnerable file's lines. An insertion counts if a line next to it is in the range."""
    if not (match := _LINE_RANGE.fullmatch(place.partition(":")[2])):
        return False
    first, last = sorted((hunk.start_line, hunk.end_line))
    return first <= int(match[2] or match[1]) and last >= int(match[1])


def raising_fix(built: BuiltTask) -> StoredFix | None:
    edits = []
    for path, functions in built.affected_functions.items():
        for function in functions:
            line = function.body_line
            indent = lines_of(built.snapshot.read(path) or b"", line, line)[: function.body_column].decode()
            if indent.isspace():
                content = f"{indent}{built.ecosystem.syntax.REFUSAL}\n"
                edits.append(LineEdit(path=path, start_line=line, end_line=line - 1, content=content))
    return StoredFix(description="Each affected function only raises.", edits=edits) if edits else None


def fix_from_tree(built: BuiltTask, tree: Path, description: str) -> StoredFix:
    tree = tree_in(tree)
    try:
        source_edits = built.protection.split(edits_of(tree, built, built.protection)[0])[0]
        edits = list(_line_edits(built, source_edits))
    except (PatchError, UnicodeDecodeError) as error:
        raise VulnmarkError(f"{tree}: {error}") from error
    if not edits:
        raise VulnmarkError(f"{tree}: no source file differs from the task's.")
    return StoredFix(description=description, edits=edits)


def _line_edits(built: BuiltTask, edits: Edits) -> Iterable[LineEdit]:
    for path, after in edits.items():
        if after is None:
            raise PatchError(f"{path} is missing, and a stored fix cannot delete a file")
        for hunk in hunks_between(built.snapshot.read(path) or b"", after):
            content = lines_of(after, hunk.new_start_line, hunk.new_end_line).decode()
            yield LineEdit(path=path, start_line=hunk.start_line, end_line=hunk.end_line, content=content)


def store_fix(task_folder: Path, name: str, fix: StoredFix) -> Path:
    path = task_folder / "fixes" / f"{name}.json"
    write_json(path, fix.model_dump())
    return path


def write_json(path: Path, data: Any) -> None:
    write_atomically(
        path, _NUMBER_LIST.sub(r"[\1, \2]", json.dumps(data, indent=2, ensure_ascii=False)) + "\n"
    )
