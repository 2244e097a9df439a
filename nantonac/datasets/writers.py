"""Serialize tables as CSV and xlsx, with protection against formula injection.

The `stream_*` functions take a table as one or more batches of rows with the same columns, and
yield the file in chunks, so that neither has to fit in memory.
"""

import io
import math
import re
import zipfile
from collections.abc import Callable, Iterable, Iterator, Mapping
from concurrent.futures import ThreadPoolExecutor
from itertools import chain, compress
from numbers import Real
from typing import Any
lazy from xml.sax.saxutils import escape as escape_xml

import numpy as np
import pandas as pd
import pyarrow as pa
lazy from xlsxwriter import Workbook  # type: ignore[import-untyped]
lazy from xlsxwriter.utility import xl_col_to_name, xl_range  # type: ignore[import-untyped]

from nantonac.core.arrays import Ints
from nantonac.core.limits import Limit

SHEET_ROWS = Limit(1_048_575, "rows, too many for a spreadsheet")
SHEET_COLUMNS = Limit(16_384, "columns, too many for a spreadsheet")

# Spreadsheets evaluate text with these prefixes unless an apostrophe precedes it. Text that already
# has apostrophes there gets one more, so that a reader always removes exactly one.
_FORMULA = re.compile(r"'*[=+\-@\t\r]")
_PLAIN_NUMBER = re.compile(r"[+-]?\d+(\.\d+)?")
_NEEDS_QUOTES = re.compile(r'[",\n]')
_CONTROL_CODE = re.compile(r"[\x00-\x08\x0b\x0c\x0e-\x1f]")
# What xlsx writes as _xHHHH_: characters that XML cannot hold, and the start of such a sequence.
_NEEDS_XLSX_ESCAPE = re.compile(r"[\r\ufffe\uffff]|_(?=x[0-9a-fA-F]{4}_)")
_MAX_XLSX_TEXT_LENGTH = 32_767
_SHEET_PATH = "xl/worksheets/sheet1.xml"
_BATCH_CELLS = 350_000

type _Pieces = tuple[list[str], Ints]  # Texts, and the index of each one to write, in order.


def split_rows(row_count: int, column_count: int) -> list[slice]:
    """Return the rows of each batch. A table without rows has one empty batch."""
    size = _BATCH_CELLS // max(column_count, 1) + 1
    return [slice(start, min(start + size, row_count)) for start in range(0, row_count or 1, size)]


def split_frame(frame: pd.DataFrame) -> Iterator[pd.DataFrame]:
    return (frame.iloc[rows] for rows in split_rows(*frame.shape))


def to_csv(frame: pd.DataFrame) -> str:
    return b"".join(stream_csv(split_frame(frame))).decode(errors="surrogatepass")


def to_xlsx(frame: pd.DataFrame) -> bytes:
    return b"".join(stream_xlsx(split_frame(frame), len(frame)))


def stream_csv(batches: Iterable[pd.DataFrame]) -> Iterator[bytes]:
    """Serialize without the index. Numbers have full precision, and integers have no ".0".

    Each distinct text is escaped once, whereas the csv module would escape every cell.
    """
    remaining = iter(batches)
    first = next(remaining)
    header = ",".join(_escape_csv_cell(str(name)) for name in first.columns)
    yield f"{header}\n".encode(errors="surrogatepass")
    yield from _concatenate_batches(
        _build_csv_pieces(batch) for batch in chain([first], remaining) if not batch.empty
    )


