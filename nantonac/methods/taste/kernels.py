"""numba kernels between the items' parameters and the constraints of a batch of users.

Constraint s is on u[plus[s]] − u[minus[s]] if it `is_order`, and otherwise on u[plus[s]]. D is the
(S, items) matrix of those coefficients. g and H are the gradient and curvature in the constraints.

The kernels loop over pairs of constraints t ≤ s. p and m are the items plus[s] and minus[s], and q
and n are plus[t] and minus[t]. Row s of D has 1 at p and −`weight` at m, so a rating's weight is 0.
"""

from typing import Any

import numpy as np

from nantonac.core.arrays import Bools, Floats, Ints
from nantonac.core.compilation import compile_kernel
from nantonac.methods.simd import load_row, store_row, sum_lanes

LOADING_COUNT = 13  # The columns of W in Σ = diag + WWᵀ. A vector's length must be a constant.
_ROW_BYTES, _PAIR_BYTES = 8 * LOADING_COUNT, 8 * 2


@compile_kernel
def project_dense(
    plus: Ints, minus: Ints, is_order: Bools, covariance: Floats, projected: Floats
) -> None:
    """Add each user's DΣDᵀ to `projected`."""
    for user in range(len(plus)):
        for s in range(plus.shape[1]):
            p, m, weight = plus[user, s], minus[user, s], 1.0 * is_order[user, s]
            for t in range(s + 1):
                q, n = plus[user, t], minus[user, t]
                entry = projected[user, s, t] + covariance[p, q] - weight * covariance[m, q]
                if is_order[user, t]:
                    entry -= covariance[p, n] - weight * covariance[m, n]
                projected[user, s, t] = projected[user, t, s] = entry


@compile_kernel
def project_low_rank(
    plus: Ints, minus: Ints, is_order: Bools, diagonal: Floats, loadings: Floats, projected: Floats
) -> None:
    """Add each user's DΣDᵀ to `projected`, where Σ = diag(diagonal) + loadings · loadingsᵀ."""
    differences = np.empty((plus.shape[1], LOADING_COUNT))  # DW
    row_diagonal = np.zeros(len(diagonal))  # Row s of D · diag(diagonal).
    for user in range(len(plus)):
        for s in range(plus.shape[1]):
            p, m, weight = plus[user, s], minus[user, s], 1.0 * is_order[user, s]
            row = load_row(loadings, p, _ROW_BYTES) - weight * load_row(loadings, m, _ROW_BYTES)
            store_row(differences, s, row)
            row_diagonal[m] = -diagonal[m]
            row_diagonal[p] = diagonal[p]
            for t in range(s + 1):
                entry = projected[user, s, t] + row_diagonal[plus[user, t]]
                if is_order[user, t]:
                    entry -= row_diagonal[minus[user, t]]
                entry += sum_lanes(row * load_row(differences, t, _ROW_BYTES))
                projected[user, s, t] = projected[user, t, s] = entry
            row_diagonal[p] = row_diagonal[m] = 0


@compile_kernel
def accumulate_dense(
    plus: Ints,
    minus: Ints,
    is_order: Bools,
    gradient: Floats,
    curvature: Floats,
    gradient_sum: Floats,
    half_sums: Floats,
) -> None:
    """Add Dᵀg to `gradient_sum`, and DᵀHD and DᵀggᵀD to the last axis of `half_sums`.

    The last two sums are complete when `half_sums` is added to its transpose.
    """
    item_count, size = np.uintp(len(gradient_sum)), plus.shape[1]
    terms = np.empty((size, size, 2))

    def add_pair(first: int, second: int, pair: Any) -> None:
        cell = first * item_count + second
        store_row(half_sums, cell, load_row(half_sums, cell, _PAIR_BYTES) + pair)

    for user in range(len(plus)):
        for s in range(size):
            for t in range(s + 1):
                share = 0.5 if t == s else 1.0
                terms[s, t, 0] = share * curvature[user, s, t]
                terms[s, t, 1] = share * gradient[user, s] * gradient[user, t]
        for s in range(size):
            p, m, weight = plus[user, s], minus[user, s], 1.0 * is_order[user, s]
            gradient_sum[p] += gradient[user, s]
            gradient_sum[m] -= weight * gradient[user, s]
            # Without ties, constraint t + 1 starts where t ends, so their terms share a cell.
            carry = 0.0 * load_row(terms, 0, _PAIR_BYTES)
            for t in range(s + 1):
                q, n = plus[user, t], minus[user, t]
                pair = load_row(terms, s * size + t, _PAIR_BYTES)
                add_pair(p, q, pair + carry)
                add_pair(m, q, -weight * (pair + carry))
                carry = (-1.0 * is_order[user, t]) * pair
                if is_order[user, t] and (t == s or plus[user, t + 1] != n):
                    add_pair(p, n, carry)
                    add_pair(m, n, -weight * carry)
                    carry = 0.0 * carry


