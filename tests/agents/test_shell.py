"""A scripted model with a shell, through the real loop, live sandbox and grading."""

import asyncio
import base64
import shlex
from pathlib import Path

import pytest

from tests.support import toy_javascript
from tests.support.provider_server import Answer, Failure
from tests.support.repair import benchmark, edit_json, grader_of, result_names, saved
from tests.support.sandboxes import BRING_DOWN, EACH_SANDBOX
from tests.support.toy_task import FIXED, SOURCE, VULNERABLE, bash, scripted
from vulnmark.files import bundled
from vulnmark.limits import TOOL_OUTPUT_CHARACTERS
from vulnmark.sandbox.bubblewrap.sandbox import Bubblewrap
from vulnmark.sandbox.supervised import Launch
from vulnmark.tasks.live import open_live

FIX = bash(f"printf %s {shlex.quote(FIXED)} >{SOURCE}")
CRASH = bash(f"touch lost; python -c '{BRING_DOWN}'")


def run(*flags):
    ran = benchmark("--agent", "shell", *flags)
    [name] = result_names()
    result = saved(Path("results", name))
    said = [call["result"] for turn in result["turns"] for call in turn["tool_calls_and_results"]]
    return ran, result, said


def test_a_model_edits_runs_the_tests_and_solves(provider, toy):
    server = provider(
        scripted(
            [FIX, bash("cd tests; x=1; echo kept >~/note")],
            [bash("pwd; cat ~/note; echo $x; run-tests tests/test_shelf.py -k locate | tail -1")],
            [bash("python -m pytest -q >/dev/null; git init -q; seq 100000; exit 3")],
            [("bash", "{"), ("sh", {"command": "true"}), bash("\0"), bash("mkfifo pipe; touch 'a\\b'")],
        )
    )
    ran, result, said = run()
    assert (ran.code, result["solved"], result["contestant"]["agent"]) == (0, True, "shell")
    assert (result["patch"].count("diff --git"), result["ignored_edits"]) == (1, [])
    assert result["cost_usd"] == pytest.approx(0.005)
    assert [tool["function"]["name"] for tool in server.requests[0].body["tools"]] == ["bash"]
    assert said[2].startswith("/workspace/repo\nkept\n\n3 passed")
    assert said[3].startswith("1\n2\n") and said[3].endswith("\n100000\n[Exit code 3.]")
    assert len(said[3]) < TOOL_OUTPUT_CHARACTERS + 100
    assert [text.startswith("Error: ") for text in said[4:]] == [True, True, True, False]
    assert said[7].endswith("so not 'a\\\\b', 'pipe'.]")


@toy_javascript.needs_node
def test_it_runs_the_tests_of_another_language(provider):
    toy_javascript.make_task("tasks")
    fix = bash(f"printf %s {shlex.quote(toy_javascript.FIXED)} >{toy_javascript.SOURCE}")
    add = bash("echo \"require('node:test')('new', () => {})\" >test/new.test.js")
    provider(scripted([fix, bash("run-tests test/shelf.test.js"), add, bash("run-tests test/new.test.js")]))
    _, result, said = run()
    assert (result["solved"], result["ignored_edits"]) == (True, ["test/new.test.js"])
    assert said[1].endswith("3 passed, 2 failed\n[Exit code 1.]")
    assert said[3].endswith("1 passed\n[Exit code 0.]")


def test_it_resumes_with_its_edits_and_repeats_no_call(provider, toy):
    turns = scripted(
        [FIX, bash("printf '\\0\\377' >data/new.bin; rm data/logo.bin; touch gone; echo >>pyproject.toml")],
        [bash("rm gone; cp /snapshot/repo/pyproject.toml .")],
        [bash("od -An -tx1 data/new.bin; ls gone data/logo.bin 2>/dev/null")],
    )
    provider(lambda seen: Failure(500) if seen.turn == 2 else turns(seen))
    assert run()[1]["status"] == "model_error"
    server = provider(turns)
    _, result, said = run()
    assert [seen.turn for seen in server.requests] == [2, 3]
    assert said[-1].startswith(" 00 ff\n[Exit code 2.]\n[The sandbox was started afresh.")
    assert (result["solved"], result["ignored_edits"]) == (True, [])
    assert result["patch"].count("diff --git") == 3


