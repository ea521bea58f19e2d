"""A task's pair of excerpts: the affected code before the reference fix, and after it."""

from collections.abc import Sequence

from vulnmark.errors import VulnmarkError
from vulnmark.review.builders import cases
from vulnmark.review.builders.cases import evidence_of_fix, evidence_of_flaw
from vulnmark.review.builders.cve.excerpts import (
    choose_definitions,
    context_parts,
    excerpts,
    file_change,
)
from vulnmark.review.builders.cve.other_flaws import flaws_left_in
from vulnmark.review.builders.cve.sources import TaskSource
from vulnmark.review.builders.file_pairs import places_named
from vulnmark.review.findings import flaw_classes
from vulnmark.review.suite.format import Flaw, Place, Rubric
from vulnmark.review.suite.prompts import LANGUAGES
from vulnmark.review.suite.redaction import redact_prose
from vulnmark.tasks.meta import ReviewNotes
from vulnmark.tasks.task import Task

_ADVISORY_CHARACTERS = 2000


def add_excerpts(selection: cases.Selection, own: TaskSource, neighbours: Sequence[TaskSource]) -> None:
    task, notes = own.task, own.task.meta.review
    context = notes.context if notes else []
    files = {file.path: file for file in own.changes}
    for path, _ in map(context_parts, context):
        source = own.files.get(path)
        if path not in files and (unchanged := file_change(path, source, source)):
            files[path] = unchanged
    other_flaws = flaws_left_in(files, {other.task.id: other.changes for other in neighbours})
    try:
        shown = choose_definitions(files, context, other_flaws)
    except VulnmarkError as error:
        raise VulnmarkError(f"{task.folder / 'meta.json'}: {error}") from error
    before, after = excerpts(files, shown)
    if not before or not after or before == after:
        selection.left_out["task: its fix changes no code that can be shown on both sides"].append(task.id)
        return
    held = sorted({other for (path, name), other in other_flaws.items() if name in shown[path]})
    vulnerable, fixed = _pair(own, before, after, [other for other in neighbours if other.task.id in held])
    selection.cases.append(vulnerable)
    if notes and notes.control_excluded:
        selection.left_out["control: its task excludes it"].append(f"{task.id} ({notes.control_excluded})")
    elif held:
        selection.left_out["control: it holds another CVE"].append(f"{task.id} ({', '.join(held)})")
    else:
        selection.cases.append(fixed)


def _pair(
    own: TaskSource, before: list[cases.Code], after: list[cases.Code], others: Sequence[TaskSource]
) -> tuple[cases.GeneratedCase, cases.GeneratedCase]:
    """`others` are the tasks whose flaws the same code holds. A prompt asks for one flaw, so any is right."""
    task, meta, held = own.task, own.task.meta, [other.task for other in others]
    old, new = ("\n".join(code.text for code in side) for side in (before, after))
    cwes = flaw_classes.cwe_numbers(" ".join(meta.cwe))
    notes = meta.review or _notes_from_fix(cwes, old, new)
    flaw = redact_prose(notes.vulnerability_type)
    remarks = [*([] if meta.review else [_advisory(task)]), *map(_also_right, held)]
    language = ", ".join(sorted({LANGUAGES[code.suffix] for code in (*before, *after)}))
    shared = {
        **own.metadata("excerpt"),
        "cluster": min(each.id for each in (task, *held)),
        "language": language,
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
        flaws=[_as_shown(each.flaw(), task.id, before) for each in (own, *others)],
    )
    fixed = cases.GeneratedCase(
        id=f"{task.id}-fixed",
        language=language,
        code=after,
        rubric=cases.control_rubric(evidence_of_fix(old, new), cases.flaw_is_gone(flaw)),
        expected={"label": "fixed", "is_vulnerable": False},
        metadata={"rubric_quality": "control", **shared},
        flaws=[_as_shown(own.flaw("fixed"), task.id, after)],
    )
    return vulnerable, fixed


def _as_shown(flaw: Flaw, task_id: str, blocks: Sequence[cases.Code]) -> Flaw:
    """An excerpt has no paths, and lines of its own."""
    names = {place.function for place in flaw.places if place.function}
    places = [
        Place(function=place.function, lines=place.lines if len(blocks) == 1 else None)
        for code in blocks
        for place in places_named(code.suffix, code.text, names)
        if place.function
    ]
    return flaw.model_copy(update={"id": task_id, "places": places})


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
