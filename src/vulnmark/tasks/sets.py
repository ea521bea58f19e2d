"""The named sets of tasks, and choosing among a user's own tasks and the bundled ones."""

import re
from collections.abc import Callable, Sequence
from dataclasses import dataclass, replace
from datetime import date
from pathlib import Path
from typing import Literal, get_args

from vulnmark.errors import VulnmarkError
from vulnmark.files import bundled, read_text
from vulnmark.runs.progress import LOG_ONLY, some
from vulnmark.tasks.meta import TaskMeta, cwe_list
from vulnmark.tasks.task import Task, TaskSet, select_tasks, task_folders

SetName = Literal["core", "hard", "all"]
SET_NAMES: tuple[SetName, ...] = get_args(SetName)
Language = Literal["python", "javascript"]
LANGUAGES: tuple[Language, ...] = get_args(Language)

HARD_SINCE = date(2026, 7, 1)
HARD_FUNCTIONS = 2
HARD_LINES = 40


def why_hard(meta: TaskMeta, functions: int, lines: int) -> list[str]:
    """The reasons why a task belongs in `hard`, given how many functions and lines its fix changes."""
    reasons = {
        "new": meta.published and meta.published >= HARD_SINCE,
        "large": functions >= HARD_FUNCTIONS and lines >= HARD_LINES,
        "chain": meta.follow_ups,
    }
    return [reason for reason, holds in reasons.items() if holds]


def list_path(folder: Path, name: SetName) -> Path:
    return folder / f"{name}.txt"


def read_set(folder: Path, name: SetName) -> tuple[TaskSet, list[str]]:
    """A set and its members. Its list is a line `version: N`, and then one id to a line."""
    path = list_path(folder, name)
    lines = [text for line in read_text(path).splitlines() if (text := line.partition("#")[0].strip())]
    if not (lines and (version := re.fullmatch(r"version\s*:\s*(\d{1,9})", lines[0], re.IGNORECASE))):
        raise VulnmarkError(f"{path}: the list must start with a line such as `version: 1`.")
    members = list(dict.fromkeys(map(str.upper, lines[1:])))
    return TaskSet(name, int(version[1]), len(members)), members


def _is_corpus(folder: Path) -> bool:
    """The bundled tasks or a copy of them, such as the ./tasks of a clone."""
    return all(list_path(folder, name).is_file() for name in SET_NAMES)


@dataclass(frozen=True)
class Selection:
    """Which tasks a command is for."""

    folders: Sequence[Path] = ()
    task_set: SetName | None = None
    ids: Sequence[str] = ()
    cwes: Sequence[str] = ()
    languages: Sequence[Language] = ()
    published_after: date | None = None

    @property
    def is_default(self) -> bool:
        """Whether nothing was chosen but where to look."""
        return not (self.task_set or self.ids or self.cwes or self.languages or self.published_after)

    def tasks(self, notify: Callable[[str], None] = LOG_ONLY.notice) -> list[Task]:
        own = self._own_folders()
        folders = [*own, bundled("tasks")]
        corpus = next(filter(_is_corpus, folders))
        name = self.task_set or ("core" if not self.ids and all(map(_is_corpus, own)) else None)
        task_set, members = read_set(corpus, name) if name else (None, [])
        if self.ids or name == "all":
            tasks = select_tasks(folders, self.ids, notify)
        elif self.task_set:
            if lost := sorted(set(members) - task_folders(folders).keys()):
                raise VulnmarkError(f"{list_path(corpus, self.task_set)}: there is no task {some(lost, 10)}.")
            tasks = select_tasks(folders, notify=notify, among=members)
        else:
            among = [each for folder in own or [corpus] for each in _default_ids(folder)]
            tasks = select_tasks(own or corpus, notify=notify, among=among)
        tasks = [
            replace(task, chosen_from=task_set) if task.id.upper() in members else task for task in tasks
        ]
        return self._narrowed(tasks, name)

    def every_task(self) -> list[Task]:
        """All that can be found, for work that names its own tasks."""
        return select_tasks([*self._own_folders(), bundled("tasks")])

    def _own_folders(self) -> list[Path]:
        for folder in self.folders:
            if not task_folders([folder]):
                raise VulnmarkError(f"{folder}: no tasks here. A task is a folder that holds a meta.json.")
        return list(self.folders) or [folder for folder in [Path("tasks")] if task_folders([folder])]

    def _narrowed(self, tasks: list[Task], name: SetName | None) -> list[Task]:
        if cwes := set(cwe_list(list(self.cwes))):
            tasks = [task for task in tasks if cwes & set(task.meta.cwe)]
        if self.languages:
            tasks = [task for task in tasks if task.language in self.languages]
        if day := self.published_after:
            tasks = [task for task in tasks if task.meta.published and task.meta.published > day]
        if not tasks:
            given = {"--cwe": self.cwes, "--language": self.languages, "--published-after": day}
            wider = f" This looked in the set {name}; try --set all." * (name in ("core", "hard"))
            raise VulnmarkError(f"No task matches {' and '.join(filter(given.get, given))}.{wider}")
        return tasks


def _default_ids(folder: Path) -> list[str]:
    return read_set(folder, "core")[1] if _is_corpus(folder) else list(task_folders([folder]))


def set_of(tasks: Sequence[Task]) -> TaskSet | None:
    """The set that all of them were chosen from, if there is one."""
    sets = {task.chosen_from for task in tasks}
    return sets.pop() if len(sets) == 1 else None
