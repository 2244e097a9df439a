"""Temporary study stores, and simulated respondents inserted directly into their tables."""

import os
import tempfile
import time
from collections.abc import Iterator, Sequence
from contextlib import closing, contextmanager, nullcontext
from itertools import chain
from pathlib import Path
from typing import Any
from unittest import mock

import numpy as np
import sqlalchemy as sa

from benchmarks.servers import create_scratch_schema
from nantonac.core.arrays import Ints
from nantonac.survey.definition.study import Study
from nantonac.survey.service import StudyService
from nantonac.survey.storage.location import DATABASE_URL_VARIABLE
from nantonac.survey.storage.store import update_study_row

_BATCH_SIZE = 5_000
_COMPLETION_RATE = 0.9  # The other respondents stop at a random step.

type Row = dict[str, Any]


@contextmanager
def use_empty_store(studies: StudyService, postgres: str | None) -> Iterator[Path]:
    """Point the environment at an empty data directory and database, and yield the directory."""
    schema = create_scratch_schema(postgres) if postgres else nullcontext()
    with tempfile.TemporaryDirectory() as directory, schema as url:
        data_directory = Path(directory, "data")
        data_directory.mkdir()
        environment = {name: value for name, value in os.environ.items() if "NANTONAC_" not in name}
        environment["NANTONAC_HOME"] = str(data_directory)
        environment |= {DATABASE_URL_VARIABLE: url} if url else {}
        with mock.patch.dict(os.environ, environment, clear=True), closing(studies):
            yield data_directory


def insert_simulated_responses(studies: StudyService, code: str, count: int, seed: int = 0) -> None:
    """Add `count` respondents to a study that draws one set, as the presets do."""
    with studies.store.database.begin_write() as connection:
        stored = studies.store.read_study(connection, code, lock=True)
        insert_response_rows(connection, stored.study, code, stored.last_number, count, seed)


def insert_response_rows(
    connection: sa.Connection, study: Study, code: str, last_number: int, count: int, seed: int = 0
) -> None:
    """Use only columns that every schema version has, so that a baseline gets the same rows."""
    rng = np.random.default_rng(seed)
    for start in range(0, count, _BATCH_SIZE):
        rows = _generate_rows(
            study, code, last_number + start, min(_BATCH_SIZE, count - start), rng
        )
        response_rows, answers = zip(*rows, strict=True)
        _insert_in_bulk(connection, "responses", response_rows)
        _insert_in_bulk(connection, "answers", list(chain.from_iterable(answers)))
    update_study_row(connection, code, last_number=last_number + count)


def _insert_in_bulk(connection: sa.Connection, table_name: str, rows: Sequence[Row]) -> None:
    """Call the driver directly, which is several times faster than `Table.insert`."""
    if not rows:
        return
    target, values = f"{table_name} ({', '.join(rows[0])})", [tuple(row.values()) for row in rows]
    if connection.dialect.name == "sqlite":
        placeholders = ", ".join("?" * len(rows[0]))
        connection.exec_driver_sql(f"INSERT INTO {target} VALUES ({placeholders})", values)
        return
    with connection.connection.cursor().copy(f"COPY {target} FROM STDIN") as copy:
        for row in values:
            copy.write_row(row)


def _generate_rows(
    study: Study, code: str, last_number: int, count: int, rng: np.random.Generator
) -> Iterator[tuple[Row, list[Row]]]:
    """Yield each respondent's `responses` row and `answers` rows."""
    now = time.time()
    steps = list(study.expanded_steps.values())
    weights = np.array([item.weight for item in study.catalogue])
    factors = np.random.default_rng(0).normal(size=(4, len(weights)))
    utilities = factors[0] + rng.normal(size=(count, 3)) @ factors[1:] / 2
    sampling_keys = rng.exponential(size=utilities.shape) / weights  # The smallest are drawn.
    step_columns = []
    for step in steps:
        pool = np.array(study.get_item_pool(step))
        sampled = pool[sampling_keys[:, pool].argsort()[:, : study.get_item_count(step)]]
        displayed = rng.permuted(sampled, axis=1)
        scores = np.take_along_axis(utilities, displayed, 1) + rng.normal(0, 0.5, displayed.shape)
        order = np.take_along_axis(displayed, np.argsort(-scores), 1)
        ratings = np.clip(np.round(scores + 3), 1, max(len(step.labels), 1)).astype(int)
        answers = order if step.kind == "sort" else ratings
        step_columns.append((step.id, _encode_rows(displayed), _encode_rows(answers)))
    dropout_steps = rng.integers(len(steps), size=count)
    is_finished = (rng.random(count) < _COMPLETION_RATE) | (count == 1)
    steps_done = np.where(is_finished, len(steps), dropout_steps).tolist()
    seconds = rng.lognormal(3, 0.6, (count, len(steps))).tolist()
    for row in range(count):
        key = {"study": code, "number": last_number + row + 1}
        plan = ", ".join(f'["{step_id}", {items[row]}]' for step_id, items, _ in step_columns)
        response_row = key | {
            "receipt_hash": f"{code}-{key['number']}".ljust(64),
            "plan": f"[{plan}]",
            "steps_done": steps_done[row],
            **dict.fromkeys(("started_at", "seen_at", "held_until"), now),
            "finished_at": now if is_finished[row] else None,
        }
        common = key | {"moves": 7, "saved_at": now}
        answer_rows = [
            common | {"step": step_id, "shown": items[row], "answer": values[row], "seconds": span}
            for (step_id, items, values), span in zip(step_columns, seconds[row], strict=True)
        ]
        yield response_row, answer_rows[: steps_done[row]]


def _encode_rows(matrix: Ints) -> list[str]:
    return list(map(str, matrix.tolist()))  # The same text as json.dumps.
