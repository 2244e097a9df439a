"""The prediction formula of the neighbourhood methods, and neighbourhood selection.

    score(a, j) = mean_a + spread_a · Σ_i w_ai · (value_ij − mean_i) / spread_i / Σ_i |w_ai|

for query user a, over the neighbours i who answered item j. A `VotingRule` selects the variant:

    Kamishima 2003, equation 1: ratings; mean_i is over the shared items; spread = 1
    Kamishima 2003, equation 3: the same on ranks, which are negated so that higher is better
    Zhang 2007, equation 4: ratings; mean_i is over all of i's ratings; spread = 1
    Zhang 2007, equation 7: the same with spread = standard deviation (z-scores)
"""

from collections.abc import Callable, Mapping
from dataclasses import dataclass
from typing import Any

import numpy as np
from pydantic import Field

from nantonac.core import limits
from nantonac.core.arrays import Bools, Floats, Ints, divide_or_zero
from nantonac.methods.base import MethodSettings, Prediction
from nantonac.methods.knn.pairs import StatisticName, UserPairs, UserStatistics, reduce_segments

type FeatureValues = Mapping[str, Floats]

_TIE_DIGITS = 9  # Similarities or weights that agree to this many digits are tied.


class NeighbourSettings(MethodSettings):
    """Neighbourhood selection. By default every respondent is a neighbour."""

    threshold: float = Field(default=-1.0, ge=-1, le=1, description="Minimum similarity.")
    best: int = Field(
        default=0, ge=0, le=limits.RESPONDENTS.maximum, description="Neighbours per item; 0: all."
    )


@dataclass(frozen=True)
class NeighbourWeights:
    """Each pair's weight w_ai. Its vote, w_ai × deviation, is Σ coefficient × entry feature."""

    weight: Floats
    coefficients: dict[str, Floats]

    def select_pairs(self, index: Any) -> NeighbourWeights:
        coefficients = {name: values[index] for name, values in self.coefficients.items()}
        return NeighbourWeights(self.weight[index], coefficients)

    def compute_votes(self, features: FeatureValues) -> Floats:
        first, *rest = (values * features[name] for name, values in self.coefficients.items())
        return sum(rest, first)


def get_correlation(pairs: UserPairs) -> Floats:
    return pairs.correlation


def get_cosine(pairs: UserPairs) -> Floats:
    return pairs.cosine


@dataclass(frozen=True)
class VotingRule:
    compute_weights: Callable[[UserPairs], Floats] = get_correlation
    spread: StatisticName | None = None  # The unit of each user's deviations.
    uses_shared_mean: bool = True  # mean_i is over the shared items, not over all of i's.
    threshold: float = -1.0
    max_neighbours: int = 0  # The `best` setting. 0 means no limit.

    @property
    def uses_cosine(self) -> bool:
        return self.compute_weights is get_cosine

    def get_neighbour_mean(self, pairs: UserPairs) -> Floats:
        return pairs.neighbour_shared_mean if self.uses_shared_mean else pairs.neighbour["mean"]

    def get_query_spread(self, query: UserStatistics) -> Floats:
        return query[self.spread] if self.spread else np.ones(query.rows.row_count)

    def apply_threshold(self, pairs: UserPairs, weight: Floats) -> Floats:
        """Zero the weights of pairs whose similarity is below `threshold`."""
        if self.threshold <= -1:
            return weight
        similarity = pairs.cosine if self.uses_cosine else pairs.correlation
        return weight * (similarity >= self.threshold - 10.0**-_TIE_DIGITS)

    def build_neighbour_weights(self, pairs: UserPairs, weight: Floats) -> NeighbourWeights:
        scaled = weight
        if self.spread:
            spread = pairs.neighbour[self.spread].astype(weight.dtype, copy=False)
            scaled = _divide_by_spread(weight, spread)
        offset = scaled * self.get_neighbour_mean(pairs).astype(weight.dtype, copy=False)
        return NeighbourWeights(weight, {"value": scaled, "one": np.negative(offset, out=offset)})

    def compute_deviations(self, pairs: UserPairs, values: Floats) -> Floats:
        """Return (value_ij − mean_i) / spread_i, for one of the neighbour's `values` per pair."""
        deviations = values - self.get_neighbour_mean(pairs)
        if not self.spread:
            return deviations
        return pairs.apply(_divide_by_spread, deviations, pairs.neighbour[self.spread])

    def select_best(self, weight: Floats, lengths: Ints) -> Floats:
        """Zero the weights beyond `max_neighbours`, in one segment of `lengths` per item."""
        if not self.max_neighbours:
            return weight
        return weight * _mask_largest(weight, lengths, self.max_neighbours)

    def select_votes(
        self, weights: NeighbourWeights, features: FeatureValues, lengths: Ints
    ) -> tuple[Floats, Floats]:
        """Return the weights of `select_best`, and their votes."""
        weight = self.select_best(weights.weight, lengths)
        return weight, weights.compute_votes(features) * (weight != 0)

    def aggregate_votes(
        self, weights: NeighbourWeights, features: FeatureValues, lengths: Ints
    ) -> Prediction:
        """Return each item's weighted mean deviation: the fraction in Kamishima's equation 3."""
        weight, votes = self.select_votes(weights, features, lengths)
        weight_sums = reduce_segments(np.abs(weight), lengths)
        deviation = divide_or_zero(reduce_segments(votes, lengths), weight_sums)
        return Prediction(deviation, reduce_segments(weight != 0, lengths).astype(np.intp))

    def compute_scores(self, query: UserStatistics, deviation: Floats) -> Floats:
        """Return mean_a + spread_a · deviation, for one deviation or one row per query user."""
        return (query.mean + self.get_query_spread(query) * deviation.T).T


def _divide_by_spread(values: Floats, spread: Floats) -> Floats:
    # A neighbour without spread has zero correlation, so any positive divisor works.
    return values / np.maximum(spread, 1e-30)


def _mask_largest(weight: Floats, lengths: Ints, max_count: int) -> Bools:
    """Mark each segment's `max_count` largest nonzero weights. A lower index wins a tie."""
    fraction, exponent = np.frexp(weight)
    key = np.where(weight == 0, np.inf, -np.ldexp(fraction.round(_TIE_DIGITS), exponent))
    starts, cutoffs = np.cumsum(lengths) - lengths, np.full(len(lengths), np.inf)
    for segment in np.flatnonzero(reduce_segments(weight != 0, lengths) > max_count):
        segment_keys = key[starts[segment] : starts[segment] + lengths[segment]]
        cutoffs[segment] = np.partition(segment_keys, max_count - 1)[max_count - 1]
    cutoff = cutoffs.repeat(lengths)
    mask, tied = key < cutoff, np.flatnonzero((key == cutoff) & (weight != 0))
    segments = np.searchsorted(starts, tied, side="right") - 1
    tie_ranks = np.arange(len(tied)) - np.searchsorted(tied, starts)[segments]
    mask[tied] = tie_ranks < max_count - reduce_segments(mask, lengths)[segments]
    return mask
