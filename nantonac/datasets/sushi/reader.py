"""Read Kamishima's SUSHI preference data, in the 2016 or the earlier release."""

import io
from dataclasses import replace

import numpy as np
import pandas as pd

from nantonac.core.arrays import Floats, Ints
from nantonac.core.dataset import Attribute, Dataset, Question
from nantonac.core.errors import NantonacError
from nantonac.core.sparse_rows import SparseRows
from nantonac.datasets.files import SourceFiles
from nantonac.datasets.sushi.attributes import ATTRIBUTE_COLUMNS
from nantonac.datasets.sushi.catalogue import get_sushi_catalogue

# Set A numbers its ten items 0–9. These are their ids in the catalogue.
SET_A = np.array([0, 1, 2, 3, 4, 6, 7, 8, 26, 29])
SCALE = (1.0, 5.0)

_ORDERS_A = "sushi3a.5000.10.order"
_ORDERS_B = "sushi3b.5000.10.order"
_SCORES_B = "sushi3b.5000.10.score"
_USER_DATA = "sushi3.udata"
_USER_DATA_COLUMN_COUNT = 11
_NOT_RATED = -1


def is_sushi(files: SourceFiles) -> bool:
    return any(map(files.has_file, [_ORDERS_A, _ORDERS_B, _SCORES_B]))


def read_sushi(files: SourceFiles) -> Dataset:
    item_count = len(get_sushi_catalogue())
    orders_a = SET_A[_read_orders(files, _ORDERS_A, len(SET_A))]
    orders_b = _read_orders(files, _ORDERS_B, item_count)
    scores = _read_numbers(files, _SCORES_B, skip_rows=0)
    if scores.shape[1] != item_count:
        cause = f"its lines have {scores.shape[1]} scores, not {item_count}"
        raise files.build_corruption_error(_SCORES_B, cause)
    _reject_lines(files, _SCORES_B, (scores < _NOT_RATED) | (scores > 4), "a score outside 0–4", 1)
    if not len(orders_a) == len(orders_b) == len(scores):
        raise NantonacError(
            f"In {files.name} the three files hold {len(orders_a):,}, {len(orders_b):,} and "
            f"{len(scores):,} respondents, so one of them is incomplete. Download it again."
        )
    ratings = np.where(scores == _NOT_RATED, np.nan, scores + SCALE[0])
    notes: tuple[str, ...] = ()
    if _is_scale_inverted(ratings, orders_b):
        ratings = sum(SCALE) - ratings
        notes = ("This release stores its scores inverted, so they were reversed.",)
    dataset = build_sushi_dataset(orders_a, orders_b, ratings, files.name)
    attributes = _read_attributes(files, len(scores)) if files.has_file(_USER_DATA) else ()
    return replace(dataset, notes=notes, attributes=attributes)


def build_sushi_dataset(orders_a: Ints, orders_b: Ints, ratings: Floats, source: str) -> Dataset:
    """Build the three questions from orders (best first) and a respondents × items matrix."""
    row_count = len(ratings)

    def build_order_question(name: str, orders: Ints) -> Question:
        row, column = np.indices(orders.shape).reshape(2, -1)
        return Question.from_entries(name, "order", row_count, row, orders.ravel(), column + 1.0)

    rater, item = np.nonzero(~np.isnan(ratings))
    rating_rows = SparseRows(row_count, rater, item, ratings[rater, item])
    questions = (
        replace(build_order_question("order-a", orders_a), role="reference"),
        Question("rating-b", "rating", rating_rows, scale=SCALE),
        build_order_question("order-b", orders_b),
    )
    respondents = tuple(str(number) for number in range(1, row_count + 1))
    return Dataset(get_sushi_catalogue(), respondents, questions, source)


def _is_scale_inverted(ratings: Floats, orders: Ints) -> bool:
    """Whether ratings increase from best to worst rank, as in the release before 2016."""
    steps = np.diff(np.take_along_axis(ratings, orders, axis=1), axis=1)
    return bool(np.nansum(steps) > 0)


def _read_attributes(files: SourceFiles, respondent_count: int) -> tuple[Attribute, ...]:
    codes = _read_numbers(files, _USER_DATA, skip_rows=0)
    if codes.shape != (respondent_count, _USER_DATA_COLUMN_COUNT):
        cause = f"it is not {respondent_count:,} lines of {_USER_DATA_COLUMN_COUNT} numbers"
        raise files.build_corruption_error(_USER_DATA, cause)
    attributes = []
    for name, (index, labels) in ATTRIBUTE_COLUMNS.items():
        is_unknown = ~np.isin(codes[:, [index]], range(len(labels)))
        _reject_lines(files, _USER_DATA, is_unknown, f"an unknown code for {name}", 1)
        attributes.append(Attribute(name, tuple(labels[code] for code in codes[:, index])))
    return tuple(attributes)


def _read_orders(files: SourceFiles, filename: str, item_count: int) -> Ints:
    # After a header, each line is a 0, the order's length, and then its items.
    lines = _read_numbers(files, filename, skip_rows=1)
    orders = lines[:, 2:]
    if orders.shape[1] < 2:
        raise files.build_corruption_error(filename, "it holds no orders")
    _reject_lines(files, filename, lines[:, [1]] != orders.shape[1], "the wrong length", 2)
    _reject_lines(files, filename, (orders < 0) | (orders >= item_count), "an unknown item", 2)
    _reject_lines(files, filename, np.diff(np.sort(orders)) == 0, "an item twice", 2)
    return orders


def _read_numbers(files: SourceFiles, filename: str, skip_rows: int) -> Ints:
    content = io.BytesIO(files.read_file(filename))
    try:
        table = pd.read_csv(content, sep=r"\s+", header=None, skiprows=skip_rows, low_memory=False)
    except ValueError as error:
        raise files.build_corruption_error(filename, str(error).strip()) from error
    table = table.apply(pd.to_numeric, errors="coerce")
    is_integer = ((table % 1 == 0) & (table.abs() < 2**31)).to_numpy()
    _reject_lines(files, filename, ~is_integer, "a missing or unreadable number", skip_rows + 1)
    return np.asarray(table, dtype=np.intp)


def _reject_lines(
    files: SourceFiles, filename: str, is_invalid: np.ndarray, cause: str, first_line: int
) -> None:
    if is_invalid.any():
        line_number = is_invalid.any(axis=1).argmax() + first_line
        raise files.build_corruption_error(filename, f"line {line_number} has {cause}")
