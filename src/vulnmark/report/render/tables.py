"""The report's numbers as titled tables, which the text, Markdown, CSV and the page all show."""

from collections.abc import Callable, Iterable, Iterator, Mapping, Sequence
from dataclasses import dataclass
from datetime import date
from functools import partial
from operator import attrgetter
from typing import Any

from vulnmark.report import wording
from vulnmark.report.load.outcomes import UNKNOWN, commonest, grouped
from vulnmark.report.stats.rates import Cost, Rate, cost_of
from vulnmark.report.stats.repair_summary import RepairSummary
from vulnmark.report.stats.review_summary import PAIR_OUTCOMES, ReviewSummary
from vulnmark.report.stats.summary import QUADRANTS, FoundAgainstFixed, Report
from vulnmark.report.stats.track import Breakdown, TrackSummary
from vulnmark.review.suite.format import DIMENSIONS

Value = Rate | Cost | float | str | None
LEGEND = "Each rate comes with its count, its 95% interval and any errors. Errors never enter a rate."


@dataclass(frozen=True)
class Column:
    title: str
    spell: Callable[[Any], str] = wording.whole

    def text(self, value: Value) -> str:
        if isinstance(value, Rate):
            return wording.full_rate(value)
        return value if isinstance(value, str) else self.spell(value)


_CORRECTED_P = Column("Corrected p", wording.probability)


@dataclass(frozen=True)
class Row:
    model: str
    values: Sequence[Value]
    group: str = ""


@dataclass(frozen=True)
class Table:
    key: str
    title: str
    columns: Sequence[Column]
    rows: Sequence[Row]
    note: str = ""
    group_title: str = ""
    """What `Row.group` holds, if the rows have one."""
    dense: bool = False
    """The groups are many, so a terminal shows only a grid of each row's first value."""
    group_order: Sequence[str] = ()

    def header(self) -> list[str]:
        return [*self._labels("Model", self.group_title), *(column.title for column in self.columns)]

    def cells(self, row: Row) -> list[str]:
        texts = (column.text(value) for column, value in zip(self.columns, row.values, strict=True))
        return [*self._labels(row.model, row.group), *texts]

    def pivoted(self) -> tuple[list[str], dict[str, dict[str, Any]]]:
        """The models, and the first value of each row by group and model."""
        grid: dict[str, dict[str, Any]] = {group: {} for group in self.group_order}
        for row in self.rows:
            grid.setdefault(row.group, {})[row.model] = row.values[0]
        return list(dict.fromkeys(row.model for row in self.rows)), grid

    def _labels(self, model: str, group: str) -> list[str]:
        return [model, group] if self.group_title else [model]


@dataclass(frozen=True)
class Section:
    key: str
    title: str
    leaderboard: Table | None
    conclusions: list[str]
    """Plain sentences on how each model stands against those below it."""
    tables: list[Table]

    def all_tables(self) -> list[Table]:
        return [self.leaderboard, *self.tables] if self.leaderboard else self.tables


def sections(report: Report) -> Iterator[Section]:
    if review := report.review:
        yield _track("review", "Pass rate", review, _review_tables(report, review), report.cutoff)
    if repair := report.repair:
        yield _track("repair", "Solve rate", repair, _repair_tables(repair), report.cutoff)
    if report.found_against_fixed:
        yield Section("both", "Both tracks", None, [], list(_found_tables(report.found_against_fixed)))


def _track(key: str, measure: str, track: TrackSummary, own: Iterable[Table], cutoff: date | None) -> Section:
    note = f"Before is published on or before {cutoff}."
    tables = [
        *own,
        _breakdown(
            track, "by_cutoff", "Before and after the cut-off", "Published", track.by_cutoff, measure, note
        ),
        _repeats(track),
        _counts("failures", "Why models failed", track.failures),
        _counts("errors", "Errors", track.errors, "These say nothing about a model, and enter no rate."),
        _comparisons(track),
    ]
    return Section(
        key=key,
        title=key.capitalize(),
        leaderboard=_leaderboard(f"{key.capitalize()} leaderboard", measure, track),
        conclusions=list(_conclusions(track)),
        tables=[table for table in tables if table.rows],
    )


