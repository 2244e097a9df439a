"""A sparse matrix of ranks or ratings in coordinate format, on which the methods compute."""

from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass
from functools import cached_property

import numpy as np
import pandas as pd

from nantonac.core.arrays import Bools, Floats, Ints, compute_mid_ranks, divide_or_zero
from nantonac.core.memory import ThreadSafePickleMixin

_MIN_DEDUPLICATION_ENTRIES = 100_000  # Below this, hashing costs more than it usually saves.


@dataclass(frozen=True, eq=False)
class SparseRows(ThreadSafePickleMixin):
    """Entries sorted by row. A value is a rank (1 is best) or a rating; a row may be empty."""

    row_count: int
    row: Ints
    item: Ints
    value: Floats

    @classmethod
    def from_mappings(cls, rows: Sequence[Mapping[int, float]]) -> SparseRows:
        return cls(
            len(rows),
            np.repeat(np.arange(len(rows)), [len(row) for row in rows]),
            np.array([item for row in rows for item in row], dtype=np.intp),
            np.array([value for row in rows for value in row.values()], dtype=float),
        )

    @classmethod
    def from_entries(cls, row_count: int, row: Ints, item: Ints, value: Floats) -> SparseRows:
        """Build from unsorted entries. Duplicate (row, item) entries are averaged."""
        item_count = int(item.max(initial=0)) + 1
        keys, mean = row.astype(np.int64) * item_count + item, value.astype(float)
        if (keys[1:] <= keys[:-1]).any():  # Otherwise they are already sorted and unique.
            keys, key_index = np.unique(keys, return_inverse=True)
            mean = np.bincount(key_index, value) / np.bincount(key_index)
        return cls(row_count, keys // item_count, keys % item_count, mean)

    @cached_property
    def lengths(self) -> Ints:
        return np.bincount(self.row, minlength=self.row_count)

    @cached_property
    def starts(self) -> Ints:
        """Each row's offset, followed by the entry count (CSR's `indptr`)."""
        return np.concatenate([[0], np.cumsum(self.lengths)])

    def sum_by_row(self, values: Floats | Bools) -> Floats:
        return np.bincount(self.row, values, minlength=self.row_count).astype(float)

    @cached_property
    def means(self) -> Floats:
        return divide_or_zero(self.sum_by_row(self.value), self.lengths)

    def select_rows(self, rows: Ints) -> SparseRows:
        lengths = self.lengths[rows]
        new_starts = np.cumsum(lengths) - lengths
        entries = np.arange(lengths.sum()) + np.repeat(self.starts[rows] - new_starts, lengths)
        row = np.repeat(np.arange(len(rows)), lengths)
        return SparseRows(len(rows), row, self.item[entries], self.value[entries])

    def deduplicate(self) -> tuple[SparseRows, Ints | None]:
        """The distinct rows, and each original row's index among them.

        Returns `(self, None)` for small inputs, or unless the row count is at least halved.
        """
        if len(self.item) < _MIN_DEDUPLICATION_ENTRIES:
            return self, None
        hashes = self.value.astype(float).view(np.uint64)
        hashes = pd.util.hash_array(pd.util.hash_array(hashes) + self.item.astype(np.uint64))
        cumulative = np.append(np.uint64(0), np.cumsum(hashes, out=hashes))
        index, distinct_hashes = pd.factorize(np.diff(cumulative[self.starts]))
        if 2 * len(distinct_hashes) > self.row_count:
            return self, None
        representative = np.empty(len(distinct_hashes), dtype=np.intp)
        representative[index] = np.arange(self.row_count)
        distinct = self.select_rows(representative)
        restored = distinct.select_rows(index)  # Rules out hash collisions.
        is_lossless = all(
            np.array_equal(getattr(restored, name), getattr(self, name))
            for name in ("row", "item", "value")
        )
        return (distinct, index) if is_lossless else (self, None)

    def filter_entries(self, mask: Bools) -> SparseRows:
        return SparseRows(self.row_count, self.row[mask], self.item[mask], self.value[mask])

    def replace_values(self, value: Floats) -> SparseRows:
        return SparseRows(self.row_count, self.row, self.item, value)

    def rank_values(self) -> SparseRows:
        """Replace each row's values by ranks 1, 2, 3…, with mid-ranks for ties."""
        return self.replace_values(compute_mid_ranks(self.value, self.row))

    def mark_duplicates(self) -> Bools:
        """Mark the entries, except the last, that have the row and item of the next one."""
        return np.asarray((self.row[1:] == self.row[:-1]) & (self.item[1:] == self.item[:-1]))

    def mark_tied_last(self) -> Bools:
        """Mark the entries that tie for a row's last rank, unless all of the row is tied."""
        last_rank = np.zeros(self.row_count)
        np.maximum.at(last_rank, self.row, self.value)
        is_last = self.value == last_rank[self.row]
        tie_sizes = self.sum_by_row(is_last)
        return np.asarray(is_last & ((tie_sizes > 1) & (tie_sizes < self.lengths))[self.row])

    def lookup_values(self, target: SparseRows) -> Floats:
        """The value at each (row, item) of `target`, or NaN where there is none."""
        item_count = int(max(self.item.max(initial=0), target.item.max(initial=0))) + 1
        keys = pd.Index(self.row * item_count + self.item)
        entries = np.asarray(keys.get_indexer(target.row * item_count + target.item))
        return np.append(self.value, np.nan).take(entries)

    def group_by_item(self, item_count: int) -> tuple[Ints, Ints]:
        """Return the entry indices sorted by item, and each item's offset into them."""
        # NumPy sorts narrow integers in linear time.
        entries = self.item.astype(np.min_scalar_type(item_count)).argsort(kind="stable")
        return entries, np.append(0, np.cumsum(np.bincount(self.item, minlength=item_count)))

    def group_by_length(self) -> Iterator[tuple[Ints, Ints]]:
        """Yield the rows of each nonzero length, and their entry indices (rows × length)."""
        for length in np.unique(self.lengths[self.lengths > 0]):
            rows = np.flatnonzero(self.lengths == length)
            yield rows, self.starts[rows, None] + np.arange(length)
