"""Which tasks a command is for, and what results say of them."""

import hashlib
import json
import shutil
from dataclasses import replace
from pathlib import Path
from types import SimpleNamespace

import pytest

import vulnmark
from tests.support.repair import edit_json, repair, result_names, saved
from tests.support.toy_task import TASK_ID, write_files
from vulnmark.api.experiments.file import ExperimentFile
from vulnmark.api.experiments.plan import Experiment
from vulnmark.errors import VulnmarkError
from vulnmark.files import bundled
from vulnmark.repair.outside.grading import plan_grading
from vulnmark.sandbox.contract import BuildError
from vulnmark.tasks.ecosystems.registry import ECOSYSTEMS
from vulnmark.tasks.sets import HARD_LINES, Selection, read_set, why_hard
from vulnmark.tasks.task import load_task, select_tasks

CORE, HARD, ALL = (read_set(bundled("tasks"), name)[1] for name in ("core", "hard", "all"))
H11 = "CVE-2025-43859"


def listed(*flags):
    return [task["id"].upper() for task in json.loads(repair("list", "--json", *flags).said)]


def own_task(folder, task_id, **meta):
    repo = {"url": "https://example.invalid/a.git", "vulnerable_sha": "a", "fixed_sha": "b"}
    write_files(folder, {f"{task_id}/meta.json": json.dumps({"format_version": 1, "repo": repo, **meta})})


def test_core_never_changes():
    assert len(CORE) == 32
    assert hashlib.sha256(" ".join(CORE).encode()).hexdigest()[:16] == "0b193af1262e7ff6"


def test_the_lists_name_real_tasks_and_follow_the_rule():
    tasks = {task.id.upper(): task for task in select_tasks(bundled("tasks"))}
    assert {*CORE, *HARD} <= set(ALL) == tasks.keys(), "run `make sets`"
    assert {name for name, task in tasks.items() if why_hard(task.meta, 0, 0)} <= set(HARD), "run `make sets`"


@pytest.mark.parametrize(
    ("fields", "functions", "lines", "reasons"),
    [
        ({"published": "2026-07-01"}, 1, 1, ["new"]),
        ({"published": "2026-06-30"}, 1, 500, []),
        ({}, 9, HARD_LINES - 1, []),
        ({}, 2, HARD_LINES, ["large"]),
        ({"follow_ups": "CVE-2"}, 1, 1, ["chain"]),
    ],
)
def test_the_rule_for_hard(fields, functions, lines, reasons):
    own_task("tasks", "A", **fields)
    assert why_hard(load_task(Path("tasks/A")).meta, functions, lines) == reasons


def test_the_default_is_core_also_in_a_clone_that_has_more():
    assert listed() == CORE
    shutil.copytree(
        bundled("tasks"), "tasks", ignore=shutil.ignore_patterns("fixes", "*.py", "*.lock", "*.md")
    )
    own_task("tasks", "NEWER")
    assert listed() == listed("--tasks-dir", "tasks") == CORE
    assert listed("--task", "newer") == ["NEWER"]


def test_own_tasks_are_the_default_and_hide_no_others():
    own_task("tasks", "A")
    own_task("more", "B", language="JavaScript", ghsa_id="GHSA-2222-2222-2222")
    both = ["--tasks-dir", "tasks", "--tasks-dir", "more"]
    assert listed() == ["A"]
    assert listed(*both) == ["A", "B"]
    assert (
        listed(*both, "--language", "javascript") == listed(*both, "--task", "ghsa-2222-2222-2222") == ["B"]
    )
    assert sorted(listed("--set", "hard")) == sorted(HARD)
    assert set(listed("--set", "all")) == {"A", *ALL}
    assert listed("--task", "GHSA-2m57-hf25-phgg", H11, "CVE-2024-4340") == ["CVE-2024-4340", H11]


