"""Contestants in one result file, and what the command line does for them."""

import json
from collections import Counter

import pytest

from tests.support.provider_server import Failure
from tests.support.review import (
    FINDING,
    NO_FINDING,
    OUTPUT,
    Scripted,
    manifest,
    records,
    review,
    statuses,
    suite_of,
    superseded,
    verdict,
    write,
)
from vulnmark.cli.app import run_command


@pytest.fixture
def server(provider):
    suite_of(4)
    return provider(lambda seen: verdict() if "judge" in seen.model or "mini" in seen.model else FINDING)


def run(*flags):
    return run_command(["run", "suite.yml", "--retries", "0", *flags])


def test_one_model_at_two_efforts_is_two_contestants_and_each_resumes(server):
    for effort in ("low", "high", "low", "high"):
        assert run("-m", "acme/model", "--reasoning-effort", effort) == 0
    assert Counter(each["contestant"]["reasoning_effort"] for each in records()) == {"low": 4, "high": 4}
    assert (len(server.requests), superseded(), len(manifest()["planned"])) == (8, [], 2)


def test_a_smaller_run_or_another_model_leaves_the_other_records():
    suite_of(6)
    review({"a": Scripted(), "b": Scripted()}, repeats=2)
    before = records()
    review({"a": Scripted()}, limit=2)
    review({"c": Scripted()})
    assert [each for each in records() if each["model"] != "c"] == before
    assert (len(records()), superseded()) == (30, [])


def test_fresh_asks_again_only_for_its_own_contestants():
    suite_of(2)
    a, b = Scripted(), Scripted()
    review({"a": a, "b": b})
    review({"a": a}, fresh=True)
    review({"a": a, "b": b})
    assert (len(a.prompts), len(b.prompts), [each["model"] for each in superseded()]) == (4, 2, ["a", "a"])


def test_a_system_prompt_is_sent_and_is_part_of_the_identity_but_a_name_is_not(server):
    write("careful.md", "\ufeffBe careful.\r\n")
    run("-m", "acme/model")
    for name in ("first", "careful"):
        assert run("-m", "acme/model", "--system-prompt", "careful.md", "--name", name) == 0
    assert [seen.system for seen in server.requests] == [None] * 4 + ["Be careful."] * 4
    assert Counter(each["contestant"]["name"] for each in records()) == {None: 4, "careful": 4}


def test_a_name_needs_a_single_model(server):
    assert (run("-m", "a/b", "-m", "c/d", "--name", "both"), server.requests) == (2, [])


def test_naming_a_judge_turns_it_on(server):
    assert run("-m", "acme/model", "--judge-model", "acme/judge") == 0
    assert {each["acceptance"]["mode"] for each in records()} == {"judge"}


@pytest.mark.parametrize("model", ["local:mine", "openai:gpt-5.5", "baseline:bandit"])
def test_the_default_judge_gets_no_code_unless_its_provider_was_named(server, model, capsys):
    assert (run("-m", model, "--judge"), server.requests) == (2, [])
    assert "--judge-model" in capsys.readouterr().err
    assert run("-m", "acme/model", "--judge") == 0


def test_errors_on_most_cases_fail_the_gate(server, capsys):
    suite_of(60)
    server.script = lambda seen: FINDING if seen.prompt in ("Review 0", "Review 1") else Failure(400)
    assert run("-m", "acme/model", "--fail-under", "0.8") == 1
    assert "2 of 60 done" in capsys.readouterr().out


def test_a_gate_that_made_no_new_call_says_so(server, capsys):
    said = []
    for _ in range(2):
        assert run("-m", "acme/model", "--fail-under", "1") == 0
        said.append("no new model call" in capsys.readouterr().err)
    assert said == [False, True]


def test_a_run_that_the_budget_stopped_says_how_little_is_done(server, capsys):
    suite_of(40)
    run("-m", "acme/model", "--max-cost", "0.006")
    assert "6 of 40 done" in capsys.readouterr().out
    assert {each["planned"]["cases"] for each in records()} == {40}


def test_a_block_by_the_provider_is_an_error_of_its_own_and_is_asked_again(server):
    answering = server.script
    server.script = lambda seen: Failure(400, {"error": {"code": "cyber_policy", "message": "flagged"}})
    assert (run("-m", "acme/model"), set(statuses())) == (1, {"blocked"})
    server.script = answering
    assert (run("-m", "acme/model"), set(statuses())) == (0, {"completed"})


def test_a_draft_in_the_reasoning_is_not_graded():
    suite_of(1)
    review(Scripted(f"<thinking>{FINDING}</thinking>{NO_FINDING}"))
    assert [(each["passed"], each["polarity"]) for each in records()] == [(False, "no_finding")]


def test_an_answer_that_the_old_default_cap_cut_off_is_asked_again():
    suite_of(2)
    review({"anthropic:claude-opus-4-7": Scripted()})
    cut_off = {
        "route": "anthropic",
        "stop": "truncated",
        "stop_detail": "max_tokens",
        "usage": {"output_tokens": 16000},
    }
    old = [
        {key: each[key] for key in each if key not in ("run", "graded_at", "contestant")}
        for each in records()
    ]
    old[0] |= {"response": "", "passed": False, "call": cut_off}
    write(OUTPUT, "".join(json.dumps(each) + "\n" for each in old))
    review({"anthropic:claude-opus-4-7": (model := Scripted())})
    assert (model.prompts, [each["passed"] for each in records()]) == (["Review 0"], [True, True])
