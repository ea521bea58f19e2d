"""A user's own agent program, from its file to its result."""

import os
import shutil
import signal
import socket
import subprocess
from pathlib import Path

import pytest

import vulnmark
from tests.support.cli import COMMAND
from tests.support.programs import SCAFFOLD, commanding, write_agent
from tests.support.provider_protocols import INPUT_TOKENS, OPENROUTER_COST, OUTPUT_TOKENS
from tests.support.provider_server import KEYS, Failure
from tests.support.repair import MODEL, RESULT, benchmark, repair, result_names, saved
from tests.support.sandboxes import BRING_DOWN, EACH_SANDBOX, eventually, processes_named
from tests.support.toy_task import (
    FIXED,
    FIXED_ENDING,
    SOURCE,
    TASK_ID,
    replace_last_line,
    scripted,
    write_files,
)
from vulnmark.agents.programs.file import BUNDLED, read_program
from vulnmark.errors import VulnmarkError
from vulnmark.files import bundled

pytestmark = pytest.mark.usefixtures("toy")

MEND = f"cat >{SOURCE} <<'EOF'\n{FIXED}EOF"
GOOD = "name: mine\nprotocol: chat\nrun: |\n  one\n  two\n"


def run_mine(*flags, **agent):
    return benchmark("--agent", write_agent(**agent), *flags)


@pytest.mark.parametrize("sandbox", EACH_SANDBOX)
def test_it_solves_with_no_key_and_no_network_and_is_billed_to_the_token(provider, sandbox):
    Path("scaffold.py").write_text(SCAFFOLD)
    install = "echo /opt/agent/bin/python $PWD/scaffold.py >../bin/mine; chmod +x ../bin/mine"
    with socket.create_server(("127.0.0.1", 0)) as listener:
        look = f"cat /proc/[0-9]*/environ; : 3<>/dev/tcp/127.0.0.1/{listener.getsockname()[1]}"
        # Some programs use a login shell, and a system's profile resets the path.
        tests = "PATH=/usr/bin:/bin sh -lc 'run-tests tests/test_shelf.py -k test_locate'"
        server = provider(commanding(look, MEND, tests))
        ran = run_mine(
            "--sandbox",
            sandbox,
            run="mine",
            more=f"version: 1.10\nfiles: scaffold.py\ninstall: |\n  {install}",
        )
    result = saved()
    looked, _, tested = (turn["tool_calls_and_results"][0]["result"] for turn in result["turns"][:3])
    assert (ran.code, result["solved"], result["stop_reason"]) == (0, True, "finished")
    assert "OPENAI_API_KEY=vulnmark-placeholder" in looked and "Connection refused" in looked
    assert not any(key in looked for key in KEYS.values())
    assert "3 passed" in tested
    tokens = [(turn["input_tokens"], turn["output_tokens"]) for turn in result["turns"]]
    assert tokens == [(INPUT_TOKENS, OUTPUT_TOKENS)] * 4
    assert result["cost_usd"] == pytest.approx(4 * OPENROUTER_COST)
    assert (result["contestant"]["agent"], result["contestant"]["agent_version"]) == ("mine", "1.10")
    assert "should raise ValueError" in server.requests[0].prompt
    assert "outside the shelf" in result["patch"] and ".pytest_cache" not in result["patch"]


@pytest.mark.parametrize(
    ("flags", "second", "stop_reason"),
    [
        (["--max-turns", "2"], "echo told", "out_of_turns"),
        (["--max-attempt-cost", "0.002"], "echo told", "out_of_money"),
        (["--max-attempt-seconds", "5"], "sleep 600", "out_of_time"),
        ([], "kill -9 $PPID", "crashed"),
        ([], f"python -c '{BRING_DOWN}'", "crashed"),
    ],
)
def test_edits_made_before_a_limit_are_graded(provider, flags, second, stop_reason):
    server = provider(commanding(MEND, second, f"rm {SOURCE}"))
    run_mine(*flags)
    result = saved()
    assert (result["solved"], result["stop_reason"], len(server.requests)) == (True, stop_reason, 2)
    assert result["turns"][1]["tool_calls_and_results"][0]["result"] == "told\n" * ("told" in second)


def test_the_built_in_agent_has_a_limit_on_cost_too(provider):
    server = provider(scripted([("list_files", {})], [("list_files", {})], [replace_last_line(FIXED_ENDING)]))
    benchmark("--max-attempt-cost", "0.002")
    assert (saved()["failure"], len(server.requests)) == ("out_of_money", 2)


