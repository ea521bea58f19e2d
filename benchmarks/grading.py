"""How long a verdict takes, on a fixed sample of the bundled tasks. Their builds are not timed."""

import asyncio
import statistics
import sys
import time
from dataclasses import replace

from benchmarks.harness import Bench, Benchmark, Row
from vulnmark.files import bundled
from vulnmark.repair.grading.grader import Grader, open_grader
from vulnmark.repair.grading.required import GradeCache
from vulnmark.sandbox.choose import SandboxChoice
from vulnmark.tasks.build import open_builder
from vulnmark.tasks.task import select_tasks
from vulnmark.tasks.workspace import Edits

# Every fourth of the first 32 tasks, by id. Two are Django's, as a quarter of those are.
_SAMPLE = (
    *("CVE-2024-49768", "CVE-2025-27516", "CVE-2025-64459", "CVE-2026-125673"),
    *("CVE-2026-21441", "CVE-2026-32597", "CVE-2026-48710", "CVE-2026-59886"),
)
_DJANGO_TASK = "CVE-2025-64459"
_WIDELY_IMPORTED = "django/db/models/base.py"


def grader_of(task_id: str) -> Grader:
    tasks = select_tasks(bundled("tasks"), [task_id])

    async def build() -> Grader:
        async with open_builder(SandboxChoice("bubblewrap"), tasks) as builder:
            return await open_grader(await builder.build(tasks[0]))

    return asyncio.run(build())


def _stored(grader: Grader, kind: str) -> Edits:
    path, fix = next(iter(grader.built.task.stored_fixes(kind).items()))
    return grader.built.apply(fix.edits, path)


def _seconds(bench: Bench, grader: Grader, edits: Edits, is_right: bool) -> float:
    """With no stored grade to draw on."""
    fresh = replace(grader, cache=GradeCache(replace(grader.built, cache=bench.folder)))
    started = time.perf_counter()
    grade = asyncio.run(fresh.grade(edits))
    if grade.solved != is_right:
        sys.exit(f"{grader.built.task.id} gave the wrong verdict: {grade.detail or 'solved'}")
    return time.perf_counter() - started


def _median_row(bench: Bench, work: str, kind: str, target: int) -> Row:
    graders = map(grader_of, _SAMPLE[: bench.scaled(len(_SAMPLE))])
    seconds = [_seconds(bench, each, _stored(each, kind), kind == "fair") for each in graders]
    median = statistics.median(seconds)
    measured = f"{median:.1f} s, from {min(seconds):.1f} to {max(seconds):.1f} s"
    return Row(f"{work}, median of {len(seconds)} tasks", measured, "", f"under {target} s", median < target)


def right_fix(bench: Bench) -> Row:
    return _median_row(bench, "grading a right fix", "fair", 20)


def open_hole(bench: Bench) -> Row:
    return _median_row(bench, "grading a fix that leaves the hole open", "incomplete", 3)


def django_fix(bench: Bench) -> Row:
    """The dearest kind: the tests that import the further file run on the reference fix and on the patch."""
    grader = grader_of(_DJANGO_TASK)
    touched = {_WIDELY_IMPORTED: (grader.built.snapshot.read(_WIDELY_IMPORTED) or b"") + b"\n"}
    seconds = _seconds(bench, grader, {**touched, **_stored(grader, "fair")}, True)
    work = f"grading a right fix to Django that also edits `{_WIDELY_IMPORTED}`"
    return Row(work, f"{seconds:.1f} s", "", "under 90 s", seconds < 90)


ROWS: dict[str, Benchmark] = {"right-fix": right_fix, "django-fix": django_fix, "open-hole": open_hole}
