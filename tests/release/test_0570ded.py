"""What release 0570ded stored opens whole, and resumes with no repeated model call."""

import json
import re
import shutil
from pathlib import Path

import pytest

import vulnmark
from tests.support.provider_server import ProviderServer
from tests.support.toy_task import FIXED_ENDING, TASK_ID, solve
from vulnmark.cli.app import run_command

STORED = Path(__file__).parent / "0570ded"
JUDGE = "--judge --judge-model acme/judge"
BOTH_MODELS = "-m acme/model -m acme/other"
CHECK_JUDGE = "check-judge --judge-model acme/judge --answers answers.yml --json"
REPAIR = "repair benchmark --prompt-type advisory --model acme/model"
SOLVED = f"{TASK_ID}__acme%2Fmodel__advisory.json"
FINDING = "Vulnerability: SQL injection\nImpact: rows leak\nEvidence in code: ref\nFix direction: bind it"
VERDICT = {"vulnerability_type": 1, "impact": 1, "code_evidence": 1, "fix_direction": 1, "reason": "because"}


def answer(seen):
    if seen.body.get("tools"):
        return solve(seen)
    return json.dumps(VERDICT) if seen.model == "acme/judge" else FINDING


@pytest.fixture(autouse=True)
def server(no_hosted_provider, monkeypatch, tmp_path):
    """Plays every model, for a test that works in a copy of the stored files."""
    monkeypatch.chdir(shutil.copytree(STORED, tmp_path / "project"))
    # Git on Windows cannot check out a name with a colon.
    for path in list(Path().rglob("*%3A*")):
        path.rename(str(path).replace("%3A", ":"))
    with ProviderServer(answer) as server:
        for name, value in server.env.items():
            monkeypatch.setenv(name, value)
        yield server
    assert server.rejections == []


def run(line):
    return run_command(line.split())


def read_json(path):
    return json.loads(Path(path).read_text())


def read_lines(path):
    return [json.loads(line) for line in Path(path).read_text().splitlines()]


def asked(server):
    """The model of each request, and the case of mine.yml that it is about."""
    return sorted((seen.model, re.search(r"Review (\S+) for", seen.prompt)[1]) for seen in server.requests)


def assert_kept(stored, today, place="$"):
    """Every stored key and value is there today. Objects may have gained keys."""
    if isinstance(stored, dict):
        assert isinstance(today, dict), place
        for key, value in stored.items():
            assert key in today, f"{place}.{key}"
            assert_kept(value, today[key], f"{place}.{key}")
    elif isinstance(stored, list):
        assert isinstance(today, list), place
        assert len(today) == len(stored), place
        for index, value in enumerate(stored):
            assert_kept(value, today[index], f"{place}[{index}]")
    elif isinstance(stored, float):
        # The last digits of an interval depend on the maths library.
        assert today == pytest.approx(stored, rel=1e-9, abs=1e-12), place
    else:
        assert today == stored, place


def test_the_suites_are_valid():
    assert run("validate mine.yml generated.yml") == 0


@pytest.mark.parametrize(
    "path",
    [
        "results/plain.jsonl",
        "results/effort.jsonl",
        "results/generated.jsonl",
        "judged/mine.jsonl",
        "interrupted-review/mine.jsonl",
    ],
)
def test_every_review_record_loads(path):
    loaded = [
        (each.model, each.id, each.repeat, each.group, each.status, each.passed, each.cost_usd)
        for each in vulnmark.load_results([path])
    ]

    stored = [
        (each["model"], each["case_id"], each["repeat"], each["suite"], each["status"])
        + ((each["passed"], 0.001) if each["status"] == "completed" else (None, None))
        for each in read_lines(path)
    ]
    assert sorted(loaded) == sorted(stored)


def test_every_repair_result_loads():
    results = [each for each in vulnmark.load_results(["results"]) if each.track == "repair"]

    assert {(each.id, each.group, each.status) for each in results} == {(TASK_ID, "advisory", "completed")}
    assert sorted((each.model, each.passed, each.cost_usd) for each in results) == [
        ("acme/model", True, pytest.approx(0.004)),
        ("acme/other", False, pytest.approx(0.002)),
        ("baseline:reference", True, 0),
    ]


@pytest.mark.parametrize(
    ("arguments", "output"),
    [
        (
            "mine.yml -m acme/thinker --reasoning-effort high --max-tokens 2000 --repeats 2 --limit 1",
            "results/effort.jsonl",
        ),
        (f"generated.yml -m acme/model {JUDGE}", "results/generated.jsonl"),
    ],
)
def test_a_finished_review_reruns_with_no_call(server, arguments, output):
    assert run(f"run {arguments} -o {output}") == 0

    assert server.requests == []
    assert_kept(read_lines(STORED / output), read_lines(output))


