"""Synchronize `DemoState` with the browser's local storage, so that it survives a reload."""

import time
from collections.abc import Iterator
from contextlib import contextmanager

import streamlit as st

from nantonac.core.dataset import Dataset
from nantonac.core.preferences import Preferences
from nantonac.core.translation import _
from nantonac.demo.columns import ListOptions
from nantonac.demo.state import DemoState, compute_storage_key
from nantonac.web.ui.common.components import (
    get_stored_upload_name,
    get_stored_value,
    mount_local_storage,
)
from nantonac.web.ui.common.job_status import get_session_cached
from nantonac.web.ui.common.views import show_alert


@contextmanager
def use_demo_state(dataset: Dataset) -> Iterator[DemoState]:
    """Yield the visitor's state and save changes. Stop the script until the browser has sent it."""
    storage_key = compute_storage_key(dataset)
    state: DemoState | None = st.session_state.get(storage_key)
    # The browser sends its value if this session has none, or another tab saved a newer one.
    if (stored_json := get_stored_value(storage_key)) is not None:
        st.session_state.setdefault("lost-upload", get_stored_upload_name(storage_key))
        restored = DemoState.restore(dataset, stored_json)
        if state is None or restored.revised > state.revised:
            state = st.session_state[storage_key] = restored
            saved_json = state.model_dump_json() if state.revised else ""
            st.session_state[f"{storage_key}-saved"] = saved_json
    # Save before the page's slow work too, so that a reload during it loses nothing.
    with (hidden_container := st.container(key="memory")):
        value = _serialize_state(storage_key, state) if state else None
        mount_local_storage(storage_key, value, upload_name=_get_upload_name(dataset))
    if state is None:
        st.stop()
    if lost_name := st.session_state.get("lost-upload"):
        show_alert(
            _(
                "Your upload “{upload}” was dropped when this page was reloaded or lost its "
                "connection, so this is “{source}” instead. Upload it again on the Data page, and "
                "your answers will be back.",
                upload=lost_name,
                source=dataset.source,
            ),
            "problem",
        )
    yield state
    if _has_unsaved_changes(storage_key, state):
        with hidden_container:
            mount_local_storage(storage_key, _serialize_state(storage_key, state), key="changed")


def get_demo_state(dataset: Dataset) -> DemoState:
    """Return the state for a callback or fragment. Rerun the page if `dataset` has none yet."""
    state: DemoState | None = st.session_state.get(compute_storage_key(dataset))
    if state is None:
        st.rerun()
    return state


def get_visitor_query(dataset: Dataset, state: DemoState) -> Preferences:
    """Return the same object on every rerun, so that results cached on it are reused."""
    return get_session_cached(
        dataset, ("query", state.answers_key), lambda: state.build_query(dataset)
    )


def get_list_options(dataset: Dataset, state: DemoState) -> ListOptions:
    return ListOptions(state.include_rare, state.get_quiz_items(dataset))


def replace_demo_state(dataset: Dataset, state: DemoState) -> None:
    storage_key = compute_storage_key(dataset)
    state.revised = st.session_state[storage_key].revised
    st.session_state[storage_key] = state


def _get_upload_name(dataset: Dataset) -> str | None:
    """Return the name of the upload that is in use or was lost, or None if it is not known yet."""
    if "dataset" in st.session_state:  # The visitor has selected a data set in this session.
        st.session_state["lost-upload"] = ""
    is_upload = dataset is st.session_state.get("uploaded-dataset")
    return dataset.source if is_upload else st.session_state.get("lost-upload")


def _has_unsaved_changes(storage_key: str, state: DemoState) -> bool:
    return state.model_dump_json() != str(st.session_state[f"{storage_key}-saved"])


def _serialize_state(storage_key: str, state: DemoState) -> str:
    """Return `state` as JSON, after increasing `state.revised` if it has changed."""
    if _has_unsaved_changes(storage_key, state):
        state.revised = max(time.time(), state.revised + 1e-3)
        st.session_state[f"{storage_key}-saved"] = state.model_dump_json()
    return str(st.session_state[f"{storage_key}-saved"])
