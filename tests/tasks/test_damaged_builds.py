"""The cache is not trusted: damage is noticed, and what was built with is on record."""

import asyncio
import os
import shutil
from dataclasses import replace

import pytest

from tests.support.toy_task import FIXED, SOURCE
from vulnmark.repair.grading.grader import grade_edits, new_result, open_grader
from vulnmark.sandbox.choose import SandboxChoice, local_sandbox
from vulnmark.sandbox.contract import Command, Recipe
from vulnmark.tasks.build import Builder
from vulnmark.tasks.ecosystems.python.recipe import runtime

RECIPE = Recipe("damage", "echo 1 >a.py; echo 2 >/opt/env/b.py", runtime(["3.12", "3.11", "3.13"]))


def overwrite(path):
    path.write_text("3\n")
    os.utime(path, (0, 0))


@pytest.mark.parametrize(
    ("name", "damage"),
    [
        *((name, os.unlink) for name in ("workspace/a.py", "env/b.py", "environment.json", "etc/passwd")),
        *((name, shutil.rmtree) for name in ("workspace", "out", "env")),
        *(
            (name, overwrite)
            for name in ("workspace/a.py", "workspace/new.py", "environment.json", "checksum")
        ),
    ],
)
def test_a_damaged_environment_is_built_again(tmp_path, name, damage):
    sandbox = local_sandbox(SandboxChoice("bubblewrap"), tmp_path)
    first = asyncio.run(sandbox.build(RECIPE))
    damage(first.folder / name)
    second = asyncio.run(sandbox.build(RECIPE))
    assert second.build_id != first.build_id
    assert (
        asyncio.run(sandbox.run(second, Command(["sh", "-c", "cat *.py /opt/env/*.py"]))).output == "1\n2\n"
    )


def test_no_grade_on_a_damaged_environment_counts_or_survives(toy_grader, tmp_path):
    builder = Builder(local_sandbox(SandboxChoice("bubblewrap"), tmp_path), tmp_path)

    def opened():
        return asyncio.run(open_grader(asyncio.run(builder.build(toy_grader.built.task))))

    def graded(grader):
        result = new_result(grader, "m", "advisory")
        asyncio.run(grade_edits(grader, result, {SOURCE: FIXED.encode()}))
        return result.status, result.solved

    grader = opened()
    (grader.built.snapshot.root / "src/shelf/labels.py").unlink()
    assert graded(grader) == ("sandbox_error", False)
    assert graded(opened()) == ("completed", True)


def test_a_dependency_that_moved_is_told_and_recorded(toy_grader, tmp_path):
    built, told = toy_grader.built, []
    builder, [pytest_pin] = (
        Builder(built.sandbox, tmp_path),
        [each for each in built.facts.installed if "pytest=" in each],
    )
    for _ in range(2):
        asyncio.run(builder.build(built.task, told.append))
    assert told == []
    [record] = (tmp_path / "installed").iterdir()
    record.write_text(record.read_text().replace(pytest_pin, "pytest==1"))
    grader = replace(toy_grader, built=asyncio.run(builder.build(built.task, told.append)))
    result = new_result(grader, "m", "advisory")
    assert pytest_pin in result.installed
    result.installed = record.read_text().replace(pytest_pin, "pytest==2").split()
    asyncio.run(grade_edits(grader, result, {}))
    assert f"since its last build, from pytest==1 to {pytest_pin}" in told[0]
    assert f"from pytest==2 to {pytest_pin}" in told[1]
    assert (len(told), result.installed) == (2, built.facts.installed)
