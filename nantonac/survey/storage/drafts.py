"""Edits to a study's definition that are stored but not applied.

`definitions.draft` holds the old and the new value of each edited field. Loading merges them into
the current definition, so a concurrent change to another field is preserved.
"""

import json
from base64 import b64decode, b64encode
from collections.abc import Callable
from dataclasses import dataclass, replace
from typing import Any

import sqlalchemy as sa

from nantonac.core.errors import NantonacError
from nantonac.survey import limits
from nantonac.survey.definition.custom_items import TABLE_SUFFIXES, is_table
from nantonac.survey.definition.parsing import parse_study, parse_uploaded_items, validate_study
from nantonac.survey.definition.study import LOCKED_FIELDS
from nantonac.survey.definition.three_way_merge import merge_definitions
from nantonac.survey.errors import FieldError, InvalidStudyError
from nantonac.survey.storage.schema import definitions
from nantonac.survey.storage.store import (
    ResponseCounts,
    StoredStudy,
    StudyStore,
    count_responses,
    write_definition,
)

type Data = dict[str, Any]


@dataclass(frozen=True)
class Draft:
    stored: StoredStudy
    counts: ResponseCounts
    data: Data  # The definition with every edit, in the format of `Study.to_dict`.
    files: dict[str, bytes]  # Uploads that do not parse as an item table yet.
    upload_error: str = ""
    field_errors: tuple[FieldError, ...] = ()

    @property
    def is_locked(self) -> bool:
        """Whether the `LOCKED_FIELDS` are immutable."""
        return bool(self.stored.stage or self.counts.answered)

    @property
    def applicable_data(self) -> Data:
        """`data` without the edits to immutable fields."""
        if not self.is_locked:
            return self.data
        definition = self.stored.study.to_dict()
        return self.data | {name: definition[name] for name in LOCKED_FIELDS}

    @property
    def pending_fields(self) -> list[str]:
        """The edited fields that `apply_draft` would change."""
        return [name for name in self._list_edited_fields() if not self._is_immutable(name)]

    @property
    def blocked_fields(self) -> list[str]:
        """The edited fields that became immutable before they were applied."""
        return [name for name in self._list_edited_fields() if self._is_immutable(name)]

    @property
    def error_message(self) -> str:
        upload_error = "" if self.is_locked else self.upload_error
        return upload_error or (
            str(InvalidStudyError(self.field_errors)) if self.field_errors else ""
        )

    def _is_immutable(self, name: str) -> bool:
        return self.is_locked and name in LOCKED_FIELDS

    def _list_edited_fields(self) -> list[str]:
        return [
            name
            for name, value in self.stored.study.to_dict().items()
            if self.data[name] != value or (name == "items" and self.files)
        ]


def load_draft(store: StudyStore, code: str) -> Draft:
    with store.database.begin_read() as connection:
        return _read_draft(connection, store.read_study(connection, code))


def save_edits(store: StudyStore, code: str, base: Data, edited: Data) -> Draft:
    """Store the difference between `base` and `edited`.

    A valid result is applied at once only in the state "draft", which has no respondents.
    """
    return _update_draft(
        store, code, lambda draft: replace(draft, data=merge_definitions(base, edited, draft.data))
    )


def save_uploads(store: StudyStore, code: str, files: dict[str, bytes]) -> Draft:
    """Apply the table and pictures in `files` to the items, or else store `files`.

    Empty `files` removes the stored uploads.
    """
    try:
        items = _parse_items(files, load_draft(store, code).data["items"]) if files else None
    except NantonacError as error:
        message = str(error)
        limits.FILE_BYTES.validate(sum(map(len, files.values())), f"{message} The upload")
        return _update_draft(
            store, code, lambda draft: replace(draft, files=files, upload_error=message)
        )
    changes = {} if items is None else {"items": items}
    return _update_draft(
        store,
        code,
        lambda draft: replace(draft, data=draft.data | changes, files={}, upload_error=""),
    )


def apply_draft(store: StudyStore, code: str) -> Draft:
    """Write the pending fields to the definition atomically. Blocked fields stay in the draft."""
    with store.database.begin_write() as connection:
        draft = _read_draft(connection, store.read_study(connection, code, lock=True))
        if draft.error_message:
            raise NantonacError(draft.error_message)
        return _apply_pending_fields(store, connection, draft)


