"""What the README promises of the corpus, as far as it shows without a build."""

from pathlib import Path

from vulnmark.files import bundled
from vulnmark.tasks.task import select_tasks

TASKS = select_tasks(bundled("tasks"))


def test_it_is_wide_and_recent():
    assert len(TASKS) >= 30
    assert len({task.package for task in TASKS}) >= 15
    assert len({cwe for task in TASKS for cwe in task.meta.cwe}) >= 12
    assert sum(task.meta.published.year >= 2026 for task in TASKS) * 2 >= len(TASKS)


def test_each_task_has_its_evidence_and_its_row_in_the_docs():
    docs = (Path(__file__).parents[2] / "docs/corpus.md").read_text()
    for task in TASKS:
        assert task.meta.security_tests.origin and task.meta.review, task.id
        assert all(task.stored_fixes(kind) for kind in ("fair", "incomplete", "raises")), task.id
        is_python = task.meta.language == "python"
        lock, mark = ("build.lock", b"--hash=sha256:") if is_python else ("npm.lock", b'"packages"')
        assert mark in task.files[lock] and b"://" not in task.files[lock], task.id
        assert f"| {task.id} | {task.package} " in docs, "run `make sets`"
