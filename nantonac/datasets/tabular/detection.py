"""The state that the layout detectors share."""

import re
from collections.abc import Container, Iterable
from dataclasses import dataclass, field
from functools import cached_property
from string.templatelib import Template

import numpy as np

from nantonac.core.messages import Parameter
from nantonac.core.text import normalize_header
from nantonac.datasets.reading import AmbiguousInputError, Reading
from nantonac.datasets.tabular import keywords
from nantonac.datasets.tabular.column import Column
from nantonac.datasets.tabular.schema import QuestionSchema
from nantonac.datasets.tabular.view import TableView

SAMPLE_ROW_COUNT = 5_000
MIN_TIMESTAMP = 1e8  # Unix seconds from 1973.
_DATE = re.compile(r"\d{1,4}[-/.]\d{1,2}[-/.]\d{2,4}\b.*|\d{4}-\d\d-\d\dT.*")


@dataclass
class Candidate:
    """A possible question."""

    question: QuestionSchema
    ambiguities: list[AmbiguousInputError] = field(default_factory=list)
    is_certain: bool = True  # Its headings or values show that it is a ranking or a rating.
    is_side_question: bool = False
    round_of: str = ""  # The name of the question that it is one round of.

    def add_ambiguity(self, message: Template, option: str, choices: Iterable[str]) -> None:
        self.ambiguities.append(AmbiguousInputError(message, option, choices))

    def add_choice(self, subject: str, option: str, **meanings: str) -> None:
        """Ask for one of two values of `option`. Each meaning completes "`subject` could…"."""
        first, second = (t"{text} ({Parameter(option, value)})" for value, text in meanings.items())
        message = t"{subject} could " + first + t" or " + second + t". Say which."
        self.add_ambiguity(message, option, meanings)


