"""From edits to a finished result, whoever made the edits."""

import asyncio
from collections.abc import Sequence
from datetime import UTC, datetime
from pathlib import Path

from vulnmark.agents.transcript import StopReason
from vulnmark.repair.grading.grader import Grade, Grader
from vulnmark.repair.results import FORMAT_VERSION, Failure, RepairResult, TaskFacts
from vulnmark.sandbox.contract import SandboxError
from vulnmark.tasks.patches import PatchError, apply_patch, edits_from_tree, make_patch
from vulnmark.tasks.snapshot import Snapshot
from vulnmark.tasks.workspace import Edits


def new_result(grader: Grader, model: str, prompt_type: str, repeat: int = 1) -> RepairResult:
    result = RepairResult(
        cve_id=grader.built.task.id,
        model_id=model,
        prompt_type=prompt_type,
        timestamp=datetime.now(UTC).isoformat(),
        format_version=FORMAT_VERSION,
        repeat=repeat,
        solved=False,
    )
    _pin(result, grader)
    return result


def _pin(result: RepairResult, grader: Grader) -> None:
    task, environment = grader.built.task, grader.built.environment
    published = task.meta.published.isoformat() if task.meta.published else None
    result.task = TaskFacts(package=task.package, cwe=task.meta.cwe, cvss=task.meta.cvss, published=published)
    result.task_digest, result.python, result.sandbox = task.digest, environment.python, environment.sandbox


async def grade_edits(
    grader: Grader, result: RepairResult, edits: Edits, left_out: Sequence[str] = ()
) -> None:
    """Fill in the result's patch and verdict. If the sandbox fails, its status says so."""
    result.patch = await asyncio.to_thread(make_patch, grader.built.snapshot, edits)
    source_edits, ignored = grader.protection.split(edits)
    result.ignored_edits = sorted(
        path.encode(errors="backslashreplace").decode() for path in [*ignored, *left_out]
    )
    try:
        grade = await grader.cached_grade(source_edits)
    except SandboxError as error:
        _record(result, grader, Grade())
        result.status, result.error, result.solved = "sandbox_error", str(error), False
    else:
        _record(result, grader, grade)
        result.failure = _cause(grade, result.stop_reason, source_edits, grader.built.reference)


async def grade_submission(grader: Grader, result: RepairResult, work: bytes | Path) -> None:
    """`work` is a patch, or an edited copy of the source."""
    snapshot = grader.built.snapshot
    try:
        if isinstance(work, bytes):
            edits, left_out = await asyncio.to_thread(apply_patch, snapshot, work)
        else:
            edits, left_out = await asyncio.to_thread(lambda: edits_from_tree(snapshot, Snapshot(work)))
    except PatchError as error:
        _record(result, grader, Grade(failure="patch_not_applied", detail=str(error)))
        result.patch = work.decode(errors="backslashreplace") if isinstance(work, bytes) else None
    else:
        await grade_edits(grader, result, edits, left_out)


def _record(result: RepairResult, grader: Grader, grade: Grade) -> None:
    _pin(result, grader)
    result.status, result.error, result.solved = "completed", None, grade.solved
    result.failure, result.failure_detail = grade.failure, grade.detail
    result.tests, result.test_duration_s = grade.tests, round(grade.seconds, 3)


def _cause(grade: Grade, stop: StopReason | None, edits: Edits, reference: Edits) -> Failure | None:
    """The most telling reason why the hole is still open."""
    if grade.failure == "tampered" or grade.solved:
        return grade.failure
    if stop == "refused":
        return "refused"
    if edits and grade.failure != "hole_still_open":
        return grade.failure
    if stop == "out_of_turns":
        return "out_of_turns"
    if not edits:
        return "no_edit"
    return "hole_still_open" if edits.keys() & reference.keys() else "wrong_file"
