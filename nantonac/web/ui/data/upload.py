"""The Data page's upload preview: read the file, show the result, and accept it."""

import hashlib
from dataclasses import replace
from functools import partial
from typing import Any

import streamlit as st
from streamlit.typing import UploadedFile

from nantonac.analysis.summary import describe_dataset
from nantonac.core.dataset import Dataset
from nantonac.core.errors import NantonacError
from nantonac.datasets.describe import group_rounds_by_role
from nantonac.datasets.reading import AmbiguousInputError
from nantonac.datasets.sources import add_dataset
from nantonac.demo.uploads import ParsedUpload, add_role_options, read_upload
from nantonac.runtime.worker import JobAbortedError
from nantonac.web.context import get_context
from nantonac.web.streamlit_adapter import remove_session_uploads
from nantonac.web.ui.common.job_status import JobStatus, PageInterruptedError
from nantonac.web.ui.common.session import is_organiser, select_dataset
from nantonac.web.ui.common.views import show_alert, show_template
from nantonac.web.ui.data.column_roles import (
    RoleEdit,
    get_role_edit,
    show_column_roles,
    store_roles,
)
from nantonac.web.ui.data.labels import (
    CONTROL_LABELS,
    NAME_LABEL,
    render_with_labels,
)
from nantonac.web.ui.data.reading_controls import (
    get_reading_options,
    load_uploaded_schema,
    show_ambiguity_controls,
    show_reading_controls,
    show_schema_controls,
    show_sheet_selector,
    show_transpose_button,
)

_TABLE_OPTIONS = ("sheet", "encoding", "items_in", "schema")  # The options that change the columns.


def get_uploader_key() -> str:
    """Return a key that changes with each accepted upload, which clears the uploader."""
    return f"upload-{st.session_state.get('accepted-upload-count', 0)}"


def show_upload_preview(upload: UploadedFile) -> None:
    st.header("How it was read", anchor=False)
    key = upload.file_id
    options = get_reading_options(key)
    schema_error = None
    try:
        if schema := load_uploaded_schema(key):
            options |= {"schema": schema, "layout": None, "items_in": None}
    except NantonacError as error:
        schema_error = f"{render_with_labels(error.message)} The schema was not used."
    table_id = hashlib.sha256(repr([key, *map(options.get, _TABLE_OPTIONS)]).encode()).hexdigest()
    parsed = _read_upload_cached(upload, options, table_id)
    preview, result = parsed.preview, parsed.result
    ambiguity = result if isinstance(result, AmbiguousInputError) else None
    layouts = {question.layout for question in preview.schema.questions} if preview else set()
    has_tasks = bool(layouts & {"pairs", "best-worst"})
    # Each part has a container of its own, so that the role table keeps its scroll position.
    with st.container():
        if ambiguity and ambiguity.option == "sheet":
            show_sheet_selector(key, ambiguity.choices, None)
        else:
            sheet_names = preview.sheet_names if preview and "sheet" not in options else ()
            show_sheet_selector(key, sheet_names, preview.schema.sheet if preview else None)
    with st.container(key="role-table"):
        if preview:
            show_column_roles(preview, table_id)
            if layouts <= {"wide", "positions"} and "schema" not in options:
                show_transpose_button(key, preview.schema.items_in)
    with st.container():
        if schema_error:
            show_alert(schema_error, "problem")
        if parsed.is_unconfirmed:
            show_alert("These roles are a guess. Check them before you use the data.")
        if ambiguity and ambiguity.option == "words" and not has_tasks:
            show_alert("These answers are words. Say which order they go in, and the rest follows.")
        elif isinstance(result, NantonacError):
            show_alert(render_with_labels(result.message), "problem")
        show_ambiguity_controls(key, ambiguity, has_tasks)
        if (
            preview
            and ambiguity
            and ambiguity.option in ("without", "respondent_column")
            and not get_role_edit(table_id)
        ):
            st.button(
                "Keep the roles above",
                on_click=store_roles,
                args=(table_id, preview, preview.roles),
            )
        if isinstance(result, Dataset):
            _show_dataset(result, key)
    with st.expander("Not right? Correct the reading"):
        show_reading_controls(key)
        show_schema_controls(key, upload.name, st.session_state.get("upload-schema"))


