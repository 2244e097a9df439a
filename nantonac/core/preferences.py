"""Users' orders and ratings: the type of a method's training data and of its queries."""

from dataclasses import dataclass, replace
from functools import cached_property
from typing import Literal

import numpy as np

from nantonac.core.arrays import Bools, Floats, Ints
from nantonac.core.catalogue import Catalogue
from nantonac.core.errors import InvalidParameterError
from nantonac.core.memory import ThreadSafePickleMixin
from nantonac.core.sparse_rows import SparseRows


def merge_orders(orders: SparseRows, order_user_index: Ints, user_count: int) -> SparseRows:
    """Return one order per user: items sorted by mean relative rank over that user's orders."""
    user = order_user_index[orders.row]
    if not (np.diff(order_user_index) == 0).any():
        return SparseRows(user_count, user, orders.item, orders.value)
    relative_rank = orders.value / (orders.lengths[orders.row] + 1)
    merged = SparseRows.from_entries(user_count, user, orders.item, relative_rank)
    return merged.replace_values(merged.value.round(12)).rank_values()


@dataclass(frozen=True, eq=False)
class Preferences(ThreadSafePickleMixin):
    """The `training_data` and the `query` that a method receives. Users and items are indices.

    Attributes:
        items: The catalogue. `items[j]` has an `id`, a `name` and `categories`.
        user_count: The number of users.
        scale: The lowest and highest possible rating, or None without ratings.
        ratings: The arrays `row` (the user), `item` and `value`, with one entry per rating.
        merged_orders: The same arrays for one order per user. A value is a rank, and 1 is best.
        answered: The same arrays for every item that a user ordered or rated.
        item_user_counts: The number of users who answered each item.
    """

    items: Catalogue
    ratings: SparseRows  # One row per user.
    orders: SparseRows  # One row of ranks per order; a user may have any number of orders.
    order_user_index: Ints  # Each order's user, ascending.
    scale: tuple[float, float] | None  # The lowest and highest possible rating.

    @property
    def user_count(self) -> int:
        return self.ratings.row_count

    @property
    def is_implicit(self) -> bool:
        """Whether the ratings only record interactions, as from a table of users and items."""
        return self.scale == (1, 1)

    @property
    def min_relevant_rating(self) -> float:
        """The lower bound of the top quarter of the scale: 4 on a scale of 1 to 5."""
        low, high = self.scale or (0, 0)
        return low + 0.75 * (high - low)

    @cached_property
    def merged_orders(self) -> SparseRows:
        return merge_orders(self.orders, self.order_user_index, self.user_count)

    @cached_property
    def answered(self) -> SparseRows:
        """The items that each user has ordered or rated, in catalogue order."""
        return self._unite_with_ratings(self.orders)

    @cached_property
    def interactions(self) -> SparseRows:
        """`answered` without each order's tie for last, which on a ballot is the omitted items."""
        return self._unite_with_ratings(self.orders.filter_entries(~self.orders.mark_tied_last()))

    def _unite_with_ratings(self, orders: SparseRows) -> SparseRows:
        user = np.concatenate([self.order_user_index[orders.row], self.ratings.row])
        item = np.concatenate([orders.item, self.ratings.item])
        return SparseRows.from_entries(self.user_count, user, item, np.ones(len(item)))

    @cached_property
    def item_user_counts(self) -> Ints:
        """The number of users who ordered or rated each item."""
        return np.bincount(self.answered.item, minlength=len(self.items))

    def to_matrix(self, values: Literal["ratings", "ranks"] = "ratings") -> Floats:
        """Return the answers as a dense array.

        Args:
            values: "ratings", or "ranks" for the orders, in which 1 is best.

        Returns:
            A users × items array, with NaN where there is no answer.
        """
        if values not in ("ratings", "ranks"):
            raise InvalidParameterError("values", values, "'ratings' or 'ranks'")
        rows = self.ratings if values == "ratings" else self.merged_orders
        matrix = np.full((self.user_count, len(self.items)), np.nan)
        matrix[rows.row, rows.item] = rows.value
        return matrix

    def select_users(self, users: Ints) -> Preferences:
        """Select and renumber `users`, which must be distinct."""
        new_index = np.full(self.user_count, -1)
        new_index[users] = np.arange(len(users))
        order_user = new_index[self.order_user_index]
        order_rows = np.flatnonzero(order_user >= 0)
        order_rows = order_rows[np.argsort(order_user[order_rows], kind="stable")]
        return replace(
            self,
            ratings=self.ratings.select_rows(users),
            orders=self.orders.select_rows(order_rows),
            order_user_index=order_user[order_rows],
        )

    def filter_entries(self, mask: Bools) -> Preferences:
        """Keep the entries of `answered` that `mask` selects, in both orders and ratings."""
        item_count = len(self.items)
        keys = self.answered.row * item_count + self.answered.item

        def lookup_mask(user: Ints, item: Ints) -> Bools:
            return mask[np.searchsorted(keys, user * item_count + item)]

        orders, ratings = self.orders, self.ratings
        order_mask = lookup_mask(self.order_user_index[orders.row], orders.item)
        return replace(
            self,
            orders=orders.filter_entries(order_mask).rank_values(),
            ratings=ratings.filter_entries(lookup_mask(ratings.row, ratings.item)),
        )
