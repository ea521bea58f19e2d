"""The review track against a loopback server, with prompts of 1 KB."""

import json
import math
import shutil
import statistics
import subprocess
import sys
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import dataclass
from functools import cache
from pathlib import Path

from platformdirs import user_cache_path
from uv import find_uv_bin

from benchmarks.harness import VULNMARK, Bench, Benchmark, Row, Usage, measure

_HERE = Path(__file__).parent
_PROMPT_CHARACTERS = 1024
_CODE = '    rows = connection.execute(f"SELECT * FROM tickets WHERE title = {term}")\n'


@dataclass(frozen=True)
class _Workload:
    folder: Path
    cases: int
    workers: int
    base_url: str

    def vulnmark(self) -> Usage:
        command = [*VULNMARK, "run", "suite.yml", "-m", "local:bench", "--workers", self.workers]
        usage = measure(command, self.folder, {"LOCAL_BASE_URL": self.base_url, "LOCAL_API_KEY": "unused"})
        if f"{self.cases}/{self.cases} completed passed" not in (self.folder / "output.log").read_text():
            sys.exit("vulnmark did not pass every case, so its time means nothing.")
        return usage

    def bare_loop(self) -> Usage:
        return self._script(Path(sys.executable), "bare_loop.py")

    def inspect(self) -> Usage:
        return self._script(_inspect_python(), "inspect_eval.py")

    def _script(self, python: Path, name: str) -> Usage:
        return measure([python, _HERE / name, "prompts.jsonl", self.base_url, self.workers], self.folder)


@contextmanager
def _workload(bench: Bench, cases: int, workers: int, delay_s: float) -> Iterator[_Workload]:
    folder = bench.folder / "workload"
    folder.mkdir()
    _write_cases(folder, cases)
    # The first start writes bytecode, which is not what is being measured.
    measure([*VULNMARK, "run", "--help"], folder)
    with subprocess.Popen(
        [sys.executable, _HERE / "server.py", str(delay_s)], stdout=subprocess.PIPE
    ) as server:
        try:
            assert server.stdout
            yield _Workload(folder, cases, workers, f"http://127.0.0.1:{int(server.stdout.readline())}/v1")
        finally:
            server.terminate()
            shutil.rmtree(folder)


def _write_cases(folder: Path, count: int) -> None:
    with (folder / "suite.yml").open("w") as suite, (folder / "prompts.jsonl").open("w") as prompts:
        suite.write("name: bench\ncases:\n")
        for number in range(count):
            prompt = f"Review function {number}.\n{_CODE * 20}"[:_PROMPT_CHARACTERS]
            suite.write(f"  - id: case-{number}\n    prompt: {json.dumps(prompt)}\n")
            suite.write("    scorers:\n      - {type: contains, value: SQL injection}\n")
            prompts.write(json.dumps({"input": prompt, "target": "SQL injection"}) + "\n")


@cache
def _inspect_python() -> Path:
    environment = user_cache_path("vulnmark-benchmarks") / "inspect"
    python = environment / "bin" / "python"
    if not python.exists():
        subprocess.run([find_uv_bin(), "venv", "-q", "--python", sys.executable, environment], check=True)
    install = [find_uv_bin(), "pip", "install", "-q", "--compile-bytecode", "--python", str(python)]
    subprocess.run([*install, "inspect-ai", "openai"], check=True)
    return python


def _inspect_name() -> str:
    code = "from importlib.metadata import version; print(version('inspect-ai'))"
    return f"Inspect {subprocess.check_output([_inspect_python(), '-c', code], text=True).strip()}"


def _times(usage: Usage) -> str:
    return f"{usage.wall_s:.1f} s (CPU {usage.cpu_s:.1f} s)"


def concurrency(bench: Bench) -> Row:
    return _against_the_replies(bench, bench.scaled(2048), bench.scaled(256), delay_s=1, target=1.4)


def wide(bench: Bench) -> Row:
    return _against_the_replies(bench, bench.scaled(4096), bench.scaled(1024), delay_s=4, target=1.2)


def _against_the_replies(bench: Bench, cases: int, workers: int, delay_s: int, target: float) -> Row:
    replies_s = delay_s * math.ceil(cases / workers)
    with _workload(bench, cases, workers, delay_s) as work:
        ours = work.vulnmark().wall_s
        others = f"replies alone {replies_s} s; bare aiohttp loop {work.bare_loop().wall_s:.1f} s"
        if bench.with_peers:
            others += f"; {_inspect_name()} {work.inspect().wall_s:.1f} s"
    return Row(
        f"{cases:,} cases, {delay_s} s replies, {workers:,} workers",
        f"{ours:.1f} s ({ours / replies_s:.2f}x)",
        others,
        f"at most {target}x the replies alone",
        ours <= target * replies_s,
    )


def cpu(bench: Bench) -> Row:
    cases = bench.scaled(4096)
    with _workload(bench, cases, workers=64, delay_s=0) as work:
        ours = 1000 * work.vulnmark().cpu_s / cases
        others = f"bare aiohttp loop {1000 * work.bare_loop().cpu_s / cases:.2f} ms"
        if bench.with_peers:
            others += f"; {_inspect_name()} {1000 * work.inspect().cpu_s / cases:.1f} ms"
    work_done = f"CPU a case, over {cases:,} instant replies, start-up included"
    return Row(work_done, f"{ours:.2f} ms", others, "at most 2 ms", ours <= 2)


def large(bench: Bench) -> Row:
    cases, tenth = bench.scaled(100_000), bench.scaled(10_000)
    with _workload(bench, tenth, workers=64, delay_s=0) as work:
        small = work.vulnmark()
    with _workload(bench, cases, workers=64, delay_s=0) as work:
        whole, resumed = work.vulnmark(), work.vulnmark()
        load = "from vulnmark.review.suite.format import load_suite; load_suite('suite.yml')"
        loaded = measure([sys.executable, "-c", load], work.folder)
    peak_mb = max(whole.peak_mb, resumed.peak_mb)
    return Row(
        f"{cases:,} cases, instant replies",
        f"{_times(whole)}, {peak_mb:.0f} MB; resuming when finished {_times(resumed)}",
        f"{tenth:,} cases {_times(small)}, {small.peak_mb:.0f} MB; loading alone {_times(loaded)}",
        "at most 12x the time of a tenth; under 500 MB; resuming within 15 s of loading",
        whole.wall_s <= 12 * small.wall_s and peak_mb < 500 and resumed.wall_s <= loaded.wall_s + 15,
    )


def startup(bench: Bench) -> Row:
    ours = statistics.median(measure([*VULNMARK, "--help"], bench.folder).wall_s for _ in range(7))
    with _workload(bench, cases=1, workers=1, delay_s=0) as work:
        one_case = work.vulnmark().wall_s
        others = f"one-case run: bare aiohttp loop {work.bare_loop().wall_s:.2f} s"
        if bench.with_peers:
            others += f"; {_inspect_name()} {work.inspect().wall_s:.1f} s"
    return Row(
        "`--help`, median of 7",
        f"{ours:.2f} s; one-case run {one_case:.2f} s",
        others,
        "under 0.5 s",
        ours < 0.5,
    )


ROWS: dict[str, Benchmark] = {
    "concurrency": concurrency,
    "wide": wide,
    "cpu": cpu,
    "large": large,
    "startup": startup,
}
