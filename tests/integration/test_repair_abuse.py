"""A benchmark under kills, bad disks, a shared cache and awkward paths."""

import json
import os
import random
import shlex
import subprocess
import time
from collections import Counter
from contextlib import suppress
from functools import partial
from pathlib import Path

import pytest

from tests.support.cli import COMMAND, vulnmark
from tests.support.provider_server import Answer, ProviderServer
from tests.support.toy_task import FIXED, FIXED_ENDING, SOURCE, TASK_ID, make_toy_task, replace_last_line
from vulnmark.repair.results import result_path, transcript_path

pytestmark = pytest.mark.integration

KILLS, KILLS_WHILE_BUILDING, WORKERS, TURNS = 50, 8, 4, 12
RESULTS = Path("results")


def script(seen):
    """Models with an odd number mend the flaw. Each makes its edit first, and then takes its time."""
    time.sleep(0.02)
    edit = replace_last_line(FIXED_ENDING if is_able(seen.model) else "    return str(path)\n")
    calls = [edit] if seen.turn == 0 else [("list_files", {})] * (seen.turn < TURNS - 1)
    return Answer("word " * 500, calls)


def is_able(model):
    return int(model.rpartition("-")[2]) % 2 == 1


def models(count):
    return [f"acme/model-{number}" for number in range(count)]


def arguments(count, *flags):
    return ["repair", "benchmark", "--prompt-type", "locate", *flags, "--model", *models(count)]


def start(server, *words):
    env = {**os.environ, **server.env}
    return subprocess.Popen([*COMMAND, *words], env=env, stdout=subprocess.PIPE, stderr=subprocess.STDOUT)


def path_of(model, folder=RESULTS):
    return result_path(Path(folder), TASK_ID, model, "locate")


def assert_all_right(count, folder=RESULTS):
    for model in models(count):
        result = json.loads(path_of(model, folder).read_text())
        assert (result["status"], result["solved"], len(result["turns"])) == (
            "completed",
            is_able(model),
            TURNS,
        )


def turns_on_disk(model):
    if path_of(model).exists():
        return len(json.loads(path_of(model).read_text())["turns"])
    transcript, count = transcript_path(path_of(model)), 0
    for line in transcript.read_bytes().splitlines() if transcript.exists() else ():
        with suppress(ValueError):
            count += "tool_calls" in json.loads(line)
    return count


def wait_for(condition, process):
    while not condition():
        assert process.poll() is None, process.stdout.read()
        time.sleep(0.005)


@pytest.fixture
def server():
    make_toy_task("tasks")
    with ProviderServer(script) as running:
        yield running


@pytest.fixture
def empty_cache(monkeypatch, tmp_path):
    monkeypatch.setenv("VULNMARK_CACHE_DIR", str(tmp_path / "a cäche"))


@pytest.mark.usefixtures("empty_cache")
def test_no_kill_loses_a_paid_turn_or_changes_a_verdict():
    make_toy_task("tasks")
    chance, count, lock = random.Random(9), 80, RESULTS / ".repair.lock"
    on_disk, asked = dict.fromkeys(models(count), 0), Counter()
    command = arguments(count, "--workers", str(WORKERS), "--provider-concurrency", str(WORKERS))
    for kill in range(KILLS + 1):
        lock.unlink(missing_ok=True)
        with ProviderServer(script) as server, start(server, *command) as process:
            if kill < KILLS:
                is_early = kill < KILLS_WHILE_BUILDING
                wait_for(lock.exists if is_early or kill % 5 == 0 else partial(len, server.requests), process)
                time.sleep(chance.uniform(0, 2.5 if is_early else 0.15))
                process.kill()
            said = process.stdout.read()
        assert process.returncode == (-9 if kill < KILLS else 0), said
        assert all(seen.turn >= on_disk[seen.model] for seen in server.requests)
        now = {model: turns_on_disk(model) for model in on_disk}
        assert all(now[model] >= on_disk[model] for model in now)
        on_disk = now
        asked.update(seen.model for seen in server.requests)
    assert_all_right(count)
    # Only a request that was in flight at a kill can have been sent twice.
    assert asked.total() <= count * TURNS + KILLS * WORKERS


def shell(server, script, *mount):
    """Bubblewrap mounts a disk that is really full, or really read-only, even for root."""
    command = ["bwrap", "--dev-bind", "/", "/", *mount, "sh", "-c", script]
    done = subprocess.run(command, env={**os.environ, **server.env}, capture_output=True, text=True)
    assert "Traceback" not in done.stderr
    return done


@pytest.mark.parametrize("free_kib", [0, 200])
def test_a_full_disk_is_a_clear_error_and_the_next_run_finishes(server, free_kib):
    RESULTS.mkdir()
    run = shlex.join([*COMMAND, *arguments(6, "--workers", "1")])
    fill = f"head -c {(4096 - free_kib) * 1024} /dev/zero > results/ballast"
    script = f"{fill}; {run}; echo exit $?; rm results/ballast; {run} && cp -r results kept"
    done = shell(server, script, "--size", str(4096 * 1024), "--tmpfs", RESULTS.resolve())
    assert done.stdout.startswith("exit 1\n"), done.stderr
    assert "No space left on device" in done.stderr
    assert_all_right(6, "kept")
    # The one reply that found no room is asked for again.
    assert len(server.requests) <= 6 * TURNS + bool(free_kib)


def test_a_read_only_results_folder_is_refused_before_paying(server):
    RESULTS.mkdir()
    done = shell(server, shlex.join([*COMMAND, *arguments(1)]), "--ro-bind", *[RESULTS.resolve()] * 2)
    assert (done.returncode, server.requests) == (1, [])
    assert "Read-only file system" in done.stderr


@pytest.mark.usefixtures("empty_cache")
def test_two_runs_share_an_empty_cache(server):
    runs = [start(server, *arguments(2, "--results-dir", folder)) for folder in ("one", "two")]
    for run, folder in zip(runs, ("one", "two"), strict=True):
        said, _ = run.communicate()
        assert run.returncode == 0, said
        assert_all_right(2, folder)


def test_paths_with_spaces_and_accents():
    tasks, results, exported = "mes tâches", "résultats [1] $HOME", "l'export é"
    make_toy_task(tasks)
    common = ("--tasks-dir", tasks, "--results-dir", results)
    assert vulnmark("repair", "export", "--output", exported, *common).returncode == 0
    Path(exported, TASK_ID, "repo", SOURCE).write_text(FIXED)
    for work in (exported, results):
        assert "agent é: 1/1 solved" in vulnmark("repair", "grade", work, "-m", "agent é", *common).stdout
