"""Preprocess tied and long responses for fitting. Prediction uses the original responses."""

from dataclasses import replace

import numpy as np

from nantonac.core.arrays import compute_mid_ranks
from nantonac.core.preferences import Preferences
from nantonac.core.sparse_rows import SparseRows

# Bounds on the answers per chunk. Time is quadratic in it, so only small data gets long chunks.
MIN_CHUNK_LIMIT, MAX_CHUNK_LIMIT = 30, 300
_CELL_BUDGET = 2_000_000  # Total answers × answers per chunk.
_SHUFFLE_COUNT = 32


def break_ties(data: Preferences) -> Preferences:
    """Break ties at random, which keeps the evidence that tied items have similar utilities.

    The last rank stays tied: on a ballot it holds every omitted item, similar or not.
    """
    orders = data.orders
    last_rank = np.zeros(orders.row_count)
    np.maximum.at(last_rank, orders.row, orders.value)
    jitter = np.random.default_rng(0).uniform(0, 0.5, len(orders.row))
    ranks = orders.value + jitter * (orders.value < last_rank[orders.row])
    return replace(data, orders=orders.replace_values(ranks))


def sample_omitted_items(data: Preferences) -> Preferences:
    """Keep a sample of each order's tie for last, so that a short ballot fits in one chunk.

    Splitting would separate a ballot's ranked items, and lose which items are chosen together.
    """
    orders = data.orders
    is_omitted = orders.mark_tied_last()
    omitted = orders.filter_entries(is_omitted)
    ranked_counts = orders.lengths - omitted.lengths
    sample_sizes = np.maximum(MIN_CHUNK_LIMIT - ranked_counts, ranked_counts)
    if (omitted.lengths <= sample_sizes).all():
        return data
    # Successive orders take successive windows of a shuffled catalogue, which samples all items
    # equally often. Independent samples would add noise to μ.
    item_count = len(data.items)
    passes, window_starts = np.divmod(np.cumsum(sample_sizes) - sample_sizes, item_count)
    rng = np.random.default_rng(2)
    shuffles = np.array([rng.permutation(item_count) for _ in range(_SHUFFLE_COUNT)])
    position = shuffles[passes[omitted.row] % _SHUFFLE_COUNT, omitted.item]
    ranks = compute_mid_ranks((position - window_starts[omitted.row]) % item_count, omitted.row)
    is_omitted[is_omitted] = ranks > sample_sizes[omitted.row]
    return replace(data, orders=orders.filter_entries(~is_omitted))


def split_long_responses(data: Preferences) -> Preferences:
    """Split long responses into random chunks, one pseudo-user each, to keep the time linear.

    A subset of an order follows the same model, so the chunks estimate the same population.
    """
    orders, ratings = data.orders, data.ratings
    user = np.concatenate([data.order_user_index[orders.row], ratings.row])
    lengths = np.bincount(user, minlength=data.user_count)
    chunk_limit = np.clip(_CELL_BUDGET // max(len(user), 1), MIN_CHUNK_LIMIT, MAX_CHUNK_LIMIT)
    chunk_counts = -(-lengths // chunk_limit)
    if chunk_counts.max() <= 1:
        return data
    # Shuffle within each order only, so that a short order is rarely split.
    order_index = np.concatenate([orders.row, np.full(len(ratings.row), orders.row_count)])
    shuffled = np.lexsort((order_index + np.random.default_rng(1).random(len(user)), user))
    position = np.argsort(shuffled) - (np.cumsum(lengths) - lengths)[user]
    first_chunk = np.cumsum(chunk_counts) - chunk_counts
    chunk = first_chunk[user] + position * chunk_counts[user] // lengths[user]
    order_chunk, rating_chunk = np.split(chunk, [len(orders.row)])
    keys, suborder = np.unique(order_chunk * orders.row_count + orders.row, return_inverse=True)
    user_count = int(chunk_counts.sum())
    return replace(
        data,
        ratings=SparseRows.from_entries(user_count, rating_chunk, ratings.item, ratings.value),
        orders=SparseRows.from_entries(len(keys), suborder, orders.item, orders.value),
        order_user_index=keys // max(orders.row_count, 1),
    )
