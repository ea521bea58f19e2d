"""For each model and CVE: did it name the flaw in review, and did it repair it?"""

from collections import Counter
from dataclasses import dataclass
from operator import attrgetter

from vulnmark.report.load.outcomes import Results, grouped
from vulnmark.report.stats.rates import Rate, rate_of
from vulnmark.report.stats.track import by_standing

QUADRANTS = {
    (True, True): "found_and_fixed",
    (True, False): "found_only",
    (False, True): "fixed_only",
    (False, False): "neither",
}


@dataclass(frozen=True)
class TaskFinding:
    found: Rate
    fixed: Rate
    outcome: str


@dataclass(frozen=True)
class FoundAgainstFixed:
    """Over the CVEs on which a model completed both tracks."""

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
    """Counting "at least once" would favour whichever track was tried more often."""
    return 2 * rate.count >= rate.total
