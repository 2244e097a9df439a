"""Variational EM for bayes-mf: alternate between users and items, each with a learnt prior."""

from dataclasses import dataclass

import numpy as np
from pydantic import Field
from scipy.sparse import coo_array, csr_array

from nantonac.core.arrays import Floats
from nantonac.methods.base import MethodSettings
from nantonac.methods.bayes_mf import posterior
from nantonac.methods.bayes_mf.posterior import FactorPosterior

# The hyperprior, for ratings of variance 1. Its strength is in pseudo-rows.
HYPERPRIOR_STRENGTH = 50
CONSTANT_VARIANCE, BIAS_VARIANCE, INTERACTION_VARIANCE = 0.01, 0.15, 0.5
RIDGE_PENALTY = 1.0
# The pseudo-ratings that shrink a row's noise variance towards the pooled variance.
USER_NOISE_STRENGTH, ITEM_NOISE_STRENGTH = 20, 100
INITIAL_NOISE_VARIANCE, MIN_NOISE_VARIANCE = 0.65, 0.01
_TILE_COLUMNS = 128


class BayesMFSettings(MethodSettings):
    rank: int = Field(default=32, ge=1, le=100, description="Number of latent factors.")
    sweeps: int = Field(default=12, ge=1, le=500, description="Number of EM iterations.")
    patterns: int = Field(
        default=100, ge=0, le=500, description="Number of features that describe who rated what."
    )


@dataclass(frozen=True)
class FactorPrior:
    """x ~ N(intercept + features @ coefficients, covariance), where x has d = rank + 2 entries."""

    intercept: Floats  # (d,)
    coefficients: Floats  # (features, d)
    covariance: Floats  # (d, d)

    def compute_natural_means(self, features: Floats) -> Floats:
        """Return each row's prior mean times `precision`, in the dtype of `features`."""
        weights = np.vstack([self.intercept, self.coefficients]) @ self.precision
        intercept, coefficients = np.split(weights.astype(features.dtype), [1])
        natural_means = features @ coefficients
        natural_means += intercept
        return natural_means

    @property
    def precision(self) -> Floats:
        return np.linalg.inv(self.covariance)


