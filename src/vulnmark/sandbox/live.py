"""The outer end of a live sandbox: requests, answers and connections over the supervisor's two pipes."""

import ast
import asyncio
import contextlib
import itertools
import os
from collections.abc import AsyncIterator
from dataclasses import dataclass, field
from typing import Any

from vulnmark.sandbox.contract import (
    Changes,
    Command,
    CommandResult,
    Comparison,
    OnConnection,
    Runtime,
    SandboxError,
    SandboxLost,
)
from vulnmark.sandbox.inside import server as frames
from vulnmark.sandbox.supervised import (
    GRACE_SECONDS,
    Launch,
    did_not_start,
    encode,
    job_of,
    start_supervisor,
    stop_supervisor,
)

_MODULES = ("supervisor", "changes", "server")
_NICENESS_WITHOUT_CORE = 10
_KEPT_COMPLAINT_BYTES = 4096


@dataclass
class _Request:
    answer: asyncio.Future[bytes | None] = field(default_factory=asyncio.Future)
    """None if the sandbox stopped first."""
    files: dict[str, bytes | None] = field(default_factory=dict)


class _Live:
    def __init__(
        self, process: asyncio.subprocess.Process, launch: Launch, runtime: Runtime, cores: asyncio.Semaphore
    ) -> None:
        assert process.stdin and process.stdout
        self._input, self._output = process.stdin, process.stdout
        self._launch, self._runtime, self._cores = launch, runtime, cores
        self._numbers = itertools.count(1)
        self._requests: dict[int, _Request] = {}
        self._listeners: dict[int, OnConnection] = {}
        self._connections: dict[int, _Connection] = {}
        self._one_command = asyncio.Lock()
        self._is_lost = False
        self.handlers: set[asyncio.Task[None]] = set()

    async def run(self, command: Command, holds_core: bool = True) -> CommandResult:
        job = job_of(self._launch, self._runtime, command, 0 if holds_core else _NICENESS_WITHOUT_CORE)
        async with self._one_command, self._cores if holds_core else contextlib.nullcontext():
            result, _ = await self._ask(frames.RUN, job, command.caps.seconds)
        return CommandResult(**result)

    async def listen(self, on_connection: OnConnection) -> int:
        port = int((await self._ask(frames.LISTEN, None))[0])
        self._listeners[port] = on_connection
        return port

    async def changes(self, comparison: Comparison) -> Changes:
        (deleted, left_out), files = await self._ask(frames.COMPARE, vars(comparison))
        return Changes(dict.fromkeys(deleted) | files, left_out)

    def send(self, kind: int, number: int, payload: bytes = b"") -> None:
        if not self._input.is_closing():
            self._input.write(frames.HEADER.pack(kind, number, len(payload)) + payload)

    async def _ask(
        self, kind: int, question: object, seconds: float = 0
    ) -> tuple[Any, dict[str, bytes | None]]:
        if self._is_lost:
            raise SandboxLost("The sandbox has stopped.")
        number = next(self._numbers)
        request = self._requests[number] = _Request()
        self.send(kind, number, encode(question))
        try:
            async with asyncio.timeout(seconds + GRACE_SECONDS):
                answer = await request.answer
        except TimeoutError:
            self._is_lost = True
            raise SandboxLost("The sandbox stopped answering.") from None
        except asyncio.CancelledError:
            self.send(frames.STOP, number)
            raise
        finally:
            del self._requests[number]
        if answer is None:
            raise SandboxLost("The sandbox has stopped.")
        return ast.literal_eval(answer.decode()), request.files

    async def read_frames(self) -> None:
        try:
            with contextlib.suppress(asyncio.IncompleteReadError):
                while True:
                    header = await self._output.readexactly(frames.HEADER.size)
                    kind, number, length = frames.HEADER.unpack(header)
                    self._take(kind, number, await self._output.readexactly(length))
        finally:
            self._is_lost = True
            for request in self._requests.values():
                if not request.answer.done():
                    request.answer.set_result(None)
            for connection in self._connections.values():
                connection.take(frames.CLOSE, b"")

    def _take(self, kind: int, number: int, payload: bytes) -> None:
        if kind == frames.CONNECTED:
            connection = self._connections[number] = _Connection(self, number)
            handler = asyncio.create_task(connection.serve(self._listeners.get(int(payload))))
            self.handlers.add(handler)
            handler.add_done_callback(self.handlers.discard)
        elif kind == frames.CLOSE:
            self._connections.pop(number).take(kind, payload)
        elif kind not in (frames.FILE, frames.ANSWER):
            self._connections[number].take(kind, payload)
        elif (request := self._requests.get(number)) and not request.answer.done():
            if kind == frames.ANSWER:
                request.answer.set_result(payload)
            else:
                name, _, content = payload.partition(b"\0")
                request.files[os.fsdecode(name)] = content


