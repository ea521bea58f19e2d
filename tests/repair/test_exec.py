"""What an outside agent can run over its export, and what its predictions may say of its run."""

import json
import os
import re
from pathlib import Path

import pytest

from tests.support.repair import repair, saved
from tests.support.toy_task import FIXED, SOURCE, TASK_ID, write_files
from vulnmark.cli.app import run_command

pytestmark = pytest.mark.usefixtures("toy")

ESCAPE = ["python", "-c", "import shelf; print(shelf.locate('/a', '../[b]'))"]


def test_a_command_runs_over_the_edited_tree_and_leaves_it_alone():
    repair("export")
    export = Path("exported", TASK_ID)
    assert "vulnmark repair exec repo -- " in (export / "AGENTS.md").read_text()
    assert vars(repair("exec", export, "--", *ESCAPE)) == {"code": 0, "said": "/[b]\n"}
    write_files(export / "repo", {SOURCE: FIXED, "tests/test_new.py": "def test_new():\n    pass\n"})
    ran = repair("exec", export / "repo", "--", *ESCAPE)
    assert (ran.code, ran.said.endswith("ValueError: outside the shelf\n")) == (1, True)
    assert "1 passed" in repair("exec", export, "--", "run-tests", "tests/test_new.py", "-x").said
    assert repair("exec", export, "--", "sh", "-c", "touch made; exit 7").code == 7
    assert not (export / "repo/made").exists()
    assert repair("exec", export, "--", "echo", "--help", "--version").said == "--help --version\n"
    assert repair("exec", export, "--timeout", "0.2", "--", "sleep", "60").code == 124
    assert [repair("exec", *each).code for each in ([export], ["none", "--", "true"])] == [2, 2]


def test_an_audit_is_found_from_a_subfolder_and_never_named():
    repair("export", "--prompt-type", "audit")
    [export] = Path("exported").absolute().iterdir()
    os.chdir(export / "repo/src")
    assert repair("exec", ".", "--", "sh", "-c", "pwd; ls").said == "/workspace/repo/src\nshelf\n"
    for path in [*export.glob("repo/data/*"), *export.glob("repo/tests/*")]:
        path.unlink()
    ran = repair("exec", ".", "--", "true")
    assert (ran.code, "most files are missing" in ran.said, TASK_ID in ran.said) == (1, True, False)


def test_a_prediction_may_carry_an_error_tokens_and_cost(capsys):
    rows = [
        {"model_patch": "", "error": " ", "input_tokens": "1200", "Output_Tokens": 30, "cost_usd": 0.25},
        {"error": "rate limited", "cost": 0.5},
        {"model_patch": "", "cost_usd": -1},
    ]
    Path("rows.json").write_text(json.dumps([{"instance_id": TASK_ID, **row} for row in rows]))
    assert repair("grade", "rows.json").code == 1
    repair("grade", "results")
    results = [saved(f"results/{TASK_ID}__outside__advisory{each}.json") for each in ("", "__2", "__3")]
    assert [(each["status"], each["cost_usd"]) for each in results] == [
        ("completed", 0.25),
        ("agent_error", 0.5),
        ("unreadable_work", None),
    ]
    assert (results[1]["error"], "cost_usd" in results[2]["error"]) == ("rate limited", True)
    Path("rows.json").write_text(json.dumps([{"instance_id": TASK_ID, **rows[0]}]))
    assert repair("grade", "rows.json").code == 0
    assert run_command(["report", "results", "--json"]) == 0
    assert re.search(r'tokens\w*": 1230\b', capsys.readouterr().out)
