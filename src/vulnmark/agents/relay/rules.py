"""Rules that keep the known parts of a JSON value, at every depth, and name the parts that they leave out."""

import json
import re
from collections.abc import Callable, Mapping
from types import MappingProxyType

LEFT_OUT = object()

Rule = Callable[[object, set[str]], object]
"""Gives what it keeps of a value, or `LEFT_OUT`. It adds the name of each part that it drops to the set."""

_SCALARS = (str, int, float, bool, type(None))
_REFERENCES = ("$ref", "$dynamicRef", "$recursiveRef")


def scalar(value: object, _: set[str]) -> object:
    return value if isinstance(value, _SCALARS) else LEFT_OUT


def data(value: object, _: set[str]) -> object:
    """For what the provider only shows to the model, such as the arguments of an earlier call."""
    return value


def matching(pattern: str) -> Rule:
    matches = re.compile(pattern).match
    return lambda value, _: value if isinstance(value, str) and matches(value) else LEFT_OUT


def schema(value: object, dropped: set[str]) -> object:
    """A JSON schema, less its references to other documents, which a server may fetch."""
    text = json.dumps(value)
    if not any(name in text for name in _REFERENCES):
        return value

    def local(part: dict[str, object]) -> dict[str, object]:
        for name in _REFERENCES:
            if isinstance(target := part.get(name), str) and not target.startswith("#"):
                dropped.add(name)
                del part[name]
        return part

    return json.loads(text, object_hook=local)


def fields(scalars: str = "", /, needs: str = "", **rules: Rule) -> Rule:
    """An object with only these fields. Without those that it `needs`, all of it is left out."""
    known, needed = dict.fromkeys(scalars.split(), scalar) | rules, needs.split()

    def rule(value: object, dropped: set[str]) -> object:
        if not isinstance(value, dict):
            return LEFT_OUT
        kept = {}
        for name, given in value.items():
            if (
                name in known
                and (part := given if given is None else known[name](given, dropped)) is not LEFT_OUT
            ):
                kept[name] = part
            elif given:
                dropped.add(name)
        return kept if all(kept.get(name) for name in needed) else LEFT_OUT

    return rule


def by_type(
    rules: Mapping[str, Rule], default: str = "", dated: Mapping[str, Rule] = MappingProxyType({})
) -> Rule:
    """An object whose `type` chooses its rule. The names in `dated` come with a date, as in bash_20250124."""

    def rule(value: object, dropped: set[str]) -> object:
        if not isinstance(value, dict):
            return LEFT_OUT
        kind = str(value.get("type") or default)
        chosen = rules.get(kind) or dated.get(re.sub(r"_\d{8}\Z", "", kind))
        kept = chosen(value, dropped) if chosen else LEFT_OUT
        if kept is LEFT_OUT:
            dropped.add(kind)
        return kept

    return rule


def each(inner: Rule, in_place: Callable[[], object] | None = None) -> Rule:
    """A list. `in_place` makes what stands for a member that is left out."""

    def rule(value: object, dropped: set[str]) -> object:
        if not isinstance(value, list):
            return LEFT_OUT
        kept = [inner(member, dropped) for member in value]
        if in_place:
            return [in_place() if member is LEFT_OUT else member for member in kept]
        return [member for member in kept if member is not LEFT_OUT]

    return rule


def text_or(inner: Rule) -> Rule:
    return lambda value, dropped: value if isinstance(value, str) else inner(value, dropped)
