"""`StudyStore`: create, read, update and delete the studies in one database."""

import hashlib
import json
import re
import threading
import time
from collections.abc import Callable
from dataclasses import dataclass
from operator import itemgetter
from pathlib import Path
from typing import Any, Literal

import sqlalchemy as sa
from cachetools import LRUCache

from nantonac.core.errors import NantonacError
from nantonac.survey import tokens
from nantonac.survey.definition.parsing import validate_study
from nantonac.survey.definition.stages import Stage
from nantonac.survey.definition.study import Study
from nantonac.survey.errors import StudyNotFoundError
from nantonac.survey.storage import history
from nantonac.survey.storage.database import Database
from nantonac.survey.storage.design_counts import DesignCounts, rebuild_counts
from nantonac.survey.storage.location import require_persistent_storage
from nantonac.survey.storage.schema import answers, definitions, responses, studies

StudyState = Literal["draft", "open", "closed"]

_MAX_CACHE_BYTES = 200_000_000
_CODE_PATTERN = re.compile(r"[a-z0-9][a-z0-9-]{0,39}")
_IS_FINISHED, _IS_UNFINISHED = responses.c.finished_at > 0, responses.c.finished_at.is_(None)
_MATCH_CODE = studies.c.code == sa.bindparam("study_code")
_SELECT_STUDY = sa.select(studies).where(_MATCH_CODE)
_LOCK_STUDY = _SELECT_STUDY.with_for_update()
_UPDATE_STUDY = studies.update().where(_MATCH_CODE).values(changes=studies.c.changes + 1)


@dataclass(frozen=True)
class StoredStudy:
    study: Study
    code: str
    state: StudyState
    published: bool
    simulated: bool  # If true, it accepts only simulated respondents. Otherwise, only real ones.
    created_at: float
    digest: str
    last_number: int
    withdrawals: int
    changes: int  # Incremented by every write, for polling and cache keys.
    stage: Stage | None  # None unless the study is a room.
    slide: str | None  # The projector's. None means the first slide of `stage`.

    @property
    def version(self) -> tuple[object, ...]:
        """A value that changes with every write by any process."""
        return self.code, self.created_at, self.changes, self.last_number, self.withdrawals

    @property
    def lineage(self) -> str:
        return history.compute_lineage(self.code, self.created_at)


@dataclass(frozen=True)
class ResponseCounts:
    started: int
    answered: int  # At least one step.
    finished: int


