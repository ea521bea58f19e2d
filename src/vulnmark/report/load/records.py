"""Turn a review record or a repair result into an outcome. Any key of a review record may be absent."""

import math
from collections import Counter
from pathlib import Path
from sys import intern
from typing import Any, TypeGuard

from vulnmark.errors import VulnmarkError
from vulnmark.repair.results import RepairResult, TaskFacts
from vulnmark.report.load.cve_bench import inferred_cause, tool_name
from vulnmark.report.load.outcomes import (
    UNKNOWN,
    Claim,
    RepairOutcome,
    ReviewOutcome,
    amount,
    mapping,
    mappings,
    parse_date,
)
from vulnmark.report.load.secure_code_bench import failure_bucket, guardrail_bucket, read_suite_name
from vulnmark.review.grading.polarity import read_polarity
from vulnmark.review.results.records import Record
from vulnmark.review.suite.format import DIMENSIONS
from vulnmark.tasks.meta import normalise_cwe

_LABELS = {"strong": "vulnerable", "weak": "vulnerable", "control": "control"}
_CLAIMS: dict[str, Claim] = {"finding": "vulnerable", "no_finding": "safe"}
_VAGUE_BUCKETS = ("failed_other", "polarity_conflict")
_WRONG_CLAIMS = {
    ("vulnerable", "safe"): "missed_the_flaw",
    ("vulnerable", "vulnerable"): "flaw_not_named",
    ("vulnerable", "unclear"): "unclear_answer",
    ("control", "vulnerable"): "false_alarm",
    ("control", "unclear"): "unclear_answer",
}
_OPENING_CHARACTERS = 500
_TIMED_SECONDS = 0.1

Json = dict[str, Any]


def has_record_keys(record: Json) -> bool:
    return not record.keys().isdisjoint(Record.__annotations__.keys() - {"format_version"})


def is_graded_record(record: Json) -> bool:
    """Strict enough to tell a result from the other JSON lines that a folder may hold."""
    return ("passed" in record or "status" in record) and ("model" in record or "case_id" in record)


def review_outcome(record: Json, path: Path, line: int) -> ReviewOutcome:
    if record.get("passed") not in (True, False, None):
        raise VulnmarkError(f"{path}:{line}: 'passed' must be true or false")
    metadata, call = mapping(record.get("metadata")), mapping(record.get("call"))
    usage = mapping(call.get("usage"))
    details = [mapping(score.get("details")) for score in mappings(record.get("scores"))]
    judged = next((each for each in details if isinstance(each.get("dimensions"), dict)), {})
    guardrails = tuple(
        guardrail_bucket(rail) for each in details for rail in mappings(each.get("guardrails"))
    )
    suite, case_id = _name(record.get("suite")) or UNKNOWN, _name(record.get("case_id")) or f"{path}:{line}"
    status = _name(record.get("status")) or ("model_error" if metadata.get("error_type") else "completed")
    passed = status == "completed" and bool(record.get("passed"))
    quality = _name(metadata.get("rubric_quality")) or "unspecified"
    label = _label(metadata, quality)
    task_id, pair_id = _name(metadata.get("task_id")), _name(metadata.get("pair_id"))
    assumption, family = read_suite_name(suite)
    # secure-code-bench's own report reads the suite's name alone.
    if not assumption and "format_version" in record:
        assumption = _name(metadata.get("prompt_assumption"))
    claim = _claim(record, label, passed, guardrails) if status == "completed" else "unclear"
    bucket = failure_bucket(record, status, guardrails)
    return ReviewOutcome(
        model=_name(record.get("model")) or UNKNOWN,
        status=status,
        completed=status == "completed",
        passed=passed,
        cause=_WRONG_CLAIMS.get((label, claim), bucket) if bucket in _VAGUE_BUCKETS else bucket,
        repeat=int(amount(record.get("repeat")) or 1),
        question=(suite, case_id, intern(str(hash(str(record.get("prompt")))))),
        cluster=_name(metadata.get("cluster")) or task_id or intern(f"{family}\n{pair_id or case_id}"),
        task_id=task_id,
        published=parse_date(metadata.get("published")),
        input_tokens=amount(usage.get("input_tokens")),
        output_tokens=amount(usage.get("output_tokens")),
        cost_usd=amount(call.get("cost_usd")),
        path=path,
        fingerprint=answer_fingerprint(record),
        group=suite,
        id=case_id,
        line=line,
        assumption=assumption or UNKNOWN,
        rubric_quality=quality,
        label=label,
        bucket=bucket,
        claim=claim,
        pair_id=pair_id,
        dimensions=tuple(map(_grade, map(judged["dimensions"].get, DIMENSIONS))) if judged else None,
        guardrails=guardrails,
        judge=_name(judged.get("model")),
        grading=_name(record.get("grading_key") or mapping(record.get("acceptance")).get("mode")),
        judge_costs_usd=tuple(amount(each.get("cost_usd")) for each in mappings(record.get("judge_calls"))),
        timed=(amount(call.get("latency_s")) or 0) >= _TIMED_SECONDS,
    )


