"""The order mean: the consensus of a set of orders (Kamishima 2003, §3.2).

Pr[a ≻ b] = (wins of a over b + ½) / (comparisons of a and b + 1)
μ_a = mean over the items b of Φ⁻¹(Pr[a ≻ b])
"""

import numpy as np
from scipy.special import ndtri

from nantonac.core.arrays import Floats, Ints
from nantonac.core.errors import MethodNotApplicableError
from nantonac.core.sparse_rows import SparseRows
from nantonac.methods.clustering.pair_counts import (
    SortedOrders,
    count_dense_pairs,
    count_sparse_pairs,
)

# Limits on the untied pairs within distinct orders. They bound time, not memory.
MAX_DENSE_COMPARISONS = 2_000_000_000
MAX_SPARSE_COMPARISONS = 200_000_000
_MIN_DENSE_COMPARISONS = 2**20  # Below this, sparse blocks are faster.
_DENSE_SPEEDUP = 24  # Rank matrix cells that take as long as one sparse comparison.
_MAX_CELLS_PER_ENTRY = 32  # Bounds the size of the rank matrix by that of the input.


def compute_order_mean(orders: SparseRows, item_count: int) -> Floats:
    """Return μ by item, in memory that is linear in the number of entries."""
    orders, distinct_index = orders.deduplicate()
    multiplicity = np.bincount(
        np.arange(orders.row_count) if distinct_index is None else distinct_index
    )
    sorted_orders = SortedOrders.from_rows(orders)
    comparison_count = int(sorted_orders.count_wins().sum())
    is_dense = _is_dense_faster(orders, item_count, comparison_count)
    limit = MAX_DENSE_COMPARISONS if is_dense else MAX_SPARSE_COMPARISONS
    if comparison_count > limit:
        raise MethodNotApplicableError(
            f"These orders contain {comparison_count:,} untied pairs of items, and the "
            f"order mean's limit for this data is {limit:,}. Use fewer or shorter orders."
        )
    count_pairs = count_dense_pairs if is_dense else count_sparse_pairs
    mu = np.zeros(item_count)
    for first, second, wins, losses in count_pairs(sorted_orders, item_count, multiplicity):
        # Each item's terms are added in ascending order of the other item, for any block size.
        scores = compute_pair_scores(wins, losses)
        np.subtract.at(mu, second, scores)
        np.add.at(mu, first, scores)
    mu /= np.count_nonzero(np.bincount(orders.item)) or 1
    return mu.round(11)  # Equal records must tie, whatever the order of summation.


def compute_pair_scores(wins: Floats | Ints, losses: Floats | Ints) -> Floats:
    """Return Φ⁻¹(Pr[a ≻ b]), from the wins and losses of a against b."""
    return np.asarray(ndtri((wins + 0.5) / (wins + 1.0 + losses)))


def _is_dense_faster(orders: SparseRows, item_count: int, comparison_count: int) -> bool:
    entry_count = len(orders.item)
    # Scoring one record takes about as long as comparing 16 cells.
    dense_cost = (entry_count + 16 * item_count) * item_count // 2
    return (
        comparison_count >= _MIN_DENSE_COMPARISONS
        and dense_cost <= _DENSE_SPEEDUP * comparison_count
        and orders.row_count * item_count <= _MAX_CELLS_PER_ENTRY * entry_count
    )
