"""`vulnmark demo`."""

import shlex
import sys
from pathlib import Path
from typing import Annotated

from cyclopts import Parameter

from vulnmark.api.demo import run_demo
from vulnmark.cli.console import TERMINAL, plain, say, terminal
from vulnmark.cli.flags import SEVERAL, ModelFlags, keywords_of
from vulnmark.cli.repair import show_repair
from vulnmark.cli.review import show_review
from vulnmark.cli.summaries import exit_code
from vulnmark.cli.task_flags import SandboxFlags
from vulnmark.cli.tasks import show_validation
from vulnmark.models.names import is_baseline
from vulnmark.models.routing import configured_models
from vulnmark.runs.scheduler import run_until_signalled


def demo(
    *,
    model: Annotated[tuple[str, ...], SEVERAL, Parameter(alias="-m")] = (),
    output: Annotated[Path, Parameter(alias="-o")] = Path("vulnmark-demo"),
    sandbox: SandboxFlags = SandboxFlags(),
    calls: ModelFlags = ModelFlags(),
) -> int:
    """Try both tracks on three real CVEs. It needs no key, and spends nothing without --model.

    Example: `vulnmark demo --model openai:gpt-5.5 --max-cost 10`

    Args:
        model: A model to try beside the baselines: three repairs and six reviews. --max-cost holds for each
            track.
        output: The folder for the suite, the results and the page.
    """
    done = run_until_signalled(run_demo(model, progress=TERMINAL, **keywords_of(locals(), "model")))
    _heading("1/4 Three tasks, with their tests proved sound")
    show_validation(done.validation)
    _heading("2/4 Repair: edit the package, then face the hidden tests")
    show_repair(done.repair)
    _heading("3/4 Review: tell the code before each fix from the code after it")
    show_review(done.review)
    _heading("4/4 Report")
    say(done.report.text())
    for page in done.report.written:
        say(f"\nOpen the page: {page.absolute().as_uri()}")
    _say_what_next(has_model=not all(map(is_baseline, model)))
    return exit_code([*done.repair.failures, *done.review.failures])


def _heading(title: str) -> None:
    terminal().print(plain(f"\n== {title}", "bold"))


def _say_what_next(has_model: bool) -> None:
    # As it was typed, since a clone's `.venv/bin` is not on the path.
    program = "vulnmark" if sys.argv[0].endswith(".py") else shlex.quote(sys.argv[0])
    configured = configured_models()
    chosen = shlex.quote(configured[0]) if configured else "openai:gpt-5.5"
    if has_model:
        say(f"\nTo see what the whole corpus would cost:\n  {program} repair benchmark -m {chosen} --dry-run")
        return
    key = "" if configured else "put OPENAI_API_KEY (or OPENROUTER_API_KEY) in .env, and "
    say(f"\nTo try a real model, {key}run:\n  {program} demo --model {chosen} --max-cost 10")
