"""What the sandboxes on this machine share: the cache of builds, and the limit on busy cores."""

import asyncio
import contextlib
import hashlib
import json
import os
import re
import shutil
from abc import ABC, abstractmethod
from collections import defaultdict
from collections.abc import AsyncIterator, Sequence
from pathlib import Path

from filelock import AsyncFileLock
from platformdirs import user_cache_path

from vulnmark.limits import GIB, MIB
from vulnmark.sandbox.contract import (
    CA_BUNDLE_INSIDE,
    ENV_PREFIX,
    BuildError,
    Caps,
    Command,
    CommandResult,
    Environment,
    LiveSandbox,
    Recipe,
    digest_of,
)
from vulnmark.sandbox.live import open_supervised
from vulnmark.sandbox.supervised import BUILD_PATH, Launch, supervise, writable_mounts

_BUILD_CAPS = Caps(seconds=3600, memory_bytes=8 * GIB, processes=2048, output_bytes=256 * MIB)
_LOG_LINES_SHOWN = 25
_CHECKSUM_FILE = "checksum"


def cache_folder() -> Path:
    chosen = os.environ.get("VULNMARK_CACHE_DIR", "").strip()
    return Path(chosen).expanduser().absolute() if chosen else user_cache_path("vulnmark")


def cache_bytes() -> int:
    total = 0
    for folder, _, names in os.walk(cache_folder()):
        for name in names:
            # Another run may be building in it.
            with contextlib.suppress(OSError):
                total += Path(folder, name).lstat().st_size
    return total


def usable_cores() -> int:
    return len(os.sched_getaffinity(0)) if hasattr(os, "sched_getaffinity") else os.cpu_count() or 1


class LocalSandbox(ABC):
    name: str

    def __init__(self, cache: Path, may_build: bool) -> None:
        self.cache = cache
        self.cores = asyncio.Semaphore(usable_cores())
        self._may_build = may_build
        self._built: dict[str, Environment] = {}
        self._locks: dict[str, asyncio.Lock] = defaultdict(asyncio.Lock)

    @abstractmethod
    async def _foundation(self, recipe: Recipe) -> str:
        """Names what the recipe would be built on, such as the interpreter."""

    @abstractmethod
    async def _build(self, recipe: Recipe, folder: Path, command: Command) -> CommandResult:
        """Run `command`, and leave `workspace` and `out` in `folder`."""

    @abstractmethod
    def _launch(
        self,
        environment: Environment,
        caps: Caps,
        writable: Sequence[str],
        add_ons: Sequence[Environment] | None,
    ) -> Launch:
        """`add_ons` is None unless the sandbox is to be live."""

    async def _share(self, add_on: Environment) -> None:  # noqa: B027
        """Make ready for `_launch` to mount it."""

    async def _still_exists(self, environment: Environment) -> bool:
        return True

    async def run(self, environment: Environment, command: Command) -> CommandResult:
        async with self.cores:
            launch = self._launch(environment, command.caps, writable_mounts(command.files), None)
            return await supervise(launch, environment.runtime, command)

    @contextlib.asynccontextmanager
    async def open(
        self, environment: Environment, caps: Caps, add_ons: Sequence[Recipe] = ()
    ) -> AsyncIterator[LiveSandbox]:
        built = [await self.build_add_on(environment, recipe) for recipe in add_ons]
        launch = self._launch(environment, caps, writable_mounts(), built)
        async with open_supervised(launch, environment.runtime, self.cores) as live:
            yield live

    async def build_add_on(self, environment: Environment, recipe: Recipe) -> Environment:
        """Remembered, since live sandboxes open too often to check a large build each time."""
        key = digest_of(recipe.runtime.name, recipe.runtime.versions, *_contents(recipe))
        async with self._locks[key]:
            if key not in self._built:
                add_on = await self.build(recipe)
                await self._share(add_on)
                self._built[key] = add_on
        return self._built[key]

    async def build(self, recipe: Recipe) -> Environment:
        foundation = await self._foundation(recipe)
        key = digest_of(self.name, foundation, *_contents(recipe))
        folder = self.cache / "environments" / key
        folder.parent.mkdir(parents=True, exist_ok=True, mode=0o700)
        async with AsyncFileLock(folder.with_suffix(".lock")):
            built = await asyncio.to_thread(_recorded, folder, recipe)
            if built and await self._still_exists(built):
                return built
            if not self._may_build:
                raise BuildError(
                    "is not built, or its build is damaged. Run `repair build`, or leave out --skip-build."
                )
            await asyncio.to_thread(shutil.rmtree, folder, ignore_errors=True)
            folder.mkdir()
            result = await self._build(recipe, folder, _build_command(recipe, self.name))
            check_build(result, folder / "build.log")
            return await asyncio.to_thread(self._record, folder, recipe)

    def _record(self, folder: Path, recipe: Recipe) -> Environment:
        varying = recipe.runtime.litter | {"hide"}
        contents = {
            path.relative_to(folder).as_posix(): hashlib.sha256(path.read_bytes()).hexdigest()
            for part in ("workspace", "out")
            for path in (folder / part).rglob("*")
            if varying.isdisjoint(path.relative_to(folder).parts) and _is_plain_file(path)
        }
        version = version_in(build_output(folder, "runtime"))
        fields = {"digest": digest_of(self.name, contents), "sandbox": self.name, "runtime_version": version}
        fields["build_id"] = os.urandom(8).hex()
        (folder / "environment.json").write_text(json.dumps(fields))
        mark_whole(folder)
        return Environment(folder=folder, runtime=recipe.runtime, prefix=recipe.prefix, **fields)


