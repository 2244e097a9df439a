"""Fragments of a visitor's page, which rerun outside `navigation.main`."""

from collections.abc import Callable
from functools import wraps

import streamlit as st

from nantonac.web.context import get_context
from nantonac.web.ui.common.language import use_visitor_language


def create_visitor_fragment(function: Callable[[], None]) -> Callable[[], None]:
    """Like `st.fragment`, but `function` holds the run lock and uses the visitor's language."""

    @st.fragment
    @wraps(function)
    def run_fragment() -> None:
        with get_context().run_lock.hold(), use_visitor_language():
            function()

    return run_fragment
