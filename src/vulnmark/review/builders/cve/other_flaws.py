"""Find where a task's fixed code still holds the flaw of another task."""

from collections.abc import Mapping, Sequence

from vulnmark.review.builders.cases import changed_lines
from vulnmark.review.builders.cve.excerpts import FileChange
from vulnmark.tasks.ecosystems.registry import ecosystem_of
from vulnmark.tasks.task import Task


def are_neighbours(task: Task, other: Task) -> bool:
    """Two flaws of one package."""
    is_same_flaw = task.id == other.id or (task.meta.cve_id or task.id) == (other.meta.cve_id or other.id)
    name = ecosystem_of(task.meta).packages.canonical_name
    is_same_package = task.meta.language == other.meta.language and name(task.package) == name(other.package)
    return is_same_package and not is_same_flaw


def flaws_left_in(
    files: Mapping[str, FileChange], other_fixes: Mapping[str, Sequence[FileChange]]
) -> dict[tuple[str, str], str]:
    """For each (path, name) of the fixed `files` that another task's fix has yet to mend, that task."""
    return {
        (path, name): task_id
        for task_id, fix in other_fixes.items()
        for other in fix
        for path, file in files.items()
        if _is_same_module(path, other.path)
        for name in other.changed
        if _still_holds(file.texts(name), other.texts(name))
    }


def _is_same_module(path: str, other: str) -> bool:
    """A project may move its package into src/ between releases."""
    return f"/{path}".endswith(f"/{other}") or f"/{other}".endswith(f"/{path}")


def _still_holds(own: tuple[str, str], other: tuple[str, str]) -> bool:
    (own_before, own_after), (flawed, mended) = own, other
    if not own_after or not flawed:
        return False
    if own_after == flawed:
        return True
    # One function can hold two flaws, or drift between releases, so look for the other fix's lines.
    removed, added = map(set, changed_lines(flawed, mended))
    lines = {line.strip() for line in own_after.split("\n")}
    has_the_fix = added <= lines if added else not removed <= lines
    return not has_the_fix and (own_before == flawed or bool(removed and removed <= lines))