def _read_upload_cached(
    upload: UploadedFile, options: dict[str, Any], table_id: str
) -> ParsedUpload:
    """Parse `upload` in a worker, unless the session has the result for the same controls."""
    edit = get_role_edit(table_id)
    job_key = f"{upload.file_id} {options} {edit and edit.roles}"
    with st.container(key="reading"):
        status = JobStatus(get_context().upload_queue, job_key, "Reading…")
    if st.session_state.get("upload-job-key") != job_key:
        _clear_upload_result()
        # Edited roles refer to the preview that they were edited in.
        preview = edit.preview if edit else None
        try:
            options = _apply_role_edit(options, edit) if edit else options
            job = partial(read_upload, upload.name, upload.getvalue(), options)
            parsed: ParsedUpload = status.run(job_key, job, cache_result=False)
            if isinstance(parsed.result, Dataset):
                get_context().upload_budget.admit_dataset(parsed.result, parsed.size_bytes)
        except PageInterruptedError:
            st.stop()  # `status` displays the cause and a retry button.
        except JobAbortedError as error:
            return ParsedUpload(preview, error)  # Transient, so not cached.
        except NantonacError as error:
            parsed = ParsedUpload(None, error)
        st.session_state["upload-schema"] = parsed.preview and parsed.preview.schema
        st.session_state["upload-result"] = replace(parsed, preview=preview or parsed.preview)
        st.session_state["upload-job-key"] = job_key
    result: ParsedUpload = st.session_state["upload-result"]
    return result


def _apply_role_edit(options: dict[str, Any], edit: RoleEdit) -> dict[str, Any]:
    """Edited roles replace a schema. A role that the user removed is not detected again."""
    removed = {
        f"{role}_column": "" for role in ("question", "task") if role in edit.preview.roles.values()
    }
    options = {
        name: value for name, value in options.items() if value is not None and name != "schema"
    }
    return add_role_options(options | removed, edit.preview, edit.roles)


def _clear_upload_result() -> None:
    st.session_state.update(dict.fromkeys(("upload-result", "upload-job-key", "upload-schema")))


def _show_dataset(dataset: Dataset, key: str) -> None:
    description_slot = st.container()  # Filled once the questions' roles are known.
    selected = _select_questions(dataset, key)
    described = selected or dataset
    groups = described.question_groups
    lines = [render_with_labels(line) for line in describe_dataset(described)]
    sentences = {
        group_id: sentence
        for (group_id, rounds), sentence in zip(groups.items(), lines, strict=False)
        if any(question.role != "other" for question in rounds)
    }
    with description_slot:
        show_template(
            "upload_preview",
            sentences=sentences,
            notes=lines[len(groups) :],
            has_several=len(groups) > 1,
        )
    if selected:
        _show_accept_buttons(selected)


def _select_questions(dataset: Dataset, key: str) -> Dataset | None:
    """Return `dataset` with the selected question roles, or None if no question is selected."""
    groups = group_rounds_by_role(dataset)
    if len(groups) <= 1:
        return dataset
    ids = list(groups)
    default_ids = [name for name in ids if groups[name][0].role == "preference"]
    training_ids = st.multiselect(CONTROL_LABELS["question"], ids, default_ids, key=f"{key}-{ids}")
    order_ids = [
        q.id
        for q in dataset.questions
        if q.kind == "order" and q.id in groups.keys() - training_ids
    ]
    reference_id = dataset.reference.id if dataset.reference else None
    index = order_ids.index(reference_id) if reference_id in order_ids else None
    reference = st.selectbox(CONTROL_LABELS["reference"], order_ids, index) if order_ids else None
    if not training_ids:
        show_alert("Choose at least one question.")
        return None
    return dataset.select_questions(training_ids, reference)


def _show_accept_buttons(dataset: Dataset) -> None:
    if st.button("Use this data", type="primary"):
        # Only the uploader's session sees it, so the privacy threshold does not apply.
        st.session_state["uploaded-dataset"] = dataset = replace(dataset, min_group_size=1)
        _accept_upload(dataset, "Try it and Experiments now use your data.")
    if is_organiser():
        with st.form("add-for-everybody"):
            label = f"As the organiser, you can add it for everybody. {NAME_LABEL}:"
            name = st.text_input(label, placeholder="From the file")
            if st.form_submit_button("Add for everybody"):
                try:
                    name = add_dataset(dataset, name.strip())
                except NantonacError as error:
                    show_alert(render_with_labels(error.message), "problem")
                else:
                    _accept_upload(name, f"Added {name} for everybody.")


def _accept_upload(source: Dataset | str, flash_message: str) -> None:
    select_dataset(source)
    st.session_state["accepted-upload-count"] = st.session_state.get("accepted-upload-count", 0) + 1
    _clear_upload_result()
    remove_session_uploads()
    st.session_state["data-flash-message"] = flash_message
    st.rerun()
