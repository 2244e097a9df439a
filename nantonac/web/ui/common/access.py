"""Restrict a page to the organiser: the sign-in form, and signing out."""

from urllib.parse import urlencode, urlsplit

import streamlit as st

from nantonac.auth.sessions import end_session
from nantonac.survey.errors import StoreUnavailableError
from nantonac.web.context import get_context
from nantonac.web.http import sign_in
from nantonac.web.http.requests import get_base_path, is_private_connection
from nantonac.web.ui.common.session import get_session_id, is_organiser
from nantonac.web.ui.common.views import render_template, show_alert, show_template


def require_organiser() -> None:
    """Stop the page unless the organiser is signed in. Every organiser's page calls this first."""
    try:
        is_signed_in = is_organiser()
    except StoreUnavailableError:
        _poll_database()
        st.stop()
    if is_signed_in:
        with st.container(key="memory"):
            st.html(render_template("single_clicks"), unsafe_allow_javascript=True)
        return
    if is_private_connection(st.context.headers, st.context.ip_address):
        _show_sign_in_form()
    else:
        show_alert(sign_in.INSECURE_CONNECTION_MESSAGE, "problem")
    st.stop()


def sign_out() -> None:
    """Sign out every tab of this browser, and clear this tab's state, which may hold study data."""
    end_session(get_context().studies, st.context.cookies.get(sign_in.COOKIE))
    st.session_state.clear()


def _show_sign_in_form() -> None:
    # Consume the parameters of a failed attempt, so that a reload does not repeat its error.
    error_code = st.query_params.pop(sign_in.ERROR_PARAMETER, "")
    tab_id = st.query_params.pop(sign_in.TAB_PARAMETER, "") or get_session_id()
    st.markdown("The key was shown in the terminal when Nantonac first started.")
    show_template(
        "sign_in_form",
        action=get_base_path() + sign_in.PATH,
        page=urlsplit(st.context.url or "").path.rpartition("/")[2],
        query=urlencode(st.query_params.to_dict()),
        tab_id=st.session_state.setdefault("sign_in_tab_id", tab_id),
    )
    if error_code in sign_in.ERROR_MESSAGES:
        show_alert(sign_in.ERROR_MESSAGES[error_code], "problem")


@st.fragment(run_every=1)
def _poll_database() -> None:
    """Rerun the page when the database is available again."""
    try:
        is_organiser()
    except StoreUnavailableError as error:
        show_alert(str(error), "problem")
    else:
        st.rerun()
