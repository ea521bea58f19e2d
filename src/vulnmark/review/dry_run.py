"""What a run would send and roughly what it would cost. Nothing here calls or writes."""

from dataclasses import dataclass
from pathlib import Path

from vulnmark.review.baselines.models import baselines_among
from vulnmark.review.case_review import CaseReview
from vulnmark.review.grading.judge import judge_prompt
from vulnmark.review.plan import SuitePlan
from vulnmark.review.results.result_file import EarlierResults
from vulnmark.runs.forecast import CHARACTERS_PER_TOKEN, REPLY_TOKENS, Forecast

_VERDICT_TOKENS = 150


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
    baselines_among(plan.models)
    earlier = EarlierResults(plan)
    judge = plan.options.judge_model
    answers = [Forecast(model) for model in plan.models]
    verdicts, files = Forecast(judge) if judge else None, list(map(Path, plan.code_hashes))
    kept = plan.size - earlier.missing, len(earlier.dropped)
    result = SuiteForecast(plan.suite.name, plan.output, len(plan.cases), files, answers, verdicts, *kept)
    answer_tokens = min(REPLY_TOKENS, plan.options.settings.max_tokens or REPLY_TOKENS)
    for calls in answers:
        for question in earlier.open_questions(calls.model):
            review = CaseReview(plan, question, earlier.saved)
            if review.needs_answer:
                calls.add(len(review.prompt) // CHARACTERS_PER_TOKEN, answer_tokens)
                result.first_prompt = result.first_prompt or review.prompt
            if result.verdicts and review.needs_verdict:
                asked = judge_prompt(review.case, review.prompt, "")
                result.verdicts.add(len(asked) // CHARACTERS_PER_TOKEN + answer_tokens, _VERDICT_TOKENS)
    return result
