"""A real model on a real server. It is too small to solve anything: whole, honest records are the test."""

import json
from pathlib import Path

import pytest

from tests.models.calling import ask, converse, question
from tests.support.cli import vulnmark
from tests.support.llama_server import CONTEXT_TOKENS, MODEL, llama_server  # noqa: F401
from tests.support.review import records

pytestmark = pytest.mark.integration

CHECKOUT = Path(__file__).parents[2]
LOCAL = f"local:{MODEL}"
TASK = "CVE-2025-43859"

each_protocol = pytest.mark.parametrize("provider", ["local", "openai", "anthropic"])


@pytest.fixture(autouse=True)
def served(llama_server, monkeypatch):  # noqa: F811
    for name, value in llama_server.items():
        monkeypatch.setenv(name, value)


def check_call(call, cap):
    assert (call["route"], call["answered_by"], call["temperature"]) == ("local", MODEL, 0)
    assert call["usage"]["input_tokens"] > 50
    assert 0 < call["usage"]["output_tokens"] <= cap
    assert (call["stop"] == "truncated") == (call["usage"]["output_tokens"] == cap)
    assert call["latency_s"] > 0
    assert call["cost_usd"] == 0


@each_protocol
def test_a_tool_call_makes_the_round_trip(provider):
    first, second = converse(f"{provider}:{MODEL}", 2, max_tokens=40)
    [call] = first.tool_calls
    assert (call.name, json.loads(call.arguments)) == ("read_file", {"path": "app.py"})
    assert (first.call.stop, first.call.route) == ("tool_calls", provider)
    before = first.call.usage
    assert second.call.usage.input_tokens > before.input_tokens + before.output_tokens
    assert second.text or second.tool_calls


@each_protocol
def test_truncation_and_overflow_are_named(provider):
    spec = f"{provider}:{MODEL}"
    assert ask(spec, question("Tell me a long story.", max_tokens=16)).call.stop == "truncated"
    assert ask(spec, question("word " * CONTEXT_TOKENS, max_tokens=16)).call.stop == "context_overflow"


def test_the_example_suite_gives_whole_records():
    result = vulnmark("run", CHECKOUT / "examples/basic.yml", "-m", LOCAL, "--max-tokens", 16, "--workers", 1)
    found = records("results/basic.jsonl")
    assert (result.returncode, [record["status"] for record in found]) == (0, ["completed"] * 6)
    for record in found:
        assert record["response"].strip()
        assert record["passed"] == all(score["passed"] for score in record["scores"])
        check_call(record["call"], 16)
    assert f"{sum(record['passed'] for record in found)}/6 completed passed" in result.stdout


def test_a_repair_attempt_gives_a_whole_record():
    selection = ["--tasks-dir", CHECKOUT / "tasks", "--task", TASK, "--prompt-type", "locate"]
    result = vulnmark("repair", "benchmark", "-m", LOCAL, *selection, "--max-turns", 2, "--max-tokens", 40)
    assert result.returncode == 0, result.stderr
    [path] = Path("results").glob(f"{TASK}__*.json")
    attempt = json.loads(path.read_text())
    assert (attempt["status"], attempt["solved"], attempt["cost_usd"]) == ("completed", False, 0)
    assert attempt["failure"] and attempt["stop_reason"]
    assert 1 <= len(attempt["turns"]) <= 2
    for turn in attempt["turns"]:
        assert turn["text"] or turn["tool_calls_and_results"]
        check_call(turn["call"], 40)
    assert "failed" in {test["outcome"] for test in attempt["tests"] if test["kind"] == "security"}
    report = vulnmark("report", "results")
    assert (report.returncode, LOCAL in report.stdout) == (0, True)
