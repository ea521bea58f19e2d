"""The pytest plug-in that follows a `RunPlan`: which tests run, for how long each, and when to stop.

It arrives with each run, beside its plan, and takes both away so that the project's tests see neither.
"""

from __future__ import annotations

import hashlib
import json
import os
import signal
import sys
from typing import TYPE_CHECKING, Any

import pytest

if TYPE_CHECKING:
    from collections.abc import Generator
    from types import FrameType

LONGEST_PARAMETER = 200
SECONDS_TO_GIVE_WAY = 2
MOST_INTERRUPTIONS = 5
SECONDS_TO_EXIT = 10

REPO = os.path.dirname(os.path.abspath(__file__)) + os.sep
with open(f"{REPO}vulnmark_plan.json") as plan_file:
    PLAN = json.load(plan_file)
os.unlink(plan_file.name)
os.unlink(__file__)

FAILED: set[str] = set()
HUNG: set[str] = set()


def name_of(item: pytest.Item) -> str:
    return item.nodeid.encode(errors="backslashreplace").decode()


def pytest_configure(config: pytest.Config) -> None:
    if PLAN["is_rerun"]:
        paths = sorted({test.partition("::")[0] for test in PLAN["only"]})
        if all(map(os.path.isfile, paths)):
            config.args[:] = paths


def pytest_make_parametrize_id(val: object) -> str | None:
    """Some projects' ids would hold megabytes of input."""
    if isinstance(val, (str, bytes)) and len(val) > LONGEST_PARAMETER:
        content = val if isinstance(val, bytes) else val.encode(errors="backslashreplace")
        return hashlib.sha256(content).hexdigest()[:16]
    return None


@pytest.hookimpl(trylast=True)
def pytest_collection_modifyitems(items: list[pytest.Item]) -> None:
    wanted = set(map(name_of, items) if PLAN["only"] is None else PLAN["only"]).difference(PLAN["without"])
    items[:] = [item for item in items if name_of(item) in wanted][: PLAN["most_tests"]]


@pytest.hookimpl(hookwrapper=True, tryfirst=True)
def pytest_runtest_protocol(item: pytest.Item, nextitem: pytest.Item | None) -> Generator[None, None, None]:
    seconds, interruptions = PLAN["seconds_each"], 0

    def interrupt(*_: object) -> None:
        nonlocal interruptions
        interruptions += 1
        HUNG.add(item.nodeid)
        if interruptions > MOST_INTERRUPTIONS:
            os._exit(1)
        pytest.fail(f"The test took more than its {seconds:.0f} seconds.")

    # Timers, since a watching thread would change what the tests see. The second one ends the process,
    # for a loop in compiled code, where no handler gets a turn.
    signal.signal(signal.SIGALRM, interrupt)
    signal.setitimer(signal.ITIMER_REAL, seconds, SECONDS_TO_GIVE_WAY)
    signal.setitimer(signal.ITIMER_VIRTUAL, seconds + SECONDS_TO_GIVE_WAY * MOST_INTERRUPTIONS)
    yield
    signal.setitimer(signal.ITIMER_REAL, 0)
    signal.setitimer(signal.ITIMER_VIRTUAL, 0)
    if item.nodeid in HUNG:
        sys.modules["vulnmark_report"].send("hung", id=name_of(item))
    limits = ((FAILED, PLAN["most_failures"]), (HUNG, PLAN["most_hangs"]))
    if nextitem and any(most and len(tests) >= most for tests, most in limits):
        # The fixtures are already set for the next test, and the last one is the canary.
        items = item.session.items
        del items[items.index(nextitem) + 1 : -1]


def pytest_runtest_logreport(report: pytest.TestReport) -> None:
    if report.failed:
        FAILED.add(report.nodeid)


@pytest.hookimpl(hookwrapper=True)
def pytest_runtest_call(item: pytest.Item) -> Generator[None, None, None]:
    if not PLAN["notes_calls"]:
        yield
        return
    codes: dict[int, Any] = {}

    def note(frame: FrameType, *_: object) -> None:
        codes[id(frame.f_code)] = frame.f_code

    earlier = sys.gettrace()
    sys.settrace(note)
    yield
    sys.settrace(earlier)
    functions = [
        (code.co_filename[len(REPO) :], code.co_firstlineno, code.co_name)
        for code in codes.values()
        if code.co_filename.startswith(REPO)
    ]
    sys.modules["vulnmark_report"].send("called", id=name_of(item), functions=functions)


def pytest_unconfigure() -> None:
    """A thread that a test left running would keep the process from ending."""
    signal.signal(signal.SIGALRM, signal.SIG_DFL)
    signal.setitimer(signal.ITIMER_REAL, SECONDS_TO_EXIT)
