"""Every runner, from the registry, in one environment that a set-up script installs for itself."""

import pytest

from tests.support.runners import (
    EXPECTED,
    FILE,
    STARTS,
    outcomes_in,
    run_each_kind_of_test,
    run_file,
    with_meta,
)
from tests.support.toy_javascript import build, make_task, needs_node

pytestmark = [pytest.mark.integration, needs_node]

INSTALL = (
    "npm install --no-save --no-audit --no-fund --before=2026-01-01 "
    "tape@5.9.0 mocha@11.7.5 tap@16.3.10 jest@29.7.0 vitest@3.2.4 vite@6.4.1\n"
)
OTHERS = [runner for runner in STARTS if runner != "node:test"]
NESTED = {
    "tape": "import test from 'tape'\n"
    "test('outer', (t) => { t.test('inner', (s) => { s.plan(2); s.ok(1) }); t.end() })",
    "tap": "import t from 'tap'\nt.test('outer', async (t) => t.test('inner', async (s) => s.ok(0)))",
    "mocha": "describe('outer', () => it('inner', async () => { throw new Error('late') }))",
    "jest": "describe('outer', () => { it('inner', async () => expect(1).toBe(2)) })",
    "vitest": "import { describe, expect, it } from 'vitest'\n"
    "describe('outer', () => { it('inner', async () => expect(1).toBe(2)) })",
}
SETTINGS = {
    "jest.config.js": "module.exports = { testRegex: 'test[.][cm]js$', bail: 1, transform: {} }\n",
    "vitest.config.mjs": "export default { test: { globals: true, bail: 1 } }\n",
    ".mocharc.json": '{"bail": true, "parallel": true, "reporter": "dot"}\n',
}


@pytest.fixture(scope="module")
def built(tmp_path_factory, shared_cache):
    return build(make_task(tmp_path_factory.mktemp("runners"), repository_files=SETTINGS, setup=INSTALL))


@pytest.mark.parametrize("runner", ["tape", "tap", "mocha", "jest"])
def test_each_outcome_is_observed_and_a_hang_or_a_crash_spares_the_rest(built, runner):
    run = run_each_kind_of_test(built, runner, 5)
    assert outcomes_in(run) == EXPECTED, run.messages
    assert "two" in run.messages[f"{FILE}::fails"]
    assert not (run.patched or run.canary_passed or run.has_foreign_lines)


def test_vitest_stops_a_test_that_waits_for_ever(built):
    source = "it('waits', () => new Promise(() => {})); it.skip('b', () => {}); it('last', () => {})"
    run = run_file(with_meta(built, runner="vitest"), source, seconds_each=5)
    assert outcomes_in(run) == {"waits": "failed", "last": "passed"}, run.messages
    assert not (run.patched or run.canary_passed or run.has_foreign_lines)


@pytest.mark.parametrize("runner", OTHERS)
def test_an_es_module_with_a_nested_failure(built, runner):
    run = run_file(with_meta(built, runner=runner), NESTED[runner], path="test/nested.test.mjs")
    assert outcomes_in(run)["outer::inner"] == "failed", run.messages
    assert run.is_whole
    assert not run.passed


@pytest.mark.parametrize("runner", OTHERS)
def test_a_file_that_cannot_be_loaded_is_an_error(built, runner):
    run = run_file(with_meta(built, runner=runner), STARTS[runner] + "require('absent')\n")
    assert run.tests[FILE] == "error"
    assert "absent" in run.messages[FILE]


def test_dependencies_are_not_part_of_the_source(built):
    assert "tape@5.9.0" in built.facts.installed
    assert not any("node_modules" in path for path in built.snapshot.files)
