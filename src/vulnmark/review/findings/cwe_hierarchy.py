"""Which CWEs stand for the same kind of flaw, more broadly or more narrowly."""

from collections import defaultdict
from functools import cache
from pathlib import Path

import yaml

from vulnmark.files import read_text

_IMPROPER_INPUT_VALIDATION = 20


@cache
def _hierarchy() -> tuple[set[int], dict[int, set[int]]]:
    """The pillars, and each CWE's parents."""
    table = yaml.load(read_text(Path(__file__).with_suffix(".yml")), yaml.CSafeLoader)
    parents = defaultdict(set)
    for parent, children in table["children"].items():
        for child in children:
            parents[child].add(parent)
    return set(table["pillars"]), dict(parents)


def is_vague(cwe: int) -> bool:
    """Whether it could be said of nearly any flaw."""
    return cwe == _IMPROPER_INPUT_VALIDATION or cwe in _hierarchy()[0]


def is_same_kind(claimed: int, known: int, steps: int = 2) -> bool:
    """Whether one is the other, or at most `steps` above it. Siblings differ, and a pillar claims nothing."""
    if claimed == known or known in _above(claimed, steps):
        return True
    return claimed not in _hierarchy()[0] and claimed in _above(known, steps)


def _above(cwe: int, steps: int) -> set[int]:
    parents = _hierarchy()[1].get(cwe, set()) if steps else set()
    return parents.union(*(_above(parent, steps - 1) for parent in parents))
