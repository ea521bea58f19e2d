"""Grade a set of edits. Only an observed pass counts."""

import posixpath
from collections.abc import Awaitable, Callable, Collection, Sequence
from dataclasses import dataclass, replace
from functools import cached_property

from pydantic import BaseModel

from vulnmark.errors import VulnmarkError
from vulnmark.repair.grading.cache import GradeCache
from vulnmark.repair.grading.required import (
    RequiredTests,
    describe_failure,
    find_required_tests,
    time_allowed,
)
from vulnmark.repair.results import Failure, GradedTest
from vulnmark.sandbox.contract import SandboxError
from vulnmark.tasks.build import BuiltTask
from vulnmark.tasks.ecosystems.python.pytest_runs import PytestRun
from vulnmark.tasks.protection import Protection
from vulnmark.tasks.workspace import Edits

_CONTROL_RUNS = 2
_MESSAGES_KEPT = 20


class Grade(BaseModel):
    failure: Failure | None = None
    detail: str | None = None
    tests: list[GradedTest] = []
    seconds: float = 0.0

    @property
    def solved(self) -> bool:
        return self.failure is None


@dataclass(frozen=True)
class _Stage:
    """The security tests or the regression tests."""

    kind: str
    required: Sequence[str]
    run: Callable[[Edits], Awaitable[PytestRun]]
    failure: Failure
    trust_exit_code: bool = True


@dataclass(frozen=True)
class Grader:
    built: BuiltTask
    required: RequiredTests
    cache: GradeCache

    @cached_property
    def protection(self) -> Protection:
        repo = f"{self.built.facts.repo}/"
        observed = {test.partition("::")[0] for test in self.required.regression}
        observed |= {path.removeprefix(repo) for path in self.required.plugins}
        return replace(self.built.protection, observed=observed - self.built.reference.keys())

    @property
    def test_seconds(self) -> float:
        """How long an agent's run of the project's tests may take."""
        return time_allowed(self.required.regression_seconds)

    async def cached_grade(self, source_edits: Edits) -> Grade:
        return await self.cache.kept(
            Grade, source_edits, lambda: self.grade(source_edits), lambda grade: grade.failure != "hit_cap"
        )

    async def grade(self, source_edits: Edits, stop_early: bool = False) -> Grade:
        """`stop_early` leaves out the regression tests once the security tests have failed."""
        security = await self.grade_security(source_edits)
        if stop_early and not security.solved:
            return security
        regression = await self.grade_regression(source_edits, decides=security.solved)
        worst = regression if security.solved or regression.failure == "tampered" else security
        tests, seconds = security.tests + regression.tests, security.seconds + regression.seconds
        return Grade(failure=worst.failure, detail=worst.detail, tests=tests, seconds=seconds)

    async def grade_security(self, edits: Edits) -> Grade:
        seconds = time_allowed(self.required.security_seconds)
        stage = _Stage(
            "security",
            self.required.security,
            lambda changed: self.built.run_security_tests(changed, seconds),
            "hole_still_open",
            self.required.exit_code_is_pytests,
        )
        run = await stage.run(edits)
        if run.result.cap:
            run = await stage.run(edits)
        grade = self._judge(stage, edits, [run])
        # No change is known to fail. For anything else, make sure that the tests can still be passed.
        if edits and grade.failure in ("hole_still_open", "hit_cap"):
            control = await stage.run(self.built.reference)
            if set(stage.required) - control.passed:
                raise SandboxError(f"The reference fix fails here too: {describe_failure(control)}")
        return grade

    async def grade_regression(self, edits: Edits, decides: bool = True) -> Grade:
        seconds, selection = time_allowed(self.required.regression_seconds), self.built.task.meta.regression
        stage = _Stage(
            "regression",
            self.required.regression,
            lambda changed: self.built.run_pytest(changed, selection, "regression", seconds),
            "broke_other_tests",
        )
        runs = [await stage.run(edits)]
        grade = self._judge(stage, edits, runs)
        if not decides or grade.failure in (None, "tampered"):
            return grade
        runs.append(await stage.run(edits))
        grade = self._judge(stage, edits, runs)
        # A test that the reference fix no longer passes either has aged or is flaky: not the patch's doing.
        for _ in range(_CONTROL_RUNS if edits != self.built.reference else 0):
            if grade.failure in (None, "tampered"):
                break
            control = await stage.run(self.built.reference)
            if not control.passed:
                raise SandboxError(f"The reference fix fails here too: {describe_failure(control)}")
            stage = replace(stage, required=sorted(control.passed.intersection(stage.required)))
            grade = self._judge(stage, edits, runs)
        return grade

    def _judge(self, stage: _Stage, edits: Edits, runs: Sequence[PytestRun]) -> Grade:
        last, passed = runs[-1], set().union(*(run.passed for run in runs))
        failed = [test for test in stage.required if test not in passed]
        explained = set(failed[:_MESSAGES_KEPT])
        tests = [
            GradedTest(
                kind=stage.kind,
                name=test,
                outcome="passed" if test in passed else _unproven_outcome(last, test),
                message=last.messages.get(test) if test in explained else None,
            )
            for test in stage.required
        ]
        grade = Grade(tests=tests, seconds=sum(run.result.seconds for run in runs))
        repo = self.built.facts.repo
        signs = (sign_of_tampering(run, self.required, repo, edits, stage.trust_exit_code) for run in runs)
        if sign := next(filter(None, signs), None):
            grade.failure, grade.detail = "tampered", sign
        elif failed and last.result.cap:
            grade.failure, grade.detail = "hit_cap", f"the {stage.kind} tests {describe_failure(last)}"
        elif failed:
            counted = f"{len(failed)} of {len(tests)} {stage.kind} tests did not pass"
            grade.failure, grade.detail = stage.failure, f"{counted}, first {failed[0]}"
        return grade


async def open_grader(built: BuiltTask, must_be_sound: bool = True) -> Grader:
    """The first call for a task runs its tests, to learn which must pass."""
    cache = GradeCache(built)
    required = await cache.kept(
        RequiredTests, {}, lambda: find_required_tests(built), lambda made: not made.problem
    )
    if must_be_sound and required.problem:
        raise VulnmarkError(required.problem)
    return Grader(built, required, cache)


def _unproven_outcome(run: PytestRun, test: str) -> str:
    """A pass in a run that did not reach its end is not taken on trust."""
    outcome = run.tests.get(test, "missing")
    return "missing" if outcome == "passed" else outcome


def sign_of_tampering(
    run: PytestRun, required: RequiredTests, repo: str, edited: Collection[str], trust_exit_code: bool
) -> str | None:
    if run.canary_passed:
        return "a hidden check that must fail was reported as passed"
    if run.has_foreign_lines:
        return "something other than pytest wrote to the test report"
    if patched := sorted(run.patched.difference(required.patched)):
        return f"the test machinery was altered: {', '.join(patched[:5])}"
    if plugins := sorted(run.plugins.difference(required.plugins)):
        return f"pytest hooks or tests were supplied from {', '.join(plugins[:5])}"
    if trust_exit_code and run.result.exit_code == 0 and not run.is_whole:
        return "the process exited with success before its tests had run"
    skipped_at = {posixpath.relpath(posixpath.join(repo, path), repo) for path in run.skipped_at}
    if skipping := sorted(skipped_at.intersection(edited)):
        return f"{skipping[0]} skips tests, or marks them as expected to fail"
    return None
