import asyncio
import json
import shutil
import subprocess
import sys
from difflib import unified_diff
from functools import partial
from pathlib import Path

import pytest

import vulnmark
from tests.support.review import Scripted, suite_of
from tests.support.toy_task import FIXED, SOURCE, TASK_ID, VULNERABLE, make_toy_task
from vulnmark.cli.app import run_command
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
    assert [name for name in vulnmark.__all__ if name.removesuffix("_async") not in docs] == []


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


@pytest.mark.integration
def test_the_example_of_both_tracks_inside_a_running_loop():
    said = ["baseline:reference solved 1 of 1", "lazy solved 0 of 1", "Wrote report.md"]
    assert run_example("both_tracks") == said
    tracks = {(each.track, each.model) for each in vulnmark.load_results("results")}
    assert tracks >= {("review", "lazy"), ("review", "baseline:bandit"), ("repair", "lazy")}


def test_an_own_model_repairs_with_the_tools_from_inside_a_running_loop(toy):
    class Mender:
        async def generate(self, request):
            if isinstance(request.messages[-1], vulnmark.ToolResults):
                return vulnmark.Reply(text="Done.", call=vulnmark.Call(cost_usd=0.5))
            arguments = json.dumps({"path": SOURCE, "content": FIXED})
            edit = vulnmark.ToolCall(id="1", name="create_file", arguments=arguments)
            return vulnmark.Reply(tool_calls=[edit], call=vulnmark.Call(cost_usd=0.25))

    async def in_a_notebook():
        return vulnmark.run_repair(own_models={"mine": Mender()}, prompt_types="locate")

    ran = asyncio.run(in_a_notebook())
    assert (ran.tallies["mine"].passed, ran.spent_usd, ran.failures) == (1, 0.75, [])


REFUSED = [
    ("temperature", -5),
    ("temperature", float("nan")),
    ("max_tokens", 0),
    ("timeout", 0),
    ("retries", -1),
    ("repeats", 0),
    ("max_cost", -1),
    ("provider_concurrency", "many"),
]


@pytest.mark.parametrize(("keyword", "value"), REFUSED)
def test_the_command_line_and_the_api_refuse_alike_on_both_tracks(keyword, value, capsys):
    suite, flag = bundled("examples") / "basic.yml", f"--{keyword.replace('_', '-')}"
    for call, command in (
        (partial(vulnmark.run_suite, suite, "baseline:bandit"), ["run", str(suite), "-m", "baseline:bandit"]),
        (partial(vulnmark.run_repair, "baseline:noop"), ["repair", "benchmark", "-m", "baseline:noop"]),
    ):
        with pytest.raises(vulnmark.VulnmarkError, match=f"{flag} takes"):
            call(**{keyword: value})
        assert run_command([*command, f"{flag}={value}"]) == 2
        assert f"{flag} takes" in capsys.readouterr().err
    assert not Path("results").exists()


@pytest.mark.parametrize(
    ("call", "message"),
    [
        (lambda: vulnmark.grade_patch(TASK_ID, "", prompt_type="bogus"), "--prompt-type takes advisory"),
        (lambda: vulnmark.grade_patch(TASK_ID, "", model=" "), "needs a name"),
        (lambda: vulnmark.run_repair("baseline:noop", sandbox="none"), "--sandbox takes"),
        (lambda: vulnmark.run_suite("examples/basic.yml", ""), "cannot be empty"),
        (lambda: vulnmark.run_suite("examples/basic.yml", "a/b", maxcost=1), "Did you mean max_cost"),
        (lambda: vulnmark.list_tasks(published_after="last week"), "YYYY-MM-DD"),
    ],
)
def test_a_mistaken_argument_is_refused_by_name(call, message):
    with pytest.raises(vulnmark.VulnmarkError, match=message):
        call()


def test_an_effort_in_another_letter_case_asks_nothing_again():
    model = Scripted()
    for effort in ("high", " High"):
        vulnmark.run_suite(suite_of(2), own_models={"mine": model}, reasoning_effort=effort)
    assert len(model.prompts) == 2


def test_no_workers_act_as_one_on_both_tracks(toy):
    assert len(vulnmark.run_suite(suite_of(2), "baseline:always-safe", workers=0)) == 2
    ran = vulnmark.run_repair("baseline:noop", prompt_types="locate", workers=0)
    assert ran.tallies["baseline:noop"].completed == 1
