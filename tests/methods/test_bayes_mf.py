from dataclasses import replace

import numpy as np
import pytest
from scipy.sparse import csr_array

from nantonac.api.loading import load
from nantonac.core.catalogue import Catalogue, Item
from nantonac.core.preferences import Preferences
from nantonac.core.sparse_rows import SparseRows
from nantonac.methods.baselines import POPULAR
from nantonac.methods.bayes_mf import BAYES_MF, fitting, posterior
from nantonac.methods.bayes_mf.features import (
    _compute_right_singular_vectors,
    build_implicit_matrix,
    compute_embeddings,
)
from nantonac.methods.bayes_mf.model import soft_clip_scores

RANK_6 = BAYES_MF.replace_setting("rank", 6)


def make_preferences(table, scale=(1, 5), categories=None):
    """`table` is (users, items), with NaN for a missing rating."""
    table = np.asarray(table, dtype=float)
    categories = categories or [()] * table.shape[1]
    items = Catalogue(Item(str(i), f"Item {i}", categories=c) for i, c in enumerate(categories))
    row, item = np.nonzero(~np.isnan(table))
    ratings = SparseRows(len(table), row, item, table[row, item])
    return Preferences(items, ratings, SparseRows.from_mappings([]), row[:0], scale)


def make_query(data, ratings):
    return replace(data, ratings=SparseRows.from_mappings([ratings]))


def predict_scores(model, queries):
    return model.predict(queries, np.arange(len(queries.items))).score


def compute_rmse(errors):
    return np.sqrt(np.mean(errors**2))


@pytest.fixture(scope="module")
def simulation():
    """Simulate 500 users × 60 items with two factors, density 0.5 and a noise SD of 0.3."""
    rng = np.random.default_rng(1)
    truth = 3 + rng.normal(0, 0.3, (500, 1)) + rng.normal(0, 0.3, 60)
    truth = (truth + rng.normal(0, 0.6, (500, 2)) @ rng.normal(0, 0.6, (2, 60))).clip(1, 5)
    table = (truth + rng.normal(0, 0.3, truth.shape)).clip(1, 5)
    table[rng.random(truth.shape) < 0.5] = np.nan
    data = make_preferences(table[:400])
    return truth, table, data, BAYES_MF.fit(data)


@pytest.mark.parametrize("is_user", [True, False])
def test_update_posterior_one_sweep_matches_loop_formulas(is_user, monkeypatch):
    monkeypatch.setattr(posterior, "BLOCK_CELLS", 32)  # Two rows per block.
    rng = np.random.default_rng(2)
    row_ratings = [{2: 1.0, 0: -0.5}, {}, {1: 0.0}, {3: 2.0, 1: -1.0, 2: 0.3}, {0: 0.7, 3: -1.2}]
    rows, features = SparseRows.from_mappings(row_ratings), rng.normal(size=(5, 2))
    y, roots = rng.normal(size=(4, 4)), rng.normal(0, 0.3, (4, 4, 4))
    y_cov, column_tau = roots @ roots.mT, rng.uniform(0.5, 2, 4)
    matrix = csr_array((rows.value, rows.item, rows.starts))
    estimator = fitting.FactorEstimator(matrix, features, 2, is_user)
    prior = estimator.prior = replace(estimator.prior, coefficients=rng.normal(0, 0.2, (2, 4)))
    result = estimator.posterior
    row_tau = result.noise_precision[:] = rng.uniform(0.5, 2, 5)
    y_moment = posterior.pack_outer_products(y) + list(map(posterior.pack_symmetric, y_cov))

    estimator.update_posterior(posterior.FactorPosterior(y, y_moment, column_tau))

    means, covariances, squared_errors = [], [], np.zeros(5)
    for r, ratings in enumerate(row_ratings):
        precision = np.linalg.inv(prior.covariance)
        natural_mean = precision @ (prior.intercept + features[r] @ prior.coefficients)
        for j, z in ratings.items():
            precision += row_tau[r] * column_tau[j] * (np.outer(y[j], y[j]) + y_cov[j])
            natural_mean += row_tau[r] * column_tau[j] * z * y[j]
        x_cov = np.linalg.inv(precision)
        x = x_cov @ natural_mean
        for j, z in ratings.items():
            variance = x @ y_cov[j] @ x + y[j] @ x_cov @ y[j] + np.trace(x_cov @ y_cov[j])
            squared_errors[r] += column_tau[j] * ((z - x @ y[j]) ** 2 + variance)
        means.append(x)
        covariances.append(x_cov)
        assert result.mean[r] == pytest.approx(x, abs=1e-5)
        second_moment = posterior.unpack_symmetric(result.second_moment)[r]
        assert second_moment == pytest.approx(np.outer(x, x) + x_cov, abs=1e-5)

    strength, pooled_variance = 100, 1
    if is_user:
        strength, pooled_variance = 20, (squared_errors.sum() + 20 * 0.65) / (8 + 20)
    expected = (rows.lengths + strength) / (squared_errors + strength * pooled_variance)
    assert result.noise_precision == pytest.approx(expected, rel=1e-4)

    # The updated prior is a stationary point of the ridge loss. Row 1 has no ratings to contribute.
    intercept, weights = estimator.prior.intercept, estimator.prior.coefficients
    shift = intercept - prior.intercept
    intercept_gradient, weight_gradient = -50 * shift, -weights
    scatter = 50 * (prior.covariance + np.outer(shift, shift)) + weights.T @ weights
    for r in (0, 2, 3, 4):
        residual = means[r] - intercept - features[r] @ weights
        intercept_gradient += residual
        weight_gradient += np.outer(features[r], residual)
        scatter += np.outer(residual, residual) + covariances[r]
    assert intercept_gradient == pytest.approx(0, abs=1e-5)
    assert weight_gradient == pytest.approx(0, abs=1e-5)
    assert estimator.prior.covariance == pytest.approx(scatter / (4 + 50), abs=1e-5)


