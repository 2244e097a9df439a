"""Sort the five items with the highest posterior variance under the taste model."""

import streamlit as st

from nantonac.core.translation import _
from nantonac.demo.refinement import select_uncertain_items
from nantonac.web.ui.common.job_status import use_worker_fits
from nantonac.web.ui.common.navigation import get_page
from nantonac.web.ui.common.session import get_current_dataset
from nantonac.web.ui.common.views import show_heading, show_source_note
from nantonac.web.ui.demo.answer_list import require_answers, show_answer_list
from nantonac.web.ui.demo.persistence import get_visitor_query, use_demo_state

dataset = get_current_dataset()
show_heading(
    _("Sort five more"),
    _("Your taste for these is the hardest to guess, so sorting them helps the most."),
)

with use_demo_state(dataset) as state, use_worker_fits(dataset):
    require_answers(state)
    if "extra" not in state.offered:
        uncertain_items = select_uncertain_items(
            dataset, get_visitor_query(dataset, state), state.list_candidates(dataset)
        )
        state.offer_items(dataset, "extra", uncertain_items)
    show_answer_list(
        dataset, state, "extra", "sort", _("Update my recommendations"), next_page="results"
    )
    st.page_link(get_page("results"), label=_("← Back to the results"))
    show_source_note(dataset)
