"""The forms that charts take. Each draws the data set `rows`, in which every row names its `model`.

Text from results is only ever a value in those rows, never a field name or part of an expression.
"""

from collections.abc import Sequence
from typing import Any

import altair as alt

Chart = Any
"""Altair's chart classes share no useful type."""

BLUE, ORANGE, GREEN, RED, GREY = "#3b73d9", "#e08a1e", "#23986c", "#d6524a", "#8d96a5"
PALETTE = (BLUE, ORANGE, GREEN, RED, "#9467d0", "#36aec2", "#d972ab", "#a8862f", "#5b6b86", "#9dbb45")

_INK = "currentColor"
_QUARTERS = [0, 0.25, 0.5, 0.75, 1]
_PERCENT_AXIS = alt.Axis(format="%", values=_QUARTERS, title=None, labelOverlap=True)
_UNIT_SCALE = alt.Scale(domain=[0, 1])
_RATE_TOOLTIP = [alt.Tooltip("model:N", title="Model"), alt.Tooltip("full:N", title="Rate")]
_BAR = 14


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


def rate_bars() -> Chart:
    base = _rows().encode(y=_model_rows(_BAR / 2 + 3), tooltip=_RATE_TOOLTIP)
    rate = alt.X("rate:Q", scale=_UNIT_SCALE, axis=_PERCENT_AXIS)
    colour = alt.when("datum.baseline").then(alt.value(GREY)).otherwise(alt.value(BLUE))
    whisker = base.mark_tick(color=_INK, size=8, thickness=1.5, opacity=1)
    return alt.layer(
        base.mark_bar(size=_BAR, cornerRadiusEnd=2, opacity=0.85).encode(x=rate, color=colour),
        base.mark_rule(color=_INK, strokeWidth=1.5).encode(x="low:Q", x2="high:Q"),
        whisker.encode(x="low:Q"),
        whisker.encode(x="high:Q"),
        base.mark_text(align="left", dx=10, color=_INK, x="width").encode(text="brief:N"),
    ).properties(height=alt.Step(40))


def grouped_rates(groups: Sequence[str], colours: Sequence[str]) -> Chart:
    gap = 11
    step = gap * len(groups) + 28
    first_offset = (step - gap * (len(groups) - 1)) / 2
    base = _rows().encode(
        y=_model_rows(gap * len(groups) / 2 + 2),
        yOffset=alt.YOffset("offset:Q", scale=None),
        color=_groups(groups, colours),
        tooltip=[alt.Tooltip("group:N", title="Group"), *_RATE_TOOLTIP],
    )
    rate = alt.X("rate:Q", scale=_UNIT_SCALE, axis=_PERCENT_AXIS)
    return (
        alt.layer(
            base.mark_rule(strokeWidth=3, opacity=0.4, strokeCap="round").encode(x="low:Q", x2="high:Q"),
            base.mark_circle(size=80, opacity=1).encode(x=rate),
        )
        .transform_calculate(offset=f"{first_offset} + datum.place * {gap}")
        .properties(height=alt.Step(step, **{"for": "position"}))
    )


def stacked_bars(groups: Sequence[str], colours: Sequence[str], axis: alt.Axis) -> Chart:
    return (
        _rows()
        .mark_bar(size=_BAR)
        .encode(
            x=alt.X("value:Q", axis=axis),
            y=_model_rows(_BAR / 2 + 3),
            color=_groups(groups, colours),
            order="place:Q",
            tooltip=[
                alt.Tooltip("model:N", title="Model"),
                alt.Tooltip("group:N", title="Kind"),
                alt.Tooltip("full:N", title="Amount"),
            ],
        )
        .properties(height=alt.Step(40))
    )


def heat_map() -> Chart:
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


def numbered_scatter(axis: alt.Axis, logarithmic: bool) -> Chart:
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


def themed(chart: Chart) -> Chart:
    # An SVG file is changed out with Arial's letter widths, so it must be drawn in a font that shares them.
    return (
        chart.configure(font="Arial, Liberation Sans, Helvetica, sans-serif")
        .configure_view(stroke=None)
        .configure_axis(
            domain=False,
            ticks=False,
            gridColor=GREY,
            gridOpacity=0.22,
            labelColor=_INK,
            labelFontSize=12,
            labelLimit=320,
            labelPadding=6,
            titleColor=_INK,
            titleFontSize=12,
            titleFontWeight="normal",
            titlePadding=8,
        )
        .configure_axisX(labelSeparation=4)
        .configure_legend(
            columnPadding=16,
            orient="top",
            columns={"expr": "max(2, floor(width / 150))"},
            labelColor=_INK,
            labelFontSize=12,
            labelLimit=170,
            symbolType="circle",
            symbolOpacity=1,
            offset=12,
        )
        .configure_scale(rectBandPaddingInner=0.08)
        .configure_text(fontSize=12)
        .configure_title(anchor="start", fontSize=16, subtitleColor="#5a6475", subtitlePadding=6, offset=16)
    )
