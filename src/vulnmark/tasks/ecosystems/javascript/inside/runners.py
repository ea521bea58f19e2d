"""Which files are tests, and how each runner is started on one of them with our reporter."""

from __future__ import annotations

import json
import os
import re
import subprocess
from typing import Iterable, Sequence

RUNNERS = ("node:test", "mocha", "tape", "tap", "jest", "vitest")
NODE = "/opt/env/bin/node"
MODULES = "/opt/env/node_modules"
REPORTERS = os.path.join(os.path.dirname(__file__), "reporters")

_SCRIPT = r"\.[cm]?[jt]sx?"
_NAMED_AS_TEST = re.compile(rf"(?:.*/)?(?:tests?|test[-_][^/]*|[^/]*[._-](?:test|spec)){_SCRIPT}")
_HAS_TEST_SUFFIX = re.compile(rf".*\.(?:test|spec){_SCRIPT}")
_IN_TEST_FOLDER = re.compile(rf"(?:tests?|specs?|.*/tests|(?:.*/)?__tests__)/.*(?<!\.d)(?<!-d){_SCRIPT}")
_NO_TEST = re.compile(
    r"(?:^|/)(?:node_modules|_*(?:fixtures?|mocks|snapshots)_*)/"
    r"|(?:^|/)_*(?:tests?|specs?)_*/(?:.*/)?(?:helpers?|support|browser|types)(?:/|\.\w+$)"
)
_IMPORTS_RUNNER = re.compile(r"""(?:require\s*\(|from|import)\s*['"](node:test|tape|tap|vitest)['"]""")


def is_named_as_test(path: str) -> bool:
    return bool(_NAMED_AS_TEST.fullmatch(path))


def is_test_module(path: str) -> bool:
    return bool(is_named_as_test(path) or _IN_TEST_FOLDER.fullmatch(path)) and not _NO_TEST.search(path)


def test_modules_among(paths: Iterable[str]) -> list[str]:
    """Where most end in .test.js or the like, the other files are their helpers."""
    modules = sorted(filter(is_test_module, paths))
    if 2 * len(list(filter(_HAS_TEST_SUFFIX.fullmatch, modules))) > len(modules):
        return [path for path in modules if is_named_as_test(path) or "__tests__/" in path]
    return modules


def runner_named_in(source: str) -> str | None:
    found = _IMPORTS_RUNNER.search(source)
    return found.group(1) if found else None


def start_of(
    runner: str, path: str, own: Sequence[str], skip: Sequence[Sequence[str]], seconds: float
) -> tuple[list[str], dict[str, str]]:
    """Node's arguments, and variables. `own` are the task's arguments, and `skip` are tests, by titles."""
    # Our limit comes first. A runner's own, of a few seconds, would fail honest tests on a busy machine.
    # Only vitest must stop a test itself, since its reporter cannot say which is running.
    milliseconds, path = int((900 if runner == "vitest" else 2000) * seconds), f"./{path}"
    outermost, whole = [titles[0] for titles in skip], [" ".join(titles) for titles in skip]
    if runner == "node:test":
        skipping = [f"--test-skip-pattern=^{_escaped(titles[-1])}$" for titles in skip]
        if skip and b"--test-skip-pattern" not in subprocess.check_output([NODE, "--help"]):
            skipping = [f"--test-name-pattern={_none_of(['<root>', *outermost])}"]
        reporter = f"{REPORTERS}/node_test.cjs"
        return [*_preload("node_test"), f"--test-reporter={reporter}", *skipping, *own, path], {}
    if runner == "tape":
        return [*_preload("tape"), *own, path], {}
    if runner == "tap":
        variables = {"TAP_BAIL": "0", "TAP_TIMEOUT": "0", "TAP_BUFFER": "0"}
        if skip:
            variables["TAP_GREP"] = f"/{_none_of(outermost)}/"
        return [*_preload("tap"), *own, path], variables
    if runner == "mocha":
        options = ["--reporter", f"{REPORTERS}/mocha.cjs", "--timeout", str(milliseconds)]
        options += ["--no-parallel"] if _major_version("mocha") >= 8 else []
        return [*_preload("mocha"), _program("mocha", "_mocha"), *own, *options, path], {}
    options = [f"--testTimeout={milliseconds}", *([f"--testNamePattern={_none_of(whole)}"] if skip else [])]
    if runner == "jest":
        options += ["--ci", "--runInBand", "--coverage=false", "--bail=0", "--watchman=false"]
        options += [f"--reporters={REPORTERS}/jest.cjs", "--runTestsByPath"]
        program = ["--experimental-vm-modules", _program("jest", "jest")]
        return [*_preload("channel"), *program, *own, *options, path], {"NODE_ENV": "test"}
    options += ["--coverage.enabled=false", "--bail=0", f"--reporter={REPORTERS}/vitest.mjs"]
    return [*_preload("channel"), _program("vitest", "vitest"), "run", *own, *options, path], {}


def _preload(name: str) -> list[str]:
    return ["--require", f"{REPORTERS}/{name}.cjs"]


def _program(package: str, name: str) -> str:
    paths = [f"{MODULES}/.bin/{each}" for each in (name, package)]
    return os.path.realpath(next(filter(os.path.exists, paths), paths[-1]))


def _major_version(package: str) -> int:
    try:
        with open(f"{MODULES}/{package}/package.json", encoding="utf-8") as file:
            return int(json.load(file)["version"].partition(".")[0])
    except OSError:
        return 0


def _none_of(titles: Iterable[str]) -> str:
    return f"^(?!(?:{'|'.join(map(_escaped, titles))})$)"


def _escaped(title: str) -> str:
    return re.sub(r"[\\^$.*+?()[\]{}|/]", r"\\\g<0>", title).replace("\n", r"\n").replace("\0", r"\0")
