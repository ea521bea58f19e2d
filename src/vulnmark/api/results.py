"""The calls that return results, or report on them."""

import gc
from collections.abc import Iterable, Iterator, Mapping, Sequence
from contextlib import contextmanager
from dataclasses import dataclass, field, fields, replace
from datetime import date
from functools import partial
from pathlib import Path
from typing import Literal, Unpack

from vulnmark.api.review import ReviewKeywords, run_suites
from vulnmark.errors import VulnmarkError
from vulnmark.files import StrPath
from vulnmark.models.messages import Model
from vulnmark.report.load import loading
from vulnmark.report.load.outcomes import Outcome
from vulnmark.report.render.files import write_charts, write_report
from vulnmark.report.render.text import render_text
from vulnmark.report.stats.summary import Report, build_report, render_json
from vulnmark.runs.options import day_of, path_or_none
from vulnmark.runs.progress import LOG_ONLY, Progress


@dataclass(frozen=True, kw_only=True)
class Result:
    """One answer to a review case, or one repair attempt."""

    track: Literal["review", "repair"]
    model: str
    id: str
    """The case or the task."""
    group: str
    """The suite's name, or the prompt type."""
    repeat: int
    status: str
    """`completed`, or the kind of error."""
    passed: bool | None
    """None for an error, which belongs in no rate."""
    cause: str
    """`passed`, the status of an error, or why the model failed."""
    cost_usd: float | None
    """None is unknown. The judge's cost is not in it."""
    path: Path
    """The file that holds the whole record."""


def load_results(paths: StrPath | Iterable[StrPath]) -> list[Result]:
    """Read result files and folders of either track. A result that is given twice comes once."""
    found = loading.load_results(paths)
    for warning in found.warnings:
        LOG_ONLY.notice(warning)
    return [*map(partial(_result, "review"), found.review), *map(partial(_result, "repair"), found.repair)]


def _result(track: Literal["review", "repair"], outcome: Outcome) -> Result:
    same = {each.name: getattr(outcome, each.name) for each in fields(Result) if each.name != "track"}
    return replace(Result(track=track, **same), passed=outcome.passed if outcome.completed else None)


@dataclass(frozen=True)
class MadeReport:
    written: list[Path]
    warnings: list[str]
    _computed: Report = field(repr=False)

    def text(self) -> str:
        """What `vulnmark report` prints."""
        return render_text(self._computed)

    def json(self) -> str:
        """What `vulnmark report --json` prints."""
        return render_json(self._computed)


def make_report(
    results: StrPath | Iterable[StrPath] = "results",
    *,
    html: StrPath | None = None,
    markdown: StrPath | None = None,
    csv: StrPath | None = None,
    cutoff: date | str | None = None,
    tasks_dir: StrPath | None = None,
) -> MadeReport:
    """Do what `vulnmark report` does."""
    with _without_collector():
        report = build_report(
            loading.load_results(results, path_or_none(tasks_dir)), day_of("cutoff", cutoff)
        )
        written = write_report(report, *map(path_or_none, (html, markdown, csv)))
    return MadeReport(written, report.warnings, report)


def make_charts(
    results: StrPath | Iterable[StrPath] = "results",
    *,
    output: StrPath = "docs/images/charts",
    tasks_dir: StrPath | None = None,
) -> MadeReport:
    """Do what `vulnmark charts` does."""
    report = build_report(loading.load_results(results, path_or_none(tasks_dir)))
    if written := write_charts(report, Path(output)):
        return MadeReport(written, report.warnings, report)
    raise VulnmarkError("Nothing to draw: no result is completed.")


@contextmanager
def _without_collector() -> Iterator[None]:
    """Outcomes hold no cycles, so collecting would only rescan them, which is slow when they are many."""
    was_enabled = gc.isenabled()
    gc.disable()
    try:
        yield
    finally:
        if was_enabled:
            gc.enable()


async def run_suite(
    suite: StrPath,
    models: str | Sequence[str] = (),
    *,
    own_models: Mapping[str, Model] | None = None,
    output: StrPath | None = None,
    progress: Progress = LOG_ONLY,
    **keywords: Unpack[ReviewKeywords],
) -> list[Result]:
    """`run_suites` for one suite. Returns all that the result file then holds."""
    outputs = [output] if output else []
    ran = await run_suites(
        suite, models, own_models=own_models, outputs=outputs, progress=progress, **keywords
    )
    tallies = ran.suites[0].tallies.values()
    if left := sum(tally.not_started for tally in tallies):
        progress.notice(f"Stopped at max_cost with {left} to do. Call again to resume.")
    return load_results(ran.suites[0].output) if any(tally.statuses for tally in tallies) else []
