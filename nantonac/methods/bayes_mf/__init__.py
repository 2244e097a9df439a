"""Bayesian matrix factorisation, for large sets of ratings. docs/bayes-mf.md gives the model."""

from nantonac.core.preferences import Preferences
from nantonac.core.translation import N_
from nantonac.methods.base import Method
from nantonac.methods.bayes_mf.fitting import BayesMFSettings
from nantonac.methods.bayes_mf.model import BayesMFModel


class BayesMFMethod(Method[BayesMFSettings]):
    id = "bayes-mf"
    name = N_("Patterns in everyone's ratings")
    summary = N_(
        "Learns the few ways in which tastes differ, and places you by what you rated and how."
    )
    input_type = "ratings"
    colour = "#1b8fa8"
    settings_class = BayesMFSettings
    predicts_ratings = True

    def fit_model(self, training_data: Preferences, seed: int) -> BayesMFModel:
        return BayesMFModel(training_data, self.settings, seed)


BAYES_MF = BayesMFMethod()
