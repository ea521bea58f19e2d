"""A task folder while it is drafted. What the author has written or changed is never replaced."""

import hashlib
import json
import re
import shutil
from collections.abc import Mapping
from pathlib import Path
from typing import Any

from pydantic import BaseModel

from vulnmark.durable import write_atomically
from vulnmark.files import read_json, validated
from vulnmark.tasks.meta import FORMAT_VERSION, TaskMeta
from vulnmark.tasks.task import Task, load_task

_META, _LEDGER = "meta.json", "drafted.json"
_NUMBER_LIST = re.compile(r"\[\s+(\d+),\s+(\d+)\s+\]")


def json_text(data: Any) -> str:
    return _NUMBER_LIST.sub(r"[\1, \2]", json.dumps(data, indent=2, ensure_ascii=False)) + "\n"


def work_folder(task_folder: Path) -> Path:
    """For upstream code. It lies beside the tasks, so that it is neither committed nor packaged with them."""
    tasks = task_folder.parent.resolve()
    return tasks.with_name(f"{tasks.name}-drafts") / task_folder.name


def make_work_folder(task_folder: Path) -> Path:
    work = work_folder(task_folder)
    write_atomically(work.parent / ".gitignore", "*\n")
    work.mkdir(exist_ok=True)
    return work


class Ledger(BaseModel):
    """What the last draft wrote. Anything that differs from it is the author's."""

    fields: dict[str, Any] = {}
    files: dict[str, str] = {}
    """The hash of each."""
    installed: list[str] = []
    given_dependencies: list[str] = []
    inferred_dependencies: list[str] = []


class DraftFolder:
    """Works on a copy in `scratch`, so that a failure leaves the task as it was."""

    def __init__(self, target: Path, scratch: Path) -> None:
        self.target, self.path = target, scratch / target.name
        self.existing = load_task(target).meta if (target / _META).exists() else None
        self._fields_at_start = self._saved_fields()
        self.fields: dict[str, Any] = dict(self._fields_at_start) or {"format_version": FORMAT_VERSION}
        ledger = work_folder(target) / _LEDGER
        is_known = self.existing and ledger.exists()
        self.ledger = validated(Ledger, read_json(ledger), ledger) if is_known else Ledger()
        if target.exists():
            shutil.copytree(target, self.path, symlinks=True)
        self.path.mkdir(exist_ok=True)
        self._written: dict[str, str | None] = {}
        """By name, the hash that each file had before."""

    def task(self) -> Task:
        return Task(self.path, validated(TaskMeta, self.fields, self.target / _META))

    def owns_field(self, name: str) -> bool:
        if name in self.ledger.fields:
            return bool(self.fields.get(name) == self.ledger.fields[name])
        return not self.existing and name not in self.fields

    def offer_fields(self, fields: Mapping[str, Any], fill_blanks: bool = False) -> None:
        for name, value in fields.items():
            if self.owns_field(name) or (fill_blanks and value and not self.fields.get(name)):
                self.fields[name] = self.ledger.fields[name] = value

    def set_fields(self, fields: Mapping[str, Any]) -> None:
        """By the author's order, so no later draft takes them back."""
        for name, value in fields.items():
            self.fields[name] = value
            self.ledger.fields.pop(name, None)

    def owns_file(self, name: str) -> bool:
        found = _hash_of(self.path / name)
        return found in (None, hashlib.sha256().hexdigest(), self.ledger.files.get(name))

    def offer_file(self, name: str, content: str | bytes) -> None:
        if self.owns_file(name):
            self.set_file(name, content)

    def set_file(self, name: str, content: str | bytes) -> None:
        self._written.setdefault(name, _hash_of(self.path / name))
        write_atomically(self.path / name, content)
        self.ledger.files[name] = _hash_of(self.path / name) or ""

    def save(self) -> None:
        """A draft takes a while, and what the author saved meanwhile stands. meta.json makes it a task."""
        for name, before in self._written.items():
            if _hash_of(self.target / name) == before != self.ledger.files[name]:
                write_atomically(self.target / name, (self.path / name).read_bytes())
        start, now = self._fields_at_start, self._saved_fields()
        fields = {name: value for name, value in self.fields.items() if name in now or name not in start}
        fields |= {name: value for name, value in now.items() if value != start.get(name)}
        if fields != now:
            in_order = {name: fields[name] for name in TaskMeta.model_fields if name in fields}
            write_atomically(self.target / _META, json_text(in_order | fields))
        write_atomically(make_work_folder(self.target) / _LEDGER, self.ledger.model_dump_json())

    def _saved_fields(self) -> dict[str, Any]:
        if not (path := self.target / _META).exists():
            return {}
        load_task(self.target)
        return {name.strip().lower(): value for name, value in read_json(path).items()}


def _hash_of(path: Path) -> str | None:
    return hashlib.sha256(path.read_bytes()).hexdigest() if path.is_file() else None
