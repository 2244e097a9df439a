"""The Data page's controls for the `Reading` options that are not column roles.

`key` identifies the upload, and is the prefix of every widget's key.
"""

from pathlib import PurePath
from typing import Any

import streamlit as st

from nantonac.core.limits import Limit
from nantonac.datasets.reading import AmbiguousInputError, ItemsIn
from nantonac.datasets.tabular.schema import TableSchema
from nantonac.datasets.tabular.text import decode_text
from nantonac.web.ui.common.file_download import render_download_button
from nantonac.web.ui.data.labels import CHOICE_LABELS, CONTROL_LABELS, parse_list_field

_SCHEMA_BYTES = Limit(1_000_000, "bytes")  # The server parses it, not a worker.


def get_reading_options(key: str) -> dict[str, Any]:
    options = {
        name: parse_list_field(value) if name == "blank" else value
        for name in (*CHOICE_LABELS, "blank", "sheet")
        if (value := st.session_state.get(f"{key}-{name}"))
    }
    ordered_words = st.session_state.get(f"{key}-words", ())
    if len(ordered_words) == len(st.session_state.get(f"{key}-word-choices", ())) > 0:
        options["words"] = tuple(ordered_words)
    elif st.session_state.get(f"{key}-has-words"):
        options["words"] = ()  # The reader then reports the words that it finds.
    return options


def load_uploaded_schema(key: str) -> TableSchema | None:
    """Return the schema that was uploaded beside the table. Raises NantonacError if invalid."""
    upload = st.session_state.get(f"{key}-schema")
    if not (upload and st.session_state.get(f"{key}-has-schema")):
        return None
    _SCHEMA_BYTES.validate(upload.size, upload.name)
    return TableSchema.from_toml(decode_text(upload.name, upload.getvalue())[0])


def show_schema_controls(key: str, file_name: str, schema: TableSchema | None) -> None:
    if st.checkbox(CONTROL_LABELS["schema"], key=f"{key}-has-schema"):
        st.file_uploader("The schema's TOML file", type="toml", key=f"{key}-schema")
    if schema:
        name = f"{PurePath(file_name).stem}.toml"
        render_download_button(
            "Save this reading as a schema",
            lambda: schema.to_toml().encode(),
            name,
            "application/toml",
            content_id=key,
        )


def show_sheet_selector(key: str, names: tuple[str, ...], current: str | None) -> None:
    """Offer the first `names` received, so that a zip's files stay listed after one is chosen."""
    if len(names) > 1:
        st.session_state.setdefault(f"{key}-sheet-names", names)
    if sheet_names := st.session_state.get(f"{key}-sheet-names"):
        label, placeholder = CONTROL_LABELS["sheet"], current or "Choose one"
        st.selectbox(label, sheet_names, None, key=f"{key}-sheet", placeholder=placeholder)


def show_transpose_button(key: str, items_in: ItemsIn) -> None:
    update = {f"{key}-items_in": "rows" if items_in == "columns" else "columns"}
    st.button("Swap rows and columns", on_click=st.session_state.update, args=(update,))


def show_ambiguity_controls(
    key: str, ambiguity: AmbiguousInputError | None, has_tasks: bool
) -> None:
    """Show the controls that answer the reader's question. In a task, words are outcomes."""
    if ambiguity and ambiguity.option == "words":
        st.session_state[f"{key}-word-choices"] = ambiguity.choices
    if word_choices := st.session_state.get(f"{key}-word-choices"):
        label = "Pick the outcomes in order" if has_tasks else "Pick the words from worst to best"
        st.multiselect(label, word_choices, key=f"{key}-words", select_all=False)
    if not ambiguity:
        return
    name = ambiguity.option
    labels = CHOICE_LABELS.get(name, {})
    labels = {choice: labels[choice] for choice in ambiguity.choices if choice in labels}
    if name == "blank":
        labels = {", ".join(ambiguity.choices): "It means no answer", "''": "It is an answer"}
    with st.container(horizontal=True):
        for choice, label in labels.items():
            st.button(label, on_click=st.session_state.update, args=({f"{key}-{name}": choice},))


def show_reading_controls(key: str) -> None:
    with st.container(horizontal=True):
        for name, choice_labels in CHOICE_LABELS.items():
            st.selectbox(
                CONTROL_LABELS[name],
                choice_labels,
                index=None,
                format_func=choice_labels.__getitem__,
                key=f"{key}-{name}",
                placeholder="Work it out",
                width=300,
            )
        label = CONTROL_LABELS["blank"]
        st.text_input(label, key=f"{key}-blank", placeholder="Such as 0, 99", width=300)
        st.checkbox(CONTROL_LABELS["words"], key=f"{key}-has-words")
