"""Check suites, and make them from other sources."""

import asyncio
from collections.abc import Sequence
from dataclasses import replace
from pathlib import Path
from typing import Unpack, get_args

from vulnmark.api.keywords import BuildKeywords, sandbox_of, selected
from vulnmark.errors import VulnmarkError
from vulnmark.files import StrPath
from vulnmark.review import validation
from vulnmark.review.builders.cases import AssumptionChoice
from vulnmark.review.builders.cve.pairs import write_cve_suites
from vulnmark.review.builders.datasets.suite import DatasetName, Language, write_dataset_suites
from vulnmark.review.builders.kev.suite import write_kev_suites
from vulnmark.review.builders.writing import WrittenSuites, suite_paths
from vulnmark.review.suite.format import suite_file
from vulnmark.review.validation import Problem
from vulnmark.runs.options import as_list, check_count, one_of
from vulnmark.runs.progress import LOG_ONLY, Progress
from vulnmark.tasks.build import BuiltTask
from vulnmark.tasks.builder import open_builder


def validate_suites(
    suites: StrPath | Sequence[StrPath], *, allow_paths: Sequence[StrPath] = ()
) -> list[Problem]:
    """Do what `vulnmark validate` does."""
    paths = [suite_file(suite) for suite in as_list(suites)]
    return list(validation.validate_suites(paths, [Path(each) for each in as_list(allow_paths)]))


def make_kev_suite(
    samples_root: StrPath,
    *,
    output: StrPath = "examples/kev.yml",
    status: str = "accepted",
    limit: int | None = None,
    prompt_assumption: AssumptionChoice = "may-be-safe",
    randomize: bool = True,
    seed: int | None = None,
) -> WrittenSuites:
    """Do what `vulnmark kev-suite` does."""
    if limit is not None:
        check_count("limit", limit, 0)
    assumption = _assumption(prompt_assumption)
    return write_kev_suites(
        Path(samples_root),
        Path(output),
        assumption,
        status=status,
        limit=limit,
        randomize=randomize,
        seed=seed,
    )


async def make_cve_suite(
    *,
    output: StrPath = "examples/cve.yml",
    prompt_assumption: AssumptionChoice = "both",
    progress: Progress = LOG_ONLY,
    **keywords: Unpack[BuildKeywords],
) -> WrittenSuites:
    """Do what `vulnmark cve-suite` does. A pair needs the source alone, so no test is run."""
    path, assumption, tasks = Path(output), _assumption(prompt_assumption), selected(keywords)
    suite_paths(path, assumption)
    async with open_builder(sandbox_of(keywords), tasks) as builder:
        built = await builder.build_each(tasks, _as_built, progress)
    if not built:
        raise VulnmarkError("No task could be built, so no suite was written.")
    written = await asyncio.to_thread(write_cve_suites, list(built.values()), path, assumption)
    return replace(written, unbuilt_tasks=[task.id for task in tasks if task.id not in built])


def import_suite(
    dataset: DatasetName,
    path: StrPath,
    *,
    output: StrPath | None = None,
    prompt_assumption: AssumptionChoice = "may-be-safe",
    language: Language | None = None,
) -> WrittenSuites:
    """Do what `vulnmark import-suite` does."""
    dataset = one_of("dataset", dataset, get_args(DatasetName))
    language = language and one_of("language", language, get_args(Language))
    target = Path(output or f"examples/{dataset}.yml")
    return write_dataset_suites(dataset, Path(path), target, _assumption(prompt_assumption), language)


def _assumption(given: str) -> AssumptionChoice:
    choices: tuple[AssumptionChoice, ...] = ("may-be-safe", "known-vulnerable", "both")
    return one_of("prompt-assumption", given, choices)


async def _as_built(built: BuiltTask) -> BuiltTask:
    return built
