"""Which charts a report has. One definition gives both the page's chart and the SVG file."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from itertools import cycle, islice
from typing import Any

import altair as alt
import vl_convert

from vulnmark.models.names import is_baseline
from vulnmark.report import wording
from vulnmark.report.load.outcomes import commonest
from vulnmark.report.render.page import chart_forms as forms
from vulnmark.report.stats.found_fixed import QUADRANTS
from vulnmark.report.stats.rates import Rate
from vulnmark.report.stats.repair_summary import RepairSummary
from vulnmark.report.stats.review_summary import PAIR_OUTCOMES, ReviewSummary
from vulnmark.report.stats.summary import Report
from vulnmark.report.stats.track import Breakdown, TrackSummary

Rows = list[dict[str, Any]]

_SVG_WIDTH = 600
_CELL_WIDTH = 48
_INTERVALS = "Lines are 95% intervals."
_WITH_CENTS = "datum.value >= 0.1 && datum.value % 1 ? format(datum.value, '$.2f') : datum.label"
_LOG_TICKS = [float(f"{step}e{power}") for power in range(-6, 10) for step in (1, 3)]
_VERDICT_COLOURS = (forms.GREEN, forms.ORANGE, forms.BLUE, forms.RED, forms.GREY)


@dataclass(frozen=True)
class Figure:
    key: str
    section: str
    title: str
    note: str
    chart: forms.Chart
    rows: Rows
    width: int | None = None
    """Set for a chart that cannot shrink to fit."""

    def spec(self, width: int = _SVG_WIDTH, **properties: Any) -> dict[str, Any]:
        chart = forms.themed(self.chart.properties(width=self.width or width, **properties))
        return {**chart.to_dict(validate=False), "datasets": {"rows": self.rows}}

    def svg(self) -> str:
        spec = self.spec(title=alt.Title(self.title, subtitle=self.note, frame="bounds"), padding=20)
        return vl_convert.vegalite_to_svg(spec, allowed_base_urls=[])


def figures(report: Report) -> list[Figure]:
    found = [
        *(_review_figures(report.review) if report.review else []),
        *(_repair_figures(report.repair) if report.repair else []),
        _stacked(
            ("found_against_fixed", "both", "Found against fixed"),
            "CVEs whose flaw the model named in review, and those that it repaired.",
            {model: each.outcomes for model, each in report.found_against_fixed.items()},
            alt.Axis(title="CVEs", tickMinStep=1, format="d"),
            list(QUADRANTS.values()),
        ),
    ]
    return [figure for figure in found if figure.rows]


def _review_figures(review: ReviewSummary) -> list[Figure]:
    detection = {
        "detected": {model: each.detected for model, each in review.detection.items()},
        "false alarms": {model: each.false_alarms for model, each in review.detection.items()},
    }
    return [
        _leaderboard(("review_pass_rate", "review", "Review pass rate"), review),
        Figure(
            "review_detection",
            "review",
            "Detection and false alarms",
            f"Flaws named in vulnerable code, and alarms raised on safe code. {_INTERVALS}",
            forms.grouped_rates(list(detection), (forms.BLUE, forms.RED)),
            _rate_rows(review, detection),
        ),
        _stacked(
            ("review_pairs", "review", "Before and after the fix"),
            "How each model judged the two sides of a pair.",
            {model: _shares(each.outcomes, each.both_right.total) for model, each in review.pairs.items()},
            alt.Axis(title="Share of pairs", format="%", tickCount=5),
            PAIR_OUTCOMES,
        ),
        _failures(("review_failure_causes", "review", "Why answers failed"), review, "answers"),
    ]


def _repair_figures(repair: RepairSummary) -> list[Figure]:
    prompts = list(map(wording.one_line, repair.by_prompt_type))
    return [
        _leaderboard(("solve_rate", "repair", "Solve rate"), repair),
        Figure(
            "solve_rate_by_prompt_type",
            "repair",
            "Solve rate by prompt type",
            _INTERVALS,
            forms.grouped_rates(prompts, _colours(len(prompts))),
            _rate_rows(repair, repair.by_prompt_type),
        ),
        _failures(("failure_causes", "repair", "Why attempts failed"), repair, "attempts"),
        _stacked(
            ("tool_use", "repair", "Tool use"),
            "Mean calls in a completed attempt.",
            {model: calls for model, each in repair.effort.items() if (calls := each.tool_calls_per_attempt)},
            alt.Axis(title="Calls per attempt", tickCount=5),
        ),
        _cost(repair),
        Figure(
            "cwe_heat_map",
            "repair",
            "Solve rate by CWE",
            "Attempts solved, of those completed.",
            forms.heat_map(),
            _rate_rows(repair, repair.by_cwe),
            width=_CELL_WIDTH * len(repair.by_cwe),
        ),
    ]


def _leaderboard(names: tuple[str, str, str], track: TrackSummary) -> Figure:
    rows = _rate_rows(track, {"": {standing.model: standing.passed for standing in track.leaderboard}})
    note = _INTERVALS + (" Baselines are grey." if any(row["baseline"] for row in rows) else "")
    return Figure(*names, note, forms.rate_bars(), rows)


def _failures(names: tuple[str, str, str], track: TrackSummary, noun: str) -> Figure:
    shares = {
        each.model: _shares(track.failures[each.model], each.passed.total)
        for each in track.leaderboard
        if each.passed.total
    }
    axis = alt.Axis(title=f"Share of completed {noun}", format="%", tickCount=5)
    return _stacked(names, "Errors are not failures, and are left out.", shares, axis)


def _cost(repair: RepairSummary) -> Figure:
    """Tokens stand in for dollars when no price is known, as in CVE-Bench's results."""
    models = [each for each in repair.leaderboard if not each.baseline and each.passed.total]
    costs = {each.model: repair.effort[each.model].cost_per_attempt_usd for each in models}
    priced = any(cost is not None for cost in costs.values())
    if not priced:
        costs = {each.model: repair.effort[each.model].tokens_per_attempt for each in models}
    rows: Rows = []
    for standing in models:
        if (value := costs[standing.model]) is not None:
            row = _rate_row(standing.model, len(rows), standing.passed)
            spent = wording.dollars(value) if priced else f"{value:,.0f} tokens"
            number = len(rows) + 1
            rows.append(
                {**row, "value": value, "spent": spent, "number": number, "key": f"{number}  {row['model']}"}
            )
    note = _INTERVALS if priced else f"No price is known, so this shows tokens. {_INTERVALS}"
    if unknown := len(models) - len(rows):
        note += f" Left out: {wording.counted(unknown, 'model')} of unknown cost."
    values = [row["value"] for row in rows]
    logarithmic = bool(values) and 0 < 20 * min(values) < max(values)
    title = ("Cost" if priced else "Tokens") + " per attempt" + (" (log scale)" if logarithmic else "")
    ticks: dict[str, Any] = {"values": _LOG_TICKS, "labelOverlap": True} if logarithmic else {"tickCount": 5}
    axis = alt.Axis(title=title, format="$~r" if priced else "~s", labelExpr=_WITH_CENTS, **ticks)
    chart = forms.numbered_scatter(axis, logarithmic)
    return Figure("cost_against_solve_rate", "repair", "Cost against solve rate", note, chart, rows)


