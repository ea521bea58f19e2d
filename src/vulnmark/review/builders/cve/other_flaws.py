"""Find where a task's fixed code still holds the flaw of another task."""

from collections import defaultdict
from collections.abc import Mapping, Sequence
from pathlib import Path

from packaging.utils import canonicalize_name

from vulnmark.errors import VulnmarkError
from vulnmark.review.builders.cve.excerpts import FileChange, file_change
from vulnmark.review.builders.evidence import changed_lines
from vulnmark.tasks.ecosystems.python.releases import read_sdist, sdist_path
from vulnmark.tasks.line_edits import lines_of, replace_all
from vulnmark.tasks.task import Task


def are_neighbours(task: Task, other: Task) -> bool:
    """Two flaws of one package."""
    is_same_flaw = task.id == other.id or (task.meta.cve_id or task.id) == (other.meta.cve_id or other.id)
    return not is_same_flaw and canonicalize_name(task.package) == canonicalize_name(other.package)


def fix_from_releases(task: Task, cache: Path) -> list[FileChange]:
    """The reference fix of a task that pins releases. It needs their sdists, and no build."""
    releases = task.meta.releases
    if not releases:
        return []
    old, new = (
        read_sdist(sdist_path(task.package, release, cache))
        for release in (releases.vulnerable, releases.fixed)
    )
    edits = defaultdict(list)
    try:
        for hunk in task.meta.fix or []:
            lines = lines_of(new.get(hunk.path, b""), *hunk.fixed_lines)
            edits[hunk.path].append((hunk.start_line, hunk.end_line, lines))
        fixed = {path: replace_all(old.get(path, b""), ranges) for path, ranges in edits.items()}
    except ValueError as error:
        raise VulnmarkError(f"{task.folder / 'meta.json'}: fix: {error}") from error
    return [change for path in fixed if (change := file_change(path, old.get(path), fixed[path]))]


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
