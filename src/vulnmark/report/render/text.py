"""Text for a terminal: the whole report, and a comparison."""

import sys
from collections.abc import Iterator, Mapping, Sequence
from operator import attrgetter

import rich.table
from rich.console import Console
from rich.text import Text

from vulnmark.report import wording
from vulnmark.report.load.outcomes import Track, grouped
from vulnmark.report.render.leaderboards import ALSO_IN_DETAIL, NOT_MEASURED
from vulnmark.report.render.sections import LEGEND, sections
from vulnmark.report.render.tables import Leaderboard, Section, Table
from vulnmark.report.stats.changes import Change, RecallChange
from vulnmark.report.stats.rates import Rate
from vulnmark.report.stats.secure_code_bench import tally_lines
from vulnmark.report.stats.summary import Report

_MODELS_NAMED_IN_A_GRID = 5
_COMPARISONS_SHOWN = 45
_FLIPS_SHOWN = 50


def render_text(report: Report) -> str:
    """Leaderboards, then details and methods, then secure-code-bench's lines."""
    laid_out = list(sections(report))
    blocks: list[list[str]] = []
    for section in laid_out:
        for board in section.leaderboards:
            heading = [board.table.title, "=" * len(board.table.title)]
            blocks += [
                [*heading, *_leaderboard(board)],
                [*board.notes, *board.conclusions, *board.beyond_memory],
            ]
        blocks.append(section.advice)
    blocks.append([LEGEND, *(f"Warning: {warning}" for warning in report.warnings)])
    blocks += [list(_table(section, table)) for section in laid_out for table in section.tables]
    if report.review or not (report.repair or report.memory):
        blocks.append(list(tally_lines(report.tallies)))
    return _joined(blocks)


def render_changes(
    changes: Sequence[Change], recall: Sequence[RecallChange], sets: Mapping[Track, Mapping[str, list[str]]]
) -> str:
    header = ["Track", "Contestant", "Shared", "Old", "New", "Change", "Corrected p", "Finding"]
    header += ["Old cost", "New cost", "Change on shared"]
    blocks = [aligned(header, list(map(_change, changes)), left=2)] if changes else []
    blocks.append(
        [
            wording.one_line(f"Task set of the {side} {track} results: {', '.join(names) or 'none'}")
            for track, sides in sets.items()
            for side, names in sides.items()
        ]
    )
    rows = [
        [
            each.track,
            each.who,
            wording.whole(test.shared),
            wording.percent(test.old_rate),
            wording.percent(test.new_rate),
            wording.points(test.new_rate - test.old_rate),
            wording.probability(test.p_value),
        ]
        for each in changes
        if (test := each.not_recalled)
    ]
    if rows:
        blocks.append(["On the flaws that neither recalled", *aligned([*header[:6], "p"], rows, left=2)])
    rows = [[each.who, *map(_recalled, (each.old, each.new))] for each in recall]
    if rows:
        title = "Flaws recalled. This is no score, so it never fails a comparison."
        blocks.append([title, *aligned(["Model", "Old", "New"], rows, left=1)])
    blocks += [list(_flips(each)) for each in changes if each.flipped]
    return _joined(blocks)


def _recalled(rate: Rate | None) -> str:
    return wording.full_rate(rate) if rate and rate.total else NOT_MEASURED


def _change(change: Change) -> list[str]:
    old, new = change.old_rate, change.new_rate
    return [
        change.track,
        change.who,
        wording.whole(change.shared),
        wording.percent(old),
        wording.percent(new),
        wording.points(None if old is None or new is None else new - old),
        wording.probability(change.adjusted_p_value),
        change.direction or ("too little" if change.too_little else "cannot tell"),
        wording.cost(change.old_cost),
        wording.cost(change.new_cost),
        wording.dollars_more(change.cost_change_usd),
    ]


