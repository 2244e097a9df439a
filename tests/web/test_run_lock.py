import threading
import time
from concurrent.futures import ThreadPoolExecutor
from unittest import mock

import pytest

from nantonac.web.run_lock import RunLock


def test_hold_concurrent_runs_do_not_overlap():
    lock, events = RunLock(timeout_seconds=60), []

    @lock.hold()
    def run_script(number):
        events.append(number)
        time.sleep(0.005)
        events.append(number)

    with ThreadPoolExecutor(8) as pool:
        list(pool.map(run_script, range(24)))
    assert sorted(events[::2]) == list(range(24))
    assert events[::2] == events[1::2]


@pytest.mark.parametrize("is_released", [True, False])
def test_hold_after_release_or_timeout_admits_next_run(is_released):
    lock, other_ran = RunLock(timeout_seconds=600 if is_released else 0.01), threading.Event()
    with lock.hold():
        threading.Thread(target=lock.hold()(other_ran.set), daemon=True).start()
        if is_released:
            lock.release()
        assert other_ran.wait(30)


def test_hold_exception_releases_lock():
    lock, other_ran = RunLock(timeout_seconds=600), threading.Event()
    with pytest.raises(KeyError), lock.hold():
        raise KeyError
    threading.Thread(target=lock.hold()(other_ran.set), daemon=True).start()
    assert other_ran.wait(30)


def test_wait_until_idle_waits_again_after_each_run(monkeypatch):
    lock, sleeps = RunLock(timeout_seconds=1), []

    def run_during_first_two_sleeps(seconds):
        sleeps.append(seconds)
        if len(sleeps) <= 2:
            with lock.hold():
                pass

    monkeypatch.setattr("nantonac.web.run_lock.time", mock.Mock(sleep=run_during_first_two_sleeps))
    lock.wait_until_idle(7)
    assert sleeps == [7, 7, 7]


def test_hold_nested_neither_waits_nor_releases():
    lock, other_ran = RunLock(timeout_seconds=600), threading.Event()
    with lock.hold():
        with lock.hold():
            threading.Thread(target=lock.hold()(other_ran.set), daemon=True).start()
        assert not other_ran.wait(0.05)
    assert other_ran.wait(60)
