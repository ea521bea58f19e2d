"""Decide from its scores whether an answer passes. Reports parse the reasons, so their wording is fixed."""

from collections.abc import Mapping, Sequence

from vulnmark.review.results.records import Decision, Score
from vulnmark.review.suite.format import DIMENSIONS, Acceptance, Dimension

_DEFAULT = Acceptance()


def overall_of(dimensions: Mapping[str, float]) -> float:
    return sum(dimensions[name] for name in DIMENSIONS) / len(DIMENSIONS)


def accept_judged(policy: Acceptance | None, dimensions: Mapping[str, float], judge_reason: str) -> Decision:
    policy = policy or _DEFAULT
    overall = overall_of(dimensions)
    core = [name for name in policy.core_dimensions if dimensions[name] < policy.min_core_dimension_score]
    required = [name for name in policy.required_dimensions if dimensions[name] < _threshold(policy, name)]
    failure = None
    if core:
        failure = f"Missing core dimension(s): {', '.join(core)}"
    elif required:
        failure = f"Missing required dimension(s): {', '.join(required)}"
    elif overall < policy.min_overall:
        failure = f"Overall score {overall:.2f} is below required {policy.min_overall:.2f}."
    return Decision(
        mode="judge",
        passed=failure is None,
        overall=overall,
        required_dimensions_met=not required,
        reason=failure or judge_reason,
    )


def _threshold(policy: Acceptance, name: Dimension) -> float:
    if name in policy.core_dimensions:
        return policy.min_core_dimension_score
    if policy.judge_policy == "balanced_judge" and name in policy.allow_partial_credit_dimensions:
        return min(policy.min_dimension_score, 0.5)
    return policy.min_dimension_score


def accept_scored(scores: Sequence[Score]) -> Decision:
    """For one score or more."""
    passing = sum(score["passed"] for score in scores)
    return Decision(
        mode="deterministic",
        passed=passing == len(scores),
        overall=passing / len(scores),
        required_dimensions_met=None,
        reason=f"{passing}/{len(scores)} deterministic scorers passed.",
    )


def reject(reason: str, *, judged: bool = False) -> Decision:
    """For a record that has no scores to decide by."""
    return Decision(
        mode="judge" if judged else "deterministic",
        passed=False,
        overall=0.0,
        required_dimensions_met=False if judged else None,
        reason=reason,
    )
