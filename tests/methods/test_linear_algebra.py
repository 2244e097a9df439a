import numpy as np
import pytest
from scipy.sparse import csr_array

from nantonac.methods.linear_algebra import (
    LowRankMatrix,
    add_sparse_product,
    gather_submatrix,
    get_diagonal,
    multiply_sparse,
    solve_and_invert,
    solve_plus_diagonal,
)

# NumPy handles the first count. The second needs the kernels, and leaves some SIMD lanes unused.
with_row_counts = pytest.mark.parametrize("row_count", [1, 41])


@with_row_counts
@pytest.mark.parametrize("size", [1, 9, 34])
def test_solve_plus_diagonal_ill_conditioned_stack_matches_lapack(row_count, size):
    rng = np.random.default_rng(0)
    roots, vectors = rng.normal(size=(row_count, size, size)), rng.normal(size=(row_count, size))
    # An uninformative site puts a very large variance on the diagonal.
    stack, diagonal = roots @ roots.mT, 10 ** rng.uniform(-1, 6, (row_count, size))
    solution, inverse = solve_plus_diagonal(stack, diagonal, vectors)
    expected = np.linalg.inv(stack + np.eye(size) * diagonal[:, None])
    np.testing.assert_allclose(inverse, expected, atol=1e-10)
    np.testing.assert_allclose(solution, np.matvec(expected, vectors), atol=1e-10)


@with_row_counts
@pytest.mark.parametrize(("dtype", "tolerance"), [(np.float32, 1e-5), (np.float64, 1e-13)])
def test_solve_and_invert_packed_matrices_become_second_moments(row_count, dtype, tolerance):
    rng, cells = np.random.default_rng(0), np.array([[0, 1, 2], [1, 3, 4], [2, 4, 5]])
    packed = (rng.uniform(-1, 1, (row_count, 6)) + np.array([4, 0, 0, 4, 0, 4])).astype(dtype)
    vectors = rng.normal(size=(row_count, 3)).astype(dtype)
    inverse = np.linalg.inv(packed[:, cells].astype(float))
    solution = np.matvec(inverse, vectors)
    solve_and_invert(packed, cells, vectors, add_outer_product=True)
    np.testing.assert_allclose(vectors, solution, atol=tolerance)
    expected = inverse + solution[:, :, None] * solution[:, None, :]
    np.testing.assert_allclose(packed[:, cells], expected, atol=tolerance)


@with_row_counts
@pytest.mark.parametrize("storage", ["csr", "csc"])
def test_add_sparse_product_any_entry_order_matches_dense_product(row_count, storage):
    rng = np.random.default_rng(0)
    matrix = rng.normal(size=(row_count, 12)) * (rng.random((row_count, 12)) < 0.5)
    pattern, dense = csr_array(matrix).asformat(storage).tocoo(), rng.normal(size=(12, 37))
    sums = np.ones((row_count, 37))
    add_sparse_product(pattern, 2 * pattern.data, dense, sums)
    np.testing.assert_allclose(sums, 1 + 2 * matrix @ dense)


def test_low_rank_matrix_operations_match_dense_array():
    rng = np.random.default_rng(0)
    diagonal, loadings = rng.uniform(1, 2, 7), rng.normal(size=(7, 3))
    other, indices = rng.normal(size=(7, 2)), np.array([[5, 0, 3], [1, 6, 5]])
    low_rank = LowRankMatrix(diagonal, loadings, loadings)
    dense = np.diag(diagonal) + loadings @ loadings.T
    np.testing.assert_allclose(low_rank[np.ix_(*indices)], dense[np.ix_(*indices)])
    np.testing.assert_allclose(low_rank @ other, dense @ other)
    np.testing.assert_allclose(get_diagonal(low_rank), dense.diagonal())
    for matrix in (low_rank, dense):
        expected = dense[np.ix_(indices[0], indices[0])]
        np.testing.assert_allclose(gather_submatrix(matrix, indices[0]), expected)
        product = multiply_sparse(csr_array(other.T), matrix, indices[0])
        np.testing.assert_allclose(product, (other.T @ dense)[:, indices[0]])
    stack = LowRankMatrix(diagonal[None], loadings[None], loadings[None])
    solution, inverse = solve_plus_diagonal(stack, diagonal[None] ** 2, other.T[:1])
    expected = np.linalg.inv(dense + np.diag(diagonal**2))
    np.testing.assert_allclose((inverse @ np.eye(7))[0], expected)
    np.testing.assert_allclose(solution[0], expected @ other[:, 0])
