"""The report's charts. One definition gives both the page's chart and the SVG file.

Text from results is only ever a value in a chart's `rows`, never a field name or part of an expression.
"""

import textwrap
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass, replace
from functools import partial
from itertools import cycle, islice
from typing import Any

import altair as alt
import vl_convert

from vulnmark.report import wording
from vulnmark.report.load.outcomes import commonest
from vulnmark.report.render.leaderboards import unranked_note
from vulnmark.report.stats.rates import Rate
from vulnmark.report.stats.repair_summary import RepairSummary
from vulnmark.report.stats.review_summary import PAIR_OUTCOMES, ReviewSummary
from vulnmark.report.stats.summary import QUADRANTS, Report
from vulnmark.report.stats.track import Breakdown, TrackSummary

Rows = list[dict[str, Any]]

_SVG_WIDTH = 600
_CELL_WIDTH = 48
_SUBTITLE_CHARACTERS = 100
_INTERVALS = "Lines are 95% intervals."
_WITH_CENTS = "datum.value >= 0.1 && datum.value % 1 ? format(datum.value, '$.2f') : datum.label"
_LOG_TICKS = [float(f"{step}e{power}") for power in range(-6, 10) for step in (1, 3)]
Chart = Any
"""Altair's chart classes share no useful type."""

BLUE, ORANGE, GREEN, RED, GREY = "#3b73d9", "#e08a1e", "#23986c", "#d6524a", "#8d96a5"
PALETTE = (BLUE, ORANGE, GREEN, RED, "#9467d0", "#36aec2", "#d972ab", "#a8862f", "#5b6b86", "#9dbb45")
_OUTCOME_COLOURS = (GREEN, ORANGE, BLUE, RED, GREY)

_COOL, _WARM = (BLUE, "#36aec2", GREEN, "#5b6b86"), (RED, ORANGE, "#d972ab", "#a8862f")
_INK = "currentColor"
_QUARTERS = [0, 0.25, 0.5, 0.75, 1]
_PERCENT_AXIS = alt.Axis(format="%", values=_QUARTERS, title=None, labelOverlap=True)
_UNIT_SCALE = alt.Scale(domain=[0, 1])
_RATE_X = alt.X("rate:Q", scale=_UNIT_SCALE, axis=_PERCENT_AXIS)
_MODEL_TOOLTIP = alt.Tooltip("model:N", title="Model")
_RATE_TOOLTIP = [_MODEL_TOOLTIP, alt.Tooltip("full:N", title="Rate")]
_BAR = 14
_LABELS = {"labelColor": _INK, "labelFontSize": 12}
_AXIS_LINES = {"domain": False, "ticks": False, "gridColor": GREY, "gridOpacity": 0.22}
_AXIS_TITLES = {"titleColor": _INK, "titleFontSize": 12, "titleFontWeight": "normal", "titlePadding": 8}
_LEGEND_LAYOUT = {
    "orient": "top",
    "offset": 12,
    "columnPadding": 16,
    "columns": {"expr": "max(2, floor(width / 190))"},
}
_THEME = {
    # An SVG file is laid out with Arial's letter widths, so it must be drawn in a font that shares them.
    "font": "Arial, Liberation Sans, Helvetica, sans-serif",
    "view": {"stroke": None},
    "axis": {**_LABELS, **_AXIS_LINES, **_AXIS_TITLES, "labelLimit": 320, "labelPadding": 6},
    "axisX": {"labelSeparation": 4},
    "legend": {**_LABELS, **_LEGEND_LAYOUT, "labelLimit": 230, "symbolType": "circle", "symbolOpacity": 1},
    "scale": {"rectBandPaddingInner": 0.08},
    "text": {"fontSize": 12},
    "title": {
        "anchor": "start",
        "fontSize": 16,
        "subtitleColor": "#5a6475",
        "subtitlePadding": 6,
        "offset": 16,
    },
}


