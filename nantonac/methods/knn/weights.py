"""The transformations of a correlation r into a neighbour's weight, from Zhang 2007."""

import math
from dataclasses import dataclass
from weakref import WeakKeyDictionary

import cachetools
import numpy as np

from nantonac.core.arrays import Floats
from nantonac.core.preferences import Preferences
from nantonac.methods.knn.elementwise import exponentiate, select_where
from nantonac.methods.knn.model import KNNModel, get_ratings
from nantonac.methods.knn.pairs import UserPairs

SIGNIFICANT_OVERLAP = 50
_MAX_SAMPLE_USERS = 200  # Enough pairs to estimate the mode of α.


@dataclass(frozen=True)
class CaseAmplification:
    """sign(r) · |r|^ρ (Zhang 2007, equation 5)."""

    exponent: float

    def __call__(self, pairs: UserPairs) -> Floats:
        return _compute_power_weights(pairs, 1, self.exponent, alpha=1.0)


def compute_significance_weights(pairs: UserPairs) -> Floats:
    """r, scaled down where fewer than 50 items are shared (Zhang 2007, equation 6)."""
    return pairs.apply(_scale_by_significance, pairs.correlation, pairs.shared_count)


@dataclass(frozen=True)
class FactorWeights:
    """Defines α as a weighted mean of the three factors, each of which is 1 for identical users."""

    average: float = 0
    variance: float = 0
    overlap: float = 0
    shift: float = 0  # Added to both means, because their ratio requires a positive scale.

    def compute_alpha(self, pairs: UserPairs) -> Floats:
        weights = {"average": self.average, "variance": self.variance, "overlap": self.overlap}
        weights = {name: weight for name, weight in weights.items() if weight}
        if len(weights) == 1:
            return self.compute_factor(next(iter(weights)), pairs)
        total = sum(weights.values())
        first, *rest = (self.compute_factor(f, pairs) * (w / total) for f, w in weights.items())
        return sum(rest, first)

    def compute_factor(self, name: str, pairs: UserPairs) -> Floats:
        query, neighbour = pairs.query, pairs.neighbour
        if name == "average":  # Zhang 2007, equation 11.
            return pairs.apply(_divide_max_by_min, query["mean"], neighbour["mean"], self.shift)
        if name == "variance":  # Zhang 2007, equation 12.
            return pairs.apply(_divide_max_by_min, query["variance"], neighbour["variance"], 0)
        return pairs.apply(_compute_overlap, query["count"], neighbour["count"], pairs.shared_count)


@dataclass(frozen=True)
class ExponentialWeighting:
    """sign(r) · (λ|r|)^(nα) (Zhang 2007, equation 8)."""

    factors: FactorWeights
    n: float
    lambda_: float

    def __call__(self, pairs: UserPairs) -> Floats:
        alpha = self.factors.compute_alpha(pairs)
        return _compute_power_weights(pairs, self.lambda_, self.n, alpha)


def compute_optimal_lambda(alpha: float) -> float:
    """Return the w that maximises the potency w − w^α (Zhang 2007, equation 9)."""
    # Zhang 2007, equation 10. Its limit at α = 1 is 1/e.
    return float(np.exp(-np.log(alpha) / (alpha - 1) if alpha > 1 else -1))


def estimate_representative_alpha(training_data: Preferences, factors: FactorWeights) -> float:
    """Estimate the mode of α: the median of the shortest interval that holds half of the pairs."""
    if (pairs := _compute_sample_pairs(training_data)) is None:
        return 1.0
    alphas = np.sort(factors.compute_alpha(pairs)[np.triu(pairs.correlation != 0, k=1)])
    if not len(alphas):
        return 1.0
    half = len(alphas) // 2
    start = np.argmin(alphas[half:] - alphas[: len(alphas) - half])
    return float(alphas[start + half // 2])


# The factor-based methods share one sample, which is dropped with the training data.
@cachetools.cached(WeakKeyDictionary(), key=lambda training_data: training_data)
def _compute_sample_pairs(training_data: Preferences) -> UserPairs | None:
    users = np.flatnonzero(training_data.ratings.lengths > 1)
    if len(users) < 2:
        return None
    sample = training_data.select_users(users[:: math.ceil(len(users) / _MAX_SAMPLE_USERS)])
    return KNNModel(sample, get_ratings).compute_pairs(sample.ratings)


def _compute_power_weights(
    pairs: UserPairs, lambda_: float, n: float, alpha: Floats | float
) -> Floats:
    """Return sign(r) · (λ|r|)^(nα), from the logarithm that `pairs` caches."""
    return pairs.apply(
        _compute_signed_power, pairs.correlation, pairs.log_magnitude, math.log(lambda_), n, alpha
    )


# The remaining functions are formulas for `UserPairs.apply`.


def _compute_signed_power(
    correlation: Floats, log_magnitude: Floats, log_lambda: float, n: float, alpha: Floats | float
) -> Floats:
    log_power = log_magnitude + log_lambda
    log_power *= n * alpha  # In place, which keeps a float32 array in float32.
    return np.sign(correlation) * exponentiate(log_power)


def _scale_by_significance(correlation: Floats, shared_count: Floats) -> Floats:
    return correlation * np.minimum(shared_count / SIGNIFICANT_OVERLAP, 1)


def _divide_max_by_min(first: Floats, second: Floats, shift: float) -> Floats:
    """Return 1 where either is 0: such a pair has r = 0, so its weight is 0 for any α."""
    first, second = first + shift, second + shift
    larger, smaller = np.maximum(first, second), np.minimum(first, second)
    is_defined = smaller > 0
    return select_where(is_defined, larger, 1.0) / select_where(is_defined, smaller, 1.0)


def _compute_overlap(query_count: Floats, neighbour_count: Floats, shared_count: Floats) -> Floats:
    """Zhang 2007, equation 13."""
    return np.maximum(np.minimum(query_count, neighbour_count) / np.maximum(shared_count, 1), 1)
