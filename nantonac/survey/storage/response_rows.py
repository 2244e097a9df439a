"""Read a study's response and answer rows in bulk, as Arrow tables.

The database aggregates each column into one text, and NumPy parses its integers. Both release the
GIL, so other requests are served meanwhile. Fetching row by row is slower and holds the GIL.
"""

from collections.abc import Iterable, Iterator, Mapping
from concurrent.futures import ThreadPoolExecutor
from itertools import chain
from typing import Any

import numpy as np
import pyarrow as pa
import sqlalchemy as sa
from pydantic_core import from_json

from nantonac.core.arrays import Ints
from nantonac.survey.storage.schema import answers, responses

_BATCH_SIZE = 2_500  # Responses per query.

# Changes whenever a response does, including when a restore replaces it.
_REVISION = sa.cast(responses.c.seen_at * 1000, sa.BigInteger) + responses.c.steps_done

# Name → (JSON expression, Arrow type).
type _JsonFields = dict[str, tuple[sa.ColumnElement[Any], pa.DataType]]
type _Condition = sa.ColumnElement[bool]

_REVISION_FIELDS: _JsonFields = {
    "number": (responses.c.number, pa.int64()),
    "revision": (_REVISION, pa.int64()),
}


def read_revisions(connection: sa.Connection, code: str) -> pa.Table:
    """Return the number and revision of every response."""
    return _read_table(connection, _REVISION_FIELDS, [responses.c.study == code])


def read_memberships(connection: sa.Connection, code: str) -> pa.Table:
    """Return the number, cohort and cohort size of every response that has a cohort."""
    fields: _JsonFields = {
        "number": (responses.c.number, pa.int64()),
        "cohort": (_quote_json(connection, responses.c.cohort), pa.string()),
        "cohort_size": (responses.c.cohort_size, pa.int64()),
    }
    condition = (responses.c.study == code) & responses.c.cohort.is_not(None)
    return _read_table(connection, fields, [condition])


def read_response_rows(connection: sa.Connection, code: str, numbers: Ints) -> pa.Table:
    fields: _JsonFields = {
        **_REVISION_FIELDS,
        "steps_done": (responses.c.steps_done, pa.int64()),
        "started_at": (responses.c.started_at, pa.float64()),
        "finished_at": (responses.c.finished_at, pa.float64()),
        "panel_id": (_quote_json(connection, responses.c.panel_id), pa.string()),
        "panel_parameters": (_quote_json(connection, responses.c.panel_parameters), pa.string()),
    }
    batches = _split_numbers(responses.c.number, numbers)
    conditions = ((responses.c.study == code) & batch for batch in batches)
    return _read_table(connection, fields, conditions)


def read_answer_rows(
    connection: sa.Connection, code: str, item_counts: Mapping[str, int], numbers: Ints
) -> dict[str, pa.Table]:
    """Return a table for each step id in `item_counts`.

    The answers to a step without items are strings, and have no column `shown`.
    """
    schemas = {step_id: _build_answer_schema(count) for step_id, count in item_counts.items()}
    columns = answers.c["number", "shown", "answer", "moves", "seconds"]
    query = sa.select(answers.c.step, *(_aggregate_json(column, column.key) for column in columns))
    query = query.where(answers.c.study == code).group_by(answers.c.step)
    rows = chain.from_iterable(
        connection.execute(query.where(condition)).mappings().all()
        for condition in _split_numbers(answers.c.number, numbers)
    )
    tables = {step_id: [schema.empty_table()] for step_id, schema in schemas.items()}

    def append_table(row: sa.RowMapping) -> None:
        tables[row["step"]].append(_parse_row(row, schemas[row["step"]]))

    with ThreadPoolExecutor(1) as parser:  # Parses a batch while the database reads the next.
        list(parser.map(append_table, rows, buffersize=2 * len(schemas)))
    return {step_id: _concatenate_tables(batches) for step_id, batches in tables.items()}


def _build_answer_schema(item_count: int) -> pa.Schema:
    list_type = pa.list_(pa.int16(), item_count)  # Catalogue indexes or ratings.
    types = {"shown": list_type, "answer": list_type} if item_count else {"answer": pa.string()}
    return pa.schema(types | {"number": pa.int64(), "moves": pa.int64(), "seconds": pa.float64()})


def _quote_json(connection: sa.Connection, column: sa.Column[str]) -> sa.ColumnElement[Any]:
    is_sqlite = connection.dialect.name == "sqlite"
    return sa.func.json_quote(column) if is_sqlite else sa.func.to_json(column)


def _split_numbers(column: sa.ColumnElement[int], numbers: Ints) -> Iterator[_Condition]:
    """Yield the condition that `column` is in each batch of `numbers`."""
    for start in range(0, len(numbers), _BATCH_SIZE):
        batch = numbers[start : start + _BATCH_SIZE].tolist()
        if batch[-1] - batch[0] == len(batch) - 1:
            yield column.between(batch[0], batch[-1])
        else:  # Literals, because some SQLite builds accept only 999 parameters.
            yield column.in_(sa.bindparam(None, batch, literal_execute=True))


def _aggregate_json(value: sa.ColumnElement[Any], name: str) -> sa.ColumnElement[str]:
    text = sa.func.coalesce(sa.cast(value, sa.Text), "null")
    return sa.func.aggregate_strings(text, ",").label(name)


def _read_table(
    connection: sa.Connection, fields: _JsonFields, conditions: Iterable[_Condition]
) -> pa.Table:
    """Run a query per condition."""
    query = sa.select(*(_aggregate_json(value, name) for name, (value, _) in fields.items()))
    schema = pa.schema([(name, arrow_type) for name, (_, arrow_type) in fields.items()])
    rows = (connection.execute(query.where(condition)).mappings().one() for condition in conditions)
    return _concatenate_tables([schema.empty_table(), *(_parse_row(row, schema) for row in rows)])


def _concatenate_tables(tables: list[pa.Table]) -> pa.Table:
    """Sort by number, since neither database guarantees an aggregate's order."""
    table = pa.concat_tables(tables)
    is_sorted = (np.diff(table["number"].to_numpy()) > 0).all()
    return table if is_sorted else table.sort_by("number")


def _parse_row(row: sa.RowMapping, schema: pa.Schema) -> pa.Table:
    return pa.table([_parse_column(row[field.name], field.type) for field in schema], schema=schema)


def _parse_column(text: str | None, arrow_type: pa.DataType) -> pa.Array:
    """Parse comma-separated JSON values."""
    if text and pa.types.is_fixed_size_list(arrow_type):
        values = _parse_column(text, arrow_type.value_type)
        return pa.FixedSizeListArray.from_arrays(values, type=arrow_type)
    if text and pa.types.is_integer(arrow_type):
        # Five times faster than a JSON parser. No stored integer is negative.
        digits = text.encode().translate(None, delete=b"[] ").replace(b"null", b"-1")
        integers = np.fromstring(digits, arrow_type.to_pandas_dtype(), sep=",")
        return pa.array(integers, mask=integers < 0 if b"-" in digits else None)
    return pa.array(from_json(f"[{text or ''}]"), arrow_type)
