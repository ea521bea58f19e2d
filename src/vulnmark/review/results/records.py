"""The result format: one JSON object a line, for each contestant, case and repeat."""

import codecs
import hashlib
import json
from collections.abc import Callable, Iterator
from pathlib import Path
from typing import Any, Literal, NamedTuple, NotRequired, TypedDict

from vulnmark.errors import VulnmarkError
from vulnmark.files import parse_json
from vulnmark.limits import MIB, RESULT_RECORD_BYTES
from vulnmark.review.findings.hits import Hits

FORMAT_VERSION = 1

_ENCODER = json.JSONEncoder(check_circular=False)

Status = Literal[
    "completed",
    "model_error",
    "blocked",
    "judge_error",
    "scorer_error",
    "ungradable",
    "context_overflow",
    "unsupported",
]
"""Only `completed` counts in a rate."""


class Score(TypedDict):
    name: str
    passed: bool
    score: float
    max_score: float
    details: dict[str, Any]


class Decision(TypedDict):
    """A record's `acceptance`."""

    mode: Literal["deterministic", "judge"]
    passed: bool
    overall: float
    required_dimensions_met: bool | None
    reason: str


class Record(TypedDict):
    """As we write it. A file from secure-code-bench ends at `metadata`, and any key may be absent."""

    suite: str
    case_id: str
    model: str
    status: Status
    prompt: str
    response: str
    scores: list[Score]
    passed: bool
    acceptance: Decision
    metadata: dict[str, Any]
    format_version: int
    repeat: int
    answer_key: str
    """Stands for all that the answer depends on: case id, repeat, prompt, model and settings."""
    polarity: str | None
    call: dict[str, Any] | None
    judge_calls: list[dict[str, Any]]
    verdict: dict[str, Any] | None
    """What the judge said, before guardrails, with a `key` that stands for what it was asked."""
    grading_key: str
    """Stands for all that turns an answer into this record."""
    failure: Literal["refused", "cut_off", "empty"] | None
    """Why the model gave no whole answer, if it failed for that."""
    contestant: dict[str, Any]
    run: dict[str, Any] | None
    """The run that obtained the answer. None if that run did not say."""
    graded_at: str
    planned: dict[str, int]
    suite_digest: str
    findings: NotRequired[list[dict[str, Any]]]
    """With `hits`, in the record of a graded answer to a case that is scored by its findings."""
    hits: NotRequired[Hits]
    turns: NotRequired[list[dict[str, Any]]]
    """Of a case with a repository."""
    rubric: NotRequired[dict[str, str]]
    """What the judge held the answer against."""
    flaws: NotRequired[list[dict[str, Any]]]
    """What the findings were held against."""


class Line(NamedTuple):
    number: int
    offset: int
    content: bytes
    """With its line ending, if it has one."""


class UnreadableLine(VulnmarkError):
    """A line that is not a JSON object."""


def encode(record: object) -> bytes:
    return _ENCODER.encode(record).encode()


def key_of(*parts: object) -> str:
    return hashlib.sha256(encode(parts)).hexdigest()[:32]


def read_lines(path: Path) -> Iterator[Line]:
    """The lines that are not blank, one at a time."""
    try:
        with path.open("rb", buffering=MIB) as file:
            number = offset = 0
            while raw := file.readline(RESULT_RECORD_BYTES + 1):
                number += 1
                if len(raw) > RESULT_RECORD_BYTES:
                    raise VulnmarkError(f"{path}:{number}: longer than {RESULT_RECORD_BYTES // MIB} MiB")
                offset += len(raw)
                content = raw.removeprefix(codecs.BOM_UTF8)
                if content and not content.isspace():
                    yield Line(number, offset - len(content), content)
    except OSError as error:
        raise VulnmarkError(f"{path}: {error.strerror}") from error


def parse_line(line: Line, path: Path) -> dict[str, Any]:
    try:
        record = parse_json(line.content.decode().rstrip(), path, line.number)
    except UnicodeDecodeError as error:
        raise UnreadableLine(f"{path}:{line.number}: not UTF-8 text. Save the file as UTF-8.") from error
    except VulnmarkError as error:
        if b"}\r{" in line.content:
            raise VulnmarkError(f"{path}:{line.number}: lines end in CR alone. Use LF or CRLF.") from error
        raise UnreadableLine(str(error)) from error
    if not isinstance(record, dict):
        raise UnreadableLine(f"{path}:{line.number}: a record must be a JSON object")
    version = record.get("format_version")
    if isinstance(version, int | float) and version > FORMAT_VERSION:
        raise VulnmarkError(f"{path}:{line.number}: format_version {version} needs a newer vulnmark.")
    return record


def read_records(path: Path, notify: Callable[[str], None]) -> Iterator[tuple[int, dict[str, Any]]]:
    """Each record with its line number. A last line that a crash cut short is skipped, with a notice."""
    for line in read_lines(path):
        try:
            yield line.number, parse_line(line, path)
        except UnreadableLine:
            if line.content.endswith(b"\n") or not line.content.startswith(b"{"):
                raise
            notify(f"{path}:{line.number}: skipped the last line, which is cut short.")
