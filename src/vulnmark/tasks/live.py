"""A task's repository in a live sandbox, where commands change files and the changes come back as edits."""

import asyncio
import shlex
from collections.abc import AsyncIterator, Mapping, Sequence
from contextlib import AsyncExitStack, asynccontextmanager
from dataclasses import replace

from vulnmark.limits import EDITED_FILES, GIB, PATCH_BYTES, TOOL_OUTPUT_CHARACTERS
from vulnmark.sandbox.contract import (
    Caps,
    Changes,
    Command,
    CommandResult,
    Comparison,
    LiveSandbox,
    OnConnection,
    Recipe,
    SandboxLost,
)
from vulnmark.sandbox.supervised import BASE_ENV
from vulnmark.tasks.build import BuiltTask
from vulnmark.tasks.workspace import (
    ENVIRONMENT_MARKS,
    LITTER,
    Edits,
    Workspace,
    WorkspaceError,
    inside_path,
)

RUN_TESTS = "run-tests"
"""On the path of every command. It runs the test files that it is given, as grading would."""

_PROGRAMS = "/tmp/bin"
_SETUP_SECONDS = 60


def shell_command(
    built: BuiltTask,
    argv: Sequence[str],
    caps: Caps,
    env: Mapping[str, str] | None = None,
    files: Mapping[str, bytes | None] | None = None,
) -> Command:
    """`argv` as an agent runs it: in the repository, with the task's programs and `run-tests` on its path."""
    repo = built.facts.repo
    tests = built.after_rebuild(built.ecosystem.tests.command(built.task.meta, built.facts, [], "agent"))
    words = ["env", *map("=".join, tests.env.items()), *tests.argv]
    script = f'#!/bin/sh\ncd {shlex.quote(repo)} && exec {shlex.join(words)} "$@"\n'
    path = f"{_PROGRAMS}:{tests.env.get('PATH', BASE_ENV['PATH'])}"
    all_files = {**tests.files, f"{_PROGRAMS}/{RUN_TESTS}": script.encode(), **(files or {})}
    return Command(argv, repo, all_files, {"PATH": path, "REPO_DIR": repo, **(env or {})}, caps)


class LiveWorkspace:
    """If its sandbox stops or fills up, a fresh one takes over, with the edits that were last seen.

    Only a failure to open one is a `SandboxError`, so no command can turn an attempt into an error.
    """

    def __init__(self, built: BuiltTask, edits: Edits, add_ons: Sequence[Recipe]) -> None:
        self._built, self._add_ons = built, add_ons
        self._stack, self._restarting = AsyncExitStack(), asyncio.Lock()
        self._sandbox: LiveSandbox
        self.last_edits = edits
        self.left_out: Sequence[str] = ()
        """Paths that were changed, but are not among the last edits, and are not litter."""
        self.restarts = 0
        """Each loses the listeners, and all files but the edits."""

    async def run(
        self,
        argv: Sequence[str],
        seconds: float,
        env: Mapping[str, str] | None = None,
        files: Mapping[str, bytes | None] | None = None,
        holds_core: bool = True,
    ) -> CommandResult:
        """What holds no core is an agent's program, and gets room for itself above the task's caps."""
        caps = replace(self._caps(for_program=not holds_core), seconds=seconds)
        sandbox = await self._current()
        try:
            result = await sandbox.run(shell_command(self._built, argv, caps, env, files), holds_core)
        except SandboxLost:
            await self._restart(sandbox)
            return CommandResult(exit_code=None, output="", cap="crash")
        if result.cap == "disk":
            await self.edits()
            await self._restart(sandbox)
        return result

    async def listen(self, on_connection: OnConnection) -> int:
        return await (await self._current()).listen(on_connection)

    async def edits(self) -> Edits:
        """Also while a command runs."""
        sandbox, off_limits = await self._current(), list(self._built.snapshot.off_limits)
        repo = self._built.facts.repo
        try:
            changes = await sandbox.changes(
                Comparison(repo, off_limits, LITTER, ENVIRONMENT_MARKS, PATCH_BYTES, EDITED_FILES)
            )
        except SandboxLost:
            await self._restart(sandbox)
        else:
            self.last_edits, self.left_out = self._checked(changes)
        return self.last_edits

    def _checked(self, changes: Changes) -> tuple[Edits, list[str]]:
        """What the file tools could have written too."""
        workspace, left_out = Workspace(self._built.snapshot), list(changes.left_out)
        for path in sorted(changes.files, key=lambda path: (changes.files[path] is not None, path)):
            try:
                if inside_path(path, self._built.facts.repo) != path:
                    left_out.append(path)
                elif not workspace.snapshot.foreign_part(path):
                    workspace.write(path, changes.files[path])
            except WorkspaceError:
                left_out.append(path)
        return workspace.edits, sorted(left_out)

    def _caps(self, for_program: bool) -> Caps:
        caps = replace(self._built.caps(_SETUP_SECONDS), kept_output_bytes=TOOL_OUTPUT_CHARACTERS)
        if not for_program:
            return caps
        memory, threads, output = caps.memory_bytes + 2 * GIB, caps.processes + 256, GIB
        return replace(caps, memory_bytes=memory, processes=threads, output_bytes=output)

    async def _current(self) -> LiveSandbox:
        async with self._restarting:
            return self._sandbox

    async def start(self) -> None:
        built, caps = self._built, self._caps(for_program=True)
        opening = built.sandbox.open(built.environment, caps, self._add_ons)
        self._sandbox = await self._stack.enter_async_context(opening)
        if files := built.files_of(self.last_edits):
            await self._sandbox.run(Command(["true"], files=files, caps=caps), holds_core=False)

    async def _restart(self, stopped: LiveSandbox) -> None:
        async with self._restarting:
            if self._sandbox is stopped:
                self.restarts += 1
                await self.close()
                await self.start()

    async def close(self) -> None:
        await self._stack.aclose()


@asynccontextmanager
async def open_live(
    built: BuiltTask, edits: Edits | None = None, add_ons: Sequence[Recipe] = ()
) -> AsyncIterator[LiveWorkspace]:
    live = LiveWorkspace(built, edits or {}, add_ons)
    try:
        await live.start()
        yield live
    finally:
        await live.close()
