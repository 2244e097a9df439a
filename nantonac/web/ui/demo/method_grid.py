"""The Results page's grid of recommendations per method."""

from functools import partial

import streamlit as st

from nantonac.core.dataset import Dataset
from nantonac.core.translation import N_, _, get_language
from nantonac.datasets.sushi.catalogue import translate_catalogue
from nantonac.demo.columns import (
    MethodColumn,
    compute_columns,
    list_applicable_methods,
    select_default_methods,
)
from nantonac.demo.comparison import find_shared_recommendations
from nantonac.demo.state import DemoState
from nantonac.methods.base import Method
from nantonac.methods.registry import configure_methods
from nantonac.web.ui.common.background_fits import get_background_fits
from nantonac.web.ui.common.components import mount_html
from nantonac.web.ui.common.job_status import JobStatus, clear_session_cache, get_session_cached
from nantonac.web.ui.common.views import render_template, show_source_note, show_template
from nantonac.web.ui.demo.answer_list import handle_answer_action
from nantonac.web.ui.demo.persistence import get_list_options, get_visitor_query

_MAX_SHARED_ITEMS = 3
_GROUP_LABELS = frozendict(
    orders=N_("From your order"),
    ratings=N_("From your ratings"),
    either=N_("From your order, your ratings or both"),
    nothing=N_("The same for everyone"),
)


def show_method_grid(dataset: Dataset, state: DemoState) -> bool:
    """Return whether the page must end with `await_next_column`."""
    columns, query = get_columns(dataset, state), get_visitor_query(dataset, state)
    st.markdown(
        _("Each method's picks, from simulated data. Tap one to see why.")
        if dataset.simulated
        else _("Each method's picks. Tap one to see why.")
    )
    html = render_template(
        "method_grid", columns=columns, items=translate_catalogue(dataset.items), query=query
    )
    mount_html(html, "method-grid", handle_answer_action)
    show_source_note(dataset)
    expander = st.expander(_("More methods"), key="more-methods", on_change="rerun")
    if expander.open:
        with expander:
            _show_method_picker(dataset, state)
    return any(column.is_pending for column in columns)


def await_next_column(job_status: JobStatus) -> None:
    """Rerun the page as soon as a pending column's fit has finished."""
    clear_session_cache()
    job_status.wait_for_any(get_background_fits("columns").first_jobs)
    st.rerun()


def show_shared_recommendations(dataset: Dataset, state: DemoState) -> None:
    lists = [c.recommendations for c in get_columns(dataset, state) if c.recommendations]
    if shared := find_shared_recommendations(lists)[:_MAX_SHARED_ITEMS]:
        st.header(_("The methods agree on"), anchor=False)
        show_template(
            "shared_recommendations",
            shared=shared,
            method_count=len(lists),
            items=translate_catalogue(dataset.items),
        )


def get_method_ids(dataset: Dataset, state: DemoState) -> list[str]:
    query = get_visitor_query(dataset, state)
    compute_defaults = partial(select_default_methods, dataset, query)
    return state.methods or get_session_cached(
        dataset, ("defaults", state.answers_key), compute_defaults
    )


def get_columns(dataset: Dataset, state: DemoState) -> list[MethodColumn]:
    query, method_ids = get_visitor_query(dataset, state), get_method_ids(dataset, state)
    options = get_list_options(dataset, state)

    def compute_ready_columns() -> list[MethodColumn]:
        compute = partial(compute_columns, dataset, query, method_ids, options)
        return get_background_fits("columns").compute(dataset, tuple(method_ids), compute)

    cache_key = ("columns", state.answers_key, options, *method_ids)
    return get_session_cached(dataset, cache_key, compute_ready_columns)


def _show_method_picker(dataset: Dataset, state: DemoState) -> None:
    methods = configure_methods(list_applicable_methods(dataset))

    def show_group(label: str, members: list[Method]) -> None:
        if not members:
            return
        names = {method.id: _(method.name) for method in members}
        key = f"methods-{members[0].id}-{get_language()}"

        def update_selection() -> None:
            selected, displayed = st.session_state[key], get_method_ids(dataset, state)
            kept = [id_ for id_ in displayed if id_ in selected or id_ not in names]
            state.methods = list(dict.fromkeys(kept + selected))

        st.session_state[key] = [id_ for id_ in get_method_ids(dataset, state) if id_ in names]
        st.pills(
            _(label),
            names,
            format_func=names.__getitem__,
            selection_mode="multi",
            key=key,
            on_change=update_selection,
        )

    for input_type, label in _GROUP_LABELS.items():
        show_group(label, [m for m in methods if m.input_type == input_type and not m.is_variant])
    if variants := [method for method in methods if method.is_variant]:
        with st.expander(_("Minor variants from the papers")):
            for input_type, label in _GROUP_LABELS.items():
                show_group(label, [m for m in variants if m.input_type == input_type])
    st.session_state["include-rare"] = state.include_rare
    st.toggle(
        _("Allow picks that few people have tried"),
        key="include-rare",
        on_change=lambda: setattr(state, "include_rare", st.session_state["include-rare"]),
    )
    if state.methods:
        st.button(_("Back to the usual methods"), on_click=setattr, args=(state, "methods", []))
