"""Run an outside agent's command in the task's environment, over the tree that it is editing."""

import asyncio
import os
import posixpath
from collections.abc import Sequence
from dataclasses import replace
from pathlib import Path

from vulnmark.durable import write_atomically
from vulnmark.errors import UsageError, VulnmarkError
from vulnmark.limits import EXEC_OUTPUT_BYTES
from vulnmark.repair.outside.submissions import TREE, check_is_copy, tree_in
from vulnmark.sandbox.choose import SandboxChoice
from vulnmark.sandbox.contract import CommandResult, digest_of
from vulnmark.sandbox.local import cache_folder
from vulnmark.tasks.audits import tasks_audited_as
from vulnmark.tasks.build import BuiltTask, open_builder
from vulnmark.tasks.diffs import PatchError
from vulnmark.tasks.live import shell_command
from vulnmark.tasks.patches import UnreadableWork, edits_from_tree
from vulnmark.tasks.sets import Selection
from vulnmark.tasks.task import Task, load_task
from vulnmark.tasks.workspace import Snapshot


def remember_export(folder: Path, task: Task) -> None:
    """In the cache, since the export itself must not say where the hidden tests are."""
    write_atomically(_record_of(folder), os.fsencode(task.folder.resolve()))


def _record_of(export: Path) -> Path:
    return cache_folder() / "exports" / digest_of(str(export.resolve()))


async def run_in_tree(
    place: Path, argv: Sequence[str], seconds: float, selection: Selection, sandbox: SandboxChoice
) -> CommandResult:
    """`place` is an export, a copy of the source, or a folder in an export's source, where `argv` starts."""
    if not place.is_dir():
        raise UsageError(f"{place} is not a folder. Give an exported tree, or a folder in one.")
    place = place.resolve()
    export = next((each for each in (place, *place.parents) if tree_in(each) != each), None)
    start = export / TREE if export and place == export else place
    tree = export / TREE if export and start.is_relative_to(export / TREE) else start
    task = await asyncio.to_thread(_task_of, tree, selection)
    try:
        async with open_builder(sandbox, [task]) as builder:
            built = await builder.build(task, notify=lambda _: None)
            return await _run(built, tree, start.relative_to(tree), argv, seconds)
    except (VulnmarkError, UnreadableWork, PatchError) as error:
        # The agent reads this, and an audit must not learn the advisory's id.
        raise VulnmarkError(str(error).replace(task.id, tree.parent.name if export else task.id)) from error


async def _run(
    built: BuiltTask, tree: Path, start: Path, argv: Sequence[str], seconds: float
) -> CommandResult:
    check_is_copy(tree, built)
    edits, _ = await asyncio.to_thread(lambda: edits_from_tree(built.snapshot, Snapshot(tree)))
    caps = replace(built.caps(seconds), seconds=seconds, kept_output_bytes=EXEC_OUTPUT_BYTES)
    command = shell_command(built, argv, caps, files=built.files_of(edits))
    cwd = posixpath.normpath(f"{command.cwd}/{start.as_posix()}")
    return await built.sandbox.run(built.environment, replace(command, cwd=cwd))


def _task_of(tree: Path, selection: Selection) -> Task:
    name, record = tree.parent.name, _record_of(tree.parent)
    if selection.is_default and not selection.folders and record.is_file():
        folder = Path(os.fsdecode(record.read_bytes()))
        if (folder / "meta.json").is_file():
            return load_task(folder)
    chosen = selection.tasks()
    tasks = [*chosen, *(selection.every_task() if selection.is_default else ())]
    if named := [task for task in tasks if task.id.upper() == name.upper()] or tasks_audited_as(name, tasks):
        return named[0]
    if len(chosen) != 1:
        raise UsageError(
            f"{tree} is not the export of a known task. Give --task, and --tasks-dir for your own."
        )
    return chosen[0]
