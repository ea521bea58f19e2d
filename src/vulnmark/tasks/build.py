"""A task with its environment: its source, its reference fix, and running its tests over edits."""

import asyncio
import json
import posixpath
from collections import defaultdict
from collections.abc import Iterable, Sequence
from dataclasses import dataclass
from functools import cached_property
from pathlib import Path

from pydantic import BaseModel

from vulnmark.errors import VulnmarkError
from vulnmark.files import validated
from vulnmark.limits import MIB
from vulnmark.sandbox.contract import BuildError, Caps, Command, Environment, Sandbox
from vulnmark.sandbox.local import build_output
from vulnmark.sandbox.supervised import BASE_ENV
from vulnmark.tasks.ecosystems.python.pytest_runs import PytestRun, pytest_arguments, read_run
from vulnmark.tasks.ecosystems.python.recipe import recipe_for
from vulnmark.tasks.ecosystems.python.releases import changes_between, sdist_path
from vulnmark.tasks.line_edits import lines_of, replace_all
from vulnmark.tasks.meta import FixHunk, LineEdit
from vulnmark.tasks.protection import Protection
from vulnmark.tasks.snapshot import Snapshot
from vulnmark.tasks.task import SECURITY_TEST_FILE, Task
from vulnmark.tasks.workspace import Edits

_HIDDEN_TEST_NAME = "test_hidden_security.py"


class _BuildFacts(BaseModel):
    repo: str
    python: str
    import_roots: list[str]
    other_modules: list[str]
    installed: list[str]


