"""What `repair new` refuses. Whole drafts need the package index, and are among the integration tests."""

import shutil
from pathlib import Path

import pytest

from tests.support.repair import repair, saved
from tests.support.toy_task import FIXED, FIXED_ENDING, SOURCE, TASK_ID, make_repository, write_files


@pytest.mark.parametrize(
    ("arguments", "code", "message"),
    [
        ("--repo clone --fix-commit HEAD", 2, "Give the task an id"),
        ("../up --repo clone --fix-commit HEAD", 2, "Give the task an id"),
        ("CVE-1 --package shelf --vulnerable 1", 2, "Give --package, --vulnerable and --fixed"),
        ("CVE-1 --repo clone --fix-commit HEAD --fixed 2", 2, "Give --package"),
        ("CVE-1 --repo clone --fix-commit abc1234", 1, "no commit abc1234"),
        ("CVE-1 --repo clone --fix-commit HEAD^", 1, "with a parent"),
        ("CVE-1 --repo nowhere --fix-commit HEAD", 1, "no such folder"),
        ("CVE-1 --repo http://127.0.0.1:9/a.git --fix-commit main", 1, "Give the fix commit's hash"),
        ("CVE-1 --store-fix better --tree clone", 2, "fair, incomplete or raises"),
        ("CVE-1 --repo clone --fix-commit HEAD --osv none.json --results-dir out", 1, "none.json: No such"),
    ],
)
def test_a_mistake_is_named_and_leaves_no_folder(arguments, code, message):
    make_repository(Path("clone"))
    ran = repair("new", *arguments.split())
    assert (ran.code, list(Path().glob("tasks/*"))) == (code, [])
    assert message in ran.said


@pytest.mark.parametrize("tree", ["work", "work/repo"])
def test_a_fix_is_stored_as_its_own_lines_only(toy, toy_grader, tree):
    shutil.copytree(toy_grader.built.snapshot.root, "work/repo")
    Path("work/prompt.md").touch()
    store = ("new", TASK_ID, "--store-fix", "fair", "--tree", tree)
    assert "no source file differs" in repair(*store).said
    write_files("work/repo", {SOURCE: FIXED, "tests/test_mine.py": "x"})
    assert repair(*store).code == 0
    added = FIXED_ENDING.removesuffix("    return path\n")
    edits = [{"path": SOURCE, "start_line": 7, "end_line": 6, "content": added}]
    assert saved(toy / "fixes/fair.json")["edits"] == edits