class StudyStore:
    def __init__(
        self, location: str | Path | None, on_deletion: Callable[[str], None] = lambda code: None
    ) -> None:
        """`on_deletion` receives the code of a study from which any process has deleted answers."""
        self.database = Database(location)
        self._is_in_memory = location is None
        self._on_deletion = on_deletion
        # By code: (created_at, withdrawals) when last read.
        self._deletion_versions: dict[str, tuple[float, int]] = {}
        self._counts_by_version: dict[tuple[object, ...], ResponseCounts] = {}
        self._definition_cache = LRUCache[str, tuple[Study, int]](_MAX_CACHE_BYTES, itemgetter(1))
        self._definition_cache_lock = threading.Lock()

    def create_study(
        self, study: Study, code: str | None = None, simulated: bool = False, room: bool = False
    ) -> str:
        """Create a study in the state "draft", or an open room, and return its code."""
        code = (tokens.generate_code(6) if code is None else code).strip().lower()
        if not _CODE_PATTERN.fullmatch(code):
            raise NantonacError(f"Invalid code {code!r}. Use up to 40 of a-z, 0-9 and dashes.")
        if room:
            self._validate_storage(simulated)
        text, digest = _serialize_study(study)
        row = {"code": code, "state": "draft", "published": False, "simulated": simulated}
        row |= {"state": "open", "stage": "join"} if room else {}
        row |= {"created_at": time.time(), "digest": digest}
        try:
            with self.database.begin_write() as connection:
                connection.execute(studies.insert(), row | history.Counters()._asdict())
                connection.execute(definitions.insert(), {"study": code, "definition": text})
        except sa.exc.IntegrityError:
            raise NantonacError(f"Study code {code!r} is already in use. Choose another.") from None
        return code

    def get_study(self, code: str) -> StoredStudy:
        with self.database.begin_read() as connection:
            return self.read_study(connection, code)

    def list_studies(self) -> list[tuple[StoredStudy, ResponseCounts]]:
        with self.database.begin_read() as connection:
            rows = connection.execute(studies.select().order_by("created_at", "code")).all()
            for code in set(self._deletion_versions) - {row.code for row in rows}:
                self._notify_if_deleted(code, None)
            stored_studies = [self._build_stored_study(connection, row) for row in rows]
            cached = self._counts_by_version
            counts = {
                stored.version: cached.get(stored.version)
                or count_responses(connection, stored.code)
                for stored in stored_studies
            }
        self._counts_by_version = counts
        return [(stored, counts[stored.version]) for stored in stored_studies]

    def set_state(self, code: str, state: StudyState) -> None:
        with self.database.begin_write() as connection:
            stored = self.read_study(connection, code, lock=True)
            if state == "open":
                self._validate_storage(stored.simulated)
            update_study_row(connection, stored.code, state=state)

    def change_stage(self, code: str, expected: Stage, stage: Stage, slide: str | None) -> bool:
        """Set a room's `stage` and `slide` if its stage is `expected`, and return whether it was.

        `changes` stays the same, because nothing that is cached by it depends on either.
        """
        statement = studies.update().where(_MATCH_CODE, studies.c.stage == expected)
        with self.database.begin_write() as connection:
            values = {"study_code": code, "stage": stage, "slide": slide}
            return bool(connection.execute(statement, values).rowcount)

    def set_published(self, code: str, published: bool) -> None:
        with self.database.begin_write() as connection:
            stored = self.read_study(connection, code, lock=True)
            update_study_row(connection, stored.code, published=published)

    def update_study(self, code: str, study: Study) -> None:
        with self.database.begin_write() as connection:
            write_definition(connection, self.read_study(connection, code, lock=True), study)

    def delete_study(self, code: str) -> None:
        with self.database.begin_delete() as connection:
            stored = self.read_study(connection, code, lock=True)
            counters = history.Counters(stored.last_number, stored.withdrawals, stored.changes)
            history.record_deleted_study(connection, stored.lineage, counters)
            connection.execute(studies.delete().where(studies.c.code == stored.code))
        self._notify_if_deleted(stored.code, None)

    def withdraw_response(self, code: str, condition: sa.ColumnElement[bool]) -> bool:
        """Delete the response that matches `condition`, and return whether one existed."""
        code = self.get_study(code).code
        condition = (responses.c.study == code) & condition
        # Check in a read transaction first, so that a wrong receipt takes no write lock.
        with self.database.begin_read() as connection:
            if not connection.scalar(sa.select(sa.exists().where(condition))):
                return False
        with self.database.begin_delete() as connection:
            stored = self.read_study(connection, code, lock=True)
            deleted_count = delete_responses(connection, stored, condition)
            update_study_row(connection, code, withdrawals=stored.withdrawals + deleted_count)
        self._notify_if_deleted(code, (stored.created_at, stored.withdrawals + deleted_count))
        return True

    def read_study(self, connection: sa.Connection, code: str, lock: bool = False) -> StoredStudy:
        code = code.strip().lower()
        query, is_valid = _LOCK_STUDY if lock else _SELECT_STUDY, _CODE_PATTERN.fullmatch(code)
        row = connection.execute(query, {"study_code": code}).first() if is_valid else None
        if row is None:
            self._notify_if_deleted(code, None)
            raise StudyNotFoundError(code)
        return self._build_stored_study(connection, row)

    def _validate_storage(self, simulated: bool) -> None:
        """Require persistent storage, except for a preview or a simulated study."""
        if not (self._is_in_memory or simulated):
            require_persistent_storage()

    def _build_stored_study(self, connection: sa.Connection, row: sa.Row[Any]) -> StoredStudy:
        self._notify_if_deleted(row.code, (row.created_at, row.withdrawals))
        with self._definition_cache_lock:
            cache_entry = self._definition_cache.get(row.digest)
        if cache_entry is None:
            query = sa.select(definitions.c.definition).where(definitions.c.study == row.code)
            text = connection.execute(query).scalar_one()
            study = validate_study(json.loads(text))
            # Pictures are as large as their text. Each item's objects take about two kilobytes.
            size_bytes = len(text) + 2_000 * (len(study.items) + 10)
            cache_entry = study, min(size_bytes, _MAX_CACHE_BYTES)
            with self._definition_cache_lock:
                self._definition_cache[row.digest] = cache_entry
        return StoredStudy(cache_entry[0], **row._asdict())

    def _notify_if_deleted(self, code: str, version: tuple[float, int] | None) -> None:
        """Call `on_deletion` if the study had a withdrawal, or was replaced or deleted (None)."""
        versions = self._deletion_versions
        previous = versions.setdefault(code, version) if version else versions.pop(code, None)
        if previous != version:
            if version:
                versions[code] = version
            self._on_deletion(code)


