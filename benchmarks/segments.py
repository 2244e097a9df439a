"""False positives, recovery and time of the segment analysis, on seeded simulated respondents."""

from collections.abc import Iterator
from functools import partial

import numpy as np
from scipy.special import comb

from benchmarks.figures import Figure, time_job
from nantonac.analysis.plackett_luce import OrderLikelihood
from nantonac.analysis.segments import Segments, find_segments
from nantonac.core.arrays import Floats, Ints
from nantonac.core.catalogue import Catalogue, Item
from nantonac.core.preferences import Preferences
from nantonac.core.sparse_rows import SparseRows
from nantonac.methods.clustering.k_o_means import ClusterSettings, fit_k_o_means

_NOISE_RUN_COUNT, _RUN_COUNT = 200, 20


def simulate_orders(scores: Floats, length: int, rng: np.random.Generator) -> Preferences:
    """Each respondent orders `length` random items by a row of `scores`, which include noise."""
    respondent_count, item_count = scores.shape
    items = np.sort(rng.random(scores.shape).argsort(axis=1)[:, :length], axis=1)
    rows = np.repeat(np.arange(respondent_count), length)
    orders = SparseRows(respondent_count, rows, items.ravel(), -scores[rows, items.ravel()])
    catalogue = Catalogue(Item(str(item), f"Item {item}") for item in range(item_count))
    no_ratings = SparseRows.from_mappings([{}] * respondent_count)
    return Preferences(catalogue, no_ratings, orders.rank_values(), np.unique(rows), None)


def simulate_segments(segment_sd: float, seed: int) -> tuple[Preferences, Ints]:
    """Return 400 respondents who order 8 of 30 items, in segments of 50, 30 and 20%."""
    rng = np.random.default_rng(seed)
    labels = np.repeat([0, 1, 2], [200, 120, 80])
    utilities = rng.normal(0, 0.5, 30) + rng.normal(0, segment_sd, (3, 30))[labels]
    return simulate_orders(utilities + rng.gumbel(size=utilities.shape), 8, rng), labels


def simulate_continuum(shape: tuple[int, int], length: int, seed: int) -> Preferences:
    """Return respondents whose tastes are normally distributed along two axes."""
    rng = np.random.default_rng(seed)
    utilities = rng.normal(size=(shape[0], 2)) @ rng.normal(size=(2, shape[1]))
    return simulate_orders(utilities + rng.gumbel(size=shape), length, rng)


def compute_adjusted_rand_index(first: Ints, second: Ints) -> float:
    table = np.zeros((first.max() + 1, second.max() + 1))
    np.add.at(table, (first, second), 1)
    row_pairs, column_pairs = (comb(table.sum(axis=axis), 2).sum() for axis in (0, 1))
    expected = row_pairs * column_pairs / comb(len(first), 2)
    return float((comb(table, 2).sum() - expected) / ((row_pairs + column_pairs) / 2 - expected))


def find_order_segments(preferences: Preferences) -> Segments:
    return find_segments(OrderLikelihood.from_preferences(preferences))


def measure() -> list[Figure]:
    return list(_generate_figures())


def _generate_figures() -> Iterator[Figure]:
    for *shape, length in ((15, 10, 10), (30, 5, 5), (100, 10, 10), (400, 10, 10), (400, 30, 8)):
        verdicts = [
            find_order_segments(simulate_orders(rng.random(shape), length, rng)).verdict
            for rng in map(np.random.default_rng, range(_NOISE_RUN_COUNT))
        ]
        name = f"% of runs with segments: noise, {shape[0]} respondents, {length} of {shape[1]}"
        yield Figure(name, 100 - 100 * verdicts.count("none") / len(verdicts), maximum=7)
    verdicts = []
    for rng in map(np.random.default_rng, range(_NOISE_RUN_COUNT)):
        scores = rng.normal(size=10) + rng.normal(size=(400, 10))
        verdicts.append(find_order_segments(simulate_orders(scores, 10, rng)).verdict)
    name = "% of runs with segments: one Thurstone population, 400 respondents, 10 of 10"
    yield Figure(name, 100 - 100 * verdicts.count("none") / len(verdicts), maximum=7)
    continua = (simulate_continuum((400, 10), 10, seed) for seed in range(_RUN_COUNT))
    verdicts = [find_order_segments(preferences).verdict for preferences in continua]
    yield Figure('% of runs "clear": a continuum', 100 * verdicts.count("clear") / len(verdicts))
    for segment_sd in (0.6, 0.8, 1.0, 1.5):
        indices = []
        for preferences, labels in map(partial(simulate_segments, segment_sd), range(_RUN_COUNT)):
            clustering = fit_k_o_means(preferences, ClusterSettings(k=3), seed=0)
            partitions = (
                clustering.labels,
                find_order_segments(preferences).memberships.argmax(axis=1),
            )
            indices.append([compute_adjusted_rand_index(labels, other) for other in partitions])
        baseline, index = np.mean(indices, axis=0).round(3)
        name = f"adjusted Rand index, segment SD {segment_sd}; target: k-o'means with the true k"
        yield Figure(name, index, minimum=baseline)
    for count, length in ((5_000, 10), (50_000, 10), (5_000, 100)):
        job = partial(find_order_segments, simulate_continuum((count, 100), length, seed=0))
        yield Figure(f"s: a continuum, {count:,} respondents, {length} of 100", time_job(job))
