import json

import pytest

from tests.support.review import (
    FINDING,
    MANIFEST,
    OUTPUT,
    Scripted,
    records,
    review,
    suite_of,
    superseded,
    verdict,
    write,
)
from vulnmark.models.messages import Settings

OLD_ANSWER = "Vulnerability: an injection, found last year"


def old_record(number, **fields):
    answered = {"prompt": f"Review {number}", "response": OLD_ANSWER, "passed": False}
    return {"suite": "suite", "case_id": str(number), "model": "model", **answered, **fields}


def old_run(old, record_count=None):
    suite_of(4)
    write(OUTPUT, "".join(json.dumps(record) + "\n" for record in old))
    options = {"temperature": 0.0, "max_tokens": None}
    write(MANIFEST, json.dumps({"options": options, "output": {"record_count": record_count or len(old)}}))
    return old


def test_answers_to_the_same_prompts_are_graded_again_and_the_old_records_are_kept():
    old = old_run(
        [
            old_record(0),
            old_record(1, status="judge_error"),
            old_record(2, status="model_error", response=""),
            old_record(3, prompt="Review other code"),
        ]
    )
    (outcome,) = review(model := Scripted(), judge=Scripted(verdict()))
    assert (sorted(model.prompts), outcome.reused) == (["Review 2", "Review 3"], 2)
    assert [record["response"] for record in records()] == [OLD_ANSWER] * 2 + [FINDING] * 2
    assert (outcome.tallies["model"].passed, superseded()) == (4, old)
    assert records()[0]["call"]["route"] == "secure-code-bench"


def test_the_answers_of_a_model_that_is_named_only_later_are_still_there():
    old_run([old_record(number) for number in range(4)])
    review({"other": Scripted()})
    review(model := Scripted(), repeats=2)
    assert len(model.prompts) == 4
    assert [record["response"] for record in records()] == [FINDING] * 4 + [OLD_ANSWER, FINDING] * 4


@pytest.mark.parametrize(
    ("record_count", "options"),
    [
        (None, vars(Settings(temperature=1))),
        (None, vars(Settings(max_tokens=9))),
        (None, vars(Settings(reasoning_effort="high"))),
        (None, {"fresh": True}),
        (7, {}),
    ],
)
def test_nothing_is_inherited_under_other_settings_or_a_manifest_of_another_run(record_count, options):
    old_run([old_record(0)], record_count)
    review(Scripted(), **options)
    assert [record["response"] for record in records() if "answer_key" in record] == [FINDING] * 4
