"""Pages and downloads for large_study.py, on a server that shares only its database."""

import threading
import time
from collections.abc import Callable, Iterable, Iterator
from concurrent.futures import ThreadPoolExecutor
from contextlib import closing, contextmanager
from functools import partial
from pathlib import Path

from benchmarks.classroom_clients import TIMEOUT_SECONDS, Phone, Tab
from benchmarks.figures import time_job
from benchmarks.servers import Server, read_memory_mb
from benchmarks.study_filling import insert_simulated_responses
from nantonac.auth.keys import reset_key
from nantonac.survey.definition.parsing import load_preset
from nantonac.survey.service import StudyService

_SETTLE_SECONDS = 1.5  # For the server's own start-up work.


def measure_downloads(
    studies: StudyService, code: str, data_directory: Path, format_names: Iterable[str]
) -> dict[str, float]:
    """The first download also reads the responses, which the later ones find in the cache."""
    figures: dict[str, float] = {}
    with _start_signed_in(studies, data_directory) as (server, tab):
        with _record_longest_wait(studies, server.port, "Download", figures):
            initial_mb = read_memory_mb(server.process.pid, "VmRSS")
            for name in format_names:
                download = partial(tab.request, "GET", f"/study-export?code={code}&format={name}")
                figures[f"Download: {name}, ms"] = 1000 * time_job(download)
        figures["Download: the server's extra MB"] = read_memory_mb(server.process.pid) - initial_mb
    return figures


def measure_pages(studies: StudyService, code: str, data_directory: Path) -> dict[str, float]:
    figures: dict[str, float] = {}
    with _start_signed_in(studies, data_directory) as (server, tab):
        with _record_longest_wait(studies, server.port, "Page", figures):
            figures |= _time_three_loads(studies, "Page: Organiser", tab.run, code)
            tab.page, tab.page_hash, tab.query = "study", "", f"code={code}"
            figures |= _time_three_loads(studies, "Page: Run", tab.run, code)
            for section in ("Settings", "Export", "Results"):
                selection = tab.build_widget_state(
                    "button_group", "Section", string_array_value={"data": [section]}
                )
                figures |= _time_three_loads(
                    studies, f"Page: {section}", partial(tab.run, selection), code
                )
            assert tab.get_elements("vega_lite_chart")

        studies.store.set_published(code, True)
        visitor = Tab(server.port, "data")
        selection = visitor.build_widget_state(
            "selectbox", "Data set", string_value=f"study:{code}"
        )
        figures |= _time_three_loads(
            studies, "Page: a visitor's Data", partial(visitor.run, selection), code
        )
        assert f"study:{code}" in str(visitor.get_elements("bidi_component"))
        return figures


@contextmanager
def _start_signed_in(studies: StudyService, data_directory: Path) -> Iterator[tuple[Server, Tab]]:
    server = Server(data_directory)
    try:
        time.sleep(_SETTLE_SECONDS)
        tab = Tab(server.port, "organiser")
        tab.sign_in(reset_key(studies))
        yield server, tab
    finally:
        server.stop()


@contextmanager
def _record_longest_wait(
    studies: StudyService, port: int, prefix: str, figures: dict[str, float]
) -> Iterator[None]:
    with ThreadPoolExecutor(1) as pool:
        stop_event = threading.Event()
        latencies = pool.submit(_measure_latencies, _create_respondent(studies, port), stop_event)
        try:
            yield
        finally:
            stop_event.set()
    figures[f"{prefix}: meanwhile, a respondent's longest wait, ms"] = 1000 * max(
        latencies.result()
    )


def _time_three_loads(
    studies: StudyService, name: str, load_page: Callable[[], None], code: str
) -> dict[str, float]:
    figures = {}
    for suffix in ("", " again", " after a new response"):
        if "new" in suffix:
            insert_simulated_responses(studies, code, 1)
        figures[f"{name}{suffix}, ms"] = 1000 * time_job(load_page)
    return figures


def _create_respondent(studies: StudyService, port: int) -> Phone:
    """Use a separate study, because a simulated study accepts no browsers."""
    code = studies.store.create_study(load_preset("one-minute"))
    studies.open_study(code)
    phone = Phone(port, code)
    phone.load()
    phone.send_action(action="start")
    return phone


def _measure_latencies(phone: Phone, stop_event: threading.Event) -> list[float]:
    """Resubmit one answer repeatedly. Each submission makes the server query the database."""
    latencies = []
    answer, deadline = phone.build_random_answer(), time.monotonic() + TIMEOUT_SECONDS
    with closing(phone):
        while not stop_event.wait(0.05) and time.monotonic() < deadline:
            start_time = time.perf_counter()
            phone.send_action(**answer)
            latencies.append(time.perf_counter() - start_time)
    return latencies
