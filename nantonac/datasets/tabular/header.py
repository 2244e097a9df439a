"""Find a table's heading rows, and combine them into one heading per column."""

import math
import re
from collections.abc import Sequence
from dataclasses import dataclass

from nantonac.core.errors import NantonacError
from nantonac.core.text import normalize_header, quote_text
from nantonac.datasets.tabular import keywords
from nantonac.datasets.tabular.column import parse_answer, parse_number
from nantonac.datasets.tabular.table import Table, format_letters
from nantonac.datasets.tabular.text import strip_html

_IMPORT_ID = re.compile(r"""\{["']ImportId["']: ?["']([^"']*)""", re.IGNORECASE)
_PLACEHOLDERS = {"response", "openendedresponse"}  # SurveyMonkey, below a one-column question.
_NUMBER_LIST = re.compile(r"\d+([,;>| ]+\d+){2,}")

type Row = list[str]


@dataclass(frozen=True)
class Heading:
    label: str
    question: str = ""  # From a row of questions above the labels.
    code: str = ""  # From a row of codes, such as Q3_1.
    import_id: str = ""  # Qualtrics' own code, which survives renaming.

    @property
    def is_auxiliary(self) -> bool:
        return any(map(keywords.AUXILIARY.search, (self.label, self.code, self.import_id)))


def detect_header(table: Table) -> tuple[tuple[int, ...], int]:
    """Return the 1-based numbers of the heading rows and of the first data row."""
    rows = {n: row for n in range(1, len(table.head) + 1) if any(row := _get_row(table, n))}
    if not rows:
        raise NantonacError(f"{table.source} is empty, or starts with too many empty rows.")
    top = min(rows) if table.is_frame else _skip_titles(rows)
    numbers = [number for number in rows if number >= top]
    first, *body = [rows[number] for number in numbers]
    if not table.is_frame and _is_data_row(first, body):
        return (), top
    depths = [n for n, row in enumerate(body[:2], 2) if any(map(_IMPORT_ID.match, row))]
    if depths or table.has_label_row:
        numbers = numbers[: max(depths, default=2)]
    elif body and (_spans_columns(first, body[0]) or _is_label_row(first, body[0], body[1:])):
        numbers = numbers[:2]
    elif (above := rows.get(top - 1)) and (
        _spans_columns(above, first) or (any(above[1:]) and _has_duplicates(first))
    ):
        numbers = [top - 1, top]
    else:
        numbers = [top]
    if len(table.head) == table.cells.num_rows and numbers[-1] == max(rows):
        message = f"has headings in row {numbers[-1]} and no answers below them"
        raise NantonacError(f"{table.source} {message}.")
    return tuple(numbers), numbers[-1] + 1


def parse_headings(table: Table, header_rows: Sequence[int]) -> list[Heading]:
    rows = [_get_row(table, number) for number in header_rows] or [[""] * table.cells.num_columns]
    if table.is_csv and header_rows and max(header_rows) <= len(table.head):
        if len(rows) == 1 and _has_row_names(table, header_rows[0]):
            rows = [["", *rows[0][:-1]]]
        else:
            _reject_overflow(table, header_rows)
    import_ids = [match[1] if (match := _IMPORT_ID.match(text)) else "" for text in rows[-1]]
    rows = rows[:-1] or rows if any(import_ids) else rows
    upper, lower = rows[max(-2, -len(rows))], rows[-1]
    if len(rows) == 1 and not any(import_ids):
        return [
            Heading(t if keywords.WIDE_EXPORT_HEADING.match(t) else strip_html(t)) for t in lower
        ]
    if not any(import_ids) and (_has_duplicates(upper) or not all(upper[1:-1] or upper[-1:])):
        headings, question = [], ""
        for upper_text, lower_text in zip(upper, lower, strict=True):
            question = strip_html(upper_text) or question
            is_single = not lower_text or normalize_header(lower_text) in _PLACEHOLDERS
            label = strip_html(upper_text if is_single else lower_text)
            headings.append(Heading(label, "" if is_single else question))
        return headings
    if not any(import_ids) and 2 * len(set(lower)) <= len(lower) + 1:  # A row of units.
        lower = upper
    return [
        Heading(strip_html(label or code), code=code, import_id=import_id)
        for code, label, import_id in zip(upper, lower, import_ids, strict=True)
    ]


def _get_row(table: Table, number: int) -> Row:
    if number <= len(table.head):
        row = table.head[number - 1]
    else:
        row = [column[number - 1].as_py() for column in table.cells.columns]
    texts = {text: table.normalize_cell(text).replace("\n", " ") for text in set(row)}
    return [texts[text] for text in row] + [""] * (table.cells.num_columns - len(row))


def _is_number(text: str) -> bool:
    return not math.isnan(parse_answer(text)) or bool(_NUMBER_LIST.fullmatch(text))


def _has_duplicates(row: Row) -> bool:
    return len(set(filter(None, row))) < sum(map(bool, row))


