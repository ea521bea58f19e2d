"""What vulnmark needs of a language to run a project's own test suite, whole or in part."""

from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass
from typing import Protocol

from vulnmark.sandbox.contract import CommandResult
from vulnmark.tasks.meta import TaskMeta
from vulnmark.tasks.workspace import Edits, Snapshot


@dataclass(frozen=True)
class RunPlan:
    """Which of the selected tests to run, and when to stop. One that is not reached is `missing`."""

    seconds_each: float
    """A test that takes longer fails, and the next one runs."""
    only: Sequence[str] | None = None
    without: Sequence[str] = ()
    most_tests: int | None = None
    most_failures: int | None = None
    most_hangs: int | None = None
    is_rerun: bool = False
    """Load no file but those of `only`, and explain failures fully."""
    notes_calls: bool = False


@dataclass(frozen=True, order=True)
class Called:
    """A function of the repository that a test called."""

    path: str
    line: int
    name: str


class Suites(Protocol):
    def whole_suite(self, meta: TaskMeta, snapshot: Snapshot) -> list[str] | None:
        """Selects every test but those that `regression` rules out. None if they are known to be too many."""

    def selecting(self, modules: Sequence[str], like: Sequence[str]) -> list[str]:
        """Selects these test modules, less what the selection `like` rules out. Empty if that is all."""

    def with_plan(self, selection: Sequence[str], plan: RunPlan) -> tuple[Edits, list[str]]:
        """The files to add to the repository, and the selection to give, for a run to follow the plan."""

    def calls_in(self, result: CommandResult) -> Mapping[str, set[Called]]:
        """By test, from a run whose plan notes calls."""

    def importers(
        self, paths: Iterable[str], snapshot: Snapshot, import_roots: Sequence[str]
    ) -> list[list[str]]:
        """For each path, the test modules that import it, the closest first."""