class FactorEstimator:
    """The fitting state of the users or of the items. It uses float32, which halves the time."""

    def __init__(self, ratings: csr_array, features: Floats, rank: int, is_user: bool) -> None:
        # Column-major order halves the time of the product in `_update_prior`.
        self.features, self.is_user = features.astype(np.float32, order="F"), is_user
        self.blocks = _split_ratings(ratings.astype(np.float32), rank + 2)
        self.rating_counts = np.diff(ratings.indptr)
        self.is_observed = self.rating_counts > 0
        # The matrix of the prior's normal equations. The first regressor is the intercept.
        design = np.column_stack([np.ones(len(features)), self.features])[self.is_observed]
        penalty = np.diag([HYPERPRIOR_STRENGTH] + [RIDGE_PENALTY] * features.shape[1])
        self.normal_matrix = design.T @ design + penalty
        # A user's vector is near (1, bias, factors…), and an item's near (bias, 1, factors…).
        constant_index = 0 if is_user else 1
        variances = np.full(rank + 2, np.sqrt(INTERACTION_VARIANCE / rank))
        variances[:2] = BIAS_VARIANCE
        variances[constant_index] = CONSTANT_VARIANCE
        intercept = np.eye(rank + 2)[constant_index]
        coefficients = np.zeros((features.shape[1], rank + 2))
        self.hyperprior = self.prior = FactorPrior(intercept, coefficients, np.diag(variances))
        # Only the product of user and item noise is identifiable, so the items' is fixed at 1.
        self.pooled_variance = INITIAL_NOISE_VARIANCE if self.is_user else 1.0
        self.posterior = FactorPosterior.allocate(
            len(features), rank + 2, 1 / self.pooled_variance, np.float32
        )

    def initialize_posterior(self, implicit: Floats, rng: np.random.Generator) -> None:
        """Start near the leading `implicit` features, which is closer to the optimum than noise."""
        intercept, covariance = self.hyperprior.intercept, self.hyperprior.covariance
        draws = rng.standard_normal((len(implicit), len(intercept))) / 2
        draws[:, :2] = 0
        leading = implicit[:, : draws.shape[1] - 2]
        draws[:, 2 : 2 + leading.shape[1]] += leading / np.maximum(leading.std(axis=0), 0.01)
        self.posterior.mean[:] = intercept + draws * np.sqrt(covariance.diagonal())
        for block in posterior.iterate_blocks(*draws.shape):
            rows = self.posterior.select_rows(block)
            rows.second_moment[:] = posterior.pack_outer_products(rows.mean)

    def update_posterior(self, columns: FactorPosterior) -> None:
        """Run the E-step for all rows given `columns`, then the M-step for the prior and noise."""
        prior_precision = self.prior.precision.astype(np.float32)
        packed_precision = posterior.pack_symmetric(prior_precision)
        natural_means = self.prior.compute_natural_means(self.features)
        squared_error = np.empty(len(self.features))
        moment_sum = np.zeros(columns.second_moment.shape[1])
        for block, ratings in self.blocks:
            rows = self.posterior.select_rows(block)
            prior = natural_means[block], prior_precision
            rows.second_moment[:] = packed_precision
            posterior.add_rating_precisions(
                ratings, columns, rows.noise_precision, rows.second_moment
            )
            sums = posterior.RatingSums.from_ratings(ratings, columns)
            squared_error[block] = posterior.solve_moments(rows, sums, *prior)
            moment_sum += self.is_observed[block].astype(np.float32) @ rows.second_moment
        self._update_prior(posterior.unpack_symmetric(moment_sum))
        strength = USER_NOISE_STRENGTH if self.is_user else ITEM_NOISE_STRENGTH
        if self.is_user:
            total_error = squared_error.sum() + strength * INITIAL_NOISE_VARIANCE
            variance = total_error / (self.rating_counts.sum() + strength)
            self.pooled_variance = max(float(variance), MIN_NOISE_VARIANCE)
        self.posterior.noise_precision[:] = posterior.estimate_noise_precision(
            squared_error, self.rating_counts, self.pooled_variance, strength
        )

    def _update_prior(self, moment_sum: Floats) -> None:
        """Fit a ridge regression of x − the hyperprior's mean on the features, over observed rows.

        `moment_sum` is Σ E[xxᵀ] over those rows.
        """
        centre, observed_count = self.hyperprior.intercept, self.is_observed.sum()
        targets = self.posterior.mean - centre.astype(np.float32)
        targets[~self.is_observed] = 0
        target_sum = np.ones(len(targets), np.float32) @ targets
        moments = np.vstack([target_sum, self.features.T @ targets], dtype=float)
        weights = np.linalg.solve(self.normal_matrix, moments)
        shift = np.outer(centre, 2 * moments[0] + observed_count * centre)
        scatter = moment_sum - shift - weights.T @ moments
        scatter = (scatter + scatter.T) / 2 + HYPERPRIOR_STRENGTH * self.hyperprior.covariance
        covariance = scatter / (observed_count + HYPERPRIOR_STRENGTH)
        self.prior = FactorPrior(centre + weights[0], weights[1:], covariance)


def _split_ratings(ratings: csr_array, dimension: int) -> list[tuple[slice, coo_array]]:
    """Return blocks of rows, with their entries in an order that reuses the CPU cache."""
    row_count, column_count = ratings.shape
    if row_count > column_count:
        blocks = posterior.iterate_blocks(row_count, dimension)
        return [(block, ratings[block].tocoo()) for block in blocks]
    # The columns' moments are the larger array, so read them once, a tile at a time.
    entries = ratings.tocoo()
    order = np.argsort(entries.col // _TILE_COLUMNS, kind="stable")
    coordinates = entries.row[order], entries.col[order]
    return [(slice(None), coo_array((entries.data[order], coordinates), ratings.shape))]
