"""How long visitors and commands wait for fits: cold, from the disk cache, and on a live study."""

import os
import re
import tempfile
import time
from collections import defaultdict
from collections.abc import Iterator
from contextlib import closing, contextmanager
from functools import partial
from pathlib import Path
from unittest import mock

from benchmarks.baseline import compare_seconds, run_in_checkout
from benchmarks.figures import Figure, time_job
from benchmarks.formats import encode_long_csv
from benchmarks.servers import Server
from benchmarks.shapes import simulate_sushi_like
from benchmarks.study_filling import insert_simulated_responses, use_empty_store
from benchmarks.visitors import Timings, Visitor
from nantonac import Dataset
from nantonac.datasets import store
from nantonac.methods.baselines import POPULAR
from nantonac.runtime.job_queue import JobQueue
from nantonac.runtime.model_cache import build_fit_jobs
from nantonac.survey.definition.parsing import load_preset
from nantonac.survey.service import StudyService
from nantonac.web.queues import FIT_LIMITS

SHAPES = [(50_000, 100), (50_000, 2_000)]
MAX_SECONDS = 1.5
LIVE_RESPONSE_COUNT = 5_000


@contextmanager
def serve_source(home: Path, source: str) -> Iterator[Server]:
    server = Server(home, "--data", source)
    try:
        yield server
    finally:
        server.process.terminate()  # Unlike `stop`, this also ends the workers.
        server.process.wait()


def time_first_visitor(home: Path) -> tuple[float, float]:
    """Start a server, and submit an order at once. Return the seconds to one and all columns.

    The fits start with the server, so they have run for as long as the first page took.
    """
    with serve_source(home, "served") as server:
        visitor, grid_times = Visitor(server.port, defaultdict(list)), []
        receive = visitor.socket.recv

        def receive_and_time(timeout: float, decode: bool) -> bytes:
            message = receive(timeout, decode=False)
            if re.search(rb'data-action=\\?"[\w-]+ \d', message):  # A recommendation's button.
                grid_times.append(time.perf_counter())
            return message

        with closing(visitor.socket), mock.patch.object(visitor.socket, "recv", receive_and_time):
            start_time = time.perf_counter()
            visitor.submit_answer("Results")
            total_seconds = time.perf_counter() - start_time
        assert len(visitor.list_grid_actions()) == 25
        return grid_times[0] - start_time, total_seconds


def time_baseline_visitor(home: Path, baseline: Path) -> float:
    """Use the baseline's own client, since its components differ."""
    script = """
import collections, pathlib, psutil, sys
from benchmarks.visitors import Server, Visitor
server = Server(pathlib.Path(sys.argv[1]), "--data", "served")
try:
    Visitor(server.port, timings := collections.defaultdict(list)).answer("Results")
finally:
    for process in [*psutil.Process(server.process.pid).children(), server.process]:
        process.kill()
print(timings["Results"][0] / 1000)"""
    return float(run_in_checkout(baseline, "-c", script, home))


def time_second_command(name: str, source: Path | str, home: Path) -> Figure:
    """Run `recommend` once to fill the cache, then return the better of two further runs."""
    command = ("-m", "nantonac", "recommend", "--data", source, "--order", "1,2,3")
    durations = [time_job(partial(run_in_checkout, None, *command, home=home)) for _ in range(3)]
    return Figure(f"{name}: second `recommend`, seconds", min(durations[1:]), MAX_SECONDS)


def measure_shape(name: str, dataset: Dataset, baseline: Path | None) -> Iterator[Figure]:
    with tempfile.TemporaryDirectory() as directory:
        home, path = Path(directory, "home"), Path(directory, "answers.csv")
        with (
            mock.patch.dict(os.environ, NANTONAC_HOME=str(home)),
            mock.patch.object(store, "FORMAT_VERSION", 1),  # The same, without attributes.
        ):
            store.save_dataset(dataset, "served")
        path.write_bytes(encode_long_csv(dataset))
        # First, so that numba's compilation, which happens once per installation, is not timed.
        yield time_second_command(f"{name}, a CSV file", path, home)
        baseline_seconds = time_baseline_visitor(home, baseline) if baseline else None
        first_seconds, total_seconds = time_first_visitor(home)
        yield Figure(f"{name}: first visitor's first column, seconds", first_seconds, MAX_SECONDS)
        yield from compare_seconds(f"{name}: all columns", total_seconds, baseline_seconds, 3)
        total_seconds = time_first_visitor(home)[1]
        yield Figure(f"{name}: all columns after a restart, seconds", total_seconds, MAX_SECONDS)
        yield time_second_command(f"{name}, stored", "served", home)


def measure_live_study() -> Iterator[Figure]:
    """Add responses as soon as the previous ones appear, while a visitor reruns Results."""
    with StudyService() as studies, use_empty_store(studies, None) as home:
        code = studies.store.create_study(load_preset("kamishima2003"), simulated=True)
        studies.open_study(code)
        studies.store.set_published(code, True)
        insert_simulated_responses(studies, code, LIVE_RESPONSE_COUNT)
        with serve_source(home, f"study:{code}") as server:
            timings: Timings = defaultdict(list)
            visitor = Visitor(server.port, timings)
            visitor.submit_answer("First results")

            def read_count() -> int:
                visitor.open_page("results", "Results")
                text = "".join(html.body for html in visitor.get_elements("html"))
                return int(re.findall(r"Based on ([\d,]+)", text)[0].replace(",", ""))

            delays = []
            for seed in range(1, 4):
                previous_count = read_count()
                insert_simulated_responses(studies, code, 20, seed)
                start_time = time.perf_counter()
                while read_count() == previous_count and time.perf_counter() < start_time + 60:
                    time.sleep(0.25)
                delays.append(time.perf_counter() - start_time)
            visitor.socket.close()
    name = f"Live study of {LIVE_RESPONSE_COUNT:,} simulated responses"
    yield Figure(f"{name}: longest delay of a new response, seconds", max(delays), 15)
    yield Figure(f"{name}: slowest page meanwhile, ms", max(timings["Results"]), 250)


def measure_scheduling() -> Figure:
    """The other jobs only sleep, so this measures the queue and a worker's start."""
    ((key, fit),) = build_fit_jobs(simulate_sushi_like(500, 20), [POPULAR])
    with closing(JobQueue(FIT_LIMITS)) as queue:
        for index in range(FIT_LIMITS.max_workers - 1):
            queue.run_in_background([(index, lambda progress: time.sleep(600))], str(index))
        time.sleep(2)
        seconds = time_job(partial(queue.run, key, fit, "visitor"))
    return Figure("A short fit behind three endless jobs, seconds", seconds, 2)


def measure(baseline: Path | None = None) -> list[Figure]:
    figures = [measure_scheduling(), *measure_live_study()]
    for user_count, item_count in SHAPES:
        dataset = simulate_sushi_like(user_count, item_count)
        figures += measure_shape(f"Simulated {user_count:,} × {item_count:,}", dataset, baseline)
    return figures
