"""`TableView`: a table's data rows and named columns, as a schema delimits them."""

import re
from collections import Counter
from collections.abc import Iterable, Sequence
from concurrent.futures import ThreadPoolExecutor
from dataclasses import replace
from functools import cache

import numpy as np
import pandas as pd
import pyarrow as pa
import pyarrow.compute as pc

from nantonac.core.arrays import Ints
from nantonac.core.errors import NantonacError
from nantonac.core.text import format_quoted_list, normalize_text, quote_text
from nantonac.datasets.tabular.column import Column
from nantonac.datasets.tabular.factorize import MIN_BULK_COUNT, factorize_cells
from nantonac.datasets.tabular.header import parse_headings
from nantonac.datasets.tabular.schema import TableSchema
from nantonac.datasets.tabular.table import (
    HEAD_ROW_COUNT,
    Table,
    find_unnormalized,
    format_letters,
    join_columns,
    validate_extent,
)


class TableView:
    """Columns are encoded on first use. Their indices refer to the transposed table, if it is."""

    def __init__(self, table: Table, schema: TableSchema) -> None:
        self.table, self.source = table, table.source
        self.is_transposed = schema.items_in == "rows"
        start = max((*schema.header_rows, (schema.first_row or 1) - 1))
        if start >= table.cells.num_rows:
            message = f"has headings in row {start} and no answers below them"
            raise NantonacError(f"{self.source} {message}.")
        self.headings = parse_headings(table, schema.header_rows)
        self._cells = table.cells.slice(start)
        self._first_row = start
        self.rows: Ints | range = range(start, table.cells.num_rows)  # Indices in the table.
        if self.is_transposed:
            self.original = TableView(table, replace(schema, items_in="columns", exclude_rows={}))
            self._transpose()
        self.labels = [heading.label for heading in self.headings]
        self._indices: dict[str, set[int]] = {}
        for index, heading in enumerate(self.headings):
            for text in filter(None, (heading.label, heading.code)):
                self._indices.setdefault(text, set()).add(index)
        self._letters = {format_letters(index): index for index in range(len(self.labels))}
        self._folded = Counter(text.casefold() for text in self._indices)
        self.names = list(map(self._build_name, range(len(self.labels))))
        self._columns: dict[int, Column] = {}
        self.exclude_rows(schema.exclude_rows)

    def __getitem__(self, index: int) -> Column:
        if index not in self._columns:
            self._columns[index] = self._encode_column(self._cells.column(index))
        return self._columns[index]

    def select_rows(self, index: int, rows: Ints | slice) -> Column:
        """Encode only some cells of a column."""
        cells = self._cells.column(index)
        return self._encode_column(cells[rows] if isinstance(rows, slice) else cells.take(rows))

    def get_rows(self, start: int, row_count: int) -> list[tuple[str, ...]]:
        columns = self._cells.slice(start, row_count).to_pydict().values()
        normalize_cell = cache(self.table.normalize_cell)
        return [tuple(map(normalize_cell, row)) for row in zip(*columns, strict=True)]

    def preload_columns(self, indices: Iterable[int]) -> None:
        """Encode columns on threads: Arrow and NumPy release the GIL."""

        def preload_column(index: int) -> None:
            if len((column := self[index]).texts) < HEAD_ROW_COUNT:
                _ = column.counts  # Detection needs them for a column of answers.

        if len(self.rows) > MIN_BULK_COUNT:
            with ThreadPoolExecutor(pa.cpu_count()) as pool:
                list(pool.map(preload_column, dict.fromkeys(indices)))

    def get_column(self, index: int, blank: tuple[str, ...], words: tuple[str, ...]) -> Column:
        return replace(self[index], blank=blank, words=words) if blank or words else self[index]

    def get_display_texts(self, texts: Sequence[str]) -> Sequence[str]:
        """Keep only the label of each labelled value."""
        if not self.table.has_value_labels:
            return texts
        return [re.sub(r"^-?[\d.]+ = ", "", text) for text in texts]

    def find_column(self, name: str) -> int:
        """Look up a heading, then a case-insensitive heading, then a letter. "$A" is a letter."""
        key = name if name in self._indices else normalize_text(name)
        indices = self._indices.get(key, set())
        if not indices and key.casefold() in self._folded:
            folded = [text for text in self._indices if text.casefold() == key.casefold()]
            indices = set().union(*map(self._indices.__getitem__, folded))
        if len(indices) > 1:
            names = format_quoted_list([self.names[index] for index in sorted(indices)])
            raise NantonacError(
                f"{self.source} has several columns called {quote_text(name)}. Use one of {names}."
            )
        if (index := min(indices, default=self._letters.get(key.lstrip("$")))) is None:
            raise NantonacError(
                f"{self.source} has no column {quote_text(name)}. "
                f"Its columns are {format_quoted_list(self.names, 30)}."
            )
        return index

    def find_columns(self, names: Iterable[str]) -> list[int]:
        return list(map(self.find_column, names))

    def has_column(self, name: str) -> bool:
        key = normalize_text(name)
        return key.casefold() in self._folded or key.lstrip("$") in self._letters

    def exclude_rows(self, values_by_column: dict[str, tuple[str, ...]]) -> None:
        is_excluded = np.zeros(len(self.rows) if values_by_column else 0, dtype=bool)
        for name, values in values_by_column.items():
            column = self[self.find_column(name)]
            is_excluded |= ~np.isnan(column.match_words(values))[column.codes]
        if is_excluded.any():
            self._cells = self._cells.filter(~is_excluded)
            self.rows, self._columns = np.array(self.rows)[~is_excluded], {}

    def locate_cell(self, row: int, index: int) -> str:
        """Name a cell as a spreadsheet would."""
        row, label = int(self.rows[row]), self.labels[index]
        if self.is_transposed:
            row, index, label = self._first_row + index - 1, row, self.original.labels[row]
        heading = f" ({quote_text(label)})" if label else ""
        return f"{self.source}, row {row + 1}, column {format_letters(index)}{heading}"

    def _build_name(self, index: int) -> str:
        for text in (self.headings[index].code, self.labels[index]):
            if len(self._indices.get(text, ())) == 1:
                return text
        letters = format_letters(index)
        return f"${letters}" if letters.casefold() in self._folded else letters

    def _transpose(self) -> None:
        """The first non-empty column becomes the headings, and the headings the first column."""
        row_count, column_count = self._cells.num_rows + 1, self._cells.num_columns
        validate_extent(f"Transposed, {self.source}", column_count, row_count)
        columns = [
            pa.concat_arrays([pa.array([label], pa.string()), *column.chunks])
            for label, column in zip(self.original.labels, self._cells.columns, strict=True)
        ]
        first = next((i for i, c in enumerate(columns) if pc.any(pc.not_equal(c, "")).as_py()), 0)
        labels = columns[first].to_pylist()
        if not any(self.original.labels) and self.original[first].has_repeats:  # It holds answers.
            first, labels = first - 1, ["", *map(str, range(1, row_count))]
        flat, self.rows = pa.concat_arrays(columns), range(first + 1, column_count)
        offsets = np.array(self.rows, dtype=np.intp) * row_count
        self._cells = join_columns([flat.take(offsets + row) for row in range(row_count)])
        header = join_columns([pa.array([text]) for text in labels])
        self.headings = parse_headings(replace(self.table, head=[], cells=header), (1,))

    def _encode_column(self, cells: pa.ChunkedArray) -> Column:
        codes, distinct = factorize_cells(cells)
        texts = distinct.to_pylist()
        indices = find_unnormalized(distinct) if len(texts) > HEAD_ROW_COUNT else range(len(texts))
        is_changed = False
        for index in indices:
            text, texts[index] = texts[index], self.table.normalize_cell(texts[index])
            is_changed |= text != texts[index]
        if not is_changed:
            return Column(codes, texts)
        merged, distinct = pd.factorize(np.array(texts, object))
        return Column(merged.astype(codes.dtype)[codes], distinct.tolist())
