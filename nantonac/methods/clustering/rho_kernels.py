"""The numba loops for Spearman's ρ between every order and an order mean (Kamishima 2003, §3.2).

They handle two clusters at once, whose ranks alternate in each array. That halves the lookups by
item, which do not vectorise.
"""

from typing import Any, NamedTuple

import numpy as np

from nantonac.core.arrays import Floats, Ints
from nantonac.core.compilation import compile_kernel
from nantonac.methods.simd import load_row, store_row, widen_lanes

VECTOR_BYTES = 64
_MAX_COUNTED_ITEMS = 128  # Up to here, comparing all pairs of items is faster than sorting.
_SHELL_GAPS = (44842, 8859, 1750, 301, 57, 10, 1)


class Orders(NamedTuple):
    """Orders by descending length, in tiles. A tile has one vector for each position in its orders.

    A vector has two lanes per order. An order that ends early is padded with the item after the
    last one, which no cluster has.
    """

    tile_starts: Ints  # In vectors.
    item: Ints  # (vectors, orders per tile)
    rank: Ints  # (vectors, lanes)
    rank_pair_dtype: Any  # An integer as wide as two ranks.
    sum_dtype: Any  # An integer that holds an order's sum of squared ranks.


class Workspace(NamedTuple):
    """The scratch arrays of `compute_rho`."""

    item_ranks: Ints  # Two per item: its rank in the order mean, or 0 if the cluster lacks it.
    mean_ranks: Ints  # (positions, lanes): the `item_ranks` of the current tile.
    x: Ints  # (positions, lanes): see `_centre_ranks`.
    y: Ints
    sums: Ints  # Σxy, Σx² and Σy², each by tile and lane.


@compile_kernel
def allocate_workspace(orders: Orders, item_count: int) -> Workspace:
    """Unlike NumPy, numba aligns an array for SIMD access."""
    rank_dtype, lane_count = orders.rank.dtype, orders.rank.shape[1]
    tile_shape = (orders.tile_starts[1], lane_count)
    return Workspace(
        item_ranks=np.zeros(2 * (item_count + 1), rank_dtype),
        mean_ranks=np.empty(tile_shape, rank_dtype),
        x=np.empty(tile_shape, rank_dtype),
        y=np.empty(tile_shape, rank_dtype),
        sums=np.empty((3, (len(orders.tile_starts) - 1) * lane_count), orders.sum_dtype),
    )


@compile_kernel
def _rank_by_counting(mu: Floats, ranks: Ints) -> None:
    ranks.fill(1)
    for other in range(len(mu)):
        other_mu = mu[other]
        for item in range(len(mu)):
            ranks[item] += other_mu > mu[item]


@compile_kernel
def _rank_by_sorting(mu: Floats, sorted_items: Ints, ranks: Ints) -> None:
    """Use Shellsort, which is fast on the previous `sorted_items`, and quick to compile."""
    for gap in _SHELL_GAPS:
        for end in range(gap, len(mu)):
            item, index = sorted_items[end], end
            while index >= gap and mu[sorted_items[index - gap]] < mu[item]:
                sorted_items[index] = sorted_items[index - gap]
                index -= gap
            sorted_items[index] = item
    rank, previous = 0, np.inf
    for item in sorted_items:
        rank, previous = rank + (mu[item] < previous), mu[item]
        ranks[item] = rank


@compile_kernel
def _rank_items(mu: Floats, support: Ints, sorted_items: Ints, item_ranks: Ints) -> None:
    """Fill `item_ranks` from 1, by descending `mu`. An item without support gets 0."""
    cluster_count, item_count = mu.shape
    ranks = np.empty(item_count, np.int64)
    for cluster in range(cluster_count):
        if item_count <= _MAX_COUNTED_ITEMS:
            _rank_by_counting(mu[cluster], ranks)
        else:
            _rank_by_sorting(mu[cluster], sorted_items[cluster], ranks)
        for item in range(item_count):
            item_ranks[np.uint64(2 * item + cluster)] = ranks[item] * (support[cluster, item] > 0)


