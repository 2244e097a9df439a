"""Agreement between respondents. Every function takes one row of mid-ranks per respondent."""

from dataclasses import dataclass

import numpy as np
from scipy import sparse
from scipy.sparse.csgraph import connected_components
from scipy.special import chdtrc

from nantonac.analysis.estimates import compute_gram_matrix
from nantonac.core.arrays import Floats, correlate_centred_ranks, divide_or_zero
from nantonac.core.sparse_rows import SparseRows
from nantonac.evaluation.statistics import compute_spearman

_MAX_PAIR_ENTRIES = 1_000_000  # Above this, the mean ρ of incomplete orders uses sampled pairs.


@dataclass(frozen=True)
class RankTest:
    """A χ² test of the hypothesis that each respondent's order is random."""

    name: str  # "friedman" or "skillings_mack".
    statistic: float
    df: int
    p: float


def run_rank_test(ranks: SparseRows, item_count: int) -> RankTest:
    """Run the Skillings–Mack test, corrected for ties. On complete orders it is Friedman's."""
    lengths = ranks.lengths[ranks.row]
    deviations = _centre_ranks(ranks) * np.sqrt(12 / (lengths + 1))
    # Under permutation, a row's covariance is its sample variance × (I − 11ᵀ / length).
    variances = divide_or_zero(ranks.sum_by_row(deviations**2)[ranks.row], lengths - 1)
    shape = (ranks.row_count, item_count)
    incidence = sparse.csr_array((np.sqrt(variances / lengths), ranks.item, ranks.starts), shape)
    overlap = compute_gram_matrix(incidence)
    component_count, components = connected_components(overlap > 0, directed=False)
    covariance = np.diag(np.bincount(ranks.item, variances, item_count)) - overlap
    covariance += components[:, None] == components  # Fills the null space, which `totals` lacks.
    totals = np.bincount(ranks.item, deviations, item_count)
    statistic = float(totals @ np.linalg.solve(covariance, totals))
    df = item_count - component_count
    name = "friedman" if (ranks.lengths == item_count).all() else "skillings_mack"
    return RankTest(name, statistic, df, float(chdtrc(df, statistic)) if df else 1.0)


def compute_mean_rho(ranks: SparseRows) -> float | None:
    """Return the mean ρ between two respondents, on the items that both ranked.

    A pair is omitted if either has no preference among those items. None means no pair remains.
    """
    ranks = ranks.select_rows(np.flatnonzero(ranks.sum_by_row(_centre_ranks(ranks) ** 2)))
    row_count = ranks.row_count
    if row_count < 2:
        return None
    if ranks.lengths.min() == np.count_nonzero(np.bincount(ranks.item)):
        centred = _centre_ranks(ranks)
        totals = np.bincount(ranks.item, centred / np.sqrt(ranks.sum_by_row(centred**2))[ranks.row])
        return float((totals @ totals - row_count) / (row_count * (row_count - 1)))
    max_pair_count = max(_MAX_PAIR_ENTRIES * row_count // len(ranks.item), 1)
    if row_count * (row_count - 1) // 2 <= max_pair_count:
        first_rows, second_rows = np.triu_indices(row_count, 1)
    else:
        first_rows = np.arange(max_pair_count) * row_count // max_pair_count
        offsets = np.random.default_rng(0).integers(1, row_count, max_pair_count)
        second_rows = (first_rows + offsets) % row_count
    first = ranks.select_rows(first_rows)
    second_values = ranks.select_rows(second_rows).lookup_values(first)
    is_shared = ~np.isnan(second_values)
    first = first.filter_entries(is_shared)
    second = first.replace_values(second_values[is_shared])
    left, right = (_centre_ranks(rows.rank_values()) for rows in (first, second))
    rho = correlate_centred_ranks(left, right, lambda a, b: first.sum_by_row(a * b))
    return _average_defined(rho[first.sum_by_row(right**2) > 0])


def compute_rho_with_average(ranks: SparseRows) -> float | None:
    """Return the mean ρ between a respondent and the other respondents' mean relative ranks."""
    scores = -_centre_ranks(ranks) / (ranks.lengths[ranks.row] + 1)
    other_totals = np.bincount(ranks.item, scores)[ranks.item] - scores
    other_counts = np.bincount(ranks.item)[ranks.item] - 1
    return _average_defined(compute_spearman(ranks, divide_or_zero(other_totals, other_counts)))


def _centre_ranks(ranks: SparseRows) -> Floats:
    return np.asarray(ranks.value - (ranks.lengths[ranks.row] + 1) / 2)


def _average_defined(values: Floats) -> float | None:
    return None if np.isnan(values).all() else float(np.nanmean(values))
