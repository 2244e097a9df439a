"""The wins and losses of item pairs over a set of orders, counted in blocks of bounded size."""

from collections.abc import Iterator
from dataclasses import dataclass
from itertools import pairwise
from typing import Self

import numpy as np
import pandas as pd

from nantonac.core.arrays import Floats, Ints
from nantonac.core.sparse_rows import SparseRows

# Pairs in ascending order: the lower-indexed item, the other item, the former's wins and losses.
type PairCounts = tuple[Ints, Ints, Floats, Floats]

_BLOCK_COMPARISONS = 2**20
_BLOCK_CELLS = 2**18  # Orders × items per dense matrix product.


@dataclass(frozen=True)
class SortedOrders:
    """Entries sorted by order and rank, with the index range of each entry's tie group."""

    rows: SparseRows
    tie_start: Ints
    tie_end: Ints

    @classmethod
    def from_rows(cls, orders: SparseRows) -> Self:
        by_rank = np.lexsort((orders.value, orders.row))
        rows = SparseRows(orders.row_count, orders.row, orders.item[by_rank], orders.value[by_rank])
        is_last = (np.diff(rows.row, append=-1) != 0) | (np.diff(rows.value, append=0) != 0)
        ends = (np.flatnonzero(is_last) + 1).astype(np.int32)
        sizes = np.diff(ends, prepend=np.int32(0))
        return cls(rows, np.repeat(ends - sizes, sizes), np.repeat(ends, sizes))

    def count_wins(self, entries: Ints | slice = slice(None)) -> Ints:
        return self.rows.starts[self.rows.row[entries] + 1] - self.tie_end[entries]

    def count_losses(self, entries: Ints | slice = slice(None)) -> Ints:
        return self.tie_start[entries] - self.rows.starts[self.rows.row[entries]]


def count_dense_pairs(
    orders: SortedOrders, item_count: int, multiplicity: Ints
) -> Iterator[PairCounts]:
    """Compare the columns of an orders × items rank matrix. For orders that cover many items."""
    rows = orders.rows
    # Each tie group gets a distinct positive rank. 0 marks an item that the order omits.
    ranks = np.zeros((rows.row_count, item_count), np.min_scalar_type(int(rows.lengths.max())))
    ranks[rows.row, rows.item] = orders.count_losses() + 1
    weights = multiplicity.astype(np.min_scalar_type(multiplicity.sum()))
    for item in range(item_count - 1):
        containing, others = np.flatnonzero(ranks[:, item]), np.arange(item + 1, item_count)
        wins, losses = np.zeros((2, len(others)))
        step = max(_BLOCK_CELLS // len(others), 1)
        for start in range(0, len(containing), step):
            block = containing[start : start + step]
            rank, other_ranks = ranks[block, item, None], ranks[block, item + 1 :]
            wins += np.einsum("o,oi", weights[block], other_ranks > rank)
            losses += np.einsum("o,oi", weights[block], (other_ranks < rank) & (other_ranks > 0))
        yield np.full(len(others), item), others, wins, losses


def count_sparse_pairs(
    orders: SortedOrders, item_count: int, multiplicity: Ints
) -> Iterator[PairCounts]:
    """Enumerate only the untied pairs that occur, for one range of lower items at a time."""
    per_item = np.bincount(
        orders.rows.item, orders.count_wins() + orders.count_losses(), item_count
    )
    block_index = (np.cumsum(per_item) - per_item) // (2 * _BLOCK_COMPARISONS)
    item_bounds = [0, *(np.flatnonzero(np.diff(block_index)) + 1).tolist(), item_count]
    entries_by_item, item_starts = orders.rows.group_by_item(item_count)
    for start, stop in pairwise(item_bounds):
        entries = np.sort(entries_by_item[item_starts[start] : item_starts[stop]])
        order, winner, loser = _list_comparisons(orders, entries, start, stop)
        keys = np.minimum(winner, loser) * item_count + np.maximum(winner, loser)
        pair, distinct_keys = pd.factorize(keys, sort=True)
        counts = np.bincount(
            2 * pair + (winner > loser), multiplicity[order], 2 * len(distinct_keys)
        )
        yield *np.divmod(distinct_keys, item_count), counts[::2], counts[1::2]


def _list_comparisons(
    orders: SortedOrders, entries: Ints, start: int, stop: int
) -> tuple[Ints, Ints, Ints]:
    """Return order, winner and loser of each comparison whose lower item is in [start, stop)."""
    item = orders.rows.item
    winner, loser = _expand_ranges(entries, orders.tie_end[entries], orders.count_wins(entries))
    if start > 0:
        in_block = item[loser] >= start
        winner, loser = winner[in_block], loser[in_block]
    if stop <= item.max(initial=0):
        first_entry = orders.rows.starts[orders.rows.row[entries]]
        lower, higher = _expand_ranges(entries, first_entry, orders.count_losses(entries))
        in_block = item[higher] >= stop
        winner, loser = np.append(winner, higher[in_block]), np.append(loser, lower[in_block])
    return orders.rows.row[winner], item[winner], item[loser]


def _expand_ranges(entries: Ints, starts: Ints, lengths: Ints) -> tuple[Ints, Ints]:
    """Pair each entry with every index in its range [start, start + length)."""
    offsets = np.repeat(starts - (np.cumsum(lengths) - lengths), lengths)
    return np.repeat(entries, lengths), offsets + np.arange(len(offsets))
