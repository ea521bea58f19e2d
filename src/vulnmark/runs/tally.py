"""How a model has done so far, on either track, and whether that passes a gate."""

from collections import Counter
from collections.abc import Iterator, Mapping
from dataclasses import dataclass, field


@dataclass
class Tally:
    planned: int = 0
    passed: int = 0
    statuses: Counter[str] = field(default_factory=Counter)
    first_errors: dict[str, str] = field(default_factory=dict)
    """For each status but `completed`, the reason in its first result."""

    @property
    def completed(self) -> int:
        return self.statuses["completed"]

    @property
    def errors(self) -> int:
        return self.statuses.total() - self.completed

    @property
    def not_started(self) -> int:
        return self.planned - self.statuses.total()

    @property
    def pass_rate(self) -> float | None:
        return self.passed / self.completed if self.completed else None

    def add(self, status: str, passed: bool, error: str | None = None) -> None:
        self.statuses[status] += 1
        if status == "completed":
            self.passed += passed
        else:
            self.first_errors.setdefault(status, error or "")


def gate(tallies: Mapping[str, Tally], where: str, fail_under: float | None) -> Iterator[str]:
    """Each reason why these results fail `--fail-under`."""
    if fail_under is None:
        return
    if any(tally.not_started for tally in tallies.values()):
        yield f"{where} is unfinished, so it cannot meet --fail-under."
    for model, tally in tallies.items():
        if tally.pass_rate is None or tally.pass_rate < fail_under:
            share = f"{tally.passed}/{tally.completed}"
            yield f"{model} passed {share} on {where}, below --fail-under {fail_under:g}."
