"""Python source as functions and definitions, any of which can be shown without the rest."""

import ast
import re
import warnings
from collections.abc import Iterable, Iterator

from vulnmark.tasks.ecosystems.contract import Definition, Function, Kind

SUFFIXES: tuple[str, ...] = (".py",)
COMMENT = "#"
REFUSAL = 'raise ValueError("refused")'

_NOT_SOURCE = re.compile(r"(docs?|examples?|scripts|benchmarks?|tools)/.*|setup\.py|noxfile\.py")
_TELLS_THE_RELEASE = re.compile(r"setup\.py|(?:.*/)?_*(?:version|about)_*\.py")
_SHORTEST_MESSAGE = 8
_FunctionNode = ast.FunctionDef | ast.AsyncFunctionDef
_NO_BLANK_LINE_BETWEEN = {("import", "import"), ("value", "value"), ("class", "value")}


def is_source(path: str) -> bool:
    return path.endswith(SUFFIXES) and not _NOT_SOURCE.fullmatch(path)


def tells_the_release(path: str) -> bool:
    return bool(_TELLS_THE_RELEASE.fullmatch(path))


def _parse(source: str | bytes) -> ast.Module | None:
    try:
        with warnings.catch_warnings(action="ignore"):
            return ast.parse(source)
    except (SyntaxError, ValueError, RecursionError):
        return None


def functions_in(source: bytes) -> list[Function]:
    return [
        Function(
            name, _first_line(node), node.end_lineno or 0, _first_line(node.body[0]), node.body[0].col_offset
        )
        for name, node in _functions_under(_parse(source))
    ]


def _functions_under(node: ast.AST | None, prefix: str = "") -> Iterator[tuple[str, _FunctionNode]]:
    for child in ast.iter_child_nodes(node) if node else ():
        if isinstance(child, _FunctionNode):
            yield prefix + child.name, child
        elif isinstance(child, ast.ClassDef):
            yield from _functions_under(child, f"{prefix}{child.name}.")
        elif isinstance(child, ast.stmt | ast.ExceptHandler):
            yield from _functions_under(child, prefix)


def ties_to_fix(tests: bytes, name: str, before: str, after: str) -> Iterator[str]:
    new_names = set(re.findall(r"(?:def |class |^\s*(?:self\.)?(?=\w+ =))(\w+)", after, re.MULTILINE))
    new_names -= set(re.findall(r"\w+", before))
    for found, function in _functions_under(_parse(tests)):
        for node in ast.walk(function) if found == name.replace("::", ".") else ():
            if isinstance(node, ast.Attribute) and node.attr in new_names:
                yield f"uses the new name {node.attr}"
            elif isinstance(node, ast.Name) and node.id in new_names and node.id[0].isupper():
                yield f"uses the new name {node.id}"
            elif isinstance(node, ast.Constant) and isinstance(node.value, str):
                opening = node.value[: 3 * _SHORTEST_MESSAGE]
                if len(opening) >= _SHORTEST_MESSAGE and opening in after and opening not in before:
                    yield f"matches the new text {node.value!r}"


def outline(source: str) -> list[Definition] | None:
    module = _parse(source)
    return list(_definitions(module.body, "", source.split("\n"))) if module else None


def render(definitions: Iterable[Definition], shown: set[str]) -> str:
    everything = list(definitions)
    owners = {owner for each in everything if each.names & shown for owner in _enclosing(each.owner)}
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


def _enclosing(name: str) -> list[str]:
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
            yield Definition(
                "class", frozenset([prefix + node.name]), owner, uses | {f"{owner}.__init__"}, heading
            )
            yield from _definitions(node.body, prefix + node.name, lines)
        else:
            text = "\n".join(lines[start - 1 : node.end_lineno])
            # A statement that binds nothing, such as a call, goes by its text.
            names = frozenset(prefix + name for name in _bound(node)) or frozenset([f"{prefix}<{text}>"])
            uses = _uses([node], owner)
            if _kind(node) == "value":
                # In the body of a class, a bare name may be another member.
                uses |= {prefix + name for name in uses}
            # To read a member, one must see how its object is set up.
            uses |= {f"{owner}.__init__"}
            module = text.split()[1] if _kind(node) == "import" else ""
            yield Definition(_kind(node), names, owner, uses, text, module)


def _first_line(node: ast.stmt) -> int:
    return min(each.lineno for each in [node, *getattr(node, "decorator_list", [])])


def _starts_its_line(node: ast.stmt, lines: list[str]) -> bool:
    return not lines[node.lineno - 1][: node.col_offset].strip()


def _kind(node: ast.stmt) -> Kind:
    if isinstance(node, ast.Import | ast.ImportFrom):
        return "import"
    return "function" if isinstance(node, _FunctionNode) else "value"


def _bound(node: ast.AST) -> Iterator[str]:
    if isinstance(node, _FunctionNode | ast.ClassDef):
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
