"""What the sandboxes on this machine share: the cache of builds, and the limit on busy cores."""

import asyncio
import hashlib
import json
import os
import shutil
from abc import ABC, abstractmethod
from pathlib import Path

from filelock import AsyncFileLock

from vulnmark.limits import GIB, MIB
from vulnmark.sandbox.contract import BuildError, Caps, Command, CommandResult, Environment, Recipe, digest_of
from vulnmark.sandbox.index import CA_BUNDLE_INSIDE, index_settings

_BUILD_CAPS = Caps(seconds=3600, memory_bytes=8 * GIB, processes=2048, output_bytes=256 * MIB)
_LOG_LINES_SHOWN = 25
# What differs between two builds of the same thing.
_NOT_IN_DIGEST = {"__pycache__", ".pytest_cache", ".hypothesis", ".coverage", "hide"}


def usable_cores() -> int:
    return len(os.sched_getaffinity(0)) if hasattr(os, "sched_getaffinity") else os.cpu_count() or 1


class LocalSandbox(ABC):
    name: str

    def __init__(self, cache: Path, may_build: bool) -> None:
        self.cache = cache
        self.cores = asyncio.Semaphore(usable_cores())
        self._may_build = may_build

    @abstractmethod
    async def _foundation(self, recipe: Recipe) -> str:
        """Names what the recipe would be built on, such as the interpreter."""

    @abstractmethod
    async def _build(self, recipe: Recipe, folder: Path, command: Command) -> CommandResult:
        """Run `command`, and leave `workspace` and `out` in `folder`."""

    @abstractmethod
    async def _run(self, environment: Environment, command: Command) -> CommandResult: ...

    async def _still_exists(self, environment: Environment) -> bool:
        return True

    async def run(self, environment: Environment, command: Command) -> CommandResult:
        async with self.cores:
            return await self._run(environment, command)

    async def build(self, recipe: Recipe) -> Environment:
        key = digest_of(self.name, await self._foundation(recipe), recipe.digest)
        folder = self.cache / "environments" / key
        folder.parent.mkdir(parents=True, exist_ok=True, mode=0o700)
        async with AsyncFileLock(folder.with_suffix(".lock")):
            if (built := self._find(key)) and await self._still_exists(built):
                return built
            if not self._may_build:
                raise BuildError("is not built. Run `repair build`, or leave out --skip-build.")
            await asyncio.to_thread(shutil.rmtree, folder, ignore_errors=True)
            folder.mkdir()
            result = await self._build(recipe, folder, _build_command(recipe))
            check_build(result, folder / "build.log")
            return await asyncio.to_thread(self._record, folder)

    def _find(self, key: str) -> Environment | None:
        folder = self.cache / "environments" / key
        try:
            return Environment(folder=folder, **json.loads((folder / "environment.json").read_bytes()))
        except (FileNotFoundError, ValueError):
            return None

    def _record(self, folder: Path) -> Environment:
        contents = {
            path.relative_to(folder).as_posix(): hashlib.sha256(path.read_bytes()).hexdigest()
            for part in ("workspace", "out")
            for path in (folder / part).rglob("*")
            if _NOT_IN_DIGEST.isdisjoint(path.relative_to(folder).parts) and _is_plain_file(path)
        }
        python = build_output(folder, "python").strip()
        fields = {"key": folder.name, "digest": digest_of(self.name, contents), "sandbox": self.name}
        # Written last: its presence says that the build is whole.
        (folder / "environment.json").write_text(json.dumps({**fields, "python": python}))
        return Environment(**fields, python=python, folder=folder)


def build_output(folder: Path, name: str) -> str:
    """A file that the build wrote in /out. A link could lead anywhere on this machine."""
    path = folder / "out" / name
    return path.read_text(errors="replace") if _is_plain_file(path) else ""


def check_build(result: CommandResult, log: Path) -> None:
    log.write_text(result.output)
    if result.cap or result.exit_code:
        cause = f"hit the {result.cap} cap" if result.cap else f"exit code {result.exit_code}"
        last_lines = "\n".join(f"  | {line}" for line in result.output.splitlines()[-_LOG_LINES_SHOWN:])
        raise BuildError(f"the build failed ({cause}). Its log is {log}\n{last_lines}")


def _is_plain_file(path: Path) -> bool:
    return not path.is_symlink() and path.is_file()


def _build_command(recipe: Recipe) -> Command:
    index = index_settings()
    files = {f"/task/{name}": content for name, content in recipe.task_files.items()}
    files |= {f"/tmp/tools/{name}": content for name, content in recipe.tool_files.items()}
    if index.ca_bundle:
        files[CA_BUNDLE_INSIDE] = index.ca_bundle.read_bytes()
    note_python = '"$BASE_PYTHON" -c "import platform; print(platform.python_version())" >/out/python\n'
    return Command(
        argv=["bash", "-e", "-c", note_python + recipe.script],
        files=files,
        env=index.variables(CA_BUNDLE_INSIDE),
        caps=_BUILD_CAPS,
    )