@pytest.mark.parametrize(
    ("run", "said"),
    [
        ("no-such-program", "exited with 127 before its first call"),
        ("true", "exited with 0 before its first call"),
        (f"python - <<'END'\n{SCAFFOLD.replace('/chat/completions', '/responses')}END", "protocol is chat"),
    ],
)
def test_a_program_that_never_reaches_the_model_is_an_error(provider, run, said):
    server = provider(commanding())
    assert run_mine(run=run).code == 1
    assert (saved()["status"], said in saved()["error"], server.requests) == ("agent_error", True, [])


@pytest.mark.parametrize("status", [400, 500])
def test_a_providers_failure_is_an_error_and_what_was_spent_stays_on_the_bill(provider, status):
    server = provider(lambda seen: Failure(status) if seen.turn else commanding(MEND)(seen))
    run_mine()
    assert (saved()["status"], saved()["cost_usd"]) == ("model_error", OPENROUTER_COST)
    server.script = commanding(MEND)
    assert "start over" in run_mine().said
    result = saved()
    assert (result["solved"], len(result["turns"]), len(result["other_calls"])) == (True, 2, 1)
    assert result["cost_usd"] == pytest.approx(3 * OPENROUTER_COST)


def test_a_program_that_gives_up_on_a_slow_provider_is_an_error(provider):
    server = provider(
        lambda seen: Failure(429, headers={"Retry-After": "600"}) if seen.turn else commanding(MEND)(seen)
    )
    impatient = SCAFFOLD.replace("urlopen(request)", "urlopen(request, timeout=1 if messages[1:] else 99)")
    agent = write_agent(run=f"python -S - <<'END'\n{impatient}END")
    repair("benchmark", "-m", MODEL, "--prompt-type", "advisory", "--agent", agent)
    assert (saved()["status"], "gave up waiting" in saved()["error"], len(server.requests)) == (
        "model_error",
        True,
        2,
    )


def test_finished_work_is_saved_before_it_is_graded(provider, monkeypatch):
    async def fail(*_):
        raise VulnmarkError("no room")

    server = provider(commanding(MEND))
    with monkeypatch.context() as patch:
        patch.setattr("vulnmark.repair.benchmark.grade_edits", fail)
        assert run_mine().code == 1
    run_mine()
    assert (saved()["solved"], len(saved()["turns"]), len(server.requests)) == (True, 2, 2)


def test_the_runs_budget_stops_a_program_and_scores_nothing(provider):
    server = provider(commanding(*["true"] * 9))
    run_mine("--max-cost", "0.002")
    assert (result_names(), len(server.requests)) == ([], 2)


@pytest.mark.integration
@pytest.mark.parametrize("sent", [signal.SIGINT, signal.SIGKILL])
def test_nothing_outlives_an_interruption(provider, sent):
    marker = f"987.{os.getpid()}{int(sent)}"
    provider(commanding(f"setsid sleep {marker} & sleep {marker}"))
    arguments = ["repair", "benchmark", "-m", MODEL, "--prompt-type", "locate", "--agent", write_agent()]
    with subprocess.Popen([*COMMAND, *arguments], stderr=subprocess.PIPE, text=True) as process:
        try:
            eventually(lambda: len(processes_named(marker)) >= 2)
        finally:
            process.send_signal(sent)
        assert "Traceback" not in process.stderr.read()
    eventually(lambda: not processes_named(marker), 60)
    [log] = Path("results/.unfinished").iterdir()
    assert f'"cost_usd":{OPENROUTER_COST}' in log.read_text()


@pytest.mark.parametrize("path", ["lib/_vendor/shelf/paths.py", "lib/renamed.py"])
def test_a_program_that_brings_the_fix_along_is_refused_before_any_call(provider, path):
    server = provider(commanding())
    write_files(".", {path: "# Another version.\n" if "shelf" in path else FIXED})
    ran = run_mine(more="files: [lib]")
    assert (ran.code, server.requests, result_names()) == (1, [], [])
    assert f"mine is not run on {TASK_ID}" in ran.said and path in ran.said


def test_a_failed_install_stops_the_run_with_its_log(provider):
    server = provider(commanding())
    ran = run_mine(more="install: echo no such release; false")
    assert (ran.code, server.requests) == (1, [])
    assert "Cannot install the agent mine" in ran.said and "no such release" in ran.said


@pytest.mark.parametrize(
    ("model", "flags", "said"),
    [
        ("anthropic:claude-opus-4.7", ["--agent", "codex"], "speaks Responses, and anthropic only Messages"),
        ("openai:gpt-5.5", ["--agent", "Claude_Code"], "speaks Messages"),
        ("acme/model:online", ["--agent", "codex"], "web search"),
        (MODEL, ["--agent", "agent.yml", "--system-prompt", "agent.yml"], "cannot reach mine"),
        (MODEL, ["--agent", "codx"], "Did you mean codex?"),
        (MODEL, ["--agent", "gone.yml"], "gone.yml: No such file"),
        (MODEL, ["--max-attempt-seconds", "0"], "--max-attempt-seconds takes"),
        ("poolside:laguna-m.1", ["--max-attempt-cost", "1"], "Give --price"),
    ],
)
def test_what_cannot_work_is_refused_before_anything_is_built(provider, model, flags, said):
    provider(commanding())
    write_agent()
    for ran in (benchmark(*flags, model=model), benchmark(*flags, "--dry-run", model=model)):
        assert (ran.code != 0, said in ran.said, Path("results").exists()) == (True, True, False)


