"""What a task's tests do before and after the reference fix. Grades are measured against this."""

from pydantic import BaseModel

from vulnmark.tasks.build import BuiltTask
from vulnmark.tasks.ecosystems.python.pytest_runs import PytestRun

_FIRST_RUN_SECONDS = 900
_SPARE_SECONDS = 60
_SLOWDOWN_ALLOWED = 8
_OUTPUT_SHOWN = 1500


class RequiredTests(BaseModel):
    security: list[str]
    regression: list[str]
    left_out: list[str]
    """Regression tests that did not pass every time, on both versions."""
    security_seconds: float
    regression_seconds: float
    patched: list[str]
    plugins: list[str]
    exit_code_is_pytests: bool
    """False if run_tests.sh exits 0 whatever happens."""
    problem: str | None
    """Why the task cannot grade anything."""


def time_allowed(usual_seconds: float) -> float:
    """Wide enough that a busy machine does not stop an honest patch."""
    return _SPARE_SECONDS + _SLOWDOWN_ALLOWED * usual_seconds


async def find_required_tests(built: BuiltTask) -> RequiredTests:
    fixed = await built.run_security_tests(built.reference, _FIRST_RUN_SECONDS)
    vulnerable = await built.run_security_tests({}, time_allowed(fixed.result.seconds))
    # The third run is one more chance for a flaky test, or an id that holds the time, to show itself.
    selection = built.task.meta.regression
    regression = [
        await built.run_pytest(edits, selection, "regression", _FIRST_RUN_SECONDS)
        for edits in ({}, built.reference, {})
    ]
    stable = set.intersection(*(run.passed for run in regression))
    runs = [fixed, vulnerable, *regression]
    security = sorted(test for test, outcome in fixed.tests.items() if outcome != "skipped")
    return RequiredTests(
        security=security,
        regression=sorted(stable),
        left_out=sorted(regression[0].tests.keys() - stable),
        security_seconds=fixed.result.seconds,
        regression_seconds=max(run.result.seconds for run in regression),
        patched=sorted(set().union(*(run.patched for run in runs))),
        plugins=sorted(set().union(*(run.plugins for run in runs))),
        exit_code_is_pytests=vulnerable.result.exit_code != 0,
        problem=_problem(security, fixed, vulnerable, regression),
    )


def _problem(
    security: list[str], fixed: PytestRun, vulnerable: PytestRun, regression: list[PytestRun]
) -> str | None:
    if not security or set(security) - fixed.passed:
        return f"the security tests do not pass with the reference fix: {describe_failure(fixed)}"
    if set(security) <= vulnerable.passed:
        return "the security tests pass with no fix"
    for run in regression:
        if run.result.cap or not run.is_whole or (run.tests and not run.passed):
            return f"the regression tests do not run: {describe_failure(run)}"
    return None


def describe_failure(run: PytestRun) -> str:
    if run.result.cap:
        return f"hit the {run.result.cap} cap"
    for test, outcome in run.tests.items():
        if outcome in ("failed", "error"):
            return f"{test} {outcome}\n{run.messages.get(test, '')[-_OUTPUT_SHOWN:]}"
    return f"no test passed (exit code {run.result.exit_code})\n{run.result.output[-_OUTPUT_SHOWN:]}"
