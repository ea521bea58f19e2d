"""Grade work that was made elsewhere or earlier. No model is called."""

import asyncio
from collections import Counter
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, field
from pathlib import Path

from vulnmark.durable import exclusive, set_aside
from vulnmark.repair.grading.grader import Grader, grade_submission, new_result, open_grader
from vulnmark.repair.outside.submissions import Submission, check_is_copy, read_submissions
from vulnmark.repair.results import RepairResult, load_result, result_path, save_result, transcript_path
from vulnmark.runs.progress import Progress, some
from vulnmark.runs.scheduler import run_lanes
from vulnmark.runs.tally import Tally
from vulnmark.sandbox.choose import SandboxChoice
from vulnmark.tasks.build import open_builder
from vulnmark.tasks.task import Task

_GRADES_AT_ONCE = 20


@dataclass(frozen=True)
class ToGrade:
    task: Task
    model: str
    work: bytes | Path
    prompt_type: str
    repeat: int
    path: Path
    is_regrade: bool = False


@dataclass
class GradingPlan:
    results: Path
    to_grade: list[ToGrade] = field(default_factory=list)
    without_patch: list[Path] = field(default_factory=list)
    unknown_tasks: set[str] = field(default_factory=set)

    @property
    def tasks(self) -> list[Task]:
        return list({each.task.id: each.task for each in self.to_grade}.values())


def plan_grading(
    work: Path, tasks: Sequence[Task], model: str, prompt_type: str | None, results: Path
) -> GradingPlan:
    """A results folder is regraded in place. Any other work goes to `results`."""
    by_id = {task.id.upper(): task for task in tasks}
    if saved := sorted(work.glob("*__*__*.json")):
        return _plan_regrade(work, saved, by_id)
    return _plan_fresh(read_submissions(work, model, tasks), by_id, prompt_type, results)


def _plan_fresh(
    submissions: Sequence[Submission], tasks: dict[str, Task], prompt_type: str | None, results: Path
) -> GradingPlan:
    """Several submissions of one model for one task are its repeats."""
    plan = GradingPlan(results)
    seen: Counter[tuple[str, str]] = Counter()
    for each in submissions:
        if task := tasks.get(each.task_id.upper()):
            seen[task.id, each.model] += 1
            repeat, prompt = seen[task.id, each.model], prompt_type or each.prompt_type or "advisory"
            path = result_path(results, task.id, each.model, prompt, repeat)
            plan.to_grade.append(ToGrade(task, each.model, each.work, prompt, repeat, path))
        else:
            plan.unknown_tasks.add(each.task_id)
    return plan


def _plan_regrade(folder: Path, paths: Sequence[Path], tasks: dict[str, Task]) -> GradingPlan:
    plan = GradingPlan(folder)
    for path in paths:
        saved = load_result(path)
        if not (task := tasks.get(saved.cve_id.upper())):
            plan.unknown_tasks.add(saved.cve_id)
        elif saved.patch is None:
            plan.without_patch.append(path)
        else:
            patch = saved.patch.encode()
            plan.to_grade.append(
                ToGrade(task, saved.model_id, patch, saved.prompt_type, saved.repeat, path, is_regrade=True)
            )
    return plan


async def grade_and_save(grader: Grader, entry: ToGrade) -> tuple[RepairResult, Path | None]:
    """The result, and where the one that it replaces was kept, if that said anything else."""
    earlier = load_result(entry.path) if entry.path.exists() else None
    if earlier and entry.is_regrade:
        result = earlier.model_copy(deep=True)
    else:
        result = new_result(grader, entry.model, entry.prompt_type, entry.repeat)
    if isinstance(entry.work, Path):
        check_is_copy(entry.work, grader.built)
    await grade_submission(grader, result, entry.work)
    had_verdict = earlier and earlier.status == "completed" and earlier.patch == result.patch
    if had_verdict and result.status != "completed":
        return result, None  # Our failure must not take the place of a verdict.
    is_changed = earlier and _substance(earlier) != _substance(result)
    kept = set_aside(entry.path, keep_original=True) if is_changed else None
    await asyncio.to_thread(save_result, entry.path, result)
    if entry.is_regrade and result.status == "completed":
        transcript_path(entry.path).unlink(missing_ok=True)
    return result, kept


def _substance(result: RepairResult) -> object:
    return result.patch, result.solved, result.turns


async def grade_all(plan: GradingPlan, sandbox: SandboxChoice, progress: Progress) -> dict[str, Tally]:
    """By model. The work on a task that does not build is left out."""
    tallies = {model: Tally(count) for model, count in Counter(each.model for each in plan.to_grade).items()}
    with exclusive(plan.results / "repair"):
        async with open_builder(sandbox, plan.tasks) as builder:
            graders = await builder.build_each(plan.tasks, open_grader, progress)
            ready = [each for each in plan.to_grade if each.task.id in graders]
            with progress.stage("Grading", len(ready)) as advance:

                async def grade(each: ToGrade) -> None:
                    result, kept = await grade_and_save(graders[each.task.id], each)
                    tallies[each.model].add(result.status, result.is_solved, result.error)
                    advance(f"{each.model} :: {each.task.id} {each.prompt_type} {result.in_words()}")
                    # A regrade speaks only of what changed.
                    for note in _notes(result, kept) if kept or not each.is_regrade else ():
                        progress.notice(f"{each.path.stem}: {note}")

                await run_lanes([ready], grade, _GRADES_AT_ONCE)
    return tallies


def _notes(result: RepairResult, kept: Path | None) -> Iterator[str]:
    yield result.in_words() + (f": {result.failure_detail}" if result.failure_detail else "")
    if result.ignored_edits:
        yield f"edits left out of grading: {some(result.ignored_edits, 10)}"
    if kept:
        yield f"the earlier result is kept in {kept.parent}"
