"""Read the YAML that users write, from parser events.

`yaml.load` would hold a node tree many times the file's size, let the last of two equal keys win,
turn the id `007` into 7, and expand aliases without bound.
"""

import math
import re
from pathlib import Path
from typing import Any, BinaryIO

import yaml
from yaml.reader import ReaderError

from vulnmark.errors import VulnmarkError
from vulnmark.files import read_bytes, read_text
from vulnmark.limits import MIB, SUITE_BYTES, SUITE_NODES

_TAG = "tag:yaml.org,2002:"
_MAX_DEPTH = 64
_CHARACTERS_PER_NODE = 64
# Aliases may add this many nodes outright, and this many more for each node that is written out.
_FREE_EXPANSION = 500_000
_EXPANSION_PER_NODE = 100

_REMEDIES = {
    "cannot start any token": "Indent with spaces, not tabs, and quote text that starts with @, % or `",
    "mapping values are not allowed": "Check the indentation, and quote text that holds ': '",
    "unknown escape character": "Put text that holds a backslash in single quotes",
}
_MERGE = object()
_NO_BREAK_SPACE = re.compile(rb"(?:^[ -]*+|:)\xc2\xa0", re.MULTILINE)


class Section(dict[str, Any]):
    """A mapping that knows the line on which it starts."""

    __slots__ = ("line",)
    line: int


class Bare(str):
    """An unquoted number or boolean. It is the text as typed, and `value` is YAML's reading of it."""

    value: bool | int | float


def read_yaml(path: Path) -> Any:
    try:
        if path.stat().st_size > SUITE_BYTES:
            raise VulnmarkError(f"{path}: larger than the limit of {SUITE_BYTES // MIB} MiB")
        with path.open("rb") as file:
            return _Reader(path, file).document()
    except OSError as error:
        raise VulnmarkError(f"{path}: {error.strerror}") from error
    except ReaderError as error:
        read_text(path, SUITE_BYTES)  # Names the line, if the encoding is the cause.
        raise VulnmarkError(f"{path}: invalid YAML at byte {error.position}: {error.reason}") from error
    except yaml.MarkedYAMLError as error:
        mark = error.problem_mark
        place = f"{path}:{mark.line + 1}:{mark.column + 1}" if mark else path
        cause = " ".join(filter(None, [error.problem, error.context]))
        cause += "".join(f". {remedy}" for sign, remedy in _REMEDIES.items() if sign in cause)
        raise VulnmarkError(f"{place}: invalid YAML: {cause}{_no_break_space_hint(path)}") from error


def _no_break_space_hint(path: Path) -> str:
    """Text pasted from a web page holds them, and the parser stumbles only some lines later."""
    content = read_bytes(path, SUITE_BYTES)
    if not (found := _NO_BREAK_SPACE.search(content)):
        return ""
    line = content.count(b"\n", 0, found.start()) + 1
    return f". Line {line} has a no-break space where YAML needs a plain one"