def _flips(change: Change) -> Iterator[str]:
    worse = sum(each.new < each.old for each in change.flipped)
    better = len(change.flipped) - worse
    yield f"{change.title}: {wording.counted(worse, 'case')} got worse, and {better:,} better"
    words = {0.0: "failed", 1.0: "passed"}
    rows = [
        [each.id, each.group, *(words.get(score, f"{score:.0%}") for score in (each.old, each.new))]
        for each in change.flipped[:_FLIPS_SHOWN]
    ]
    header = ["Case", "Suite"] if change.track == "review" else ["Task", "Prompt"]
    yield from aligned([*header, "Old", "New"], rows, left=2)
    if rest := len(change.flipped) - len(rows):
        yield f"--json lists the other {rest:,} too."


def _joined(blocks: Sequence[Sequence[str]]) -> str:
    return "\n\n".join("\n".join(map(wording.one_line, block)) for block in blocks if block)


def _leaderboard(board: Leaderboard) -> list[str]:
    """The main rate has a column for each of its parts."""
    contestant, rank, measure, *titles = board.table.header()
    rows = []
    for row, standing in zip(board.table.rows, board.standings, strict=True):
        model, place, _, *texts = board.table.cells(row)
        rate = standing.passed
        numbers = [
            wording.percent(rate.rate),
            wording.fraction(rate),
            wording.interval(rate),
            str(rate.errors),
        ]
        rest = [
            _short(value) if title in ALSO_IN_DETAIL and isinstance(value, Rate) else text
            for title, value, text in zip(titles, row.values[2:], texts, strict=True)
        ]
        rows.append([place, model, *numbers, *rest])
    return aligned([rank, contestant, measure, "Count", "95% interval", "Errors", *titles], rows, left=2)


def _short(rate: Rate) -> str:
    return f"{wording.percent(rate.rate)} ({wording.fraction(rate)})" if rate.total else "n/a"


def _table(section: Section, table: Table) -> Iterator[str]:
    title = f"{section.title}: {table.title[0].lower()}{table.title[1:]}"
    yield from (title, "-" * len(title))
    if table.dense:
        yield from _grid(table)
        return
    rows, note = table.rows, table.note
    if table.key.startswith("comparisons") and len(rows) > _COMPARISONS_SHOWN:
        rows = [rivals[0] for rivals in grouped(rows, attrgetter("model")).values()]
        note = f"{note} Neighbours only; the other formats have every pair.".lstrip()
    left = len(table.header()) - (0 if table.prose else len(table.columns))
    yield from aligned(table.header(), [table.cells(row) for row in rows], left)
    yield from filter(None, [note])


def _grid(table: Table) -> Iterator[str]:
    models, grid = table.pivoted()
    numbered = len(models) > _MODELS_NAMED_IN_A_GRID
    header = [f"[{number}]" for number in range(1, len(models) + 1)] if numbered else models
    rows = [[group, *(_brief(values.get(model)) for model in models)] for group, values in grid.items()]
    yield from aligned([table.group_title, *header], rows, left=1)
    if numbered:
        yield from (f"{key} {model}" for key, model in zip(header, models, strict=True))
    if isinstance(table.rows[0].values[0], Rate):
        yield f"Solved/completed; the other formats add intervals. {table.note}".rstrip()


def _brief(value: Rate | str | None) -> str:
    if isinstance(value, Rate):
        return wording.fraction(value) + (f" +{value.errors} err" if value.errors else "")
    return value or "-"


def aligned(header: Sequence[str], rows: Sequence[Sequence[str]], left: int) -> list[str]:
    """A table's lines, never folded or cut. The first `left` columns go left, and the rest right."""
    table = rich.table.Table(box=None, pad_edge=False)
    for index, title in enumerate(header):
        table.add_column(Text(wording.one_line(title)), justify="left" if index < left else "right")
    for row in rows:
        table.add_row(*(Text(wording.one_line(cell)) for cell in row))
    lines = Console(width=sys.maxsize).render_lines(table, pad=False)
    return ["".join(part.text for part in line).rstrip() for line in lines]
