"""What the harness adds to a test run and to an agent's command, and how many attempts fit at once."""

import asyncio
import resource
import statistics
import subprocess
import time
from collections.abc import Callable
from contextlib import AsyncExitStack, suppress
from pathlib import Path

from benchmarks.grading import grader_of
from benchmarks.harness import Bench, Benchmark, Row
from vulnmark.repair.grading.grader import Grader
from vulnmark.sandbox.contract import Command
from vulnmark.tasks.live import open_live

_SMALL_TASK = "CVE-2025-27516"
_DJANGO_TASK = "CVE-2025-64459"
_SHELL_COMMAND = ["bash", "-c", "echo line >>notes.txt"]
_BARE_BUBBLEWRAP = ["bwrap", "--unshare-all", "--ro-bind", "/", "/", "true"]


def _median_seconds(work: Callable[[], object], times: int) -> float:
    seconds = []
    for _ in range(times):
        started = time.perf_counter()
        work()
        seconds.append(time.perf_counter() - started)
    return statistics.median(seconds)


def start_sandbox(bench: Bench) -> Row:
    def start_ms(task_id: str) -> float:
        built = grader_of(task_id).built
        return 1000 * _median_seconds(
            lambda: asyncio.run(built.sandbox.run(built.environment, Command(["true"]))), bench.scaled(31)
        )

    small, django = start_ms(_SMALL_TASK), start_ms(_DJANGO_TASK)
    bare = 1000 * _median_seconds(lambda: subprocess.run(_BARE_BUBBLEWRAP, check=True), bench.scaled(31))
    measured = f"{small:.0f} ms on Jinja2, {django:.0f} ms on Django"
    floor = f"bare bubblewrap {bare:.0f} ms"
    return Row("starting a sandbox run", measured, floor, "under 50 ms", max(small, django) < 50)


def shell_command(bench: Bench) -> Row:
    """As the shell agent runs it: the command, and then a look at the edits."""

    async def command_ms(grader: Grader) -> float:
        seconds = []
        async with open_live(grader.built, grader.built.reference) as live:
            for _ in range(bench.scaled(31)):
                started = time.perf_counter()
                await live.run(_SHELL_COMMAND, 60)
                await live.edits()
                seconds.append(time.perf_counter() - started)
        return 1000 * statistics.median(seconds)

    small, django = (asyncio.run(command_ms(grader_of(each))) for each in (_SMALL_TASK, _DJANGO_TASK))
    bare = 1000 * _median_seconds(
        lambda: subprocess.run(_SHELL_COMMAND, cwd=bench.folder, check=True), bench.scaled(31)
    )
    measured = f"{small:.0f} ms on Jinja2, {django:.0f} ms on Django"
    met = max(small, django) < bare + 60
    return Row("a shell command and its edits", measured, f"bare {bare:.0f} ms", "under 60 ms more", met)


def many_attempts(bench: Bench) -> Row:
    """Each attempt is a program that calls out, waits a second as if for a model, and edits a file."""
    grader, count = grader_of(_SMALL_TASK), bench.scaled(32)

    async def grade_seconds() -> float:
        started = time.perf_counter()
        assert (await grader.grade(grader.built.reference)).solved
        return time.perf_counter() - started

    async def attempt(stack: AsyncExitStack, tasks: asyncio.TaskGroup) -> asyncio.Task[object]:
        live, has_called = await stack.enter_async_context(open_live(grader.built)), asyncio.Event()

        async def answer(_: asyncio.StreamReader, writer: asyncio.StreamWriter) -> None:
            has_called.set()
            await live.edits()
            await asyncio.sleep(1)
            writer.write(b"reply\n")

        script = f"while cat </dev/tcp/127.0.0.1/{await live.listen(answer)} >>notes.txt; do :; done"
        program = tasks.create_task(live.run(["bash", "-c", script], 3600, holds_core=False))
        await asyncio.wait_for(has_called.wait(), 600)
        return program

    async def measure() -> tuple[float, float, float]:
        alone = await grade_seconds()
        async with AsyncExitStack() as stack, asyncio.TaskGroup() as tasks:
            programs = await asyncio.gather(*(attempt(stack, tasks) for _ in range(count)))
            megabytes, beside = _megabytes_below("self"), await grade_seconds()
            assert all(program.cancel() for program in programs), "a program ended early"
        return alone, beside, megabytes / count

    alone, beside, megabytes = asyncio.run(measure())
    return Row(
        f"grading while {count} attempts run",
        f"{beside:.1f} s, and {megabytes:.0f} MB for each attempt's sandbox",
        f"alone {alone:.1f} s",
        "at most twice that, and under 32 MB",
        beside <= 2 * alone and megabytes < 32,
    )


def _megabytes_below(process: str) -> float:
    """The resident memory of its descendants, in which a shared page counts for each."""
    total = 0.0
    for listed in Path("/proc", process, "task").glob("*/children"):
        with suppress(OSError):
            for child in listed.read_text().split():
                pages = int(Path("/proc", child, "statm").read_text().split()[1])
                total += pages * resource.getpagesize() / 1e6 + _megabytes_below(child)
    return total


ROWS: dict[str, Benchmark] = {"sandbox": start_sandbox, "shell": shell_command, "attempts": many_attempts}
