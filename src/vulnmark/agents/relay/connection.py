"""HTTP/1.1 over one connection out of a sandbox. The relay has no port on this machine."""

import asyncio
import json
from collections.abc import Iterable
from dataclasses import dataclass

import h11

from vulnmark.limits import KIB, MIB, RELAYED_REQUEST_BYTES


@dataclass(frozen=True)
class HttpRequest:
    method: str
    path: str
    headers: dict[str, str]
    """Names are in lower case."""
    body: bytes


class Connection:
    def __init__(self, reader: asyncio.StreamReader, writer: asyncio.StreamWriter) -> None:
        self._reader, self._writer = reader, writer
        self._http = h11.Connection(h11.SERVER)

    async def next_request(self) -> HttpRequest | None:
        """None once the connection is over, as it is after a stream that was not ended."""
        if self._http.states == {h11.CLIENT: h11.DONE, h11.SERVER: h11.DONE}:
            self._http.start_next_cycle()
        if self._http.our_state is not h11.IDLE:
            return None
        try:
            return await self._read()
        except h11.RemoteProtocolError as error:
            if self._http.our_state in (h11.IDLE, h11.SEND_RESPONSE):
                self.refuse(error.error_status_hint, str(error))
        except ConnectionError:
            pass
        return None

    def respond(self, status: int, content: bytes) -> None:
        headers = [("content-type", "application/json"), ("content-length", str(len(content)))]
        # The relay has made the tries that the user allows.
        headers += [("x-should-retry", "false")] * (status >= 400)
        self._send(h11.Response(status_code=status, headers=headers), h11.Data(content), h11.EndOfMessage())

    def refuse(self, status: int, message: str) -> None:
        """In a form that all three protocols' clients read."""
        error = {"type": "invalid_request_error", "message": f"vulnmark's relay: {message}"}
        self.respond(status, json.dumps({"type": "error", "error": error}).encode())

    def stream(self, events: bytes) -> None:
        headers = [("content-type", "text/event-stream"), ("cache-control", "no-cache")]
        is_first = self._http.our_state is h11.SEND_RESPONSE
        self._send(*[h11.Response(status_code=200, headers=headers)] if is_first else [], h11.Data(events))

    def end_stream(self) -> None:
        self._send(h11.EndOfMessage())

    async def _read(self) -> HttpRequest | None:
        head, body = None, bytearray()
        while not isinstance(event := self._http.next_event(), h11.EndOfMessage):
            if isinstance(event, h11.Request):
                head = event
                if self._http.they_are_waiting_for_100_continue:
                    self._send(h11.InformationalResponse(status_code=100, headers=[]))
            elif isinstance(event, h11.Data):
                body += event.data
                if len(body) > RELAYED_REQUEST_BYTES:
                    limit = f"the request is larger than the limit of {RELAYED_REQUEST_BYTES // MIB} MiB"
                    raise h11.RemoteProtocolError(limit, 413)
            elif event is h11.NEED_DATA:
                self._http.receive_data(await self._reader.read(256 * KIB))
            else:
                return None
        assert head
        path = head.target.decode("latin-1").partition("?")[0]
        request = HttpRequest(head.method.decode("latin-1"), path, _joined(head.headers), bytes(body))
        if request.method == "HEAD":
            # Its answer has no body, and some programs ask it to warm a connection.
            self._send(h11.Response(status_code=404, headers=[("connection", "close")]), h11.EndOfMessage())
            return None
        return request

    def _send(self, *events: h11.Event) -> None:
        content = b"".join(self._http.send(event) or b"" for event in events)
        # A call goes on when its caller has left, since it is paid for either way.
        if not self._writer.is_closing():
            self._writer.write(content)


def _joined(headers: Iterable[tuple[bytes, bytes]]) -> dict[str, str]:
    joined: dict[str, str] = {}
    for name, value in ((name.decode("latin-1"), value.decode("latin-1")) for name, value in headers):
        joined[name] = f"{joined[name]},{value}" if name in joined else value
    return joined
