"""The rating methods of Zhang, Zhang and Guo 2007. The weight formulas are in `knn/weights.py`."""

from dataclasses import dataclass, replace
from typing import Annotated

import numpy as np
import pandas as pd
from pydantic import Field

from nantonac.core.errors import NantonacError
from nantonac.core.preferences import Preferences
from nantonac.core.translation import N_
from nantonac.methods.base import Method
from nantonac.methods.knn.model import KNNMethod, KNNModel
from nantonac.methods.knn.voting import NeighbourSettings, VotingRule, get_cosine
from nantonac.methods.knn.weights import (
    CaseAmplification,
    ExponentialWeighting,
    FactorWeights,
    compute_optimal_lambda,
    compute_significance_weights,
    estimate_representative_alpha,
)

FACTORS = ("average", "variance", "overlap")
_MEAN_CENTRED_RULE = VotingRule(uses_shared_mean=False)  # Zhang 2007, equation 4.
_Z_SCORE_RULE = VotingRule(uses_shared_mean=False, spread="sd")  # Zhang 2007, equation 7.

_ExponentScale = Annotated[float, Field(ge=0.01, le=10, description="n in equation 8.")]


class AmplificationSettings(NeighbourSettings):
    exponent: float = Field(default=1.5, ge=1, le=10, description="ρ in equation 5.")


class FactorSettings(NeighbourSettings):
    n: _ExponentScale = 1.0
    lambda_: float | None = Field(
        default=None, ge=0.01, le=1, alias="lambda", description="λ; by default from equation 10."
    )


class AverageFactorSettings(FactorSettings):
    n: _ExponentScale = 1.4


class VarianceFactorSettings(FactorSettings):
    n: _ExponentScale = 0.9


class OverlapFactorSettings(FactorSettings):
    n: _ExponentScale = 0.6


class AllFactorsSettings(FactorSettings):
    n: _ExponentScale = 2.3
    average: float = Field(default=0.89, ge=0, le=100, description="Weight in α; overlap has 1.")
    variance: float = Field(default=0.67, ge=0, le=100, description="Weight in α; overlap has 1.")


class PearsonMethod(KNNMethod):
    id = "pearson"
    name = N_("Rate-alikes")
    term = "Pearson"
    summary = N_(
        "Asks people who rate like you how far above or below their own average they put it."
    )
    colour = "#b5713f"
    is_variant = True
    rule = _MEAN_CENTRED_RULE


class CaseAmplificationMethod(KNNMethod[AmplificationSettings]):
    id = "case-amp"
    name = N_("Rate-alikes, closest first")
    term = "case amplification"
    summary = N_("Gives the people who agree with you most an even greater say.")
    colour = "#cf8552"
    is_variant = True
    settings_class = AmplificationSettings
    rule = _MEAN_CENTRED_RULE

    def build_rule(self, training_data: Preferences) -> VotingRule:
        weighting = CaseAmplification(self.settings.exponent)
        return replace(super().build_rule(training_data), compute_weights=weighting)


class SignificanceMethod(KNNMethod):
    id = "significance"
    name = N_("Rate-alikes, well tested")
    term = "significance weighting"
    summary = N_("Trusts people less when you have rated only a few of the same things.")
    colour = "#96683a"
    is_variant = True
    rule = replace(_MEAN_CENTRED_RULE, compute_weights=compute_significance_weights)


class ZScoreMethod(KNNMethod):
    id = "z-score"
    name = N_("Rate-alikes, on your scale")
    term = "z-score"
    summary = N_("Allows for some people using the whole scale and others only its middle.")
    colour = "#a98a5c"
    is_variant = True
    rule = _Z_SCORE_RULE


class FactorMethod[SettingsT: FactorSettings = FactorSettings](KNNMethod[SettingsT]):
    """The base of the factor-based methods (Zhang 2007, equation 8)."""

    rule = _MEAN_CENTRED_RULE
    factors: FactorWeights

    def get_factors(self) -> FactorWeights:
        return self.factors

    def build_rule(self, training_data: Preferences) -> VotingRule:
        factors = replace(self.get_factors(), shift=_get_scale_shift(training_data))
        lambda_ = self.settings.lambda_ or compute_optimal_lambda(
            estimate_representative_alpha(training_data, factors)
        )
        weighting = ExponentialWeighting(factors, self.settings.n, lambda_)
        return replace(super().build_rule(training_data), compute_weights=weighting)


class AverageFactorMethod(FactorMethod):
    id = "factor-average"
    name = N_("Equally generous raters")
    term = "average factor"
    summary = N_("Listens most to people who rate like you and are as generous.")
    colour = "#a8922a"
    is_variant = True
    settings_class = AverageFactorSettings
    factors = FactorWeights(average=1)


class AverageFactorZScoreMethod(AverageFactorMethod):
    id = "factor-average-z"
    name = N_("Equally generous raters, on your scale")
    term = "average factor with z-score"
    summary = N_(
        "Listens most to people who rate like you and are as generous, and rescales their ratings."
    )
    colour = "#857417"
    rule = _Z_SCORE_RULE


