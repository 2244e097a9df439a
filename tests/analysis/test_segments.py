from dataclasses import replace

import numpy as np
import pytest

from benchmarks.segments import (
    compute_adjusted_rand_index,
    find_order_segments,
    simulate_continuum,
    simulate_orders,
    simulate_segments,
)
from nantonac.analysis.segments import has_segment_evidence
from nantonac.core.sparse_rows import SparseRows
from nantonac.methods.clustering.k_o_means import ClusterSettings, fit_k_o_means


def test_find_segments_planted_segments_recovers_more_than_k_o_means():
    preferences, labels = simulate_segments(segment_sd=2, seed=0)
    segments = find_order_segments(preferences)
    assert segments.verdict == "clear"
    assert segments.shares == pytest.approx([0.5, 0.3, 0.2], abs=0.04)
    assert segments.memberships.sum(axis=1) == pytest.approx(1)
    k_o_means_labels = fit_k_o_means(preferences, ClusterSettings(k=3), seed=0).labels
    baseline = compute_adjusted_rand_index(labels, k_o_means_labels)
    assert compute_adjusted_rand_index(labels, segments.memberships.argmax(axis=1)) > baseline


def test_find_segments_opposite_tastes_recovers_utilities():
    rng, utilities = np.random.default_rng(0), np.linspace(-2, 2, 6)
    scores = np.repeat([utilities, -utilities], [700, 300], axis=0) + rng.gumbel(size=(1000, 6))
    segments = find_order_segments(simulate_orders(scores, 6, rng))
    assert segments.utilities == pytest.approx(np.array([utilities, -utilities]), abs=0.2)


def test_find_segments_continuum_is_unclear():
    segments = find_order_segments(simulate_continuum((400, 10), 10, seed=0))
    assert (segments.verdict, len(segments.shares) > 1) == ("unclear", True)


@pytest.mark.parametrize(
    ("shape", "utility_sd", "length"),
    [((400, 30), 0, 8), ((2000, 10), 1, 10), ((2, 3), 0, 3), ((50, 5), 1e6, 5), ((12, 100), 0, 2)],
    ids=["noise", "thurstone", "two_respondents", "identical", "unseen_items"],
)
def test_find_segments_one_population_has_no_evidence(shape, utility_sd, length):
    rng = np.random.default_rng(0)
    scores = rng.normal(0, utility_sd, shape[1]) + rng.normal(size=shape)
    segments = find_order_segments(simulate_orders(scores, length, rng))
    assert (segments.verdict, segments.memberships.shape) == ("none", (shape[0], 1))
    assert np.isfinite(segments.utilities).all()


@pytest.mark.parametrize(("segment_sd", "expected"), [(0, False), (1.5, True)])
def test_has_segment_evidence_orders_or_ratings_detects_planted_segments(segment_sd, expected):
    preferences, _ = simulate_segments(segment_sd, seed=1)
    ratings = preferences.orders.replace_values(5 - preferences.orders.value // 2)
    no_orders = {"orders": SparseRows.from_mappings([]), "order_user_index": np.zeros(0, int)}
    assert has_segment_evidence(preferences) is expected
    assert has_segment_evidence(replace(preferences, ratings=ratings, **no_orders)) is expected
