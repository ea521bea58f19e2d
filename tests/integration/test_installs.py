"""Install as a stranger would, outside the checkout, and run the demo there."""

import os
import re
import shutil
import subprocess
import sys
from pathlib import Path

import pytest
from uv import find_uv_bin

from tests.support.provider_server import ProviderServer
from tests.support.toy_task import git
from vulnmark.tasks.ecosystems.python.recipe import find_python

pytestmark = pytest.mark.integration

CHECKOUT = Path(__file__).parents[2]


def run(*command, env=None):
    done = subprocess.run(
        command, env={**os.environ, **(env or {})}, capture_output=True, text=True, check=False
    )
    assert "Traceback" not in done.stderr, done.stderr
    return done


def succeed(*command, env=None):
    done = run(*command, env=env)
    assert done.returncode == 0, done.stdout + done.stderr
    return done.stdout + done.stderr


@pytest.fixture(scope="module")
def sources(tmp_path_factory):
    """A git URL of the files as they stand, and a wheel built through an sdist of them."""
    clone = tmp_path_factory.mktemp("clone")
    listed = ["git", "ls-files", "-z", "--cached", "--others", "--exclude-standard"]
    for name in subprocess.check_output(listed, cwd=CHECKOUT, text=True).split("\0"):
        if (CHECKOUT / name).is_file():
            (clone / name).parent.mkdir(parents=True, exist_ok=True)
            shutil.copy(CHECKOUT / name, clone / name)
    for step in (["init", "--quiet"], ["add", "--all"], ["commit", "--quiet", "--message", "Release"]):
        git(clone, *step)
    succeed(find_uv_bin(), "build", "--quiet", "--python", sys.executable, clone)
    return {"git": f"git+{clone.as_uri()}", "wheel": next(clone.glob("dist/*.whl")).as_uri()}


def install(installer, version, requirement):
    python, folder = find_python((version,))[0], Path("é nv").absolute()
    succeed(find_uv_bin(), "venv", "--quiet", "--python", python, folder, *["--seed"] * (installer == "pip"))
    if installer == "pip":
        succeed(folder / "bin/python", "-m", "pip", "install", "--quiet", "--no-compile", requirement)
    else:
        succeed(find_uv_bin(), "pip", "install", "--quiet", "--python", folder, requirement)
    return folder / "bin"


@pytest.mark.parametrize(
    ("installer", "source", "version"),
    [("uv", "wheel", "3.13"), ("pip", "git", "3.12")],
)
def test_the_demo_runs(sources, installer, source, version):
    programs = install(installer, version, f"vulnmark[report] @ {sources[source]}")
    done = run(programs / "vulnmark", "demo")
    said = done.stdout
    assert done.returncode == 0, said + done.stderr
    for row in ("baseline:reference .* 3/3 ", "baseline:noop .* 0/3 ", "baseline:always-safe .* 50.0% "):
        assert re.search(row, said)
    assert len((done.stderr + said).splitlines()) <= 40
    assert said.splitlines()[-1].endswith("demo --model openai:gpt-5.5 --max-cost 10")
    assert "baseline:bandit" in Path("vulnmark-demo/report.html").read_text()


def test_a_plain_install_works_and_names_each_missing_extra(sources):
    programs = install("pip", "3.11", f"vulnmark @ {sources['wheel']}")
    with ProviderServer(lambda seen: "Vulnerability: None") as server:
        said = succeed(programs / "secure-code-bench", "demo", "--model", "acme/model", env=server.env)
        assert len(server.requests) == 3 + 6
    assert re.search("acme/model .* 0/3 ", said)
    assert "pip install '.[report]'" in said
    assert "pip install '.[report]'" in run(programs / "vulnmark", "charts", "vulnmark-demo/results").stderr
    cluster = run(programs / "vulnmark", "repair", "build", "--cluster", "tcp://127.0.0.1:9")
    assert "pip install '.[cluster]'" in cluster.stderr
    succeed(programs / "vulnmark", "run", "examples/basic.yml", "-m", "baseline:always-safe")
    assert Path("results/basic.jsonl").stat().st_size
    assert len(succeed(programs / "vulnmark", "repair", "list").split("CVE-")) > 30
