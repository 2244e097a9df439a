"""The Organiser page's Classroom section: list the rooms, and start one."""

from datetime import UTC, datetime, timedelta

import streamlit as st

from nantonac.classroom import custom_items, rooms
from nantonac.core.errors import NantonacError
from nantonac.core.translation import (
    SOURCE_LANGUAGE,
    _,
    get_language_name,
    list_languages,
    use_language,
)
from nantonac.survey.definition.custom_items import TABLE_SUFFIXES
from nantonac.survey.definition.pictures import PICTURE_SUFFIXES
from nantonac.web.context import get_context
from nantonac.web.http.projector import build_projector_url
from nantonac.web.ui.common.views import render_template, show_alert, show_template
from nantonac.web.ui.survey.new_study import TABLE_HELP, read_uploads
from nantonac.web.ui.survey.overview import open_study_page


def show_classroom_section() -> None:
    st.header("Classroom", anchor=False)
    st.markdown(
        "The class joins by QR code and answers on their phones, and the projector shows what "
        "their answers reveal. A rehearsal plays it through with simulated students."
    )
    try:
        _show_room_list()
        _show_room_form()
    except NantonacError as error:
        show_alert(error.message, "problem")


def show_projector_link(code: str) -> None:
    st.html(render_template("room_link", url=build_projector_url(code), redirects=False))


def _show_room_list() -> None:
    utc_offset = timedelta(minutes=-(st.context.timezone_offset or 0))
    rows = [
        (stored, counts, datetime.fromtimestamp(stored.created_at, UTC) + utc_offset)
        for stored, counts in rooms.list_rooms(get_context().studies)
    ]
    if rows and (
        code := show_template("room_list", "rooms", rows=rows, build_url=build_projector_url)
    ):
        open_study_page(code)


def _show_room_form() -> None:
    with st.form("room", border=False, enter_to_submit=False):
        with st.container(horizontal=True):
            title = st.text_input("The room's title", placeholder="Optional").strip()
            class_size = st.number_input(
                "Class size", 1, rooms.MAX_CLASS_SIZE, rooms.DEFAULT_CLASS_SIZE, width=160
            )
            language = st.selectbox(
                "The room's language",
                list_languages(),
                list_languages().index(SOURCE_LANGUAGE),
                get_language_name,
                width=160,
            )
        with st.expander("Use your own items in place of sushi"):
            lines = st.text_area(f"At least {custom_items.MIN_ITEM_COUNT} items, one on each line")
            uploads = st.file_uploader(
                "Pictures named after their items, or a table of items",
                [*PICTURE_SUFFIXES, *TABLE_SUFFIXES],
                accept_multiple_files=True,
            )
            st.caption(TABLE_HELP)
        with st.container(horizontal=True):
            is_real = st.form_submit_button("Start a room", type="primary")
            is_rehearsal = st.form_submit_button("Rehearse")
    if is_real or is_rehearsal:
        files, study = read_uploads(uploads), None
        if items := custom_items.collect_items(lines, files):
            with use_language(language):
                default_title = _("What does this class like?")
            study = custom_items.build_custom_study(default_title, items, files, language)
        code = rooms.start_room(
            get_context().studies, study, is_rehearsal, class_size, title, language
        )
        html = render_template("room_link", url=build_projector_url(code), redirects=True)
        st.html(html, unsafe_allow_javascript=True)
