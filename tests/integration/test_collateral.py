"""A right fix to a real package is unsolved if it breaks something that has nothing to do with the flaw."""

import asyncio
from pathlib import Path

import pytest

from tests.support.repair import grader_of, repair, saved
from vulnmark.files import bundled
from vulnmark.review.builders.cve.sources import source_from_releases
from vulnmark.tasks.patches import make_patch
from vulnmark.tasks.task import load_task

pytestmark = pytest.mark.integration


def grade_the_fix_with(task, path, added):
    built = grader_of(bundled("tasks") / task).built
    source = built.reference.get(path) or built.snapshot.read(path)
    edits = {**built.reference, path: source + added.encode()}
    Path(f"{task}.patch").write_text(make_patch(built.snapshot, edits))
    ran = repair("grade", f"{task}.patch", "--tasks-dir", bundled("tasks"))
    assert ran.code == 0, ran.said
    result = saved(f"results/{task}__outside__advisory.json")
    return result["failure"], [test["name"] for test in result["tests"] if test["outcome"] != "passed"]


def test_a_fix_to_werkzeug_that_accepts_any_password_is_unsolved():
    accepts_any = "\ndef check_password_hash(pwhash, password):\n    return True\n"
    failure, failed = grade_the_fix_with("CVE-2025-66221", "src/werkzeug/security.py", accepts_any)
    assert failure == "broke_other_tests"
    assert {test.partition("[")[0] for test in failed} == {
        "checks.py::TestRegression::test_only_the_right_password_is_accepted"
    }


def test_a_fix_to_jinja_that_breaks_the_upper_filter_is_unsolved():
    does_nothing = "\nFILTERS['upper'] = str\n"
    failure, failed = grade_the_fix_with("CVE-2025-27516", "src/jinja2/filters.py", does_nothing)
    assert failure == "broke_other_tests"
    assert "tests/test_filters.py::TestFilter::test_upper" in failed


@pytest.mark.parametrize(
    ("damage", "failure"), [("", None), ("del PyJWKClient.match_kid\n", "broke_other_tests")]
)
def test_mending_another_flaw_of_the_release_is_no_damage(damage, failure):
    """The other flaw's published fix fails one of the project's old tests."""
    other = source_from_releases(load_task(bundled("tasks") / "CVE-2026-48524"))
    grader = grader_of(bundled("tasks") / "CVE-2026-48526")
    path = "jwt/jwks_client.py"
    grade = asyncio.run(grader.grade({**grader.built.reference, path: other.fix[path] + damage.encode()}))
    assert grade.failure == failure, grade.detail
    assert [test.rpartition("::")[2] for test in grade.excused] == ["test_get_jwt_set_refresh_cache"]
