"""One browser's session in one study. All state is in the database, so instances are disposable."""

import json
import time
from collections.abc import Mapping
from dataclasses import replace
from typing import Any

import sqlalchemy as sa

from nantonac.survey import tokens
from nantonac.survey.definition.study import Study
from nantonac.survey.errors import SubmissionRejectedError
from nantonac.survey.respondent.browser import BrowserIdentity
from nantonac.survey.respondent.screens import Screen
from nantonac.survey.respondent.start import EstimateGetter, Start, start_batch
from nantonac.survey.respondent.state import RespondentState, read_screens
from nantonac.survey.respondent.submission import Submission, submit_batch
from nantonac.survey.storage.history import compute_receipt_digest
from nantonac.survey.storage.schema import responses
from nantonac.survey.storage.store import (
    StudyStore,
    delete_responses,
    read_answers,
    update_study_row,
)


class RespondentSession:
    def __init__(
        self,
        store: StudyStore,
        code: str,
        token: str | None,
        parameters: Mapping[str, str] | None = None,
        simulated: bool = False,
        get_estimates: EstimateGetter = lambda stored: {},
    ) -> None:
        """`token` is the browser's secret cookie, and `parameters` are the URL's query."""
        self._get_estimates = get_estimates
        self.browser = BrowserIdentity(code, token or "", parameters or {}, simulated)
        self.store, self.code = store, self.browser.code

    def get_screen(self) -> Screen:
        """Return the current screen, without writing to the database."""
        return read_screens(self.store, self.code, [self.browser])[0]

    def start(self, key: str = "") -> Screen:
        """Record consent, reserve a quota slot and draw the plan. This is idempotent.

        `key` is the `Screen.key` of the consent text that the respondent accepted.
        """
        start = Start(self.browser, key, self._get_estimates)
        return start_batch(self.store, self.code, [start])[0]

    def decline(self) -> Screen:
        """Return the screen for a respondent who does not consent. Nothing is stored."""
        screen = self.get_screen()
        return replace(screen, status="declined") if screen.status == "consent" else screen

    def submit(
        self, key: str, answer: Any, moves: float = 0, seconds: float | None = None
    ) -> Screen:
        """Commit `answer` to the step identified by `key`, once, and return the next screen.

        `answer` is item ids, best first (sort); {item id: 1, 2… or None} (rate, grid); or text.
        `moves` counts the card moves. `seconds` defaults to the time since the previous step.
        """
        submission = Submission(self.browser, key, answer, moves, seconds)
        (outcome,) = submit_batch(self.store, self.code, [submission])
        if isinstance(outcome, SubmissionRejectedError):
            raise outcome
        return outcome

    def keep_alive(self) -> Screen:
        """Reset a kiosk's idle timeout while its respondent is on a step."""
        with self.store.database.begin_write() as connection:
            state = self._read_state(connection, lock=True)
            if (screen := state.get_screen()).status == "step" and screen.study.kiosk:
                condition = match_receipt(self.code, screen.receipt)
                connection.execute(responses.update().where(condition), {"seen_at": time.time()})
            return screen

    def resume(self, receipt: str) -> Screen:
        """Link this browser, in addition to any others, to the response that has `receipt`."""
        condition = match_receipt(self.code, receipt)
        with self.store.database.begin_write() as connection:
            state = self._read_state(connection, lock=True)
            study = state.stored.study
            number = connection.scalar(sa.select(responses.c.number).where(condition))
            if number is None:
                raise SubmissionRejectedError(study.get_text("receipt_unknown"))
            if (current := state.response_row) and current["number"] != number:
                if current["steps_done"]:
                    raise SubmissionRejectedError(study.get_text("receipt_other"))
                # The respondent consented again before entering the receipt.
                is_unused = responses.c.receipt_hash == current["receipt_hash"]
                digest = compute_receipt_digest(_hash_receipt(self.code, receipt))
                delete_responses(connection, state.stored, is_unused, digest)
                update_study_row(connection, self.code)
            self.browser.unlink_response(connection)
            self.browser.link_response(connection, study, number, tokens.normalize_code(receipt))
            connection.execute(responses.update().where(condition), {"seen_at": time.time()})
            return replace(state, response_row=self.browser.read_response(connection)).get_screen()

    def withdraw(self, receipt: str | None = None) -> Screen:
        """Delete the response that has `receipt`, by default this browser's response."""
        screen = self.get_screen()
        condition = match_receipt(self.code, screen.receipt if receipt is None else receipt)
        is_deleted = self.store.withdraw_response(self.code, condition)
        # A repeated request matches nothing, which is not an error. But after a kiosk timeout the
        # unlinked response still exists, so it must not be reported as deleted.
        requires_match = receipt is not None or screen.study.kiosk or screen.status == "repeat"
        if requires_match and not is_deleted:
            raise SubmissionRejectedError(screen.study.get_text("receipt_unknown"))
        return Screen(screen.study, "withdrawn", panel_id=screen.panel_id)

    def release_kiosk(self) -> Screen:
        """On a kiosk, unlink this browser from its response, which remains stored."""
        with self.store.database.begin_write() as connection:
            if self.store.read_study(connection, self.code, lock=True).study.kiosk:
                self.browser.unlink_response(connection)
        return self.get_screen()

    def read_preferences(self) -> tuple[list[list[str]], dict[str, float]]:
        """Return a finished response's orders and ratings by item id, except role "other"."""
        with self.store.database.begin_read() as connection:
            state = self._read_state(connection)
            study, response = state.stored.study, state.response_row
            if not response or state.get_screen().status != "done":
                return [], {}
            answers = read_answers(connection, self.code, response["number"])
        orders, ratings = [], dict[str, float]()
        for step_id, displayed_items in json.loads(response["plan"]):
            step = study.expanded_steps[step_id]
            if step.role != "other" and step.kind == "sort":
                orders.append([study.catalogue[index].id for index in answers[step_id]])
            elif step.role != "other":
                pairs = zip(displayed_items, answers[step_id], strict=True)
                ratings |= {study.catalogue[index].id: value for index, value in pairs if value}
        return orders, ratings

    def _read_state(self, connection: sa.Connection, lock: bool = False) -> RespondentState:
        stored = self.store.read_study(connection, self.code, lock=lock)
        response = self.browser.read_response(connection)
        return RespondentState(connection, stored, self.browser, response).apply_kiosk_timeout()


def create_preview_session(study: Study) -> RespondentSession:
    """Create a session on an in-memory database, which is discarded with the session."""
    store = StudyStore(None)
    code = store.create_study(study, "preview")
    store.set_state(code, "open")
    parameters = {study.panel.id_parameter: "preview"} if study.panel else {}
    return RespondentSession(store, code, tokens.generate_token(), parameters)


def match_receipt(code: str, raw_receipt: str) -> sa.ColumnElement[bool]:
    return responses.c.receipt_hash == _hash_receipt(code, raw_receipt)


def _hash_receipt(code: str, raw_receipt: str) -> str:
    return tokens.hash_secret(code, tokens.normalize_code(raw_receipt))
