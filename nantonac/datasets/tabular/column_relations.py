"""Row-by-row relations between columns."""

import numpy as np
import pandas as pd

from nantonac.core.arrays import Bools, Ints
from nantonac.datasets.tabular.column import Column


def count_combinations(*columns: Column) -> Ints:
    """The number of rows with each combination of texts, among rows with a first cell."""
    keys = np.zeros(len(columns[0].codes), np.int64)
    for column in columns:
        keys = keys * len(column.texts) + column.codes
    return np.bincount(pd.factorize(keys[columns[0].codes != columns[0].empty_code])[0])


def is_determined_by(column: Column, key: Column) -> bool:
    """Whether rows with the same non-empty `key` have the same text in `column`."""
    code_by_key = np.zeros(len(key.texts), column.codes.dtype)
    code_by_key[key.codes] = column.codes
    is_equal = code_by_key.take(key.codes) == column.codes
    return bool((is_equal | (key.codes == key.empty_code)).all())


def match_cells(first: Column, second: Column) -> Bools:
    """Per row, whether two columns have the same non-empty text, whatever its letter case."""
    texts = np.array([text.casefold() for text in (*first.texts, *second.texts)], object)
    codes = pd.factorize(texts)[0]
    is_equal = codes[first.codes] == codes[len(first.texts) :][second.codes]
    return np.asarray(is_equal & (first.codes != first.empty_code))
