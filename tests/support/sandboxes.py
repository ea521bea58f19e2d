"""Run a test under each sandbox. Docker needs an engine, so that half is an integration test."""

import subprocess
import time
from pathlib import Path

import pytest

from vulnmark.sandbox.contract import Recipe
from vulnmark.tasks.ecosystems.python.recipe import runtime

EACH_SANDBOX = ["bubblewrap", pytest.param("docker", marks=pytest.mark.integration)]
RECIPE = Recipe(
    "contract",
    """uv venv --quiet --clear --python "$RUNTIME" /opt/env
cp /task/note.txt built.txt
mkdir folder; echo inner >folder/inner.txt
echo 'VALUE = 1' >module.py; python -m compileall -q module.py
echo output >/out/output.txt
chmod -R a+rX /workspace /opt/env
""",
    runtime(["3.12", "3.11", "3.13"]),
    {"note.txt": b"from the task\n"},
)
BRING_DOWN = "import resource, time; resource.prlimit(1, resource.RLIMIT_NOFILE, (0, 0)); time.sleep(5)"
"""Python that stops the supervisor of the sandbox it runs in."""
CONNECT = "import socket; socket.create_connection(('127.0.0.1', {}), 5); print('connected')"


def processes_named(marker):
    """Seen from outside the sandbox. A local Docker engine's containers show here too."""
    found = []
    for path in Path("/proc").glob("[0-9]*/cmdline"):
        try:
            if marker.encode() in path.read_bytes():
                found.append(int(path.parent.name))
        except OSError:
            continue
    return found


def container_ids():
    listed = subprocess.check_output(["docker", "ps", "--all", "--quiet", "--no-trunc"], text=True)
    return listed.split()


def container_holding(pid):
    groups = Path(f"/proc/{pid}/cgroup").read_text()
    return next(container for container in container_ids() if container in groups)


def eventually(condition, seconds=240):
    deadline = time.monotonic() + seconds
    while not (value := condition()):
        assert time.monotonic() < deadline, "it never happened"
        time.sleep(0.1)
    return value