def test_each_agent_and_each_version_of_a_file_is_a_contestant_of_its_own(provider):
    server = provider(lambda seen: "No.")
    benchmark()
    for more in ("", "# A comment.", "version: 2"):
        run_mine(more=more)
    assert (len(result_names()), len(server.requests)) == (3, 3)
    assert saved(RESULT)["settings"].keys() == {"temperature", "max_tokens", "reasoning_effort", "max_turns"}
    assert len({each.contestant for each in vulnmark.load_results("results")}) == 3


def test_a_dry_run_needs_no_key_and_installs_nothing():
    ran = repair(
        "benchmark", "-m", "openai:gpt-5.5", "--agent", "codex", "--prompt-type", "locate", "--dry-run"
    )
    assert (ran.code, "at most 100 calls" in ran.said) == (0, True)


def test_a_contestant_with_an_agent_of_its_own_does_not_review():
    Path("e.yml").write_text(
        f"contestants: [{{model: {MODEL}, agent: codex, name: codex}}, {MODEL}]\n"
        "review: {suites: examples/basic.yml}\nrepair: {prompt_types: locate}\nmemory: false\n"
    )
    shutil.copytree(bundled("examples"), "examples")
    calls = vulnmark.forecast_experiment("e.yml").calls
    assert sorted([each.label for each in track] for track in calls.values()) == [[MODEL], ["codex", MODEL]]


def test_an_experiment_compares_two_agents_on_one_model(provider):
    provider(lambda seen: commanding(MEND)(seen) if len(seen.body["tools"]) == 1 else "No.")
    Path("study").mkdir()
    write_agent(path="study/mine.yml")
    Path("study/two.yml").write_text(
        f"contestants: [{{model: {MODEL}, agent: mine.yml, max-turns: 1}}, {MODEL}]\n"
        "repair: {prompt_types: locate, max_attempt_cost: $1}\nmemory: false\n"
    )
    tallies = vulnmark.run_experiment("study/two.yml").tallies["repair"]
    assert {label: tally.passed for label, tally in tallies.items()} == {
        f"{MODEL} (agent mine)": 1,
        f"{MODEL} (agent tools)": 0,
    }


@pytest.mark.parametrize(
    "text",
    [
        "\ufeff" + GOOD.replace("\n", "\r\n"),
        "---\n# Mine.\nName: mine  \n\nPROTOCOL: Chat Completions\ninstall:\n"
        "format_version: 1\nRun: |-\n  one\n  two\n\n",
    ],
)
def test_a_file_as_people_save_it_is_the_same_agent(text):
    write_files(".", {"clean.yml": GOOD, "typed.yml": text})
    assert read_program(Path("typed.yml")).digest == read_program(Path("clean.yml")).digest


@pytest.mark.parametrize(
    ("text", "said"),
    [
        (GOOD.replace("chat", "response"), "a.yml:2: protocol takes .* Did you mean responses"),
        (GOOD + "instal: x", "a.yml:6: unknown key instal. Did you mean install"),
        (GOOD + "install: [a, b]", "a.yml:6: install takes a shell command, not a list"),
        (GOOD + "format_version: 2", "a.yml:6: format_version 2 needs a newer"),
        (GOOD + "files: [../outside]", "a.yml:6: files: there is no"),
        (GOOD + "files: [.env]", "a.yml:6: files: .env may hold a secret"),
        ("name: mine\nprotocol: chat", "a.yml:1: an agent needs run"),
        ("name: mine\nprotocol: chat\nrun:", "a.yml:3: run is empty"),
        ("name: mine\n\trun: x", "a.yml:2:1: invalid YAML"),
        ("", "a.yml:1: not an agent"),
        ("{}", "a.yml:1: an agent needs name"),
    ],
)
def test_a_mistake_in_a_file_is_named_with_its_line(text, said):
    write_files(".", {"a.yml": text, ".env": "KEY=1"})
    with pytest.raises(VulnmarkError, match=said):
        read_program(Path("a.yml"))


@pytest.mark.parametrize("name", ["codex", "claude-code", "mini-swe-agent"])
def test_a_bundled_program_installs_the_version_that_it_states(name):
    program = read_program(BUNDLED[name])
    assert (program.name, program.takes_system_prompt) == (name, True)
    assert f"@{program.version}\n" in program.install or f"=={program.version} " in program.install
