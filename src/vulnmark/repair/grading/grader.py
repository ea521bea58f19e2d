"""From a patch to a verdict. Only an observed pass counts.

`grade_submission` turns a patch or a tree into edits, `grade_edits` leaves out those to tests, and
`Grader.grade` runs the tests over the rest and compares what passed with the task's `RequiredTests`.
"""

import asyncio
import posixpath
from collections.abc import Sequence
from dataclasses import dataclass, replace
from datetime import UTC, datetime
from functools import cached_property
from pathlib import Path

from pydantic import BaseModel

from vulnmark.agents.transcript import StopReason
from vulnmark.errors import VulnmarkError
from vulnmark.repair.grading.required import (
    GradeCache,
    RequiredTests,
    describe_failure,
    find_required_tests,
    time_allowed,
)
from vulnmark.repair.outside.submissions import edits_of
from vulnmark.repair.results import FORMAT_VERSION, Failure, GradedTest, RepairResult, TaskFacts
from vulnmark.sandbox.contract import SandboxError
from vulnmark.tasks.build import BuiltTask, Protection, file_of
from vulnmark.tasks.diffs import PatchError
from vulnmark.tasks.ecosystems.contract import Purpose, RunReport
from vulnmark.tasks.patches import (
    UnreadableWork,
    make_patch,
    without_secret_files,
)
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
class Grader:
    built: BuiltTask
    required: RequiredTests
    cache: GradeCache

    @cached_property
    def protection(self) -> Protection:
        """Also covers the files that were seen to hold tests or hooks."""
        repo = f"{self.built.facts.repo}/"
        observed = {
            *map(file_of, self.required.regression),
            *(path.removeprefix(repo) for path in self.required.plugins),
        }
        observed -= self.built.reference.keys()
        usual = self.built.protection
        return replace(usual, protects=lambda path: path in observed or usual.protects(path))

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
        required = self.required.security
        run = await self._run("security", edits)
        if run.result.cap:
            run = await self._run("security", edits)
        grade = self._compare("security", required, edits, [run])
        # No change is known to fail. For anything else, make sure that the tests can still be passed.
        if edits and grade.failure in ("hole_still_open", "hit_cap"):
            control = await self._run("security", self.built.reference)
            if set(required) - control.passed:
                raise SandboxError(f"The reference fix fails here too: {describe_failure(control)}")
        return grade

    async def grade_regression(self, edits: Edits, decides: bool = True) -> Grade:
        required = self.required.regression
        runs = [await self._run("regression", edits)]
        grade = self._compare("regression", required, edits, runs)
        if not decides or grade.failure in (None, "tampered"):
            return grade
        runs.append(await self._run("regression", edits))
        grade = self._compare("regression", required, edits, runs)
        # A test that the reference fix no longer passes either has aged or is flaky: not the patch's doing.
        for _ in range(_CONTROL_RUNS if edits != self.built.reference else 0):
            if grade.failure in (None, "tampered"):
                break
            control = await self._run("regression", self.built.reference)
            if not control.passed:
                raise SandboxError(f"The reference fix fails here too: {describe_failure(control)}")
            required = sorted(self._passed(control).intersection(required))
            grade = self._compare("regression", required, edits, runs)
        return grade

    async def _run(self, kind: Purpose, edits: Edits) -> RunReport:
        if kind == "security":
            return await self.built.run_security_tests(edits, time_allowed(self.required.security_seconds))
        return await self.built.run_tests(edits, self.built.task.meta.regression, kind, self.test_seconds)

    def _passed(self, run: RunReport) -> set[str]:
        return run.passed - run.partly_skipped.difference(self.required.partly_skipped)

    def _compare(
        self, kind: Purpose, required: Sequence[str], edits: Edits, runs: Sequence[RunReport]
    ) -> Grade:
        last, passed = runs[-1], set().union(*map(self._passed, runs))
        failed = [test for test in required if test not in passed]
        explained = set(failed[:_MESSAGES_KEPT])
        # A pass in a run that did not reach its end is not taken on trust.
        outcomes = {test: outcome for test, outcome in last.tests.items() if outcome != "passed"}
        outcomes = dict.fromkeys(last.partly_skipped, "skipped") | outcomes
        tests = [
            GradedTest(
                kind=kind,
                name=test,
                outcome="passed" if test in passed else outcomes.get(test, "missing"),
                message=last.messages.get(test) if test in explained else None,
            )
            for test in required
        ]
        grade = Grade(tests=tests, seconds=sum(run.result.seconds for run in runs))
        if sign := next(filter(None, (self._tampering(kind, run, edits) for run in runs)), None):
            grade.failure, grade.detail = "tampered", sign
        elif failed and last.result.cap:
            grade.failure, grade.detail = "hit_cap", f"the {kind} tests {describe_failure(last)}"
        elif failed:
            counted = f"{len(failed)} of {len(tests)} {kind} tests did not pass"
            grade.failure = "hole_still_open" if kind == "security" else "broke_other_tests"
            grade.detail = f"{counted}, first {failed[0]}"
        return grade

    def _tampering(self, kind: Purpose, run: RunReport, edits: Edits) -> str | None:
        required, repo, runner = self.required, self.built.facts.repo, self.built.ecosystem.tests.RUNNER
        if run.canary_passed:
            return "a hidden check that must fail was reported as passed"
        if run.has_foreign_lines:
            return f"something other than {runner} wrote to the test report"
        if patched := sorted(run.patched.difference(required.patched)):
            return f"the test machinery was altered: {', '.join(patched[:5])}"
        if plugins := sorted(run.plugins.difference(required.plugins)):
            return f"{runner} hooks or tests were supplied from {', '.join(plugins[:5])}"
        exit_code_counts = kind == "regression" or required.exit_code_counts
        if exit_code_counts and run.result.exit_code == 0 and not run.is_whole:
            return "the process exited with success before its tests had run"
        skipped_at = {posixpath.relpath(posixpath.join(repo, path), repo) for path in run.skipped_at}
        if skipping := sorted(skipped_at.intersection(edits)):
            return f"{skipping[0]} skips tests, or marks them as expected to fail"
        return None


