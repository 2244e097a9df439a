"""The workers that run a queue's jobs: a memory-limited subprocess, or the queue's own thread."""

import contextlib
import gc
import importlib
import os
import pickle
import subprocess
import sys
import traceback
from collections import defaultdict
from collections.abc import Callable, Sequence
from typing import Any
lazy import resource

import cloudpickle

from nantonac.core.atomic_files import remove_abandoned_directories
from nantonac.core.errors import NantonacError
from nantonac.core.translation import N_

# Called with the keyword `progress`, a function of the completed and total step counts.
type JobFunction = Callable[..., Any]
type _Message = tuple[str, Any]  # A status and its payload.

FAILURE_MESSAGE = N_("That failed. The server's terminal has the details.")
_ERROR_MESSAGES = {
    "crashed": FAILURE_MESSAGE,
    "disconnected": N_(
        "That broke off, perhaps for lack of memory. Ask for less, or use the command line."
    ),
    "out_of_memory": N_(
        "That takes more memory than this server allows. Ask for less, or use the command line."
    ),
}

# The worker takes its parent's sys.path, so that both import the same copy of this package.
_BOOTSTRAP = f"""import sys
sys.path[:] = sys.argv[3:]
import runpy
runpy.run_module({__name__!r}, run_name="__main__")"""

# Processes that no `ProcessWorker` has adopted yet, by their memory limit.
_spare_processes: defaultdict[int, list[subprocess.Popen[bytes]]] = defaultdict(list)


class JobAbortedError(NantonacError):
    """A job was rejected, cancelled or interrupted. A retry may succeed."""


class JobLimitError(JobAbortedError):
    """A job exceeded its timeout or its memory limit, as a retry would."""


class ProcessWorker:
    """A subprocess that reads pickled functions from stdin, and writes messages to stdout."""

    def __init__(self, max_memory_bytes: int) -> None:
        try:
            self._process = _spare_processes[max_memory_bytes].pop()
        except IndexError:
            self._process = _start_process(max_memory_bytes)

    def run(self, function: JobFunction, on_progress: Callable[[float], None]) -> Any:
        """Return the result or a NantonacError. After a JobAbortedError, close the worker."""
        assert self._process.stdin
        assert self._process.stdout
        try:
            cloudpickle.dump(function, self._process.stdin, protocol=5)
            self._process.stdin.flush()
            while (message := pickle.load(self._process.stdout))[0] == "progress":
                on_progress(message[1])
        except OSError, EOFError, pickle.UnpicklingError:
            message = "disconnected", None
        return _unpack_result(*message)

    def kill(self) -> None:
        """Make `run` return. Any thread may call this."""
        self._process.kill()

    def close(self) -> None:
        with contextlib.suppress(OSError), self._process:
            self.kill()
        remove_abandoned_directories()  # A killed export cannot remove its temporary directory.


class ThreadWorker:
    """Run jobs in the calling thread, where starting a process would cost more than the job."""

    def run(self, function: JobFunction, on_progress: Callable[[float], None]) -> Any:
        return _unpack_result(*_call_function(function, on_progress))

    def kill(self) -> None:
        """A thread cannot be interrupted, so an aborted job runs to its end."""

    def close(self) -> None:
        """There is no process to stop."""


def start_spare_process(max_memory_bytes: int, modules: Sequence[str]) -> None:
    """Start a process that imports `modules`, for the next `ProcessWorker` with this limit."""
    _spare_processes[max_memory_bytes].append(_start_process(max_memory_bytes, modules))


def _start_process(max_memory_bytes: int, modules: Sequence[str] = ()) -> subprocess.Popen[bytes]:
    # Not multiprocessing, which would rerun Streamlit's replacement for __main__ in the child.
    arguments = str(max_memory_bytes), " ".join(modules), *map(str, sys.path)
    return subprocess.Popen(
        [sys.executable, "-P", "-c", _BOOTSTRAP, *arguments],
        stdin=subprocess.PIPE,
        stdout=subprocess.PIPE,
        env={**os.environ, "OPENBLAS_NUM_THREADS": "1"},
    )


def _call_function(function: JobFunction, on_progress: Callable[[float], None]) -> _Message:
    try:
        return "done", function(progress=lambda completed, total: on_progress(completed / total))
    except NantonacError as error:
        return "done", error
    except MemoryError:
        return "out_of_memory", None
    except BrokenPipeError:
        raise
    except Exception:
        traceback.print_exc()
        return "crashed", None


def _unpack_result(status: str, payload: object) -> object:
    error_class = JobLimitError if status == "out_of_memory" else JobAbortedError
    return payload if status == "done" else error_class(_ERROR_MESSAGES[status])


def _serve_jobs(max_memory_bytes: int, modules: list[str]) -> None:
    channel_descriptor = os.dup(sys.stdout.fileno())
    os.dup2(sys.stderr.fileno(), sys.stdout.fileno())  # A job's print must not corrupt messages.
    if sys.platform != "win32":
        os.nice(10)  # Page requests have priority.
    if sys.platform == "linux":  # Other systems do not count arrays against this limit.
        with contextlib.suppress(ValueError):  # The host has set a lower limit.
            resource.setrlimit(resource.RLIMIT_DATA, (max_memory_bytes, max_memory_bytes))
    gc.disable()  # Collections would only slow the imports down.
    for module in modules:
        importlib.import_module(module)
    gc.freeze()
    gc.enable()

    def send_message(message: _Message) -> None:
        pickle.dump(message, channel, protocol=5)
        channel.flush()

    def send_progress(fraction: float) -> None:
        send_message(("progress", fraction))

    with os.fdopen(channel_descriptor, "wb") as channel:
        while True:
            send_message(_call_function(pickle.load(sys.stdin.buffer), send_progress))


if __name__ == "__main__":
    with contextlib.suppress(EOFError, pickle.UnpicklingError, BrokenPipeError, KeyboardInterrupt):
        # Each of those errors means that the server has exited.
        _serve_jobs(int(sys.argv[1]), sys.argv[2].split())