def _skip_titles(rows: dict[int, Row]) -> int:
    """Titles and export details fill fewer cells than the table's rows."""
    counts = {number: sum(map(bool, row)) for number, row in rows.items()}
    maximum = max(counts.values())
    for top, count in counts.items():
        has_empty_corner = count == maximum - 1 and not rows[top][0]
        is_detached = top + 1 not in rows and counts.get(top + 2, 0) > count + 1
        if (count >= max(maximum / 2, min(maximum, 3)) or has_empty_corner) and not is_detached:
            break
    # A short row that names only what later rows name is a ballot.
    later_texts = {text for number, row in rows.items() if number > top for text in row}
    while top - 1 in rows and all(t in later_texts for t in rows[top - 1] if t):
        top -= 1
    return top


def _find_numeric_columns(body: list[Row]) -> list[int]:
    columns = zip(*body[:20], strict=True)
    answers = [[text for text in c if not keywords.NO_ANSWER.fullmatch(text)] for c in columns]
    return [i for i, texts in enumerate(answers) if 2 * sum(map(_is_number, texts)) > len(texts)]


def _is_data_row(first: Row, body: list[Row]) -> bool:
    corner = normalize_header(next(text for text in first if text))
    if keywords.is_respondent(corner) or keywords.is_item(corner) or not body:
        return False
    if not first[0] and any(row[0] for row in body):
        return False
    if numeric := _find_numeric_columns(body):
        if any(row[0] == first[0] != "" and _is_number(row[numeric[-1]]) for row in body):
            return True  # The same respondent again.
        texts = [first[i] for i in numeric if not keywords.NO_ANSWER.fullmatch(first[i])]
        numbers = [0 if _NUMBER_LIST.fullmatch(text) else parse_number(text) for text in texts]
        if not texts or any(map(math.isnan, numbers)):
            return False
        # Ascending numbers are item ids, unless they are a respondent, an item and a value.
        is_ascending = len(numbers) > 2 and numbers == sorted(set(numbers))
        return not is_ascending or _is_number(first[0])
    later_texts = {text for row in body for text in row}
    texts = [text for text in first if text]
    # The outcome column of pairs repeats the other columns' headings.
    if (
        len({i for row in body for i, text in enumerate(row) if text in texts})
        == 1
        < len(texts) - 1
    ):
        return False
    is_list = any(text.count(">") > 1 for text in texts)
    return is_list or 2 * sum(text in later_texts for text in texts) > len(texts)


def _spans_columns(upper: Row, lower: Row) -> bool:
    """Whether questions in `upper` span several columns each, with their items in `lower`."""
    pairs = list(zip(upper, lower, strict=True))
    spanned = [low for up, low in pairs[1:] if low and not up]
    has_placeholder = not _PLACEHOLDERS.isdisjoint(map(normalize_header, lower))
    if not spanned or not any(upper[1:]):
        return False
    has_single = has_placeholder or any(up and not low for up, low in pairs)
    return has_single and (not lower[0] or (has_placeholder and not all(map(_is_number, spanned))))


def _is_label_row(upper: Row, lower: Row, body: list[Row]) -> bool:
    """Whether `lower` is a second heading row, and not the first respondent."""
    if any(not math.isnan(parse_number(text)) for text in lower):
        return False
    pairs = zip(map(normalize_header, upper), map(normalize_header, lower), strict=True)
    if any(b == "responseid" or (a == b and keywords.METADATA.fullmatch(b)) for a, b in pairs):
        return True
    numeric = _find_numeric_columns(body)
    worded = [
        i for i in numeric if not (keywords.NO_ANSWER.fullmatch(lower[i]) or _is_number(lower[i]))
    ]
    later_texts = {row[index] for row in body for index in worded}
    is_distinct = later_texts.isdisjoint(lower[index] for index in worded)
    return len(worded) >= max(2, len(numeric) - 1) and is_distinct


def _has_row_names(table: Table, header_row: int) -> bool:
    """R's write.table names each row, and omits the heading above the names."""
    header, *body = [table.head[header_row - 1], *filter(None, table.head[header_row:])]
    return (
        0 < len(header) == table.cells.num_columns - 1
        and all(len(row) > len(header) and row[-1].strip() for row in body)
        and len({row[0] for row in body}) == len(body) > 2
        and bool(corner := normalize_header(header[0]))
        and (_is_number(body[0][0]) or not keywords.is_respondent(corner))
    )


def _reject_overflow(table: Table, header_rows: Sequence[int]) -> None:
    """A row with too many cells has an unquoted delimiter, which shifts its answers."""
    start, length = max(header_rows), max(len(table.head[number - 1]) for number in header_rows)
    for index in range(length, table.cells.num_columns):
        for row, text in enumerate(table.cells.column(index)[start:].to_pylist(), start + 1):
            if text.strip():
                raise NantonacError(
                    f"{table.source}, row {row}, column {format_letters(index)}: "
                    f"{quote_text(text)} lies beyond the last heading. Add the missing heading, "
                    "or put quotation marks around a cell that contains the delimiter."
                )
