"""The taste model's M-step for μ and a dense Σ. Time is cubic in the number of items."""

import numpy as np

from nantonac.core.arrays import Floats, Ints
from nantonac.core.catalogue import Catalogue
from nantonac.methods.taste import priors
from nantonac.methods.taste.priors import FeaturePrior
from nantonac.methods.taste.propagation import LikelihoodDerivatives
lazy from nantonac.methods.taste.kernels import accumulate_dense


class FullRankEstimator:
    def __init__(
        self, items: Catalogue, user_counts: Ints, prior_strength: float, warmup_iterations: int
    ) -> None:
        features = priors.build_item_features(items, user_counts)
        self.mean_prior = FeaturePrior(
            features, priors.MEAN_VARIANCES, priors.MEAN_STRENGTH, pooled=True
        )
        self.covariance_prior = FeaturePrior(
            features, priors.TASTE_VARIANCES, priors.TASTE_STRENGTH, pooled=False
        )
        self.prior_strength, self.warmup_iterations = prior_strength, warmup_iterations
        self.mean: Floats = np.zeros(len(items))
        self.covariance = self.shrinkage_target = self.covariance_prior.matrix
        self._reset_statistics()

    def _reset_statistics(self) -> None:
        """Zero the sums over users of the log-likelihood derivatives with respect to μ."""
        self.gradient = np.zeros(len(self.mean))  # (items,)
        self.half_sums = np.zeros((*self.covariance.shape, 2))

    def accumulate_statistics(self, derivatives: LikelihoodDerivatives) -> None:
        terms = *derivatives.batch.terms, derivatives.gradient, derivatives.curvature
        accumulate_dense(*terms, self.gradient, self.half_sums)

    def update_parameters(self, iteration: int) -> None:
        """During warm-up, Σ equals its prior, whose variances are learnt. Then Σ takes EM steps."""
        # The scatter sums gradient · gradientᵀ. It equals the curvature when Σ fits the data.
        self.curvature, self.scatter = (half + half.T for half in self.half_sums.T)
        self._update_mean()
        if iteration < self.warmup_iterations:
            if iteration:
                self.covariance_prior.update_from_matrices(self.scatter, self.curvature)
            conformity = priors.CONFORMITY * np.outer(self.mean, self.mean)
            self.covariance = self.shrinkage_target = self.covariance_prior.matrix + conformity
        else:
            self._update_covariance()
        self._reset_statistics()

    def compute_predictive_covariance(self) -> Floats:
        """Return a new user's covariance: Σ plus the posterior covariance of μ."""
        return self.covariance + self.mean_covariance

    def _update_mean(self) -> None:
        """Take a Newton step under the prior N(0, C): μ ← C (I + HC)⁻¹ (g + Hμ), H = curvature."""
        prior_covariance, curvature = self.mean_prior.matrix, self.curvature
        damping = np.linalg.inv(np.eye(len(self.mean)) + curvature @ prior_covariance)
        dual = damping @ (self.gradient + curvature @ self.mean)
        self.mean_prior.update_from_matrices(np.outer(dual, dual), damping @ curvature)
        self.mean = prior_covariance @ dual
        self.mean_covariance = _symmetrize_matrix(prior_covariance @ damping)

    def _update_covariance(self) -> None:
        """Take the longest EM step towards the posterior mode that keeps Σ positive definite.

        Plain EM divides by the user count, and converges slowly when users answer few items each.
        """
        covariance, strength = self.covariance, self.prior_strength
        information = self.curvature @ covariance
        eigenvector = np.random.default_rng(0).standard_normal(len(covariance))
        for _ in range(20):  # Power iteration.
            eigenvector = information @ eigenvector
            max_eigenvalue = float(np.linalg.norm(eigenvector))
            eigenvector /= max(max_eigenvalue, 1e-12)
        step = covariance @ (self.scatter @ covariance - information)
        step += strength * (self.shrinkage_target - covariance)
        self.covariance = _symmetrize_matrix(covariance + step / (strength + 1.1 * max_eigenvalue))


def _symmetrize_matrix(matrix: Floats) -> Floats:
    """Remove asymmetric rounding error, which otherwise grows across iterations into NaN."""
    return (matrix + matrix.T) / 2
