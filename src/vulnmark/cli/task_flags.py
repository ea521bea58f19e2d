"""The flags of every command that works on repair tasks. Each field has its API keyword's name."""

from dataclasses import dataclass
from datetime import date
from pathlib import Path
from typing import Annotated

from cyclopts import Parameter

from vulnmark.cli.flags import SEVERAL
from vulnmark.sandbox.choose import SandboxName
from vulnmark.tasks.sets import Language, SetName

TaskFolders = Annotated[tuple[Path, ...], Parameter(show_default=False)]

_UNUSED = Parameter(
    help="Not needed here. Every repair command takes it, so that a script can pass it to all."
)
UnusedResultsDir = Annotated[Path | None, _UNUSED]
UnusedSandbox = Annotated[SandboxName | None, _UNUSED]


@Parameter(name="*", group="Tasks")
@dataclass(frozen=True)
class TaskFlags:
    set: SetName | None = None
    """A set of bundled tasks; all adds your own. By default your own tasks if you have any, else core."""
    language: Language | None = None
    """Keep to tasks in this language."""
    tasks: Annotated[tuple[str, ...], SEVERAL, Parameter(name="--task")] = ()
    """Tasks of any set, by their id or their CVE or GHSA id."""
    cwes: Annotated[tuple[str, ...], SEVERAL, Parameter(name="--cwe")] = ()
    """Keep to tasks with one of these CWEs."""
    published_after: date | None = None
    """Keep to flaws disclosed after this day (YYYY-MM-DD)."""
    tasks_dir: TaskFolders = ()
    """A folder of your own tasks, by default ./tasks. Repeatable."""


@Parameter(name="*", group="Sandbox")
@dataclass(frozen=True)
class SandboxFlags:
    sandbox: SandboxName = "auto"
    """Where task code runs. auto takes bubblewrap if it works, else Docker."""
    base_image: str | None = None
    """For Docker: an image to build on. By default VULNMARK_BASE_IMAGE, else python:3.12-slim or
    node:22-slim."""
    cluster: str | None = None
    """Send builds and test runs to the Dask scheduler at this address."""
