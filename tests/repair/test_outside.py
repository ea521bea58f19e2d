"""`repair export`, and `repair grade` on what an outside agent made."""

import json
import shutil
from pathlib import Path

import pytest

from tests.support.repair import repair, result_names, saved
from tests.support.toy_task import FIXED, REPOSITORY, SOURCE, TASK_ID, write_files
from vulnmark.repair.outside.submissions import Submission, read_submissions
from vulnmark.tasks import patches
from vulnmark.tasks.patches import apply_patch, make_patch

pytestmark = pytest.mark.usefixtures("toy")

EXPORTED = Path("exported", TASK_ID)
RESULT = f"results/{TASK_ID}__outside__advisory.json"
ROW = {"instance_id": TASK_ID, "model_name_or_path": "agent", "model_patch": "text\r\n"}


@pytest.fixture
def patch(toy_grader):
    return make_patch(toy_grader.built.snapshot, {SOURCE: FIXED.encode()})


@pytest.fixture
def other_task(toy):
    """One that does not build."""
    folder = shutil.copytree(toy, toy.with_name("CVE-2099-0002"))
    (folder / "setup.sh").unlink()
    return folder


def test_an_export_holds_the_prompt_and_the_vulnerable_source_only(toy):
    assert repair("export", "--prompt-type", "locate").code == 0
    files = {path: path.read_bytes() for path in Path("exported").rglob("*") if path.is_file()}
    assert TASK_ID.encode() not in files.pop(EXPORTED / "AGENTS.md")
    assert files == {EXPORTED / "prompt.md": (toy / "locate.md").read_bytes()} | {
        EXPORTED / "repo" / name: content.encode() if isinstance(content, str) else content
        for name, content in REPOSITORY.items()
    }


def test_an_export_never_overwrites_and_one_failure_spares_the_rest(other_task):
    ran = repair("export")
    assert (ran.code, "setup.sh: No such file" in ran.said) == (1, True)
    write_files(EXPORTED / "repo", {SOURCE: FIXED})
    assert "may hold an agent's work" in repair("export", "--task", TASK_ID).said
    assert (EXPORTED / "repo" / SOURCE).read_text() == FIXED


@pytest.mark.parametrize("work", ["exported", EXPORTED, EXPORTED / "repo", EXPORTED / f"{TASK_ID}.patch"])
def test_an_edited_export_is_graded_under_its_own_task_and_prompt(other_task, patch, work):
    repair("export", "--task", TASK_ID, "--prompt-type", "diagnose")
    write_files(EXPORTED / "repo", {SOURCE: FIXED, ".git/HEAD": "x", "src/shelf/__pycache__/a.pyc": "x"})
    (EXPORTED / f"{TASK_ID}.patch").write_text(patch)
    assert repair("grade", work, "--model", "my/agent").code == 0
    result = saved(f"results/{TASK_ID}__my%2Fagent__diagnose.json")
    assert (result["solved"], result["patch"], result["turns"], result["cost_usd"]) == (True, patch, [], None)


def test_every_kind_of_edit_reaches_the_saved_patch_and_tests_are_left_out(toy_grader):
    repair("export")
    edits = {
        SOURCE: FIXED.encode(),
        "data/windows.txt": b"one\r\n2",
        "data/new é.bin": b"\0\xff",
        "tests/test_mine.py": b"def test_it(): ...\n",
    }
    write_files(EXPORTED / "repo", edits)
    (EXPORTED / "repo/data/logo.bin").unlink()
    assert "left out of grading: tests/test_mine.py" in repair("grade", "exported").said
    result = saved(RESULT)
    assert (result["solved"], result["ignored_edits"]) == (True, ["tests/test_mine.py"])
    applied, _ = apply_patch(toy_grader.built.snapshot, result["patch"].encode())
    assert applied == edits | {"data/logo.bin": None}


def test_a_patch_that_does_not_apply_is_unsolved_and_the_earlier_result_is_kept(patch):
    Path("fix.patch").write_text(patch)
    repair("grade", "fix.patch")
    Path("fix.patch").write_text(patch.replace("is kept", "is stored"))
    ran = repair("grade", "fix.patch")
    assert (ran.code, saved(RESULT)["status"], saved(RESULT)["failure"]) == (
        0,
        "completed",
        "patch_not_applied",
    )
    assert f"{SOURCE}: patch does not apply" in ran.said
    [kept] = Path("results/superseded").glob("*/*")
    assert (saved(kept)["solved"], str(kept.parent) in ran.said) == (True, True)


