"""Call the probe's functions. Nothing that comes back is trusted to be well formed.

The server gets a socket, whose descriptor is its last argument. Each message is one line of JSON:

    server, once    {"ready": [function, ...]}  or  {"import_error": text}
    checks          {"id": text, "call": function, "arguments": [...], "keywords": {...}}
    server          {"id": the same, "value": ...}
                    or {"id": ..., "raised": [class, base class, ...], "message": text}
                    or {"id": ..., "unsendable": text}

Bytes travel as {"$bytes": base64}.
"""

from __future__ import annotations

import base64
import json
import math
import os
import select
import signal
import socket
import subprocess
from contextlib import contextmanager, suppress
from dataclasses import dataclass
from functools import partial
from typing import Any, Callable, Iterator, NoReturn

from .usage import Meter

POLL_SECONDS = 0.02
USUAL_CPU_SECONDS = 30
LONGEST_REPLY = 64 * 2**20
TEXT_SHOWN = 1000


class Raised(Exception):
    """The probe's function raised. `names` has the class of its error, and then the base classes."""

    def __init__(self, names: list[str], message: str) -> None:
        super().__init__(f"{names[0]}: {message[:TEXT_SHOWN]}")
        self.name, self.names, self.message = names[0], names, message

    def is_a(self, *names: str) -> bool:
        return any(name in self.names for name in names)


class ProbeFailed(BaseException):
    """No proper reply came within the limits. It is no `Exception`, so that it never counts as a refusal."""


@dataclass
class Usage:
    cpu_seconds: float = 0.0
    memory_mb: float = 0.0


class Server:
    """The probe's process. After its first failure it is gone for good, and so the checks have failed."""

    def __init__(self) -> None:
        self.failure: str | None = None
        self.import_error: str | None = None
        self.tampered: str | None = None
        self.allowed, self.used = Usage(USUAL_CPU_SECONDS, math.inf), Usage()
        self._functions: list[str] | None = None
        self._process: subprocess.Popen[bytes] | None = None
        self._received = bytearray()

    def prepare(self, argv: list[str], cwd: str, env: dict[str, str]) -> None:
        self._argv, self._cwd, self._env = argv, cwd, env

    def start(self) -> None:
        self._channel, theirs = socket.socketpair()
        with theirs:
            self._process = subprocess.Popen(
                [*self._argv, str(theirs.fileno())],
                cwd=self._cwd,
                env=self._env,
                stdout=2,
                pass_fds=[theirs.fileno()],
                start_new_session=True,
            )
        self._channel.setblocking(False)

    def call(self, function: str, /, *arguments: object, **keywords: object) -> Any:
        __tracebackhide__ = True
        if self.failure:
            raise ProbeFailed(self.failure)
        if self._process is None:
            raise RuntimeError("call the probe from a check or a fixture, and not as checks.py is imported")
        if function not in self._wait_until_ready():
            raise AttributeError(f"the probe has no function {function}")
        call_id = os.urandom(8).hex()
        request = {"id": call_id, "call": function, "arguments": arguments, "keywords": keywords}
        line, meter = json.dumps(request, default=_encode).encode() + b"\n", Meter()
        reply = self._exchange(line, partial(self._hold_to_limits, function, meter))
        is_answer = reply.pop("id", None) == call_id
        if is_answer and _is_names(reply.get("raised")) and isinstance(reply.get("message"), str):
            raise Raised(reply["raised"], reply["message"])
        if not is_answer or reply.keys() != {"value"}:
            self.fail(f"{function} gave no proper reply: {reply!a}")
        return reply["value"]

    def fail(self, reason: str) -> NoReturn:
        __tracebackhide__ = True
        self.failure = self.failure or reason[:TEXT_SHOWN]
        if self._process:
            with suppress(OSError):
                os.killpg(self._process.pid, signal.SIGKILL)
        raise ProbeFailed(self.failure) from None

    def _wait_until_ready(self) -> list[str]:
        __tracebackhide__ = True
        if self._functions is None:
            greeting = self._exchange(b"", lambda: None)
            if "import_error" in greeting:
                self.import_error = str(greeting["import_error"])[-TEXT_SHOWN:]
                self.fail(f"the probe could not be imported: {self.import_error}")
            if not _is_names(greeting.get("ready")):
                self.fail(f"the probe listed no functions: {greeting!a}")
            self._functions = greeting["ready"]
        return self._functions

    def _hold_to_limits(self, function: str, meter: Meter) -> None:
        __tracebackhide__ = True
        meter.update()
        self.used.cpu_seconds = max(self.used.cpu_seconds, meter.cpu_seconds)
        self.used.memory_mb = max(self.used.memory_mb, meter.memory_mb)
        if meter.cpu_seconds > self.allowed.cpu_seconds:
            self.fail(f"{function} took more than {self.allowed.cpu_seconds:g} s of CPU time")
        if meter.memory_mb > self.allowed.memory_mb:
            self.fail(f"{function} took more than {self.allowed.memory_mb:g} MB of memory")

    def _exchange(self, line: bytes, watch: Callable[[], None]) -> dict[str, Any]:
        __tracebackhide__ = True
        unsent, channel, has_line = memoryview(line), self._channel, b"\n" in self._received
        while not has_line:
            readable, writable, _ = select.select([channel], [channel] if unsent else [], [], POLL_SECONDS)
            try:
                unsent = unsent[channel.send(unsent) :] if writable else unsent
                chunk = channel.recv(1 << 20) if readable else None
            except ConnectionError:
                chunk = b""
            if chunk == b"":
                self.fail("the probe ended without a reply")
            self._received += chunk or b""
            if len(self._received) > LONGEST_REPLY:
                self.fail("the probe's reply is too long")
            has_line = b"\n" in (chunk or b"")
            watch()
        text, _, self._received = self._received.partition(b"\n")
        try:
            message = json.loads(text, object_hook=_decode)
        except (ValueError, TypeError, RecursionError):
            message = None
        if not isinstance(message, dict):
            self.fail(f"the probe's reply is malformed: {bytes(text[:200])!a}")
        return message


