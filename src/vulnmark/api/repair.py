"""Run the repair benchmark, and exchange work with outside agents."""

import asyncio
from collections import Counter
from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import Any, Unpack

from vulnmark.agents.baselines import BASELINE_AGENTS
from vulnmark.api.keywords import BuildKeywords, SandboxKeywords, sandbox_of, selected
from vulnmark.api.results import Result, load_results
from vulnmark.durable import exclusive
from vulnmark.errors import UsageError, VulnmarkError
from vulnmark.files import StrPath
from vulnmark.models.messages import Model
from vulnmark.models.names import is_baseline
from vulnmark.models.routing import configured_models
from vulnmark.repair.benchmark import open_benchmark
from vulnmark.repair.grading.grader import open_grader
from vulnmark.repair.outside.grading import ToGrade, grade_all, grade_and_save, plan_grading
from vulnmark.repair.outside.submissions import export_task
from vulnmark.repair.plan import RepairOptions, plan_repair
from vulnmark.repair.results import result_path
from vulnmark.runs.forecast import Forecast
from vulnmark.runs.options import RunKeywords, as_list, model_names, one_of, path_or_none
from vulnmark.runs.progress import LOG_ONLY, Progress, some
from vulnmark.runs.run import Run
from vulnmark.runs.tally import Tally
from vulnmark.tasks.build import BuiltTask, open_builder
from vulnmark.tasks.task import PROMPT_TYPES, PromptType, select_tasks


class RepairKeywords(RunKeywords, BuildKeywords, total=False):
    """`RepairOptions` as keywords, with those that choose tasks and a sandbox."""

    prompt_types: Sequence[PromptType]
    max_turns: int
    results_dir: StrPath
    clean: bool


@dataclass(frozen=True)
class RepairRun:
    results_dir: Path
    tallies: dict[str, Tally]
    """By model."""
    spent_usd: float
    """By this run, on calls whose price is known."""
    failures: list[str]
    """Why the run should fail the script that started it. Empty if it should not."""
    is_out_of_budget: bool = False


async def run_repair(
    models: str | Sequence[str] = (),
    *,
    own_models: Mapping[str, Model] | None = None,
    progress: Progress = LOG_ONLY,
    **keywords: Unpack[RepairKeywords],
) -> RepairRun:
    """Do what `vulnmark repair benchmark` does, resuming included.

    `own_models` run beside `models`, under their keys.
    """
    options, names = _options(keywords), _named_or_configured([*as_list(models), *(own_models or {})])
    tasks, sandbox, folder = selected(keywords), sandbox_of(keywords), Path(options.results_dir)
    async with Run(options, progress, own_models) as run:
        run.models.check(name for name in names if not is_baseline(name))
        with exclusive(folder / "repair"):
            plan = plan_repair(tasks, names, options, progress.notice)
            async with open_benchmark(plan, sandbox, run) as benchmark:
                await run.work_through("Repairing", benchmark.lanes())
    failures = [f"{task} could not be built." for task in benchmark.unbuilt_tasks]
    if not any(tally.completed for tally in plan.tallies.values()):
        failures.append("No attempt was completed.")
    return RepairRun(folder, plan.tallies, run.budget.spent_usd, failures, run.budget.is_spent)


@dataclass(frozen=True)
class RepairForecast:
    attempts: Mapping[str, int]
    """How many each model has yet to make."""
    calls: list[Forecast]


def forecast_repair(
    models: str | Sequence[str] = (), *, progress: Progress = LOG_ONLY, **keywords: Unpack[RepairKeywords]
) -> RepairForecast:
    """Do what `vulnmark repair benchmark --dry-run` does."""
    plan = plan_repair(
        selected(keywords), _named_or_configured(as_list(models)), _options(keywords), progress.notice
    )
    return RepairForecast(Counter(attempt.model for attempt in plan.to_do), plan.forecasts())


async def export_tasks(
    *,
    output: StrPath = "exported",
    prompt_type: PromptType = "advisory",
    progress: Progress = LOG_ONLY,
    **keywords: Unpack[BuildKeywords],
) -> dict[str, Path | None]:
    """Do what `vulnmark repair export` does. By task, the folder that was written, or None if it failed."""
    tasks, prompt_type = selected(keywords), one_of("prompt-type", prompt_type, PROMPT_TYPES)

    async def export(built: BuiltTask) -> Path:
        await asyncio.to_thread(export_task, built, prompt_type, folder := Path(output, built.task.id))
        return folder

    async with open_builder(sandbox_of(keywords), tasks) as builder:
        written = await builder.build_each(tasks, export, progress)
    return {task.id: written.get(task.id) for task in tasks}


async def grade_work(
    work: StrPath,
    *,
    model: str = "outside",
    prompt_type: PromptType | None = None,
    results_dir: StrPath = "results",
    progress: Progress = LOG_ONLY,
    **keywords: Unpack[BuildKeywords],
) -> RepairRun:
    """Do what `vulnmark repair grade` does: grade outside work, or regrade a results folder in place."""
    prompt_type = None if prompt_type is None else one_of("prompt-type", prompt_type, PROMPT_TYPES)
    plan = plan_grading(Path(work), selected(keywords), _label(model), prompt_type, Path(results_dir))
    if left := plan.without_patch:
        progress.notice(f"{len(left)} result(s) hold no patch and are left, such as {left[0]}.")
    if unknown := sorted(plan.unknown_tasks):
        progress.notice(f"Left out, since they are not among the selected tasks: {some(unknown, 10)}")
    if not plan.to_grade:
        raise VulnmarkError(f"{work}: nothing to grade")
    tallies = await grade_all(plan, sandbox_of(keywords), progress)
    left_ungraded = sum(tally.planned - tally.completed for tally in tallies.values())
    return RepairRun(
        plan.results, tallies, 0.0, [f"{left_ungraded} could not be graded."] * bool(left_ungraded)
    )


async def grade_patch(
    task: str,
    patch: str | bytes,
    *,
    model: str = "outside",
    prompt_type: PromptType = "advisory",
    tasks_dir: StrPath | None = None,
    results_dir: StrPath = "results",
    **keywords: Unpack[SandboxKeywords],
) -> Result:
    """Do what `vulnmark repair grade` does with one unified diff, building the task if need be."""
    model, prompt_type = _label(model), one_of("prompt-type", prompt_type, PROMPT_TYPES)
    [chosen] = select_tasks(path_or_none(tasks_dir), [task])
    path = result_path(Path(results_dir), chosen.id, model, prompt_type)
    entry = ToGrade(chosen, model, patch.encode() if isinstance(patch, str) else patch, prompt_type, 1, path)
    with exclusive(path.parent / "repair"):
        async with open_builder(sandbox_of(keywords), [chosen]) as builder:
            await grade_and_save(await open_grader(await builder.build(chosen)), entry)
    return load_results(path)[0]


def _options(keywords: Mapping[str, Any]) -> RepairOptions:
    return RepairOptions(**{name: keywords[name] for name in keywords.keys() - BuildKeywords.__annotations__})


def _named_or_configured(models: Sequence[str]) -> list[str]:
    if not (names := models or configured_models()):
        raise UsageError(
            "No model is configured. Give --model (baseline:reference needs no key), or set VULNMARK_MODELS."
        )
    for name in set(filter(is_baseline, model_names(names))) - BASELINE_AGENTS.keys():
        raise VulnmarkError(f"{name} is not a repair baseline. They are {' and '.join(BASELINE_AGENTS)}.")
    return model_names(names)


def _label(model: str) -> str:
    if not model.strip():
        raise UsageError("--model needs a name to record.")
    return model.strip()
