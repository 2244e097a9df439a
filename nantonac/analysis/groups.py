"""Differences in utilities between groups of respondents."""

from dataclasses import dataclass

import numpy as np
import pandas as pd
from scipy.special import chdtrc

from nantonac.analysis.comparisons import compute_adjusted_p
from nantonac.analysis.estimates import Estimate
from nantonac.analysis.plackett_luce import OrderLikelihood
from nantonac.analysis.rating_effects import RatingLikelihood
from nantonac.core.arrays import Bools, Floats, Ints

PERMUTATION_COUNT = 399
# With fewer respondents per group, item and degree of freedom, Wald's χ² is too liberal.
_MIN_WALD_RESPONDENTS_PER_DF = 50
_MIN_EXCEEDANCES = 4  # With fewer permutations above the statistic, the tail is extrapolated.
_MAX_DISTINCT_NUMBERS = 12


@dataclass(frozen=True, eq=False)
class GroupComparison:
    # A row per group and item that it compared. `group` and `item` are indices.
    table: pd.DataFrame
    test: str  # "wald" or "permutation".
    statistic: float
    df: int
    p: float


def encode_groups(values: list[str | None]) -> tuple[Ints, list[str]]:
    """Return a code per value (-1 for None) and their labels. Many numbers become quartiles."""
    texts = pd.Series(values, dtype="str")
    numbers = pd.to_numeric(texts, errors="coerce")
    keys = numbers if np.isfinite(numbers).sum() == texts.count() else texts
    if keys is numbers and numbers.nunique() > _MAX_DISTINCT_NUMBERS:
        keys = numbers.rank(pct=True).mul(4).pipe(np.ceil)
        bounds = numbers.groupby(keys).agg(["min", "max"]).itertuples(index=False)
        labels = [f"{low:.10g} to {high:.10g}" for low, high in bounds]
    else:
        labels = texts.groupby(keys).first().tolist()
    return pd.factorize(keys, sort=True)[0], labels


def compare_groups(
    likelihood: OrderLikelihood | RatingLikelihood, groups: Ints, seed: int
) -> GroupComparison:
    """Compare each group with all the others. `groups` has a code from 0 up per respondent."""
    pooled, group_count = likelihood.estimate(), int(groups.max()) + 1

    def fit_respondents(mask: Bools) -> Estimate:
        return likelihood.select_respondents(np.flatnonzero(mask)).estimate(pooled.utilities)

    estimates = [fit_respondents(groups == group) for group in range(group_count)]
    item_mask = pooled.respondent_counts > 0
    df = (int(item_mask.sum()) - 1) * (group_count - 1)
    min_count = min(estimate.respondent_counts[item_mask].min() for estimate in estimates)
    has_variance = all(e.standard_errors[item_mask].min() > 1e-9 for e in estimates)
    if has_variance and min_count >= _MIN_WALD_RESPONDENTS_PER_DF * (item_mask.sum() - 1):
        test, statistic = "wald", _compute_wald_statistic(estimates)
        p = float(chdtrc(df, statistic))
    else:
        test, (statistic, p) = "permutation", _run_permutation_test(pooled, groups, seed)
    frames = []
    for group, estimate in enumerate(estimates):
        others = estimates[1 - group] if group_count == 2 else fit_respondents(groups != group)
        frames.append(_contrast_group(estimate, others, pooled).assign(group=group))
    table = pd.concat(frames, ignore_index=True).assign(p_adjusted=1.0)
    is_tested = table["df"].to_numpy() > 0
    # Two groups give each test twice, and it is corrected once.
    for family in [table["group"] == 0, table["group"] == 1] if group_count == 2 else [True]:
        rows = table.loc[is_tested & family, ["difference", "difference_se", "df"]]
        differences, errors, item_df = (column.to_numpy() for _, column in rows.items())
        table.loc[rows.index, "p_adjusted"] = compute_adjusted_p(differences, errors, item_df, p)
    return GroupComparison(table.drop(columns="df"), test, statistic, df, p)


def _contrast_group(group: Estimate, others: Estimate, pooled: Estimate) -> pd.DataFrame:
    """Tabulate a group's utilities, and their differences from `others` on the shared items."""
    is_seen = group.respondent_counts > 0
    is_shared = is_seen & (others.respondent_counts > 0)
    weights = is_shared / max(int(is_shared.sum()), 1)
    differences = group.utilities - others.utilities
    covariance = group.covariance + others.covariance
    variances = covariance.diagonal() - 2 * covariance @ weights + weights @ covariance @ weights
    # Groups that saw different items are aligned through the pooled utilities.
    utilities = group.utilities + pooled.utilities[is_seen].mean()
    table = {
        "item": np.arange(len(utilities)),
        "utility": utilities,
        "se": group.standard_errors,
        "low": utilities - group.margins,
        "high": utilities + group.margins,
        "n": group.respondent_counts,
        "difference": np.where(is_shared, differences - differences @ weights, np.nan),
        "difference_se": np.where(is_shared, np.sqrt(variances.clip(0)), np.nan),
        "df": is_shared * np.minimum(group.degrees_of_freedom, others.degrees_of_freedom),
    }
    return pd.DataFrame(table)[is_seen]


def _compute_wald_statistic(estimates: list[Estimate]) -> float:
    """Sum the groups' squared Mahalanobis distances from their precision-weighted mean."""
    precisions = np.linalg.pinv([e.covariance for e in estimates], rtol=1e-10, hermitian=True)
    utilities = np.array([estimate.utilities for estimate in estimates])
    weighted_sum = np.einsum("gij,gj->i", precisions, utilities)
    mean = np.linalg.pinv(precisions.sum(axis=0), rtol=1e-10, hermitian=True) @ weighted_sum
    return float(np.einsum("gi,gij,gj", utilities - mean, precisions, utilities - mean))


def _run_permutation_test(pooled: Estimate, groups: Ints, seed: int) -> tuple[float, float]:
    """Return the score statistic, and its p-value under permutations of `groups`."""
    scores, sizes = pooled.scores.tocoo(), np.bincount(groups)
    item_count, generator = scores.shape[1], np.random.default_rng(seed)

    def compute_statistic(labels: Ints) -> float:
        cells = labels[scores.row] * item_count + scores.col
        totals = np.bincount(cells, scores.data, len(sizes) * item_count).reshape(len(sizes), -1)
        return float(np.vecdot(totals @ pooled.inverse_information, totals) @ (len(groups) / sizes))

    statistic = compute_statistic(groups)
    null: Floats = np.array(
        [compute_statistic(generator.permutation(groups)) for _ in range(PERMUTATION_COUNT)]
    )
    exceedance_count = np.count_nonzero(null >= statistic * (1 - 1e-9) - 1e-12)
    p = float(1 + exceedance_count) / (1 + PERMUTATION_COUNT)
    if exceedance_count < _MIN_EXCEEDANCES and null.var() > 0:
        scale = null.var() / (2 * null.mean())  # Of the χ² distribution with the same moments.
        p = min(p, float(chdtrc(null.mean() / scale, statistic / scale)))
    return statistic, p
