"""Read a file or a frame, with a detected or a given schema."""

import re
from dataclasses import asdict, fields, replace
from pathlib import Path

import pandas as pd

from nantonac.core.dataset import Dataset
from nantonac.core.errors import NantonacError
from nantonac.core.messages import Message, Parameter
from nantonac.core.text import format_quoted_list, quote_text
from nantonac.datasets.reading import AmbiguousInputError, Reading
from nantonac.datasets.tabular.delimited import read_delimited
from nantonac.datasets.tabular.detect import Proposal, detect_schema
from nantonac.datasets.tabular.frames import convert_frame, read_json, read_statistics_file
from nantonac.datasets.tabular.parse import parse_table
from nantonac.datasets.tabular.schema import TableSchema, validate_schema
from nantonac.datasets.tabular.table import Table
from nantonac.datasets.tabular.text import decode_text
from nantonac.datasets.tabular.view import TableView
lazy from nantonac.datasets.tabular.workbook import read_workbook

FRAME_SOURCE = "The frame"
WORKBOOK_SUFFIXES = (".xlsx", ".xlsm", ".xls", ".ods")
JSON_SUFFIXES = (".json", ".jsonl", ".ndjson")
STATISTICS_SUFFIXES = (".sav", ".zsav", ".dta")
_UNSUPPORTED_SUFFIXES = (".numbers", ".parquet", ".pdf", ".docx", ".rds", ".rda", ".rdata")
_WORKBOOK_SIGNATURES = (b"PK\x03\x04", b"\xd0\xcf\x11\xe0")
_QUESTION_OPTIONS = ("kind", "best", "missing", "blank", "words")


def read_table(name: str, content: bytes, encoding: str | None, sheet: str | None) -> list[Table]:
    """Return the file's table or, for a workbook, each candidate sheet's, largest first."""
    lower_name = name.lower()
    if lower_name.endswith(_UNSUPPORTED_SUFFIXES):
        raise NantonacError(f"{name} is in a format that cannot be read. Save it as CSV or xlsx.")
    if lower_name.endswith(WORKBOOK_SUFFIXES) or content.startswith(_WORKBOOK_SIGNATURES):
        return read_workbook(name, content, sheet)
    if lower_name.endswith(STATISTICS_SUFFIXES):
        return [read_statistics_file(name, content)]
    read = read_json if lower_name.endswith(JSON_SUFFIXES) else read_delimited
    return [read(name, content, encoding)]


def propose_schema(name: str, content: bytes | pd.DataFrame, reading: Reading) -> Proposal:
    """Return `reading.schema`, or else the detected schema of the largest sheet with answers."""
    schema = _load_schema(reading)
    if isinstance(content, pd.DataFrame):
        tables = [convert_frame(content, name)]
    else:
        settings = schema or reading
        tables = read_table(name, content, settings.encoding, settings.sheet)
    if schema:
        return Proposal(TableView(tables[0], schema), schema)
    failures: list[Proposal | NantonacError] = []
    for table in tables:
        try:
            if (proposal := detect_schema(table, reading)).schema.questions:
                return proposal
            failures.append(proposal)
        except NantonacError as error:
            failures.append(error)
    if isinstance(failures[0], NantonacError):
        raise failures[0]
    return failures[0]


def parse_proposal(proposal: Proposal) -> Dataset:
    """Raises AmbiguousInputError if the proposal needs confirmation."""
    table = proposal.view.table
    notes = [*table.notes, *proposal.notes]
    others = format_quoted_list([name for name in table.sheet_names if name != table.sheet])
    sheet_note = Message(
        t"Read the sheet {quote_text(table.sheet or '')}, not {others}. "
        t"Choose with {Parameter('sheet')}."
    )
    try:
        if proposal.ambiguity:
            raise proposal.ambiguity
        return parse_table(proposal.view, proposal.schema, [sheet_note] * bool(others) + notes)
    except NantonacError as error:
        if not others:
            raise
        message = Message(error.message, " ", sheet_note)
        if isinstance(error, AmbiguousInputError):
            raise AmbiguousInputError(message, error.option, error.choices) from error
        raise NantonacError(message) from error


def read_frame(frame: pd.DataFrame, reading: Reading) -> Dataset:
    """Read a frame in any layout, and record the dtypes of its ids."""
    proposal = propose_schema(FRAME_SOURCE, frame, reading)
    dataset, schema, view = parse_proposal(proposal), proposal.schema, proposal.view
    level_count = view.table.cells.num_columns - frame.shape[1]

    def get_dtype(name: str | None, default: pd.Index) -> str:
        ids = default
        if name and not view.is_transposed:
            index = view.find_column(name) - level_count
            ids = (
                pd.Index(frame.iloc[:, index])
                if index >= 0
                else frame.index.get_level_values(index)
            )
        ids = ids.categories if isinstance(ids, pd.CategoricalIndex) else ids
        return str(ids.dtype) if (ids := ids.infer_objects()).dtype.kind in "iuf" else "str"

    rows, columns = (
        (frame.columns, frame.index) if view.is_transposed else (frame.index, frame.columns)
    )
    is_wide = {question.layout for question in schema.questions} == {"wide"}
    columns = columns.get_level_values(-1) if is_wide else pd.Index([""])
    dtypes = {
        "respondent_dtype": (get_dtype(schema.respondent_column, rows), dataset.respondents),
        "item_dtype": (get_dtype(schema.item_column, columns), [i.id for i in dataset.items]),
    }
    # An id such as "7 (2)", for a repeated respondent, is no longer a number.
    valid = {
        k: d for k, (d, ids) in dtypes.items() if d != "str" and not re.search("[ (]", "".join(ids))
    }
    return replace(dataset, **valid) if valid else dataset  # type: ignore[arg-type]


def _load_schema(reading: Reading) -> TableSchema | None:
    """Return the validated `reading.schema`, with the other options applied to it."""
    if reading.schema is None:
        return None
    if isinstance(reading.schema, TableSchema):
        schema = validate_schema(asdict(reading.schema))
    else:
        path = Path(reading.schema).expanduser()
        try:
            schema = TableSchema.from_toml(decode_text(path.name, path.read_bytes())[0])
        except OSError as error:
            raise NantonacError(f"Could not read the schema {path}: {error.strerror}.") from error
    options = {f.name: v for f in fields(reading) if (v := getattr(reading, f.name)) is not None}
    for name in options.keys() - {*_QUESTION_OPTIONS, "schema", "sheet", "encoding"}:
        raise NantonacError(t"{Parameter(name)} cannot be combined with {Parameter('schema')}.")
    overrides = {name: options[name] for name in _QUESTION_OPTIONS if name in options}
    return replace(
        schema,
        questions=tuple(replace(question, **overrides) for question in schema.questions),
        sheet=reading.sheet or schema.sheet,
        encoding=reading.encoding or schema.encoding,
    )
