"""Resolve repeated answers, by their mean or by their timestamps."""

import warnings
from dataclasses import replace
from typing import Any

import numpy as np
import pandas as pd

from nantonac.core.arrays import Floats, Ints
from nantonac.core.errors import NantonacError
from nantonac.datasets.tabular.assemble import ParsedQuestion
from nantonac.datasets.tabular.schema import TableSchema
from nantonac.datasets.tabular.sorting import find_repeats, narrow_values
from nantonac.datasets.tabular.view import TableView


def merge_repeats(
    view: TableView, schema: TableSchema, question: ParsedQuestion, respondents: Ints
) -> ParsedQuestion:
    """Average replicates, or else drop each answer that has a later one or an exact copy.

    `respondents` has the respondent of each of the question's answers.
    """
    indices = find_repeats(respondents, question.item)
    keys = respondents[indices].astype(int) * len(question.items) + question.item[indices]
    answers = pd.DataFrame({"key": keys, "value": question.value[indices]}, indices)
    answers = answers[answers["key"].duplicated(keep=False)]
    indices = answers.index.to_numpy()
    if schema.average_repeats or not question.schema.columns:  # A log of interactions has repeats.
        value = question.value.copy()
        value[indices] = answers.groupby("key")["value"].transform("mean")
        return replace(question, value=value).drop_answers(indices[answers["key"].duplicated()])
    if not schema.time_column or question.schema.kind == "orders" or answers.empty:
        return question
    is_dropped = np.ones(len(indices), dtype=bool)
    for times in _parse_times(view, schema.time_column, question.row[indices]):
        answers["time"] = times
        is_earlier = answers["time"] < answers.groupby("key")["time"].transform("max")
        is_dropped &= (is_earlier | answers.duplicated()).to_numpy()
    return question.drop_answers(indices[is_dropped])


def select_latest_orders(
    view: TableView, time_column: str, question: ParsedQuestion, respondents: Ints
) -> ParsedQuestion:
    """An order that is submitted again replaces the whole earlier one, whatever its items."""
    if question.schema.kind != "orders" or question.schema.layout != "long":
        return question
    if (rank_codes := narrow_values(question.value)) is None:
        rank_codes = pd.factorize(question.value)[0]
    indices = np.union1d(*(find_repeats(respondents, key) for key in (question.item, rank_codes)))
    if not len(indices):
        return question
    ids, masks = respondents[indices], []
    for times in _parse_times(view, time_column, question.row[indices]):
        latest = pd.Series(times).groupby(ids).transform("max").to_numpy()
        sizes = np.bincount(ids, times == latest)[ids]
        masks.append((times < latest) & (sizes > 1))  # Otherwise each row has its own time.
    if any((mask != masks[0]).any() for mask in masks):
        raise NantonacError(
            f"{question.locate(indices[0])}: this order was submitted again, and its timestamps "
            "could have the day or the month first. Write them as 2024-01-31."
        )
    return question.drop_answers(indices[masks[0]])


def _parse_times(view: TableView, name: str, rows: Ints) -> list[Floats]:
    """Return each consistent reading of `rows`: 01/02/2024 may have the day or the month first."""
    column = view.select_rows(view.find_column(name), rows)

    def parse_dates(**options: Any) -> Floats:
        with warnings.catch_warnings(action="ignore"):
            times = pd.to_datetime(pd.Series(column.texts), errors="coerce", utc=True, **options)
        return np.asarray((times - times.min()).dt.total_seconds())

    if not np.isnan(column.numbers).any():
        return [column.get_numbers()]
    readings = [column.numbers, parse_dates(format="ISO8601")]
    if np.isnan(readings[1]).any():
        readings += [parse_dates(dayfirst=False), parse_dates(dayfirst=True)]
    min_nan_count = min(np.isnan(times).sum() for times in readings)
    return [times[column.codes] for times in readings if np.isnan(times).sum() == min_nan_count]
