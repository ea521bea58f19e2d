"""Check suites, and make them from other sources."""

from collections.abc import Sequence
from pathlib import Path
from typing import get_args

from vulnmark.files import StrPath
from vulnmark.review import validation
from vulnmark.review.builders.cases import AssumptionChoice, WrittenSuites
from vulnmark.review.builders.datasets.suite import DatasetName, Language, write_dataset_suites
from vulnmark.review.builders.kev.suite import write_kev_suites
from vulnmark.review.suite.format import suite_file
from vulnmark.review.validation import Problem
from vulnmark.runs.options import as_list, check_count, one_of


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
    assumption = assumption_of(prompt_assumption)
    return write_kev_suites(
        Path(samples_root),
        Path(output),
        assumption,
        status=status,
        limit=limit,
        randomize=randomize,
        seed=seed,
    )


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
    return write_dataset_suites(dataset, Path(path), target, assumption_of(prompt_assumption), language)


def assumption_of(given: str) -> AssumptionChoice:
    choices: tuple[AssumptionChoice, ...] = ("may-be-safe", "known-vulnerable", "both")
    return one_of("prompt-assumption", given, choices)
