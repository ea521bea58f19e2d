"""The outer end of the supervisor: send it a command, and read its result."""

import ast
import asyncio
import contextlib
import marshal
import os
from collections.abc import Iterable, Mapping, Sequence
from dataclasses import asdict, dataclass, field
from functools import cache
from importlib.resources import files
from pathlib import Path
from typing import Any

from vulnmark.sandbox.contract import Command, CommandResult, Runtime, SandboxError

GRACE_SECONDS = 120
# Every Python from 3.4 on reads this version.
_MARSHAL_VERSION = 4

_INSIDE = "vulnmark.sandbox.inside"
_LOAD_MODULES = """import marshal, sys
for name, code in marshal.load(sys.stdin.buffer):
    module = sys.modules[name] = type(sys)(name)
    exec(code, vars(module))
module.main()"""

SUPERVISOR_ARGUMENTS = ("-ISBc", _LOAD_MODULES)
"""For a Python inside."""

BASE_ENV = {
    "PATH": "/opt/env/bin:/usr/local/sbin:/usr/local/bin:/usr/sbin:/usr/bin:/sbin:/bin",
    "HOME": "/tmp/home",
    "LANG": "C.UTF-8",
    "TZ": "UTC",
}
BUILD_PATH = f"{BASE_ENV['PATH']}:/opt/tools/bin"


@dataclass(frozen=True)
class OpenFile:
    """An argument that stands for a descriptor from which the launcher can read this file."""

    path: Path


@dataclass(frozen=True)
class Launch:
    """How one kind of sandbox starts the supervisor."""

    argv: Sequence[str | OpenFile]
    env: Mapping[str, str] | None = None
    """For the launcher, not for the command."""
    writable: Sequence[str] = ()
    """Mounts that count towards the disk cap."""
    copy_from: str | None = None
    """Where /workspace is copied from, if it is not an overlay."""
    limit_processes: bool = False
    image_env: Mapping[str, str] = field(default_factory=dict)
    """What a Dockerfile set with ENV."""
    is_own_python: bool = False
    """The supervisor runs on this very Python, so it can be sent compiled."""


def writable_mounts(paths: Iterable[str] = ()) -> list[str]:
    """For a sandbox that is given files at `paths`."""
    mounts = ["/workspace", "/tmp", "/dev/shm"]
    return [*mounts, "/task"] if any(path.startswith("/task/") for path in paths) else mounts


async def start_supervisor(
    launch: Launch, modules: tuple[str, ...], job: Mapping[str, object]
) -> asyncio.subprocess.Process:
    """`modules` are those of inside/ to load. The last one's `main` is called."""
    descriptors: dict[OpenFile, int] = {}
    try:
        for each in launch.argv:
            if isinstance(each, OpenFile):
                descriptors[each] = os.open(each.path, os.O_RDONLY)
        process = await asyncio.create_subprocess_exec(
            *(each if isinstance(each, str) else str(descriptors[each]) for each in launch.argv),
            pass_fds=list(descriptors.values()),
            stdin=asyncio.subprocess.PIPE,
            stdout=asyncio.subprocess.PIPE,
            stderr=asyncio.subprocess.PIPE,
            env=launch.env,
            # Ctrl-C is for vulnmark to handle; it must not look like a crash inside.
            start_new_session=True,
        )
    except OSError as error:
        raise SandboxError(f"Cannot start {launch.argv[0]}: {error.strerror}") from error
    finally:
        for descriptor in descriptors.values():
            os.close(descriptor)
    assert process.stdin
    setup = {
        "writable": list(launch.writable),
        "copy_from": launch.copy_from,
        "limit_processes": launch.limit_processes,
    }
    process.stdin.write(_encoded_modules(modules, launch.is_own_python) + encode({**setup, **job}))
    return process


@cache
def _encoded_modules(names: tuple[str, ...], compiled: bool) -> bytes:
    sources = {f"{_INSIDE}.{name}": files(_INSIDE).joinpath(f"{name}.py").read_text() for name in names}
    return encode(
        [(name, compile(text, name, "exec") if compiled else text) for name, text in sources.items()]
    )


def encode(value: Any) -> bytes:
    return marshal.dumps(value, _MARSHAL_VERSION)


async def supervise(launch: Launch, runtime: Runtime, command: Command) -> CommandResult:
    process = await start_supervisor(launch, ("supervisor",), job_of(launch, runtime, command))
    assert process.stdout and process.stderr
    try:
        async with asyncio.timeout(command.caps.seconds + GRACE_SECONDS):
            stdout, stderr = await asyncio.gather(process.stdout.read(), process.stderr.read())
    except TimeoutError:
        raise SandboxError(f"{launch.argv[0]} stopped answering") from None
    finally:
        await stop_supervisor(process)
    return _decode_result(stdout, stderr.decode(errors="replace").strip())


async def stop_supervisor(process: asyncio.subprocess.Process) -> None:
    assert process.stdin
    process.stdin.close()
    try:
        await asyncio.wait_for(process.wait(), 10)
    except TimeoutError:
        with contextlib.suppress(ProcessLookupError):
            process.kill()


def job_of(launch: Launch, runtime: Runtime, command: Command, niceness: int = 0) -> dict[str, object]:
    env = {**launch.image_env, **BASE_ENV, **runtime.env, **command.env}
    path = f"{env['PATH']}:{launch.image_env.get('PATH', '')}".split(":")
    return {
        "argv": list(command.argv),
        "cwd": command.cwd,
        "env": {**env, "PATH": ":".join(dict.fromkeys(filter(None, path)))},
        "files": dict(command.files),
        "stale": list(filter(None, map(runtime.compiled_prefix, command.files))),
        "caps": asdict(command.caps),
        "niceness": niceness,
    }


def did_not_start(stderr: str) -> SandboxError:
    return SandboxError(f"The sandbox did not start: {stderr[-1000:] or 'no message'}")


def _decode_result(stdout: bytes, stderr: str) -> CommandResult:
    started, _, line = stdout.partition(b"\n")
    if started != b"started":
        raise did_not_start(stderr)
    if not line.endswith(b"\n"):
        # The command may have brought the supervisor down, so this is not yet our error.
        return CommandResult(exit_code=None, output=stderr, cap="crash")
    return CommandResult(**ast.literal_eval(line.decode()))
