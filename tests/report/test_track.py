"""Leaderboards, comparisons, repeats and warnings."""

from datetime import date

import pytest

from tests.report.made_up import answer, attempt, judge_score, labelled, old_answer, task_id
from tests.report.reporting import column, counts, json_of

PROMPTS = ("advisory", "diagnose", "locate")


def solving(model, solved, tasks):
    return [attempt(task_id(number), model, number < solved) for number in range(tasks)]


def test_errors_stand_beside_the_rate():
    answers = [answer(f"case-{number}", passed=number < 30) for number in range(60)]
    answers += [answer("down", status="model_error"), answer("unjudged", status="judge_error")]
    review = json_of(answers)["review"]
    rate = review["leaderboard"][0]["passed"]
    assert counts(rate) == (30, 60, 2)
    assert (rate["low"], rate["high"]) == pytest.approx((0.377, 0.623), abs=5e-4)
    assert review["errors"] == {"acme/careful-1": {"model_error": 1, "judge_error": 1}}
    assert review["failures"] == {"acme/careful-1": {"failed_other": 30}}


def test_ties_share_a_rank_and_baselines_have_none():
    attempts = [
        *solving("baseline:reference", 4, 4),
        *solving("c", 1, 4),
        *solving("b", 3, 4),
        *solving("a", 3, 4),
        attempt(model="down", status="model_error"),
    ]
    board = json_of(attempts=attempts)["repair"]["leaderboard"]
    assert [(each["model"], each["rank"], each["baseline"]) for each in board] == [
        ("a", 1, False),
        ("b", 1, False),
        ("c", 3, False),
        ("down", None, False),
        ("baseline:reference", None, True),
    ]
    assert board[3]["passed"]["rate"] is None


def test_an_unknown_cost_is_not_zero():
    board = json_of([answer("1", cost=0.25), answer("2", cost=None)])["review"]["leaderboard"]
    assert board[0]["cost"] == {"total_usd": None, "known_usd": 0.25, "unknown": 1}


def test_prompts_and_repeats_of_a_cve_are_one_cluster():
    attempts = [
        attempt(task_id(number), solved=number < 30, prompt_type=prompt, repeat=repeat)
        for number in range(60)
        for prompt in PROMPTS
        for repeat in (1, 2)
    ]
    rate = json_of(attempts=attempts)["repair"]["leaderboard"][0]["passed"]
    assert (rate["total"], rate["clusters"]) == (360, 60)
    assert (rate["low"], rate["high"]) == pytest.approx((0.377, 0.623), abs=5e-4)


@pytest.mark.parametrize(
    ("first", "second", "clusters"),
    [
        ({"metadata": {"pair_id": "p"}}, {"case_id": "fixed", "metadata": {"pair_id": "p"}}, 1),
        ({"metadata": {"cluster": "c"}}, {"suite": "other", "metadata": {"cluster": "c"}}, 1),
        ({"suite": "KEV (may-be-safe)"}, {"suite": "KEV (known-vulnerable)"}, 1),
        ({"suite": "shop"}, {"suite": "bank"}, 2),
    ],
)
def test_which_answers_are_one_cluster(first, second, clusters):
    board = json_of([old_answer(**first), old_answer(**second)])["review"]["leaderboard"]
    assert board[0]["passed"]["clusters"] == clusters


def test_repeats():
    passes = {"always": [1, 1, 1], "once": [1, 0, 0], "never": [0, 0, 0], "cut short": [1, 1]}
    answers = [
        answer(case, passed=bool(passed), repeat=repeat)
        for case, tries in passes.items()
        for repeat, passed in enumerate(tries, 1)
    ]
    answers.append(answer("cut short", repeat=3, status="model_error"))
    _, two, three = json_of(answers)["review"]["repeats"]
    assert counts(two["pass_at_k"]) == pytest.approx((2 + 2 / 3, 4, 0))
    assert counts(two["pass_all_k"]) == (2, 4, 0)
    assert (three["k"], counts(three["pass_at_k"]), counts(three["pass_all_k"])) == (3, (2, 3, 1), (1, 3, 1))


def test_models_are_compared_on_the_cases_that_both_completed():
    attempts = [
        *solving("broad", 10, 30),
        *solving("narrow", 4, 10),
        attempt(task_id(10), "narrow", status="sandbox_error"),
    ]
    report = json_of(attempts=attempts)
    (pair,) = report["repair"]["comparisons"]
    assert (pair["first"], pair["shared"], pair["first_rate"], pair["second_rate"]) == ("broad", 10, 1, 0.4)
    assert pair["p_value"] == pytest.approx(2 / 2**6)
    assert pair["sentence"] == "broad is better than narrow."
    assert "not all given the same repair cases" in report["warnings"][0]


def test_more_comparisons_need_more_evidence():
    attempts = [*solving("a", 6, 10), *solving("b", 3, 10), *solving("c", 0, 10)]
    widest = json_of(attempts=attempts)["repair"]["comparisons"][1]
    assert (widest["p_value"], widest["adjusted_p_value"]) == pytest.approx((2 / 64, 6 / 64))
    assert (widest["better"], widest["sentence"]) == (None, "The data cannot tell a and c apart.")


def test_many_attempts_at_few_cves_decide_nothing():
    attempts = [
        attempt(task_id(number), model, model == "a", prompt)
        for model in "ab"
        for number in range(3)
        for prompt in PROMPTS
    ]
    assert json_of(attempts=attempts)["repair"]["comparisons"][0]["sentence"] == (
        "The data cannot tell a and b apart. That takes at least 6 independent cases, and they share 3."
    )


def test_models_with_no_shared_case():
    (pair,) = json_of([answer("1", "a"), answer("2", "b")])["review"]["comparisons"]
    assert pair["sentence"] == "a and b share no completed case, so they cannot be compared."


def test_the_cutoff_day_counts_as_before():
    days = ["2025-01-30", "2025-01-31T23:00:00Z", "2025-02-01", None]
    attempts = [attempt(task_id(n), "a", n == 0, facts={"published": day}) for n, day in enumerate(days)]
    split = json_of(attempts=attempts, cutoff=date(2025, 1, 31))["repair"]["by_cutoff"]
    assert column(split, "a") == {"before": (1, 2, 0), "after": (0, 1, 0), "unknown": (0, 1, 0)}


def judged_by(judge, model):
    return answer(model=model, scores=[judge_score([1] * 4, judge)])


@pytest.mark.parametrize(
    ("answers", "attempts", "warning"),
    [
        (
            [],
            [attempt(model="a"), attempt(model="b", task_digest="d2")],
            "versions of 1 task (CVE-2099-0001)",
        ),
        ([answer(model="a"), answer(model="b", prompt="Other.")], [], "versions of 1 review case (case-1)"),
        ([judged_by("x", "a"), judged_by("y", "b")], [], "different judges (x, y)"),
        (
            [answer(model="a", grading_key="1"), answer(model="b", grading_key="2")],
            [],
            "not all graded alike",
        ),
        (
            [answer(model="openai:x", metadata=labelled(True, task_id=task_id(1)))],
            [attempt(model="openai/x")],
            "Review has openai:x; repair has openai/x.",
        ),
    ],
)
def test_mixed_results_are_named(answers, attempts, warning):
    assert warning in json_of(answers, attempts)["warnings"][0]


def test_like_results_raise_no_warning():
    answers = [judged_by("x", "a"), judged_by("x", "b")]
    assert json_of(answers, [attempt(model="a"), attempt(model="b")])["warnings"] == []
