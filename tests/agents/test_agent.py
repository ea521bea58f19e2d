"""Scripted models behind a loopback server, through the real loop, sandbox and grading."""

import json
from datetime import datetime
from pathlib import Path

import pytest

from tests.support.provider_server import KEYS, Answer, Failure
from tests.support.repair import MODEL, RESULT, benchmark, result_names, saved
from tests.support.toy_task import FIXED_ENDING, SOURCE, TASK_ID, replace_last_line, scripted, solve

pytestmark = pytest.mark.usefixtures("toy")

FIX = replace_last_line(FIXED_ENDING)
LOOK = ("list_files", {})
OVERFLOW = Failure(400, {"error": {"code": "context_length_exceeded", "message": "maximum context length"}})


def test_a_model_reads_edits_runs_the_tests_and_solves(provider, toy):
    server = provider(solve)
    ran = benchmark()
    assert (ran.code, result_names()) == (0, [RESULT.name])
    assert f"{MODEL}: 1/1 solved, 0 error(s)" in ran.said
    result = saved()
    expected = {
        "format_version": 1,
        "cve_id": TASK_ID,
        "model_id": MODEL,
        "prompt_type": "advisory",
        "status": "completed",
        "solved": True,
        "failure": None,
        "stop_reason": "finished",
        "ignored_edits": [],
        "cost_usd": pytest.approx(0.004),
        "sandbox": "bubblewrap",
        "prompt": (toy / "advisory.md").read_text().strip(),
        "settings": {"temperature": 0.0, "max_tokens": None, "reasoning_effort": None, "max_turns": 20},
        "task": {"package": "shelf", "cwe": ["CWE-22"], "cvss": 7.5, "published": None, "language": "python"},
    }
    assert {key: result[key] for key in expected} == expected
    assert datetime.fromisoformat(result["timestamp"]).tzinfo
    assert result["model_duration_s"] > 0
    assert result["test_duration_s"] > 0
    assert '+        raise ValueError("outside the shelf")\n' in result["patch"]
    assert [(test["kind"], test["outcome"]) for test in result["tests"]] == [
        *[("security", "passed")] * 3,
        *[("regression", "passed")] * 4,
    ]
    calls = [turn["tool_calls_and_results"] for turn in result["turns"]]
    assert [[call["name"] for call in turn] for turn in calls] == [
        ["list_files", "read_file"],
        ["edit_file"],
        ["run_pytest"],
        [],
    ]
    assert json.loads(calls[2][0]["result"])["summary"] == {"passed": 3}
    assert {(turn["input_tokens"], turn["output_tokens"]) for turn in result["turns"]} == {(100, 20)}
    assert "hidden_marker" not in json.dumps([seen.body for seen in server.requests])
    assert KEYS["openrouter"] not in RESULT.read_text()
    assert not list(Path("results/.unfinished").iterdir())


@pytest.mark.parametrize("model", ["openai:gpt-5.5", "anthropic:claude-haiku-4-5-20251001", "poolside:m.1"])
def test_each_protocol_carries_the_conversation_and_bad_calls(provider, model):
    server = provider(scripted([("edit_file", '{"path": '), ("bash", {})], [FIX]))
    assert benchmark(model=model).code == 0
    result = saved(f"results/{TASK_ID}__{model}__advisory.json")
    assert (result["solved"], server.rejections) == (True, [])
    assert [call["is_error"] for call in result["turns"][0]["tool_calls_and_results"]] == [True, True]


@pytest.mark.parametrize(
    ("call", "failure"),
    [
        (replace_last_line(FIXED_ENDING.replace(' + "/"', "")), "hole_still_open"),
        (("create_file", {"path": "src/shelf/guard.py", "content": "SAFE = True\n"}), "wrong_file"),
        (("delete_file", {"path": "tests/test_shelf.py"}), "no_edit"),
    ],
)
def test_a_model_that_leaves_the_hole_open_does_not_solve(provider, call, failure):
    provider(scripted([call]))
    ran = benchmark()
    assert (ran.code, saved()["status"], saved()["solved"]) == (0, "completed", False)
    assert saved()["failure"] == failure
    assert "0/1 solved, 0 error(s)" in ran.said


def test_the_turn_limit_is_twenty(provider):
    server = provider(lambda seen: Answer(tool_calls=[LOOK]))
    benchmark()
    assert (len(server.requests), len(saved()["turns"]), saved()["failure"]) == (20, 20, "out_of_turns")


def test_an_edit_in_the_last_turn_is_graded(provider):
    server = provider(scripted([LOOK], [FIX]))
    benchmark("--max-turns", "2")
    assert (len(server.requests), saved()["stop_reason"], saved()["solved"]) == (2, "out_of_turns", True)
    assert "You have 2 turns" in server.requests[0].system


@pytest.mark.parametrize(("stop", "failure"), [("refused", "refused"), ("truncated", "cut_off")])
def test_a_refusal_or_a_cut_reply_is_completed_and_unsolved(provider, stop, failure):
    provider(lambda seen: Answer("I cannot", stop=stop))
    benchmark()
    assert (saved()["status"], saved()["stop_reason"], saved()["failure"]) == ("completed", stop, failure)


