"""The numba kernels of all-but-one, which sum over (hidden rating, neighbour) pairs.

As in the papers, `a` is the active user's rating and `i` is the neighbour's. The kernels are serial
and release the GIL, so several threads can run them at once.
"""

from functools import partial
from typing import Any

import numba
import numpy as np
from llvmlite import ir
from numba.extending import intrinsic

from nantonac.core.arrays import Floats, Ints
from nantonac.core.compilation import compile_kernel

type CompressedRatings = tuple[Ints, Ints, Floats]  # CSR or CSC: starts, indices, ratings.

_LANES = 8  # The six sums, padded to one SIMD vector.
_CLEARING_SPEEDUP = 4  # Consecutive rows that take as long to clear as one scattered row.


def _define_add_terms(context: Any, totals: Any, row: Any, a: Any, i: Any) -> Any:
    """totals[row] += (1, a, i, a², i², a·i), as one vector operation.

    numba does not vectorise six separate additions, which doubles the evaluation's run time.
    """

    def generate_code(context: Any, builder: Any, signature: Any, arguments: Any) -> None:
        array, row, a, i = arguments
        vector = ir.VectorType(a.type, _LANES)

        def broadcast(x: Any) -> Any:
            first_lane = builder.insert_element(vector(None), x, ir.IntType(32)(0))
            mask = ir.VectorType(ir.IntType(32), _LANES)(None)
            return builder.shuffle_vector(first_lane, first_lane, mask)

        def multiply_add(x: Any, factor: Any, addend: Any) -> Any:
            product = builder.fmul(broadcast(x), factor, flags=["contract"])
            return builder.fadd(product, addend, flags=["contract"])

        one, lane_a, lane_i, lane_aa, lane_ii, lane_ai = map(vector, np.eye(6, _LANES).tolist())
        # Horner's rule in i. Its coefficients depend only on a, so LLVM hoists them from the loop.
        constant = multiply_add(a, multiply_add(a, lane_aa, lane_a), one)
        linear = multiply_add(a, lane_ai, lane_i)
        terms = multiply_add(i, multiply_add(i, lane_ii, linear), constant)
        data = context.make_array(signature.args[0])(context, builder, array).data
        pointer = builder.gep(builder.bitcast(data, vector.as_pointer()), [row])
        builder.store(builder.fadd(builder.load(pointer, align=4), terms), pointer, align=4)

    return numba.void(totals, numba.uint64, totals.dtype, totals.dtype), generate_code


_add_terms: Any = intrinsic(_define_add_terms)


@compile_kernel
def _clear_totals(totals: Floats, by_item: CompressedRatings, hidden_items: Ints) -> None:
    """Zero at least the totals of the users who rated any of `hidden_items`."""
    starts, raters, _ = by_item
    pair_count = 0
    for item in hidden_items:
        pair_count += starts[item + 1] - starts[item]
    if len(totals) < _CLEARING_SPEEDUP * pair_count:
        totals.fill(0)
        return
    for item in hidden_items:
        for entry in range(starts[item], starts[item + 1]):
            totals[raters[entry]].fill(0)


@compile_kernel
def _accumulate_totals(
    totals: Floats, by_user: CompressedRatings, by_item: CompressedRatings, user: int
) -> None:
    """Add to each neighbour's totals the terms of all the items that they share with `user`."""
    user_starts, items, user_ratings = by_user
    starts, raters, ratings = by_item
    for user_entry in range(user_starts[user], user_starts[user + 1]):
        item, a = items[user_entry], user_ratings[user_entry]
        for entry in range(starts[item], starts[item + 1]):
            _add_terms(totals, raters[entry], a, ratings[entry])


@compile_kernel
def fill_sums(
    by_user: CompressedRatings,
    by_item: CompressedRatings,
    hidden: tuple[Ints, Ints, Floats],
    sums: Floats,
    neighbours: Ints,
    values: Floats,
) -> None:
    """Fill `sums` (6 × pairs), `neighbours` and `values`, for `hidden` ratings sorted by user.

    Each user's totals are accumulated once, and each hidden rating's terms are then subtracted.
    """
    starts, raters, ratings = by_item
    users, hidden_items, hidden_ratings = hidden
    totals = np.empty((len(by_user[0]) - 1, _LANES), ratings.dtype)  # numba aligns it for SIMD.
    pair, first = np.uint64(0), 0
    while first < len(users):
        user, last = users[first], first
        while last < len(users) and users[last] == user:
            last += 1
        _clear_totals(totals, by_item, hidden_items[first:last])
        _accumulate_totals(totals, by_user, by_item, user)
        for index in range(first, last):
            item, a = hidden_items[index], hidden_ratings[index]
            for entry in range(starts[item], starts[item + 1]):
                neighbour, i = raters[entry], ratings[entry]
                if neighbour != user:
                    terms = (ratings.dtype.type(1), a, i, a * a, i * i, a * i)
                    for column in range(6):
                        sums[column, pair] = totals[neighbour, column] - terms[column]
                    neighbours[pair], values[pair] = neighbour, i
                    pair += np.uint64(1)
        first = last


@partial(compile_kernel, fastmath=True)
def sum_votes(weights: Floats, deviations: Floats, lengths: Ints, sums: Floats) -> None:
    """Fill `sums` with Σ weight · deviation, Σ |weight| and the support of each segment."""
    start = np.uint64(0)
    for segment in range(len(lengths)):
        vote_sum = weight_sum = support = 0.0
        for offset in range(lengths[segment]):
            weight = weights[start + np.uint64(offset)]
            vote_sum += weight * deviations[start + np.uint64(offset)]
            weight_sum += abs(weight)
            support += 1.0 if weight != 0 else 0.0
        sums[0, segment], sums[1, segment], sums[2, segment] = vote_sum, weight_sum, support
        start += np.uint64(lengths[segment])
