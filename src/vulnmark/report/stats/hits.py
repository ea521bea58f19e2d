"""How early in its list of findings an answer hits the flaw, and how much else it claims."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from operator import attrgetter
from statistics import fmean

from vulnmark.report.load.outcomes import FINDINGS_COUNTED, NO_ANSWER, ReviewOutcome, grouped
from vulnmark.report.stats.rates import Rate, rate_of


@dataclass(frozen=True)
class HitRates:
    first: Rate
    """Vulnerable cases whose first finding hits the flaw."""
    first_five: Rate
    findings_per_case: float | None
    unverified: int
    """Findings that match no known flaw, in all answers."""


def hit_rates(by_model: Mapping[str, Sequence[ReviewOutcome]]) -> dict[str, HitRates]:
    """Over the cases that are scored by their findings."""
    suites = {each.group for answers in by_model.values() for each in filter(attrgetter("hits"), answers)}
    if not suites:
        return {}
    # An error or a refusal may have no findings to count, and must not drop out of the table for that.
    counted = {
        model: [
            each
            for each in answers
            if each.hits or (each.group in suites and (not each.completed or each.cause in NO_ANSWER))
        ]
        for model, answers in by_model.items()
    }
    return {model: _rates(answers) for model, answers in counted.items() if answers}


def _rates(answers: Sequence[ReviewOutcome]) -> HitRates:
    vulnerable = [each for each in answers if each.label != "control"]
    completed = [each for each in answers if each.completed]
    return HitRates(
        first=rate_of(vulnerable, lambda each: _hits_within(each, 1)),
        first_five=rate_of(vulnerable, lambda each: _hits_within(each, FINDINGS_COUNTED)),
        findings_per_case=findings_per_case(completed),
        unverified=sum(each.hits.unverified for each in completed if each.hits),
    )


def _hits_within(answer: ReviewOutcome, findings: int) -> bool:
    rank = answer.hits and answer.hits.rank
    return bool(rank and rank <= findings)


def findings_per_case(answers: Sequence[ReviewOutcome]) -> float | None:
    """Each case weighs the same, however often it was tried."""
    cases = grouped(answers, attrgetter("question")).values()
    means = [fmean(each.hits.given if each.hits else 0 for each in tries) for tries in cases]
    return fmean(means) if means else None
