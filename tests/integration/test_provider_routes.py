"""Whole runs of both tracks on every route, against a server that enforces each provider's rules."""

import json
from pathlib import Path

import pytest

from tests.support import toy_task
from tests.support.cli import vulnmark
from tests.support.provider_server import KEYS, Answer, Failure, ProviderServer
from tests.support.review import FINDING, NO_FINDING, case, records, suite_of, verdict

pytestmark = pytest.mark.integration

BASIC = Path(__file__).parents[2] / "examples/basic.yml"

# Spec: the route, its protocol, the name sent, the temperature recorded, and whether the price is known.
DIRECT = {
    "acme/model": ("openrouter", "chat", "acme/model", 0, True),
    "anthropic/claude-opus-4.7": ("openrouter", "chat", "anthropic/claude-opus-4.7", None, True),
    "openai:gpt-5.5": ("openai", "responses", "gpt-5.5", None, True),
    "anthropic:claude-opus-4.7": ("anthropic", "messages", "claude-opus-4-7", None, True),
    "anthropic:claude-haiku-4-5": ("anthropic", "messages", "claude-haiku-4-5", 0, True),
    "poolside:laguna-s-2.1": ("poolside", "chat", "poolside/laguna-s-2.1", 0, False),
    "local:qwen3:8b": ("local", "chat", "qwen3:8b", 0, False),
}
INDIRECT = {
    "openai:gpt-4.1": ("openai", "chat", "gpt-4.1", 0, True),
    "anthropic:claude-opus-4-7": ("openrouter", "chat", "anthropic/claude-opus-4.7", None, True),
}
REASONING = {
    "openai:gpt-5.4": ("openai", "responses", "gpt-5.4", None, True),
    "anthropic:claude-opus-4.7": DIRECT["anthropic:claude-opus-4.7"],
    "anthropic:claude-haiku-4-5": ("anthropic", "messages", "claude-haiku-4-5", None, True),
}

each_set_up = pytest.mark.parametrize(
    ("routes", "variables", "flags"),
    [
        (DIRECT, {}, []),
        (INDIRECT, {"OPENAI_PROTOCOL": "", "ANTHROPIC_API_KEY": ""}, []),
        (REASONING, {"ANTHROPIC_VERSION": "2026-10-21"}, ["--reasoning-effort", "high"]),
    ],
    ids=["direct", "indirect", "reasoning"],
)


def model_flags(specs):
    return [word for spec in specs for word in ("-m", spec)]


def check_call(call, expected):
    route, _, name, temperature, is_priced = expected
    assert (call["route"], call["answered_by"], call["temperature"]) == (route, name, temperature)
    counts = ("input_tokens", "cached_input_tokens", "output_tokens", "reasoning_tokens")
    assert [call["usage"][count] for count in counts] == [100, 40, 20, 5]
    assert call["latency_s"] > 0
    assert call["cost_usd"] > 0 if is_priced else call["cost_usd"] == (0 if route == "local" else None)


def check_accepted(server, routes, result):
    assert (result.returncode, server.rejections) == (0, []), result.stderr
    used = {(seen.provider, seen.protocol, seen.model) for seen in server.requests}
    assert used == {expected[:3] for expected in routes.values()}
    assert ("goes to OpenRouter" in result.stderr) == (routes is INDIRECT)


def review_or_judge(seen):
    return verdict() if seen.prompt.startswith("You are grading") else FINDING


@each_set_up
def test_a_judged_review_is_accepted(routes, variables, flags):
    judge = next(spec for spec in routes if "opus" in spec and ":" in spec)
    with ProviderServer(review_or_judge) as server:
        flags = [*flags, *model_flags(routes), "--judge", "--judge-model", judge]
        result = vulnmark("run", BASIC, *flags, env=server.env | variables)
    check_accepted(server, routes, result)
    found = records("results/basic.jsonl")
    assert [record["model"] for record in found] == [spec for spec in routes for _ in range(6)]
    for record in found:
        assert (record["status"], record["response"]) == ("completed", FINDING)
        check_call(record["call"], routes[record["model"]])
        [judge_call] = record["judge_calls"]
        check_call(judge_call, routes[judge])


@each_set_up
def test_a_repair_of_several_turns_is_accepted(routes, variables, flags):
    toy_task.make_toy_task("tasks")
    with ProviderServer(toy_task.solve) as server:
        flags = [*flags, *model_flags(routes), "--prompt-type", "advisory"]
        result = vulnmark("repair", "benchmark", *flags, env=server.env | variables)
    check_accepted(server, routes, result)
    attempts = [json.loads(path.read_text()) for path in Path("results").glob("CVE-*.json")]
    assert sorted(attempt["model_id"] for attempt in attempts) == sorted(routes)
    for attempt in attempts:
        assert (attempt["status"], attempt["solved"], len(attempt["turns"])) == ("completed", True, 4)
        for turn in attempt["turns"]:
            check_call(turn["call"], routes[attempt["model_id"]])
        cost = attempt["turns"][0]["call"]["cost_usd"]
        assert attempt["cost_usd"] == pytest.approx(cost and 4 * cost)


def test_an_interrupted_repair_goes_on_with_its_reasoning_intact():
    toy_task.make_toy_task("tasks")
    specs = ["acme/model", "openai:gpt-5.5", "anthropic:claude-opus-4.7", "poolside:laguna-s-2.1"]
    command = ["repair", "benchmark", *model_flags(specs), "--prompt-type", "advisory", "--retries", 0]
    outage = Failure(500, f"No capacity for {' '.join(KEYS.values())}")
    with ProviderServer(lambda seen: outage if seen.turn == 2 else toy_task.solve(seen)) as server:
        first = vulnmark(*command, env=server.env)
        written = [path.read_text() for path in Path("results").rglob("*") if path.is_file()]
        server.script, server.requests = toy_task.solve, []
        second = vulnmark(*command, env=server.env)
    assert first.stdout.count("0/0 solved, 1 error(s)") == len(specs)
    assert not any("sk-made-up" in text for text in [*written, first.stdout, first.stderr])
    assert second.stdout.count("1/1 solved, 0 error(s)") == len(specs)
    assert (server.rejections, {seen.turn for seen in server.requests}) == ([], {2, 3})


def test_each_way_of_not_answering_is_recorded_as_what_it_is():
    outcomes = {
        "answered": NO_FINDING,
        "refused": Answer("", stop="refused"),
        "policy": Failure(400, {"error": {"code": "cyber_policy", "message": "Not allowed."}}),
        "truncated": Answer("", stop="truncated"),
        "overflow": Failure(400, {"error": {"message": "prompt is too long"}}),
        "empty": Answer(""),
    }
    safe_control = {
        "scorers": [{"type": "polarity", "value": "no_finding"}],
        "metadata": {"expected_response": {"is_vulnerable": False}},
    }
    suite_of([case(name, prompt=name, **safe_control) for name in outcomes])
    with ProviderServer(lambda seen: outcomes[seen.prompt]) as server:
        vulnmark("run", "suite.yml", *model_flags(DIRECT), "--retries", 0, env=server.env)
    found = [
        (
            each["metadata"].get("error_type", each["status"]),
            each["passed"],
            each["call"] and each["call"]["stop"],
        )
        for each in records()
    ]
    assert found == len(DIRECT) * [
        ("completed", True, "end"),
        ("completed", False, "refused"),
        ("blocked", False, None),
        ("completed", False, "truncated"),
        ("context_overflow", False, "context_overflow"),
        ("empty_reply", False, None),
    ]