@dataclass(frozen=True)
class Figure:
    section: str
    key: str
    title: str
    note: str
    chart: Chart
    rows: Rows
    width: int | None = None
    """Set for a chart that cannot shrink to fit."""
    caution: str = ""
    """Who is unranked. A chart may be seen without the leaderboard, so it must say so itself."""

    def spec(self, width: int = _SVG_WIDTH, **properties: Any) -> dict[str, Any]:
        chart = self.chart.properties(width=self.width or width, **properties)
        return {**chart.to_dict(validate=False), "config": _THEME, "datasets": {"rows": self.rows}}

    def svg(self) -> str:
        subtitle = [self.note, *textwrap.wrap(self.caution, _SUBTITLE_CHARACTERS)]
        spec = self.spec(title=alt.Title(self.title, subtitle=subtitle, frame="bounds"), padding=20)
        return vl_convert.vegalite_to_svg(spec, allowed_base_urls=[])


def figures(report: Report) -> list[Figure]:
    found = [*_review_figures(report.review)] if report.review else []
    found += _repair_figures(report.repair) if report.repair else []
    outcomes = {model: each.outcomes for model, each in report.found_against_fixed.items()}
    bars = _stacked(outcomes, alt.Axis(title="CVEs", tickMinStep=1, format="d"), list(QUADRANTS.values()))
    note = "CVEs whose flaw the model named in review, and those that it repaired."
    found.append(Figure("both", "found_against_fixed", "Found against fixed", note, *bars))
    if report.memory:
        rates = {label: each.rate for label, each in report.memory.recall.items() if each and each.rate.total}
        rows = [
            _rate_row(label, order, rate, grey=False) for order, (label, rate) in enumerate(rates.items())
        ]
        note = f"Named from a package's name and version alone. {_INTERVALS}"
        found.append(Figure("memory", "recall", "Flaws recalled", note, _rate_bars(), rows))
    tracks = {"review": report.review, "repair": report.repair}
    notes = {key: unranked_note(track.leaderboard) for key, track in tracks.items() if track}
    return [
        replace(each, caution=wording.one_line(notes.get(each.section, ""))) for each in found if each.rows
    ]


def _review_figures(review: ReviewSummary) -> Iterator[Figure]:
    figure = partial(Figure, "review")
    if review.boards:
        rates = {
            board.name: {each.model: each.passed for each in board.leaderboard} for board in review.boards
        }
        yield figure(
            "review_pass_rate", "Review pass rate", _INTERVALS, *_dots(review, rates, _colours(len(rates)))
        )
    else:
        yield figure("review_pass_rate", "Review pass rate", *_leaderboard(review))

    parts = {f", {board.name}": board.detection for board in review.boards} or {"": review.detection}
    rates = {
        wording.spoken(measure) + name: {model: getattr(each, measure) for model, each in detection.items()}
        for measure in ("detected", "false_alarms")
        for name, detection in parts.items()
    }
    colours = [*islice(cycle(_COOL), len(parts)), *islice(cycle(_WARM), len(parts))]
    note = f"Flaws named in vulnerable code, and alarms raised on safe code. {_INTERVALS}"
    yield figure("review_detection", "Detection and false alarms", note, *_dots(review, rates, colours))

    shares = {model: _shares(each.outcomes, each.both_right.total) for model, each in review.pairs.items()}
    bars = _stacked(shares, alt.Axis(title="Share of pairs", format="%", tickCount=5), PAIR_OUTCOMES)
    note = "How each model judged the two sides of a pair."
    yield figure("review_pairs", "Before and after the fix", note, *bars)
    yield figure("review_failure_causes", "Why answers failed", *_failures(review, "answers"))