def answer_fingerprint(record: Json) -> int:
    fields = ("suite", "case_id", "model", "status", "prompt", "response", "passed", "repeat")
    keys = ("answer_key", "grading_key")
    latency = mapping(record.get("call")).get("latency_s")
    reason = mapping(record.get("acceptance")).get("reason")
    return hash(tuple(map(str, (*map(record.get, fields + keys), latency, reason))))


def _name(value: object) -> str | None:
    """Interned, since a large run repeats each name thousands of times."""
    return None if value is None else intern(str(value)) or None


def _label(metadata: Json, quality: str) -> str:
    vulnerable = mapping(metadata.get("expected_response")).get("is_vulnerable")
    if isinstance(vulnerable, bool):
        return "vulnerable" if vulnerable else "control"
    return _LABELS.get(quality, UNKNOWN)


def _claim(record: Json, label: str, passed: bool, guardrails: tuple[str, ...]) -> Claim:
    """A failed answer may still have made the right claim, for the wrong reason."""
    if label == UNKNOWN:
        return "unclear"
    by_grade: Claim = "vulnerable" if passed == (label == "vulnerable") else "safe"
    if passed or guardrails:
        return by_grade
    if polarity := record.get("polarity"):
        return _CLAIMS.get(str(polarity), "unclear")
    # secure-code-bench stored no polarity.
    return _CLAIMS.get(read_polarity(str(record.get("response"))[:_OPENING_CHARACTERS]), by_grade)


def _grade(value: Any) -> float | None:
    try:
        number = float(value)
    except (TypeError, ValueError, OverflowError):
        return None
    if math.isnan(number):
        return None
    return 0.0 if number <= 0 else 0.5 if number < 1 else 1.0


def is_repair_result(document: object) -> TypeGuard[dict[str, Any]]:
    keys = mapping(document).keys()
    return len(keys & {"cve_id", "model_id", "turns", "tests"}) >= 2


def repair_outcome(result: RepairResult, facts: TaskFacts, path: Path) -> RepairOutcome:
    tools = Counter(tool_name(call) for turn in result.turns for call in turn.tool_calls_and_results)
    error = None if result.status == "completed" else result.status or UNKNOWN
    passed = not error and result.is_solved
    return RepairOutcome(
        model=result.model_id,
        status=result.status,
        completed=not error,
        passed=passed,
        cause="passed" if passed else error or result.failure or inferred_cause(result, tools),
        repeat=result.repeat,
        question=(result.cve_id, result.prompt_type),
        cluster=result.cve_id,
        task_id=result.cve_id,
        published=parse_date(facts.published),
        input_tokens=_total([turn.input_tokens for turn in result.turns]),
        output_tokens=_total([turn.output_tokens for turn in result.turns]),
        cost_usd=amount(result.cost_usd),
        path=path,
        fingerprint=attempt_fingerprint(result),
        id=result.cve_id,
        group=result.prompt_type,
        package=facts.package,
        cwe=tuple(dict.fromkeys(map(normalise_cwe, facts.cwe))),
        cvss=facts.cvss,
        turns=len(result.turns) or None,
        tool_calls=dict(tools),
        seconds=amount(result.model_duration_s),
        task_digest=result.task_digest,
        timestamp=result.timestamp,
    )


def attempt_fingerprint(result: RepairResult) -> int:
    return hash(repr(result))


def _total(counts: list[int | None]) -> int | None:
    """Unknown when there are no turns, as for a patch from an outside agent."""
    return None if None in counts or not counts else amount(sum(count or 0 for count in counts))
