"""A study's Settings section: the builder's layout, and saving its edits."""

import copy
import secrets
import threading
from collections.abc import Callable
from dataclasses import replace
from functools import partial

import streamlit as st

from nantonac.core.errors import NantonacError
from nantonac.survey.definition import editing
from nantonac.survey.definition.custom_items import TABLE_SUFFIXES, is_table
from nantonac.survey.definition.effort import describe_effort
from nantonac.survey.definition.parsing import validate_study
from nantonac.survey.definition.pictures import PICTURE_SUFFIXES
from nantonac.survey.storage import drafts
from nantonac.survey.storage.drafts import Draft
from nantonac.survey.storage.store import StoredStudy
from nantonac.web.context import get_context
from nantonac.web.ui.common.views import render_template, show_alert
from nantonac.web.ui.survey import (
    draft_status,
    item_editor,
    new_study,
    option_editor,
    planner,
    step_editor,
)
from nantonac.web.ui.survey.field_group import FieldGroup, describe_field_error


class SettingsEditor:
    """One browser tab's form state. The edits themselves are in the store."""

    def __init__(self, draft: Draft) -> None:
        self.lock = threading.Lock()  # An interrupted script run may overlap the next one.
        self.step_index = step_editor.CONSENT_INDEX  # The selected step.
        # The undo stack. It is in the session, since a change of section discards the editor.
        self.removed_steps: list[editing.RemovedStep] = st.session_state.setdefault(
            f"removed-steps-{draft.stored.code}", []
        )
        self.reset_widgets(draft)

    def reset_widgets(self, draft: Draft) -> None:
        self.initial_draft = self.latest_draft = draft
        self.saved_values = draft.applicable_data  # The widgets' values at the last save.
        self.step_index = min(self.step_index, len(self.saved_values["steps"]) - 1)
        self.key = secrets.token_hex(4)
        self.is_rendered = False

    def is_outdated(self, draft: Draft) -> bool:
        """Whether another tab, a command or a respondent has changed what the form must show."""
        latest = self.latest_draft
        return (draft.data, draft.files, draft.is_locked) != (
            latest.data,
            latest.files,
            self.initial_draft.is_locked,
        )


class SettingsForm:
    """One script run's widgets, which write their values to `data`."""

    def __init__(self, editor: SettingsEditor) -> None:
        self.draft, self.key, self.step_index = editor.initial_draft, editor.key, editor.step_index
        self.data = copy.deepcopy(self.draft.applicable_data)
        # Discarding the pending edits also restores steps.
        self.removed_steps = [
            removed for removed in editor.removed_steps if removed.step not in self.data["steps"]
        ]
        self.fields = FieldGroup(self.data, self.key, {})
        self.lockable_fields = replace(self.fields, is_locked=self.draft.is_locked)
        self.files: dict[str, bytes] | None = None  # Set if the uploads changed in this run.
        # Run after all fields are read. The widgets are then reset.
        self.pending_actions: list[Callable[[], object]] = []

        st.html(render_template("autosave"), unsafe_allow_javascript=True)
        self._show_lock_notice()
        self.fields.edit_line("title")
        self._effort_slot = st.empty()
        names = ["Questions", "Items", "Language", "Running", "Sample size"]
        questions, items, language, running, self._planner_tab = st.tabs(
            names, key="tab", on_change="rerun", bind="query-params"
        )
        self._is_preview_visible = questions.open
        with questions:
            self._show_questions()
        with items:
            self._show_items()
        with language:
            self._show_language()
        with running:
            option_editor.edit_run_options(self.fields)

    def show_outcome(self, draft: Draft) -> None:
        """Fill in what depends on the saved `draft`: errors, the preview and the planner."""
        slots = self.fields.error_slots
        for error in draft.field_errors:
            paths = (error.path[:length] for length in range(len(error.path), 0, -1))
            if path := next(filter(slots.__contains__, paths), None):
                with slots.pop(path):
                    show_alert(describe_field_error(error), "problem")
        if draft.field_errors:
            self._preview_slot.caption("The preview returns once the error is corrected.")
        else:
            study = validate_study(draft.applicable_data)
            self._effort_slot.markdown(describe_effort(study))
            if self._is_preview_visible:
                with self._preview_slot.container():
                    step_editor.show_preview(study, self.step_index)
        with self._planner_tab:
            planner.show_planner(draft)

    def _show_lock_notice(self) -> None:
        if self.draft.stored.stage:
            show_alert(
                "A room's consent text, items and steps are fixed. For others, start a new room."
            )
        elif self.draft.is_locked:
            show_alert(
                "This study has answers, so its consent text, items and steps cannot change. To "
                "change them, press “Duplicate the study” under Run."
            )

    def _show_questions(self) -> None:
        fields = self.lockable_fields
        list_column, step_column, preview_column = st.columns(3, gap="medium")
        with step_column:
            step_editor.edit_selected_step(fields, self.step_index)
        with list_column:
            if action := step_editor.show_step_list(fields, self.step_index, self.removed_steps):
                self.pending_actions.append(partial(self._apply_list_action, *action))
            fields.add_error_slot("steps")
            initial_ids = [step["id"] for step in self.draft.applicable_data["steps"]]
            step_editor.edit_counterbalance(fields, initial_ids)
        self._preview_slot = preview_column.empty()

    def _apply_list_action(self, name: str, argument: str) -> None:
        self.step_index = step_editor.apply_list_action(
            self.data, self.removed_steps, name, argument
        )

    def _show_items(self) -> None:
        fields, study = self.lockable_fields, self.draft.stored.study
        if self.data["items"] == "sushi":
            st.markdown("The SUSHI catalogue. Well-known sushi have higher weights.")
            item_names = [item.name for item in study.catalogue]
        else:
            item_editor.edit_item_table(fields)
            if item_editor.edit_pictures(fields):
                self.pending_actions.append(lambda: None)
            item_names = [item["name"] for item in self.data["items"] if item["name"]]
        if not fields.is_locked:
            self._show_uploader()
        st.subheader("Item sets", anchor=False)
        st.caption("Steps that share a set show a respondent the same items.")
        for name in self.data["sets"]:
            with st.container(border=True):
                st.markdown(f"**Set `{name}`**")
                item_set = fields.select_group("sets", name)
                item_editor.edit_item_set(item_set, study.catalogue, item_names)
                remove_set = partial(editing.remove_set, self.data, name)
                self._show_button("Remove the set", item_set.get_key("remove"), remove_set)
        design = "random" if len(set(study.get_weights(None))) > 1 else "balanced"
        add_set = partial(editing.add_set, self.data, design)
        self._show_button("Add a set of items", fields.get_key("add-set"), add_set)

    def _show_button(self, label: str, key: str, action: Callable[[], object]) -> None:
        if not self.draft.is_locked and st.button(label, key=key):
            self.pending_actions.append(action)

    def _show_uploader(self) -> None:
        uploads = st.file_uploader(
            "Add many pictures, each named like its item, or replace the items with a table",
            [*TABLE_SUFFIXES, *PICTURE_SUFFIXES],
            accept_multiple_files=True,
            key=f"{self.key}-table",
            help=new_study.TABLE_HELP,
        )
        if new_files := new_study.read_uploads(uploads):
            has_new_table = any(map(is_table, new_files))
            self.files = {
                name: content
                for name, content in self.draft.files.items()
                if not (has_new_table and is_table(name))
            } | new_files
        if self.draft.files:
            show_alert(f"Uploaded, but not in use yet: {', '.join(self.draft.files)}.")
            if st.button("Remove the uploaded files"):
                self.files = {}

    def _show_language(self) -> None:
        language, is_locked = option_editor.select_language(self.fields), self.draft.is_locked
        if language != self.data["language"]:
            change_language = partial(editing.change_language, self.data, language, is_locked)
            self.pending_actions.insert(0, change_language)
        option_editor.edit_texts(self.fields, editing.get_interface_language(self.data))


