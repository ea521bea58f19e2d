"""Choose among a project's tests: all of them, those of a plan, or those that load a file."""

import json
import re
from collections import defaultdict
from collections.abc import Iterable, Iterator, Mapping, Sequence
from dataclasses import asdict
from functools import lru_cache
from pathlib import PurePosixPath

from vulnmark.sandbox.contract import CommandResult
from vulnmark.tasks.ecosystems.contract import Called, RunPlan
from vulnmark.tasks.ecosystems.javascript.imports import SCRIPT_SUFFIXES, Project
from vulnmark.tasks.ecosystems.javascript.inside.run_tests import PLAN_FILE
from vulnmark.tasks.ecosystems.javascript.inside.runners import is_test_module
from vulnmark.tasks.ecosystems.javascript.runs import events_in
from vulnmark.tasks.ecosystems.javascript.settings import manifest_in
from vulnmark.tasks.meta import TaskMeta
from vulnmark.tasks.workspace import Edits, Snapshot


def whole_suite(meta: TaskMeta, snapshot: Snapshot) -> list[str] | None:
    modules = [PurePosixPath(path) for path in snapshot.files if is_test_module(path)]
    protected = meta.protected or []
    folders = [each for each in protected if any(path.is_relative_to(each) for path in modules)]
    is_all_in_them = all(any(map(path.is_relative_to, folders)) for path in modules)
    return [*(folders if is_all_in_them else []), *_ruling_out(meta.regression)]


def selecting(modules: Sequence[str], like: Sequence[str]) -> list[str]:
    return [*modules, *_ruling_out(like)] if modules else []


def _ruling_out(selection: Sequence[str]) -> Iterator[str]:
    for word, following in zip(selection, [*selection[1:], ""], strict=False):
        if word.startswith("--"):
            yield from [word] if "=" in word else [word, following]


def with_plan(selection: Sequence[str], plan: RunPlan) -> tuple[Edits, list[str]]:
    return {PLAN_FILE: json.dumps(asdict(plan)).encode()}, [PLAN_FILE, *selection]


def calls_in(result: CommandResult) -> Mapping[str, set[Called]]:
    events = (event for event in events_in(result) if event["event"] == "called")
    return {event["id"]: {Called(*function) for function in event["functions"]} for event in events}


def importers(paths: Iterable[str], snapshot: Snapshot, import_roots: Sequence[str]) -> list[list[str]]:
    return [_importers_of(path, _import_graph(snapshot)) for path in paths if path.endswith(SCRIPT_SUFFIXES)]


def _importers_of(path: str, imported_by: Mapping[str, set[str]]) -> list[str]:
    """Through any number of modules, since tests mostly load the package by its entry."""
    steps, ring, distance = dict[str, int](), {path}, 0
    while ring:
        steps |= dict.fromkeys(ring, distance)
        ring, distance = (
            {each for file in ring for each in imported_by.get(file, ())} - steps.keys(),
            distance + 1,
        )
    words = set(re.findall(r"[a-z]+", PurePosixPath(path).stem.lower()))

    def closeness(test: str) -> tuple[int, int, str]:
        return -len(words.intersection(re.findall(r"[a-z]+", test.lower()))), steps[test], test

    return sorted(filter(is_test_module, steps), key=closeness)


@lru_cache(maxsize=8)
def _import_graph(snapshot: Snapshot) -> Mapping[str, set[str]]:
    """For each file, those that load it."""
    manifest = manifest_in({"package.json": snapshot.read("package.json")})
    project, imported_by = Project(snapshot.files, snapshot.read, manifest), defaultdict(set)
    for path in snapshot.files:
        for imported in project.imported_by(path) if path.endswith(SCRIPT_SUFFIXES) else ():
            imported_by[imported].add(path)
    return dict(imported_by)
