"""Each method's recommendations, side by side."""

import streamlit as st

from nantonac.core.translation import _
from nantonac.methods.selection import get_candidate_items
from nantonac.web.ui.common.job_status import use_worker_fits
from nantonac.web.ui.common.session import get_current_dataset
from nantonac.web.ui.common.views import show_heading, show_source_note
from nantonac.web.ui.demo import explanation_dialog, method_grid, results, variation
from nantonac.web.ui.demo.answer_list import require_answers
from nantonac.web.ui.demo.persistence import get_visitor_query, use_demo_state

dataset = get_current_dataset()
show_heading(_("What to try next"), wide=True)

is_incomplete = False
with use_demo_state(dataset) as state, use_worker_fits(dataset) as job_status:
    require_answers(state)
    query = get_visitor_query(dataset, state)
    if len(get_candidate_items(dataset, query, state.get_quiz_items(dataset))):
        is_incomplete = method_grid.show_method_grid(dataset, state)
        explanation_dialog.show_explanation_dialog(dataset, state, is_incomplete)
        results.show_rank_changes(dataset, state)
        method_grid.show_shared_recommendations(dataset, state)
        variation.show_variation(dataset, state)
    else:
        show_source_note(dataset)
        results.show_consensus_comparison(dataset, query)
    results.show_contradictions(dataset, state)
    st.header(_("Go further"), anchor=False)
    results.show_next_steps(dataset, state)
if is_incomplete:
    method_grid.await_next_column(job_status)
