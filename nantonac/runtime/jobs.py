"""A job with its subscriptions, the limits of a queue, and the outcomes of earlier jobs."""

import threading
import time
from collections.abc import Callable, Hashable
from dataclasses import dataclass, field
from typing import Any, Literal

import cachetools

from nantonac.core.errors import NantonacError
from nantonac.runtime.cache import SizedCache
from nantonac.runtime.worker import JobAbortedError, JobFunction, JobLimitError

_MAX_FAILURE_COUNT = 2  # The first crash of a job may have an external cause.

type JobRequest = tuple[Hashable, JobFunction]  # A job's key and its function.


@dataclass(frozen=True)
class QueueLimits:
    max_pending: int
    timeout_seconds: float  # Per job.
    # The worker process's limit. With None, jobs run on a thread of this process instead.
    max_memory_bytes: int | None = None
    abandon_timeout_seconds: float = 10  # A job that no subscriber polls for this long is aborted.
    max_workers: int = 1
    # Of several worker processes, one is reserved for jobs that take less than this.
    short_job_seconds: float = 4
    failure_ttl_seconds: float = 0  # For this long, a job that is certain to fail is not rerun.


@dataclass
class Subscription:
    polled_at: float = field(default_factory=time.monotonic)
    is_active: Callable[[], bool] = lambda: False  # While true, it counts as polling.
    submit_next: Callable[[], object] = lambda: None  # Called when the job has run.


@dataclass(eq=False)
class Job:
    key: Hashable
    function: JobFunction | None
    cache_generation: int | None  # Of the result cache at submission. None: do not cache.
    subscriptions: dict[str, Subscription] = field(default_factory=dict)  # By subscriber id.
    state: Literal["waiting", "running", "done", "failed"] = "waiting"
    progress: float = 0.0
    result: Any = None  # The function's return value or, if it failed, a NantonacError.
    started_at: float = 0.0  # For a waiting job, the earliest time at which it may start.
    is_long: bool = False  # Whether it has run for `short_job_seconds`.
    finished_event: threading.Event = field(default_factory=threading.Event)

    @property
    def is_finished(self) -> bool:
        return self.finished_event.is_set()

    def set_progress(self, progress: float) -> None:
        self.progress = progress

    def set_result(self, result: object) -> None:
        self.result, self.function = result, None
        self.state = "failed" if isinstance(result, NantonacError) else "done"
        self.finished_event.set()

    def renew_subscriptions(self, now: float) -> float:
        """Count each active subscription as polling at `now`, and return the latest poll's time."""
        for subscription in self.subscriptions.values():
            if subscription.is_active():
                subscription.polled_at = now
        return max(subscription.polled_at for subscription in self.subscriptions.values())

    def submit_successors(self) -> None:
        for subscription in self.subscriptions.values():
            if subscription.is_active():
                subscription.submit_next()


class JobOutcomes:
    """Cached results and recent failures, by job key."""

    def __init__(self, results: SizedCache, failure_ttl_seconds: float) -> None:
        self._results = results
        self._failures: cachetools.TTLCache[Hashable, list[JobAbortedError]] = cachetools.TTLCache(
            10_000, failure_ttl_seconds
        )

    def find_result(self, key: Hashable) -> object:
        """Return the cached result, the error with which the job is certain to fail, or None."""
        errors, result = self._failures.get(key), self._results.get(key)
        if result is None and errors:
            is_certain = isinstance(errors[-1], JobLimitError) or len(errors) >= _MAX_FAILURE_COUNT
            return JobLimitError(errors[-1].message) if is_certain else None
        return result

    def record_failure(self, job: Job, error: JobAbortedError) -> None:
        self._failures[job.key] = [*self._failures.get(job.key, ()), error]

    def record_result(self, job: Job, result: object) -> None:
        """Unlike the other methods, this needs no lock."""
        if job.cache_generation is not None and not isinstance(result, NantonacError):
            self._results.put(job.key, result, job.cache_generation)