def _contents(recipe: Recipe) -> list[object]:
    prefix = [] if recipe.prefix == ENV_PREFIX else [recipe.prefix]
    return [recipe.script, recipe.task_files, recipe.tool_files, *prefix]


def _recorded(folder: Path, recipe: Recipe) -> Environment | None:
    if not is_whole(folder):
        return None
    fields = json.loads((folder / "environment.json").read_bytes())
    return Environment(folder=folder, runtime=recipe.runtime, prefix=recipe.prefix, **fields)


def mark_whole(folder: Path) -> None:
    (folder / _CHECKSUM_FILE).write_text(_checksum(folder))


def is_whole(folder: Path) -> bool:
    """Whether the folder was finished, and no file in it has come, gone or changed since."""
    try:
        return (folder / _CHECKSUM_FILE).read_bytes() == _checksum(folder).encode()
    except OSError:
        return False


def _checksum(folder: Path) -> str:
    """Of names, sizes and times, since reading a large environment would take seconds."""
    listing, folders = [], [(str(folder), "")]
    for path, prefix in folders:
        # A build may leave a folder that only its own user can open.
        with contextlib.suppress(PermissionError), os.scandir(path) as entries:
            for entry in entries:
                name = prefix + entry.name
                if entry.is_dir(follow_symlinks=False):
                    folders.append((entry.path, f"{name}/"))
                    listing.append(name)
                elif name not in (_CHECKSUM_FILE, "build.log"):
                    status = entry.stat(follow_symlinks=False)
                    listing.append(f"{name} {status.st_size} {int(status.st_mtime)}")
    return digest_of(sorted(listing))


def version_in(printed: str) -> str:
    """From what a program prints for `--version`."""
    return "".join(re.findall(r"\d+\.\S+", printed)[:1])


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


def _build_command(recipe: Recipe, sandbox: str) -> Command:
    network = recipe.runtime.network()
    files = {f"/task/{name}": content for name, content in recipe.task_files.items()}
    files |= {f"/tmp/tools/{name}": content for name, content in recipe.tool_files.items()}
    if network.ca_bundle:
        files[CA_BUNDLE_INSIDE] = network.ca_bundle.read_bytes()
    argv = ["bash", "-e", "-c", f'"$RUNTIME" --version >/out/runtime\n{recipe.script}']
    env = {**network.variables(), "PATH": BUILD_PATH, "SANDBOX": sandbox}
    return Command(argv, files=files, env=env, caps=_BUILD_CAPS)
