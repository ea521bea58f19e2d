"""Run test files, each in a Node of its own, and report what their reporters send. It loads no patch.

A test that hangs or ends its process fails, and its file starts again without it.
"""

from __future__ import annotations

import ctypes
import glob
import json
import os
import select
import signal
import socket
import subprocess
import sys
import time
from collections import Counter
from contextlib import suppress
from typing import Any, Iterator, Tuple

from .runners import NODE, runner_named_in, start_of, test_modules_among

PLAN_FILE = "vulnmark_plan.json"
USUAL_SECONDS_EACH = 60
SECONDS_IF_UNWANTED = 10
SECONDS_TO_EXIT = 2
MOST_RESTARTS = 5
OUTPUT_KEPT = 2000
LONGEST_TITLE = 200
PR_SET_DUMPABLE = 4
OUTCOMES = ("passed", "skipped", "failed", "error")

Titles = Tuple[str, ...]


class Selection:
    """Files, folders, patterns and `file::test`, less each `--ignore PATH` and `--deselect file::test`."""

    def __init__(self, words: list[str]) -> None:
        self.chosen: list[str] = []
        self.ruled_out: list[str] = []
        rest = iter(words)
        for word in rest:
            option, is_joined, value = word.partition("=")
            if option in ("--ignore", "--deselect"):
                self.ruled_out.append(normal(value if is_joined else next(rest, "")))
            elif word.startswith("-"):
                sys.exit(
                    f"{word} selects no tests. A runner's own options go in `settings.runner_arguments`."
                )
            else:
                self.chosen.append(normal(word))
        self.ruled_out += [path for each in self.ruled_out for path in glob.glob(each, recursive=True)]

    def files(self) -> dict[str, list[str]]:
        """For each file, what is chosen in it: the file itself, or tests."""
        files: dict[str, list[str]] = {}
        for chosen in self.chosen or ["."]:
            path = chosen.partition("::")[0]
            if os.path.isdir(path):
                found = {each: each for each in test_modules_among(files_under(path))}
            elif os.path.exists(path) or not (matches := glob.glob(path, recursive=True)):
                found = {path: chosen}
            else:
                found = {each: each for each in sorted(filter(os.path.isfile, matches))}
            for each, part in found.items():
                files.setdefault(each, []).append(part)
        return {path: parts for path, parts in files.items() if not is_within(path, self.ruled_out)}


def normal(selected: str) -> str:
    path, separator, name = selected.partition("::")
    return os.path.normpath(path) + separator + name


def files_under(top: str) -> Iterator[str]:
    for folder, folders, names in os.walk(top):
        folders[:] = [name for name in folders if name != "node_modules" and not name.startswith(".")]
        yield from (os.path.normpath(os.path.join(folder, name)) for name in names)


def is_within(test: str, parts: list[str]) -> bool:
    return any(test == part or test.startswith((f"{part}::", f"{part}/")) for part in parts)


