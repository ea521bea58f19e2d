"""The one screen in which `demo` and `eval` end."""

from collections import Counter
from collections.abc import Iterable, Sequence

from vulnmark.api.results import MadeReport
from vulnmark.cli.console import say, warn
from vulnmark.cli.summaries import error_lines
from vulnmark.report import wording
from vulnmark.report.render.summary import LINES, wrapped
from vulnmark.runs.tally import Tally


def show_ending(
    report: MadeReport | None,
    tallies: Iterable[tuple[str, str, Tally]],
    closing: Sequence[str],
    failures: Sequence[str],
) -> int:
    """Returns the exit code. `tallies` are (work, contestant, tally). What has no bound goes above."""
    errors = _show_errors(tallies)
    if len(failures) > 1:
        for failure in failures:
            warn(failure)
        failures = [f"This run failed, for the {len(failures)} reasons above the summary."]
    closing = [*errors, *closing]
    room = LINES - len(closing) - sum(len(wrapped(each)) for each in failures) - 2
    summary = [report.summary(room), ""] if report else []
    say("\n".join(["", *summary, *closing]))
    for failure in failures:
        warn(failure)
    return int(bool(failures))


def page_lines(report: MadeReport | None) -> list[str]:
    return [f"Open the page: {page.absolute().as_uri()}" for page in report.written] if report else []


def _show_errors(tallies: Iterable[tuple[str, str, Tally]]) -> list[str]:
    """Returns what the summary says of them."""
    statuses: Counter[str] = Counter()
    for work, label, tally in tallies:
        if tally.errors:
            warn("\n".join([f"{label} on {work}:", *error_lines(tally)]))
            statuses.update({status: tally.statuses[status] for status in tally.first_errors})
    kinds = wording.listed([f"{count:,} {status}" for status, count in statuses.most_common()])
    return wrapped(f"Errors, which count in no rate: {kinds}. Their causes are above.") if statuses else []
