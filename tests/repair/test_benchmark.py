"""Which attempts a run makes, skips, resumes and sets aside."""

import json
from pathlib import Path

import pytest

from tests.support.provider_server import KEYS, Answer, Failure
from tests.support.repair import MODEL, RESULT, benchmark, edit_json, repair, result_names, saved
from tests.support.toy_task import FIXED_ENDING, TASK_ID, replace_last_line, scripted
from vulnmark.durable import exclusive
from vulnmark.repair.results import transcript_path

pytestmark = pytest.mark.usefixtures("toy")

LOOK = ("list_files", {})
FIX = replace_last_line(FIXED_ENDING)
fix_at_once = scripted([FIX])
fix_slowly = scripted([FIX], *[[LOOK]] * 16)


def failing_at(turn, script):
    return lambda seen: Failure(503) if seen.turn + 1 == turn else script(seen)


def test_the_reference_solves_and_no_change_does_not_under_every_prompt():
    ran = repair("benchmark", "--model", "baseline:reference", "baseline:noop")
    assert ran.code == 0
    assert {name: saved(f"results/{name}")["solved"] for name in result_names()} == {
        f"{TASK_ID}__baseline:{model}__{prompt}.json": model == "reference"
        for model in ("noop", "reference")
        for prompt in ("advisory", "diagnose", "locate")
    }


def test_with_no_flags_every_model_that_has_a_key_in_dot_env_tries_every_prompt(provider, monkeypatch):
    provider(lambda seen: "Done.")
    for name in KEYS:
        monkeypatch.delenv(f"{name.upper()}_API_KEY")
    Path(".env").write_text(f"POOLSIDE_API_KEY={KEYS['poolside']}\n")
    assert "poolside:laguna-s-2.1: 0/3 solved, 0 error(s)" in repair("benchmark").said
    assert len(result_names()) == 3


def test_each_prompt_type_sends_its_own_file(provider, toy):
    server = provider(lambda seen: "Done.")
    repair("benchmark", "-m", MODEL, "--prompt-type", "diagnose", "--prompt-type", "locate")
    assert sorted(seen.prompt for seen in server.requests) == sorted(
        (toy / name).read_text().strip() for name in ("diagnose.md", "locate.md")
    )


def test_a_rerun_skips_what_is_finished_and_adds_repeats(provider):
    server = provider(fix_at_once)
    benchmark()
    first = RESULT.read_bytes()
    ran = benchmark("--repeats", "3")
    assert "1 attempt(s) are already finished" in ran.said
    assert "of them" not in ran.said
    assert result_names() == [RESULT.name, f"{RESULT.stem}__2.json", f"{RESULT.stem}__3.json"]
    assert [saved(f"results/{name}")["repeat"] for name in result_names()] == [1, 2, 3]
    assert (RESULT.read_bytes(), len(server.requests)) == (first, 6)


def test_a_provider_failure_at_turn_15_does_not_cost_the_first_14_again(provider):
    provider(failing_at(15, fix_slowly))
    ran = benchmark()
    assert (ran.code, saved()["status"], len(saved()["turns"])) == (1, "model_error", 14)
    assert "0/0 solved, 1 error(s)\n  1 model_error: " in ran.said

    server = provider(fix_slowly)
    assert "1 unfinished attempt(s) go on" in benchmark().said
    assert [seen.turn + 1 for seen in server.requests] == [15, 16, 17, 18]
    assert (saved()["solved"], saved()["error"], len(saved()["turns"])) == (True, None, 18)
    assert saved()["cost_usd"] == pytest.approx(0.018)


@pytest.mark.parametrize(("bytes_lost", "first_turn"), [(1, 3), (20, 3), (400, 2)])
def test_a_torn_transcript_resumes_from_its_last_whole_line(provider, bytes_lost, first_turn):
    provider(failing_at(3, fix_slowly))
    benchmark()
    path = transcript_path(RESULT)
    path.write_bytes(path.read_bytes()[:-bytes_lost])
    server = provider(failing_at(5, fix_slowly))
    benchmark()
    assert server.requests[0].turn + 1 == first_turn
    server = provider(fix_slowly)
    benchmark()
    assert (server.requests[0].turn + 1, saved()["solved"]) == (5, True)


def test_other_settings_leave_an_unfinished_attempt_to_be_resumed(provider):
    provider(failing_at(2, fix_at_once))
    benchmark()
    server = provider(fix_at_once)
    benchmark("--max-turns", "5")
    benchmark()
    assert [seen.turn for seen in server.requests] == [0, 1, 1]


def test_an_unfinished_attempt_with_another_prompt_starts_again_and_is_kept(provider, toy):
    provider(failing_at(2, fix_at_once))
    benchmark()
    server = provider(fix_at_once)
    (toy / "advisory.md").write_text("Other words.")
    assert "start again" in benchmark().said
    assert [seen.turn for seen in server.requests] == [0, 1]
    [kept] = Path("results").rglob("superseded/*/*.jsonl")
    assert "outside the shelf" in kept.read_text()


