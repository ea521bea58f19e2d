"""Read a judge's reply. Anything short of one whole, finite verdict is refused, never scored as zero."""

import json
import math
import re
from collections.abc import Iterator
from dataclasses import dataclass
from typing import Any

from vulnmark.models.reasoning import without_reasoning
from vulnmark.review.suite.format import DIMENSIONS

# Several times what the judge's token cap allows. It bounds the search, which is quadratic at worst.
_LONGEST_REPLY = 100_000
_OBJECT_START = re.compile(r'\{\s*"')
_DECODER = json.JSONDecoder(strict=False)


class InvalidVerdict(ValueError):
    """The message completes the sentence "The reply ..."."""


@dataclass(frozen=True)
class Verdict:
    dimensions: dict[str, float]
    """Each is 0, 0.5 or 1."""
    reason: str = ""
    overall: float | None = None
    """The judge's own figure, which decides nothing."""


def parse_verdict(reply: str, answer: str = "") -> Verdict:
    """The verdict in `reply`. One that it merely quotes from the graded `answer` does not count."""
    if len(reply) > _LONGEST_REPLY:
        raise InvalidVerdict("is far too long for a verdict")
    reply = without_reasoning(reply).strip()
    verdicts = []
    problem = "holds no JSON object with the four dimensions"
    for source, fields in _candidates(reply):
        if source != reply and source in answer:
            problem = "holds a verdict that stands in the answer too, which does not count"
            continue
        try:
            verdicts.append(_verdict(fields))
        except InvalidVerdict as error:
            problem = str(error)
    if not verdicts:
        raise InvalidVerdict(problem)
    if any(verdict.dimensions != verdicts[0].dimensions for verdict in verdicts):
        raise InvalidVerdict("holds several verdicts that disagree")
    return verdicts[-1]


def _candidates(reply: str) -> Iterator[tuple[str, dict[str, Any]]]:
    """Each JSON object that names a dimension, at any depth, with its text."""
    position = 0
    while start := _OBJECT_START.search(reply, position):
        position = start.start() + 1
        try:
            found, end = _DECODER.raw_decode(reply, start.start())
        except (ValueError, RecursionError):
            continue
        fields = {key.strip().lower(): value for key, value in found.items()}
        if not fields.keys().isdisjoint(DIMENSIONS):
            position = end
            yield reply[start.start() : end], fields


def _verdict(fields: dict[str, Any]) -> Verdict:
    dimensions: dict[str, float] = {}
    for name in DIMENSIONS:
        score = _number(fields.get(name))
        if score is None:
            raise InvalidVerdict(f"has no number for {name}")
        if not 0 <= score <= 1:
            raise InvalidVerdict(f"gives {score:g} for {name}, which is not on the scale of 0, 0.5 and 1")
        dimensions[name] = 0.0 if score == 0 else 0.5 if score < 1 else 1.0
    return Verdict(dimensions, str(fields.get("reason") or ""), _number(fields.get("overall")))


def _number(value: Any) -> float | None:
    try:
        number = float(value)
    except (TypeError, ValueError, OverflowError):
        return None
    return number if math.isfinite(number) else None