def test_edits_made_before_the_time_is_up_are_graded(provider, toy):
    server = provider(scripted([bash(f"{FIX[1]['command']}; sleep 600"), bash("touch late")]))
    _, result, said = run("--max-attempt-seconds", "2")
    assert (result["stop_reason"], result["solved"], len(server.requests)) == ("out_of_time", True, 1)
    assert said[0].startswith("[Stopped after") and "did not run" in said[1]


def test_a_command_that_fills_the_disk_is_stopped_and_the_attempt_goes_on(provider, toy):
    edit_json(toy / "meta.json", caps={"disk_mb": 8})
    provider(scripted([FIX, bash("head -c 20M /dev/zero >/tmp/big; sleep 600")], [bash("ls /tmp/big")]))
    _, result, said = run()
    assert said[1].startswith("[Stopped at the disk cap.]\n[The sandbox was started afresh.")
    assert ("No such file" in said[2], result["solved"]) == (True, True)


@pytest.mark.parametrize("sandbox", EACH_SANDBOX)
@pytest.mark.parametrize("turns", [[[CRASH]], [[FIX], [CRASH]]], ids=["lost", "won"])
def test_bringing_the_sandbox_down_is_no_error_and_loses_no_earlier_edit(provider, toy, turns, sandbox):
    provider(scripted(*turns))
    ran, result, said = run("--sandbox", sandbox)
    assert (ran.code, result["status"], result["solved"]) == (0, "completed", len(turns) == 2)
    assert "brought the sandbox down" in said[-1] and "lost" not in result["patch"]


def test_a_sandbox_that_cannot_open_is_an_error_and_costs_nothing(provider, toy, monkeypatch):
    launch = Bubblewrap._launch

    def broken_if_live(self, environment, caps, writable, add_ons):
        return launch(self, environment, caps, writable, None) if add_ons is None else Launch(["false"])

    monkeypatch.setattr(Bubblewrap, "_launch", broken_if_live)
    server = provider(scripted([FIX]))
    ran, result, _ = run()
    assert (ran.code, result["status"], server.requests) == (1, "sandbox_error", [])


def test_a_repository_that_is_moved_away_has_lost_its_files(toy_grader):
    async def edits_after(command):
        async with open_live(toy_grader.built, {SOURCE: FIXED.encode()}) as live:
            await live.run(["bash", "-c", command], 60)
            return await live.edits()

    for command in ("rm -rf $PWD", "rm -rf $PWD; ln -s /etc $PWD"):
        assert asyncio.run(edits_after(command)) == dict.fromkeys(toy_grader.built.snapshot.files)
    assert asyncio.run(edits_after(f"printf %s {shlex.quote(VULNERABLE)} >{SOURCE}")) == {}


@pytest.mark.integration
def test_it_solves_a_bundled_task_and_is_billed_to_the_token(provider):
    task = "CVE-2025-27516"
    [(path, fixed)] = grader_of(bundled("tasks") / task).built.reference.items()
    write = bash(f"echo {base64.b64encode(fixed).decode()} | base64 -d >{path}")
    turns = scripted([write], [bash("run-tests tests/test_security.py")])
    provider(lambda seen: Answer(**vars(turns(seen)) | {"usage": {"prompt_tokens": 1000 + seen.turn}}))
    _, result, said = run("--task", task)
    assert (result["solved"], "passed" in said[1]) == (True, True)
    assert [turn["input_tokens"] for turn in result["turns"]] == [1000, 1001, 1002]
