"""The analysis's speed, the coverage of its intervals, and its false-positive rates."""

import tempfile
import time
from collections.abc import Callable, Iterator
from contextlib import closing
from functools import partial
from pathlib import Path

import choix
import numpy as np

import nantonac
from benchmarks.classroom_clients import Tab
from benchmarks.figures import Figure, time_job
from benchmarks.servers import Server
from benchmarks.simulated_orders import simulate_dataset
from nantonac.analysis.estimates import Estimate
from nantonac.analysis.plackett_luce import OrderLikelihood
from nantonac.analysis.report import render_files
from nantonac.analysis.result import Analysis
from nantonac.analysis.sections import build_sections
from nantonac.core.arrays import Floats
from nantonac.core.dataset import Dataset
from nantonac.datasets.writers import to_csv

RUN_COUNT = 200
SIZES = (30, 100, 1000)
# The item count, the items per answer, the rounds and the layout.
SCENARIOS = frozendict(
    {
        "complete orders of 10": (10, 10, 1, "order"),
        "orders of 8 of 30": (30, 8, 1, "order"),
        "3 rounds of 5 of 20": (20, 5, 3, "order"),
        "6 best–worst tasks of 4 of 12": (12, 4, 6, "best-worst"),
        "ratings of 6 of 12": (12, 6, 1, "rating"),
    }
)
_SETTLE_SECONDS = 6  # For the server's own start-up work.


def simulate_scenario(name: str, size: int, spread: float, seed: int) -> Dataset:
    """Mean utilities span ±`spread`, and each respondent's deviate with standard deviation 1."""
    item_count, length, round_count, layout = SCENARIOS[name]
    generator = np.random.default_rng([seed, size])
    utilities = np.linspace(spread, -spread, item_count) + generator.normal(size=(size, item_count))
    return simulate_dataset(utilities, length, generator, round_count, layout)


def measure_speed(data: Path) -> list[Figure]:
    return list(_generate_speed_figures(data))


def measure_inference(data: Path | None) -> list[Figure]:
    return list(_generate_inference_figures(data))


def _generate_speed_figures(data: Path) -> Iterator[Figure]:
    sushi = nantonac.load(data / "sushi3-2016")
    orders = sushi.preferences.orders
    ranked = np.take_along_axis(
        orders.item.reshape(-1, 10), orders.value.reshape(-1, 10).argsort(), 1
    )
    nantonac_seconds = min(
        time_job(lambda: OrderLikelihood.from_preferences(sushi.preferences).estimate())
        for _ in range(5)
    )
    choix_seconds = min(
        time_job(partial(choix.ilsr_rankings, 100, ranked.tolist())) for _ in range(3)
    )
    yield Figure("SUSHI B: utilities with errors, s", nantonac_seconds)
    yield Figure("SUSHI B: choix, utilities alone, s", choix_seconds)
    yield Figure("SUSHI B: our time as a share of choix's", nantonac_seconds / choix_seconds, 0.1)

    def time_analysis(dataset: Dataset, by: str) -> float:
        return time_job(lambda: render_files(build_sections(Analysis(dataset, by))))

    def simulate_segments(size: int, length: int) -> Dataset:
        generator = np.random.default_rng(0)
        utilities = generator.normal(size=(3, 100))[generator.choice(3, size, p=[0.5, 0.3, 0.2])]
        return simulate_dataset(utilities, length, generator)

    yield Figure("SUSHI B: the whole analysis and report, s", time_analysis(sushi, "gender"), 10)
    for length in (10, 100):
        name = f"Simulated orders of {length} of 100"
        small, large = (time_analysis(simulate_segments(n, length), "half") for n in (5000, 50_000))
        yield Figure(f"{name}: the whole analysis and report of 5,000, s", small, 10)
        yield Figure(f"{name}: 50,000 as a multiple of 5,000", large / small, 12)
    with tempfile.TemporaryDirectory() as directory:
        frame = simulate_segments(5000, 100).to_frame()[["respondent", "item", "rank"]]
        (path := Path(directory, "complete.csv")).write_text(to_csv(frame), encoding="utf-8")
        for name, source in (("SUSHI B", data / "sushi3-2016"), ("Complete 5,000 × 100", path)):
            seconds = _time_first_chart(Path(directory, "home"), source)
            yield Figure(f"{name}: until the page sends the utilities' chart, s", seconds, 1)


def _generate_inference_figures(data: Path | None) -> Iterator[Figure]:
    for name in SCENARIOS:
        # Respondents differ, so the target is the fit to a whole population.
        expected = Analysis(simulate_scenario(name, 100_000, 1, 0)).fit.estimate.utilities
        for size in SIZES:
            simulate = partial(simulate_scenario, name, size)
            coverage = _measure_coverage(partial(_estimate_run, simulate), expected)
            yield Figure(f"{name}, {size:,} respondents: coverage, %", coverage, 97, 93)
        for size, by in ((30, "half"), (100, "fifth"), (300, "half")):
            noise = (Analysis(simulate_scenario(name, size, 0, s), by) for s in range(RUN_COUNT))
            results = [
                (a.fit.pair_tests.is_significant.any(), a.group_comparison.p < 0.05) for a in noise
            ]
            for subject, count in zip(
                ("items", f"groups by {by}"), np.array(results).sum(0), strict=True
            ):
                yield Figure(
                    f"{name}, {size} of noise: {subject} differ, %", 100 * count / RUN_COUNT, 7
                )
    if data:
        set_a = nantonac.analyze_preferences(data / "sushi3-2016", question="order-a")
        for size in SIZES:
            resample = partial(_estimate_resample, set_a.sample.create_order_likelihood(), size)
            coverage = _measure_coverage(resample, set_a.fit.estimate.utilities)
            yield Figure(f"SUSHI A, resamples of {size:,}: coverage, %", coverage, 97, 93)


def _estimate_run(simulate: Callable[[float, int], Dataset], seed: int) -> Estimate:
    return Analysis(simulate(1, seed)).fit.estimate


def _estimate_resample(likelihood: OrderLikelihood, size: int, seed: int) -> Estimate:
    rows = np.random.default_rng(seed).integers(likelihood.respondent_count, size=size)
    return OrderLikelihood(
        likelihood.orders.select_rows(rows), np.arange(size), size, 10
    ).estimate()


def _measure_coverage(estimate_run: Callable[[int], Estimate], expected: Floats) -> float:
    """Return a percentage. A run in which nobody saw an item has another centre, and is skipped."""
    estimates = [
        e for e in map(estimate_run, range(RUN_COUNT)) if len(e.utilities) == len(expected)
    ]
    return 100 * float(np.mean([abs(e.utilities - expected) < e.margins for e in estimates]))


def _time_first_chart(data_directory: Path, source: Path) -> float:
    server = Server(data_directory, "--data", str(source))
    try:
        time.sleep(_SETTLE_SECONDS)
        tab = Tab(server.port, "learn")
        with closing(tab.socket):
            tab.page, tab.page_hash, start_time = "analysis", "", time.perf_counter()
            tab.run()
        return tab.arrival_times["vega_lite_chart"] - start_time
    finally:
        server.stop()
