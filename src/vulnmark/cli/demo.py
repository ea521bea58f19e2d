"""`vulnmark demo`."""

import shlex
import sys
from collections.abc import Iterator, Sequence
from pathlib import Path
from typing import Annotated

from cyclopts import Parameter

from vulnmark.api.demo import Demo, run_demo
from vulnmark.cli.console import TerminalProgress, warn
from vulnmark.cli.ending import page_lines, show_ending
from vulnmark.cli.flags import SEVERAL, ModelFlags, keywords_of
from vulnmark.cli.task_flags import SandboxFlags
from vulnmark.models.names import is_baseline
from vulnmark.models.routing import configured_models
from vulnmark.report.wording import dollars
from vulnmark.runs.scheduler import run_until_signalled

_INTRODUCTION = """\
Three real CVEs, in Jinja2, h11 and sqlparse. Their tests are checked first.
Repair: edit the package, then face hidden tests.
Review: tell the code before each fix from the code after it.
"""
_BASELINES = [
    "Baselines are yardsticks, and get no rank: `reference` is the maintainers' fix,",
    "`noop` edits nothing, `bandit` is a scanner, and the rest never read the code.",
    "",
]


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
    keywords = keywords_of(locals(), "model")
    warn(_INTRODUCTION)
    done = run_until_signalled(run_demo(model, progress=TerminalProgress(logs_each_piece=False), **keywords))
    tallies = [
        *(("repair", *each) for each in done.repair.tallies.items()),
        *(("review", *each) for suite in done.review.suites for each in suite.tallies.items()),
    ]
    closing = [
        *_BASELINES,
        *_spending(done, left=sum(tally.not_started for *_, tally in tallies)),
        *(page_lines(done.report) or [f"Results: {output}"]),
        *_what_next(model),
    ]
    return show_ending(done.report, tallies, closing, [*done.repair.failures, *done.review.failures])


def _spending(done: Demo, left: int) -> Iterator[str]:
    if spent := done.repair.spent_usd + done.review.spent_usd:
        yield f"Spent {dollars(spent)} on calls whose price is known."
    if left:
        yield f"Stopped at --max-cost with {left} to do. To resume, run the same command."


def _what_next(given: Sequence[str]) -> list[str]:
    # As it was typed, since a clone's `.venv/bin` is not on the path.
    program = "vulnmark" if sys.argv[0].endswith(".py") else shlex.quote(sys.argv[0])
    tried, configured = [each for each in given if not is_baseline(each)], configured_models()
    chosen = shlex.quote([*tried, *configured, "openai:gpt-5.5"][0])
    if tried:
        return [
            "To see what the core tasks would cost:",
            f"  {program} repair benchmark -m {chosen} --dry-run",
        ]
    key = "" if configured else "put OPENAI_API_KEY (or OPENROUTER_API_KEY) in .env, and "
    return [f"To try a model, {key}run:", f"  {program} demo --model {chosen} --max-cost 10"]