class Detection:
    def __init__(self, view: TableView, reading: Reading) -> None:
        self.view, self.reading = view, reading
        self.labels, self.names = view.labels, view.names
        self.keys = list(map(normalize_header, view.labels))
        self.has_headings = any(view.labels)
        self.has_two_heading_rows = any(h.code or h.question for h in view.headings)
        self.is_export = False  # Whether Nantonac wrote the table.
        self.has_replicates = False
        self.roles: dict[str, int | None] = {}  # By the name of a `TableSchema` field.
        self.candidates: list[Candidate] = []
        self.attributes = view.find_columns(reading.attribute_column or ())
        self.values = view.find_columns(reading.value_column or ())
        self.selected = [index for name in reading.columns or () for index in self._expand(name)]
        self.excluded = {i for name in reading.without or () for i in self._match_columns(name)}
        for name in ("respondent_column", "item_column", "question_column", "task_column"):
            if (value := getattr(reading, name)) is not None:
                self.roles[name] = view.find_column(value) if value else None
        self._columns: dict[int, Column] = {}
        self._samples: dict[int, Column] = {}

    def __getitem__(self, index: int) -> Column:
        if index not in self._columns:
            blank, words = self.blank, tuple(self.reading.words or ())
            self._columns[index] = self.view.get_column(index, blank, words)
        return self._columns[index]

    @cached_property
    def blank(self) -> tuple[str, ...]:
        """Qualtrics writes -99 for a question that was seen and not answered."""
        has_codes = any(heading.code for heading in self.view.headings)
        implicit = ("-99",) if has_codes and self.reading.blank != () else ()
        return tuple(dict.fromkeys((*(self.reading.blank or ()), *implicit)))

    @property
    def expects_ratings(self) -> bool:
        """Whether an option, or the heading of the ids, shows that each row is a respondent."""
        index, reading = self.roles.get("respondent_column"), self.reading
        is_named = index is not None and (
            not self.keys[index] or keywords.is_respondent(self.keys[index])
        )
        return bool(is_named or reading.kind or reading.items_in or reading.respondent_column)

    def get_sample(self, index: int) -> Column:
        if len(self.view.rows) <= SAMPLE_ROW_COUNT:
            return self[index]
        if index not in self._samples:
            self._samples[index] = self.view.select_rows(index, slice(SAMPLE_ROW_COUNT))
        return self._samples[index]

    def get_samples(self, *indices: int | None) -> list[Column]:
        return [self.get_sample(index) for index in indices if index is not None]

    def add_ambiguity(self, message: Template, option: str, choices: Iterable[str] = ()) -> None:
        """Add an ambiguity about the layout, which precedes those of every question."""
        for candidate in self.candidates:
            candidate.ambiguities.insert(0, AmbiguousInputError(message, option, choices))

    def query_orientation(self, candidate: Candidate) -> None:
        """Ask whether the rows are the items, unless an option or a heading has settled that."""
        if not (self.reading.items_in or self.view.is_transposed):
            subject = f"{self.view.source}: the items"
            candidate.add_choice(subject, "items_in", columns="be the columns", rows="the rows")

    def list_free_columns(self) -> list[int]:
        """The columns that have no role yet."""
        assigned = {*self.roles.values(), *self.excluded, *self.attributes}
        return [index for index in range(len(self.names)) if index not in assigned]

    def list_unexplained_columns(self, explained: Container[int]) -> list[int]:
        """The other filled columns without a role, unless headed like metadata or attributes."""
        return [
            index
            for index in self.list_free_columns()
            if index not in explained and self.labels[index] and self[index].vocabulary
            if not keywords.is_side_column(self.keys[index])
            and not keywords.PERSONAL.search(self.labels[index])
        ]

    def get_names(self, indices: list[int]) -> tuple[str, ...]:
        return tuple(self.names[index] for index in indices)

    def get_vocabulary(self, indices: list[int]) -> set[str]:
        return set().union(*(self[index].vocabulary for index in indices))

    def is_timestamp(self, index: int) -> bool:
        column = self.get_sample(index)
        if column.is_numeric:
            is_id = self.keys[index].endswith("id") or keywords.is_item(self.keys[index])
            return not is_id and bool(np.nanmedian(column.numbers) >= MIN_TIMESTAMP)
        texts = [text for text in column.texts[:5] if text]
        return bool(texts) and all(map(_DATE.fullmatch, texts))

    def is_row_number(self, index: int) -> bool:
        numbers = self.get_sample(index).get_numbers()
        numbers = numbers[: len(numbers) - int(np.isnan(numbers[::-1]).argmin())]
        return len(numbers) > 2 and bool((np.diff(numbers) == 1).all())

    def find_respondent_columns(self, indices: list[int]) -> list[int]:
        """The columns that are headed like respondent ids, by priority."""
        matches = [
            index
            for pattern in keywords.RESPONDENT
            for index in indices
            if pattern.fullmatch(self.keys[index])
            and not self.view.headings[index].question
            and self.get_sample(index).filled_count
        ]
        # Beside a judge, a session is a sitting.
        return [i for i in matches if not self.keys[i].startswith("session")] or matches

    def _expand(self, name: str) -> range:
        """Resolve a column's name, or FIRST:LAST."""
        splits = [(name[: m.start()], name[m.end() :]) for m in re.finditer(":", name)]
        for first, last in [(name, name), *splits]:
            if self.view.has_column(first) and self.view.has_column(last):
                start, stop = sorted(map(self.view.find_column, (first, last)))
                return range(start, stop + 1)
        start, stop = map(self.view.find_column, splits[0] if splits else (name, name))  # Raises.
        return range(start, stop + 1)

    def _match_columns(self, name: str) -> list[int]:
        """Match whole headings or letters or, failing that, parts of headings."""
        key, labels = name.casefold(), [label.casefold() for label in self.labels]
        indices = [i for i, label in enumerate(labels) if key == label or name == self.names[i]]
        indices = indices or [index for index, label in enumerate(labels) if key in label]
        if indices or key in self.view[0].vocabulary:
            return indices
        return [self.view.find_column(name)]
