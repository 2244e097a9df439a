"""A study's Run section: its link, opening and closing, publishing, and deleting."""

from collections.abc import Callable
from urllib.parse import urlencode, urlsplit

import streamlit as st

from nantonac.core.errors import NantonacError
from nantonac.core.privacy import MIN_GROUP_SIZE
from nantonac.survey.service import LINK_PARAMETER, REMAINING_COPIES_NOTE
from nantonac.survey.storage import drafts
from nantonac.survey.storage.store import StoredStudy
from nantonac.web.context import get_context
from nantonac.web.http.requests import LOOPBACK_HOSTS, get_base_path
from nantonac.web.http.respondent import PREVIEW_PARAMETER
from nantonac.web.ui.common.navigation import get_page
from nantonac.web.ui.common.views import show_alert
from nantonac.web.ui.survey import draft_status, overview

_STATE_DESCRIPTIONS = frozendict(
    draft="Nobody can answer yet. Preview the study, then open it.",
    open="The study is taking answers.",
    closed="The study takes no more answers. Respondents can still withdraw.",
)
# Keyed by the keywords of `withdraw_response`.
_ID_LABELS = frozendict(
    respondent="Respondent id, such as r12", receipt="Receipt code", panel_id="Panel id"
)


def show_controls(stored: StoredStudy) -> None:
    code = stored.code
    st.markdown(_STATE_DESCRIPTIONS[stored.state])
    with st.container():
        draft = drafts.load_draft(get_context().studies.store, code)
        if draft.pending_fields or draft.blocked_fields:
            # The key changes with the edits, so that a click applies only those on screen.
            draft_status.show_draft_status(draft, f"{code}-{hash(repr(draft.data))}")
    with st.container(horizontal=True):
        if stored.state == "open" and st.button("Close the study"):
            _run_action(lambda: get_context().studies.close_study(code))
        if stored.state != "open" and st.button("Open the study", type="primary"):
            _run_action(lambda: get_context().studies.open_study(code))
        query = urlencode({LINK_PARAMETER: code, PREVIEW_PARAMETER: 1})
        st.link_button("Preview", f"{get_base_path()}?{query}")
        if st.button("Duplicate the study"):
            overview.set_flash_message("This is the copy. It is a draft, and has no answers.")
            overview.open_study_page(drafts.copy_to_new_study(get_context().studies.store, code))
    _show_study_link(stored)
    _show_publish_section(stored)
    st.subheader("Delete answers", anchor=False)
    _show_withdrawal_form(code)
    _show_deletion_form(code)


def _run_action(action: Callable[[], object], success_message: str = "") -> None:
    try:
        with st.spinner("Saving…"):
            action()
    except NantonacError as error:
        show_alert(str(error), "problem")
    else:
        overview.set_flash_message(success_message)
        st.rerun()


def _show_study_link(stored: StoredStudy) -> None:
    st.subheader("The link to send", anchor=False)
    origin = st.context.headers.get("Origin", "")
    st.code(
        get_context().studies.build_study_link(stored.code, origin + get_base_path()),
        language=None,
        wrap_lines=True,
    )
    if urlsplit(origin).hostname in LOOPBACK_HOSTS:
        st.caption(
            "This address works on this machine only. For phones on your network, start with "
            "`nantonac serve --host 0.0.0.0` and put this machine's address in place of "
            "`localhost`. For the internet, see `docs/hosting.md`."
        )


def _show_publish_section(stored: StoredStudy) -> None:
    st.subheader("Who can use the answers", anchor=False)
    st.markdown(
        f"Every visitor can choose this study on the Data page, once {MIN_GROUP_SIZE} people have "
        "finished. They see totals and recommendations, never one person's answers."
        if stored.published
        else "Only you. Sharing lets visitors see its totals and run the methods on it, though "
        "they never see one person's answers. It does not open the study."
    )
    if st.button("Stop sharing the results" if stored.published else "Share results with visitors"):
        store = get_context().studies.store
        _run_action(lambda: store.set_published(stored.code, not stored.published))


def _show_withdrawal_form(code: str) -> None:
    with st.expander("Withdraw one response"), st.form("withdraw", border=False):
        keyword = st.radio("Find it by", _ID_LABELS, format_func=_ID_LABELS.__getitem__)
        identifier = st.text_input("Id or code", autocomplete="off")
        if st.form_submit_button("Delete this response for good"):
            _run_action(
                lambda: get_context().studies.withdraw_response(code, **{keyword: identifier}),
                f"Deleted. {REMAINING_COPIES_NOTE}",
            )


def _show_deletion_form(code: str) -> None:
    with st.expander("Delete the whole study"), st.form("delete", border=False):
        entered_code = st.text_input(f"Type its code, `{code}`, to confirm", autocomplete="off")
        if not st.form_submit_button("Delete the study for good"):
            return
        if entered_code.strip().lower() != code:
            show_alert("That is not this study's code, so nothing was deleted.", "problem")
            return
        with st.spinner("Deleting…"):
            get_context().studies.store.delete_study(code)
    overview.set_flash_message(f"Deleted {code}. {REMAINING_COPIES_NOTE}")
    st.switch_page(get_page("organiser"))
