"""Write a report to files, and never over what it was made from."""

import os
from collections.abc import Sequence
from itertools import combinations
from pathlib import Path

from vulnmark.durable import write_atomically
from vulnmark.errors import UsageError, needs_extra
from vulnmark.report.render.markdown import render_markdown
from vulnmark.report.render.spreadsheet import render_csv
from vulnmark.report.stats.summary import Report

_INPUT_SUFFIXES = (".json", ".jsonl", ".yml", ".yaml")


def write_report(
    report: Report, html: Path | None = None, markdown: Path | None = None, csv: Path | None = None
) -> list[Path]:
    """Write the forms that are asked for, and return their paths."""
    forms = [(html, _render_page), (markdown, render_markdown), (csv, render_csv)]
    asked = [(path, render) for path, render in forms if path]
    _check_outputs([path for path, _ in asked], report.results.files)
    for path, content in [(path, render(report)) for path, render in asked]:
        write_atomically(path, content)
    return [path for path, _ in asked]


def write_charts(report: Report, folder: Path) -> list[Path]:
    """Write an SVG file for each chart that the results have data for, and return their paths."""
    with needs_extra("report", "Drawing charts"):
        from vulnmark.report.render.page.charts import figures
    drawn = {folder / f"{figure.key}.svg": figure for figure in figures(report)}
    _check_outputs(list(drawn), report.results.files)
    for path, figure in drawn.items():
        write_atomically(path, figure.svg())
    return list(drawn)


def _render_page(report: Report) -> str:
    with needs_extra("report", "The HTML report"):
        from vulnmark.report.render.page.page import render_page
    return render_page(report)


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