def _conclusions(track: TrackSummary) -> Iterator[str]:
    """Each model against the next one down and, if it does not beat that, the first that it does beat."""
    measured = {each.model for each in track.leaderboard if each.passed.total}
    compared = (each for each in track.comparisons if each.first in measured and each.second in measured)
    for model, rivals in grouped(compared, attrgetter("first")).items():
        beaten = [each.sentence for each in rivals if each.better == model]
        yield from dict.fromkeys([rivals[0].sentence, *beaten[:1]])


def _leaderboard(title: str, measure: str, track: TrackSummary) -> Table:
    rows = [
        Row(each.model, ["baseline" if each.baseline else each.rank, each.passed, each.cost])
        for each in track.leaderboard
    ]
    return Table("leaderboard", title, [Column("Rank"), Column(measure), Column("Cost", wording.cost)], rows)


def _breakdown(
    track: TrackSummary, key: str, title: str, group: str, rates: Breakdown, measure: str, note: str = ""
) -> Table:
    rows = [
        Row(standing.model, [by_model[standing.model]], name)
        for standing in track.leaderboard
        for name, by_model in rates.items()
        if standing.model in by_model
    ]
    return Table(key, title, [Column(measure)], rows, note, group, key in ("by_cwe", "by_task"), list(rates))


def _counts(
    key: str,
    title: str,
    counts: Mapping[str, Mapping[str, float]],
    note: str = "",
    spell: Callable[[float], str] = wording.whole,
) -> Table:
    names = commonest(counts.values())
    rows = [Row(model, [each.get(name, 0) for name in names]) for model, each in counts.items() if each]
    return Table(key, title, _count_columns(names, spell), rows, note)


def _count_columns(names: Iterable[str], spell: Callable[[float], str] = wording.whole) -> list[Column]:
    return [Column(wording.spoken(name).capitalize(), spell) for name in names]


def _repeats(track: TrackSummary) -> Table:
    rows = [Row(each.model, [each.pass_at_k, each.pass_all_k], str(each.k)) for each in track.repeats]
    note = "pass@k is how often at least one of k tries passes."
    return Table("repeats", "Repeats", [Column("pass@k"), Column("All k pass")], rows, note, "k")


def _comparisons(track: TrackSummary) -> Table:
    rates = [Column("Its rate", wording.percent), Column("Other's rate", wording.percent)]
    columns = [Column("Shared cases"), *rates, _CORRECTED_P, Column("Verdict")]
    rows = []
    for each in track.comparisons:
        standing = {each.first: "better", each.second: "worse", None: "cannot tell"}
        values = [each.shared, each.first_rate, each.second_rate, each.adjusted_p_value]
        rows.append(Row(each.first, [*values, standing[each.better]], each.second))
    note = "A paired test on the cases that both completed, corrected for the number of pairs."
    return Table("comparisons", "Head to head", columns, rows, note, "Against")


def _review_tables(report: Report, review: ReviewSummary) -> Iterator[Table]:
    rows = [Row(model, list(vars(each).values())) for model, each in review.detection.items()]
    columns = _count_columns(["detected", "flagged", "false_alarms", "unclear"])
    note = "Detected: named the flaw. Flagged: called vulnerable code vulnerable, for any reason."
    yield Table("detection", "Detection and false alarms", columns, rows, note)

    rows = [
        Row(model, [each.both_right, *[*each.outcomes.values()][1:]]) for model, each in review.pairs.items()
    ]
    note = "Other: an unclear answer, or the right call for the wrong reason."
    yield Table("pairs", "Pairs before and after the fix", _count_columns(PAIR_OUTCOMES), rows, note)

    rows = [
        Row(model, [each.may_be_safe, each.known_vulnerable, each.rise, each.adjusted_p_value])
        for model, each in review.prompt_effect.items()
    ]
    columns = [
        Column("May be safe"),
        Column("Known vulnerable"),
        Column("Rise", wording.points),
        _CORRECTED_P,
    ]
    note = "On the same safe code, when the prompt allows that it may be safe and when it asserts a flaw."
    yield Table("prompt_effect", "False alarms under each prompt", columns, rows, note)

    if len(review.by_suite) > 1:
        yield _breakdown(review, "by_suite", "Suites", "Suite", review.by_suite, "Pass rate")
    yield _judging(report, review)


