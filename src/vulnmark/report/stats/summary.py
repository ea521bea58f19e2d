"""The computed report, from which every form of output takes its numbers, and its warnings."""

import json
from collections import Counter
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from datetime import date
from operator import attrgetter
from typing import Any

from vulnmark.models.names import is_baseline
from vulnmark.report.load.identities import without_agent
from vulnmark.report.load.outcomes import TRACKS, Outcome, Results, grouped
from vulnmark.report.stats.memory import Recall, flaws_not_recalled, recall_by_model, without_memory
from vulnmark.report.stats.methods import Methods, methods
from vulnmark.report.stats.ranking import Standing
from vulnmark.report.stats.rates import Rate, rate_of
from vulnmark.report.stats.repair_summary import RepairSummary, summarise_repair
from vulnmark.report.stats.review_summary import ReviewSummary, summarise_review
from vulnmark.report.stats.secure_code_bench import tally
from vulnmark.report.stats.track import Flaws
from vulnmark.report.wording import counted, listed
from vulnmark.runs.contestants import Contestant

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


def found_against_fixed(
    results: Results, standings: Sequence[Standing], flaws: Flaws | None = None
) -> dict[str, FoundAgainstFixed]:
    """By repair contestant, each with the reviewer that has its model, system prompt and settings."""
    reviewers: dict[Contestant, str] = {}
    for label, entry in results.entries["review"].items():
        reviewers.setdefault(without_agent(entry.contestant), label)
    reviews = grouped(
        (each for each in results.review if each.task_id and each.label == "vulnerable"),
        attrgetter("contestant", "task_id"),
    )
    attempts = grouped(results.repair, attrgetter("contestant"))
    summary = {}
    for label in (each.model for each in standings):
        reviewer = reviewers.get(without_agent(results.entries["repair"][label].contestant))
        tasks = {}
        for task_id, repairs in sorted(grouped(attempts.get(label, []), attrgetter("task_id")).items()):
            answers = sorted(reviews.get((reviewer, task_id), []), key=attrgetter("question"))
            found, fixed = rate_of(answers), rate_of(sorted(repairs, key=attrgetter("question")))
            if found.total and fixed.total and (flaws is None or task_id in flaws[label]):
                tasks[task_id] = TaskFinding(found, fixed, QUADRANTS[_usually(found), _usually(fixed)])
        if tasks:
            counts = Counter(task.outcome for task in tasks.values())
            summary[label] = FoundAgainstFixed({name: counts[name] for name in QUADRANTS.values()}, tasks)
    return summary


def _usually(rate: Rate) -> bool:
    """Passed in half the tries or more. "At least once" would favour the track with more tries."""
    return 2 * rate.count >= rate.total


@dataclass(frozen=True)
class NotRecalled:
    """The figures again, for each measured contestant on the flaws that its model did not recall.

    Two contestants share only the flaws that neither recalled, so those are what they are compared on.
    """

    review: ReviewSummary | None
    repair: RepairSummary | None
    found_against_fixed: dict[str, FoundAgainstFixed]


@dataclass(frozen=True)
class Memory:
    recall: dict[str, Recall | None]
    """For each contestant of either track. None if its model was never asked."""
    not_recalled: NotRecalled


def _memory(whole: Results, results: Results, cutoff: date | None) -> Memory | None:
    if results is whole or not (recall := recall_by_model(whole)):
        return None
    reviewed, repaired = (flaws_not_recalled(results.entries[track], recall) for track in TRACKS)
    repair = summarise_repair(results, cutoff, repaired) if repaired else None
    entries = {**whole.entries["repair"], **whole.entries["review"]}
    return Memory(
        {label: recall.get(entries[label].model_key) for label in sorted(entries)},
        NotRecalled(
            summarise_review(results, cutoff, reviewed) if reviewed else None,
            repair,
            found_against_fixed(results, repair.leaderboard, repaired) if repair else {},
        ),
    )


