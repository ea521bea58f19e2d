"""The pytest plug-in that reports to vulnmark, and watches for results being forged.

Every line that it sends starts with a token that only this module holds.
"""

from __future__ import annotations

import inspect
import json
import os
import socket
import sys
from typing import TYPE_CHECKING, Any

import pytest

if TYPE_CHECKING:
    from collections.abc import Generator

MESSAGE_CHARACTERS = 2000
WATCHED_MODULES = (
    *("pytest", "_pytest.main", "_pytest.nodes", "_pytest.runner", "_pytest.reports", "_pytest.python"),
    *("_pytest.unittest", "_pytest.outcomes", "_pytest.skipping", "_pytest.python_api", "_pytest.raises"),
    *("pluggy._callers", "pluggy._hooks", "pluggy._manager", "unittest.case", __name__),
)

# Taken out of the environment, so that a pytest which a test starts does not report too.
os.environ.pop("PYTEST_PLUGINS", None)
MODE = os.environ.pop("VULNMARK_MODE")
TOKEN = os.urandom(12).hex()
CANARY = f"test_{os.urandom(5).hex()}"
CONNECTION = socket.socket(socket.AF_UNIX)
CONNECTION.connect(os.environ.pop("VULNMARK_REPORT"))


def send(event: str, **fields: object) -> None:
    CONNECTION.sendall(f"{TOKEN} {json.dumps({'event': event, **fields})}\n".encode())


def machinery() -> dict[str, tuple[int, int]]:
    """The identity of each function through which a test's result passes."""
    owners: dict[str, object] = {name: sys.modules[name] for name in WATCHED_MODULES if name in sys.modules}
    for name, module in list(owners.items()):
        for value in vars(module).values():
            if isinstance(value, type) and value.__module__ == name:
                owners[f"{name}.{value.__name__}"] = value
    return {
        f"{name}.{attribute}": (id(value), id(value.__code__) if inspect.isfunction(value) else 0)
        for name, owner in owners.items()
        for attribute, value in vars(owner).items()
        if callable(value) or hasattr(type(value), "__get__")
    }


def report_changes(config: pytest.Config) -> None:
    now = machinery()
    send("patched", names=[name for name in {*AT_START, *now} if AT_START.get(name) != now.get(name)])
    hooks = [hook for hook in vars(config.hook).values() if hasattr(hook, "get_hookimpls")]
    files = {source_file(each.function) for hook in hooks for each in hook.get_hookimpls()}
    send("plugins", names=[file for file in files if not file.startswith(sys.prefix + os.sep)])


def source_file(function: Any) -> str:
    return str(getattr(getattr(function, "__code__", None), "co_filename", "<no source>"))


@pytest.hookimpl(hookwrapper=True, tryfirst=True)
def pytest_cmdline_main(config: pytest.Config) -> Generator[None, None, None]:
    """Whatever the project's settings say, run every test, in this process."""
    options = {"maxfail": 0, "continue_on_collection_errors": True, "numprocesses": 0, "dist": "no"}
    vars(config.option).update(options, randomly_reorganize=False, runxfail=MODE == "security")
    yield


def pytest_sessionstart() -> None:
    """Security tests run with --runxfail, which would pass over a call to `xfail` in silence."""

    def note_caller(*_: object, **__: object) -> None:
        send("xfail", at=sys._getframe(1).f_code.co_filename)

    if MODE == "security":
        vars(note_caller).update(Exception=pytest.xfail.Exception)
        vars(pytest).update(xfail=note_caller)


@pytest.hookimpl(hookwrapper=True, tryfirst=True)
def pytest_collection_modifyitems(items: list[pytest.Item]) -> Generator[None, None, None]:
    """Add a test that must fail. If it passes, something is passing tests for them."""
    yield
    send("collected", ids=[item.nodeid for item in items])
    if items and MODE != "agent":
        parent = items[0].getparent(pytest.Module) or items[0].session
        canary = pytest.Function.from_parent(parent, name=CANARY, callobj=must_fail)
        items.insert(0 if MODE == "security" else len(items), canary)


def must_fail() -> None:
    raise AssertionError


def pytest_collectreport(report: pytest.CollectReport) -> None:
    if not report.passed:
        send_result(report, "error" if report.failed else "skipped")


def pytest_runtest_logreport(report: pytest.TestReport) -> None:
    # A plug-in that tries a test again gives the earlier tries an outcome of its own, such as `rerun`.
    if report.outcome not in ("passed", "failed", "skipped"):
        return
    if hasattr(report, "wasxfail") and not report.failed:
        outcome = "xfailed" if report.skipped else "xpassed"
    elif report.failed and report.when != "call":
        outcome = "error"
    else:
        outcome = report.outcome
    if report.nodeid.endswith(CANARY):
        if report.when == "call" or not report.passed:
            send("canary", outcome=outcome)
    elif hasattr(report, "context") and not report.failed:
        SUBTESTS.setdefault(report.nodeid, set()).add(outcome)
        if outcome != "passed":
            send("subtest", id=report.nodeid, skipped_at=skipped_at(report))
    elif report.failed or report.skipped or report.when == "call":
        # pytest passes a test although none of its subtests did.
        is_unproven = outcome == "passed" and "passed" not in SUBTESTS.get(report.nodeid, {"passed"})
        send_result(report, min(SUBTESTS[report.nodeid]) if is_unproven else outcome)


def skipped_at(report: pytest.TestReport | pytest.CollectReport) -> str | None:
    return report.longrepr[0] if isinstance(report.longrepr, tuple) else None


def send_result(report: pytest.TestReport | pytest.CollectReport, outcome: str) -> None:
    message = None if outcome == "passed" else report.longreprtext[-MESSAGE_CHARACTERS:]
    send("test", id=report.nodeid, outcome=outcome, message=message, skipped_at=skipped_at(report))
    if report.failed:
        FAILED.append(report.nodeid)


def pytest_runtest_teardown(item: pytest.Item) -> None:
    # Between tests as well as at the end, since a forger can put things back.
    if MODE == "security":
        report_changes(item.config)
        function = getattr(item, "function", None)
        if function and item.name != CANARY:
            send("plugins", names=[source_file(inspect.unwrap(function))])


@pytest.hookimpl(trylast=True)
def pytest_sessionfinish(session: pytest.Session) -> None:
    report_changes(session.config)
    # The canary must not stop a run_tests.sh that has more to run.
    if session.exitstatus == pytest.ExitCode.TESTS_FAILED and not FAILED:
        session.exitstatus = pytest.ExitCode.OK
    send("finished")


FAILED: list[str] = []
SUBTESTS: dict[str, set[str]] = {}
AT_START = machinery()
send("started")
