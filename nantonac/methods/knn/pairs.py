"""Similarities (Pearson correlation, cosine) and statistics of (query user, neighbour) pairs."""

from collections.abc import Callable, Iterable
from functools import cached_property
from typing import Any, Literal, get_args

import numpy as np

from nantonac.core.arrays import Floats, divide_or_zero
from nantonac.core.sparse_rows import SparseRows
from nantonac.methods.knn.elementwise import compute_log

StatisticName = Literal["count", "mean", "variance", "sd", "range"]
# Returns a per-user statistic, aligned with the pairs.
type StatisticGetter = Callable[[StatisticName], Floats]

_RELATIVE_TOLERANCE = 1e-10  # A covariance or dot product below this is rounding error.


class UserStatistics:
    """Each user's statistics over all of their answers, computed on demand."""

    def __init__(self, rows: SparseRows) -> None:
        self.rows = rows

    def __getitem__(self, name: StatisticName) -> Floats:
        values: Floats = getattr(self, name)
        return values

    def to_dict(self) -> dict[StatisticName, Floats]:
        """Compute every statistic, so that the rows need not be retained."""
        return {name: self[name] for name in get_args(StatisticName)}

    @cached_property
    def count(self) -> Floats:
        return self.rows.lengths.astype(float)

    @cached_property
    def mean(self) -> Floats:
        return divide_or_zero(reduce_segments(self.rows.value, self.rows.lengths), self.count)

    @cached_property
    def variance(self) -> Floats:
        deviation = self.rows.value - self.mean.repeat(self.rows.lengths)
        return divide_or_zero(reduce_segments(deviation**2, self.rows.lengths), self.count)

    @cached_property
    def sd(self) -> Floats:
        return np.sqrt(self.variance)

    @cached_property
    def range(self) -> Floats:
        segments = (self.rows.value, self.rows.lengths)
        return reduce_segments(*segments, np.maximum) - reduce_segments(*segments, np.minimum)


class UserPairs:
    """Pairs of users, as a matrix or a flat array. `sums` are `compute_correlation`'s arguments."""

    def __init__(
        self,
        sums: Iterable[Floats],
        query: StatisticGetter,
        neighbour: StatisticGetter,
        with_cosine: bool = False,
    ) -> None:
        self.shared_count, sum_a, self._sum_i, *products = sums
        if with_cosine:  # First, because `compute_correlation` overwrites `products`.
            self.cosine = compute_cosine(*products)
        is_exact = self.shared_count.dtype == np.float32  # Only exact sums are kept in float32.
        self.correlation = self.apply(
            compute_correlation, self.shared_count, sum_a, self._sum_i, *products, is_exact
        )
        self.query, self.neighbour = _AlignedStatistics(query), _AlignedStatistics(neighbour)

    @staticmethod
    def apply(formula: Callable[..., Floats], *arguments: Floats | float) -> Floats:
        """Evaluate an elementwise `formula` (elementwise.py). All-but-one compiles it instead."""
        return formula(*arguments)

    @cached_property
    def log_magnitude(self) -> Floats:
        """ln |r|, or 0 where r is 0."""
        return self.apply(_compute_log_magnitude, self.correlation)

    @cached_property
    def neighbour_shared_mean(self) -> Floats:
        """The neighbour's mean over the shared items (Zhang 2007, equation 2)."""
        return np.asarray(self._sum_i / np.maximum(self.shared_count, 1))


class _AlignedStatistics(dict[StatisticName, Floats]):
    def __init__(self, get_statistic: StatisticGetter) -> None:
        self.get_statistic = get_statistic

    def __missing__(self, name: StatisticName) -> Floats:
        return self.setdefault(name, self.get_statistic(name))


def compute_correlation(
    count: Floats,
    sum_a: Floats,
    sum_i: Floats,
    square_a: Floats,
    square_i: Floats,
    product: Floats,
    is_exact: bool,
) -> Floats:
    """Return Pearson's r, or 0 without variance (Kamishima 2003, equation 2, on ranks).

    On ratings it is Zhang 2007, equation 1. The arguments are Σ1, Σa, Σi, Σa², Σi² and Σai over the
    shared items, for the query user's values a and a neighbour's i. The last three are overwritten.
    Unless the sums are exact, a covariance within their rounding error counts as 0.
    """
    square_a *= count
    square_i *= count
    product *= count
    if not is_exact:
        squared_tolerance = _RELATIVE_TOLERANCE**2 * square_a * square_i
    product -= sum_a * sum_i
    square_a -= sum_a * sum_a
    square_i -= sum_i * sum_i
    square_a *= square_i
    if not is_exact:
        product *= (product * product > squared_tolerance) & (square_a > 0)
    # Without variance the covariance is already 0, so any positive divisor works.
    product /= np.sqrt(np.maximum(square_a, 1e-30))
    return product


def _compute_log_magnitude(correlation: Floats) -> Floats:
    return compute_log(np.minimum(np.abs(correlation) + (correlation == 0), 1))


def compute_cosine(square_a: Floats, square_i: Floats, product: Floats) -> Floats:
    """Return Σai / √(Σa² Σi²) over the shared items, or 0 if undefined (Zhang 2007, equation 3)."""
    norms = np.sqrt(np.maximum(square_a * square_i, 0))
    is_nonzero = (norms > 0) & (np.abs(product) > _RELATIVE_TOLERANCE * norms)
    return np.asarray(np.divide(product, norms, out=np.zeros_like(product), where=is_nonzero))


def compute_max_square_sum(rows: SparseRows) -> float:
    """Bound any row's Σx², in quarters. It is infinite unless all values are multiples of ½."""
    doubled = rows.value * 2
    if (doubled != doubled.round()).any():
        return np.inf
    return float(rows.lengths.max(initial=0) * np.abs(doubled).max(initial=0) ** 2)


def reduce_segments(values: Any, lengths: Any, ufunc: np.ufunc = np.add) -> Floats:
    """Reduce (by default, sum) consecutive segments of `values`. An empty segment gives 0."""
    result, is_nonempty = np.zeros(len(lengths)), lengths > 0
    result[is_nonempty] = ufunc.reduceat(values, (lengths.cumsum() - lengths)[is_nonempty])
    return result
