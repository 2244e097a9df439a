"""NumPy array types, grouped ranking, rank correlation, and safe division and normalization."""

from collections.abc import Callable
from typing import Any

import numpy as np
from numpy.typing import NDArray

Floats = NDArray[np.floating[Any]]
Ints = NDArray[np.integer[Any]]
Bools = NDArray[np.bool_]


def compute_mid_ranks(values: Floats, groups: Ints, tolerance: float = 0.0) -> Floats:
    """Rank the values within each group, ascending. Ties share the mean of their ranks."""
    value_count = len(values)
    if value_count == 0:
        return np.zeros(0)
    by_value = np.argsort(values)
    groups = groups.astype(np.min_scalar_type(groups.max()))  # Narrow ones sort in linear time.
    order = by_value[np.argsort(groups[by_value], kind="stable")]
    sorted_groups, sorted_values = groups[order], values[order]
    is_group_start = np.concatenate([[True], sorted_groups[1:] != sorted_groups[:-1]])
    is_tie_start = np.concatenate([is_group_start, [True]])
    is_tie_start[1:-1] |= sorted_values[1:] - sorted_values[:-1] > tolerance
    tie_bounds = np.flatnonzero(is_tie_start)
    tie_start, tie_size = tie_bounds[:-1], tie_bounds[1:] - tie_bounds[:-1]
    group_start = np.maximum.accumulate(np.where(is_group_start[tie_start], tie_start, 0))
    ranks = np.empty(value_count)
    ranks[order] = np.repeat(tie_start - group_start + (tie_size + 1) / 2, tie_size)
    return ranks


def correlate_centred_ranks(
    first: Floats, second: Floats, dot: Callable[[Floats, Floats], Floats] = np.vecdot
) -> Floats:
    """Return Spearman's ρ for each row, from mid-ranks minus their row mean.

    An absent item is 0. `dot` is the row-wise inner product; the default broadcasts dense rows.
    ρ is NaN where all of `first` is tied, and otherwise 0 where all of `second` is.
    """
    first_squares = dot(first, first)
    rho = divide_or_zero(dot(first, second), np.sqrt(first_squares * dot(second, second)))
    return np.where(first_squares > 0, rho, np.nan)


def divide_or_zero(numerator: Floats | Ints, denominator: Floats | Ints) -> Floats:
    """Divide elementwise, with 0 where `denominator` is 0."""
    shape = np.broadcast(numerator, denominator).shape
    return np.divide(numerator, denominator, out=np.zeros(shape), where=denominator != 0)


def normalize_log_terms(log_terms: Floats) -> tuple[Floats, Floats]:
    """Return the log of each column's sum, and the columns as probabilities."""
    peak = log_terms.max(axis=0)
    terms = np.exp(log_terms - peak)
    total = terms.sum(axis=0)
    return peak + np.log(total), terms / total
