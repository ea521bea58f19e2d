"""A real Dask scheduler and two workers on loopback, over TLS, each worker with a cache of its own."""

import json
import os
import shlex
import subprocess
import sys
from contextlib import ExitStack
from pathlib import Path

import pytest

from tests.support.cli import COMMAND, vulnmark
from tests.support.provider_server import ProviderServer
from tests.support.sandboxes import eventually, processes_named
from tests.support.toy_task import (
    FIXED,
    FIXED_ENDING,
    SOURCE,
    bash,
    make_toy_task,
    replace_last_line,
    scripted,
)

pytestmark = pytest.mark.integration

DASK = str(Path(sys.executable).with_name("dask"))
MAKE_CERTIFICATE = (
    "openssl req -x509 -newkey rsa:3072 -nodes -days 90 -subj /CN=vulnmark -keyout dask.key -out dask.crt"
)
PAUSE = f"4.0{os.getpid()}"


def tls_settings(folder):
    subprocess.run(MAKE_CERTIFICATE.split(), cwd=folder, capture_output=True, check=True)
    certificate, key = str(folder / "dask.crt"), str(folder / "dask.key")
    identity = {"cert": certificate, "key": key}
    tls = {"ca-file": certificate, "scheduler": identity, "worker": identity, "client": identity}
    (folder / "dask.yaml").write_text(
        json.dumps({"distributed": {"comm": {"require-encryption": True, "tls": tls}}})
    )
    return {"DASK_CONFIG": str(folder / "dask.yaml")}


@pytest.fixture
def cluster(tmp_path):
    tls = tls_settings(tmp_path)
    with ExitStack() as stack:

        def start(name, *arguments):
            env = {**os.environ, **tls, "VULNMARK_CACHE_DIR": str(tmp_path / name)}
            log = stack.enter_context((tmp_path / f"{name}.log").open("w"))
            loopback = ("--protocol", "tls", "--host", "127.0.0.1", "--no-dashboard")
            options = (*loopback, "--dashboard-address", "127.0.0.1:0")
            process = stack.enter_context(subprocess.Popen([DASK, *arguments, *options], env=env, stderr=log))
            stack.callback(process.kill)
            return process

        start("scheduler", "scheduler", "--port", "0", "--scheduler-file", "scheduler.json")
        eventually(lambda: Path("scheduler.json").exists() and Path("scheduler.json").stat().st_size)
        address = json.loads(Path("scheduler.json").read_text())["address"]
        workers = [start(name, "worker", address, "--nthreads", "1", "--no-nanny") for name in "ab"]
        eventually(lambda: all("Registered to" in Path(f"{name}.log").read_text() for name in "ab"))
        yield address, workers, {**tls, "VULNMARK_CACHE_DIR": str(tmp_path / "client")}


def agent(seen):
    """Each model writes a patch of its own, so that no grade is shared."""
    ending = FIXED_ENDING if "good" in seen.model else "    return path\n"
    waits = f"import os\n\ndef test_it():\n    assert not os.system('sleep {PAUSE}')\n"
    return scripted(
        [replace_last_line(f"    # {seen.model}\n{ending}")],
        [("create_file", {"path": "tests/test_wait.py", "content": waits})],
        [("run_pytest", {"tests": ["tests/test_wait.py"]})],
    )(seen)


def owner_of(pid, workers):
    while pid not in (by_pid := {worker.pid: worker for worker in workers}):
        pid = int(Path(f"/proc/{pid}/stat").read_text().rpartition(")")[2].split()[1])
    return by_pid[pid]


def outcomes(folder):
    results = [json.loads(path.read_text()) for path in sorted(Path(folder).glob("*.json"))]
    return [(each["model_id"], each["status"], each["solved"], each["failure"]) for each in results]


def test_verdicts_match_a_local_run_although_a_worker_is_killed(cluster, tmp_path):
    address, workers, env = cluster
    make_toy_task("tasks")
    models = ["acme/bad-1", "acme/bad-2", "acme/good-1", "acme/good-2"]
    arguments = ["repair", "benchmark", "--prompt-type", "locate", "--model", *models]
    with ProviderServer(agent) as server:
        remote = [*COMMAND, *arguments, "--cluster", address, "--results-dir", "remote"]
        with subprocess.Popen(remote, env={**os.environ, **env, **server.env}) as client:
            try:
                [sleeper, *_] = eventually(lambda: processes_named(f"sleep {PAUSE}"))
                owner_of(sleeper, workers).kill()
                assert client.wait(600) == 0
            finally:
                client.kill()
        assert len(server.requests) == 4 * len(models)
        vulnmark(*arguments, "--results-dir", "local", env=server.env)
    assert outcomes("remote") == outcomes("local")
    assert [solved for _, _, solved, _ in outcomes("remote")] == [False, False, True, True]
    assert all((tmp_path / name / "environments").exists() for name in "ab")
    assert not (tmp_path / "client/environments").exists()

    validated = vulnmark("repair", "validate", "--cluster", address, env=env)
    assert "1 of 1 task(s) passed" in validated.stdout, validated.stdout + validated.stderr


def test_a_shell_runs_here_and_its_edits_are_graded_on_a_worker(cluster, tmp_path):
    address, _, env = cluster
    make_toy_task("tasks")
    arguments = ["repair", "benchmark", "--prompt-type", "locate", "-m", "acme/good", "--agent", "shell"]
    with ProviderServer(scripted([bash(f"printf %s {shlex.quote(FIXED)} >{SOURCE}")])) as server:
        vulnmark(*arguments, "--cluster", address, env=env | server.env)
    assert outcomes("results") == [("acme/good", "completed", True, None)]
    built = [name for name in ("client", "a", "b") if (tmp_path / name / "environments").exists()]
    assert built[0] == "client" and len(built) > 1


def test_an_address_that_is_none_is_a_clear_error():
    make_toy_task("tasks")
    done = vulnmark("repair", "build", "--cluster", "nonsense://127.0.0.1:9")
    assert done.returncode == 1
    assert "Cannot reach the Dask scheduler at nonsense://127.0.0.1:9" in done.stderr
