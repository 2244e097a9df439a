"""The non-personalised baselines: the same scores for every user."""

from dataclasses import dataclass

import numpy as np

from nantonac.core.arrays import Floats, Ints
from nantonac.core.preferences import Preferences
from nantonac.core.translation import N_, _
from nantonac.methods.base import Method, Prediction, ScoreContribution
from nantonac.methods.clustering.order_mean import compute_order_mean

DAMPING = 5  # Pseudo-ratings at the global mean that are added to each item's ratings.


@dataclass(frozen=True)
class PopularModel:
    score: Floats
    support: Ints

    def predict(self, query: Preferences, items: Ints) -> Prediction:
        repeats = (query.user_count, 1)
        return Prediction(
            np.tile(self.score[items], repeats), np.tile(self.support[items], repeats)
        )

    def explain(self, query: Preferences, item: int) -> list[ScoreContribution]:
        label = _("How highly {count:,} people placed it, on average", count=self.support[item])
        return [ScoreContribution(label, self.score[item])]


def fit_popular(training_data: Preferences) -> PopularModel:
    """Score by the order mean of all orders or, without orders, by the damped mean rating."""
    item_count = len(training_data.items)
    orders, ratings = training_data.orders, training_data.ratings
    if len(orders.value):
        support = np.bincount(training_data.merged_orders.item, minlength=item_count)
        return PopularModel(compute_order_mean(orders, item_count), support)
    support = np.bincount(ratings.item, minlength=item_count)
    rating_sums = np.bincount(ratings.item, ratings.value, minlength=item_count)
    global_mean = ratings.value.sum() / max(len(ratings.value), 1)
    return PopularModel((rating_sums + DAMPING * global_mean) / (support + DAMPING), support)


class PopularMethod(Method):
    id = "popular"
    name = N_("Everyone's favourites")
    summary = N_("Ignores your answers and lists what people like most overall: the bar to beat.")
    input_type = "nothing"
    colour = "#85888f"
    predicts_ratings = True

    def fit_model(self, training_data: Preferences, seed: int) -> PopularModel:
        return fit_popular(training_data)


class MostRatedModel(PopularModel):
    def explain(self, query: Preferences, item: int) -> list[ScoreContribution]:
        return [ScoreContribution(_("The number of people who chose it"), self.score[item])]


class MostRatedMethod(Method):
    id = term = "most-rated"
    name = N_("Most often chosen")
    summary = N_(
        "Ignores your answers and lists what the most people chose: the bar for a top list."
    )
    input_type = "nothing"
    colour = "#9c6b8e"

    def fit_model(self, training_data: Preferences, seed: int) -> MostRatedModel:
        counts = np.bincount(training_data.interactions.item, minlength=len(training_data.items))
        return MostRatedModel(counts.astype(float), counts)


POPULAR = PopularMethod()
MOST_RATED = MostRatedMethod()
