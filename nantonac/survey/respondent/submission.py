"""What happens when a phone submits an answer.

The page POSTs the answer with its step's key. `web.http.batching` groups concurrent
requests and calls `submit_batch`, so that they share one transaction and one fsync. That function:

1. locks the study's row and reads each browser's response row;
2. decides each outcome in `_process_submission`, which buffers the rows of a new answer;
3. writes the buffered rows in `_flush_writes`, and commits;
4. returns each browser's next `Screen`, so a phone sees "saved" only after the commit.

A retry has the same step key, so each answer is stored exactly once.
"""

import json
import math
import time
from collections.abc import Sequence
from dataclasses import dataclass, replace
from typing import Any, NamedTuple

import sqlalchemy as sa

from nantonac.survey.definition.study import Study
from nantonac.survey.errors import SubmissionRejectedError
from nantonac.survey.respondent.browser import BrowserIdentity, ResponseRow, read_linked_responses
from nantonac.survey.respondent.plans import encode_answer
from nantonac.survey.respondent.screens import Screen
from nantonac.survey.respondent.state import RespondentState, build_step_key, may_be_full
from nantonac.survey.storage.design_counts import DesignCounts
from nantonac.survey.storage.schema import answers, responses
from nantonac.survey.storage.store import StudyStore, read_answers, update_study_row

_MAX_MOVES, _MAX_SECONDS = 1_000_000, 10_000_000
_INSERT_ANSWER = answers.insert()
_UPDATE_RESPONSE = responses.update().where(
    responses.c.study == sa.bindparam("code"), responses.c.number == sa.bindparam("response_number")
)


@dataclass(frozen=True)
class Submission:
    """One browser's answer to one step. `RespondentSession.submit` describes the fields."""

    browser: BrowserIdentity
    key: str
    answer: Any
    moves: float = 0
    seconds: float | None = None


class _PendingWrite(NamedTuple):
    answer_row: dict[str, Any]
    response_update: dict[str, Any]


def submit_batch(
    store: StudyStore, code: str, submissions: Sequence[Submission]
) -> list[Screen | SubmissionRejectedError]:
    """Commit `submissions` together. Each outcome is the same as under serial execution."""
    outcomes: list[Screen | SubmissionRejectedError] = []
    with store.database.begin_write() as connection:
        stored = store.read_study(connection, code, lock=True)
        browsers = [submission.browser for submission in submissions]
        response_by_token_hash = read_linked_responses(connection, browsers)
        pending_writes: list[_PendingWrite] = []
        processed_numbers = set()
        for submission in submissions:
            response = response_by_token_hash.get(submission.browser.token_hash)
            # Flush if this outcome can depend on an earlier one: same response, or nearly full.
            if response and response["number"] in processed_numbers:
                _flush_writes(connection, code, pending_writes)
                response = submission.browser.read_response(connection)
            elif may_be_full(stored):
                _flush_writes(connection, code, pending_writes)
            processed_numbers.add(response and response["number"])
            try:
                state = RespondentState(connection, stored, submission.browser, response)
                outcomes.append(_process_submission(state, submission, pending_writes))
            except SubmissionRejectedError as error:
                outcomes.append(error)
        _flush_writes(connection, code, pending_writes)
    return outcomes


def build_activity_columns(study: Study, now: float) -> dict[str, Any]:
    """Return the `responses` columns that record activity and renew the reservations."""
    reserved_at = now if study.counted_pools else None
    return {"seen_at": now, "held_until": now + study.hold_minutes * 60, "reserved_at": reserved_at}


def _process_submission(
    state: RespondentState, submission: Submission, pending_writes: list[_PendingWrite]
) -> Screen:
    """Return the next screen. Append to `pending_writes` if the answer is new and is accepted."""
    study, code, response = state.stored.study, state.stored.code, state.response_row
    plan = json.loads(response["plan"]) if response else []
    keys = [build_step_key(response, index) for index in range(len(plan))] if response else []
    # The key must identify the current step of this response, or an earlier step.
    if not response or submission.key not in keys[: response["steps_done"] + 1]:
        return replace(state.apply_kiosk_timeout().get_screen(), outcome="out_of_date")
    step_index = keys.index(submission.key)
    step_id, displayed_items = plan[step_index]
    answer = encode_answer(study, study.expanded_steps[step_id], displayed_items, submission.answer)
    if step_index < response["steps_done"]:  # A retry or a second tab: the first answer is final.
        is_retry = read_answers(state.connection, code, response["number"])[step_id] == answer
        return replace(state.get_screen(), outcome="saved" if is_retry else "saved_earlier")
    if state.get_blocking_status():  # Closed, full, or waiting for the room's next stage.
        return state.get_screen()
    now = time.time()
    answer_row = {
        "study": code,
        "number": response["number"],
        "step": step_id,
        "shown": json.dumps(displayed_items),
        "answer": json.dumps(answer, ensure_ascii=False),
        "moves": int(_clamp_measurement(submission.moves, _MAX_MOVES, default=0)),
        "seconds": _compute_step_seconds(state, response, submission.seconds, now),
        "saved_at": now,
    }
    if study.counted_pools and response["reserved_at"] is None:  # A drop-out has returned.
        counts = DesignCounts(state.connection, code, study)
        counts.add_steps(response["plan"], step_index, None)
        counts.write()
    progress = build_activity_columns(study, now) | {"steps_done": step_index + 1}
    is_last_step = step_index + 1 == len(plan)
    progress |= {"finished_at": now, "reserved_at": None} if is_last_step else {"finished_at": None}
    response_update = {"code": code, "response_number": response["number"], **progress}
    pending_writes.append(_PendingWrite(answer_row, response_update))
    return replace(state.get_next_screen(response | progress), outcome="saved")


def _flush_writes(connection: sa.Connection, code: str, writes: list[_PendingWrite]) -> None:
    if writes:
        connection.execute(_INSERT_ANSWER, [write.answer_row for write in writes])
        connection.execute(_UPDATE_RESPONSE, [write.response_update for write in writes])
        update_study_row(connection, code)  # Increments `changes`, which live views poll.
        writes.clear()


def _compute_step_seconds(
    state: RespondentState, response: ResponseRow, reported_seconds: float | None, now: float
) -> float:
    """Return the browser's `reported_seconds`, unless it is invalid or may omit another device.

    The elapsed server time is then a lower limit. It can include a closed tab or a wait for the
    teacher, so it is capped at `slow_minutes_per_step` and never sets the `too_slow` flag.
    """
    study, started_at = state.stored.study, response["seen_at"]
    # Resuming by receipt, like a kiosk's keep-alive, advances `seen_at` but not `held_until`.
    if build_activity_columns(study, started_at)["held_until"] != response["held_until"]:
        last_saved_at = sa.select(sa.func.max(answers.c.saved_at)).where(
            answers.c.study == response["study"], answers.c.number == response["number"]
        )
        started_at = state.connection.scalar(last_saved_at) or response["started_at"]
    elapsed_seconds = min(max(now - started_at, 0), study.flags.slow_minutes_per_step * 60)
    seconds = _clamp_measurement(reported_seconds, _MAX_SECONDS, default=elapsed_seconds)
    return max(seconds, elapsed_seconds) if started_at < response["seen_at"] else seconds


def _clamp_measurement(value: object, maximum: float, default: float) -> float:
    """Return `default` if `value` is invalid, so that a client's clock jump loses no answer."""
    if not isinstance(value, int | float) or not 0 <= value < math.inf:
        return default
    return float(min(value, maximum))
