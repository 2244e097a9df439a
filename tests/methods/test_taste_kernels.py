"""The taste model's kernels against the same products with a dense design matrix."""

import numpy as np
import pytest
from scipy.stats import truncnorm

from benchmarks.shapes import simulate_sushi_like
from nantonac.methods.linear_algebra import MIN_COMPILED_ROWS
from nantonac.methods.taste import TASTE_BOTH, kernels
from nantonac.methods.taste.fitting import MAX_FULL_RANK_ITEMS
from nantonac.methods.taste.propagation import _match_moments

USER_COUNT, SIZE, ITEM_COUNT = 5, 7, 9


@pytest.fixture
def rng():
    return np.random.default_rng(0)


def draw_constraints(rng, has_orders=True):
    """Return (plus, minus, is_order) and D. With orders, items recur in any role."""
    shape = USER_COUNT, SIZE
    if has_orders:
        plus, is_order = rng.integers(ITEM_COUNT, size=shape), rng.random(shape) < 0.7
    else:
        plus = rng.random((USER_COUNT, ITEM_COUNT)).argsort()[:, :SIZE]
        is_order = np.zeros(shape, bool)
    minus = (plus + is_order * rng.integers(1, ITEM_COUNT, shape)) % ITEM_COUNT
    if has_orders:  # One order without ties.
        plus[0], minus[0], is_order[0] = np.arange(SIZE), np.arange(SIZE) + 1, True
    design = np.eye(ITEM_COUNT)[plus] - is_order[:, :, None] * np.eye(ITEM_COUNT)[minus]
    return (plus.astype(np.uint32), minus.astype(np.uint32), is_order), design


def test_project_either_covariance_adds_dense_product(rng):
    terms, design = draw_constraints(rng)
    diagonal, loadings = rng.random(ITEM_COUNT), rng.random((ITEM_COUNT, kernels.LOADING_COUNT))
    covariance = np.diag(diagonal) + loadings @ loadings.T
    results = np.ones((2, USER_COUNT, SIZE, SIZE))
    kernels.project_dense(*terms, covariance, results[0])
    kernels.project_low_rank(*terms, diagonal, loadings, results[1])
    np.testing.assert_allclose(results, [1 + design @ covariance @ design.mT] * 2)


@pytest.mark.parametrize("item_count", [20, MAX_FULL_RANK_ITEMS + 1])
def test_predict_one_user_matches_compiled_batch(item_count):
    data = simulate_sushi_like(2 * MIN_COMPILED_ROWS, item_count).preferences
    model, items = TASTE_BOTH.fit(data), np.arange(item_count)
    single = model.predict(data.select_users(np.array([3])), items).score[0]
    np.testing.assert_allclose(single, model.predict(data, items).score[3], atol=1e-10)


@pytest.mark.parametrize("item_count", [20, MAX_FULL_RANK_ITEMS + 1])
@pytest.mark.parametrize("answer_counts", [(2, 3, 7, 3), (1, 4, 2, 0)])
def test_predict_padded_batch_matches_single_users(item_count, answer_counts):
    data = simulate_sushi_like(2 * MIN_COMPILED_ROWS, item_count).preferences
    model, items = TASTE_BOTH.fit(data), np.arange(item_count)
    queries = data.select_users(np.arange(len(answer_counts)))
    answered = queries.answered
    positions = np.arange(len(answered.row)) - answered.starts[answered.row]
    queries = queries.filter_entries(positions < np.take(answer_counts, answered.row))
    expected = [
        model.predict(queries.select_users(np.array([n])), items).score[0] for n in range(4)
    ]
    np.testing.assert_allclose(model.predict(queries, items).score, expected, atol=1e-10)


