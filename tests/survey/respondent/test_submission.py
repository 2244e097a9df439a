"""Batched submissions have the same outcomes as serial ones."""

from functools import reduce

import pytest

from nantonac.survey.respondent.submission import Submission, submit_batch

ORDER = ["3", "1", "2", "5", "4"]
SORT_STEPS = [{"id": "order", "kind": "sort"}]


def submit_and_get_outcomes(studies, code, submissions):
    results = submit_batch(studies.store, code, submissions)
    return ["rejected" if isinstance(result, Exception) else result.outcome for result in results]


def test_submit_batch_duplicates_and_invalid_answers_do_not_affect_others(
    studies, database, create_open_study, create_session
):
    code = create_open_study()
    first, second, third, second_device = (create_session(code) for _ in range(4))
    screens = {session: session.start() for session in (first, second, third)}
    screens[second_device] = second_device.resume(screens[first].receipt)
    nested = reduce(lambda inner, _: [inner], range(100_000), [])
    cases = [
        (first, ORDER, "saved"),
        (second, ORDER[:2], "rejected"),
        (first, ORDER, "saved"),
        (third, nested, "rejected"),
        (second_device, ORDER[::-1], "saved_earlier"),
        (second, ORDER[::-1], "saved"),
    ]
    submissions = [
        Submission(session.browser, screens[session].key, order) for session, order, _ in cases
    ]
    submissions.append(Submission(create_session(code).browser, screens[first].key, ORDER))
    assert submit_and_get_outcomes(studies, code, submissions) == [
        *(expected for *_, expected in cases),
        "out_of_date",
    ]
    responses = studies.load_responses(code)
    assert responses.respondents["steps_done"].tolist() == [1, 1, 0]
    assert responses.dataset.to_frame()["item"].tolist() == ORDER + ORDER[::-1]


def test_submit_batch_competing_for_quota_saves_only_up_to_it(
    studies, database, create_open_study, create_session, advance_clock
):
    code, submissions = create_open_study(steps=SORT_STEPS, quota=2), []
    for _ in range(4):
        session = create_session(code)
        submissions.append(Submission(session.browser, session.start().key, ORDER))
        advance_clock(31)
    assert submit_and_get_outcomes(studies, code, submissions) == ["saved", "saved", None, None]
    assert studies.load_responses(code).finished.sum() == 2


@pytest.mark.parametrize("completed_steps", [0, 1])
@pytest.mark.parametrize(
    ("elapsed_minutes", "reported_seconds", "expected_seconds"),
    [(2, 0.5, 120), (600, 0.5, 600), (2, 700, 700)],
)
def test_submit_after_resume_includes_capped_time_on_first_device(
    studies,
    create_open_study,
    create_session,
    advance_clock,
    completed_steps,
    elapsed_minutes,
    reported_seconds,
    expected_seconds,
):
    code = create_open_study(steps=[{"id": f"order{index}", "kind": "sort"} for index in range(2)])
    first_device, second_device = create_session(code), create_session(code)
    screen = first_device.start()
    if completed_steps:
        advance_clock(5)
        screen = first_device.submit(screen.key, ORDER, 1, 0)
    advance_clock(elapsed_minutes)
    second_device.submit(second_device.resume(screen.receipt).key, ORDER, 1, reported_seconds)
    responses = studies.load_responses(code)
    assert responses.step_answers[screen.step.id].seconds[0] == pytest.approx(
        expected_seconds, abs=20
    )
    assert not responses.flags["too_fast"][0]
    assert responses.flags["too_slow"][0] == (reported_seconds > 600)


@pytest.mark.parametrize(("reported_seconds", "expected_seconds"), [(8, 8), (None, 600)])
def test_submit_after_long_absence_is_not_too_slow(
    studies, create_open_study, create_session, advance_clock, reported_seconds, expected_seconds
):
    session = create_session(code := create_open_study(steps=SORT_STEPS))
    key = session.start().key
    advance_clock(60)
    session.submit(key, ORDER, 1, reported_seconds)
    responses = studies.load_responses(code)
    assert responses.step_answers["order"].seconds[0] == expected_seconds
    assert not responses.flags["too_slow"][0]
