"""Linear algebra on stacks of small matrices, and on diagonal-plus-low-rank matrices."""

from dataclasses import dataclass

import numpy as np
from scipy.sparse import coo_array, csr_array

from nantonac.core.arrays import Floats, Ints
from nantonac.core.compilation import compile_kernel
lazy from nantonac.methods.simd_solver import allocate_workspace, solve_in_lanes

# Less work than this is left to NumPy, so that a single query never loads numba.
MIN_COMPILED_ROWS = 16
_MAX_UNCOMPILED_ENTRIES = 10_000


def solve_and_invert(
    matrices: Floats, cells: Ints, vectors: Floats, add_outer_product: bool = False
) -> None:
    """Overwrite each b in `vectors` with x = A⁻¹b, and each A in `matrices` with A⁻¹, or A⁻¹ + xxᵀ.

    A is positive definite, and is stored as a row: entry (i, j) is in the column `cells[i, j]`.
    """
    if len(matrices) >= MIN_COMPILED_ROWS:
        workspace = allocate_workspace(len(cells), matrices.dtype)
        solve_in_lanes(matrices, cells, vectors, add_outer_product, workspace)
        return
    inverse = np.linalg.inv(matrices.take(cells, axis=1))
    vectors[:] = np.matvec(inverse, vectors)
    if add_outer_product:
        inverse += vectors[:, :, None] * vectors[:, None, :]
    matrices[:, cells] = inverse


def load_solver() -> None:
    """Load numba and the float64 kernel of `solve_and_invert`, which takes 0.4 s the first time."""
    matrices, vectors = np.ones((2, MIN_COMPILED_ROWS, 1))
    solve_and_invert(matrices, np.zeros((1, 1), np.intp), vectors)


def add_sparse_product(pattern: coo_array, weights: Floats, dense: Floats, sums: Floats) -> None:
    """Add M @ `dense` to `sums`, where M has `weights` at the distinct entries of `pattern`."""
    if len(sums) >= MIN_COMPILED_ROWS or len(weights) > _MAX_UNCOMPILED_ENTRIES:
        compile_kernel(_add_weighted_rows, fastmath=True)(*pattern.coords, weights, dense, sums)
        return
    used, columns = np.unique(pattern.col, return_inverse=True)
    matrix = np.zeros((len(sums), len(used)), sums.dtype)
    matrix[pattern.row, columns] = weights
    sums += matrix @ dense[used]


def _add_weighted_rows(
    rows: Ints, columns: Ints, weights: Floats, dense: Floats, sums: Floats
) -> None:
    """Faster than SciPy, whose build uses no wide SIMD instructions."""
    e = 0
    while e < len(weights):
        row = rows[e]
        if e + 3 < len(weights) and row == rows[e + 1] == rows[e + 2] == rows[e + 3]:
            # Four entries of a row share one load and one store of its sums.
            c0, c1, c2, c3 = columns[e], columns[e + 1], columns[e + 2], columns[e + 3]
            w0, w1, w2, w3 = weights[e], weights[e + 1], weights[e + 2], weights[e + 3]
            for k in range(sums.shape[1]):
                pair = w0 * dense[c0, k] + w1 * dense[c1, k]
                sums[row, k] += pair + w2 * dense[c2, k] + w3 * dense[c3, k]
            e += 4
        else:
            column, weight = columns[e], weights[e]
            for k in range(sums.shape[1]):
                sums[row, k] += weight * dense[column, k]
            e += 1


@dataclass(frozen=True)
class LowRankMatrix:
    """diag(diagonal_term) + left · rightᵀ, or a stack of them. Supports indexing and `@`."""

    diagonal_term: Floats  # (…, n)
    left: Floats  # (…, n, rank)
    right: Floats  # (…, n, rank)

    def __len__(self) -> int:
        return len(self.diagonal_term)

    def __getitem__(self, indices: tuple[Ints, ...]) -> Floats:
        row, column = indices
        low_rank_part = np.vecdot(self.left[row], self.right[column])
        return np.asarray(low_rank_part + self.diagonal_term[row] * (row == column))

    def __matmul__(self, other: Floats) -> Floats:
        return self.diagonal_term[..., None] * other + self.left @ (self.right.mT @ other)


type Matrix = Floats | LowRankMatrix


def get_diagonal(matrix: Matrix) -> Floats:
    if isinstance(matrix, LowRankMatrix):
        return np.asarray(matrix.diagonal_term + np.vecdot(matrix.left, matrix.right))
    return matrix.diagonal(axis1=-2, axis2=-1)


def gather_submatrix(matrix: Matrix, indices: Ints) -> Floats:
    """Return the principal submatrix for the distinct `indices`."""
    if not isinstance(matrix, LowRankMatrix):
        return matrix[indices[:, None], indices]
    return np.diag(matrix.diagonal_term[indices]) + matrix.left[indices] @ matrix.right[indices].T


def multiply_sparse(rows: csr_array, matrix: Matrix, columns: Ints) -> Floats:
    """Return (rows @ matrix)[:, columns] without computing the other columns."""
    if not isinstance(matrix, LowRankMatrix):
        return np.asarray(rows @ matrix[:, columns])
    diagonal_part = rows[:, columns].toarray() * matrix.diagonal_term[columns]
    return np.asarray(diagonal_part + rows @ matrix.left @ matrix.right[columns].T)


def solve_plus_diagonal(
    stack: Matrix, diagonal: Floats, vectors: Floats, overwrite_stack: bool = False
) -> tuple[Floats, Matrix]:
    """Return each A⁻¹b and A⁻¹, where A = stack[n] + diag(diagonal[n]) and b = vectors[n].

    Low rank is preserved, by the Woodbury identity.
    """
    if not isinstance(stack, LowRankMatrix):
        size, solution = diagonal.shape[1], vectors.copy()
        inverse = np.array(stack, order="C", copy=None if overwrite_stack else True)
        rows = inverse.reshape(len(stack), -1)
        rows[:, :: size + 1] += diagonal
        solve_and_invert(rows, np.arange(size * size).reshape(size, size), solution)
        return solution, inverse
    inverse_diagonal = 1 / (stack.diagonal_term + diagonal)
    scaled = inverse_diagonal[:, :, None] * stack.left
    projected = np.vecmat(vectors, scaled)
    factors, core = solve_plus_diagonal(stack.right.mT @ scaled, np.ones_like(projected), projected)
    solution = inverse_diagonal * vectors - np.matvec(scaled, factors)
    return solution, LowRankMatrix(inverse_diagonal, scaled @ -np.asarray(core), scaled)
