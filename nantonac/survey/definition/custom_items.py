"""Parse an organiser's custom items from pasted lines or from a CSV or xlsx table."""

import math
import re
import unicodedata
from collections.abc import Callable, Collection, Iterable
from pathlib import PurePath, PureWindowsPath
from typing import Any

from nantonac.core.errors import NantonacError
from nantonac.core.text import format_quoted_list, normalize_header, quote_text
from nantonac.datasets.reading import AmbiguousInputError
from nantonac.survey import limits
from nantonac.survey.definition import pictures
lazy from nantonac.datasets.tabular.column import parse_number
lazy from nantonac.datasets.tabular.delimited import read_delimited
lazy from nantonac.datasets.tabular.table import Table
lazy from nantonac.datasets.tabular.text import decode_text
lazy from nantonac.datasets.tabular.workbook import read_workbook

type FileReader = Callable[[str], bytes]  # Maps a file name in the study to its content.

TABLE_SUFFIXES = ("csv", "tsv", "txt", "xlsx")

_FIELD_BY_HEADER = {
    **dict.fromkeys(("name", "item", "title"), "name"),
    **dict.fromkeys(("picture", "image", "photo"), "picture"),
    **{column: column for column in ("id", "description", "weight")},
}


def parse_item_lines(text: str) -> list[dict[str, Any]]:
    """Parse one item per line: a name, optionally followed by a tab and a description."""
    cells = (line.strip().partition("\t") for line in text.splitlines() if line.strip())
    return [{"name": name, "description": description} for name, _, description in cells]


def parse_item_table(file_name: str, content: bytes) -> list[dict[str, Any]]:
    """Parse a table with a `name` column, and optional id, description, picture and weight."""
    limits.FILE_BYTES.validate(len(content), file_name)
    if file_name.lower().endswith(".xlsx"):
        sheets = read_workbook(file_name, content, None)
        table = max(sheets, key=lambda sheet: "name" in _find_header(sheet)[1])
    else:
        try:
            text, _ = decode_text(file_name, content)
        except AmbiguousInputError:  # Its hint names a parameter that studies do not have.
            raise NantonacError(f"{file_name} cannot be decoded. Save it as UTF-8.") from None
        if file_name.lower().endswith(".txt"):
            return parse_item_lines(text)
        table = read_delimited(file_name, content)
        # In a single column, spaces and semicolons are part of the names.
        is_single_column = len(_find_header(table)[1]) == 1
        if is_single_column or not any(character in text for character in "\t;|"):
            delimiter = "\t" if is_single_column and file_name.lower().endswith(".tsv") else ","
            table = read_delimited(file_name, f"sep={delimiter}\n{text}".encode(), "utf-8")
    header_index, fields = _find_header(table)
    if "name" not in fields:
        raise NantonacError(
            f"{file_name} needs a header row with the column `name`. "
            "`description`, `picture` and `weight` are optional."
        )
    fields = _resolve_duplicate_fields(file_name, table.head[header_index], fields)
    cells = (column.to_pylist() for column in table.cells.slice(header_index + 1).columns)
    rows = [[cell.strip() for cell in row] for row in zip(*cells, strict=True)]
    if "picture" not in fields:
        fields = _find_picture_column(fields, rows)
    items = [_parse_row(file_name, fields, row) for row in rows if any(row)]
    if {",", "."} <= {character for item in items for character in item.get("weight", "")}:
        raise NantonacError(f"Weights in {file_name} mix points and commas. Use the format 1200.5.")
    return [_parse_weight(file_name, item) for item in items]


def fold_file_name(name: str) -> str:
    """macOS decomposes accents in file names, and cameras capitalize the suffix."""
    return unicodedata.normalize("NFC", name).casefold()


def assign_pictures(
    items: Iterable[dict[str, Any]], file_names: Collection[str]
) -> list[dict[str, Any]]:
    """Give each item without a picture the file that is named like it, if there is one."""
    names_by_key = {
        _get_picture_key(PurePath(name).stem): name for name in file_names if is_picture(name)
    }

    return [
        item
        | {
            "picture": item.get("picture")
            or names_by_key.get(_get_picture_key(item.get("name", "")), "")
        }
        for item in items
    ]


