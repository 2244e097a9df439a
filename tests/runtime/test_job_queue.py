import io
import os
import pickle
import sys
import threading
import time
from contextlib import closing
from dataclasses import replace
from functools import partial

import cloudpickle
import numpy as np
import pandas as pd
import pytest

import nantonac
from nantonac.core.errors import NantonacError
from nantonac.datasets.published import read_shipped_curves
from nantonac.demo import curves
from nantonac.runtime import scheduler
from nantonac.runtime.cache import SizedCache
from nantonac.runtime.job_queue import JobQueue
from nantonac.runtime.jobs import QueueLimits
from nantonac.runtime.worker import (
    JobAbortedError,
    JobLimitError,
    ThreadWorker,
    start_spare_process,
)
from tests.factories import make_two_cluster_dataset
from tests.polling import wait_until

QUICK_JOB = partial(nantonac.evaluate, make_two_cluster_dataset(user_count=30), methods="rcr")
ENDLESS_JOB = partial(
    nantonac.evaluate, make_two_cluster_dataset(), methods="taste-both", repeats=1000
)
LIMITS = QueueLimits(
    max_pending=8, timeout_seconds=600, max_memory_bytes=2 * 10**9, abandon_timeout_seconds=600
)


@pytest.fixture(scope="module")
def queue():
    with closing(JobQueue(LIMITS, SizedCache(10**6))) as queue:
        yield queue


@pytest.fixture
def thread_queue():
    limits = replace(LIMITS, max_memory_bytes=None)
    with closing(JobQueue(limits, SizedCache(10**6))) as queue:
        yield queue


def list_workers(queue):
    return [worker for slot in list(queue._scheduler._slots) if (worker := slot.worker)]


def test_submit_equal_keys_share_one_job_and_its_result(queue):
    job = queue.submit("quick", QUICK_JOB, "one")
    assert queue.submit("quick", QUICK_JOB, "other") is job
    wait_until(lambda: job.state == "done")
    assert job.result.equals(QUICK_JOB())
    assert queue.run("quick", ENDLESS_JOB, "third") is job.result


def test_submit_invalid_parameter_returns_error_as_result(queue):
    job = queue.submit("bad", partial(QUICK_JOB, users=9999), "one")
    wait_until(lambda: job.state == "failed")
    assert "must be an integer in [2, 30], got 9999" in str(job.result)


def test_unsubscribe_last_subscriber_cancels_job_and_starts_next(queue):
    job = queue.submit("endless", ENDLESS_JOB, "one")
    queue.submit("endless", ENDLESS_JOB, "other")
    next_job = queue.submit("behind", QUICK_JOB, "third")
    wait_until(lambda: job.progress > 0)
    assert queue.poll_position(next_job, "third") == 1
    queue.unsubscribe("one")
    assert job.state == "running"
    queue.unsubscribe("other")
    wait_until(lambda: next_job.state == "done")
    assert job.state == "failed"


def test_submit_full_queue_is_rejected_and_abandoned_jobs_are_aborted(queue, monkeypatch):
    for index in range(20):
        queue.submit(("resubmitter", index), ENDLESS_JOB, "resubmitter")
    pending_jobs = [
        queue.submit(("pending", n), ENDLESS_JOB, f"visitor {n}") for n in range(LIMITS.max_pending)
    ]
    with pytest.raises(NantonacError, match="busy"):
        queue.submit("one too many", ENDLESS_JOB, "latecomer")
    monkeypatch.setattr(queue._scheduler, "limits", replace(LIMITS, abandon_timeout_seconds=0))
    wait_until(lambda: all(job.state == "failed" for job in pending_jobs))


def test_run_without_cache_result_stores_nothing(queue):
    assert queue.run("private", lambda progress: "mine", "one", cache_result=False) == "mine"
    assert queue.run("private", lambda progress: "yours", "other") == "yours"


