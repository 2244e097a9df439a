"""Utility estimates with a covariance that is clustered by respondent, for any likelihood."""

from dataclasses import dataclass

import numpy as np
from scipy import sparse
from scipy.special import stdtrit

from nantonac.core.arrays import Bools, Floats, Ints

PRIOR_SD = 3.0  # Of the normal prior on utilities, used only if the data leave one unbounded.
PRIOR_PRECISION = PRIOR_SD**-2
_MIN_DENSE_SHARE = 0.05  # Above this share of nonzero entries, a dense product is faster.


@dataclass(frozen=True, eq=False)
class Estimate:
    """Arrays over all items. An item that nobody compared has utility, variance and count 0."""

    utilities: Floats  # Centred on 0.
    covariance: Floats
    respondent_counts: Ints  # The number of respondents who compared each item with another.
    scores: sparse.csr_array  # Respondents × items: the gradient of each log-likelihood.
    inverse_information: Floats
    has_prior: bool
    dispersion: float  # The residual variance of a rating. 1 for orders.

    @property
    def standard_errors(self) -> Floats:
        return np.asarray(np.sqrt(self.covariance.diagonal().clip(0)))

    @property
    def degrees_of_freedom(self) -> Ints:
        return np.maximum(self.respondent_counts - 1, 1)

    @property
    def margins(self) -> Floats:
        """The half-widths of the 95% intervals."""
        return np.asarray(stdtrit(self.degrees_of_freedom, 0.975) * self.standard_errors)


def create_estimate(
    utilities: Floats,
    information: Floats,
    scores: sparse.csr_array,
    prior_precision: float,
    dispersion: float = 1.0,
) -> Estimate:
    """Compute the sandwich covariance, times n/(n−1). `scores` has an entry per item compared.

    An item with one respondent has no residual, so it gets the model's variance, as the prior
    does. `dispersion` scales both.
    """
    counts = np.bincount(scores.indices, minlength=len(utilities))
    respondent_count = max(int(np.count_nonzero(np.diff(scores.indptr))), 2)
    meat = compute_gram_matrix(scores) * respondent_count / (respondent_count - 1)
    meat += np.diag(dispersion * (prior_precision + (counts == 1) * information.diagonal()))
    bread = invert_information(information, counts > 0, prior_precision)
    covariance = bread @ meat @ bread
    return Estimate(utilities, covariance, counts, scores, bread, prior_precision > 0, dispersion)


def compute_gram_matrix(matrix: sparse.csr_array) -> Floats:
    if matrix.nnz < _MIN_DENSE_SHARE * matrix.shape[0] * matrix.shape[1]:
        return np.asarray((matrix.T @ matrix).toarray())
    dense = matrix.toarray()
    return np.asarray(dense.T @ dense)


def invert_information(information: Floats, item_mask: Bools, prior_precision: float) -> Floats:
    """Invert on the subspace of utilities that sum to 0 and are 0 outside `item_mask`."""
    if not item_mask.any():
        return np.zeros_like(information)
    null_projector = np.outer(item_mask, item_mask) / item_mask.sum() + np.diag(~item_mask)
    inverse = np.linalg.inv(information + null_projector + prior_precision * np.eye(len(item_mask)))
    return np.asarray(inverse - null_projector / (1 + prior_precision))
