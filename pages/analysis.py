"""The Analysis page: conclusions from the selected data set, or a study's results."""

import streamlit as st

from nantonac.core.dataset import SOURCE_PREFIX
from nantonac.web.context import get_context
from nantonac.web.ui.analysis.view import show_analysis
from nantonac.web.ui.common.session import (
    get_current_dataset,
    get_snapshot_pin,
    is_organiser,
    persist_dataset_selection,
)
from nantonac.web.ui.common.views import show_heading
from nantonac.web.ui.data.selection import show_dataset_selector
lazy from nantonac.survey.responses import CLEAN_SUFFIX
lazy from nantonac.web.ui.survey.results import show_results

show_heading("Analysis")
show_dataset_selector()
with st.container(key="memory"):
    persist_dataset_selection()
dataset = get_current_dataset(get_snapshot_pin())
# A visitor's own upload has a `min_group_size` of 1.
is_public = dataset.min_group_size > 1 and not is_organiser()
if dataset.origin == "study" and not is_public:
    code = dataset.source.removeprefix(SOURCE_PREFIX).removesuffix(CLEAN_SUFFIX)
    show_results(get_context().studies.get_study(code), dataset.source.endswith(CLEAN_SUFFIX))
else:
    show_analysis(dataset, is_public)
