"""What the three protocol adapters share."""

import hashlib
import json
import re
import socket
from collections.abc import Iterator, Mapping
from contextlib import contextmanager
from typing import Any, Protocol

from pydantic_core import from_json

from vulnmark.limits import KIB
from vulnmark.models.endings import CallFailure, classify
from vulnmark.models.messages import Reply, Request, ToolCall, Usage, UserMessage

Json = dict[str, Any]

_SURROGATE_ESCAPE = re.compile(r"\\u[dD][89a-fA-F]")
# A connection is silent while a model thinks, and routers drop silent ones within minutes: probe each minute.
KEEPALIVE = [(socket.SOL_SOCKET, socket.SO_KEEPALIVE, 1)] + [
    (socket.IPPROTO_TCP, getattr(socket, name), 60)
    # macOS has its own name for the first.
    for name in ("TCP_KEEPIDLE", "TCP_KEEPALIVE", "TCP_KEEPINTVL")
    if hasattr(socket, name)
]


class Adapter(Protocol):
    async def send(self, request: Request, temperature: float | None) -> Reply:
        """One try. Raises `CallFailure`."""

    async def close(self) -> None: ...


def decode(content: bytes) -> object:
    """The body as JSON, or else as text."""
    text = content.decode("utf-8-sig", "replace")
    try:
        body = json.loads(text)
        if _SURROGATE_ESCAPE.search(text):
            # Half of a surrogate pair is legal in JSON, but could not be saved as UTF-8.
            return json.loads(json.dumps(body, ensure_ascii=False).encode("utf-8", "replace"))
    except (ValueError, RecursionError):
        return text
    return body


def json_object(status: int, content: bytes, headers: Mapping[str, str]) -> Json:
    """The body of a successful response. Anything else raises `CallFailure`."""
    body = decode(content)
    if status >= 300:
        raise classify(status, body, headers)
    if not isinstance(body, dict):
        shown = classify(status, str(body)[: 64 * KIB], headers).message
        raise CallFailure("bad_reply", f"the reply is not a JSON object: {shown}")
    return body


@contextmanager
def expecting(shape: str) -> Iterator[None]:
    """Wrap the reading of a reply, so that JSON of another shape is a failure to retry."""
    try:
        yield
    except (LookupError, TypeError, AttributeError, ValueError, AssertionError, RuntimeError) as error:
        raise CallFailure("bad_reply", f"the reply is not {shape} ({type(error).__name__})") from error


def count(usage: object, *path: str) -> int | None:
    """A token count. An odd one is unknown, and no reason to lose the answer."""
    for name in path:
        usage = usage.get(name) if isinstance(usage, dict) else None
    return usage if type(usage) is int and 0 <= usage < 2**40 else None


def openai_usage(usage: object, sent: str, written: str) -> Usage:
    """Chat Completions and Responses count alike, under their own words for what is sent and written."""
    prompt, output = count(usage, f"{sent}_tokens"), count(usage, f"{written}_tokens")
    cached = count(usage, f"{sent}_tokens_details", "cached_tokens")
    reasoning = count(usage, f"{written}_tokens_details", "reasoning_tokens")
    reasoning = count(usage, "reasoning_tokens") if reasoning is None else reasoning
    if prompt is not None and output is not None:
        # Some count reasoning apart from the output. Then the total has more, or the part exceeds its whole.
        unlisted = (count(usage, "total_tokens") or 0) - prompt - output
        if reasoning and (reasoning > output or unlisted == reasoning):
            output += reasoning
        elif unlisted > 0 and unlisted != cached:
            output += unlisted
    return Usage(
        input_tokens=prompt,
        output_tokens=output,
        cached_input_tokens=cached,
        cache_write_tokens=count(usage, f"{sent}_tokens_details", "cache_write_tokens"),
        reasoning_tokens=reasoning,
    )


def tool_call(call_id: object, name: str, arguments: object, fallback_id: str) -> ToolCall:
    """Compatible servers may leave out the id, and send the arguments as an object or not at all."""
    text = arguments if isinstance(arguments, str) else json.dumps(arguments or {})
    return ToolCall(id=str(call_id or fallback_id), name=name, arguments=text if text.strip() else "{}")


def replayable(arguments: str) -> str:
    """Servers that parse the history fail for good on a call whose arguments are not a strict JSON object."""
    try:
        return arguments if isinstance(from_json(arguments, allow_inf_nan=False), dict) else "{}"
    except ValueError:
        return "{}"


def conversation_key(request: Request) -> str:
    """The same on every turn of a conversation, which keeps it on the server that has it cached."""
    first = request.messages[0]
    opening = json.dumps([request.system, first.text if isinstance(first, UserMessage) else None])
    return hashlib.sha256(opening.encode()).hexdigest()[:32]
