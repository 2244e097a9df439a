"""The New study page. It has only the required fields; the others are under Settings."""

import secrets
from collections.abc import Callable, Iterable
from dataclasses import dataclass, field
from functools import partial
from pathlib import PurePath

import streamlit as st
from streamlit.typing import UploadedFile

from nantonac.core.errors import NantonacError
from nantonac.core.translation import SOURCE_LANGUAGE, get_language_name, list_languages
from nantonac.survey.definition.custom_items import TABLE_SUFFIXES, is_table, parse_item_lines
from nantonac.survey.definition.parsing import (
    PRESETS,
    build_quick_study,
    load_preset,
    parse_study,
    parse_study_file,
    parse_uploaded_items,
)
from nantonac.survey.definition.pictures import PICTURE_SUFFIXES
from nantonac.survey.definition.study import Study
from nantonac.survey.errors import InvalidStudyError
from nantonac.web.context import get_context
from nantonac.web.ui.common.components import get_stored_value, mount_local_storage
from nantonac.web.ui.common.views import render_template, show_alert
from nantonac.web.ui.survey import overview
from nantonac.web.ui.survey.field_group import describe_field_error
from nantonac.web.ui.survey.item_editor import DESIGN_DESCRIPTIONS, DESIGN_LABELS

TABLE_HELP = (
    "A table has the heading `name`, and perhaps `description`, `picture` and `weight`. "
    "Upload the pictures that it names with it."
)
_STUDY_FILE_SUFFIXES = ("toml", "json")
_PRESET_LABELS = frozendict(
    {
        "one-minute": "Sushi, in a minute: sort seven, rate them, and get recommendations",
        "kamishima2003": "Sushi, as in the 2003 paper: two orders, ratings and two filler grids",
    }
)
_STATE_KEY = "new-study"
_CREATED_KEY = "new-study-created"
_STORAGE_SLOT = "new-study"
_TEXT_FIELDS = ("title", "lines")


@dataclass
class _FormState:
    """Form state that outlives the widgets, until a study is created."""

    key: str = field(default_factory=lambda: secrets.token_hex(4))  # Prefix of the widgets' keys.
    uploads: dict[str, dict[str, bytes]] = field(default_factory=dict)  # By uploader key.
    is_restored: bool = False  # Whether the browser's copy of the text has been read.
    restored_texts: dict[str, str] = field(default_factory=dict)

    def get_text_key(self, name: str) -> str:
        """Return a key that changes on restore, so the widget takes the restored default."""
        return f"{self.key}-{name}-{bool(self.restored_texts)}"

    def get_text(self, name: str) -> str:
        return str(st.session_state.get(self.get_text_key(name), self.restored_texts.get(name, "")))


def show_new_study_form() -> None:
    was_created = st.session_state.pop(_CREATED_KEY, False)
    state = st.session_state.setdefault(_STATE_KEY, _FormState(is_restored=was_created))
    _sync_browser_storage(state)
    source_forms = {
        "My own items": _show_items_form,
        "A preset": _show_preset_form,
        "A study file": _show_study_file_form,
    }
    source = st.segmented_control(
        "Start from",
        source_forms,
        default="My own items",
        required=True,
        key=f"{state.key}-source",
        persist_state="session",
    )
    with st.container(border=True, key="autosave"):
        st.html(render_template("autosave"), unsafe_allow_javascript=True)
        build_study = source_forms[source](state)
        submitted = st.button("Create the study", type="primary")
    st.caption("It starts as a draft. You can preview it, and change its steps and texts.")
    if submitted:
        try:
            code = get_context().studies.store.create_study(build_study())
        except NantonacError as error:
            show_alert(str(error), "problem")
        else:
            del st.session_state[_STATE_KEY]
            st.session_state[_CREATED_KEY] = True
            overview.open_study_page(code)


def clear_browser_storage() -> None:
    """Clear the saved form on the study page, since the form redirects without another run."""
    if st.session_state.get(_CREATED_KEY):
        _store_in_browser("")


def _sync_browser_storage(state: _FormState) -> None:
    """Keep the title and the items in local storage, for a reload or a server restart."""
    if any(map(state.get_text, _TEXT_FIELDS)):
        state.is_restored = True
    if not state.is_restored and (stored_text := get_stored_value(_STORAGE_SLOT)) is not None:
        state.is_restored = True
        if stored_text.strip():
            state.restored_texts = dict(zip(_TEXT_FIELDS, stored_text.split("\n", 1), strict=False))
    _store_in_browser("\n".join(map(state.get_text, _TEXT_FIELDS)) if state.is_restored else None)


