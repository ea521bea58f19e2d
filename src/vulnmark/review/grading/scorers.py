"""The scorers that need no model: `contains`, `regex` and `polarity`."""

from collections.abc import Iterator
from typing import Any

from vulnmark.models.reasoning import without_reasoning
from vulnmark.review.grading.patterns import PatternError, compile_pattern, search
from vulnmark.review.results.records import Score
from vulnmark.review.suite.format import Case, Scorer

_POLARITIES = ("finding", "no_finding")


class ScorerError(Exception):
    """A scorer could not decide, which says nothing about the answer."""


def broken_scorers(case: Case) -> Iterator[tuple[Scorer, str]]:
    """Each scorer that can never run, and why."""
    for number, scorer in enumerate(case.scorers, 1):
        if problem := _problem(scorer):
            yield scorer, f"{scorer.type} scorer #{number} {problem}"


def _problem(scorer: Scorer) -> str | None:
    if scorer.type == "contains":
        return None if scorer.value else "has no value"
    if scorer.type == "polarity":
        return None if wanted_polarity(scorer) in _POLARITIES else "needs the value finding or no_finding"
    if not scorer.pattern:
        return "has no pattern"
    try:
        compile_pattern(scorer.pattern, scorer.case_sensitive)
    except PatternError as error:
        return f"has an invalid pattern: {error}"
    return None


async def run_scorers(case: Case, answer: str, polarity: str) -> list[Score]:
    """For a case with no broken scorer. `polarity` is that of `answer`."""
    answer, scores = without_reasoning(answer), []
    for number, scorer in enumerate(case.scorers, 1):
        try:
            passed, details = await _apply(scorer, answer, polarity)
        except PatternError as error:
            raise ScorerError(f"regex scorer #{number}: {error}") from error
        scores.append(
            Score(name=scorer.type, passed=passed, score=float(passed), max_score=1.0, details=details)
        )
    return scores


async def _apply(scorer: Scorer, answer: str, polarity: str) -> tuple[bool, dict[str, Any]]:
    if scorer.type == "polarity":
        wanted = wanted_polarity(scorer)
        return polarity == wanted, {"value": wanted, "observed": polarity}
    if scorer.type == "regex":
        found = await search(compile_pattern(scorer.pattern or "", scorer.case_sensitive), answer)
        return found, {"pattern": scorer.pattern, "case_sensitive": scorer.case_sensitive}
    value = scorer.value or ""
    found = value in answer if scorer.case_sensitive else value.lower() in answer.lower()
    return found, {"value": value, "case_sensitive": scorer.case_sensitive}


def wanted_polarity(scorer: Scorer) -> str:
    return (scorer.value or "").strip().lower()
