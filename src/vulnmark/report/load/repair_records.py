"""Turn a repair result, ours or CVE-Bench's, into an outcome."""

from collections import Counter
from pathlib import Path
from typing import Any, TypeGuard

from vulnmark.repair.results import RepairResult, TaskFacts
from vulnmark.report.load.outcomes import UNKNOWN, RepairOutcome, amount, parse_date
from vulnmark.report.load.review_records import mapping
from vulnmark.tasks.meta import normalise_cwe

_EDITING_TOOLS = {"edit_file", "create_file", "delete_file"}
_CVE_BENCH_TURNS = 20
_TEST_KINDS = {"security", "regression"}
_TEST_OUTCOMES = {"passed", "failed", "error", "skipped", "xfailed", "xpassed"}


def is_repair_result(document: object) -> TypeGuard[dict[str, Any]]:
    keys = mapping(document).keys()
    return len(keys & {"cve_id", "model_id", "turns", "tests"}) >= 2


def unknown_test_words(result: RepairResult) -> list[str]:
    """Kinds and outcomes that could sway a verdict that is worked out from the tests."""
    if result.solved is not None:
        return []
    kinds = {test.kind.strip().lower() for test in result.tests}
    outcomes = {test.outcome.strip().lower() for test in result.tests}
    return sorted((kinds - _TEST_KINDS) | (outcomes - _TEST_OUTCOMES))


def tool_name(call: object) -> str:
    """CVE-Bench does not document the shape of a tool call, so the usual spellings are all read."""
    fields = mapping(call)
    for key in ("name", "tool", "tool_name", "tool_call", "call", "function"):
        if value := fields.get(key):
            return value if isinstance(value, str) else tool_name(value)
    return UNKNOWN


def repair_outcome(result: RepairResult, facts: TaskFacts, path: Path) -> RepairOutcome:
    tools = Counter(tool_name(call) for turn in result.turns for call in turn.tool_calls_and_results)
    passed = result.status == "completed" and result.is_solved
    return RepairOutcome(
        model=result.model_id,
        status=result.status,
        completed=result.status == "completed",
        passed=passed,
        cause="passed" if passed else _cause(result, tools),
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
        prompt_type=result.prompt_type,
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


def _cause(result: RepairResult, tools: Counter[str]) -> str:
    if result.status != "completed":
        return result.status
    if result.failure:
        return result.failure
    # CVE-Bench stored no cause.
    security = [test.outcome for test in result.tests if test.kind.strip().lower() == "security"]
    if security and all(outcome.strip().lower() == "passed" for outcome in security):
        return "broke_other_tests"
    if len(result.turns) >= _CVE_BENCH_TURNS:
        return "out_of_turns"
    if result.turns and tools.keys().isdisjoint({UNKNOWN, *_EDITING_TOOLS}):
        return "no_edit"
    return "hole_still_open" if security else "no_test_result"
