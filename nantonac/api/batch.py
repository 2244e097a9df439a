"""The frames of `Recommender.predict_scores` and `Recommender.recommend_batch`."""

import os
import re
from collections.abc import Iterable
from dataclasses import dataclass, replace
from typing import Any

import numpy as np
import pandas as pd

from nantonac.api.loading import Source, load
from nantonac.api.metadata import DatasetMetadata
from nantonac.core.arrays import Bools, Ints
from nantonac.core.catalogue import convert_ids
from nantonac.core.dataset import Dataset
from nantonac.core.display import attach_notes
from nantonac.core.errors import InvalidParameterError
from nantonac.core.preferences import Preferences
from nantonac.core.sparse_rows import SparseRows
from nantonac.core.text import normalize_header, normalize_text
from nantonac.datasets.reading import AmbiguousInputError
from nantonac.datasets.tabular import keywords
from nantonac.datasets.writers import factorize_as_text
from nantonac.methods.base import Method, Model, is_built_in
from nantonac.methods.batch import predict_pairs, select_top_lists

_MAX_WORKERS = 4  # Each thread holds the arrays of one block.


@dataclass(frozen=True)
class _Batch:
    """A data set's users on a model's catalogue and scale, followed by one user without answers."""

    queries: Preferences
    explicit_answers: SparseRows  # Without the items that a ballot ranks last by omission.
    is_missing_input: Bools  # The user has no answer of the method's input type.
    has_equal_ratings: Bools
    altered_users: dict[str, Bools]  # By flag: the users whose answers were dropped or clipped.


def load_answers(data: Source) -> Dataset:
    """Load `data`, keeping the outlying ratings that `load` asks about: the batch flags them."""
    try:
        return load(data)
    except AmbiguousInputError as error:
        if error.option != "blank" or len((dataset := load(data, blank=())).preferences.orders.row):
            raise
        return dataset


def build_score_table(
    metadata: DatasetMetadata, method: Method, model: Model, dataset: Dataset, pairs: pd.DataFrame
) -> pd.DataFrame:
    respondent_ids = _find_id_column(pairs, "respondent", keywords.RESPONDENT)
    item_ids = _find_id_column(pairs, "item", (*keywords.ITEM, keywords.ITEM_NAME))
    batch = _build_batch(metadata, method, dataset)
    codes, texts = factorize_as_text(respondent_ids, normalize_text)
    user = pd.Index(dataset.respondents).get_indexer(pd.Index(texts))[codes]
    is_unknown_user = user < 0
    user[is_unknown_user] = len(dataset.respondents)
    codes, texts = factorize_as_text(item_ids, normalize_text)
    item = np.array([metadata.items.get_index(text) for text in texts])[codes]
    score, support = np.full(len(pairs), np.nan), np.zeros(len(pairs), dtype=np.intp)
    mask = (item >= 0) & ~batch.is_missing_input[user]
    prediction = predict_pairs(model, batch.queries, user[mask], item[mask])
    score[mask], support[mask] = prediction.score, prediction.support
    conditions = {"unknown item": item < 0, "unknown respondent": is_unknown_user}
    flag = _select_flags(batch, user, support, conditions)
    return _attach_flag_notes(metadata, pairs.assign(score=score, support=support, flag=flag))


def build_list_table(
    metadata: DatasetMetadata,
    method: Method,
    model: Model,
    dataset: Dataset,
    top: int,
    min_support: int | None,
) -> pd.DataFrame:
    batch, pool = _build_batch(metadata, method, dataset), metadata.pool
    users = np.flatnonzero(~batch.is_missing_input[:-1])
    # A user's own model may not be thread-safe.
    workers = min(os.process_cpu_count() or 1, _MAX_WORKERS) if is_built_in(method) else 1
    lists = select_top_lists(
        pool, model, batch.queries, top, min_support, users, batch.explicit_answers, workers
    )
    # A user without a list gets one row, whose entry index is -1.
    unlisted_users = np.setdiff1d(np.arange(len(dataset.respondents)), lists.user)
    offsets = np.searchsorted(lists.user, unlisted_users)
    user = np.insert(lists.user, offsets, unlisted_users)
    entry = np.insert(np.arange(len(lists.user)), offsets, -1)
    item, support = np.append(lists.item, -1)[entry], np.append(lists.support, 0)[entry]
    answered = batch.explicit_answers.select_rows(unlisted_users)
    answered_counts = answered.sum_by_row(np.isin(answered.item, pool.items))
    is_complete = np.isin(user, unlisted_users[answered_counts == len(pool.items)])
    item_ids = convert_ids([item.id for item in metadata.items], dataset.item_dtype)
    table = pd.DataFrame(
        {
            "respondent": convert_ids(dataset.respondents, dataset.respondent_dtype)[user],
            "position": _take_or_missing(pd.Index(lists.position), entry),
            "item": _take_or_missing(item_ids, item),
            "name": _take_or_missing(pd.Index([item.name for item in metadata.items]), item),
            "score": np.append(lists.score.astype(float), np.nan)[entry],
            "support": support.astype(np.intp),
            "flag": _select_flags(batch, user, support, {"all items answered": is_complete}),
        }
    )
    return _attach_flag_notes(metadata, table)