def show_settings(stored: StoredStudy) -> None:
    editor = _get_editor(stored.code) or SettingsEditor(
        drafts.load_draft(get_context().studies.store, stored.code)
    )
    st.session_state[f"editor-{stored.code}"] = editor
    with st.container(key="autosave"):
        form = SettingsForm(editor)
    with st.container(key="draft-status"):
        try:
            _save_form(editor, form)
        except NantonacError as error:
            show_alert(f"Not saved. {error}", "problem")
            st.button("Try again")
            return
        draft_status.show_draft_status(editor.latest_draft, form.key)
    if editor.key != form.key or editor.latest_draft.stored.study.title != stored.study.title:
        st.rerun()
    form.show_outcome(editor.latest_draft)


def close_editor(stored: StoredStudy) -> None:
    """Save the edits that arrived together with a change of section.

    Streamlit yields a widget's value only when it is rendered, so this renders the form once more.
    """
    if editor := _get_editor(stored.code):
        with st.container(key="autosave"):
            _save_form(editor, SettingsForm(editor))
        del st.session_state[f"editor-{stored.code}"]
        st.rerun()


def _get_editor(code: str) -> SettingsEditor | None:
    """Return None also after a change of page, which discards the widgets' values."""
    editor: SettingsEditor | None = st.session_state.get(f"editor-{code}")
    if editor and editor.is_rendered and f"{editor.key}-title" not in st.session_state:
        return None
    return editor


def _save_form(editor: SettingsEditor, form: SettingsForm) -> None:
    store, code = get_context().studies.store, form.draft.stored.code
    with editor.lock:
        # Reading `session_state` ends a superseded run here, before it can save older values.
        if st.session_state.get(f"editor-{code}") is not editor or editor.key != form.key:
            return
        editor.is_rendered = True
        for action in form.pending_actions:
            action()
        draft = drafts.load_draft(store, code)
        is_outdated = editor.is_outdated(draft)
        if form.data != editor.saved_values:
            draft = drafts.save_edits(store, code, editor.saved_values, form.data)
        editor.saved_values, editor.latest_draft = form.data, draft
        editor.step_index, editor.removed_steps[:] = form.step_index, form.removed_steps
        if form.files is not None:
            editor.reset_widgets(drafts.save_uploads(store, code, form.files))
        elif form.pending_actions or is_outdated:
            editor.reset_widgets(draft)
