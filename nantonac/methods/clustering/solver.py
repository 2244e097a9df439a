"""Arrange orders for the k-o'means kernels, and run the random starts."""

import logging
from collections.abc import Iterable, Iterator
from concurrent.futures import ThreadPoolExecutor
from dataclasses import dataclass
from functools import cache, partial

import numpy as np

from nantonac.core.arrays import Floats, Ints
from nantonac.core.errors import MethodNotApplicableError
from nantonac.core.sparse_rows import SparseRows
from nantonac.methods.base import validate_memory_estimate
from nantonac.methods.clustering import kernels, rho_kernels
from nantonac.methods.clustering.order_mean import compute_pair_scores
from nantonac.methods.clustering.pair_counts import SortedOrders

MAX_PAIRS = 200_000_000  # Within orders. Every iteration compares each with each centre.
MAX_DISTINCT_PAIRS = 40_000_000  # Each cluster counts the wins of each.
_THREAD_COUNT, _MIN_THREADED_COMPARISONS = 2, 200_000
_LOGGER = logging.getLogger(__name__)


@dataclass(frozen=True)
class StartResult:
    labels: Ints
    mu: Floats  # (clusters, items)
    support: Ints  # (clusters, items)
    total_rho: float  # Between each order and its cluster.


class Solver:
    """Holds the arrays that all starts share, for up to `max_k` clusters of nonempty `orders`."""

    def __init__(self, orders: SparseRows, item_count: int, max_k: int) -> None:
        self.max_k, self.item_count = max_k, item_count
        self.by_length = np.argsort(-orders.lengths, kind="stable")
        sorted_orders = SortedOrders.from_rows(orders.select_rows(self.by_length))
        self.comparisons = self._index_comparisons(sorted_orders)
        self.orders = self._arrange_tiles(sorted_orders)

    def run_starts(
        self, initial_labels: Iterable[Ints], max_iterations: int
    ) -> Iterator[StartResult]:
        """Yield each start's result. The kernels release the GIL, so large data uses threads."""
        run_start = partial(self.run_start, max_iterations=max_iterations)
        if len(self.comparisons.cell) < _MIN_THREADED_COMPARISONS:
            yield from map(run_start, initial_labels)
        else:
            with ThreadPoolExecutor(_THREAD_COUNT) as executor:
                yield from executor.map(run_start, initial_labels, buffersize=2 * _THREAD_COUNT)

    def run_start(self, initial_labels: Ints, max_iterations: int) -> StartResult:
        """Iterate from `initial_labels`, in which no cluster is empty."""
        _LOGGER.debug("k-o'means start, with at most %d iterations", max_iterations)
        k, item_count, order_count = initial_labels.max() + 1, self.item_count, len(initial_labels)
        clusters = kernels.Clusters(
            wins=np.zeros(
                (k, len(self.comparisons.winner)), np.uint16 if order_count < 2**16 else np.uint32
            ),
            score_sums=np.zeros((k, item_count), np.int64),
            support=np.zeros((k, item_count), np.int32),
            mu=np.empty((k, item_count)),
            sorted_items=np.tile(np.arange(item_count, dtype=np.uint32), (k, 1)),
            rho=np.empty((k, order_count), np.float32),
            is_stale=np.zeros(k, bool),
        )
        sorted_labels = initial_labels[self.by_length].astype(np.int32)
        state = self.orders, self.comparisons, clusters, sorted_labels
        kernels.run_start(*state, self.by_length, max_iterations, kernels.NDTRI)
        labels = np.empty_like(sorted_labels)
        labels[self.by_length] = sorted_labels
        total_rho = clusters.rho[sorted_labels, np.arange(order_count)].sum(dtype=float)
        return StartResult(labels, clusters.mu, clusters.support, total_rho)

    def _arrange_tiles(self, orders: SortedOrders) -> rho_kernels.Orders:
        rows, rank_dtype = orders.rows, np.min_scalar_type(-self.item_count - 1)
        pair_dtype = np.dtype(f"i{2 * rank_dtype.itemsize}")
        tile_size = rho_kernels.VECTOR_BYTES // pair_dtype.itemsize
        tile_starts = np.append(0, np.cumsum(rows.lengths[::tile_size]))
        tile, column = np.divmod(rows.row, tile_size)
        vector = tile_starts[tile] + np.arange(len(rows.row)) - rows.starts[rows.row]
        item = np.full((tile_starts[-1], tile_size), self.item_count, np.uint32)
        rank = item.astype(rank_dtype)
        item[vector, column], rank[vector, column] = rows.item, orders.count_losses()
        # A sum over an order of length L is below L³ / 3.
        max_sum = max(int(rows.lengths.max()) ** 3 // 3 + 1, self.item_count + 1, 2**15)
        sum_dtype = np.min_scalar_type(-max_sum)
        return rho_kernels.Orders(tile_starts, item, rank.repeat(2, axis=1), pair_dtype, sum_dtype)

    def _index_comparisons(self, orders: SortedOrders) -> kernels.Comparisons:
        rows, win_starts = orders.rows, np.append(0, np.cumsum(orders.count_wins()))
        comparison_count = int(win_starts[-1])
        max_pair_count = min(comparison_count, self.item_count**2 // 2)
        self._validate_size(rows, comparison_count, max_pair_count)
        starts, item, tie_end, win_starts = (
            array.astype(np.uint32)
            for array in (rows.starts, rows.item, orders.tie_end, win_starts)
        )
        cell = np.empty(comparison_count, np.uint32)
        winner, frequency = (
            np.empty(2 * max_pair_count, np.uint32),
            np.zeros(max_pair_count, np.int32),
        )
        bounds = np.column_stack(
            [starts[rows.row], orders.tie_start, tie_end, starts[rows.row + 1]]
        )
        by_item = rows.group_by_item(self.item_count)
        pair_count = kernels.index_pairs(
            item, bounds, win_starts, *by_item, cell, winner, frequency
        )
        unit = 2.0 ** (self.item_count.bit_length() - 60)  # An item's sum fits in 64 bits.
        return kernels.Comparisons(
            starts=starts,
            item=item,
            tie_end=tie_end,
            cell_starts=win_starts[starts],
            cell=cell,
            winner=winner[: 2 * pair_count],
            frequent_pairs=np.flatnonzero(frequency >= kernels.TABLE_LIMIT),
            score_table=_build_score_table(unit),
            score_unit=unit,
        )

    def _validate_size(
        self, orders: SparseRows, comparison_count: int, distinct_count: int
    ) -> None:
        if (pair_count := int((orders.lengths * (orders.lengths - 1) // 2).sum())) > MAX_PAIRS:
            raise MethodNotApplicableError(
                f"These orders contain {pair_count:,} pairs of items, and the limit for k-o'means "
                f"is {MAX_PAIRS:,}. Use fewer or shorter orders."
            )
        if distinct_count > MAX_DISTINCT_PAIRS:
            raise MethodNotApplicableError(
                f"These orders contain up to {distinct_count:,} distinct pairs of items, and the "
                f"limit for k-o'means is {MAX_DISTINCT_PAIRS:,}. Use fewer items or shorter orders."
            )
        shared_bytes = 4 * comparison_count + 12 * distinct_count + 100 * len(orders.item)
        cluster_bytes = 8 * distinct_count + 4 * orders.row_count + 50 * self.item_count
        total_bytes = shared_bytes + _THREAD_COUNT * self.max_k * cluster_bytes
        validate_memory_estimate("k-o'means", total_bytes)


@cache
def _build_score_table(unit: float) -> Ints:
    """Return `Comparisons.score_table`. Swapping wins and losses negates a score exactly."""
    lower = np.tril(compute_pair_scores(*np.indices((kernels.TABLE_LIMIT,) * 2)))
    scores = np.pad(np.rint((lower - lower.T) / unit).astype(np.int64), (0, 1))
    return np.diff(scores, axis=0, append=0)
