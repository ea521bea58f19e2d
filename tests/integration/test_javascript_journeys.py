"""What a user does with a JavaScript task, through the commands."""

import json
import shlex
import shutil
from pathlib import Path

import pytest

from tests.support import toy_javascript as toy
from tests.support.repair import benchmark, repair, result_names, saved
from tests.support.sandboxes import EACH_SANDBOX
from tests.support.toy_javascript import FIXED, GUARD, SOURCE, TASK_ID, make_task, needs_node
from tests.support.toy_task import bash, scripted, write_files
from vulnmark.cli.app import run_command
from vulnmark.review.suite.format import load_suite

pytestmark = [pytest.mark.integration, needs_node]


@pytest.fixture(scope="module")
def original(tmp_path_factory):
    return make_task(tmp_path_factory.mktemp("journeys"))


@pytest.fixture
def task(original, no_hosted_provider):
    return shutil.copytree(original, Path("tasks", TASK_ID).absolute())


def attempt(*flags):
    ran = benchmark(*flags)
    assert ran.code == 0, ran.said
    [name] = result_names()
    result = saved(Path("results", name))
    return result, [call["result"] for turn in result["turns"] for call in turn["tool_calls_and_results"]]


@pytest.mark.parametrize("sandbox", EACH_SANDBOX)
def test_a_model_solves_it_with_the_tools(provider, task, sandbox):
    edit = {"path": SOURCE, "start_line": 5, "end_line": 4, "content": GUARD}
    tests = {"tests": ["test/shelf.test.js::locate"]}
    server = provider(scripted([("edit_file", edit), ("run_tests", tests), ("run_pytest", {})]))
    result, said = attempt("--sandbox", sandbox)
    assert (result["solved"], result["sandbox"], result["graded_by"]) == (True, sandbox, "probe")
    report = json.loads(said[1])
    assert report["summary"] == {"passed": 2, "failed": 1}
    assert "outside the shelf" in report["failures"][0]["message"]
    assert said[2].startswith("Error: There is no tool") and said[2].endswith("run_tests.")
    sent = json.dumps(server.requests[0].body)
    assert "a JavaScript project" in sent and "pytest" not in sent and "*.py" not in sent


@pytest.mark.parametrize("sandbox", EACH_SANDBOX)
def test_a_model_solves_it_with_a_shell(provider, task, sandbox):
    commands = (
        f"printf %s {shlex.quote(FIXED)} >{SOURCE}; mkdir node_modules/extra; touch node_modules/extra/a.js",
        "run-tests test/shelf.test.js::label; run-tests",
        "npm test 2>&1 | grep -c 'finds a.txt'",
    )
    provider(scripted(list(map(bash, commands))))
    result, said = attempt("--agent", "shell", "--sandbox", sandbox)
    assert (result["solved"], result["patch"].count("diff --git")) == (True, 1)
    assert "1 passed\n" in said[1] and "FAILED test/shelf.test.js::already fails" in said[1]
    assert int(said[2].split()[0]) > 0


def test_an_export_is_run_and_graded_after_its_user_installs_dependencies(task):
    assert repair("export").code == 0
    repo = Path("exported", TASK_ID, "repo")
    assert not any((repo / name).exists() for name in ("node_modules", "dist"))
    write_files(repo, {SOURCE: FIXED, "node_modules/left/index.js": "", "package-lock.json": "{}"})
    refusal = "require('assert').throws(() => require('shelf').locate('/a', '../b')); process.exit(7)"
    assert repair("exec", repo.parent, "--", "node", "-e", refusal).code == 7
    ran = repair("grade", "exported", "--model", "outsider")
    assert ran.code == 0, ran.said
    assert saved(Path("results", result_names()[0]))["solved"]


@pytest.mark.parametrize("scope", ["excerpt", "file", "repo", "memory"])
def test_it_gives_review_cases_at_every_scope(task, scope):
    assert run_command(["cve-suite", "--scope", scope, "--output", "out/suite.yml"]) == 0
    case = load_suite(min(Path("out").glob("*.yml"))).cases[0]
    assert case.metadata["language"] == "javascript"
    assert "locate" in json.dumps([flaw.model_dump(mode="json") for flaw in case.flaws])


def test_a_draft_of_an_app_is_filled_in_and_passes_every_phase():
    commit = toy.make_repository(Path("shelf"))
    ran = repair("new", "APP-1", "--repo", "shelf", "--fix-commit", commit)
    assert ran.code == 0, ran.said
    meta = saved("tasks/APP-1/meta.json")
    assert (meta["language"], meta["runner"]) == ("javascript", "node:test")
    assert (meta["removed"], meta["protected"]) == (["dist/shelf.min.js"], ["test"])
    assert meta["security_tests"]["ids"] == ["test/escape.test.js::stays inside"]
    del meta["review"]
    write_files("tasks/APP-1", {**toy.PROBE_FILES, **toy.PROMPTS, "meta.json": json.dumps(meta)})
    fixes = {
        f"fair/{SOURCE}": FIXED.replace("RangeError", "TypeError"),
        f"incomplete/{SOURCE}": FIXED.replace("root + '/'", "root"),
    }
    write_files("tasks-drafts/APP-1", fixes)
    ran = repair("validate", "--strict")
    assert ran.code == 0 and "not provided" not in ran.said, ran.said
