"""Read xlsx, xls and ods workbooks.

calamine allocates every cell up to the last used one, so the sheets are measured before it runs.
"""

import io
import re
import zipfile
from dataclasses import replace
from itertools import chain
from xml.parsers import expat

import xlrd
from python_calamine import CalamineWorkbook, SheetTypeEnum, SheetVisibleEnum

from nantonac.core.errors import NantonacError
from nantonac.core.limits import Limit
from nantonac.core.messages import Parameter
from nantonac.core.text import format_quoted_list, quote_text
from nantonac.datasets.expansion_limit import ExpansionLimit
from nantonac.datasets.files import get_unpacked_size
from nantonac.datasets.reading import AmbiguousInputError
from nantonac.datasets.tabular.table import CELL_EXPANSION_LIMIT, Table, validate_extent

UNPACKED_BYTES = Limit(400_000_000, "bytes when unpacked")
BYTE_EXPANSION_LIMIT = ExpansionLimit(2_000_000, 50, "bytes when unpacked", "Save it as CSV.")
# A workbook stores a text once, however many cells display it.
CHARACTER_EXPANSION_LIMIT = ExpansionLimit(50_000_000, 200, "characters", "Save it as CSV.")

# Separate patterns, because a search is several times faster for one with a literal prefix.
_IMPLICIT_POSITIONS = (
    re.compile(rb'<c(?! r="[A-Z]*\d+")[\s>/]'),
    re.compile(rb'<row(?! r="[A-Z]*\d+")[\s>/]'),
    re.compile(rb":(?:c|row|table-row)[\s>/]"),
)


def read_workbook(name: str, content: bytes, sheet: str | None) -> list[Table]:
    """Return the sheet `sheet`, or else every visible, non-empty sheet, largest first."""
    try:
        if zipfile.is_zipfile(io.BytesIO(content)):
            _validate_archive(name, content)
        if content.startswith(xlrd.XLS_SIGNATURE):
            _validate_xls(name, content)
        with CalamineWorkbook.from_filelike(io.BytesIO(content)) as book:
            tables = _read_sheets(name, book, sheet, len(content))
    except NantonacError, KeyboardInterrupt, SystemExit:
        raise
    except BaseException as error:  # A Rust panic is not an Exception.
        raise NantonacError(
            f"{name} is damaged, locked or not a workbook ({error}). Save it again as xlsx or CSV."
        ) from error
    if not tables:
        hint = t"Export it again, or choose another {Parameter('sheet')}."
        raise NantonacError(t"{name} is empty. {hint}")
    return sorted(tables, key=lambda table: -table.cells.num_rows * table.cells.num_columns)


def _read_sheets(name: str, book: CalamineWorkbook, key: str | None, size: int) -> list[Table]:
    sheets = [sheet for sheet in book.sheets_metadata if sheet.typ == SheetTypeEnum.WorkSheet]
    titles = tuple(sheet.name for sheet in sheets)
    selected = [sheet.name for sheet in sheets if sheet.visible == SheetVisibleEnum.Visible]
    if key is not None:
        keys = {str(n): t for n, t in enumerate(titles, 1)} | {t.casefold(): t for t in titles}
        if key.casefold() not in keys:
            hint = t"Set {Parameter('sheet')} to one of {format_quoted_list(titles)}."
            raise AmbiguousInputError(t"{name} has no sheet {key!r}. {hint}", "sheet", titles)
        selected = [keys[key.casefold()]]
    tables, cell_count = [], 0
    for title in selected:
        if (sheet := book.get_sheet_by_name(title, load_merged_cells=False)).end:
            cell_count += (sheet.end[0] + 1) * (sheet.end[1] + 1)
            CELL_EXPANSION_LIMIT.validate(cell_count, size, name)
            rows = (
                [str(c).removesuffix(".0") if type(c) is float else str(c) for c in row]
                for row in sheet.to_python(skip_empty_area=False)
            )
            source = f"{name}, sheet {quote_text(title)}" if len(titles) > 1 else name
            table = Table.from_rows(source, rows, size)
            tables.append(replace(table, sheet=title, sheet_names=titles))
    return tables


def _validate_xls(name: str, content: bytes) -> None:
    """Measure the sheets with xlrd, which neither pads rows nor copies shared strings."""
    options = {"ragged_rows": True, "on_demand": True, "logfile": io.StringIO()}
    cell_count = character_count = 0
    with xlrd.open_workbook(file_contents=content, **options) as book:
        for sheet in book:
            validate_extent(name, sheet.nrows, sheet.ncols, len(content))
            cell_count += sheet.nrows * sheet.ncols  # calamine loads all sheets at once.
            CELL_EXPANSION_LIMIT.validate(cell_count, len(content), name)
            cells = chain.from_iterable(map(sheet.row_values, range(sheet.nrows)))
            character_count += sum(len(cell) for cell in cells if isinstance(cell, str))
            CHARACTER_EXPANSION_LIMIT.validate(character_count, len(content), name)
            book.unload_sheet(sheet.number)


