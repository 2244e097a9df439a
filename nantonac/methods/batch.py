"""Prediction and top-N selection for many users, in blocks of bounded size."""

from concurrent.futures import ThreadPoolExecutor
from dataclasses import dataclass

import numpy as np

from nantonac.core.arrays import Bools, Floats, Ints
from nantonac.core.errors import validate_integer_range
from nantonac.core.preferences import Preferences
from nantonac.core.sparse_rows import SparseRows
from nantonac.methods.base import Model, Prediction
from nantonac.methods.selection import TIE_DECIMALS, CandidatePool, compute_default_min_supports

_BLOCK_CELLS = 2**21  # Users × items in one call of `predict`: 16 MB per float64 array.


@dataclass(frozen=True)
class TopLists:
    """One entry per recommendation, sorted by user and position. A list may be short or empty."""

    user: Ints
    position: Ints  # From 1.
    item: Ints
    score: Floats
    support: Ints


def select_top_lists(
    pool: CandidatePool,
    model: Model,
    queries: Preferences,
    top: int,
    min_support: int | None,
    users: Ints | None = None,
    excluded: SparseRows | None = None,
    workers: int = 1,
) -> TopLists:
    """Return the list of `select_recommendations` for each of `users`, by default all.

    `excluded` has each user's items that are not candidates, by default the answered ones.
    """
    excluded = excluded or queries.answered
    validate_integer_range("top", top, 1, 10**9)
    validate_integer_range("min_support", min_support or 0, 0, 10**9)

    def select_block(block_users: Ints) -> tuple[Ints, Ints, Ints, Floats, Ints]:
        prediction = model.predict(queries.select_users(block_users), pool.items)
        is_eligible = _mask_candidates(excluded.select_rows(block_users), pool.items)
        if min_support is None:
            support = prediction.support * is_eligible
            is_eligible &= (
                support >= compute_default_min_supports(pool.respondent_count, support)[:, None]
            )
        else:
            is_eligible &= prediction.support >= min_support
        row, position, column = _select_top_cells(prediction, is_eligible, top)
        score, support = prediction.score[row, column], prediction.support[row, column]
        return block_users[row], position, pool.items[column], score, support

    users = np.arange(queries.user_count) if users is None else users
    if not len(users):
        return TopLists(users, users, users, np.zeros(0), users)
    blocks = _split_users(users, len(pool.items))
    with ThreadPoolExecutor(workers) as executor:
        results = (executor.map if workers > 1 else map)(select_block, blocks)
        return TopLists(*map(np.concatenate, zip(*results, strict=True)))


def predict_pairs(model: Model, queries: Preferences, user: Ints, item: Ints) -> Prediction:
    """Return one-dimensional arrays, with the prediction for each (`user[i]`, `item[i]`)."""
    score, support = np.empty(len(user)), np.empty(len(user), dtype=np.intp)
    by_user = np.argsort(user, kind="stable")
    sorted_users = user[by_user]
    for users in _split_users(np.unique(user), len(np.unique(item))):
        start, end = np.searchsorted(sorted_users, [users[0], users[-1] + 1])
        pairs = by_user[start:end]
        items, column = np.unique(item[pairs], return_inverse=True)
        is_complete = len(users) == queries.user_count  # Then its cached arrays are reused.
        prediction = model.predict(queries if is_complete else queries.select_users(users), items)
        cells = np.searchsorted(users, user[pairs]), column
        score[pairs], support[pairs] = prediction.score[cells], prediction.support[cells]
    return Prediction(score, support)


def _split_users(users: Ints, item_count: int) -> list[Ints]:
    block_size = _BLOCK_CELLS // max(item_count, 1) or 1
    return [users[start : start + block_size] for start in range(0, len(users), block_size)]


def _mask_candidates(excluded: SparseRows, items: Ints) -> Bools:
    """Return a rows × `items` mask, which is false at the entries of `excluded`."""
    column = np.full(max(excluded.item.max(initial=0), items.max()) + 1, len(items))
    column[items] = np.arange(len(items))  # All other items share one extra column.
    mask = np.ones((excluded.row_count, len(items) + 1), dtype=bool)
    mask[excluded.row, column[excluded.item]] = False
    return mask[:, :-1]


def _select_top_cells(
    prediction: Prediction, is_eligible: Bools, top: int
) -> tuple[Ints, Ints, Ints]:
    """Return the row, position and column of each row's best cells, as `sort_by_score` ranks."""
    score, support = prediction.score, prediction.support
    if top < score.shape[1]:
        # A partition finds each row's cutoff, so that only the cells above it are sorted.
        key = np.where(is_eligible & (support > 0), score, -np.inf)
        key.partition(-top, axis=1)
        cutoff = key[:, [-top]] - 10.0**-TIE_DECIMALS
        is_eligible = is_eligible & (score >= cutoff)
    row, column = np.divmod(np.flatnonzero(is_eligible), score.shape[1])
    score, support = score[row, column].astype(float), support[row, column]
    order = np.lexsort((-support, -score.round(TIE_DECIMALS), support == 0, row))
    position = np.arange(1, len(row) + 1) - np.searchsorted(row, row)
    is_top = position <= top
    return row[is_top], position[is_top], column[order[is_top]]