def discard_draft(store: StudyStore, code: str) -> Draft:
    return _update_draft(
        store, code, lambda old: Draft(old.stored, old.counts, old.stored.study.to_dict(), {})
    )


def copy_to_new_study(store: StudyStore, code: str) -> str:
    """Create a study with every edit, including the blocked ones, and return its code."""
    draft = load_draft(store, code)
    new_code = store.create_study(draft.stored.study, simulated=draft.stored.simulated)
    _update_draft(
        store, new_code, lambda empty: replace(draft, stored=empty.stored, counts=empty.counts)
    )
    return new_code


def validate_no_pending_edits(store: StudyStore, code: str) -> None:
    """Call before opening a study, since its first answer would block pending edits."""
    draft = load_draft(store, code)
    if draft.pending_fields:
        raise NantonacError(
            f"Study {draft.stored.code} was not opened: it has unapplied changes to "
            f"{', '.join(draft.pending_fields)}. Apply or discard them under Settings."
        )


def _parse_items(files: dict[str, bytes], current_items: list[Data] | str) -> list[Data]:
    tables = list(filter(is_table, files))
    if len(tables) > 1 or (not tables and isinstance(current_items, str)):
        raise NantonacError(
            f"Upload one table ({', '.join(TABLE_SUFFIXES)}). There are {len(tables)}."
        )
    placeholder_step = {"id": "unused", "kind": "text", "prompt": "Unused"}
    items = parse_uploaded_items(tables[0] if tables else current_items, files)
    study = parse_study({"title": "Unused", "items": items, "steps": [placeholder_step]})
    return [item.model_dump(mode="json") for item in study.items]


def _update_draft(store: StudyStore, code: str, update: Callable[[Draft], Draft]) -> Draft:
    with store.database.begin_write() as connection:
        stored = store.read_study(connection, code, lock=True)
        draft = _normalize_draft(update(_read_draft(connection, stored)))
        _write_draft(connection, draft)
        if stored.state == "draft" and draft.pending_fields and not draft.error_message:
            return _apply_pending_fields(store, connection, draft)
        return draft


def _apply_pending_fields(store: StudyStore, connection: sa.Connection, draft: Draft) -> Draft:
    """`draft` must have been read in this transaction, under the study's lock."""
    write_definition(connection, draft.stored, validate_study(draft.applicable_data))
    remaining_draft = _read_draft(connection, store.read_study(connection, draft.stored.code))
    _write_draft(connection, remaining_draft)
    return remaining_draft


def _write_draft(connection: sa.Connection, draft: Draft) -> None:
    definition = draft.stored.study.to_dict()
    names = draft.pending_fields + draft.blocked_fields
    record = {
        "base": {name: definition[name] for name in names},
        "edited": {name: draft.data[name] for name in names},
        "files": {name: b64encode(content).decode() for name, content in draft.files.items()},
        "upload_error": draft.upload_error,
    }
    statement = definitions.update().where(definitions.c.study == draft.stored.code)
    connection.execute(statement, {"draft": json.dumps(record) if names else None})


def _read_draft(connection: sa.Connection, stored: StoredStudy) -> Draft:
    counts, definition = count_responses(connection, stored.code), stored.study.to_dict()
    query = sa.select(definitions.c.draft).where(definitions.c.study == stored.code)
    if (text := connection.scalar(query)) is None:
        return Draft(stored, counts, definition, {})
    record = json.loads(text)
    data = merge_definitions(record["base"], record["edited"], definition)
    files = {name: b64decode(content) for name, content in record["files"].items()}
    return _normalize_draft(Draft(stored, counts, data, files, record["upload_error"]))


def _normalize_draft(draft: Draft) -> Draft:
    """Validate the applicable edits, so that one to whitespace alone counts as no change."""
    try:
        normalized = validate_study(draft.applicable_data).to_dict()
    except InvalidStudyError as error:
        return replace(draft, field_errors=error.field_errors)
    blocked = {name: draft.data[name] for name in draft.blocked_fields}
    return replace(draft, data=normalized | blocked, field_errors=())