def _stacked(
    names: tuple[str, str, str],
    note: str,
    amounts: Mapping[str, Mapping[str, float]],
    axis: alt.Axis,
    verdicts: Sequence[str] = (),
) -> Figure:
    """`verdicts` fixes the groups, best first. Without it they go by size, and the rarest are joined."""
    groups = list(verdicts) or commonest(amounts.values())[: len(forms.PALETTE) - 1]
    spell = wording.percent if axis["format"] == "%" else "{:,.4g}".format
    rows: Rows = []
    for order, (model, by_name) in enumerate(amounts.items()):
        values = [by_name.get(group, 0) for group in groups]
        values.append(sum(amount for name, amount in by_name.items() if name not in groups))
        rows += [
            {
                **_model(model, order),
                "group": _label(group),
                "place": place,
                "value": value,
                "full": spell(value),
            }
            for place, (group, value) in enumerate(zip([*groups, "the rest"], values, strict=True))
            if value or (place == 0 and groups)
        ]
    labels = list(dict.fromkeys([*map(_label, groups), *(row["group"] for row in rows)]))
    colours = _VERDICT_COLOURS if verdicts else _colours(len(labels))
    return Figure(*names, note, forms.stacked_bars(labels, colours, axis), rows)


def _rate_rows(track: TrackSummary, rates: Breakdown) -> Rows:
    return [
        {**_rate_row(standing.model, order, rate), "group": wording.one_line(group), "place": place}
        for order, standing in enumerate(track.leaderboard)
        for place, (group, by_model) in enumerate(rates.items())
        if (rate := by_model.get(standing.model)) and rate.total
    ]


def _rate_row(model: str, order: int, rate: Rate) -> dict[str, Any]:
    errors = f", {rate.errors} err" if rate.errors else ""
    return {
        **_model(model, order),
        **vars(rate),
        "fraction": wording.fraction(rate),
        "brief": f"{wording.percent(rate.rate)} ({wording.fraction(rate)}{errors})",
        "full": wording.full_rate(rate),
    }


def _model(model: str, order: int) -> dict[str, Any]:
    return {"model": wording.one_line(model), "order": order, "baseline": is_baseline(model)}


def _shares(counts: Mapping[str, int], total: int) -> dict[str, float]:
    return {name: count / total for name, count in counts.items() if total}


def _label(name: str) -> str:
    return wording.one_line(wording.spoken(name))


def _colours(count: int) -> list[str]:
    return list(islice(cycle(forms.PALETTE), count))