def _is_names(value: object) -> bool:
    return isinstance(value, list) and bool(value) and all(isinstance(each, str) for each in value)


def _encode(value: Any) -> object:
    if isinstance(value, (bytes, bytearray)):
        return {"$bytes": base64.b64encode(value).decode()}
    return os.fspath(value)


def _decode(fields: dict[str, Any]) -> object:
    return base64.b64decode(fields["$bytes"]) if fields.keys() == {"$bytes"} else fields


class Probe:
    """`probe.name(arguments)` gives what the probe's function returned, or raises `Raised`."""

    def __getattr__(self, function: str) -> Callable[..., Any]:
        # pytest looks for such names on everything in a module.
        if function.startswith(("_", "pytest")):
            raise AttributeError(function)
        return partial(SERVER.call, function)


SERVER = Server()
probe = Probe()


class may_refuse:
    """A call may raise an error of these classes, or with no names of any. That ends the block."""

    def __init__(self, *names: str) -> None:
        self.names = names

    def __enter__(self) -> None:
        pass

    def __exit__(self, kind: object, error: BaseException | None, traceback: object) -> bool:
        return isinstance(error, Raised) and (not self.names or error.is_a(*self.names))


class refused(may_refuse):
    """A call must raise an error of these classes, or with no names of any."""

    def __exit__(self, kind: object, error: BaseException | None, traceback: object) -> bool:
        __tracebackhide__ = True
        if error is None:
            raise AssertionError("the input was not refused")
        return super().__exit__(kind, error, traceback)


@contextmanager
def limits(cpu_seconds: float = USUAL_CPU_SECONDS, memory_mb: float = math.inf) -> Iterator[Usage]:
    """Stop and fail any call in the block that takes more. Gives the most that one call has taken."""
    before = SERVER.allowed, SERVER.used
    SERVER.allowed, SERVER.used = Usage(cpu_seconds, memory_mb), Usage()
    try:
        yield SERVER.used
    finally:
        SERVER.allowed, SERVER.used = before


def require_counted(counted: float, known: float) -> None:
    """A counter in the probe's process must have seen a known piece of work. If not, that is tampering."""
    __tracebackhide__ = True
    if not counted >= known:
        SERVER.tampered = "the probe's count of work"
        SERVER.fail(f"the counter saw {counted} of a known piece of work of {known}")
