"""List, build, validate and write tasks, and make a review suite of them."""

import asyncio
import re
import shlex
from collections.abc import Sequence
from dataclasses import dataclass, replace
from pathlib import Path
from typing import Unpack

from vulnmark.api.keywords import BuildKeywords, SandboxKeywords, TaskKeywords, sandbox_of, selected
from vulnmark.api.suites import assumption_of
from vulnmark.errors import UsageError, VulnmarkError
from vulnmark.files import StrPath
from vulnmark.repair.authoring import draft, fixes
from vulnmark.repair.authoring.draft import Draft, DraftOptions, FromCommit, FromReleases
from vulnmark.repair.authoring.osv import facts_from_osv
from vulnmark.repair.grading.grader import open_grader
from vulnmark.repair.grading.required import RequiredTests
from vulnmark.repair.validation import PHASES, PhaseResult, validate_task
from vulnmark.review.builders.cases import AssumptionChoice, WrittenSuites, suite_paths
from vulnmark.review.builders.cve.sources import TaskSource, source_from_build, source_from_releases
from vulnmark.review.builders.cve.suites import assumption_at, cve_suite_name, write_cve_suites
from vulnmark.review.suite.format import DEFAULT_MAX_TURNS, SCOPES, Scope
from vulnmark.runs.options import as_list, check_count, one_of
from vulnmark.runs.progress import LOG_ONLY, Progress
from vulnmark.runs.scheduler import run_lanes
from vulnmark.sandbox.choose import SandboxChoice
from vulnmark.tasks.build import BUILDS_AT_ONCE, BuiltTask, open_builder
from vulnmark.tasks.task import Task, select_tasks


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
                async for result in validate_task(builder, task, strict):
                    validation.phases[task.id].append(result)
                    advance(f"{task.id} {result.phase}: {result.status}")

            await run_lanes([tasks], check, workers)
    return validation


async def draft_task(
    task: str | None = None,
    *,
    package: str | None = None,
    vulnerable: str | None = None,
    fixed: str | None = None,
    repo: str | None = None,
    fix_commit: str | None = None,
    osv: StrPath | None = None,
    only: Sequence[str] = (),
    test_dependencies: Sequence[str] = (),
    protect: Sequence[str] = (),
    regression: str | None = None,
    runner: str | None = None,
    pythons: Sequence[str] = (),
    tasks_dir: StrPath = "tasks",
    progress: Progress = LOG_ONLY,
    **keywords: Unpack[SandboxKeywords],
) -> Draft:
    """Do what `vulnmark repair new` does with two releases or a fix commit."""
    facts = facts_from_osv(Path(osv)) if osv else {}
    task = task or facts.get("cve_id") or facts.get("ghsa_id")
    if not task or not re.fullmatch(r"\w[\w.-]*", task):
        raise UsageError("Give the task an id such as CVE-2025-43859, or an --osv record that has one.")
    ids = {f"{kind.lower()}_id": task for kind in ("CVE", "GHSA") if task.upper().startswith(f"{kind}-")}
    given = {
        **ids,
        "regression": _words(regression),
        "runner": runner,
        "python": as_list(pythons),
        "package": package,
    }
    fields = {name: value for name, value in [*facts.items(), *given.items()] if value}
    source = _source(package, vulnerable, fixed, repo, fix_commit)
    options = DraftOptions(fields, as_list(only), as_list(test_dependencies), as_list(protect))
    progress.notice("Fetching both versions, building, and running the changed tests...")
    async with open_builder(sandbox_of(keywords), []) as builder:
        return await draft.draft_task(builder, Path(tasks_dir, task), source, options)


async def store_fix(
    task: str,
    name: str,
    tree: StrPath,
    *,
    description: str = "",
    tasks_dir: StrPath = "tasks",
    **keywords: Unpack[SandboxKeywords],
) -> Path:
    """Do what `vulnmark repair new --store-fix` does, and return the file that it wrote."""
    if not (task and tree and fixes.FIX_NAME.fullmatch(name)):
        raise UsageError("Give a task, --tree, and --store-fix with fair, incomplete or raises.")
    [chosen] = select_tasks(Path(tasks_dir), [task])
    async with open_builder(sandbox_of(keywords), [chosen]) as builder:
        fix = fixes.fix_from_tree(await builder.build(chosen), Path(tree), description)
    return fixes.store_fix(chosen.folder, name, fix)


def _words(arguments: str | None) -> list[str]:
    try:
        return shlex.split(arguments or "")
    except ValueError as error:
        raise UsageError(f"--regression: {error}") from error


def _source(
    package: str | None, vulnerable: str | None, fixed: str | None, repo: str | None, commit: str | None
) -> FromReleases | FromCommit:
    if package and vulnerable and fixed and not (repo or commit):
        return FromReleases(package, vulnerable, fixed)
    if repo and commit and not (vulnerable or fixed):
        return FromCommit(repo, commit)
    raise UsageError("Give --package, --vulnerable and --fixed; or give --repo and --fix-commit.")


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
