import errno
import json
import os
from pathlib import Path

import pytest

from tests.support.review import (
    FINDING,
    MANIFEST,
    OUTPUT,
    RUBRIC,
    Scripted,
    case,
    manifest,
    records,
    review,
    statuses,
    suite_of,
    superseded,
    verdict,
    write,
)
from vulnmark.durable import LineLog
from vulnmark.errors import VulnmarkError
from vulnmark.models.messages import ModelError, ModelStopped, Settings


@pytest.fixture
def model():
    suite_of(3)
    return Scripted()


@pytest.fixture
def judge():
    return Scripted(verdict())


def test_a_finished_run_is_left_as_it_is(model, judge):
    review(model, judge=judge)
    before = OUTPUT.read_bytes()
    (outcome,) = review(model, judge=judge)
    assert (len(model.prompts), len(judge.prompts), OUTPUT.read_bytes()) == (3, 3, before)
    assert (outcome.kept, outcome.tallies["model"].passed) == (3, 3)
    assert {path.name for path in OUTPUT.parent.iterdir()} <= {
        OUTPUT.name,
        MANIFEST.name,
        ".suite.jsonl.lock",
    }


def test_a_rerun_asks_only_for_what_is_missing_or_errored_even_after_a_torn_line(model):
    review(Scripted(lambda prompt: ModelError("down") if "0" in prompt else FINDING))
    write(OUTPUT, OUTPUT.read_bytes()[:-40])
    review(model)
    assert model.prompts == ["Review 0", "Review 2"]
    assert [(record["case_id"], record["passed"]) for record in records()] == [(n, True) for n in "012"]


@pytest.mark.parametrize(
    "resave",
    [
        lambda text: "\ufeff" + text,
        lambda text: text.replace("\n", "\r\n"),
        lambda text: text.replace("\n", "\n\n "),
        lambda text: text.rstrip(),
        lambda text: text + text,
        lambda text: text.replace('"passed": true, "acceptance"', '"passed": "true", "acceptance"'),
        lambda text: "".join(reversed(text.splitlines(keepends=True))),
        lambda text: 'junk\n[1]\n{"model": [], "case_id": {}, "repeat": {}}\n' + text,
    ],
)
def test_a_result_file_that_was_edited_still_resumes(model, resave):
    review(model)
    before = records()
    write(OUTPUT, resave(OUTPUT.read_text()))
    review(model, repeats=2)
    unstamped = {"graded_at": None, "planned": None}
    assert [each | unstamped for each in records()[::2]] == [each | unstamped for each in before]
    assert len(model.prompts) == 6


def test_a_damaged_line_is_named_and_set_aside(model):
    review(model)
    first, second, third = OUTPUT.read_bytes().splitlines(keepends=True)
    write(OUTPUT, first + (damaged := second.replace(b"Review", b"R\xe9view")) + third)
    review(model, notices=(notices := []))
    assert "suite.jsonl:2: not UTF-8" in notices[0]
    assert [path.read_bytes() for path in OUTPUT.parent.glob("superseded/*/suite.jsonl")] == [damaged]
    assert (statuses(), model.prompts[3:]) == (["completed"] * 3, ["Review 1"])


@pytest.mark.parametrize(
    "settings", [Settings(temperature=0.5), Settings(max_tokens=9), Settings(reasoning_effort="low")]
)
def test_other_settings_ask_again(model, settings):
    review(model)
    review(model, **vars(settings))
    assert (len(model.prompts), len(records()), len(superseded())) == (6, 6, 0)


def test_only_the_case_whose_code_changed_is_asked_again(model):
    suite_of([case("a"), case("b", prompt="{file:code.py}")])
    for code in ("old", "new"):
        write("code.py", code)
        review(model)
    assert model.prompts[2:] == ["```python\nnew\n```"]


def test_a_changed_scorer_or_judge_regrades_saved_answers_for_free(model, judge):
    review(model)
    suite_of([case(number, scorers=[{"type": "contains", "value": "absent"}]) for number in range(3)])
    review(model)
    assert [record["passed"] for record in records()] == [False] * 3
    review(model, judge=judge)
    assert [record["passed"] for record in records()] == [True] * 3
    review(model, judge=Scripted(verdict(0, 0, 0, 0)), judge_model="stricter")
    assert [record["passed"] for record in records()] == [False] * 3
    assert len(model.prompts) == 3


def test_a_verdict_is_reused_until_what_the_judge_is_asked_changes(model):
    judge = Scripted(verdict(1, 0.5, 1, 0.5))
    review(model, judge=judge)
    review(model)
    assert [record["judge_calls"] for record in records()] == [[]] * 3
    stricter, reworded = {"min_overall": 0.9}, {**RUBRIC, "notes": "new"}
    suite_of([case(0, scorers=[]), case(1, acceptance=stricter), case(2, rubric=reworded)])
    review(model, judge=judge)
    assert [(record["passed"], len(record["judge_calls"])) for record in records()] == [
        (True, 1),
        (False, 1),
        (True, 1),
    ]
    assert (len(model.prompts), len(judge.prompts)) == (3, 4)