class Run:
    def __init__(self, settings: dict[str, Any], selection: Selection, plan: dict[str, Any]) -> None:
        self.settings, self.selection, self.plan = settings, selection, plan
        self.only = None if plan.get("only") is None else set(plan["only"])
        self.without = set(plan.get("without", ()))
        self.seconds_each: float = plan.get("seconds_each", USUAL_SECONDS_EACH)
        self.outcomes: dict[str, str] = {}
        self.failures = self.hangs = 0
        self.files = selection.files()
        self._report = None
        # An agent's shell may have no socket, and may run tests many times on one.
        if address := os.environ.pop("VULNMARK_REPORT", None):
            self._report = socket.socket(socket.AF_UNIX)
            self._report.connect(address)
            if not settings["is_for_agent"]:
                os.unlink(address)

    def send(self, event: str, **fields: object) -> None:
        if self._report:
            self._report.sendall(json.dumps({"event": event, **fields}).encode() + b"\n")

    def wants(self, test: str) -> bool:
        is_chosen = is_within(test, self.files[test.partition("::")[0]])
        is_planned = (self.only is None or test in self.only) and test not in self.without
        return is_chosen and is_planned and not is_within(test, self.selection.ruled_out)

    def wants_any_of(self, path: str, group: str) -> bool:
        """`group` is the id of a top-level test or group. The rest of a file runs only since it is there."""
        wanted = self.files[path] if self.only is None else self.only
        return any(each == path or each.startswith(group) for each in wanted)

    def record(self, test: str, outcome: str, message: str = "") -> None:
        self.outcomes[test] = outcome
        self.failures += outcome in ("failed", "error")
        self.send("test", id=test, outcome=outcome, message=message)
        if outcome in ("failed", "error") and self.settings["is_for_agent"]:
            print(f"{outcome.upper()} {test}\n{message}\n")

    def has_enough(self) -> bool:
        counts = {"most_failures": self.failures, "most_hangs": self.hangs, "most_tests": len(self.outcomes)}
        return any(self.plan.get(limit) and count >= self.plan[limit] for limit, count in counts.items())

    def run(self) -> None:
        planned = {test.partition("::")[0] for test in self.only or ()}
        reached = set()
        for path in self.files:
            if (self.only is None or path in planned) and not self.has_enough() and self.run_file(path):
                reached.add(path)
        unreached = [test for test in self.only or () if test.partition("::")[0] not in reached]
        self.send("finished", missing=sorted(set(unreached) - self.outcomes.keys() - self.without))

    def run_file(self, path: str) -> bool:
        """Whether it was run to its end, or as far as it can be."""
        if not os.path.isfile(path):
            self.record(path, "error", "There is no such file.")
            return True
        ruled_out = (each.split("::") for each in self.selection.ruled_out)
        skip = [tuple(titles) for file, *titles in ruled_out if file == path]
        for _ in range(1 + MOST_RESTARTS):
            fatal = FileProcess(self, path, skip).follow()
            if not fatal or fatal in skip:
                break
            if self.has_enough():
                return False
            skip.append(fatal)
        for part in self.files[path] if self.only is None and path not in self.outcomes else ():
            if part != path and not any(is_within(test, [part]) for test in self.outcomes):
                self.record(part, "error", "The file has no such test, or did not reach it.")
        return True


