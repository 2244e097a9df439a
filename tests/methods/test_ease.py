"""EASE against its definition, its validation of λ, and the two methods built on interactions."""

from dataclasses import replace

import numpy as np
import pytest
from scipy.stats import norm

from nantonac.core.errors import MethodNotApplicableError
from nantonac.core.query import build_query
from nantonac.methods import base
from nantonac.methods.registry import METHODS, configure_methods
from tests.factories import make_dataset, make_question, make_two_cluster_dataset

RATINGS = make_two_cluster_dataset(user_count=60, items_per_user=5).select_questions(["rating"])
ALL_ITEMS = np.arange(12)


def fit_method(method_id, dataset=RATINGS, **settings):
    qualified = {f"{method_id}.{name}": value for name, value in settings.items()}
    return configure_methods([method_id], qualified)[0].fit(dataset.preferences)


def make_interactions(matrix):
    rows = [dict.fromkeys(np.flatnonzero(row).tolist(), 1) for row in matrix]
    return make_dataset(make_question("interaction", "rating", rows))


@pytest.mark.parametrize(("lambda_", "damping"), [(0.01, 0), (7, 0), (7, 0.5)])
def test_ease_scores_match_ridge_regression_per_item(lambda_, damping):
    rng = np.random.default_rng(0)
    matrix = 1.0 * (rng.random((60, 12)) < rng.uniform(0.1, 0.8, (60, 1)))
    dataset, lengths = make_interactions(matrix), matrix.sum(axis=1)
    weights = lengths.clip(min=1) ** -damping
    weights *= lengths.sum() / (weights @ lengths)
    model = fit_method("ease", dataset, damping=damping, **{"lambda": lambda_})
    score = model.predict(dataset.preferences, ALL_ITEMS).score
    for item in ALL_ITEMS:
        others = np.delete(matrix, item, axis=1)
        gram = others.T * weights @ others + lambda_ * np.eye(11)
        expected = others @ np.linalg.solve(gram, others.T * weights @ matrix[:, item])
        np.testing.assert_allclose(score[:, item], expected, atol=1e-5)


def test_ease_default_lambda_is_larger_without_structure():
    rng = np.random.default_rng(0)
    popularity = 2 / (np.arange(60) + 4)
    same_group = rng.integers(20, size=(400, 1)) == np.arange(60) % 20
    independent, grouped = (
        fit_method("ease", make_interactions(rng.random((400, 60)) < probability))
        for probability in (popularity, np.maximum(0.9 * same_group, popularity))
    )
    assert independent.lambda_ > 4 * grouped.lambda_


def test_ease_max_items_keeps_most_rated_and_scores_others_zero():
    dataset = make_interactions([[1, 1, 1, 0], [0, 1, 1, 1], [0, 1, 1, 0]])
    prediction = fit_method("ease", dataset, max_items=2).predict(dataset.preferences, np.arange(4))
    assert (prediction.score > 0).tolist() == [[False, True, True, False]] * 3
    assert prediction.support[0].tolist() == [1, 3, 3, 1]


def test_ease_above_memory_limit_raises(monkeypatch):
    monkeypatch.setattr(base, "MAX_FIT_BYTES", 1000)
    with pytest.raises(MethodNotApplicableError, match="EASE would need"):
        fit_method("ease")


@pytest.mark.parametrize(("settings", "cut_point"), [({}, 3.5), ({"min_rating": 5}, 4.5)])
def test_ease_bayes_score_is_ease_times_relevance_probability(settings, cut_point):
    query = build_query(RATINGS.preferences, ratings={1: 5, 4: 4, 10: 1})
    ease_settings = {"lambda": 5, "damping": 0.5}
    ease, bayes_mf = fit_method("ease", **ease_settings), fit_method("bayes-mf")
    noise_sd = bayes_mf.rating_sd * bayes_mf.pooled_variance**0.5
    probability = norm.sf(cut_point, bayes_mf.predict(query, ALL_ITEMS).score, noise_sd)
    expected = ease.predict(query, ALL_ITEMS).score.clip(min=0) * probability
    actual = fit_method("ease-bayes", **ease_settings, **settings).predict(query, ALL_ITEMS).score
    np.testing.assert_allclose(actual, expected, atol=1e-6)


def test_ease_bayes_implicit_data_raises():
    with pytest.raises(MethodNotApplicableError, match="only interactions"):
        fit_method("ease-bayes", make_interactions([[1, 1], [0, 1]]))


def test_most_rated_ballots_count_only_ranked_items():
    ballot = replace(make_question("o", "order", [[0, 1], [1], [1, 2]]), missing="ranked-below")
    preferences = make_dataset(ballot, item_count=5).preferences
    prediction = METHODS["most-rated"].fit(preferences).predict(preferences, np.arange(5))
    assert prediction.score[0].tolist() == [1, 3, 1, 0, 0]