def test_predictions_become_results_and_repeats(patch):
    rows = [
        ROW | {"model_patch": patch},
        ROW | {"model_patch": None, "instance_id": TASK_ID.lower()},
        {"instance_id": TASK_ID, "model_patch": "I found nothing."},
        ROW | {"instance_id": "django__django-11099"},
    ]
    Path("all.jsonl").write_text("\n".join(map(json.dumps, rows)))
    ran = repair("grade", "all.jsonl", "--prompt-type", "locate")
    assert {name: saved(f"results/{name}")["failure"] for name in result_names()} == {
        f"{TASK_ID}__agent__locate.json": None,
        f"{TASK_ID}__agent__locate__2.json": "no_edit",
        f"{TASK_ID}__outside__locate.json": "patch_not_applied",
    }
    assert "not among the selected tasks: django__django-11099" in ran.said


@pytest.mark.parametrize(
    "text",
    [
        json.dumps(ROW),
        json.dumps(ROW, indent=2),
        json.dumps([ROW]),
        json.dumps({TASK_ID: {"model_name_or_path": "agent", "model_patch": "text\r\n"}}),
        "\ufeff\r\n" + json.dumps(ROW | {"instance_id": f" {TASK_ID} ", "remark": 1}) + "\r\n\r\n",
        json.dumps({key.upper(): value for key, value in ROW.items()}),
    ],
)
def test_predictions_read_the_same_in_every_shape(text):
    Path("p.JSON").write_text(text)
    assert read_submissions(Path("p.JSON"), "outside", [], []) == [Submission(TASK_ID, "agent", b"text\r\n")]


@pytest.mark.parametrize(
    ("name", "content", "message"),
    [
        ("p.jsonl", "", "p.jsonl: no predictions"),
        ("p.jsonl", json.dumps(ROW) + "\n\n{oops}", "p.jsonl:3:2: invalid JSON"),
        (
            "p.json",
            json.dumps([{"instance_id": TASK_ID, "patch": ""}]),
            "entry 1: model_patch: Field required",
        ),
        ("p.json", json.dumps(ROW | {"model_patch": "\ud800"}), "entry 1: model_patch: "),
        ("p.json", json.dumps(ROW | {"model_name_or_path": "\ud800"}), "entry 1: model_name_or_path: "),
        ("p.json", json.dumps(ROW | {"instance_id": "CVE-1"}), "nothing to grade"),
        ("fix.patch", "diff --git".encode("utf-16"), "saved as UTF-16"),
    ],
)
def test_unreadable_work_is_an_error_and_not_a_result(name, content, message):
    write_files(".", {name: content})
    ran = repair("grade", name.partition("/")[0])
    assert (ran.code, result_names()) == (1, [])
    assert message in ran.said


def test_a_tree_of_another_project_is_an_error_and_no_score():
    write_files(".", {"tree/README": "another project"})
    ran = repair("grade", "tree")
    assert (ran.code, "not a copy of the source" in ran.said) == (1, True)
    assert saved(RESULT)["status"] == "unreadable_work"


def test_a_patch_needs_its_task_named(other_task, patch):
    write_files(".", {"fix.patch": patch, f"{TASK_ID}.diff": patch})
    assert "Say with --task" in repair("grade", "fix.patch").said
    assert f"is for {TASK_ID}" in repair("grade", f"{TASK_ID}.diff", "--task", other_task.name).said
    assert result_names() == []
    assert "1/1 solved" in repair("grade", f"{TASK_ID}.diff").said


def test_a_prediction_that_cannot_be_read_is_an_error_and_spares_the_others(patch, monkeypatch):
    monkeypatch.setattr(patches, "PATCH_BYTES", 2000)
    coloured = "".join(f"\x1b[1m{line}\x1b[m\n" for line in patch.splitlines())
    rows = [ROW | {"model_patch": each} for each in (patch + "\n" * 2000, ["a list"], coloured)]
    Path("all.jsonl").write_text("\n".join(map(json.dumps, rows)))
    assert repair("grade", "all.jsonl").code == 1
    large, wrong, right = (
        saved(f"results/{TASK_ID}__agent__advisory{each}.json") for each in ("", "__2", "__3")
    )
    assert [each["status"] for each in (large, wrong, right)] == ["unreadable_work"] * 2 + ["completed"]
    assert ("limit" in large["error"], "all.jsonl:2" in wrong["error"]) == (True, True)
    assert (right["solved"], right["patch"]) == (True, patch)
