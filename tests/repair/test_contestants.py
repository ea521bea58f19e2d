"""Contestants, gates and missing work on the repair track."""

import io
import json
import shutil
import sys
from pathlib import Path

import pytest

from tests.support.provider_server import Failure
from tests.support.repair import RESULT, benchmark, repair, result_names, saved
from tests.support.toy_task import FIXED, FIXED_ENDING, SOURCE, TASK_ID, replace_last_line, scripted
from vulnmark.durable import replacing
from vulnmark.tasks.patches import make_patch

pytestmark = pytest.mark.usefixtures("toy")

mend = scripted([replace_last_line(FIXED_ENDING)])


def results():
    return [saved(Path("results", name)) for name in result_names()]


def test_one_model_at_two_efforts_has_two_results_and_each_resumes(provider):
    server = provider(lambda seen: mend(seen) if seen.body["reasoning"]["effort"] == "high" else "No.")
    for effort in ("high", "low", "high", "low"):
        benchmark("--reasoning-effort", effort)
    assert {each["contestant"]["reasoning_effort"]: each["solved"] for each in results()} == {
        "high": True,
        "low": False,
    }
    assert len(server.requests) == 3


def test_a_system_prompt_replaces_the_agents_and_a_new_name_costs_nothing(provider):
    server = provider(mend)
    Path("terse.md").write_text("Be terse.")
    for name in ("first", "terse"):
        benchmark("--system-prompt", "terse.md", "--name", name)
    assert ([seen.system for seen in server.requests], saved()["contestant"]["name"]) == (
        ["Be terse."] * 2,
        "terse",
    )


def test_the_gate_needs_the_rate_and_most_of_the_work(provider):
    server = provider(mend)
    assert benchmark("--fail-under", "1").code == 0
    assert "no new model call" in benchmark("--fail-under", "1").said
    assert benchmark("--fail-under", "0.5", model="baseline:noop").code == 1
    server.script = lambda seen: Failure(400)
    ran = benchmark("--fail-under", "0.8", "--repeats", "4")
    assert (ran.code, "1 of 4 done" in ran.said) == (1, True)


def test_baselines_run_on_a_budget_of_nothing():
    ran = benchmark("--max-cost", "0", model="baseline:reference")
    assert (ran.code, "1/1 solved" in ran.said) == (0, True)


def test_a_result_of_another_version_of_the_task_is_regraded_by_the_rerun(toy, provider):
    server = provider(scripted([replace_last_line(FIXED_ENDING.replace(' + "/"', ""))]))
    assert "0/1 solved" in benchmark().said
    hidden = toy / "test_security.py"
    hidden.write_text(hidden.read_text().replace(', "../shelf-2/secret"', ""))
    assert ("1/1 solved" in benchmark().said, saved()["solved"], len(server.requests)) == (True, True, 2)


def test_a_run_that_nobody_named_shows_its_cost_and_asks_on_a_terminal(provider, monkeypatch):
    server = provider(mend)
    monkeypatch.setenv("VULNMARK_MODELS", "openai:gpt-5.5")
    monkeypatch.setattr(sys, "stdin", io.StringIO("n\n"))
    sys.stdin.isatty = lambda: True
    ran = repair("benchmark")
    assert (ran.code, "at most 60 calls, about $" in ran.said, server.requests) == (1, True, [])


def test_a_killed_runs_partial_file_is_removed():
    benchmark(model="baseline:noop")
    path = Path("results", result_names()[0])
    with replacing(path) as file:
        file.write(path.read_bytes())
        [partial] = Path("results").glob(".*.partial")
    partial.touch()
    benchmark(model="baseline:noop")
    assert not partial.exists()


def predict(*patches):
    rows = [{"instance_id": TASK_ID, "model_name_or_path": "agent", "model_patch": each} for each in patches]
    Path("predictions.json").write_text(json.dumps(rows))
    return repair("grade", "predictions.json")


def test_a_missing_prediction_is_unsolved(toy, toy_grader):
    for other in ("CVE-2099-0002", "CVE-2099-0003"):
        shutil.copytree(toy, toy.with_name(other))
    ran = predict(make_patch(toy_grader.built.snapshot, {SOURCE: FIXED.encode()}))
    assert (ran.code, "1/3 solved" in ran.said) == (0, True)
    assert [each["failure"] for each in results()] == [None, "no_prediction", "no_prediction"]


def test_fewer_predictions_replace_all_the_earlier_repeats(toy_grader):
    patch = make_patch(toy_grader.built.snapshot, {SOURCE: FIXED.encode()})
    assert "2/3 solved" in predict("", patch, patch).said
    predict("")
    assert [each["solved"] for each in results()] == [False]


def test_outside_work_never_replaces_a_paid_attempt(provider):
    provider(mend)
    benchmark()
    before = RESULT.read_bytes()
    Path("empty.patch").touch()
    repair("grade", "empty.patch", "--model", "acme/model")
    assert (RESULT.read_bytes(), len(results())) == (before, 2)