def _validate_archive(name: str, content: bytes) -> None:
    with zipfile.ZipFile(io.BytesIO(content)) as archive:
        UNPACKED_BYTES.validate(size := get_unpacked_size(archive), name)
        BYTE_EXPANSION_LIMIT.validate(size, len(content), name)
        if any(entry.lower().endswith("workbook.bin") for entry in archive.namelist()):
            raise NantonacError(f"{name} is a binary workbook. Save it as xlsx or CSV.")
        parts = [archive.read(entry) for entry in archive.infolist()]
    strings = b"".join(part for part in parts if re.search(rb"[<:]sst\b", part[:1000]))
    string_lengths = list(map(len, re.split(rb"<(?:\w+:)?si\b", strings)[1:]))
    cell_count = character_count = 0
    for xml in (part for part in parts if b"sheetData" in part or b":table-row" in part):
        extent = _estimate_extent(xml)
        max_characters = len(xml) + xml.count(b"<c ") * max(string_lengths, default=0)
        if (
            not extent
            or extent[0] * extent[1] > CELL_EXPANSION_LIMIT.get_maximum(len(content))
            or max_characters > CHARACTER_EXPANSION_LIMIT.get_maximum(len(content))
        ):
            extent = _measure_extent(xml, string_lengths)
        validate_extent(name, extent[0], extent[1], len(content))
        cell_count += extent[0] * extent[1] * (b":table-row" in xml)  # All ods sheets load at once.
        character_count += extent[2]
    CELL_EXPANSION_LIMIT.validate(cell_count, len(content), name)
    CHARACTER_EXPANSION_LIMIT.validate(character_count, len(content), name)


def _parse_letters(letters: str) -> int:
    return sum(26**power * (ord(letter) - 64) for power, letter in enumerate(letters[::-1].upper()))


def _estimate_extent(xml: bytes) -> tuple[int, int, int] | None:
    """A fast upper bound on an xlsx sheet's rows and columns, if every cell has a reference."""
    if any(pattern.search(xml) for pattern in _IMPLICIT_POSITIONS):
        return None
    rows, columns = (set(re.findall(p, xml)) for p in (rb' r="[A-Z]*(\d+)', rb' r="([A-Z]+)'))
    column_count = max((_parse_letters(letters.decode()) for letters in columns), default=0)
    return max(map(int, rows), default=0), column_count, 0


def _measure_extent(xml: bytes, string_lengths: list[int]) -> tuple[int, int, int]:
    """Return the last row and column with a value, and the characters in all cells."""
    row = column = max_row = max_column = character_count = 0
    row_repeats = repeats = 1
    is_shared = False

    def start_element(tag: str, attributes: dict[str, str]) -> None:
        nonlocal row, column, row_repeats, repeats, is_shared
        tag = tag.rpartition(":")[2]
        if tag in ("row", "table-row"):
            row_repeats = int(attributes.get("table:number-rows-repeated", 1))
            row, column = int(attributes.get("r", row + row_repeats)), 0
        elif tag in ("c", "table-cell", "covered-table-cell"):
            repeats = int(attributes.get("table:number-columns-repeated", 1))
            column, is_shared = column + repeats, attributes.get("t") == "s"
            if reference := re.fullmatch(r"([A-Za-z]+)(\d+)", attributes.get("r", "")):
                row, column = int(reference[2]), _parse_letters(reference[1])
            if "office:value-type" in attributes:
                count_text(attributes.get("office:string-value", "0"))
        elif tag == "s":  # ods: a run of spaces.
            count_text("0", int(attributes.get("text:c", 1)))
        elif tag in ("v", "is", "f"):
            count_text("")

    def count_text(text: str, multiplier: int = 1) -> None:
        nonlocal max_row, max_column, character_count
        if not text.isspace():
            max_row, max_column = max(max_row, row), max(max_column, column)
            length = string_lengths[int(text)] if is_shared and text else len(text)
            character_count += length * multiplier * repeats * row_repeats

    parser = expat.ParserCreate()
    parser.buffer_text = True
    parser.StartElementHandler, parser.CharacterDataHandler = start_element, count_text
    parser.Parse(xml, True)
    return max_row, max_column, character_count
