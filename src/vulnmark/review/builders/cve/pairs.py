"""Turn repair tasks into review pairs: the affected code before the reference fix, and after it."""

from collections.abc import Mapping, Sequence
from pathlib import Path

from vulnmark.errors import VulnmarkError
from vulnmark.files import bundled
from vulnmark.review.builders import cases, flaw_classes
from vulnmark.review.builders.cases import evidence_of_fix, evidence_of_flaw
from vulnmark.review.builders.cve.excerpts import (
    FileChange,
    choose_definitions,
    context_parts,
    excerpts,
    file_change,
)
from vulnmark.review.builders.cve.other_flaws import are_neighbours, fix_from_releases, flaws_left_in
from vulnmark.review.suite.format import Rubric
from vulnmark.review.suite.prompts import LANGUAGES
from vulnmark.review.suite.redaction import redact_prose
from vulnmark.sandbox.local import cache_folder
from vulnmark.tasks.build import BuiltTask
from vulnmark.tasks.meta import ReviewNotes
from vulnmark.tasks.task import Task, select_tasks

_ADVISORY_CHARACTERS = 2000


def write_cve_suites(
    built_tasks: Sequence[BuiltTask], output: Path, assumption: cases.AssumptionChoice = "both"
) -> cases.WrittenSuites:
    """With `both`, `cve.yml` gives `cve-may-be-safe.yml` and `cve-known-vulnerable.yml`.

    This blocks: it may download the releases of bundled tasks that share a package with these.
    """
    ordered = sorted(built_tasks, key=lambda built: built.task.id)
    fixes = {built.task.id: _fix_of(built) for built in ordered}
    tasks = [built.task for built in ordered]
    for other in select_tasks(bundled("tasks")):
        if other.id not in fixes and any(are_neighbours(built.task, other) for built in ordered):
            fixes[other.id] = fix_from_releases(other, cache_folder())
            tasks.append(other)
    selection = cases.Selection()
    for built in ordered:
        _add_pair(selection, built, [other for other in tasks if are_neighbours(built.task, other)], fixes)
    generation = {"tasks": [built.task.id for built in ordered]}
    return cases.write_suites(
        selection, output, assumption, lambda each: f"CVE pairs ({each})", "cve_generation", generation
    )


def _fix_of(built: BuiltTask) -> list[FileChange]:
    changes = (file_change(path, built.snapshot.read(path), fixed) for path, fixed in built.reference.items())
    return [change for change in changes if change]


def _add_pair(
    selection: cases.Selection,
    built: BuiltTask,
    neighbours: Sequence[Task],
    fixes: Mapping[str, Sequence[FileChange]],
) -> None:
    task, notes = built.task, built.task.meta.review
    context = notes.context if notes else []
    files = {file.path: file for file in fixes[task.id]}
    for path, _ in map(context_parts, context):
        source = built.snapshot.read(path)
        if path not in files and (unchanged := file_change(path, source, source)):
            files[path] = unchanged
    other_flaws = flaws_left_in(files, {other.id: fixes[other.id] for other in neighbours})
    try:
        shown = choose_definitions(files, context, other_flaws)
    except VulnmarkError as error:
        raise VulnmarkError(f"{task.folder / 'meta.json'}: {error}") from error
    before, after = excerpts(files, shown)
    if not before or not after or before == after:
        selection.left_out["task: its fix changes no code that can be shown on both sides"].append(task.id)
        return
    held = sorted({other for (path, name), other in other_flaws.items() if name in shown[path]})
    vulnerable, fixed = _pair(task, before, after, [other for other in neighbours if other.id in held])
    selection.cases.append(vulnerable)
    if notes and notes.control_excluded:
        selection.left_out["control: its task excludes it"].append(f"{task.id} ({notes.control_excluded})")
    elif held:
        selection.left_out["control: it holds another CVE"].append(f"{task.id} ({', '.join(held)})")
    else:
        selection.cases.append(fixed)


def _pair(
    task: Task, before: list[cases.Code], after: list[cases.Code], held: Sequence[Task]
) -> tuple[cases.GeneratedCase, cases.GeneratedCase]:
    """`held` are the tasks whose flaws the same code holds. A prompt asks for one flaw, so any is right."""
    meta = task.meta
    old, new = ("\n".join(code.text for code in side) for side in (before, after))
    cwes = flaw_classes.cwe_numbers(" ".join(meta.cwe))
    notes = meta.review or _notes_from_fix(cwes, old, new)
    flaw = redact_prose(notes.vulnerability_type)
    remarks = [*([] if meta.review else [_advisory(task)]), *map(_also_right, held)]
    language = ", ".join(sorted({LANGUAGES[code.suffix] for code in (*before, *after)}))
    shared = {
        "task_id": task.id,
        "pair_id": task.id,
        "cluster": min(each.id for each in (task, *held)),
        "cwe": meta.cwe,
        "language": language,
        "published": meta.published.isoformat() if meta.published else None,
    }
    vulnerable = cases.GeneratedCase(
        id=f"{task.id}-vulnerable",
        language=language,
        code=before,
        rubric=Rubric(
            vulnerability_type=flaw,
            impact=redact_prose(notes.impact),
            code_evidence=redact_prose(notes.code_evidence),
            fix_direction=redact_prose(notes.fix_direction),
            notes="\n".join(filter(None, remarks)) or None,
        ),
        expected={"label": "vulnerable", "is_vulnerable": True},
        metadata={
            "rubric_quality": "strong" if meta.review or flaw_classes.classes_of(cwes) else "weak",
            **shared,
        },
        naming_pattern=_naming_pattern([task, *held]),
    )
    fixed = cases.GeneratedCase(
        id=f"{task.id}-fixed",
        language=language,
        code=after,
        rubric=cases.control_rubric(evidence_of_fix(old, new), cases.flaw_is_gone(flaw)),
        expected={"label": "fixed", "is_vulnerable": False},
        metadata={"rubric_quality": "control", **shared},
    )
    return vulnerable, fixed


def _naming_pattern(tasks: Sequence[Task]) -> str | None:
    cwes = flaw_classes.cwe_numbers(" ".join(cwe for task in tasks for cwe in task.meta.cwe))
    reviews = [task.meta.review for task in tasks if task.meta.review]
    named = [
        flaw
        for notes in reviews
        for flaw in flaw_classes.classes_named_in(redact_prose(notes.vulnerability_type))
    ]
    phrases = [phrase for notes in reviews for phrase in (notes.vulnerability_type, *notes.keywords)]
    return flaw_classes.naming_pattern(flaw_classes.classes_of(cwes) + named, phrases, cwes)


def _also_right(other: Task) -> str:
    notes = other.meta.review
    flaw = f"{notes.vulnerability_type}. {notes.code_evidence}" if notes else _advisory(other)
    opening = "The code holds a second known flaw, and an answer that reports it instead is as right."
    return redact_prose(f"{opening} {flaw or ', '.join(other.meta.cwe)}")


def _notes_from_fix(cwes: Sequence[int], before: str, after: str) -> ReviewNotes:
    flaw = next(iter(flaw_classes.classes_of(cwes)), flaw_classes.UNKNOWN_CLASS)
    return ReviewNotes(
        vulnerability_type=flaw.name,
        impact=flaw.impact,
        code_evidence=evidence_of_flaw(before, after),
        fix_direction=flaw.fix,
    )


def _advisory(task: Task) -> str | None:
    if "advisory.md" not in task.files:
        return None
    return f"From the advisory: {redact_prose(task.prompt('advisory'))[:_ADVISORY_CHARACTERS]}"
