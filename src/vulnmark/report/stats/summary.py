"""The computed report, from which every form of output takes its numbers, and its warnings."""

import json
from collections import Counter
from collections.abc import Callable, Hashable, Iterable, Iterator, Sequence
from dataclasses import dataclass
from datetime import date
from operator import attrgetter
from typing import Any

from vulnmark.models.names import is_baseline
from vulnmark.report.load.outcomes import Outcome, Results, T, grouped
from vulnmark.report.stats.rates import Rate, rate_of
from vulnmark.report.stats.repair_summary import RepairSummary, summarise_repair
from vulnmark.report.stats.review_summary import ReviewSummary, summarise_review
from vulnmark.report.stats.secure_code_bench import tally
from vulnmark.report.stats.track import by_standing
from vulnmark.report.wording import counted, listed

QUADRANTS = {
    (True, True): "found_and_fixed",
    (True, False): "found_only",
    (False, True): "fixed_only",
    (False, False): "neither",
}
FORMAT_VERSION = 1


@dataclass(frozen=True)
class TaskFinding:
    found: Rate
    fixed: Rate
    outcome: str


@dataclass(frozen=True)
class FoundAgainstFixed:
    """Whether a model named each flaw and whether it repaired it, for the CVEs met in both tracks."""

    outcomes: dict[str, int]
    tasks: dict[str, TaskFinding]


def found_against_fixed(results: Results) -> dict[str, FoundAgainstFixed]:
    reviews = grouped(
        (each for each in results.review if each.task_id and each.label == "vulnerable"),
        attrgetter("model", "task_id"),
    )
    summary = {}
    for model, attempts in by_standing(results.repair).items():
        tasks = {}
        for task_id, repairs in sorted(grouped(attempts, attrgetter("task_id")).items()):
            found, fixed = rate_of(reviews.get((model, task_id), [])), rate_of(repairs)
            if found.total and fixed.total:
                tasks[task_id] = TaskFinding(found, fixed, QUADRANTS[_usually(found), _usually(fixed)])
        if tasks:
            counts = Counter(task.outcome for task in tasks.values())
            summary[model] = FoundAgainstFixed({name: counts[name] for name in QUADRANTS.values()}, tasks)
    return summary


def _usually(rate: Rate) -> bool:
    """Passed in half the tries or more. "At least once" would favour the track with more tries."""
    return 2 * rate.count >= rate.total


@dataclass(frozen=True)
class Report:
    results: Results
    cutoff: date | None
    review: ReviewSummary | None
    repair: RepairSummary | None
    found_against_fixed: dict[str, FoundAgainstFixed]
    tallies: dict[str, Any]
    """secure-code-bench's report over the review records."""
    warnings: list[str]


def build_report(results: Results, cutoff: date | None = None) -> Report:
    return Report(
        results=results,
        cutoff=cutoff,
        review=summarise_review(results.review, cutoff) if results.review else None,
        repair=summarise_repair(results.repair, cutoff) if results.repair else None,
        found_against_fixed=found_against_fixed(results),
        tallies=tally(results.review),
        warnings=[*results.warnings, *_cautions(results)],
    )


def render_json(report: Report) -> str:
    document = {
        **report.tallies,
        "format_version": FORMAT_VERSION,
        "cutoff": report.cutoff and report.cutoff.isoformat(),
        "review": report.review,
        "repair": report.repair,
        "found_against_fixed": report.found_against_fixed,
        "warnings": report.warnings,
    }
    return json.dumps(document, indent=2, sort_keys=True, default=vars)


def _cautions(results: Results) -> Iterator[str]:
    """Warnings about results that were not made the same way."""
    answers = [outcome for outcome in results.review if outcome.completed]
    attempts = [outcome for outcome in results.repair if outcome.completed]
    if tasks := _varying(attempts, attrgetter("task_id"), attrgetter("task_digest")):
        yield (
            f"Results come from different versions of {counted(len(tasks), 'task')} ({listed(tasks)}). "
            "Regrade them with `vulnmark repair grade` before you compare."
        )
    if cases := _varying(answers, attrgetter("group", "id"), attrgetter("question")):
        yield (
            f"Results come from different versions of {counted(len(cases), 'review case')} "
            f"({listed([case_id for _, case_id in cases])}): the prompts differ. "
            "Each version counts as a case of its own."
        )
    if len(judges := sorted({outcome.judge for outcome in answers if outcome.judge})) > 1:
        yield f"Answers were graded by different judges ({listed(judges)}), whose scores may not agree."
    elif cases := _varying(answers, attrgetter("question"), attrgetter("grading")):
        yield (
            f"Answers to {counted(len(cases), 'review case')} ({listed([each[1] for each in cases])}) "
            "were not all graded alike: the scorers, the rubric, the use of a judge or the version differ."
        )
    yield from _uneven("review", results.review)
    yield from _uneven("repair", results.repair)
    yield from _unmatched(results)


def _varying(items: Iterable[T], key: Callable[[T], Hashable], value: Callable[[T], object]) -> list[Any]:
    """The keys whose items do not all have one value."""
    first: dict[Hashable, object] = {}
    return list(
        {key(item): None for item in items if first.setdefault(key(item), value(item)) != value(item)}
    )


def _unmatched(results: Results) -> Iterator[str]:
    """One model can have two specs, such as `openai:NAME` and `openai/NAME`."""
    reviewers, repairers = (
        {each.model for each in outcomes if each.task_id and not is_baseline(each.model)}
        for outcomes in (results.review, results.repair)
    )
    if reviewers and repairers and reviewers.isdisjoint(repairers):
        yield (
            "Found against fixed needs a model with the same name in both tracks. "
            f"Review has {listed(sorted(reviewers))}; repair has {listed(sorted(repairers))}."
        )


def _uneven(track: str, outcomes: Sequence[Outcome]) -> Iterator[str]:
    asked = {
        frozenset(outcome.question for outcome in answers)
        for model, answers in grouped(outcomes, attrgetter("model")).items()
        if not is_baseline(model)
    }
    if len(asked) > 1:
        yield (
            f"The models were not all given the same {track} cases, so the leaderboard may mislead. "
            "The head-to-head figures use shared cases only."
        )
