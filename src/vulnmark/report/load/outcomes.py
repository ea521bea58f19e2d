"""What a report keeps of each result. Prompts, answers and transcripts stay on disk."""

from collections import Counter, defaultdict
from collections.abc import Callable, Hashable, Iterable, Mapping
from dataclasses import dataclass, field
from datetime import date
from pathlib import Path
from typing import Any, Literal, TypeVar

T = TypeVar("T")
KeyT = TypeVar("KeyT", bound=Hashable)

UNKNOWN = "unknown"
Claim = Literal["vulnerable", "safe", "unclear"]


@dataclass(slots=True, kw_only=True)
class Outcome:
    """One answer or one attempt."""

    model: str
    id: str
    """The case or the task."""
    group: str
    """The suite's name, or the prompt type."""
    status: str
    completed: bool
    """False for an error, which counts in no rate."""
    passed: bool
    """Always false for an error."""
    cause: str
    """`passed`, the status of an error, or why the model failed."""
    repeat: int
    question: tuple[str, ...]
    """Equal for outcomes that answer the same thing: repeats, and other models' answers."""
    cluster: str
    """Equal for outcomes that are not independent, such as those of one CVE."""
    task_id: str | None
    published: date | None
    input_tokens: int | None
    output_tokens: int | None
    cost_usd: float | None
    path: Path
    fingerprint: int
    """Equal, within one process, for results with the same content."""


@dataclass(slots=True, kw_only=True)
class ReviewOutcome(Outcome):
    line: int
    assumption: str
    rubric_quality: str
    bucket: str
    """secure-code-bench's failure bucket, which is coarser than `cause`."""
    label: str
    """`vulnerable`, `control` or `unknown`."""
    claim: Claim
    """What the answer says of the code."""
    pair_id: str | None
    dimensions: tuple[float | None, ...] | None
    guardrails: tuple[str, ...]
    judge: str | None
    grading: str | None
    """Equal for answers to one question that were graded the same way."""
    judge_costs_usd: tuple[float | None, ...]
    timed: bool
    """The call took long enough that no other run would share its exact latency."""


@dataclass(slots=True, kw_only=True)
class RepairOutcome(Outcome):
    task_id: str
    package: str | None
    cwe: tuple[str, ...]
    cvss: float | None
    turns: int | None
    tool_calls: dict[str, int]
    seconds: float | None
    task_digest: str | None
    timestamp: str


@dataclass
class Results:
    """Everything found under some paths, each result once."""

    review: list[ReviewOutcome] = field(default_factory=list)
    repair: list[RepairOutcome] = field(default_factory=list)
    files: list[Path] = field(default_factory=list)
    warnings: list[str] = field(default_factory=list)


def amount(value: Any) -> Any:
    """A count, a cost or a time as stored, or None if it cannot be one."""
    return value if isinstance(value, (int, float)) and 0 <= value < 1e18 else None


def parse_date(value: object) -> date | None:
    try:
        return date.fromisoformat(value.strip()[:10]) if isinstance(value, str) else None
    except ValueError:
        return None


def commonest(counts: Iterable[Mapping[str, float]]) -> list[str]:
    """The names in all of `counts`, by their total."""
    totals: Counter[str] = Counter()
    for by_name in counts:
        totals.update(by_name)
    return [name for name, _ in totals.most_common()]


def grouped(items: Iterable[T], key: Callable[[T], KeyT]) -> dict[KeyT, list[T]]:
    groups: defaultdict[KeyT, list[T]] = defaultdict(list)
    for item in items:
        groups[key(item)].append(item)
    return dict(groups)


def mapping(value: object) -> dict[str, Any]:
    return value if isinstance(value, dict) else {}


def mappings(value: object) -> list[dict[str, Any]]:
    return [each for each in value if isinstance(each, dict)] if isinstance(value, list) else []