class _Connection(asyncio.Transport):
    """A connection to the sandbox's loopback. A reader that falls behind pauses it there."""

    def __init__(self, live: _Live, number: int) -> None:
        super().__init__()
        self._live, self._number = live, number
        self._is_closing = False
        self._reader = asyncio.StreamReader()
        self._protocol = asyncio.StreamReaderProtocol(self._reader)
        self._protocol.connection_made(self)

    async def serve(self, on_connection: OnConnection | None) -> None:
        writer = asyncio.StreamWriter(self, self._protocol, self._reader, asyncio.get_running_loop())
        with contextlib.closing(self), contextlib.suppress(ConnectionError):
            if on_connection:
                await on_connection(self._reader, writer)

    def take(self, kind: int, payload: bytes) -> None:
        if self._is_closing:
            return
        if kind == frames.DATA:
            self._protocol.data_received(payload)
        elif kind == frames.END_OF_DATA:
            self._protocol.eof_received()
        else:
            self._is_closing = True
            self._protocol.connection_lost(None)

    def _send(self, kind: int, payload: bytes = b"") -> None:
        if not self._is_closing:
            self._live.send(kind, self._number, payload)

    def write(self, data: bytes | bytearray | memoryview) -> None:
        self._send(frames.DATA, bytes(data))

    def can_write_eof(self) -> bool:
        return True

    def write_eof(self) -> None:
        self._send(frames.END_OF_DATA)

    def pause_reading(self) -> None:
        self._send(frames.PAUSE)

    def resume_reading(self) -> None:
        self._send(frames.RESUME)

    def is_closing(self) -> bool:
        return self._is_closing

    def close(self) -> None:
        self._send(frames.CLOSE)
        self.take(frames.CLOSE, b"")

    def abort(self) -> None:
        self.close()


async def _last_words(stream: asyncio.StreamReader) -> str:
    kept = b""
    while chunk := await stream.read(_KEPT_COMPLAINT_BYTES):
        kept = (kept + chunk)[-_KEPT_COMPLAINT_BYTES:]
    return kept.decode(errors="replace").strip()


@contextlib.asynccontextmanager
async def open_supervised(launch: Launch, runtime: Runtime, cores: asyncio.Semaphore) -> AsyncIterator[_Live]:
    process = await start_supervisor(launch, _MODULES, {})
    assert process.stdout and process.stderr
    live, complaints = (
        _Live(process, launch, runtime, cores),
        asyncio.create_task(_last_words(process.stderr)),
    )
    readers: list[asyncio.Task[Any]] = [complaints]
    try:
        try:
            # Many may start at once, and each may have a large workspace to copy.
            async with asyncio.timeout(5 * GRACE_SECONDS):
                if await process.stdout.readline() != b"started\n":
                    raise did_not_start(await complaints)
        except TimeoutError:
            raise SandboxError(f"{launch.argv[0]} stopped answering") from None
        readers.append(asyncio.create_task(live.read_frames()))
        yield live
    finally:
        try:
            await stop_supervisor(process)
        finally:
            tasks = [*readers, *live.handlers]
            for task in tasks:
                task.cancel()
            await asyncio.gather(*tasks, return_exceptions=True)
