"""Convert orders and ratings to interval constraints on a user's latent utilities u.

Each answer observes u plus independent noise. An order constrains the differences of consecutive
items to be positive; a rating puts noisy utility + the user's offset between two thresholds.
"""

from collections.abc import Iterator
from dataclasses import dataclass, replace
from functools import cached_property

import numpy as np

from nantonac.core.arrays import Bools, Floats, Ints
from nantonac.core.preferences import Preferences
from nantonac.core.sparse_rows import SparseRows
from nantonac.methods.taste.preprocessing import (
    break_ties,
    sample_omitted_items,
    split_long_responses,
)

ORDER_LEVEL = -1  # The `level` of a constraint that comes from an order.
MAX_CONSTRAINTS = 600  # Per user. Time is cubic in this.
_MAX_TIE_PARTNERS = 3
_NO_INDEX = -1
_MAX_LEVELS = 21
_BATCH_CELLS = 2**17  # Small enough for a batch's arrays to stay in the CPU cache.
_CELLS_PER_RATING = 32
_MAX_MERGED_CELLS = 2**11


@dataclass(frozen=True)
class ConstraintBatch:
    """Users who each have S constraints, on u[plus] − u[minus] or, for a rating, on u[plus]."""

    users: Ints
    plus: Ints  # (users, S) items. Unsigned, so that numba omits its check for negative indices.
    minus: Ints  # Equal to `plus` for a rating.
    level: Ints  # (users, S): the rating's index on the scale, or ORDER_LEVEL.
    # (users, S, S), per unit of order noise variance. None if Σ is low rank and there is no order.
    noise_covariance: Ints | None = None

    @cached_property
    def is_order(self) -> Bools:
        return np.asarray(self.level == ORDER_LEVEL)

    @property
    def terms(self) -> tuple[Ints, Ints, Bools]:
        """The first arguments of every kernel."""
        return self.plus, self.minus, self.is_order

    def project_values(self, values: Floats) -> Floats:
        """Return the constraints' (users, S) values, for the (items,) utilities `values`."""
        return values.take(self.plus) - self.is_order * values.take(self.minus)


def select_rating_levels(ratings: Floats) -> Floats:
    """Return the distinct ratings, or quantiles of them if the scale is nearly continuous."""
    levels = np.unique(ratings)
    if len(levels) <= _MAX_LEVELS:
        return levels
    return np.unique(np.quantile(ratings, np.linspace(0, 1, _MAX_LEVELS), method="nearest"))


def find_nearest_level(levels: Floats, ratings: Floats) -> Ints:
    return np.searchsorted((levels[1:] + levels[:-1]) / 2, ratings)


def build_constraints(
    data: Preferences, levels: Floats, is_low_rank: bool, is_training: bool = False
) -> Iterator[ConstraintBatch]:
    """With a low-rank Σ, users without orders take linear time, and are never split or capped."""
    if is_low_rank:
        ratings = data.ratings
        has_orders = np.isin(ratings.row, data.order_user_index[data.orders.row], kind="table")
        yield from _batch_ratings(ratings.filter_entries(~has_orders), levels)
        data = replace(data, ratings=ratings.filter_entries(has_orders))
    if is_training:
        data = split_long_responses(break_ties(sample_omitted_items(data)))
    yield from _batch_mixed(data, levels)


def merge_small_batches(batches: list[ConstraintBatch]) -> list[ConstraintBatch]:
    """Merge batches that take less time than NumPy's calls for them do.

    The padding constrains u[0] − u[0] with independent noise, so it has no effect on u.
    """
    noises = [batch.noise_covariance for batch in batches if batch.noise_covariance is not None]
    user_count, size = sum(map(len, noises)), max((noise.shape[1] for noise in noises), default=0)
    if not 1 < len(noises) == len(batches) or user_count * size**2 > _MAX_MERGED_CELLS:
        return batches
    plus, minus = np.zeros((2, user_count, size), dtype=np.uint32)
    level = np.full((user_count, size), ORDER_LEVEL)
    merged_noise, start = np.tile(np.eye(size, dtype=np.int8), (user_count, 1, 1)), 0
    for batch, noise in zip(batches, noises, strict=True):
        rows, columns = slice(start, start := start + len(noise)), slice(noise.shape[1])
        plus[rows, columns], minus[rows, columns] = batch.plus, batch.minus
        level[rows, columns], merged_noise[rows, columns, columns] = batch.level, noise
    users = np.concatenate([batch.users for batch in batches])
    return [ConstraintBatch(users, plus, minus, level, merged_noise)]


