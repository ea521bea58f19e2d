"""A small git task in JavaScript, with no download. Its made-up package serves files outside its folder."""

import asyncio
import json
from pathlib import Path

import pytest

from tests.support.toy_task import git, write_files
from vulnmark.repair.grading.grader import open_grader
from vulnmark.sandbox.choose import SandboxChoice
from vulnmark.tasks.build import open_builder
from vulnmark.tasks.ecosystems.registry import ECOSYSTEMS
from vulnmark.tasks.task import load_task

TASK_ID = "CVE-2099-0002"
SOURCE = "lib/paths.js"

NO_NODE = ECOSYSTEMS["javascript"].builds.runtime_problem()
needs_node = pytest.mark.skipif(bool(NO_NODE), reason=f"JavaScript {NO_NODE}")

VULNERABLE = """const { posix } = require('node:path')

exports.locate = function (root, name) {
  const path = posix.resolve(root, name)
  return path
}
"""
GUARD = "  if (!path.startsWith(root + '/')) throw new RangeError('outside the shelf')\n"
FIXED = VULNERABLE.replace("  return path\n", f"{GUARD}  return path\n")
LABELS = "exports.label = function (name) {\n  return name.split('/').pop()\n}\n"

REPOSITORY = {
    "package.json": '{"name": "shelf", "version": "1.0.0", "scripts": {"test": "node --test"}}\n',
    "index.js": "module.exports = { ...require('./lib/paths'), ...require('./lib/labels') }\n",
    SOURCE: VULNERABLE,
    "lib/labels.js": LABELS,
    "dist/shelf.min.js": "exports.locate=(a,b)=>require('path').resolve(a,b)\n",
    "index.js.map": "{}\n",
    "test/shelf.test.js": """const assert = require('node:assert')
const { describe, it, test } = require('node:test')
const { label, locate } = require('..')

describe('locate', () => {
  for (const name of ['a.txt', 'deep/b.txt']) {
    it(`finds ${name}`, () => assert.equal(locate('/srv/shelf', name), `/srv/shelf/${name}`))
  }
  it('is broken by the fix', () => assert.equal(locate('/srv/shelf', '../other'), '/srv/other'))
})
test('label', () => assert.equal(label('a/b'), 'b'))
test('already fails', () => assert.equal(label('a'), 'b'))
""",
}
UPSTREAM_TEST = {
    "test/escape.test.js": """const assert = require('node:assert')
const { locate } = require('..')

require('node:test')('stays inside', () => assert.throws(() => locate('/srv/shelf', '../secret')))
"""
}
PROBE_FILES = {
    "probe.js": "exports.locate = (name) => require('shelf').locate('/srv/shelf', name)\n",
    "checks.py": """import pytest
from vulnmark_checks import probe, refused


@pytest.mark.parametrize("name", ["../secret", "/etc/secret", "../shelf-2/secret"])
def test_stays_inside(name):
    with refused("Error"):
        probe.locate(name)


def test_an_ordinary_name_is_found():
    assert probe.locate("a.txt") == "/srv/shelf/a.txt"
""",
}
PROMPTS = {
    "advisory.md": f"# {TASK_ID}\n\n`locate` leaves its root. It should throw.\n",
    "diagnose.md": "Some names lead outside the folder that is served. They should be refused.\n",
    "locate.md": f"There is a security flaw in `{SOURCE}`, in `locate`.\n",
}
SETUP = """set -e
git clone --quiet "$TASK_DIR/repo.bundle" "$REPO_DIR"
cd "$REPO_DIR"
git checkout --quiet {fixed}^
"""


def make_repository(folder, extra_files=None, fix_files=None):
    """Returns the fix commit."""
    write_files(folder, {name: text for name, text in (REPOSITORY | (extra_files or {})).items() if text})
    git(folder, "init", "--quiet", "--initial-branch=main")
    for message, files in (
        ("Start", {}),
        ("Keep to the shelf", fix_files or {SOURCE: FIXED} | UPSTREAM_TEST),
    ):
        write_files(folder, files)
        git(folder, "add", "--all", "--force")
        git(folder, "commit", "--quiet", "--message", message)
    return git(folder, "rev-parse", "HEAD")


def make_task(tasks_folder, task_files=None, repository_files=None, setup="", **meta):
    """Its bytes are the same every time, so that tests share one build. Returns the task's folder."""
    folder = Path(tasks_folder, TASK_ID).absolute()
    repository = folder.parent / f".{TASK_ID}-repository"
    fixed = make_repository(repository, repository_files)
    files = {**PROBE_FILES, **PROMPTS, "setup.sh": SETUP.format(fixed=fixed) + setup, **(task_files or {})}
    write_files(folder, {name: text for name, text in files.items() if text})
    git(repository, "-c", "pack.threads=1", "bundle", "create", "--quiet", folder / "repo.bundle", "--all")
    fields = {
        "format_version": 1,
        "language": "javascript",
        "package": "shelf",
        "cwe": ["CWE-22"],
        "runner": "node:test",
        "removed": ["dist"],
        "repo": {"url": "repo.bundle", "vulnerable_sha": f"{fixed}^", "fixed_sha": fixed},
    }
    (folder / "meta.json").write_text(json.dumps(fields | meta))
    return folder


def build(folder, sandbox="bubblewrap"):
    async def building():
        task = load_task(folder)
        async with open_builder(SandboxChoice(sandbox), [task]) as builder:
            return await builder.build(task)

    return asyncio.run(building())


def grader_of(folder, sandbox="bubblewrap"):
    return asyncio.run(open_grader(build(folder, sandbox)))
