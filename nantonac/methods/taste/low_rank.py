"""The taste model's M-step for μ and Σ = D + WWᵀ. Time is linear in the number of items.

W is (items, RANK + 1). Its last column is a multiple of μ, the loading on conformity with the
average taste. The other columns are estimated item by item, as μ is.
"""

import numpy as np

from nantonac.core.arrays import Floats, Ints
from nantonac.core.catalogue import Catalogue
from nantonac.methods.linear_algebra import LowRankMatrix
from nantonac.methods.taste import priors
from nantonac.methods.taste.priors import FeaturePrior, update_variances
from nantonac.methods.taste.propagation import LikelihoodDerivatives
lazy from nantonac.methods.taste.kernels import accumulate_low_rank

RANK = 12  # `kernels.LOADING_COUNT` − 1.
MAX_LABELS = 50  # Per block of item features.
FACTOR_VARIANCE_FRACTION = 0.03  # Of TASTE_VARIANCES: each factor's initial prior variances.
# All items are updated at once (Jacobi iteration), which overshoots without damping.
MEAN_STEP_SIZE, LOADING_STEP_SIZE, VARIANCE_STEP_SIZE = 0.8, 0.4, 0.4
MIN_FACTOR_INFORMATION = 0.03  # A factor near 0 has almost no curvature: its step is unbounded.
MAX_LOADING_STEP = 0.15
MAX_LOADING_NORM = 2.0  # Per item. The likelihood can keep increasing with an item's variance.


def _compute_newton_step(
    prior: FeaturePrior, values: Floats, gradient: Floats, curvature: Floats
) -> tuple[Floats, Floats]:
    """Return the step in the (items,) `values` and their posterior variances, and update `prior`.

    The curvature is diagonal. The prior's shared features are handled by the Woodbury identity.
    """
    features = prior.shared_features
    item_variance, feature_variance = np.split(prior.variances, [len(values)])
    damping = 1 / (1 + curvature * item_variance)
    item_precision, item_dual = damping * curvature, damping * (gradient + curvature * values)
    information = (features.T @ (features * item_precision[:, None])).toarray()
    feature_damping = np.linalg.inv(np.eye(len(feature_variance)) + information * feature_variance)
    feature_dual = feature_damping @ (features.T @ item_dual)
    feature_effect = features @ (feature_variance * feature_dual)
    item_dual -= item_precision * feature_effect
    prior.update_from_features(
        np.concatenate([item_dual, feature_dual]) ** 2,
        np.concatenate([item_precision, np.vecdot(feature_damping, information)]),
    )
    return feature_effect + item_variance * item_dual - values, item_variance * damping


class LowRankEstimator:
    def __init__(self, items: Catalogue, user_counts: Ints) -> None:
        features = priors.build_item_features(items, user_counts, MAX_LABELS)
        variances = [FACTOR_VARIANCE_FRACTION * variance for variance in priors.TASTE_VARIANCES]
        self.mean_prior, *self.factor_priors = (
            FeaturePrior(features, initial, priors.MEAN_STRENGTH, pooled=True)
            for initial in [priors.MEAN_VARIANCES, *[variances] * RANK]
        )
        self.mean: Floats = np.zeros(len(items))
        self.specific_variance: Floats = np.full(len(items), priors.TASTE_VARIANCES[0])  # D
        self.loadings: Floats = np.random.default_rng(0).normal(0, 0.1, (len(items), RANK))
        self._start_iteration()

    def _start_iteration(self) -> None:
        loadings = np.column_stack([self.loadings, np.sqrt(priors.CONFORMITY) * self.mean])
        self.covariance = LowRankMatrix(self.specific_variance, loadings, loadings)
        self.item_sums = np.zeros((len(self.mean), 3))  # The gradient in μ, its square, curvature.
        self.loading_gradient, self.information = np.zeros((2, *loadings.shape))
        self.answer_count = 0

    def accumulate_statistics(self, derivatives: LikelihoodDerivatives) -> None:
        curvature = derivatives.curvature
        self.answer_count += accumulate_low_rank(
            *derivatives.batch.terms,
            derivatives.gradient,
            (curvature.diagonal_term, curvature.left, curvature.right)
            if isinstance(curvature, LowRankMatrix)
            else (np.zeros((0, 0)), curvature, np.zeros((0, 0, 0))),
            np.ascontiguousarray(self.covariance.left),
            self.item_sums,
            self.loading_gradient,
            self.information,
        )

    def update_parameters(self, iteration: int) -> None:
        gradient, scatter, curvature = self.item_sums.T
        step, variance = _compute_newton_step(self.mean_prior, self.mean, gradient, curvature)
        self.mean, self.mean_variance = self.mean + MEAN_STEP_SIZE * step, variance
        if iteration:
            current, initial = self.specific_variance, priors.TASTE_VARIANCES[0]
            target = update_variances(current, scatter, curvature, initial, priors.TASTE_STRENGTH)
            self.specific_variance = current * (target / current) ** VARIANCE_STEP_SIZE
            self._update_loadings(curvature)
        self._start_iteration()

    def _update_loadings(self, curvature: Floats) -> None:
        """Rotate W to diagonalise the factor information, so that its columns decouple."""
        # Wᵀ · curvature · W, averaged over answers. It scales an item's curvature in W.
        mean_information = self.loadings.T @ self.information[:, :RANK] / max(self.answer_count, 1)
        information, rotation = np.linalg.eigh(mean_information)
        loadings, gradient = self.loadings @ rotation, self.loading_gradient[:, :RANK] @ rotation
        for k, prior in enumerate(self.factor_priors):
            factor_curvature = curvature * max(information[k], MIN_FACTOR_INFORMATION)
            step, _ = _compute_newton_step(prior, loadings[:, k], gradient[:, k], factor_curvature)
            loadings[:, k] += np.clip(LOADING_STEP_SIZE * step, -MAX_LOADING_STEP, MAX_LOADING_STEP)
        norms = np.linalg.norm(loadings, axis=1, keepdims=True)
        self.loadings = loadings / np.maximum(norms / MAX_LOADING_NORM, 1)

    def compute_predictive_covariance(self) -> LowRankMatrix:
        """Return a new user's covariance: Σ plus the posterior variance of μ."""
        loadings = self.covariance.left
        return LowRankMatrix(self.specific_variance + self.mean_variance, loadings, loadings)
