"""The Learn page: an interactive lesson on the methods, in nine steps."""

import streamlit as st

from nantonac.core.translation import _
from nantonac.web.ui.common.components import mount_lesson
from nantonac.web.ui.common.views import show_heading

show_heading(_("How it works, by hand"))
# The step is a query parameter, so it can be linked to and survives a reconnection.
mount_lesson(st.query_params.get("step", ""), lambda step_id: st.query_params.update(step=step_id))