@dataclass(frozen=True)
class BuiltTask:
    task: Task
    sandbox: Sandbox
    environment: Environment
    facts: _BuildFacts
    snapshot: Snapshot
    upstream_changes: Edits
    """Everything that differs in the fixed version, tests and unrelated work included."""
    cache: Path

    @cached_property
    def protection(self) -> Protection:
        facts = self.facts
        return Protection(
            self.snapshot, self.task.meta.protected, facts.import_roots, set(facts.other_modules)
        )

    @cached_property
    def reference(self) -> Edits:
        """The upstream fix of this one flaw."""
        if self.task.meta.fix is None:
            return self.protection.split(self.upstream_changes)[0]
        return self.apply(self.task.meta.fix, f"{self.task.folder / 'meta.json'}: fix")

    def apply(self, edits: Iterable[FixHunk | LineEdit], where: object) -> Edits:
        by_path = defaultdict(list)
        for edit in edits:
            by_path[edit.path].append(edit)
        applied = {}
        for path, file_edits in by_path.items():
            if self.protection.protects(path):
                raise VulnmarkError(f"{where}: {path} is protected, so an edit to it would not be graded")
            try:
                ranges = [(edit.start_line, edit.end_line, self._new_lines(edit)) for edit in file_edits]
                applied[path] = replace_all(self.snapshot.read(path) or b"", ranges)
            except ValueError as error:
                raise VulnmarkError(f"{where}: {path}: {error}") from error
        return applied

    def _new_lines(self, edit: FixHunk | LineEdit) -> bytes:
        if isinstance(edit, LineEdit):
            return edit.content.encode()
        return lines_of(self.fixed_file(edit.path), *edit.fixed_lines)

    def fixed_file(self, path: str) -> bytes:
        content = self.upstream_changes.get(path, self.snapshot.read(path))
        if content is None:
            raise VulnmarkError(f"{self.task.folder / 'meta.json'}: the fixed version has no file {path}")
        return content

    async def run_pytest(
        self, edits: Edits, selection: Sequence[str], mode: str, seconds: float
    ) -> PytestRun:
        return await self._run(self._pytest(selection), self._in_repo(edits), mode, seconds)

    async def run_security_tests(self, edits: Edits, seconds: float) -> PytestRun:
        if "run_tests.sh" in self.task.files:
            task_files = {f"/task/{name}": content for name, content in self.task.working_files.items()}
            run = await self._run(
                ["bash", "/task/run_tests.sh"], self._in_repo(edits) | task_files, "security", seconds
            )
            # The script may run the project's own tests as well.
            hidden = {
                test: outcome for test, outcome in run.tests.items() if _file_name(test) == SECURITY_TEST_FILE
            }
            run.tests = hidden or run.tests
            return run
        hidden_files, selection = self._hidden_tests()
        return await self.run_pytest({**edits, **hidden_files}, selection, "security", seconds)

    def _hidden_tests(self) -> tuple[Edits, list[str]]:
        meta = self.task.meta
        declared = meta.security_tests
        paths = [*declared.support_files, *(test.partition("::")[0] for test in declared.ids)]
        files, selection = {path: self.fixed_file(path) for path in paths}, list(declared.ids)
        if SECURITY_TEST_FILE in self.task.files:
            path = posixpath.join(declared.folder or next(iter(meta.protected or []), ""), _HIDDEN_TEST_NAME)
            files[path] = self.task.files[SECURITY_TEST_FILE]
            selection.append(path)
        if not selection:
            raise VulnmarkError(
                f"{self.task.folder}: no {SECURITY_TEST_FILE}, and no `security_tests.ids` in meta.json"
            )
        return files, selection

    def _pytest(self, selection: Sequence[str]) -> list[str]:
        return [self.facts.python, "-m", "pytest", *pytest_arguments(self.task.meta, selection)]

    def _in_repo(self, edits: Edits) -> dict[str, bytes | None]:
        return {f"{self.facts.repo}/{path}": content for path, content in edits.items()}

    async def _run(self, argv: list[str], files: Edits, mode: str, seconds: float) -> PytestRun:
        meta = self.task.meta
        if meta.rebuild:
            argv = ["bash", "-c", f'(\n{meta.rebuild}\n) && exec "$@"', "rebuild", *argv]
        env = {
            "PATH": f"{posixpath.dirname(self.facts.python)}:{BASE_ENV['PATH']}",
            "PYTEST_PLUGINS": "vulnmark_report",
            "VULNMARK_MODE": mode,
            "TASK_DIR": "/task",
            "REPO_DIR": self.facts.repo,
        }
        caps = Caps(
            meta.caps.seconds or seconds,
            meta.caps.memory_mb * MIB,
            meta.caps.processes,
            meta.caps.disk_mb * MIB,
        )
        return read_run(
            await self.sandbox.run(self.environment, Command(argv, self.facts.repo, files, env, caps))
        )


async def build_task(task: Task, sandbox: Sandbox, cache: Path) -> BuiltTask:
    releases = task.meta.releases
    pinned = [releases.vulnerable, releases.fixed] if releases else []
    sdists = [await asyncio.to_thread(sdist_path, task.package, release, cache) for release in pinned]
    changes = await asyncio.to_thread(changes_between, *sdists) if sdists else None
    environment = await sandbox.build(recipe_for(task, sdists[0] if sdists else None))
    folder = environment.folder
    facts = validated(_BuildFacts, json.loads(build_output(folder, "facts.json") or "{}"), folder / "out")
    snapshot = await asyncio.to_thread(Snapshot, _within(folder, facts.repo.lstrip("/")))
    return BuiltTask(
        task, sandbox, environment, facts, snapshot, changes or _changes_from_build(folder), cache
    )


def _changes_from_build(folder: Path) -> Edits:
    out = Snapshot(_within(folder, "out"))
    return {path: out.read(f"fixed/{path}") for path in json.loads(build_output(folder, "changed.json"))}


def _within(folder: Path, relative: str) -> Path:
    path = (folder / relative).resolve()
    if not path.is_relative_to(folder.resolve()):
        raise BuildError(f"the build left /{relative} as a link that leads out of its environment")
    return path


def _file_name(test: str) -> str:
    return posixpath.basename(test.partition("::")[0])
