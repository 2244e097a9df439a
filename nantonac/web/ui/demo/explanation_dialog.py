"""The Results page's dialog "Why this pick?". The browser repeats an unanswered request."""

from dataclasses import replace
from functools import partial

import streamlit as st

from nantonac.analysis.explanation import explain_recommendation
from nantonac.core.dataset import Dataset
from nantonac.core.errors import MethodNotApplicableError
from nantonac.core.messages import apply_display_names
from nantonac.core.translation import _
from nantonac.datasets.sushi.catalogue import translate_catalogue
from nantonac.demo.state import DemoState
from nantonac.runtime.model_cache import use_fitter
from nantonac.web.ui.common.components import mount_dialog
from nantonac.web.ui.common.fragments import create_visitor_fragment
from nantonac.web.ui.common.job_status import get_session_cached
from nantonac.web.ui.common.session import get_current_dataset
from nantonac.web.ui.common.views import render_template
from nantonac.web.ui.demo.method_grid import get_columns
from nantonac.web.ui.demo.persistence import get_demo_state, get_visitor_query

_REQUEST_KEY = "explanation-request"  # A clicked `data-action`, "#", and a nonce.
_RESPONSE_KEY = "explanation-response"


def show_explanation_dialog(dataset: Dataset, state: DemoState, has_pending_columns: bool) -> None:
    if request := st.session_state.pop(_REQUEST_KEY, None):
        html = _render_explanation(dataset, state, request)
        if html or not has_pending_columns:  # A withdrawal may have made the pick's column pending.
            st.session_state[_RESPONSE_KEY] = {"request": request, "html": html}
    if has_pending_columns:  # This run waits for them, and a fragment's run would queue behind it.
        with st.container():  # As a fragment does, so that the element keeps its position.
            _mount_response()
    else:
        _run_dialog_fragment()


@create_visitor_fragment
def _run_dialog_fragment() -> None:
    """A click reruns only this fragment, unless the grid is stale or a model must be fitted."""
    if request := st.session_state.get(_REQUEST_KEY):
        dataset = get_current_dataset()
        state = get_demo_state(dataset)
        is_stale = any(column.is_pending for column in get_columns(dataset, state))
        with use_fitter(lambda key, function: st.rerun()):
            if is_stale or not (html := _render_explanation(dataset, state, request)):
                st.rerun()
        del st.session_state[_REQUEST_KEY]
        st.session_state[_RESPONSE_KEY] = {"request": request, "html": html}
    _mount_response()


def _mount_response() -> None:
    mount_dialog(
        _("Why this pick?"),
        st.session_state.pop(_RESPONSE_KEY, None),
        lambda request: st.session_state.update({_REQUEST_KEY: request}),
    )


def _render_explanation(dataset: Dataset, state: DemoState, request: str) -> str:
    """Return an empty string if `request` matches no current recommendation."""
    action = request.rpartition("#")[0]
    recommendations_by_action = {
        f"{column.method.id} {item}": (column.method, item)
        for column in get_columns(dataset, state)
        if column.recommendations
        for item in column.recommendations.items.tolist()
    }
    if action not in recommendations_by_action:
        return ""
    method, item = recommendations_by_action[action]
    query, items = get_visitor_query(dataset, state), translate_catalogue(dataset.items)
    if items is not query.items:  # The labels of an explanation name the query's items.
        query = replace(query, items=items)
    compute = partial(explain_recommendation, dataset, query, method, item)
    cache_key = ("explanation", state.answers_key, action)
    try:
        explanation = get_session_cached(dataset, cache_key, compute)
    except MethodNotApplicableError as error:  # A plugin's `explain` failed.
        return render_template("alert", text=apply_display_names(error.message), tone="problem")
    return render_template(
        "explanation",
        explanation=explanation,
        method=method,
        item=items[item],
        items=items,
        simulated=dataset.simulated,
    )
