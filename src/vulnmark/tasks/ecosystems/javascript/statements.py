"""Parse JavaScript, and find in it the statements that define something, with their names."""

from __future__ import annotations

import re
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from typing import TYPE_CHECKING

if TYPE_CHECKING:
    from tree_sitter import Node

_FUNCTIONS = {
    *("function_declaration", "generator_function_declaration", "method_definition"),
    *("function_expression", "generator_function", "arrow_function"),
}
_CLASSES = {"class", "class_declaration"}
_DECLARATIONS = {"lexical_declaration", "variable_declaration"}
_BOUND = {"identifier", "shorthand_property_identifier_pattern"}
# The child in which each of these holds its value. None stands for the last.
_VALUE_IN = {
    **dict.fromkeys(("expression_statement", "parenthesized_expression", "export_statement", *_DECLARATIONS)),
    **dict.fromkeys(("variable_declarator", "pair", "field_definition"), "value"),
    "assignment_expression": "right",
    "unary_expression": "argument",
}
_WHOLE_MODULE = ("module.exports", "exports", "default")
_REQUIRE = re.compile(r"""require\s*\(\s*['"]([^'"]+)['"]\s*\)(?:\.[\w$]+)*""")
_PATH = re.compile(r"[\w$#]+(?:\.[\w$#]+)*")


@dataclass(frozen=True)
class Statement:
    node: Node
    names: Sequence[str]
    """What it binds, the best known first."""
    owner: str
    function: Node | None = None
    bodies: Sequence[Node] = ()
    """Its parts in braces whose contents are statements of their own."""
    is_holder: bool = False
    """A class, or an object with methods."""
    imported_from: str = ""


def parse(source: bytes) -> Node | None:
    from tree_sitter import Language, Parser
    from tree_sitter_javascript import language

    root = Parser(Language(language())).parse(source).root_node
    return None if root.has_error else root


def statements_in(source: bytes) -> list[Statement] | None:
    """None if the source does not parse."""
    try:
        return list(_statements(root, "")) if (root := parse(source)) else None
    except RecursionError:
        return None


def text_of(node: Node | None) -> str:
    return (node.text or b"").decode(errors="replace") if node else ""


def walk(top: Node, left_out: Sequence[Node] = ()) -> Iterator[Node]:
    nodes = [top]
    while nodes:
        if (node := nodes.pop()) not in left_out:
            yield node
            nodes += reversed(node.named_children)


def _parts(node: Node | None) -> list[Node]:
    children = node.named_children if node else []
    return [each for each in children if each.type not in ("comment", "hash_bang_line", "empty_statement")]


def _statements(block: Node, owner: str) -> Iterator[Statement]:
    for node in _parts(block):
        # In `var a = ..., b = function ...` each function stands alone.
        several = _parts(node) if node.type in _DECLARATIONS and len(_parts(node)) > 1 else []
        is_split = any(_named_value(each)[1].type in _FUNCTIONS for each in several)
        for each in several if is_split else [node]:
            yield from _statement(each, owner)


def _statement(node: Node, owner: str) -> Iterator[Statement]:
    bound, value = _named_value(node)
    names = [f"{owner}.{name}" if owner else name for name in bound]
    methods = value.type == "object" and any(
        _named_value(each)[1].type in _FUNCTIONS for each in _parts(value)
    )
    if node.type == "import_statement":
        module = text_of(node.child_by_field_name("source"))[1:-1]
        yield Statement(node, _bound_in(node), owner, imported_from=module)
    elif not owner and (required := _REQUIRE.fullmatch(text_of(value))) and node.type in _DECLARATIONS:
        yield Statement(node, names, owner, imported_from=required[1])
    elif names and value.type in _FUNCTIONS:
        yield Statement(node, names, owner, function=value)
    elif names and (value.type in _CLASSES or methods):
        body = value.child_by_field_name("body") or value
        yield Statement(node, names, owner, bodies=[body], is_holder=True)
        yield from _statements(body, names[0])
    elif not owner and (bodies := _wrapped_in(value)):
        yield Statement(node, names, owner, bodies=bodies)
        for body in bodies:
            yield from _statements(body, owner)
    elif function := _function_given_to(value):
        own_name = text_of(function.child_by_field_name("name"))
        names = _best_first([*names, own_name]) or [_name_of_call(value)]
        yield Statement(node, names, owner, function=function)
    else:
        yield Statement(node, names, owner)