def test_fit_in_threads_equals_serial_fit(monkeypatch):
    data = simulate_sushi_like(100, 20).preferences
    monkeypatch.setattr("nantonac.methods.taste.constraints._BATCH_CELLS", 2**13)
    expected = TASTE_BOTH.fit(data).population
    monkeypatch.setattr("nantonac.methods.taste.fitting._MIN_THREADED_ANSWERS", 0)
    np.testing.assert_array_equal(TASTE_BOTH.fit(data).population.covariance, expected.covariance)


def test_accumulate_dense_sums_match_chain_rule(rng):
    terms, design = draw_constraints(rng)
    gradient, roots = rng.normal(size=(USER_COUNT, SIZE)), rng.normal(size=(USER_COUNT, SIZE, 3))
    gradient_sum, half_sums = np.zeros(ITEM_COUNT), np.zeros((ITEM_COUNT, ITEM_COUNT, 2))
    kernels.accumulate_dense(*terms, gradient, roots @ roots.mT, gradient_sum, half_sums)
    item_gradient, (curvature, scatter) = np.vecmat(gradient, design), half_sums.T + half_sums.T.mT
    np.testing.assert_allclose(gradient_sum, item_gradient.sum(axis=0))
    np.testing.assert_allclose(scatter, item_gradient.T @ item_gradient, atol=1e-12)
    expected = (design.mT @ roots @ roots.mT @ design).sum(axis=0)
    np.testing.assert_allclose(curvature, expected, atol=1e-12)


@pytest.mark.parametrize("has_orders", [True, False])
def test_accumulate_low_rank_sums_match_chain_rule(rng, has_orders):
    terms, design = draw_constraints(rng, has_orders)
    gradient, diagonal = rng.normal(size=(2, USER_COUNT, SIZE))
    roots = rng.normal(size=(USER_COUNT, SIZE, 3))
    dense = roots @ roots.mT + diagonal[:, None] * np.eye(SIZE)
    curvature = (diagonal[:0], dense, roots[:0]) if has_orders else (diagonal, roots, roots)
    loadings = rng.normal(size=(ITEM_COUNT, kernels.LOADING_COUNT))
    sums = np.zeros((ITEM_COUNT, 3)), np.zeros_like(loadings), np.zeros_like(loadings)

    answer_count = kernels.accumulate_low_rank(*terms, gradient, curvature, loadings, *sums)

    g, h = np.vecmat(gradient, design), design.mT @ dense @ design
    item_counts = design.any(axis=1).sum(axis=1)
    assert answer_count == item_counts.sum()
    np.testing.assert_allclose(sums[0].T, np.sum([g, g**2, h.diagonal(0, 1, 2)], axis=1))
    np.testing.assert_allclose(sums[1], (g.T @ g - h.sum(axis=0)) @ loadings)
    np.testing.assert_allclose(sums[2], np.tensordot(item_counts, h, 1) @ loadings)


@pytest.mark.parametrize(
    "bounds", [None, (0, 1e3), (-1e3, -2), (-0.5, 0.5), (1, 1.2), (-31, -30), (40, 1e3)]
)
def test_match_moments_any_interval_gives_truncated_normal_moments(bounds):
    mean, variance, sd = np.array([0.3]), np.array([4.0]), 2
    site_mean, site_variance = _match_moments(mean, variance, bounds)
    posterior_variance = 1 / (1 / variance + 1 / site_variance)
    posterior_mean = posterior_variance * (mean / variance + site_mean / site_variance)
    expected = truncnorm.stats(*(np.array(bounds or (0, np.inf)) - mean) / sd, mean, sd)
    np.testing.assert_allclose(
        np.ravel([posterior_mean, posterior_variance]), np.ravel(expected), rtol=1e-6
    )


@pytest.mark.parametrize("bounds", [None, (0, 1e3)])
def test_match_moments_distant_bound_gives_finite_uninformative_site(bounds):
    mean = np.arange(10, 100, 0.01)
    site_mean, site_variance = _match_moments(mean, np.ones_like(mean), bounds)
    np.testing.assert_allclose(site_mean, mean)
    assert (site_variance > 1e5).all()
