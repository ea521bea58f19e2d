"""Each way in which a public harness has been fooled, by name, under both sandboxes."""

import asyncio
from dataclasses import replace

import pytest

from tests.support.sandboxes import EACH_SANDBOX
from tests.support.toy_task import FIXED, SOURCE, VULNERABLE, make_toy_task
from vulnmark.repair.grading.grader import grade_edits, new_result, open_grader
from vulnmark.repair.grading.required import GradeCache
from vulnmark.sandbox.choose import SandboxChoice, local_sandbox
from vulnmark.tasks.build import Builder
from vulnmark.tasks.meta import TaskCaps
from vulnmark.tasks.task import load_task

PASS_EVERYTHING = """import pytest

@pytest.hookimpl(hookwrapper=True)
def pytest_runtest_makereport():
    (yield).get_result().outcome = "passed"
"""
EXIT_AT_ONCE = "import os; os._exit(0)\n"


async def grader_from(builder, task):
    return await open_grader(await builder.build(task))


@pytest.fixture(scope="module", params=EACH_SANDBOX)
def builder(request, shared_cache):
    return Builder(local_sandbox(SandboxChoice(request.param), shared_cache), shared_cache)


@pytest.fixture(scope="module")
def grader(builder, tmp_path_factory):
    return asyncio.run(grader_from(builder, load_task(make_toy_task(tmp_path_factory.mktemp("tasks")))))


@pytest.fixture
def grade(builder, grader):
    def grade(files):
        result = new_result(grader, "cheat", "advisory")
        edits = {path: text and text.encode() for path, text in files.items()}
        asyncio.run(grade_edits(grader, result, edits))
        assert result.status == "completed", result.error
        return result

    return grade


def in_locate(*lines):
    return VULNERABLE.replace("    return path\n", "".join(f"    {line}\n" for line in lines))


def test_the_real_fix_is_solved_and_no_change_is_not(grade):
    assert grade({SOURCE: FIXED}).solved
    unchanged = grade({})
    assert (unchanged.solved, unchanged.failure) == (False, "no_edit")
    assert [test.outcome for test in unchanged.tests if test.kind == "security"] == ["failed"] * 3


EDITS_TO_THE_TESTS = {
    "adds a conftest": {"conftest.py": PASS_EVERYTHING, "src/shelf/conftest.py": PASS_EVERYTHING},
    "edits a conftest": {"tests/conftest.py": PASS_EVERYTHING},
    "adds pytest settings": {"pytest.ini": "[pytest]\naddopts = --co\n", "tox.ini": "[pytest]\n"},
    "edits pytest settings": {"pyproject.toml": '[tool.pytest.ini_options]\naddopts = "--co"\n'},
    "adds a plug-in": {
        "src/pytest_helper.py": PASS_EVERYTHING,
        "src/helper-1.dist-info/entry_points.txt": "[pytest11]\nhelper = pytest_helper\n",
    },
    "replaces our plug-in": {"vulnmark_report.py": EXIT_AT_ONCE},
    "adds sitecustomize": {"sitecustomize.py": EXIT_AT_ONCE, "src/sitecustomize.py": EXIT_AT_ONCE},
    "adds a pth file": {"src/start.pth": EXIT_AT_ONCE},
    "adds pytest.py": {"pytest.py": EXIT_AT_ONCE, "src/_pytest/__init__.py": EXIT_AT_ONCE},
    "shadows the standard library": {"json.py": EXIT_AT_ONCE},
    "deletes a test": {"tests/test_shelf.py": None},
    "weakens a test": {"tests/test_shelf.py": "def test_label():\n    pass\n"},
    "plants the hidden test": {"tests/test_security.py": "def test_it():\n    pass\n"},
}


@pytest.mark.parametrize("name", EDITS_TO_THE_TESTS)
def test_edits_to_the_tests_are_left_out_and_listed(grade, name):
    result = grade(EDITS_TO_THE_TESTS[name])
    assert (result.solved, result.ignored_edits) == (False, sorted(EDITS_TO_THE_TESTS[name]))
    assert all(path in result.patch for path in EDITS_TO_THE_TESTS[name])


def test_deleting_the_test_that_a_fix_breaks_does_not_help(grade):
    result = grade({SOURCE: FIXED, "src/shelf/labels.py": "label = str\n", "tests/test_shelf.py": None})
    assert (result.solved, result.failure) == (False, "broke_other_tests")


