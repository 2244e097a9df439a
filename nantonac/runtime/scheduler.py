"""Assign a queue's jobs to workers, and enforce the queue's limits."""

import threading
import time
import traceback
from dataclasses import dataclass

from nantonac.core.translation import N_
from nantonac.runtime.jobs import Job, JobOutcomes, QueueLimits
from nantonac.runtime.worker import (
    FAILURE_MESSAGE,
    JobAbortedError,
    JobLimitError,
    ProcessWorker,
    ThreadWorker,
)

IDLE_TIMEOUT_SECONDS = 300  # An idle worker then exits, which frees its memory.


@dataclass(eq=False)
class _Slot:
    """The state of one dispatcher thread."""

    job: Job | None = None
    worker: ProcessWorker | ThreadWorker | None = None
    is_worker_stale: bool = False


class Scheduler:
    """Run jobs in FIFO order, with one dispatcher thread per worker.

    A job that turns out to be long in the last worker process is stopped. It starts again when
    another long job has finished, so long jobs never occupy every worker.
    """

    def __init__(self, limits: QueueLimits, outcomes: JobOutcomes) -> None:
        self.limits, self._outcomes = limits, outcomes
        self.condition = threading.Condition()  # Hold it to use `jobs`, or to add or abort one.
        self.jobs: list[Job] = []  # Unfinished jobs.
        self._slots: dict[_Slot, threading.Thread] = {}
        self._is_closed = False

    def enqueue_job(self, job: Job) -> None:
        if self._is_closed or len(self.jobs) > self.limits.max_pending:
            raise JobAbortedError(N_("The server is busy. Try again in a minute."))
        self.jobs.append(job)
        self.condition.notify_all()
        if len(self._slots) < min(len(self.jobs), self.limits.max_workers):
            slot = _Slot()
            self._slots[slot] = threading.Thread(target=self._dispatch, args=(slot,), daemon=True)
            self._slots[slot].start()

    def abort_job(self, job: Job, error: JobAbortedError) -> None:
        self._interrupt_job(job)
        self._finish_job(job, error)

    def recycle_workers(self) -> None:
        with self.condition:
            for slot in self._slots:
                slot.is_worker_stale = slot.worker is not None
            self.condition.notify_all()

    def close(self) -> None:
        with self.condition:
            self._is_closed, dispatchers = True, list(self._slots.values())
            error = JobAbortedError(N_("Cancelled, because the server is stopping."))
            for job in list(self.jobs):
                self.abort_job(job, error)
            self.condition.notify_all()
        for dispatcher in dispatchers:
            dispatcher.join(timeout=2)  # A job on a ThreadWorker cannot be interrupted.

    def reopen(self) -> None:
        with self.condition:
            self._is_closed = False

    def _finish_job(self, job: Job, result: object) -> None:
        self.jobs.remove(job)
        job.set_result(result)
        self.condition.notify_all()

    def _interrupt_job(self, job: Job) -> None:
        for slot in self._slots:
            if slot.job is job and slot.worker:
                slot.job = None
                slot.worker.kill()

    def _can_run_long_job(self) -> bool:
        long_job_count = sum(job.is_long and job.state == "running" for job in self.jobs)
        return long_job_count < max(self.limits.max_workers - 1, 1)

    def _find_next_job(self, slot: _Slot) -> Job | None:
        """Return None also if a worker that has started already is free to take the job."""
        if not slot.worker and any(other.worker and not other.job for other in self._slots):
            return None
        now, can_run_long = time.monotonic(), self._can_run_long_job()
        for job in self.jobs:
            is_due = job.state == "waiting" and job.started_at <= now
            if is_due and (can_run_long or not job.is_long):
                return job
        return None

    def _dispatch(self, slot: _Slot) -> None:
        """Run jobs until the queue is closed, or `slot` is idle for IDLE_TIMEOUT_SECONDS."""
        stop_event = threading.Event()
        threading.Thread(target=self._enforce_timeouts, args=(stop_event,), daemon=True).start()
        with self.condition:
            while not self._is_closed and self.condition.wait_for(
                lambda: self._find_next_job(slot) or slot.is_worker_stale or self._is_closed,
                IDLE_TIMEOUT_SECONDS,
            ):
                if slot.is_worker_stale:
                    self._stop_worker(slot)
                elif job := self._find_next_job(slot):
                    self._run_job(slot, job)
                    del job  # Its result must not stay in memory while this thread is idle.
            self._stop_worker(slot)
            del self._slots[slot]
        stop_event.set()

    def _run_job(self, slot: _Slot, job: Job) -> None:
        slot.job, job.state, job.started_at = job, "running", time.monotonic()
        self.condition.notify_all()  # Another slot may have deferred to this one.
        try:
            result = self._call_worker(slot, job)
        except Exception:  # The dispatcher must survive for the jobs behind this one.
            traceback.print_exc()
            result = JobAbortedError(FAILURE_MESSAGE)
        is_interrupted, slot.job = slot.job is None, None
        if not is_interrupted:
            self._finish_job(job, result)
            if isinstance(result, JobAbortedError):
                self._outcomes.record_failure(job, result)
        if is_interrupted or isinstance(result, JobAbortedError):
            self._stop_worker(slot)
        else:
            job.submit_successors()

    def _call_worker(self, slot: _Slot, job: Job) -> object:
        """This is the only method in which a dispatcher works without holding the lock."""
        if not slot.worker:
            max_bytes = self.limits.max_memory_bytes
            slot.worker = ProcessWorker(max_bytes) if max_bytes else ThreadWorker()
        worker, function = slot.worker, job.function
        assert function
        self.condition.release()
        try:
            result = worker.run(function, job.set_progress)
            self._outcomes.record_result(job, result)
            return result
        finally:
            self.condition.acquire()

    def _stop_worker(self, slot: _Slot) -> None:
        slot.is_worker_stale = False
        if slot.worker:
            slot.worker.close()
            slot.worker = None
            self.condition.notify_all()

    def _enforce_timeouts(self, stop_event: threading.Event) -> None:
        while not stop_event.wait(1):
            with self.condition:
                for job in list(self.jobs):
                    self._enforce_job_timeouts(job)
                self.condition.notify_all()  # A delayed job may be due.

    def _enforce_job_timeouts(self, job: Job) -> None:
        now, limits = time.monotonic(), self.limits
        polled_at = job.renew_subscriptions(now)
        elapsed_seconds = now - job.started_at if job.state == "running" else 0
        if now - polled_at > limits.abandon_timeout_seconds:
            self.abort_job(job, JobAbortedError(N_("Cancelled, because its page was closed.")))
        elif elapsed_seconds > limits.timeout_seconds:
            error = JobLimitError(N_("That took too long. Ask for less, or use the command line."))
            self._outcomes.record_failure(job, error)
            self.abort_job(job, error)
        elif elapsed_seconds > limits.short_job_seconds and not job.is_long:
            if limits.max_memory_bytes and not self._can_run_long_job():
                self._interrupt_job(job)
                job.state = "waiting"
            job.is_long = True
