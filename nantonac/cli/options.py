"""Options that several commands share, and parsers for their values."""

import csv
import functools
import inspect
from collections.abc import Callable
from enum import StrEnum
from typing import Annotated, Any, Literal

from typer import Argument, Option

from nantonac.cli.progress import report_progress
from nantonac.core.errors import NantonacError
lazy from nantonac.api.loading import load
lazy from nantonac.core.dataset import Dataset


class OutputFormat(StrEnum):
    table = "table"
    csv = "csv"
    json = "json"


_SOURCE_DESCRIPTION = "A file, a directory, a zip, or a name from `data list`."

FormatOption = Annotated[OutputFormat, Option("--format", description="The table's output format.")]
SourceArgument = Annotated[str, Argument(description=_SOURCE_DESCRIPTION)]
DataOption = Annotated[
    str | None,
    Option(
        metavar="SOURCE",
        description=f"{_SOURCE_DESCRIPTION} Default: SUSHI once added, else the simulated panel.",
    ),
]
MethodOption = Annotated[
    list[str] | None,
    Option(
        "--method",
        metavar="ID",
        description="A method from `nantonac methods`, or all. Repeatable.",
    ),
]
SetOption = Annotated[
    list[str] | None,
    Option("--set", metavar="METHOD.SETTING=VALUE", description="Override a setting. Repeatable."),
]
SeedOption = Annotated[int, Option(description="The random seed.")]
WorkersOption = Annotated[
    int | None, Option(description="The number of CPU cores to use. Default: all.")
]
ClusterOption = Annotated[
    str | None,
    Option(metavar="ADDRESS", description="Run on the Dask cluster with this scheduler."),
]

type DatasetLoader = Callable[..., Dataset]  # `load`, with the reading options applied.

_READING_OPTIONS: dict[str, tuple[Any, str]] = {
    "question": (list[str], "Train only on this question, by name or number. Repeatable."),
    "reference": (str, "Score against this order question, and never train on it."),
    "kind": (Literal["orders", "ratings"], "The meaning of a table's numbers."),
    "best": (Literal["low", "high"], "Whether low or high numbers are best."),
    "layout": (
        Literal["long", "wide", "lists", "pairs", "best-worst"],
        "One row per answer, respondent, list, pair or best-worst task.",
    ),
    "items_in": (Literal["columns", "rows"], "The axis of a wide table that holds the items."),
    "missing": (
        Literal["not-shown", "ranked-below"],
        "The meaning of an item that an order omits.",
    ),
    "words": (str, "A word scale, worst first, such as Bad,Fine,Good."),
    "blank": (str, "Additional values that mean no answer, such as 0,99."),
    "without": (str, "Columns to exclude, such as Age,Siblings."),
    "encoding": (str, "A text file's encoding."),
    "sheet": (str, "A workbook's sheet or a zip's file, by name or number."),
    "schema": (str, "A schema file from `data schema`. It replaces detection."),
    "columns": (str, "The answer columns, as FIRST:LAST or a comma-separated list."),
    "respondent_column": (str, "The column of respondent ids, by heading or letter."),
    "item_column": (str, "A long table's column of items."),
    "value_column": (list[str], "A long table's column of answers, or an outcome. Repeatable."),
    "question_column": (str, "A long table's column that names each answer's question."),
    "task_column": (str, "The column of rounds or tasks, if a question is answered repeatedly."),
    "attribute_column": (list[str], "A column to keep as a respondent attribute. Repeatable."),
}


def add_reading_options(command: Callable[..., None]) -> Callable[..., None]:
    """Add the reading options to `command`.

    It receives a `load_dataset` that applies them or, if it has that parameter, the `reading`.
    """
    signature = inspect.signature(command)
    is_raw = "reading" in signature.parameters
    names = [n for n in _READING_OPTIONS if not (is_raw and n in ("question", "reference"))]

    @functools.wraps(command)
    def run_command(**arguments: Any) -> None:
        reading = {name: value for name in names if (value := arguments.pop(name)) is not None}
        for name in reading.keys() & {"words", "blank", "without", "columns"}:
            reading[name] = tuple(split_csv_row(reading[name]))

        @report_progress("Reading")
        def load_dataset(*sources: Any, **extra: Any) -> object:
            return load(*sources, **reading | extra)  # The lazy import is slow too.

        command(**{"reading": reading} if is_raw else {"load_dataset": load_dataset}, **arguments)

    parameters = list(signature.parameters.values())[1:]
    for name in names:
        value_type, description = _READING_OPTIONS[name]
        annotation = Annotated[value_type | None, Option(description=description)]  # type: ignore[valid-type]
        keyword = inspect.Parameter.KEYWORD_ONLY
        parameters.append(inspect.Parameter(name, keyword, default=None, annotation=annotation))
    run_command.__signature__ = signature.replace(parameters=parameters)  # type: ignore[attr-defined]
    run_command.__annotations__ = {p.name: p.annotation for p in parameters}
    return run_command


def split_csv_row(row: str) -> list[str]:
    """Split `row` as CSV, so that a name that contains a comma can be quoted."""
    cells = next(csv.reader([" ".join(row.splitlines())], skipinitialspace=True), [])
    return [cell.strip() for cell in cells if cell.strip()]


def split_csv_rows(rows: list[str] | None) -> list[str]:
    return [cell for row in rows or () for cell in split_csv_row(row)]


def parse_pairs(cells: list[str], option: str, example: str) -> list[tuple[str, str]]:
    partitions = [cell.rpartition("=") for cell in cells]
    for cell, (name, _, value) in zip(cells, partitions, strict=True):
        if not name or not value:
            raise NantonacError(f"{option} cannot read {cell!r}. Write it like {example}.")
    return [(name.strip(), value.strip()) for name, _, value in partitions]


def parse_settings(rows: list[str] | None) -> dict[str, str]:
    return dict(parse_pairs(split_csv_rows(rows), "--set", "cls.k=3"))


def parse_integers(row: str | None, option: str) -> list[int] | None:
    if row is None:
        return None
    cells = split_csv_row(row)
    if not cells or not all(cell.isdecimal() for cell in cells):
        raise NantonacError(f"{option} cannot read {row!r}. Give whole numbers, like 10,7,5.")
    return [int(cell) for cell in cells]
