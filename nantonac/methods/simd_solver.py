"""A numba kernel that solves and inverts a stack of small positive definite systems.

Each SIMD lane holds a different matrix, so the scalar Cholesky algorithm vectorises at any size.
"""

from typing import Any

import numpy as np

from nantonac.core.arrays import Floats, Ints
from nantonac.core.compilation import compile_kernel
from nantonac.methods.simd import TILE_SIZE, load_row, store_row, transpose_tile

_VECTOR_BYTES = 128  # Several registers, whose independent sums hide the arithmetic's latency.


def allocate_workspace(size: int, dtype: np.dtype[Any]) -> Floats:
    """Return zeroed (vectors, lanes) for `solve_in_lanes`, aligned to the cache lines."""
    buffer = np.zeros(((size + 2) * (size + 1) + 1) * _VECTOR_BYTES, dtype=np.uint8)
    start = -buffer.ctypes.data % _VECTOR_BYTES
    return buffer[start : start - _VECTOR_BYTES].reshape(-1, _VECTOR_BYTES).view(dtype)


@compile_kernel
def _transpose_rows(source: Floats, source_rows: Ints, target: Floats, target_rows: Ints) -> None:
    """Set each target[target_rows[j], i] to source[source_rows[i], j]."""
    row_count, column_count = len(source_rows), len(target_rows)
    if min(row_count, column_count) < TILE_SIZE:
        for i in range(row_count):
            for j in range(column_count):
                target[target_rows[j], i] = source[source_rows[i], j]
        return
    for i in range(0, row_count, TILE_SIZE):
        for j in range(0, column_count, TILE_SIZE):  # The last tile overlaps the one before it.
            corner = min(i, row_count - TILE_SIZE), min(j, column_count - TILE_SIZE)
            transpose_tile(source, source_rows, target, target_rows, corner)


@compile_kernel
def solve_in_lanes(
    matrices: Floats, cells: Ints, vectors: Floats, add_outer_product: bool, work: Floats
) -> None:
    """Overwrite `matrices` and `vectors` with the results of `linear_algebra.solve_and_invert`."""
    size, lane_count = len(cells), work.shape[1]
    # `work` has a matrix of SIMD vectors: the lower triangle of A, and then the rows b and x.
    # The entries above the diagonal stay 0. numba inlines the inner functions.
    b_row, x_row = size, size + 1

    def get_index(i: int, j: int) -> int:
        return i * (size + 1) + j  # The padding avoids cache conflicts within a column.

    def load(i: int, j: int) -> Any:
        return load_row(work, get_index(i, j), _VECTOR_BYTES)

    def store(i: int, j: int, value: Any) -> None:
        store_row(work, get_index(i, j), value)

    zero = load(0, size)

    # Each inner loop computes the sums for two entries, which share their loads of one factor. If
    # only one entry remains, it is computed twice.
    def factorize_matrix() -> None:
        """Replace A by its Cholesky factor L, with reciprocals on the diagonal."""
        for j in range(size):
            for i in range(j, size, 2):
                next_i, total, next_total = min(i + 1, size - 1), zero, zero
                for k in range(j):
                    total = total + load(j, k) * load(i, k)
                    next_total = next_total + load(j, k) * load(next_i, k)
                entry, next_entry = load(i, j) - total, load(next_i, j) - next_total
                store(i, j, entry)
                store(next_i, j, next_entry)
            pivot = get_index(j, j)
            for lane in range(lane_count):
                work[pivot, lane] = np.reciprocal(np.sqrt(work[pivot, lane]))
            for i in range(j + 1, size):
                store(i, j, load(i, j) * load(j, j))

    def invert_factor() -> None:
        """Replace L by X = L⁻¹."""
        for i in range(size):
            scale = zero - load(i, i)
            for j in range(0, i, 2):
                next_j, total, next_total = min(j + 1, i - 1), zero, zero
                for k in range(j, i):
                    total = total + load(i, k) * load(k, j)
                    next_total = next_total + load(i, k) * load(k, next_j)
                store(i, j, total * scale)
                store(i, next_j, next_total * scale)

    def multiply_factors() -> None:
        """Replace X by A⁻¹ = XᵀX."""
        for i in range(size):
            for j in range(0, i + 1, 2):
                next_j, total, next_total = min(j + 1, i), zero, zero
                for k in range(i, size):
                    total = total + load(k, i) * load(k, j)
                    next_total = next_total + load(k, i) * load(k, next_j)
                store(i, j, total)
                store(i, next_j, next_total)

    def compute_solution() -> None:
        """Set x = A⁻¹b, and add xxᵀ to A⁻¹ if `add_outer_product`."""
        for i in range(size):
            total = zero
            for k in range(size):
                total = total + load(max(i, k), min(i, k)) * load(b_row, k)
            store(x_row, i, total)
        if add_outer_product:
            for i in range(size):
                for j in range(i + 1):
                    store(i, j, load(i, j) + load(x_row, i) * load(x_row, j))

    # The row of `work` for each column of `matrices` and of `vectors`.
    matrix_indices = np.empty(matrices.shape[1], np.intp)
    b_indices, x_indices = np.empty(size, np.intp), np.empty(size, np.intp)
    for i in range(size):
        b_indices[i], x_indices[i] = get_index(b_row, i), get_index(x_row, i)
        for j in range(i + 1):
            matrix_indices[cells[i, j]] = matrix_indices[cells[j, i]] = get_index(i, j)

    systems = np.empty(lane_count, np.intp)
    for first_system in range(0, len(matrices), lane_count):
        for lane in range(lane_count):  # Unused lanes repeat the last system.
            systems[lane] = min(first_system + lane, len(matrices) - 1)
        _transpose_rows(matrices, systems, work, matrix_indices)
        _transpose_rows(vectors, systems, work, b_indices)
        factorize_matrix()
        invert_factor()
        multiply_factors()
        compute_solution()
        _transpose_rows(work, matrix_indices, matrices, systems)
        _transpose_rows(work, x_indices, vectors, systems)
