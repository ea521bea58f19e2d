"""Seeded breakages of code that the project's tests cover, to check that grading notices them.

They are drawn from all of the project's tests, with no look at those that the task requires.
"""

import random
from collections.abc import AsyncIterator, Sequence
from dataclasses import dataclass

from vulnmark.repair.grading.required import FIRST_RUN_SECONDS, FIRST_SECONDS_EACH, run_suite
from vulnmark.tasks.build import BuiltTask
from vulnmark.tasks.ecosystems.contract import Called, RunPlan
from vulnmark.tasks.workspace import Edits

_MODULES_TRIED = 8
_TESTS_FOLLOWED = 20
_FUNCTIONS_TRIED = 4


@dataclass(frozen=True)
class Breakage:
    place: str
    edits: Edits
    """The reference fix, and one other function made to raise."""
    module: str
    callers: Sequence[str]
    """Tests of that module that call that function."""


async def breakages(built: BuiltTask, seed: str) -> AsyncIterator[Breakage]:
    chance, ecosystem = random.Random(seed), built.ecosystem
    modules = sorted(filter(ecosystem.tests.is_test_module, built.snapshot.files))
    for module in chance.sample(modules, min(len(modules), _MODULES_TRIED)):
        plan = RunPlan(FIRST_SECONDS_EACH, most_tests=_TESTS_FOLLOWED, notes_calls=True)
        run = await run_suite(built, built.reference, [module], plan, FIRST_RUN_SECONDS)
        passed = run.passed
        calls = {
            test: called
            for test, called in built.ecosystem.suites.calls_in(run.result).items()
            if test in passed
        }
        functions = sorted(set().union(*calls.values()))
        chance.shuffle(functions)
        # Other files first: damage far from the fix is the likeliest to go unseen.
        functions.sort(key=lambda function: function.path in built.reference)
        left = _FUNCTIONS_TRIED
        for function in functions:
            if left and (edits := _broken(built, function)):
                left -= 1
                callers = [test for test, called in calls.items() if function in called]
                yield Breakage(f"{function.name} in {function.path}", edits, module, callers)


async def failing_caller(built: BuiltTask, breakage: Breakage) -> str | None:
    """A test that shows the damage, and that passes with no fix too, so that a task could require it."""
    plan = RunPlan(FIRST_SECONDS_EACH, only=breakage.callers, is_rerun=True)
    module = [breakage.module]
    before, after = [
        await run_suite(built, edits, module, plan, FIRST_RUN_SECONDS) for edits in ({}, breakage.edits)
    ]
    return min(before.passed - after.passed, default=None)


def _broken(built: BuiltTask, called: Called) -> Edits | None:
    syntax, path = built.ecosystem.syntax, called.path
    source = built.reference.get(path) or built.snapshot.read(path)
    if not source or not syntax.is_source(path) or built.protection.protects(path):
        return None
    mended = {function.name for function in built.affected_functions.get(path, [])}
    for function in syntax.functions_in(source):
        is_it = function.overlaps(called.line, called.line) and function.name.split(".")[-1] == called.name
        if is_it and function.name not in mended:
            lines = source.splitlines(keepends=True)
            indent = lines[function.body_line - 1][: function.body_column]
            if indent.isspace():
                lines.insert(function.body_line - 1, indent + f"{syntax.REFUSAL}\n".encode())
                return {**built.reference, path: b"".join(lines)}
    return None
