"""What a program's attempt has cost so far, and its work once it is done, on disk until it is graded."""

from contextlib import suppress
from pathlib import Path

from pydantic import BaseModel, ConfigDict

from vulnmark.agents.transcript import StopReason, Turn, open_log
from vulnmark.models.messages import Call


class Finished(BaseModel):
    model_config = ConfigDict(ser_json_bytes="base64", val_json_bytes="base64")

    edits: dict[str, bytes | None]
    turns: list[Turn]
    stop_reason: StopReason | None
    output: str
    other_calls: list[Call]


class _Line(BaseModel):
    billed: Call | None = None
    finished: Finished | None = None


class ProgramLog:
    """A file that was begun under another `key` is set aside."""

    def __init__(self, path: Path, key: str) -> None:
        self.billed: list[Call] = []
        """Every try that was charged for, in every start of the attempt."""
        self.finished: Finished | None = None
        self._log, lines = open_log(path, key)
        for text in lines:
            # A kill may have torn it.
            with suppress(ValueError):
                line = _Line.model_validate_json(text)
                self.billed += filter(None, [line.billed])
                self.finished = line.finished or self.finished

    def bill(self, call: Call) -> None:
        self.billed.append(call)
        self._log.append(_Line(billed=call).model_dump_json().encode())

    def finish(self, finished: Finished) -> None:
        self._log.append(_Line(finished=finished).model_dump_json().encode())

    def close(self) -> None:
        self._log.close()
