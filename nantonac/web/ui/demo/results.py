"""The sections of the Results page other than the method grid."""

from functools import partial

import streamlit as st

from nantonac.core.dataset import Dataset
from nantonac.core.preferences import Preferences
from nantonac.core.translation import N_, _, format_names, ngettext
from nantonac.datasets.sushi.catalogue import translate_catalogue
from nantonac.demo.comparison import find_contradictions
from nantonac.demo.refinement import RankChange, compute_consensus_changes, compute_rank_changes
from nantonac.demo.state import DemoState
from nantonac.web.ui.common.components import mount_html
from nantonac.web.ui.common.job_status import get_session_cached
from nantonac.web.ui.common.navigation import get_page
from nantonac.web.ui.common.views import render_template, show_alert, show_template
from nantonac.web.ui.demo.answer_list import handle_answer_action
from nantonac.web.ui.demo.persistence import get_list_options, get_visitor_query

_MAX_EXPANDED_PAIRS = 3


def show_rank_changes(dataset: Dataset, state: DemoState) -> None:
    if not state.extra_orders:
        return
    previous_query = state.build_query(dataset, without_last_round=True)
    query, options = get_visitor_query(dataset, state), get_list_options(dataset, state)
    compute = partial(compute_rank_changes, dataset, previous_query, query, state.methods, options)
    cache_key = ("changes", state.answers_key, options, *state.methods)
    method, changes = get_session_cached(dataset, cache_key, compute)
    if method:
        st.header(_("What your last five moved"), anchor=False)
        st.text(
            _(
                "The picks of {name} now, and where each stood before.",
                name=format_names([method.name]),
            )
        )
        _show_change_list(
            dataset, query, changes, unchanged_label=_("no change"), before_label=N_("was {rank:g}")
        )


def show_consensus_comparison(dataset: Dataset, query: Preferences) -> None:
    show_alert(_("You have answered every item, so there is nothing left to recommend."))
    changes = compute_consensus_changes(dataset, query)
    if len(changes) < len(query.answered.item):
        show_alert(
            _(
                "Items that fewer than {count} people answered are not compared.",
                count=dataset.min_group_size,
            )
        )
    if not changes:
        return
    st.header(_("Your order beside everyone's"), anchor=False)
    largest = max(changes, key=lambda change: change.distance)
    if largest.distance:
        show_alert(
            _(
                "You differ most on {name}: your number {own:g} is everyone's number "
                "{consensus:g}.",
                name=translate_catalogue(dataset.items)[largest.item].name,
                own=largest.new_rank,
                consensus=largest.old_rank,
            )
        )
    _show_change_list(
        dataset,
        query,
        changes,
        unchanged_label=_("same as everyone"),
        before_label=N_("everyone: {rank:g}"),
    )


def _show_change_list(
    dataset: Dataset, query: Preferences, changes: list[RankChange], **labels: str
) -> None:
    with st.container(width=560):
        show_template(
            "rank_changes",
            changes=changes,
            items=translate_catalogue(dataset.items),
            answered=query.answered.item,
            **labels,
        )


def show_contradictions(dataset: Dataset, state: DemoState) -> None:
    if not (state.order and state.ratings):
        return
    st.header(_("Your order against your ratings"), anchor=False)
    pairs = find_contradictions(get_visitor_query(dataset, state))
    if not pairs:
        st.markdown(_("They never contradict each other. In the 2003 survey, 70% of people's did."))
        return
    st.markdown(
        ngettext(
            "They contradict each other on {count} pair. That is usual: it happened to 70% of the "
            "people in the 2003 survey.",
            "They contradict each other on {count} pairs. That is usual: it happened to 70% of "
            "the people in the 2003 survey.",
            len(pairs),
        )
    )
    with st.container(width=720):
        show_template(
            "contradictions",
            pairs=pairs[:_MAX_EXPANDED_PAIRS],
            items=translate_catalogue(dataset.items),
        )
        if collapsed_pairs := pairs[_MAX_EXPANDED_PAIRS:]:
            with st.expander(_("{count} more", count=len(collapsed_pairs))):
                show_template(
                    "contradictions",
                    pairs=collapsed_pairs,
                    items=translate_catalogue(dataset.items),
                )


def show_next_steps(dataset: Dataset, state: DemoState) -> None:
    steps = state.list_next_steps(dataset)

    def handle_click(step: str) -> None:
        handle_answer_action(step)
        if step in steps:
            st.switch_page(get_page(step))

    html = render_template("next_steps", steps=steps, item_count=len(state.offered["plate"]))
    mount_html(html, "next-steps", handle_click)
