"""A study's cached data stays correct while another process writes to the study."""

import io
import threading
from contextlib import closing
from functools import partial

import numpy as np
import pandas as pd
import pytest

from nantonac import NantonacError
from nantonac.methods.baselines import POPULAR
from nantonac.runtime.model_cache import MODEL_CACHE, get_model, use_fitter
from nantonac.survey import snapshots
from nantonac.survey.backup import archive
from nantonac.survey.export import formats
from nantonac.survey.respondent.session import RespondentSession
from nantonac.survey.responses import read_responses
from nantonac.survey.service import StudyService
from nantonac.survey.storage import response_rows, schema
from nantonac.survey.storage.location import get_database_location
from nantonac.survey.storage.store import StudyStore
from nantonac.survey.suggestions import compute_suggestions
from nantonac.survey.tokens import generate_token
from tests.polling import wait_until

STEPS = [
    {"id": "order", "kind": "sort"},
    {"id": "liking", "kind": "rate", "skip": "Never tried"},
    {"id": "note", "kind": "text", "prompt": "?", "optional": True},
]


@pytest.fixture
def other_store():
    """A second store on the same database, as another process would have."""
    store = StudyStore(get_database_location())
    with closing(store.database):
        yield store


@pytest.fixture
def invalidations(studies, monkeypatch):
    calls = []
    studies.caches.add_callback(lambda: calls.append(1))
    return calls


def create_session(store, code, **parameters):
    return RespondentSession(store, code, generate_token(), parameters)


def assert_responses_equal(responses, expected):
    pd.testing.assert_frame_equal(responses.respondents, expected.respondents)
    for step_id, answers in expected.step_answers.items():
        np.testing.assert_equal(
            responses.step_answers[step_id].respondent_index, answers.respondent_index
        )
        np.testing.assert_equal(responses.step_answers[step_id].arrays, answers.arrays)


def test_read_responses_incremental_equals_full_read(
    studies,
    database,
    other_store,
    create_open_study,
    answer_steps,
    advance_clock,
    tmp_path,
    monkeypatch,
):
    monkeypatch.setattr(response_rows, "_BATCH_SIZE", 2)
    code = create_open_study(steps=STEPS, panel={"required": False})
    slow_session, idle_session = (
        create_session(other_store, code),
        create_session(other_store, code, PROLIFIC_PID="idle"),
    )

    def restore_and_answer_differently():
        other_store.delete_study(code)
        archive.merge_backup(other_store.database, tmp_path / "backup")
        advance_clock(1)
        screen = slow_session.get_screen()
        screen = slow_session.submit(screen.key, dict.fromkeys("12345", None) | {"2": 4})
        slow_session.submit(screen.key, 'Two\nlines, "抹茶" and a \\')

    responses = read_responses(studies.store, code)
    for write in (
        lambda: answer_steps(slow_session, steps=1),
        idle_session.start,
        lambda: [answer_steps(create_session(other_store, code)) for _ in range(3)],
        lambda: archive.write_backup(other_store.database, tmp_path / "backup"),
        lambda: answer_steps(slow_session),
        restore_and_answer_differently,
        lambda: other_store.withdraw_response(code, schema.responses.c.number == 4),
        lambda: advance_clock(60),
        lambda: answer_steps(
            create_session(other_store, code, PROLIFIC_PID="idle")
        ),  # This deletes the idle start.
    ):
        write()
        responses = read_responses(studies.store, code, responses)
        assert_responses_equal(responses, read_responses(other_store, code))
    assert list(responses.ids) == ["r1", "r3", "r5", "r6"]
    assert responses.respondents["panel_id"].fillna("").tolist() == ["", "", "", "idle"]
    assert responses.step_answers["note"].value[0] == 'Two\nlines, "抹茶" and a \\'
    assert np.nansum(responses.step_answers["liking"].value[0]) == 4


def test_load_responses_rereads_only_changed_rows(
    studies, create_open_study, create_session, answer_steps, monkeypatch
):
    code, slow_session = create_open_study(), None
    for steps in (9, 1, 9):
        answer_steps(session := create_session(code), steps)
        slow_session = session if steps == 1 else slow_session
    first = studies.load_study_dataset(f"study:{code}:clean")
    read_numbers, read_response_rows = [], response_rows.read_response_rows
    monkeypatch.setattr(
        response_rows,
        "read_response_rows",
        lambda *arguments: read_numbers.append([*arguments[2]]) or read_response_rows(*arguments),
    )
    assert studies.load_study_dataset(f"study:{code}:clean") is first
    assert studies.count_responses(code).finished == 2
    answer_steps(slow_session)
    answer_steps(create_session(code))
    assert (
        studies.compute_result_table(studies.load_responses(code), "counts")["respondents"][1] == 4
    )
    assert studies.count_responses(code).finished == 4
    assert read_numbers == [[2, 4]]


@pytest.fixture
def live_study(create_open_study, create_session, answer_steps, monkeypatch):
    """The code of a published study that may lag, and a function that adds responses to it."""
    monkeypatch.setattr(snapshots, "SMALL_STUDY_SIZE", 4)
    code = create_open_study()

    def add_responses(count):
        for _ in range(count):
            answer_steps(create_session(code))

    add_responses(5)
    return code, add_responses


