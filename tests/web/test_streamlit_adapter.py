import asyncio
from concurrent.futures import ThreadPoolExecutor
from unittest import mock

import pytest
from streamlit import config
from streamlit.proto.NewSession_pb2 import CustomThemeConfig

from nantonac.web import streamlit_adapter as adapter
from nantonac.web.streamlit_adapter import AppSession, ScriptRunnerEvent

ELEMENT, SHUTDOWN = ScriptRunnerEvent.ENQUEUE_FORWARD_MSG, ScriptRunnerEvent.SHUTDOWN


@pytest.fixture
def session(monkeypatch):
    """A session in a script thread, whose `handled` lists what reached Streamlit's own code."""
    handled = []
    monkeypatch.setattr(AppSession, "__init__", lambda self, **kwargs: None)
    monkeypatch.setattr(AppSession, "request_rerun", lambda self, state: handled.append("rerun"))
    monkeypatch.setattr(
        AppSession,
        "_handle_scriptrunner_event_on_event_loop",
        lambda self, sender, event: handled.append(event),
    )
    monkeypatch.setattr(adapter, "get_script_run_ctx", mock.Mock())
    session = adapter._BatchingSession()
    session.shutdown = lambda: None  # The destructor calls it.
    session._event_loop, session.handled = asyncio.new_event_loop(), handled
    yield session
    session._event_loop.close()


def run_loop(session, seconds=0):
    """Use another thread, because Playwright may be running a loop in this one."""
    with ThreadPoolExecutor(1) as pool:
        pool.submit(session._event_loop.run_until_complete, asyncio.sleep(seconds)).result()


def send_events(session, *events):
    for event in events:
        session._on_scriptrunner_event(None, event=event)
    run_loop(session)


def test_batching_session_holds_elements_until_run_ends(session, monkeypatch):
    monkeypatch.setattr(adapter, "_BATCH_SECONDS", 3600)
    send_events(session, ELEMENT, ELEMENT)
    assert session.handled == []
    send_events(session, SHUTDOWN)
    assert session.handled == [ELEMENT, ELEMENT, SHUTDOWN]


def test_batching_session_long_run_sends_every_batch(session):
    for count in (1, 2):
        send_events(session, ELEMENT)
        run_loop(session, 2 * adapter._BATCH_SECONDS)
        assert session.handled == [ELEMENT] * count


def test_batching_session_rerun_request_follows_pending_elements(session, monkeypatch):
    monkeypatch.setattr(adapter, "_BATCH_SECONDS", 3600)
    send_events(session, ELEMENT)
    session.request_rerun(None)
    assert session.handled == [ELEMENT, "rerun"]


@pytest.fixture
def runtime(session, monkeypatch):
    """A mock runtime, for a `session` with two queued messages."""
    monkeypatch.setattr(adapter, "Runtime", mock.Mock())
    session.id, session.on_flushed_messages_sent = "id", mock.Mock()
    session._browser_queue = mock.Mock(flush=mock.Mock(return_value=["first", "second"]))
    return adapter.Runtime.instance()


def test_batching_session_queued_messages_are_sent_once_in_order(session, runtime):
    session._schedule_send()
    session._schedule_send()
    run_loop(session)
    assert [call.args[1] for call in runtime._send_message.call_args_list] == ["first", "second"]


def test_batching_session_without_connection_keeps_messages(session, runtime):
    runtime._session_mgr.get_active_session_info.return_value = None
    assert session.flush_browser_queue() == []
    session._browser_queue.flush.assert_not_called()


def test_batching_session_closed_connection_disconnects_session(session, runtime):
    runtime._send_message.side_effect = adapter.SessionClientDisconnectedError
    assert session.flush_browser_queue() == []
    runtime.disconnect_session.assert_called_once()


def test_copy_theme_equals_streamlit_message():
    assert config.get_option("theme.light.primaryColor")
    expected, actual = CustomThemeConfig(), CustomThemeConfig()
    for theme, populate in [(expected, adapter._populate_theme_msg), (actual, adapter._copy_theme)]:
        populate(theme)
        populate(theme.light, "theme.light")
        populate(theme.sidebar, "theme.sidebar")
    assert actual.SerializeToString() == expected.SerializeToString()


def test_shared_lock_state_runs_of_one_session_share_one_lock():
    state, other_state = adapter.SessionState(), adapter.SessionState()
    first, second, other = (
        adapter._SharedLockState(one, lambda: None) for one in (state, state, other_state)
    )
    assert first._lock is second._lock
    assert first._lock is not other._lock