def _repair_figures(repair: RepairSummary) -> Iterator[Figure]:
    figure = partial(Figure, "repair")
    yield figure("solve_rate", "Solve rate", *_leaderboard(repair))
    dots = _dots(repair, repair.by_prompt_type, _colours(len(repair.by_prompt_type)))
    yield figure("solve_rate_by_prompt_type", "Solve rate by prompt type", _INTERVALS, *dots)
    yield figure("failure_causes", "Why attempts failed", *_failures(repair, "attempts"))

    calls = {model: calls for model, each in repair.effort.items() if (calls := each.tool_calls_per_attempt)}
    bars = _stacked(calls, alt.Axis(title="Calls per attempt", tickCount=5))
    yield figure("tool_use", "Tool use", "Mean calls in a completed attempt.", *bars)
    yield figure("cost_against_solve_rate", "Cost against solve rate", *_cost(repair))

    rows, width = _rate_rows(repair, repair.by_cwe), _CELL_WIDTH * len(repair.by_cwe)
    note = "Attempts solved, of those completed."
    yield figure("cwe_heat_map", "Solve rate by CWE", note, _heat_map(), rows, width)


def _leaderboard(track: TrackSummary) -> tuple[str, Chart, Rows]:
    rows = _rate_rows(track, {"": {standing.model: standing.passed for standing in track.leaderboard}})
    for row in rows:
        standing = track.leaderboard[row["order"]]
        row["grey"] = not standing.rank
        row["brief"] += ", unranked" * bool(standing.unranked and not standing.baseline)
    note = _INTERVALS + " Baselines and the unranked are grey." * any(row["grey"] for row in rows)
    return note, _rate_bars(), rows


def _failures(track: TrackSummary, noun: str) -> tuple[str, Chart, Rows]:
    shares = {}
    for standing in (each for each in track.leaderboard if each.passed.total):
        counts = track.failures[standing.model]
        # Scaled so that the bar is as long as the share that failed, in which each case weighs the same.
        failed = 1 - (standing.passed.rate or 0)
        shares[standing.model] = {
            name: failed * part for name, part in _shares(counts, sum(counts.values())).items()
        }
    axis = alt.Axis(title=f"Share of completed {noun}", format="%", tickCount=5)
    return "Errors are not failures, and are left out.", *_stacked(shares, axis)


def _cost(repair: RepairSummary) -> tuple[str, Chart, Rows]:
    """Solve rate against cost, or against tokens when no price is known, as in CVE-Bench's results."""
    models = [each for each in repair.leaderboard if not each.baseline and each.passed.total]
    costs = {each.model: repair.effort[each.model].cost_per_attempt_usd for each in models}
    priced = any(cost is not None for cost in costs.values())
    if not priced:
        costs = {each.model: repair.effort[each.model].tokens_per_attempt for each in models}
    rows: Rows = []
    for standing in models:
        if (value := costs[standing.model]) is not None:
            spent = wording.dollars(value) if priced else f"{value:,.0f} tokens"
            point = {"number": len(rows) + 1, "key": f"{len(rows) + 1}  {wording.one_line(standing.model)}"}
            rows.append(
                _rate_row(standing.model, len(rows), standing.passed, value=value, spent=spent, **point)
            )
    note = _INTERVALS if priced else f"No price is known, so this shows tokens. {_INTERVALS}"
    if unknown := len(models) - len(rows):
        note += f" Left out: {wording.counted(unknown, 'model')} of unknown cost."
    values = [row["value"] for row in rows]
    logarithmic = bool(values) and 0 < 20 * min(values) < max(values)
    title = ("Cost" if priced else "Tokens") + " per attempt" + (" (log scale)" if logarithmic else "")
    ticks: dict[str, Any] = {"values": _LOG_TICKS, "labelOverlap": True} if logarithmic else {"tickCount": 5}
    axis = alt.Axis(title=title, format="$~r" if priced else "~s", labelExpr=_WITH_CENTS, **ticks)
    return note, _numbered_scatter(axis, logarithmic), rows


