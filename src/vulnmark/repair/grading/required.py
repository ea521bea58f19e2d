"""What a task's tests do before and after the reference fix. Grades are measured against this."""

import asyncio
from collections import defaultdict
from collections.abc import Awaitable, Callable
from pathlib import Path
from typing import Literal, TypeVar

from pydantic import BaseModel, ValidationError

from vulnmark.durable import write_atomically
from vulnmark.sandbox.contract import SandboxError, digest_of
from vulnmark.sandbox.local import is_whole
from vulnmark.tasks.build import BuiltTask
from vulnmark.tasks.ecosystems.contract import RunReport
from vulnmark.tasks.workspace import Edits
from vulnmark.version import __version__

_FIRST_RUN_SECONDS = 900
_SPARE_SECONDS = 60
_SLOWDOWN_ALLOWED = 8
_OUTPUT_SHOWN = 1500

Check = Literal["vulnerable", "fixed", "regression"]
_StoredT = TypeVar("_StoredT", bound=BaseModel)


class RequiredTests(BaseModel):
    security: list[str]
    regression: list[str]
    left_out: list[str]
    """Regression tests that did not pass every time, on both versions."""
    security_seconds: float
    regression_seconds: float
    patched: list[str]
    plugins: list[str]
    partly_skipped: list[str]
    """Tests that skip some of their subtests whatever the patch."""
    exit_code_counts: bool
    """False if run_tests.sh exits 0 whatever happens."""
    problems: dict[Check, str]
    """Why the task cannot grade anything, by the phase of validation that this fails."""


def time_allowed(usual_seconds: float) -> float:
    """Wide enough that a busy machine does not stop an honest patch."""
    return _SPARE_SECONDS + _SLOWDOWN_ALLOWED * usual_seconds


async def find_required_tests(built: BuiltTask) -> RequiredTests:
    fixed = await built.run_security_tests(built.reference, _FIRST_RUN_SECONDS)
    vulnerable = await built.run_security_tests({}, time_allowed(fixed.result.seconds))
    # The third run is one more chance for a flaky test, or an id that holds the time, to show itself.
    selection = built.task.meta.regression
    regression = [
        await built.run_tests(edits, selection, "regression", _FIRST_RUN_SECONDS)
        for edits in ({}, built.reference, {})
    ]
    stable = set.intersection(*(run.passed for run in regression))
    runs = [fixed, vulnerable, *regression]
    security = sorted(test for test, outcome in fixed.tests.items() if outcome != "skipped")
    problems: dict[Check, str] = {}
    if not security or set(security) - fixed.passed:
        problems["fixed"] = (
            f"the security tests do not pass with the reference fix: {describe_failure(fixed)}"
        )
    elif set(security) <= vulnerable.passed:
        problems["vulnerable"] = "the security tests pass with no fix"
    for run in regression:
        if run.result.cap or not run.is_whole or (run.tests and not run.passed):
            problems.setdefault("regression", f"the regression tests do not run: {describe_failure(run)}")
    return RequiredTests(
        security=security,
        regression=sorted(stable),
        left_out=sorted(regression[0].tests.keys() - stable),
        security_seconds=fixed.result.seconds,
        regression_seconds=max(run.result.seconds for run in regression),
        patched=sorted(set().union(*(run.patched for run in runs))),
        plugins=sorted(set().union(*(run.plugins for run in runs))),
        partly_skipped=sorted(set().union(*(run.partly_skipped for run in (fixed, *regression)))),
        exit_code_counts=vulnerable.result.exit_code != 0,
        problems=problems,
    )


def describe_failure(run: RunReport) -> str:
    if run.result.cap:
        return f"hit the {run.result.cap} cap"
    for test, outcome in run.tests.items():
        if outcome in ("failed", "error"):
            return f"{test} {outcome}\n{run.messages.get(test, '')[-_OUTPUT_SHOWN:]}"
    return f"no test passed (exit code {run.result.exit_code})\n{run.result.output[-_OUTPUT_SHOWN:]}"


class GradeCache:
    """One built task's test results, kept by content, so that no tests run twice over the same code."""

    def __init__(self, built: BuiltTask) -> None:
        self._built = built
        self._in_making: dict[Path, asyncio.Lock] = defaultdict(asyncio.Lock)

    async def kept(
        self,
        kind: type[_StoredT],
        edits: Edits,
        make: Callable[[], Awaitable[_StoredT]],
        worth_keeping: Callable[[_StoredT], bool],
    ) -> _StoredT:
        key = digest_of(__version__, self._built.environment.build_id, self._built.task.digest, edits)
        path = self._built.cache / "grades" / f"{kind.__name__.lower()}-{key}.json"
        async with self._in_making[path]:
            try:
                return kind.model_validate_json(path.read_bytes())
            except (FileNotFoundError, ValidationError):
                made = await make()
            if not await asyncio.to_thread(is_whole, self._built.environment.folder):
                raise SandboxError(
                    "The task's environment was damaged while in use. A rerun builds it again."
                )
            if worth_keeping(made):
                await asyncio.to_thread(write_atomically, path, made.model_dump_json())
            return made
