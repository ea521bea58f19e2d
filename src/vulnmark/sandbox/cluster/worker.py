"""What runs on a Dask worker, in its own sandbox and with its own cache."""

import asyncio
from collections.abc import Callable
from dataclasses import dataclass
from pathlib import Path
from typing import TypeVar

from distributed import get_worker

from vulnmark.sandbox.choose import SandboxChoice, local_sandbox
from vulnmark.sandbox.contract import Command, CommandResult, Environment, Recipe, Sandbox, SandboxError
from vulnmark.sandbox.local import cache_folder, is_whole
from vulnmark.version import __version__

T = TypeVar("T")
CopiedFiles = dict[Path, tuple[bytes, int] | None]
"""Content and mode. None stands for a link, which is never followed."""

_built: dict[str, Environment] = {}


@dataclass(frozen=True)
class WorkOrder:
    choice: SandboxChoice
    recipe: Recipe | None
    """It can be large, so it is sent only to a worker that turns out to need it."""
    digest: str | None
    """Of the environment that the work is for. None takes whatever the recipe builds."""
    version: str


def work(order: WorkOrder, operation: Callable[[Sandbox, Environment], T]) -> tuple[str, T] | None:
    """This worker's address and the operation's result, or None if it lacks the environment."""
    if order.version != __version__:
        raise SandboxError(f"A worker has vulnmark {__version__}, and this machine has {order.version}.")
    environment = _built.get(order.digest or "")
    if order.recipe:
        environment = asyncio.run(local_sandbox(order.choice, cache_folder()).build(order.recipe))
        _built[environment.digest] = environment
    if not environment or not is_whole(environment.folder) or order.digest not in (None, environment.digest):
        return None
    return get_worker().address, operation(local_sandbox(order.choice, cache_folder()), environment)


def describe(_sandbox: Sandbox, environment: Environment) -> Environment:
    return environment


def run(command: Command, sandbox: Sandbox, environment: Environment) -> CommandResult:
    return asyncio.run(sandbox.run(environment, command))


def copy_files(_sandbox: Sandbox, environment: Environment) -> CopiedFiles:
    copied: CopiedFiles = {}
    for part in ("workspace", "out"):
        for path in (environment.folder / part).rglob("*"):
            name = path.relative_to(environment.folder)
            if path.is_symlink():
                copied[name] = None
            elif path.is_file() and environment.runtime.litter.isdisjoint(name.parts[:-1]):
                copied[name] = path.read_bytes(), path.stat().st_mode & 0o755
    return copied