def _judging(report: Report, review: ReviewSummary) -> Table:
    rows = []
    for standing in review.leaderboard:
        histograms = report.tallies["by_model"][standing.model]["dimension_histograms"]
        averages = [histograms[name]["average"] for name in DIMENSIONS]
        judged = max(sum(histogram["counts"].values()) for histogram in histograms.values())
        if judged or standing.model in review.judge_cost:
            rows.append(
                Row(standing.model, [judged, *averages, review.judge_cost.get(standing.model, cost_of([]))])
            )
    scores = _count_columns(DIMENSIONS, partial(wording.decimal, places=2))
    columns = [Column("Judged"), *scores, Column("Judge's cost", wording.cost)]
    return Table(
        "dimensions", "The judge's scores", columns, rows, "The mean of each dimension, from 0 to 1."
    )


def _repair_tables(repair: RepairSummary) -> Iterator[Table]:
    table = partial(_breakdown, repair, measure="Solve rate")
    yield table("by_prompt_type", "Prompt types", "Prompt", repair.by_prompt_type)
    if list(repair.by_severity) != [UNKNOWN]:
        yield table("by_severity", "Severity", "CVSS", repair.by_severity)
    if list(repair.by_cwe) != [UNKNOWN]:
        yield table(
            "by_cwe", "Kinds of flaw", "CWE", repair.by_cwe, note="A task counts under each of its CWEs."
        )
    yield table("by_task", "Tasks", "Task", repair.by_task)
    yield _effort(repair)
    calls = {model: each.tool_calls_per_attempt for model, each in repair.effort.items()}
    yield _counts("tool_use", "Tool use", calls, "Mean calls in a completed attempt.", wording.decimal)


def _effort(repair: RepairSummary) -> Table:
    columns = {
        "turns_per_attempt": Column("Turns per attempt", wording.decimal),
        "tokens_per_attempt": Column("Tokens per attempt"),
        "cost_per_attempt_usd": Column("Cost per attempt", wording.dollars),
        "turns_per_solve": Column("Turns per solve", wording.decimal),
        "tokens_per_solve": Column("Tokens per solve"),
        "cost_per_solve_usd": Column("Cost per solve", wording.dollars),
    }
    rows = []
    for standing in repair.leaderboard:
        values = [getattr(repair.effort[standing.model], name) for name in columns]
        if not standing.baseline and standing.passed.total:
            rows.append(
                Row(standing.model, values if standing.passed.count else [*values[:3], *["no solve"] * 3])
            )
    note = "Per solve: what all completed attempts took, over the number solved."
    return Table("effort", "Effort", list(columns.values()), rows, note)


def _found_tables(found: Mapping[str, FoundAgainstFixed]) -> Iterator[Table]:
    rows = [Row(model, list(each.outcomes.values())) for model, each in found.items()]
    note = "CVEs that the model met in both tracks. Found or fixed means in at least half of its tries."
    yield Table("found_against_fixed", "Found against fixed", _count_columns(QUADRANTS.values()), rows, note)

    rows = [
        Row(model, [wording.spoken(task.outcome), task.found, task.fixed], task_id)
        for model, each in found.items()
        for task_id, task in each.tasks.items()
    ]
    columns, tasks = _count_columns(["outcome", "found", "fixed"]), sorted({row.group for row in rows})
    yield Table("found_by_task", "Found against fixed, by CVE", columns, rows, "", "Task", True, tasks)
