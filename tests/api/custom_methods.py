"""Methods as a user would write them, outside the package."""

import numpy as np
import pandas as pd
from pydantic import Field

import nantonac


class MeanSettings(nantonac.MethodSettings):
    offset: float = Field(default=0, ge=-5, le=5)


class MeanModel:
    def __init__(self, means):
        self.means = means

    def predict(self, query, items):
        return np.tile(self.means.iloc[items], (query.user_count, 1))


class MeanMethod(nantonac.Method):
    """Each item's mean rating."""

    id = "item-mean"
    input_type = "ratings"
    predicts_ratings = True
    settings_class = MeanSettings

    def fit_model(self, training_data, seed):
        means = pd.DataFrame(training_data.to_matrix()).mean().fillna(0)
        return MeanModel(means + self.settings.offset)


class FailingFitMethod(MeanMethod):
    id = "failing-fit"

    def fit_model(self, training_data, seed):
        raise ZeroDivisionError("in fit")


class FailingPredictionMethod(MeanMethod):
    id = "failing-prediction"

    def fit_model(self, training_data, seed):
        return MeanModel(pd.Series([1.0]))
