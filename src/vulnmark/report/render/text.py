"""The report for a terminal: leaderboards, then details, then secure-code-bench's lines."""

import textwrap
from collections.abc import Iterator, Sequence
from dataclasses import replace
from itertools import zip_longest
from operator import attrgetter

from rich.cells import cell_len

from vulnmark.report import wording
from vulnmark.report.load.outcomes import grouped
from vulnmark.report.render.sections import LEGEND, sections
from vulnmark.report.render.tables import Section, Table
from vulnmark.report.stats.rates import Rate
from vulnmark.report.stats.summary import Report
from vulnmark.report.stats.tallies import tally_lines

_MODELS_NAMED_IN_A_GRID = 5
_COMPARISONS_SHOWN = 45
_HEADER_WIDTH = 13


def render_text(report: Report) -> str:
    laid_out = sections(report)
    blocks = [list(_leaderboard(section, section.leaderboard)) for section in laid_out if section.leaderboard]
    blocks.append([LEGEND, *(f"Warning: {warning}" for warning in report.warnings)])
    blocks += [list(_table(section, table)) for section in laid_out for table in section.tables]
    if report.review or not report.repair:
        blocks.append(list(tally_lines(report.tallies)))
    return "\n\n".join("\n".join(map(wording.one_line, block)) for block in blocks)


def _leaderboard(section: Section, table: Table) -> Iterator[str]:
    yield from (table.title, "=" * len(table.title))
    rows = []
    for row in table.rows:
        model, rank, _, cost = table.cells(row)
        rate = row.values[1]
        assert isinstance(rate, Rate)
        numbers = [
            wording.percent(rate.rate),
            wording.fraction(rate),
            wording.interval(rate),
            str(rate.errors),
        ]
        rows.append([rank, model, *numbers, cost])
    header = ["Rank", "Model", table.columns[1].title, "Count", "95% interval", "Errors", "Cost"]
    yield from _aligned(header, rows, left=2)
    if section.verdicts:
        yield from ("", *section.verdicts)


def _table(section: Section, table: Table) -> Iterator[str]:
    title = f"{section.title}: {table.title[0].lower()}{table.title[1:]}"
    yield from (title, "-" * len(title))
    if table.dense:
        yield from _grid(table)
    else:
        yield from _listing(_nearest_rivals(table) if table.key == "comparisons" else table)


def _nearest_rivals(table: Table) -> Table:
    if len(table.rows) <= _COMPARISONS_SHOWN:
        return table
    rows = [rivals[0] for rivals in grouped(table.rows, attrgetter("model")).values()]
    return replace(table, rows=rows, note=f"{table.note} Neighbours only; the other formats have every pair.")


def _listing(table: Table) -> Iterator[str]:
    rows = [table.cells(row) for row in table.rows]
    labels = len(rows[0]) - len(table.columns)
    rates = [labels + index for index, value in enumerate(table.rows[0].values) if isinstance(value, Rate)]
    for index in rates:
        width = max(len(row[index]) - row[index].index(" ") for row in rows)
        for row in rows:
            percent, _, evidence = row[index].partition(" ")
            row[index] = f"{percent} {evidence:<{width - 1}}"
    yield from _aligned(table.header(), rows, labels, flush=rates)
    if table.note:
        yield table.note


def _grid(table: Table) -> Iterator[str]:
    models, grid = table.pivoted()
    numbered = len(models) > _MODELS_NAMED_IN_A_GRID
    header = [f"[{number}]" for number in range(1, len(models) + 1)] if numbered else models
    rows = [[group, *(_brief(values.get(model)) for model in models)] for group, values in grid.items()]
    yield from _aligned([table.group_title, *header], rows, left=1, wrap=False)
    if numbered:
        yield from (f"{key} {model}" for key, model in zip(header, models, strict=True))
    if isinstance(table.rows[0].values[0], Rate):
        yield f"Solved/completed; the other formats add intervals. {table.note}".rstrip()


def _brief(value: Rate | str | None) -> str:
    if isinstance(value, Rate):
        return wording.fraction(value) + (f" +{value.errors} err" if value.errors else "")
    return value or "-"


def _aligned(
    header: Sequence[str],
    rows: Sequence[Sequence[str]],
    left: int,
    flush: Sequence[int] = (),
    wrap: bool = True,
) -> Iterator[str]:
    """The first `left` columns go left, as do the titles of those in `flush`. The rest go right."""
    columns = [[wording.one_line(cell) for cell in column] for column in zip(header, *rows, strict=True)]
    titles = [
        textwrap.wrap(title, max(_HEADER_WIDTH, *map(cell_len, cells)), break_long_words=False)
        if wrap
        else [title]
        for title, *cells in columns
    ]
    head = list(zip_longest(*(title[::-1] for title in titles), fillvalue=""))[::-1]
    lines = [*head, *zip(*(column[1:] for column in columns), strict=True)]
    widths = [max(map(cell_len, column)) for column in zip(*lines, strict=True)]
    for number, line in enumerate(lines):
        cells = []
        for index, (cell, width) in enumerate(zip(line, widths, strict=True)):
            padding = " " * (width - cell_len(cell))
            goes_left = index < left or (number < len(head) and index in flush)
            cells.append(cell + padding if goes_left else padding + cell)
        yield "  ".join(cells).rstrip()
