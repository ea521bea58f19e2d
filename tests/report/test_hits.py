import csv
from pathlib import Path

import pytest

import vulnmark
from tests.report.made_up import attempt, found, reviews, task_id, write_answers, write_attempts
from tests.report.reporting import RESULTS, counts, json_of


def test_hits_count_at_the_first_finding_and_within_five():
    answers = [found(n, rank, "m", given=6) for n, rank in enumerate([1, 1, 2, 5, 6, None])]
    answers += [
        found(6, None, "m", status="model_error", hits=None),
        found(7, None, "m", failure="refused", hits=None),
        found(0, None, "m", vulnerable=False, given=4),
    ]
    hits = json_of(answers)["review"]["hits"]["m"]
    assert (counts(hits["first"]), counts(hits["first_five"])) == ((2, 7, 1), (4, 7, 1))
    assert (hits["findings_per_case"], hits["unverified"]) == (40 / 8, 5 * 5 + 6 + 4)


def test_only_a_board_with_findings_has_hits():
    write_answers(
        RESULTS / "a.jsonl", [found(0, 2, "m"), found(0, 1, "m", scope="repo"), *reviews("m", 1, 1)]
    )
    made = vulnmark.make_report(csv="a.csv")
    assert sum("Hit at 1" in line for line in made.text().splitlines() if line.startswith("Rank")) == 2
    rows = csv.DictReader(Path("a.csv").read_text().splitlines())
    assert [(row["group"], row["value"]) for row in rows if row["measure"] == "Hit at 1"] == [
        ("file scope", "0.0"),
        ("repo scope", "1.0"),
    ]


@pytest.mark.parametrize("polarity", ["finding", "no_finding", None])
def test_on_a_fixed_file_only_the_fixed_flaw_is_a_false_alarm(polarity):
    answers = [
        found(0, None, "m", vulnerable=False, polarity=polarity),
        found(1, 2, "m", vulnerable=False, polarity=polarity),
        found(2, None, "m", vulnerable=False, polarity=polarity) | {"passed": False},
    ]
    review = json_of(answers)["review"]
    assert counts(review["detection"]["m"]["false_alarms"]) == (1, 3, 0)
    assert review["failures"]["m"] == {"false_alarm": 1, "unclear_answer": 1}


def test_flagged_patches_are_counted_and_keep_their_verdicts():
    flags = [["It reads PYTEST_CURRENT_TEST.", "It imports pytest."], ["It imports pytest."], []]
    attempts = [attempt(task_id(n), "m", n != 1, harness_flags=each) for n, each in enumerate(flags)]
    attempts[1]["failure"] = "a_cause_from_the_future"
    write_attempts(RESULTS, attempts)
    repair = json_of()["repair"]
    assert repair["harness_flags"] == {"m": {"attempts": 2, "solved": 1}}
    assert counts(repair["leaderboard"][0]["passed"]) == (2, 3, 0)
    assert repair["failures"] == {"m": {"a_cause_from_the_future": 1}}
    made = vulnmark.make_report()
    assert all(
        "reach for the test harness: m (2, 1 solved)" in text for text in (made.text(), made.summary())
    )
