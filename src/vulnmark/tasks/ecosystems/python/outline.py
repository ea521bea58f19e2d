"""A Python file as a list of definitions, any of which can be shown without the rest."""

import ast
import warnings
from collections.abc import Iterable, Iterator
from dataclasses import dataclass
from typing import Literal

Kind = Literal["import", "class", "function", "value"]
_NO_BLANK_LINE_BETWEEN = {("import", "import"), ("value", "value"), ("class", "value")}


@dataclass(frozen=True)
class Definition:
    """One statement of a module or a class. That of a class is its heading alone."""

    kind: Kind
    names: frozenset[str]
    """What it binds, with its classes, as in `Parser.feed`."""
    owner: str
    """The class that holds it, or nothing."""
    uses: frozenset[str]
    text: str

    @property
    def size(self) -> int:
        return self.text.count("\n") + 1


def outline(source: str) -> list[Definition] | None:
    """None if the source does not parse."""
    try:
        with warnings.catch_warnings(action="ignore"):
            module = ast.parse(source)
    except (SyntaxError, ValueError, RecursionError):
        return None
    return list(_definitions(module.body, "", source.split("\n")))


def render(definitions: Iterable[Definition], shown: set[str]) -> str:
    """Those that bind a name in `shown`, under the headings of their classes."""
    everything = list(definitions)
    owners = {owner for each in everything if each.names & shown for owner in enclosing(each.owner)}
    chosen = [each for each in everything if each.names & (shown | owners)]
    pieces = []
    for definition, following in zip(chosen, [*chosen[1:], None], strict=False):
        text = definition.text
        is_open = definition.kind == "class"
        if is_open and not (following and following.owner in definition.names):
            text += " ..."
        joins = following and (definition.kind, following.kind) in _NO_BLANK_LINE_BETWEEN
        pieces.append(text + ("\n" if joins else "\n\n"))
    return "".join(pieces).rstrip()


def enclosing(name: str) -> list[str]:
    """`A.B` gives `A` and `A.B`."""
    parts = name.split(".") if name else []
    return [".".join(parts[: end + 1]) for end in range(len(parts))]


def _definitions(body: list[ast.stmt], owner: str, lines: list[str]) -> Iterator[Definition]:
    prefix = f"{owner}." if owner else ""
    for node in body:
        start = _first_line(node)
        if isinstance(node, ast.ClassDef) and _starts_its_line(node.body[0], lines):
            heading = "\n".join(lines[start - 1 : _first_line(node.body[0]) - 1]).rstrip()
            uses = _uses([*node.bases, *node.decorator_list, *node.keywords], owner)
            yield Definition("class", frozenset([prefix + node.name]), owner, uses, heading)
            yield from _definitions(node.body, prefix + node.name, lines)
        else:
            text = "\n".join(lines[start - 1 : node.end_lineno])
            # A statement that binds nothing, such as a call, goes by its text.
            names = frozenset(prefix + name for name in _bound(node)) or frozenset([f"{prefix}<{text}>"])
            uses = _uses([node], owner)
            if _kind(node) == "value":
                # In the body of a class, a bare name may be another member.
                uses |= {prefix + name for name in uses}
            yield Definition(_kind(node), names, owner, uses, text)


def _first_line(node: ast.stmt) -> int:
    return min(each.lineno for each in [node, *getattr(node, "decorator_list", [])])


def _starts_its_line(node: ast.stmt, lines: list[str]) -> bool:
    return not lines[node.lineno - 1][: node.col_offset].strip()


def _kind(node: ast.stmt) -> Kind:
    if isinstance(node, ast.Import | ast.ImportFrom):
        return "import"
    return "function" if isinstance(node, ast.FunctionDef | ast.AsyncFunctionDef) else "value"


def _bound(node: ast.AST) -> Iterator[str]:
    if isinstance(node, ast.FunctionDef | ast.AsyncFunctionDef | ast.ClassDef):
        yield node.name
    elif isinstance(node, ast.alias):
        yield node.asname or node.name.partition(".")[0]
    elif isinstance(node, ast.Name) and isinstance(node.ctx, ast.Store):
        yield node.id
    elif not isinstance(node, ast.comprehension):
        for child in ast.iter_child_nodes(node):
            yield from _bound(child)


def _uses(nodes: Iterable[ast.AST], owner: str) -> frozenset[str]:
    names = set()
    for node in (inner for outer in nodes for inner in ast.walk(outer)):
        if isinstance(node, ast.Name):
            names.add(node.id)
        elif isinstance(node, ast.Attribute) and isinstance(node.value, ast.Name):
            holder = owner if node.value.id in ("self", "cls") else node.value.id
            names.add(f"{holder}.{node.attr}")
    return frozenset(names)
