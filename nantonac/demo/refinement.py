"""The "Sort five more" page: select the items to ask about, and report the rank changes."""

from dataclasses import dataclass

import numpy as np

from nantonac.analysis.consensus import compare_with_consensus
from nantonac.core.arrays import Ints
from nantonac.core.dataset import Dataset
from nantonac.core.errors import MethodNotApplicableError
from nantonac.core.preferences import Preferences
from nantonac.core.translation import _
from nantonac.demo.columns import (
    RECOMMENDATIONS_PER_COLUMN,
    ListOptions,
    compute_columns,
    select_default_methods,
)
from nantonac.methods.base import Method
from nantonac.methods.registry import METHODS
from nantonac.methods.taste import TASTE_BOTH, TASTE_ORDERS
from nantonac.methods.taste.model import TasteModel
from nantonac.runtime.model_cache import get_model

ROUND_SIZE = 5
CANDIDATE_POOL_SIZE = 20  # Items are selected among this many of the most familiar.


def get_taste_model(dataset: Dataset, uses_ratings: bool = True) -> TasteModel:
    """Return taste-both, or taste-orders if `uses_ratings` is false and `dataset` has orders."""
    is_orders_only = not uses_ratings and len(dataset.preferences.orders.value)
    model = get_model(dataset, TASTE_ORDERS if is_orders_only else TASTE_BOTH, seed=0)
    assert isinstance(model, TasteModel)
    return model


def select_uncertain_items(dataset: Dataset, query: Preferences, candidates: Ints) -> Ints:
    """Greedily select the items of highest posterior variance among the first `candidates`."""
    pool = candidates[:CANDIDATE_POOL_SIZE]
    if len(pool) < 2:
        raise MethodNotApplicableError(_("There is nothing left to sort."))
    posterior = get_taste_model(dataset, len(query.ratings.value) > 0).infer_posterior(query)
    # An order is invariant to a common shift of the utilities, so project that direction out.
    centring = np.eye(len(pool)) - 1 / len(pool)
    covariance = centring @ posterior.covariance[np.ix_(pool, pool)] @ centring
    selected: list[int] = []
    for _step in range(min(ROUND_SIZE, len(pool))):
        variance = covariance.diagonal().copy()
        variance[selected] = -1
        best = int(variance.argmax())
        selected.append(best)
        # Condition on a noisy observation of it, which reduces the variance of similar items.
        reduction = np.outer(covariance[best], covariance[best])
        covariance = covariance - reduction / (variance[best] + posterior.order_noise)
    return pool[selected]


@dataclass(frozen=True)
class RankChange:
    item: int
    old_rank: float | None  # From 1. None if the item was not in that list.
    new_rank: float | None

    @property
    def distance(self) -> float:
        return abs(self.new_rank - self.old_rank) if self.new_rank and self.old_rank else 0


def compute_consensus_changes(dataset: Dataset, query: Preferences) -> list[RankChange]:
    """Return the change from the consensus rank to the visitor's, for each displayable answer."""
    table = compare_with_consensus(dataset, query, dataset.min_group_size)
    rows = table[["index", "consensus_rank", "your_rank"]].itertuples(index=False)
    return [RankChange(*row) for row in rows]


def compute_rank_changes(
    dataset: Dataset,
    old_query: Preferences,
    new_query: Preferences,
    selected_ids: list[str],
    options: ListOptions,
) -> tuple[Method | None, list[RankChange]]:
    """Compare the first column that reads orders with the column that it replaced.

    `selected_ids` is empty for the default methods. Returns the method, or None if there is no such
    column, and its top items followed by those that left the top.
    """

    def rank_items(query: Preferences, method_ids: list[str]) -> dict[int, int]:
        (column,) = compute_columns(dataset, query, method_ids[:1], options, len(dataset.items))
        items = column.recommendations.items.tolist() if column.recommendations else []
        return {item: rank for rank, item in enumerate(items, start=1)}

    new_ids = selected_ids or select_default_methods(dataset, new_query)
    new_ids = [method_id for method_id in new_ids if "orders" in METHODS[method_id].input_types]
    if not new_ids or not (new_ranks := rank_items(new_query, new_ids)):
        return None, []
    old_ids = new_ids if selected_ids else select_default_methods(dataset, old_query)
    old_ranks, top = rank_items(old_query, old_ids), RECOMMENDATIONS_PER_COLUMN
    items = dict.fromkeys([*list(new_ranks)[:top], *list(old_ranks)[:top]])
    changes = [RankChange(item, old_ranks.get(item), new_ranks.get(item)) for item in items]
    return METHODS[new_ids[0]], sorted(changes, key=lambda change: change.new_rank or np.inf)