class VarianceFactorMethod(FactorMethod):
    id = "factor-variance"
    name = N_("Equally bold raters")
    term = "variance factor"
    summary = N_("Listens most to people who rate like you and vary as much.")
    colour = "#a97fd6"
    is_variant = True
    settings_class = VarianceFactorSettings
    factors = FactorWeights(variance=1)


class VarianceFactorZScoreMethod(VarianceFactorMethod):
    id = "factor-variance-z"
    name = N_("Equally bold raters, on your scale")
    term = "variance factor with z-score"
    summary = N_(
        "Listens most to people who rate like you and vary as much, and rescales their ratings."
    )
    colour = "#8c5cc4"
    rule = _Z_SCORE_RULE


class OverlapFactorMethod(FactorMethod):
    id = "factor-overlap"
    name = N_("Raters of the same things")
    term = "overlap factor"
    summary = N_("Listens most to people who rate like you and chose the same items.")
    colour = "#e0707e"
    is_variant = True
    settings_class = OverlapFactorSettings
    factors = FactorWeights(overlap=1)


class OverlapFactorZScoreMethod(OverlapFactorMethod):
    id = "factor-overlap-z"
    name = N_("Raters of the same things, on your scale")
    term = "overlap factor with z-score"
    summary = N_(
        "Listens most to people who rate like you and chose the same items, and rescales their "
        "ratings."
    )
    colour = "#c9445a"
    is_variant = False
    rule = _Z_SCORE_RULE


class AllFactorsMethod(FactorMethod[AllFactorsSettings]):
    id = "factor-all"
    name = N_("Raters like you in every way")
    term = "all three factors"
    summary = N_(
        "Listens most to people who rate like you, as generously, as boldly, and the same items."
    )
    colour = "#b84a9c"
    is_variant = True
    settings_class = AllFactorsSettings
    rule = _Z_SCORE_RULE

    def get_factors(self) -> FactorWeights:
        return FactorWeights(self.settings.average, self.settings.variance, overlap=1)


class CosineMethod(KNNMethod):
    """Cosine similarity (Zhang 2007, equation 3), which the paper defines but does not evaluate."""

    id = "cosine"
    name = N_("Rate-alikes, by angle")
    term = "cosine similarity"
    summary = N_(
        "Compares your ratings with other people's as they are, without subtracting averages."
    )
    colour = "#7d6b8f"
    is_variant = True
    rule = replace(_MEAN_CENTRED_RULE, compute_weights=get_cosine)


COSINE = CosineMethod()
# The correlation-based methods: those of the paper's Table 3, then `factor-all`.
METHODS: list[Method] = [
    PearsonMethod(),
    CaseAmplificationMethod(),
    SignificanceMethod(),
    ZScoreMethod(),
    AverageFactorMethod(),
    AverageFactorZScoreMethod(),
    VarianceFactorMethod(),
    VarianceFactorZScoreMethod(),
    OverlapFactorMethod(),
    OverlapFactorZScoreMethod(),
    AllFactorsMethod(),
]


def _get_scale_shift(training_data: Preferences) -> float:
    """Return the offset that makes a rating scale with a non-positive minimum start at 1."""
    minimum, _ = training_data.scale or (1, 1)
    return 1 - minimum if minimum <= 0 else 0


@dataclass(frozen=True)
class Workings:
    """The steps of one prediction, which is `own_mean` plus the neighbours' contributions."""

    neighbours: pd.DataFrame
    own_mean: float
    prediction: float
    lambda_: float | None  # None for a method without λ.


def workings(method: Method, database: Preferences, person: Preferences, item: int) -> Workings:
    """Compute the intermediate values of one score, for teaching on made-up ratings.

    Args:
        method: A neighbourhood method on ratings.
        database: The training data.
        person: The query user's ratings.
        item: The index of the item to predict.

    Returns:
        The steps. `neighbours` discloses individual ratings: it has one row per respondent who
        rated `item`, indexed as in `database`, with columns shared, correlation, average, variance,
        overlap (the three factors), weight, rating, deviation (from their mean) and contribution.

    Raises:
        NantonacError: `method` is not a neighbourhood method on ratings.
    """
    model = method.fit(database)
    if not isinstance(model, KNNModel) or method.input_type != "ratings":
        raise NantonacError(
            f"method must be a neighbourhood method on ratings, such as pearson, got {method.id}."
        )
    respondents, weight, contribution = model.get_contributions(person, item)
    pairs = model.compute_pairs(person.ratings)
    factors = FactorWeights(shift=_get_scale_shift(database))
    columns = {"shared": pairs.shared_count.astype(int), "correlation": pairs.correlation}
    columns |= {name: factors.compute_factor(name, pairs) for name in FACTORS}
    rating = database.ratings.value[database.ratings.item == item]
    table = pd.DataFrame(
        {name: values[0, respondents] for name, values in columns.items()},
        index=pd.Index(respondents, name="respondent"),
    ).assign(
        weight=weight,
        rating=rating,
        deviation=rating - model.rule.get_neighbour_mean(pairs).ravel()[respondents],
        contribution=contribution,
    )
    prediction = model.predict(person, np.array([item])).score[0, 0]
    weighting = model.rule.compute_weights
    lambda_ = weighting.lambda_ if isinstance(weighting, ExponentialWeighting) else None
    return Workings(table, float(person.ratings.means[0]), float(prediction), lambda_)