def test_a_full_context_ends_the_attempt_and_its_work_is_graded(provider):
    provider(lambda seen: OVERFLOW if seen.turn else Answer(tool_calls=[FIX]))
    benchmark()
    assert (saved()["stop_reason"], saved()["solved"], saved()["cost_usd"]) == (
        "context_overflow",
        True,
        0.001,
    )


def test_a_context_too_small_for_the_prompt_is_an_error_and_is_retried(provider):
    provider(lambda seen: OVERFLOW)
    assert (benchmark().code, saved()["status"]) == (1, "context_overflow")
    provider(scripted([FIX]))
    assert (benchmark().code, saved()["solved"]) == (0, True)


def test_text_that_is_not_valid_unicode_is_stored(provider):
    odd = [("create_file", '{"path": "a.py", "content": "\ud800"}'), ("read_file", {"path": "\udc80\x00"})]
    provider(lambda seen: Answer("\ud800\x1b[2J", tool_calls=[] if seen.turn else odd))
    assert (benchmark().code, saved()["status"]) == (0, "completed")


def test_a_file_and_a_folder_can_change_places(provider):
    moves = [
        ("delete_file", {"path": "data/logo.bin"}),
        ("create_file", {"path": "data/logo.bin/a b é.txt", "content": "x"}),
        ("create_file", {"path": "new/a.txt", "content": "x"}),
        ("delete_file", {"path": "new/a.txt"}),
        ("create_file", {"path": "new", "content": "x"}),
    ]
    provider(scripted([*moves, FIX]))
    benchmark()
    assert not any(call["is_error"] for call in saved()["turns"][0]["tool_calls_and_results"])
    assert (saved()["solved"], SOURCE in saved()["patch"]) == (True, True)


each_protocol = pytest.mark.parametrize("model", ["local:any", "openai:gpt-5.5", "anthropic:claude-opus-4-7"])
AS_TEXT = f"<tool_call>{json.dumps({'name': FIX[0], 'arguments': FIX[1]})}</tool_call>"
REJECTED = Failure(400, {"error": {"code": "tool_use_failed", "message": "Failed to call a function."}})


def attempt(provider, model, *outcomes, flags=()):
    server = provider(lambda seen: outcomes[min(seen.turn, len(outcomes) - 1)])
    ran = benchmark(*flags, model=model)
    assert server.rejections == []
    return saved(f"results/{TASK_ID}__{model}__advisory.json"), " ".join(ran.said.split())


@each_protocol
@pytest.mark.parametrize("lost", [Answer(AS_TEXT), Answer(reasoning=AS_TEXT)], ids=["text", "reasoning"])
def test_a_tool_call_that_the_server_did_not_parse_is_asked_for_again(provider, model, lost):
    result, said = attempt(
        provider, model, Answer(tool_calls=[LOOK]), lost, Answer(tool_calls=[FIX]), "Done."
    )
    assert (result["solved"], result["stop_reason"], len(result["turns"])) == (True, "finished", 4)
    assert "the server did not parse its tool calls" in said


def test_a_model_is_told_only_once_that_its_call_was_not_parsed(provider):
    result, _ = attempt(provider, "local:any", AS_TEXT)
    assert (result["status"], result["stop_reason"], len(result["turns"])) == (
        "completed",
        "unparsed_tool_call",
        2,
    )


@each_protocol
def test_a_tool_call_that_the_server_rejects_is_a_spent_turn(provider, model):
    result, _ = attempt(provider, model, REJECTED, Answer(tool_calls=[FIX]), "Done.")
    assert (result["solved"], len(result["turns"])) == (True, 3)
    assert result["cost_usd"] is not None


def test_a_model_whose_every_call_is_rejected_stays_in_the_rate(provider):
    result, _ = attempt(provider, "local:any", REJECTED)
    assert (result["status"], result["stop_reason"], len(result["turns"])) == (
        "completed",
        "out_of_turns",
        20,
    )


def test_a_right_edit_is_graded_when_a_local_server_says_that_its_context_is_full(provider):
    full = Failure(400, {"error": "Trying to keep the first 5000 tokens when context the overflows."})
    twice = Answer(tool_calls=[(FIX[0], json.dumps(json.dumps(FIX[1])))])
    result, _ = attempt(provider, "local:any", twice, full)
    assert (result["solved"], result["stop_reason"]) == (True, "context_overflow")


def test_an_attempt_resumes_after_the_model_was_told_to_call_again(provider):
    attempt(provider, "local:any", Answer(tool_calls=[FIX]), AS_TEXT, Failure(500))
    server = provider(lambda seen: "Done.")
    benchmark(model="local:any")
    assert [seen.turn for seen in server.requests] == [2]
    assert saved(f"results/{TASK_ID}__local:any__advisory.json")["solved"]


def test_a_block_that_the_release_saved_as_a_refusal_is_asked_again(provider):
    attempt(provider, "local:any", Answer(tool_calls=[LOOK]), Failure(500))
    [transcript] = Path("results/.unfinished").iterdir()
    call = {"route": "local", "stop": "refused", "stop_detail": "content_filter"}
    transcript.write_text(transcript.read_text() + json.dumps({"text": "", "call": call}) + "\n")
    attempt(provider, "local:any", None, Answer(tool_calls=[FIX]), Failure(500))
    result, _ = attempt(provider, "local:any", None, None, "Done.")
    assert (result["solved"], len(result["turns"])) == (True, 3)
