"""The organiser's page for one study: its Run, Results, Export and Settings sections."""

import streamlit as st

from nantonac.web.ui.classroom import launcher
from nantonac.web.ui.common.access import require_organiser
from nantonac.web.ui.common.views import show_heading
from nantonac.web.ui.survey import controls, exports, new_study, overview, results, settings

show_heading("Study", wide=True)
require_organiser()

new_study.clear_browser_storage()
stored = overview.get_selected_study()
if stored.stage:
    launcher.show_projector_link(stored.code)
sections = {
    "Run": controls.show_controls,
    "Results": results.show_results,
    "Export": exports.show_exports,
    "Settings": settings.show_settings,
}
section = st.segmented_control(
    "Section",
    sections,
    default="Run",
    required=True,
    label_visibility="collapsed",
    width="stretch",
    key="section",
    bind="query-params",
)
overview.show_flash_message()
if section != "Settings":
    settings.close_editor(stored)
sections[section](stored)
overview.show_back_link()
