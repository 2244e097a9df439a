"""Order–rating contradictions: an item sorted above another but rated lower (Kamishima §4.1)."""

import numpy as np

from nantonac.core.arrays import Bools, Floats
from nantonac.core.preferences import Preferences
from nantonac.core.sparse_rows import SparseRows


def mark_contradictions(ranks: Floats, ratings: Floats, index: int) -> Bools:
    """Mark the items that are ranked below the item at `index` but rated higher.

    Items are on the first axis. Ties and unrated (NaN) items contradict nothing.
    """
    return np.asarray((ranks[index] < ranks) & (ratings[index] < ratings))


def flag_contradicting_rows(ranks: Floats, ratings: Floats) -> Bools:
    """Mark the rows of these respondents × items matrices that have any contradiction."""
    ranks, ratings = ranks.T.copy(), ratings.T.copy()  # Contiguous by item, for speed.
    flags = np.zeros(ranks.shape[1], dtype=bool)
    for index in range(len(ranks)):
        flags |= mark_contradictions(ranks, ratings, index).any(axis=0)
    return flags


def flag_contradictions(preferences: Preferences) -> Floats:
    """Return 1 for each user whose ratings contradict their merged order, and 0 for the others."""
    orders = preferences.merged_orders
    return _flag_contradicting_orders(orders, preferences.ratings.lookup_values(orders)).astype(
        float
    )


def count_contradicting_users(preferences: Preferences) -> tuple[int, int]:
    """Count the users with a contradiction in any order, and those who rated two items of one."""
    orders, users = preferences.orders, preferences.order_user_index
    ratings = preferences.ratings.select_rows(users).lookup_values(orders)
    flags = _flag_contradicting_orders(orders, ratings)
    is_comparable = orders.sum_by_row(np.isfinite(ratings)) > 1
    return len(np.unique(users[flags])), len(np.unique(users[is_comparable]))


def _flag_contradicting_orders(orders: SparseRows, ratings: Floats) -> Bools:
    """`ratings` has a value per entry of `orders`."""
    flags = np.zeros(orders.row_count, dtype=bool)
    for rows, entries in orders.group_by_length():
        flags[rows] = flag_contradicting_rows(orders.value[entries], ratings[entries])
    return flags
