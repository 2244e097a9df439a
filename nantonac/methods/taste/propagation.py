"""Expectation propagation (EP) for the utilities of a batch of users.

Each constraint truncates one Gaussian variable to an interval. EP approximates it with a Gaussian
site, and updates all sites in parallel by matching the moments of the truncated cavity.
"""

from dataclasses import dataclass

import numpy as np
from scipy.special import erfcx

from nantonac.core.arrays import Floats
from nantonac.methods import linear_algebra
from nantonac.methods.linear_algebra import LowRankMatrix, Matrix, get_diagonal
from nantonac.methods.taste.constraints import ConstraintBatch
lazy from nantonac.methods.taste import kernels

_UNBOUNDED = 1e3  # A finite substitute for ∞, because ∞ × 0 is NaN.
_MIN_LOG_DENSITY_RATIO = -100  # Below this, the far bound of an interval has no effect.
_MIN_MILLS_ARGUMENT = -30  # Below this, the near bound has none, and Mills' ratio can overflow.

# Each constraint's lower and upper bound. None if all are an order's [0, ∞).
type Bounds = tuple[Floats, Floats] | None


@dataclass(frozen=True)
class Population:
    """The prior u ~ N(mean, covariance), and the parameters of the response model."""

    mean: Floats  # (items,)
    covariance: Matrix  # (items, items)
    order_noise: float  # A variance, as is `rating_noise`.
    rating_noise: float
    offset_variance: float  # The variance of the offset that a user adds to all their ratings.
    thresholds: Floats  # (levels − 1,): the cut points between rating levels.


@dataclass(frozen=True)
class LikelihoodDerivatives:
    """Derivatives of each user's log marginal likelihood in their constraints' prior means."""

    batch: ConstraintBatch
    gradient: Floats  # (users, S)
    curvature: Matrix  # (users, S, S): the negative Hessian.
    noise_statistics: Floats  # (2, 2) sums: (squared gradient, curvature) × (rating noise, offset).


class EPState:
    """One batch's cavity distributions, which warm-start the next EM iteration."""

    def __init__(self, batch: ConstraintBatch) -> None:
        self.batch = batch
        self.cavity: tuple[Floats, Floats] | None = None  # Mean and variance, each (users, S).

    def run_sweeps(self, population: Population, sweep_count: int) -> LikelihoodDerivatives:
        batch = self.batch
        mean, is_rating = batch.project_values(population.mean), ~batch.is_order
        covariance = _compute_constraint_covariance(batch, population)
        noise = population.rating_noise * is_rating
        bounds = _get_bounds(batch, population.thresholds)

        for sweep in range(1, sweep_count + 1):
            cavity_mean, cavity_variance = self.cavity or (mean, get_diagonal(covariance) + noise)
            site_mean, site_variance = _match_moments(cavity_mean, cavity_variance, bounds)
            # Derivatives in the S constraints' prior means, with the sites as noisy observations.
            gradient, curvature = linear_algebra.solve_plus_diagonal(
                covariance,
                noise + site_variance,
                site_mean - mean,
                overwrite_stack=sweep == sweep_count,
            )
            # A cavity is one constraint's leave-one-out distribution, given all the other sites.
            precision = get_diagonal(curvature)
            self.cavity = site_mean - gradient / precision, 1 / precision - site_variance

        statistics = np.zeros((2, 2))
        if is_rating.any():
            rating_gradient = gradient * is_rating
            offset_curvature = (curvature @ (1.0 * is_rating[:, :, None]))[:, :, 0]
            statistics[0] = (rating_gradient**2).sum(), (rating_gradient.sum(axis=1) ** 2).sum()
            statistics[1] = (precision * is_rating).sum(), (offset_curvature * is_rating).sum()
        return LikelihoodDerivatives(batch, gradient, curvature, statistics)


def _compute_constraint_covariance(batch: ConstraintBatch, population: Population) -> Matrix:
    """Return the constraints' (users, S, S) prior covariance, excluding rating noise."""
    prior, is_order = population.covariance, batch.is_order
    offset_sd = np.sqrt(population.offset_variance) * ~is_order[:, :, None]
    if batch.noise_covariance is None:  # The offset is one more factor, with constant loadings.
        assert isinstance(prior, LowRankMatrix)
        loadings = np.concatenate([prior.left.take(batch.plus, axis=0), offset_sd], axis=2)
        return LowRankMatrix(prior.diagonal_term.take(batch.plus), loadings, loadings)
    covariance = population.order_noise * batch.noise_covariance
    if not is_order.all():
        covariance += offset_sd * offset_sd.mT
    if len(covariance) < linear_algebra.MIN_COMPILED_ROWS:  # DΣDᵀ without loading numba.
        for user, (plus, minus, weight) in enumerate(zip(*batch.terms, strict=True)):
            items, (plus, minus) = np.unique([plus, minus], return_inverse=True)
            block = linear_algebra.gather_submatrix(prior, items)
            rows = block[plus] - weight[:, None] * block[minus]
            covariance[user] += rows.take(plus, axis=1) - weight * rows.take(minus, axis=1)
    elif isinstance(prior, LowRankMatrix):
        loadings = np.ascontiguousarray(prior.left)
        kernels.project_low_rank(*batch.terms, prior.diagonal_term, loadings, covariance)
    else:
        kernels.project_dense(*batch.terms, prior, covariance)
    return covariance


def _get_bounds(batch: ConstraintBatch, thresholds: Floats) -> Bounds:
    if batch.is_order.all():
        return None
    # ORDER_LEVEL is −1, so it indexes the last bound of each kind.
    lower = np.concatenate([[-_UNBOUNDED], thresholds, [0]])
    upper = np.concatenate([thresholds, [_UNBOUNDED, _UNBOUNDED]])
    return lower.take(batch.level), upper.take(batch.level)


def _match_moments(mean: Floats, variance: Floats, bounds: Bounds) -> tuple[Floats, Floats]:
    """Return the site mean and variance equivalent to truncating the cavity to `bounds`."""
    sd = np.sqrt(variance)
    # The standard normal, truncated to [a, b], has mean `shift` and variance 1 − `shrinkage`.
    if bounds is None:
        a = -mean / sd
        shift = 1 / _compute_mills_ratio(a)
        shrinkage = shift * (shift - a)
    else:
        a, b = ((bound - mean) / sd for bound in bounds)
        # Reflect the interval so that |a| ≤ b. Then φ(b) / φ(a) cannot overflow.
        sd, a, b = np.copysign(sd, a + b), np.maximum(a, -b), np.maximum(b, -a)
        density_ratio = np.exp(np.maximum(0.5 * (a * a - b * b), _MIN_LOG_DENSITY_RATIO))
        density_a = 1 / (_compute_mills_ratio(a) - density_ratio * _compute_mills_ratio(b))
        density_b = density_a * density_ratio
        shift = density_a - density_b
        shrinkage = shift**2 - a * density_a + b * density_b
    shrinkage = shrinkage.clip(1e-6, 1 - 1e-6)
    return mean + sd * shift / shrinkage, variance * (1 - shrinkage) / shrinkage


def _compute_mills_ratio(x: Floats) -> Floats:
    """Return (1 − Φ(x)) / φ(x), which stays accurate in the upper tail."""
    return np.asarray(np.sqrt(np.pi / 2) * erfcx(np.maximum(x, _MIN_MILLS_ARGUMENT) * np.sqrt(0.5)))