def test_an_alias_of_two_tasks_is_refused():
    own_task("tasks", "A", cve_id="CVE-1")
    own_task("tasks", "B", cve_id="CVE-1")
    assert "CVE-1 could be any of: A, B" in repair("list", "--task", "CVE-1").said


def test_a_list_is_read_however_it_was_saved():
    Path("hard.txt").write_bytes(b"\xef\xbb\xbf\r\n Version : 2 \r\n\r\ncve-1  # why\r\nCVE-1\r\n")
    task_set, members = read_set(Path(), "hard")
    assert (str(task_set), members) == ("hard v2", ["CVE-1"])
    Path("hard.txt").write_text("CVE-1\n")
    with pytest.raises(VulnmarkError, match=r"hard\.txt: the list must start"):
        read_set(Path(), "hard")


def test_an_experiment_chooses_a_set_and_a_mistake_has_its_line():
    def tasks(keys):
        Path("e.yml").write_text(f"contestants: [baseline:noop]\nrepair:\n  max_turns: 2\n  {keys}\n")
        return Experiment(ExperimentFile(Path("e.yml")), Path("results"), None, ()).tasks

    assert tasks("set: Hard\n  languages: [python]") == vulnmark.list_tasks(set="hard", language="python")
    with pytest.raises(VulnmarkError, match=r"e\.yml:4: set"):
        tasks("set: harder")


def test_predictions_beyond_the_default_are_graded_and_leave_the_default_tasks_alone():
    own_task("tasks", "A")
    Path("p.jsonl").write_text(json.dumps({"instance_id": H11, "model_patch": ""}))
    plan = plan_grading(Path("p.jsonl"), Selection(), "m", None, Path("results"))
    assert ([each.task.id for each in plan.to_grade], plan.missing) == ([H11], [])
    plan = plan_grading(Path("p.jsonl"), Selection(task_set="core"), "m", None, Path("results"))
    assert len(plan.missing) == 31


def test_a_language_with_no_runtime_stops_the_run_before_any_call(toy, provider, monkeypatch):
    def find(versions):
        raise BuildError("needs Node")

    def recipe_for(task, source):
        recipe = python.builds.recipe_for(load_task(toy), source)
        return replace(recipe, runtime=replace(recipe.runtime, find=find))

    python, server = ECOSYSTEMS["python"], provider(lambda seen: "Done.")
    monkeypatch.setitem(
        ECOSYSTEMS, "javascript", replace(python, builds=SimpleNamespace(recipe_for=recipe_for))
    )
    edit_json(
        shutil.copytree(toy, toy.with_name("JS")) / "meta.json", format_version=1, language="javascript"
    )
    ran = repair("benchmark", "-m", "acme/model", "--sandbox", "bubblewrap")
    assert (ran.code, server.requests) == (1, [])
    assert "needs Node" in ran.said and "add --language python" in ran.said


def test_results_reports_and_comparisons_name_the_set_and_split_by_language(toy):
    write_files("tasks", {f"{name}.txt": f"version: 3\n{TASK_ID}\n" for name in ("core", "hard", "all")})
    repair("benchmark", "-m", "baseline:reference", "--set", "hard")
    first = Path("results", result_names()[0])
    assert saved(first)["planned"]["task_set"] == {"name": "hard", "version": 3, "size": 1}
    assert saved(first)["task"]["language"] == "python"
    assert "Languages" not in vulnmark.make_report().text()
    edit_json(first, task={"language": "javascript"})
    vulnmark.make_report(share="public")
    for folder in ("results", "public"):
        report = vulnmark.make_report(folder, csv="out.csv")
        assert "hard v3 (1 task)" in report.text()
        rates = json.loads(report.json())["repair"]["by_language"]
        assert {name: each["baseline:reference"]["total"] for name, each in rates.items()} == {
            "javascript": 1,
            "python": 2,
        }
        assert "by_language,baseline:reference,true,javascript" in Path("out.csv").read_text()
    assert (
        "Task set of the new repair results: hard v3" in vulnmark.compare_results("results", "public").text()
    )
