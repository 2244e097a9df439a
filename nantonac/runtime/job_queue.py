"""The job queue's interface: subscribers submit jobs, share them, poll them and cancel them."""

import time
from collections.abc import Callable, Hashable, Iterable
from typing import Any

from nantonac.core.translation import N_
from nantonac.runtime.cache import SizedCache
from nantonac.runtime.jobs import Job, JobOutcomes, JobRequest, QueueLimits, Subscription
from nantonac.runtime.scheduler import Scheduler
from nantonac.runtime.worker import JobAbortedError, JobFunction

POLL_INTERVAL_SECONDS = 0.4


class JobQueue:
    """A bounded FIFO queue. Equal keys share a job, and a subscriber has at most one job."""

    def __init__(self, limits: QueueLimits, results: SizedCache | None = None) -> None:
        self.results = SizedCache(0) if results is None else results
        self._outcomes = JobOutcomes(self.results, limits.failure_ttl_seconds)
        self._scheduler = Scheduler(limits, self._outcomes)
        self._condition, self._jobs = self._scheduler.condition, self._scheduler.jobs

    def submit(
        self,
        key: Hashable,
        function: JobFunction,
        subscriber_id: str,
        cache_result: bool = True,
        delay_seconds: float = 0,
    ) -> Job:
        """Subscribe to the job for `key`, which is enqueued unless its result is known."""
        with self._condition:
            job = next((job for job in self._jobs if job.key == key), None)
            self.unsubscribe(subscriber_id, except_job=job)
            if job is None:
                job = Job(key, function, self.results.generation if cache_result else None)
                job.started_at = time.monotonic() + delay_seconds
                if (result := self._outcomes.find_result(key)) is not None:
                    job.set_result(result)
                else:
                    self._scheduler.enqueue_job(job)
            self.poll_position(job, subscriber_id)
            return job

    def run(
        self,
        key: Hashable,
        function: JobFunction,
        subscriber_id: str,
        on_wait: Callable[[int], object] = lambda position: None,
        cache_result: bool = True,
    ) -> Any:
        """Submit a job and return its result. `on_wait` periodically gets its queue position."""
        job = self.submit(key, function, subscriber_id, cache_result)
        while not job.finished_event.wait(POLL_INTERVAL_SECONDS):
            on_wait(self.poll_position(job, subscriber_id))
        if job.state == "failed":
            raise job.result
        return job.result

    def run_in_background(
        self,
        requests: Iterable[JobRequest],
        subscriber_id: str,
        is_active: Callable[[], bool] = lambda: True,
        on_submit: Callable[[Job], object] = lambda job: None,
        delay_seconds: float = 0,
    ) -> Job | None:
        """Run `requests` in sequence without polling, for as long as `is_active` is true.

        Each is enqueued after the previous one finishes, so that subscribers take turns, and waits
        for `delay_seconds`. A full queue or an aborted job drops the remaining requests.
        Returns the job that was submitted last so far.
        """
        remaining = iter(requests)

        def submit_next() -> Job | None:
            job = None
            for key, function in remaining:
                try:
                    job = self.submit(key, function, subscriber_id, delay_seconds=delay_seconds)
                except JobAbortedError as error:
                    (job := Job(key, function, None)).set_result(error)
                    on_submit(job)
                    break
                on_submit(job)
                if job in self._jobs:
                    job.subscriptions[subscriber_id] = Subscription(
                        is_active=is_active, submit_next=submit_next
                    )
                    break
            return job

        with self._condition:
            return submit_next()

    def poll_position(
        self, job: Job, subscriber_id: str, is_active: Callable[[], bool] = lambda: False
    ) -> int:
        """Renew a subscription to `job`, and return the number of jobs ahead of it."""
        with self._condition:
            if job not in self._jobs:
                return 0
            job.subscriptions[subscriber_id] = Subscription(is_active=is_active)
            return self.get_position(job)

    def get_position(self, job: Job) -> int:
        """Return the number of jobs ahead of `job`, or 0 if it has started."""
        with self._condition:
            return self._jobs.index(job) if job.state == "waiting" else 0

    def unsubscribe(self, subscriber_id: str, except_job: Job | None = None) -> None:
        """End a subscription. A job without subscribers is cancelled."""
        with self._condition:
            for job in [job for job in self._jobs if job is not except_job]:
                job.subscriptions.pop(subscriber_id, None)
                if not job.subscriptions:
                    self._scheduler.abort_job(job, JobAbortedError(N_("Cancelled.")))

    def unsubscribe_all(self, id_prefix: str) -> None:
        with self._condition:
            for subscriber_id in [id_ for job in self._jobs for id_ in job.subscriptions]:
                if subscriber_id.startswith(id_prefix):
                    self.unsubscribe(subscriber_id)

    def wait_for_any(self, jobs: list[Job], timeout_seconds: float) -> bool:
        """Return whether one of `jobs` has finished within `timeout_seconds`."""
        with self._condition:
            return self._condition.wait_for(
                lambda: any(job.is_finished for job in jobs), timeout_seconds
            )

    def recycle_workers(self) -> None:
        """Stop each worker after its current job, which frees any data left from earlier jobs."""
        self._scheduler.recycle_workers()

    def close(self) -> None:
        """Abort every job, stop the workers, and reject further jobs."""
        self._scheduler.close()

    def reopen(self) -> None:
        """Accept jobs again after `close`."""
        self._scheduler.reopen()
