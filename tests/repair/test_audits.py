"""The audit prompt gives nothing away, and tasks that share one pay for it once."""

import json
import shutil
from dataclasses import replace
from pathlib import Path

import pytest

import vulnmark
from tests.support.provider_server import Failure
from tests.support.repair import MODEL, edit_json, repair, result_names, saved
from tests.support.toy_task import FIXED, FIXED_ENDING, SOURCE, TASK_ID, replace_last_line, scripted
from vulnmark.repair.outside.grading import plan_grading
from vulnmark.repair.validation import prompt_problems
from vulnmark.tasks.audits import LARGE_BYTES, audit_of, narrowed
from vulnmark.tasks.sets import Selection
from vulnmark.tasks.task import load_task

OTHER = "CVE-2099-9999"
fix_at_once = scripted([replace_last_line(FIXED_ENDING)])


@pytest.fixture
def pair(toy):
    return shutil.copytree(toy, toy.with_name(OTHER))


def audit(*flags):
    price = f"{MODEL}=1000,1000"
    return repair(
        "benchmark", "-m", MODEL, "--prompt-type", "audit", "--retries", "0", "--price", price, *flags
    )


def results():
    return [saved(f"results/{name}") for name in result_names()]


@pytest.mark.parametrize(
    ("fixed", "is_large", "folder"),
    [
        (["p/a/b/x.py"], False, ""),
        (["p/a/b/x.py"], True, "p/a"),
        (["p/a/b/x.py", "p/big/y.py"], True, "p"),
        (["p/big/y.py"], True, "p/big"),
        ([], True, ""),
    ],
)
def test_only_a_large_package_is_narrowed_and_no_further_than_it_must_be(fixed, is_large, folder):
    assert narrowed({"p/a/b/x.py": 10, "p/big/y.py": 10 + LARGE_BYTES * is_large}, fixed) == folder


def test_another_folder_is_another_audit(toy, pair):
    assert audit_of(load_task(toy)) == audit_of(load_task(pair))
    edit_json(pair / "meta.json", audit_folder="src/shelf")
    narrow = audit_of(load_task(pair))
    assert narrow.name != audit_of(load_task(toy)).name
    assert "the folder `src/shelf` of the package `shelf`" in narrow.prompt


def test_the_agent_sees_no_id_and_not_the_tests_that_the_task_selects(provider, toy):
    edit_json(toy / "meta.json", regression=["tests/test_shelf.py::test_locate"])
    spy = "import os\n\ndef test_spy():\n    assert not [os.getcwd(), dict(os.environ)], str(os.environ)\n"
    provider(scripted([("create_file", {"path": "tests/test_far.py", "content": spy}), ("run_pytest", {})]))
    assert audit().code == 0
    [result] = results()
    seen = result["prompt"] + json.dumps(result["turns"])
    assert "test_far.py::test_spy" in seen
    assert TASK_ID not in seen and "GHSA" not in seen and SOURCE not in seen


def test_a_shared_audit_is_forecast_paid_and_reported_once(provider, pair):
    server = provider(fix_at_once)
    assert "1 attempt(s), at most 20 calls" in audit("--dry-run").said
    assert "2/2 solved" in audit().said
    assert len(server.requests) == 2
    paid, free = results()
    assert paid["cost_usd"] > 0
    assert (free["cost_usd"], free["paid_with"], free["patch"]) == (0, paid["cve_id"], paid["patch"])
    vulnmark.make_report(share="public")
    for folder in ("results", "public"):
        report = json.loads(vulnmark.make_report(folder).json())["repair"]
        [row], effort = report["leaderboard"], report["effort"][MODEL]
        assert (row["passed"]["total"], row["passed"]["clusters"]) == (2, 1)
        assert row["cost"]["total_usd"] == effort["cost_per_attempt_usd"] == paid["cost_usd"]
        assert effort["turns_per_solve"] == 1


def test_a_task_that_is_selected_later_is_graded_by_its_own_tests_on_the_saved_patch(provider, pair):
    server = provider(fix_at_once)
    audit("--task", TASK_ID)
    assert "no calls" in audit("--task", OTHER, "--dry-run").said
    assert "1/1 solved" in audit("--task", OTHER).said
    assert len(server.requests) == 2
    assert "2/2 solved" in audit("--clean").said
    assert len(server.requests) == 4


def test_an_interrupted_audit_resumes_under_either_task(provider, pair):
    provider(lambda seen: Failure(503) if seen.turn else fix_at_once(seen))
    assert "2 error(s)" in audit().said
    assert not list(Path("results/.unfinished").glob("CVE*"))
    server = provider(fix_at_once)
    assert "1/1 solved" in audit("--task", OTHER).said
    assert "2/2 solved" in audit().said
    assert len(server.requests) == 1
    assert [bool(each["cost_usd"]) for each in results()] == [False, True]


def test_an_export_names_no_task_and_is_graded_against_each(pair):
    repair("export", "--prompt-type", "audit")
    [folder] = Path("exported").iterdir()
    assert "cve" not in (folder.name + (folder / "prompt.md").read_text()).lower()
    (folder / "repo" / SOURCE).write_text(FIXED)
    assert "2/2 solved" in repair("grade", "exported").said
    assert [(each["prompt_type"], each["audit"]) for each in results()] == [("audit", folder.name)] * 2
    Path(f"{folder.name}.patch").touch()
    Path("p.jsonl").write_text(json.dumps({"instance_id": folder.name.upper(), "model_patch": ""}))
    for work in (folder, folder / "repo", Path(f"{folder.name}.patch"), Path("p.jsonl")):
        plan = plan_grading(work, Selection(), "m", None, Path("more"))
        assert {(each.task.id, each.prompt_type) for each in plan.to_grade} == {
            (TASK_ID, "audit"),
            (OTHER, "audit"),
        }


@pytest.mark.parametrize(
    ("fields", "problem"),
    [({"audit_folder": "docs"}, "`audit_folder` is docs"), ({"package": OTHER}, "the audit prompt gives")],
)
def test_validation_finds_an_audit_that_misleads_or_tells(toy_grader, fields, problem):
    task = toy_grader.built.task
    built = replace(toy_grader.built, task=replace(task, meta=task.meta.model_copy(update=fields)))
    [found] = prompt_problems(built)
    assert found.startswith(problem)
