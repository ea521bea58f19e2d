"""Rates and costs over outcomes. Errors stand beside a rate and never enter it."""

import math
from collections.abc import Callable, Iterable, Sequence
from dataclasses import dataclass
from operator import attrgetter
from typing import TypeVar

from vulnmark.report.load.outcomes import Outcome
from vulnmark.report.stats.statistics import clustered_interval

OutcomeT = TypeVar("OutcomeT", bound=Outcome)


@dataclass(frozen=True)
class Rate:
    """`count` of `total`, with its 95% interval. The rate is None when there is nothing to count."""

    rate: float | None
    low: float | None
    high: float | None
    count: float
    """Whole, except for pass@k, where it is an expected number."""
    total: int
    clusters: int
    errors: int


@dataclass(frozen=True)
class Cost:
    total_usd: float | None
    """None when any part of it is unknown."""
    known_usd: float
    unknown: int
    """How many results have no known cost."""


def rate_of_trials(trials: Iterable[tuple[str, float]], errors: int) -> Rate:
    """The rate over (cluster, score) trials."""
    clusters: dict[str, tuple[float, int]] = {}
    for cluster, score in trials:
        successes, size = clusters.get(cluster, (0, 0))
        clusters[cluster] = (successes + score, size + 1)
    if not clusters:
        return Rate(None, None, None, 0, 0, 0, errors)
    count = sum(successes for successes, _ in clusters.values())
    total = sum(size for _, size in clusters.values())
    return Rate(count / total, *clustered_interval(clusters.values()), count, total, len(clusters), errors)


def rate_of(outcomes: Sequence[OutcomeT], counts: Callable[[OutcomeT], bool] = attrgetter("passed")) -> Rate:
    trials = [(outcome.cluster, counts(outcome)) for outcome in outcomes if outcome.completed]
    return rate_of_trials(trials, errors=len(outcomes) - len(trials))


def cost_of(costs: Sequence[float | None]) -> Cost:
    known = math.fsum(cost for cost in costs if cost is not None)
    unknown = costs.count(None)
    return Cost(None if unknown or not costs else known, known, unknown)


def known_sum(values: Sequence[float | None]) -> float | None:
    return None if None in values else math.fsum(value or 0 for value in values)


def per(values: Sequence[float | None], count: float) -> float | None:
    """The sum of `values` for each of `count`, if every one is known."""
    total = known_sum(values)
    return None if total is None or not count else total / count