def test_predict_training_and_new_users_recovers_simulated_ratings(simulation):
    truth, table, data, model = simulation
    all_users, hidden = make_preferences(table), np.isnan(table)
    errors = predict_scores(model, all_users) - truth
    assert compute_rmse((predict_scores(POPULAR.fit(data), all_users) - truth)[hidden]) > 0.5
    assert compute_rmse(errors[:400][hidden[:400]]) < 0.15
    assert compute_rmse(errors[400:][hidden[400:]]) < 0.15


def test_predict_implicit_feedback_separates_clusters():
    """Two clusters rate disjoint items, and disagree on the one item that both rate."""
    rng = np.random.default_rng(3)
    cluster = np.arange(300) % 2
    table = rng.normal(3, 0.5, (300, 21))
    table[(cluster[:, None] != np.arange(21) % 2) | (rng.random(table.shape) < 0.4)] = np.nan
    table[:, 20] = rng.normal(2 + 2 * cluster, 0.3)
    data = make_preferences(table.clip(1, 5))

    def compute_score_gap(method):
        model = method.fit(data)
        even, odd = (make_query(data, dict.fromkeys(range(c, 20, 2), 3.0)) for c in (0, 1))
        return predict_scores(model, odd)[0, 20] - predict_scores(model, even)[0, 20]

    assert compute_score_gap(RANK_6.replace_setting("patterns", 0)) < 1 < compute_score_gap(RANK_6)


@pytest.mark.parametrize("is_wide", [False, True])
@pytest.mark.parametrize("short_side", [12, 60])  # The exact algorithm and the randomised one.
def test_compute_right_singular_vectors_low_rank_matrix_matches_svd(is_wide, short_side):
    rng = np.random.default_rng(0)
    tall = rng.normal(size=(90, 3)) @ rng.normal(size=(3, short_side))
    matrix = tall.T if is_wide else tall
    vectors = _compute_right_singular_vectors(csr_array(matrix).tocoo(), 5, rng)
    assert abs(vectors[:, :3]) == pytest.approx(abs(np.linalg.svd(matrix).Vh[:3].T))
    assert vectors.shape[1] == 5
    assert not vectors[:, 3:].any()


def test_compute_embeddings_complete_matrix_gives_zero_features():
    ratings = csr_array(np.ones((30, 8)))
    embeddings = compute_embeddings(ratings, 5, np.random.default_rng(0))
    assert build_implicit_matrix(ratings) @ embeddings == pytest.approx(0, abs=1e-9)


def test_predict_unrated_item_uses_categories():
    liked = np.arange(42) % 2
    table = np.random.default_rng(4).normal(2 + 2 * liked, 0.4, (50, 42)).clip(1, 5)
    table[:, 40:] = np.nan
    categories = [("good",) if is_liked else ("bad",) for is_liked in liked]
    data = make_preferences(table, categories=categories)
    model = RANK_6.fit(data)
    predicted = model.predict(make_query(data, {0: 2.0, 1: 4.0}), np.array([40, 41, 3]))
    assert predicted.support.tolist() == [[0, 0, 50]]
    assert predicted.score[0, 0] < 2.6 < 3.4 < predicted.score[0, 1]


def test_predict_batch_and_rating_order_do_not_change_scores(simulation):
    _, table, data, model = simulation
    batch = predict_scores(model, make_preferences(np.tile(table, (2, 1))))  # More than one block.
    reversed_input = {i: table[450, i] for i in np.flatnonzero(~np.isnan(table[450]))[::-1]}
    single = model.predict(make_query(data, reversed_input), np.array([7, 2, 30]))
    assert single.score[0] == pytest.approx(batch[950, [7, 2, 30]], abs=1e-10)


