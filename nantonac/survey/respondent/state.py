"""Derive a respondent's screen from the study and response rows. This module only reads."""

import hashlib
import json
import time
from collections.abc import Sequence
from dataclasses import dataclass, replace
from typing import Any

import sqlalchemy as sa

from nantonac.survey import limits
from nantonac.survey.definition import stages
from nantonac.survey.respondent.browser import BrowserIdentity, ResponseRow, read_linked_responses
from nantonac.survey.respondent.screens import Screen, ScreenStatus
from nantonac.survey.storage.schema import responses
from nantonac.survey.storage.store import StoredStudy, StudyStore, count_quota_usage

# After these periods of inactivity, a kiosk no longer shows its last response.
KIOSK_IDLE_TIMEOUT_SECONDS, KIOSK_FINISHED_TIMEOUT_SECONDS = 900, 120


@dataclass(frozen=True)
class RespondentState:
    """Valid only within the transaction of `connection`."""

    connection: sa.Connection
    stored: StoredStudy
    browser: BrowserIdentity
    response_row: ResponseRow | None

    def apply_kiosk_timeout(self) -> RespondentState:
        """On a kiosk, drop `response_row` if it has timed out or has another panel id."""
        if (response := self.response_row) and self.stored.study.kiosk:
            timeout_seconds = KIOSK_IDLE_TIMEOUT_SECONDS
            if response["finished_at"]:
                timeout_seconds = KIOSK_FINISHED_TIMEOUT_SECONDS
            is_expired = time.time() - response["seen_at"] > timeout_seconds
            if is_expired or self._has_other_panel_id(response):
                return replace(self, response_row=None)
        return self

    def get_screen(self) -> Screen:
        study, response = self.stored.study, self.response_row
        if response is None:
            status = self.get_blocking_status() or self._get_panel_status() or "consent"
            key = hashlib.sha256(study.consent.encode()).hexdigest() if status == "consent" else ""
            return Screen(study, status, key=key, panel_id=self.browser.get_panel_id(study))
        if self._has_other_panel_id(response):
            return Screen(study, "repeat")
        if not response["finished_at"] and (blocking_status := self.get_blocking_status()):
            return self._build_screen(response, blocking_status)
        return self.get_next_screen(response)

    def get_next_screen(self, response: ResponseRow) -> Screen:
        """Return the screen for the next step of `response`, without checking the quota."""
        study, index = self.stored.study, response["steps_done"]
        if self._is_waiting_for_stage(response):
            return self._build_screen(response, "waiting")
        if not response["finished_at"]:
            step_id, displayed_items = json.loads(response["plan"])[index]
            items = tuple(study.catalogue[item] for item in displayed_items)
            step, key = study.expanded_steps[step_id], build_step_key(response, index)
            return self._build_screen(
                response, "step", step=step, key=key, items=items, step_number=index + 1
            )
        return self._build_screen(response, "done", step_number=index)

    def get_blocking_status(self) -> ScreenStatus | None:
        """Return the status that prevents starting or saving an answer, if any."""
        stored, response, quota = self.stored, self.response_row, self.stored.study.quota
        if stored.state != "open" or stored.simulated != self.browser.simulated:
            return "closed"
        max_responses = limits.MAX_ROOM_STUDENTS if stored.stage else limits.MAX_RESPONSES
        if response is None and stored.last_number >= max_responses:
            return "full"
        if response and self._is_waiting_for_stage(response):
            return "waiting"
        if quota is None or not may_be_full(stored):
            return None
        finished_count, reserved_count = count_quota_usage(self.connection, stored.code)
        if finished_count >= quota:
            return "full"
        has_reservation = response is not None and response["held_until"] > time.time()
        has_free_slot = finished_count + reserved_count < quota
        return None if has_reservation or has_free_slot else "full_for_now"

    def _build_screen(self, response: ResponseRow, status: ScreenStatus, **fields: Any) -> Screen:
        stored, receipt = self.stored, self.browser.get_receipt(response)
        return Screen(
            stored.study,
            status,
            receipt=receipt,
            panel_id=response["panel_id"],
            student_number=response["number"] if stored.stage else 0,
            digest=stored.digest,
            **fields,
        )

    def _has_other_panel_id(self, response: ResponseRow) -> bool:
        link_id, stored_id = self.browser.get_panel_id(self.stored.study), response["panel_id"]
        return bool(link_id and stored_id and link_id.lower() != stored_id.lower())

    def _get_panel_status(self) -> ScreenStatus | None:
        """Check the URL's panel id. It is unauthenticated, so it never resumes a response."""
        study = self.stored.study
        panel_id = self.browser.get_panel_id(study)
        if panel_id is None:
            return "needs_id" if study.panel and study.panel.required else None
        is_active = (responses.c.steps_done > 0) | (responses.c.held_until > time.time())
        # With EXISTS, PostgreSQL would expect an early match and scan the table.
        query = sa.select(sa.func.count()).where(
            match_panel_id(self.stored.code, panel_id), is_active
        )
        return "repeat" if self.connection.scalar(query) else None

    def _is_waiting_for_stage(self, response: ResponseRow) -> bool:
        if self.stored.stage is None or response["finished_at"]:
            return False
        step, _ = self.stored.study.get_step_sequence(response["number"])[response["steps_done"]]
        return not stages.has_reached(self.stored.stage, stages.get_step_stage(step))


def read_screens(store: StudyStore, code: str, browsers: Sequence[BrowserIdentity]) -> list[Screen]:
    """Return each browser's current screen, from one snapshot."""
    with store.database.begin_read() as connection:
        stored = store.read_study(connection, code)
        rows = read_linked_responses(connection, browsers)
        return [
            RespondentState(connection, stored, browser, rows.get(browser.token_hash))
            .apply_kiosk_timeout()
            .get_screen()
            for browser in browsers
        ]


def may_be_full(stored: StoredStudy) -> bool:
    """Return whether enough responses have started to require the slower quota count."""
    quota = stored.study.quota
    return quota is not None and stored.last_number - stored.withdrawals >= quota


def match_panel_id(code: str, panel_id: str) -> sa.ColumnElement[bool]:
    """Ignore letter case. A database may lower only ASCII, so the other cases are listed."""
    variants = [sa.func.lower(text) for text in (panel_id, panel_id.lower(), panel_id.upper())]
    return (responses.c.study == code) & sa.func.lower(responses.c.panel_id).in_(variants)


def build_step_key(response: ResponseRow, index: int) -> str:
    # The receipt hash stops a stale tab on a kiosk from answering for the next respondent.
    return f"{response['receipt_hash'][:12]}-{index + 1}"
