"""Put a stream of server-sent events together into the reply that it would have been unstreamed."""

import re
from abc import ABC, abstractmethod
from typing import Any

from vulnmark.limits import REPLY_BYTES
from vulnmark.models.endings import reply_too_large
from vulnmark.models.protocols import wire
from vulnmark.models.protocols.wire import Json
from vulnmark.models.routing import WireProtocol

_BLANK_LINE = re.compile(rb"\r?\n\r?\n")
_DATA = re.compile(rb"^(?:\xef\xbb\xbf)?data: ?(.*?)\r?$", re.MULTILINE)


class EventSplitter:
    def __init__(self) -> None:
        self._rest = bytearray()

    def feed(self, chunk: bytes) -> list[bytes]:
        """The events that this chunk ends, byte for byte."""
        events, searched = [], max(0, len(self._rest) - 3)
        self._rest += chunk
        while found := _BLANK_LINE.search(self._rest, searched):
            events.append(bytes(self._rest[: found.end()]))
            del self._rest[: found.end()]
            searched = 0
        if len(self._rest) > REPLY_BYTES:
            raise reply_too_large()
        return events

    def finish(self) -> list[bytes]:
        """Some servers put no blank line after their last event."""
        return [bytes(self._rest)] if self._rest else []


def data_of(event: bytes) -> object:
    """As JSON, or else as text. Empty for a comment."""
    return wire.decode(b"\n".join(_DATA.findall(event)))


class Assembly(ABC):
    """A reply, as far as it has come."""

    def __init__(self) -> None:
        self.body: Json = {}
        self.error: Json | None = None
        self.has_ended = False
        self.characters = 0
        """Of all that the model has written."""

    @property
    def is_whole(self) -> bool:
        return self.has_ended

    def add(self, data: object) -> None:
        if data == "[DONE]":
            self.has_ended = True
        elif isinstance(data, dict) and (data.get("error") or data.get("type") == "error"):
            self.error = {"error": data.get("error") or data}
            self.body |= {"usage": data["usage"]} if data.get("usage") else {}
        elif isinstance(data, dict):
            self._add(data)

    def reply(self) -> Json:
        return self.body

    @abstractmethod
    def _add(self, event: Json) -> None: ...

    def _append(self, target: Json, name: str, piece: object) -> None:
        if isinstance(piece, str):
            target[name] = (target.get(name) or "") + piece
            self.characters += len(piece)


class _Chat(Assembly):
    def __init__(self) -> None:
        super().__init__()
        self._message: Json = {}
        self._choice: Json = {}
        self._calls: list[Json] = []

    @property
    def is_whole(self) -> bool:
        return self.has_ended or bool(self._choice.get("finish_reason"))

    def reply(self) -> Json:
        message = self._message | {"tool_calls": self._calls}
        return self.body | {"choices": [self._choice | {"message": message}]}

    def _add(self, event: Json) -> None:
        # Some servers repeat the running count in every chunk, so the last one holds.
        self.body |= {name: event[name] for name in ("model", "usage") if event.get(name)}
        for choice in (each for each in event.get("choices") or [] if not each.get("index")):
            endings = ("finish_reason", "native_finish_reason", "error")
            self._choice |= {name: choice[name] for name in endings if choice.get(name)}
            delta = choice.get("delta") or {}
            for name in ("content", "refusal", "reasoning", "reasoning_content"):
                self._append(self._message, name, delta.get(name))
            for piece in delta.get("tool_calls") or []:
                for name in ("name", "arguments"):
                    self._append(
                        self._call_for(piece)["function"], name, (piece.get("function") or {}).get(name)
                    )

    def _call_for(self, piece: Json) -> Json:
        """Some servers number no call, or give all the same number."""
        for call in reversed(self._calls):
            if call["index"] == piece.get("index") and piece.get("id") in (None, "", call["id"]):
                return call
        self._calls.append({"index": piece.get("index"), "id": piece.get("id"), "function": {}})
        return self._calls[-1]


class _Responses(Assembly):
    def __init__(self) -> None:
        super().__init__()
        self._items: list[Json] = []

    @property
    def is_whole(self) -> bool:
        return self.body.get("status") not in (None, "in_progress", "queued")

    def reply(self) -> Json:
        return self.body | {"output": self.body.get("output") or self._items}

    def _add(self, event: Json) -> None:
        kind = str(event.get("type")).removeprefix("response.")
        if isinstance(event.get("response"), dict):
            self.body = event["response"]
        if kind in ("completed", "incomplete", "failed", "done"):
            self.body.setdefault("status", "completed" if kind == "done" else kind)
            self.has_ended = True
        elif kind == "output_item.done":
            self._items.append(event["item"])
        elif isinstance(event.get("delta"), str):
            self.characters += len(event["delta"])


class _Messages(Assembly):
    def __init__(self) -> None:
        super().__init__()
        self._blocks: dict[Any, Json] = {}

    @property
    def is_whole(self) -> bool:
        return bool(self.body.get("stop_reason"))

    def reply(self) -> Json:
        blocks = [
            each | {"input": each["partial_json"]} if each.get("partial_json") else each
            for each in self._blocks.values()
        ]
        return self.body | {"content": blocks}

    def _add(self, event: Json) -> None:
        kind = event.get("type")
        if kind == "message_start":
            self.body = event["message"] | {"stop_reason": None}
        elif kind == "content_block_start":
            self._blocks[event["index"]] = event["content_block"]
        elif kind == "content_block_delta":
            for name in ("text", "thinking", "partial_json"):
                self._append(self._blocks[event["index"]], name, event["delta"].get(name))
        elif kind == "message_delta":
            counted = {name: value for name, value in (event.get("usage") or {}).items() if value}
            self.body |= event["delta"] | {"usage": (self.body.get("usage") or {}) | counted}
        elif kind == "message_stop":
            self.has_ended = True


ASSEMBLIES: dict[WireProtocol, type[Assembly]] = {
    "chat": _Chat,
    "responses": _Responses,
    "messages": _Messages,
}
