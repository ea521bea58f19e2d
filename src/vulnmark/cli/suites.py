"""`validate`, and the commands that make suites."""

import shlex
from collections import Counter
from pathlib import Path
from typing import Annotated

from cyclopts import Parameter

from vulnmark.api import suites as api
from vulnmark.cli.console import say, warn
from vulnmark.cli.flags import AllowPaths, keywords_of
from vulnmark.review.builders.cases import AssumptionChoice, WrittenSuites
from vulnmark.review.builders.datasets import DatasetName, Language

_NAMED_AT_MOST = 10


def validate(
    *suites: Annotated[Path, Parameter(name="SUITE", required=True)],
    allow_paths: AllowPaths = (),
) -> int:
    """Check suites without calling a model. Exits with 1 on an error, and 0 on warnings alone.

    Example: `vulnmark validate examples/basic.yml`

    Args:
        suites: Suite files in YAML.
        allow_paths: Another file or folder that the suites may read code from. Repeatable.
    """
    problems = api.validate_suites(suites, allow_paths=allow_paths)
    for problem in problems:
        say(problem)
    counts = Counter(problem.severity for problem in problems)
    say(f"Validation completed with {counts['ERROR']} error(s) and {counts['WARNING']} warning(s).")
    return 1 if counts["ERROR"] else 0


def kev_suite(
    *,
    samples_root: Path,
    output: Annotated[Path, Parameter(alias="-o")] = Path("examples/kev.yml"),
    status: str = "accepted",
    limit: int | None = None,
    prompt_assumption: AssumptionChoice = "may-be-safe",
    randomize: Annotated[bool, Parameter(negative="--ordered")] = True,
    seed: int | None = None,
    anonymize: bool = True,
) -> None:
    """Make a suite from the samples of kev-code-sample-collector, canonical or anonymized.

    Example commands:

    ```
    vulnmark kev-suite --samples-root samples
    vulnmark kev-suite --samples-root samples --prompt-assumption both --seed 42 --limit 50
    ```

    Args:
        samples_root: The folder that holds the samples, at any depth.
        output: The suite file.
        status: Take the samples with this status, or all.
        limit: Take only this many samples, after the shuffle.
        prompt_assumption: What the prompt tells the model. both writes STEM-may-be-safe.yml and
            STEM-known-vulnerable.yml.
        randomize: Shuffle the samples, or keep them in the order of their paths.
        seed: For the shuffle. By default one is drawn. The suite records it.
        anonymize: Always on: advisory ids, links and commit hashes never reach the model.
    """
    show_written(api.make_kev_suite(**keywords_of(locals(), "anonymize")))


def import_suite(
    dataset: DatasetName,
    path: Path,
    /,
    *,
    output: Annotated[Path | None, Parameter(alias="-o")] = None,
    prompt_assumption: AssumptionChoice = "may-be-safe",
    language: Language | None = None,
) -> None:
    """Make a suite from your copy of the SVEN or CASTLE data set.

    Example commands:

    ```
    vulnmark import-suite sven sven/data_train_val/val --language python
    vulnmark import-suite castle CASTLE-C250.json --prompt-assumption both
    ```

    Args:
        dataset: Which data set it is.
        path: A .jsonl file of SVEN, the .json file of CASTLE, or a folder of such files.
        output: The suite file, by default examples/DATASET.yml. The code goes into STEM-code beside it.
        prompt_assumption: What the prompt tells the model. both writes STEM-may-be-safe.yml and
            STEM-known-vulnerable.yml.
        language: Keep to code in this language.
    """
    show_written(api.import_suite(**keywords_of(locals())))


def show_written(written: WrittenSuites) -> None:
    cases = written.selection.cases
    vulnerable = [generated for generated in cases if generated.is_vulnerable]
    counts = f"{len(vulnerable)} vulnerable, {len(cases) - len(vulnerable)} control(s)"
    for path in written.paths:
        say(f"Wrote {len(cases)} case(s) to {path}: {counts}.")
    for reason, names in written.selection.left_out.items():
        say(f"Left out {len(names)} ({reason}):")
        for name in names[:_NAMED_AT_MOST] + ["..."] * (len(names) > _NAMED_AT_MOST):
            say(f"  {name}")
    if unclassed := sum(not generated.flaws for generated in vulnerable):
        warn(f"{unclassed} case(s) name no class of flaw, so only a judge can grade them.")
    if cases:
        say(f"Next: vulnmark run {shlex.join(map(str, written.paths))} -m MODEL")
    else:
        warn("The suite has no cases.")