def test_run_past_timeout_is_aborted(queue, monkeypatch):
    monkeypatch.setattr(queue._scheduler, "limits", replace(LIMITS, timeout_seconds=0))
    with pytest.raises(JobAbortedError, match="took too long"):
        queue.run("slow", lambda progress: time.sleep(600), "one")


@pytest.mark.skipif(sys.platform != "linux", reason="only Linux enforces the limit")
def test_run_past_memory_limit_is_aborted(queue):
    assert queue.run("fits", lambda progress: np.empty(10**8, np.uint8).size, "one") == 10**8
    with pytest.raises(JobAbortedError, match="more memory"):
        queue.run("greedy", lambda progress: np.empty(3 * 10**9, np.uint8).size, "one")


@pytest.mark.parametrize(
    "function",
    [lambda progress: os._exit(1), lambda progress: 1 / 0, partial(print, (n for n in []))],
    ids=["dies", "raises", "cannot be sent"],
)
def test_queue_after_crashed_job_runs_next(queue, function):
    with pytest.raises(JobAbortedError):
        queue.run("broken", function, "one")
    assert queue.run("next", lambda progress: 7, "one", cache_result=False) == 7


def test_worker_idle_exits_and_next_job_starts_another(monkeypatch):
    monkeypatch.setattr(scheduler, "IDLE_TIMEOUT_SECONDS", 0.05)
    queue = JobQueue(LIMITS, SizedCache(10**6))
    first_pid = queue.run("first", lambda progress: os.getpid(), "one")
    wait_until(lambda: not list_workers(queue))
    assert queue.run("second", lambda progress: os.getpid(), "one") != first_pid


def test_start_spare_process_is_adopted_once_by_queue_with_equal_memory_limit():
    limits = replace(LIMITS, max_memory_bytes=LIMITS.max_memory_bytes + 1)
    start_spare_process(limits.max_memory_bytes, ["colorsys"])

    def is_spare_process(queue_limits):
        with closing(JobQueue(queue_limits)) as queue:
            return queue.run("key", lambda progress: "colorsys" in sys.modules, "one")

    assert list(map(is_spare_process, [LIMITS, limits, limits])) == [False, True, False]


def test_recycle_workers_running_job_finishes_first(queue):
    job = queue.submit("under way", lambda progress: time.sleep(0.3) or os.getpid(), "one")
    wait_until(lambda: job.state != "waiting")
    queue.recycle_workers()
    wait_until(lambda: not list_workers(queue))
    assert job.state == "done"
    assert queue.run("later", lambda progress: os.getpid(), "one") != job.result


def test_run_long_jobs_on_every_worker_requeues_the_last_one(monkeypatch):
    class KillableWorker(ThreadWorker):
        def __init__(self, max_memory_bytes):
            self.killed = threading.Event()
            self.kill = self.killed.set

        def run(self, function, on_progress):
            return wait_until(lambda: self.killed.is_set() or function())

    monkeypatch.setattr(scheduler, "ProcessWorker", KillableWorker)
    gate = threading.Event()
    limits = replace(LIMITS, max_workers=2, short_job_seconds=0)
    with closing(JobQueue(limits)) as queue:
        jobs = [queue.submit(key, lambda key=key: gate.is_set() and key, key) for key in "ab"]
        wait_until(lambda: all(job.is_long for job in jobs))
        assert [job.state for job in jobs] == ["running", "waiting"]
        assert queue.run("short", lambda: 7, "visitor") == 7
        gate.set()
        wait_until(lambda: [job.result for job in jobs] == ["a", "b"])


@pytest.mark.parametrize(("error_class", "expected_count"), [(MemoryError, 1), (OSError, 2)])
def test_run_job_certain_to_fail_is_not_rerun(error_class, expected_count):
    calls = []

    def raise_error(progress):
        calls.append(1)
        raise error_class

    limits = replace(LIMITS, max_memory_bytes=None, failure_ttl_seconds=600)
    with closing(JobQueue(limits)) as queue:
        for visitor in "abcd":
            with pytest.raises(JobAbortedError):
                queue.run("key", raise_error, visitor)
    assert len(calls) == expected_count


