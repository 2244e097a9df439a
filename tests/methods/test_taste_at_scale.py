"""The taste model on large catalogues, and on long or tied responses."""

from copy import copy
from dataclasses import replace

import numpy as np
import pytest

import nantonac
from benchmarks import shapes
from nantonac.core.memory import estimate_size_bytes
from nantonac.core.query import build_query
from nantonac.evaluation.metrics import score_fold
from nantonac.evaluation.protocols import Sample, generate_folds
from nantonac.methods.baselines import POPULAR
from nantonac.methods.linear_algebra import LowRankMatrix
from nantonac.methods.taste import TASTE_BOTH, TASTE_ORDERS, constraints, fitting, preprocessing
from tests.factories import make_dataset, make_question, make_two_cluster_dataset

ITEM_COUNT = fitting.MAX_FULL_RANK_ITEMS + 1
LARGE_DATA = shapes.simulate_sushi_like(600, ITEM_COUNT).preferences


@pytest.fixture(scope="module")
def model():
    return TASTE_BOTH.fit(LARGE_DATA)


def compute_rho_unseen(method, data):
    """Evaluate on one fold of the held-out protocol."""
    fold = next(generate_folds(Sample(data, None), None, [0]))
    return np.nanmean(score_fold(method, fold, 0)["rho_unseen"])


def test_fit_large_catalogue_stores_low_rank_covariance(model):
    assert isinstance(model.population.covariance, LowRankMatrix)
    assert estimate_size_bytes(model) < 200 * ITEM_COUNT


@pytest.mark.parametrize(
    ("orders", "ratings"),
    [
        ([[5, [0, 9], 3]], {}),
        ([], {7: 1, 2: 5, 4: 3}),
        ([], {item: 1 + item % 5 for item in range(60)}),
        ([[5, 0, 9]], {9: 2, 1: 4}),
    ],
)
def test_predict_low_rank_covariance_matches_dense_equivalent(model, orders, ratings):
    items, query = np.arange(ITEM_COUNT), build_query(LARGE_DATA, orders, ratings)
    dense_model, matrix = copy(model), model.population.covariance[np.ix_(items, items)]
    dense_model.population = replace(model.population, covariance=matrix)

    def compute_outputs(model):
        posterior = model.infer_posterior(query)
        probabilities = posterior.compute_preference_probability(items[:12, None], items[12:20])
        amounts = [contribution.amount for contribution in model.explain(query, 11)]
        return [*model.predict(query, items).score[0], *probabilities.ravel(), *amounts]

    np.testing.assert_allclose(compute_outputs(model), compute_outputs(dense_model), atol=1e-7)


def test_compute_coordinates_low_rank_correlates_with_scores(model):
    shifts = model.predict(LARGE_DATA, np.arange(ITEM_COUNT)).score - model.population.mean
    projections = model.compute_coordinates(LARGE_DATA) @ model.axes.item_coordinates.T
    assert np.corrcoef(projections.ravel(), shifts.ravel())[0, 1] > 0.5


@pytest.mark.parametrize("kind", ["order", "rating"])
def test_fit_low_rank_matches_full_rank_accuracy(kind, monkeypatch):
    data = shapes.simulate_sushi_like(2000, 60).select_questions([kind]).preferences
    full_rank_rho, popular_rho = (
        compute_rho_unseen(TASTE_BOTH, data),
        compute_rho_unseen(POPULAR, data),
    )
    monkeypatch.setattr(fitting, "MAX_FULL_RANK_ITEMS", 0)
    assert compute_rho_unseen(TASTE_BOTH, data) > max(full_rank_rho - 0.02, popular_rho + 0.05)


def test_fit_low_rank_real_movielens_beats_popular(real_data):
    data = nantonac.load(real_data / "ml-latest-small").preferences
    assert compute_rho_unseen(TASTE_BOTH, data) > compute_rho_unseen(POPULAR, data)


def test_fit_split_tied_orders_beats_popular(monkeypatch):
    monkeypatch.setattr(preprocessing, "MAX_CHUNK_LIMIT", 20)
    data = shapes.simulate_tied_orders(400, 50, 40).preferences
    assert compute_rho_unseen(TASTE_ORDERS, data) > compute_rho_unseen(POPULAR, data) + 0.15