@compile_kernel
def accumulate_low_rank(
    plus: Ints,
    minus: Ints,
    is_order: Bools,
    gradient: Floats,
    curvature: tuple[Floats, Floats, Floats],
    loadings: Floats,
    item_sums: Floats,
    loading_gradient: Floats,
    information: Floats,
) -> int:
    """Add to the sums over users, and return the total of L, a user's number of distinct items.

    `curvature` is (diagonal, left, right) for H = diag + left · rightᵀ, or (empty, H, empty).
    `item_sums` has the columns Dᵀg, its square and the diagonal of DᵀHD. `loading_gradient` sums
    Dᵀ(ggᵀ − H)DW, and `information` sums L · DᵀHDW.
    """
    diagonal, left, right = curvature
    size, is_factored, answer_count = plus.shape[1], len(right) > 0, 0
    differences = np.empty((size, LOADING_COUNT))  # DW
    # rightᵀ · DW. A dense H is its own `left`, with the identity as `right`.
    reduced = np.empty((left.shape[2], LOADING_COUNT)) if is_factored else differences
    zero = load_row(np.zeros(LOADING_COUNT), 0, _ROW_BYTES)
    # One user's Dᵀg, and which of its entries are in use.
    item_gradient, is_used = np.zeros(len(loadings)), np.zeros(len(loadings), dtype=np.bool_)

    # numba inlines these steps. They read and write the buffers above, for one user.
    def project_loadings(user: int) -> Any:
        """Fill `differences` and `item_gradient`, and return gᵀDW."""
        projection = zero
        for s in range(size):
            p, m, weight = plus[user, s], minus[user, s], 1.0 * is_order[user, s]
            row = load_row(loadings, p, _ROW_BYTES) - weight * load_row(loadings, m, _ROW_BYTES)
            store_row(differences, s, row)
            projection = projection + gradient[user, s] * row
            item_gradient[p] += gradient[user, s]
            item_gradient[m] -= weight * gradient[user, s]
            is_used[p] = is_used[m] = True
        return projection

    def flush_item_gradient(user: int) -> int:
        """Move `item_gradient` to `item_sums`, and return the number of distinct items."""
        item_count = 0
        for s in range(size):
            for item in (plus[user, s], minus[user, s]):
                if is_used[item]:
                    item_sums[item, 0] += item_gradient[item]
                    item_sums[item, 1] += item_gradient[item] * item_gradient[item]
                    item_gradient[item], is_used[item] = 0, False
                    item_count += 1
        return item_count

    def reduce_differences(user: int) -> None:
        for k in range(len(reduced)):
            total = zero
            for t in range(size):
                total = total + right[user, t, k] * load_row(differences, t, _ROW_BYTES)
            store_row(reduced, k, total)

    def multiply_curvature(user: int, s: int) -> Any:
        """Return row s of HDW."""
        row = diagonal[user, s] * load_row(differences, s, _ROW_BYTES) if is_factored else zero
        for k in range(len(reduced)):
            row = row + left[user, s, k] * load_row(reduced, k, _ROW_BYTES)
        return row

    def compute_diagonal_terms(user: int, s: int) -> tuple[float, float]:
        """Return what row s of H adds to DᵀHD's diagonal at plus[s], and subtracts at minus[s]."""
        p, m, plus_term, minus_term = plus[user, s], minus[user, s], 0.0, 0.0
        if is_factored:  # Ratings only, so D selects distinct items.
            plus_term = diagonal[user, s]
            for k in range(len(reduced)):
                plus_term += left[user, s, k] * right[user, s, k]
        else:
            for t in range(s + 1):  # H is symmetric, so (s, t) also counts for (t, s).
                q, n, entry = plus[user, t], minus[user, t], (1 + (t < s)) * left[user, s, t]
                if q == p:
                    plus_term += entry
                elif q == m:
                    minus_term += entry
                if n == p and is_order[user, t]:
                    plus_term -= entry
                elif n == m and is_order[user, t]:
                    minus_term -= entry
        return plus_term, minus_term

    def add_item_terms(item: int, diagonal_term: float, term: Any, item_information: Any) -> None:
        item_sums[item, 2] += diagonal_term
        store_row(loading_gradient, item, load_row(loading_gradient, item, _ROW_BYTES) + term)
        store_row(information, item, load_row(information, item, _ROW_BYTES) + item_information)

    for user in range(len(plus)):
        projection = project_loadings(user)
        item_count = flush_item_gradient(user)
        answer_count += item_count
        if is_factored:
            reduce_differences(user)
        for s in range(size):
            weighted = multiply_curvature(user, s)
            term = gradient[user, s] * projection - weighted
            plus_term, minus_term = compute_diagonal_terms(user, s)
            add_item_terms(plus[user, s], plus_term, term, float(item_count) * weighted)
            if is_order[user, s]:
                add_item_terms(
                    minus[user, s], -minus_term, zero - term, -float(item_count) * weighted
                )
    return answer_count
