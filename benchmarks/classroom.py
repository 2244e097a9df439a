"""Load test: a class of simulated students against a real server on loopback. Linux only.

A visitor who keeps a large experiment running uses the websocket. The projector and the phones
use plain HTTP, as their pages do. Run it with `python -m benchmarks.classroom`.
With `--postgres URL`, two processes serve behind nginx, and the teacher's is killed mid-class.
"""

import argparse
import gc
import itertools
import os
import random
import re
import tempfile
import threading
import time
from collections.abc import Callable
from concurrent.futures import Future, ThreadPoolExecutor
from contextlib import ExitStack, closing
from pathlib import Path

import numpy as np

from benchmarks.baseline import run_in_checkout
from benchmarks.classroom_clients import TIMEOUT_SECONDS, Phone, Projector, Tab
from benchmarks.figures import Figure, print_figures
from benchmarks.servers import Proxy, Server, create_scratch_schema, read_memory_mb
from nantonac.survey.storage.location import DATABASE_URL_VARIABLE
from nantonac.survey.storage.store import StudyStore, count_responses

JOIN_SECONDS = 8  # Students arrive within this time.
REFRESH_SECONDS = 0.5
POLL_SECONDS = 0.3  # As in room_projector.js.
COUNTERS = ("joined", "sorted", "finished")  # Each one completes a stage.

type Measurements = dict[str, tuple[float, float | None]]  # Value and target, by figure name.