def test_submit_after_timeout_fails_at_once_but_after_cancel_runs():
    limits = replace(LIMITS, max_memory_bytes=None, timeout_seconds=0, failure_ttl_seconds=600)
    gate = threading.Event()
    with closing(JobQueue(limits)) as queue:
        for _ in range(3):
            assert queue.submit("slow", lambda progress: gate.wait(30), "one", True, 60).function
            queue.unsubscribe("one")
        with pytest.raises(JobLimitError):
            queue.run("slow", lambda progress: gate.wait(30), "one")
        assert "took too long" in queue.submit("slow", print, "other").result.message
        gate.set()


def test_close_running_job_is_aborted_and_worker_exits():
    queue = JobQueue(LIMITS)
    job = queue.submit("slow", lambda progress: time.sleep(600), "one")
    process = wait_until(lambda: list_workers(queue))[0]._process
    queue.close()
    assert isinstance(job.result, JobAbortedError)
    assert process.wait(30) != 0
    with pytest.raises(JobAbortedError):
        queue.submit("late", QUICK_JOB, "one")


def test_thread_queue_runs_in_this_process_and_survives_a_crash(thread_queue):
    with pytest.raises(JobAbortedError, match="That failed"):
        thread_queue.run("broken", lambda progress: 1 / 0, "one")
    assert thread_queue.run("pid", lambda progress: os.getpid(), "one") == os.getpid()


def test_run_cache_invalidated_meanwhile_does_not_store_result(thread_queue):
    assert thread_queue.run("key", lambda progress: thread_queue.results.invalidate() or 7, "one")
    assert len(thread_queue.results) == 0


def test_run_in_background_subscribers_take_turns_and_skip_cached_jobs(thread_queue):
    executed_keys, gate = [], threading.Event()

    def record_key(key, progress):
        gate.wait(30)
        executed_keys.append(key)
        return key

    thread_queue.results.put("x", "cached")
    for keys in ("axb", "cd"):
        thread_queue.run_in_background([(key, partial(record_key, key)) for key in keys], keys)
    gate.set()
    wait_until(lambda: len(executed_keys) == 4)
    assert executed_keys == list("acbd")


def test_run_in_background_only_inactive_subscriber_loses_its_job(thread_queue):
    thread_queue._scheduler.limits = replace(
        thread_queue._scheduler.limits, abandon_timeout_seconds=0
    )
    gate = threading.Event()
    thread_queue.run_in_background([("active", lambda progress: gate.wait(30))], "one")
    thread_queue.run_in_background([("inactive", lambda progress: 1)], "other", lambda: False)
    wait_until(lambda: len(thread_queue._jobs) == 1)
    gate.set()
    wait_until(lambda: thread_queue.results.get("active"))
    assert thread_queue.results.get("inactive") is None


def test_pickle_preferences_while_cached_properties_fill_succeeds():
    preferences = make_two_cluster_dataset(user_count=3000).preferences

    class SlowPipe(io.BytesIO):
        def write(self, chunk):
            assert preferences.merged_orders.row_count == preferences.ratings.starts.size - 1
            return super().write(chunk)

    cloudpickle.dump(preferences, pipe := SlowPipe(), protocol=5)
    assert pickle.loads(pipe.getvalue()).user_count == 3000


def test_shipped_curves_fresh_run_matches(sushi):
    plan = curves.CurvePlan(curves.SHIPPED_PLAN.methods, (10,), (100,), repeats=5)
    short_plan = curves.CurvePlan(("taste-orders", "rcr-dv", "scr"), (3,), (1025,), repeats=5)
    fresh_curves = pd.concat([curves.run_plan(sushi, plan), curves.run_plan(sushi, short_plan)])
    merged = fresh_curves.merge(
        read_shipped_curves(), "left", on=["method", "items", "users", "metric"]
    )
    assert merged["mean_x"].tolist() == pytest.approx(merged["mean_y"].tolist(), abs=0.002)
