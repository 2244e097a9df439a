"""Kamishima 2003's correlation methods: SCR on ratings (§2.1) and RCR on orders (§3.1.1)."""

from nantonac.core.translation import N_
from nantonac.methods.knn.model import KNNMethod
from nantonac.methods.knn.voting import VotingRule


class RatingCorrelationMethod(KNNMethod):
    """Kamishima 2003, equation 1, computed in voting.py."""

    id = "scr"
    name = N_("People who rate like you")
    term = "SCR"
    summary = N_("Finds people whose ratings rise and fall with yours, and averages their ratings.")
    colour = "#d55e00"
    recalls_ratings = True


class MinMaxCorrelationMethod(RatingCorrelationMethod):
    id = "scr-minmax"
    name = N_("People who rate like you, rescaled")
    term = "SCR min–max"
    summary = N_("The same as SCR, after stretching everyone's ratings to span the same range.")
    colour = "#a6611a"
    is_variant = True
    # Correlation is scale-invariant, so rescaling (§4.3) only divides deviations by the range.
    rule = VotingRule(spread="range")


class RankCorrelationMethod(KNNMethod):
    """Kamishima 2003, equation 2 (pairs.py) and equation 3 (voting.py)."""

    id = "rcr"
    name = N_("People who rank like you")
    term = "RCR"
    summary = N_("Finds people who put things in an order like yours, and averages their ranks.")
    input_type = "orders"
    colour = "#2a80c5"
    predicts_ratings = False


SCR = RatingCorrelationMethod()
SCR_MINMAX = MinMaxCorrelationMethod()
RCR = RankCorrelationMethod()
