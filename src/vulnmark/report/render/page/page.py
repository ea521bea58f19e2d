"""The report as one HTML file that works offline, with a grid of results cut to what a browser handles."""

import base64
import hashlib
import json
import math
from collections.abc import Sequence
from contextlib import suppress
from dataclasses import dataclass, field
from functools import cache
from importlib.metadata import version
from importlib.resources import files
from typing import Any

import jinja2
import vl_convert

from vulnmark.durable import write_atomically
from vulnmark.errors import VulnmarkError
from vulnmark.limits import MIB
from vulnmark.report import wording
from vulnmark.report.load.outcomes import MEMORY, Outcome, RepairOutcome, ReviewOutcome, grouped
from vulnmark.report.render.page.charts import figures
from vulnmark.report.render.page.findings import unverified_findings
from vulnmark.report.render.page.transcripts import Block, read_transcripts
from vulnmark.report.render.sections import LEGEND, UNVERIFIED, sections
from vulnmark.report.stats.rates import Rate
from vulnmark.report.stats.summary import Report
from vulnmark.report.wording import counted, one_line, spoken
from vulnmark.sandbox.local import cache_folder
from vulnmark.version import __version__

_SCRIPTS = ("dom.js", "transcript.js", "grid.js", "page.js")
RESULTS_PER_TRACK = 10_000
TEXT_PER_TRACK = 24 * MIB
BLOCK_CHARACTERS = 60_000

_BLOCK_OVERHEAD = 24

_Row = tuple[tuple[str, str], list[Outcome]]
_Packed = list[tuple[int, int, int]]


def render_page(report: Report, left_out: Sequence[str] = ()) -> str:
    """`left_out` says what shared results lack."""
    drawn = figures(report)
    data = {"charts": {figure.key: figure.spec() for figure in drawn}, "tracks": explorer_data(report)}
    scripts = [_vega(), "\n".join(map(_asset, _SCRIPTS))]
    standings = [each for track in (report.review, report.repair) if track for each in track.leaderboard]
    models = [each.model for each in sorted(standings, key=lambda each: each.baseline)]
    environment = jinja2.Environment(
        autoescape=True, undefined=jinja2.StrictUndefined, trim_blocks=True, lstrip_blocks=True
    )
    environment.filters["line"] = wording.one_line
    environment.tests["rate"] = lambda value: isinstance(value, Rate)
    return environment.from_string(_asset("page.html"), {"wording": wording}).render(
        report=report,
        sections=list(sections(report)),
        figures=drawn,
        models=list(dict.fromkeys([*models, *(report.memory.recall if report.memory else ())])),
        unverified=unverified_findings(report.results.review),
        unverified_advice=UNVERIFIED,
        legend=LEGEND,
        left_out=left_out,
        version=__version__,
        style=_asset("page.css"),
        scripts=scripts,
        script_hashes=" ".join(map(_policy_hash, scripts)),
        # With no "<" in it, nothing in the data can close or disturb its script element.
        data=json.dumps(data, separators=(",", ":")).replace("<", "\\u003c"),
    )


@cache
def _vega() -> str:
    """The chart library. Bundling takes seconds, so it is cached, after a line with its hash."""
    path = cache_folder() / f"vega-{version('vl-convert-python')}.js"
    with suppress(OSError, ValueError):
        digest, script = path.read_bytes().decode().split("\n", 1)
        if digest == _policy_hash(script):
            return script
    script = vl_convert.javascript_bundle("window.vegaEmbed = vegaEmbed;")
    with suppress(OSError, VulnmarkError):
        write_atomically(path, f"{_policy_hash(script)}\n{script}")
    return script


def _asset(name: str) -> str:
    return (files(__package__) / "assets" / name).read_text(encoding="utf-8")


def _policy_hash(script: str) -> str:
    return f"'sha256-{base64.b64encode(hashlib.sha256(script.encode()).digest()).decode()}'"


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
    """For each track, the grid's rows and the text behind each square."""
    answers = grouped(report.results.review, lambda each: each.scope == MEMORY)
    tracks = []
    if report.repair:
        tracks.append(
            _track("repair", [each.model for each in report.repair.leaderboard], report.results.repair)
        )
    if report.review:
        tracks.append(
            _track("review", [each.model for each in report.review.leaderboard], answers.get(False, []))
        )
    if memory := answers.get(True):
        tracks.append(_track(MEMORY, sorted({each.contestant for each in memory}), memory))
    return tracks


def _track(key: str, labels: Sequence[str], outcomes: Sequence[Outcome]) -> dict[str, Any]:
    models = {label: number for number, label in enumerate(labels)}
    rows = _sampled(sorted(grouped(outcomes, _row_of).items()))
    kept = [outcome for _, row in rows for outcome in row]
    texts = _Texts()
    transcripts = _transcripts(kept, texts)

    def square(outcome: Outcome) -> dict[str, Any]:
        return {
            "model": models[outcome.contestant],
            "state": "passed" if outcome.passed else "failed" if outcome.completed else "error",
            "cause": texts.add(one_line(spoken(outcome.cause))),
            "group": texts.add(one_line(outcome.group)),
            "repeat": outcome.repeat,
            "file": texts.add(one_line(outcome.path.name if outcome.is_shared else str(outcome.path))),
            "line": outcome.line or None,
            "blocks": transcripts.get(id(outcome)),
            **({"flagged": True} if isinstance(outcome, RepairOutcome) and outcome.harness_flags else {}),
        }

    return {
        "key": key,
        "models": list(map(one_line, models)),
        "rows": [
            {"name": one_line(name), "about": one_line(_about(row[0])), "results": list(map(square, row))}
            for (_, name), row in rows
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
    return (outcome.group, outcome.id) if isinstance(outcome, ReviewOutcome) else ("", outcome.cluster)


def _about(outcome: Outcome) -> str:
    if isinstance(outcome, RepairOutcome):
        return " · ".join(filter(None, [outcome.package, *outcome.cwe]))
    return outcome.group


def _clipped(text: str) -> str:
    rest = len(text) - BLOCK_CHARACTERS
    return text[:BLOCK_CHARACTERS] + f"\n[{rest:,} more characters are in the result file]" * (rest > 0)