def validate_pictures_used(items: Iterable[dict[str, Any]], file_names: Collection[str]) -> None:
    """Raise if an uploaded picture belongs to none of `items`, which have file names."""
    used_names = {
        fold_file_name(PureWindowsPath(item["picture"]).name) for item in items if item["picture"]
    }
    unused = [
        name for name in filter(is_picture, file_names) if fold_file_name(name) not in used_names
    ]
    if unused:
        raise NantonacError(
            f"No item has the picture {format_quoted_list(unused)}. Name each file like its item, "
            "or list it in the `picture` column of a table."
        )


def is_table(file_name: str) -> bool:
    return PurePath(file_name).suffix[1:].lower() in TABLE_SUFFIXES


def is_picture(file_name: str) -> bool:
    return PurePath(file_name).suffix[1:].lower() in pictures.PICTURE_SUFFIXES


def embed_picture(item: Any, read_file: FileReader) -> Any:
    """Return `item` with its picture as a data: URI. Malformed input is left to validation."""
    if isinstance(item, str | int):
        return {"name": item}
    picture = item.get("picture") if isinstance(item, dict) else None
    if not isinstance(picture, str) or not picture:
        return item
    subject = f"The picture of {item.get('name')!r}"
    if picture.startswith("data:"):
        return item | {"picture": pictures.normalize_picture_uri(subject, picture)}
    if "://" in picture:
        raise NantonacError(
            f"{subject} is a URL, whose host would see every respondent's IP address. "
            "Download the picture and set `picture` to its file name."
        )
    return item | {"picture": pictures.create_thumbnail_uri(picture, read_file(picture))}


def _get_picture_key(name: str) -> str:
    return re.sub(r"[\s_-]+", "", fold_file_name(name))


def _find_picture_column(fields: list[str | None], rows: list[list[str]]) -> list[str | None]:
    """Take the first column with an unknown header and only picture files as `picture`."""
    for index, field in enumerate(fields):
        cells = [row[index] for row in rows if row[index] and "://" not in row[index]]
        if field is None and cells and all(map(is_picture, cells)):
            return [*fields[:index], "picture", *fields[index + 1 :]]
    return fields


def _find_header(table: Table) -> tuple[int, list[str | None]]:
    """Return the index of the row with the most known headers, and the field of each column."""
    rows = [
        [_FIELD_BY_HEADER.get(normalize_header(cell).removesuffix("s")) for cell in row]
        for row in table.head
    ]
    header_fields = max(rows, key=lambda fields: ("name" in fields, len({*fields, None})))
    return rows.index(header_fields), header_fields


def _resolve_duplicate_fields(
    file_name: str, headers: list[str], fields: list[str | None]
) -> list[str | None]:
    """Of columns that map to one field, such as `name` and `title`, keep only the exact match."""
    resolved = list(fields)
    for field in {field for field in fields if field and fields.count(field) > 1}:
        candidates = {index: headers[index] for index, other in enumerate(fields) if other == field}
        for index, header in candidates.items():
            if normalize_header(header).removesuffix("s") != field:
                resolved[index] = None
        if resolved.count(field) != 1:
            raise NantonacError(
                f"In {file_name}, the columns {format_quoted_list(list(candidates.values()))} "
                f"all map to the field `{field}`. Name exactly one of them `{field}`."
            )
    return resolved


def _parse_row(file_name: str, fields: list[str | None], row: list[str]) -> dict[str, str]:
    if any(row[len(fields) :]):
        raise NantonacError(
            f"In {file_name}, the row of {quote_text(row[0])} has more cells than the header. "
            "Quote any text that contains a comma."
        )
    return {key: cell for key, cell in zip(fields, row, strict=False) if key and cell}


def _parse_weight(file_name: str, item: dict[str, str]) -> dict[str, Any]:
    if math.isnan(weight := parse_number(item.get("weight", "1"))):
        raise NantonacError(
            f"In {file_name}, {quote_text(item.get('name', ''))} has the weight "
            f"{quote_text(item['weight'])}. Use the format 1200.5."
        )
    return {**item, "weight": weight}
