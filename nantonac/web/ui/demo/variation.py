"""The Results page's section "How your results vary".

An axis is computed only once the browser requests it, when the chart scrolls into view.
While its fits run, the browser repeats the request, and gets their progress.
"""

from functools import partial

import streamlit as st

from nantonac.core.dataset import Dataset
from nantonac.core.translation import (
    _,
    localize_number,
)
from nantonac.datasets.sushi.catalogue import translate_catalogue
from nantonac.demo.state import DemoState
from nantonac.demo.variation import (
    Variation,
    compute_item_variation,
    compute_user_variation,
    list_user_counts,
)
from nantonac.web.ui.common.background_fits import get_background_fits
from nantonac.web.ui.common.components import mount_rank_chart
from nantonac.web.ui.common.fragments import create_visitor_fragment
from nantonac.web.ui.common.job_status import get_session_cached
from nantonac.web.ui.common.navigation import get_page
from nantonac.web.ui.common.session import get_current_dataset
from nantonac.web.ui.common.views import format_people
from nantonac.web.ui.demo.method_grid import get_columns
from nantonac.web.ui.demo.persistence import get_demo_state, get_list_options, get_visitor_query


def show_variation(dataset: Dataset, state: DemoState) -> None:
    if not _get_chart_data(dataset, state)["axes"]:
        return
    st.header(_("How your results vary"), anchor=False)
    _run_chart_fragment()
    st.page_link(get_page("experiments"), label=_("See the same two axes for everybody →"))


@create_visitor_fragment
def _run_chart_fragment() -> None:
    dataset = get_current_dataset()
    data = _get_chart_data(dataset, get_demo_state(dataset))
    mount_rank_chart(data | {"texts": _translate_texts()}, _handle_request)


def _translate_texts() -> dict[str, str]:
    return {
        "axes": _("What to vary"),
        "items": _("As you answer more"),
        "users": _("As more people answer"),
        "methods": _("Method"),
        "ranks": _("Place among the picks"),
        "keptKey": _("A final pick"),
        "droppedKey": _("Drops out"),
        "laterKey": _("You answer it later, so it leaves the list"),
        "kept": _("ends at {rank}"),
        "dropped": _("drops out"),
        "later": _("answered later"),
        "empty": _("This method has no picks yet."),
        "loading": _("Working out the picks…"),
    }


def _handle_request(axis: str) -> None:
    st.session_state["variation-axis"] = axis


def _get_chart_data(dataset: Dataset, state: DemoState) -> dict[str, object]:
    query, options = get_visitor_query(dataset, state), get_list_options(dataset, state)
    all_columns = get_columns(dataset, state)
    columns = [column.recommendations for column in all_columns if column.recommendations]
    is_available = {
        "items": len(query.answered.item) > 2,
        "users": len(list_user_counts(dataset)) > 1,
    }
    axes = [axis for axis in is_available if is_available[axis] and columns]
    axis = st.session_state.get("variation-axis")
    if axis not in axes or any(column.is_pending for column in all_columns):
        return {"axes": axes}
    compute = (
        partial(compute_item_variation, dataset, state, columns, options)
        if axis == "items"
        else partial(compute_user_variation, dataset, query, columns, options)
    )
    method_ids = [column.method.id for column in columns]
    cache_key = ("variation", axis, state.answers_key, options, *method_ids)
    fits = get_background_fits("variation")

    def compute_chart() -> dict[str, object] | None:
        if fits.is_running(dataset, cache_key):
            return None
        variation = fits.compute(dataset, cache_key, compute)
        return _serialize(dataset, variation, axis) if fits.is_complete else None

    if chart := get_session_cached(dataset, cache_key, compute_chart):
        return {"axes": axes, "chart": chart}
    return {"axes": axes, "pending": {"axis": axis, "progress": fits.progress}}


def _serialize(dataset: Dataset, variation: Variation, axis: str) -> dict[str, object]:
    items = translate_catalogue(dataset.items)

    def format_size(size: int) -> str:
        if axis == "items":
            return _("{count} answers", count=size)
        return format_people(size, dataset.simulated)

    def describe_subset(size: int) -> str:
        if size == variation.sizes[-1]:
            return _("The same picks as above.")
        if axis == "users":
            return _("As if only the first {count:,} had answered.", count=size)
        names = ", ".join(items[item].name for item in variation.answered_items[:size])
        return _("Only your answers on: {names}.", names=names)

    listed = {item for lists in variation.lists.values() for top in lists for item in top}
    return {
        "axis": axis,
        "title": _("Number of your answers")
        if axis == "items"
        else _("Number of people who answered"),
        "steps": [
            {
                "tick": localize_number(f"{size:,}"),
                "heading": _("With {size}", size=format_size(size)),
                "subset": describe_subset(size),
            }
            for size in variation.sizes
        ],
        "summary": variation.describe_settling(format_size),
        "answered": variation.answered_items,
        "names": {item: items[item].name for item in listed},
        "pictures": {item: items[item].picture for item in listed},
        "methods": [
            {"id": method.id, "name": _(method.name), "colour": method.colour, "lists": lists}
            for method, lists in variation.lists.items()
        ],
    }
