"""The functions of a Python file, and which of them a change touches."""

import ast
import warnings
from collections.abc import Iterator
from dataclasses import dataclass

from vulnmark.tasks.line_edits import hunks_between
from vulnmark.tasks.snapshot import Snapshot
from vulnmark.tasks.workspace import Edits


@dataclass(frozen=True)
class Function:
    name: str
    """With its classes, as in `Parser.feed`."""
    node: ast.FunctionDef | ast.AsyncFunctionDef

    @property
    def start_line(self) -> int:
        return min(node.lineno for node in [self.node, *self.node.decorator_list])

    @property
    def end_line(self) -> int:
        return self.node.end_lineno or self.node.lineno

    def overlaps(self, start_line: int, end_line: int) -> bool:
        """An empty range, which marks an insertion, overlaps only if it lies within."""
        return start_line <= self.end_line and end_line >= self.start_line


def functions_in(source: bytes) -> list[Function]:
    """Functions and methods; one nested in a function is part of it. None if the source is not Python."""
    try:
        with warnings.catch_warnings(action="ignore"):
            return list(_functions_under(ast.parse(source), ""))
    except (SyntaxError, ValueError):
        return []


def _functions_under(node: ast.AST, prefix: str) -> Iterator[Function]:
    for child in ast.iter_child_nodes(node):
        if isinstance(child, ast.FunctionDef | ast.AsyncFunctionDef):
            yield Function(prefix + child.name, child)
        elif isinstance(child, ast.ClassDef):
            yield from _functions_under(child, f"{prefix}{child.name}.")
        elif isinstance(child, ast.stmt | ast.ExceptHandler):
            yield from _functions_under(child, prefix)


def changed_functions(before: bytes, after: bytes) -> list[Function]:
    """Those of `before` that differ in `after`, or are gone."""
    hunks = hunks_between(before, after)
    grown = {
        function.name
        for function in functions_in(after)
        if any(function.overlaps(hunk.new_start_line, hunk.new_end_line) for hunk in hunks)
    }
    return [
        function
        for function in functions_in(before)
        if function.name in grown or any(function.overlaps(hunk.start_line, hunk.end_line) for hunk in hunks)
    ]


def affected_functions(snapshot: Snapshot, edits: Edits) -> dict[str, list[Function]]:
    return {
        path: changed_functions(snapshot.read(path) or b"", content or b"")
        for path, content in edits.items()
        if path.endswith(".py")
    }
