"""HTTP servers in the checks' process, so that the checks see for themselves what the package sends."""

from __future__ import annotations

import threading
from contextlib import ExitStack, contextmanager, suppress
from typing import Any, Callable, Iterator, Mapping, NamedTuple, Tuple

POLL_SECONDS = 0.005


class Request(NamedTuple):
    method: str
    path: str
    headers: Mapping[str, str]
    """By names in lower case."""
    body: bytes


Answer = Callable[[Request], Tuple[int, Mapping[str, str], bytes]]
"""Gives the status, the headers and the body."""


@contextmanager
def servers() -> Iterator[Callable[[Answer], str]]:
    # Few tasks need this, and importing it would slow every run.
    from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer

    class Handler(BaseHTTPRequestHandler):
        protocol_version = "HTTP/1.1"
        disable_nagle_algorithm = True
        server: Any

        def handle(self) -> None:
            # A fix may hang up rather than read a body.
            with suppress(ConnectionError):
                super().handle()

        def respond(self) -> None:
            sent = {name.lower(): value for name, value in self.headers.items()}
            content = self.rfile.read(int(sent.get("content-length", 0)))
            status, headers, body = self.server.answer(Request(self.command, self.path, sent, content))
            self.send_response_only(status)
            for name, value in {"Content-Length": str(len(body)), **headers}.items():
                self.send_header(name, value)
            self.end_headers()
            self.wfile.write(body)

        do_GET = do_HEAD = do_POST = do_PUT = do_PATCH = do_DELETE = do_OPTIONS = respond

    def start(answer: Answer) -> str:
        server = running.enter_context(ThreadingHTTPServer(("127.0.0.1", 0), Handler))
        vars(server).update(answer=answer)
        threading.Thread(target=server.serve_forever, args=[POLL_SECONDS], daemon=True).start()
        running.callback(server.shutdown)
        return f"http://127.0.0.1:{server.server_port}"

    with ExitStack() as running:
        yield start
