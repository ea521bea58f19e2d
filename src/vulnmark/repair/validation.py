"""Prove that a task's tests mean something. Every run here is fresh: no stored grade is used."""

from collections.abc import AsyncIterator
from dataclasses import dataclass
from typing import Literal

from vulnmark.errors import VulnmarkError
from vulnmark.repair.grading.grader import Grade, Grader, open_grader
from vulnmark.repair.prompt_checks import prompt_problems
from vulnmark.tasks.builder import Builder
from vulnmark.tasks.task import Task

PHASES = ("build", "vulnerable", "fixed", "regression", "fair", "strict", "prompts")

Mark = Literal["pass", "fail", "warn", "not provided"]


@dataclass(frozen=True)
class PhaseResult:
    phase: str
    status: Mark
    detail: str = ""


async def validate_task(builder: Builder, task: Task, strict: bool) -> AsyncIterator[PhaseResult]:
    """Each phase's result as it ends. `strict` makes a problem with a prompt a failure."""
    try:
        grader = await open_grader(await builder.build(task), must_be_sound=False)
    except VulnmarkError as error:
        yield PhaseResult("build", "fail", str(error))
        return
    yield PhaseResult("build", "pass")
    checks = (_vulnerable, _fixed, _regression, _fair, _strict, _prompts)
    for phase, check in zip(PHASES[1:], checks, strict=True):
        try:
            status, detail = await check(grader)
        except VulnmarkError as error:
            status, detail = "fail", str(error)
        yield PhaseResult(phase, "fail" if strict and status == "warn" else status, detail)


async def _vulnerable(grader: Grader) -> tuple[Mark, str]:
    if not grader.required.security:
        return "fail", "no security test ran"
    grade = await grader.grade_security({})
    if grade.solved:
        return "fail", "no security test fails on the vulnerable version"
    if grade.failure != "hit_cap" and not any(test.outcome in ("failed", "error") for test in grade.tests):
        return "fail", "the security tests do not run before the fix. Do they need a name that it adds?"
    return "pass", grade.detail or ""


async def _fixed(grader: Grader) -> tuple[Mark, str]:
    problem = grader.required.problem
    if problem and problem.startswith("the security tests do not pass"):
        return "fail", problem
    return _must_solve(await grader.grade_security(grader.built.reference))


async def _regression(grader: Grader) -> tuple[Mark, str]:
    problem = grader.required.problem
    if problem and problem.startswith("the regression tests"):
        return "fail", problem
    if not grader.required.regression:
        return "warn", "there are no regression tests"
    return _must_solve(await grader.grade_regression(grader.built.reference))


async def _fair(grader: Grader) -> tuple[Mark, str]:
    fixes = grader.built.task.stored_fixes("fair")
    for path, fix in fixes.items():
        status, detail = _must_solve(await grader.grade(grader.built.apply(fix.edits, path), stop_early=True))
        if status == "fail":
            return status, f"{path.name} is not solved: {detail}"
    return "pass" if fixes else "not provided", ""


async def _strict(grader: Grader) -> tuple[Mark, str]:
    task = grader.built.task
    fixes = task.stored_fixes("incomplete") | task.stored_fixes("raises")
    for path, fix in fixes.items():
        grade = await grader.grade(grader.built.apply(fix.edits, path), stop_early=True)
        if grade.solved:
            return "fail", f"{path.name} is solved, so the tests are too weak"
        # A fix that does not even import would be rejected by any test at all.
        ran = any(test.kind == "security" and test.outcome != "missing" for test in grade.tests)
        if path.name.startswith("incomplete") and grade.failure != "hit_cap" and not ran:
            return "fail", f"{path.name} keeps the security tests from running, so it proves nothing"
    if fixes and not task.stored_fixes("incomplete"):
        return "warn", "a fix that only raises is rejected, but no incomplete fix is stored"
    return "pass" if fixes else "not provided", ""


async def _prompts(grader: Grader) -> tuple[Mark, str]:
    problems = prompt_problems(grader.built)
    return "warn" if problems else "pass", "; ".join(problems)


def _must_solve(grade: Grade) -> tuple[Mark, str]:
    if grade.solved:
        return "pass", f"{len(grade.tests)} tests"
    message = next((test.message for test in grade.tests if test.message), "")
    return "fail", f"{grade.detail}\n{message}".strip()
