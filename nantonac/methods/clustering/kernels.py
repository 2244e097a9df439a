"""The numba loops of k-o'means (Kamishima 2003, Figure 1), except ρ, which is in rho_kernels.py.

An iteration updates the win counts of the orders that moved, and recomputes the clusters that
changed. Indices are unsigned, for which numba omits its check for negative ones.
"""

import ctypes
from typing import Any, NamedTuple

import numpy as np
from numba.extending import get_cython_function_address

from nantonac.core.arrays import Bools, Floats, Ints
from nantonac.core.compilation import compile_kernel
from nantonac.methods.clustering.rho_kernels import (
    Orders,
    Workspace,
    allocate_workspace,
    compute_rho,
)

# Φ⁻¹. It is passed as an argument, because numba caches no kernel with a global function pointer.
NDTRI = ctypes.CFUNCTYPE(ctypes.c_double, ctypes.c_double, ctypes.c_int)(
    get_cython_function_address("scipy.special.cython_special", "ndtri")
)
TABLE_LIMIT = 63  # From this many wins or losses, a pair is left out of `score_sums`.


class Comparisons(NamedTuple):
    """The untied item pairs in `Orders`. Distinct pair p has a cell for each winner: 2p, 2p + 1."""

    starts: Ints  # By order, into the next two, in which each order's entries are sorted by rank.
    item: Ints
    tie_end: Ints  # The first entry that this one wins against.
    cell_starts: Ints  # By order, into `cell`.
    cell: Ints  # By winning entry, then by losing entry.
    winner: Ints  # By cell.
    frequent_pairs: Ints  # Those whose counts can reach `TABLE_LIMIT`.
    score_table: Ints  # By wins and losses: what one more win adds to the score, in fixed point.
    score_unit: float


class Clusters(NamedTuple):
    """The state of one start, with one row per cluster."""

    wins: Ints  # By cell.
    score_sums: Ints  # By item. In fixed point, so that updates accumulate no rounding error.
    support: Ints
    mu: Floats
    sorted_items: Ints  # By descending `mu`. The previous iteration's result sorts quickly.
    rho: Floats
    is_stale: Bools  # Whether the members have changed since `mu` was computed.


@compile_kernel
def index_pairs(
    item: Ints,
    bounds: Ints,
    win_starts: Ints,
    entries_by_item: Ints,
    item_starts: Ints,
    cell: Ints,
    winner: Ints,
    frequency: Ints,
) -> int:
    """Fill `cell`, `winner` and each pair's `frequency`, and return the number of distinct pairs.

    An entry's row of `bounds` has the start of its order and of its tie group, then their ends.
    """
    pair_count, pair_number = 0, np.zeros(len(item_starts), np.int64)
    for first in range(len(item_starts) - 1):
        previous_count = pair_count
        for entry in entries_by_item[item_starts[first] : item_starts[first + 1]]:
            for side in (0, 2):  # Before and after the tie group.
                for other in range(bounds[entry, side], bounds[entry, side + 1]):
                    second = item[other]
                    if second > first:
                        if pair_number[second] <= previous_count:
                            winner[2 * pair_count], winner[2 * pair_count + 1] = first, second
                            pair_count += 1
                            pair_number[second] = pair_count
                        pair, better = pair_number[second] - 1, min(entry, other)
                        comparison = win_starts[better] + max(entry, other) - bounds[better, 2]
                        cell[comparison] = 2 * pair + (other < entry)
                        frequency[pair] += 1
    return pair_count


@compile_kernel
def _count_order(
    comparisons: Comparisons, clusters: Clusters, order: int, label: int, step: int
) -> None:
    """Add one order's wins to a cluster if `step` is 1, or remove them if it is −1."""
    item, table, limit = comparisons.item, comparisons.score_table, np.uint32(TABLE_LIMIT)
    wins, score_sums = clusters.wins[label], clusters.score_sums[label]
    end, comparison = comparisons.starts[order + 1], np.uint64(comparisons.cell_starts[order])
    for winner in range(comparisons.starts[order], end):
        winner_change = 0
        for loser in range(comparisons.tie_end[winner], end):
            cell = comparisons.cell[comparison]
            comparison += np.uint64(1)
            before, losses = wins[cell], wins[cell ^ np.uint32(1)]
            wins[cell] = after = np.uint32(before + step)
            change = step * table[min(before, after, limit), min(losses, limit)]
            score_sums[item[loser]] -= change
            winner_change += change
        score_sums[item[winner]] += winner_change
        clusters.support[label, item[winner]] += step


@compile_kernel
def _move_orders(
    comparisons: Comparisons, clusters: Clusters, previous: Ints, labels: Ints
) -> None:
    """Move each order's counts from its `previous` cluster, unless that is −1, to its label."""
    for order in range(len(labels)):
        if labels[order] != previous[order]:
            for label, step in ((previous[order], -1), (labels[order], 1)):
                if label >= 0:
                    _count_order(comparisons, clusters, order, label, step)
                    clusters.is_stale[label] = True
            previous[order] = labels[order]


