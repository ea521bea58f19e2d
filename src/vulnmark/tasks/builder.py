"""Open a sandbox, and build tasks in it."""

import asyncio
from collections.abc import AsyncIterator, Awaitable, Callable, Sequence
from contextlib import asynccontextmanager
from dataclasses import dataclass, replace
from pathlib import Path
from typing import TypeVar

from vulnmark.errors import VulnmarkError, needs_extra
from vulnmark.runs.progress import Progress
from vulnmark.runs.scheduler import run_lanes
from vulnmark.sandbox.cache import cache_folder
from vulnmark.sandbox.choose import SandboxChoice, local_sandbox
from vulnmark.sandbox.contract import Sandbox
from vulnmark.tasks.build import BuiltTask, build_task
from vulnmark.tasks.task import Task

BUILDS_AT_ONCE = 5

T = TypeVar("T")


@dataclass(frozen=True)
class Builder:
    sandbox: Sandbox
    cache: Path

    async def build(self, task: Task) -> BuiltTask:
        return await build_task(task, self.sandbox, self.cache)

    async def build_each(
        self,
        tasks: Sequence[Task],
        then: Callable[[BuiltTask], Awaitable[T]],
        progress: Progress,
        workers: int = BUILDS_AT_ONCE,
    ) -> dict[str, T]:
        """What `then` makes of each built task, by id. One that fails is named, and spares the others."""
        made = {}
        with progress.stage("Building", len(tasks)) as advance:

            async def build(task: Task) -> None:
                try:
                    built = await self.build(task)
                    made[task.id] = await then(built)
                except VulnmarkError as error:
                    advance(f"{task.id} failed")
                    progress.notice(f"{task.id}: {error}")
                else:
                    advance(
                        f"{task.id} ready: {built.environment.sandbox}, Python {built.environment.python}"
                    )

            await run_lanes([tasks], build, workers)
        return made


@asynccontextmanager
async def open_builder(choice: SandboxChoice, tasks: Sequence[Task]) -> AsyncIterator[Builder]:
    """The folders of `tasks` hold hidden tests, so the sandbox never shows them."""
    cache = cache_folder()
    choice = replace(choice, secret_folders=sorted({task.folder.parent for task in tasks}))
    if choice.cluster is None:
        yield Builder(await asyncio.to_thread(local_sandbox, choice, cache), cache)
        return
    with needs_extra("cluster", "--cluster"):
        from vulnmark.sandbox.cluster.sandbox import open_cluster
    async with open_cluster(choice.cluster, choice, cache) as sandbox:
        yield Builder(sandbox, cache)
