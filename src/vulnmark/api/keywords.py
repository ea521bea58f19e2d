"""The keywords that choose tasks and a sandbox, which many calls share."""

from collections.abc import Sequence
from datetime import date
from pathlib import Path
from typing import TypedDict, get_args

from vulnmark.files import StrPath
from vulnmark.runs.options import as_list, day_of, one_of
from vulnmark.sandbox.choose import SandboxChoice, SandboxName
from vulnmark.tasks.sets import LANGUAGES, SET_NAMES, Language, Selection, SetName
from vulnmark.tasks.task import Task

Folders = StrPath | Sequence[StrPath] | None


class TaskKeywords(TypedDict, total=False):
    set: SetName | None
    language: Language | Sequence[Language] | None
    tasks: Sequence[str]
    cwes: Sequence[str]
    published_after: date | str | None
    tasks_dir: Folders


class SandboxKeywords(TypedDict, total=False):
    sandbox: SandboxName
    base_image: str | None
    cluster: str | None


class BuildKeywords(TaskKeywords, SandboxKeywords, total=False):
    pass


def selection_of(keywords: TaskKeywords) -> Selection:
    name = keywords.get("set")
    return Selection(
        folders=[Path(each) for each in as_list(keywords.get("tasks_dir") or ())],
        task_set=None if name is None else one_of("set", name, SET_NAMES),
        ids=as_list(keywords.get("tasks", ())),
        cwes=as_list(keywords.get("cwes", ())),
        languages=[one_of("language", each, LANGUAGES) for each in as_list(keywords.get("language") or ())],
        published_after=day_of("published-after", keywords.get("published_after")),
    )


def selected(keywords: TaskKeywords) -> list[Task]:
    return selection_of(keywords).tasks()


def sandbox_of(keywords: SandboxKeywords) -> SandboxChoice:
    name = one_of("sandbox", keywords.get("sandbox", "auto"), get_args(SandboxName))
    return SandboxChoice(name, keywords.get("base_image"), keywords.get("cluster"))
