from itertools import pairwise, permutations
from math import comb, log

import choix
import numpy as np
import pytest

from nantonac.analysis.plackett_luce import OrderLikelihood
from nantonac.core.sparse_rows import SparseRows

UTILITIES = np.array([1.2, -0.4, 0.3, -2.0, 0.9, 0.0])
ANSWERS = {
    "strict": {0: 2, 1: 1, 2: 4, 3: 3},
    "pair": {3: 1, 4: 2},
    "best-worst": {0: 3, 1: 1, 2: 3, 3: 3, 4: 5},
    "ranked-below": {5: 1, 1: 2, 0: 4, 2: 4, 3: 4},
    "three-ties": {0: 3.5, 1: 1.5, 2: 5.5, 3: 1.5, 4: 3.5, 5: 5.5},
    "all-tied": {0: 1.5, 1: 1.5},
}


def create_likelihood(answers, item_count=6):
    rows = SparseRows.from_mappings(answers)
    return OrderLikelihood(rows, np.arange(len(answers)), len(answers), item_count)


def enumerate_probability(ranks, utilities):
    total = 0.0
    for order in permutations(ranks):
        if all(ranks[first] <= ranks[second] for first, second in pairwise(order)):
            worths = np.exp(utilities[list(order)])
            total += np.prod([worths[i] / worths[i:].sum() for i in range(len(order))])
    return total


@pytest.mark.parametrize("scale", [0, 1, 4])
def test_log_likelihoods_with_ties_match_sum_over_consistent_orders(scale):
    actual = create_likelihood(list(ANSWERS.values())).evaluate(scale * UTILITIES).log_likelihoods
    expected = [log(enumerate_probability(ranks, scale * UTILITIES)) for ranks in ANSWERS.values()]
    assert actual == pytest.approx(expected, abs=1e-4)


@pytest.mark.parametrize(("tie_size", "item_count"), [(20, 21), (50, 100), (199, 200)])
def test_log_likelihood_of_large_tie_matches_binomial_coefficient(tie_size, item_count):
    ranks = {item: 1 + (item >= tie_size) for item in range(item_count)}
    evaluation = create_likelihood([ranks], item_count).evaluate(np.zeros(item_count))
    assert evaluation.log_likelihoods == pytest.approx([-log(comb(item_count, tie_size))], abs=1e-4)


def test_derivatives_with_ties_and_weights_match_finite_differences():
    likelihood, weights = create_likelihood(list(ANSWERS.values())), np.arange(1.0, 7)
    pairs = [
        (likelihood.evaluate(UTILITIES + step), likelihood.evaluate(UTILITIES - step))
        for step in np.eye(6) * 1e-5
    ]
    gradient = [(a.log_likelihoods - b.log_likelihoods) @ weights / 2e-5 for a, b in pairs]
    hessian = [(a.compute_gradient() - b.compute_gradient()) / 2e-5 for a, b in pairs]
    assert likelihood.evaluate(UTILITIES).compute_gradient(weights) == pytest.approx(gradient)
    information = likelihood.compute_information(UTILITIES)
    assert information == pytest.approx(-np.array(hessian), abs=1e-6)


def test_estimate_of_partial_orders_matches_choix():
    generator = np.random.default_rng(0)
    orders = [generator.permutation(6)[: generator.integers(2, 7)].tolist() for _ in range(60)]
    answers = [{item: rank for rank, item in enumerate(order)} for order in orders]
    estimate = create_likelihood(answers).estimate()
    assert not estimate.has_prior
    assert estimate.utilities == pytest.approx(choix.ilsr_rankings(6, orders), abs=1e-7)


@pytest.mark.parametrize(
    ("answers", "has_prior"),
    [
        ([{0: 1, 1: 2}, {1: 1, 2: 2}, {2: 1, 0: 2}], False),
        ([{0: 1, 1: 2, 2: 3}, {0: 1, 2: 2, 1: 3}], True),
        ([{0: 1, 1: 1, 2: 3}, {2: 1, 1: 2}], True),
        ([{0: 1, 1: 2}, {1: 1, 0: 2}, {2: 1, 3: 2}, {3: 1, 2: 2}], True),
        ([{item: item for item in range(5)}] * 500, True),
    ],
)
def test_estimate_uses_prior_only_without_strong_connectivity(answers, has_prior):
    estimate = create_likelihood(answers).estimate()
    assert estimate.has_prior == has_prior
    assert np.isfinite(estimate.covariance).all()
    assert estimate.utilities.sum() == pytest.approx(0, abs=1e-8)
    assert (estimate.standard_errors > 0).tolist() == (estimate.respondent_counts > 0).tolist()
