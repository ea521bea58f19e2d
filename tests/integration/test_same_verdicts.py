"""A git task and the three real tasks give the same verdicts in every sandbox."""

import json
import shutil
import subprocess
from pathlib import Path

import pytest

from tests.support.cli import vulnmark
from tests.support.toy_task import TASK_FILES, TASK_ID, make_toy_task
from vulnmark.api.demo import DEMO_TASKS
from vulnmark.files import bundled

pytestmark = pytest.mark.integration

BASELINES = ("--model", "baseline:reference", "baseline:noop", "--prompt-type", "advisory")
DOCKERFILE = """FROM cve-bench/base
RUN echo from-the-image >/usr/local/share/marker
ENV SHELF_SETTING=on
COPY . /task
RUN bash /task/setup.sh && cp /task/advisory.md /usr/local/share/ && test ! -e /task/test_security.py
"""
NEEDS_THE_IMAGE = """

def test_the_image_is_there_without_the_task():
    import os

    assert open("/usr/local/share/marker").read() == "from-the-image\\n"
    assert os.environ["SHELF_SETTING"] == "on"
    assert not any(map(os.path.exists, [".git", "/usr/local/share/advisory.md", "/root/.cache"]))
"""


def verdicts(folder="results"):
    results = [json.loads(path.read_text()) for path in Path(folder).glob("*.json")]
    return {(each["cve_id"], each["model_id"], each["status"], each["solved"]) for each in results}


def expected(*task_ids):
    solves = {"baseline:reference": True, "baseline:noop": False}
    return {(task, model, "completed", solved) for task in task_ids for model, solved in solves.items()}


@pytest.mark.parametrize("sandbox", ["bubblewrap", "docker"])
def test_the_reference_fix_is_solved_and_no_change_is_not(sandbox):
    make_toy_task("tasks")
    for task in DEMO_TASKS:
        shutil.copytree(bundled("tasks") / task, f"tasks/{task}")
    done = vulnmark("repair", "benchmark", *BASELINES, "--sandbox", sandbox)
    assert verdicts() == expected(TASK_ID, *DEMO_TASKS), done.stderr
    results = [json.loads(path.read_text()) for path in Path("results").glob("*.json")]
    ways = {(each["sandbox"], each["graded_by"]) for each in results}
    assert ways == {(sandbox, "probe"), (sandbox, "tests")}


def test_a_task_with_a_dockerfile_goes_to_docker_and_spares_the_others():
    hidden = TASK_FILES["test_security.py"] + NEEDS_THE_IMAGE
    make_toy_task("tasks", "CVE-2099-0002", {"Dockerfile": DOCKERFILE, "test_security.py": hidden})
    make_toy_task("tasks")

    refused = vulnmark("repair", "build", "--sandbox", "bubblewrap")
    assert refused.returncode == 1
    assert "CVE-2099-0002: has a Dockerfile, so it needs Docker" in refused.stderr
    assert "1 of 2 task(s) ready" in refused.stdout

    done = vulnmark("repair", "benchmark", *BASELINES)
    assert verdicts() == expected(TASK_ID, "CVE-2099-0002"), done.stderr
    images = subprocess.check_output(["docker", "images", "--format", "{{.Repository}}"], text=True)
    assert {"cve-bench/base", "cve-bench/cve-2099-0002"} <= set(images.split())


def test_docker_with_skip_base_needs_a_base():
    make_toy_task("tasks")
    done = vulnmark("repair", "build", "--sandbox", "docker", "--skip-base", "--base-image", "local/absent")
    assert done.returncode == 1
    assert "there is no base image made from local/absent" in done.stderr
