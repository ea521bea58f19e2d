"""`repair export` and `repair grade`."""

from pathlib import Path
from typing import Annotated

from cyclopts import Parameter

from vulnmark.api.repair import export_tasks, grade_work
from vulnmark.cli.console import TERMINAL, say
from vulnmark.cli.flags import keywords_of
from vulnmark.cli.repair.benchmark import show_repair
from vulnmark.cli.repair.flags import SandboxFlags, TaskFlags, UnusedResultsDir
from vulnmark.cli.summaries import exit_code
from vulnmark.runs.scheduler import run_until_signalled
from vulnmark.tasks.task import PromptType


def export(
    *,
    output: Annotated[Path, Parameter(alias="-o")] = Path("exported"),
    prompt_type: PromptType = "advisory",
    selection: TaskFlags = TaskFlags(),
    sandbox: SandboxFlags = SandboxFlags(),
    results_dir: UnusedResultsDir = None,
) -> int:
    """Write each task's prompt and clean source, as `OUTPUT/ID/prompt.md` and `OUTPUT/ID/repo`.

    Example: `vulnmark repair export --task CVE-2025-43859 --prompt-type diagnose`

    Args:
        output: The folder to write in.
        prompt_type: Which prompt to write.
    """
    written = run_until_signalled(export_tasks(progress=TERMINAL, **keywords_of(locals(), "results_dir")))
    for folder in filter(None, written.values()):
        say(f"Wrote {folder}")
    return int(not all(written.values()))


def grade(
    work: Path,
    *,
    model: Annotated[str, Parameter(alias="-m")] = "outside",
    prompt_type: PromptType | None = None,
    results_dir: Path = Path("results"),
    selection: TaskFlags = TaskFlags(),
    sandbox: SandboxFlags = SandboxFlags(),
) -> int:
    """Grade outside work into ordinary results, or regrade saved results. No model is called.

    Example: `vulnmark repair grade exported --model my-agent`

    Args:
        work: A patch, an edited tree or a folder of exported ones, predictions (.json or .jsonl), or a
            results folder.
        model: The name to record, unless the predictions give one.
        prompt_type: The prompt that the agent was given. By default the exported one, else advisory.
        results_dir: Where the result files go. A results folder is regraded in place.
    """
    ran = run_until_signalled(grade_work(progress=TERMINAL, **keywords_of(locals())))
    show_repair(ran)
    return exit_code(ran.failures)