def test_fit_top_three_ballots_of_large_catalogue_is_not_below_popular():
    data = shapes.simulate_top_three_ballots(200, 500).preferences
    assert compute_rho_unseen(TASTE_ORDERS, data) > compute_rho_unseen(POPULAR, data) - 0.002


def test_fit_ballots_without_individual_taste_is_level_with_popular():
    rng = np.random.default_rng(0)
    utilities = rng.normal(size=60) + rng.gumbel(size=(2500, 60))
    ballot = make_question("o", "order", np.argsort(-utilities)[:, :3].tolist())
    data = make_dataset(replace(ballot, missing="ranked-below"), item_count=60).preferences
    training_data, test = data.select_users(np.arange(500)), data.select_users(np.arange(500, 2500))
    fold = next(generate_folds(Sample(test, None), training_data, [0]))
    taste, popular = (score_fold(method, fold, 0)["rho"] for method in (TASTE_ORDERS, POPULAR))
    assert np.nanmean(taste - popular) > -0.002


def test_sample_omitted_items_keeps_ranked_items_and_balances_the_rest():
    data = shapes.simulate_top_three_ballots(200, 90).preferences
    orders = preprocessing.sample_omitted_items(data).orders
    assert set(orders.lengths) == {preprocessing.MIN_CHUNK_LIMIT}
    assert (
        orders.item[orders.value <= 3].tolist() == data.orders.item[data.orders.value <= 3].tolist()
    )
    never_ranked = np.bincount(data.interactions.item, minlength=90) == 0
    sample_counts = np.bincount(orders.item)[never_ranked]
    assert sample_counts.std() < 0.4 * np.sqrt(sample_counts.mean())  # Less than binomial noise.


def test_split_long_responses_preserves_answers_and_user_boundaries(monkeypatch):
    monkeypatch.setattr(preprocessing, "MAX_CHUNK_LIMIT", 4)
    ranks = [{i: 100 * user + i for i in range(length)} for user, length in enumerate([9, 2, 0])]
    ratings = [{0: 50, 3: 51}, {}, {item: 200 + item for item in range(5)}]
    data = make_dataset(
        make_question("o", "order", ranks), make_question("r", "rating", ratings)
    ).preferences
    tagged_ranks = np.array([rank for row in ranks for rank in row.values()], dtype=float)
    data = replace(data, orders=data.orders.replace_values(tagged_ranks))
    split = preprocessing.split_long_responses(data)

    chunk = np.concatenate([split.order_user_index[split.orders.row], split.ratings.row])
    value = np.concatenate([split.orders.value, split.ratings.value])
    assert sorted(value) == sorted([*tagged_ranks, *data.ratings.value])
    assert split.orders.item.tolist() == (split.orders.value % 100).tolist()
    assert sorted(np.bincount(chunk)) == [2, 2, 3, 3, 4, 4]
    assert len(set(zip(chunk, value // 100, strict=True))) == split.user_count


def test_break_ties_tied_order_keeps_only_last_tie():
    dataset = make_dataset(make_question("o", "order", [{0: 2, 1: 1, 2: 2, 3: 4, 4: 4, 5: 3}]))
    ranks = preprocessing.break_ties(dataset.preferences).orders.rank_values().value
    assert sorted(ranks[[0, 2]]) == [2, 3]
    assert ranks[[1, 5, 3, 4]].tolist() == [1, 4, 5.5, 5.5]


def test_predict_above_max_constraints_uses_top_of_order(monkeypatch):
    training_data = make_two_cluster_dataset().preferences
    model, order = TASTE_ORDERS.fit(training_data), [3, 0, 7, 1, 9, 4, 11]
    expected = model.predict(build_query(training_data, [order[:4]]), np.arange(12)).score
    monkeypatch.setattr(constraints, "MAX_CONSTRAINTS", 3)
    scores = model.predict(build_query(training_data, [order]), np.arange(12)).score
    np.testing.assert_allclose(scores, expected)
