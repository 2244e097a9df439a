"""The Data page's data set selector and summary."""

import contextlib
from typing import Any

import streamlit as st

from nantonac.analysis.summary import build_question_table, get_top_items
from nantonac.core.dataset import Dataset
from nantonac.core.text import format_quoted_list
from nantonac.datasets.sources import list_source_names
from nantonac.methods.registry import METHODS
from nantonac.survey.errors import StoreUnavailableError
from nantonac.web.context import get_context
from nantonac.web.ui.common.job_status import get_session_cached, use_worker_fits
from nantonac.web.ui.common.navigation import get_page
from nantonac.web.ui.common.session import get_current_dataset, is_organiser, select_dataset
from nantonac.web.ui.common.views import show_alert, show_source_note, show_template


def show_dataset_selector() -> None:
    dataset, names = get_current_dataset(), list_source_names()
    with contextlib.suppress(StoreUnavailableError):
        organiser = is_organiser()
        names = list_source_names(organiser)
        names += get_context().studies.list_source_names(organiser)
    uploaded = st.session_state.get("uploaded-dataset")
    upload_label = f"{uploaded.source} (your upload)" if uploaded else ""
    options: dict[str, Dataset | str] = {name: name for name in names}
    if uploaded:
        options[upload_label] = uploaded
    if dataset is not uploaded and dataset.source not in names:
        # Select a study by name, so that every run checks access and reloads it.
        options[dataset.source] = dataset.source if dataset.is_from_study else dataset
    st.session_state["dataset-selector"] = upload_label if dataset is uploaded else dataset.source
    st.selectbox(
        "Data set",
        options,
        key="dataset-selector",
        on_change=lambda: select_dataset(options.get(st.session_state["dataset-selector"])),
    )
    requested = st.session_state.get("dataset")
    if isinstance(requested, str) and requested in names and requested != dataset.source:
        show_alert(f"{requested} has too few orders or ratings yet, so {dataset.source} is shown.")


def show_dataset_summary(dataset: Dataset) -> None:
    if flash_message := st.session_state.pop("data-flash-message", None):
        show_alert(flash_message, "good")
    show_source_note(dataset)
    with use_worker_fits(dataset):
        favourites = get_session_cached(dataset, "favourites", lambda: get_top_items(dataset))
    questions = get_context().summaries.get_or_compute(
        dataset.fingerprint, lambda: _summarise_questions(dataset)
    )
    questions = [q for q in questions if q["respondents"] >= dataset.min_group_size]
    show_template(
        "dataset_summary",
        questions=questions,
        attribute_names=format_quoted_list([attribute.name for attribute in dataset.attributes]),
        favourites=favourites,
        items=dataset.items,
    )
    with st.container(horizontal=True):
        if st.button("Try it on these items", type="primary"):
            st.switch_page(get_page("try_it"))
        if st.button("Analyse the answers"):
            st.switch_page(get_page("analysis"))
        if st.button("Compare the methods"):
            st.switch_page(get_page("experiments"))
    missing_inputs = [method.get_missing_input(dataset.preferences) for method in METHODS.values()]
    for kind in ("orders", "ratings"):
        if kind in missing_inputs:
            show_alert(f"This data has no {kind}, so the methods that need them are left out.")


def _summarise_questions(dataset: Dataset) -> list[Any]:
    with st.spinner("Summarising…"):
        table = build_question_table(dataset).astype(object)
    return table.where(table.notna(), None).to_dict("records")