class ClassSimulation:
    def __init__(self, port: int, key: str, student_count: int, spread_seconds: float) -> None:
        self.port, self.student_count, self.spread_seconds = port, student_count, spread_seconds
        organiser = Tab(port, "organiser")
        organiser.sign_in(key)
        organiser.press("Start a room")
        organiser.socket.close()
        self.code = re.findall(r"\?room=(\w+)", str(organiser.get_elements("html")))[0]
        self.teacher = Projector(port, self.code, organiser.cookies)
        self.barrier = threading.Barrier(student_count, timeout=2 * TIMEOUT_SECONDS)
        self.stop_event = threading.Event()
        self.inject_failure: Callable[[], None] = lambda: None  # Called when half have rated.
        # Timestamps by counter: of each phone's confirmation, and of each projector increment.
        self.confirmed_at: dict[str, list[float]] = {name: [] for name in COUNTERS}
        self.displayed_at: dict[str, list[float]] = {
            name: [] for name in [*self.confirmed_at, "revealed"]
        }
        self._rated_counter = itertools.count()
        self.submit_latencies: list[float] = []
        self.first_load_bytes: list[int] = []
        self.resume_checks: list[bool] = []
        self.experiment_checks: list[bool] = []

    def simulate_student(self) -> None:
        time.sleep(random.uniform(0, JOIN_SECONDS))
        phone = Phone(self.port, self.code)
        with closing(phone):
            phone.load()
            phone.send_action(action="start")
            self.confirmed_at["joined"].append(time.monotonic())
            phone.poll_until(lambda: phone.screen["list"])
            self.first_load_bytes.append(phone.received_bytes)
            self._submit_answer(phone)
            last_answer = self._submit_answer(phone)
            self.confirmed_at["sorted"].append(time.monotonic())
            phone.poll_until(lambda: phone.screen["list"])
            self._reconnect(phone, last_answer)
            self._submit_answer(phone)
            self.confirmed_at["finished"].append(time.monotonic())
            if next(self._rated_counter) == self.student_count // 2:
                self.inject_failure()
            phone.send_action(action="suggest")
            phone.poll_until(lambda: "Your taste twin" in phone.extra)

    def _submit_answer(self, phone: Phone) -> dict[str, object]:
        time.sleep(random.uniform(0, self.spread_seconds))
        answer, start_time = phone.build_random_answer(), time.monotonic()
        phone.send_action(**answer)
        self.submit_latencies.append(time.monotonic() - start_time)
        if not phone.screen["saved"]:
            raise RuntimeError(f"The answer to step {answer['key']} was not saved.")
        return answer

    def _reconnect(self, phone: Phone, last_answer: dict[str, object]) -> None:
        """Disconnect all phones at once, mid-step. Each then reloads and resends `last_answer`."""
        expected = phone.screen
        self.barrier.wait()
        phone.close()
        self.barrier.wait()
        phone.load()
        is_resumed = all(phone.screen[field] == expected[field] for field in ("key", "list"))
        self.resume_checks.append(is_resumed)
        phone.send_action(**last_answer)
        self.barrier.wait()

    def wait_for_counter(self, counter: str, futures: list[Future[None]]) -> None:
        """Poll as the browser does, until the projector's `counter` equals the class size."""
        for _ in range(int(3 * TIMEOUT_SECONDS / POLL_SECONDS)):
            self.teacher.send_action("poll")
            for name, timestamps in self.displayed_at.items():
                count = self.teacher.state[name]
                timestamps += [time.monotonic()] * (count - len(timestamps))
            if len(self.displayed_at[counter]) == self.student_count:
                return
            for future in futures:
                if future.done():
                    future.result()
            time.sleep(POLL_SECONDS)
        raise TimeoutError(f"The projector's {counter} counter never reached {self.student_count}.")

    def run_experiments(self, tab: Tab) -> None:
        """Keep an experiment of five samples per size running, with a new seed for each run."""
        for seed in range(20 * TIMEOUT_SECONDS):
            is_running = bool(tab.get_elements("progress"))
            if seed:
                self.experiment_checks.append(is_running)
            if is_running:
                tab.run(fragment=tab.fragment)
            else:
                samples = tab.build_widget_state("number_input", "Samples", double_value=5)
                tab.press(
                    "Run",
                    samples,
                    tab.build_widget_state("number_input", "Seed", double_value=seed),
                )
            if self.stop_event.wait(REFRESH_SECONDS):
                return

    def run_stages(self, with_experiment: bool) -> Measurements:
        with ThreadPoolExecutor(self.student_count + 1) as pool:
            try:
                tabs = [Tab(self.port, "experiments")] if with_experiment else []
                experiments = [pool.submit(self.run_experiments, tab) for tab in tabs]
                start_time = time.monotonic()
                futures = [pool.submit(self.simulate_student) for _ in range(self.student_count)]
                for counter in COUNTERS:
                    self.wait_for_counter(counter, futures)
                    press_time = time.monotonic()
                    self.teacher.send_action("show", slide=self.teacher.state["next"])
                self.wait_for_counter("revealed", futures)
                for future in futures:
                    future.result()
                phone_results_seconds = time.monotonic() - press_time
            finally:
                self.stop_event.set()
                self.barrier.abort()
            for experiment in experiments:
                experiment.result()
        experiment_share = np.mean(self.experiment_checks or [False])
        lags = [
            np.subtract(self.displayed_at[name], sorted(timestamps))
            for name, timestamps in self.confirmed_at.items()
        ]
        median_ms, p95_ms = (1000 * np.percentile(self.submit_latencies, [50, 95])).tolist()
        unresumed_count = self.student_count - sum(self.resume_checks)
        return {
            "last student joined, s": (max(self.confirmed_at["joined"]) - start_time, 10),
            "submit to confirmation, median, ms": (median_ms, None),
            "submit to confirmation, p95, ms": (p95_ms, 250),
            "projector behind the phones, s": (float(np.max(lags)), 2),
            "reveal on the projector, s": (self.displayed_at["revealed"][-1] - press_time, 2),
            "results on every phone, s": (phone_results_seconds, None),
            "students not back at their step after a drop": (unresumed_count, 0),
            "first load, MB": (max(self.first_load_bytes) / 1e6, 1.3),
            "share of the time with an experiment": (float(experiment_share), None),
        }


