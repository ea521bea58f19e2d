"""Intervals and tests. docs/reports.md explains each choice."""

import math
from collections import Counter
from collections.abc import Collection, Sequence
from itertools import accumulate
from statistics import NormalDist

import numpy as np
from numpy.typing import NDArray

SIGNIFICANCE = 0.05
FEWEST_DECISIVE_CLUSTERS = math.ceil(math.log2(2 / SIGNIFICANCE))
"""With fewer, even a clean sweep is not significant."""

_Z = NormalDist().inv_cdf(1 - SIGNIFICANCE / 2)
_EXACT_CLUSTERS = 100
_EXACT_GRID = 20_000
_REPEAT_DENOMINATOR = 60


def wilson_interval(rate: float, trials: float) -> tuple[float, float]:
    shrink = _Z**2 / trials
    centre = (rate + shrink / 2) / (1 + shrink)
    margin = _Z * math.sqrt((rate * (1 - rate) + shrink / 4) / trials) / (1 + shrink)
    return 0.0 if rate <= 0 else centre - margin, 1.0 if rate >= 1 else centre + margin


def clustered_interval(clusters: Collection[tuple[float, int]]) -> tuple[float, float]:
    """Wilson's 95% interval on the effective sample size, from each cluster's (successes, trials)."""
    alike = Counter(clusters)
    trials = sum(size * times for (_, size), times in alike.items())
    rate = sum(successes * times for (successes, _), times in alike.items()) / trials
    return wilson_interval(rate, trials / _design_effect(alike, trials))


def _design_effect(alike: Counter[tuple[float, int]], trials: int) -> float:
    """How many correlated trials are worth one independent trial."""
    typical = sum(size**2 * times for (_, size), times in alike.items()) / trials
    if typical == 1:
        return 1.0
    # Near 0% or 100% the data say little about correlation. One imagined cluster that always passes
    # and one that always fails make the estimate lean to "fully correlated" until the data disagree.
    padded = [*alike.items(), ((typical, typical), 1), ((0.0, typical), 1)]
    total = trials + 2 * typical
    rate = sum(successes * times for (successes, _), times in padded) / total
    spread = sum((successes - rate * size) ** 2 * times for (successes, size), times in padded)
    return min(max(spread / (total * rate * (1 - rate)), 1.0), typical)


def sign_flip_p_value(differences: NDArray[np.float64]) -> float:
    """Two-sided test that paired differences, one a cluster, are as likely positive as negative.

    With one pass or fail a cluster, this is McNemar's exact test.
    """
    differences = differences[np.abs(differences) > 1e-9]
    sizes = np.abs(differences)
    if not len(sizes):
        return 1.0
    if np.ptp(sizes) < 1e-9:
        fewer = int(min((differences > 0).sum(), (differences < 0).sum()))
        ways = accumulate(range(fewer), lambda last, k: last * (len(sizes) - k) // (k + 1), initial=1)
        return min(1.0, 2 * sum(ways) / (1 << len(sizes)))
    if len(sizes) > _EXACT_CLUSTERS:
        return math.erfc(abs(differences.sum()) / math.sqrt(2 * (sizes**2).sum()))
    return _enumerated_p_value(differences)


def _enumerated_p_value(differences: NDArray[np.float64]) -> float:
    weights = np.rint(np.abs(differences) * _REPEAT_DENOMINATOR).clip(1).astype(np.int64)
    weights //= np.gcd.reduce(weights)
    # Rounding breaks ties, so it is kept for totals too large to enumerate.
    weights = np.rint(weights * min(1.0, _EXACT_GRID / weights.sum())).clip(1).astype(np.int64)
    observed = min(weights[differences > 0].sum(), weights[differences < 0].sum())
    # chance[n]: the chance that random signs put a weight of exactly n on one side.
    chance = np.zeros(observed + 1)
    chance[0] = 1.0
    for weight in weights:
        chance[weight:] += chance[:-weight].copy()
        chance /= 2
    return min(1.0, 2 * float(chance.sum()))


def holm(p_values: Sequence[float]) -> list[float]:
    """The p-values, in their order, corrected for how many there are."""
    adjusted = [1.0] * len(p_values)
    floor = 0.0
    for rank, index in enumerate(sorted(range(len(p_values)), key=p_values.__getitem__)):
        floor = max(floor, min(1.0, p_values[index] * (len(p_values) - rank)))
        adjusted[index] = floor
    return adjusted


def pass_at_k(tries: int, passes: int, k: int) -> float:
    """The chance that at least one of k tries, drawn from those made, passes."""
    return 1 - math.comb(tries - passes, k) / math.comb(tries, k)


def pass_all_k(tries: int, passes: int, k: int) -> float:
    return math.comb(passes, k) / math.comb(tries, k)
