"""The variational E-step of bayes-mf. It is symmetric in users and items: "rows" are either.

A row has a latent vector x of dimension d = rank + 2. y is the vector of a column that it rated.
"""

from collections.abc import Iterator
from dataclasses import dataclass
from functools import lru_cache

import numpy as np
from numpy.typing import DTypeLike
from scipy.sparse import coo_array

from nantonac.core.arrays import Floats, Ints
from nantonac.methods.linear_algebra import add_sparse_product, solve_and_invert

BLOCK_CELLS = 2_000_000  # Rows per block × d².


@dataclass(frozen=True)
class FactorPosterior:
    mean: Floats  # (rows, d): E[x]
    second_moment: Floats  # (rows, d(d + 1)/2): E[xxᵀ], packed.
    noise_precision: Floats  # (rows,): τ. A rating's precision is its user's τ times its item's.

    @classmethod
    def allocate(
        cls, row_count: int, dimension: int, noise_precision: float, dtype: DTypeLike
    ) -> FactorPosterior:
        """The moments are uninitialised."""
        return cls(
            np.empty((row_count, dimension), dtype),
            np.empty((row_count, dimension * (dimension + 1) // 2), dtype),
            np.full(row_count, noise_precision, dtype),
        )

    def select_rows(self, rows: Ints | slice) -> FactorPosterior:
        return FactorPosterior(
            self.mean[rows], self.second_moment[rows], self.noise_precision[rows]
        )


@dataclass(frozen=True)
class RatingSums:
    """Sums over each row's ratings z, weighted by the noise precision of the rated column."""

    sum_of_squares: Floats  # (rows,): Σ z²
    cross_moment: Floats  # (rows, d): Σ z E[y]

    @classmethod
    def from_ratings(cls, ratings: coo_array, columns: FactorPosterior) -> RatingSums:
        weighted = columns.noise_precision.take(ratings.col) * ratings.data
        cross_moment = np.zeros((ratings.shape[0], columns.mean.shape[1]), weighted.dtype)
        add_sparse_product(ratings, weighted, columns.mean, cross_moment)
        squares = np.bincount(ratings.row, weighted * ratings.data, ratings.shape[0])
        return cls(squares, cross_moment)


def add_rating_precisions(
    ratings: coo_array, columns: FactorPosterior, noise_precision: Floats, sums: Floats
) -> None:
    """Add each row's Σ E[yyᵀ] · the column's τ · its `noise_precision` to the packed `sums`."""
    weights = noise_precision.take(ratings.row) * columns.noise_precision.take(ratings.col)
    add_sparse_product(ratings, weights, columns.second_moment, sums)


def solve_moments(
    rows: FactorPosterior, sums: RatingSums, prior_natural_mean: Floats, prior_precision: Floats
) -> Floats:
    """Compute the moments of `rows` in place, and return each row's weighted Σ E[(z − x · y)²].

    On entry, `rows.second_moment` is the posterior precision P. Reusing it saves memory traffic.
    """
    cross_moment = rows.noise_precision[:, None] * sums.cross_moment
    rows.mean[:] = natural_mean = prior_natural_mean + cross_moment
    cells = _build_packed_indices(rows.second_moment.shape[1])
    solve_and_invert(rows.second_moment, cells, rows.mean, add_outer_product=True)
    # τ Σ E[(x · y)²] = tr((P − prior_precision) E[xxᵀ]), and tr(P E[xxᵀ]) = d + E[x]ᵀ P E[x].
    trace_weights = pack_symmetric(2 * prior_precision - np.diag(prior_precision.diagonal()))
    terms = len(cells) + np.vecdot(rows.mean, natural_mean - 2 * cross_moment)
    terms -= rows.second_moment @ trace_weights
    return np.asarray(np.maximum(sums.sum_of_squares + terms / rows.noise_precision, 0))


def estimate_noise_precision(
    squared_error: Floats, rating_count: Ints, prior_variance: float, prior_strength: float
) -> Floats:
    """Return each row's τ, with `prior_strength` pseudo-ratings of variance `prior_variance`."""
    return (rating_count + prior_strength) / (squared_error + prior_strength * prior_variance)


def iterate_blocks(row_count: int, dimension: int) -> Iterator[slice]:
    block_size = BLOCK_CELLS // dimension**2
    return (slice(start, start + block_size) for start in range(0, row_count, block_size))


def pack_outer_products(vectors: Floats) -> Floats:
    """Return each row's xxᵀ, packed."""
    i, j = np.triu_indices(vectors.shape[1])
    return np.asarray(vectors.T[i] * vectors.T[j]).T


def pack_symmetric(matrix: Floats) -> Floats:
    """Return only the upper triangle, which halves the time and memory of fitting."""
    return np.asarray(matrix[~np.tri(len(matrix), k=-1, dtype=bool)])


def unpack_symmetric(packed: Floats) -> Floats:
    return packed.take(_build_packed_indices(packed.shape[-1]), axis=-1)


@lru_cache(maxsize=4)
def _build_packed_indices(packed_length: int) -> Ints:
    """Return the (d, d) index of each matrix entry in the packed upper triangle."""
    dimension = int(np.sqrt(2 * packed_length))
    indices = np.zeros((dimension, dimension), dtype=np.intp)
    indices[np.triu_indices(dimension)] = np.arange(packed_length)
    return np.maximum(indices, indices.T)
