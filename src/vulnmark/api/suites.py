"""Check suites, and make them from other sources."""

import secrets
from collections.abc import Sequence
from pathlib import Path
from typing import get_args

from vulnmark.files import StrPath
from vulnmark.review import validation
from vulnmark.review.builders.cases import AssumptionChoice, WrittenSuites, write_suites
from vulnmark.review.builders.datasets import CREDITS, DatasetName, Language, read_dataset
from vulnmark.review.builders.kev import read_samples
from vulnmark.review.suite.code_files import real_path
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
    """Do what `vulnmark kev-suite` does. A shuffle with no `seed` draws one, which the suite records."""
    if limit is not None:
        check_count("limit", limit, 0)
    status, root, target = status.strip().lower(), Path(samples_root), Path(output)
    choice = assumption_of(prompt_assumption)
    seed = secrets.randbelow(2**31) if randomize and seed is None else seed
    selection = read_samples(root, status, limit, seed if randomize else None)
    generation = {"status": status, "limit": limit, "anonymize": True, "randomize": randomize, "seed": seed}
    generation["samples_root"] = str(real_path(root))
    return write_suites(
        selection,
        target,
        choice,
        lambda each: f"KEV code samples ({status}, {each})",
        "kev_generation",
        generation,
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
    target, assumption = Path(output or f"examples/{dataset}.yml"), assumption_of(prompt_assumption)
    selection, title = (
        read_dataset(dataset, Path(path), language),
        f"{dataset.upper()} {language or ''}".strip(),
    )
    generation = {"dataset": dataset, "credit": CREDITS[dataset], "language": language}
    return write_suites(
        selection, target, assumption, lambda each: f"{title} ({each})", "import_generation", generation
    )


def assumption_of(given: str) -> AssumptionChoice:
    choices: tuple[AssumptionChoice, ...] = ("may-be-safe", "known-vulnerable", "both")
    return one_of("prompt-assumption", given, choices)
