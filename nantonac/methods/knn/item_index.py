"""The inverted index of the neighbourhood methods: for each item, who answered it and how."""

from dataclasses import dataclass
from functools import cached_property
from typing import Any

import numpy as np
from scipy import sparse

from nantonac.core.arrays import Floats, Ints
from nantonac.core.sparse_rows import SparseRows
lazy from nantonac.methods.knn import batch_products

type EntryFeatures = dict[str, Floats]  # Named arrays with one value per (user, item) entry.

MAX_DENSE_CELLS = 2**16  # Up to this size, a dense matrix is faster to build than a sparse one.


@dataclass(frozen=True)
class ItemIndex:
    """Entries grouped by item, in compressed sparse row layout."""

    user_count: int
    starts: Ints
    user: Ints
    features: EntryFeatures

    @classmethod
    def from_rows(cls, rows: SparseRows, item_count: int, features: EntryFeatures) -> ItemIndex:
        by_item, starts = rows.group_by_item(item_count)
        features = {name: _downcast_if_exact(values[by_item]) for name, values in features.items()}
        users = rows.row[by_item].astype(np.int32)
        return cls(rows.row_count, starts.astype(np.int32), users, features)

    @property
    def lengths(self) -> Ints:
        return self.starts[1:] - self.starts[:-1]

    def select_items(self, items: Ints) -> ItemIndex:
        lengths = self.lengths[items]
        starts = np.append(0, np.cumsum(lengths)).astype(np.int32)
        entries = np.arange(starts[-1]) + np.repeat(self.starts[items] - starts[:-1], lengths)
        features = {name: values[entries] for name, values in self.features.items()}
        return ItemIndex(self.user_count, starts, self.user[entries], features)


class FeatureMatrices(dict[str, Any]):
    """Each feature as an items × users matrix, built on demand and cached for one prediction."""

    def __init__(self, index: ItemIndex, dtype: type = float, is_dense: bool = False) -> None:
        self.index, self.dtype, self.is_dense = index, dtype, is_dense

    def __missing__(self, name: str) -> Any:
        index = self.index
        values = get_feature(index.features, name, self.dtype)
        shape = (len(index.starts) - 1, index.user_count)
        if self.is_dense:
            self[name] = np.zeros(shape, dtype=self.dtype)
            self[name].put(self._cells, values)
        else:
            self[name] = sparse.csr_array((values, index.user, index.starts), shape=shape)
        return self[name]

    @cached_property
    def _cells(self) -> Ints:
        index = self.index
        return (np.arange(len(index.starts) - 1) * index.user_count).repeat(
            index.lengths
        ) + index.user

    def select_items(self, items: Ints) -> FeatureMatrices:
        return type(self)(self.index.select_items(items), self.dtype, self.is_dense)

    def sum_over_items(self, factors: Floats, name: str) -> Floats:
        """Return (rows, users) sums of a feature, weighted by (rows, items) `factors`."""
        return np.ascontiguousarray(factors @ self[name])

    def sum_over_users(self, factors: Floats, name: str) -> Floats:
        """Return (rows, items) sums of a feature, weighted by (rows, users) `factors`."""
        return np.asarray(self[name] @ factors.T).T


class BatchFeatureMatrices(FeatureMatrices):
    """Sparse matrices for a large batch of query users."""

    def sum_over_items(self, factors: Floats, name: str) -> Floats:
        return batch_products.multiply_rows(factors, self[name])

    def sum_over_users(self, factors: Floats, name: str) -> Floats:
        return batch_products.multiply_transposed(factors, self[name])


class SharedItems:
    """Computes sums over the items that each query user shares with each neighbour."""

    def __init__(self, query: SparseRows, features: EntryFeatures, matrices: FeatureMatrices):
        self.query, self.features, self.matrices = query, features, matrices
        self.column = query.item
        if not (matrices.is_dense or isinstance(matrices, BatchFeatureMatrices)):
            query_items, self.column = np.unique(query.item, return_inverse=True)
            is_dense = len(query_items) * matrices.index.user_count <= MAX_DENSE_CELLS
            self.matrices = FeatureMatrices(
                matrices.index.select_items(query_items), is_dense=is_dense
            )

    def sum_products(self, query_names: list[str], neighbour_name: str) -> Floats:
        """Return Σ query feature × neighbour feature, as query_names × queries × neighbours."""
        matrix, shape = self.matrices[neighbour_name], (len(query_names), self.query.row_count)
        stacked = np.zeros((*shape, matrix.shape[0]), dtype=matrix.dtype)
        values = [get_feature(self.features, name) for name in query_names]
        stacked[:, self.query.row, self.column] = values
        factors = stacked.reshape(shape[0] * shape[1], -1)
        return self.matrices.sum_over_items(factors, neighbour_name).reshape(*shape, -1)


def get_feature(features: EntryFeatures, name: str, dtype: type = float) -> Floats:
    """Return a stored feature or a derived one: "one" (the constant) or "square" (of "value")."""
    if name == "one":
        return np.ones(len(next(iter(features.values()))), dtype)
    if name == "square":
        return np.square(features["value"], dtype=dtype)
    return features[name].astype(dtype, copy=False)


def _downcast_if_exact(values: Floats) -> Floats:
    with np.errstate(over="ignore"):
        downcast = values.astype(np.float32)
    return downcast if (downcast == values).all() else values
