"""The taste model: a Thurstone model with correlated utilities, u ~ N(μ, Σ) for each user."""

from collections.abc import Iterable, Iterator
from dataclasses import dataclass, replace
from weakref import WeakKeyDictionary

import numpy as np
from scipy.sparse import csr_array
from scipy.special import ndtr

from nantonac.core.arrays import Floats, Ints
from nantonac.core.preferences import Preferences
from nantonac.core.sparse_rows import SparseRows
from nantonac.core.translation import _
from nantonac.methods.base import InputType, Prediction, ScoreContribution
from nantonac.methods.linear_algebra import (
    MIN_COMPILED_ROWS,
    LowRankMatrix,
    Matrix,
    multiply_sparse,
)
from nantonac.methods.taste.axes import PrincipalAxes
from nantonac.methods.taste.constraints import (
    ConstraintBatch,
    build_constraints,
    merge_small_batches,
    select_rating_levels,
)
from nantonac.methods.taste.fitting import TasteSettings, fit_population
from nantonac.methods.taste.propagation import EPState, LikelihoodDerivatives, Population

PREDICTION_SWEEPS = 6

# Pages make several calls for one query. An entry is freed with its query or its model.
type _DerivativesByModel = WeakKeyDictionary[TasteModel, list[LikelihoodDerivatives]]
_QUERY_CACHE: WeakKeyDictionary[Preferences, _DerivativesByModel] = WeakKeyDictionary()


@dataclass(frozen=True)
class PosteriorCovariance:
    """One user's Σ − Σ · curvature · Σ. Only the indexed entries are computed."""

    prior: Matrix
    derivatives: LikelihoodDerivatives

    def __getitem__(self, indices: tuple[Ints, ...]) -> Floats:
        requested = np.union1d(*indices)
        batch = self.derivatives.batch
        plus, minus = self.prior[batch.plus.T, requested], self.prior[batch.minus.T, requested]
        cross_covariance = plus - batch.is_order.T * minus  # (S, requested)
        reduction = cross_covariance.T @ (self.derivatives.curvature @ cross_covariance[None])[0]
        row, column = (np.searchsorted(requested, index) for index in indices)
        return np.asarray(self.prior[indices] - reduction[row, column])


@dataclass(frozen=True)
class UserPosterior:
    """The Gaussian posterior over one user's utilities."""

    mean: Floats  # (items,)
    covariance: Matrix | PosteriorCovariance  # Indexed by two arrays of items.
    order_noise: float  # The variance that an order adds to each utility.

    def compute_preference_probability(self, first: Ints, second: Ints) -> Floats:
        """Return Pr[the user orders `first` before `second`]. The item arrays broadcast."""
        difference = self.mean[first] - self.mean[second]
        return np.asarray(ndtr(difference / self.compute_difference_sd(first, second)))

    def compute_difference_sd(self, first: Ints, second: Ints) -> Floats:
        variances = (
            self.covariance[first, first] + self.covariance[second, second] + 2 * self.order_noise
        )
        return np.asarray(np.sqrt(variances - 2 * self.covariance[first, second]))


class TasteModel:
    def __init__(
        self, training_data: Preferences, settings: TasteSettings, input_type: InputType
    ) -> None:
        self.input_type = input_type
        training_data = self._select_input(training_data)
        self.levels = select_rating_levels(training_data.ratings.value)
        self.population: Population = fit_population(training_data, self.levels, settings)
        self.support = training_data.item_user_counts
        observed_items = np.flatnonzero(self.support)
        self.axes = PrincipalAxes.from_covariance(self.population.covariance, observed_items)

    def predict(self, queries: Preferences, items: Ints) -> Prediction:
        score = self._compute_posterior_means(queries, items)
        if not np.isfinite(score).all():
            raise FloatingPointError("The taste model computed a NaN or infinite score.")
        return Prediction(score, np.tile(self.support[items], (queries.user_count, 1)))

    def explain(self, query: Preferences, item: int) -> list[ScoreContribution]:
        gradient, amounts = self._build_gradient_matrix(query), np.zeros(len(self.support))
        covariance = self.population.covariance[gradient.indices, np.array(item)]
        amounts[gradient.indices] = gradient.data * covariance
        return [
            ScoreContribution(_("What people think of it on average"), self.population.mean[item]),
            *(
                ScoreContribution(
                    _("Your answer on {name}", name=query.items[j].name), amounts[j], j
                )
                for j in self._select_input(query).answered.item.tolist()
            ),
        ]

    def compute_coordinates(self, queries: Preferences) -> Floats:
        """Return (users, 2) coordinates on `axes`, in population standard deviations."""
        return np.asarray(self._build_gradient_matrix(queries) @ self.axes.projection)

    def infer_posterior(self, query: Preferences) -> UserPosterior:
        mean = self._compute_posterior_means(query, np.arange(len(self.support)))[0]
        prior, batches = self.population.covariance, list(self._get_derivatives(query))
        covariance = PosteriorCovariance(prior, batches[0]) if batches else prior
        return UserPosterior(mean, covariance, self.population.order_noise)

    def _compute_posterior_means(self, queries: Preferences, items: Ints) -> Floats:
        """Return μ + Σg for each user's gradient g, as (users, len(items))."""
        gradients, population = self._build_gradient_matrix(queries), self.population
        return population.mean[items] + multiply_sparse(gradients, population.covariance, items)

    def _build_gradient_matrix(self, queries: Preferences) -> csr_array:
        """Return the (users, items) log-likelihood gradients, which are 0 at unanswered items."""
        entries = [np.zeros((3, 0))]
        for derivatives in self._get_derivatives(queries):
            batch, gradient = derivatives.batch, derivatives.gradient
            users = batch.users.repeat(gradient.shape[1]).reshape(gradient.shape)
            entries.append(np.reshape([gradient, users, batch.plus], (3, -1)))
            entries.append(np.array([-gradient, users, batch.minus])[:, batch.is_order])
        gradient, *indices = np.concatenate(entries, axis=1)
        user, item = np.array(indices, dtype=np.intp)
        return csr_array((gradient, (user, item)), shape=(queries.user_count, len(self.support)))

    def _get_derivatives(self, queries: Preferences) -> Iterable[LikelihoodDerivatives]:
        """Return the batches of users who have constraints. A single user's result is cached."""
        if queries.user_count > 1:
            return self._run_ep(queries)
        by_model = _QUERY_CACHE.setdefault(queries, WeakKeyDictionary())
        if self not in by_model:
            by_model[self] = list(self._run_ep(queries))
        return by_model[self]

    def _run_ep(self, queries: Preferences) -> Iterator[LikelihoodDerivatives]:
        queries = self._select_input(queries)
        if not len(self.levels):
            queries = _drop_ratings(queries)
        is_low_rank = isinstance(self.population.covariance, LowRankMatrix)
        batches: Iterable[ConstraintBatch] = build_constraints(queries, self.levels, is_low_rank)
        if queries.user_count < MIN_COMPILED_ROWS:
            batches = merge_small_batches(list(batches))
        for batch in batches:
            yield EPState(batch).run_sweeps(self.population, PREDICTION_SWEEPS)

    def _select_input(self, data: Preferences) -> Preferences:
        if self.input_type == "ratings":
            no_orders = SparseRows.from_mappings([])
            return replace(data, orders=no_orders, order_user_index=data.order_user_index[:0])
        return _drop_ratings(data) if self.input_type == "orders" else data


def _drop_ratings(data: Preferences) -> Preferences:
    return replace(data, ratings=data.ratings.filter_entries(np.zeros(len(data.ratings.row), bool)))