def test_fit_depends_on_seed_but_not_rating_order(simulation):
    data = simulation[2].select_users(np.arange(80))
    rows = data.ratings
    reversed_index = np.lexsort((-rows.item, rows.row))
    ratings = SparseRows(80, rows.row, rows.item[reversed_index], rows.value[reversed_index])
    reversed_input = replace(data, ratings=ratings)
    first = predict_scores(RANK_6.fit(data, 1), data)
    assert np.array_equal(first, predict_scores(RANK_6.fit(data, 1), data))
    assert not np.array_equal(first, predict_scores(RANK_6.fit(data, 2), data))
    assert predict_scores(RANK_6.fit(reversed_input, 1), data) == pytest.approx(first, abs=1e-3)


@pytest.mark.parametrize(
    "ratings", [{}, {9: 2.0}, {40: 1.0, 3: 4.5, 17: 3.0}, dict.fromkeys(range(30), 5.0)]
)
def test_explain_contributions_sum_to_score(simulation, ratings):
    _, _, data, model = simulation
    query = make_query(data, ratings)
    average = predict_scores(model, make_query(data, {}))[0]
    for item, score in enumerate(predict_scores(model, query)[0]):
        baseline, *rest = terms = model.explain(query, item)
        assert sum(term.amount for term in terms) == pytest.approx(score, abs=1e-10)
        assert baseline.amount == pytest.approx(average[item])
        assert [(term.item, term.label) for term in rest[: len(ratings)]] == [
            (index, f"Your answer on Item {index}") for index in ratings
        ]
        expected_labels = [] if 1.1 < score < 4.9 else ["Keeping within the scale"]
        assert [term.label for term in rest[len(ratings) :]] == expected_labels


def test_soft_clip_scores_preserves_order_and_interior():
    raw = np.linspace(-3, 9, 241)
    clipped = soft_clip_scores(raw, (1, 5))
    is_interior = np.abs(raw - 3) < 1.9
    assert 1 < clipped[0] < clipped[-1] < 5
    assert np.diff(clipped).min() > 1e-6
    assert np.array_equal(clipped[is_interior], raw[is_interior])


@pytest.mark.parametrize("scale", [(0, 4), (-10, 10), (-5, -1), (0, 100), (0, 0.001), (1e6, 2e6)])
def test_predict_rescaled_ratings_gives_rescaled_scores(simulation, scale):
    table, (low, high) = simulation[1][:60], scale
    original = make_preferences(table)
    rescaled = make_preferences(low + (table - 1) / 4 * (high - low), scale)
    mapped_back = 1 + 4 * (predict_scores(RANK_6.fit(rescaled), rescaled) - low) / (high - low)
    assert mapped_back == pytest.approx(predict_scores(RANK_6.fit(original), original), abs=1e-3)


@pytest.mark.parametrize("scale", [(1, 5), (3, 3)])
@pytest.mark.parametrize("shape", [(1, 1), (7, 5), (200, 40)])
def test_predict_constant_ratings_returns_constant(shape, scale):
    data = make_preferences(np.full(shape, 3), scale)
    assert predict_scores(BAYES_MF.fit(data), data) == pytest.approx(3, abs=0.01)


def test_predict_tiny_dataset_separates_clusters():
    first_cluster = [[5, 4, 1, 2, 5], [4, 5, 2, np.nan, 4], [5, 5, np.nan, 1, 5]]
    second_cluster = [[1, 2, 5, 4, np.nan], [2, np.nan, 4, 5, 5], [1, 1, 5, 5, 4]]
    data = make_preferences([*first_cluster, *second_cluster, [np.nan] * 5])
    model = BAYES_MF.fit(data)
    first_scores = predict_scores(model, make_query(data, {0: 5.0, 2: 1.0}))[0]
    second_scores = predict_scores(model, make_query(data, {0: 1.0, 2: 5.0}))[0]
    assert first_scores[1] > first_scores[3] + 1
    assert second_scores[3] > second_scores[1] + 1
    assert min(first_scores[4], second_scores[4]) > 3.5


def test_predict_real_movielens_beats_popular(real_data):
    complete = load(real_data / "ml-latest-small").preferences
    rows = complete.ratings
    shuffled = np.lexsort((np.random.default_rng(7).random(len(rows.row)), rows.row))
    hidden = np.zeros(len(rows.row), dtype=bool)
    hidden[shuffled[rows.starts[:-1, None] + np.arange(5)]] = True
    data = replace(complete, ratings=rows.filter_entries(~hidden))

    def compute_error(method):
        predicted = predict_scores(method.fit(data), data)[rows.row, rows.item]
        return compute_rmse((predicted - rows.value)[hidden])

    assert compute_error(BAYES_MF) < 0.89 * compute_error(POPULAR)
