"""Merge a backup's studies into a store, in one transaction."""

import json
import secrets
from collections.abc import Iterable, Iterator
from dataclasses import dataclass
from itertools import batched
from typing import Any

import sqlalchemy as sa

from nantonac.core.errors import NantonacError
from nantonac.survey.backup.merge_plan import MergePlan, ResponseKey, StudyCopy, plan_merge
from nantonac.survey.definition.parsing import validate_study
from nantonac.survey.definition.stages import has_reached
from nantonac.survey.definition.study import Study
from nantonac.survey.storage import history
from nantonac.survey.storage.database import Database
from nantonac.survey.storage.design_counts import rebuild_counts
from nantonac.survey.storage.history import Counters, Marker
from nantonac.survey.storage.location import require_persistent_storage
from nantonac.survey.storage.schema import (
    answers,
    browsers,
    definitions,
    deleted_studies,
    responses,
    studies,
    wipes_due,
)
from nantonac.survey.storage.store import count_responses

type _StudyRows = dict[str, sa.Row[Any]]  # Rows of `studies` by lineage.

_BATCH_SIZE = 900  # Responses per statement. Some SQLite builds accept only 999 parameters.
_PROGRESS_COLUMNS = ("steps_done", "seen_at", "held_until", "finished_at", "reserved_at")
_CONFLICT_HINT = (
    "Nothing was changed. To read the backup, restore it with NANTONAC_HOME set to a new "
    "directory and NANTONAC_DATABASE_URL unset."
)


@dataclass(frozen=True)
class MergedStudy:
    code: str
    is_new: bool
    plan: MergePlan
    excess_count: int  # Finished responses above the quota.


def merge_studies(source: sa.Connection, database: Database) -> list[MergedStudy]:
    """Merge `source`, which has the current schema. An existing study keeps its settings."""
    merged = []
    with database.begin_exclusive_write() as target:
        stored_rows = _read_studies(target, studies.select().with_for_update())
        backup_rows = _read_studies(source, studies.select())
        _validate_codes(stored_rows, backup_rows)
        stored_counters, backup_counters = map(history.read_counters, (target, source))
        stored_markers, backup_markers = map(history.read_markers, (target, source))
        for lineage, counters in backup_counters.items():
            stored_row, backup_row = stored_rows.get(lineage), backup_rows.get(lineage)
            if stored_row and backup_row and not _is_compatible(source, target, stored_row.code):
                backup_row = None  # It has only empty responses, planned for another definition.
            previous_counters = stored_counters.get(lineage, Counters())
            plan = plan_merge(
                _read_copy(target, stored_row, previous_counters, stored_markers[lineage]),
                _read_copy(source, backup_row, counters, backup_markers[lineage]),
            )
            history.insert_markers(target, lineage, plan.markers - stored_markers[lineage])
            row = stored_row or backup_row
            if row is None:
                history.record_deleted_study(target, lineage, plan.counters)
                continue
            values: dict[str, Any] = plan.counters._asdict()
            if stored_row is None:
                if row.state == "open" and not row.simulated:
                    require_persistent_storage()
                _insert_study(source, target, row, lineage)
            elif backup_row and row.stage and not has_reached(row.stage, backup_row.stage):
                values |= {"stage": backup_row.stage, "changes": plan.counters.changes + 1}
            target.execute(studies.update().where(studies.c.code == row.code), values)
            merged.append(_apply_plan(source, target, row.code, plan, is_new=stored_row is None))
    database.purge_deleted()
    return sorted(merged, key=lambda study: study.code)


def _read_studies(connection: sa.Connection, query: sa.Select[Any]) -> _StudyRows:
    rows = connection.execute(query.order_by(studies.c.code))
    return {history.compute_lineage(row.code, row.created_at): row for row in rows}


def _read_definition(connection: sa.Connection, code: str) -> Study:
    query = sa.select(definitions.c.definition).where(definitions.c.study == code)
    return validate_study(json.loads(connection.execute(query).scalar_one()))


def _read_copy(
    connection: sa.Connection, row: sa.Row[Any] | None, counters: Counters, markers: set[Marker]
) -> StudyCopy:
    keys = {}
    if row:
        query = sa.select(*responses.c["receipt_hash", *ResponseKey._fields])
        for receipt_hash, *fields in connection.execute(query.where(responses.c.study == row.code)):
            keys[history.compute_receipt_digest(receipt_hash)] = ResponseKey(*fields)
    return StudyCopy(counters, markers, keys)


