"""The sandbox of other machines: builds and runs go to the workers of a Dask cluster.

A live sandbox opens on this machine, where its connections must come out.
"""

import asyncio
import contextlib
import os
import shutil
from collections.abc import AsyncIterator, Awaitable, Callable, Sequence
from dataclasses import dataclass, field, replace
from functools import cached_property, partial
from pathlib import Path
from typing import TypeVar, cast

import dask.config
from distributed import Client
from filelock import AsyncFileLock

from vulnmark.errors import VulnmarkError
from vulnmark.sandbox.choose import SandboxChoice, local_sandbox
from vulnmark.sandbox.cluster import worker
from vulnmark.sandbox.cluster.worker import CopiedFiles, WorkOrder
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
from vulnmark.sandbox.local import is_whole, mark_whole
from vulnmark.version import __version__

T = TypeVar("T")

_CONNECT_SECONDS = 15
_WITHOUT_WORKERS_SECONDS = 120


@dataclass
class _Placement:
    recipe: Recipe
    digest: str | None = None
    workers: set[str] = field(default_factory=set)
    """Those that are known to have the environment."""
    local: Environment | None = None
    """The same on this machine, once a live sandbox has needed it."""
    building_locally: asyncio.Lock = field(default_factory=asyncio.Lock)


class Cluster:
    def __init__(self, client: Client, choice: SandboxChoice, cache: Path) -> None:
        self._client = client
        self._choice = replace(choice, secret_folders=())
        self._cache = cache
        self._local_choice = choice
        self._placements: dict[str, _Placement] = {}

    async def build(self, recipe: Recipe) -> Environment:
        placement = _Placement(recipe)
        remote = await self._call(placement, worker.describe)
        placement.digest = remote.digest
        self._placements[remote.digest] = placement
        folder = self._cache / "snapshots" / remote.digest
        folder.parent.mkdir(parents=True, exist_ok=True, mode=0o700)
        async with AsyncFileLock(folder.with_suffix(".lock")):
            if not await asyncio.to_thread(is_whole, folder):
                files = await self._call(placement, worker.copy_files)
                await asyncio.to_thread(_write_snapshot, folder, files)
        return replace(remote, folder=folder)

    async def run(self, environment: Environment, command: Command) -> CommandResult:
        return await self._call(self._placements[environment.digest], partial(worker.run, command))

    @contextlib.asynccontextmanager
    async def open(
        self, environment: Environment, caps: Caps, add_ons: Sequence[Recipe] = ()
    ) -> AsyncIterator[LiveSandbox]:
        async with self._local.open(await self._built_locally(environment), caps, add_ons) as live:
            yield live

    async def build_add_on(self, environment: Environment, recipe: Recipe) -> Environment:
        return await self._local.build_add_on(await self._built_locally(environment), recipe)

    @cached_property
    def _local(self) -> Sandbox:
        return local_sandbox(self._local_choice, self._cache)

    async def _built_locally(self, environment: Environment) -> Environment:
        placement = self._placements[environment.digest]
        async with placement.building_locally:
            placement.local = placement.local or await self._local.build(placement.recipe)
        return placement.local

    async def _call(self, placement: _Placement, operation: Callable[[Sandbox, Environment], T]) -> T:
        """On a worker that has the environment. If none is left, another builds it, and must get the same."""
        for recipe in ([None] if placement.digest else []) + [placement.recipe]:
            order = WorkOrder(self._choice, recipe, placement.digest, __version__)
            if reply := await self._submit(order, operation, sorted(placement.workers)):
                placement.workers.add(reply[0])
                return reply[1]
        raise SandboxError(
            "The worker that had this environment is gone, and another built a different one. "
            "Run the command again. Workers with the same runtime build the same."
        )

    async def _submit(
        self, order: WorkOrder, operation: Callable[[Sandbox, Environment], T], workers: list[str]
    ) -> tuple[str, T] | None:
        where = {"workers": workers, "allow_other_workers": True} if workers else {}
        try:
            future = self._client.submit(worker.work, order, operation, pure=False, **where)
            result: asyncio.Future[tuple[str, T] | None] = asyncio.ensure_future(future)
            try:
                while not (await asyncio.wait([result], timeout=_CONNECT_SECONDS))[0]:
                    await self._wait_for_a_worker()
            finally:
                result.cancel()
            return result.result()
        except VulnmarkError:
            raise
        except Exception as error:
            raise SandboxError(f"The cluster failed: {type(error).__name__}: {error}") from error

    async def _wait_for_a_worker(self) -> None:
        # Dask's annotations describe only its blocking client.
        wait = cast(Callable[..., Awaitable[None]], self._client.wait_for_workers)
        await wait(1, timeout=_WITHOUT_WORKERS_SECONDS)


@contextlib.asynccontextmanager
async def open_cluster(address: str, choice: SandboxChoice, cache: Path) -> AsyncIterator[Cluster]:
    # A work order carries its task's source, which Dask would take for a mistake.
    with dask.config.set({"distributed.admin.large-graph-warning-threshold": "1GB"}):
        try:
            client = await Client(address, asynchronous=True, timeout=_CONNECT_SECONDS, set_as_default=False)
        except (OSError, ValueError, TypeError, RuntimeError) as error:
            raise SandboxError(f"Cannot reach the Dask scheduler at {address}: {error}") from error
        try:
            yield Cluster(client, choice, cache)
        finally:
            await client.close()


def _write_snapshot(folder: Path, files: CopiedFiles) -> None:
    shutil.rmtree(folder, ignore_errors=True)
    for name, file in files.items():
        path = folder / name
        path.parent.mkdir(parents=True, exist_ok=True)
        if file is None:
            path.symlink_to(os.devnull)
        else:
            path.write_bytes(file[0])
            path.chmod(file[1])
    mark_whole(folder)
