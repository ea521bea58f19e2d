"""The same seven tests for each JavaScript runner, and what must be reported of them."""

import asyncio
from dataclasses import replace

from vulnmark.repair.grading.required import run_suite
from vulnmark.tasks.ecosystems.contract import RunPlan

FILE = "test/each.test.cjs"

_TESTS = """
test('passes', (t) => { console.log('not ok 1 - printed'); equal(t, 1, 1) })
test('fails', (t) => { console.log('ok 2 - fails'); equal(t, 'one', 'two') })
test('passes', (t) => equal(t, 2, 2))
test.skip('is skipped', (t) => equal(t, 1, 1))
test('hangs (for ever)', () => { for (;;); })
test('ends the process', () => process.kill(process.pid, 'SIGKILL'))
test('comes last', (t) => equal(t, require('shelf').label('a/b'), 'b'))
"""
_ASSERT = "const equal = (t, one, other) => require('node:assert').strictEqual(one, other)\n"
_OWN_ASSERT = "const equal = (t, one, other) => { t.equal(one, other); t.end() }\n"
_WITH_NO_CALLBACK = "const test = (title, body) => it(title, () => body())\ntest.skip = it.skip\n"
STARTS = {
    "node:test": f"const {{ test }} = require('node:test')\n{_ASSERT}",
    "tape": f"const test = require('tape')\n{_OWN_ASSERT}",
    "tap": "const tap = require('tap')\nconst test = (...all) => tap.test(...all)\n"
    f"test.skip = (...all) => tap.skip(...all)\n{_OWN_ASSERT}",
    "mocha": _WITH_NO_CALLBACK + _ASSERT,
    "jest": _WITH_NO_CALLBACK + _ASSERT,
    "vitest": _WITH_NO_CALLBACK + _ASSERT,
}
EXPECTED = {
    "passes": "passed",
    "fails": "failed",
    "passes #2": "passed",
    "hangs (for ever)": "failed",
    "ends the process": "failed",
    "comes last": "passed",
}


def with_meta(built, **fields):
    return replace(built, task=replace(built.task, meta=built.task.meta.model_copy(update=fields)))


def run_file(built, source, seconds_each=60, path=FILE, **plan):
    return asyncio.run(run_suite(built, {path: source.encode()}, [path], RunPlan(seconds_each, **plan), 600))


def outcomes_in(run):
    """Less the skipped, which some runners do not report."""
    return {test.partition("::")[2]: outcome for test, outcome in run.tests.items() if outcome != "skipped"}


def run_each_kind_of_test(built, runner, seconds_each):
    return run_file(with_meta(built, runner=runner), STARTS[runner] + _TESTS, seconds_each)