def _stacked(
    amounts: Mapping[str, Mapping[str, float]], axis: alt.Axis, ordered: Sequence[str] = ()
) -> tuple[Chart, Rows]:
    """`ordered` fixes the groups, best first. Without it they go by size, and the rarest are joined."""
    groups = list(ordered) or commonest(amounts.values())[: len(PALETTE) - 1]
    spell = wording.percent if axis["format"] == "%" else "{:,.4g}".format
    rows: Rows = []
    for order, (model, by_name) in enumerate(amounts.items()):
        values = [by_name.get(group, 0) for group in groups]
        values.append(sum(amount for name, amount in by_name.items() if name not in groups))
        rows += [
            _row(model, order, group=_label(group), place=place, value=value, full=spell(value))
            for place, (group, value) in enumerate(zip([*groups, "the rest"], values, strict=True))
            if value or (place == 0 and groups)
        ]
    labels = list(dict.fromkeys([*map(_label, groups), *(row["group"] for row in rows)]))
    colours = _OUTCOME_COLOURS if ordered else _colours(len(labels))
    tooltip = [_MODEL_TOOLTIP, alt.Tooltip("group:N", title="Kind"), alt.Tooltip("full:N", title="Amount")]
    bars = _rows().mark_bar(size=_BAR).properties(height=alt.Step(40))
    bars = bars.encode(x=alt.X("value:Q", axis=axis), y=_model_rows(_BAR / 2 + 3))
    return bars.encode(color=_groups(labels, colours), order="place:Q", tooltip=tooltip), rows


def _rate_rows(track: TrackSummary, rates: Breakdown) -> Rows:
    return [
        _rate_row(standing.model, order, rate, group=wording.one_line(group), place=place)
        for order, standing in enumerate(track.leaderboard)
        for place, (group, by_model) in enumerate(rates.items())
        if (rate := by_model.get(standing.model)) and rate.total
    ]


def _rate_row(model: str, order: int, rate: Rate, **fields: object) -> dict[str, Any]:
    fraction, errors = wording.fraction(rate), f", {rate.errors} err" if rate.errors else ""
    texts = {"brief": f"{wording.percent(rate.rate)} ({fraction}{errors})", "full": wording.full_rate(rate)}
    return _row(model, order, **vars(rate), **texts, fraction=fraction, **fields)


def _row(model: str, order: int, **fields: object) -> dict[str, Any]:
    return {"model": wording.one_line(model), "order": order, **fields}


def _shares(counts: Mapping[str, float], total: float) -> dict[str, float]:
    return {name: count / total for name, count in counts.items() if total}


def _label(name: str) -> str:
    return wording.one_line(wording.spoken(name))


def _colours(count: int) -> list[str]:
    return list(islice(cycle(PALETTE), count))


def _rows() -> Chart:
    return alt.Chart(alt.NamedData("rows"))


def _in_order(field: str) -> alt.EncodingSortField:
    return alt.EncodingSortField(field, op="min")


def _model_rows(lift: float) -> alt.Y:
    """Names go above their marks, where a long one costs the plot no width."""
    axis = alt.Axis(
        title=None, labelAlign="left", labelBaseline="bottom", labelPadding=-2, labelOffset=-lift, minExtent=0
    )
    return alt.Y(
        "model:N", sort=_in_order("order"), axis=axis, scale=alt.Scale(paddingInner=0, paddingOuter=0.1)
    )


def _groups(names: Sequence[str], colours: Sequence[str]) -> alt.Color:
    return alt.Color("group:N", scale=alt.Scale(domain=list(names), range=list(colours)), title=None)


