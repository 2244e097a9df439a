"""Sort ten new items, and score each method's prediction of that order."""

import streamlit as st

from nantonac.core.translation import _
from nantonac.datasets.sushi.catalogue import translate_catalogue
from nantonac.demo.comparison import compute_chance_margin, compute_quiz_scores
from nantonac.web.ui.common.job_status import get_session_cached, use_worker_fits
from nantonac.web.ui.common.navigation import get_page
from nantonac.web.ui.common.session import get_current_dataset
from nantonac.web.ui.common.views import (
    show_alert,
    show_heading,
    show_source_note,
    show_template,
)
from nantonac.web.ui.demo.answer_list import require_answers, show_answer_list
from nantonac.web.ui.demo.method_grid import get_method_ids
from nantonac.web.ui.demo.persistence import get_visitor_query, use_demo_state

dataset = get_current_dataset()
show_heading(_("Which method knew you best?"))

with use_demo_state(dataset) as state, use_worker_fits(dataset):
    require_answers(state)
    if "quiz" in state.offered or not state.quiz_order:
        state.offer_quiz(dataset)
        st.markdown(
            _(
                "Sort these, favourite at the top. Each method guesses this order from your "
                "earlier answers alone."
            )
        )
        show_answer_list(dataset, state, "quiz", "sort", _("Score the methods"), next_page="quiz")
    else:
        query, method_ids = get_visitor_query(dataset, state), get_method_ids(dataset, state)
        scores = get_session_cached(
            dataset,
            ("quiz", state.answers_key, *method_ids, *state.quiz_order),
            lambda: compute_quiz_scores(dataset, query, method_ids, state.quiz_order),
        )
        if scores:
            order = list(dataset.items.find_indices(state.quiz_order, "the quiz"))
            with st.container(key="quiz-scores"):
                show_template(
                    "quiz_scores",
                    scores=scores,
                    order=order,
                    items=translate_catalogue(dataset.items),
                )
        else:
            show_alert(
                _("None of the methods on your Results page can use your answers."), "problem"
            )
        chance_margin = compute_chance_margin(len(state.quiz_order))
        st.markdown(
            _(
                "**One person's figure is noisy.** A random guess at a list this long scores "
                "anywhere within ±{margin:.2f}, so the winner here could easily lose with your "
                "next list. It takes hundreds of people to tell methods apart.",
                margin=chance_margin,
            )
        )
        st.button(
            _("Take the quiz again"), type="primary", on_click=state.offer_quiz, args=(dataset,)
        )
        st.page_link(get_page("experiments"), label=_("See how they do over a thousand people →"))
    st.page_link(get_page("results"), label=_("← Back to the results"))
    show_source_note(dataset)