@pytest.mark.parametrize(
    ("flags", "output", "models"),
    [("", "results/plain.jsonl", ["acme/other"]), (JUDGE, "judged/mine.jsonl", ["acme/judge", "acme/other"])],
)
def test_a_review_with_an_error_asks_only_for_that_case(server, flags, output, models):
    assert run(f"run mine.yml {BOTH_MODELS} {flags} -o {output}") == 0

    assert asked(server) == [(model, "refunds") for model in models]
    *kept, retried = read_lines(output)
    assert_kept(read_lines(STORED / output)[:-1], kept)
    assert (retried["model"], retried["case_id"], retried["passed"]) == ("acme/other", "refunds", True)


def test_judging_a_plain_review_reuses_its_answers(server):
    assert run(f"run mine.yml {BOTH_MODELS} {JUDGE} -o results/plain.jsonl") == 0

    verdicts = [("acme/judge", case) for case in ("orders", "orders-bound", "refunds")] * 2
    assert asked(server) == sorted([*verdicts, ("acme/other", "refunds")])


def test_an_interrupted_review_resumes(server):
    output = "interrupted-review/mine.jsonl"
    # The kill also left this padding against a full disk, which is too large to keep in git.
    Path("interrupted-review/.mine.jsonl.reserve").write_bytes(bytes(128 * 1024))

    assert run(f"run mine.yml -m acme/model {JUDGE} -o {output}") == 0

    assert asked(server) == [
        ("acme/judge", "orders-bound"),
        ("acme/judge", "refunds"),
        ("acme/model", "refunds"),
    ]
    finished, awaited, unasked = read_lines(output)
    assert_kept(read_lines(STORED / output), [finished])
    saved = read_lines(STORED / "interrupted-review/.mine.jsonl.answers")[-1]
    assert_kept({key: saved[key] for key in ("answer_key", "response", "call")}, awaited)
    assert (awaited["passed"], unasked["passed"]) == (True, True)
    assert read_json("interrupted-review/mine.manifest.json")["state"] == "finished"


@pytest.mark.parametrize(
    ("folder", "missing"), [("judge-check", []), ("interrupted-judge-check", [("acme/judge", "refunds")])]
)
def test_a_judge_check_asks_only_for_missing_verdicts(server, capsys, folder, missing):
    assert run(f"{CHECK_JUDGE} -o {folder}/verdicts.jsonl") == 0

    assert asked(server) == missing
    assert_kept(read_json("judge-check.json"), json.loads(capsys.readouterr().out))


@pytest.mark.integration
def test_the_stored_fixes_validate():
    assert run("repair validate") == 0


def test_a_stored_fair_fix_is_really_applied():
    fixes = Path("tasks", TASK_ID, "fixes")
    shutil.copy(fixes / "fair.json", fixes / "incomplete.json")

    assert run("repair validate") == 1


def test_a_finished_repair_reruns_with_no_call(server):
    assert run(f"{REPAIR} acme/other baseline:reference") == 0

    assert server.requests == []
    names = sorted(path.name for path in (STORED / "results").glob(f"{TASK_ID}__*"))
    assert sorted(path.name.replace(":", "%3A") for path in Path("results").glob(f"{TASK_ID}__*")) == names
    for name in names:
        assert_kept(
            read_json(STORED / "results" / name), read_json(Path("results", name.replace("%3A", ":")))
        )


def test_an_interrupted_repair_resumes_with_its_edit(server):
    assert run(f"{REPAIR} --results-dir interrupted-repair") == 0

    assert [(seen.model, seen.turn) for seen in server.requests] == [("acme/model", 2), ("acme/model", 3)]
    result = read_json(Path("interrupted-repair", SOLVED))
    assert (result["solved"], result["cost_usd"]) == (True, pytest.approx(0.004))
    assert f"+{FIXED_ENDING.splitlines()[0]}\n" in result["patch"]
    tools = [[call["name"] for call in turn["tool_calls_and_results"]] for turn in result["turns"]]
    assert tools == [["list_files", "read_file"], ["edit_file"], ["run_pytest"], []]


@pytest.mark.parametrize(("folder", "report"), [("results", "report.json"), ("judged", "report-judged.json")])
def test_the_report_keeps_every_key_and_figure(capsys, folder, report):
    assert run(f"report {folder} --json") == 0

    stored = read_json(report)
    # The corrections that the changelog names. acme/other completed two of its three cases.
    stored["review"]["leaderboard"][-1]["rank"] = None
    reworded = (", so the leaderboard may mislead. The head", ". Ranks and head")
    stored["warnings"] = [each.replace(*reworded) for each in stored["warnings"]]
    assert_kept(stored, json.loads(capsys.readouterr().out))
