"""The keywords that choose tasks and a sandbox, which many calls share."""

from collections.abc import Sequence
from datetime import date
from typing import TypedDict, get_args

from vulnmark.files import StrPath
from vulnmark.runs.options import as_list, day_of, one_of, path_or_none
from vulnmark.sandbox.choose import SandboxChoice, SandboxName
from vulnmark.tasks.task import Task, select_tasks


class TaskKeywords(TypedDict, total=False):
    tasks: Sequence[str]
    cwes: Sequence[str]
    published_after: date | str | None
    tasks_dir: StrPath | None


class SandboxKeywords(TypedDict, total=False):
    sandbox: SandboxName
    base_image: str | None
    cluster: str | None


class BuildKeywords(TaskKeywords, SandboxKeywords, total=False):
    pass


def selected(keywords: TaskKeywords) -> list[Task]:
    ids, cwes = as_list(keywords.get("tasks", ())), as_list(keywords.get("cwes", ()))
    day = day_of("published-after", keywords.get("published_after"))
    return select_tasks(path_or_none(keywords.get("tasks_dir")), ids, cwes, day)


def sandbox_of(keywords: SandboxKeywords) -> SandboxChoice:
    name = one_of("sandbox", keywords.get("sandbox", "auto"), get_args(SandboxName))
    return SandboxChoice(name, keywords.get("base_image"), keywords.get("cluster"))
