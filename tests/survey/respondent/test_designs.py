import threading
from concurrent.futures import ThreadPoolExecutor

import numpy as np
import pytest

from nantonac import NantonacError
from nantonac.survey.backup import operations
from nantonac.survey.definition.parsing import (
    build_quick_study,
    load_preset,
    parse_study,
    validate_study,
)
from nantonac.survey.respondent import adaptive
from nantonac.survey.service import StudyService
from nantonac.survey.storage.design_counts import DesignCounts, rebuild_counts
from nantonac.survey.tokens import generate_token
from tests.polling import wait_until

ITEMS = [f"Tea {number}" for number in range(1, 31)]


def build_definition(rounds=1, **set_fields):
    steps = [
        {"id": "order", "kind": "sort", "set": "x", "rounds": rounds},
        {"id": "liking", "kind": "rate", "set": "x"},
    ]
    return {"title": "Tea", "items": ITEMS, "sets": {"x": {"draw": 8} | set_fields}, "steps": steps}


def count_ordered_items(studies, code):
    return np.bincount(studies.load_responses(code).dataset.preferences.orders.item, minlength=30)


def assert_counts_match_responses(studies, code):
    with studies.store.database.begin_write() as connection:
        study = studies.store.read_study(connection, code, lock=True).study
        stored = DesignCounts(connection, code, study).by_set["x"]
        rebuild_counts(connection, code, study)
        expected = DesignCounts(connection, code, study).by_set["x"]
    assert np.array_equal(stored.items, expected.items)
    assert np.array_equal(stored.pairs, expected.pairs)
    return stored.items


def test_parse_study_without_design_is_balanced_unless_weighted():
    weighted = build_definition() | {"items": [{"name": "Chai", "weight": 2}, *ITEMS]}
    assert parse_study(build_definition()).sets["x"].design == "balanced"
    assert build_quick_study("Tea", ITEMS).sets["shown"].design == "balanced"
    assert parse_study(weighted).sets["x"].design == "random"
    assert load_preset("kamishima2003").sets["b"].design == "random"


def test_stored_definition_without_design_stays_random_after_edit():
    stored = validate_study(build_definition() | {"items": [{"name": name} for name in ITEMS]})
    assert stored.sets["x"].design == "random"
    assert not parse_study(build_definition(), previous=stored).find_changed_locked_fields(stored)


@pytest.mark.parametrize(
    ("set_fields", "message"),
    [
        ({"design": "bandit"}, "sets.x.design: input should be 'balanced', 'random' or 'adaptive'"),
        ({"design": "adaptive", "draw": None}, "sets.x.design: adaptive requires a draw"),
    ],
)
def test_parse_study_invalid_design_error_names_it(set_fields, message):
    with pytest.raises(NantonacError, match=message):
        parse_study(build_definition(**set_fields))


def test_balanced_concurrent_starts_on_two_services_have_equal_counts(
    studies, database, create_open_study, answer_steps
):
    code = create_open_study(parse_study(build_definition(rounds=2)))
    with StudyService() as other, ThreadPoolExecutor(6) as pool:
        sessions = [s.get_session(code, generate_token()) for s in (studies, other) * 10]
        list(pool.map(lambda session: session.start(), sessions))
        list(pool.map(lambda session: answer_steps(session, steps=2), sessions))
    assert np.ptp(count_ordered_items(studies, code)) <= 1
    answered = studies.load_responses(code).dataset.preferences.answered
    assert set(answered.lengths) == {16}


def test_balanced_expired_drop_outs_are_replaced(
    studies, database, create_open_study, create_session, answer_steps, advance_clock
):
    code = create_open_study(parse_study(build_definition(rounds=2)))
    for step_count in np.random.default_rng(0).integers(3, size=30).tolist():
        answer_steps(create_session(code), step_count)
    advance_clock(31)
    for _ in range(9):
        answer_steps(create_session(code))
    counts = count_ordered_items(studies, code)
    assert np.ptp(counts) <= 2
    assert np.array_equal(assert_counts_match_responses(studies, code), counts)


def test_balanced_overtaken_drop_out_is_released_and_recounted_on_return(
    studies, create_open_study, create_session, answer_steps
):
    code = create_open_study(parse_study(build_definition(rounds=2)))
    idle_session = create_session(code)
    answer_steps(idle_session, steps=1)
    for _ in range(10):
        answer_steps(create_session(code))
    assert assert_counts_match_responses(studies, code).sum() == 11 * 16
    answer_steps(create_session(code))
    assert assert_counts_match_responses(studies, code).sum() == 11 * 16 + 8
    answer_steps(idle_session, steps=1)
    assert assert_counts_match_responses(studies, code).sum() == 12 * 16


def test_design_counts_follow_edit_withdrawal_and_restore(
    studies, database, create_open_study, create_session, answer_steps, tmp_path
):
    code = create_open_study(parse_study(build_definition(items=ITEMS[:10])))
    create_session(code).start()
    studies.store.update_study(code, parse_study(build_definition()))
    sessions = [create_session(code) for _ in range(3)]
    for step_count, session in enumerate(sessions):
        answer_steps(session, step_count)
    operations.create_backup(tmp_path / "backup")
    sessions[2].withdraw()
    assert assert_counts_match_responses(studies, code).sum() == 16
    studies.store.delete_study(code)
    operations.restore_backup(studies, tmp_path / "backup")
    assert assert_counts_match_responses(studies, code).sum() == 16


@pytest.mark.parametrize("kind", ["sort", "rate"])
def test_adaptive_draws_favour_the_best_items(
    studies, create_open_study, create_session, answer_steps, kind
):
    steps = [{"id": "step", "kind": kind, "set": "x"}]
    definition = build_definition(design="adaptive", items=ITEMS[::-1]) | {"steps": steps}
    code = create_open_study(parse_study(definition))
    for _ in range(40):
        answer_steps(create_session(code))
        wait_until(lambda: not studies.refit_queue._jobs)
    counts = assert_counts_match_responses(studies, code)[::-1]
    assert counts[:5].mean() > 2 * counts[15:].mean()
    assert counts.min() >= 3


def test_adaptive_start_during_fit_does_not_wait(
    studies, create_open_study, create_session, monkeypatch
):
    is_released, thread_ids = threading.Event(), []

    def block_fit(*arguments):
        is_released.wait(30)
        thread_ids.append(threading.get_ident())

    monkeypatch.setattr(adaptive, "update_estimates", block_fit)
    code = create_open_study(parse_study(build_definition(design="adaptive")))
    assert [create_session(code).start().status for _ in range(3)] == ["step"] * 3
    assert not thread_ids
    is_released.set()
    wait_until(lambda: not studies.refit_queue._jobs)
    assert len(thread_ids) == 1


def test_adaptive_estimates_exclude_answer_withdrawn_by_other_service(
    studies, database, create_open_study, create_session, answer_steps
):
    def get_estimates():
        estimates = studies.adaptive_estimator.get_estimates(studies.store, studies.get_study(code))
        wait_until(lambda: not studies.refit_queue._jobs)
        return estimates

    code = create_open_study(parse_study(build_definition(design="adaptive")))
    with StudyService() as other:
        sessions = [other.get_session(code, generate_token()) for _ in range(7)]
        for session in sessions:
            answer_steps(session, steps=1)
        get_estimates()
        assert get_estimates()["x"].respondent_count == 7
        sessions[0].withdraw()
    assert get_estimates() == {}
    assert get_estimates()["x"].respondent_count == 6
