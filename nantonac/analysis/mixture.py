"""A finite mixture of Plackett–Luce models, fitted by L-BFGS to its penalized likelihood."""

from dataclasses import dataclass, replace

import numpy as np
from scipy.optimize import OptimizeResult, minimize

from nantonac.analysis.estimates import PRIOR_PRECISION
from nantonac.analysis.plackett_luce import Evaluation, OrderLikelihood
from nantonac.core.arrays import Floats, divide_or_zero, normalize_log_terms

# Of the normal prior on a component's deviation from the components' mean utility. Without it,
# a component overfits the items that few of its members compared.
_MAX_DEVIATION_PRECISION = 6.0
_INFORMATION_PER_ENTRY = 0.5  # A typical value, used only for scaling.
_TOLERANCE = 1e-4  # An iteration's gain in log-likelihood per respondent.
_START_COUNT, _START_ITERATIONS, _POWER_ITERATIONS = 4, 5, 8


@dataclass(frozen=True, eq=False)
class Mixture:
    shares: Floats
    utilities: Floats  # Components × items.
    deviation_precision: float = _MAX_DEVIATION_PRECISION
    objective: float = -np.inf  # The penalized log-likelihood of the data that it was fitted to.

    def evaluate(self, likelihood: OrderLikelihood) -> tuple[list[Evaluation], Floats]:
        """Return each component's evaluation, and log(share × likelihood) by respondent in rows."""
        evaluations = [likelihood.evaluate(utilities) for utilities in self.utilities]
        terms = np.array([evaluation.log_likelihoods for evaluation in evaluations])
        return evaluations, terms + np.log(self.shares)[:, None]


def create_uniform_mixture(item_count: int) -> Mixture:
    """Return the single component under which all orders are equally likely."""
    return Mixture(np.ones(1), np.zeros((1, item_count)))


def fit_mixture(
    likelihood: OrderLikelihood,
    initial: Mixture | None = None,
    weights: Floats | None = None,
    max_iterations: int = 40,
) -> Mixture:
    """Return the local maximum near `initial`, which by default has a single component."""
    initial = initial or create_uniform_mixture(likelihood.item_count)
    weights = np.ones(likelihood.respondent_count) if weights is None else weights
    component_count, total_weight = len(initial.shares), weights.sum()
    precision, (respondents, items) = initial.deviation_precision, likelihood.entries
    item_weights = np.bincount(items, weights[respondents], likelihood.item_count)
    information = np.outer(initial.shares, item_weights * _INFORMATION_PER_ENTRY)
    scale = np.append(initial.shares * total_weight + 1, information + precision) ** -0.5
    # L-BFGS takes a first step of length 1, which this factor makes about a Newton step.
    scale *= np.sqrt(len(scale))

    def to_mixture(parameters: Floats, objective: float = -np.inf) -> Mixture:
        logits, utilities = np.split(parameters * scale, [component_count])
        shares = normalize_log_terms(logits.clip(-100, 100))[1]
        return Mixture(shares, utilities.reshape(component_count, -1), precision, objective)

    def compute_loss(parameters: Floats) -> tuple[float, Floats]:
        mixture = to_mixture(parameters)
        evaluations, log_terms = mixture.evaluate(likelihood)
        log_likelihoods, memberships = normalize_log_terms(log_terms)
        memberships *= weights
        mean = mixture.utilities.mean(axis=0)
        prior_gradient = precision * (mixture.utilities - mean)
        prior_gradient += PRIOR_PRECISION * mean / component_count
        # The sum of log-shares is a Dirichlet prior of one respondent per component.
        objective = log_likelihoods @ weights + np.log(mixture.shares).sum()
        objective -= np.vdot(prior_gradient, mixture.utilities) / 2
        gradients = list(map(Evaluation.compute_gradient, evaluations, memberships, strict=True))
        sizes = memberships.sum(axis=1) + 1
        gradient = np.append(sizes - mixture.shares * sizes.sum(), gradients - prior_gradient)
        return -objective, -gradient * scale

    previous_loss = np.inf

    def stop_if_converged(intermediate_result: OptimizeResult) -> None:
        nonlocal previous_loss
        if previous_loss - intermediate_result.fun < _TOLERANCE * total_weight:
            raise StopIteration
        previous_loss = intermediate_result.fun

    result = minimize(
        compute_loss,
        np.append(np.log(initial.shares), initial.utilities) / scale,
        jac=True,
        method="L-BFGS-B",
        callback=stop_if_converged,
        options={"maxiter": max_iterations},
    )
    return to_mixture(result.x, -result.fun)


def refine_mixture(likelihood: OrderLikelihood, mixture: Mixture) -> Mixture:
    """Refit with the prior's variance estimated from the deviations. Sort by descending share."""
    for _ in range(2):
        variance = mixture.utilities[:, likelihood.item_mask].var(axis=0, ddof=1).mean()
        precision = 1 / max(float(variance), 1 / _MAX_DEVIATION_PRECISION)
        mixture = fit_mixture(likelihood, replace(mixture, deviation_precision=precision))
    order = np.argsort(-mixture.shares)
    return replace(mixture, shares=mixture.shares[order], utilities=mixture.utilities[order])


def add_component(
    likelihood: OrderLikelihood, mixture: Mixture, rng: np.random.Generator
) -> Mixture:
    """Fit one more component. Each start splits one in two, and the best start is continued."""
    evaluations, log_terms = mixture.evaluate(likelihood)
    memberships = normalize_log_terms(log_terms)[1]
    starts = []
    for index in np.arange(max(_START_COUNT, len(evaluations))) % len(evaluations):
        shares = np.append(mixture.shares, mixture.shares[index])
        shares[index] = shares[-1] = shares[index] / 2
        offset = _find_split_offset(evaluations[index], memberships[index], rng)
        utilities = np.vstack([mixture.utilities, mixture.utilities[index] + offset])
        utilities[index] -= offset
        starts.append(fit_mixture(likelihood, Mixture(shares, utilities), None, _START_ITERATIONS))
    return fit_mixture(likelihood, max(starts, key=lambda start: start.objective))


def _find_split_offset(evaluation: Evaluation, weights: Floats, rng: np.random.Generator) -> Floats:
    """Return the utilities' offset of one half of a component from the whole.

    The halves are separated along the first principal axis of the respondents' standardized
    gradients. The power iteration is short, so that starts differ where no axis dominates.
    """
    scores = evaluation.compute_scores()
    variances = weights @ scores**2 + _MAX_DEVIATION_PRECISION
    projections: Floats = rng.standard_normal(len(weights))
    for _ in range(_POWER_ITERATIONS):
        projections = scores @ ((weights * projections) @ scores / variances)
        projections = divide_or_zero(projections, np.abs(projections).max(keepdims=True))
    return np.asarray((weights * np.sign(projections)) @ scores / variances)
