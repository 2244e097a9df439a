"""The survey designs on seeded simulated respondents: top items found, coverage and start time."""

import json
from collections.abc import Callable, Iterator
from itertools import product

import numpy as np

from benchmarks.figures import Figure, time_job
from benchmarks.study_filling import insert_simulated_responses, use_empty_store
from nantonac.analysis.designs import Design
from nantonac.analysis.estimates import Estimate
from nantonac.analysis.power import SimulatedSet, simulate_study
from nantonac.core.arrays import Floats
from nantonac.core.paths import BUNDLED_DATA_DIRECTORY
from nantonac.survey.definition.parsing import build_quick_study
from nantonac.survey.limits import MAX_ITEMS
from nantonac.survey.respondent.session import RespondentSession
from nantonac.survey.service import StudyService
from nantonac.survey.tokens import generate_token

type Population = Callable[[int, np.random.Generator], Floats]  # Respondents × items utilities.

_RUN_COUNT, _COVERAGE_RUN_COUNT, _REFERENCE_SIZE = 100, 20, 50_000
_DESIGNS: tuple[Design, ...] = ("random", "balanced", "adaptive")
_LIVE_START_COUNT = 60
_GUMBEL_SD = np.pi / np.sqrt(6)


def sample_sushi_tastes(count: int, rng: np.random.Generator) -> Floats:
    """Sample the simulated panel's correlated tastes, scaled to the Gumbel noise of the answers."""
    parameters = json.loads((BUNDLED_DATA_DIRECTORY / "panel.json").read_bytes())
    mean, variance, _, *factors = np.array(list(parameters["items"].values())).T
    utilities = rng.normal(mean, np.sqrt(variance), (count, len(mean)))
    utilities += rng.standard_normal((count, len(factors))) @ np.array(factors)
    return np.asarray(utilities * _GUMBEL_SD / np.sqrt(parameters["order_noise"]))


def sample_normal_tastes(count: int, rng: np.random.Generator) -> Floats:
    """Sample `study plan`'s default population, with one fixed set of means."""
    return rng.normal(np.random.default_rng(0).normal(0, 0.8, 100), 1, (count, 100))


def simulate_runs(
    population: Population, design: Design, sizes: list[int], run_count: int, round_count: int = 1
) -> list[tuple[Estimate, ...]]:
    """Return each size's estimates, where respondents sort 10 of 100 items per round."""
    sets = [SimulatedSet(np.arange(100), np.ones(100), 10, design, (round_count,))]
    runs = [
        list(simulate_study(sets, population(sizes[-1], rng), sizes, rng))
        for rng in map(np.random.default_rng, range(1, run_count + 1))
    ]
    return list(zip(*runs, strict=True))


def measure(postgres_server: str | None) -> list[Figure]:
    return [
        *_measure_population("sushi tastes", sample_sushi_tastes),
        *_measure_population("normal tastes", sample_normal_tastes),
        *_measure_starts("SQLite", None),
        *(_measure_starts("PostgreSQL", postgres_server) if postgres_server else ()),
    ]


def _measure_population(label: str, population: Population) -> Iterator[Figure]:
    # The truth is the limit of the estimates under the random design.
    truth = simulate_runs(population, "random", [_REFERENCE_SIZE], 1)[0][0].utilities
    true_top, sizes = np.argsort(-truth)[:5], [50, 100, 200, 400, 800]

    def compute_found_shares(design: Design, sizes: list[int]) -> Iterator[float]:
        for estimates in simulate_runs(population, design, sizes, _RUN_COUNT):
            tops = [np.argsort(-estimate.utilities)[:5] for estimate in estimates]
            yield round(float(np.isin(tops, true_top).mean()), 3)

    random_shares = list(compute_found_shares("random", sizes))
    for design in _DESIGNS:
        shares = random_shares if design == "random" else compute_found_shares(design, sizes[:-1])
        for index, share in enumerate(shares):
            minimum = random_shares[index + 1] if design == "adaptive" else None
            name = f"share of the top five found: {label}, {design}, {sizes[index]} respondents"
            yield Figure(name, share, minimum=minimum)
    for round_count, sizes in ((1, [30, 100, 1000]), (3, [30, 100])):
        runs = simulate_runs(population, "adaptive", sizes, _COVERAGE_RUN_COUNT, round_count)
        for size, estimates in zip(sizes, runs, strict=True):
            is_covered = [np.abs(fit.utilities - truth) <= fit.margins for fit in estimates]
            name = f"% coverage: {label}, adaptive, {size:,} respondents, rounds: {round_count}"
            yield Figure(name, 100 * float(np.mean(is_covered)), minimum=92)


def _measure_starts(label: str, postgres_server: str | None) -> Iterator[Figure]:
    with StudyService() as studies, use_empty_store(studies, postgres_server):
        code = _open_study(studies, "balanced", 100)
        sessions = [_create_session(studies, code) for _ in range(3000)]
        seconds = [time_job(session.start) for session in sessions]
        for name, batch in (("first", seconds[:300]), ("last", seconds[-300:])):
            median_ms = 1000 * float(np.median(batch))
            yield Figure(f"ms per start: {label}, {name} 300 of 3,000", median_ms)
        items = [int(item.id) for session in sessions for item in session.get_screen().items]
        # Omitting three respondents leaves a partial cycle.
        count_range = float(np.ptp(np.bincount(items[:-30])[1:]))
        yield Figure(f"range of the items' counts: {label}, balanced", count_range, maximum=2)
        for design, item_count in product(_DESIGNS, (100, MAX_ITEMS)):
            median_ms, p95_ms = np.percentile(
                _time_live_starts(studies, design, item_count), [50, 95]
            )
            name = f"ms per start after 1,000 responses: {label}, {design}, {item_count:,} items"
            yield Figure(f"{name}, median", median_ms)
            yield Figure(f"{name}, p95", p95_ms, maximum=250)


def _time_live_starts(studies: StudyService, design: Design, item_count: int) -> list[float]:
    """Return durations in ms. Each respondent also sorts, so that an adaptive set is refitted."""
    code, durations_ms = _open_study(studies, design, item_count), []
    insert_simulated_responses(studies, code, 1000)
    for _ in range(_LIVE_START_COUNT):
        session = _create_session(studies, code)
        durations_ms.append(1000 * time_job(session.start))
        screen = session.get_screen()
        session.submit(screen.key, [item.id for item in screen.items])
    return durations_ms


def _open_study(studies: StudyService, design: Design, item_count: int) -> str:
    study = build_quick_study("Teas", [f"Tea {n}" for n in range(item_count)], design=design)
    studies.open_study(code := studies.store.create_study(study, simulated=True))
    return code


def _create_session(studies: StudyService, code: str) -> RespondentSession:
    return RespondentSession(
        studies.store, code, generate_token(), simulated=True, get_estimates=studies.get_estimates
    )
