"""The demo's pages on the real server: latency by data set size, and under concurrent load."""

import itertools
import json
import os
import random
import re
import tempfile
import time
from collections import defaultdict
from collections.abc import Iterator
from concurrent.futures import ThreadPoolExecutor
from contextlib import contextmanager
from pathlib import Path
from typing import Any
from unittest import mock

import numpy as np
import psutil
from streamlit.proto.WidgetStates_pb2 import WidgetState

from benchmarks.baseline import run_in_checkout
from benchmarks.classroom_clients import Tab
from benchmarks.figures import Figure
from benchmarks.servers import Server
from benchmarks.shapes import simulate_sushi_like
from nantonac import Dataset, load
from nantonac.datasets import store

VISITOR_COUNT = 300
MAX_LATENCY_MS = 250
# In seconds: the arrival window, the range of sorting times, and the range of think times.
LOAD_PROFILES = {"at ease": (15, (10, 30), (3, 12)), "in a hurry": (10, (7, 11), (2, 6))}
DATASET_SHAPES = [(500, 20), (5000, 100), (50_000, 100), (50_000, 2_000)]

type Timings = dict[str, list[float]]  # Milliseconds, by step.


class Visitor(Tab):
    """A websocket client that emulates the events of the demo's components."""

    def __init__(self, port: int, timings: Timings) -> None:
        self.timings = timings
        with self.time_step("Try it"):
            super().__init__(port, "")
            self.send_event("storage", "=")  # Local storage is empty.

    @contextmanager
    def time_step(self, step: str) -> Iterator[None]:
        start = time.perf_counter()
        yield
        self.timings[step].append(1000 * (time.perf_counter() - start))
        alerts = [html.body for html in self.get_elements("html") if 'role="alert"' in html.body]
        assert all("is no evidence" in alert for alert in alerts), alerts

    def find_component(self, key: str) -> Any:
        components = self.get_elements("bidi_component")
        return next(component for component in components if component.id.endswith(key))

    def send_event(self, key: str, value: object, fragment: str = "") -> None:
        widget_id = f"$$STREAMLIT_INTERNAL_KEY_{self.find_component(key).id}__events"
        event = json.dumps([{"event": "event", "value": value}])
        self.run(WidgetState(id=widget_id, json_trigger_value=event), fragment=fragment)

    def submit_answer(self, step: str) -> None:
        payloads = [component.json for component in self.get_elements("bidi_component")]
        data = json.loads(next(payload for payload in payloads if "draft" in payload))
        order = random.sample([item["id"] for item in data["items"]], len(data["items"]))
        ratings = {item_id: 1 + index % 5 for index, item_id in enumerate(order)}
        event = {"order": order} if data["kind"] == "sort" else {"ratings": ratings}
        with self.time_step(step):
            self.send_event(data["key"], event)
        assert self.list_grid_actions()

    def list_grid_actions(self) -> list[str]:
        return re.findall(r'data-action=\\?"([\w-]+ \d+)', self.find_component("method-grid").json)

    def open_explanation(self, step: str) -> None:
        action, page_elements = self.list_grid_actions()[0], self.elements
        fragment_id = self.fragment_ids[self.find_component("dialog").id]
        with self.time_step(step):
            self.send_event("dialog", f"{action}#{time.time()}", fragment_id)
        assert "Score" in self.find_component("dialog").json
        self.elements = page_elements  # Only the dialog was sent.

    def open_rank_chart(self, axis: str, step: str) -> None:
        page_elements = self.elements
        fragment_id = self.fragment_ids[self.find_component("rank-chart").id]
        with self.time_step(step):
            while True:
                self.send_event("rank-chart", axis, fragment_id)
                if chart := json.loads(self.find_component("rank-chart").json).get("chart"):
                    break
                time.sleep(0.5)  # Its fits are running, so poll as the browser does.
        assert chart["axis"] == axis
        assert chart["methods"]
        self.elements = page_elements  # Only the fragment was sent.

    def open_page(self, page: str, step: str) -> None:
        self.page, self.page_hash = page, ""
        with self.time_step(step):
            self.run()


@contextmanager
def run_server(dataset: Dataset | None) -> Iterator[Server]:
    with tempfile.TemporaryDirectory() as directory:
        data_directory = Path(directory, "home")
        if dataset:
            with mock.patch.dict(os.environ, NANTONAC_HOME=str(data_directory)):
                store.save_dataset(dataset, "served")
        server = Server(data_directory, "--data", "served" if dataset else "simulated")
        try:
            yield server
        finally:
            for process in psutil.Process(server.process.pid).children():
                process.kill()
            server.stop()


