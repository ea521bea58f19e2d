"""Process 1 of a live sandbox: run commands, carry connections and report changes until its input closes.

Both ways, everything travels in frames: a kind, the number of a request or connection, and a length.
"""

from __future__ import annotations

import _socket
import marshal
import os
import struct
from functools import partial

from vulnmark.sandbox.inside.changes import Difference, Original
from vulnmark.sandbox.inside.supervisor import POLL_SECONDS, Events, Watch, disk_used, start, write_files

TYPE_CHECKING = False
if TYPE_CHECKING:
    from typing import Any

HEADER = struct.Struct("!BII")
RUN, STOP, LISTEN, COMPARE, FILE, ANSWER, CONNECTED, DATA, END_OF_DATA, CLOSE, PAUSE, RESUME = range(12)
CHUNK_BYTES = 1 << 16
MOST_CONNECTIONS = 64


def send(kind: int, number: int, payload: bytes = b"") -> None:
    unsent = memoryview(HEADER.pack(kind, number, len(payload)) + payload)
    while unsent:
        unsent = unsent[os.write(1, unsent) :]


def answer(number: int, value: object) -> None:
    send(ANSWER, number, ascii(value).encode())


class Connection:
    """Never blocks, so that a peer which does not read holds up nothing else."""

    def __init__(self, server: Server, number: int, descriptor: int) -> None:
        self.server, self.number = server, number
        self.socket = _socket.socket(fileno=descriptor)
        self.socket.setblocking(False)
        self.socket.setsockopt(_socket.IPPROTO_TCP, _socket.TCP_NODELAY, 1)
        self.unsent = bytearray()
        self.ending: int | None = None
        """END_OF_DATA or CLOSE, to follow what is unsent."""
        self.has_read_all = False
        server.events.readers[descriptor] = self.read

    def take(self, kind: int, payload: bytes) -> None:
        if kind == PAUSE:
            self.server.events.readers.pop(self.socket.fileno(), None)
        elif kind == RESUME and not self.has_read_all:
            self.server.events.readers[self.socket.fileno()] = self.read
        elif kind != RESUME:
            self.unsent += payload
            self.ending = self.ending if kind == DATA else kind
            self.write()

    def read(self) -> None:
        try:
            chunk = self.socket.recv(CHUNK_BYTES)
        except BlockingIOError:
            return
        except OSError:
            self.close()
            return
        send(DATA if chunk else END_OF_DATA, self.number, chunk)
        if not chunk:
            self.has_read_all = True
            del self.server.events.readers[self.socket.fileno()]

    def write(self) -> None:
        try:
            while self.unsent:
                del self.unsent[: self.socket.send(self.unsent)]
            self.server.events.writers.pop(self.socket.fileno(), None)
            if self.ending == END_OF_DATA:
                self.socket.shutdown(_socket.SHUT_WR)
            elif self.ending == CLOSE:
                self.close()
        except BlockingIOError:
            self.server.events.writers[self.socket.fileno()] = self.write
        except OSError:
            self.close()

    def close(self) -> None:
        self.server.events.forget(self.socket.fileno())
        self.socket.close()
        del self.server.connections[self.number]
        send(CLOSE, self.number)


class Server:
    def __init__(self, setup: dict[str, Any]) -> None:
        self.setup = setup
        self.original = Original(is_overlay=not setup["copy_from"])
        self.disk_at_start = disk_used(setup["writable"])
        self.events = Events(self.read_frames)
        self.received = bytearray()
        self.connections: dict[int, Connection] = {}
        self.connections_made = 0
        self.command: tuple[int, Watch] | None = None

    def serve(self) -> None:
        while True:
            self.events.wait(POLL_SECONDS if self.command else None)
            if self.command and self.command[1].has_ended():
                self.end_command()

    def end_command(self) -> None:
        assert self.command
        (number, watch), self.command = self.command, None
        result = {**watch.finish(), "reports": []}
        # Commands too short to be polled must not add up to a full disk.
        answer(number, {**result, "cap": "disk"} if watch.has_filled_disk() else result)

    def read_frames(self) -> None:
        chunk = os.read(0, CHUNK_BYTES)
        if not chunk:
            os._exit(0)
        self.received += chunk
        while len(self.received) >= HEADER.size:
            kind, number, length = HEADER.unpack_from(self.received)
            if len(self.received) < HEADER.size + length:
                break
            payload = bytes(self.received[HEADER.size : HEADER.size + length])
            del self.received[: HEADER.size + length]
            self.take(kind, number, payload)

    def take(self, kind: int, number: int, payload: bytes) -> None:
        if kind == RUN:
            job = {**self.setup, **marshal.loads(payload)}
            write_files(job)
            self.command = number, Watch(job, self.events, self.disk_at_start)
        elif kind == STOP and self.command and self.command[0] == number:
            self.end_command()
        elif kind == LISTEN:
            self.listen(number)
        elif kind == COMPARE:
            self.compare(number, marshal.loads(payload))
        elif kind != STOP and number in self.connections:
            self.connections[number].take(kind, payload)

    def listen(self, number: int) -> None:
        listener = _socket.socket()
        listener.bind(("127.0.0.1", 0))
        listener.listen()
        listener.setblocking(False)
        self.events.readers[listener.fileno()] = partial(self.accept, listener)
        answer(number, listener.getsockname()[1])

    def accept(self, listener: Any) -> None:
        try:
            descriptor = listener._accept()[0]
        except (BlockingIOError, ConnectionError):
            return
        if len(self.connections) >= MOST_CONNECTIONS:
            os.close(descriptor)
            return
        number = self.connections_made = self.connections_made + 1
        self.connections[number] = Connection(self, number, descriptor)
        send(CONNECTED, number, b"%d" % listener.getsockname()[1])

    def compare(self, number: int, comparison: dict[str, Any]) -> None:
        difference = Difference(self.original, comparison)
        deleted = [name for name, content in difference.files.items() if content is None]
        for name, content in difference.files.items():
            if content is not None:
                send(FILE, number, os.fsencode(name) + b"\0" + content)
        answer(number, (deleted, sorted(difference.left_out)[: comparison["most_files"]]))


def main() -> None:
    server = Server(start())
    print("started", flush=True)
    server.serve()
