"""An attempt's conversation, on disk as it grows, so that no paid turn is bought twice."""

import json
from pathlib import Path
from typing import Any, Literal

from pydantic import BaseModel, ConfigDict, Field

from vulnmark.durable import LineLog, set_aside
from vulnmark.models.messages import Call, Message, Reply, ToolResults, UserMessage

FORMAT_VERSION = 1

StopReason = Literal[
    "finished",
    "out_of_turns",
    "out_of_time",
    "out_of_money",
    "refused",
    "truncated",
    "context_overflow",
    "unparsed_tool_call",
    "crashed",
]


class Turn(BaseModel):
    """One reply of the model and what its tools returned, as a result stores it."""

    model_config = ConfigDict(extra="allow")

    tool_calls_and_results: list[Any] = []
    """Ours are objects with `name`, `arguments`, `result` and `is_error`. CVE-Bench's may differ."""
    input_tokens: int | None = None
    output_tokens: int | None = None
    text: str = ""
    call: Call | None = None


class SavedResults(ToolResults):
    """A turn's tool results, with what else it takes to go on from there."""

    model_config = ConfigDict(ser_json_bytes="base64", val_json_bytes="base64")

    seconds: float = 0.0
    """How long its commands and tests ran, less their wait for a core."""
    edits: dict[str, bytes | None] = Field(default_factory=dict)
    """The files that its commands changed. File tools need none, since their calls can be made again."""


_KINDS: dict[str, type[Message]] = {"results": SavedResults, "call": Reply, "text": UserMessage}
"""A line is the first kind of message whose key it has."""


class Transcript:
    """Replies and what answered them, in turn. A file that was begun under another `key` is set aside."""

    def __init__(self, path: Path, key: str) -> None:
        self.path = path
        self.messages: list[Message] = []
        self._log, lines = open_log(path, key)
        for line in lines:
            try:
                fields = json.loads(line)
                message = next(kind for name, kind in _KINDS.items() if name in fields).model_validate(fields)
            except (ValueError, TypeError, StopIteration):
                continue  # Torn by a kill. What was written next took its place.
            is_reply, is_replys_turn = isinstance(message, Reply), len(self.messages) % 2 == 0
            if is_reply and not is_replys_turn:
                self.messages.pop()  # That turn was asked for again.
            if is_reply or not is_replys_turn:
                self.messages.append(message)

    @property
    def replies(self) -> list[Reply]:
        return [message for message in self.messages if isinstance(message, Reply)]

    def add(self, message: Message) -> None:
        self.messages.append(message)
        self._log.append(message.model_dump_json().encode())

    def close(self) -> None:
        self._log.close()


def open_log(path: Path, key: str) -> tuple[LineLog, list[bytes]]:
    """With the lines that were saved in it under `key`."""
    lines = _lines(path)
    if lines and lines[0] != _header(key):
        set_aside(path)
        lines = []
    log = LineLog(path)
    if not lines:
        log.append(_header(key))
    return log, lines[1:]


def has_paid_turns(path: Path) -> bool:
    return len(_lines(path)) > 1


def was_begun_with(path: Path, key: str) -> bool:
    return _lines(path)[:1] == [_header(key)]


def _header(key: str) -> bytes:
    return json.dumps({"format_version": FORMAT_VERSION, "key": key}).encode()


def _lines(path: Path) -> list[bytes]:
    return path.read_bytes().splitlines() if path.exists() else []
