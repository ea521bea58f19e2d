"""What a suite needs of a task: its vulnerable source, its fix, and its flaw's places and kinds."""

from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass
from functools import cached_property
from typing import Any, Literal

from vulnmark.errors import VulnmarkError
from vulnmark.review.builders.cve.excerpts import FileChange, context_parts, file_change
from vulnmark.review.builders.file_pairs import FixedFile, places_named
from vulnmark.review.findings.flaw_classes import cwe_numbers
from vulnmark.review.suite.format import Flaw, Place, Scope
from vulnmark.review.suite.redaction import redact_prose
from vulnmark.review.suite.sources import is_open_to_review, source_text
from vulnmark.sandbox.local import cache_folder
from vulnmark.tasks.build import BuiltTask
from vulnmark.tasks.releases import archives_of, changes_between, files_in, read_archive, reference_fix
from vulnmark.tasks.task import Task
from vulnmark.tasks.workspace import Edits


@dataclass(frozen=True)
class TaskSource:
    task: Task
    files: Mapping[str, bytes]
    """The vulnerable source. Of a release, only the files that the fix or the review notes name."""
    fix: Edits
    removed: Sequence[str] = ()
    """The files of its release that the task takes out."""

    @cached_property
    def changes(self) -> list[FileChange]:
        changes = (file_change(path, self.files.get(path), fixed) for path, fixed in self.fix.items())
        return [change for change in changes if change]

    @cached_property
    def changed_places(self) -> tuple[list[Place], list[Place]]:
        """Before the fix and after it."""
        paths = [change.path for change in self.changes]
        sides = [FixedFile(path, self.text(path), self.text(path, is_fixed=True)).places() for path in paths]
        return [each for old, _ in sides for each in old], [each for _, new in sides for each in new]

    def text(self, path: str, is_fixed: bool = False) -> str:
        return source_text(self.fix[path] if is_fixed and path in self.fix else self.files.get(path))

    def flaw(self, state: Literal["present", "fixed", "other"] = "present") -> Flaw:
        meta, is_fixed = self.task.meta, state == "fixed"
        names = [meta.review.vulnerability_type, *meta.review.keywords] if meta.review else []
        return Flaw(
            id=self.task.id,
            state=state,
            cwes=cwe_numbers(" ".join(meta.cwe)),
            keywords=list(map(redact_prose, names)),
            places=list(dict.fromkeys([*self.changed_places[is_fixed], *self._accepted(is_fixed)])),
        )

    def metadata(self, scope: Scope) -> dict[str, Any]:
        meta, task_id = self.task.meta, self.task.id
        return {
            "scope": scope,
            "task_id": task_id,
            "pair_id": task_id,
            "cluster": task_id,
            "package": self.task.package,
            "cwe": meta.cwe,
            "language": meta.language,
            "published": meta.published.isoformat() if meta.published else None,
        }

    def _accepted(self, is_fixed: bool) -> Iterator[Place]:
        for entry in _accepted_entries(self.task):
            path, name = context_parts(entry)
            change = file_change(path, self.files.get(path), self.fix.get(path, self.files.get(path)))
            if not (members := change and change.members(name)):
                where = self.task.folder / "meta.json"
                raise VulnmarkError(f"{where}: review: found no definition {entry} (write path:Class.method)")
            yield from places_named(path, self.text(path, is_fixed), members)


def _accepted_entries(task: Task) -> list[str]:
    """By default, code that one must see to find the flaw is a fair place to report it."""
    notes = task.meta.review
    if not notes:
        return []
    return notes.context if notes.accepted is None else notes.accepted


def _named_paths(task: Task) -> list[str]:
    context = task.meta.review.context if task.meta.review else []
    return [context_parts(entry)[0] for entry in (*context, *_accepted_entries(task))]


def source_from_build(built: BuiltTask) -> TaskSource:
    paths = {*filter(is_open_to_review, built.snapshot.files), *built.reference, *_named_paths(built.task)}
    read = ((path, built.snapshot.read(path)) for path in sorted(paths))
    return TaskSource(built.task, {path: file for path, file in read if file is not None}, built.reference)


def source_from_releases(task: Task) -> TaskSource:
    """For a task that pins releases. It needs their archives, and no build."""
    vulnerable, fixed = archives_of(task, cache_folder())
    paths = {*(each.path for each in task.meta.fix or []), *_named_paths(task)}
    old = files_in(vulnerable, paths)
    fix = reference_fix(task, changes_between(vulnerable, fixed), old.get)
    named = {path: old[path] for path in (*fix, *_named_paths(task)) if path in old}
    removed = sorted(filter(task.meta.removes, read_archive(vulnerable))) if task.meta.removed else []
    return TaskSource(task, named, fix, removed)
