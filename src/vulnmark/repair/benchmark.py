"""Make the attempts of a plan: an agent edits the source, and its edits are graded and saved."""

import asyncio
from collections import defaultdict
from collections.abc import AsyncIterator, Mapping
from contextlib import asynccontextmanager
from dataclasses import dataclass
from functools import partial

from vulnmark.agents.baselines import BASELINE_AGENTS
from vulnmark.agents.contract import Agent, Assignment
from vulnmark.agents.tool_agent import ToolAgent
from vulnmark.durable import set_aside_path
from vulnmark.models.messages import ModelError
from vulnmark.repair.grading.grader import Grader, grade_edits, new_result, open_grader
from vulnmark.repair.plan import Attempt, RepairPlan
from vulnmark.repair.results import save_result, transcript_path
from vulnmark.runs.progress import Progress
from vulnmark.runs.run import Lane, Run, Step
from vulnmark.sandbox.choose import SandboxChoice
from vulnmark.tasks.build import open_builder


@asynccontextmanager
async def open_benchmark(plan: RepairPlan, sandbox: SandboxChoice, run: Run) -> AsyncIterator["Benchmark"]:
    """Build the tasks that have work left. Hold the lock on the results while planning and in here."""
    if plan.options.clean:
        _set_aside(plan, run.progress)
    tasks = list({attempt.task.id: attempt.task for attempt in plan.to_do}.values())
    if not tasks:
        yield Benchmark(plan, {}, run)
        return
    async with open_builder(sandbox, tasks) as builder:
        yield Benchmark(plan, await builder.build_each(tasks, open_grader, run.progress), run)


@dataclass(frozen=True)
class Benchmark:
    plan: RepairPlan
    graders: Mapping[str, Grader]
    run: Run

    @property
    def unbuilt_tasks(self) -> list[str]:
        return sorted({attempt.task.id for attempt in self.plan.to_do} - self.graders.keys())

    def lanes(self) -> list[Lane]:
        steps: dict[str, list[Step]] = defaultdict(list)
        for attempt in self.plan.to_do:
            if attempt.task.id in self.graders:
                steps[attempt.model].append(partial(self._make, attempt))
        return [Lane(each, len(each)) for each in steps.values()]

    async def _make(self, attempt: Attempt) -> str:
        grader, transcript = self.graders[attempt.task.id], transcript_path(attempt.path)
        result = new_result(grader, attempt.model, attempt.prompt_type, attempt.repeat)
        result.prompt, result.settings = attempt.prompt, attempt.settings
        work = await self._agent(attempt).work_on(
            Assignment(
                attempt.prompt,
                grader.built,
                grader.protection,
                grader.test_seconds,
                transcript,
                attempt.resume_key,
            )
        )
        result.turns, result.stop_reason = list(work.turns), work.stop_reason
        result.model_duration_s, result.cost_usd = work.model_seconds, work.cost_usd
        if work.error:
            result.status = "model_error" if isinstance(work.error, ModelError) else "sandbox_error"
            result.error = str(work.error)
        elif work.stop_reason == "context_overflow" and len(work.turns) == 1:
            result.status, result.error = (
                "context_overflow",
                "The first prompt does not fit the model's context.",
            )
        else:
            await grade_edits(grader, result, work.edits)
        await asyncio.to_thread(save_result, attempt.path, result)
        if result.status in ("completed", "context_overflow"):
            transcript.unlink(missing_ok=True)
        self.plan.tallies[attempt.model].add(result.status, result.is_solved, result.error)
        return f"{attempt} {result.in_words()}"

    def _agent(self, attempt: Attempt) -> Agent:
        options = attempt.options
        return BASELINE_AGENTS.get(attempt.model) or ToolAgent(
            self.run.models.get(attempt.model), options.settings, options.max_turns
        )


def _set_aside(plan: RepairPlan, progress: Progress) -> None:
    """Move the files of the plan's attempts out of the way, all to one folder."""
    paths = [path for attempt in plan.attempts for path in (attempt.path, transcript_path(attempt.path))]
    if present := [path for path in paths if path.exists()]:
        folder = set_aside_path(plan.attempts[0].path).parent
        folder.mkdir(parents=True)
        for path in present:
            path.replace(folder / path.name)
        progress.notice(f"Moved {len(present)} file(s) to {folder}")
