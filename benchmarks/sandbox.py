"""What the harness adds to a test run: starting a sandbox, and grading."""

import asyncio
import statistics
import subprocess
import time
from collections.abc import Callable
from dataclasses import replace

from benchmarks.harness import Bench, Benchmark, Row
from vulnmark.files import bundled
from vulnmark.repair.grading.grader import Grader, open_grader
from vulnmark.sandbox.choose import SandboxChoice
from vulnmark.sandbox.contract import Command
from vulnmark.tasks.build import open_builder
from vulnmark.tasks.task import select_tasks

_SMALL_TASK = "CVE-2025-27516"
_DJANGO_TASK = "CVE-2025-64459"
_BARE_BUBBLEWRAP = ["bwrap", "--unshare-all", "--ro-bind", "/", "/", "true"]


def _median_seconds(work: Callable[[], object], times: int) -> float:
    seconds = []
    for _ in range(times):
        started = time.perf_counter()
        work()
        seconds.append(time.perf_counter() - started)
    return statistics.median(seconds)


def _grader(task_id: str) -> Grader:
    tasks = select_tasks(bundled("tasks"), [task_id])

    async def build() -> Grader:
        async with open_builder(SandboxChoice("bubblewrap"), tasks) as builder:
            return await open_grader(await builder.build(tasks[0]))

    return asyncio.run(build())


def start_sandbox(bench: Bench) -> Row:
    def start_ms(task_id: str) -> float:
        built = _grader(task_id).built
        return 1000 * _median_seconds(
            lambda: asyncio.run(built.sandbox.run(built.environment, Command(["true"]))), bench.scaled(31)
        )

    small, django = start_ms(_SMALL_TASK), start_ms(_DJANGO_TASK)
    bare = 1000 * _median_seconds(lambda: subprocess.run(_BARE_BUBBLEWRAP, check=True), bench.scaled(31))
    measured = f"{small:.0f} ms on Jinja2, {django:.0f} ms on Django"
    floor = f"bare bubblewrap {bare:.0f} ms"
    return Row("starting a sandbox run", measured, floor, "under 100 ms", max(small, django) < 100)


def grade_patch(bench: Bench) -> Row:
    timings = {"Jinja2": _time_grading(_SMALL_TASK, bench), "Django": _time_grading(_DJANGO_TASK, bench)}
    return Row(
        "grading one patch",
        ", ".join(f"{graded:.2f} s on {name}" for name, (graded, _) in timings.items()),
        "bare pytest " + ", ".join(f"{bare:.2f} s" for _, bare in timings.values()),
        "at most 1.15 times that, plus 0.2 s",
        all(graded <= 1.15 * bare + 0.2 for graded, bare in timings.values()),
    )


class _Recorder:
    """Stands between a grader and its sandbox, to learn which commands a grade takes."""

    def __init__(self, sandbox) -> None:
        self.sandbox, self.commands = sandbox, []

    async def run(self, environment, command):
        self.commands.append(command)
        return await self.sandbox.run(environment, command)


def _time_grading(task_id: str, bench: Bench) -> tuple[float, float]:
    """The floor is the same pytest commands without our plug-in, timed from inside the sandbox."""
    grader = _grader(task_id)
    built, recorder = grader.built, _Recorder(grader.built.sandbox)
    recorded = replace(grader, built=replace(built, sandbox=recorder))
    assert asyncio.run(recorded.grade(built.reference)).solved

    def bare_seconds() -> float:
        plain = [replace(each, env={**each.env, "PYTEST_PLUGINS": ""}) for each in recorder.commands]
        return sum(asyncio.run(built.sandbox.run(built.environment, each)).seconds for each in plain)

    # In turns, so that a slow moment of the machine falls on both.
    pairs = [
        (_median_seconds(lambda: asyncio.run(grader.grade(built.reference)), 1), bare_seconds())
        for _ in range(bench.scaled(7))
    ]
    graded, bare = map(statistics.median, zip(*pairs, strict=True))
    return graded, bare


ROWS: dict[str, Benchmark] = {"sandbox": start_sandbox, "grading": grade_patch}
