"""What runs on a Dask worker, in its own sandbox and with its own cache."""

import asyncio
import os
from collections.abc import Callable
from dataclasses import dataclass
from pathlib import Path
from typing import TypeVar

from distributed import get_worker

from vulnmark.sandbox.cache import cache_folder
from vulnmark.sandbox.choose import SandboxChoice, local_sandbox
from vulnmark.sandbox.contract import Command, CommandResult, Environment, Recipe, Sandbox, SandboxError
from vulnmark.version import __version__

T = TypeVar("T")

_built: dict[str, Environment] = {}


@dataclass(frozen=True)
class Job:
    choice: SandboxChoice
    recipe: Recipe | None
    """It can be large, so it is sent only to a worker that turns out to need it."""
    digest: str | None
    """Of the environment that the job is for. None takes whatever the recipe builds."""
    version: str


@dataclass(frozen=True)
class CopiedFile:
    path: str
    content: bytes | None
    """None for a link, which is never followed."""
    mode: int = 0o644


def work(job: Job, operation: Callable[[Sandbox, Environment], T]) -> tuple[str, T] | None:
    """This worker's address and the operation's result, or None if it lacks the environment."""
    if job.version != __version__:
        raise SandboxError(f"A worker has vulnmark {__version__}, and this machine has {job.version}.")
    environment = _built.get(job.digest or "")
    if job.recipe:
        environment = asyncio.run(local_sandbox(job.choice, cache_folder()).build(job.recipe))
        _built[environment.digest] = environment
    if not environment or not environment.folder.exists() or job.digest not in (None, environment.digest):
        return None
    return get_worker().address, operation(local_sandbox(job.choice, cache_folder()), environment)


def describe(_sandbox: Sandbox, environment: Environment) -> Environment:
    return environment


def run(command: Command, sandbox: Sandbox, environment: Environment) -> CommandResult:
    return asyncio.run(sandbox.run(environment, command))


def copy_files(_sandbox: Sandbox, environment: Environment) -> list[CopiedFile]:
    copied = []
    for part in ("workspace", "out"):
        for folder, subfolders, names in os.walk(environment.folder / part):
            subfolders[:] = [name for name in subfolders if name != "__pycache__"]
            for path in (Path(folder, name) for name in [*subfolders, *names]):
                name = path.relative_to(environment.folder).as_posix()
                if path.is_symlink():
                    copied.append(CopiedFile(name, None))
                elif path.is_file():
                    copied.append(CopiedFile(name, path.read_bytes(), path.stat().st_mode & 0o755))
    return copied
