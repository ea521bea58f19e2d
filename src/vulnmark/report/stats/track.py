"""What both tracks report: the leaderboard, repeats, failure causes and the cut-off date."""

from collections import Counter
from collections.abc import Callable, Iterable, Mapping, Sequence
from dataclasses import dataclass
from datetime import date
from operator import attrgetter

from vulnmark.models.names import is_baseline
from vulnmark.report.load.outcomes import UNKNOWN, Outcome, grouped
from vulnmark.report.stats.rates import (
    Comparison,
    Cost,
    OutcomeT,
    Rate,
    compare_models,
    cost_of,
    rate_of,
    rate_of_trials,
)
from vulnmark.report.stats.statistics import pass_all_k, pass_at_k

Breakdown = dict[str, dict[str, Rate]]
"""Group, then model."""

_PERIODS = ("before", "after")
_USUAL_K = (1, 2, 3, 5, 10, 100)


@dataclass(frozen=True)
class Standing:
    model: str
    baseline: bool
    rank: int | None
    """Shared by ties. None for a baseline, and for a model that completed nothing."""
    passed: Rate
    cost: Cost


@dataclass(frozen=True)
class Repeats:
    """Over the cases that have at least k completed tries. The others count as errors."""

    model: str
    k: int
    pass_at_k: Rate
    pass_all_k: Rate


@dataclass(frozen=True, kw_only=True)
class TrackSummary:
    leaderboard: list[Standing]
    comparisons: list[Comparison]
    repeats: list[Repeats]
    failures: dict[str, dict[str, int]]
    """Model, then cause. Completed results only."""
    errors: dict[str, dict[str, int]]
    """Model, then status."""
    by_cutoff: Breakdown


def by_standing(outcomes: Sequence[OutcomeT]) -> dict[str, list[OutcomeT]]:
    """Each model's outcomes: the best model first, and baselines last."""

    def order(entry: tuple[str, list[OutcomeT]]) -> tuple[bool, float, str]:
        scores = [outcome.passed for outcome in entry[1] if outcome.completed]
        return is_baseline(entry[0]), -sum(scores) / len(scores) if scores else 1.0, entry[0]

    return dict(sorted(grouped(outcomes, attrgetter("model")).items(), key=order))


def summarise_track(by_model: Mapping[str, Sequence[Outcome]], cutoff: date | None) -> TrackSummary:
    return TrackSummary(
        leaderboard=_leaderboard(by_model),
        comparisons=compare_models(by_model),
        repeats=[row for model, outcomes in by_model.items() for row in _repeats(model, outcomes)],
        failures={
            model: _counts(each.cause for each in outcomes if each.completed and not each.passed)
            for model, outcomes in by_model.items()
        },
        errors={
            model: _counts(each.status for each in outcomes if not each.completed)
            for model, outcomes in by_model.items()
        },
        by_cutoff=breakdown(by_model, lambda each: [_period(each, cutoff)], _PERIODS) if cutoff else {},
    )


def breakdown(
    by_model: Mapping[str, Sequence[OutcomeT]],
    groups_of: Callable[[OutcomeT], Iterable[str]],
    first: Sequence[str] = (),
) -> Breakdown:
    """Rates by group. The groups named in `first` lead, and the rest follow by name."""
    groups: dict[str, dict[str, list[OutcomeT]]] = {name: {} for name in first}
    for model, outcomes in by_model.items():
        for outcome in outcomes:
            for name in groups_of(outcome):
                groups.setdefault(name, {}).setdefault(model, []).append(outcome)
    # Length before name puts CWE-79 ahead of CWE-200.
    rest = sorted(
        groups.keys() - set(first),
        key=lambda name: (name == UNKNOWN, len(name) if name.startswith("CWE-") else 0, name),
    )
    return {
        name: {model: rate_of(outcomes) for model, outcomes in groups[name].items()}
        for name in [*first, *rest]
        if groups[name]
    }


def _leaderboard(by_model: Mapping[str, Sequence[Outcome]]) -> list[Standing]:
    rates = {model: rate_of(outcomes) for model, outcomes in by_model.items()}
    ranked = {model: each.rate for model, each in rates.items() if each.total and not is_baseline(model)}
    scores = list(ranked.values())
    return [
        Standing(
            model=model,
            baseline=is_baseline(model),
            rank=scores.index(ranked[model]) + 1 if model in ranked else None,
            passed=rates[model],
            # An error that reached no provider has no cost to know.
            cost=cost_of(
                [each.cost_usd for each in outcomes if each.completed or each.cost_usd or each.input_tokens]
            ),
        )
        for model, outcomes in by_model.items()
    ]


def _repeats(model: str, outcomes: Sequence[Outcome]) -> list[Repeats]:
    questions = grouped(outcomes, attrgetter("question"))
    if len(questions) == len(outcomes):
        return []
    tallies = [
        (
            tries[0].cluster,
            len(tries),
            sum(each.completed for each in tries),
            sum(each.passed for each in tries),
        )
        for tries in questions.values()
    ]
    most = max(completed for _, _, completed, _ in tallies)
    if most < 2:
        return []

    def rate(estimate: Callable[[int, int, int], float], k: int) -> Rate:
        trials = ((cluster, estimate(done, passes, k)) for cluster, _, done, passes in tallies if done >= k)
        return rate_of_trials(trials, errors=sum(done < k <= asked for _, asked, done, _ in tallies))

    sizes = [*(k for k in _USUAL_K if k < most), most]
    return [Repeats(model, k, rate(pass_at_k, k), rate(pass_all_k, k)) for k in sizes]


def _period(outcome: Outcome, cutoff: date) -> str:
    if outcome.published is None:
        return UNKNOWN
    return "before" if outcome.published <= cutoff else "after"


def _counts(names: Iterable[str]) -> dict[str, int]:
    return dict(Counter(names).most_common())
