"""Run a project's tests, read their results from our reporters, and tell which files are its runner's."""

import json
import re
from collections.abc import Sequence
from functools import cache
from importlib.resources import files
from pathlib import PurePosixPath
from typing import Any

from vulnmark.sandbox.contract import Command, CommandResult
from vulnmark.tasks.checks import own_python
from vulnmark.tasks.ecosystems.contract import BuildFacts, Purpose, RunReport, TestTool
from vulnmark.tasks.ecosystems.javascript.inside.runners import (
    is_named_as_test,
    is_test_module as is_test_module,
)
from vulnmark.tasks.ecosystems.javascript.settings import runner_of, settings_of
from vulnmark.tasks.meta import TaskMeta
from vulnmark.tasks.workspace import Snapshot

RUNNER = "the test runner"
TOOL = TestTool("run_tests", "Test files, folders, or ids as path::title.", "test/x.js::its title")

_FOLDER = "/tmp/.tests"
_START = f"import sys; sys.path.append('{_FOLDER}'); from vulnmark_tests.run_tests import main; main()"
_SETTINGS_ANYWHERE = re.compile(
    r"node_modules|package(?:-lock)?\.json|npm-shrinkwrap\.json|yarn\.lock|pnpm-.*\.yaml|\.pnp\..*"
    r"|node\.config\.json|mocha\.opts|\.(?:mocha|tap|tape|nyc|c8|borp|babel|swc|yarn)(?:rc)?(?:\..*)?"
    r"|(?:jest|vitest|vite|babel|nyc)\.(?:.*\.)?(?:config|setup|workspace|projects)\..*|[jt]sconfig.*\.json"
    r"|__(?:tests|mocks|snapshots|fixtures)__|tap-snapshots|\.nyc_output"
)
_USUAL_TEST_FOLDERS = ("test", "tests", "spec")


def protects(path: str, meta: TaskMeta, facts: BuildFacts, snapshot: Snapshot) -> bool:
    parts = path.lower().split("/")
    if any(map(_SETTINGS_ANYWHERE.fullmatch, parts)) or re.search(r"\.(?:test|spec)\.\w+$", parts[-1]):
        return True
    if meta.protected is None:
        return parts[0] in _USUAL_TEST_FOLDERS or "tests" in parts[:-1] or is_named_as_test(path)
    is_test = any(PurePosixPath(path).is_relative_to(folder) for folder in meta.protected)
    return is_test or (path not in snapshot.files and is_named_as_test(path))


def command(meta: TaskMeta, facts: BuildFacts, selection: Sequence[str], purpose: Purpose) -> Command:
    settings = {
        "runner": runner_of(meta),
        "runner_arguments": settings_of(meta).runner_arguments,
        # A test that runs away then ends its own process, and not the whole run.
        "heap_mb": meta.caps.memory_mb * 5 // 8,
        "is_for_agent": purpose == "agent",
    }
    argv = [own_python.PROGRAM, "-I", "-S", "-B", "-c", _START, json.dumps(settings), *selection]
    return Command(argv, files=_inside_files())


@cache
def _inside_files() -> dict[str, bytes]:
    inside = files("vulnmark.tasks.ecosystems.javascript.inside")
    reporters = [f"reporters/{each.name}" for each in inside.joinpath("reporters").iterdir()]
    names = ("__init__.py", "run_tests.py", "runners.py", *reporters)
    return {f"{_FOLDER}/vulnmark_tests/{name}": inside.joinpath(name).read_bytes() for name in names}


def read_report(result: CommandResult) -> RunReport:
    run, running = RunReport(result, has_foreign_lines=len(result.reports) > 1), []
    for event in events_in(result):
        match event["event"]:
            case "running":
                running.append(event["id"])
            case "test":
                run.tests[event["id"]] = event["outcome"]
                if event["message"] and event["outcome"] != "passed":
                    run.messages[event["id"]] = _text(event["message"])
            case "partly_skipped":
                run.partly_skipped.add(event["id"])
            case "hung":
                run.hung.add(event["id"])
            case "patched":
                run.patched.add(_text(event["name"]))
            case "canary_passed":
                run.canary_passed = True
            case "foreign":
                run.has_foreign_lines = True
            case "finished":
                run.is_whole, running = True, []
                run.tests |= dict.fromkeys(event["missing"], "missing")
    if running:
        run.tests.setdefault(running[-1], "missing")
    return run


def events_in(result: CommandResult) -> list[dict[str, Any]]:
    # What follows the last newline was cut off by the end of the run.
    return [json.loads(line) for line in b"".join(result.reports[:1]).split(b"\n")[:-1]]


def _text(text: str) -> str:
    """Without lone surrogates, which cannot be stored."""
    return text.encode(errors="backslashreplace").decode()
