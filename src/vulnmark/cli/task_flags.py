"""The flags of every command that works on repair tasks. Each field has its API keyword's name."""

from dataclasses import dataclass
from datetime import date
from pathlib import Path
from typing import Annotated

from cyclopts import Parameter

from vulnmark.cli.flags import SEVERAL
from vulnmark.sandbox.choose import SandboxName

_UNUSED = Parameter(
    help="Not needed here. Every repair command takes it, so that a script can pass it to all."
)
UnusedResultsDir = Annotated[Path | None, _UNUSED]
UnusedSandbox = Annotated[SandboxName | None, _UNUSED]


@Parameter(name="*", group="Tasks")
@dataclass(frozen=True)
class TaskFlags:
    tasks: Annotated[tuple[str, ...], SEVERAL, Parameter(name="--task")] = ()
    """Task ids. By default, all."""
    cwes: Annotated[tuple[str, ...], SEVERAL, Parameter(name="--cwe")] = ()
    """Keep to tasks with one of these CWEs."""
    published_after: date | None = None
    """Keep to flaws disclosed after this day (YYYY-MM-DD)."""
    tasks_dir: Path | None = None
    """Where the tasks are. By default ./tasks, else the corpus that ships with vulnmark."""


@Parameter(name="*", group="Sandbox")
@dataclass(frozen=True)
class SandboxFlags:
    sandbox: SandboxName = "auto"
    """Where task code runs. auto takes bubblewrap if it works, else Docker."""
    base_image: str | None = None
    """For Docker: an image with Python to build on. By default VULNMARK_BASE_IMAGE, else python:3.12-slim."""
    cluster: str | None = None
    """Send builds and test runs to the Dask scheduler at this address."""
