"""The counts of secure-code-bench's report, under its keys and in its lines."""

from collections import Counter
from collections.abc import Iterator, Sequence
from operator import attrgetter
from typing import Any, NamedTuple

from vulnmark.report.load.outcomes import ReviewOutcome, grouped
from vulnmark.review.suite.format import DIMENSIONS


class _Kind(NamedTuple):
    """All that the tallies read. Many records share each kind, so each is handled once."""

    model: str
    suite: str
    assumption: str
    rubric_quality: str
    label: str
    status: str
    passed: bool
    bucket: str
    dimensions: tuple[float | None, ...] | None
    guardrails: tuple[str, ...]


_Counted = Sequence[tuple[_Kind, int]]

_GROUPINGS = {
    "by_model": ("model",),
    "by_suite": ("suite",),
    "by_prompt_assumption": ("assumption",),
    "by_rubric_quality": ("rubric_quality",),
    "by_vulnerability_label": ("label",),
    "by_status": ("status",),
    "by_prompt_assumption_model": ("assumption", "model"),
    "by_model_vulnerability_label": ("model", "label"),
    "by_prompt_assumption_model_vulnerability_label": ("assumption", "model", "label"),
}
_SECTIONS = {
    "by_model": "By model",
    "by_suite": "By suite",
    "by_prompt_assumption": "By prompt assumption",
    "by_rubric_quality": "By rubric quality",
    "by_vulnerability_label": "By vulnerable/control label",
    "by_status": "By status",
}
_GRADES = (0.0, 0.5, 1.0)


def tally(outcomes: Sequence[ReviewOutcome]) -> dict[str, Any]:
    kinds = Counter(map(attrgetter(*_Kind._fields), outcomes))
    counted = [(_Kind._make(kind), count) for kind, count in kinds.items()]
    return {
        "total_records": len(outcomes),
        "overall": _summary(counted),
        **{key: _nested(counted, fields) for key, fields in _GROUPINGS.items()},
    }


def _nested(counted: _Counted, fields: Sequence[str]) -> dict[str, Any]:
    if not fields:
        return _summary(counted)
    groups = grouped(counted, lambda entry: getattr(entry[0], fields[0]))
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
    for key, title in _SECTIONS.items():
        yield from ("", title, "-" * len(title))
        yield from [_line(name, summary) for name, summary in tallies[key].items()] or ["(none)"]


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