def count_respondents(studies, code, **options):
    return len(studies.load_study_snapshot(f"study:{code}", True, **options).respondents)


def test_snapshot_is_replaced_in_the_background_once_its_models_are_fitted(live_study):
    (code, add_responses), gate, fitted_keys = live_study, threading.Event(), []

    def run_fit(key, fit):
        fitted_keys.append(key)
        gate.wait(30)
        return MODEL_CACHE.get_or_compute(key, fit)

    with StudyService(fitter=run_fit) as studies:
        studies.store.set_published(code, True)
        load_public = partial(studies.load_study_snapshot, f"study:{code}", organiser=False)
        get_model(first := load_public(), POPULAR, seed=0)
        add_responses(5)
        wait_until(lambda: fitted_keys)  # No request triggers this.
        assert load_public() is first
        gate.set()
        wait_until(lambda: len(load_public().respondents) == 10)
        with use_fitter(pytest.fail):
            assert get_model(load_public(), POPULAR, seed=0)


def test_snapshot_withdrawal_during_refit_discards_it(live_study):
    (code, add_responses), fitted_keys = live_study, []

    def withdraw_and_fit(key, fit):
        studies.withdraw_response(code, respondent="r1")
        MODEL_CACHE.get_or_compute(key, fit)
        fitted_keys.append(key)

    with StudyService(fitter=withdraw_and_fit) as studies:
        dataset = studies.load_study_snapshot(f"study:{code}", organiser=True)
        for seed in (0, 1):
            get_model(dataset, POPULAR, seed)
        add_responses(1)
        wait_until(lambda: fitted_keys and not studies.refit_queue._jobs)
        assert [MODEL_CACHE.get(key) for key in fitted_keys] == [None]
        assert "r1" not in studies.load_study_snapshot(f"study:{code}", True).respondents


def test_snapshot_unused_or_closed_is_current_and_pinned_is_not(
    studies, live_study, advance_clock, monkeypatch
):
    monkeypatch.setattr(snapshots, "POLL_INTERVAL_SECONDS", 600)
    code, add_responses = live_study

    def count_versions():
        return [count_respondents(studies, code, pin=pin) for pin in (None, "tab")]

    assert count_versions() == [5, 5]
    add_responses(1)
    assert count_versions() == [5, 5]
    advance_clock(snapshots.WATCH_SECONDS / 60)
    assert count_versions() == [6, 5]
    add_responses(1)
    studies.close_study(code)
    assert count_versions() == [7, 7]


def test_snapshot_removal_by_another_process_applies_immediately(
    studies,
    database,
    other_store,
    create_open_study,
    create_session,
    answer_steps,
    invalidations,
    monkeypatch,
):
    monkeypatch.setattr(snapshots, "SMALL_STUDY_SIZE", 0)
    monkeypatch.setattr(snapshots, "POLL_INTERVAL_SECONDS", 600)
    code = create_open_study(recommendations=True)
    sessions = [create_session(code) for _ in range(6)]
    for session in sessions:
        answer_steps(session)

    def count_visible(name=f"study:{code}"):
        try:
            return len(studies.load_study_snapshot(name, organiser=False).respondents)
        except NantonacError as error:
            return str(error)

    error_message = count_visible("study:none")
    assert count_visible() == error_message
    other_store.set_published(code, True)
    assert (count_visible(), count_visible(f"study:{code}:clean")) == (6, error_message)
    assert compute_suggestions(studies, sessions[0]).comparison is not None
    other_store.withdraw_response(code, schema.responses.c.number == 6)
    assert compute_suggestions(studies, sessions[0]).comparison is None
    assert (count_visible(), len(invalidations)) == (error_message, 1)
    for _ in range(5):
        answer_steps(create_session(code))
    assert count_visible() == 9
    other_store.set_published(code, False)
    assert count_visible() == error_message
    other_store.set_published(code, True)
    other_store.withdraw_response(code, schema.responses.c.number == 1)
    assert (count_visible(), len(invalidations)) == (error_message, 2)
    other_store.delete_study(code)
    assert studies.list_studies().empty
    assert len(invalidations) == 3


def test_load_responses_reused_code_returns_new_study(
    studies, other_store, create_open_study, create_session, answer_steps, make_study, invalidations
):
    answer_steps(create_session(code := create_open_study()))
    assert len(studies.load_responses(code).respondents) == 1
    other_store.delete_study(code)
    other_store.create_study(make_study(steps=STEPS), code)
    assert studies.load_responses(code).respondents.empty
    assert invalidations


def test_export_writes_during_iteration_change_only_later_exports(
    studies, create_open_study, create_session, answer_steps
):
    answer_steps(create_session(code := create_open_study()))
    chunks = formats.export_responses(studies.load_responses(code), "long").chunks
    content = next(chunks)
    answer_steps(create_session(code))
    studies.withdraw_response(code, respondent="r1")
    content += b"".join(chunks)
    assert set(pd.read_csv(io.BytesIO(content))["respondent"]) == {"r1"}
    content = b"".join(formats.export_responses(studies.load_responses(code), "long").chunks)
    assert set(pd.read_csv(io.BytesIO(content))["respondent"]) == {"r2"}
