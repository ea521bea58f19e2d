"""Ask the questions that a suite's result file does not answer yet, and grade the answers."""

import asyncio
import gc
from collections.abc import Iterator, Sequence
from contextlib import AbstractContextManager, ExitStack, contextmanager, suppress
from dataclasses import dataclass
from functools import partial
from pathlib import Path
from typing import Any

from vulnmark.durable import exclusive
from vulnmark.errors import VulnmarkError
from vulnmark.models.messages import ModelError, Request, UserMessage
from vulnmark.review.baselines.models import UNSUPPORTED
from vulnmark.review.case_review import CaseReview
from vulnmark.review.plan import Question, SuitePlan
from vulnmark.review.results.manifest import State, git_state, write_manifest
from vulnmark.review.results.outputs import manifest_path
from vulnmark.review.results.records import Record, Status
from vulnmark.review.results.result_file import ResultFile
from vulnmark.runs.run import Lane, Run
from vulnmark.runs.tally import Tally


@dataclass(frozen=True)
class SuiteSummary:
    name: str
    output: Path
    manifest: Path
    tallies: dict[str, Tally]
    """By model."""
    kept: int
    """Records that an earlier run had finished."""
    reused: int
    """Records that this run made from an answer saved earlier."""


@contextmanager
def open_suites(plans: Sequence[SuitePlan], run: Run) -> Iterator[list["SuiteRun"]]:
    """Check the models and take the result files. However the block ends, paid work is saved."""
    for plan in plans:
        run.models.check(filter(None, [*plan.models, plan.options.judge_model]))
    git = git_state()
    with ExitStack() as stack:
        # The suites outlive the run, so the collector need not walk them again and again.
        gc.freeze()
        stack.callback(gc.unfreeze)
        for plan in plans:
            stack.enter_context(exclusive(plan.output))
        yield [stack.enter_context(SuiteRun(plan, run, git)) for plan in plans]


class SuiteRun(AbstractContextManager["SuiteRun"]):
    def __init__(self, plan: SuitePlan, run: Run, git: dict[str, Any]) -> None:
        self.name = plan.suite.name
        self._plan = plan
        self._run = run
        self._git = git
        self._results = ResultFile(plan, run.progress.notice)
        self._earlier = self._results.earlier
        self._is_open = True
        self._kept = plan.size - self._earlier.missing
        self._reused = 0
        write_manifest(plan, git, self._earlier.tallies.values(), "running")

    def __exit__(self, kind: type[BaseException] | None, *_: object) -> None:
        if self._is_open:
            # The error that is on its way out says more than one from tidying up would.
            with suppress(VulnmarkError):
                self._close("interrupted" if kind is asyncio.CancelledError else "failed")

    def lanes(self) -> list[Lane]:
        self._results.reserve_space()
        return [
            Lane(
                (partial(self._ask, each) for each in self._earlier.open_questions(model)), tally.not_started
            )
            for model, tally in self._earlier.tallies.items()
        ]

    def finish(self) -> SuiteSummary:
        self._close("out_of_budget" if self._earlier.missing else "finished")
        output = self._plan.output
        return SuiteSummary(
            self.name, output, manifest_path(output), self._earlier.tallies, self._kept, self._reused
        )

    async def _ask(self, question: Question) -> str | None:
        review = CaseReview(self._plan, question, self._earlier.saved)
        was_saved = review.answer is not None
        if record := await self._make_record(review):
            self._reused += was_saved
            self._results.add(question, record, review.answer)
        if self._results.failure:
            raise self._results.failure
        return record and _describe(record, self._plan.options.repeats)

    async def _make_record(self, review: CaseReview) -> Record | None:
        if review.obstacle:
            return review.failed(*review.obstacle)
        model = review.question.model
        if not (answer := review.answer):
            request = Request([UserMessage(text=review.prompt)], settings=self._plan.options.settings)
            try:
                reply = await self._run.models.get(model).generate(request)
            except ModelError as error:
                status: Status = "unsupported" if error.kind == UNSUPPORTED else "model_error"
                return review.failed(status, str(error), error.kind)
            answer = review.answered(reply.text, reply.call)
            self._results.save(answer)
        if self._results.failure:
            return None
        return await review.grade(
            answer, self._run.models.get(review.judge_model) if review.judge_model else None
        )

    def _close(self, state: State) -> None:
        self._is_open = False
        try:
            self._results.close()
        finally:
            write_manifest(self._plan, self._git, self._earlier.tallies.values(), state)


def _describe(record: Record, repeats: int) -> str:
    repeat = f" #{record['repeat']}" if repeats > 1 else ""
    outcome = (
        record["status"] if record["status"] != "completed" else "passed" if record["passed"] else "failed"
    )
    return f"{record['model']} :: {record['case_id']}{repeat} {outcome}"
