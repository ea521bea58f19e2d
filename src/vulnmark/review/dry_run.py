"""What a run would send and roughly what it would cost. Nothing here calls or writes."""

from dataclasses import dataclass
from pathlib import Path

from vulnmark.models.messages import CHARACTERS_PER_TOKEN
from vulnmark.review.baselines.models import baselines_among
from vulnmark.review.case_review import CaseReview
from vulnmark.review.exploring import TOKENS_READ_PER_TURN, turns_allowed
from vulnmark.review.grading.judge import judge_prompt
from vulnmark.review.plan import SuitePlan
from vulnmark.review.results.resume import EarlierResults
from vulnmark.runs.forecast import REPLY_TOKENS, Forecast

VERDICT_TOKENS = 150


@dataclass
class SuiteForecast:
    name: str
    output: Path
    cases: int
    files: list[Path]
    """Those whose code is in the prompts."""
    answers: list[Forecast]
    verdicts: Forecast | None
    finished: int
    set_aside: int
    first_prompt: str | None = None


def forecast_suite(plan: SuitePlan) -> SuiteForecast:
    baselines_among(each.model for each in plan.contestants)
    earlier = EarlierResults(plan)
    judge = plan.options.judge_model
    prices = plan.options.policy.prices
    answers = [Forecast(each.model, prices, plan.labels[each.identity]) for each in plan.contestants]
    result = SuiteForecast(
        plan.suite.name,
        plan.output,
        len(plan.cases),
        list(map(Path, plan.code_hashes)),
        answers,
        Forecast(judge, prices, f"judge {judge}") if judge else None,
        plan.size - earlier.missing,
        len(earlier.dropped),
    )
    for contestant, calls in zip(plan.contestants, answers, strict=True):
        answer_tokens = min(REPLY_TOKENS, contestant.max_tokens or REPLY_TOKENS)
        for question in earlier.open_questions(contestant):
            review = CaseReview(plan, question, earlier.saved)
            if review.needs_call:
                tokens = len(review.prompt + (contestant.system_prompt or "")) // CHARACTERS_PER_TOKEN
                turns = turns_allowed(review.case, contestant)
                calls.add(tokens + TOKENS_READ_PER_TURN * (turns - 1) // 2, answer_tokens, turns)
                result.first_prompt = result.first_prompt or review.prompt
            if result.verdicts and review.needs_verdict:
                asked = judge_prompt(review.case, review.prompt, "")
                result.verdicts.add(len(asked) // CHARACTERS_PER_TOKEN + answer_tokens, VERDICT_TOKENS)
    return result
