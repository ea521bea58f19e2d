"""The grid's data: a square for each result and the text behind it, cut to what a browser handles."""

import math
from collections.abc import Iterable, Iterator, Sequence
from contextlib import suppress
from dataclasses import dataclass, field
from typing import Any

from vulnmark.errors import VulnmarkError
from vulnmark.limits import MIB
from vulnmark.report.load.files import reread
from vulnmark.report.load.outcomes import MEMORY, Outcome, RepairOutcome, ReviewOutcome, grouped
from vulnmark.report.render.page.answers import answer_blocks
from vulnmark.report.render.page.attempts import attempt_blocks
from vulnmark.report.render.page.blocks import Block
from vulnmark.report.render.page.subjects import Subject, Subjects
from vulnmark.report.stats.summary import Report
from vulnmark.report.wording import counted, one_line, spoken

RESULTS_PER_TRACK = 10_000
TEXT_PER_TRACK = 24 * MIB
BLOCK_CHARACTERS = 60_000

_BLOCK_OVERHEAD = 24
_SHOWN_IF_EMPTY = ("heading", "cause", "test")

_Row = tuple[tuple[str, str], list[Outcome]]
_Packed = list[list[Any]]
"""Each block as the numbers of its kind, title and text, and then its parts."""


@dataclass
class _Texts:
    """Each text once: models share prompts, and agents read the same files."""

    numbers: dict[str, int] = field(default_factory=dict)
    size: int = 0

    def add(self, text: str) -> int:
        if text not in self.numbers:
            self.numbers[text] = len(self.numbers)
            self.size += len(text)
        return self.numbers[text]

    def pack(self, blocks: Iterable[Block]) -> _Packed:
        packed = [
            [
                self.add(kind),
                self.add(one_line(title)),
                self.add(_clipped(text)),
                *(parts and self.pack(parts)),
            ]
            for kind, title, text, parts in blocks
            if text or parts or kind in _SHOWN_IF_EMPTY
        ]
        self.size += _BLOCK_OVERHEAD * len(packed)
        return packed


def grid_data(report: Report) -> list[dict[str, Any]]:
    """For each track, the grid's rows and the text behind each square."""
    subjects = Subjects(report.results)
    answers = grouped(report.results.review, lambda each: each.scope == MEMORY)
    tracks = []
    for key, summary, outcomes in (
        ("repair", report.repair, report.results.repair),
        ("review", report.review, answers.get(False, [])),
    ):
        if summary:
            tracks.append(_track(key, [each.model for each in summary.leaderboard], outcomes, subjects))
    if memory := answers.get(True):
        tracks.append(_track(MEMORY, sorted({each.contestant for each in memory}), memory, subjects))
    if report.repair:
        tracks[0]["groups"] = list(map(one_line, report.repair.by_prompt_type))
    return tracks


def _track(
    key: str, labels: Sequence[str], outcomes: Sequence[Outcome], subjects: Subjects
) -> dict[str, Any]:
    models = {label: number for number, label in enumerate(labels)}
    rows = _sampled(sorted(grouped(outcomes, _row_of).items()))
    kept = [outcome for _, row in rows for outcome in row]
    texts = _Texts()
    transcripts = _transcripts(kept, texts)
    files = {
        (path, is_shared): texts.add(one_line(path.name if is_shared else str(path)))
        for path, is_shared in dict.fromkeys((each.path, each.is_shared) for each in kept)
    }

    def square(outcome: Outcome) -> dict[str, Any]:
        return {
            "model": models[outcome.contestant],
            "state": "passed" if outcome.passed else "failed" if outcome.completed else "error",
            "cause": texts.add(one_line(spoken(outcome.cause))),
            "group": texts.add(one_line(outcome.group)),
            "repeat": outcome.repeat,
            "file": files[outcome.path, outcome.is_shared],
            "line": outcome.line or None,
            "blocks": transcripts.get(id(outcome)),
            **({"flagged": True} if isinstance(outcome, RepairOutcome) and outcome.harness_flags else {}),
        }

    return {
        "key": key,
        "models": list(map(one_line, models)),
        "groups": sorted({one_line(each.group) for each in kept}),
        "rows": [
            {
                "name": one_line(name),
                "suite": one_line(suite),
                "task": one_line(row[0].task_id or ""),
                "about": one_line(subject.text),
                "results": list(map(square, row)),
            }
            for ((suite, name), row), subject in zip(rows, _subjects(rows, subjects), strict=True)
        ],
        "texts": list(texts.numbers),
        "leftOut": _left_out(len(outcomes), len(kept), len(transcripts)),
    }


def _sampled(rows: list[_Row]) -> list[_Row]:
    """Whole rows, evenly spaced, so that every model is seen on the same cases."""
    step = math.ceil(sum(len(row) for _, row in rows) / RESULTS_PER_TRACK) or 1
    room = RESULTS_PER_TRACK
    sampled: list[_Row] = []
    for key, row in rows[::step]:
        if len(row) <= room or not sampled:
            ordered = sorted(row, key=lambda outcome: (outcome.group, outcome.repeat))
            sampled.append((key, ordered[:room]))
            room -= len(sampled[-1][1])
    return sampled


def _subjects(rows: Sequence[_Row], subjects: Subjects) -> list[Subject]:
    firsts = [row[0] for _, row in rows]
    answers = [each for each in firsts if isinstance(each, ReviewOutcome)]
    of_case = {id(each): subjects.of_case(each.task_id, record) for each, record in reread(answers)}
    return [of_case.get(id(each)) or subjects.of_task(each.task_id or "") for each in firsts]


def _transcripts(outcomes: Sequence[Outcome], texts: _Texts) -> dict[int, _Packed]:
    """By the outcome's `id`. Failures and errors are what people open, so they have first claim."""
    packed: dict[int, _Packed] = {}
    for passed in (False, True):
        for outcome, stored in reread([outcome for outcome in outcomes if outcome.passed == passed]):
            if texts.size > TEXT_PER_TRACK:
                return packed
            with suppress(VulnmarkError):
                packed[id(outcome)] = texts.pack(_blocks(stored, outcome))
    return packed


def _blocks(stored: dict[str, Any], outcome: Outcome) -> Iterator[Block]:
    if isinstance(outcome, RepairOutcome):
        return attempt_blocks(stored, outcome)
    assert isinstance(outcome, ReviewOutcome)
    return answer_blocks(stored, outcome)


def _left_out(total: int, kept: int, readable: int) -> str:
    notes = []
    if kept < total:
        notes.append(f"To stay quick, this grid holds an even sample of {kept:,} of the {total:,} results.")
    if readable < kept:
        notes.append(f"The text of {counted(kept - readable, 'result')} is left out.")
    if notes:
        notes.append("Every figure counts all results. Report on fewer files to see the rest.")
    return " ".join(notes)


def _row_of(outcome: Outcome) -> tuple[str, str]:
    return outcome.group if isinstance(outcome, ReviewOutcome) else "", outcome.id


def _clipped(text: str) -> str:
    if (rest := len(text) - BLOCK_CHARACTERS) <= 0:
        return text
    return f"{text[:BLOCK_CHARACTERS]}\n[{rest:,} more characters are in the result file]"
