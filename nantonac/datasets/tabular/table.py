"""`Table`: the raw text cells of a file, sheet or frame, within the size limits."""

import re
from collections.abc import Iterable, Sequence
from dataclasses import dataclass
from functools import reduce
from itertools import zip_longest

import pyarrow as pa
import pyarrow.compute as pc

from nantonac.core.errors import NantonacError
from nantonac.core.limits import Limit
from nantonac.core.text import normalize_text
from nantonac.datasets.expansion_limit import ExpansionLimit
from nantonac.datasets.writers import remove_formula_guard

ROWS = Limit(30_000_000, "rows")
COLUMNS = Limit(101_000, "columns")
CELLS = Limit(200_000_000, "cells")
# One distant cell makes a table of everything between it and the data.
CELL_EXPANSION_LIMIT = ExpansionLimit(
    10_000_000,
    50,
    "cells, most of them empty",
    "Delete what lies far below or beside the table, or give a row per answer.",
)
HEAD_ROW_COUNT = 100  # The rows that are searched for titles and headings.
_UNNORMALIZED = re.compile(r"[^ -~]|^[ ']| $|  ")  # Only such cells can need `normalize_cell`.
_BATCH_ROW_COUNT = 2_000


@dataclass(frozen=True, eq=False)
class Table:
    source: str  # The table's name in messages.
    head: list[list[str]]  # The first rows, unpadded.
    cells: pa.Table  # Every row, padded, as strings.
    is_csv: bool = False
    is_frame: bool = False  # The first row is known to hold the headings.
    has_value_labels: bool = False  # A labelled value is written as "code = label".
    has_label_row: bool = False  # The second row is known to hold variable labels.
    sheet: str | None = None
    sheet_names: tuple[str, ...] = ()
    notes: tuple[str, ...] = ()

    @classmethod
    def from_rows(cls, source: str, rows: Iterable[list[str]], file_bytes: int) -> Table:
        head: list[list[str]] = []
        batch: list[list[str]] = []
        batches: list[pa.Table] = []
        column_count, row_count = 1, 0
        max_cells = min(CELL_EXPANSION_LIMIT.get_maximum(file_bytes), CELLS.maximum)

        def flush_batch() -> None:
            validate_extent(source, row_count, column_count, file_bytes)
            head.extend(batch[: HEAD_ROW_COUNT - len(head)])
            columns = list(zip_longest(*batch, fillvalue="")) or [("",) * len(batch)]
            batches.append(join_columns([pa.array(column, pa.string()) for column in columns]))
            batch.clear()

        for row_count, row in enumerate(rows, 1):
            batch.append(row)
            if len(row) > column_count:
                column_count = len(row)
            if row_count * column_count > max_cells or len(batch) > _BATCH_ROW_COUNT:
                flush_batch()
        flush_batch()
        if not row_count:
            raise NantonacError(f"{source} is empty. Export it again.")
        return cls(source, head, stack_tables(batches))

    def normalize_cell(self, text: str) -> str:
        """Line breaks are kept, because they may separate the items of a list."""
        if not _UNNORMALIZED.search(text):
            return text
        lines = (remove_formula_guard(text) if self.is_csv else text).splitlines()
        return "\n".join(filter(None, map(normalize_text, lines)))


def find_unnormalized(texts: pa.Array) -> list[int]:
    """Return the indices of the texts that `normalize_cell` may change, faster than a regex."""
    masks = (
        pc.invert(pc.ascii_is_printable(texts)),
        *(pc.starts_with(texts, prefix) for prefix in " '"),
        pc.ends_with(texts, " "),
        pc.match_substring(texts, "  "),
    )
    return list(pc.indices_nonzero(reduce(pc.or_, masks)).to_pylist())


def validate_extent(source: str, row_count: int, column_count: int, file_bytes: int = 0) -> None:
    """Check a table's size. With `file_bytes`, also check it relative to the file's size."""
    if file_bytes:
        extent = f"{source}, as far as row {row_count:,} and column "
        extent += f"{format_letters(max(column_count, 1) - 1)},"
        CELL_EXPANSION_LIMIT.validate(row_count * column_count, file_bytes, extent)
    ROWS.validate(row_count, source)
    COLUMNS.validate(column_count, source)
    CELLS.validate(row_count * column_count, source)


def join_columns(columns: Sequence[pa.Array]) -> pa.Table:
    return pa.table(columns, names=[str(index) for index in range(len(columns))])


def stack_tables(tables: list[pa.Table]) -> pa.Table:
    """Concatenate the rows, and pad narrower tables with empty cells."""
    stacked = pa.concat_tables(tables, promote_options="default")
    return join_columns([c.fill_null("") if c.null_count else c for c in stacked.columns])


def format_letters(index: int) -> str:
    """A column's spreadsheet name: A, B, … Z, AA."""
    prefix, last = divmod(index, 26)
    return (format_letters(prefix - 1) if prefix else "") + chr(ord("A") + last)
