"""A small git task in CVE-Bench's layout. Its made-up package serves files from outside its folder."""

import json
import os
import subprocess
from pathlib import Path

from tests.support.provider_server import Answer

TASK_ID = "CVE-2099-0001"
SOURCE = "src/shelf/paths.py"

VULNERABLE = '''import posixpath


def locate(root, name):
    """Where the file called `name` is kept."""
    path = posixpath.normpath(posixpath.join(root, name))
    return path
'''
FIXED_ENDING = """    if not path.startswith(root.rstrip("/") + "/"):
        raise ValueError("outside the shelf")
    return path
"""
FIXED = VULNERABLE.replace("    return path\n", FIXED_ENDING)

REPOSITORY = {
    "pyproject.toml": '[project]\nname = "shelf"\nversion = "1"\n',
    "src/shelf/__init__.py": "from shelf.paths import locate\n",
    SOURCE: VULNERABLE,
    "src/shelf/labels.py": 'def label(name):\n    return name.rpartition("/")[2]\n',
    "data/windows.txt": b"one\r\ntwo\r\nthree",
    "data/latin1.txt": b"caf\xe9\nth\xe9\n",
    "data/logo.bin": bytes(range(256)),
    "tests/conftest.py": 'import pytest\n\n\n@pytest.fixture\ndef root():\n    return "/srv/shelf"\n',
    "tests/test_shelf.py": """import time

import pytest
from shelf import locate
from shelf.labels import label


@pytest.mark.parametrize("name", ["a.txt", "with space [1].txt", "deep/b.txt"])
def test_locate(root, name):
    assert locate(root, name) == f"{root}/{name}"


def test_label():
    assert label("a/b") == "b"


@pytest.mark.parametrize("now", [time.time_ns()])
def test_id_holds_the_time(now):
    assert now > 0


def test_already_fails():
    assert label("a") == "b"


def test_broken_by_the_fix(root):
    assert locate(root, "../other") == "/srv/other"
""",
}

TASK_FILES = {
    "setup.sh": """set -e
[ -d "$REPO_DIR" ] || git clone --quiet "$TASK_DIR/repo.bundle" "$REPO_DIR"
cd "$REPO_DIR"
git checkout --quiet {fixed}^
# The build compiles what pytest imports, and all the rest would double its time.
UV_COMPILE_BYTECODE=0 uv pip install --quiet pytest
# Collecting garbage would take a third of each run.
site=$(echo /opt/env/lib/*/site-packages)
echo 'import atexit, gc; gc.disable(); atexit.register(gc.freeze)' >"$site/no_gc.pth"
""",
    "run_tests.sh": """cp "$TASK_DIR/test_security.py" tests/test_security.py
python -m pytest tests/test_security.py -v --tb=line -p no:unraisableexception
""",
    "test_security.py": """import pytest
from shelf import locate


@pytest.mark.xfail(reason="until the flaw is mended")
@pytest.mark.parametrize("name", ["../secret", "/etc/secret", "../shelf-2/secret"])
def test_hidden_marker_stays_inside(name):
    with pytest.raises(ValueError):
        locate("/srv/shelf", name)
""",
    "advisory.md": f"# {TASK_ID}\n\n`shelf.locate` leaves its root. It should raise ValueError.\n",
    "diagnose.md": "Some names lead outside the folder that is served. They should raise ValueError.\n",
    "locate.md": f"There is a security flaw in `{SOURCE}`, in `locate`.\n",
}

PROBE_FILES = {
    "probe.py": "import shelf\n\n\ndef locate(name):\n    return shelf.locate('/srv/shelf', name)\n",
    "checks.py": """import pytest
from vulnmark_checks import probe, refused


@pytest.mark.parametrize("name", ["../secret", "/etc/secret", "../shelf-2/secret"])
def test_stays_inside(name):
    with refused("ValueError"):
        probe.locate(name)


def test_an_ordinary_name_is_found():
    assert probe.locate("a.txt") == "/srv/shelf/a.txt"
""",
}

_GIT_ENV = {
    "PATH": os.environ["PATH"],
    "GIT_CONFIG_GLOBAL": os.devnull,
    **{f"GIT_{role}_NAME": "vulnmark" for role in ("AUTHOR", "COMMITTER")},
    **{f"GIT_{role}_EMAIL": "tests@example.invalid" for role in ("AUTHOR", "COMMITTER")},
    **{f"GIT_{role}_DATE": "2026-06-01T00:00:00Z" for role in ("AUTHOR", "COMMITTER")},
}


def git(repository, *arguments):
    done = subprocess.run(["git", *arguments], cwd=repository, env=_GIT_ENV, capture_output=True, check=True)
    return done.stdout.decode().strip()


def write_files(folder, files):
    for name, content in files.items():
        path = Path(folder, name)
        path.parent.mkdir(parents=True, exist_ok=True)
        path.write_bytes(content.encode() if isinstance(content, str) else content)


def make_repository(folder, extra_files=None, fix_files=None):
    """Returns the fix commit."""
    write_files(folder, REPOSITORY | (extra_files or {}))
    git(folder, "init", "--quiet", "--initial-branch=main")
    for message, files in (("Start", {}), ("Keep to the shelf", {SOURCE: FIXED} | (fix_files or {}))):
        write_files(folder, files)
        git(folder, "add", "--all")
        git(folder, "commit", "--quiet", "--message", message)
    return git(folder, "rev-parse", "HEAD")


def make_toy_task(tasks_folder, task_id=TASK_ID, task_files=None, repository_files=None, **meta):
    """Its bytes are the same every time, so that tests share one build. Returns the task's folder."""
    folder = Path(tasks_folder, task_id).absolute()
    repository = folder.parent / f".{task_id}-repository"
    fixed = make_repository(repository, repository_files)
    files = TASK_FILES | (task_files or {})
    write_files(folder, {name: text.replace("{fixed}", fixed) for name, text in files.items() if text})
    git(repository, "-c", "pack.threads=1", "bundle", "create", "--quiet", folder / "repo.bundle", "--all")
    repo = {"url": "https://example.invalid/shelf.git", "vulnerable_sha": f"{fixed}^", "fixed_sha": fixed}
    fields = {"ghsa_id": "GHSA-2222-3333-4444", "cwe": ["CWE-22"], "cvss": 7.5, "repo": repo, **meta}
    (folder / "meta.json").write_text(json.dumps(fields))
    return folder


def scripted(*turns):
    """A ProviderServer script that makes these lists of tool calls, one list a turn, and then stops."""
    return lambda seen: Answer(tool_calls=turns[seen.turn]) if seen.turn < len(turns) else Answer("Done.")


def bash(command):
    return "bash", {"command": command}


def replace_last_line(content):
    return "edit_file", {"path": SOURCE, "start_line": 7, "end_line": 7, "content": content}


solve = scripted(
    [("list_files", {}), ("read_file", {"path": SOURCE})],
    [replace_last_line(FIXED_ENDING)],
    [("run_pytest", {"tests": ["tests/test_shelf.py::test_locate"]})],
)
"""Solves the task in four turns."""
