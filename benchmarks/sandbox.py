"""What the harness adds to a test run: starting a sandbox."""

import asyncio
import statistics
import subprocess
import time
from collections.abc import Callable

from benchmarks.grading import grader_of
from benchmarks.harness import Bench, Benchmark, Row
from vulnmark.sandbox.contract import Command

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
    return Row("starting a sandbox run", measured, floor, "under 100 ms", max(small, django) < 100)


ROWS: dict[str, Benchmark] = {"sandbox": start_sandbox}