@pytest.mark.parametrize("flags", [("--max-turns", "5"), ("--temperature", "1")])
def test_other_settings_get_a_result_of_their_own(provider, flags):
    server = provider(fix_at_once)
    benchmark()
    before = RESULT.read_bytes()
    benchmark(*flags)
    assert (len(server.requests), len(result_names()), RESULT.read_bytes()) == (4, 2, before)


def test_a_rerun_tells_a_new_prompt_from_a_new_version_of_the_task(toy):
    benchmark(model="baseline:noop")
    (toy / "advisory.md").write_text("Other words.")
    edit_json(toy / "meta.json", cvss=1.0)
    said = benchmark(model="baseline:noop").said
    assert ("another prompt" in said, "another version of the task" in said) == (True, False)
    (toy / "test_security.py").write_text("def test_other(): ...")
    assert "another version of the task" in benchmark(model="baseline:noop").said


def test_a_result_from_cve_bench_counts_as_finished(provider):
    server = provider(fix_at_once)
    tests = [{"kind": "security", "name": "test_a", "outcome": "passed"}]
    RESULT.parent.mkdir()
    RESULT.write_text(
        json.dumps({"cve_id": TASK_ID, "model_id": MODEL, "prompt_type": "advisory", "tests": tests})
    )
    said = benchmark().said
    assert ("made by CVE-Bench" in said, "1/1 solved" in said, server.requests) == (True, True, [])


def test_a_damaged_result_is_named_and_left(provider):
    server = provider(fix_at_once)
    RESULT.parent.mkdir()
    RESULT.write_text('{"cve_id": ')
    ran = benchmark()
    assert (ran.code, server.requests, RESULT.read_text()) == (1, [], '{"cve_id": ')
    assert f"{RESULT}:1:12: invalid JSON" in ran.said


def test_clean_sets_aside_only_its_selection(provider):
    provider(fix_at_once)
    benchmark("--repeats", "2")
    benchmark(model="baseline:noop")
    provider(lambda seen: "Done.")
    benchmark("--clean", "--repeats", "2")
    [folder] = Path("results/superseded").iterdir()
    assert [saved(path)["solved"] for path in folder.iterdir()] == [True, True]
    assert (saved()["solved"], len(result_names())) == (False, 3)


def test_a_dry_run_sends_moves_and_writes_nothing(provider):
    server = provider(fix_at_once)
    ran = repair("benchmark", "--dry-run", "-m", "anthropic:claude-haiku-4-5-20251001", "local:own")
    assert "20251001: 3 attempt(s), at most 60 calls, about $1.41" in ran.said
    assert "local:own: 3 attempt(s), at most 60 calls, free" in ran.said
    assert (ran.code, server.requests, Path("results").exists()) == (0, [], False)
    benchmark()
    assert "1 attempt(s), at most 20 calls" in benchmark("--dry-run", "--clean").said
    assert (result_names(), len(server.requests)) == ([RESULT.name], 2)


def test_max_cost_stops_between_turns_and_the_next_run_goes_on(provider):
    server = provider(fix_slowly)
    ran = benchmark("--max-cost", "0.0025")
    assert (len(server.requests), result_names()) == (3, [])
    assert "Stopped at --max-cost with 1 to do" in ran.said
    assert "Stopped" not in benchmark("--max-cost", "0.0145").said
    assert ([seen.turn for seen in server.requests], saved()["solved"]) == (list(range(18)), True)


def test_one_models_errors_spare_the_other(provider):
    provider(lambda seen: Failure(500) if seen.model == "acme/down" else Answer("Done."))
    said = benchmark("--model", "acme/down").said
    assert f"{MODEL}: 0/1 solved, 0 error(s)" in said
    assert "acme/down: 0/0 solved, 1 error(s)" in said


def test_two_runs_cannot_share_a_results_folder(provider):
    server = provider(fix_at_once)
    with exclusive(Path("results/repair")):
        ran = benchmark()
    assert (ran.code, server.requests, "Another run is writing" in ran.said) == (1, [], True)


@pytest.mark.parametrize(
    ("flags", "code", "message"),
    [
        ((), 2, "No model is configured"),
        (("-m", "baseline:bandit"), 1, "not a repair baseline"),
        (("-m", MODEL), 1, "OPENROUTER_API_KEY"),
        (("-m", "baseline:noop", "--task", "CVE-1"), 1, "no task CVE-1"),
        (("-m", "baseline:noop", "--repeats", "0"), 2, "--repeats"),
    ],
)
def test_a_mistake_stops_the_run_before_it_starts(flags, code, message):
    ran = repair("benchmark", *flags)
    assert (ran.code, message in ran.said, Path("results").exists()) == (code, True, False)