def _store_in_browser(text: str | None) -> None:
    """Write `text`. None requests a read, which `get_stored_value` returns in the next run."""
    with st.container(key="new-study-draft"):
        st.html("<style>div:has(> .st-key-new-study-draft) { display: none; }</style>")
        mount_local_storage(_STORAGE_SLOT, text)


def _show_uploader(
    state: _FormState, name: str, label: str, suffixes: list[str]
) -> dict[str, bytes]:
    """Return the uploaded files, including those from before the widget was last hidden."""
    key = f"{state.key}-{name}"
    earlier_key = f"{key}-earlier"
    if key not in st.session_state:  # Streamlit empties an uploader that a run does not render.
        state.uploads[earlier_key] = state.uploads.get(key, {})
    new_files = read_uploads(st.file_uploader(label, suffixes, accept_multiple_files=True, key=key))
    if earlier_files := state.uploads.get(earlier_key, {}):
        show_alert(f"Uploaded earlier: {', '.join(earlier_files)}.")
        st.button("Remove these files", on_click=earlier_files.clear)
    state.uploads[key] = earlier_files | new_files
    return state.uploads[key]


def read_uploads(uploads: Iterable[UploadedFile]) -> dict[str, bytes]:
    return {upload.name: upload.getvalue() for upload in uploads}


def _find_single_file(files: dict[str, bytes], suffixes: tuple[str, ...], noun: str) -> str:
    names = [name for name in files if PurePath(name).suffix[1:].lower() in suffixes]
    if len(names) != 1:
        raise NantonacError(f"Upload one {noun} ({', '.join(suffixes)}). There are {len(names)}.")
    return names[0]


def _select_language(state: _FormState) -> str:
    languages = sorted(list_languages())
    return st.selectbox(
        "Language",
        languages,
        languages.index(SOURCE_LANGUAGE),
        get_language_name,
        help="Of the buttons and default questions that respondents see. Settings offers others.",
        key=f"{state.key}-language",
        persist_state="session",
    )


def _show_items_form(state: _FormState) -> Callable[[], Study]:
    title = st.text_input(
        "Title",
        state.get_text("title"),
        placeholder="Which dessert do you like best?",
        key=state.get_text_key("title"),
        persist_state="session",
    )
    lines = st.text_area(
        "Items, one on each line",
        state.get_text("lines"),
        height=180,
        placeholder="Mochi\nFlan\nTiramisu",
        key=state.get_text_key("lines"),
        persist_state="session",
    )
    label = "Pictures, each named like its item, or a table of items"
    files = _show_uploader(state, "table", label, [*TABLE_SUFFIXES, *PICTURE_SUFFIXES])
    st.caption(f"{TABLE_HELP} Each respondent sorts, then rates, up to ten of the items.")
    language = _select_language(state)
    design = st.selectbox(
        "With more than ten items, the design of the draw",
        DESIGN_LABELS,
        None,
        DESIGN_LABELS.__getitem__,
        placeholder="Balanced, or by weight if there are weights",
        key=f"{state.key}-design",
        persist_state="session",
    )
    if design:
        st.caption(DESIGN_DESCRIPTIONS[design])

    def build_study() -> Study:
        has_table = any(map(is_table, files))
        if has_table == bool(lines.strip()):
            raise NantonacError("Either write the items or upload a table of them.")
        source = (
            _find_single_file(files, TABLE_SUFFIXES, "table")
            if has_table
            else parse_item_lines(lines)
        )
        items = parse_uploaded_items(source, files)
        try:
            return build_quick_study(title, items, language=language, design=design)
        except InvalidStudyError as error:
            raise NantonacError(" ".join(map(describe_field_error, error.field_errors))) from None

    return build_study


def _show_preset_form(state: _FormState) -> Callable[[], Study]:
    name = st.radio(
        "Preset",
        PRESETS,
        format_func=lambda name: _PRESET_LABELS.get(name, name),
        key=f"{state.key}-preset",
        persist_state="session",
    )
    return partial(load_preset, name, language=_select_language(state))


def _show_study_file_form(state: _FormState) -> Callable[[], Study]:
    label = "A study file, with any table and pictures that it names"
    files = _show_uploader(
        state, "study-file", label, [*_STUDY_FILE_SUFFIXES, *TABLE_SUFFIXES, *PICTURE_SUFFIXES]
    )
    st.caption("`nantonac study template` prints one to start from. So does any study's Export.")

    def build_study() -> Study:
        name = _find_single_file(files, _STUDY_FILE_SUFFIXES, "study file")
        return parse_study(parse_study_file(name, files[name]), files)

    return build_study