def run_class(
    student_count: int, spread_seconds: float, with_experiment: bool, postgres: str = ""
) -> Measurements:
    with ExitStack() as stack:
        directory = Path(stack.enter_context(tempfile.TemporaryDirectory()))
        database_url = postgres and stack.enter_context(create_scratch_schema(postgres))
        # The public URL makes the projector render a QR code.
        env = {DATABASE_URL_VARIABLE: database_url, "NANTONAC_PUBLIC_URL": "http://localhost"}
        servers = []
        for number in range(2 if postgres else 1):
            servers.append(Server(directory / f"home-{number}", env=env))
            stack.callback(servers[-1].stop)
        if postgres:
            proxy = Proxy(directory, servers)
            stack.callback(proxy.stop)
        port = proxy.plain_port if postgres else servers[0].port
        simulation = ClassSimulation(port, servers[0].key, student_count, spread_seconds)
        if postgres:
            ((teacher_port,),) = proxy.read_upstream_ports("GET", "/organiser")
            servers.sort(key=lambda server: server.port == teacher_port)
            simulation.inject_failure = servers[1].stop
        gc.freeze()  # Otherwise garbage collection in this process would count as server latency.
        measurements = simulation.run_stages(with_experiment)
        peak_mb = read_memory_mb(servers[0].process.pid)
        store = StudyStore(database_url or servers[0].data_directory / "studies.sqlite")
        with closing(store.database), store.database.begin_read() as connection:
            counts = count_responses(connection, simulation.code)
            answer_count = connection.exec_driver_sql("SELECT count(*) FROM answers").scalar_one()
    return measurements | {
        "responses lost or doubled": (abs(counts.started - student_count), 0),
        "answers lost or doubled": (abs(answer_count - len(simulation.submit_latencies)), 0),
        "server's peak memory, MB": (peak_mb, 600),
        "load average": (os.getloadavg()[0], None),
    }


def build_figures(prefix: str, measurements: Measurements) -> list[Figure]:
    return [Figure(f"{prefix}: {name}", *values) for name, values in measurements.items()]


def measure_baseline(baseline: Path, student_count: int, spread_seconds: float) -> Measurements:
    """Run the checkout's own load test, since its projector is a Streamlit page."""
    options = "--students", student_count, "--spread", spread_seconds
    output = run_in_checkout(baseline, "-m", "benchmarks.classroom", *options)
    rows = re.findall(r"^ *(\S+) .* students: (.*(?:, s|p95, ms))$", output, re.MULTILINE)
    return {f"{name}, in the baseline": (float(text.replace(",", "")), None) for text, name in rows}


def measure(postgres: str | None = None, baseline: Path | None = None) -> list[Figure]:
    runs = {"300 students": run_class(300, 10, with_experiment=True)}
    for name, sizes in (("300 students at one instant", (300, 0)), ("1,000 students", (1000, 10))):
        runs[name] = run_class(*sizes, with_experiment=True)
        runs[name] |= measure_baseline(baseline, *sizes) if baseline else {}
    if postgres:
        runs["300 students, two processes, one killed"] = run_class(300, 5, False, postgres)
    return [figure for name, run in runs.items() for figure in build_figures(name, run)]


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--students", type=int, default=300, help="1 to 2,000")
    parser.add_argument(
        "--spread", type=float, default=10, help="seconds within which all answer a step, 0 to 30"
    )
    parser.add_argument("--no-experiment", action="store_true")
    parser.add_argument(
        "--postgres", default="", metavar="URL", help="a server on which to make a scratch schema"
    )
    args = parser.parse_args()
    if not (1 <= args.students <= 2000 and 0 <= args.spread <= 30):
        parser.error(
            "--students must be in [1, 2000] and --spread in [0, 30], got "
            f"{args.students} and {args.spread}."
        )
    measurements = run_class(args.students, args.spread, not args.no_experiment, args.postgres)
    print_figures(build_figures(f"{args.students} students", measurements))
