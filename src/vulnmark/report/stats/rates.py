"""Rates, costs and paired comparisons over outcomes. Errors stand beside a rate and never enter it."""

import math
from collections import Counter
from collections.abc import Callable, Collection, Hashable, Iterable, Mapping, Sequence
from dataclasses import dataclass
from itertools import combinations, compress, repeat
from operator import attrgetter, itemgetter
from typing import NamedTuple

import numpy as np

from vulnmark.report.load.outcomes import Outcome, OutcomeT, grouped
from vulnmark.report.stats.statistics import (
    FEWEST_DECISIVE_CLUSTERS,
    SIGNIFICANCE,
    clustered_interval,
    holm,
    sign_flip_p_value,
)


@dataclass(frozen=True)
class Rate:
    """`count` of `total`, with its 95% interval. The rate is None when there is nothing to count."""

    rate: float | None
    low: float | None
    high: float | None
    count: float
    """Of tries if every case had equally many. Otherwise of cases, each by the share of its tries."""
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
    return _rate(clusters.values(), errors)


def _rate(clusters: Collection[tuple[float, int]], errors: int) -> Rate:
    if not clusters:
        return Rate(None, None, None, 0, 0, 0, errors)
    count, total = sum(map(itemgetter(0), clusters)), sum(map(itemgetter(1), clusters))
    return Rate(count / total, *clustered_interval(clusters), count, total, len(clusters), errors)


def rate_of_cases(cases: Sequence[str], clusters: Sequence[str], scores: Iterable[bool], errors: int) -> Rate:
    """The rate over tries, given as three columns, in which each case weighs the same."""
    if len(set(cases)) == len(cases) or len(set(Counter(cases).values())) == 1:
        sizes, passes = Counter(clusters), Counter(compress(clusters, scores))
        return _rate(list(zip(map(passes.get, sizes, repeat(0)), sizes.values(), strict=True)), errors)
    tries = grouped(zip(cases, clusters, scores, strict=True), itemgetter(0)).values()
    return rate_of_trials(((each[0][1], sum(map(itemgetter(2), each)) / len(each)) for each in tries), errors)


def rate_of(outcomes: Sequence[OutcomeT], counts: Callable[[OutcomeT], bool] = attrgetter("passed")) -> Rate:
    tries = [each for each in outcomes if each.completed]
    cases, clusters = [each.question for each in tries], [each.cluster for each in tries]
    return rate_of_cases(cases, clusters, map(counts, tries), errors=len(outcomes) - len(tries))


def spending(outcomes: Iterable[Outcome]) -> Cost:
    # An error that reached no provider has no cost to know.
    return cost_of(
        [each.cost_usd for each in outcomes if each.completed or each.cost_usd or each.input_tokens]
    )


def cost_of(costs: Sequence[float | None]) -> Cost:
    known = math.fsum(cost for cost in costs if cost is not None)
    unknown = costs.count(None)
    return Cost(None if unknown or not costs else known, known, unknown)


def per(values: Sequence[float | None], count: float) -> float | None:
    """The sum of `values` for each of `count`, if every one is known."""
    return None if None in values or not count else math.fsum(value or 0 for value in values) / count


class Paired(NamedTuple):
    shared: int
    clusters: int
    first_rate: float
    second_rate: float
    p_value: float


@dataclass(frozen=True)
class Comparison:
    """Two models on the cases that both completed. The rates are None when there are none."""

    first: str
    second: str
    shared: int
    clusters: int
    first_rate: float | None
    second_rate: float | None
    p_value: float | None
    adjusted_p_value: float | None
    better: str | None
    """None when the data cannot tell them apart."""
    sentence: str


class ScoreSheet:
    """Each side's mean score on each question, so that repeats weigh as one."""

    def __init__(
        self,
        sides: Collection[Iterable[OutcomeT]],
        question: Callable[[OutcomeT], Hashable] = attrgetter("question"),
        counts: Callable[[OutcomeT], bool] = attrgetter("passed"),
    ) -> None:
        completed = [[each for each in side if each.completed] for side in sides]
        asked = [list(map(question, side)) for side in completed]
        cluster_of: dict[Hashable, str] = {}
        for questions, side in zip(asked, completed, strict=True):
            cluster_of.update(zip(questions, [each.cluster for each in side], strict=True))
        columns = dict(zip(cluster_of, range(len(cluster_of)), strict=True))
        tries, sums = np.zeros((2, len(sides), len(columns)))
        for row, (questions, side) in enumerate(zip(asked, completed, strict=True)):
            places = np.fromiter(map(columns.__getitem__, questions), np.intp)
            tries[row] = np.bincount(places, minlength=len(columns))
            sums[row] = np.bincount(places, np.fromiter(map(counts, side), bool), len(columns))
        self._answered = tries > 0
        self._means = sums / tries.clip(1)
        self._clusters = np.unique(list(cluster_of.values()), return_inverse=True)[1]

    def compare(self, first: int, second: int) -> Paired | None:
        shared = self._answered[first] & self._answered[second]
        if not shared.any():
            return None
        ours, theirs = self._means[first][shared], self._means[second][shared]
        clusters = self._clusters[shared]
        differences = np.bincount(clusters, weights=ours - theirs).astype(np.float64)
        rates = float(ours.mean()), float(theirs.mean())
        return Paired(
            len(clusters),
            int(np.count_nonzero(np.bincount(clusters))),
            *rates,
            sign_flip_p_value(differences),
        )


def corrected(tests: Sequence[Paired | None]) -> list[float | None]:
    """Holm's correction over the tests that could be made."""
    adjusted = iter(holm([test.p_value for test in tests if test]))
    return [next(adjusted) if test else None for test in tests]


def compare_models(by_model: Mapping[str, Sequence[Outcome]]) -> list[Comparison]:
    sheet = ScoreSheet(by_model.values())
    tests = [sheet.compare(*pair) for pair in combinations(range(len(by_model)), 2)]
    pairs = zip(combinations(by_model, 2), tests, corrected(tests), strict=True)
    return [_comparison(*names, test, adjusted) for names, test, adjusted in pairs]


def _comparison(first: str, second: str, test: Paired | None, adjusted: float | None) -> Comparison:
    if test is None or adjusted is None:
        sentence = f"{first} and {second} share no completed case, so they cannot be compared."
        return Comparison(first, second, 0, 0, None, None, None, None, None, sentence)
    if adjusted < SIGNIFICANCE:
        better, worse = (first, second) if test.first_rate > test.second_rate else (second, first)
        sentence = f"{better} is better than {worse}."
    else:
        better, sentence = None, f"The data cannot tell {first} and {second} apart."
        if test.clusters < FEWEST_DECISIVE_CLUSTERS:
            needed = f"at least {FEWEST_DECISIVE_CLUSTERS} independent cases"
            sentence += f" That takes {needed}, and they share {test.clusters}."
    return Comparison(first, second, *test, adjusted, better, sentence)
