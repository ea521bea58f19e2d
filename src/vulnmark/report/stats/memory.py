"""Which flaws a model names without seeing any code. Such cases measure recall, and are no part of review."""

from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass, replace
from operator import attrgetter

from vulnmark.report.load.outcomes import (
    FINDINGS_COUNTED,
    MEMORY,
    NO_ANSWER,
    Entry,
    Results,
    ReviewOutcome,
    SuitePlan,
    grouped,
)
from vulnmark.report.stats.hits import findings_per_case
from vulnmark.report.stats.rates import Cost, Rate, rate_of_trials, spending


@dataclass(frozen=True)
class Recall:
    """What one model recalls. That lies in its weights, so it holds for every contestant with this model."""

    model_id: str
    asked_as: list[str]
    """The contestants that answered memory cases."""
    rate: Rate
    """Of the flaws with an answer. Those that it was asked about in vain count as errors."""
    first: Rate
    """The flaws that it hit with a first finding."""
    recalled: list[str]
    not_recalled: list[str]
    unknown: list[str]
    """Flaws in the results that it was not asked about, or gave no whole answer on."""
    findings_per_case: float | None
    cost: Cost


def without_memory(results: Results) -> Results:
    """The results less their memory cases and the plans for them, or `results` itself if it has none."""
    memory = [each for each in results.review if each.scope == MEMORY]
    declared = {label for suite, label in results.suite_labels.items() if suite in results.memory_suites}
    if not memory and not declared:
        return results
    review = [each for each in results.review if each.scope != MEMORY]
    reviewers = {each.contestant for each in review}
    only_memory = declared.union(each.group for each in memory) - {each.group for each in review}
    asked = grouped(memory, attrgetter("contestant", "group"))
    entries = {}
    for label, entry in results.entries["review"].items():
        plans = [
            # A suite may mix memory cases with others.
            plan._replace(cases=max(0, plan.cases - len({each.id for each in asked.get((label, group), [])})))
            for plan in entry.plans
            if isinstance(plan, SuitePlan) and (group := results.suite_labels[plan.suite]) not in only_memory
        ]
        if plans or label in reviewers:
            entries[label] = replace(entry, plans=set(plans))
    return replace(results, review=review, entries={**results.entries, "review": entries})


def recall_by_model(results: Results) -> dict[str, Recall]:
    """By `Entry.model_key`, for the models that were asked."""
    if not (memory := [each for each in results.review if each.scope == MEMORY]):
        return {}
    entries = results.entries["review"]
    # An error does not list its case's flaws, but another answer to the case does.
    asked = {
        question: {task for answer in answers for task, _ in _ranks(answer)}
        for question, answers in grouped(memory, attrgetter("question")).items()
    }
    met = {each.task_id for each in [*results.review, *results.repair] if each.task_id}
    by_model = grouped(memory, lambda each: entries[each.contestant].model_key)
    return {
        key: _recall(answers, asked, met.union(*asked.values()), entries) for key, answers in by_model.items()
    }


def flaws_not_recalled(entries: Mapping[str, Entry], recall: Mapping[str, Recall]) -> dict[str, set[str]]:
    """By label. A contestant whose model was not measured is absent."""
    return {
        label: set(found.not_recalled)
        for label, entry in entries.items()
        if (found := recall.get(entry.model_key)) and found.rate.total
    }


def _ranks(answer: ReviewOutcome) -> Iterator[tuple[str, int | None]]:
    """Each flaw that a case asks about, and the rank of the finding that hit it."""
    hits = answer.hits
    if hits and hits.tasks:
        yield from hits.tasks
    elif hits:
        yield answer.task_id or answer.id, hits.rank
    else:
        # Other scorers tell that it was hit, but not how early.
        yield answer.task_id or answer.id, FINDINGS_COUNTED if answer.passed else None


def _recall(
    answers: Sequence[ReviewOutcome],
    asked: Mapping[str, set[str]],
    flaws: set[str],
    entries: Mapping[str, Entry],
) -> Recall:
    completed = [each for each in answers if each.completed]
    ranks = [(task, rank, answer) for answer in completed for task, rank in _ranks(answer)]
    recalled = {task for task, rank, _ in ranks if rank and rank <= FINDINGS_COUNTED}
    # A refusal, or a reply that is empty or cut off, does not show that the model lacks the answer.
    known = recalled | {task for task, _, answer in ranks if answer.cause not in NO_ANSWER}
    unanswered = {task for answer in answers for task in asked[answer.question]} - known

    def rate(hit: set[str]) -> Rate:
        return rate_of_trials(((task, task in hit) for task in sorted(known)), errors=len(unanswered))

    asked_as = sorted({each.contestant for each in answers})
    return Recall(
        model_id=entries[asked_as[0]].contestant.model,
        asked_as=asked_as,
        rate=rate(recalled),
        first=rate({task for task, rank, _ in ranks if rank == 1}),
        recalled=sorted(recalled),
        not_recalled=sorted(known - recalled),
        unknown=sorted(flaws - known),
        findings_per_case=findings_per_case([each for each in completed if each.hits]),
        cost=spending(answers),
    )