def measure_memory_mb(server: Server) -> float:
    parent = psutil.Process(server.process.pid)
    return float(sum(process.memory_info().rss for process in [parent, *parent.children()])) / 1e6


def measure_latency(name: str, dataset: Dataset) -> list[Figure]:
    """Time sequential visitors. The first submits immediately, so it waits for the fits."""
    timings: Timings = defaultdict(list)
    with run_server(dataset) as server:
        Visitor(server.port, defaultdict(list)).socket.close()
        for visitor_index in range(6):
            visitor = Visitor(server.port, timings)
            suffix = "" if visitor_index else ", first visitor"
            chart_suffix = ", second visitor" if visitor_index == 1 else suffix
            visitor.submit_answer(f"Results{suffix}")
            visitor.open_explanation("Why this pick?")
            visitor.open_explanation("The same click again")
            for axis in ("items", "users"):
                visitor.open_rank_chart(axis, f"Rank chart by {axis}{chart_suffix}")
            for page in ("taste-map", "sort-more", "data", "experiments"):
                visitor.open_page(page, f"/{page}{suffix}")
            visitor.socket.close()
        memory_mb = measure_memory_mb(server)
    targets = {"Results": 150, "The same click again": 150}
    targets |= {f"Rank chart by {axis}, second visitor": 300 for axis in ("items", "users")}
    return [
        *(
            Figure(f"{name}: {step}, ms", np.median(durations), maximum=targets.get(step))
            for step, durations in timings.items()
        ),
        Figure(f"{name}: server and workers, MB", memory_mb),
    ]


def measure_load(profile: str, visitor_count: int = VISITOR_COUNT) -> list[Figure]:
    arrival_window, sort_time_range, think_time_range = LOAD_PROFILES[profile]
    timings: Timings = defaultdict(list)

    def simulate_visitor(port: int) -> None:
        time.sleep(random.uniform(0, arrival_window))
        visitor = Visitor(port, timings)
        time.sleep(random.uniform(*sort_time_range))
        visitor.submit_answer("Results")
        time.sleep(random.uniform(*think_time_range))
        visitor.open_explanation("Why this pick?")
        time.sleep(random.uniform(*think_time_range))
        visitor.open_rank_chart("items", "Rank chart")
        time.sleep(random.uniform(*think_time_range))
        visitor.open_page("taste-map", "/taste-map")
        time.sleep(random.uniform(*think_time_range))
        visitor.open_page("learn", "/learn")
        visitor.socket.close()

    name = f"{visitor_count} simulated visitors {profile}"
    with run_server(None) as server, ThreadPoolExecutor(visitor_count) as pool:
        list(pool.map(simulate_visitor, [server.port] * visitor_count))
        memory_mb = measure_memory_mb(server)
    return [
        *(
            Figure(f"{name}: {step}, p95 ms", np.percentile(durations, 95), maximum=MAX_LATENCY_MS)
            for step, durations in timings.items()
        ),
        Figure(f"{name}: server and workers, MB", memory_mb),
    ]


def measure_baseline_load(baseline: Path) -> list[Figure]:
    """Use the baseline's own client, since its components differ. It has no rank chart."""
    script = (
        "import json; from benchmarks.visitors import crowd;"
        "print(json.dumps({figure.name: figure.value for figure in crowd('in a hurry')}))"
    )
    values = json.loads(run_in_checkout(baseline, "-c", script))
    return [Figure(f"Baseline, {name}", value) for name, value in values.items()]


def measure_capacity(baseline: Path | None = None) -> list[Figure]:
    """Measure both profiles, then larger crowds in a hurry until one exceeds MAX_LATENCY_MS."""
    random.seed(0)
    figures = measure_load("at ease")
    for visitor_count in itertools.count(VISITOR_COUNT, 50):
        results = measure_load("in a hurry", visitor_count)
        has_target = visitor_count == VISITOR_COUNT
        figures += results if has_target else [Figure(one.name, one.value) for one in results]
        if not all(figure.meets_target for figure in results):
            break
    return figures + (measure_baseline_load(baseline) if baseline else [])


def measure(data: Path | None = None) -> list[Figure]:
    random.seed(0)
    figures = []
    for user_count, item_count in DATASET_SHAPES:
        dataset = simulate_sushi_like(user_count, item_count)
        figures += measure_latency(f"Simulated {user_count:,} × {item_count:,}", dataset)
    for directory in [data / "ml-latest-small", data / "ml-1m"] if data else []:
        figures += measure_latency(directory.name, load(directory))
    return figures
