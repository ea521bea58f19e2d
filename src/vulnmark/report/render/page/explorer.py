"""The data behind the page's grid of results, cut to a size that a browser handles well."""

import math
from collections.abc import Sequence
from dataclasses import dataclass, field
from typing import Any

from vulnmark.limits import MIB
from vulnmark.report.load.outcomes import Outcome, RepairOutcome, ReviewOutcome, grouped
from vulnmark.report.render.page.transcripts import Block, read_transcripts
from vulnmark.report.stats.summary import Report
from vulnmark.report.stats.track import TrackSummary
from vulnmark.report.wording import counted, one_line, spoken

RESULTS_PER_TRACK = 10_000
TEXT_PER_TRACK = 24 * MIB
BLOCK_CHARACTERS = 60_000

_BLOCK_OVERHEAD = 24

_Row = tuple[tuple[str, str], list[Outcome]]
_Packed = list[tuple[int, int, int]]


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

    def pack(self, blocks: Sequence[Block]) -> _Packed:
        self.size += _BLOCK_OVERHEAD * len(blocks)
        return [
            (self.add(block.kind), self.add(one_line(block.title)), self.add(_clipped(block.text)))
            for block in blocks
            if block.text or block.kind == "heading"
        ]


def explorer_data(report: Report) -> list[dict[str, Any]]:
    tracks: list[tuple[str, TrackSummary | None, Sequence[Outcome]]] = [
        ("repair", report.repair, report.results.repair),
        ("review", report.review, report.results.review),
    ]
    return [_track(key, summary, outcomes) for key, summary, outcomes in tracks if summary]


def _track(key: str, summary: TrackSummary, outcomes: Sequence[Outcome]) -> dict[str, Any]:
    models = {standing.model: number for number, standing in enumerate(summary.leaderboard)}
    rows = _sampled(sorted(grouped(outcomes, _row_of).items()))
    kept = [outcome for _, row in rows for outcome in row]
    texts = _Texts()
    transcripts = _transcripts(kept, texts)
    entries = [
        {
            "model": models[outcome.model],
            "state": "passed" if outcome.passed else "failed" if outcome.completed else "error",
            "cause": texts.add(one_line(spoken(outcome.cause))),
            "group": texts.add(one_line(_group_of(outcome))),
            "repeat": outcome.repeat,
            "file": texts.add(one_line(str(outcome.path))),
            "line": outcome.line if isinstance(outcome, ReviewOutcome) else None,
            "blocks": transcripts.get(id(outcome)),
        }
        for outcome in kept
    ]
    remaining = iter(entries)
    return {
        "key": key,
        "models": list(map(one_line, models)),
        "rows": [
            {
                "name": one_line(name),
                "about": one_line(_about(row[0])),
                "results": [next(remaining) for _ in row],
            }
            for (_, name), row in rows
        ],
        "texts": list(texts.numbers),
        "leftOut": _left_out(len(outcomes), len(kept), len(transcripts)),
    }


def _sampled(rows: list[_Row]) -> list[_Row]:
    """Whole rows, evenly spaced, so that every model is seen on the same cases."""
    step = math.ceil(sum(len(row) for _, row in rows) / RESULTS_PER_TRACK)
    room = RESULTS_PER_TRACK
    sampled: list[_Row] = []
    for key, row in rows[::step]:
        if len(row) <= room or not sampled:
            ordered = sorted(row, key=lambda outcome: (_group_of(outcome), outcome.repeat))
            sampled.append((key, ordered[:room]))
            room -= len(sampled[-1][1])
    return sampled


def _transcripts(outcomes: Sequence[Outcome], texts: _Texts) -> dict[int, _Packed]:
    """By the outcome's `id`. Failures and errors are what people open, so they have first claim."""
    packed: dict[int, _Packed] = {}
    for passed in (False, True):
        wanted = [outcome for outcome in outcomes if outcome.passed == passed]
        for outcome, blocks in read_transcripts(wanted):
            if texts.size > TEXT_PER_TRACK:
                return packed
            packed[id(outcome)] = texts.pack(blocks)
    return packed


def _left_out(total: int, kept: int, readable: int) -> str:
    notes = []
    if kept < total:
        notes.append(f"To stay quick, this grid holds an even sample of {kept:,} of the {total:,} results.")
    if readable < kept:
        notes.append(f"The text of {counted(kept - readable, 'result')} is left out.")
    if notes:
        notes.append("Every figure above counts all results. Report on fewer files to see the rest.")
    return " ".join(notes)


def _row_of(outcome: Outcome) -> tuple[str, str]:
    return (outcome.suite, outcome.case_id) if isinstance(outcome, ReviewOutcome) else ("", outcome.cluster)


def _group_of(outcome: Outcome) -> str:
    return outcome.prompt_type if isinstance(outcome, RepairOutcome) else outcome.question[0]


def _about(outcome: Outcome) -> str:
    if isinstance(outcome, RepairOutcome):
        return " · ".join(filter(None, [outcome.package, *outcome.cwe]))
    return _group_of(outcome)


def _clipped(text: str) -> str:
    rest = len(text) - BLOCK_CHARACTERS
    return (
        text if rest <= 0 else f"{text[:BLOCK_CHARACTERS]}\n[{rest:,} more characters are in the result file]"
    )
