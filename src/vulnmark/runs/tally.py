"""How a contestant has done so far, on either track, and whether that passes a gate."""

from collections import Counter
from collections.abc import Hashable, Iterator, Mapping
from dataclasses import dataclass, field
from statistics import fmean

ENOUGH_COMPLETED = 0.9
"""The share of its planned work that a contestant must complete for its rate to count."""


@dataclass
class Tally:
    planned: int = 0
    passed: int = 0
    statuses: Counter[str] = field(default_factory=Counter)
    first_errors: dict[str, str] = field(default_factory=dict)
    """For each status but `completed`, the reason in its first result."""
    _cases: dict[Hashable, tuple[int, int]] = field(default_factory=dict, repr=False)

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
    def is_enough(self) -> bool:
        return self.completed >= ENOUGH_COMPLETED * self.planned - 1e-9

    @property
    def pass_rate(self) -> float | None:
        """Each case weighs the same, however many of its repeats were completed."""
        return fmean(passed / tried for passed, tried in self._cases.values()) if self._cases else None

    def add(self, case: Hashable, status: str, passed: bool, error: str | None = None) -> None:
        self.statuses[status] += 1
        if status == "completed":
            self.passed += passed
            passes, tries = self._cases.get(case, (0, 0))
            self._cases[case] = (passes + passed, tries + 1)
        else:
            self.first_errors.setdefault(status, error or "")


def gate(tallies: Mapping[str, Tally], where: str, fail_under: float | None) -> Iterator[str]:
    """Each reason why these results fail `--fail-under`. Missing work never helps."""
    if fail_under is None:
        return
    if any(tally.not_started for tally in tallies.values()):
        yield f"{where} is unfinished, so it cannot meet --fail-under."
    for label, tally in tallies.items():
        if tally.pass_rate is None or tally.pass_rate < fail_under - 1e-9:
            share = f"{tally.passed}/{tally.completed}"
            yield f"{label} passed {share} on {where}, below --fail-under {fail_under:g}."
        elif not tally.is_enough:
            done = f"{tally.completed} of {tally.planned} done on {where}"
            yield f"{label} has {done}, and --fail-under needs {ENOUGH_COMPLETED:.0%} completed."