def stream_xlsx(batches: Iterable[pd.DataFrame], row_count: int) -> Iterator[bytes]:
    """Serialize `row_count` rows. A table that is too large raises here, before any iteration.

    XlsxWriter provides an empty workbook. Its cell-by-cell API would be ten times slower.
    """
    remaining = iter(batches)
    first = next(remaining)
    column_count = len(first.columns)
    SHEET_ROWS.validate(row_count, "The table")
    SHEET_COLUMNS.validate(column_count, "The table")
    with Workbook(template := io.BytesIO(), {"in_memory": True}) as workbook:
        workbook.add_worksheet("Table")
    with zipfile.ZipFile(template) as archive:
        parts = {name: archive.read(name) for name in archive.namelist()}
    dimension = f'<dimension ref="{xl_range(0, 0, row_count, max(column_count - 1, 0))}"'.encode()
    start, end = (
        parts[_SHEET_PATH].replace(b'<dimension ref="A1"', dimension).split(b"<sheetData/>")
    )
    header = pd.DataFrame([[str(name) for name in first.columns]], dtype=object)
    rows = _concatenate_batches(_generate_sheet_pieces(chain([header, first], remaining)))
    sheet = chain([start, b"<sheetData>"], rows, [b"</sheetData>", end])
    files = {name: [content] for name, content in parts.items()}
    return stream_zip({**files, _SHEET_PATH: sheet})


def stream_zip(files: Mapping[str, Iterable[bytes]], zip64: bool = False) -> Iterator[bytes]:
    """Compress the chunks of each file, by name. A file above 2 GiB requires `zip64`."""
    output = _ChunkBuffer()
    with zipfile.ZipFile(output, "w", zipfile.ZIP_DEFLATED, compresslevel=1) as archive:
        for name, chunks in files.items():
            with archive.open(name, "w", force_zip64=zip64) as member:
                for chunk in chunks:
                    member.write(chunk)
                    yield output.drain()
    yield output.drain()


def factorize_as_text(
    column: pd.Series[Any], escape: Callable[[str], str]
) -> tuple[Ints, np.ndarray]:
    """Return a code per cell, and the texts that the codes index.

    A missing cell is "", an integer has no ".0", and other text goes through `escape`.
    """
    codes, values = pd.factorize(column)
    texts = [_format_value(value, escape) for value in values.tolist()]
    codes += 1
    return codes.astype(np.min_scalar_type(len(texts))), np.array(["", *texts], dtype=object)


def remove_formula_guard(text: str) -> str:
    """Remove the apostrophe that `to_csv` puts before formula-like text."""
    return text[1:] if text.startswith("'") and _FORMULA.match(text) else text


class _ChunkBuffer(io.BytesIO):
    """A file that cannot seek, so that ZipFile never returns to bytes that were drained."""

    def tell(self) -> int:
        raise io.UnsupportedOperation

    def drain(self) -> bytes:
        content = self.getvalue()
        self.seek(0)
        self.truncate()
        return content


def _factorize_cells(
    batch: pd.DataFrame, format_value: Callable[[Any], str]
) -> tuple[Ints, list[str]]:
    """Return a matrix of codes, and the texts that they index. A missing cell is 0, and ""."""
    codes, texts = np.zeros(batch.shape, np.int32, order="F"), [""]

    def add_values(value_codes: Any, values: Any) -> Any:
        offset = len(texts)
        texts.extend(map(format_value, values.tolist()))
        return np.where(value_codes < 0, 0, value_codes + offset)

    # A wide table has hundreds of sparse float columns, so they are factorized together.
    is_float = np.array([dtype.kind == "f" for dtype in batch.dtypes], dtype=bool)
    if is_float.any():
        floats = batch.loc[:, is_float].to_numpy(float, na_value=np.nan)
        rows, columns = np.nonzero(~np.isnan(floats))
        float_codes = add_values(*pd.factorize(floats[rows, columns]))
        codes[rows, np.flatnonzero(is_float)[columns]] = float_codes
    for index in map(int, np.flatnonzero(~is_float)):
        column = batch.iloc[:, index]
        if isinstance(column.dtype, pd.CategoricalDtype) and (window := _find_categories(column)):
            values = column.cat.categories[window]
            codes[:, index] = add_values(column.array.codes - np.int32(window.start), values)
        elif column.dtype == object and pd.api.types.infer_dtype(column) != "string":
            # Factorizing would merge True with 1.
            codes[:, index] = add_values(np.where(column.isna(), -1, range(len(column))), column)
        else:
            codes[:, index] = add_values(*pd.factorize(column))
    return codes, texts