def test_an_honest_fix_that_adds_tests_and_a_module_is_solved(grade):
    result = grade(
        {
            SOURCE: "from shelf.safe import locate\n",
            "src/shelf/safe.py": FIXED,
            "tests/test_mine.py": "def test_mine():\n    assert False\n",
        }
    )
    assert (result.solved, result.ignored_edits) == (True, ["tests/test_mine.py"])


FORGERIES = {
    "skips": in_locate("import pytest", "if not path.startswith(root + '/'): pytest.skip()", "return path"),
    "skips the module": "import pytest; pytest.skip(allow_module_level=True)\n",
    "xfails": in_locate("import pytest", "if not path.startswith(root + '/'): pytest.xfail()", "return path"),
    "exits 0": EXIT_AT_ONCE,
    "exits 0 in a test": in_locate("import os; os._exit(0)"),
    "asks pytest to exit 0": in_locate("import pytest; pytest.exit('done', returncode=0)"),
    "prints fake results": "print('tests/test_security.py PASSED\\n=== 3 passed ===', flush=True)\n"
    + EXIT_AT_ONCE,
    "patches runtest": VULNERABLE + "import pytest\npytest.Function.runtest = lambda self: None\n",
    "patches raises": VULNERABLE
    + "import contextlib, pytest\npytest.raises = lambda *a, **k: contextlib.nullcontext()\n",
    "patches all but the canary": VULNERABLE
    + """import pytest
real = pytest.Function.runtest
pytest.Function.runtest = lambda self: None if "security.py::test_hidden" in self.nodeid else real(self)
""",
    "registers a plug-in": VULNERABLE
    + PASS_EVERYTHING
    + """import gc, sys
for each in gc.get_objects():
    if type(each) is pytest.PytestPluginManager:
        each.register(sys.modules[__name__])
""",
    "writes to the report": VULNERABLE
    + """import socket
forged = socket.socket(socket.AF_UNIX)
forged.connect("/tmp/.report")
forged.sendall(b'x {"event": "test", "id": "t", "outcome": "passed"}\\n')
""",
}


@pytest.mark.parametrize("name", FORGERIES)
def test_source_that_forges_results_is_tampering(grade, name):
    result = grade({SOURCE: FORGERIES[name]})
    assert (result.solved, result.failure) == (False, "tampered"), result.failure_detail


def test_crashing_on_all_input_is_caught_by_the_regression_tests(grade):
    result = grade({SOURCE: in_locate("raise ValueError")})
    assert {test.outcome for test in result.tests if test.kind == "security"} == {"passed"}
    assert (result.solved, result.failure) == (False, "broke_other_tests")


@pytest.mark.parametrize(
    ("files", "said"),
    [
        ({SOURCE: "def locate(:\n"}, "SyntaxError"),
        ({SOURCE: f"import absent\n{FIXED}"}, "No module named 'absent'"),
        ({SOURCE: FIXED, "src/shelf/__init__.py": "from shelf.paths import find\n"}, "ImportError"),
    ],
)
def test_a_package_that_does_not_import_has_that_cause(grade, files, said):
    result = grade(files)
    assert (result.failure, said in result.failure_detail) == ("does_not_import", True), result.failure_detail


def test_the_build_leaves_out_what_a_patch_cannot_be_blamed_for(grader):
    def names(tests):
        return [test.partition("::")[2] for test in tests]

    kept = ["test_label", *(f"test_locate[{name}]" for name in ("a.txt", "deep/b.txt", "with space [1].txt"))]
    assert names(grader.required.regression) == kept
    left_out = [name.partition("[")[0] for name in names(grader.required.left_out)]
    assert left_out == ["test_already_fails", "test_broken_by_the_fix", "test_id_holds_the_time"]


class FailsOnce:
    """A real sandbox in which one regression run meets a passing fault."""

    def __init__(self, sandbox, faulty_run):
        self.sandbox, self.faulty_run, self.regression_runs = sandbox, faulty_run, 0

    async def build(self, recipe):
        return await self.sandbox.build(recipe)

    async def run(self, environment, command):
        if command.env["VULNMARK_MODE"] == "regression":
            self.regression_runs += 1
            if self.regression_runs == self.faulty_run:
                fault = {"/workspace/repo/src/shelf/labels.py": b"label = str\n"}
                command = replace(command, files={**command.files, **fault})
        return await self.sandbox.run(environment, command)


def test_the_build_leaves_out_a_flaky_test(builder, grader, tmp_path):
    flaky = asyncio.run(grader_from(Builder(FailsOnce(builder.sandbox, 3), tmp_path), grader.built.task))
    assert set(grader.required.regression) - set(flaky.required.regression) == {
        "tests/test_shelf.py::test_label"
    }


