"""Drafting again, and the trees of fixes, lose nothing that the author wrote."""

from dataclasses import replace
from pathlib import Path

from tests.support.repair import edit_json, saved
from tests.support.toy_task import FIXED, SOURCE, write_files
from vulnmark.repair.authoring import fixes
from vulnmark.repair.authoring.folder import DraftFolder, work_folder
from vulnmark.tasks.task import load_task

TASK = Path("tasks/CVE-1")
REPO = {"url": "repo.bundle", "vulnerable_sha": "abc^", "fixed_sha": "abc"}


def drafted(scratch, text):
    Path(scratch).mkdir()
    folder = DraftFolder(TASK, Path(scratch))
    folder.offer_fields({"repo": REPO, "notes": text, "package": text, "rebuild": text})
    for name in ("advisory.md", "diagnose.md", "locate.md"):
        folder.offer_file(name, text)
    return folder


def test_only_what_is_untouched_is_replaced_even_if_it_is_edited_during_the_draft():
    drafted("first", "old").save()
    write_files(TASK, {"advisory.md": "mine"})
    edit_json(TASK / "meta.json", notes="mine")
    again = drafted("second", "new")
    write_files(TASK, {"diagnose.md": "mine"})
    edit_json(TASK / "meta.json", package="mine")
    again.save()
    assert [path.read_text() for path in sorted(TASK.glob("*.md"))] == ["mine", "mine", "new"]
    assert [saved(TASK / "meta.json")[name] for name in ("notes", "package", "rebuild")] == [
        "mine",
        "mine",
        "new",
    ]


def test_a_task_that_was_drafted_elsewhere_is_all_the_authors():
    drafted("first", "old").save()
    (work_folder(TASK) / "drafted.json").unlink()
    drafted("second", "new").save()
    assert ((TASK / "locate.md").read_text(), saved(TASK / "meta.json")["notes"]) == ("old", "old")


def test_a_tree_is_stored_when_it_changes_and_set_aside_when_its_source_does(toy, toy_grader):
    built, stored = replace(toy_grader.built, task=load_task(toy)), toy / "fixes/fair.json"
    fixes.make_trees(built)
    assert fixes.store_edited_trees(built) == []
    write_files(work_folder(toy) / "fair", {SOURCE: FIXED})
    assert fixes.store_edited_trees(built) == [stored]
    edit_json(stored, description="Mine.")
    assert fixes.store_edited_trees(built) == []
    write_files(work_folder(toy) / "fair", {SOURCE: FIXED + "# More.\n"})
    assert (fixes.store_edited_trees(built), saved(stored)["description"]) == ([stored], "Mine.")

    edit_json(toy / "meta.json", repo=REPO)
    moved = replace(built, task=load_task(toy))
    assert fixes.trees_of(moved.task) == []
    fixes.make_trees(moved)
    [kept] = work_folder(toy).glob(f"superseded/*/fair/{SOURCE}")
    assert kept.read_text().endswith("# More.\n")
