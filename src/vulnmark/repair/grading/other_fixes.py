"""The published fixes of a release's other flaws. A patch may mend those too, as an audit asks it to."""

from vulnmark.errors import VulnmarkError
from vulnmark.sandbox.contract import SandboxError
from vulnmark.tasks.build import BuiltTask
from vulnmark.tasks.releases import archives_of, changes_between, reference_fix
from vulnmark.tasks.task import Task, select_tasks
from vulnmark.tasks.workspace import Edits


def tasks_of_same_release(task: Task) -> list[Task]:
    """Of those in its folder, and not of a selection, so that a verdict is the same in every run."""
    if not (releases := task.meta.releases):
        return []
    return [
        other
        for other in select_tasks(task.folder.parent, notify=lambda unreadable: None)
        if other.id != task.id
        and other.meta.releases
        and other.meta.releases.vulnerable == releases.vulnerable
    ]


def fixes_near(edits: Edits, others: list[Task], built: BuiltTask) -> list[Edits]:
    """The reference fixes of `others` that share a file with `edits`. This may download a release."""
    near = [other for other in others if any(hunk.path in edits for hunk in other.meta.fix or [])]
    return [_fix_of(other, built) for other in near]


def _fix_of(other: Task, built: BuiltTask) -> Edits:
    try:
        return reference_fix(other, changes_between(*archives_of(other, built.cache)), built.snapshot.read)
    except VulnmarkError as error:
        raise SandboxError(f"The fix of {other.id}, which grading needs, cannot be had: {error}") from error
