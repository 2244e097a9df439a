"""Read CSV, TSV and other delimited text."""

import codecs
import csv
import io
import re
from collections import Counter
from collections.abc import Iterable, Iterator
from contextlib import suppress
from dataclasses import replace
from itertools import islice

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc
import pyarrow.csv

from nantonac.core import limits
from nantonac.core.errors import NantonacError
from nantonac.datasets.tabular.table import (
    HEAD_ROW_COUNT,
    ROWS,
    Table,
    stack_tables,
    validate_extent,
)
from nantonac.datasets.tabular.text import decode_text

_DELIMITERS = "\t;,|"  # The earlier wins a tie: "p1;Mochi;4,5" is split by semicolons.
_MIN_ARROW_BYTES = 200_000
_BLOCK_BYTES = 1 << 20


def read_delimited(name: str, content: bytes, encoding: str | None = None) -> Table:
    notes: list[str] = []
    limits.FILE_BYTES.validate(len(content), name)
    if encoding or not content.isascii():  # Arrow reads UTF-8, of which ASCII is a subset.
        text, notes = decode_text(name, content, encoding)
        content = text.encode(errors="replace") if encoding or notes else content
        content = content.removeprefix(codecs.BOM_UTF8)
        del text  # It may be hundreds of megabytes.
    delimiter = _detect_delimiter(content)
    table = _read_with_arrow(name, content, delimiter) if len(content) > _MIN_ARROW_BYTES else None
    rows = _iterate_rows(name, _iterate_lines(content), delimiter)
    table = table or Table.from_rows(name, rows, len(content))
    return replace(table, is_csv=True, notes=tuple(notes))


def _iterate_lines(content: bytes) -> Iterator[str]:
    return io.TextIOWrapper(io.BytesIO(content), "utf-8", newline="")


def _iterate_rows(name: str, lines: Iterable[str], delimiter: str) -> Iterator[list[str]]:
    row_count = 0
    try:
        for row in csv.reader(lines, delimiter=delimiter, skipinitialspace=True, strict=True):
            row_count += 1
            yield row
    except csv.Error as error:
        raise NantonacError(
            f"{name}, row {row_count + 1}: a quotation mark is out of place or never closed "
            f"({error}). Correct it, or export the file again."
        ) from error


def _detect_delimiter(content: bytes) -> str:
    """Return the delimiter that splits the most rows into the same number of cells."""

    def count_equal_rows(delimiter: str) -> int:
        lengths: Counter[int] = Counter()
        rows = _iterate_rows("", _iterate_lines(content), delimiter)
        with suppress(NantonacError):  # A wrong delimiter makes the quoting invalid.
            lengths.update(map(len, islice(rows, HEAD_ROW_COUNT)))
        return max((count for length, count in lengths.items() if length > 1), default=0)

    if declared := re.match(rb'"?sep=([\t;,|])', content):
        return declared[1].decode()
    counts = {delimiter: count_equal_rows(delimiter) for delimiter in _DELIMITERS}
    best = max(counts, key=counts.__getitem__)
    return best if counts[best] or b">" in content else " "


def _read_with_arrow(name: str, content: bytes, delimiter: str) -> Table | None:
    """Return None unless all rows after the head have the same length."""
    head_bytes = 0

    def iterate_head_lines() -> Iterator[str]:
        nonlocal head_bytes
        for line in _iterate_lines(content):
            head_bytes += len(line.encode())
            yield line

    head = islice(_iterate_rows(name, iterate_head_lines(), delimiter), HEAD_ROW_COUNT)
    table = Table.from_rows(name, head, len(content))
    names = table.cells.column_names
    if len(content) > ROWS.maximum:
        validate_extent(name, _count_lines(content), len(names))
    has_quotes = b'"' in content
    if delimiter == " ":  # Arrow does not merge consecutive spaces.
        return None
    data = pa.py_buffer(content).slice(head_bytes)
    read_options = pyarrow.csv.ReadOptions(
        column_names=names, block_size=max(_BLOCK_BYTES, 5000 * len(names))
    )
    parse_options = pyarrow.csv.ParseOptions(
        delimiter=delimiter, quote_char=has_quotes and '"', ignore_empty_lines=False
    )
    convert_options = pyarrow.csv.ConvertOptions(
        column_types=dict.fromkeys(names, pa.string()), check_utf8=False
    )
    # `newlines_in_values` is slower. Without it, Arrow raises if a block ends inside a cell.
    for newlines_in_values in (False, True) if has_quotes else (False,):
        parse_options.newlines_in_values = newlines_in_values
        with suppress(pa.ArrowInvalid):
            body = pyarrow.csv.read_csv(data, read_options, parse_options, convert_options)
            break
    else:
        return None
    if has_quotes and any(pc.any(pc.starts_with(cells, " ")).as_py() for cells in body.columns):
        is_misquoted = (pc.match_substring_regex(cells, '^ +"') for cells in body.columns)
        if any(pc.any(mask).as_py() for mask in is_misquoted):
            return None  # Arrow does not recognise a quotation mark after a space.
    return replace(table, cells=stack_tables([table.cells, body]))


def _count_lines(content: bytes) -> int:
    """Several times faster than `bytes.count`."""
    blocks = np.array_split(np.frombuffer(content, np.uint8), len(content) // _BLOCK_BYTES + 1)
    return sum(int(np.count_nonzero(block == ord("\n"))) for block in blocks)