@compile_kernel
def _compute_order_mean(
    comparisons: Comparisons, clusters: Clusters, label: int, ndtri: Any
) -> None:
    """Compute one cluster's μ, by the formula in order_mean.py."""
    mu, supported_count = clusters.mu[label], 0
    for item in range(len(mu)):
        mu[item] = clusters.score_sums[label, item] * comparisons.score_unit
        supported_count += clusters.support[label, item] > 0
    for pair in comparisons.frequent_pairs:
        wins, losses = clusters.wins[label, 2 * pair], clusters.wins[label, 2 * pair + 1]
        if max(wins, losses) >= TABLE_LIMIT:
            score = ndtri((wins + 0.5) / (wins + 1.0 + losses), 0)
            mu[comparisons.winner[2 * pair]] += score
            mu[comparisons.winner[2 * pair + 1]] -= score
    for item in range(len(mu)):
        mu[item] = np.rint(mu[item] / supported_count * 1e11) / 1e11


@compile_kernel
def _update_rho(orders: Orders, clusters: Clusters, workspace: Workspace) -> None:
    """Recompute ρ for each pair of clusters of which one is stale."""
    _, _, support, mu, sorted_items, rho, is_stale = clusters
    for label in range(0, len(mu), 2):
        end = min(label + 2, len(mu))
        if is_stale[label] or is_stale[end - 1]:
            pair = slice(label, end)
            compute_rho(orders, mu[pair], support[pair], sorted_items[pair], workspace, rho[pair])
    is_stale.fill(False)


@compile_kernel
def _assign_clusters(rho: Floats, labels: Ints, max_rho: Floats) -> None:
    """Label each order with its nearest cluster, the first one in a tie."""
    labels.fill(0)
    max_rho.fill(-np.inf)
    for label in range(len(rho)):
        for order in range(len(labels)):
            # Maxima of unconditional loads vectorise, whereas a conditional store does not.
            new_rho, best_rho, best_label = rho[label, order], max_rho[order], labels[order]
            labels[order] = max(best_label, np.int32(label * (new_rho > best_rho)))
            max_rho[order] = max(new_rho, best_rho)


@compile_kernel
def _fill_empty_clusters(original_index: Ints, k: int, labels: Ints, max_rho: Floats) -> None:
    """Give each empty cluster the worst-fit order of any cluster with several orders."""
    sizes = np.zeros(k, np.int64)
    for order in range(len(labels)):
        sizes[np.uint32(labels[order])] += 1
    for label in range(k):
        if sizes[label] == 0:
            outlier, min_key = 0, (np.float32(np.inf), 0)
            for order in range(len(labels)):
                key = (max_rho[order], original_index[order])
                if sizes[labels[order]] > 1 and key < min_key:
                    outlier, min_key = order, key
            sizes[labels[outlier]] -= 1
            labels[outlier] = label


@compile_kernel
def _update_checkpoint(checkpoint: Ints, labels: Ints) -> bool:
    """Copy `labels` to `checkpoint`, and return whether they differed."""
    change_count = 0
    for order in range(len(labels)):
        change_count += checkpoint[order] != labels[order]
        checkpoint[order] = labels[order]
    return change_count > 0


@compile_kernel
def run_start(
    orders: Orders,
    comparisons: Comparisons,
    clusters: Clusters,
    labels: Ints,
    original_index: Ints,
    max_iterations: int,
    ndtri: Any,
) -> None:
    """Iterate from `labels` and zeroed counts until no label changes, which is not guaranteed.

    It leaves the final `labels`, their order means, and the ρ by which they were assigned.
    `original_index` breaks ties between orders.
    """
    k, item_count = clusters.mu.shape
    workspace = allocate_workspace(orders, item_count)
    previous, max_rho = np.empty_like(labels), np.empty(len(labels), np.float32)
    previous.fill(-1)
    checkpoint, is_cycling = previous.copy(), False
    for iteration in range(max_iterations + 1):
        _move_orders(comparisons, clusters, previous, labels)
        has_changed = False
        for label in range(k):
            if clusters.is_stale[label]:
                has_changed = True
                _compute_order_mean(comparisons, clusters, label, ndtri)  # Step 3.
        if not has_changed or is_cycling or iteration == max_iterations:
            return
        _update_rho(orders, clusters, workspace)
        _assign_clusters(clusters.rho, labels, max_rho)  # Step 4.
        _fill_empty_clusters(original_index, k, labels, max_rho)
        # An even number of further iterations cannot change labels that alternate.
        if (max_iterations - iteration - 1) % 2 == 0:
            is_cycling = not _update_checkpoint(checkpoint, labels)
