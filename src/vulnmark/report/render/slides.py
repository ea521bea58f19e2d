"""Draw a chart as a 16:9 slide, which grows only if its rows would not fit.

Text from results is only ever a value in the data or a title, never a field name or part of an expression.
"""

import json
import textwrap
from typing import Any

import altair as alt
import vl_convert

from vulnmark.report.render.charts import BLUE, GREY, SHARES, Chart, Rows

Drawing = Any
"""Altair's chart classes share no useful type."""

_WIDTH, _HEIGHT = 1280, 720
_PNG_SCALE = 1.5
_ROOM_FOR_ROWS = 440
_LEAST_ROW, _LEAST_CELL, _LEAST_PANEL = 24, 36, 190
_PANEL = 1.25
"""From the start of one panel to that of the next, where a panel is 1 wide."""
_MOST_BAR = 44
_SUBTITLE_CHARACTERS = 150
_NAME_CHARACTERS = 60
_INK, _QUIET = "#161b22", "#57606d"
_LABELS = {"labelColor": _INK, "labelFontSize": 16, "labelLimit": 0}
_THEME = {
    # An SVG file is laid out with Arial's letter widths, so it must be drawn in a font that shares them.
    "font": "Arial, Liberation Sans, Helvetica, sans-serif",
    "view": {"stroke": None},
    "axis": {
        **_LABELS,
        **{"domain": False, "ticks": False, "gridColor": "#e4e7ec", "labelPadding": 10},
        **{"titleColor": _QUIET, "titleFontSize": 16, "titleFontWeight": "normal", "titlePadding": 12},
    },
    "legend": {**_LABELS, "orient": "top", "symbolType": "square", "symbolSize": 220, "columnPadding": 22},
    "text": {"fontSize": 16, "color": _INK},
    "title": {
        **{"anchor": "start", "frame": "bounds", "fontSize": 32, "color": _INK, "offset": 24},
        **{"subtitleColor": _QUIET, "subtitleFontSize": 16, "subtitlePadding": 10, "subtitleLineHeight": 22},
    },
}


def as_svg(chart: Chart) -> str:
    draw = {"bars": _bars, "dots": _dots, "stacked": _stacked, "scatter": _scatter, "heat": _heat}
    captions = (chart.note, chart.caution, chart.source)
    subtitle = [line for each in captions for line in textwrap.wrap(each, _SUBTITLE_CHARACTERS)]
    width, height = _size(chart)
    drawing = draw[chart.kind](chart, alt.Chart(alt.NamedData("rows"))).properties(
        title=alt.Title(chart.title, subtitle=subtitle),
        width=width,
        height=height,
        padding=40,
        autosize=alt.AutoSizeParams(type="fit", contains="padding"),
    )
    spec = {**drawing.to_dict(validate=False), "config": _THEME, "datasets": {"rows": _labelled(chart.rows)}}
    return vl_convert.vegalite_to_svg(spec, allowed_base_urls=[])


def as_png(svg: str) -> bytes:
    return vl_convert.svg_to_png(svg, scale=_PNG_SCALE)


def _count(chart: Chart, field: str) -> int:
    return len({row[field] for row in chart.rows})


