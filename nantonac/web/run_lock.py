"""RunLock, which serializes Streamlit script runs.

The GIL runs one thread at a time anyway. Concurrent runs would only starve the thread that sends
their output, so under load every visitor would wait until all runs had finished.
"""

import threading
import time
from collections.abc import Iterator
from contextlib import contextmanager


class RunLock:
    def __init__(self, timeout_seconds: float) -> None:
        """A waiting run proceeds after `timeout_seconds`, concurrently with the slow one."""
        self._timeout_seconds = timeout_seconds
        self._queue_lock = threading.Lock()
        self._last_released: threading.Event | None = None  # Of the latest run to start.
        self._thread_state = threading.local()

    @contextmanager
    def hold(self) -> Iterator[None]:
        """Reentrant, because a fragment runs both alone and within its page's run."""
        if getattr(self._thread_state, "released", None):
            yield
            return
        with self._queue_lock:
            if self._last_released:
                self._last_released.wait(self._timeout_seconds)
            self._last_released = self._thread_state.released = threading.Event()
        try:
            yield
        finally:
            self.release()
            self._thread_state.released = None

    def wait_until_idle(self, seconds: float) -> None:
        """Return once no run has started for `seconds`."""
        while True:
            last_released = self._last_released
            time.sleep(seconds)
            if self._last_released is last_released:
                return

    def release(self) -> None:
        """Let the next run start. Call this before any blocking wait."""
        if released := getattr(self._thread_state, "released", None):
            released.set()
