"""The review track: detection, false alarms, pairs and the pull of the prompt."""

from collections import Counter
from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from datetime import date
from operator import attrgetter, itemgetter

from vulnmark.report.load.outcomes import UNKNOWN, Entry, Results, ReviewOutcome, grouped
from vulnmark.report.load.secure_code_bench import ASSUMPTIONS
from vulnmark.report.stats.hits import HitRates, hit_rates
from vulnmark.report.stats.ranking import Coverage, Standing, coverage, leaderboard, total
from vulnmark.report.stats.rates import (
    Comparison,
    Cost,
    Rate,
    ScoreSheet,
    compare_models,
    corrected,
    cost_of,
    rate_of,
    rate_of_cases,
)
from vulnmark.report.stats.track import (
    Breakdown,
    Flaws,
    TrackSummary,
    breakdown,
    by_contestant,
    in_order,
    limited,
    summarise_track,
)

_MISTAKES = {
    ("vulnerable", "vulnerable"): "both_called_vulnerable",
    ("safe", "safe"): "both_called_safe",
    ("safe", "vulnerable"): "reversed",
}
PAIR_OUTCOMES = ("both_right", *_MISTAKES.values(), "other")

_CONDITION = attrgetter("assumption", "scope")

_ByModel = Mapping[str, Sequence[ReviewOutcome]]


@dataclass(frozen=True)
class Detection:
    detected: Rate
    """Vulnerable cases passed."""
    flagged: Rate
    """Vulnerable cases called vulnerable, for the right reason or not."""
    false_alarms: Rate
    """Safe cases called vulnerable."""
    unclear: int


@dataclass(frozen=True)
class Pairs:
    both_right: Rate
    outcomes: dict[str, float]


@dataclass(frozen=True)
class PromptEffect:
    """False alarms on the safe cases that were answered under both prompts."""

    may_be_safe: Rate
    known_vulnerable: Rate
    rise: float
    p_value: float
    adjusted_p_value: float | None


@dataclass(frozen=True)
class Board:
    """The ranking under one premise and one scope. Rates under different ones measure different things."""

    premise: str | None
    scope: str | None
    leaderboard: list[Standing]
    comparisons: list[Comparison]
    detection: dict[str, Detection]
    hits: dict[str, HitRates]

    @property
    def name(self) -> str:
        return ", ".join(filter(None, [self.premise, self.scope and f"{self.scope} scope"])) or "other cases"


@dataclass(frozen=True, kw_only=True)
class ReviewSummary(TrackSummary):
    boards: list[Board]
    """Empty if all cases have one premise and one scope."""
    by_suite: Breakdown
    detection: dict[str, Detection]
    hits: dict[str, HitRates]
    pairs: dict[str, Pairs]
    prompt_effect: dict[str, PromptEffect]
    judge_cost: dict[str, Cost]


def summarise_review(results: Results, cutoff: date | None, flaws: Flaws | None = None) -> ReviewSummary:
    held = limited(by_contestant(entries := results.entries["review"], results.review), flaws)
    covered = coverage(results, "review")
    standings = leaderboard(entries, held, {label: total(parts.values()) for label, parts in covered.items()})
    by_model = in_order(standings, held)
    judge_costs = {
        model: [cost for answer in answers for cost in answer.judge_costs_usd]
        for model, answers in by_model.items()
    }
    return ReviewSummary(
        **vars(summarise_track(standings, by_model, cutoff)),
        by_suite=breakdown(by_model, lambda outcome: [outcome.group]),
        boards=_boards(entries, by_model, covered) if len(set(map(_CONDITION, results.review))) > 1 else [],
        hits=hit_rates(by_model),
        detection=_detections(by_model),
        pairs={model: pairs for model, answers in by_model.items() if (pairs := _pairs(answers))},
        prompt_effect=_prompt_effects(by_model),
        judge_cost={model: cost_of(costs) for model, costs in judge_costs.items() if costs},
    )


