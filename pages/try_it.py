"""Sort ten items, or rate them."""

import streamlit as st

from nantonac.core.translation import _
from nantonac.datasets.sushi.catalogue import get_sushi_catalogue
from nantonac.demo.prefetch import build_prefetch_jobs
from nantonac.demo.state import DemoState, DrawMode, list_rating_values
from nantonac.web.ui.common.background_fits import prefetch_models
from nantonac.web.ui.common.session import get_current_dataset
from nantonac.web.ui.common.views import show_heading, show_source_note
from nantonac.web.ui.demo.answer_list import show_answer_list
from nantonac.web.ui.demo.persistence import replace_demo_state, use_demo_state

dataset = get_current_dataset()
show_heading(
    _("Which sushi should you try next?")
    if dataset.items is get_sushi_catalogue()
    else _("What should you try next?")
)

with use_demo_state(dataset) as state:
    kind_labels = {"sort": _("Sort them")} if len(dataset.preferences.orders.value) else {}
    kind_labels |= {"rate": _("Rate them")} if list_rating_values(dataset) else {}
    if state.kind not in kind_labels:
        state.kind = "sort" if "sort" in kind_labels else "rate"
    with st.container(
        horizontal=True, vertical_alignment="center", horizontal_alignment="distribute"
    ):
        st.markdown(
            _("Drag them into your order, favourite at the top.")
            if state.kind == "sort"
            else _("Give each a rating. Go with your first feeling."),
            width="content",
        )
        if len(kind_labels) > 1:
            st.session_state["answer-kind"] = state.kind
            st.segmented_control(
                _("How to answer"),
                kind_labels,
                format_func=kind_labels.__getitem__,
                required=True,
                key="answer-kind",
                on_change=lambda: setattr(state, "kind", st.session_state["answer-kind"]),
                label_visibility="collapsed",
            )

    show_answer_list(
        dataset, state, "plate", state.kind, _("Show my recommendations"), next_page="results"
    )

    draw_labels: dict[DrawMode, str] = {
        "familiar": _("With the most familiar ten"),
        "random": _("With a random ten, as in the paper"),
    }
    with (
        st.container(horizontal_alignment="center"),
        st.popover(_("Start over"), type="tertiary", key=state.list_ids["plate"]),
    ):
        st.markdown(_("This clears all your answers."))
        for draw_mode, label in draw_labels.items():
            if st.button(label, width="stretch"):
                replace_demo_state(dataset, DemoState.start(dataset, draw_mode))
                st.rerun()
    show_source_note(dataset)
    st.caption(_("Your answers stay in this browser. Nothing is stored on the server."))
    prefetch_models(dataset, build_prefetch_jobs)