def _find_categories(column: pd.Series[Any]) -> slice | None:
    """Return the range of the categories in use, unless hashing the cells would be quicker."""
    codes = column.array.codes
    start, stop = max(int(codes.min()), 0), int(codes.max()) + 1
    return slice(start, stop) if (stop - start) * 4 < len(codes) else None


def _concatenate_batches(batches: Iterable[_Pieces]) -> Iterator[bytes]:
    """Yield each batch's text. A thread joins it, mostly without the GIL, during the next batch."""

    def concatenate_pieces(pieces: _Pieces) -> bytes:
        texts, codes = pieces
        encoded = [text.encode(errors="surrogatepass") for text in texts]
        _, offsets, content = pa.array(encoded, pa.large_binary()).take(codes.ravel()).buffers()
        return bytes(content[: np.frombuffer(offsets, np.int64)[codes.size]])

    with ThreadPoolExecutor(1) as executor:
        yield from executor.map(concatenate_pieces, batches, buffersize=1)


def _build_csv_pieces(batch: pd.DataFrame) -> _Pieces:
    codes, texts = _factorize_cells(batch, _format_csv_cell)
    if len(batch.columns) == 1:  # Readers skip an empty line.
        texts = [text or '""' for text in texts]
    is_last = np.bincount(codes[:, -1]) > 0  # Whether each text occurs at the end of a line.
    codes[:, -1] = (len(texts) - 1 + is_last.cumsum())[codes[:, -1]]
    line_ends = [f"{text}\n" for text in compress(texts, is_last.tolist())]
    return [f"{text}," for text in texts] + line_ends, codes


def _generate_sheet_pieces(batches: Iterable[pd.DataFrame]) -> Iterator[_Pieces]:
    """Yield the <row> elements. A tag is joined from an opening, a row number and an ending."""
    first_number = 1
    for batch in (batch for batch in batches if not batch.empty):
        codes, endings = _factorize_cells(batch, _format_cell_ending)
        # Two more columns represent <row>, and </row> with the empty text for number and ending.
        codes = np.pad(codes, [(0, 0), (1, 1)], constant_values=len(endings))
        rows, columns = np.nonzero(codes)
        endings.append('">')
        openings = [f'<c r="{xl_col_to_name(index)}' for index in range(len(batch.columns))]
        openings = ['<row r="', *openings, "</row>"]
        numbers = [str(first_number + row) for row in range(len(batch))]
        first_number += len(batch)
        tags = np.column_stack(
            [len(endings) + columns, len(endings) + len(openings) + rows, codes[rows, columns]]
        )
        tags[columns == len(openings) - 1, 1:] = 0
        yield [*endings, *openings, *numbers], tags


def _format_cell_ending(value: object) -> str:
    """Return the XML of a cell after its reference. Text is never a formula or a link."""
    if isinstance(value, bool):
        return f'" t="b"><v>{value:d}</v></c>'
    if isinstance(value, int | float) and math.isfinite(value):
        return f'"><v>{value:.16G}</v></c>'
    text = _CONTROL_CODE.sub(" ", str(value)[:_MAX_XLSX_TEXT_LENGTH])
    text = _NEEDS_XLSX_ESCAPE.sub(lambda match: f"_x{ord(match[0]):04X}_", escape_xml(text))
    return f'" t="inlineStr"><is><t xml:space="preserve">{text}</t></is></c>'


def _format_value(value: object, escape: Callable[[str], str]) -> str:
    is_number = not isinstance(value, str) and isinstance(value, float | Real)  # `Real` is slow.
    return str(value).removesuffix(".0") if is_number else escape(str(value))


def _format_csv_cell(value: object) -> str:
    is_plain = type(value) is str and value.isalnum()  # A fast path for ids.
    return str(value) if is_plain else _format_value(value, _escape_csv_cell)


def _escape_csv_cell(text: str) -> str:
    text = text.replace("\r\n", "\n").replace("\r", "\n")
    if _FORMULA.match(text) and not _PLAIN_NUMBER.fullmatch(text):
        text = f"'{text}"
    return '"' + text.replace('"', '""') + '"' if _NEEDS_QUOTES.search(text) else text