def _named_value(node: Node) -> tuple[list[str], Node]:
    """The names that a statement binds, and the value that it gives them."""
    names: list[str] = []
    while True:
        if node.type == "export_statement" and any(each.type == "default" for each in node.children):
            names.append("default")
        if node.type in _DECLARATIONS and len(_parts(node)) > 1:
            return [name for each in _parts(node) for name in _named_value(each)[0]], node
        if node.type == "assignment_expression":
            names += _names_of_target(node.child_by_field_name("left"))
        elif node.type in {"variable_declarator", "pair", "field_definition", *_FUNCTIONS, *_CLASSES}:
            fields = map(node.child_by_field_name, ("name", "key", "property"))
            names += _names_of_target(next(filter(None, fields), None))
        if node.type not in _VALUE_IN:
            return _best_first(names), node
        field = _VALUE_IN[node.type]
        if not (inner := node.child_by_field_name(field) if field else next(reversed(_parts(node)), None)):
            return _best_first(names), node
        node = inner


def _best_first(names: Sequence[str]) -> list[str]:
    """`module.exports = function quote` is `quote`."""
    return sorted(dict.fromkeys(filter(None, names)), key=lambda name: name in _WHOLE_MODULE)


def _names_of_target(target: Node | None) -> list[str]:
    if target and target.type.endswith("_pattern"):
        return _bound_in(target)
    name = re.sub(r"""\[['"]([\w$]+)['"]\]""", r".\1", "".join(text_of(target).split())).strip("'\"")
    return [re.sub(r"^(?:(?:module\.)?exports|this)\.|\.prototype\b", "", name)]


def _bound_in(pattern: Node) -> list[str]:
    return [text_of(each) for each in walk(pattern) if each.type in _BOUND]


def _wrapped_in(value: Node) -> list[Node]:
    """The bodies of a function that is called on the spot and of its factories, or of a plain block."""
    if value.type == "if_statement":
        blocks = [value.child_by_field_name("consequence"), *_parts(value.child_by_field_name("alternative"))]
    elif value.type == "call_expression" and (callee := value.child_by_field_name("function")):
        if text_of(callee.child_by_field_name("property")) in ("call", "apply"):
            callee = callee.child_by_field_name("object") or callee
        called = _named_value(callee)[1]
        if called.type not in _FUNCTIONS and text_of(called) != "define":
            return []
        given = [called, *(_named_value(each)[1] for each in _parts(value.child_by_field_name("arguments")))]
        blocks = [each.child_by_field_name("body") for each in given if each.type in _FUNCTIONS]
    else:
        return []
    return [
        block
        for block in blocks
        if block and block.type == "statement_block" and any(map(_defines_a_function, _statements(block, "")))
    ]


def _defines_a_function(statement: Statement) -> bool:
    return bool(statement.function or statement.bodies)


def _function_given_to(value: Node) -> Node | None:
    """As to `plugin(function ...)` or `app.get('/', handler)`."""
    while value.type == "call_expression" and (given := _parts(value.child_by_field_name("arguments"))):
        if functions := [each for each in given if each.type in _FUNCTIONS]:
            return functions[-1]
        value = given[-1]
    return None


def _name_of_call(call: Node) -> str:
    callee, first = (
        text_of(call.child_by_field_name("function")),
        _parts(call.child_by_field_name("arguments"))[0],
    )
    name = callee if _PATH.fullmatch(callee) else callee.rpartition(".")[2]
    return f"{name}({text_of(first)})" if first.type == "string" else name
