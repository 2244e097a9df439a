"""Least squares for rating = item effect + respondent effect + error."""

from dataclasses import dataclass

import numpy as np
from scipy import sparse
from scipy.sparse.csgraph import connected_components

from nantonac.analysis.estimates import (
    PRIOR_PRECISION,
    Estimate,
    compute_gram_matrix,
    create_estimate,
    invert_information,
)
from nantonac.core.arrays import Floats, Ints
from nantonac.core.sparse_rows import SparseRows


@dataclass(frozen=True, eq=False)
class RatingLikelihood:
    """The counterpart of `OrderLikelihood` for ratings."""

    ratings: SparseRows  # One row per respondent, each with at least two ratings.
    item_count: int

    def select_respondents(self, respondents: Ints) -> RatingLikelihood:
        return RatingLikelihood(self.ratings.select_rows(respondents), self.item_count)

    def estimate(self, initial: Floats | None = None) -> Estimate:
        """Estimate the item effects. The solution has a closed form, so `initial` is unused."""
        rows = self.ratings

        def to_matrix(values: Floats) -> sparse.csr_array:
            shape = (rows.row_count, self.item_count)
            return sparse.csr_array((values, rows.item, rows.starts), shape)

        def centre_rows(values: Floats) -> Floats:  # Eliminates the respondent effects.
            return np.asarray(values - rows.replace_values(values).means[rows.row])

        counts = np.bincount(rows.item, minlength=self.item_count)
        incidence = to_matrix(rows.lengths[rows.row] ** -0.5)
        overlap = compute_gram_matrix(incidence)
        information = np.diag(counts) - overlap
        components = connected_components(overlap > 0, directed=False)[1][counts > 0]
        prior_precision = PRIOR_PRECISION if len(np.unique(components)) > 1 else 0.0
        totals = np.bincount(rows.item, centre_rows(rows.value), self.item_count)
        effects = invert_information(information, counts > 0, prior_precision) @ totals
        residuals = centre_rows(rows.value - effects[rows.item])
        residual_df = len(residuals) - rows.row_count - np.count_nonzero(counts) + 1
        # Without residuals, the spread of the ratings themselves bounds the error variance.
        variance = residuals @ residuals / residual_df if residual_df > 0 else rows.value.var()
        scores = to_matrix(residuals)
        return create_estimate(effects, information, scores, prior_precision, float(variance))