def _size(chart: Chart) -> tuple[int, int]:
    width, needed = _WIDTH, _count(chart, "order") * _LEAST_ROW
    if chart.kind == "dots":
        width = max(width, _WIDTH // 3 + len(chart.colours) * _LEAST_PANEL)
    if chart.kind == "heat":
        width = max(width, _WIDTH // 2 + _count(chart, "order") * _LEAST_CELL)
        needed = (_count(chart, "place") + 4) * _LEAST_ROW
    return width, _HEIGHT + max(0, needed - _ROOM_FOR_ROWS)


def _labelled(rows: Rows) -> Rows:
    """A name too long for a slide loses its middle, and is numbered so that it stays distinct."""
    labelled = []
    for row in rows:
        name, number, half = row["model"], row["order"] + 1, _NAME_CHARACTERS // 2
        name = f"{name[:half]}…{name[-half:]} [{number}]" if len(name) > _NAME_CHARACTERS else name
        key = f"{number}. {name}: {row.get('spent')}"
        labelled.append({**row, "model": name, "number": number, "key": key})
    return labelled


def _in_order(field: str) -> alt.EncodingSortField:
    return alt.EncodingSortField(field, op="min")


def _across(chart: Chart, field: str) -> alt.X:
    ticks = list(chart.scale.ticks)
    labels = json.dumps(list(chart.scale.ticks.values()))
    scale = alt.Scale(type="log" if chart.scale.logarithmic else "linear", domain=[ticks[0], ticks[-1]])
    axis = alt.Axis(
        title=chart.axis or None,
        values=ticks,
        labelExpr=f"{labels}[indexof({json.dumps(ticks)}, datum.value)]",
    )
    return alt.X(f"{field}:Q", scale=scale, axis=axis)


def _down() -> alt.Y:
    return alt.Y("model:N", sort=_in_order("order"), title=None)


def _groups(chart: Chart) -> alt.Color:
    scale = alt.Scale(domain=list(chart.colours), range=list(chart.colours.values()))
    columns = max(1, 80 // (max(map(len, chart.colours)) + 4))
    return alt.Color("group:N", scale=scale, title=None, legend=alt.Legend(columns=columns, symbolOpacity=1))


def _grey_or_blue() -> Any:
    return alt.when("datum.grey").then(alt.value(GREY)).otherwise(alt.value(BLUE))


def _thickness(chart: Chart) -> float:
    return min(_MOST_BAR, 0.65 * max(_LEAST_ROW, _ROOM_FOR_ROWS / _count(chart, "order")))


def _bars(chart: Chart, base: Drawing) -> Drawing:
    base, size = base.encode(y=_down()), _thickness(chart)
    whisker = base.mark_tick(color=_INK, size=size / 2, thickness=2, opacity=1)
    return alt.layer(
        base.mark_bar(size=size, opacity=0.75).encode(x=_across(chart, "rate"), color=_grey_or_blue()),
        base.mark_rule(color=_INK, strokeWidth=2).encode(x="low:Q", x2="high:Q"),
        whisker.encode(x="low:Q"),
        whisker.encode(x="high:Q"),
        base.mark_text(align="left", dx=16, x="width").encode(text="brief:N"),
    )


def _dots(chart: Chart, base: Drawing) -> Drawing:
    """A panel for each group. They share one axis, since Vega-Lite cannot fit real panels to a size."""
    starts = [place * _PANEL for place in range(len(chart.colours))]
    axis = alt.Axis(
        title=None,
        values=[start + share for start in starts for share in (0, 0.5, 1)],
        labelExpr=f"format(datum.value % {_PANEL}, '.0%')",
        labelFontSize=13,
        labelFlush=False,
    )
    across = alt.X("at:Q", scale=alt.Scale(domain=[0, starts[-1] + 1], nice=False), axis=axis)
    marks = base.encode(y=_down().axis(labelPadding=20), color=_groups(chart).legend(None))
    breaks = max(group.count(", ") for group in chart.colours)
    titles = base.mark_text(y=-12 - 17 * breaks, fontWeight="bold", fontSize=15, lineBreak=", ")
    titles = titles.transform_aggregate(middle="min(middle)", groupby=["group"])
    shifted = {"at": "datum.rate", "start": "datum.low", "end": "datum.high", "middle": "0.5"}
    return alt.layer(
        marks.mark_rule(strokeWidth=8, strokeCap="round", opacity=0.35).encode(x="start:Q", x2="end:Q"),
        marks.mark_circle(size=200, opacity=1).encode(x=across),
        titles.encode(x="middle:Q", text="group:N"),
    ).transform_calculate(**{name: f"{value} + datum.place * {_PANEL}" for name, value in shifted.items()})


def _stacked(chart: Chart, base: Drawing) -> Drawing:
    bars = base.mark_bar(size=_thickness(chart), stroke="white", strokeWidth=1)
    return bars.encode(x=_across(chart, "value"), y=_down(), color=_groups(chart), order="place:Q")


def _heat(chart: Chart, base: Drawing) -> Drawing:
    axis = alt.Axis(orient="top", labelAngle=-30 if _count(chart, "order") > 2 else 0, labelFontSize=14)
    base = base.encode(
        x=alt.X("model:N", sort=_in_order("order"), title=None, axis=axis),
        y=alt.Y(
            "group:N", sort=_in_order("place"), title=None, axis=alt.Axis(labelLimit=420, labelFontSize=14)
        ),
    )
    shades = alt.Scale(domain=[0, 1], range=["#eef4fa", "#00507e"], interpolate="rgb")
    contrast = alt.when("datum.rate > 0.6").then(alt.value("white")).otherwise(alt.value(_INK))
    return alt.layer(
        base.mark_rect(stroke="white", strokeWidth=2).encode(
            color=alt.Color("rate:Q", scale=shades, legend=None)
        ),
        base.mark_text(fontSize=13).encode(text="fraction:N", color=contrast),
    )


def _scatter(chart: Chart, base: Drawing) -> Drawing:
    """Points carry a number and the legend carries the names, which would collide in the plot."""
    base = base.encode(x=_across(chart, "value"))
    axis = alt.Axis(format="%", values=list(SHARES.ticks), title="Solve rate")
    rate = alt.Y("rate:Q", scale=alt.Scale(domain=[0, 1]), axis=axis)
    legend = alt.Legend(orient="right", symbolSize=0, symbolLimit=0, rowPadding=6, offset=30)
    names = alt.Shape("key:N", sort=_in_order("order"), title=None, legend=legend).scale(range=["circle"])
    points = base.mark_point(filled=True, size=900, opacity=1, stroke="white", strokeWidth=1.5)
    return alt.layer(
        base.mark_rule(strokeWidth=2, opacity=0.35).encode(y="low:Q", y2="high:Q", color=_grey_or_blue()),
        points.encode(y=rate, color=_grey_or_blue(), shape=names),
        base.mark_text(color="white", fontWeight="bold", fontSize=14).encode(y=rate, text="number:N"),
    )
