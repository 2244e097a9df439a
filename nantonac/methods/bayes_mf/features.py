"""Side features for the priors of bayes-mf: implicit feedback (who rated what) and categories."""

from collections import Counter

import numpy as np
from scipy import linalg
from scipy.sparse import coo_array, csr_array

from nantonac.core.arrays import Floats, Ints, divide_or_zero
from nantonac.core.catalogue import Catalogue
from nantonac.methods.linear_algebra import add_sparse_product

MAX_CATEGORIES = 100
METADATA_WEIGHT = 0.3  # For categories and log counts. Implicit features have a norm of about 1.
OVERSAMPLING = 10
POWER_ITERATIONS = 3
_RANK_TOLERANCE = 1e-12  # Of a squared singular value, relative to the largest.


def build_implicit_matrix(ratings: csr_array) -> csr_array:
    """Put 1/√n at each of a row's n stored entries, so that every nonempty row has norm 1."""
    counts = np.diff(ratings.indptr)
    weights = np.repeat(np.maximum(counts, 1) ** -0.5, counts)
    return csr_array((weights, ratings.indices, ratings.indptr), ratings.shape)


def compute_embeddings(ratings: csr_array, rank: int, rng: np.random.Generator) -> Floats:
    """Return (columns, ≤ rank) embeddings, similar for columns that are rated in the same rows.

    They are the leading right singular vectors of the implicit matrix.
    """
    popularity = np.bincount(ratings.indices, minlength=ratings.shape[1])
    # Without damping, the most popular columns dominate every singular vector.
    damping = divide_or_zero(np.ones(1), popularity**0.25)
    damped = build_implicit_matrix(ratings).tocoo()
    damped.data *= damping[damped.col]
    embeddings = damping[:, None] * _compute_right_singular_vectors(damped, rank, rng)
    # Centring keeps a user with a few typical items near the average user.
    centred = embeddings - popularity @ embeddings / popularity.sum()
    # If all rows rate the same columns, only rounding error remains, which must not be scaled up.
    min_norm = 0.01 * np.linalg.norm(damped.data)
    norm = max(np.linalg.norm(compute_features(ratings, centred)), min_norm)
    return np.asarray(centred * np.sqrt(np.count_nonzero(np.diff(ratings.indptr))) / norm)


def compute_features(ratings: csr_array, embeddings: Floats) -> Floats:
    """Return the rows' implicit features, from the `embeddings` of the columns that they rated."""
    return _multiply_dense(build_implicit_matrix(ratings).tocoo(), embeddings)


def _compute_right_singular_vectors(
    matrix: coo_array, rank: int, rng: np.random.Generator
) -> Floats:
    """Return up to `rank` leading vectors as columns, and zeros for a singular value of 0.

    The result is exact if the shorter side of `matrix` fits in the basis. Otherwise it comes from
    randomised subspace iteration (Halko, Martinsson and Tropp 2011) on that side.
    """
    is_wide = matrix.shape[0] < matrix.shape[1]
    tall = matrix.T if is_wide else matrix
    basis: Floats
    if rank + OVERSAMPLING >= tall.shape[1]:
        basis, projected = np.eye(tall.shape[1]), tall.toarray()
    else:
        basis = rng.standard_normal((tall.shape[1], rank + OVERSAMPLING))
        for _ in range(POWER_ITERATIONS):
            product = _multiply_dense(tall.T, _multiply_dense(tall, basis))
            basis = linalg.lu(product, permute_l=True)[0]  # Keeps the columns independent.
        basis = np.ascontiguousarray(np.linalg.qr(basis).Q)
        projected = _multiply_dense(tall, basis)
    squares, rotation = np.linalg.eigh(projected.T @ projected)
    squares, rotation = squares[::-1][:rank], rotation[:, ::-1][:, :rank]
    singular_values = np.sqrt(squares * (squares > _RANK_TOLERANCE * squares[:1]))
    if is_wide:
        return np.asarray(projected @ divide_or_zero(rotation, singular_values))
    return np.asarray(basis @ (rotation * (singular_values > 0)))


def _multiply_dense(matrix: coo_array, dense: Floats) -> Floats:
    product = np.zeros((matrix.shape[0], dense.shape[1]))
    add_sparse_product(matrix, matrix.data, dense, product)
    return product


def build_item_features(items: Catalogue, rater_counts: Ints, implicit_features: Floats) -> Floats:
    """Return (items, features): `implicit_features`, log rater count, and category indicators."""
    is_rated = rater_counts > 0
    # An unrated item gets the smallest observed count, to avoid extrapolation.
    popularity = np.log1p(np.maximum(rater_counts, rater_counts[is_rated].min()))
    category_counts = Counter(category for item in items for category in item.categories)
    columns = {name: k for k, (name, _) in enumerate(category_counts.most_common(MAX_CATEGORIES))}
    indicators = np.zeros((len(items), len(columns)))
    for row, item in enumerate(items):
        for category in columns.keys() & item.categories:
            indicators[row, columns[category]] = 1
    metadata = np.column_stack([popularity, indicators])
    centred = metadata - metadata[is_rated].mean(axis=0)
    return np.hstack([implicit_features, METADATA_WEIGHT * centred])
