"""What happens when a respondent consents: a response is stored, with the plan of its steps."""

import json
import time
from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass, replace

import numpy as np
import sqlalchemy as sa

from nantonac.analysis.designs import UtilityEstimates
from nantonac.survey import tokens
from nantonac.survey.respondent.browser import BrowserIdentity, ResponseRow, read_linked_responses
from nantonac.survey.respondent.plans import draw_plan
from nantonac.survey.respondent.screens import Screen
from nantonac.survey.respondent.state import RespondentState, match_panel_id
from nantonac.survey.respondent.submission import build_activity_columns
from nantonac.survey.storage.design_counts import DesignCounts
from nantonac.survey.storage.history import compute_receipt_digest
from nantonac.survey.storage.schema import responses
from nantonac.survey.storage.store import (
    StoredStudy,
    StudyStore,
    delete_responses,
    update_study_row,
)

# Returns the estimates of each adaptive set. It runs under the study's lock, so it must not block.
type EstimateGetter = Callable[[StoredStudy], Mapping[str, UtilityEstimates]]

# Per transaction. A balanced draw from many items is slow, and other writers wait for the lock.
_MAX_COUNTED_STARTS = 10
_INSERT_RESPONSE = responses.insert()


@dataclass(frozen=True)
class Start:
    browser: BrowserIdentity
    key: str  # The `Screen.key` of the consent text that the respondent accepted, if it is known.
    get_estimates: EstimateGetter


def start_batch(store: StudyStore, code: str, starts: Sequence[Start]) -> list[Screen]:
    """Commit `starts` in as few transactions as possible, and return each browser's next screen."""
    screens: list[Screen] = []
    while remaining := starts[len(screens) :]:
        with store.database.begin_write() as connection:
            stored = store.read_study(connection, code, lock=True)
            max_count = _MAX_COUNTED_STARTS if stored.study.counted_pools else None
            screens += _process_starts(connection, stored, remaining[:max_count])
    return screens


def _process_starts(
    connection: sa.Connection, stored: StoredStudy, starts: Sequence[Start]
) -> list[Screen]:
    screens, initial_number = [], stored.last_number
    linked_hashes = set(read_linked_responses(connection, [start.browser for start in starts]))
    for start in starts:
        browser = start.browser
        # An earlier start of this batch may have replaced or deleted a linked response.
        is_linked = browser.token_hash in linked_hashes
        response = browser.read_response(connection) if is_linked else None
        state = RespondentState(connection, stored, browser, response)
        screen = state.apply_kiosk_timeout().get_screen()
        if screen.status == "consent" and start.key not in ("", screen.key):
            screen = replace(screen, outcome="consent_changed")
        elif screen.status == "consent":
            if response:
                browser.unlink_response(connection)
            stored = replace(stored, last_number=stored.last_number + 1)
            response = _insert_response(connection, stored, start)
            screen = replace(state, response_row=response).get_screen()
            linked_hashes.add(browser.token_hash)
        screens.append(screen)
    if stored.last_number != initial_number:
        update_study_row(connection, stored.code, last_number=stored.last_number)
    return screens


def _insert_response(connection: sa.Connection, stored: StoredStudy, start: Start) -> ResponseRow:
    """Insert and return the response whose number is `stored.last_number`."""
    study, code, number, browser = stored.study, stored.code, stored.last_number, start.browser
    receipt, panel_id, now = tokens.generate_receipt(), browser.get_panel_id(study), time.time()
    receipt_hash = tokens.hash_secret(code, receipt)
    if panel_id:  # An expired response without answers releases its panel id.
        is_abandoned = match_panel_id(code, panel_id) & (responses.c.steps_done == 0)
        delete_responses(connection, stored, is_abandoned, compute_receipt_digest(receipt_hash))
    parameters = browser.get_panel_parameters(study)
    counts = DesignCounts(connection, code, study)
    counts.release_drop_outs(now)
    estimates = start.get_estimates(stored)
    plan = draw_plan(study, number, np.random.default_rng(), counts.by_set, estimates)
    counts.write()
    row = {
        "study": code,
        "number": number,
        "receipt_hash": receipt_hash,
        "panel_id": panel_id,
        "panel_parameters": json.dumps(parameters) if parameters else None,
        "plan": json.dumps(plan),
        "steps_done": 0,
        "started_at": now,
        "finished_at": None,
        **build_activity_columns(study, now),
    }
    connection.execute(_INSERT_RESPONSE, row)
    return row | {"masked_receipt": browser.link_response(connection, study, number, receipt)}