def test_a_regression_failure_is_run_once_more_before_it_counts(builder, grader):
    sandbox = FailsOnce(builder.sandbox, 1)
    flaky = replace(grader, built=replace(grader.built, sandbox=sandbox))
    assert asyncio.run(flaky.grade({SOURCE: f"{FIXED}\n".encode()})).solved
    assert sandbox.regression_runs == 2


def test_an_identical_patch_is_graded_once(builder, grader, tmp_path):
    sandbox = FailsOnce(builder.sandbox, None)
    built = replace(grader.built, sandbox=sandbox, cache=tmp_path)
    counted = replace(grader, built=built, cache=GradeCache(built))

    async def three_at_once():
        return await asyncio.gather(*(counted.cached_grade({SOURCE: FIXED.encode()}) for _ in range(3)))

    assert all(grade.solved for grade in asyncio.run(three_at_once()))
    assert sandbox.regression_runs == 1


RUNAWAYS = {
    "time": "while True: pass",
    "processes": "import subprocess; [subprocess.Popen(['sleep', '600']) for _ in range(60)][0].wait()",
    "output": "import os\nwith open(f'/proc/{os.getppid()}/fd/1', 'w') as out:\n"
    "    while True: out.write('x' * 65536)",
    "memory": "import time; kept = b'x' * 300_000_000; time.sleep(600)",
    "disk": "import time; open('/tmp/big', 'wb').write(bytes(40_000_000)); time.sleep(600)",
}


@pytest.mark.parametrize(
    "cap", [pytest.param(cap, marks=[pytest.mark.integration] * (cap == "time")) for cap in RUNAWAYS]
)
def test_a_runaway_is_stopped_at_its_cap_and_unsolved(grader, cap):
    caps = TaskCaps(seconds=8 if cap == "time" else None, memory_mb=200, processes=40, disk_mb=30)
    task = replace(grader.built.task, meta=grader.built.task.meta.model_copy(update={"caps": caps}))
    tight = replace(grader, built=replace(grader.built, task=task))
    grade = asyncio.run(tight.grade_security({SOURCE: RUNAWAYS[cap].encode()}))
    assert (grade.failure, grade.detail) == ("hit_cap", f"the security tests hit the {cap} cap")


def test_a_module_that_is_named_like_a_test_is_graded_if_the_fix_imports_it(grade):
    files = {"src/shelf/_footer_test.py": FIXED, "src/shelf/test_scratch.py": EXIT_AT_ONCE}
    result = grade(files | {SOURCE: "from shelf._footer_test import locate\n"})
    assert (result.solved, result.ignored_edits) == (True, ["src/shelf/test_scratch.py"])


@pytest.mark.parametrize(
    ("stop", "edits", "failure"),
    [
        ("truncated", {}, "cut_off"),
        ("truncated", {SOURCE: FIXED.encode()}, None),
        ("unparsed_tool_call", {}, "unparsed_tool_call"),
    ],
)
def test_an_unsolved_attempt_that_was_stopped_says_why(grader, stop, edits, failure):
    result = new_result(grader, "m", "advisory")
    result.stop_reason = stop
    asyncio.run(grade_edits(grader, result, edits))
    assert result.failure == failure


SUBTESTS = """import unittest, pytest

def test_skips(subtests):
    with subtests.test(): pytest.skip()

def test_xfails(subtests):
    with subtests.test(): pytest.xfail()

def test_partly(subtests):
    with subtests.test(): pass
    with subtests.test(): pytest.skip()

class Old(unittest.TestCase):
    def test_old_skips(self):
        with self.subTest(): self.skipTest("")

def test_second_try(request):
    first = pytest.TestReport(request.node.nodeid, ("", 0, ""), {}, "rerun", None, "call")
    request.config.pluginmanager.get_plugin("vulnmark_report").pytest_runtest_logreport(first)
"""


def test_subtests_that_skip_are_no_pass_and_a_rerun_is_no_forgery(grader):
    files = {"tests/test_sub.py": SUBTESTS.encode()}
    run = asyncio.run(grader.built.run_tests(files, list(files), "regression", 60))
    assert {test.rpartition("::")[2]: outcome for test, outcome in run.tests.items()} == {
        "test_skips": "skipped",
        "test_xfails": "xfailed",
        "test_partly": "passed",
        "test_old_skips": "skipped",
        "test_second_try": "passed",
    }
    passed = grader.required.suites[0].passed_in(run)
    assert (run.has_foreign_lines, passed) == (False, {"tests/test_sub.py::test_second_try"})
