"""Whether a finding points at one of a known flaw's places."""

import re
from collections.abc import Sequence

from vulnmark.review.findings.finding import Finding, Span, names_in
from vulnmark.review.suite.format import Place

_PLACES_IN_A_FINDING = 4
"""A flaw may run through a few functions. More are a list of guesses."""
_NAMES_READ_IN_PROSE = 6


def is_at(finding: Finding, places: Sequence[Place]) -> bool:
    """By the function's name or by lines, since a model may get one of them wrong."""
    in_file = [place for place in places if _is_in_file(finding.file, place.file)]
    if finding.is_exact and finding.file:
        in_file = [place for place in places if place.file in (None, finding.file)]
    spans = [finding.lines, *finding.more_lines] if finding.lines else []
    if any(_is_named(name, place, spans) for name in _functions(finding) for place in in_file):
        return True
    if not finding.file and len({place.file for place in places if place.lines}) > 1:
        return False
    inside = sum(_lies_in(span, in_file) for span in spans)
    return bool(inside) and inside * _PLACES_IN_A_FINDING >= len(spans)


def _functions(finding: Finding) -> list[str]:
    if finding.is_function_inferred:
        names = [finding.function or "", *names_in(f"{finding.kind} {finding.reason}")]
        return list(dict.fromkeys(names))[:_NAMES_READ_IN_PROSE]
    text = re.sub(
        r"(?<=\w)\([^()]*\)|\b(?:def|async|and|or|in|via|function|method)\b", " ", finding.function or ""
    )
    if len(re.split(r"[,;/|]", text)) > _PLACES_IN_A_FINDING:
        return []
    return names_in(text, is_prose=False)[:_PLACES_IN_A_FINDING]


def _is_named(name: str, place: Place, spans: Sequence[Span]) -> bool:
    if not place.function:
        return False
    given, known = (re.sub(r"::|#|->", ".", each) for each in (name, place.function))
    if f".{known}." in f".{given}.":
        return True
    # Other classes may have a method of this name, and then the lines tell which is meant.
    is_elsewhere = spans and place.lines and not any(_shared(span, place.lines) for span in spans)
    return known.endswith(f".{given}") and not is_elsewhere


def _lies_in(span: Span, places: Sequence[Place]) -> bool:
    """At least half of it, so that a whole file lies in no function."""
    shared = sum(_shared(span, lines) for lines in {place.lines for place in places if place.lines})
    return 2 * shared >= span[1] - span[0] + 1


def _shared(first: Span, second: Span) -> int:
    return max(0, min(first[1], second[1]) - max(first[0], second[0]) + 1)


def _is_in_file(given: str | None, known: str | None) -> bool:
    if not given or not known:
        return True
    names = given.split(", ")
    return len(names) <= _PLACES_IN_A_FINDING and any(is_same_file(name, known) for name in names)


def is_same_file(given: str, known: str) -> bool:
    """Either may leave out leading folders, and `given` may be a module's dotted name."""
    given, known = (
        "/" + re.sub(r"^(?:\.?/)*(?:(?:src|lib)/)?", "", each.strip().replace("\\", "/").lower())
        for each in (given, known)
    )
    module = known.rpartition(".")[0].removesuffix("/__init__")
    return given.endswith(known) or known.endswith(given) or module.endswith(given.replace(".", "/"))