def _validate_codes(stored_rows: _StudyRows, backup_rows: _StudyRows) -> None:
    new_codes = {row.code for lineage, row in backup_rows.items() if lineage not in stored_rows}
    if conflicts := sorted(new_codes & {row.code for row in stored_rows.values()}):
        raise NantonacError(
            f"The backup and the database have different studies with the code "
            f"{', '.join(conflicts)}. {_CONFLICT_HINT}"
        )


def _is_compatible(source: sa.Connection, target: sa.Connection, code: str) -> bool:
    """Return whether the definitions are compatible. Raise if not and `source` has answers."""
    study, backup_study = _read_definition(target, code), _read_definition(source, code)
    changed_fields = study.find_changed_locked_fields(backup_study)
    if changed_fields and count_responses(source, code).answered:
        raise NantonacError(
            f"Study {code} has different {' and '.join(changed_fields)} in the backup, so its "
            f"answers cannot be merged. {_CONFLICT_HINT}"
        )
    return not changed_fields


def _insert_study(
    source: sa.Connection, target: sa.Connection, row: sa.Row[Any], lineage: str
) -> None:
    definition = source.execute(definitions.select().where(definitions.c.study == row.code)).one()
    target.execute(studies.insert(), row._asdict())
    target.execute(definitions.insert(), definition._asdict())
    target.execute(deleted_studies.delete().where(deleted_studies.c.lineage == lineage))


def _apply_plan(
    source: sa.Connection, target: sa.Connection, code: str, plan: MergePlan, is_new: bool
) -> MergedStudy:
    study = _read_definition(target, code)
    if deleted_numbers := plan.withdrawn | plan.superseded:
        _delete_rows(target, responses, code, deleted_numbers)
        target.execute(wipes_due.insert(), {"id": secrets.token_hex(8)})
    # An added response must not complete or alter a cohort of the existing study.
    overrides = {} if is_new else {"cohort": None, "cohort_size": None}
    for rows in _read_batches(source, responses, code, plan.added):
        target.execute(responses.insert(), [row | overrides for row in rows])
    update = responses.update().where(
        responses.c.study == code, responses.c.number == sa.bindparam("target_number")
    )
    for rows in _read_batches(source, responses, code, plan.extended):
        parameters = [
            {name: row[name] for name in _PROGRESS_COLUMNS} | {"target_number": row["number"]}
            for row in rows
        ]
        target.execute(update, parameters)
    _delete_rows(target, answers, code, plan.extended.values())
    numbers = plan.added | plan.extended
    for rows in _read_batches(source, answers, code, numbers):
        target.execute(answers.insert(), rows)
    # A kiosk's browser may have been unlinked since, and be in use by another respondent.
    if is_new or not study.kiosk:
        query = sa.select(browsers.c.token_hash).where(browsers.c.study == code)
        linked_tokens = set(target.scalars(query))
        for rows in _read_batches(source, browsers, code, numbers):
            if new_rows := [row for row in rows if row["token_hash"] not in linked_tokens]:
                target.execute(browsers.insert(), new_rows)
    rebuild_counts(target, code, study)
    excess_count = count_responses(target, code).finished - study.quota if study.quota else 0
    return MergedStudy(code, is_new, plan, max(excess_count, 0))


def _read_batches(
    source: sa.Connection, table: sa.Table, code: str, numbers: dict[int, int]
) -> Iterator[list[dict[str, Any]]]:
    """Yield the rows whose number is a key of `numbers`, renumbered to that key's value."""
    names = table.c.keys()
    for batch in batched(sorted(numbers), _BATCH_SIZE, strict=False):
        query = table.select().where(table.c.study == code, table.c.number.in_(batch))
        rows = [dict(zip(names, row, strict=True)) for row in source.execute(query)]
        for row in rows:
            row["number"] = numbers[row["number"]]
        if rows:
            yield rows


def _delete_rows(target: sa.Connection, table: sa.Table, code: str, numbers: Iterable[int]) -> None:
    for batch in batched(numbers, _BATCH_SIZE, strict=False):
        target.execute(table.delete().where(table.c.study == code, table.c.number.in_(batch)))
