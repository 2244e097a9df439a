"""Solutions to homework.ipynb. In the notebook, `%run -i solutions/homework.py` loads them.

Answers to the questions:

1. Read `difference` and `p` in the row for slope-one and mae. A negative difference is a lower
   error. `popular` ignores how generous a rater is, which Slope One accounts for.
2. Every deviation tends to 0, so the prediction is a weighted mean of the user's own ratings.
3. Only through the weights c, which differ between target items. With equal counts, a user's
   ratings add one constant to every score. Slope One adapts the level much more than the order.
4. MAE scores only the items that the user rated. nDCG ranks all unrated items, so it also rewards
   predicting which items are rated. A rare item with a few high ratings fills a position in the
   list, and is seldom among the user's test ratings.
"""

import numpy as np
from pydantic import Field

import nantonac


def compute_deviations(ratings, damping):
    is_rated = np.isfinite(ratings).astype(float)
    counts = is_rated.T @ is_rated
    sums = is_rated.T @ np.nan_to_num(ratings)  # [i, j]: Σ r_uj over the users who rated both.
    return (sums - sums.T) / np.maximum(counts + damping, 1), counts


def predict_ratings(ratings, deviations, counts, default):
    is_rated = np.isfinite(ratings).astype(float)
    numerator = np.nan_to_num(ratings) @ counts + is_rated @ (deviations * counts)
    denominator = is_rated @ counts
    return np.where(denominator > 0, numerator / np.maximum(denominator, 1), default)


class SlopeOneSettings(nantonac.MethodSettings):
    damping: float = Field(default=0, ge=0, le=1000, description="Shrinks the deviations.")


class SlopeOneModel:
    def __init__(self, deviations, counts, default):
        self.deviations, self.counts, self.default = deviations, counts, default

    def predict(self, query, items):
        scores = predict_ratings(query.to_matrix(), self.deviations, self.counts, self.default)
        return scores[:, items]


class SlopeOne(nantonac.Method):
    """Adds the usual difference between two items to each of your ratings."""

    id = "slope-one"
    input_type = "ratings"
    predicts_ratings = True
    settings_class = SlopeOneSettings

    def fit_model(self, training_data, seed):
        ratings = training_data.to_matrix()
        deviations, counts = compute_deviations(ratings, self.settings.damping)
        return SlopeOneModel(deviations, counts, np.nanmean(ratings))
