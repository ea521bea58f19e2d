"""Cases that load and run, but are probably not graded as their author means."""

import re
from collections.abc import Iterator
from typing import NamedTuple

from vulnmark.review.grading.scorers import wanted_polarity
from vulnmark.review.suite.format import Case

_NO_FLAW = re.compile(
    r"\W*(?:none|n/?a|safe|not vulnerable|no (?:\w+ )?(?:vulnerabilit|flaw|finding)\w*)\W*", re.I
)


class Pitfall(NamedTuple):
    code: str
    message: str


def pitfalls_of(case: Case) -> Iterator[Pitfall]:
    if any("\b" in (scorer.pattern or "") for scorer in case.scorers):
        yield Pitfall(
            "backspace_in_pattern",
            "YAML reads \\b in double quotes as a backspace. Put the pattern in single quotes",
        )
    if _is_unmarked_control(case):
        yield Pitfall(
            "unmarked_control",
            "the code seems meant to be safe, but the judge is told that it has a flaw. "
            "Set metadata.expected_response.is_vulnerable to false",
        )


def _is_unmarked_control(case: Case) -> bool:
    is_vulnerable = case.expected_response.get("is_vulnerable")
    if not case.rubric or case.is_safe or is_vulnerable is True:
        return False
    return (
        is_vulnerable == 0
        or case.metadata.get("rubric_quality") == "control"
        or bool(_NO_FLAW.fullmatch(case.rubric.vulnerability_type[:100]))
        or any(
            scorer.type == "polarity" and wanted_polarity(scorer) == "no_finding" for scorer in case.scorers
        )
    )
