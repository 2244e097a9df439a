"""The status of a study's unapplied edits, with the buttons that apply or discard them."""

from functools import partial

import streamlit as st

from nantonac.core.errors import NantonacError
from nantonac.survey.definition.study import LOCKED_FIELDS
from nantonac.survey.storage import drafts
from nantonac.survey.storage.drafts import Draft
from nantonac.web.context import get_context
from nantonac.web.ui.common.views import show_alert
from nantonac.web.ui.survey import overview
from nantonac.web.ui.survey.field_group import FIELD_LABELS, describe_field_error

_SHORT_LABELS = frozendict(
    quota="Quota", kiosk="Kiosk", recommendations="Recommendations", counterbalance="Swapped steps"
)


def show_draft_status(draft: Draft, key: str) -> None:
    store, code = get_context().studies.store, draft.stored.code
    # A fixed slot: a button that moved between the press and the release would miss the click.
    message_slot = st.container()
    with message_slot:
        _show_messages(draft)
    with st.container(horizontal=True):
        is_applicable = draft.stored.state != "draft" or (
            draft.pending_fields and not draft.error_message
        )
        # Enabled without pending edits too, since the focused field may hold one.
        request_key = f"{key}-apply"
        if is_applicable:
            # A callback, since a field's commit can interrupt the run before it reaches this line.
            request_apply = partial(st.session_state.update, {request_key: True})
            st.button("Apply the changes", type="primary", on_click=request_apply)
        if st.session_state.pop(request_key, False) and is_applicable:
            try:
                drafts.apply_draft(store, code)
            except NantonacError as error:
                if not draft.error_message:
                    with message_slot:
                        show_alert(f"Not applied. {error}", "problem")
            else:
                st.rerun()
        if draft.blocked_fields and st.button("Copy to a new study"):
            overview.open_study_page(drafts.copy_to_new_study(store, code))
        if (draft.pending_fields or draft.blocked_fields) and st.button("Discard the changes"):
            drafts.discard_draft(store, code)
            st.rerun()


def _show_messages(draft: Draft) -> None:
    if draft.error_message:
        cause = " ".join(map(describe_field_error, draft.field_errors)) or draft.error_message
        show_alert(f"Your changes are saved, but not applied. {cause}", "problem")
    elif draft.pending_fields:
        message = (
            f"Changes to {_format_fields(draft.pending_fields)} are pending. "
            "They are saved, and respondents see them once you apply them."
        )
        if draft.counts.started and set(draft.pending_fields) & set(LOCKED_FIELDS):
            message += f" Applying restarts those who have begun ({draft.counts.started:,})."
        show_alert(message)
    elif not draft.blocked_fields:
        show_alert("The settings are saved and in effect.", "good")
    if draft.blocked_fields:
        show_alert(
            f"An answer arrived before your changes to {_format_fields(draft.blocked_fields)} "
            "were applied. Copy them to a new study, or withdraw the answers to apply them here.",
            "problem",
        )


def _format_fields(names: list[str]) -> str:
    return ", ".join(f"“{_SHORT_LABELS.get(name) or FIELD_LABELS[name]}”" for name in names)
