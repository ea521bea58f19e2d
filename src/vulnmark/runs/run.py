"""One run: its models, its budget and its progress, whichever track the work is from."""

from collections.abc import Awaitable, Callable, Iterable, Mapping, Sequence
from dataclasses import dataclass
from typing import Self

from vulnmark.errors import VulnmarkError
from vulnmark.models.messages import Model
from vulnmark.models.pool import ModelPool
from vulnmark.runs.budget import Budget
from vulnmark.runs.options import RunOptions
from vulnmark.runs.progress import Progress
from vulnmark.runs.scheduler import run_lanes

Step = Callable[[], Awaitable[str | None]]
"""Does one piece of work, and says in a line how it went. None if it was left undone."""


@dataclass(frozen=True)
class Lane:
    """What one model has yet to do on one suite, or on the repair tasks."""

    steps: Iterable[Step]
    to_do: int


class Run:
    """An async context manager, which closes the models' connections."""

    def __init__(
        self, options: RunOptions, progress: Progress, own_models: Mapping[str, Model] | None = None
    ) -> None:
        self.options = options
        self.progress = progress
        self.budget = Budget(options.max_cost)
        self.models = ModelPool(options.policy, self.budget, progress.notice, own_models or {})
        self.failure: VulnmarkError | None = None
        """Once set, no new work starts. Work in flight is paid for, and may still be saved."""

    async def __aenter__(self) -> Self:
        return self

    async def __aexit__(self, *_: object) -> None:
        await self.models.close()

    async def work_through(self, label: str, lanes: Sequence[Lane]) -> None:
        total = sum(lane.to_do for lane in lanes)
        with self.progress.stage(label, total) as advance:

            async def do(step: Step) -> None:
                try:
                    if line := await step():
                        advance(line)
                except VulnmarkError as error:
                    self.failure = self.failure or error

            workers = min(self.options.workers, total)
            await run_lanes([lane.steps for lane in lanes], do, workers, lambda: self.failure is not None)
        if self.failure:
            raise VulnmarkError(f"{self.failure}\nPaid work is kept. Mend this, then resume.")
