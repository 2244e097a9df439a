"""Items, taste groups and the visitor on the taste model's two principal axes."""

import streamlit as st

from nantonac.core.translation import _
from nantonac.demo.taste_map import can_cluster
from nantonac.web.ui.common.components import mount_html
from nantonac.web.ui.common.job_status import use_worker_fits
from nantonac.web.ui.common.navigation import get_page
from nantonac.web.ui.common.session import get_current_dataset
from nantonac.web.ui.common.views import (
    show_alert,
    show_heading,
    show_source_note,
)
from nantonac.web.ui.demo.persistence import use_demo_state
from nantonac.web.ui.demo.taste_map import get_taste_map_view

dataset = get_current_dataset()
show_heading(
    _("Taste map"),
    _(
        "The same people tend to like things that lie close together. The further you lie in the "
        "direction of one, the more you like it compared with everyone else."
    ),
)

with use_demo_state(dataset) as state, use_worker_fits(dataset):
    if not state.has_answers:
        st.page_link(get_page("try_it"), label=_("Sort or rate ten to put yourself on the map →"))
    view = get_taste_map_view(dataset, state)
    mount_html(view.html)
    show_source_note(dataset)
    if can_cluster(dataset):
        st.header(_("Taste groups"), anchor=False)
        if not view.has_groups:
            show_alert(
                _(
                    "There is no evidence of taste groups in this data: splitting people in two "
                    "predicts their answers no better than treating them as one group."
                )
            )
        else:
            st.markdown(
                _(
                    "People who sort alike, and each group's favourites. Tastes shade into each "
                    "other, so try several numbers of groups."
                )
            )
            st.session_state["cluster-count"] = state.cluster_count
            st.segmented_control(
                _("Number of groups"),
                range(2, 7),
                required=True,
                key="cluster-count",
                on_change=lambda: setattr(
                    state, "cluster_count", st.session_state["cluster-count"]
                ),
            )
            mount_html(view.groups_html)
            if dataset.min_group_size > 1:
                st.caption(
                    _(
                        "A group of fewer than {count} people is not shown.",
                        count=dataset.min_group_size,
                    )
                )
