"""EASE (Steck 2019) on implicit feedback, alone and weighted by bayes-mf's predicted rating."""

from dataclasses import dataclass
from typing import Annotated, Any, ClassVar

import numpy as np
from pydantic import Field
from scipy import linalg
from scipy.sparse import csr_array
from scipy.special import ndtr

from nantonac.core.arrays import Floats, Ints
from nantonac.core.errors import MethodNotApplicableError
from nantonac.core.preferences import Preferences
from nantonac.core.translation import N_, _
from nantonac.methods.base import (
    InputType,
    Method,
    MethodSettings,
    Prediction,
    ScoreContribution,
    validate_memory_estimate,
)
from nantonac.methods.bayes_mf import BayesMFMethod
from nantonac.methods.bayes_mf.fitting import BayesMFSettings
from nantonac.methods.bayes_mf.model import BayesMFModel

# The candidates for λ, as multiples of the mean number of users per item in the validation problem.
_LAMBDA_FACTORS = 2.0 ** np.arange(-3, 8)
_VALIDATION_ITEMS, _VALIDATION_USERS, _VALIDATION_FRACTION = 1200, 1500, 0.2
_MAX_FLOAT32_CONDITION = 1e4

_Damping = Annotated[
    float, Field(ge=0, le=1, description="A user with n items has weight n^−damping in the loss.")
]


class EASESettings(MethodSettings):
    lambda_: float | None = Field(
        default=None,
        ge=0.01,
        le=1e9,
        alias="lambda",
        description="The ridge penalty λ; by default chosen on a validation split.",
    )
    max_items: int = Field(
        default=6000, ge=2, le=20_000, description="Number of most-rated items that get weights."
    )
    damping: _Damping = 0.0


class EASEBayesSettings(EASESettings, BayesMFSettings):
    damping: _Damping = 0.5
    min_rating: float | None = Field(
        default=None,
        ge=-1e9,
        le=1e9,
        description="The lowest relevant rating; by default the top quarter of the scale.",
    )


@dataclass(frozen=True, eq=False)
class EASEModel:
    items: Ints  # (n,): the modelled items, ascending. Every other item scores 0.
    weights: Floats  # (n, n): B, from a user's item (row) to a scored item (column).
    support: Ints
    lambda_: float

    def predict(self, queries: Preferences, items: Ints) -> Prediction:
        # By column, the product reads each row of the weights once, which halves the time.
        indicators = _build_indicator_matrix(queries).tocsc()[:, self.items]
        columns = np.searchsorted(self.items, items).clip(max=len(self.items) - 1)
        if 2 * len(items) < len(self.items):
            product = indicators @ self.weights.take(columns, axis=1)
        else:  # Copying most of the weights would cost more than the unused columns.
            product = (indicators @ self.weights).take(columns, axis=1)
        product[:, self.items[columns] != items] = 0
        return Prediction(product, np.broadcast_to(self.support[items], product.shape))

    def explain(self, query: Preferences, item: int) -> list[ScoreContribution]:
        amounts = np.zeros(len(self.support))
        amounts[self.items] = self.weights[:, self.items == item].sum(axis=1)
        return [
            ScoreContribution(_("Before any of your choices"), 0.0),
            *(
                ScoreContribution(
                    _("Your choice of {name}", name=query.items[j].name), amounts[j], j
                )
                for j in query.interactions.item.tolist()
            ),
        ]


@dataclass(frozen=True, eq=False)
class EASEBayesModel:
    ease: EASEModel
    rating_model: BayesMFModel
    min_rating: float
    cut_point: float  # A latent rating above this is observed as `min_rating` or more.

    def predict(self, queries: Preferences, items: Ints) -> Prediction:
        prediction = self.ease.predict(queries, items)
        score = np.maximum(prediction.score, 0) * self._compute_relevance(queries, items)
        return Prediction(score, prediction.support)

    def explain(self, query: Preferences, item: int) -> list[ScoreContribution]:
        contributions = self.ease.explain(query, item)
        total = sum(contribution.amount for contribution in contributions)
        if total < 0:
            return [
                *contributions,
                ScoreContribution(_("Keeping the score from going below 0"), -total),
            ]
        probability = self._compute_relevance(query, np.array([item])).item()
        label = _(
            "The {chance:.0%} chance that you rate it below {rating:g}",
            chance=1 - probability,
            rating=self.min_rating,
        )
        return [*contributions, ScoreContribution(label, total * (probability - 1))]

    def _compute_relevance(self, queries: Preferences, items: Ints) -> Floats:
        """Return Pr[rating ≥ `min_rating`], with Gaussian noise around the predicted rating."""
        model = self.rating_model
        noise_sd = model.rating_sd * np.sqrt(model.pooled_variance)
        return np.asarray(ndtr((model.predict(queries, items).score - self.cut_point) / noise_sd))


def fit_ease(training_data: Preferences, settings: EASESettings, seed: int) -> EASEModel:
    matrix = _build_indicator_matrix(training_data)
    support = np.bincount(matrix.indices, minlength=matrix.shape[1])
    item_count = min(settings.max_items, int(np.count_nonzero(support)))
    validate_memory_estimate("EASE", 24 * item_count**2 + 40 * matrix.nnz)
    by_support = np.argsort(-support, kind="stable")[:item_count]
    lambda_ = settings.lambda_ or select_lambda(
        matrix[:, by_support[:_VALIDATION_ITEMS]], settings.damping, seed
    )
    items = np.sort(by_support)
    weights = solve_weights(_compute_gram(matrix[:, items], settings.damping), lambda_)
    return EASEModel(items, weights, support, lambda_)


