"""A frame's numeric value column is read as numbers, with the results of the text reader."""

import numpy as np
import pandas as pd
import pytest

from nantonac.core.errors import NantonacError
from nantonac.datasets.reading import Reading
from nantonac.datasets.tabular.reader import read_frame
from tests.datasets.tabular.helpers import list_answers

IDS = {"user": list("pppqqqrrr"), "item": ["Tea", "Pie", "Jam"] * 3}
RATINGS = [4, 5, 4, 1, 2, 2, 3, 5, 5]


def read_outcome(frame, **options):
    try:
        dataset = read_frame(frame, Reading(**options))
    except NantonacError as error:
        return error.message
    return dataset.notes, [list_answers(dataset, index) for index in range(len(dataset.questions))]


@pytest.mark.parametrize(
    "columns",
    [
        IDS | {"rating": RATINGS},
        IDS | {"rating": np.array(RATINGS, np.float32) / 3},
        IDS | {"rating": pd.array([None, *RATINGS[1:]], "Int64")},
        IDS | {"rating": [99, *RATINGS[1:]]},
        IDS | {"rating": [np.inf, *RATINGS[1:]]},
        IDS | {"rating": np.nan},
        IDS | {"question": list("aaaaaabbb"), "rank": [1, 2, 3, 3, 1, 2, 2, 3, 1]},
        {"Name": list("pqrstuvwx"), "Tea": RATINGS, "Pie": RATINGS[::-1], "Stars": RATINGS},
    ],
)
@pytest.mark.parametrize("blank", [None, ("99",)])
def test_read_frame_numeric_columns_match_object_columns(columns, blank):
    frame = pd.DataFrame(columns)
    assert read_outcome(frame, blank=blank) == read_outcome(frame.astype(object), blank=blank)


def test_read_frame_preserves_ids_and_dtypes():
    items = ["007", "7", "a", "A", "NA", "&amp;"]
    frame = pd.DataFrame({"user": 2**60 + np.arange(6) // 2, "item": items, "rating": 4})
    dataset = read_frame(frame, Reading())
    assert [item.id for item in dataset.items] == items
    assert dataset.respondents[1] == str(2**60 + 1)
    assert (dataset.respondent_dtype, dataset.item_dtype) == ("int64", "str")


def test_read_frame_wide_uses_index_and_column_dtypes():
    dataset = read_frame(pd.DataFrame([[4, 4, 5], [1, 5, 1]], columns=[10, 20, 30]), Reading())
    assert dataset.respondents == ("0", "1")
    assert (dataset.respondent_dtype, dataset.item_dtype) == ("int64", "int64")


def test_read_frame_ordered_categorical_is_word_scale():
    scale = pd.CategoricalDtype(["Bad", "Fine", "Good"], ordered=True)
    frame = pd.DataFrame({"Tea": ["Good", "Bad"], "Pie": ["Good", None], "Jam": ["Fine", "Bad"]})
    assert list_answers(read_frame(frame.astype(scale), Reading())) == [
        {"Tea": 3, "Pie": 3, "Jam": 2},
        {"Tea": 1, "Jam": 1},
    ]
