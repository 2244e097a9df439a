"""The taste model, on orders, on ratings, or on both at once. docs/methods.md derives it."""

from typing import ClassVar

from nantonac.core.preferences import Preferences
from nantonac.core.translation import N_
from nantonac.methods.base import InputType, Method
from nantonac.methods.taste.fitting import TasteSettings
from nantonac.methods.taste.model import TasteModel


class TasteMethod(Method[TasteSettings]):
    id = "taste-orders"
    name = N_("Taste model")
    summary = N_(
        "Learns which likes go together, and works out the rest of your taste from your order."
    )
    input_type: ClassVar[InputType] = "orders"
    colour = "#009e73"
    settings_class = TasteSettings

    def fit_model(self, training_data: Preferences, seed: int) -> TasteModel:
        return TasteModel(training_data, self.settings, self.input_type)


class RatingTasteMethod(TasteMethod):
    id = "taste-ratings"
    name = N_("Taste model, on ratings")
    summary = N_("The taste model on your ratings, allowing for how generous a rater you are.")
    input_type = "ratings"
    colour = "#7fa32b"


class CombinedTasteMethod(TasteMethod):
    id = "taste-both"
    name = N_("Taste model, on everything")
    summary = N_(
        "The taste model on your orders and ratings together, each trusted as far as it deserves."
    )
    input_type = "either"
    colour = "#8460d9"


TASTE_ORDERS = TasteMethod()
TASTE_RATINGS = RatingTasteMethod()
TASTE_BOTH = CombinedTasteMethod()