def solve_weights(gram: Floats, lambda_: float) -> Floats:
    """Return the B with a zero diagonal that minimises ‖X − XB‖² + λ‖B‖², given `gram` = XᵀX."""
    is_well_conditioned = gram.trace() < _MAX_FLOAT32_CONDITION * lambda_
    regularized: Any = gram.astype(np.float32 if is_well_conditioned else np.float64)
    regularized[np.diag_indices_from(gram)] += lambda_
    inverse = linalg.inv(regularized, overwrite_a=True, check_finite=False, assume_a="pos")
    inverse /= -inverse.diagonal()
    np.fill_diagonal(inverse, 0)
    return np.ascontiguousarray(inverse, dtype=np.float32)


def select_lambda(matrix: csr_array, damping: float, seed: int) -> float:
    """Return the λ with the best nDCG on a held-out fifth of the entries of `matrix`."""
    rng, training, held_out = np.random.default_rng(seed), matrix.copy(), matrix.copy()
    training.data[rng.random(matrix.nnz) < _VALIDATION_FRACTION] = 0
    held_out.data -= training.data
    candidates = _LAMBDA_FACTORS * matrix.nnz / matrix.shape[1]
    users = np.flatnonzero(training.sum(axis=1) * held_out.sum(axis=1))
    users = rng.permutation(users)[:_VALIDATION_USERS]
    training.eliminate_zeros()
    gram = _compute_gram(training, damping)
    queries, targets = training[users], held_out[users].toarray()
    discounts = 1 / np.log2(np.arange(matrix.shape[1]) + 2)
    ideal = discounts.cumsum()[targets.sum(axis=1).astype(int) - 1]

    def compute_total_ndcg(lambda_: float) -> float:
        """Use no cutoff, which has the least sampling noise."""
        score = queries @ solve_weights(gram, lambda_)
        score[queries.nonzero()] = -np.inf
        hits = np.take_along_axis(targets, np.argsort(-score, axis=1), axis=1)
        return float((hits @ discounts / ideal).sum())

    # Without validation users every candidate ties, and the one nearest the middle is selected.
    middle_first = np.argsort(np.abs(np.arange(len(candidates)) - len(candidates) // 2))
    return float(max(candidates[middle_first], key=compute_total_ndcg))


def _compute_gram(matrix: csr_array, damping: float) -> Floats:
    """Return XᵀWX, where the user weights W are scaled to preserve the trace."""
    lengths = np.diff(matrix.indptr)
    weights = np.repeat(lengths, lengths) ** -float(damping)
    weights = (weights * len(weights) / max(weights.sum(), 1e-9)).astype(np.float32)
    weighted = csr_array((weights, matrix.indices, matrix.indptr), matrix.shape)
    return np.asarray((matrix.T.tocsr() @ weighted).toarray())


def _build_indicator_matrix(data: Preferences) -> csr_array:
    rows = data.interactions
    structure = rows.item.astype(np.int32), rows.starts.astype(np.int32)
    ones = np.ones(len(rows.item), dtype=np.float32)
    return csr_array((ones, *structure), (data.user_count, len(data.items)))


class EASEMethod(Method[EASESettings]):
    id = "ease"
    name = N_("Chosen together")
    term = "EASE"
    summary = N_("Lists what people choose along with your choices, whether or not they liked it.")
    input_type: ClassVar[InputType] = "either"
    colour = "#5b8fd6"
    settings_class = EASESettings

    def fit_model(self, training_data: Preferences, seed: int) -> EASEModel:
        return fit_ease(training_data, self.settings, seed)


class EASEBayesMethod(Method[EASEBayesSettings]):
    id = "ease-bayes"
    name = N_("Chosen together, and liked")
    term = "EASE × bayes-mf"
    summary = N_("Lists what people choose along with your choices, if you are likely to enjoy it.")
    input_type = "ratings"
    colour = "#2f7d5b"
    settings_class = EASEBayesSettings

    def fit_model(self, training_data: Preferences, seed: int) -> EASEBayesModel:
        if training_data.is_implicit:
            raise MethodNotApplicableError(
                f"{self.id} learns from ratings, and this data has only interactions. Use ease."
            )
        min_rating = self.settings.min_rating
        if min_rating is None:
            min_rating = training_data.min_relevant_rating
        levels = np.unique(training_data.ratings.value)
        index = int(np.searchsorted(levels, min_rating))
        adjacent = levels[index - 1 : index + 1] if 0 < index < len(levels) else [min_rating]
        bayes_mf = BayesMFMethod()
        bayes_mf.settings = self.settings
        return EASEBayesModel(
            fit_ease(training_data, self.settings, seed),
            bayes_mf.fit_model(training_data, seed),
            min_rating=float(adjacent[-1]),
            cut_point=float(np.mean(adjacent)),
        )


EASE = EASEMethod()
EASE_BAYES = EASEBayesMethod()