def _batch_ratings(ratings: SparseRows, levels: Floats) -> Iterator[ConstraintBatch]:
    level = find_nearest_level(levels, ratings.value)
    for users, entries in ratings.group_by_length():
        for batch in _split_batches(np.arange(len(users)), entries.shape[1] * _CELLS_PER_RATING):
            items = ratings.item[entries[batch]].astype(np.uint32)
            yield ConstraintBatch(users[batch], items, items, level[entries[batch]])


def _batch_mixed(data: Preferences, levels: Floats) -> Iterator[ConstraintBatch]:
    """Use each user's first MAX_CONSTRAINTS constraints: orders from the top down, then ratings."""
    orders, ratings = data.orders, data.ratings
    order_index, upper_entry, lower_entry = _list_adjacent_pairs(orders)
    user = np.concatenate([data.order_user_index[order_index], ratings.row])
    selected = np.argsort(user, kind="stable")
    user = user[selected]
    within_limit = np.arange(len(user)) - np.searchsorted(user, user) < MAX_CONSTRAINTS
    selected, user = selected[within_limit], user[within_limit]

    def merge_values(order_values: Ints | int, rating_values: Ints | int) -> Ints:
        head = np.broadcast_to(order_values, len(order_index))
        return np.concatenate([head, np.broadcast_to(rating_values, len(ratings.row))])[selected]

    plus = merge_values(orders.item[upper_entry], ratings.item).astype(np.uint32)
    minus = merge_values(orders.item[lower_entry], ratings.item).astype(np.uint32)
    level = merge_values(ORDER_LEVEL, find_nearest_level(levels, ratings.value))
    upper, lower = merge_values(upper_entry, _NO_INDEX), merge_values(lower_entry, _NO_INDEX)
    for users, entries in SparseRows(data.user_count, user, plus, np.zeros(0)).group_by_length():
        for batch in _split_batches(np.arange(len(users)), entries.shape[1] ** 2):
            index = entries[batch]
            noise = _compute_noise_covariance(upper[index], lower[index])
            yield ConstraintBatch(users[batch], plus[index], minus[index], level[index], noise)


def _compute_noise_covariance(upper: Ints, lower: Ints) -> Ints:
    """Each order entry has independent noise, so only constraints that share an entry covary."""
    same_sign = _match_ids(upper, upper) + _match_ids(lower, lower)
    opposite_sign = _match_ids(upper, lower)
    is_order = (upper != _NO_INDEX)[:, :, None]
    return np.asarray((same_sign - opposite_sign - opposite_sign.mT) * is_order)


def _split_batches(users: Ints, cells_per_user: int) -> list[Ints]:
    return np.array_split(users, min(-(-len(users) * cells_per_user // _BATCH_CELLS), len(users)))


def _match_ids(first: Ints, second: Ints) -> Ints:
    return np.asarray(first[:, :, None] == second[:, None, :]).view(np.int8)


def _list_adjacent_pairs(orders: SparseRows) -> tuple[Ints, Ints, Ints]:
    """Return the order index, upper entry and lower entry of every order constraint.

    Tied items are compared only with the adjacent tie groups. Each item of the larger group is
    paired with at most _MAX_TIE_PARTNERS items of the smaller one.
    """
    entry, row = np.arange(len(orders.row)), orders.row
    for _orders, entries in orders.group_by_length():  # Sorting each row is faster than `lexsort`.
        entry[entries] = entries[:, :1] + orders.value[entries].argsort(axis=1, kind="stable")
    is_start = (np.diff(row, prepend=-1) != 0) | (np.diff(orders.value[entry], prepend=0) != 0)
    starts = np.flatnonzero(is_start)
    sizes = np.diff(starts, append=len(entry))
    group = np.flatnonzero(np.diff(row[starts], append=-1) == 0)  # Tie groups with a successor.
    max_size = np.maximum(sizes[group], sizes[group + 1])
    pair_counts = max_size * np.minimum(sizes[group], sizes[group + 1]).clip(max=_MAX_TIE_PARTNERS)
    pair = np.arange(pair_counts.sum()) - np.repeat(pair_counts.cumsum() - pair_counts, pair_counts)
    group, max_size = np.repeat(group, pair_counts), np.repeat(max_size, pair_counts)
    member, partner = pair % max_size, pair % max_size + pair // max_size
    upper_is_larger = sizes[group] == max_size
    upper = starts[group] + np.where(upper_is_larger, member, partner) % sizes[group]
    lower = starts[group + 1] + np.where(upper_is_larger, partner, member) % sizes[group + 1]
    return row[upper], entry[upper], entry[lower]
