"""AppContext: the one owner of the server's store, job queues, rate limiters and caches."""

import os
import secrets
from collections.abc import Hashable, Iterator
from concurrent.futures import ThreadPoolExecutor
from contextlib import ExitStack, closing, contextmanager
from functools import partial
from typing import Any, Self

from starlette.requests import Request

from nantonac.api.loading import load
from nantonac.classroom.reveal import RoomResults
from nantonac.core.dataset import SOURCE_PREFIX, Dataset
from nantonac.datasets.sources import SERVED_DATA_VARIABLE, list_source_names
from nantonac.demo.uploads import UploadBudget
from nantonac.runtime.cache import (
    CacheRegistry,
    SizedCache,
    count_entry,
    has_study_prefix,
    is_never_stale,
)
from nantonac.runtime.job_queue import JobQueue
from nantonac.runtime.jobs import QueueLimits
from nantonac.runtime.model_cache import create_model_cache, use_model_cache
from nantonac.runtime.rate_limit import RateLimiter
from nantonac.runtime.worker import JobFunction
from nantonac.survey.service import StudyService
from nantonac.survey.sources import load_for_viewer
from nantonac.web import queues
from nantonac.web.http.batching import RequestBatcher
from nantonac.web.run_lock import RunLock

_MEGABYTE = 10**6

# Streamlit calls pages, fragments and callbacks without arguments, so they look the context up.
_active_contexts: list[AppContext] = []


class AppContext:
    """Creating one opens no database, and starts no thread or process.

    A withdrawal reaches `StudyService.invalidate_caches`, which invalidates `self.caches`. Create
    every cache through that registry.
    """

    def __init__(self) -> None:
        self._resources = ExitStack()
        self.caches = CacheRegistry()
        self.studies = self._resources.enter_context(StudyService(self.caches, self.run_fit))

        create_cache = self.caches.create_cache
        self.models = create_model_cache(self.caches)
        self.taste_maps = create_cache("taste_maps", 20 * _MEGABYTE)
        self.charts = create_cache("charts", 50 * _MEGABYTE)
        self.shells = create_cache("shells", 10 * _MEGABYTE)
        self.screens = create_cache("screens", 10 * _MEGABYTE, has_study_prefix)
        self.summaries = create_cache("summaries", 16, get_size=count_entry)
        self.room_statuses = create_cache("room_statuses", 256, has_study_prefix, count_entry)
        # A preview has only the organiser's trial answers, and the served file is not a study.
        self.previews = create_cache("previews", 16, is_never_stale, count_entry)
        self._served_file = create_cache("served_file", 1, is_never_stale, count_entry)

        self.fit_queue = self._create_queue(queues.FIT_LIMITS, self.models)
        self.upload_queue = self._create_queue(queues.UPLOAD_LIMITS, self.models)
        self.experiment_queue = self._create_queue(
            queues.EXPERIMENT_LIMITS, create_cache("experiments", 50 * _MEGABYTE)
        )
        analyses = create_cache("analyses", 200 * _MEGABYTE)
        self.analysis_queue = self._create_queue(queues.ANALYSIS_LIMITS, analyses)
        self.analysis_thread_queue = self._create_queue(queues.THREAD_LIMITS, analyses)
        for queue in (
            self.fit_queue,
            self.experiment_queue,
            self.analysis_queue,
        ):
            self.caches.add_callback(queue.recycle_workers)  # Their memory may hold a study's data.
        self.result_table_queue = self._create_queue(queues.THREAD_LIMITS)
        self.room_results = RoomResults(
            self.studies,
            reveal_queue=self._create_queue(queues.THREAD_LIMITS),
            evaluation_queue=self._create_queue(queues.THREAD_LIMITS),
        )

        self.batcher = self._resources.enter_context(closing(RequestBatcher(self.studies)))
        # Suggestions may wait for a fit, which must not occupy Starlette's thread pool.
        self.suggestion_executor = ThreadPoolExecutor(4)
        self._resources.callback(self.suggestion_executor.shutdown, wait=False, cancel_futures=True)

        self.upload_budget = UploadBudget()
        self.key_limiter, self.start_limiter = RateLimiter(), RateLimiter()
        self.run_lock = RunLock(timeout_seconds=0.05)

    @contextmanager
    def activate(self) -> Iterator[Self]:
        """Serve `get_context` and `get_model` from this context in the block, then close it."""
        _active_contexts.append(self)
        try:
            with use_model_cache(self.models), self._resources:
                yield self
        finally:
            _active_contexts.remove(self)

    def run_fit(self, key: Hashable, fit: JobFunction) -> Any:
        """The `Fitter` for a caller that has no Streamlit session."""
        return self.fit_queue.run(key, fit, subscriber_id=secrets.token_hex(8))

    def get_served_dataset(self, pin: Hashable = None) -> Dataset:
        """Return the data set that `serve --data` named, or else the current default."""
        source = os.environ.get(SERVED_DATA_VARIABLE)
        if source is None:
            return load()
        if source.startswith(SOURCE_PREFIX) or source in list_source_names(organiser=True):
            return load_for_viewer(self.studies, source, organiser=False, pin=pin) or load()
        return self._served_file.get_or_compute(source, partial(load, source, use_cache=True))

    def _create_queue(self, limits: QueueLimits, results: SizedCache | None = None) -> JobQueue:
        queue = JobQueue(limits, results)
        self._resources.callback(queue.close)
        return queue


def get_context() -> AppContext:
    """Return the running server's context, for a Streamlit page."""
    return _active_contexts[-1]


def get_request_context(request: Request) -> AppContext:
    """Return the context in a request's state. A test app's lifespan yields {"context": ...}."""
    context: AppContext = request.state.context
    return context
