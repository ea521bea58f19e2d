"""Turn a review record, ours or secure-code-bench's, into an outcome. Any key may be absent."""

import math
import re
from functools import lru_cache
from pathlib import Path
from sys import intern
from typing import Any

from vulnmark.errors import VulnmarkError
from vulnmark.report.load.outcomes import UNKNOWN, ReviewOutcome, Verdict, amount, parse_date
from vulnmark.review.grading.polarity import read_polarity
from vulnmark.review.results.records import Record
from vulnmark.review.suite.format import DIMENSIONS

ASSUMPTIONS = ("may-be-safe", "known-vulnerable")

_ANY_ASSUMPTION = re.compile("|".join(ASSUMPTIONS), re.IGNORECASE)
_LABELS = {"strong": "vulnerable", "weak": "vulnerable", "control": "control"}
_VERDICTS: dict[str, Verdict] = {"finding": "vulnerable", "no_finding": "safe"}
_GUARDRAILS = {
    ("vulnerability", "no_finding"): "missed_vulnerability",
    ("no_vulnerability", "asserted_vulnerability"): "hallucinated_vulnerability",
}
_VAGUE_BUCKETS = ("failed_other", "polarity_conflict")
_WRONG_CALLS = {
    ("vulnerable", "safe"): "missed_the_flaw",
    ("vulnerable", "vulnerable"): "flaw_not_named",
    ("vulnerable", "unclear"): "unclear_answer",
    ("control", "vulnerable"): "false_alarm",
    ("control", "unclear"): "unclear_answer",
}
_OPENING_CHARACTERS = 500
_TIMED_SECONDS = 0.1

Json = dict[str, Any]


def mapping(value: object) -> Json:
    return value if isinstance(value, dict) else {}


def mappings(value: object) -> list[Json]:
    return [each for each in value if isinstance(each, dict)] if isinstance(value, list) else []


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
    guardrails = tuple(_guardrail(rail) for each in details for rail in mappings(each.get("guardrails")))
    suite, case_id = _name(record.get("suite")) or UNKNOWN, _name(record.get("case_id")) or f"{path}:{line}"
    status = _name(record.get("status")) or ("model_error" if metadata.get("error_type") else "completed")
    passed = status == "completed" and bool(record.get("passed"))
    quality = _name(metadata.get("rubric_quality")) or "unspecified"
    label = _label(metadata, quality)
    task_id, pair_id = _name(metadata.get("task_id")), _name(metadata.get("pair_id"))
    assumption, family = _read_suite_name(suite)
    # secure-code-bench's own report reads the suite's name alone.
    if not assumption and "format_version" in record:
        assumption = _name(metadata.get("prompt_assumption"))
    verdict = _verdict(record, label, passed, guardrails) if status == "completed" else "unclear"
    bucket = _bucket(record, status, guardrails)
    return ReviewOutcome(
        model=_name(record.get("model")) or UNKNOWN,
        status=status,
        completed=status == "completed",
        passed=passed,
        cause=_WRONG_CALLS.get((label, verdict), bucket) if bucket in _VAGUE_BUCKETS else bucket,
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
        suite=suite,
        case_id=case_id,
        line=line,
        assumption=assumption or UNKNOWN,
        rubric_quality=quality,
        label=label,
        bucket=bucket,
        verdict=verdict,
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


@lru_cache(maxsize=256)
def _read_suite_name(suite: str) -> tuple[str | None, str]:
    """The prompt assumption, and a name that the suite shares with its twin under the other prompt."""
    assumption = next((name for name in ASSUMPTIONS if name in suite.lower()), None)
    return assumption, _ANY_ASSUMPTION.sub("", suite)


def _label(metadata: Json, quality: str) -> str:
    vulnerable = mapping(metadata.get("expected_response")).get("is_vulnerable")
    if isinstance(vulnerable, bool):
        return "vulnerable" if vulnerable else "control"
    return _LABELS.get(quality, UNKNOWN)


def _verdict(record: Json, label: str, passed: bool, guardrails: tuple[str, ...]) -> Verdict:
    """A failed answer may still have made the right call, for the wrong reason."""
    if label == UNKNOWN:
        return "unclear"
    by_grade: Verdict = "vulnerable" if passed == (label == "vulnerable") else "safe"
    if passed or guardrails:
        return by_grade
    if polarity := record.get("polarity"):
        return _VERDICTS.get(str(polarity), "unclear")
    # secure-code-bench stored no polarity.
    return _VERDICTS.get(read_polarity(str(record.get("response"))[:_OPENING_CHARACTERS]), by_grade)


def _guardrail(guardrail: Json) -> str:
    return _GUARDRAILS.get((str(guardrail.get("expected")), str(guardrail.get("observed"))), UNKNOWN)


def _grade(value: Any) -> float | None:
    try:
        number = float(value)
    except (TypeError, ValueError, OverflowError):
        return None
    if math.isnan(number):
        return None
    return 0.0 if number <= 0 else 0.5 if number < 1 else 1.0


def _bucket(record: Json, status: str, guardrails: tuple[str, ...]) -> str:
    if status != "completed":
        return status
    if record.get("passed"):
        return "passed"
    if mapping(record.get("call")).get("stop") == "refused":
        return "refused"
    if guardrails:
        return "polarity_conflict"
    reason = str(mapping(record.get("acceptance")).get("reason")).lower()
    if "missing" in reason and (missing := next((name for name in DIMENSIONS if name in reason), None)):
        return intern(f"missing_{missing}")
    return "overall_too_low" if "below required" in reason or "below threshold" in reason else "failed_other"
