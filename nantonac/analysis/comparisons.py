"""Tests of all pairs of items, with Holm's correction, and the rank intervals that follow."""

from dataclasses import dataclass

import numpy as np
from scipy.special import stdtr

from nantonac.analysis.estimates import Estimate
from nantonac.core.arrays import Bools, Floats, Ints

SIGNIFICANCE_LEVEL = 0.05
MIN_STANDARD_ERROR = 1e-6  # Identical answers give 0, and differences below this are rounding.


@dataclass(frozen=True, eq=False)
class PairTests:
    """One entry per pair of items. `first` has the higher utility."""

    first: Ints
    second: Ints
    differences: Floats
    standard_errors: Floats
    p_adjusted: Floats

    @property
    def is_significant(self) -> Bools:
        return self.p_adjusted < SIGNIFICANCE_LEVEL

    def compute_rank_intervals(self, item_count: int) -> tuple[Ints, Ints]:
        """Return each item's best and worst rank that no significant difference rules out."""
        better_counts = np.bincount(self.second[self.is_significant], minlength=item_count)
        worse_counts = np.bincount(self.first[self.is_significant], minlength=item_count)
        return 1 + better_counts, item_count - worse_counts


def compare_pairs(estimate: Estimate, overall_p: float) -> PairTests:
    """Test every pair. `overall_p` is that of the test that all items are equal."""
    order = np.argsort(-estimate.utilities.round(6), kind="stable")
    first, second = (order[indices] for indices in np.triu_indices(len(order), 1))
    variances, df = estimate.covariance.diagonal(), estimate.degrees_of_freedom
    variance = variances[first] + variances[second] - 2 * estimate.covariance[first, second]
    differences = estimate.utilities[first] - estimate.utilities[second]
    errors = np.sqrt(variance.clip(0))
    p = compute_adjusted_p(differences, errors, np.minimum(df[first], df[second]), overall_p)
    return PairTests(first, second, differences, errors, p)


def compute_adjusted_p(differences: Floats, errors: Floats, df: Ints, overall_p: float) -> Floats:
    """Return two-sided t-tests' p-values with Holm's correction, and never below `overall_p`.

    Clustered errors from few respondents are noisy, which alone would inflate the error rate.
    """
    p = 2 * stdtr(df, -np.abs(differences) / np.maximum(errors, MIN_STANDARD_ERROR))
    order, adjusted = np.argsort(p), np.empty(len(p))
    adjusted[order] = np.maximum.accumulate(p[order] * np.arange(len(p), 0, -1))
    return adjusted.clip(overall_p, 1)
