import asyncio
import sys
import threading
from concurrent.futures import ThreadPoolExecutor
from contextlib import closing

import pytest
import sqlalchemy as sa

from nantonac.survey.errors import StudyNotFoundError, SubmissionRejectedError
from nantonac.survey.respondent.browser import BrowserIdentity
from nantonac.survey.respondent.start import Start, start_batch
from nantonac.survey.respondent.state import read_screens
from nantonac.survey.respondent.submission import Submission, submit_batch
from nantonac.survey.tokens import generate_token
from nantonac.web.http.batching import RequestBatcher

STEPS = [{"id": "order", "kind": "sort"}]


@pytest.fixture
def batcher(studies):
    with closing(RequestBatcher(studies)) as batcher:
        yield batcher


def run_coroutine(coroutine):
    """Use a new thread, because the browser tests leave an event loop running in this one."""
    with ThreadPoolExecutor(1) as pool:
        return pool.submit(asyncio.run, coroutine).result()


def run_concurrently(batcher, function, code, requests):
    async def run_all():
        calls = (batcher.run(function, code, request) for request in requests)
        return await asyncio.gather(*calls, return_exceptions=True)

    return run_coroutine(run_all())


def create_start(code, key="", **parameters):
    return Start(BrowserIdentity(code, generate_token(), parameters), key, lambda stored: {})


def test_run_concurrent_requests_share_commits(studies, database, batcher, create_open_study):
    code, commits = create_open_study(steps=STEPS), []
    starts = [create_start(code) for _ in range(120)]
    browsers = [start.browser for start in starts]
    sa.event.listen(studies.store.database.engine, "commit", commits.append)
    screens = run_concurrently(batcher, start_batch, code, starts)
    assert run_concurrently(batcher, read_screens, code, browsers) == screens
    submissions = [
        Submission(browser, screen.key, [item.id for item in screen.items])
        for browser, screen in zip(browsers, screens, strict=True)
    ]
    submissions.append(Submission(browsers[0], screens[0].key, []))
    *next_screens, error = run_concurrently(batcher, submit_batch, code, submissions)
    assert isinstance(error, SubmissionRejectedError)
    assert [(screen.saved, screen.receipt) for screen in next_screens] == [
        (True, screen.receipt) for screen in screens
    ]
    assert len(commits) == 4
    assert studies.load_responses(code).finished.sum() == 120


def test_start_batch_outcomes_match_serial_execution(studies, database, create_open_study):
    code = create_open_study(steps=STEPS, quota=3, panel={"id_parameter": "pid"})
    first = create_start(code, pid="a")
    starts = [first, first, create_start(code, pid="A"), create_start(code, "old", pid="b")]
    starts += [create_start(code, pid=panel_id) for panel_id in "cde"]
    screens = start_batch(studies.store, code, starts)
    assert [screen.outcome or screen.status for screen in screens] == (
        ["step", "step", "repeat", "consent_changed", "step", "step", "full_for_now"]
    )
    assert screens[0] == screens[1]
    assert studies.get_study(code).last_number == 3


def test_run_failed_batch_raises_for_each_request(batcher):
    errors = run_concurrently(batcher, read_screens, "missing", [None, None])
    assert [type(error) for error in errors] == [StudyNotFoundError] * 2


def test_run_blocked_batch_with_cancelled_request_delays_no_other(batcher, create_open_study):
    code, release_event = create_open_study(steps=STEPS), threading.Event()

    def block_batch(store, code, requests):
        assert release_event.wait(60)
        return requests

    async def run_requests():
        tasks = [asyncio.create_task(batcher.run(block_batch, code, name)) for name in "ab"]
        screen = await batcher.run(read_screens, code, create_start(code).browser)
        tasks[0].cancel()
        release_event.set()
        return screen.status, await tasks[1]

    assert run_coroutine(run_requests()) == ("consent", "b")


def test_start_batch_counted_design_limits_each_transaction(studies, create_open_study):
    steps, commits = [{"id": "order", "kind": "sort", "set": "a"}], []
    code = create_open_study(steps=steps, sets={"a": {"draw": 2, "design": "balanced"}})
    sa.event.listen(studies.store.database.engine, "commit", commits.append)
    screens = start_batch(studies.store, code, [create_start(code) for _ in range(25)])
    assert len({screen.receipt for screen in screens}) == studies.get_study(code).last_number == 25
    assert len(commits) == 3


def test_run_finished_batch_restores_switch_interval(batcher, create_open_study):
    code, idle_interval = create_open_study(steps=STEPS), sys.getswitchinterval()

    def get_intervals(store, code, requests):
        return [sys.getswitchinterval()] * len(requests)

    assert run_concurrently(batcher, get_intervals, code, [None])[0] < idle_interval
    assert sys.getswitchinterval() == idle_interval
