"""A loopback server that plays every provider, and rejects what each is documented to reject.

    with ProviderServer(lambda seen: "an answer") as server:
        vulnmark("run", "suite.yml", "-m", "vendor/model", env=server.env)

A script runs on its request's own thread, so it can sleep to play a slow model.
"""

import json
import socket
import struct
import threading
from dataclasses import dataclass, field
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer
from urllib.parse import urlsplit

from tests.support.provider_protocols import PROTOCOLS, Answer, Rejected, Seen
from tests.support.provider_streams import events_of

__all__ = ["KEYS", "Answer", "Failure", "ProviderServer", "Reset", "Seen", "Stream"]

KEYS = {
    provider: f"sk-made-up-{provider}-0123456789"
    for provider in ("openrouter", "openai", "anthropic", "poolside", "local")
}


@dataclass
class Failure:
    """Any response at all. The body is bytes, text or JSON."""

    status: int
    body: object = field(default_factory=lambda: {"error": {"message": "scripted failure"}})
    headers: dict = field(default_factory=dict)


@dataclass
class Stream:
    """Events that are sent one by one, as they are drawn. A `Reset` among them drops the connection."""

    events: object


class Reset:
    """Drop the connection with no response."""


class ProviderServer:
    def __init__(self, script, tls=None):
        self.script = script
        self.requests = []
        self.rejections = []
        self.most_in_flight = 0
        self._in_flight = 0
        self._lock = threading.Lock()
        self._http = _Server(("127.0.0.1", 0), _Handler)
        self._http.respond = self._respond
        if tls:
            self._http.socket = tls.wrap_socket(self._http.socket, server_side=True)
        self.url = f"{'https' if tls else 'http'}://127.0.0.1:{self._http.server_port}"
        self.env = {"OPENAI_PROTOCOL": "responses"}
        for provider, key in KEYS.items():
            self.env[f"{provider.upper()}_API_KEY"] = key
            self.env[f"{provider.upper()}_BASE_URL"] = f"{self.url}/{provider}/v1"

    def __enter__(self):
        threading.Thread(target=self._http.serve_forever, args=(0.01,), daemon=True).start()
        return self

    def __exit__(self, *_):
        self._http.shutdown()
        self._http.server_close()

    def _respond(self, path, headers, body):
        provider, _, endpoint = path.lstrip("/").partition("/v1/")
        if provider not in KEYS or endpoint not in PROTOCOLS:
            return Failure(404, "no such path")
        key = headers.get("x-api-key") or headers.get("authorization", "").removeprefix("Bearer ")
        if key != KEYS[provider] and (key or provider != "local"):
            return Failure(401, {"error": {"message": f"Incorrect API key provided: {key}"}})
        protocol = PROTOCOLS[endpoint]
        seen = Seen(provider, protocol.name, body["model"], body, headers)
        try:
            protocol.read(seen)
        except Rejected as rejection:
            self.rejections.append(rejection.error["message"])
            return Failure(rejection.status, {"error": rejection.error})
        outcome = self._run_script(seen)
        if isinstance(outcome, Failure | Reset | Stream):
            return outcome
        reply = protocol.write(seen, Answer(outcome) if isinstance(outcome, str) else outcome)
        # With no stop reason, a stream could not be told from one that broke.
        if body.get("stream") and reply.get("stop_reason", True):
            return Failure(200, "".join(events_of(seen, reply)), {"Content-Type": "text/event-stream"})
        return Failure(200, reply)

    def _run_script(self, seen):
        with self._lock:
            self.requests.append(seen)
            self._in_flight += 1
            self.most_in_flight = max(self.most_in_flight, self._in_flight)
        try:
            return self.script(seen)
        finally:
            with self._lock:
                self._in_flight -= 1


class _Server(ThreadingHTTPServer):
    request_queue_size = 1024


class _Handler(BaseHTTPRequestHandler):
    protocol_version = "HTTP/1.1"
    disable_nagle_algorithm = True

    def handle(self):
        try:
            super().handle()
        except ConnectionError:
            self.close_connection = True

    def do_POST(self):
        length = int(self.headers["Content-Length"])
        content = self.rfile.read(length)
        if len(content) < length:
            raise ConnectionError("the client went away")
        headers = {name.lower(): value for name, value in self.headers.items()}
        outcome = self.server.respond(urlsplit(self.path).path, headers, json.loads(content))
        if isinstance(outcome, Reset):
            self.connection.setsockopt(socket.SOL_SOCKET, socket.SO_LINGER, struct.pack("ii", 1, 0))
            self.close_connection = True
        elif isinstance(outcome, Stream):
            self._stream(outcome.events)
        else:
            self._write(outcome)

    def _stream(self, events):
        self.send_response(200)
        self.send_header("Content-Type", "text/event-stream")
        self.send_header("Transfer-Encoding", "chunked")
        self.end_headers()
        for event in events:
            if isinstance(event, Reset):
                self.close_connection = True
                return
            self.wfile.write(b"%x\r\n%s\r\n" % (len(event.encode()), event.encode()))
        self.wfile.write(b"0\r\n\r\n")

    def _write(self, outcome):
        body = outcome.body
        is_json = not isinstance(body, str | bytes)
        body = json.dumps(body) if is_json else body
        body = body.encode() if isinstance(body, str) else body
        defaults = {
            "Content-Type": "application/json" if is_json else "text/html",
            "Content-Length": len(body),
        }
        self.send_response(outcome.status)
        for name, value in (defaults | outcome.headers).items():
            self.send_header(name, str(value))
        self.end_headers()
        self.wfile.write(body)

    def log_message(self, *_):
        pass