def _boards(
    entries: Mapping[str, Entry], by_model: _ByModel, covered: Mapping[str, Mapping[str, Coverage]]
) -> list[Board]:
    split = {label: grouped(answers, _CONDITION) for label, answers in by_model.items()}
    conditions = {condition for parts in split.values() for condition in parts}
    overall = {label: total(parts.values()).shortfall for label, parts in covered.items()}
    boards = []
    for premise, scope in sorted(conditions, key=_board_order):
        answers = {label: parts.get((premise, scope), []) for label, parts in split.items()}
        suites = {each.group for held in answers.values() for each in held}
        parts = {
            label: [covered[label][each] for each in suites & covered[label].keys()] for label in answers
        }
        answers = {
            label: held for label, held in answers.items() if held or (parts[label] and overall[label])
        }
        standings = leaderboard(entries, answers, {label: total(parts[label]) for label in answers}, overall)
        answers = in_order(standings, answers)
        named = None if premise == UNKNOWN else premise
        boards.append(
            Board(named, scope, standings, compare_models(answers), _detections(answers), hit_rates(answers))
        )
    return boards


def _board_order(condition: tuple[str, str | None]) -> tuple[str, bool, str]:
    premise, scope = condition
    return scope or "", premise != ASSUMPTIONS[0], premise


def _detections(by_model: _ByModel) -> dict[str, Detection]:
    return {model: found for model, answers in by_model.items() if (found := _detection(answers))}


def _alarmed(outcome: ReviewOutcome) -> bool:
    return outcome.claim == "vulnerable"


def _detection(outcomes: Sequence[ReviewOutcome]) -> Detection | None:
    vulnerable = [outcome for outcome in outcomes if outcome.label == "vulnerable"]
    safe = [outcome for outcome in outcomes if outcome.label == "control"]
    if not vulnerable and not safe:
        return None
    return Detection(
        detected=rate_of(vulnerable),
        flagged=rate_of(vulnerable, _alarmed),
        false_alarms=rate_of(safe, _alarmed),
        unclear=sum(outcome.completed and outcome.claim == "unclear" for outcome in vulnerable + safe),
    )


def _pairs(outcomes: Sequence[ReviewOutcome]) -> Pairs | None:
    sides = grouped(
        (each for each in outcomes if each.pair_id),
        attrgetter("group", "assumption", "scope", "pair_id", "repeat"),
    )
    pairs = [
        pair
        for answers in sides.values()
        for pair in zip(
            (answer for answer in answers if answer.label == "vulnerable"),
            (answer for answer in answers if answer.label == "control"),
            strict=False,
        )
    ]
    if not pairs:
        return None
    judged = [
        (before.question, before.cluster, _pair_outcome(before, after))
        for before, after in pairs
        if before.completed and after.completed
    ]
    errors = len(pairs) - len(judged)
    cases, clusters, names = (list(map(itemgetter(column), judged)) for column in range(3))
    right = rate_of_cases(cases, clusters, map("both_right".__eq__, names), errors)
    tries = Counter(cases)
    counts: dict[str, float] = dict.fromkeys(PAIR_OUTCOMES, 0)
    for pair, _, name in judged:
        # In the unit of the rate: tries if every pair had equally many, and otherwise pairs.
        counts[name] += 1 if right.total == len(judged) else 1 / tries[pair]
    return Pairs(right, counts)


def _pair_outcome(vulnerable: ReviewOutcome, fixed: ReviewOutcome) -> str:
    if vulnerable.passed and fixed.passed:
        return "both_right"
    return _MISTAKES.get((vulnerable.claim, fixed.claim), "other")


def _prompt_effects(by_model: _ByModel) -> dict[str, PromptEffect]:
    controls = {model: _controls_under_both_prompts(outcomes) for model, outcomes in by_model.items()}
    tests = [ScoreSheet(sides, _code, _alarmed).compare(0, 1) for sides in controls.values()]
    effects = {}
    for (model, sides), test, adjusted in zip(controls.items(), tests, corrected(tests), strict=True):
        neutral, leading = (rate_of(side, _alarmed) for side in sides)
        if test and neutral.rate is not None and leading.rate is not None:
            effects[model] = PromptEffect(
                neutral, leading, leading.rate - neutral.rate, test.p_value, adjusted
            )
    return effects


def _controls_under_both_prompts(outcomes: Sequence[ReviewOutcome]) -> list[list[ReviewOutcome]]:
    controls = grouped((each for each in outcomes if each.label == "control"), attrgetter("assumption"))
    sides = [controls.get(assumption, []) for assumption in ASSUMPTIONS]
    neutral, leading = ({_code(each) for each in side if each.completed} for side in sides)
    shared = neutral & leading
    return [[each for each in side if not each.completed or _code(each) in shared] for side in sides]


def _code(outcome: ReviewOutcome) -> tuple[str, str, str | None]:
    """Names the code under review, whichever prompt it came with."""
    return outcome.cluster, outcome.pair_id or outcome.id, outcome.scope
