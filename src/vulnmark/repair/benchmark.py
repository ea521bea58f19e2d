"""Make the attempts of a plan: an agent edits the source, and its edits are graded and saved."""

import asyncio
import json
from collections import defaultdict
from collections.abc import AsyncIterator, Mapping
from contextlib import asynccontextmanager, suppress
from dataclasses import dataclass
from functools import partial
from pathlib import Path

from vulnmark.agents.baselines import BASELINE_AGENTS
from vulnmark.agents.choice import BUILT_IN_AGENTS, TOOL_AGENT, limits_of
from vulnmark.agents.contract import Agent, Assignment
from vulnmark.durable import remove_partials, set_aside, set_aside_path, write_atomically
from vulnmark.models.messages import ModelError
from vulnmark.repair.grading.grader import Grader, grade_edits, new_result, open_grader
from vulnmark.repair.outside.grading import ToGrade, grade_and_save
from vulnmark.repair.plan import Attempt, RepairPlan
from vulnmark.repair.results import FORMAT_VERSION, RepairResult, load_result, save_result, transcript_path
from vulnmark.runs.contestants import Contestant, now
from vulnmark.runs.progress import Progress
from vulnmark.runs.run import Lane, Run, Step
from vulnmark.sandbox.choose import SandboxChoice
from vulnmark.sandbox.contract import SandboxError
from vulnmark.tasks.build import open_builder

PLANNED_FILE = ".planned.jsonl"


@asynccontextmanager
async def open_benchmark(plan: RepairPlan, sandbox: SandboxChoice, run: Run) -> AsyncIterator["Benchmark"]:
    """Build the tasks that have work left. Hold the lock on the results while planning and in here."""
    folder = Path(plan.options.results_dir)
    remove_partials(folder, [attempt.path.name for attempt in plan.attempts])
    if plan.options.clean:
        _set_aside(plan, run.progress)
    for attempt in plan.to_rename:
        save_result(
            attempt.path, load_result(attempt.path).model_copy(update={"contestant": attempt.contestant})
        )
    _record_plan(plan, folder / PLANNED_FILE)
    for contestant, tally in zip(plan.contestants, plan.tallies.values(), strict=True):
        if tally.completed and contestant.agent:
            run.models.mark_as_working(contestant.model, "repair")
    tasks = list({attempt.task.id: attempt.task for attempt in (*plan.to_do, *plan.to_regrade)}.values())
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
        return sorted(
            {attempt.task.id for attempt in (*self.plan.to_do, *self.plan.to_regrade)} - self.graders.keys()
        )

    def lanes(self) -> list[Lane]:
        steps: dict[str, list[Step]] = defaultdict(list)
        for step, attempts in ((self._regrade, self.plan.to_regrade), (self._make, self.plan.to_do)):
            for attempt in attempts:
                if attempt.task.id in self.graders:
                    steps[attempt.label].append(partial(step, attempt))
        return [Lane(each, len(each), self.plan.tallies[label].planned) for label, each in steps.items()]

    async def _regrade(self, attempt: Attempt) -> str:
        entry = ToGrade.again(attempt.task, load_result(attempt.path), attempt.path)
        result, _ = await grade_and_save(self.graders[attempt.task.id], entry)
        return self._counted(attempt, result)

    def _counted(self, attempt: Attempt, result: RepairResult) -> str:
        self.plan.tallies[attempt.label].add(attempt.case, result.status, result.is_solved, result.error)
        return f"{attempt} {result.in_words()}"

    async def _make(self, attempt: Attempt) -> str:
        grader, transcript, contestant = (
            self.graders[attempt.task.id],
            transcript_path(attempt.path),
            attempt.contestant,
        )
        assignment = Assignment(
            attempt.prompt,
            grader.built,
            grader.protection,
            grader.test_seconds,
            transcript,
            attempt.resume_key,
            limits_of(contestant),
        )
        result = new_result(grader, contestant.model, attempt.prompt_type, attempt.repeat)
        result.prompt, result.settings, result.contestant = attempt.prompt, attempt.settings, contestant
        result.run, result.planned = self.run.stamp, self.plan.planned
        async with self.run.budget.job(
            f"repair {contestant.identity}", [contestant.model], contestant.max_turns or 1
        ):
            work = await self._agent(contestant).work_on(assignment)
        result.turns, result.stop_reason = list(work.turns), work.stop_reason
        result.model_duration_s, result.cost_usd = work.model_seconds, work.cost_usd
        if work.error:
            result.status, result.error = _status_of(work.error), str(work.error)
        elif work.stop_reason == "context_overflow" and len(work.turns) == 1:
            result.status, result.error = (
                "context_overflow",
                "The first prompt does not fit the model's context.",
            )
        else:
            await grade_edits(grader, result, work.edits)
        result.graded_at = now()
        if attempt.path.exists() and load_result(attempt.path).status == "completed":
            set_aside(attempt.path, keep_original=True)
        await asyncio.to_thread(save_result, attempt.path, result)
        if result.status in ("completed", "context_overflow"):
            transcript.unlink(missing_ok=True)
        return self._counted(attempt, result)

    def _agent(self, contestant: Contestant) -> Agent:
        if contestant.model in BASELINE_AGENTS:
            return BASELINE_AGENTS[contestant.model]
        make = BUILT_IN_AGENTS[contestant.agent or TOOL_AGENT]
        return make(self.run.model_of(contestant), contestant.settings, contestant.max_turns or 1)


def _status_of(error: ModelError | SandboxError) -> str:
    if isinstance(error, SandboxError):
        return "sandbox_error"
    return "blocked" if error.kind == "blocked" else "model_error"


def _record_plan(plan: RepairPlan, path: Path) -> None:
    """So that a report knows what is missing, also of a contestant that has no result."""
    earlier = path.read_text(errors="replace").splitlines() if path.exists() else []
    lines = {line: None for line in earlier if not (plan.options.clean and _is_within(line, plan))}
    for contestant in plan.contestants:
        entry = {"format_version": FORMAT_VERSION, "contestant": contestant.model_dump()}
        lines[json.dumps(entry | plan.planned.model_dump())] = None
    if list(lines) != earlier:
        write_atomically(path, "".join(f"{line}\n" for line in lines))


def _is_within(line: str, plan: RepairPlan) -> bool:
    """Whether an earlier plan is for a contestant that `plan` starts again."""
    with suppress(ValueError, LookupError, TypeError):
        return Contestant(**json.loads(line)["contestant"]).identity in {
            each.identity for each in plan.contestants
        }
    return False


def _set_aside(plan: RepairPlan, progress: Progress) -> None:
    """Move the files of the plan's attempts out of the way, all to one folder."""
    paths = [path for attempt in plan.attempts for path in (attempt.path, transcript_path(attempt.path))]
    if present := [path for path in paths if path.exists()]:
        folder = set_aside_path(plan.attempts[0].path).parent
        folder.mkdir(parents=True)
        for path in present:
            path.replace(folder / path.name)
        progress.notice(f"Moved {len(present)} file(s) to {folder}")
