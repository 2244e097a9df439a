"""Per-tab session state: the session id, organiser status and selected data set."""

import secrets
from urllib.parse import unquote

import streamlit as st

from nantonac.auth.sessions import is_valid_session
from nantonac.core.dataset import Dataset
from nantonac.datasets.sources import list_source_names
from nantonac.survey.sources import load_for_viewer
from nantonac.web.context import get_context
from nantonac.web.http import sign_in
from nantonac.web.ui.common.components import mount_cookie

_DATASET_COOKIE = "nantonac-data"


def get_session_id() -> str:
    return str(st.session_state.setdefault("session-id", secrets.token_hex(16)))


def is_organiser() -> bool:
    return is_valid_session(get_context().studies, st.context.cookies.get(sign_in.COOKIE))


def get_snapshot_pin() -> str:
    """Return a `pin` for `SnapshotCache`, which lasts until a reload or another selection."""
    return str(st.session_state.setdefault("snapshot-pin", secrets.token_hex(16)))


def get_current_dataset(pin: str | None = None) -> Dataset:
    """Return the visitor's upload or selection, or else the served data set."""
    cookie_value = unquote(st.context.cookies.get(_DATASET_COOKIE, ""))
    selection = st.session_state.get("dataset", cookie_value)
    if isinstance(selection, Dataset) and not selection.is_from_study:
        return selection
    # A study or a copy is loaded by name on every run, so withdrawals and sign-outs apply at once.
    name = selection.source if isinstance(selection, Dataset) else selection
    if not name:
        return get_context().get_served_dataset(pin)
    # A public data set needs no sign-in query, so it stays usable while the database is down.
    organiser = name not in list_source_names() and is_organiser()
    context = get_context()
    return load_for_viewer(context.studies, name, organiser, pin) or context.get_served_dataset(pin)


def select_dataset(selection: Dataset | str | None) -> None:
    st.session_state["dataset"] = selection
    st.session_state.pop("snapshot-pin", None)


def persist_dataset_selection() -> None:
    """Store the selected data set's name in a cookie, so that it survives a reload."""
    if "dataset" in st.session_state:
        selection = st.session_state["dataset"]
        mount_cookie(_DATASET_COOKIE, selection if isinstance(selection, str) else "")