def test_a_stopped_judge_loses_no_answer(model, judge):
    stopped = Scripted(ModelStopped("bad key"))
    review(model, judge=stopped, workers=1)
    assert (statuses(), len(stopped.prompts)) == (["judge_error"] * 3, 1)
    review(model, judge=judge)
    assert (statuses(), len(model.prompts), superseded()) == (["completed"] * 3, 3, [])


def test_the_cost_of_a_failed_judging_stays_on_the_record(model, judge):
    review(model, judge=Scripted("no verdict"))
    review(model, judge=judge)
    assert [len(record["judge_calls"]) for record in records()] == [3] * 3


def test_a_mistyped_model_leaves_no_trace_in_the_next_run(model):
    review(model)
    before = records()
    review({"typo": Scripted(ModelStopped("no such model", "unknown_model"))})
    review(model)
    assert (records(), len(model.prompts), len(superseded())) == (before, 3, 3)
    assert [each["contestant"]["model"] for each in manifest()["planned"]] == ["model"]


def test_records_that_a_run_would_drop_are_moved_aside_and_not_paid_for_again(model):
    review(model)
    before, notices = records(), []
    suite_of(1)
    review(model, notices=notices)
    assert superseded() == before[1:]
    assert "superseded" in notices[0]
    suite_of(3)
    (outcome,) = review(model)
    assert (outcome.kept, outcome.reused, len(model.prompts)) == (1, 2, 3)


def test_fresh_asks_again_and_older_answers_never_come_back(model):
    review(model)
    review(model, limit=2)
    newer = Scripted("a newer answer")
    review(newer, limit=1, fresh=True)
    review(newer)
    assert [record["response"] for record in records()] == ["a newer answer"] * 3
    assert sorted(record["case_id"] for record in superseded()) == ["0", "1", "2"]


def test_deleting_the_result_file_starts_afresh(model):
    review(model)
    review(model, limit=1)
    OUTPUT.unlink()
    review(model)
    assert len(model.prompts) == 6


def test_a_rerun_over_a_file_from_secure_code_bench_destroys_nothing(model):
    old = {"suite": "suite", "case_id": "0", "model": "model", "status": "completed", "response": "old"}
    write(OUTPUT, content := json.dumps(old) + "\n")
    write(MANIFEST, '{"old": true}')
    review(model)
    (folder,) = OUTPUT.parent.glob("superseded/*")
    assert {path.name: path.read_text() for path in folder.iterdir()} == {
        OUTPUT.name: content,
        MANIFEST.name: '{"old": true}',
    }
    assert [record["response"] for record in records()] == [FINDING] * 3


def test_results_in_a_newer_format_are_left_alone(model):
    write(OUTPUT, content := '{"case_id": "0", "format_version": 2}\n')
    with pytest.raises(VulnmarkError, match="needs a newer vulnmark"):
        review(model)
    assert OUTPUT.read_text() == content


@pytest.mark.parametrize("writes_that_fit", range(7))
def test_a_disk_that_fills_mid_run_loses_no_answer_or_verdict(model, judge, monkeypatch, writes_that_fit):
    """The disk is full from some write on, for as long as the run keeps its reserve."""
    suite_of(6)
    append, writes = LineLog.append, []

    def append_while_there_is_room(log, line):
        writes.append(line)
        if len(writes) > writes_that_fit and Path("results/.suite.jsonl.reserve").exists():
            raise VulnmarkError(f"Cannot write {log.path}: {os.strerror(errno.ENOSPC)}")
        return append(log, line)

    with monkeypatch.context() as patch, pytest.raises(VulnmarkError, match="No space left"):
        patch.setattr(LineLog, "append", append_while_there_is_room)
        review(model, judge=judge, workers=3)
    review(model, judge=judge)
    assert (statuses(), len(model.prompts), len(judge.prompts)) == (["completed"] * 6, 6, 6)


@pytest.mark.skipif(os.geteuid() == 0, reason="root can write anywhere")
@pytest.mark.parametrize("read_only", [OUTPUT, OUTPUT.parent])
def test_a_read_only_output_is_refused_before_paying(model, read_only):
    review(model, limit=1)
    before = OUTPUT.read_bytes()
    read_only.chmod(0o555)
    with pytest.raises(VulnmarkError, match="Cannot write"):
        review(model)
    assert (len(model.prompts), OUTPUT.read_bytes()) == (1, before)
