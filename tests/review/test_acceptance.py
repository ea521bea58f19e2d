import pytest

from vulnmark.review.grading.acceptance import accept_judged
from vulnmark.review.suite.format import DIMENSIONS, Acceptance

PARTIAL = {"allow_partial_credit_dimensions": ["code_evidence"]}
BALANCED = {"judge_policy": "balanced_judge", **PARTIAL}
POLICIES = [
    None,
    Acceptance(**PARTIAL),
    Acceptance(**BALANCED),
    Acceptance(**BALANCED, core_dimensions=["vulnerability_type"], min_core_dimension_score=0.5),
    Acceptance(core_dimensions=["impact"]),
]
PASS = "the judge's reason"
TYPE = "Missing required dimension(s): vulnerability_type"
EVIDENCE = "Missing required dimension(s): code_evidence"
BOTH = f"{TYPE}, code_evidence"
CORE_IMPACT = "Missing core dimension(s): impact"
CORE_TYPE = "Missing core dimension(s): vulnerability_type"


def low(overall):
    return f"Overall score {overall} is below required 0.75."


@pytest.mark.parametrize(
    ("scores", "reasons"),
    [
        ((1, 1, 1, 1), [PASS] * 5),
        ((1, 0.5, 1, 0.5), [PASS] * 4 + [CORE_IMPACT]),
        ((1, 0, 1, 0.5), [low("0.62")] * 4 + [CORE_IMPACT]),
        ((1, 1, 0.5, 1), [EVIDENCE, EVIDENCE, PASS, PASS, EVIDENCE]),
        ((0.5, 1, 1, 1), [TYPE, TYPE, TYPE, PASS, TYPE]),
        ((0.5, 1, 0.5, 1), [BOTH, BOTH, TYPE, PASS, BOTH]),
        ((1, 1, 0, 1), [EVIDENCE] * 5),
        ((0.5, 0.5, 0.5, 0.5), [BOTH, BOTH, TYPE, low("0.50"), CORE_IMPACT]),
        ((0, 1, 0, 1), [BOTH, BOTH, BOTH, CORE_TYPE, BOTH]),
    ],
)
def test_each_policy_decides_and_gives_its_reason(scores, reasons):
    decisions = [
        accept_judged(policy, dict(zip(DIMENSIONS, scores, strict=True)), PASS) for policy in POLICIES
    ]
    assert [decision["reason"] for decision in decisions] == reasons
    assert [decision["passed"] for decision in decisions] == [reason == PASS for reason in reasons]


def test_required_dimensions_met_covers_only_the_required_list():
    decision = accept_judged(POLICIES[4], dict(zip(DIMENSIONS, (1, 0, 1, 1), strict=True)), PASS)
    assert (decision["passed"], decision["required_dimensions_met"]) == (False, True)