class _Reader:
    def __init__(self, path: Path, file: BinaryIO) -> None:
        self._path = path
        self._loader: Any = yaml.CSafeLoader(file)
        self._next = self._loader.get_event
        self._anchors: dict[str, tuple[Any, int, int]] = {}
        self._scalars: dict[str, Any] = {}
        self._written = 0
        self._expanded = 0
        self._deepest = 0

    def document(self) -> Any:
        content = None
        while not isinstance(event := self._next(), yaml.StreamEndEvent):
            if isinstance(event, yaml.NodeEvent) and (found := self._node(event, 0)) is not None:
                if content is not None:
                    raise self._error(event, "a second YAML document; a file holds one")
                content = found
        return content

    def _node(self, event: Any, depth: int) -> Any:
        kind = type(event)
        if kind is yaml.AliasEvent:
            return self._alias(event, depth)
        if event.anchor is not None:
            return self._anchored(event, depth)
        self._written += 1
        if kind is yaml.ScalarEvent:
            self._written += len(event.value) // _CHARACTERS_PER_NODE
            return self._scalar(event)
        self._reach(event, depth)
        if event.tag not in (None, f"{_TAG}map", f"{_TAG}seq"):
            raise self._error(event, f"the tag {event.tag} is not supported")
        if kind is yaml.MappingStartEvent:
            return self._mapping(event, depth + 1)
        items = []
        while type(item := self._next()) is not yaml.SequenceEndEvent:
            items.append(self._node(item, depth + 1))
        return items

    def _anchored(self, event: Any, depth: int) -> Any:
        name, event.anchor = event.anchor, None
        size_before, deepest_before = self._written + self._expanded, self._deepest
        self._deepest = depth
        value = self._node(event, depth)
        self._anchors[name] = (value, self._written + self._expanded - size_before, self._deepest - depth)
        self._deepest = max(self._deepest, deepest_before)
        return value

    def _alias(self, event: Any, depth: int) -> Any:
        if event.anchor not in self._anchors:
            raise self._error(event, f"the alias *{event.anchor} has no finished anchor before it")
        value, size, height = self._anchors[event.anchor]
        self._expanded += size
        if self._expanded > _FREE_EXPANSION + _EXPANSION_PER_NODE * self._written:
            raise self._error(event, "aliases expand to far more than the file holds")
        self._reach(event, depth + height)
        return value

    def _reach(self, event: Any, depth: int) -> None:
        if depth > _MAX_DEPTH:
            raise self._error(event, f"nested more than {_MAX_DEPTH} levels deep")
        if self._written + self._expanded > SUITE_NODES:
            raise self._error(event, f"more than the limit of {SUITE_NODES:,} values, aliases included")
        if depth > self._deepest:
            self._deepest = depth

    def _mapping(self, start: Any, depth: int) -> Section:
        section = Section()
        section.line = start.start_mark.line + 1
        inherited: list[Any] = []
        while type(event := self._next()) is not yaml.MappingEndEvent:
            is_merge = type(event) is yaml.ScalarEvent and event.value == "<<" and not event.style
            key = _MERGE if is_merge else self._node(event, depth)
            value = self._node(self._next(), depth)
            if key is _MERGE:
                inherited += value if isinstance(value, list) else [value]
            elif not isinstance(key, str):
                raise self._error(event, "a key must be text. Quote any text that starts with { or [")
            elif key in section:
                raise self._error(event, f"the key '{key}' appears twice")
            else:
                section[str(key)] = value
        for parent in inherited:
            if not isinstance(parent, dict):
                raise self._error(start, "<< takes a mapping or a list of mappings")
            section.update({key: value for key, value in parent.items() if key not in section})
        return section

    def _scalar(self, event: Any) -> Any:
        text = event.value
        if event.tag is not None:
            return self._typed(event, event.tag)
        if event.style:
            return text
        # Keys and most values recur in every case: resolve each once, and keep one copy.
        if text not in self._scalars:
            self._scalars[text] = self._typed(
                event, self._loader.resolve(yaml.ScalarNode, text, (True, False))
            )
        return self._scalars[text]

    def _typed(self, event: Any, tag: str) -> Any:
        kind = tag.removeprefix(_TAG)
        if kind == "null":
            return None
        if kind in ("str", "timestamp", "value", "merge", "!"):
            return event.value
        if kind not in ("bool", "int", "float"):
            raise self._error(event, f"the tag {tag} is not supported. Quote text that starts with !")
        bare = Bare(event.value)
        try:
            bare.value = self._loader.yaml_constructors[tag](self._loader, yaml.ScalarNode(tag, event.value))
            # Records are JSON, which has no NaN or infinity.
            return bare if math.isfinite(bare.value) else event.value
        except (ValueError, LookupError, OverflowError):
            return event.value

    def _error(self, event: Any, cause: str) -> VulnmarkError:
        return VulnmarkError(f"{self._path}:{event.start_mark.line + 1}: {cause}")
