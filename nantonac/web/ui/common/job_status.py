"""Block a page on a worker job, with a Cancel button, and cache results per session."""

from collections.abc import Callable, Hashable, Iterator
from contextlib import contextmanager
from typing import Any

import cachetools
import streamlit as st

from nantonac.core.dataset import Dataset
from nantonac.core.errors import MethodNotApplicableError
from nantonac.core.translation import N_, _, get_language
from nantonac.runtime.job_queue import POLL_INTERVAL_SECONDS, JobQueue
from nantonac.runtime.jobs import Job
from nantonac.runtime.model_cache import use_fitter
from nantonac.runtime.worker import JobAbortedError, JobFunction
from nantonac.web.context import get_context
from nantonac.web.ui.common.session import get_session_id
from nantonac.web.ui.common.views import show_error

_SESSION_CACHE_SIZE = 16


class PageInterruptedError(MethodNotApplicableError):
    """A job was aborted. `JobStatus` already displays the cause and a retry button."""

    def __init__(self) -> None:
        super().__init__(_("Not computed yet. Press “Try again” above."))


class JobStatus:
    """A placeholder for a job's progress or abort message.

    After an abort, no job with the same `scope` starts until the visitor presses "Try again".
    """

    def __init__(self, queue: JobQueue, scope: str, label: str) -> None:
        self._queue, self._scope, self._label = queue, scope, label
        self._placeholder = st.empty()
        self._status_text: Any = None
        self._wait_count = 0  # A script run can wait repeatedly, and widget keys must be unique.
        if scope in get_abort_messages():
            self._show_abort_message()

    def run(self, key: Hashable, function: JobFunction, cache_result: bool = True) -> Any:
        """Return the job's result, which the queue caches if `cache_result` is true."""
        if self._scope not in get_abort_messages():
            try:
                with self._use_status():
                    subscriber_id = get_session_id()
                    return self._queue.run(
                        key, function, subscriber_id, self._show_status, cache_result
                    )
            except JobAbortedError as error:
                get_abort_messages()[self._scope] = error.message
                self._show_abort_message()
        raise PageInterruptedError

    def wait_for_any(self, jobs: list[Job]) -> None:
        """Return when one of the background `jobs` has finished, or if there is none."""
        with self._use_status():
            while jobs and not self._queue.wait_for_any(jobs, POLL_INTERVAL_SECONDS):
                self._show_status(min(map(self._queue.get_position, jobs)))

    @contextmanager
    def _use_status(self) -> Iterator[None]:
        get_context().run_lock.release()
        try:
            yield
        finally:
            if self._status_text:
                self._status_text = None
                self._placeholder.empty()

    def _show_status(self, queue_position: int) -> None:
        if not self._status_text:
            self._wait_count += 1
            wait_id = f"{self._scope}-{self._wait_count}"
            with self._placeholder.container(
                key=f"job-status-{wait_id}",
                horizontal=True,
                vertical_alignment="center",
                horizontal_alignment="distribute",
            ):
                self._status_text = st.empty()
                st.button(_("Cancel"), key=f"cancel-{wait_id}", on_click=self._cancel_jobs)
        # Streamlit can interrupt a superseded script run only when that run renders an element.
        self._status_text.markdown(
            _("Waiting for {count} ahead of you…", count=queue_position)
            if queue_position
            else self._label
        )

    def _show_abort_message(self) -> None:
        with self._placeholder.container(horizontal=True, vertical_alignment="center"):
            show_error(get_abort_messages()[self._scope])
            st.button(
                _("Try again"), key=f"retry-{self._scope}", on_click=self._clear_abort_message
            )

    def _clear_abort_message(self) -> None:
        get_abort_messages().pop(self._scope, None)

    def _cancel_jobs(self) -> None:
        get_abort_messages()[self._scope] = N_("Cancelled.")
        self._queue.unsubscribe_all(get_session_id())


@contextmanager
def use_worker_fits(dataset: Dataset) -> Iterator[JobStatus]:
    label = _("Learning from everyone's answers…")
    status = JobStatus(get_fit_queue(dataset), dataset.fingerprint, label)
    with use_fitter(status.run):
        yield status


def get_session_cached[Value](
    dataset: Dataset, key: Hashable, compute: Callable[[], Value]
) -> Value:
    """Memoize `compute` per session, for values that derive from the visitor's private answers."""
    cache = st.session_state.setdefault("cache", cachetools.LRUCache(_SESSION_CACHE_SIZE))

    def build_cache_key() -> Hashable:
        # A value computed after an abort lacks some models, so a retry must not reuse it.
        is_aborted = dataset.fingerprint in get_abort_messages()
        return dataset.fingerprint, dataset.min_group_size, is_aborted, get_language(), key

    value: Value | None = cache.get(build_cache_key())
    if value is None:
        value = cache[build_cache_key()] = compute()  # `compute` can abort, which changes the key.
    return value


def clear_session_cache() -> None:
    st.session_state.pop("cache", None)


def get_abort_messages() -> dict[str, str]:
    messages_by_scope: dict[str, str] = st.session_state.setdefault("abort-messages", {})
    return messages_by_scope


def get_fit_queue(dataset: Dataset) -> JobQueue:
    is_upload = dataset is st.session_state.get("uploaded-dataset")
    return get_context().upload_queue if is_upload else get_context().fit_queue
