"""Open the sandbox that the user asked for, or the first that works."""

import asyncio
import os
from collections.abc import Sequence
from contextlib import AbstractAsyncContextManager
from dataclasses import dataclass
from pathlib import Path
from typing import Literal

from vulnmark.sandbox.bubblewrap.sandbox import Bubblewrap, bubblewrap_problem
from vulnmark.sandbox.contract import (
    Caps,
    Command,
    CommandResult,
    Environment,
    LiveSandbox,
    Recipe,
    Sandbox,
    SandboxError,
)
from vulnmark.sandbox.docker.client import docker_problem
from vulnmark.sandbox.docker.sandbox import Docker

SandboxName = Literal["auto", "bubblewrap", "docker"]


@dataclass(frozen=True)
class SandboxChoice:
    name: SandboxName = "auto"
    base_image: str | None = None
    cluster: str | None = None
    """The address of a Dask scheduler, whose workers then make this choice."""
    skip_base: bool = False
    skip_build: bool = False
    secret_folders: Sequence[Path] = ()
    """Never to be seen from inside, wherever they are."""


class _BubblewrapFirst:
    """Docker for a task with a Dockerfile, if there is an engine."""

    def __init__(self, bubblewrap: Bubblewrap, docker: Docker) -> None:
        self._bubblewrap, self._docker = bubblewrap, docker
        docker.cores = bubblewrap.cores

    async def build(self, recipe: Recipe) -> Environment:
        use_docker = "Dockerfile" in recipe.task_files and not await asyncio.to_thread(docker_problem)
        return await (self._docker if use_docker else self._bubblewrap).build(recipe)

    async def run(self, environment: Environment, command: Command) -> CommandResult:
        return await self._builder_of(environment).run(environment, command)

    def open(
        self, environment: Environment, caps: Caps, add_ons: Sequence[Recipe] = ()
    ) -> AbstractAsyncContextManager[LiveSandbox]:
        return self._builder_of(environment).open(environment, caps, add_ons)

    async def build_add_on(self, environment: Environment, recipe: Recipe) -> Environment:
        return await self._builder_of(environment).build_add_on(environment, recipe)

    def _builder_of(self, environment: Environment) -> Sandbox:
        return self._docker if environment.sandbox == self._docker.name else self._bubblewrap


def uses_host_runtimes(sandbox: Sandbox) -> bool:
    """Docker's images bring their own."""
    return not isinstance(sandbox, Docker)


def local_sandbox(choice: SandboxChoice, cache: Path) -> Sandbox:
    parent_image = choice.base_image or os.environ.get("VULNMARK_BASE_IMAGE", "").strip()
    docker = Docker(cache, parent_image, not choice.skip_build, not choice.skip_base)
    problems = []
    if choice.name != "docker":
        if not (problem := bubblewrap_problem()):
            bubblewrap = Bubblewrap(cache, choice.secret_folders, not choice.skip_build)
            return bubblewrap if choice.name == "bubblewrap" else _BubblewrapFirst(bubblewrap, docker)
        problems.append(f"bubblewrap: {problem}")
    if choice.name != "bubblewrap":
        if not (problem := docker_problem()):
            return docker
        problems.append(f"Docker: {problem}")
    raise SandboxError("\n  ".join(["Task code runs only in a sandbox, and none works here.", *problems]))
