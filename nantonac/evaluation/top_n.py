"""Top-N metrics with binary relevance, defined as in LensKit."""

import re

import numpy as np

from nantonac.core.arrays import Floats, Ints, divide_or_zero
from nantonac.core.sparse_rows import SparseRows
from nantonac.methods.batch import TopLists
from nantonac.methods.selection import TIE_DECIMALS

TOP_N_MEASURES = ("ndcg", "precision", "recall", "coverage")
_METRIC_NAME = re.compile(rf"({'|'.join(TOP_N_MEASURES)})@([1-9][0-9]{{0,5}})")


def get_cutoff(metric: str) -> int:
    """Return k for a top-N metric such as "ndcg@10", and 0 for any other name."""
    match = _METRIC_NAME.fullmatch(metric)
    return int(match[2]) if match else 0


def list_top_n_metrics(cutoff: int) -> list[str]:
    return [f"{measure}@{cutoff}" for measure in TOP_N_MEASURES]


def is_catalogue_coverage(metric: str) -> bool:
    """Return whether `metric` has a value per item, and not per user or rating."""
    return metric.startswith("coverage@")


def rank_entries(candidates: SparseRows, score: Floats, support: Ints) -> TopLists:
    """List each row's entries by descending `score`, with the tie-breaks of `select_top_lists`."""
    row = candidates.row
    order = np.lexsort((candidates.item, -support, -score.round(TIE_DECIMALS), support == 0, row))
    position = np.arange(1, len(row) + 1) - candidates.starts[row]
    return TopLists(row, position, candidates.item[order], score[order], support[order])


def compute_top_n_metric(
    metric: str, lists: TopLists, relevant: SparseRows, candidate_items: Ints, item_count: int
) -> Floats:
    """Return a value per user, which is NaN without a relevant item.

    Catalogue coverage has a value per item instead: 1 if it is listed, NaN if it is no candidate.
    """
    cutoff, user_count = get_cutoff(metric), relevant.row_count
    entries = SparseRows(user_count, lists.user, lists.item, lists.position.astype(float))
    listed = entries.filter_entries(lists.position <= cutoff)
    if is_catalogue_coverage(metric):
        is_listed = np.full(item_count, np.nan)
        is_listed[candidate_items] = 0
        is_listed[listed.item] = 1
        return is_listed
    hits = listed.filter_entries(~np.isnan(relevant.lookup_values(listed)))
    max_hits = np.minimum(relevant.lengths, cutoff)
    if metric.startswith("ndcg"):
        # Järvelin and Kekäläinen's discount, under which positions 1 and 2 both have weight 1.
        discounts = 1 / np.log2(np.arange(1, cutoff + 1).clip(min=2))
        gain = hits.sum_by_row(discounts[hits.value.astype(np.intp) - 1])
        values = gain / discounts.cumsum()[max_hits - 1]
    else:
        denominator = max_hits if metric.startswith("recall") else listed.lengths
        values = divide_or_zero(hits.lengths, denominator)
    return np.where(max_hits > 0, values, np.nan)