@dataclass(frozen=True)
class Report:
    results: Results
    """With the memory cases, which enter no figure but those of `memory`."""
    cutoff: date | None
    review: ReviewSummary | None
    repair: RepairSummary | None
    found_against_fixed: dict[str, FoundAgainstFixed]
    memory: Memory | None
    tallies: dict[str, Any]
    """secure-code-bench's report over the review records."""
    methods: Methods
    warnings: list[str]


def build_report(whole: Results, cutoff: date | None = None) -> Report:
    results = without_memory(whole)
    repair = summarise_repair(results, cutoff) if results.entries["repair"] else None
    return Report(
        results=whole,
        cutoff=cutoff,
        review=summarise_review(results, cutoff) if results.entries["review"] else None,
        repair=repair,
        found_against_fixed=found_against_fixed(results, repair.leaderboard) if repair else {},
        memory=_memory(whole, results, cutoff),
        tallies=tally(results.review),
        methods=methods(whole),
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
        "memory": report.memory,
        "methods": report.methods,
        "warnings": report.warnings,
    }
    return json.dumps(document, indent=2, sort_keys=True, default=vars)


def _cautions(results: Results) -> Iterator[str]:
    """Warnings about results that were not made the same way."""
    answers = [outcome for outcome in results.review if outcome.completed]
    attempts = [outcome for outcome in results.repair if outcome.completed]
    if tasks := _varying(attempts, [], "grading"):
        yield (
            f"Results come from different versions of {counted(len(tasks), 'task')} ({listed(tasks)}). "
            "Regrade them with `vulnmark repair grade` before you compare."
        )
    if cases := _varying(answers, ["suite.name"], "question"):
        yield (
            f"Results come from different versions of {counted(len(cases), 'review case')} "
            f"({listed(cases)}): the prompts differ. "
            "Each version counts as a case of its own."
        )
    if len(judges := sorted({outcome.judge for outcome in answers if outcome.judge})) > 1:
        yield f"Answers were graded by different judges ({listed(judges)}), whose scores may not agree."
    elif cases := _varying(answers, ["question"], "grading"):
        yield (
            f"Answers to {counted(len(cases), 'review case')} ({listed(cases)}) "
            "were not all graded alike: the scorers, the rubric, the use of a judge or the version differ."
        )
    yield from _uneven("review", results.review)
    yield from _uneven("repair", results.repair)
    yield from _unmatched(results)


def _varying(outcomes: Sequence[Outcome], key: Sequence[str], value: str) -> list[str]:
    """The ids of the cases or tasks in which outcomes that agree in `key` differ in `value`."""
    values = Counter(each[:-1] for each in set(map(attrgetter("id", *key, value), outcomes)))
    return sorted(case[0] for case, count in values.items() if count > 1)


def _unmatched(results: Results) -> Iterator[str]:
    """One model can have two specs, such as `openai:NAME` and `openai/NAME`."""
    reviewers, repairers = (
        {
            label: without_agent(results.entries[track][label].contestant)
            for label in {
                each.contestant for each in results.of(track) if each.task_id and not is_baseline(each.model)
            }
        }
        for track in TRACKS
    )
    if reviewers and repairers and set(reviewers.values()).isdisjoint(repairers.values()):
        yield (
            "Found against fixed needs one model, with the same system prompt and settings, in both tracks. "
            f"Review has {listed(sorted(reviewers))}; repair has {listed(sorted(repairers))}."
        )


def _uneven(track: str, outcomes: Sequence[Outcome]) -> Iterator[str]:
    asked = {
        frozenset(outcome.question for outcome in answers)
        for answers in grouped(outcomes, attrgetter("contestant")).values()
        if not is_baseline(answers[0].model)
    }
    if len(asked) > 1:
        yield (
            f"The models were not all given the same {track} cases. "
            "Ranks and head-to-head figures use shared cases only."
        )