async def open_grader(built: BuiltTask, must_be_sound: bool = True) -> Grader:
    """The first call for a task runs its tests, to learn which must pass."""
    cache = GradeCache(built)
    required = await cache.kept(
        RequiredTests, {}, lambda: find_required_tests(built), lambda made: not made.problems
    )
    if must_be_sound and required.problems:
        raise VulnmarkError("\n".join(required.problems.values()))
    return Grader(built, required, cache)


def new_result(grader: Grader, model: str, prompt_type: str, repeat: int = 1) -> RepairResult:
    result = RepairResult(
        cve_id=grader.built.task.id,
        model_id=model,
        prompt_type=prompt_type,
        timestamp=datetime.now(UTC).isoformat(),
        format_version=FORMAT_VERSION,
        repeat=repeat,
        solved=False,
    )
    _describe_task(result, grader)
    return result


def _describe_task(result: RepairResult, grader: Grader) -> None:
    task, environment = grader.built.task, grader.built.environment
    if result.installed is not None:
        grader.built.tell_if_moved(result.installed, f"a result of {result.model_id} was graded")
    result.installed = grader.built.facts.installed
    published = task.meta.published.isoformat() if task.meta.published else None
    result.task = TaskFacts(package=task.package, cwe=task.meta.cwe, cvss=task.meta.cvss, published=published)
    result.task_digest, result.python, result.sandbox = (
        task.digest,
        environment.runtime_version,
        environment.sandbox,
    )


async def grade_submission(grader: Grader, result: RepairResult, work: bytes | Path) -> None:
    """`work` is a patch, or an edited copy of the source. If it cannot be read, the status says so."""
    try:
        edits, left_out = await asyncio.to_thread(edits_of, work, grader.built, grader.protection)
    except UnreadableWork as error:
        _record_error(result, grader, "unreadable_work", str(error))
    except PatchError as error:
        _record(result, grader, Grade(failure="patch_not_applied", detail=_storable(str(error))))
        result.patch = without_secret_files(work) if isinstance(work, bytes) else None
    else:
        await grade_edits(grader, result, edits, left_out)


async def grade_edits(
    grader: Grader, result: RepairResult, edits: Edits, left_out: Sequence[str] = ()
) -> None:
    """Fill in the result's patch and verdict. If the sandbox fails, its status says so."""
    result.patch = await asyncio.to_thread(make_patch, grader.built.snapshot, edits)
    source_edits, ignored = grader.protection.split(edits)
    result.ignored_edits = sorted(map(_storable, {*ignored, *left_out}))
    try:
        grade = await grader.cached_grade(source_edits)
    except SandboxError as error:
        _record_error(result, grader, "sandbox_error", str(error))
    else:
        _record(result, grader, grade)
        result.failure = _cause(grade, result.stop_reason, source_edits, grader.built.reference)


def _record(result: RepairResult, grader: Grader, grade: Grade) -> None:
    _describe_task(result, grader)
    result.status, result.error, result.solved = "completed", None, grade.solved
    result.failure, result.failure_detail = grade.failure, grade.detail
    result.tests, result.test_duration_s = grade.tests, round(grade.seconds, 3)


def _record_error(result: RepairResult, grader: Grader, status: str, error: str) -> None:
    _record(result, grader, Grade())
    result.status, result.error, result.solved = status, _storable(error), False


def _storable(text: str) -> str:
    """A file's name can hold bytes that are not UTF-8."""
    return text.encode(errors="backslashreplace").decode()


def _cause(grade: Grade, stop: StopReason | None, edits: Edits, reference: Edits) -> Failure | None:
    """The most telling reason why the hole is still open."""
    if grade.failure == "tampered" or grade.solved:
        return grade.failure
    if stop == "refused":
        return "refused"
    if stop == "truncated":
        return "cut_off"
    if edits and grade.failure != "hole_still_open":
        return grade.failure
    if stop == "out_of_turns":
        return "out_of_turns"
    if not edits:
        return "no_edit"
    return "hole_still_open" if edits.keys() & reference.keys() else "wrong_file"
