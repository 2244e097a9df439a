"""Fit models without blocking the page: ahead of time, or while it shows what is ready."""

from collections.abc import Callable, Hashable
from typing import Any

import streamlit as st

from nantonac.core.dataset import Dataset
from nantonac.core.errors import MethodNotApplicableError
from nantonac.core.translation import _
from nantonac.runtime.jobs import Job, JobRequest
from nantonac.runtime.model_cache import (
    FitPendingError,
    start_fit_jobs,
    use_fitter,
)
from nantonac.runtime.worker import JobAbortedError, JobFunction, JobLimitError
from nantonac.web.streamlit_adapter import create_session_probe
from nantonac.web.ui.common.job_status import (
    PageInterruptedError,
    get_abort_messages,
    get_fit_queue,
)
from nantonac.web.ui.common.session import get_session_id


class BackgroundFits:
    """The fits that one section of a page lacks. They run for as long as the tab is open."""

    def __init__(self, section: str) -> None:
        self._subscriber_id = f"{get_session_id()}-{section}"
        self._key: Hashable = None  # Of the value that the fits are for.
        self._requests: dict[Hashable, JobFunction] = {}
        # A finished job is kept until the rest have finished, since the cache may drop its model.
        self._jobs: dict[Hashable, Job] = {}
        self.first_jobs: list[Job] = []  # The jobs that the last `compute` left unfinished.

    @property
    def is_complete(self) -> bool:
        """Whether the last `compute` had every model."""
        return not self._requests

    @property
    def progress(self) -> float:
        finished_keys = {key for key, job in dict(self._jobs).items() if job.is_finished}
        return len(finished_keys) / max(len(finished_keys | self._requests.keys()), 1)

    def is_running(self, dataset: Dataset, key: Hashable) -> bool:
        is_current = self._key == (dataset.fingerprint, key)
        return is_current and not all(job.is_finished for job in list(self._jobs.values()))

    def compute[Value](
        self, dataset: Dataset, key: Hashable, function: Callable[[], Value]
    ) -> Value:
        """Call `function`, in which a missing model raises FitPendingError, and start its fits."""
        if self._key != (dataset.fingerprint, key):
            self._key, self._jobs = (dataset.fingerprint, key), {}
        self._requests = {}
        with use_fitter(lambda job_key, fit: self._get_result(dataset, job_key, fit)):
            value = function()
        # A new dict, so that the earlier jobs, which the new ones may cancel, are not recorded.
        jobs = self._jobs = {
            job_key: job
            for job_key, job in dict(self._jobs).items()
            if job.is_finished and self._requests
        }
        self.first_jobs = []
        if self._requests:
            self.first_jobs = start_fit_jobs(
                get_fit_queue(dataset),
                dataset,
                self._requests.items(),
                self._subscriber_id,
                create_session_probe(),
                lambda job: jobs.update({job.key: job}),
            )
        return value

    def _get_result(self, dataset: Dataset, key: Hashable, fit: JobFunction) -> Any:
        job = self._jobs.get(key)
        if job and job.state == "done":
            return job.result
        if job and job.state == "failed":
            if isinstance(job.result, JobLimitError) or not isinstance(job.result, JobAbortedError):
                raise MethodNotApplicableError(_(job.result.message))
            del self._jobs[key]
            get_abort_messages().setdefault(dataset.fingerprint, job.result.message)
            st.rerun()  # The page's `JobStatus` then offers a retry.
        if dataset.fingerprint in get_abort_messages():
            raise PageInterruptedError
        self._requests[key] = fit
        raise FitPendingError("")


def get_background_fits(section: str) -> BackgroundFits:
    if (state_key := f"fits-{section}") not in st.session_state:
        st.session_state[state_key] = BackgroundFits(section)
    fits: BackgroundFits = st.session_state[state_key]
    return fits


def prefetch_models(dataset: Dataset, build_jobs: Callable[[Dataset], list[JobRequest]]) -> None:
    """Run the jobs while the visitor is still answering."""
    if st.session_state.get("prefetched-fingerprint") == dataset.fingerprint:
        return
    st.session_state["prefetched-fingerprint"] = dataset.fingerprint
    jobs, subscriber_id = build_jobs(dataset), f"{get_session_id()}-prefetch"
    start_fit_jobs(get_fit_queue(dataset), dataset, jobs, subscriber_id, create_session_probe())