def _rate_bars() -> Chart:
    base = _rows().encode(y=_model_rows(_BAR / 2 + 3), tooltip=_RATE_TOOLTIP)
    colour = alt.when("datum.grey").then(alt.value(GREY)).otherwise(alt.value(BLUE))
    whisker = base.mark_tick(color=_INK, size=8, thickness=1.5, opacity=1)
    return alt.layer(
        base.mark_bar(size=_BAR, cornerRadiusEnd=2, opacity=0.85).encode(x=_RATE_X, color=colour),
        base.mark_rule(color=_INK, strokeWidth=1.5).encode(x="low:Q", x2="high:Q"),
        whisker.encode(x="low:Q"),
        whisker.encode(x="high:Q"),
        base.mark_text(align="left", dx=10, color=_INK, x="width").encode(text="brief:N"),
    ).properties(height=alt.Step(40))


def _dots(track: TrackSummary, rates: Breakdown, colours: Sequence[str]) -> tuple[Chart, Rows]:
    """For each model, a dot and its interval in each group."""
    gap = 11
    step = gap * len(rates) + 28
    first_offset = (step - gap * (len(rates) - 1)) / 2
    base = _rows().encode(
        y=_model_rows(gap * len(rates) / 2 + 2),
        yOffset=alt.YOffset("offset:Q", scale=None),
        color=_groups(list(map(wording.one_line, rates)), colours),
        tooltip=[alt.Tooltip("group:N", title="Group"), *_RATE_TOOLTIP],
    )
    lines = base.mark_rule(strokeWidth=3, opacity=0.4, strokeCap="round").encode(x="low:Q", x2="high:Q")
    chart = alt.layer(lines, base.mark_circle(size=80, opacity=1).encode(x=_RATE_X))
    chart = chart.transform_calculate(offset=f"{first_offset} + datum.place * {gap}")
    return chart.properties(height=alt.Step(step, **{"for": "position"})), _rate_rows(track, rates)


def _heat_map() -> Chart:
    base = _rows().encode(
        x=alt.X("group:N", sort=_in_order("place"), title=None, axis=alt.Axis(orient="top", labelAngle=-45)),
        y=alt.Y("model:N", sort=_in_order("order"), title=None),
        tooltip=[alt.Tooltip("group:N", title="CWE"), *_RATE_TOOLTIP],
    )
    shades = alt.Scale(domain=[0, 1], range=["#eef3fb", "#17408f"], interpolate="rgb")
    legend = alt.Legend(format="%", title=None, orient="bottom", values=[0, 0.5, 1], gradientLength=160)
    contrast = alt.when("datum.rate > 0.55").then(alt.value("white")).otherwise(alt.value("#10151f"))
    return alt.layer(
        base.mark_rect(cornerRadius=3).encode(color=alt.Color("rate:Q", scale=shades, legend=legend)),
        base.mark_text(fontSize=11).encode(text="fraction:N", color=contrast),
    ).properties(height=alt.Step(30))


def _numbered_scatter(axis: alt.Axis, logarithmic: bool) -> Chart:
    """Points carry a number and the legend carries the names, which would collide in the plot."""
    scale = alt.Scale(type="log", nice=False, padding=24) if logarithmic else alt.Scale(zero=True, padding=24)
    legend = alt.Legend(
        orient="bottom", columns={"expr": "width > 480 ? 2 : 1"}, symbolLimit=0, labelLimit=280
    )
    base = _rows().encode(
        x=alt.X("value:Q", scale=scale, axis=axis),
        tooltip=[*_RATE_TOOLTIP, alt.Tooltip("spent:N", title="Per attempt")],
    )
    colour = alt.Color(
        "key:N", sort=_in_order("order"), scale=alt.Scale(range=list(PALETTE)), title=None, legend=legend
    )
    rate = alt.Y("rate:Q", scale=_UNIT_SCALE, axis=alt.Axis(format="%", values=_QUARTERS, title="Solve rate"))
    return alt.layer(
        base.mark_rule(strokeWidth=2, opacity=0.35).encode(y="low:Q", y2="high:Q", color=colour),
        base.mark_circle(size=380, opacity=1).encode(y=rate, color=colour),
        base.mark_text(color="white", fontWeight="bold", fontSize=11).encode(y=rate, text="number:N"),
    ).properties(height=300)
