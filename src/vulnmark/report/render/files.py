"""Write a report as Markdown, CSV, a page or charts, and never over what it was made from."""

import csv
import io
import os
import re
from collections.abc import Callable, Iterable, Iterator, Sequence
from itertools import combinations
from pathlib import Path

from vulnmark.durable import write_atomically
from vulnmark.errors import UsageError, needs_extra
from vulnmark.models.names import is_baseline
from vulnmark.report.render.charts import charts
from vulnmark.report.render.leaderboards import ALSO_IN_DETAIL
from vulnmark.report.render.sections import LEGEND, sections
from vulnmark.report.render.tables import Section, Table, Value
from vulnmark.report.stats.rates import Cost, Rate
from vulnmark.report.stats.summary import Report
from vulnmark.report.wording import one_line

_INPUT_SUFFIXES = (".json", ".jsonl", ".yml", ".yaml")
_MARKUP = re.compile(r"[\\`*_\[\]|~#!]|\$(?!\d)")
_ENTITIES = str.maketrans({"&": "&amp;", "<": "&lt;", ">": "&gt;"})
# GitHub makes links of bare addresses and @names, escaped or not, unless something splits them.
_LINK_STARTS = re.compile(r"(?<=@)|(?<=:)(?=//)|(?<=www)(?=\.)", re.IGNORECASE)
_LIST_MARKER = re.compile(r"^(\d*)([-+.)])(?= )")
_LABELS = ("track", "table", "model", "baseline", "group", "measure")
_NUMBERS = ("value", "count", "total", "low", "high", "errors")
_FORMULA = re.compile(r"(^|;)(?=[\s\"]*[=+\-@])")
"""Where a cell could begin: some locales split a line at semicolons."""


def write_report(
    report: Report, html: Path | None = None, markdown: Path | None = None, csv: Path | None = None
) -> list[Path]:
    """Write the forms that are asked for, and return their paths."""
    forms: list[tuple[Path | None, Callable[[Report], str]]] = [
        (html, render_html),
        (markdown, render_markdown),
        (csv, render_csv),
    ]
    asked = [(path, render) for path, render in forms if path]
    _check_outputs([path for path, _ in asked], report.results.files)
    for path, content in [(path, render(report)) for path, render in asked]:
        write_atomically(path, content)
    return [path for path, _ in asked]


def write_charts(report: Report, folder: Path) -> list[Path]:
    """Write each chart that the results have data for, as SVG and as PNG, and return the paths."""
    with needs_extra("report", "Drawing charts"):
        from vulnmark.report.render.slides import as_png, as_svg
    drawn = charts(report)
    paths = [folder / f"{chart.key}.{form}" for chart in drawn for form in ("svg", "png")]
    _check_outputs(paths, report.results.files)
    for chart in drawn:
        write_atomically(folder / f"{chart.key}.svg", svg := as_svg(chart))
        write_atomically(folder / f"{chart.key}.png", as_png(svg))
    return paths


def render_html(report: Report, left_out: Sequence[str] = ()) -> str:
    with needs_extra("report", "The HTML report"):
        from vulnmark.report.render.page.page import render_page
    return render_page(report, left_out)


def _check_outputs(outputs: Sequence[Path], inputs: Sequence[Path]) -> None:
    for first, second in combinations(outputs, 2):
        if os.path.realpath(first) == os.path.realpath(second):
            raise UsageError(f"{first} is named for two outputs.")
    for output in filter(Path.exists, outputs):
        # The suffix catches `--html results/*.jsonl`, where the flag swallows the first result file.
        if output.suffix.lower() in _INPUT_SUFFIXES or any(output.samefile(path) for path in inputs):
            raise UsageError(f"Writing {output} would overwrite results or a suite. Choose another path.")
        if not output.is_file():
            raise UsageError(f"{output} is not a regular file. Name a file to write.")


def render_markdown(report: Report) -> str:
    laid_out = list(sections(report))
    blocks = ["# vulnmark report", LEGEND]
    blocks += [f"> **Warning:** {_escaped(warning)}" for warning in report.warnings]
    for section in laid_out:
        for board in section.leaderboards:
            blocks += [f"## {_escaped(board.table.title)}", "\n".join(_table(board.table))]
            sentences = [*board.notes, *board.conclusions, *board.beyond_memory]
            blocks.append("\n".join(f"- {_escaped(each)}" for each in sentences))
        blocks += map(_escaped, section.advice)
    for section in laid_out:
        blocks.append(f"## {section.title}")
        for table in section.tables:
            blocks += [f"### {table.title}", table.note, "\n".join(_table(table))]
    return "\n\n".join(filter(None, blocks)) + "\n"


def _table(table: Table) -> Iterator[str]:
    header = table.header()
    yield _row(map(_escaped, header))
    yield _row(
        ["---"] * (len(header) - len(table.columns)) + ["---" if table.prose else "---:"] * len(table.columns)
    )
    for row in table.rows:
        yield _row(map(_escaped, table.cells(row)))


def _row(cells: Iterable[str]) -> str:
    return f"| {' | '.join(cells)} |"


def _escaped(text: str) -> str:
    text = _MARKUP.sub(r"\\\g<0>", one_line(text).strip()).translate(_ENTITIES)
    return _LINK_STARTS.sub("&#8288;", _LIST_MARKER.sub(r"\1\\\2", text))


def render_csv(report: Report) -> str:
    output = io.StringIO()
    writer = csv.writer(output)
    writer.writerow(_LABELS + _NUMBERS)
    entries = [entry for track in report.results.entries.values() for entry in track.items()]
    baselines = {label for label, entry in entries if is_baseline(entry.contestant.model)}
    for section in sections(report):
        for table, model, group, measure, value in _measures(section):
            labels = [section.key, table, model, str(model in baselines).lower(), group, measure]
            writer.writerow(map(_inert, [*labels, *_numbers(value)]))
    writer.writerow(
        ["methods", "report", "", "false", "", "vulnmark", *_numbers(report.methods.vulnmark_version)]
    )
    return output.getvalue()


def _measures(section: Section) -> Iterator[tuple[str, str, str, str, Value]]:
    """Each value with its table, contestant, group and measure."""
    boards = [(board.table, board.name) for board in section.leaderboards]
    for table, name in [*boards, *((table, "") for table in section.tables)]:
        for row in table.rows:
            for column, value in zip(table.columns, row.values, strict=True):
                if table.key != "leaderboard" or column.title not in ALSO_IN_DETAIL:
                    yield table.key, row.model, row.group or name, column.title, value
    for board in section.leaderboards:
        for standing in (each for each in board.standings if each.unranked and not each.baseline):
            yield board.table.key, standing.model, board.name, "Unranked", standing.unranked
    for sentence in section.advice:
        yield "advice", "", "", "Advice", sentence


def _numbers(value: Value) -> list[float | str | None]:
    if isinstance(value, Rate):
        return [value.rate, value.count, value.total, value.low, value.high, value.errors]
    if isinstance(value, Cost):
        at_least = value.known_usd if value.unknown and value.known_usd else None
        return [value.total_usd, None, None, at_least, None, None]
    return [value, None, None, None, None, None]


def _inert(cell: float | str | None) -> float | str | None:
    """Put an apostrophe before whatever could start a formula, so that a spreadsheet shows it as text."""
    return _FORMULA.sub(r"\1'", one_line(cell)) if isinstance(cell, str) else cell
