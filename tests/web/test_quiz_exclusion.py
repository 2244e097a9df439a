"""The Results page after the quiz, with the browser components replaced by their HTML."""

import html
import re

import pytest
from streamlit.testing.v1 import AppTest

from nantonac.demo.columns import ListOptions, compute_columns
from nantonac.demo.state import DemoState
from tests.factories import make_two_cluster_dataset


def render_results():
    import contextlib
    import runpy
    from unittest.mock import patch

    import streamlit as st

    # Imported before patching, so that these modules do not retain the mocks.
    from nantonac.web.ui.demo import explanation_dialog, method_grid, results, variation  # noqa: F401

    def show_html(name, data, *_):
        st.code(data)

    dataset, state = st.session_state["test_dataset"], st.session_state["test_state"]
    with (
        patch("nantonac.web.ui.common.components._mount_component", show_html),
        patch("nantonac.web.ui.common.session.get_current_dataset", lambda: dataset),
        patch(
            "nantonac.web.ui.demo.persistence.use_demo_state",
            lambda _: contextlib.nullcontext(state),
        ),
        patch(
            "nantonac.web.ui.common.job_status.use_worker_fits",
            lambda _: contextlib.nullcontext(),
        ),
        patch(
            "nantonac.web.ui.common.background_fits.use_fitter",
            lambda _: contextlib.nullcontext(),
        ),
        patch("nantonac.web.ui.common.views.show_source_note"),
        patch("nantonac.web.ui.demo.variation.show_variation"),
        patch("nantonac.web.ui.demo.explanation_dialog.show_explanation_dialog"),
    ):
        runpy.run_path(st.session_state["test_page"])


@pytest.fixture
def create_results_app(pytestconfig):
    def create_app(dataset, state):
        app = AppTest.from_function(render_results, default_timeout=120)
        app.session_state["test_dataset"], app.session_state["test_state"] = dataset, state
        app.session_state["test_page"] = str(pytestconfig.rootpath / "pages" / "results.py")
        return app

    return create_app


def get_recommended_names(app):
    assert not app.run().exception
    markup = "".join(element.value for element in app.code)
    return set(map(html.unescape, re.findall(r'(?:<b>|<span class="grow">)([^<]+)<', markup)))


def create_sorted_state(dataset):
    state = DemoState.start(dataset)
    state.accept_order("plate", state.offered["plate"])
    return state


def test_results_after_quiz_excludes_quiz_items_from_cached_sections(panel, create_results_app):
    state = create_sorted_state(panel)
    state.offer_items(panel, "extra", state.list_candidates(panel)[:5])
    state.accept_order("extra", state.offered["extra"])
    state.methods = ["taste-orders", "rcr", "popular"]
    app = create_results_app(panel, state)
    initial_names = get_recommended_names(app)
    quiz_items = [item for item in panel.items if item.name in initial_names]
    assert len(quiz_items) >= 5
    state.quiz_order = [item.id for item in quiz_items]
    recommended_names = get_recommended_names(app)
    assert not recommended_names & {item.name for item in quiz_items}
    assert len(recommended_names & {item.name for item in panel.items}) >= 5


def test_results_after_quiz_of_all_remaining_items_has_no_recommendations(create_results_app):
    dataset = make_two_cluster_dataset(item_count=14)
    state = create_sorted_state(dataset)
    state.offer_quiz(dataset)
    state.accept_order("quiz", state.offered["quiz"])
    app = create_results_app(dataset, state).run()
    assert not app.exception
    headers = [header.value for header in app.header]
    assert headers == ["Your order beside everyone's", "Go further"]


def test_columns_after_quiz_keep_untried_item_and_do_not_learn_from_quiz():
    dataset = make_two_cluster_dataset(item_count=14)
    state = create_sorted_state(dataset)
    state.offer_quiz(dataset)
    untried_id = state.offered["quiz"][0]
    state.swap_item(dataset, "quiz", untried_id)
    state.accept_order("quiz", state.offered["quiz"])
    state = DemoState.restore(dataset, state.model_dump_json())
    query, quiz_items = state.build_query(dataset), state.get_quiz_items(dataset)
    assert len(quiz_items) == 3
    assert not set(query.answered.item) & set(quiz_items)
    options = ListOptions(include_rare=True, excluded_items=quiz_items)
    for column in compute_columns(dataset, query, ["taste-orders", "popular"], options):
        assert column.recommendations.items.tolist() == [dataset.items.find_index(untried_id)]
