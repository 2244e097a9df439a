"""The only module that uses Streamlit's internals. Check it when upgrading Streamlit.

Ruff's banned-api rule in pyproject.toml keeps them out of every other module.
"""

import zlib
from collections import deque
from collections.abc import Callable
from functools import cache
from pathlib import Path
from typing import Any, override
from weakref import WeakValueDictionary

import streamlit as st
from streamlit import delta_generator
from streamlit.components.v2.bidi_component import main as components
from streamlit.proto.BidiComponent_pb2 import BidiComponent
from streamlit.proto.ClientState_pb2 import ClientState
from streamlit.proto.ForwardMsg_pb2 import ForwardMsg
from streamlit.proto.NewSession_pb2 import CustomThemeConfig
from streamlit.runtime import Runtime, app_session, websocket_session_manager
from streamlit.runtime.app_session import AppSession, _populate_theme_msg
from streamlit.runtime.scriptrunner import (
    ScriptRunner,
    ScriptRunnerEvent,
    get_script_run_ctx,
    script_runner,
)
from streamlit.runtime.session_manager import SessionClientDisconnectedError
from streamlit.runtime.state import SafeSessionState, SessionState
from streamlit.web.server.starlette import starlette_websocket

_BATCH_SECONDS = 0.04  # Longer than most script runs, and too short to notice.
_MAX_UNSENT_MESSAGES = 10_000  # More close the connection, so this must exceed any page's batch.
# An entry lasts as long as a run refers to the lock, and so to the state.
_LOCKS_BY_STATE_ID: WeakValueDictionary[int, object] = WeakValueDictionary()


class _BatchingSession(AppSession):
    """Passes a script run's output to the event loop in batches, and sends each batch at once.

    Streamlit wakes the event loop for each element, scans every session for messages, and yields
    after each one. The loop and the script's thread would then keep exchanging the GIL.
    """

    def __init__(self, *args: Any, **kwargs: Any) -> None:
        self._pending_events: deque[tuple[ScriptRunner | None, tuple[Any, ...], Any]] = deque()
        self._is_flush_scheduled = self._is_send_scheduled = False
        kwargs["message_enqueued_callback"] = self._schedule_send
        super().__init__(*args, **kwargs)

    @override
    def flush_browser_queue(self) -> list[ForwardMsg]:
        """Send the queued messages, and leave none for the runtime, which could reorder them."""
        self._is_send_scheduled = False
        runtime = Runtime.instance()
        if connection := runtime._session_mgr.get_active_session_info(self.id):
            try:
                for message in super().flush_browser_queue():
                    runtime._send_message(connection, message)
            except SessionClientDisconnectedError:
                runtime.disconnect_session(self.id, client=connection.client)
            self.on_flushed_messages_sent()
        return []

    @override
    def request_rerun(self, client_state: ClientState | None) -> None:
        self._flush_events()  # Streamlit ignores a runner's events once it has been replaced.
        super().request_rerun(client_state)

    @override
    def _on_scriptrunner_event(
        self, sender: ScriptRunner | None, *args: Any, **kwargs: Any
    ) -> None:
        self._pending_events.append((sender, args, kwargs))
        is_script_thread = get_script_run_ctx(suppress_warning=True) is not None
        if kwargs.get("event") is ScriptRunnerEvent.SHUTDOWN or not is_script_thread:
            self._call_soon_on_event_loop(self._flush_events)
        elif not self._is_flush_scheduled:
            self._is_flush_scheduled = True
            self._call_soon_on_event_loop(self._schedule_flush)

    def _schedule_send(self) -> None:
        if not self._is_send_scheduled:
            self._is_send_scheduled = True
            self._event_loop.call_soon_threadsafe(self.flush_browser_queue)

    def _schedule_flush(self) -> None:
        self._event_loop.call_later(_BATCH_SECONDS, self._flush_events)

    def _flush_events(self) -> None:
        self._is_flush_scheduled = False
        while self._pending_events:
            sender, args, kwargs = self._pending_events.popleft()
            self._handle_scriptrunner_event_on_event_loop(sender, *args, **kwargs)


class _SharedLockState(SafeSessionState):
    """Gives all runs of a session one lock, since a superseded run overlaps with its successor."""

    def __init__(self, state: SessionState, *args: Any, **kwargs: Any) -> None:
        super().__init__(state, *args, **kwargs)
        object.__setattr__(self, "_lock", _LOCKS_BY_STATE_ID.setdefault(id(state), self._lock))


def share_session_state_lock() -> None:
    vars(script_runner)["SafeSessionState"] = _SharedLockState


def reduce_run_overhead() -> None:
    """Batch each script run's output, and replace the slowest of Streamlit's steps in a run."""
    vars(websocket_session_manager)["AppSession"] = _BatchingSession
    vars(starlette_websocket)["WEBSOCKET_MAX_SEND_QUEUE_SIZE"] = _MAX_UNSENT_MESSAGES
    vars(app_session)["_populate_theme_msg"] = _copy_theme
    delta_generator._use_warning_has_been_displayed = True  # Its test reads every module's path.
    vars(components)["make_bidi_component_presenter"] = _create_event_presenter
    setattr(components.BidiComponentMixin, "_build_bidi_identity_kwargs", _identify_component)  # noqa: B010


def _create_event_presenter(
    events_id: str, *args: object
) -> Callable[[object, SessionState], object]:
    """Present a component's pending events as a dict. Streamlit defines a class on each read."""

    def present_events(value: object, state: SessionState) -> object:
        payloads = state._new_widget_state.get(events_id) or ()
        events = (payload for payload in payloads if isinstance(payload, dict))
        return {str(event.get("event")): event.get("value") for event in events}

    return present_events


def _identify_component(_mixin: object, *, proto: BidiComponent, **kwargs: object) -> object:
    """Distinguish components that have no key. Streamlit would serialize their data again."""
    return {"name": proto.component_name, "data": zlib.crc32(proto.json.encode())}


def _copy_theme(message: CustomThemeConfig, section: str = "theme") -> None:
    if (theme := _build_theme(section)).ByteSize():  # An empty section must stay absent.
        message.MergeFrom(theme)


@cache
def _build_theme(section: str) -> CustomThemeConfig:
    _populate_theme_msg(theme := CustomThemeConfig(), section)
    return theme


def get_runtime_identity() -> object:
    """Return a hashable object that differs between Streamlit runtimes."""
    return Runtime.instance()


def is_active_session(session_id: str) -> bool:
    return Runtime.instance().is_active_session(session_id)


def create_session_probe() -> Callable[[], bool]:
    """Return a test of whether the current session is still connected. Any thread may call it."""
    script_run = get_script_run_ctx()
    session_id = script_run.session_id if script_run else ""
    return lambda: is_active_session(session_id)


def count_uploaded_bytes() -> int:
    """Return the total size of the uploaded files that all sessions hold."""
    families = Runtime.instance().uploaded_file_mgr.get_stats()
    return sum(getattr(stat, "byte_length", 0) for stats in families.values() for stat in stats)


def remove_session_uploads() -> None:
    """Free the current session's uploaded files, which Streamlit keeps until the session ends."""
    if script_run := get_script_run_ctx():
        script_run.uploaded_file_mgr.remove_session_files(script_run.session_id)


@cache
def list_static_assets() -> frozendict[str, Path]:
    """Map the relative URL of each of Streamlit's scripts and stylesheets to its file."""
    directory = Path(st.__file__).parent / "static"
    paths = [*directory.glob("static/js/*.js"), *directory.glob("static/css/*.css")]
    return frozendict({path.relative_to(directory).as_posix(): path for path in paths})
