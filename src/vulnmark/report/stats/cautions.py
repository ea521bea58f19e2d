"""Warnings about results that were not made the same way."""

from collections.abc import Callable, Hashable, Iterable, Iterator, Sequence
from operator import attrgetter
from typing import Any, TypeVar

from vulnmark.models.names import is_baseline
from vulnmark.report.load.outcomes import Outcome, Results, grouped
from vulnmark.report.wording import counted, listed

T = TypeVar("T")


def cautions(results: Results) -> Iterator[str]:
    answers = [outcome for outcome in results.review if outcome.completed]
    attempts = [outcome for outcome in results.repair if outcome.completed]
    if tasks := _varying(attempts, attrgetter("task_id"), attrgetter("task_digest")):
        yield (
            f"Results come from different versions of {counted(len(tasks), 'task')} ({listed(tasks)}). "
            "Regrade them with `vulnmark repair grade` before you compare."
        )
    if cases := _varying(answers, attrgetter("suite", "case_id"), attrgetter("question")):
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
