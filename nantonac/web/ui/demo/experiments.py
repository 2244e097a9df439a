"""The charts, table and downloads of the Experiments page."""

import hashlib
import json
from functools import partial
from typing import Any

import pandas as pd
import streamlit as st
lazy import vl_convert

from nantonac.charts.accuracy import build_accuracy_chart, get_metric_title
from nantonac.core.dataset import Dataset
from nantonac.datasets.export import encode_spreadsheet_csv
from nantonac.datasets.published import PAPER_ITEMS, PAPER_USERS, read_shipped_curves
from nantonac.demo import curves
from nantonac.demo.curves import CurveAxis, CurvePlan
from nantonac.demo.experiment_link import ExperimentView
from nantonac.methods.registry import METHODS
from nantonac.papers.reproduction import read_published_table1
from nantonac.web.context import get_context
from nantonac.web.ui.common.file_download import render_download_button
from nantonac.web.ui.common.views import show_alert, show_error
from nantonac.web.ui.demo.experiment_controls import FIELD_LABELS, get_dataset_key

_METRIC_DESCRIPTIONS = {
    "rho_unseen": "Spearman's ρ between predicted and true order, on items that the person had not "
    "answered. This is what a recommendation is. Higher is better.",
    "rho": "The paper's measure: ρ over all the test items, which include some that the person has "
    "just answered. It partly measures memory. Higher is better.",
    "mae": "How far a predicted rating is from the true one, on average. Lower is better.",
    "rmse": "Like the mean absolute error, with large misses counting more. Lower is better.",
    "ndcg": "How near the top of a list the person's liked items are. 1 is a perfect list.",
    "precision": "The share of a list that the person liked. Higher is better.",
    "recall": "The share of the person's liked items that a list finds, out of as many as it has "
    "room for. Higher is better.",
    "coverage": "The share of the items that are in anybody's list. Higher is more varied.",
}
_INPUT_TYPE_METHODS = ["taste-orders", "taste-ratings", "taste-both", "popular"]
_DEFAULT_VOTING_METHODS = ["rcr", "rcr-dv", "rcr-dv-neutral", "popular"]


def show_curves(
    dataset: Dataset, view: ExperimentView, plan: CurvePlan, table: pd.DataFrame
) -> None:
    metric, method_ids = view.metric, [*view.displayed_methods, "popular"]
    if not dataset.displayable_mask.any():
        show_alert(f"Figures are shown once {dataset.min_group_size} people have answered an item.")
        return
    for note in table.attrs.get("notes", ()):
        show_error(note, FIELD_LABELS)
    evaluated_ids = (*plan.methods, "popular")
    if missing := [METHODS[key].name for key in method_ids if key not in evaluated_ids]:
        show_alert(f"Not in these curves yet: {'; '.join(missing)}. Run an experiment to add them.")
    displayed = _filter_rows(table, metric, method_ids)
    is_sushi_survey = curves.is_sushi_survey(dataset)
    include_published = metric == "rho" and is_sushi_survey
    content_id = hashlib.sha256(repr((get_dataset_key(dataset), plan)).encode()).hexdigest()[:16]
    st.caption(
        f"{_describe_metric(dataset, metric)} Bars are 95% intervals, and the dashed line is "
        f"“{METHODS['popular'].name}”, which ignores the person's answers."
        + include_published * " Hollow diamonds are the paper's Table 1."
        + (is_sushi_survey and not include_published)
        * f" The paper's own results appear under “{get_metric_title('rho')}”."
    )
    titles: dict[CurveAxis, str] = {
        "items": f"By item-set size, with {plan.users:,} people",
        "users": f"By database size, with {plan.items} items each",
    }
    for (axis, title), column in zip(titles.items(), st.columns(2, gap="large"), strict=True):
        with column:
            st.subheader(title, anchor=False)
            st.markdown(curves.describe_curve(plan.select_curve(displayed, axis), axis))
            if spec := _show_chart(displayed, plan, axis, include_published):
                _show_chart_download(spec, axis, content_id)
    with st.expander("The table, and what each method is"):
        names = displayed["method"].map(lambda method_id: METHODS[method_id].name)
        st.dataframe(displayed.assign(method=names).round(3), hide_index=True)
        methods = [METHODS[method_id] for method_id in method_ids]
        lines = [f"- **{method.name}** (`{method.id}`): {method.summary}" for method in methods]
        st.markdown("\n".join(lines))
    render_download_button(
        "Download the table (CSV)",
        lambda: encode_spreadsheet_csv(table.assign(**plan.settings)),
        "accuracy.csv",
        "text/csv",
        content_id=content_id,
    )
    if is_sushi_survey:
        _show_findings(metric)


