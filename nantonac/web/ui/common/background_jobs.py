"""Start an experiment job from a page, and display its progress without blocking the page.

A session has at most one job per `state_key`. It runs for as long as the tab is open, on any page.
"""

from collections.abc import Callable, Hashable, Mapping

import streamlit as st

from nantonac.core.errors import NantonacError
from nantonac.runtime.jobs import Job
from nantonac.runtime.worker import JobFunction
from nantonac.web.context import get_context
from nantonac.web.streamlit_adapter import create_session_probe
from nantonac.web.ui.common.session import get_session_id
from nantonac.web.ui.common.views import show_error


def start_job(state_key: str, job_key: Hashable, function: JobFunction) -> None:
    """Submit `function`, or reuse the job with `job_key`. Store the job in the session state."""
    st.session_state.pop(state_key, None)
    try:
        job = get_context().experiment_queue.submit(job_key, function, _get_subscriber(state_key))
    except NantonacError as error:
        show_error(error.message)
    else:
        st.session_state[state_key] = job
        _poll_position(state_key, job)


def cancel_job(state_key: str) -> None:
    if st.session_state.pop(state_key, None):
        get_context().experiment_queue.unsubscribe(_get_subscriber(state_key))


def poll_job(
    state_key: str,
    field_labels: Mapping[str, str] = frozendict(),
    on_cancel: Callable[[], None] = lambda: None,
) -> Job | None:
    """Return the job at `state_key` if it is done. Otherwise display its progress or its error."""
    job: Job | None = st.session_state.get(state_key)
    if job is None or job.state == "done":
        return job
    if job.state == "failed":
        show_error(st.session_state.pop(state_key).result.message, field_labels)
    else:
        _show_progress(state_key, job, on_cancel)
    return None


def _get_subscriber(state_key: str) -> str:
    return f"{get_session_id()}-{state_key}"


def _poll_position(state_key: str, job: Job) -> int:
    queue = get_context().experiment_queue
    return queue.poll_position(job, _get_subscriber(state_key), create_session_probe())


@st.fragment(run_every=0.5)
def _show_progress(state_key: str, job: Job, on_cancel: Callable[[], None]) -> None:
    position = _poll_position(state_key, job)
    if job.state in ("done", "failed"):
        st.rerun()
    queued_label = f"Waiting for {position} other run{'s' * (position > 1)}…"
    with st.container(horizontal=True, vertical_alignment="center"):
        st.progress(job.progress, queued_label if position else f"Running… {job.progress:.0%}")
        if st.button("Cancel", key=f"{state_key}-cancel"):
            cancel_job(state_key)
            on_cancel()
            st.rerun()
