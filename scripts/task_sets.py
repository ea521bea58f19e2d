"""Rewrite the lists of the sets `hard` and `all`, and the table in docs/corpus.md, from the tasks.

It downloads releases that are not in the cache, and builds nothing.
"""

from collections import Counter
from pathlib import Path

from vulnmark.files import bundled
from vulnmark.review.builders.cve.sources import source_from_releases
from vulnmark.tasks.build import functions_by_hunk
from vulnmark.tasks.ecosystems.registry import ecosystem_of
from vulnmark.tasks.sets import HARD_LINES, SetName, list_path, read_set, why_hard
from vulnmark.tasks.task import Task, select_tasks

PAGE = Path(__file__).parents[1] / "docs/corpus.md"
MARK = "<!-- `make sets` writes the rest of this page. -->\n"


def fix_size(task: Task) -> tuple[int, int]:
    """The functions that the fix changes or adds, and the lines that it removes or adds."""
    lines = sum(
        each.end_line - each.start_line + each.fixed_lines[1] - each.fixed_lines[0] + 2
        for each in task.meta.fix or []
    )
    if lines < HARD_LINES:
        return 0, lines  # The functions cannot matter, which spares a download.
    source, syntax = source_from_releases(task), ecosystem_of(task.meta).syntax
    functions = {
        (path, name)
        for path, after in source.fix.items()
        if path.endswith(syntax.SUFFIXES)
        for names in functions_by_hunk(syntax, source.files.get(path, b""), after or b"").values()
        for name in names
    }
    return len(functions), lines


def write_list(name: SetName, ids: list[str]) -> None:
    version = read_set(bundled("tasks"), name)[0].version
    lines = ["# `make sets` writes the ids. Raise the version in a release that changes them."]
    list_path(bundled("tasks"), name).write_text("\n".join([*lines, f"version: {version}", *sorted(ids), ""]))


def table(tasks: list[Task], reasons: dict[str, list[str]]) -> str:
    sets = {name: read_set(bundled("tasks"), name) for name in ("core", "hard", "all")}
    lines = ["| Set | Version | Tasks | Languages | Packages | CWEs |", "|---" * 6 + "|"]
    for name, (about, ids) in sets.items():
        members = [task for task in tasks if task.id.upper() in ids]
        languages = Counter(task.language for task in members).most_common()
        cells = [
            f"`{name}`",
            about.version,
            len(members),
            ", ".join(f"{count} {language}" for language, count in languages),
            len({task.package for task in members}),
            len({cwe for task in members for cwe in task.meta.cwe}),
        ]
        lines.append(f"| {' | '.join(map(str, cells))} |")
    lines += ["", "| Task | Vulnerable release | CWE | CVSS | Disclosed | Sets | Security tests |"]
    lines.append("|---" * 7 + "|")
    for task in sorted(tasks, key=lambda task: (task.package, str(task.meta.published), task.id)):
        meta, why = task.meta, ", ".join(reasons[task.id])
        cells = [
            task.id,
            f"{task.package} {meta.releases.vulnerable.version if meta.releases else ''}",
            ", ".join(cwe.removeprefix("CWE-") for cwe in meta.cwe),
            meta.cvss,
            meta.published,
            ", ".join(["core"] * (task.id.upper() in sets["core"][1]) + [f"hard ({why})"] * bool(why)),
            meta.security_tests.origin,
        ]
        lines.append(f"| {' | '.join(str(cell or '-') for cell in cells)} |")
    return "\n".join(lines)


def main() -> None:
    tasks = select_tasks(
        bundled("tasks"), [path.parent.name for path in bundled("tasks").glob("*/meta.json")]
    )
    reasons = {task.id: why_hard(task.meta, *fix_size(task)) for task in tasks}
    write_list("hard", [task for task, why in reasons.items() if why])
    write_list("all", list(reasons))
    PAGE.write_text(f"{PAGE.read_text().partition(MARK)[0]}{MARK}\n{table(tasks, reasons)}\n")


if __name__ == "__main__":
    main()
