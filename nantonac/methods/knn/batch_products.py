"""Two sparse matrix products as numba loops, which take half of SciPy's time.

Only a large batch of query users repays importing numba. Both add terms in SciPy's order.
"""

import numpy as np
from scipy import sparse

from nantonac.core.arrays import Floats, Ints
from nantonac.core.compilation import compile_kernel

_LANES = 16  # Columns per pass of a vectorised loop. Padding avoids a scalar remainder.


def multiply_rows(rows: Floats, matrix: sparse.csr_array) -> Floats:
    """Return `rows @ matrix`, for `rows` that are mostly zeros."""
    product = np.zeros((len(rows), matrix.shape[1]))
    _add_scaled_sparse_rows(rows, matrix.indptr, matrix.indices, matrix.data, product)
    return product


def multiply_transposed(rows: Floats, matrix: sparse.csr_array) -> Floats:
    """Return `rows @ matrix.T`."""
    columns = np.zeros((matrix.shape[1], -(-len(rows) // _LANES) * _LANES))
    columns[:, : len(rows)] = rows.T
    product = np.zeros((matrix.shape[0], columns.shape[1]))
    _add_scaled_dense_rows(columns, matrix.indptr, matrix.indices, matrix.data, product)
    return product.T[: len(rows)]


@compile_kernel
def _add_scaled_sparse_rows(
    rows: Floats, starts: Ints, user: Ints, values: Floats, product: Floats
) -> None:
    for row in range(len(rows)):
        for item in range(rows.shape[1]):
            factor = rows[row, item]
            if factor != 0:
                for entry in range(np.uint32(starts[item]), np.uint32(starts[item + 1])):
                    product[row, np.uint32(user[entry])] += factor * values[entry]


@compile_kernel
def _add_scaled_dense_rows(
    columns: Floats, starts: Ints, user: Ints, values: Floats, product: Floats
) -> None:
    for item in range(len(product)):
        for entry in range(np.uint32(starts[item]), np.uint32(starts[item + 1])):
            row, value = np.uint32(user[entry]), values[entry]
            for column in range(columns.shape[1]):
                product[item, column] += value * columns[row, column]
