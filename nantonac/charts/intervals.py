"""Dot charts with a labelled row per item. Labels wrap, and are never truncated."""

import textwrap
from collections.abc import Sequence
from unicodedata import east_asian_width

import altair as alt
import pandas as pd

from nantonac.core.text import deduplicate_names

SERIES_COLOURS = ("#0072b2", "#e69f00", "#009e73", "#cc79a7", "#56b4e9", "#d55e00")
_SERIES_SHAPES = ("circle", "square", "triangle-up", "diamond", "cross", "triangle-down")
_LABEL_COLUMNS = 20  # Leaves half of a phone's screen for the plot.
_LINE_HEIGHT = 13
_SERIES_SPACING = 10


def wrap_label(label: str, column_count: int = _LABEL_COLUMNS) -> str:
    is_wide = any(east_asian_width(character) in "WF" for character in label)
    return textwrap.fill(label, column_count // 2 if is_wide else column_count)


def create_row_chart(
    table: pd.DataFrame, label_column: str, title: str, min_row_height: int = 24
) -> alt.Chart:
    """Return a chart without a mark, whose y axis lists the labels in the order of `table`."""
    codes, labels = pd.factorize(table[label_column])
    wrapped = deduplicate_names(wrap_label(str(label)) for label in labels)
    line_count = max((label.count("\n") + 1 for label in wrapped), default=1)
    axis = alt.Axis(
        labelExpr=r"split(datum.value || '', '\n')",  # The tick above the first row has no value.
        labelOffset=alt.expr(rf"(1 - length(split(datum.value, '\n'))) * {_LINE_HEIGHT / 2}"),
        labelLineHeight=_LINE_HEIGHT,
        labelLimit=0,
        labelOverlap=False,
        grid=True,
        tickBand="extent",
        titleAngle=0,
        titleAlign="right",
        titleX=-8,
        titleY=-6,
    )
    height = {"step": max(min_row_height, line_count * _LINE_HEIGHT + 8), "for": "position"}
    # The domain is explicit: with `sort=None`, Vega keeps its first order when the data changes.
    rows = alt.Y("row:N", title=title, axis=axis).scale(type="band", domain=wrapped, padding=0.12)
    data = table.assign(row=[wrapped[code] for code in codes])
    return alt.Chart(data, height=alt.Step.from_dict(height)).encode(rows)


def create_legend(title: str | None, labels: Sequence[str] = ()) -> alt.Legend:
    """A legend above the chart, in as many columns as fit a phone."""
    column_count = max(min(26 // (max(map(len, labels), default=0) + 3), 6), 1)
    return alt.Legend(title=title, orient="top", labelLimit=0, columns=column_count)


def build_interval_chart(
    table: pd.DataFrame,
    label_column: str,
    label_title: str,
    columns: Sequence[str],
    title: str,
    zero: bool = True,
    series: str | None = None,
) -> alt.LayerChart:
    """Plot `columns`: an estimate and, optionally, its bounds. `series` has up to six values."""
    table = table[[label_column, *columns, *filter(None, [series])]]
    names = table[series].unique().tolist() if series else []
    base = create_row_chart(table, label_column, label_title, _SERIES_SPACING * len(names) + 22)
    estimate, *bounds = (f"{column}:Q" for column in columns)
    x = alt.X(estimate, title=wrap_label(title, 30).split("\n")).scale(zero=zero)
    dots = base.mark_point(filled=True, size=60, opacity=1, color=SERIES_COLOURS[0]).encode(x)
    lines = base.mark_rule(color="#85888f", strokeWidth=2)
    if series:
        field, legend = f"{series}:N", create_legend(None, names)
        colour = alt.Color(field, legend=legend).scale(domain=names, range=SERIES_COLOURS)
        shape = alt.Shape(field, legend=legend).scale(domain=names, range=_SERIES_SHAPES)
        offset = alt.YOffset(field).scale(domain=names)
        dots, lines = dots.encode(colour, shape, offset), lines.encode(offset)
    layers = [lines.encode(alt.X(bounds[0], title=x["title"]), alt.X2(bounds[1]))] if bounds else []
    chart = alt.layer(*layers, dots)
    assert isinstance(chart, alt.LayerChart)
    return chart
