import shutil
import subprocess
import sys
from difflib import unified_diff
from pathlib import Path

import pytest

import vulnmark
from tests.support.toy_task import FIXED, SOURCE, TASK_ID, VULNERABLE, make_toy_task
from vulnmark.files import bundled


def run_example(name):
    shutil.copytree(bundled("examples"), "examples", ignore=shutil.ignore_patterns("*-code"))
    return subprocess.check_output([sys.executable, f"examples/api/{name}.py"], text=True).splitlines()


def test_every_public_name_exists_and_is_in_the_docs():
    promised = "Call Model ModelError Reply Request Result Usage VulnmarkError __version__"
    assert set(vulnmark.__all__) >= {*promised.split(), "grade_patch", "load_results", "run_suite"}
    assert all(hasattr(vulnmark, name) for name in vulnmark.__all__)
    assert not hasattr(vulnmark, "anything_else")
    docs = (Path(__file__).parents[1] / "docs/api.md").read_text()
    assert [name for name in vulnmark.__all__ if f"`{name.removesuffix('_async')}" not in docs] == []


def test_the_example_that_runs_a_suite():
    assert [line.partition(": ")[0] for line in run_example("run_suite")] == [
        "baseline:always-safe",
        "baseline:bandit",
    ]


def test_the_example_of_an_own_model():
    causes = [line.split()[-1] for line in run_example("own_model")]
    assert 0 < causes.count("passed") < len(causes)


@pytest.mark.integration
def test_the_example_that_grades_a_patch():
    assert run_example("grade_patch") == ["False wrong_file results/CVE-2025-43859__my-agent__advisory.json"]


def test_an_error_of_an_own_model_is_no_wrong_answer_and_is_asked_again():
    class DownAtFirst:
        is_up = False

        async def generate(self, request):
            if not self.is_up:
                raise vulnmark.ModelError("down")
            call = vulnmark.Call(cost_usd=0.25, usage=vulnmark.Usage(input_tokens=3))
            return vulnmark.Reply(text="Vulnerability: None", call=call)

    model, suite = DownAtFirst(), bundled("examples") / "basic.yml"
    first = vulnmark.run_suite(suite, own_models={"mine": model})
    assert {(each.status, each.passed) for each in first} == {("model_error", None)}
    model.is_up = True
    second = vulnmark.run_suite(suite, own_models={"mine": model})
    assert {(each.status, each.cost_usd) for each in second} == {("completed", 0.25)}
    assert len(second) == len(first)


def test_a_patch_is_graded_into_an_ordinary_result():
    make_toy_task("tasks")
    lines = (VULNERABLE.splitlines(True), FIXED.splitlines(True))
    result = vulnmark.grade_patch(TASK_ID, "".join(unified_diff(*lines, f"a/{SOURCE}", f"b/{SOURCE}")))
    assert (result.track, result.id, result.group, result.passed) == ("repair", TASK_ID, "advisory", True)
    assert vulnmark.load_results("results") == [result]


def test_bad_input_raises_one_kind_of_error():
    for call in (
        lambda: vulnmark.run_suite("missing.yml", "baseline:bandit"),
        lambda: vulnmark.grade_patch("CVE-0000-0000", ""),
        lambda: vulnmark.load_results("missing"),
    ):
        with pytest.raises(vulnmark.VulnmarkError):
            call()
