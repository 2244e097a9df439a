"""One parser per layout: from a question's columns to (row, item, value) triples."""

import re
from collections.abc import Sequence
from dataclasses import dataclass, field, replace
from itertools import compress
from string.templatelib import Template

import numpy as np
import pandas as pd
import pyarrow as pa
import pyarrow.compute as pc

from nantonac.core import limits
from nantonac.core.arrays import Bools, Floats, Ints
from nantonac.core.errors import NantonacError
from nantonac.core.messages import Parameter
from nantonac.core.sparse_rows import SparseRows
from nantonac.core.text import quote_text
from nantonac.datasets.reading import AmbiguousInputError
from nantonac.datasets.tabular import keywords
from nantonac.datasets.tabular.assemble import ParsedQuestion
from nantonac.datasets.tabular.column_relations import match_cells
from nantonac.datasets.tabular.schema import QuestionSchema, TableSchema
from nantonac.datasets.tabular.view import TableView

_NO_CHOICE, _TIE = -1, -2


class InvalidCellError(AmbiguousInputError):
    """A cell is invalid. The table's other questions may still be readable."""


@dataclass
class QuestionParser:
    view: TableView
    notes: list[str] = field(default_factory=list)
    blanks: dict[str, None] = field(default_factory=dict)  # The texts read as no answer.

    def parse_long(self, question: QuestionSchema, schema: TableSchema) -> ParsedQuestion:
        """Two value columns are flags for the best and the worst item."""
        item_column = self.view[item_index := self.view.find_column(str(schema.item_column))]
        limits.ITEMS.validate(item_column.distinct_count, self.view.source)
        items = item_column.texts
        rows = None
        if question.question_value is not None:
            titles = self.view[self.view.find_column(str(schema.question_column))]
            rows = np.flatnonzero(titles.codes == titles.find_code(question.question_value))
        selection = slice(None) if rows is None else rows
        item = item_column.codes[selection]
        values = [self._parse_values(question, name, selection) for name in question.columns]
        value = values[0] if values else np.ones(len(item))
        if len(values) == 2:
            value = np.nan_to_num(values[0]) - np.nan_to_num(values[1])
        row = np.arange(len(item)) if rows is None else rows
        parsed = self._build_question(question, items, row, item, value, item_index)
        if (is_blank := np.isnan(value)).any():
            parsed = parsed.select_answers(np.flatnonzero(~is_blank))
        if (
            item_column.empty_code >= 0
            and (is_empty := parsed.item == item_column.empty_code).any()
        ):
            location = parsed.locate(int(is_empty.argmax()))
            raise NantonacError(f"{location}: this answer has no item. Add it, or delete the row.")
        if rows is None and len(parsed.item) == len(item):
            return parsed
        # With "ranked-below", a row without a rank declares an item that nobody ranked.
        is_used = np.zeros(len(items), dtype=bool)
        is_used[item if question.missing == "ranked-below" else parsed.item] = True
        is_used &= np.arange(len(items)) != item_column.empty_code
        items = [items[index] for index in np.flatnonzero(is_used).tolist()]
        return replace(parsed, items=items, item=(np.cumsum(is_used) - 1)[parsed.item])

    def parse_wide(self, question: QuestionSchema) -> ParsedQuestion:
        indices = self.view.find_columns(question.columns)
        labels = [self.view.labels[index] or self.view.names[index] for index in indices]
        item_indices: dict[str, int] = {}
        entries = []
        if question.display_column:
            display = self.view[self.view.find_column(question.display_column)]
            numbers = np.concatenate([self.view[index].numbers for index in indices])
            middle = (np.nanmin(numbers, initial=np.inf) + np.nanmax(numbers, initial=0)) / 2
        for position, name in enumerate(question.items or labels):
            if name:  # A write-in is no item. The other ranks close its gap.
                text = question.column_values[position] if question.column_values else None
                value = self._parse_values(question, question.columns[position], slice(None), text)
                if question.display_column:
                    is_shown = [str(position + 1) in text.split("|") for text in display.texts]
                    value[np.isnan(value) & np.array(is_shown)[display.codes]] = middle
                row = np.flatnonzero(~np.isnan(value))
                item = item_indices.setdefault(name, len(item_indices))
                entries.append((row, np.full(len(row), item), value[row], indices[position]))
        return self._join_entries(question, list(item_indices), entries)

    def parse_lists(self, question: QuestionSchema) -> ParsedQuestion:
        """Parse the positions layout too, in which a cell lists the items tied at one position."""
        indices = self.view.find_columns(question.columns)
        texts = [self._get_item_texts(question, index) for index in indices]
        known = set().union(*texts)
        item_indices: dict[str, int] = {}
        entries, answer_count = [], 0
        for position, (index, column_texts) in enumerate(zip(indices, texts, strict=True), 1):
            if question.layout == "lists":
                lists, names = split_lists(column_texts, question.separator)
            else:
                tied = ["\0".join(_split_ties(text, known)) for text in column_texts]
                lists, names = split_lists(tied, "\0")
                lists = lists.replace_values(np.full(len(lists.value), float(position)))
            limits.ITEMS.validate(len(names), self.view.source)
            answer_count += int(lists.lengths @ self.view[index].counts)
            limits.ANSWERS.validate(answer_count, self.view.source)
            cells = lists.select_rows(self.view[index].codes)
            items = np.array([item_indices.setdefault(n, len(item_indices)) for n in names], int)
            entries.append((cells.row, items[cells.item], cells.value, index))
        return self._drop_repeats(self._join_entries(question, list(item_indices), entries))

    def parse_comparisons(self, question: QuestionSchema) -> ParsedQuestion:
        """Parse pairs or best-worst tasks. Items that are neither best nor worst tie."""
        indices = self.view.find_columns(question.columns)
        names: dict[str, int] = {"": -1}

        def encode_items(index: int) -> Ints:
            texts = self._get_item_texts(question, index)
            codes = np.array([names.setdefault(text, len(names) - 1) for text in texts])
            return codes[self.view[index].codes]

        shown = np.column_stack(list(map(encode_items, indices)))
        positions = np.arange(len(indices))
        choices = [
            self._parse_choices(question, index, indices)
            for index in self.view.find_columns(question.outcome_columns)
        ] or [np.zeros(len(shown), int)]
        value = np.full(shown.shape, 2.0)
        is_valid = (shown >= 0).sum(axis=1) > 1
        for choice, rank in zip(choices, (1, 3), strict=False):
            value[choice[:, None] == positions] = rank
            is_valid &= (choice != _NO_CHOICE) & ((shown >= 0) | (value == 2)).all(axis=1)
        ordered = np.sort(shown, axis=1)
        is_conflict = ((np.diff(ordered) == 0) & (ordered[:, 1:] >= 0)).any(axis=1)
        if len(choices) == 2:
            is_conflict |= (choices[0] == choices[1]) & (choices[0] >= 0)
        if len(conflicts := np.flatnonzero(is_valid & is_conflict)):
            self.notes.append(
                f"Tasks left out, as they have one item twice, or as both best and worst: "
                f"{len(conflicts):,}, the first in "
                f"{self.view.locate_cell(conflicts[0], indices[0])}."
            )
        row, position = np.nonzero((shown >= 0) & (is_valid & ~is_conflict)[:, None])
        item, used = pd.factorize(shown[row, position], sort=True)
        all_names = list(names)[1:]
        items = [all_names[code] for code in used]
        return self._build_question(question, items, row, item, value[row, position], indices[0])

    def _parse_choices(self, question: QuestionSchema, index: int, shown: list[int]) -> Ints:
        """Per row, the position in `shown` that the cell selects, by code or else by item."""
        column = self.view.get_column(index, question.blank, question.words)
        by_text = np.nan_to_num(column.match_words(question.words), nan=len(shown) + 2) - 1
        is_tie = [bool(keywords.TIE.fullmatch(text)) for text in column.texts]
        by_text[((by_text > len(shown)) & is_tie) | (by_text == len(shown))] = _TIE
        by_text[(by_text > len(shown)) & column.is_blank] = _NO_CHOICE
        choice = by_text.astype(int)[column.codes]
        for position, shown_index in enumerate(() if question.words else shown):
            choice[match_cells(column, self.view[shown_index])] = position
        self._reject_cells(index, choice > len(shown), "is not one of this row's items")
        return choice

    def _parse_values(
        self, question: QuestionSchema, name: str, rows: Ints | slice, text: str | None = None
    ) -> Floats:
        """Return a number or NaN per row. With `text`, each non-blank cell stands for it."""
        index = self.view.find_column(name)
        column = self.view.get_column(index, question.blank, question.words)
        if text is not None:
            texts = ["" if is_blank else text for is_blank in column.is_blank]
            column = replace(column, texts=texts)
        numbers = column.numbers
        if question.words:
            numbers = np.where(column.is_blank, np.nan, column.match_words(question.words))
        if (is_missing := np.isnan(numbers)).any():
            is_invalid = is_missing & ~column.is_blank
            if is_invalid.any():
                mask = np.zeros(len(column.codes), dtype=bool)
                mask[rows] = is_invalid[column.codes[rows]]
                problem = t"is not in {Parameter('words')}" if question.words else "is not a number"
                self._reject_cells(index, mask, problem)
            self.blanks |= dict.fromkeys(compress(column.texts, column.is_blank))
        return numbers[column.codes[rows]]

    def _get_item_texts(self, question: QuestionSchema, index: int) -> list[str]:
        column = self.view.get_column(index, (*question.blank, "none"), ())
        self.blanks |= dict.fromkeys(compress(column.texts, column.is_blank))
        texts = zip(self.view.get_display_texts(column.texts), column.is_blank, strict=True)
        return ["" if is_blank else text for text, is_blank in texts]

    def _reject_cells(self, index: int, mask: Bools, problem: str | Template) -> None:
        if mask.any():
            column, row = self.view[index], int(mask.argmax())
            text = column.texts[column.codes[row]]
            raise InvalidCellError(
                t"{self.view.locate_cell(row, index)}: {quote_text(text)} {problem}. Correct "
                t"it, or name it with {Parameter('blank')} if it means no answer. To choose the "
                t"answer columns, give {Parameter('columns')}.",
                "blank",
                [text],
            )

    def _build_question(
        self,
        question: QuestionSchema,
        items: list[str],
        row: Ints,
        item: Ints,
        value: Floats,
        column: Ints | int,
    ) -> ParsedQuestion:
        def locate(index: int) -> str:
            return self.view.locate_cell(row[index], np.broadcast_to(column, row.shape)[index])

        return ParsedQuestion(question, items, row, item, value, locate)

    def _join_entries(
        self,
        question: QuestionSchema,
        names: list[str],
        entries: Sequence[tuple[Ints, Ints, Floats, int]],
    ) -> ParsedQuestion:
        empty = (np.zeros(0, int), np.zeros(0, int), np.zeros(0), 0)
        rows, items, values, indices = zip(empty, *entries, strict=True)
        row, item, value = map(np.concatenate, (rows, items, values))
        column = np.repeat(np.array(indices, np.int32), list(map(len, rows)))
        return self._build_question(question, names, row, item, value, column)

    def _drop_repeats(self, parsed: ParsedQuestion) -> ParsedQuestion:
        """If several ballots list an item twice, the form allowed it. A single one is an error."""
        keys = parsed.row * len(parsed.items) + parsed.item
        if np.diff(np.sort(keys)).all():
            return parsed
        is_repeat = pd.Index(keys).duplicated()
        first = int(np.flatnonzero(is_repeat)[parsed.row[is_repeat].argmin()])
        if (ballot_count := len(np.unique(parsed.row[is_repeat]))) < 2:
            name = quote_text(parsed.items[parsed.item[first]])
            raise InvalidCellError(
                f"{parsed.locate(first)}: this order has {name} twice. Keep one."
            )
        self.notes.append(
            f"{ballot_count:,} people name an item more than once, the first in "
            f"{parsed.locate(first)}. It keeps the earliest of its places."
        )
        return parsed.select_answers(np.flatnonzero(~is_repeat))


