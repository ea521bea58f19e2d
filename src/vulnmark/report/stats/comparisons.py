"""Paired comparisons, on the questions that both sides answered."""

from collections.abc import Hashable, Iterable, Mapping, Sequence
from dataclasses import dataclass
from itertools import combinations

import numpy as np

from vulnmark.report.load.outcomes import Outcome
from vulnmark.report.stats.statistics import FEWEST_DECISIVE_CLUSTERS, SIGNIFICANCE, holm, sign_flip_p_value

Trial = tuple[Hashable, str, bool]
"""The question, its cluster and whether the answer counts."""


@dataclass(frozen=True)
class Paired:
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

    def __init__(self, sides: Sequence[Iterable[Trial]]) -> None:
        columns: dict[Hashable, int] = {}
        cluster_numbers: dict[str, int] = {}
        clusters: list[int] = []
        cells: list[tuple[int, int, bool]] = []
        for side, trials in enumerate(sides):
            for question, cluster, score in trials:
                column = columns.setdefault(question, len(columns))
                if column == len(clusters):
                    clusters.append(cluster_numbers.setdefault(cluster, len(cluster_numbers)))
                cells.append((side, column, score))
        rows, places, scores = np.array(cells, dtype=np.int64).reshape(-1, 3).T
        tries, sums = np.zeros((2, len(sides), len(columns)), dtype=np.int32)
        np.add.at(tries, (rows, places), 1)
        np.add.at(sums, (rows, places), scores)
        self._answered = tries > 0
        self._means = sums / tries.clip(1)
        self._clusters = np.array(clusters, dtype=np.int64)

    def compare(self, first: int, second: int) -> Paired | None:
        shared = self._answered[first] & self._answered[second]
        if not shared.any():
            return None
        ours, theirs, clusters = (
            self._means[first][shared],
            self._means[second][shared],
            self._clusters[shared],
        )
        differences = np.bincount(clusters, weights=ours - theirs).astype(np.float64)
        return Paired(
            shared=len(clusters),
            clusters=int(np.count_nonzero(np.bincount(clusters))),
            first_rate=float(ours.mean()),
            second_rate=float(theirs.mean()),
            p_value=sign_flip_p_value(differences),
        )


def corrected(tests: Sequence[Paired | None]) -> list[float | None]:
    """Holm's correction over the tests that could be made."""
    adjusted = iter(holm([test.p_value for test in tests if test]))
    return [next(adjusted) if test else None for test in tests]


def compare_models(by_model: Mapping[str, Sequence[Outcome]]) -> list[Comparison]:
    models = list(by_model)
    sheet = ScoreSheet(
        [
            ((outcome.question, outcome.cluster, outcome.passed) for outcome in outcomes if outcome.completed)
            for outcomes in by_model.values()
        ]
    )
    tests = [sheet.compare(*pair) for pair in combinations(range(len(models)), 2)]
    return [
        _comparison(first, second, test, adjusted)
        for (first, second), test, adjusted in zip(
            combinations(models, 2), tests, corrected(tests), strict=True
        )
    ]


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
    return Comparison(
        first, second, **vars(test), adjusted_p_value=adjusted, better=better, sentence=sentence
    )
