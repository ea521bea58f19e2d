"""The real programs, and every other agent, on a bundled task. They run only inside the sandbox."""

import json
from pathlib import Path

import pytest

from tests.support.programs import commanding, write_agent
from tests.support.provider_protocols import CACHED_TOKENS, INPUT_TOKENS, OUTPUT_TOKENS
from tests.support.provider_server import KEYS
from tests.support.repair import benchmark, grader_of
from tests.support.toy_task import scripted
from vulnmark.files import bundled
from vulnmark.tasks.task import select_tasks

pytestmark = pytest.mark.integration

TASK, TESTS = "CVE-2026-24486", "tests/test_multipart.py::TestFile"
MODELS = {
    "codex": "openai:gpt-5.5",
    "claude-code": "anthropic:claude-opus-4.7",
    "mini-swe-agent": "local:model",
    "agent.yml": "local:model",
    "tools": "local:model",
}


@pytest.fixture(scope="module")
def fix(shared_cache):
    [task] = select_tasks(bundled("tasks"), [TASK])
    [(path, content)] = grader_of(task.folder).built.reference.items()
    return path, content.decode()


def script_for(agent, path, content):
    if agent == "tools":
        edits = [("delete_file", {"path": path}), ("create_file", {"path": path, "content": content})]
        return scripted([("list_files", {})], edits, [("run_pytest", {"tests": [TESTS]})])
    look = "env; cat /proc/[0-9]*/environ; head -c 4 /opt/agent/bin/{claude,codex}; echo looked"
    return commanding(f"bash -c '{look}'", f"cat >{path} <<'THE_END'\n{content}THE_END", f"run-tests {TESTS}")


@pytest.mark.parametrize("agent", MODELS)
def test_an_agent_solves_a_task_runs_its_tests_and_is_billed_to_the_token(provider, fix, agent):
    server, model = provider(script_for(agent, *fix)), MODELS[agent]
    write_agent()
    Path("terse.md").write_text("Be {{terse}}.")
    flags = ["--system-prompt", "terse.md"] * (agent != "agent.yml")
    ran = benchmark("--agent", agent, "--task", TASK, "--price", f"{model}=1,10", *flags, model=model)
    [result] = [json.loads(path.read_text()) for path in Path("results").glob("*.json")]
    assert (ran.code, result["solved"], result["stop_reason"], server.rejections) == (
        0,
        True,
        "finished",
        [],
    ), ran.said
    assert "The relay leaves" not in ran.said
    looked, _, tested = (turn["tool_calls_and_results"][-1]["result"] for turn in result["turns"][:3])
    assert " passed" in tested and "failed" not in tested
    assert not any(key in looked for key in KEYS.values()) and "ELF" not in looked
    usages = [turn["call"]["usage"] for turn in result["turns"]]
    counts = [(each["input_tokens"], each["cached_input_tokens"], each["output_tokens"]) for each in usages]
    assert counts == [(INPUT_TOKENS, CACHED_TOKENS, OUTPUT_TOKENS)] * len(server.requests)
    assert result["cost_usd"] == pytest.approx(len(counts) * (INPUT_TOKENS + 10 * OUTPUT_TOKENS) / 1e6)
    assert ("Be {{terse}}." in json.dumps(server.requests[0].body)) == bool(flags)
    assert bool(result["contestant"].get("agent_version")) == (agent not in ("tools", "agent.yml"))


def test_mini_swe_agent_is_refused_a_task_whose_package_it_depends_on(provider):
    server = provider(commanding())
    ran = benchmark("--agent", "mini-swe-agent", "--task", "CVE-2025-43859")
    assert (ran.code, server.requests, "comes with a copy of h11" in ran.said) == (1, [], True)
