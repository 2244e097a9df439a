"""The fast paths for large tables, compared with simple implementations."""

import numpy as np
import pandas as pd
import pyarrow as pa
import pytest

from nantonac.datasets.tabular import delimited, factorize
from nantonac.datasets.tabular.sorting import find_repeats, sort_entries

VOCABULARIES = {
    "2 bytes": ["", "1", "10", "é", " 1"],
    "8 bytes": ["", "3.5", "p1234567", "p1234568", "寿司"],
    "12 bytes": ["", "1", *(f"Dish {number}" for number in range(9_000, 12_000)), "twelve bytes"],
    "13 bytes": ["a", "twelve bytes1", "twelve bytes2"],
}


@pytest.mark.parametrize("run_length", [1, 10])
@pytest.mark.parametrize("vocabulary", VOCABULARIES.values(), ids=VOCABULARIES)
def test_factorize_cells_with_sliced_chunks_matches_pandas(vocabulary, run_length):
    texts = np.random.default_rng(0).choice(vocabulary[1:], 30_000 // run_length)
    texts = [*np.repeat(texts, run_length).tolist(), vocabulary[0]]
    array = pa.array(texts)
    cells = pa.chunked_array([array[:7], array[:0], array[7:9_000], array[9_000:]])
    codes, distinct = factorize.factorize_cells(cells)
    expected_codes, expected_texts = pd.factorize(np.array(texts, object))
    assert distinct.to_pylist() == expected_texts.tolist()
    np.testing.assert_array_equal(codes, expected_codes)


@pytest.mark.parametrize("split", [1, 2])
def test_factorize_cells_with_hash_collision_keeps_texts_distinct(monkeypatch, split):
    monkeypatch.setattr(factorize, "_HASH_MULTIPLIER", np.uint64(0))
    texts = ["Dish 1000", "Dish 1001"] * 15_000
    codes, distinct = factorize.factorize_cells(pa.chunked_array([texts[:split], texts[split:]]))
    assert distinct.take(codes).to_pylist() == texts


@pytest.mark.parametrize("item_count", [50, 1_000_000])
@pytest.mark.parametrize("step", [1.0, 0.5, -1.0])
def test_sort_entries_with_shuffled_entries_matches_lexsort(item_count, step):
    rng = np.random.default_rng(0)
    row, item = np.divmod(rng.choice(5_000 * item_count, 70_000, replace=False), item_count)
    value = rng.integers(1, 6, len(row)) * step
    rows, order = sort_entries((5_000, item_count), row, item, value), np.lexsort((item, row))
    for actual, expected in ((rows.row, row), (rows.item, item), (rows.value, value)):
        np.testing.assert_array_equal(actual, expected[order])


def test_find_repeats_with_repeated_key_returns_whole_row():
    assert find_repeats(np.array([0, 1, 1, 0, 1]), np.array([0, 2, 0, 1, 2])).tolist() == [1, 2, 4]


@pytest.mark.parametrize("cell", ['"a,\n1,b"', ' "a"', '"a, ""b"""', " a"])
def test_read_delimited_with_quotes_across_blocks_matches_csv_module(monkeypatch, cell):
    content = "".join(f"{number},{cell}\n" for number in range(9_000)).encode()
    monkeypatch.setattr(delimited, "_BLOCK_BYTES", 1)
    columns = []
    for min_bytes in (0, len(content)):
        monkeypatch.setattr(delimited, "_MIN_ARROW_BYTES", min_bytes)
        cells = delimited.read_delimited("long.csv", content).cells
        columns.append([[text.strip() for text in column.to_pylist()] for column in cells.columns])
    assert columns[0] == columns[1]
