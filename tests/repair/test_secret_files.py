"""A task's secret files reach no model, export or result, and a drafted task carries none."""

import asyncio
import json
import subprocess
import threading
from functools import partial
from http.server import SimpleHTTPRequestHandler, ThreadingHTTPServer
from pathlib import Path

import pytest

from tests.support.repair import grader_of, repair
from tests.support.toy_task import (
    FIXED,
    REPOSITORY,
    SOURCE,
    TASK_FILES,
    git,
    make_repository,
    make_toy_task,
    write_files,
)
from vulnmark.agents.contract import Assignment
from vulnmark.agents.tools import Tools
from vulnmark.errors import VulnmarkError
from vulnmark.models.messages import ToolCall
from vulnmark.repair.authoring.bundle import public_address, write_bundle
from vulnmark.repair.grading.grader import grade_edits, grade_submission, new_result
from vulnmark.repair.outside.submissions import export_task

PASSWORD = "made-up-password"
SECRETS = {".env": f"DB=postgres://me:{PASSWORD}@db/x\n", "deploy/.aws/credentials": f"key = {PASSWORD}\n"}
NEEDS_THEM = {"tests/test_settings.py": "def test_settings():\n    assert open('.env').read()\n"}
LINK = f"echo 'KEY={PASSWORD}' >live.ini; ln -s live.ini Prod.ENV\n"


@pytest.fixture(scope="module")
def grader(tmp_path_factory, shared_cache):
    setup = {"setup.sh": TASK_FILES["setup.sh"] + LINK}
    return grader_of(make_toy_task(tmp_path_factory.mktemp("tasks"), "SECRETS", setup, SECRETS | NEEDS_THEM))


def test_neither_the_tools_nor_the_agents_tests_see_them(grader):
    tools = Tools(Assignment("", grader.built, grader.protection, grader.test_seconds, Path(), ""))
    search = "grep -Rsh -e made-up -e 'def label' /workspace /snapshot"
    look = f"import os\ndef test_it():\n    os.system({search!r})\n    1/0\n"
    calls = [
        *(("read_file", {"path": path}) for path in [*SECRETS, "live.ini"]),
        ("search_in_files", {"pattern": "made-up"}),
        ("create_file", {"path": "tests/test_look.py", "content": look}),
        ("run_pytest", {"tests": ["tests/test_look.py"]}),
    ]
    said = "".join(
        asyncio.run(tools.call(ToolCall(id="1", name=name, arguments=json.dumps(arguments)))).text
        for name, arguments in calls
    )
    assert "def label(name)" in said
    assert (PASSWORD in said, "[withheld]" in said) == (False, False)


def test_an_export_lacks_them_and_that_is_no_deletion(grader):
    export_task(grader.built, "advisory", Path("out"))
    tree = Path("out/repo")
    assert {str(path.relative_to(tree)) for path in tree.rglob("*") if path.is_file()} == {
        *REPOSITORY,
        *NEEDS_THEM,
    }
    write_files(tree, {SOURCE: FIXED})
    result = new_result(grader, "m", "advisory")
    asyncio.run(grade_submission(grader, result, tree))
    assert (result.solved, result.ignored_edits, result.patch.count("diff --git")) == (True, [], 1)
    assert "tests/test_settings.py::test_settings" in [test.name for test in result.tests]


def test_a_failure_that_quotes_one_is_masked(grader):
    result = new_result(grader, "m", "advisory")
    asyncio.run(
        grade_edits(grader, result, {SOURCE: b"def locate(*_):\n    raise KeyError(open('.env').read())\n"})
    )
    assert (PASSWORD in result.model_dump_json(), "[withheld]" in result.model_dump_json()) == (False, True)


@pytest.fixture
def clone():
    """Its first commit and another branch hold a secret, and every commit a .env."""
    folder = Path("clone")
    write_files(folder, {"old.txt": PASSWORD})
    git(folder, "init", "--quiet", "--initial-branch=main")
    git(folder, "add", "--all")
    git(folder, "commit", "--quiet", "--message", PASSWORD)
    git(folder, "branch", "other")
    (folder / "old.txt").unlink()
    make_repository(folder, SECRETS)
    return folder


def assert_holds_two_snapshots(fix):
    git(".", "clone", "--quiet", "made.bundle", "copy")
    assert git("copy", "rev-list", "--all", "--count") == "2"
    assert git("copy", "diff", "--name-only", f"{fix.commit}^", fix.commit) == SOURCE
    assert set(git("copy", "ls-files").split("\n")) == set(REPOSITORY)
    objects = subprocess.check_output(["git", "-C", "copy", "cat-file", "--batch-all-objects", "--batch"])
    assert (b"def locate" in objects, PASSWORD.encode() in objects) == (True, False)


def test_a_bundle_holds_the_two_snapshots_only(clone):
    assert_holds_two_snapshots(write_bundle(str(clone), "HEAD", Path("made.bundle").absolute()))


@pytest.fixture
def url(clone, monkeypatch):
    git(clone, "update-server-info")
    monkeypatch.setenv("no_proxy", "127.0.0.1")
    monkeypatch.setenv("GIT_CONFIG_GLOBAL", "/dev/null")
    with ThreadingHTTPServer(("127.0.0.1", 0), partial(SimpleHTTPRequestHandler, directory=clone)) as server:
        threading.Thread(target=server.serve_forever, args=(0.01,), daemon=True).start()
        yield f"http://me:TOKEN@127.0.0.1:{server.server_port}"
        server.shutdown()


def test_a_repository_behind_a_token_is_bundled_and_the_token_is_never_shown(clone, url):
    target = Path("made.bundle").absolute()
    assert_holds_two_snapshots(write_bundle(f"{url}/.git", git(clone, "rev-parse", "HEAD"), target))
    with pytest.raises(VulnmarkError, match="not found") as raised:
        write_bundle(f"{url}/none.git", "abc1234", target)
    assert "TOKEN" not in str(raised.value)


@pytest.mark.integration
def test_a_drafted_task_holds_no_token(clone, url):
    ran = repair("new", "CVE-1", "--repo", f"{url}/.git", "--fix-commit", git(clone, "rev-parse", "HEAD"))
    assert ran.code == 0, ran.said
    written = b"".join(path.read_bytes() for path in Path("tasks").rglob("*") if path.is_file())
    assert (b"127.0.0.1" in written, b"TOKEN" in written, "TOKEN" in ran.said) == (True, False, False)


@pytest.mark.parametrize(
    ("url", "public"),
    [
        ("https://me:TO@KEN@host/a.git", "https://host/a.git"),
        ("HTTPS://TOKEN@host/a.git?token=TOKEN", "HTTPS://host/a.git"),
        ("ssh://git:TOKEN@host:22/a.git", "ssh://git@host:22/a.git"),
        ("git@host:a.git", "git@host:a.git"),
    ],
)
def test_an_address_loses_its_credentials(url, public):
    assert public_address(url) == public
