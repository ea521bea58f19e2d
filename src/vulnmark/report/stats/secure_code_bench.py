"""The counts of secure-code-bench's report, under its keys and in its lines."""

from collections import Counter
from collections.abc import Iterator, Sequence
from itertools import chain
from operator import attrgetter
from typing import Any

from vulnmark.report.load.outcomes import ReviewOutcome, grouped
from vulnmark.review.suite.format import DIMENSIONS

_GROUPINGS = {
    "model": ("contestant", "By model"),
    "suite": ("group", "By suite"),
    "prompt_assumption": ("assumption", "By prompt assumption"),
    "rubric_quality": ("rubric_quality", "By rubric quality"),
    "vulnerability_label": ("label", "By vulnerable/control label"),
    "status": ("status", "By status"),
}
_NESTINGS = [
    ("prompt_assumption", "model"),
    ("model", "vulnerability_label"),
    ("prompt_assumption", "model", "vulnerability_label"),
]
_PLACE = attrgetter(*(field for field, _ in _GROUPINGS.values()))
_GRADES = (0.0, 0.5, 1.0)


class _Cell:
    """The counts over outcomes that fall together in every grouping. A large run has few cells to add up."""

    def __init__(self, outcomes: Sequence[ReviewOutcome]) -> None:
        self.sample, self.records = outcomes[0], len(outcomes)
        self.passed = sum(map(attrgetter("passed"), outcomes))
        self.buckets = Counter(map(attrgetter("bucket"), outcomes))
        self.guardrails = Counter(chain.from_iterable(map(attrgetter("guardrails"), outcomes)))
        self.grades: Counter[tuple[int, float | None]] = Counter()
        """By the dimension's index and the grade."""
        for grades, count in Counter(map(attrgetter("dimensions"), outcomes)).items():
            for graded in enumerate(grades or ()):
                self.grades[graded] += count


def tally(outcomes: Sequence[ReviewOutcome]) -> dict[str, Any]:
    cells = list(map(_Cell, grouped(outcomes, _PLACE).values()))
    groups = {f"by_{'_'.join(names)}": _nested(cells, names) for names in [*zip(_GROUPINGS), *_NESTINGS]}
    return {"total_records": len(outcomes), "overall": _summary(cells), **groups}


def _nested(cells: Sequence[_Cell], fields: Sequence[str]) -> dict[str, Any]:
    if not fields:
        return _summary(cells)
    groups = grouped(cells, lambda cell: getattr(cell.sample, _GROUPINGS[fields[0]][0]))
    return {name: _nested(groups[name], fields[1:]) for name in sorted(groups)}


def _summary(cells: Sequence[_Cell]) -> dict[str, Any]:
    statuses: Counter[str] = Counter()
    causes: Counter[str] = Counter()
    guardrails: Counter[str] = Counter()
    grades: Counter[tuple[int, float | None]] = Counter()
    for cell in cells:
        statuses[cell.sample.status] += cell.records
        causes.update(cell.buckets)
        guardrails.update(cell.guardrails)
        grades.update(cell.grades)
    passed, completed = sum(cell.passed for cell in cells), statuses["completed"]
    return {
        "records": statuses.total(),
        "completed": completed,
        "passed": passed,
        "failed": completed - passed,
        "errors": statuses.total() - completed,
        "pass_rate": passed / completed if completed else None,
        "guardrail_count": guardrails.total(),
        "guardrail_buckets": dict(sorted(guardrails.items())),
        "status_counts": dict(sorted(statuses.items())),
        "failure_buckets": dict(sorted(causes.items())),
        "dimension_histograms": {name: _histogram(grades, index) for index, name in enumerate(DIMENSIONS)},
    }


def _histogram(grades: Counter[tuple[int, float | None]], index: int) -> dict[str, Any]:
    counts = {grade: grades[index, grade] for grade in _GRADES}
    graded = sum(counts.values())
    return {
        "average": sum(grade * count for grade, count in counts.items()) / graded if graded else None,
        "counts": {str(grade): count for grade, count in counts.items()},
    }


def tally_lines(tallies: dict[str, Any]) -> Iterator[str]:
    yield f"Total records: {tallies['total_records']}"
    yield _line("Overall", tallies["overall"])
    for key, (_, title) in _GROUPINGS.items():
        yield from ("", title, "-" * len(title))
        yield from [_line(name, summary) for name, summary in tallies[f"by_{key}"].items()] or ["(none)"]


def _line(name: str, summary: dict[str, Any]) -> str:
    counts = " ".join(
        f"{key}={summary[key]}" for key in ("records", "completed", "passed", "failed", "errors")
    )
    statuses, failures = (
        ", ".join(f"{key}={count}" for key, count in summary[field].items())
        for field in ("status_counts", "failure_buckets")
    )
    dimensions = "; ".join(
        f"{dimension}:avg={_number(histogram['average'], '.2f')},n={sum(histogram['counts'].values())}"
        for dimension, histogram in summary["dimension_histograms"].items()
    )
    return (
        f"{name}: {counts} pass_rate={_number(summary['pass_rate'], '.1%')} "
        f"guardrails={summary['guardrail_count']} "
        f"statuses[{statuses}] failures[{failures}] dims[{dimensions}]"
    )


def _number(value: float | None, form: str) -> str:
    return "n/a" if value is None else format(value, form)