class FileProcess:
    def __init__(self, run: Run, path: str, skip: list[Titles]) -> None:
        self.run, self.path = run, path
        self.settled = set(run.outcomes)
        self.running: list[Titles] = []
        self.counts: Counter[str] = Counter()
        self.ids_by_key: dict[int, str] = {}
        self.token = self.output = b""
        self.is_done = False
        with open(path, encoding="utf-8", errors="replace") as file:
            runner = runner_named_in(file.read()) or run.settings["runner"]
        own = run.settings["runner_arguments"] if runner == run.settings["runner"] else []
        arguments, variables = start_of(runner, path, own, skip, run.seconds_each)
        self.events, theirs = os.pipe()
        job = {"descriptor": theirs, "repo": os.getcwd(), "file": path, "skip": skip}
        job["notes_calls"] = run.plan.get("notes_calls", False)
        self.process = subprocess.Popen(
            [NODE, f"--max-old-space-size={run.settings['heap_mb']}", *arguments],
            env={**os.environ, **variables, "VULNMARK_JOB": json.dumps(job)},
            stdout=subprocess.PIPE,
            stderr=subprocess.STDOUT,
            pass_fds=[theirs],
            start_new_session=True,
        )
        os.close(theirs)

    def follow(self) -> Titles | None:
        """Returns the test in which the process hung or ended, if it did."""
        with self.process:
            has_ended = self.read_until_the_end()
            with suppress(ProcessLookupError):
                os.killpg(self.process.pid, signal.SIGKILL)
        os.close(self.events)
        output, code = self.output.decode(errors="replace"), self.process.returncode
        if has_ended:
            cause = f"The process ended early, with exit code {code}.\n{output}"
        else:
            cause = f"It took more than its {self.seconds_allowed():.0f} seconds."
        if has_ended and not (code or self.is_done):
            self.run.send("patched", name="the process exited with success before its tests had run")
        fatal = self.running[-1] if self.running else None
        for titles in reversed(self.running.copy()):
            if (test := self.end(titles, "failed", cause)) and titles is fatal:
                self.run.hangs += not has_ended
                self.run.send("hung", id=test)
        if not (fatal or self.is_done) or (has_ended and code and not self.counts):
            if self.path not in self.run.outcomes:
                self.run.hangs += not has_ended
                self.run.record(self.path, "error", cause)
        elif self.run.settings["is_for_agent"] and output.strip() and len(self.run.files) == 1:
            print(f"{self.path}:\n{output}")
        return fatal

    def read_until_the_end(self) -> bool:
        """False if the process went silent and is still there."""
        assert self.process.stdout
        open_pipes, pending, heard = [self.events, self.process.stdout.fileno()], b"", time.monotonic()
        while True:
            has_ended = self.process.poll() is not None
            ready = select.select(open_pipes, [], [], 0 if has_ended else 0.1 if open_pipes else 0.002)[0]
            for pipe in ready:
                if not (chunk := os.read(pipe, 1 << 16)):
                    open_pipes.remove(pipe)
                elif pipe == self.events:
                    *lines, pending = (pending + chunk).split(b"\n")
                    for line in lines:
                        self.take(line)
                    heard = time.monotonic()
                else:
                    self.output = (self.output + chunk)[-OUTPUT_KEPT:]
            silence = time.monotonic() - heard
            if (has_ended and not ready) or (silence > 1 and silence > self.seconds_allowed()):
                return has_ended

    def seconds_allowed(self) -> float:
        if self.running:
            groups = (self.plain_name(titles[:1]) for titles in self.running)
            is_wanted = any(self.run.wants_any_of(self.path, group) for group in groups)
            return self.run.seconds_each if is_wanted else min(self.run.seconds_each, SECONDS_IF_UNWANTED)
        return SECONDS_TO_EXIT if self.is_done else max(self.run.seconds_each, USUAL_SECONDS_EACH)

    def take(self, line: bytes) -> None:
        token, _, text = line.partition(b" ")
        self.token = self.token or token
        try:
            if token != self.token:
                raise ValueError
            self.take_event(json.loads(text))
        except (ValueError, KeyError, TypeError, AttributeError, RecursionError):
            self.run.send("foreign")

    def take_event(self, event: dict[str, Any]) -> None:
        kind, titles = event["event"], tuple(map(str, event.get("titles", ())))
        if kind == "running":
            self.running.append(titles)
            if self.run.wants(self.name_of(titles)):
                self.run.send("running", id=self.name_of(titles))
        elif kind == "ended":
            test = self.end(titles, event["outcome"], str(event["message"]), event["key"])
            if test and event["called"]:
                self.run.send("called", id=test, functions=event["called"])
        elif kind == "partly_skipped":
            self.run.send(kind, id=self.name_of(titles))
        elif kind == "file_failed":
            self.run.record(self.path, "error", str(event["message"]))
        elif kind == "patched":
            self.run.send(kind, name=str(event["name"]))
        elif kind == "canary_passed":
            self.run.send(kind)
        elif kind == "done":
            self.is_done = True

    def end(self, titles: Titles, outcome: str | None, message: str, key: int | None = None) -> str | None:
        # Tests that run side by side can be announced under the wrong parent.
        alike = [each for each in self.running if (len(each), each[-1:]) == (len(titles), titles[-1:])]
        if alike:
            self.running.remove(titles if titles in alike else alike[0])
        if outcome is None:
            return None
        rank, test = OUTCOMES.index(outcome), None if key is None else self.ids_by_key.get(key)
        if not test:
            test = self.name_of(titles)
            self.counts[self.plain_name(titles)] += 1
            if key is not None:
                self.ids_by_key[key] = test
        earlier = self.run.outcomes.get(test)
        if test in self.settled or not self.run.wants(test) or (earlier and rank <= OUTCOMES.index(earlier)):
            return None
        self.run.record(test, outcome, message)
        return test

    def plain_name(self, titles: Titles) -> str:
        name = "::".join([self.path, *(" ".join(title.split())[:LONGEST_TITLE] for title in titles)])
        return "".join(each if each.isprintable() else ascii(each)[1:-1] for each in name).rstrip()

    def name_of(self, titles: Titles) -> str:
        """Tests may share their titles, so the next of these is numbered."""
        name = self.plain_name(titles)
        return f"{name} #{self.counts[name] + 1}" if self.counts[name] else name


def main() -> None:
    ctypes.CDLL(None).prctl(PR_SET_DUMPABLE, 0, 0, 0, 0)
    sys.stdout = open(1, "w", buffering=1, encoding="utf-8", errors="backslashreplace")  # noqa: SIM115
    _, settings, *words = sys.argv
    plan = {}
    if words[:1] == [PLAN_FILE]:
        with open(words.pop(0), encoding="utf-8") as file:
            plan = json.load(file)
        os.unlink(PLAN_FILE)
    run = Run(json.loads(settings), Selection(words), plan)
    run.run()
    counts = Counter(run.outcomes.values())
    print(", ".join(f"{count} {outcome}" for outcome, count in counts.items()) or "no tests ran")
    sys.exit(1 if run.failures else 0)