def split_lists(texts: list[str], separator: str) -> tuple[SparseRows, list[str]]:
    """Return each text's items and their positions, and the items' names. "=" ties after ">"."""
    if separator == ",":  # Unwrap Python and JSON lists.
        texts = [
            ",".join(part.strip(" '\"") for part in text[1:-1].split(","))
            if text.startswith("[") and text.endswith("]")
            else text
            for text in texts
        ]
    array = pa.array(texts, pa.large_string())
    if separator == ";":  # An HTML entity ends with a semicolon.
        array = pc.replace_substring(array, "&amp;", "&")
    parts = pc.split_pattern(array, separator)
    names, row = parts.flatten(), parts.value_parent_indices().to_numpy()
    position = np.arange(1.0, len(row) + 1) - parts.offsets.to_numpy()[row]
    if separator == ">":
        ties = pc.split_pattern(pc.replace_substring(names, "~", "="), "=")
        part = ties.value_parent_indices().to_numpy()
        names, row, position = ties.flatten(), row[part], position[part]
    names = pc.utf8_trim_whitespace(names)
    is_named = pc.not_equal(names, "").to_numpy(zero_copy_only=False)
    encoded = names.filter(is_named).dictionary_encode()
    item = encoded.indices.to_numpy().astype(np.intp)
    lists = SparseRows(len(texts), row[is_named].astype(np.intp), item, position[is_named])
    return lists, encoded.dictionary.to_pylist()


def _split_ties(text: str, known: set[str]) -> list[str]:
    """A checkbox grid can put two items at one position."""
    for separator, quantifier in (("[|;]", any), ("[,=\n]", all)):
        parts = [part.strip() for part in re.split(separator, text)]
        if len(parts) > 1 and quantifier(part in known for part in parts if part):
            return parts
    return [text]