@compile_kernel
def _centre_ranks(order_ranks: Ints, mean_ranks: Ints, x: Ints, y: Ints) -> None:
    """Fill `x` and `y` with twice a tile's centred mid-ranks in its orders and in the order means.

    That is the number of shared items before the entry minus the number after it, so counting
    replaces sorting. It is 0 for an entry that is not shared.
    """
    zero, one = x.dtype.type(0), x.dtype.type(1)
    for b in range(len(order_ranks)):
        order_b, mean_b = (
            load_row(order_ranks, b, VECTOR_BYTES),
            load_row(mean_ranks, b, VECTOR_BYTES),
        )
        is_b_shared = min(one, mean_b)
        x_b = y_b = zero * mean_b
        for a in range(b):
            mean_a = load_row(mean_ranks, a, VECTOR_BYTES)
            is_shared = min(is_b_shared, mean_a)  # Clipping to it gives a sign, or 0.
            x_sign = min(order_b - load_row(order_ranks, a, VECTOR_BYTES), is_shared)
            y_sign = max(min(mean_b - mean_a, is_shared), zero - is_shared)
            store_row(x, a, load_row(x, a, VECTOR_BYTES) - x_sign)
            store_row(y, a, load_row(y, a, VECTOR_BYTES) - y_sign)
            x_b, y_b = x_b + x_sign, y_b + y_sign
        store_row(x, b, x_b)
        store_row(y, b, y_b)


@compile_kernel
def _sum_products(x: Ints, y: Ints, length: int, sums: Ints, tile: int) -> None:
    """Set one tile's `sums`, from its first `length` positions."""
    xy = xx = yy = sums.dtype.type(0) * widen_lanes(load_row(x, 0, VECTOR_BYTES), sums)
    for position in range(length):
        x_values = widen_lanes(load_row(x, position, VECTOR_BYTES), sums)
        y_values = widen_lanes(load_row(y, position, VECTOR_BYTES), sums)
        xy, xx, yy = xy + x_values * y_values, xx + x_values * x_values, yy + y_values * y_values
    store_row(sums[0], tile, xy)
    store_row(sums[1], tile, xx)
    store_row(sums[2], tile, yy)


@compile_kernel
def _correlate_sums(sums: Ints, rho: Floats) -> None:
    """Fill `rho` with Σxy / √(Σx² Σy²), or 0 where that is undefined."""
    xy, xx, yy = sums[0], sums[1], sums[2]
    scale = np.float32(1e5)  # Correlations that agree to five decimals are tied.
    for cluster in range(len(rho)):
        for order in range(rho.shape[1]):
            lane = np.uint64(2 * order + cluster)
            norm = np.sqrt(max(np.float32(xx[lane]) * np.float32(yy[lane]), np.float32(1)))
            rho[cluster, order] = np.rint(np.float32(xy[lane]) / norm * scale) / scale


@compile_kernel
def compute_rho(
    orders: Orders, mu: Floats, support: Ints, sorted_items: Ints, workspace: Workspace, rho: Floats
) -> None:
    """Fill `rho` over the shared items. Like `mu`, it has a row for each of one or two clusters."""
    item_ranks, mean_ranks, x, y, sums = workspace
    _rank_items(mu, support, sorted_items, item_ranks)
    item_pairs = item_ranks.view(orders.rank_pair_dtype)
    entry_pairs = mean_ranks.ravel().view(orders.rank_pair_dtype)
    items, tile_size = orders.item.ravel(), orders.item.shape[1]
    for tile in range(len(orders.tile_starts) - 1):
        start, end = orders.tile_starts[tile], orders.tile_starts[tile + 1]
        for entry in range((end - start) * tile_size):
            entry_pairs[entry] = item_pairs[items[np.uint64(start * tile_size + entry)]]
        _centre_ranks(orders.rank[start:end], mean_ranks, x, y)
        _sum_products(x, y, end - start, sums, tile)
    _correlate_sums(sums, rho)
