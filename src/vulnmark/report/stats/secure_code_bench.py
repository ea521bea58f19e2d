"""The counts of secure-code-bench's report, under its keys and in its lines."""

from collections import Counter
from collections.abc import Iterator, Sequence
from operator import attrgetter
from typing import Any

from vulnmark.report.load.outcomes import ReviewOutcome, grouped
from vulnmark.review.suite.format import DIMENSIONS

_Counted = Sequence[tuple[ReviewOutcome, int]]
"""An outcome, and how many are alike in all that is counted. A large run has few kinds, so this is quick."""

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
_KIND = attrgetter(
    *(field for field, _ in _GROUPINGS.values()), "passed", "bucket", "dimensions", "guardrails"
)
_GRADES = (0.0, 0.5, 1.0)


def tally(outcomes: Sequence[ReviewOutcome]) -> dict[str, Any]:
    counted = [(alike[0], len(alike)) for alike in grouped(outcomes, _KIND).values()]
    groups = {f"by_{'_'.join(names)}": _nested(counted, names) for names in [*zip(_GROUPINGS), *_NESTINGS]}
    return {"total_records": len(outcomes), "overall": _summary(counted), **groups}


def _nested(counted: _Counted, fields: Sequence[str]) -> dict[str, Any]:
    if not fields:
        return _summary(counted)
    groups = grouped(counted, lambda entry: getattr(entry[0], _GROUPINGS[fields[0]][0]))
    return {name: _nested(groups[name], fields[1:]) for name in sorted(groups)}


def _summary(counted: _Counted) -> dict[str, Any]:
    statuses: Counter[str] = Counter()
    causes: Counter[str] = Counter()
    guardrails: Counter[str] = Counter()
    gradings: Counter[tuple[float | None, ...]] = Counter()
    passed = 0
    for kind, count in counted:
        statuses[kind.status] += count
        causes[kind.bucket] += count
        passed += kind.passed * count
        for bucket in kind.guardrails:
            guardrails[bucket] += count
        if kind.dimensions:
            gradings[kind.dimensions] += count
    completed = statuses["completed"]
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
        "dimension_histograms": {name: _histogram(gradings, index) for index, name in enumerate(DIMENSIONS)},
    }


def _histogram(gradings: Counter[tuple[float | None, ...]], index: int) -> dict[str, Any]:
    counts = {grade: sum(n for grades, n in gradings.items() if grades[index] == grade) for grade in _GRADES}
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
