"""Survey designs: which items of a pool each respondent gets. Items are positions in the pool."""

from dataclasses import dataclass
from typing import Literal

import numpy as np

from nantonac.core.arrays import Floats, Ints
from nantonac.core.privacy import MIN_GROUP_SIZE
from nantonac.core.sparse_rows import SparseRows
lazy from nantonac.analysis.plackett_luce import OrderLikelihood

Design = Literal["balanced", "random", "adaptive"]

_EXPLORATION_SHARE = 0.2  # Of an adaptive draw: these items are chosen as in a balanced one.
# Narrows the Thompson sample. The least-displayed items already explore, and in simulation larger
# factors found fewer of the top items.
_STANDARD_ERROR_FACTOR = 0.5
_REFIT_GROWTH_RATIO = 1.05
_PRIOR_PRECISION = 0.5
# Every start rewrites the pair counts, so larger pools share rows and columns, modulo this size.
_MAX_PAIR_MATRIX_SIZE = 200


@dataclass(frozen=True, eq=False)
class DisplayCounts:
    """How many draws included each item, and each pair of items. The arrays change in place."""

    items: Ints
    pairs: Ints

    @classmethod
    def create_empty(cls, item_count: int) -> DisplayCounts:
        size = min(item_count, _MAX_PAIR_MATRIX_SIZE)
        return cls(np.zeros(item_count, "<i4"), np.zeros((size, size), "<i4"))

    def add_draw(self, draw: Ints, increment: int = 1) -> None:
        self.items[draw] += increment
        rows = draw % len(self.pairs)
        self.pairs[rows[:, None], rows] += increment


@dataclass(frozen=True, eq=False)
class UtilityEstimates:
    """The input of an adaptive draw: a value per item, from `respondent_count` respondents."""

    utility: Floats
    standard_error: Floats
    respondent_count: int


def update_estimates(
    previous: UtilityEstimates | None,
    respondents: Ints,
    items: Ints,
    ranks: Floats,
    item_count: int,
) -> UtilityEstimates | None:
    """Fit the Plackett–Luce posterior, or return `previous` if too few respondents are new.

    `items` and `ranks` have a row for each answer of `respondents`. NaN marks a skipped item.
    """
    respondent_count = len(np.unique(respondents))
    fitted_count = previous.respondent_count if previous else 0
    if respondent_count < max(fitted_count + MIN_GROUP_SIZE, fitted_count * _REFIT_GROWTH_RATIO):
        return previous
    mask = np.isfinite(ranks)
    orders = SparseRows(len(ranks), np.nonzero(mask)[0], items[mask], ranks[mask])
    likelihood = OrderLikelihood(orders, respondents, int(respondents.max()) + 1, item_count)
    utility = likelihood.fit_utilities(prior_precision=_PRIOR_PRECISION, tolerance=1e-2)
    precision = likelihood.compute_information(utility).diagonal() + _PRIOR_PRECISION
    return UtilityEstimates(utility, precision**-0.5, respondent_count)


def draw_random_rounds(
    weights: Floats, draw_size: int, round_count: int, rng: np.random.Generator
) -> list[Ints]:
    """Return an independent weighted sample without replacement for each round."""
    probabilities = weights / weights.sum()
    return [rng.choice(len(weights), draw_size, False, probabilities) for _ in range(round_count)]


def draw_counted_rounds(
    counts: DisplayCounts,
    draw_size: int,
    round_count: int,
    rng: np.random.Generator,
    estimates: UtilityEstimates | None = None,
) -> list[Ints]:
    """Return one respondent's draws, and add them to `counts`.

    They are balanced or, given `estimates` and once every item has been displayed, adaptive.
    """
    draws, repeat_counts = [], np.zeros(len(counts.items))
    for _ in range(round_count):
        draw = []
        if estimates and counts.items.all():
            noise = _STANDARD_ERROR_FACTOR * rng.standard_normal(len(counts.items))
            sample = estimates.utility + noise * estimates.standard_error
            exploration_count = max(round(draw_size * _EXPLORATION_SHARE), 1)
            draw = np.argsort(-sample)[: draw_size - exploration_count].tolist()
        draws.append(_complete_draw(draw, draw_size, counts, repeat_counts, rng))
        counts.add_draw(draws[-1])
        repeat_counts[draws[-1]] += 1
    return draws


def _complete_draw(
    draw: list[int],
    draw_size: int,
    counts: DisplayCounts,
    repeat_counts: Floats,
    rng: np.random.Generator,
) -> Ints:
    """Extend `draw` greedily by the item of least cost.

    The cost is lexicographic: the item's displays to this respondent, its displays to anyone, its
    pair counts with the items of `draw`, and a random fraction.
    """
    rows = np.arange(len(counts.items)) % len(counts.pairs)
    priority = repeat_counts * (counts.items.max() + 1.0) + counts.items
    pair_cost = rng.random(len(rows))
    for position in range(draw_size):
        if position == len(draw):
            draw.append(int(np.where(priority == priority.min(), pair_cost, np.inf).argmin()))
        priority[draw[position]] = np.inf
        pair_cost += counts.pairs[rows[draw[position]], rows]
    return np.array(draw)
