"""The functions of a source file, in any language that can be outlined."""

import re
from functools import lru_cache
from typing import TYPE_CHECKING

if TYPE_CHECKING:
    from vulnmark.tasks.ecosystems.contract import Function

_NAME = re.compile(r"(?!anonymous__)[\w$~]+(?:\.[\w$~]+)*")


@lru_cache(maxsize=64)
def functions_of(path: str, source: str) -> "list[Function]":
    """The outermost ones. One with no name, such as a route's handler, has an empty name."""
    # Most runs outline nothing, and the ecosystems are slow to import.
    from vulnmark.tasks.ecosystems.contract import Function
    from vulnmark.tasks.ecosystems.registry import syntax_of

    if (syntax := syntax_of(path)) and (functions := syntax.functions_in(source.encode())):
        return functions
    from lizard import analyze_file
    from lizard_languages import get_reader_for

    found = analyze_file.analyze_source_code(path, source).function_list if get_reader_for(path) else []
    functions = []
    for each in sorted(found, key=lambda each: (each.start_line, -each.end_line)):
        name = (
            each.name.replace("::", ".")
            .removeprefix("self.")
            .removeprefix("module.")
            .removeprefix("exports.")
        )
        name = name if _NAME.fullmatch(name) else ""
        # A module that is wrapped in a nameless function would otherwise be one place.
        if not name and _holds_others(
            each.start_line, each.end_line, [one.start_line for one in found], source
        ):
            continue
        if not functions or each.start_line > functions[-1].end_line:
            functions.append(Function(name, each.start_line, each.end_line, each.start_line, 0))
    return functions


def _holds_others(start_line: int, end_line: int, starts: list[int], source: str) -> bool:
    is_most_of_the_file = 2 * (end_line - start_line) > source.count("\n")
    return is_most_of_the_file and any(start_line < start <= end_line for start in starts)
