"""One run: its models, its budget and its progress, whichever track the work is from."""

from collections.abc import Awaitable, Callable, Iterable, Mapping, Sequence
from contextlib import suppress
from dataclasses import dataclass, replace
from typing import Self

from vulnmark.errors import UsageError, VulnmarkError, nearest
from vulnmark.models.messages import Model, Reply, Request
from vulnmark.models.names import is_baseline
from vulnmark.models.pool import ModelPool
from vulnmark.runs.budget import Budget
from vulnmark.runs.contestants import Contestant, RunStamp
from vulnmark.runs.options import RunOptions
from vulnmark.runs.progress import Progress
from vulnmark.runs.scheduler import run_lanes

_SPARE_FILES = 128

Step = Callable[[], Awaitable[str | None]]
"""Does one piece of work, and says in a line how it went. None if it was left undone."""


@dataclass(frozen=True)
class Lane:
    """What one contestant has yet to do on one suite, or on the repair tasks."""

    steps: Iterable[Step]
    to_do: int
    planned: int = 0
    """Finished work included. Lanes that share a budget advance by the same share of this."""


class Run:
    """An async context manager, which closes the models' connections."""

    def __init__(
        self, options: RunOptions, progress: Progress, own_models: Mapping[str, Model] | None = None
    ) -> None:
        self.options = options
        self.progress = progress
        self.budget = Budget(options.max_cost, options.policy.prices)
        self.stamp = RunStamp.new()
        self.models = ModelPool(options.policy, self.budget, progress.notice, own_models or {})
        self.failure: VulnmarkError | None = None
        """Once set, no new work starts. Work in flight is paid for, and may still be saved."""

    async def __aenter__(self) -> Self:
        return self

    async def __aexit__(self, *_: object) -> None:
        await self.models.close()

    def check(self, models: Iterable[str]) -> None:
        """Refuse what is sure to fail, before anything is built or spent."""
        named = set(models)
        for model in self.options.policy.prices.keys() - named:
            raise UsageError(f"--price names {model}, which is no model of this run.{nearest(model, named)}")
        self.models.check(sorted(model for model in named if not is_baseline(model)))

    def model_of(self, contestant: Contestant) -> Model:
        model = self.models.get(contestant.model)
        return _WithSystemPrompt(model, contestant.system_prompt) if contestant.system_prompt else model

    def say_if_nothing_was_asked(self, fail_under: float | None) -> None:
        if fail_under is not None and not self.budget.calls:
            self.progress.notice("--fail-under made no new model call: it looked at saved results.")

    async def work_through(self, label: str, lanes: Sequence[Lane]) -> None:
        total = sum(lane.to_do for lane in lanes)
        with self.progress.stage(label, total) as advance:

            async def do(step: Step) -> None:
                try:
                    if line := await step():
                        advance(line)
                except VulnmarkError as error:
                    self.failure = self.failure or error

            def share_done(index: int, started: int) -> float:
                """Under a budget, all must be equally far along when the money runs out."""
                lane = lanes[index]
                return 0.0 if self.budget.limit is None else 1 - (lane.to_do - started) / max(1, lane.planned)

            workers = self._workers_within_file_limit(min(self.options.workers, total), len(lanes))
            await run_lanes(
                [lane.steps for lane in lanes], do, workers, lambda: bool(self.failure), share_done
            )
        if self.failure:
            raise VulnmarkError(f"{self.failure}\nPaid work is kept. Mend this, then resume.")

    def _workers_within_file_limit(self, workers: int, lanes: int) -> int:
        """A call in flight needs a connection, and a reply that finds no file to be saved in is lost."""
        # Each model keeps its idle connections, and there may be a judge.
        files_each = lanes + 1
        allowed = max(1, (_open_file_limit(workers * files_each + _SPARE_FILES) - _SPARE_FILES) // files_each)
        if allowed < workers:
            self.progress.notice(f"The limit on open files (ulimit -n) holds this run to {allowed} workers.")
        return min(workers, allowed)


def _open_file_limit(wanted: int) -> int:
    """Raise this process's limit towards `wanted`, and return what it then is."""
    try:
        import resource
    except ImportError:
        return wanted
    soft, hard = resource.getrlimit(resource.RLIMIT_NOFILE)
    if soft == resource.RLIM_INFINITY or soft >= wanted:
        return wanted
    with suppress(ValueError, OSError):
        resource.setrlimit(
            resource.RLIMIT_NOFILE, (wanted if hard == resource.RLIM_INFINITY else min(wanted, hard), hard)
        )
    return resource.getrlimit(resource.RLIMIT_NOFILE)[0]


@dataclass(frozen=True)
class _WithSystemPrompt:
    model: Model
    system_prompt: str

    async def generate(self, request: Request) -> Reply:
        return await self.model.generate(replace(request, system=self.system_prompt))
