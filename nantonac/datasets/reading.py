"""Options for reading a data file, and the error that requests one."""

from collections.abc import Iterable, Sequence
from dataclasses import dataclass
from pathlib import Path
from string.templatelib import Template
from typing import Literal, get_args

from nantonac.core.dataset import MissingItemPolicy
from nantonac.core.errors import InvalidParameterError, NantonacError
lazy from nantonac.datasets.tabular.schema import TableSchema

AnswerKind = Literal["orders", "ratings"]
BestEnd = Literal["low", "high"]
ItemsIn = Literal["columns", "rows"]
Layout = Literal["long", "wide", "lists", "pairs", "best-worst"]

CHOICES: frozendict[str, tuple[str, ...]] = frozendict(
    kind=get_args(AnswerKind),
    best=get_args(BestEnd),
    items_in=get_args(ItemsIn),
    missing=get_args(MissingItemPolicy),
    layout=get_args(Layout),
)


@dataclass(frozen=True)
class Reading:
    """Options for reading a file. The reader infers each one that is None, and says so in a note.

    Attributes:
        kind: Whether the values are "orders" or "ratings".
        best: Whether "low" or "high" values are best.
        items_in: Whether a wide table's items are its "columns" or its "rows".
        words: The labels of a verbal scale, worst first.
        missing: Whether an item that an order omits was "not-shown" or "ranked-below" the rest.
        encoding: The text encoding, such as "cp932".
        sheet: A workbook's sheet, by name or 1-based number, or a file in a zip or directory.
        layout: One row per answer ("long"), respondent ("wide"), order ("lists") or task
            ("pairs", "best-worst").
        blank: Additional cell values that mean "no answer", such as "0" or "99".
        without: The headings of the columns to exclude.
        schema: A `TableSchema`, or the path of its TOML file. It replaces detection.
        columns: The answer columns of a table that is not long. Each is a name or "FIRST:LAST".
        respondent_column: The column of respondent ids. "" numbers the rows.
        item_column: A long table's column of items.
        value_column: A long table's columns of answers, or the columns of a task's outcome.
        question_column: A long table's column that names each answer's question. "" means none.
        task_column: The round or task, if respondents answer a question repeatedly. "" means none.
        attribute_column: The columns to keep as respondents' attributes.

    Raises:
        InvalidParameterError: If an option is not one of its listed values.

    Example:
        >>> reading = Reading(kind="ratings", words=("Bad", "Fine", "Good"), blank=("n/a",))
    """

    kind: AnswerKind | None = None
    best: BestEnd | None = None
    items_in: ItemsIn | None = None
    words: tuple[str, ...] | None = None
    missing: MissingItemPolicy | None = None
    encoding: str | None = None
    sheet: str | None = None
    layout: Layout | None = None
    blank: tuple[str, ...] | None = None
    without: tuple[str, ...] | None = None
    schema: TableSchema | Path | str | None = None
    columns: Sequence[str] | None = None
    respondent_column: str | None = None
    item_column: str | None = None
    value_column: Sequence[str] | None = None
    attribute_column: Sequence[str] | None = None
    question_column: str | None = None
    task_column: str | None = None

    def __post_init__(self) -> None:
        for option in ("words", "blank", "without", "columns", "value_column", "attribute_column"):
            if (value := getattr(self, option)) is not None:
                values = (
                    value if isinstance(value, Iterable) and not isinstance(value, str) else [value]
                )
                object.__setattr__(self, option, tuple(map(str, values)))
        for option, choices in CHOICES.items():
            if (value := getattr(self, option)) not in (None, *choices):
                raise InvalidParameterError(option, value, " or ".join(choices))


class AmbiguousInputError(NantonacError):
    """The input has several valid interpretations. The `Reading` field `option` selects one."""

    def __init__(
        self, message: str | Template, option: str = "", choices: Iterable[str] = ()
    ) -> None:
        super().__init__(message)
        self.option, self.choices = option, tuple(choices)
