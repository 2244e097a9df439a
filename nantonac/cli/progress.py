"""Progress on standard error, whether or not it is a terminal."""

import logging
import sys
import threading
import time
from collections.abc import Callable, Iterator
from contextlib import contextmanager

lazy from rich.console import Console
lazy from rich.progress import Progress

from nantonac.cli.streams import get_original_stream

INITIAL_DELAY_SECONDS = 2.0
INTERVAL_SECONDS = 5.0
_MIN_DELAY_SECONDS = 0.5  # A step that is quicker than this prints nothing.

_command_start_time = time.monotonic()


class _StatusHandler(logging.Handler):
    """Retains the most recent log message."""

    status = ""

    def emit(self, record: logging.LogRecord) -> None:
        self.status = record.getMessage()


def start_command_clock() -> None:
    global _command_start_time
    _command_start_time = time.monotonic()


@contextmanager
def report_progress(title: str) -> Iterator[Callable[[int, int], None]]:
    """Print `title`, the methods' latest log message and the elapsed time while the block runs.

    Prints nothing within INITIAL_DELAY_SECONDS of the command's start. Yields a callback for
    (completed, total) counts.
    """
    logger, handler = logging.getLogger("nantonac.methods"), _StatusHandler()
    start_time, stop_event, percentage = time.monotonic(), threading.Event(), ""

    def update_percentage(completed: int, total: int) -> None:
        nonlocal percentage
        percentage = f"{100 * completed // max(total, 1)}% done"

    def print_lines() -> None:
        timeout = max(_command_start_time + INITIAL_DELAY_SECONDS - start_time, _MIN_DELAY_SECONDS)
        while not stop_event.wait(timeout):
            elapsed = f"{time.monotonic() - _command_start_time:.0f} s elapsed"
            details = ", ".join(filter(None, [percentage, handler.status, elapsed]))
            print(f"{title}: {details}", file=sys.stderr, flush=True)
            timeout = INTERVAL_SECONDS

    previous_level, thread = logger.level, threading.Thread(target=print_lines, daemon=True)
    logger.setLevel(logging.DEBUG)
    logger.addHandler(handler)
    thread.start()
    try:
        yield update_percentage
    finally:
        stop_event.set()
        thread.join()
        logger.removeHandler(handler)
        logger.setLevel(previous_level)


@contextmanager
def track_progress(title: str) -> Iterator[Callable[[int, int], None]]:
    """Like `report_progress`, but a terminal that can redraw a line gets a progress bar."""
    console = Console(file=get_original_stream(sys.stderr)) if sys.stderr.isatty() else None
    if not (console and console.is_interactive):
        with report_progress(title) as update_percentage:
            yield update_percentage
        return
    with Progress(console=console, transient=True) as bar:
        task = bar.add_task(title, total=None)
        yield lambda completed, total: bar.update(task, completed=completed, total=total)
