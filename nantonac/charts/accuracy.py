"""Accuracy curves and interval plots, from the tables that `evaluate` returns."""

import json
from collections.abc import Iterable
from itertools import cycle
from typing import Any, Literal

import altair as alt
import pandas as pd

from nantonac.methods.registry import METHODS

_METRIC_TITLES = frozendict(
    {
        "rho_unseen": "ρ on unanswered items",
        "rho": "ρ on all test items",
        "mae": "Mean absolute error",
        "rmse": "Root mean square error",
        "coverage": "Coverage",
        "ndcg@": "nDCG at ",
        "precision@": "Precision at ",
        "recall@": "Recall at ",
        "coverage@": "Catalogue coverage at ",
    }
)
_AXIS_TITLES = frozendict(items="Items answered by each person", users="People in the database")
_SHAPES = ["circle", "square", "triangle-up", "cross", "triangle-down", "triangle-right"]
_PALETTE = ["#4c78a8", "#f58518", "#e45756", "#72b7b2", "#54a24b", "#b279a2", "#9d755d"]

type Axis = Literal["items", "users"]


def get_metric_title(metric: str) -> str:
    measure, separator, cutoff = metric.partition("@")
    return _METRIC_TITLES.get(measure + separator, measure + separator) + cutoff


def build_results_chart(table: pd.DataFrame) -> alt.VConcatChart:
    """Stack a panel per metric: curves if the sample sizes vary, and otherwise interval plots."""
    axes: list[Any] = [axis for axis in _AXIS_TITLES if table[axis].nunique() > 1]
    panels = []
    for _, rows in table.groupby(["metric", *axes[1:]], sort=False):
        panel = (
            build_accuracy_chart(rows, axes[0], show_ids=True) if axes else _plot_intervals(rows)
        )
        size = f"{rows['users'].iloc[0]:,} respondents" if axes[1:] else ""
        panels.append(panel.properties(width=420, title=size))
    title = alt.Title(f"Source: {'; '.join(table['source'].unique())}", fontWeight="normal")
    scales = alt.ScaleResolveMap(color="independent", shape="independent")
    return alt.VConcatChart(vconcat=panels, title=title, resolve=alt.Resolve(scale=scales))


def _plot_intervals(table: pd.DataFrame) -> alt.LayerChart:
    colours = _assign_colours(table["method"])
    base = alt.Chart(to_inline_data(table)).encode(
        x=alt.X(
            "mean:Q",
            title=get_metric_title(table["metric"].iloc[0]),
            scale=alt.Scale(zero=False, padding=24),
        ),
        y=alt.Y("method:N", title="Method", sort=None, axis=alt.Axis(labelLimit=0)),
    )
    scale = alt.Scale(domain=[*colours], range=[*colours.values()])
    coloured = base.encode(color=alt.Color("method:N", scale=scale, legend=None))
    layers = [
        coloured.mark_rule(strokeWidth=5, opacity=0.3).encode(x="low:Q", x2="high:Q"),
        coloured.mark_point(filled=True, size=65, opacity=1),
        base.mark_text(dy=-11, color="gray").encode(text=alt.Text("mean:Q", format=".3f")),
    ]
    return alt.LayerChart(layer=layers, height=alt.Step(36))


def _assign_colours(method_ids: Iterable[str]) -> dict[str, str]:
    """Registered methods come first, in their own colours. Others, and grid rows, use a palette."""
    ids, palette = dict.fromkeys(method_ids), cycle(_PALETTE)
    colours = {method.id: method.colour for method in METHODS.values() if method.id in ids}
    return colours | {method_id: next(palette) for method_id in ids if method_id not in colours}


def build_accuracy_chart(
    table: pd.DataFrame,
    x_column: Axis,
    published: pd.DataFrame | None = None,
    show_ids: bool = False,
) -> alt.LayerChart:
    """Plot one metric's means and 95% intervals, with `popular` dashed and `published` marked."""
    colours = _assign_colours(table["method"])
    names = {method_id: method_id if show_ids else METHODS[method_id].name for method_id in colours}
    table = table.assign(name=table["method"].map(names))
    sizes = sorted(set(table[x_column].tolist()))
    is_log_scale = sizes[-1] >= 10 * sizes[0]
    x = alt.X(
        f"{x_column}:Q",
        title=_AXIS_TITLES[x_column],
        scale=alt.Scale(
            type="log" if is_log_scale else "linear", zero=False, nice=False, padding=14
        ),
        axis=alt.Axis(values=sizes, format=",d", grid=False, labelOverlap=True),
    )
    y = alt.Y(
        "mean:Q", title=get_metric_title(table["metric"].iloc[0]), scale=alt.Scale(zero=False)
    )
    legend = alt.Legend(
        title=None, orient="bottom", columns=1, labelLimit=0, symbolSize=90, symbolOpacity=1
    )
    colour_scale = alt.Scale(domain=[*names.values()], range=[*colours.values()])
    shape_scale = alt.Scale(
        domain=[*names.values()], range=[_SHAPES[i % len(_SHAPES)] for i in range(len(names))]
    )
    colour = alt.Color("name:N", scale=colour_scale, legend=legend)
    tooltips = [alt.Tooltip(f"{name}:Q", format=".3f") for name in ("mean", "low", "high")]
    base = alt.Chart(to_inline_data(table)).encode(x=x, color=colour)
    layers: list[Any] = [
        base.mark_rule(strokeWidth=5, opacity=0.3).encode(y="low:Q", y2="high:Q"),
        base.mark_line(strokeWidth=2).encode(
            y=y,
            strokeDash=alt.condition(
                alt.datum.method == "popular", alt.value([6, 4]), alt.value([])
            ),
        ),
        base.mark_point(filled=True, size=65, opacity=1).encode(
            y=y,
            shape=alt.Shape("name:N", scale=shape_scale, legend=legend),
            tooltip=["name:N", "items:Q", "users:Q", *tooltips, "source:N"],
        ),
    ]
    if published is not None and len(points := published[published["method"].isin(names)]):
        points = points.assign(name=points["method"].map(names))
        diamonds = alt.Chart(to_inline_data(points.assign(source="Kamishima 2003, Table 1")))
        layers.append(
            diamonds.mark_point(shape="diamond", size=150, strokeWidth=2, opacity=1).encode(
                x=x, y=y, color=colour, tooltip=["name:N", tooltips[0], "source:N"]
            )
        )
    return alt.LayerChart(layer=layers, height=380 + 28 * len(names))


def to_inline_data(table: pd.DataFrame) -> alt.InlineData:
    return alt.InlineData(values=json.loads(table.to_json(orient="records")))
