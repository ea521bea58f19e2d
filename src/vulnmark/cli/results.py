"""The commands that read results."""

from datetime import date
from pathlib import Path
from typing import Annotated

from cyclopts import Parameter

from vulnmark.api.results import make_charts, make_report
from vulnmark.cli.console import say, warn
from vulnmark.report.wording import one_line


def report(
    *results: Path,
    json: bool = False,
    html: Path | None = None,
    markdown: Path | None = None,
    csv: Path | None = None,
    cutoff: date | None = None,
    tasks_dir: Path | None = None,
) -> None:
    """Summarise results of either track: which model, how sure, at what cost, and why it failed.

    Examples of use:

    ```
    vulnmark report results --html report.html
    vulnmark report results/basic.jsonl old-results --json
    vulnmark report results --cutoff 2025-01-31 --markdown report.md --csv report.csv
    ```

    Args:
        results: Files and folders from vulnmark, secure-code-bench or CVE-Bench. Default: `results`.
        json: Print JSON in place of text.
        html: Also write one interactive page that works offline. Needs the `report` extra.
        markdown: Also write the tables as Markdown.
        csv: Also write the tables as CSV, with one number to a row.
        cutoff: Split rates at this date of publication (YYYY-MM-DD), such as a training cut-off.
        tasks_dir: Tasks that supply a missing CWE or severity. Default: `tasks`, then those bundled.
    """
    made = make_report(
        results or "results", html=html, markdown=markdown, csv=csv, cutoff=cutoff, tasks_dir=tasks_dir
    )
    say(made.json() if json else made.text())
    for warning in made.warnings if json else ():
        warn(f"Warning: {one_line(warning)}")
    for path in made.written:
        (warn if json else say)(f"Wrote {path}")


def charts(
    *results: Path,
    results_dir: Path | None = None,
    output: Annotated[Path, Parameter(name=["--output", "-o"])] = Path("docs/images/charts"),
    tasks_dir: Path | None = None,
) -> None:
    """Write the report's charts as SVG files, with no browser. Needs the `report` extra.

    Example: `vulnmark charts results -o charts`

    Args:
        results: Result files and folders, as for `report`. Default: `results`.
        results_dir: A folder of results, named as the repair commands name it.
        output: The folder to write to.
        tasks_dir: Tasks that supply a missing CWE. Default: `tasks`, then those bundled.
    """
    made = make_charts(
        [*results, *filter(None, [results_dir])] or "results", output=output, tasks_dir=tasks_dir
    )
    for warning in made.warnings:
        warn(f"Warning: {one_line(warning)}")
    for path in made.written:
        say(f"Wrote {path}")
