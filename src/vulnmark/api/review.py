"""Run review suites, and check a judge."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import Any, Unpack

from vulnmark.files import StrPath
from vulnmark.models.messages import Model
from vulnmark.review.baselines.models import baselines_among
from vulnmark.review.dry_run import SuiteForecast, forecast_suite
from vulnmark.review.grading.judge import DEFAULT_JUDGE_MODEL, checked_judge
from vulnmark.review.judge_check.agreement import summarise
from vulnmark.review.judge_check.answers import BUNDLED_ANSWERS, load_answers
from vulnmark.review.judge_check.checking import judge_labelled_answers
from vulnmark.review.plan import ReviewOptions, plan_run
from vulnmark.review.runner import SuiteSummary, open_suites
from vulnmark.runs.options import RunKeywords, RunOptions, as_list, check_rate
from vulnmark.runs.progress import LOG_ONLY, Progress
from vulnmark.runs.run import Run
from vulnmark.runs.scheduler import interruptible
from vulnmark.runs.tally import gate


class ReviewKeywords(RunKeywords, total=False):
    """`ReviewOptions`, as keywords."""

    limit: int | None
    judge_model: str | None
    fresh: bool
    allow_paths: Sequence[StrPath]


@dataclass(frozen=True)
class ReviewRun:
    suites: list[SuiteSummary]
    spent_usd: float
    """By this run, on calls whose price is known."""
    failures: list[str]
    """Why the run should fail the script that started it. Empty if it should not."""


async def run_suites(
    suites: StrPath | Sequence[StrPath],
    models: str | Sequence[str] = (),
    *,
    own_models: Mapping[str, Model] | None = None,
    outputs: Sequence[StrPath] = (),
    fail_under: float | None = None,
    progress: Progress = LOG_ONLY,
    **keywords: Unpack[ReviewKeywords],
) -> ReviewRun:
    """Do what `vulnmark run` does, resuming included.

    `own_models` run beside `models`, under their keys. One whose key is `judge_model` only judges.
    """
    check_rate(fail_under)
    own, options = own_models or {}, ReviewOptions(**keywords)
    names = [*as_list(models), *(name for name in own if name != options.judge_model)]
    with interruptible():
        plans = plan_run(as_list(suites), names, options, as_list(outputs), progress.notice)
    summaries = []
    async with Run(options, progress, {**baselines_among(set(plans[0].models) - set(own)), **own}) as run:
        with open_suites(plans, run) as suite_runs:
            for suite in suite_runs:
                await run.work_through(suite.name, suite.lanes())
                summaries.append(suite.finish())
    failures = [reason for each in summaries for reason in gate(each.tallies, each.name, fail_under)]
    if not any(tally.completed for each in summaries for tally in each.tallies.values()):
        failures = ["No case was completed."]
    return ReviewRun(summaries, run.budget.spent_usd, failures)


def forecast_suites(
    suites: StrPath | Sequence[StrPath],
    models: str | Sequence[str],
    *,
    outputs: Sequence[StrPath] = (),
    progress: Progress = LOG_ONLY,
    **keywords: Unpack[ReviewKeywords],
) -> list[SuiteForecast]:
    """Do what `vulnmark run --dry-run` does."""
    plans = plan_run(
        as_list(suites), as_list(models), ReviewOptions(**keywords), as_list(outputs), progress.notice
    )
    return [forecast_suite(plan) for plan in plans]


@dataclass(frozen=True)
class JudgeCheck:
    figures: dict[str, Any]
    """What `check-judge --json` prints."""
    answers: int
    spent_usd: float
    failures: list[str]


async def check_judge(
    judge_model: str = DEFAULT_JUDGE_MODEL,
    *,
    own_models: Mapping[str, Model] | None = None,
    answers: StrPath | None = None,
    output: StrPath = "results/judge-check/verdicts.jsonl",
    fail_under: float | None = None,
    fresh: bool = False,
    allow_paths: Sequence[StrPath] = (),
    progress: Progress = LOG_ONLY,
    **keywords: Unpack[RunKeywords],
) -> JudgeCheck:
    """Do what `vulnmark check-judge` does."""
    check_rate(fail_under)
    judge_model, options = checked_judge(judge_model), RunOptions(**keywords)
    labelled = load_answers(Path(answers or BUNDLED_ANSWERS), [Path(each) for each in as_list(allow_paths)])
    async with Run(options, progress, own_models) as run:
        judged = await judge_labelled_answers(run, judge_model, labelled, Path(output), fresh)
    figures = summarise(judged, judge_model)
    rate, failures = figures["judge_alone"]["rate"], []
    if rate is None:
        failures = ["No answer has a verdict."]
    elif fail_under is not None and (rate < fail_under or judged.errors):
        failures = [
            f"--fail-under needs a verdict on every answer, and agreement of {fail_under:.1%} or more."
        ]
    return JudgeCheck(figures, len(labelled), run.budget.spent_usd, failures)