def update_study_row(connection: sa.Connection, code: str, **values: Any) -> None:
    """Set `values` and increment `changes`."""
    connection.execute(_UPDATE_STUDY, {"study_code": code, **values})


def write_definition(connection: sa.Connection, stored: StoredStudy, study: Study) -> None:
    """Replace the definition of `stored` with `study`. The caller holds the study's lock."""
    code, counts = stored.code, count_responses(connection, stored.code)
    if changed_fields := " and ".join(stored.study.find_changed_locked_fields(study)):
        if stored.stage:
            raise NantonacError(f"A room's {changed_fields} cannot change. Start a new room.")
        if counts.answered:
            raise NantonacError(
                f"Study {code} has answers, so its {changed_fields} cannot change. "
                "Create a new study from the changed file."
            )
        # Responses without answers have the old consent and items, so they must restart.
        connection.execute(responses.delete().where(responses.c.study == code))
        rebuild_counts(connection, code, study)
    # A restore can leave more finished responses than the unchanged quota.
    is_quota_changed = study.quota != stored.study.quota
    if is_quota_changed and study.quota is not None and study.quota < counts.finished:
        raise NantonacError(
            f"quota cannot be lower than the {counts.finished:,} finished responses, got "
            f"{study.quota}. To accept no more responses, close the study."
        )
    replace_definition(connection, code, study)


def replace_definition(connection: sa.Connection, code: str, study: Study) -> None:
    """As `write_definition`, but the caller keeps the responses consistent with `study`."""
    text, digest = _serialize_study(study)
    statement = definitions.update().where(definitions.c.study == code)
    connection.execute(statement, {"definition": text})
    update_study_row(connection, code, digest=digest)


def delete_responses(
    connection: sa.Connection,
    stored: StoredStudy,
    condition: sa.ColumnElement[bool],
    duplicate_of: str = "",
) -> int:
    """Replace the matching responses with a `history.Marker` each, and return their count."""
    query = sa.select(responses.c.number, responses.c.receipt_hash).where(condition)
    markers = [
        history.Marker(number, history.compute_receipt_digest(receipt_hash), duplicate_of)
        for number, receipt_hash in connection.execute(query)
    ]
    if markers:
        history.insert_markers(connection, stored.lineage, markers)
        counts = DesignCounts(connection, stored.code, stored.study)
        counts.subtract_responses(condition)
        counts.write()
        connection.execute(responses.delete().where(condition))
    return len(markers)


def count_responses(connection: sa.Connection, code: str) -> ResponseCounts:
    # Separate queries, so that the index alone counts the finished responses, the large majority.
    finished = _count_rows(connection, code, _IS_FINISHED)
    unfinished = _count_rows(connection, code, _IS_UNFINISHED)
    partial = _count_rows(connection, code, _IS_UNFINISHED & (responses.c.steps_done > 0))
    return ResponseCounts(finished + unfinished, finished + partial, finished)


def count_by_steps_done(connection: sa.Connection, code: str) -> dict[int, int]:
    """Return the number of responses for each value of `steps_done`."""
    query = sa.select(responses.c.steps_done, sa.func.count()).where(responses.c.study == code)
    return {row[0]: row[1] for row in connection.execute(query.group_by(responses.c.steps_done))}


def count_quota_usage(connection: sa.Connection, code: str) -> tuple[int, int]:
    """Return the counts of finished responses and of unexpired quota reservations."""
    is_reserved = _IS_UNFINISHED & (responses.c.held_until > time.time())
    return _count_rows(connection, code, _IS_FINISHED), _count_rows(connection, code, is_reserved)


def _count_rows(connection: sa.Connection, code: str, condition: sa.ColumnElement[bool]) -> int:
    query = sa.select(sa.func.count()).where(responses.c.study == code, condition)
    return connection.execute(query).scalar_one()


def read_answers(connection: sa.Connection, code: str, number: int) -> dict[str, Any]:
    query = sa.select(answers.c.step, answers.c.answer).where(
        answers.c.study == code, answers.c.number == number
    )
    return {step: json.loads(answer) for step, answer in connection.execute(query)}


def _serialize_study(study: Study) -> tuple[str, str]:
    # Revalidate: `model_copy` skips validation, and an invalid stored definition is unreadable.
    text = json.dumps(validate_study(study.to_dict()).to_dict())
    return text, hashlib.sha256(text.encode()).hexdigest()