def _find_id_column(
    pairs: pd.DataFrame, name: str, patterns: Iterable[re.Pattern[str]]
) -> pd.Series[Any]:
    """Return the column `name`, or else the only match of the first of `patterns` that has any."""
    labels = list(pairs.columns) if isinstance(pairs, pd.DataFrame) else []
    keys = [normalize_header(str(label)) for label in labels]
    for pattern in (re.compile(name), *patterns):
        indices = [index for index, key in enumerate(keys) if pattern.fullmatch(key)]
        if len(indices) == 1:
            return pairs.iloc[:, indices[0]]
        if indices:
            break
    expected = f"a frame with one {name!r} column (see DataFrame.rename)"
    raise InvalidParameterError("pairs", labels or type(pairs).__name__, expected)


def _build_batch(metadata: DatasetMetadata, method: Method, dataset: Dataset) -> _Batch:
    source, user_count = dataset.preferences, len(dataset.respondents) + 1
    index = np.array(metadata.items.match_items(dataset.items))
    ratings, orders = replace(source.ratings, row_count=user_count), source.orders

    def mask_users(users: Ints) -> Bools:
        return np.bincount(users, minlength=user_count) > 0

    def remap_rows(rows: SparseRows) -> SparseRows:
        rows = rows.filter_entries(index[rows.item] >= 0)
        return SparseRows.from_entries(rows.row_count, rows.row, index[rows.item], rows.value)

    questions = tuple(replace(question, missing="not-shown") for question in dataset.questions)
    has_ballots = any(question.missing != "not-shown" for question in dataset.questions)
    explicit_answers = (
        replace(dataset, questions=questions) if has_ballots else dataset
    ).preferences.answered
    explicit_answers, altered_users = replace(explicit_answers, row_count=user_count), {}
    if not np.array_equal(index, np.arange(len(index))):
        altered_users["unknown item in answers"] = mask_users(
            explicit_answers.row[index[explicit_answers.item] < 0]
        )
        ratings, explicit_answers = remap_rows(ratings), remap_rows(explicit_answers)
        orders = remap_rows(orders).rank_values()
    scale = metadata.empty_query.scale
    if scale and scale != source.scale and "ratings" in method.input_types:
        clipped = ratings.value.clip(*scale)
        is_off_scale = (clipped != ratings.value) & (not metadata.empty_query.is_implicit)
        altered_users["rating off the scale"] = mask_users(ratings.row[is_off_scale])
        ratings = ratings.replace_values(clipped)
    has_input = {
        "ratings": ratings.lengths > 0,
        "orders": mask_users(source.order_user_index[orders.lengths > 0]),
    }
    is_missing_input = np.full(user_count, bool(method.input_types))
    for input_type in method.input_types:
        is_missing_input &= ~has_input[input_type]
    is_value_change = (np.diff(ratings.value) != 0) & (np.diff(ratings.row) == 0)
    return _Batch(
        Preferences(metadata.items, ratings, orders, source.order_user_index, scale),
        explicit_answers,
        is_missing_input,
        ~mask_users(ratings.row[1:][is_value_change]) & (method.input_type == "ratings"),
        altered_users,
    )


def _select_flags(
    batch: _Batch, user: Ints, support: Ints, conditions: dict[str, Bools]
) -> pd.Index[str]:
    """Return each row's first applicable flag, starting with those in `conditions`, or ""."""
    altered_rows = {flag: mask[user] for flag, mask in batch.altered_users.items()}
    conditions = (
        conditions
        | altered_rows
        | {
            "no answers": batch.is_missing_input[user],
            "equal ratings": batch.has_equal_ratings[user] & (support == 0),
            "no support": support == 0,
        }
    )
    codes = np.select(list(conditions.values()), list(range(len(conditions))), default=-1)
    return pd.Index([*conditions, ""]).take(codes)


def _take_or_missing(values: pd.Index[Any], indices: Ints) -> Any:
    """An index of -1 selects a missing value. Integers then get a nullable dtype, not float."""
    if values.dtype.kind in "iu" and (indices < 0).any():
        values = pd.Index(pd.array(values.to_numpy()))
    return values.array.take(indices, allow_fill=True)


def _attach_flag_notes(metadata: DatasetMetadata, table: pd.DataFrame) -> pd.DataFrame:
    counts = table["flag"].value_counts().drop("", errors="ignore")
    notes = [f"Rows flagged {flag!r}: {count:,}." for flag, count in counts.items()]
    return attach_notes(table, [*metadata.notes, *notes])
