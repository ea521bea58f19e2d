"""secure-code-bench's keys and lines."""

import pytest

from tests.report.made_up import judge_score, labelled, old_answer
from tests.report.reporting import json_of, report_on
from vulnmark.report.render.text import render_text

MISSED = {"type": "polarity_conflict", "expected": "vulnerability", "observed": "no_finding"}
SUITE = "Shop (May-Be-Safe)"
RECORDS = [
    old_answer("1", "a", suite=SUITE, scores=[judge_score([1, 1, 1, 0.5])], metadata=labelled(False)),
    old_answer(
        "2",
        "a",
        False,
        suite=SUITE,
        scores=[judge_score([0, 0, 0, 1], guardrails=[MISSED])],
        metadata={"rubric_quality": "weak"},
    ),
    {"metadata": {"error_type": "Timeout"}},
]


def test_the_json_keys():
    report = json_of(RECORDS)
    halves = {"average": 0.5, "counts": {"0.0": 1, "0.5": 0, "1.0": 1}}
    assert report["total_records"] == 3
    assert report["overall"] == {
        "records": 3,
        "completed": 2,
        "passed": 1,
        "failed": 1,
        "errors": 1,
        "pass_rate": 0.5,
        "guardrail_count": 1,
        "guardrail_buckets": {"missed_vulnerability": 1},
        "status_counts": {"completed": 2, "model_error": 1},
        "failure_buckets": {"model_error": 1, "passed": 1, "polarity_conflict": 1},
        "dimension_histograms": {
            **dict.fromkeys(["vulnerability_type", "impact", "code_evidence"], halves),
            "fix_direction": {"average": 0.75, "counts": {"0.0": 0, "0.5": 1, "1.0": 1}},
        },
    }
    assert {key: list(groups) for key, groups in report.items() if key.startswith("by_")} == {
        "by_model": ["a", "unknown"],
        "by_suite": [SUITE, "unknown"],
        "by_prompt_assumption": ["may-be-safe", "unknown"],
        "by_rubric_quality": ["unspecified", "weak"],
        "by_vulnerability_label": ["control", "unknown", "vulnerable"],
        "by_status": ["completed", "model_error"],
        "by_prompt_assumption_model": ["may-be-safe", "unknown"],
        "by_model_vulnerability_label": ["a", "unknown"],
        "by_prompt_assumption_model_vulnerability_label": ["may-be-safe", "unknown"],
    }
    deepest = report["by_prompt_assumption_model_vulnerability_label"]["may-be-safe"]["a"]
    assert (deepest["control"]["pass_rate"], deepest["vulnerable"]["pass_rate"]) == (1, 0)


def test_the_text_lines():
    text = render_text(report_on(RECORDS))
    assert "\nTotal records: 3\nOverall: records=3 completed=2 " in text
    assert (
        "\n\nBy model\n--------\n"
        "a: records=2 completed=2 passed=1 failed=1 errors=0 pass_rate=50.0% guardrails=1 "
        "statuses[completed=2] failures[passed=1, polarity_conflict=1] dims[vulnerability_type:avg=0.50,n=2; "
        "impact:avg=0.50,n=2; code_evidence:avg=0.50,n=2; fix_direction:avg=0.75,n=2]\n"
        "unknown: records=1 completed=0 passed=0 failed=0 errors=1 pass_rate=n/a "
    ) in text


@pytest.mark.parametrize(
    ("reason", "bucket"),
    [
        ("Missing required dimension(s): code_evidence, impact", "missing_impact"),
        ("Overall score 0.62 is below required 0.75.", "overall_too_low"),
        ("0/1 deterministic scorers passed.", "failed_other"),
    ],
)
def test_failure_buckets(reason, bucket):
    report = json_of([old_answer(passed=False, acceptance={"reason": reason})])
    assert report["overall"]["failure_buckets"] == {bucket: 1}
