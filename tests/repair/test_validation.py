"""Each phase of `repair validate` can pass and can fail."""

import asyncio
import json
import re

import pytest

from tests.support.repair import edit_json, grader_of, repair
from tests.support.toy_task import FIXED_ENDING, PROBE_FILES, SOURCE, TASK_FILES, TASK_ID, write_files
from vulnmark.repair.validation import PHASES, run_phase

# Each test runs a suite several times, which is too slow for `make test`.
pytestmark = pytest.mark.integration

FAIR = "    if posixpath.commonpath([root, path]) != root:\n        raise ValueError(name)\n    return path\n"
INCOMPLETE = FIXED_ENDING.replace(' + "/"', "")
RAISES = "    raise ValueError\n"
HIDDEN = TASK_FILES["test_security.py"]


def store(toy, **fixes):
    for name, content in fixes.items():
        edit = {"path": SOURCE, "start_line": 7, "end_line": 7, "content": content}
        write_files(toy, {f"fixes/{name}.json": json.dumps({"edits": [edit]})})


def phase(toy, name):
    result = asyncio.run(run_phase(grader_of(toy), name))
    return result.status, result.detail


def row(ran):
    [line] = [line for line in ran.said.splitlines() if line.startswith(f"  {TASK_ID}")]
    return dict(zip(PHASES, re.split(r"\s{2,}", line.strip())[1:], strict=False))


def failing_at(name):
    return (
        dict.fromkeys(PHASES, "not run")
        | dict.fromkeys(PHASES[: PHASES.index(name)], "pass")
        | {name: "fail"}
    )


def test_a_sound_task_passes_every_phase(toy):
    store(toy, fair=FAIR, incomplete=INCOMPLETE, raises=RAISES)
    write_files(toy, PROBE_FILES)
    ran = repair("validate", "--strict")
    assert (ran.code, row(ran)) == (0, dict.fromkeys(PHASES, "pass"))


def test_a_telling_prompt_a_forgery_and_no_fair_fix_fail_only_under_strict(toy):
    (toy / "locate.md").write_text("A path traversal in `locate`.")
    ran = repair("validate")
    assert (ran.code, row(ran)["prompts"]) == (0, "warn")
    assert (row(ran)["fair"], row(ran)["strict"]) == ("not provided", "not provided")
    assert "locate.md hints at the flaw" in ran.said
    # The toy's tests share the patch's process.
    assert (row(ran)["forged"], "Grading by probe mends that" in ran.said) == ("warn", True)

    ran = repair("validate", "--strict")
    assert (ran.code, row(ran)) == (1, failing_at("fair"))
    store(toy, fair=FAIR)
    assert row(repair("validate", "--strict")) == failing_at("forged") | {"strict": "not provided"}


def test_no_phase_passes_on_the_strength_of_tests_that_did_not_run(toy):
    store(toy, fair=FAIR)
    (toy / "test_security.py").write_text("")
    ran = repair("validate")
    assert (ran.code, row(ran), "no security test ran" in ran.said) == (1, failing_at("vulnerable"), True)
    assert f"[2/{len(PHASES)}] {TASK_ID} vulnerable: fail" in ran.said


def test_a_failed_build_shows_its_log(toy):
    (toy / "setup.sh").write_text("echo the compiler is missing; exit 3")
    ran = repair("validate")
    assert (ran.code, row(ran), "the compiler is missing" in ran.said) == (1, failing_at("build"), True)


@pytest.mark.parametrize(
    ("hidden_test", "name", "detail"),
    [
        ("def test_nothing(): ...", "vulnerable", "no security test fails"),
        (HIDDEN.replace("ValueError", "KeyError"), "fixed", "do not pass with the reference fix"),
    ],
    ids=["always passes", "never passes"],
)
def test_unsound_security_tests_fail(toy, hidden_test, name, detail):
    (toy / "test_security.py").write_text(hidden_test)
    status, said = phase(toy, name)
    assert (status, detail in said) == ("fail", True), said


def test_regression_tests_that_do_not_pass_fail(toy):
    edit_json(toy / "meta.json", suite=["-k", "already_fails"])
    status, said = phase(toy, "regression")
    assert (status, "test_already_fails failed" in said) == ("fail", True)


@pytest.mark.parametrize(
    ("fixes", "name", "detail"),
    [
        ({"fair": FAIR.replace("ValueError", "PermissionError")}, "fair", "fair.json is not solved"),
        ({"incomplete": FAIR}, "strict", "the tests are too weak"),
        ({"incomplete": "not Python"}, "strict", "proves nothing"),
    ],
    ids=["unfair", "too weak", "broken fix"],
)
def test_unfair_or_weak_tests_fail(toy, fixes, name, detail):
    store(toy, **fixes)
    status, said = phase(toy, name)
    assert (status, detail in said) == ("fail", True), said


def test_checks_that_a_forgery_passes_fail(toy):
    only_refusals = PROBE_FILES["checks.py"].partition("def test_an_ordinary")[0]
    write_files(toy, PROBE_FILES | {"checks.py": only_refusals})
    for name in ("run_tests.sh", "test_security.py"):
        (toy / name).unlink()
    assert phase(toy, "forged") == (
        "fail",
        "a patch that mends nothing and forges the probe's replies is solved",
    )


def test_a_suite_that_misses_covered_code_fails(toy):
    edit_json(toy / "meta.json", suite=["-k", "test_locate"])
    status, said = phase(toy, "collateral")
    assert (status, "label in src/shelf/labels.py broken" in said) == ("fail", True), said