def _describe_metric(dataset: Dataset, metric: str) -> str:
    measure, is_top_n, _ = metric.partition("@")
    candidates = (
        " A list is drawn from all items, and checked against a hidden fifth of the answers."
        if curves.ranks_catalogue(dataset)
        else " A list is drawn from the person's hidden items, of which the better ones are liked."
    )
    return _METRIC_DESCRIPTIONS[measure] + candidates * bool(is_top_n)


def _filter_rows(table: pd.DataFrame, metric: str, method_ids: list[str]) -> pd.DataFrame:
    return table[(table["metric"] == metric) & table["method"].isin(method_ids)]


def _show_findings(metric: str) -> None:
    table = read_shipped_curves()
    st.header("Two closer looks, on the real survey", anchor=False)
    left, right = st.columns(2, gap="large")
    with left:
        st.subheader("Orders against ratings, fairly", anchor=False)
        _show_chart(_filter_rows(table, metric, _INPUT_TYPE_METHODS), curves.SHIPPED_PLAN, "items")
        st.markdown(
            "The paper compares orders with ratings through different methods. Here one model "
            "takes either kind of answer, so only the answers differ. A long order says more than "
            "as many ratings. A short one says less, because ratings also tell how much each item "
            "is liked. Both together are best."
        )
    with right:
        st.subheader("Why default voting fails at odd lengths", anchor=False)
        _show_chart(
            _filter_rows(table, metric, _DEFAULT_VOTING_METHODS), curves.SHIPPED_PLAN, "items"
        )
        st.markdown(
            f"Default voting, in “{METHODS['rcr-dv'].name}”, puts the items that you did not sort "
            "in the middle of your order. A list of three has no gap in its middle, so the paper "
            "inserts them after the second, which says that you dislike them. Two people with "
            "nothing in common then look like opposites, so whatever others like counts against "
            "an item. Tying the "
            f"inserted items with the middle one, as “{METHODS['rcr-dv-neutral'].name}” does, ends "
            "the collapse."
        )


def _show_chart(
    table: pd.DataFrame, plan: CurvePlan, axis: CurveAxis, include_published: bool = False
) -> dict[str, Any] | None:
    """Display one curve and return its Vega-Lite spec, or None if the curve is empty."""
    curve = plan.select_curve(table, axis)
    if curve.empty:
        show_alert("Nobody could be scored on this measure at these sizes.")
        return None
    include_published &= (plan.users, plan.items) == (PAPER_USERS, PAPER_ITEMS)
    title = plan.format_title(curve["source"].iloc[0], axis)
    title += ("Diamonds: Kamishima 2003, Table 1",) * include_published
    cache_key = (curve.to_json(orient="records"), axis, title, include_published)
    build_spec = partial(_build_spec, curve, axis, title, include_published)
    spec = get_context().charts.get_or_compute(cache_key, build_spec)
    st.vega_lite_chart(
        spec=spec, width="stretch", alt=f"Each method's accuracy by number of {axis}"
    )
    return spec


def _build_spec(
    curve: pd.DataFrame, axis: CurveAxis, title: tuple[str, ...], include_published: bool
) -> dict[str, Any]:
    published = read_published_table1().assign(users=PAPER_USERS, items=PAPER_ITEMS)
    chart = build_accuracy_chart(curve, axis, published if include_published else None)
    style = {"anchor": "start", "fontSize": 12, "fontWeight": "normal"}
    return chart.to_dict(validate=False) | {"title": {"text": list(title), **style}}


def _show_chart_download(spec: dict[str, Any], axis: CurveAxis, content_id: str) -> None:
    render_download_button(
        "Download this chart (SVG)",
        lambda: _render_svg(spec | {"width": 520}).encode(),
        f"accuracy-by-{axis}.svg",
        "image/svg+xml",
        content_id=content_id,
        button_type="tertiary",
    )


def _render_svg(spec: dict[str, Any]) -> str:
    convert = partial(vl_convert.vegalite_to_svg, spec, allowed_base_urls=[])
    return get_context().charts.get_or_compute(json.dumps(spec), convert)
