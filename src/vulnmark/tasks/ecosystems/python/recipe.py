"""The steps that build a task's environment."""

import json
import shlex
from datetime import timedelta
from importlib.resources import files
from pathlib import Path

from vulnmark.errors import VulnmarkError
from vulnmark.sandbox.contract import Recipe
from vulnmark.sandbox.toolchain import PROVIDE_PIP_AND_POETRY
from vulnmark.tasks.ecosystems.python.pytest_runs import pytest_arguments
from vulnmark.tasks.meta import Releases
from vulnmark.tasks.task import SECURITY_TEST_FILE, Task

_TOOLS = ("checkout.py", "isolate.py")
_PYTEST_PLUGINS = ("vulnmark_report.py", "vulnmark_django.py")

_START = """
export UV_NO_CONFIG=1 UV_LINK_MODE=copy UV_PYTHON_DOWNLOADS=never UV_COMPILE_BYTECODE=1
export TASK_DIR=/task REPO_DIR=/workspace/repo
"""
_INSTALL_RELEASE = """
uv venv --quiet --clear --python "$BASE_PYTHON" /opt/env
mkdir -p repo
tar --extract --file /tmp/tools/source.tar.gz --directory repo --strip-components 1 --no-same-owner
uv pip install --require-hashes --no-deps --requirement /task/requirements.lock
uv pip install --no-deps {exclude_newer} --editable repo
"""
_RUN_SETUP = "bash /task/setup.sh\n"
_UNLESS_CHECKED_OUT = '[ -n "$(find /workspace -maxdepth 3 -name .git)" ] || '
_ISOLATE = """
checkout=$("$BASE_PYTHON" -I /tmp/tools/checkout.py)
cd "$checkout"
for python in "$checkout/.venv/bin/python" "$checkout/venv/bin/python" /opt/env/bin/python; do
  [ -x "$python" ] && break
done
echo '#!/bin/sh
[ "$1" = run ] || exit 0
shift; exec "$@"' >/tmp/poetry
install /tmp/poetry /opt/env/bin/poetry
"$python" -I /tmp/tools/isolate.py
# Collecting leaves the tests' bytecode behind, for every later run.
timeout 300 "$python" -m pytest --collect-only {regression} >/dev/null 2>&1 || true
chmod -R u+rwX,go+rX /workspace /opt/env /out
"""


def recipe_for(task: Task, source: Path | None) -> Recipe:
    """`source` is the vulnerable sdist, for a task that pins releases."""
    meta = task.meta
    _check_files(task)
    plan = {
        "commits": [meta.repo.vulnerable_sha, meta.repo.fixed_sha] if meta.repo else None,
        "fix_paths": sorted({hunk.path for hunk in meta.fix or []}),
    }
    inside = files("vulnmark.tasks.ecosystems.python.inside")
    tools = {name: inside.joinpath(name).read_bytes() for name in _TOOLS}
    tools |= {f"harness/{name}": inside.joinpath(name).read_bytes() for name in _PYTEST_PLUGINS}
    tools["plan.json"] = json.dumps(plan).encode()
    if source:
        tools["source.tar.gz"] = source.read_bytes()
    script = _START + (_install_release(meta.releases) if meta.releases else PROVIDE_PIP_AND_POETRY)
    if "setup.sh" in task.files:
        script += (_UNLESS_CHECKED_OUT if "Dockerfile" in task.files else "") + _RUN_SETUP
    script += _ISOLATE.format(regression=shlex.join(pytest_arguments(meta, meta.regression)))
    # A script may read any file of its folder, its meta.json too. Without one, only the lock matters.
    is_scripted = "setup.sh" in task.files or "Dockerfile" in task.files
    shown = task.files if is_scripted else ["requirements.lock"]
    task_files = {name: task.files[name] for name in shown if name != SECURITY_TEST_FILE}
    return Recipe(task.id, script, meta.python, task_files, tools)


def _install_release(releases: Releases) -> str:
    day = releases.exclude_newer
    option = f"--exclude-newer {day + timedelta(days=1)}T00:00:00Z" if day else ""
    return _INSTALL_RELEASE.format(exclude_newer=option)


def _check_files(task: Task) -> None:
    needed = ("requirements.lock",) if task.meta.releases else ("setup.sh", "Dockerfile")
    if not any(name in task.files for name in needed):
        raise VulnmarkError(f"{task.folder / needed[0]}: No such file")
