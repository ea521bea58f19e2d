"""The outer end of the supervisor: send it a command, and read its result."""

import ast
import asyncio
import contextlib
import marshal
from collections.abc import Mapping, Sequence
from dataclasses import asdict, dataclass, field
from importlib.resources import files

from vulnmark.sandbox.contract import Command, CommandResult, Runtime, SandboxError

_GRACE_SECONDS = 120
# Every Python from 3.4 on reads this version.
_MARSHAL_VERSION = 4

SUPERVISOR_ARGUMENTS = ("-ISBc", files("vulnmark.sandbox").joinpath("supervisor.py").read_text())
"""For a Python inside."""

BASE_ENV = {
    "PATH": "/opt/env/bin:/usr/local/sbin:/usr/local/bin:/usr/sbin:/usr/bin:/sbin:/bin",
    "HOME": "/tmp/home",
    "LANG": "C.UTF-8",
    "TZ": "UTC",
}
BUILD_PATH = f"{BASE_ENV['PATH']}:/opt/tools/bin"


@dataclass(frozen=True)
class Launch:
    """How one kind of sandbox starts the supervisor."""

    argv: Sequence[str]
    env: Mapping[str, str] | None = None
    """For the launcher, not for the command."""
    writable: Sequence[str] = ()
    """Mounts that count towards the disk cap."""
    copy_from: str | None = None
    """Where /workspace is copied from, if it is not an overlay."""
    limit_processes: bool = False
    image_env: Mapping[str, str] = field(default_factory=dict)
    """What a Dockerfile set with ENV."""


def writable_mounts(command: Command) -> list[str]:
    mounts = ["/workspace", "/tmp", "/dev/shm"]
    return [*mounts, "/task"] if any(path.startswith("/task/") for path in command.files) else mounts


async def supervise(launch: Launch, runtime: Runtime, command: Command) -> CommandResult:
    try:
        process = await asyncio.create_subprocess_exec(
            *launch.argv,
            stdin=asyncio.subprocess.PIPE,
            stdout=asyncio.subprocess.PIPE,
            stderr=asyncio.subprocess.PIPE,
            env=launch.env,
            # Ctrl-C is for vulnmark to handle; it must not look like a crash inside.
            start_new_session=True,
        )
    except OSError as error:
        raise SandboxError(f"Cannot start {launch.argv[0]}: {error.strerror}") from error
    assert process.stdin and process.stdout and process.stderr
    try:
        process.stdin.write(_encode(launch, runtime, command))
        async with asyncio.timeout(command.caps.seconds + _GRACE_SECONDS):
            stdout, stderr = await asyncio.gather(process.stdout.read(), process.stderr.read())
    except TimeoutError:
        raise SandboxError(f"{launch.argv[0]} stopped answering") from None
    finally:
        await _stop(process)
    return _decode_result(stdout, stderr.decode(errors="replace").strip())


async def _stop(process: asyncio.subprocess.Process) -> None:
    assert process.stdin
    process.stdin.close()
    try:
        await asyncio.wait_for(process.wait(), 10)
    except TimeoutError:
        with contextlib.suppress(ProcessLookupError):
            process.kill()


def _encode(launch: Launch, runtime: Runtime, command: Command) -> bytes:
    env = {**launch.image_env, **BASE_ENV, **runtime.env, **command.env}
    path = f"{env['PATH']}:{launch.image_env.get('PATH', '')}".split(":")
    job = {
        "argv": list(command.argv),
        "cwd": command.cwd,
        "env": {**env, "PATH": ":".join(dict.fromkeys(filter(None, path)))},
        "files": dict(command.files),
        "stale": list(filter(None, map(runtime.compiled_prefix, command.files))),
        "caps": asdict(command.caps),
        "writable": list(launch.writable),
        "copy_from": launch.copy_from,
        "limit_processes": launch.limit_processes,
    }
    return marshal.dumps(job, _MARSHAL_VERSION)


def _decode_result(stdout: bytes, stderr: str) -> CommandResult:
    started, _, line = stdout.partition(b"\n")
    if started != b"started":
        raise SandboxError(f"The sandbox did not start: {stderr[-1000:] or 'no message'}")
    if not line.endswith(b"\n"):
        # The command may have brought the supervisor down, so this is not yet our error.
        return CommandResult(exit_code=None, output=stderr, cap="crash")
    return CommandResult(**ast.literal_eval(line.decode()))
