"""What a pytest run reported, read from the plug-in's lines and never from its console output."""

import json
from collections.abc import Sequence
from dataclasses import dataclass, field
from typing import Any

from vulnmark.sandbox.contract import CommandResult
from vulnmark.tasks.meta import TaskMeta

_WORST_LAST = ("passed", "xpassed", "xfailed", "skipped", "failed", "error")


@dataclass
class PytestRun:
    result: CommandResult
    tests: dict[str, str] = field(default_factory=dict)
    """A test reported twice keeps its worse outcome. A file that cannot be collected is here too."""
    messages: dict[str, str] = field(default_factory=dict)
    skipped_at: set[str] = field(default_factory=set)
    patched: set[str] = field(default_factory=set)
    """Functions of pytest and unittest that were replaced."""
    plugins: set[str] = field(default_factory=set)
    """Files, other than installed ones, that supplied pytest hooks or security tests."""
    is_whole: bool = False
    """Every pytest that started ran to its end, its canary included."""
    canary_passed: bool = False
    has_foreign_lines: bool = False

    @property
    def passed(self) -> set[str]:
        is_trusted = self.is_whole and not self.result.cap
        return {test for test, outcome in self.tests.items() if is_trusted and outcome == "passed"}


def pytest_arguments(meta: TaskMeta, selection: Sequence[str]) -> list[str]:
    runner = ["-p", "vulnmark_django"] if meta.runner == "django" else []
    return ["-q", "--tb=short", "--color=no", "--rootdir=.", *runner, *selection]


def read_run(result: CommandResult) -> PytestRun:
    run = PytestRun(result)
    whole = [_read_session(run, report) for report in result.reports]
    run.is_whole = bool(whole) and all(whole)
    return run


def _read_session(run: PytestRun, report: bytes) -> bool:
    token = report.partition(b" ")[0]
    seen: dict[str, Any] = {}
    # What follows the last newline was cut off by the end of the run.
    for line in report.split(b"\n")[:-1]:
        sender, _, text = line.partition(b" ")
        try:
            event = json.loads(text)
            if sender != token or (not seen and event["event"] != "started"):
                raise ValueError
            seen[event["event"]] = event
            _take(run, event)
        except (ValueError, KeyError, TypeError, RecursionError):
            run.has_foreign_lines = True
    collected = seen.get("collected", {}).get("ids")
    for test in collected if isinstance(collected, list) else []:
        run.tests.setdefault(str(test), "missing")
    return "finished" in seen and ("canary" in seen or collected == [])


def _take(run: PytestRun, event: dict[str, Any]) -> None:
    match event["event"]:
        case "test":
            test = _text(event["id"])
            earlier = run.tests.get(test, "missing")
            outcomes = [event["outcome"], "passed" if earlier == "missing" else earlier]
            run.tests[test] = max(outcomes, key=_WORST_LAST.index)
            if event["message"]:
                run.messages.setdefault(test, _text(event["message"]))
            if event["skipped_at"]:
                run.skipped_at.add(_text(event["skipped_at"]))
        case "xfail":
            run.skipped_at.add(_text(event["at"]))
        case "canary":
            run.canary_passed |= event["outcome"] == "passed"
        case "patched":
            run.patched.update(map(_text, event["names"]))
        case "plugins":
            run.plugins.update(map(_text, event["names"]))


def _text(value: object) -> str:
    """Without lone surrogates, which cannot be stored."""
    return str(value).encode(errors="backslashreplace").decode()
