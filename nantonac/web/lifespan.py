"""Server startup and shutdown, which create and close the AppContext."""

import contextlib
import gc
import importlib
import logging
import signal
import sys
import threading
from collections.abc import AsyncIterator
lazy import resource

import streamlit as st
from threadpoolctl import threadpool_limits

from nantonac.auth import keys
from nantonac.auth.key_store import get_secret_variable
from nantonac.core.atomic_files import remove_abandoned_directories
from nantonac.core.disk_cache import get_code_version, prune_cache
from nantonac.core.errors import NantonacError
from nantonac.core.save_log import SAVE_LOGGER
from nantonac.demo.columns import list_initial_methods
from nantonac.methods.registry import configure_methods
from nantonac.runtime.model_cache import MIN_PARALLEL_ANSWERS, build_fit_jobs, start_fit_jobs
from nantonac.web.context import AppContext
from nantonac.web.legal_links import get_legal_urls
from nantonac.web.streamlit_adapter import reduce_run_overhead, share_session_state_lock

# macOS rejects a soft limit above kern.maxfilesperproc, which is at least 10,240.
_OPEN_FILE_LIMITS = (10_240, 65_536)
# A full collection scans every session. By default, 300 visitors would trigger several.
_GC_THRESHOLDS = (10_000, 4, 40)


@contextlib.asynccontextmanager
async def lifespan(app: st.App) -> AsyncIterator[None]:
    get_legal_urls()  # An invalid URL fails here, not on a visitor's page.
    _raise_open_file_limit()
    _shut_down_on_hangup()
    remove_abandoned_directories()
    prune_cache()
    get_code_version()  # Now, because an upgrade may replace the files of a running server.
    log_handler = logging.StreamHandler()
    log_handler.setFormatter(logging.Formatter("%(asctime)s %(message)s"))
    SAVE_LOGGER.addHandler(log_handler)
    reduce_run_overhead()
    share_session_state_lock()
    threadpool_limits(1)  # BLAS threads would only compete with request threads.
    try:
        # Closed here because Uvicorn re-raises SIGTERM afterwards, so no exit handler runs.
        with AppContext().activate() as context:
            _print_startup_message(context)
            gc.freeze()  # Otherwise each full collection scans every module, pausing for 130 ms.
            gc.set_threshold(*_GC_THRESHOLDS)
            gc.enable()
            threading.Thread(target=_preload, args=(context,), daemon=True).start()
            yield
    finally:
        remove_abandoned_directories()
        SAVE_LOGGER.removeHandler(log_handler)


def _print_startup_message(context: AppContext) -> None:
    host, port = st.get_option("server.address"), st.get_option("server.port")
    host = "localhost" if host in ("127.0.0.1", "0.0.0.0", "::", None) else host
    print(f"Nantonac is at http://{f'[{host}]' if ':' in host else host}:{port}", flush=True)
    try:
        if key := keys.create_key_if_missing(context.studies):
            message = f"Organiser's key: {key}\nKeep it: it is shown only this once."
        elif variable := get_secret_variable():
            message = f"The organiser's key comes from {variable}."
        else:
            message = "Lost the organiser's key? `nantonac reset-key` makes a new one."
    except NantonacError as error:
        message = f"The Organiser page stays locked. {error}"
    print(message, flush=True)


def _raise_open_file_limit() -> None:
    """Each connection takes a file descriptor, and macOS allows 256 by default."""
    if sys.platform != "win32":
        for target_limit in _OPEN_FILE_LIMITS:
            soft_limit, hard_limit = resource.getrlimit(resource.RLIMIT_NOFILE)
            if hard_limit != resource.RLIM_INFINITY:
                target_limit = min(target_limit, hard_limit)
            if soft_limit != resource.RLIM_INFINITY and soft_limit < target_limit:
                with contextlib.suppress(ValueError, OSError):
                    resource.setrlimit(resource.RLIMIT_NOFILE, (target_limit, hard_limit))


def _shut_down_on_hangup() -> None:
    """Closing the terminal starts the same graceful shutdown as SIGTERM, except under nohup."""
    if sys.platform != "win32" and signal.getsignal(signal.SIGHUP) is signal.SIG_DFL:
        with contextlib.suppress(ValueError):  # An embedded server is not on the main thread.
            signal.signal(signal.SIGHUP, lambda *_: signal.raise_signal(signal.SIGTERM))


def _preload(context: AppContext) -> None:
    """Load the data, and start slow fits, before the first visitor needs them."""
    with contextlib.suppress(NantonacError):
        dataset = context.get_served_dataset()
        if dataset.answer_count >= MIN_PARALLEL_ANSWERS:  # Other fits end while a visitor sorts.
            jobs = build_fit_jobs(dataset, configure_methods(list_initial_methods(dataset)))
            for job in start_fit_jobs(context.fit_queue, dataset, jobs, "startup"):
                job.finished_event.wait(10)  # The imports below would compete with it for a core.
    context.run_lock.wait_until_idle(1)  # An import holds the GIL, which would delay visitors.
    for module in ("altair", "nantonac.analysis.sections"):  # Slow imports that would delay a page.
        importlib.import_module(module)
