"""Lay the computed report out as titled tables."""

from collections.abc import Callable, Iterable, Iterator, Mapping
from datetime import date
from functools import partial
from operator import attrgetter

from vulnmark.report import wording
from vulnmark.report.load.outcomes import UNKNOWN, commonest, grouped
from vulnmark.report.render.tables import Column, Row, Section, Table
from vulnmark.report.stats.found_fixed import QUADRANTS, FoundAgainstFixed
from vulnmark.report.stats.rates import cost_of
from vulnmark.report.stats.repair_summary import RepairSummary
from vulnmark.report.stats.review_summary import PAIR_OUTCOMES, ReviewSummary
from vulnmark.report.stats.summary import Report
from vulnmark.report.stats.track import Breakdown, TrackSummary
from vulnmark.review.suite.format import DIMENSIONS

LEGEND = "Each rate comes with its count, its 95% interval and any errors. Errors never enter a rate."


def sections(report: Report) -> list[Section]:
    found = []
    if report.review:
        tables = _review_tables(report, report.review)
        found.append(_track("review", "Pass rate", report.review, tables, report.cutoff))
    if report.repair:
        found.append(
            _track("repair", "Solve rate", report.repair, _repair_tables(report.repair), report.cutoff)
        )
    if report.found_against_fixed:
        found.append(Section("both", "Both tracks", None, [], _found_tables(report.found_against_fixed)))
    return found


def _track(key: str, measure: str, track: TrackSummary, own: list[Table], cutoff: date | None) -> Section:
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
        verdicts=list(_verdicts(track)),
        tables=[table for table in tables if table.rows],
    )


def _verdicts(track: TrackSummary) -> Iterator[str]:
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
    columns = [
        Column("Rank"),
        Column(measure),
        Column("Cost", wording.cost),
    ]
    return Table("leaderboard", title, columns, rows)


def _breakdown(
    track: TrackSummary, key: str, title: str, group: str, rates: Breakdown, measure: str, note: str = ""
) -> Table:
    rows = [
        Row(standing.model, [by_model[standing.model]], name)
        for standing in track.leaderboard
        for name, by_model in rates.items()
        if standing.model in by_model
    ]
    return Table(
        key,
        title,
        [Column(measure)],
        rows,
        note,
        group,
        dense=key in ("by_cwe", "by_task"),
        group_order=list(rates),
    )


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
    columns = [
        Column("Shared cases"),
        Column("Its rate", wording.percent),
        Column("Other's rate", wording.percent),
        Column("Corrected p", wording.probability),
        Column("Verdict"),
    ]
    rows = []
    for each in track.comparisons:
        verdicts = {each.first: "better", each.second: "worse", None: "cannot tell"}
        rates = [each.shared, each.first_rate, each.second_rate, each.adjusted_p_value]
        rows.append(Row(each.first, [*rates, verdicts[each.better]], each.second))
    note = "A paired test on the cases that both completed, corrected for the number of pairs."
    return Table("comparisons", "Head to head", columns, rows, note, "Against")


def _review_tables(report: Report, review: ReviewSummary) -> list[Table]:
    suites = review.by_suite if len(review.by_suite) > 1 else {}
    return [
        Table(
            "detection",
            "Detection and false alarms",
            _count_columns(["detected", "flagged", "false_alarms", "unclear"]),
            [Row(model, list(vars(each).values())) for model, each in review.detection.items()],
            "Detected: named the flaw. Flagged: called vulnerable code vulnerable, for any reason.",
        ),
        Table(
            "pairs",
            "Pairs before and after the fix",
            _count_columns(PAIR_OUTCOMES),
            [
                Row(model, [each.both_right, *list(each.outcomes.values())[1:]])
                for model, each in review.pairs.items()
            ],
            "Other: an unclear answer, or the right call for the wrong reason.",
        ),
        _prompt_effect(review),
        _breakdown(review, "by_suite", "Suites", "Suite", suites, "Pass rate"),
        _judging(report, review),
    ]


def _prompt_effect(review: ReviewSummary) -> Table:
    columns = [
        Column("May be safe"),
        Column("Known vulnerable"),
        Column("Rise", wording.points),
        Column("Corrected p", wording.probability),
    ]
    rows = [
        Row(model, [each.may_be_safe, each.known_vulnerable, each.rise, each.adjusted_p_value])
        for model, each in review.prompt_effect.items()
    ]
    note = "On the same safe code, when the prompt allows that it may be safe and when it asserts a flaw."
    return Table("prompt_effect", "False alarms under each prompt", columns, rows, note)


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


def _repair_tables(repair: RepairSummary) -> list[Table]:
    table = partial(_breakdown, repair, measure="Solve rate")
    cwe, severity = (
        {} if list(rates) == [UNKNOWN] else rates for rates in (repair.by_cwe, repair.by_severity)
    )
    return [
        table("by_prompt_type", "Prompt types", "Prompt", repair.by_prompt_type),
        table("by_severity", "Severity", "CVSS", severity),
        table("by_cwe", "Kinds of flaw", "CWE", cwe, note="A task counts under each of its CWEs."),
        table("by_task", "Tasks", "Task", repair.by_task),
        _effort(repair),
        _tool_use(repair),
    ]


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


def _tool_use(repair: RepairSummary) -> Table:
    calls = {model: each.tool_calls_per_attempt for model, each in repair.effort.items()}
    return _counts("tool_use", "Tool use", calls, "Mean calls in a completed attempt.", wording.decimal)


def _found_tables(found: Mapping[str, FoundAgainstFixed]) -> list[Table]:
    return [
        Table(
            "found_against_fixed",
            "Found against fixed",
            _count_columns(QUADRANTS.values()),
            [Row(model, list(each.outcomes.values())) for model, each in found.items()],
            "CVEs that the model met in both tracks. Found or fixed means in at least half of its tries.",
        ),
        Table(
            "found_by_task",
            "Found against fixed, by CVE",
            [Column("Outcome"), Column("Found"), Column("Fixed")],
            [
                Row(model, [wording.spoken(task.outcome), task.found, task.fixed], task_id)
                for model, each in found.items()
                for task_id, task in each.tasks.items()
            ],
            group_title="Task",
            dense=True,
            group_order=sorted({task_id for each in found.values() for task_id in each.tasks}),
        ),
    ]
