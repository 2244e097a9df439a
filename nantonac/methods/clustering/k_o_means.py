"""k-o'means: k-means for orders (Kamishima 2003, Figure 1).

A cluster's centre is its order mean, and the dissimilarity is 1 − Spearman's ρ over the shared
items, renumbered. The iterations are in solver.py, kernels.py and rho_kernels.py.
"""

import hashlib
import threading
from collections.abc import Hashable
from dataclasses import dataclass
from operator import attrgetter
from weakref import WeakKeyDictionary

import cachetools
import numpy as np
from pydantic import Field

from nantonac.core.arrays import Floats, Ints, compute_mid_ranks, correlate_centred_ranks
from nantonac.core.memory import estimate_size_bytes
from nantonac.core.preferences import Preferences
from nantonac.core.sparse_rows import SparseRows
from nantonac.methods.base import MethodSettings
lazy from nantonac.methods.clustering.solver import Solver

_CACHE_BYTES = 8_000_000
_MAX_K = 50
_MAX_SHARED_SOLVER_SIZE = 2**18  # Σ length² over the orders. Such a solver takes a few megabytes.


class ClusterSettings(MethodSettings):
    k: int = Field(default=2, ge=1, le=_MAX_K, description="Number of clusters.")
    starts: int = Field(default=10, ge=1, le=100, description="Number of random restarts.")
    iterations: int = Field(default=30, ge=1, le=1000, description="Maximum iterations per start.")


@dataclass(frozen=True)
class Clustering:
    """Clusters, sorted by descending size."""

    labels: Ints  # (users,): the cluster index, or −1 for a user without an order.
    mu: Floats  # (items, clusters): the order means.
    support: Ints  # (items, clusters): the number of members who ordered the item.
    sizes: Ints  # (clusters,): the number of members.

    def find_nearest(self, queries: Preferences) -> Ints:
        return np.asarray(compute_rho(queries.merged_orders, self.mu, self.support).argmax(axis=1))


def compute_rho(orders: SparseRows, mu: Floats, support: Ints) -> Floats:
    """Return (orders, clusters) ρ over the shared items, or 0 where it is undefined."""
    k = mu.shape[1]
    label, entry = np.nonzero(support[orders.item].T)
    row, item = label * orders.row_count + orders.row[entry], orders.item[entry]
    shared = SparseRows(k * orders.row_count, row, item, orders.value[entry])
    mean_rank = (shared.lengths[row] + 1) / 2
    rho = correlate_centred_ranks(
        shared.rank_values().value - mean_rank,
        compute_mid_ranks(-mu[item, label], row) - mean_rank,
        lambda first, second: shared.sum_by_row(first * second),
    )
    return np.where(np.isnan(rho), 0, rho).round(5).reshape(k, -1).T


def _build_solver(data: Preferences, max_k: int) -> Solver:
    orders = data.merged_orders
    return Solver(orders.select_rows(np.flatnonzero(orders.lengths)), len(data.items), max_k)


@cachetools.cached(WeakKeyDictionary(), key=lambda data: data)
def _get_shared_solver(data: Preferences) -> Solver:
    """Return one solver for every k and seed, which is dropped with `data`."""
    return _build_solver(data, _MAX_K)


def _build_cache_key(data: Preferences, settings: ClusterSettings, seed: int) -> Hashable:
    """Hash the content, so that copies of `data` share an entry and none stays referenced."""
    orders, digest = data.merged_orders, hashlib.sha256()
    for array in (orders.row, orders.item, orders.value):
        digest.update(np.ascontiguousarray(array).data)
    return digest.digest(), orders.row_count, len(data.items), settings, seed


# CLS and HCR share one clustering, even when two threads request it concurrently.
@cachetools.cached(
    cachetools.LRUCache(_CACHE_BYTES, getsizeof=estimate_size_bytes),
    key=_build_cache_key,
    condition=threading.Condition(),
)
def fit_k_o_means(data: Preferences, settings: ClusterSettings, seed: int) -> Clustering:
    users = np.flatnonzero(data.merged_orders.lengths)
    k = min(settings.k, len(users))
    is_small = np.square(data.merged_orders.lengths).sum() <= _MAX_SHARED_SOLVER_SIZE
    solver = _get_shared_solver(data) if is_small else _build_solver(data, k)
    rng = np.random.default_rng(seed)
    round_robin = np.arange(len(users)) % k  # No initial cluster is empty.
    initial_labels = (rng.permutation(round_robin) for _ in range(settings.starts))
    best = max(solver.run_starts(initial_labels, settings.iterations), key=attrgetter("total_rho"))
    sizes = np.bincount(best.labels, minlength=k)
    by_size = np.argsort(-sizes, kind="stable")
    user_labels = np.full(data.user_count, -1, dtype=np.int16)
    user_labels[users] = np.argsort(by_size)[best.labels]
    mu, support = best.mu[by_size].T.copy(), best.support[by_size].T.copy()
    return Clustering(user_labels, mu, support, sizes[by_size])
