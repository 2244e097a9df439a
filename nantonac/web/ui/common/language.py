"""The visitor's language: their selection, or else their browser's."""

from contextlib import AbstractContextManager

import streamlit as st

from nantonac.core.translation import negotiate_language, use_language
from nantonac.web.http.requests import LANGUAGE_COOKIE


def get_visitor_language() -> str:
    if "language" not in st.session_state:
        browser_tags = st.context.headers.get("Accept-Language", "")[:200].split(",")
        select_language(st.context.cookies.get(LANGUAGE_COOKIE, ""), *browser_tags)
    return str(st.session_state["language"])


def select_language(*preferred_tags: str) -> None:
    st.session_state["language"] = negotiate_language(preferred_tags)


def use_visitor_language() -> AbstractContextManager[None]:
    return use_language(get_visitor_language())
