"""The study list, and the header, navigation and flash message of the study pages."""

from typing import Any, NoReturn

import streamlit as st

from nantonac.classroom.rooms import list_rooms
from nantonac.core.errors import NantonacError
from nantonac.survey.errors import StudyNotFoundError
from nantonac.survey.storage.store import StoredStudy
from nantonac.web.context import get_context
from nantonac.web.http import downloads
from nantonac.web.ui.common.navigation import get_page
from nantonac.web.ui.common.views import show_alert, show_template

_CODE_PARAMETER = "code"
_FLASH_KEY = "study-flash-message"


def show_study_list() -> None:
    st.header("Studies", anchor=False)
    show_flash_message()
    try:
        room_codes = {stored.code for stored, _ in list_rooms(get_context().studies)}
        rows = [row for row in _list_study_rows() if row["code"] not in room_codes]
    except NantonacError as error:
        show_alert(str(error), "problem")
        return
    if not rows:
        st.markdown("Ask people to sort and rate sushi, or your own items, from one link.")
    elif code := show_template("study_list", "studies", studies=rows[::-1], is_clickable=True):
        open_study_page(code)
    with st.container(horizontal=True):
        if st.button("New study", type="primary"):
            st.switch_page(get_page("study_new"))
        if rows:
            st.link_button("Download a backup", downloads.build_download_url("", downloads.BACKUP))


def open_study_page(code: str) -> NoReturn:
    st.switch_page(get_page("study"), query_params={_CODE_PARAMETER: code})


def get_selected_study() -> StoredStudy:
    """Return the study that the URL names, and show its header. Stop the run if there is none."""
    try:
        stored = get_context().studies.get_study(st.query_params.get(_CODE_PARAMETER, ""))
    except StudyNotFoundError:
        show_alert("There is no study at this address. It may have been deleted.", "problem")
        show_back_link()
        st.stop()
    rows = [row for row in _list_study_rows() if row["code"] == stored.code]
    show_template("study_list", studies=rows, is_clickable=False)
    return stored


def show_back_link() -> None:
    st.page_link(get_page("organiser"), label="← All studies")


def set_flash_message(message: str) -> None:
    """Store `message` for `show_flash_message` in the next script run."""
    st.session_state[_FLASH_KEY] = message


def show_flash_message() -> None:
    """A toast is visible at any scroll position. The message must have no user's text."""
    if message := st.session_state.pop(_FLASH_KEY, None):
        st.toast(message, duration="long")


def _list_study_rows() -> list[dict[Any, Any]]:
    return get_context().studies.list_studies().fillna({"quota": 0}).to_dict("records")
