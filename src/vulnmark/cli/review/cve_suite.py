"""`vulnmark cve-suite`. It needs a sandbox, which the other review commands do without."""

from pathlib import Path
from typing import Annotated

from cyclopts import Parameter

from vulnmark.api.tasks import make_cve_suite
from vulnmark.cli.console import TERMINAL, warn
from vulnmark.cli.flags import keywords_of
from vulnmark.cli.repair.flags import SandboxFlags, TaskFlags
from vulnmark.cli.review.suites import show_written
from vulnmark.review.builders.cases import AssumptionChoice
from vulnmark.runs.scheduler import run_until_signalled


def cve_suite(
    *,
    output: Annotated[Path, Parameter(alias="-o")] = Path("examples/cve.yml"),
    prompt_assumption: AssumptionChoice = "both",
    tasks: TaskFlags = TaskFlags(),
    sandbox: SandboxFlags = SandboxFlags(),
) -> int:
    """Make a suite from repair tasks: the affected code of each, before and after its fix.

    Example commands:

    ```
    vulnmark cve-suite
    vulnmark cve-suite --published-after 2026-01-01 --prompt-assumption may-be-safe -o examples/new.yml
    ```

    Args:
        output: The suite file. The code goes into STEM-code beside it.
        prompt_assumption: What the prompt tells the model. both writes STEM-may-be-safe.yml and
            STEM-known-vulnerable.yml.
    """
    written = run_until_signalled(make_cve_suite(progress=TERMINAL, **keywords_of(locals())))
    show_written(written)
    if failed := len(written.unbuilt_tasks):
        warn(f"{failed} task(s) could not be built, and are not in the suite.")
    return 1 if failed else 0
