"""The report as CSV, with one number to a row."""

import csv
import io
import re

from vulnmark.models.names import is_baseline
from vulnmark.report.render.sections import sections
from vulnmark.report.render.tables import Value
from vulnmark.report.stats.rates import Cost, Rate
from vulnmark.report.stats.summary import Report
from vulnmark.report.wording import one_line

_LABELS = ("track", "table", "model", "baseline", "group", "measure")
_NUMBERS = ("value", "count", "total", "low", "high", "errors")
_FORMULA = re.compile(r"(^|;)(?=[\s\"]*[=+\-@])")
"""Where a cell could begin: some locales split a line at semicolons."""


def render_csv(report: Report) -> str:
    output = io.StringIO()
    writer = csv.writer(output)
    writer.writerow(_LABELS + _NUMBERS)
    for section in sections(report):
        for table in section.all_tables():
            for row in table.rows:
                labels = [section.key, table.key, row.model, str(is_baseline(row.model)).lower(), row.group]
                for column, value in zip(table.columns, row.values, strict=True):
                    writer.writerow(map(_inert, [*labels, column.title, *_numbers(value)]))
    return output.getvalue()


def _numbers(value: Value) -> list[float | str | None]:
    if isinstance(value, Rate):
        return [value.rate, value.count, value.total, value.low, value.high, value.errors]
    if isinstance(value, Cost):
        at_least = value.known_usd if value.unknown and value.known_usd else None
        return [value.total_usd, None, None, at_least, None, None]
    return [value, None, None, None, None, None]


def _inert(cell: float | str | None) -> float | str | None:
    """A spreadsheet shows what follows an apostrophe as text."""
    return _FORMULA.sub(r"\1'", one_line(cell)) if isinstance(cell, str) else cell
