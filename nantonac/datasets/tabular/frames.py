"""Read pandas frames, and the formats that load as one: JSON records, SPSS and Stata."""

import io
import json
import re
from dataclasses import replace
from typing import Any

import pandas as pd
import pyarrow as pa

from nantonac.core.errors import NantonacError
from nantonac.datasets.tabular.table import (
    HEAD_ROW_COUNT,
    Table,
    join_columns,
    stack_tables,
    validate_extent,
)
from nantonac.datasets.tabular.text import decode_text
from nantonac.datasets.writers import factorize_as_text

_BULK_FLOAT_COUNT = 10_000


def convert_frame(frame: pd.DataFrame, source: str) -> Table:
    """The headings become row 1. An index other than 0, 1, 2… becomes the first columns."""
    if frame.empty:
        raise NantonacError(f"{source} is empty.")
    validate_extent(source, *frame.shape)
    columns = [(_format_heading(name), column) for name, column in frame.items()]
    index = frame.index
    if any(index.names) or not index.equals(pd.RangeIndex(len(frame))):
        levels = [index.get_level_values(level) for level in range(index.nlevels)]
        columns[:0] = [(str(level.name or ""), pd.Series(level)) for level in levels]
    header = join_columns([pa.array([heading], pa.string()) for heading, _ in columns])
    cells = stack_tables([header, join_columns([_format_column(c) for _, c in columns])])
    head = zip(*cells[:HEAD_ROW_COUNT].to_pydict().values(), strict=True)
    has_labels = any(_is_word_scale(column) for _, column in columns)
    return Table(source, list(map(list, head)), cells, is_frame=True, has_value_labels=has_labels)


def read_json(name: str, content: bytes, encoding: str | None) -> Table:
    """Read an array of objects, an object that holds one such array, or an object per line."""
    text = decode_text(name, content, encoding)[0].strip()
    try:
        records, end = json.JSONDecoder().raw_decode(text)
        if end < len(text):
            records = [json.loads(line) for line in re.split("[\r\n]", text) if line.strip()]
        if isinstance(records, dict):
            arrays = [v for v in records.values() if isinstance(v, list) and v]
            arrays = [array for array in arrays if isinstance(array[0], dict)]
            records = arrays[0] if len(arrays) == 1 else [records]
        if not isinstance(records, list) or not all(isinstance(r, dict) for r in records):
            raise ValueError("expected an array of objects")
        records = list(map(_flatten_record, records))
    except (ValueError, RecursionError) as error:
        raise NantonacError(f"{name} does not hold JSON records: {error}.") from error
    validate_extent(name, len(records), len(set().union(*records)), len(content))
    return convert_frame(pd.DataFrame(records, dtype=object), name)


def read_statistics_file(name: str, content: bytes) -> Table:
    """Read SPSS or Stata data. Variable labels become a second heading row."""
    try:
        import pyreadstat  # noqa: PLC0415
    except ImportError as error:
        hint = "Run `pip install 'nantonac[stats]'`, or save it as CSV."
        raise NantonacError(f"Reading {name} requires pyreadstat. {hint}") from error
    read: Any = pyreadstat.read_dta if name.lower().endswith(".dta") else pyreadstat.read_sav
    try:
        _, meta = read(io.BytesIO(content), metadataonly=True)
        validate_extent(name, meta.number_rows or 0, meta.number_columns, len(content))
        frame, meta = read(io.BytesIO(content))
    except (pyreadstat.ReadstatError, pyreadstat.PyreadstatError, ValueError) as error:
        raise NantonacError(f"{name} is damaged or not an SPSS or Stata file ({error}).") from error
    for variable, labels in meta.variable_value_labels.items():
        texts = {code: f"{str(code).removesuffix('.0')} = {text}" for code, text in labels.items()}
        frame[variable] = frame[variable].astype(object).replace(texts)
    table = replace(convert_frame(frame, name), has_value_labels=True)
    if not any(meta.column_labels):
        return table
    labels = [label or code for code, label in zip(table.head[0], meta.column_labels, strict=True)]
    label_row = join_columns([pa.array([label], pa.string()) for label in labels])
    cells = stack_tables([table.cells[:1], label_row, table.cells[1:]])
    head = [table.head[0], labels, *table.head[1:]]
    return replace(table, head=head, cells=cells, has_label_row=True)


def _flatten_record(record: dict[str, Any]) -> dict[str, Any]:
    """Convert {"Q": {"Tea": 4}} to {"Q [Tea]": 4}."""
    flat: dict[str, Any] = {}
    for key, value in record.items():
        nested = _flatten_record(value) if isinstance(value, dict) else None
        flat |= {key: value} if nested is None else {f"{key} [{k}]": v for k, v in nested.items()}
    return flat


def _format_heading(name: object) -> str:
    if isinstance(name, tuple):  # `pivot` leaves ("rating", "Mochi").
        *question, item = [str(part) for part in name if part != ""] or [""]
        return f"{' '.join(question)} [{item}]" if question else item
    text = str(name).removesuffix(".0") if isinstance(name, float) else str(name)
    return "" if text.startswith("Unnamed: ") else text.encode(errors="replace").decode()


def _is_word_scale(column: pd.Series[Any]) -> bool:
    dtype = column.dtype
    is_ordered = isinstance(dtype, pd.CategoricalDtype) and dtype.ordered
    return bool(is_ordered and column.cat.categories.inferred_type == "string")


def _format_column(column: pd.Series[Any]) -> pa.Array:
    if _is_word_scale(column):
        labels = [f"{code} = {text}" for code, text in enumerate(column.cat.categories, 1)]
        column = column.cat.rename_categories(labels)
    elif isinstance(column.dtype, pd.StringDtype) or column.dtype.kind in "iu":
        return pa.array(column).cast(pa.string())
    elif column.dtype.kind == "f" and len(column) > _BULK_FLOAT_COUNT and (column % 1).any():
        return pa.array(column.astype(float)).cast(pa.string())
    elif column.dtype == object:  # A list in a cell is an order.
        is_list = column.map(lambda value: isinstance(value, list | tuple))
        column = column.mask(is_list, column[is_list].map(lambda v: " > ".join(map(str, v))))
    codes, texts = factorize_as_text(column, lambda text: text.encode(errors="replace").decode())
    return pa.array(texts, pa.string()).take(codes)
