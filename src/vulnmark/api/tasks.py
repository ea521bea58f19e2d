"""List, build and validate tasks, and make a review suite of them."""

import asyncio
from collections.abc import Sequence
from dataclasses import dataclass, replace
from pathlib import Path
from typing import Unpack

from vulnmark.api.keywords import BuildKeywords, TaskKeywords, sandbox_of, selected
from vulnmark.api.suites import assumption_of
from vulnmark.errors import VulnmarkError
from vulnmark.files import StrPath
from vulnmark.repair.authoring.fixes import store_edited_trees, trees_of
from vulnmark.repair.grading.grader import open_grader
from vulnmark.repair.grading.required import RequiredTests
from vulnmark.repair.validation import PHASES, PhaseResult, validate_task
from vulnmark.review.builders.cases import AssumptionChoice, WrittenSuites, suite_paths
from vulnmark.review.builders.cve.sources import TaskSource, source_from_build, source_from_releases
from vulnmark.review.builders.cve.suites import assumption_at, cve_suite_name, write_cve_suites
from vulnmark.review.suite.format import DEFAULT_MAX_TURNS, SCOPES, Scope
from vulnmark.runs.options import check_count, one_of
from vulnmark.runs.progress import LOG_ONLY, Progress
from vulnmark.runs.scheduler import run_lanes
from vulnmark.sandbox.choose import SandboxChoice
from vulnmark.tasks.build import BUILDS_AT_ONCE, Builder, BuiltTask, open_builder
from vulnmark.tasks.task import Task


def list_tasks(**keywords: Unpack[TaskKeywords]) -> list[Task]:
    """Do what `vulnmark repair list` does."""
    return selected(keywords)


async def build_tasks(
    *,
    skip_base: bool = False,
    workers: int = BUILDS_AT_ONCE,
    progress: Progress = LOG_ONLY,
    **keywords: Unpack[BuildKeywords],
) -> dict[str, RequiredTests | None]:
    """Do what `vulnmark repair build` does. By task, the tests that must pass, or None if it failed."""
    tasks = selected(keywords)
    async with open_builder(replace(sandbox_of(keywords), skip_base=skip_base), tasks) as builder:
        graders = await builder.build_each(tasks, open_grader, progress, workers)
    return {task.id: graders[task.id].required if task.id in graders else None for task in tasks}


@dataclass(frozen=True)
class Validation:
    phases: dict[str, list[PhaseResult]]
    """By task."""

    @property
    def failed(self) -> list[str]:
        return [task for task, phases in self.phases.items() if any(each.status == "fail" for each in phases)]


async def validate_tasks(
    *,
    strict: bool = False,
    skip_build: bool = False,
    workers: int = BUILDS_AT_ONCE,
    progress: Progress = LOG_ONLY,
    **keywords: Unpack[BuildKeywords],
) -> Validation:
    """Do what `vulnmark repair validate` does."""
    tasks = selected(keywords)
    validation = Validation({task.id: [] for task in tasks})
    async with open_builder(replace(sandbox_of(keywords), skip_build=skip_build), tasks) as builder:
        with progress.stage("Validating", len(tasks) * len(PHASES)) as advance:

            async def check(task: Task) -> None:
                await _store_trees(builder, task, progress)
                async for result in validate_task(builder, task, strict):
                    validation.phases[task.id].append(result)
                    advance(f"{task.id} {result.phase}: {result.status}")

            await run_lanes([tasks], check, workers)
    return validation


async def _store_trees(builder: Builder, task: Task, progress: Progress) -> None:
    """A draft's fixes are validated as they stand in its trees."""
    if not trees_of(task):
        return
    try:
        built = await builder.build(task)
    except VulnmarkError:
        return  # Validation reports it.
    for path in await asyncio.to_thread(store_edited_trees, built):
        progress.notice(f"{task.id}: stored fixes/{path.name} from its tree")


async def make_cve_suite(
    *,
    output: StrPath | None = None,
    scope: Scope = "excerpt",
    prompt_assumption: AssumptionChoice = "both",
    max_turns: int = DEFAULT_MAX_TURNS,
    progress: Progress = LOG_ONLY,
    **keywords: Unpack[BuildKeywords],
) -> WrittenSuites:
    """Do what `vulnmark cve-suite` does. A case needs the source alone, so no test is run."""
    assumption, scope = assumption_of(prompt_assumption), scope_of(scope)
    check_count("max-turns", max_turns)
    path = Path(output or Path("examples", cve_suite_name(scope)))
    suite_paths(path, assumption_at(scope, assumption))
    tasks = selected(keywords)
    sources = await sources_of(tasks, sandbox_of(keywords), progress)
    if not sources:
        raise VulnmarkError("No task's source could be had, so no suite was written.")
    written = await asyncio.to_thread(
        write_cve_suites, list(sources.values()), path, assumption, scope, max_turns
    )
    return replace(written, unbuilt_tasks=[task.id for task in tasks if task.id not in sources])


def scope_of(given: str) -> Scope:
    return one_of("scope", given, SCOPES)


async def sources_of(
    tasks: Sequence[Task], sandbox: SandboxChoice, progress: Progress
) -> dict[str, TaskSource]:
    """By id. A task that pins releases needs only their archives. One that fails is named and left out."""
    sources = {}
    for task in (task for task in tasks if "meta.json" in task.unfilled):
        progress.notice(f"{task.id} is left out: `review` in its meta.json is not filled in")
    tasks = [task for task in tasks if "meta.json" not in task.unfilled]
    for task in (task for task in tasks if task.meta.releases):
        try:
            sources[task.id] = await asyncio.to_thread(source_from_releases, task)
        except VulnmarkError as error:
            progress.notice(f"{task.id} is left out: {error}")
    if others := [task for task in tasks if not task.meta.releases]:
        async with open_builder(sandbox, others) as builder:
            sources |= await builder.build_each(others, _source_of, progress)
    return sources


async def _source_of(built: BuiltTask) -> TaskSource:
    return await asyncio.to_thread(source_from_build, built)
