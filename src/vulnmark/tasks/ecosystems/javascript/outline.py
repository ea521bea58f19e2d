"""JavaScript source as functions and definitions, any of which can be shown without the rest.

`Parser.prototype.feed = ...`, and `feed` in a class or an object called `Parser`, are all `Parser.feed`.
What a wrapper function holds counts as the module's own.
"""

import re
from collections.abc import Iterable, Iterator

from vulnmark.tasks.ecosystems.contract import Definition, Function, Kind
from vulnmark.tasks.ecosystems.javascript.imports import SCRIPT_SUFFIXES
from vulnmark.tasks.ecosystems.javascript.statements import Statement, parse, statements_in, text_of, walk

SUFFIXES: tuple[str, ...] = (".js", ".cjs", ".mjs", ".jsx")
COMMENT = "//"
REFUSAL = "throw new Error('refused');"

_NOT_SOURCE = re.compile(
    r"(?:docs?|examples?|scripts|bench(?:marks?)?|tools|coverage)/.*|(?:.*/)?(?:node_modules/.*|\.[^/]*/.*)"
    r"|.*(?:\.min\.js|[.-]d\.[cm]?ts)|\.[^/]*|[^/]*\.(?:config|conf)\.\w+|(?:Grunt|gulp)file\.\w+"
)
_TELLS_THE_RELEASE = re.compile(r"(?:.*/)?_?version\.[cm]?js")
_SHORTEST_MESSAGE = 8
_NO_BLANK_LINE_BETWEEN = {("import", "import"), ("value", "value")}


def is_source(path: str) -> bool:
    return path.endswith(SCRIPT_SUFFIXES) and not _NOT_SOURCE.fullmatch(path)


def tells_the_release(path: str) -> bool:
    return bool(_TELLS_THE_RELEASE.fullmatch(path))


def functions_in(source: bytes) -> list[Function]:
    functions = []
    for statement in statements_in(source) or ():
        if function := statement.function:
            body = function.child_by_field_name("body")
            is_block = body is not None and body.type == "statement_block"
            inside = (
                [each for each in body.named_children if each.type != "comment"] if body and is_block else []
            )
            start, end = statement.node.start_point.row + 1, statement.node.end_point.row + 1
            # With no statement there is no place for another, and column 0 says so.
            line, column = (
                (inside[0].start_point.row + 1, inside[0].start_point.column) if inside else (start, 0)
            )
            functions.append(Function(statement.names[0], start, end, line, column))
    return functions


def outline(source: str) -> list[Definition] | None:
    content = source.encode(errors="replace")
    statements = statements_in(content)
    return None if statements is None else [_definition(each, content) for each in statements]


def _definition(statement: Statement, source: bytes) -> Definition:
    node, owner = statement.node, statement.owner
    line_start = source.rfind(b"\n", 0, node.start_byte) + 1
    start = node.start_byte if source[line_start : node.start_byte].strip() else line_start
    end = node.end_byte + (source[node.end_byte : node.end_byte + 1] in (b",", b";"))
    # What it holds are definitions of their own. A class keeps its last line, which `render` closes it with.
    pieces, gap = [], b"\n" if statement.is_holder else b" /* ... */ "
    for inner in statement.bodies:
        pieces.append(source[start : inner.start_byte + 1])
        start = inner.end_byte - 1
    if statement.is_holder:
        gap += re.split(rb"\S", source[line_start : node.start_byte + 1])[0]
    last = source[start:end]
    text = gap.join([*pieces, b" ".join(last.split()) if statement.is_holder else last]).decode(
        errors="replace"
    )
    kind: Kind = "class" if statement.is_holder else "function" if statement.function else "value"
    # A statement that binds nothing, such as a call, goes by its text.
    names = frozenset(statement.names or [f"{owner}.<{text}>".removeprefix(".")])
    module = statement.imported_from
    return Definition("import" if module else kind, names, owner, _uses(statement), text, module)


def _uses(statement: Statement) -> frozenset[str]:
    holder = statement.names[0].rpartition(".")[0] if statement.names else ""
    own = holder or (statement.names[0] if statement.names else "")
    # To read a member, one must see how its object is set up.
    names = {f"{holder}.constructor"} if holder else set()
    for node in walk(statement.node, statement.bodies):
        if node.type in ("identifier", "shorthand_property_identifier"):
            names.add(text_of(node))
        elif node.type == "member_expression":
            thing, member = (text_of(node.child_by_field_name(each)) for each in ("object", "property"))
            if thing in ("this", "self"):
                names.add(f"{own}.{member}")
            elif thing in ("exports", "module.exports"):
                names.add(member)
            elif (thing := thing.removesuffix(".prototype")).isidentifier():
                names.add(f"{thing}.{member}")
    return frozenset(names)


def render(definitions: Iterable[Definition], shown: set[str]) -> str:
    everything = list(definitions)
    owners = {each.owner for each in everything if each.names & shown}
    owners |= {owner[: dot.start()] for owner in owners for dot in re.finditer(r"\.", owner)}
    chosen = [
        each for each in everything if each.names & shown or (each.kind == "class" and each.names & owners)
    ]
    pieces, still_open = list[str](), list[Definition]()
    for definition, following in zip(chosen, [*chosen[1:], None], strict=False):
        text = definition.text
        if definition.kind == "class":
            text = text.rpartition("\n")[0]
            still_open.append(definition)
        while still_open and not (following and following.owner in still_open[-1].names):
            closed = still_open.pop()
            ending = closed.text.rpartition("\n")[2]
            text += f" /* ... */ {ending.lstrip()}" if closed is definition else f"\n{ending}"
        is_heading = bool(still_open) and still_open[-1] is definition
        joins = is_heading or (following and (definition.kind, following.kind) in _NO_BLANK_LINE_BETWEEN)
        pieces.append(text + ("\n" if joins else "\n\n"))
    return "".join(pieces).rstrip()


def ties_to_fix(tests: bytes, name: str, before: str, after: str) -> Iterator[str]:
    new_names = set(re.findall(r"[\w$]+", after)) - set(re.findall(r"[\w$]+", before))
    defined = set(
        re.findall(r"(?:function |class |\.|^\s*)([\w$]+)\s*(?:=(?!=)|\(.*\{$|extends)", after, re.M)
    )
    title, root = re.sub(r" #\d+$", "", name.rpartition("::")[2]), parse(tests)
    for call in walk(root) if root else ():
        given = call.named_children if call.type == "arguments" else []
        for node in walk(call) if given and text_of(given[0])[1:-1] == title else ():
            text = text_of(node)
            if node.type == "property_identifier" and text in new_names & defined:
                yield f"uses the new name {text}"
            elif node.type in ("string_fragment", "regex_pattern") and text != title:
                opening = text[: 3 * _SHORTEST_MESSAGE]
                if len(opening) >= _SHORTEST_MESSAGE and opening in after and opening not in before:
                    yield f"matches the new text {text!r}"
