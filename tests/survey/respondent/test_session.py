from concurrent.futures import ThreadPoolExecutor

import pytest

from nantonac import NantonacError
from nantonac.survey.definition.parsing import load_preset
from nantonac.survey.errors import SubmissionRejectedError
from nantonac.survey.respondent.session import create_preview_session
from nantonac.survey.tokens import generate_token

pytestmark = pytest.mark.usefixtures("database")

ORDER = ["3", "1", "5", "2", "4"]


def load_orders(studies, code):
    frame = studies.load_responses(code).dataset.to_frame()
    return frame[frame["question"] == "order"].groupby("respondent")["item"].agg(list).to_dict()


def test_start_after_reload_returns_same_items_and_receipt(studies, create_open_study):
    code, token = create_open_study(load_preset("kamishima2003")), generate_token()
    assert studies.get_session(code, token).get_screen().status == "consent"
    assert studies.load_responses(code).respondents.empty
    first = studies.get_session(code, token).start()
    second = studies.get_session(code, token).submit(first.key, [item.id for item in first.items])
    studies.close()
    reloaded = studies.get_session(code.upper(), token).start()
    assert (reloaded.step_number, reloaded.step_count, reloaded.key) == (2, 5, second.key)
    assert (reloaded.items, reloaded.receipt) == (second.items, first.receipt)


def test_submit_concurrent_duplicates_store_one_answer(studies, create_open_study, create_session):
    code = create_open_study()
    session = create_session(code)
    with ThreadPoolExecutor(6) as pool:
        (key,) = set(pool.map(lambda _: session.start().key, range(6)))
        assert all(pool.map(lambda _: session.submit(key, ORDER).saved, range(6)))
    conflicting = session.submit(key, ORDER[::-1])
    assert (conflicting.saved, conflicting.outcome, conflicting.step_number) == (
        False,
        "saved_earlier",
        2,
    )
    assert load_orders(studies, code) == {"r1": ORDER}


def test_submit_invalid_answer_is_rejected(studies, create_open_study, create_session):
    session = create_session(create_open_study())
    key = session.start().key
    for invalid_answer in (ORDER[1:], [*ORDER[1:], "1"], "31524", None):
        with pytest.raises(SubmissionRejectedError):
            session.submit(key, invalid_answer)
    assert session.submit(key[:-1] + "2", dict.fromkeys(ORDER, 3)).outcome == "out_of_date"
    key = session.submit(key, ORDER, moves=-1, seconds=float("nan")).key
    for invalid_answer in (0, 6, 2.5, True, None, "3", [1]):
        with pytest.raises(SubmissionRejectedError):
            session.submit(key, dict.fromkeys(ORDER, 3) | {"1": invalid_answer})
    with pytest.raises(SubmissionRejectedError, match="cookie"):
        studies.get_session(session.code, None).start()


def test_submit_choice_and_text_are_validated_and_sanitized(
    studies, create_open_study, create_session
):
    steps = [
        {"id": "age", "kind": "choice", "prompt": "?", "options": ["Young", "Old"]},
        {"id": "note", "kind": "text", "prompt": "?"},
    ]
    session = create_session(create_open_study(steps=steps))
    with pytest.raises(SubmissionRejectedError):
        session.submit(session.start().key, "Middling")
    key = session.submit(session.start().key, "Old").key
    with pytest.raises(SubmissionRejectedError, match="5000"):
        session.submit(key, "x" * 5001)
    assert session.submit(key, "おいしい\0\ud800\n!").status == "done"
    comments = studies.compute_result_table(studies.load_responses(session.code), "comments")
    assert list(comments["text"]) == ["おいしい\n!"]


def test_quota_concurrent_respondents_is_not_exceeded(
    studies, create_open_study, create_session, answer_steps
):
    code = create_open_study(quota=5)
    with ThreadPoolExecutor(8) as pool:
        statuses = list(pool.map(lambda _: answer_steps(create_session(code)).status, range(24)))
    assert statuses.count("done") == len(load_orders(studies, code)) == 5
    assert create_session(code).get_screen().status == "full"


def test_quota_expired_reservation_is_released_and_answers_remain(
    studies, create_open_study, create_session, answer_steps, advance_clock
):
    code = create_open_study(quota=1)
    idle_session = create_session(code)
    key = answer_steps(idle_session, steps=1).key
    assert create_session(code).start().status == "full_for_now"
    advance_clock(31)
    assert answer_steps(create_session(code)).status == "done"
    screen = idle_session.submit(key, dict.fromkeys(ORDER, 3))
    assert (screen.status, screen.saved) == ("full", False)
    assert list(load_orders(studies, code)) == ["r1", "r2"]


def test_quota_set_after_starts_is_enforced(
    studies, create_open_study, make_study, create_session, answer_steps
):
    code = create_open_study()
    sessions = [create_session(code) for _ in range(3)]
    for session in sessions:
        answer_steps(session, steps=1)
    studies.store.update_study(code, make_study(quota=2))
    assert [answer_steps(session).status for session in sessions] == ["done", "done", "full"]
    with pytest.raises(NantonacError, match="cannot be lower"):
        studies.store.update_study(code, make_study(quota=1))


def test_closed_study_confirms_retry_and_allows_withdrawal(
    studies, create_open_study, create_session
):
    session = create_session(create_open_study())
    first = session.start()
    second = session.submit(first.key, ORDER)
    studies.close_study(session.code)
    assert session.submit(first.key, ORDER).saved
    rejected = session.submit(second.key, dict.fromkeys(ORDER, 3))
    assert (rejected.status, rejected.saved) == ("closed", False)
    assert session.withdraw().status == "withdrawn"
    assert studies.load_responses(session.code).respondents.empty


def test_receipt_in_other_browser_resumes_and_withdraws(
    studies, create_open_study, create_session, answer_steps
):
    code = create_open_study()
    phone, laptop, other = create_session(code), create_session(code), create_session(code)
    screen = answer_steps(phone, steps=1)
    answer_steps(other)
    with pytest.raises(SubmissionRejectedError, match="another response"):
        other.resume(screen.receipt)
    for operation in (laptop.resume, laptop.withdraw):
        with pytest.raises(SubmissionRejectedError, match="No answers"):
            operation("0000-0000-0000-0000")
    resumed = laptop.resume(screen.receipt.lower().replace("-", " "))
    assert (resumed.key, resumed.receipt) == (screen.key, screen.receipt)
    create_session(code).withdraw(screen.receipt)
    assert phone.get_screen().status == laptop.get_screen().status == "consent"
    assert list(load_orders(studies, code)) == ["r2"]


def test_start_used_panel_id_neither_repeats_nor_resumes(
    studies, create_open_study, create_session, answer_steps
):
    code, token = create_open_study(panel={"completion_code": "C0DE"}), generate_token()
    assert create_session(code, PROLIFIC_PID="{{%PROLIFIC_PID%}}").start().status == "needs_id"
    final_screen = answer_steps(studies.get_session(code, token, {"PROLIFIC_PID": "abc"}))
    assert final_screen.panel_exit.link == "https://app.prolific.com/submissions/complete?cc=C0DE"
    assert studies.get_session(code, token).get_screen().status == "done"
    for session in (
        create_session(code, PROLIFIC_PID="abc"),
        studies.get_session(code, token, {"PROLIFIC_PID": "x"}),
    ):
        screen = session.start()
        assert (screen.status, screen.receipt, screen.panel_exit) == ("repeat", "", None)
        assert session.read_preferences() == ([], {})
        with pytest.raises(SubmissionRejectedError):
            session.withdraw()
    assert len(load_orders(studies, code)) == 1


def test_start_panel_id_of_expired_empty_response_restarts(
    studies, create_open_study, create_session, advance_clock
):
    code = create_open_study(panel={})
    create_session(code, PROLIFIC_PID="abc").start()
    advance_clock(31)
    assert create_session(code, PROLIFIC_PID="abc").start().status == "step"
    assert len(studies.load_responses(code).respondents) == 1


def test_kiosk_after_release_or_timeout_hides_previous_response(
    studies, create_open_study, create_session, answer_steps, advance_clock
):
    kiosk = create_session(create_open_study(kiosk=True))
    stale = kiosk.start()
    answer_steps(kiosk)
    fresh = kiosk.release_kiosk()
    assert (fresh.status, fresh.receipt) == ("consent", "")
    assert kiosk.start().receipt != stale.receipt
    assert kiosk.submit(stale.key, ORDER).outcome == "out_of_date"
    answer_steps(kiosk)
    advance_clock(3)
    assert kiosk.get_screen().status == "consent"
    with pytest.raises(SubmissionRejectedError):
        kiosk.withdraw()
    assert len(load_orders(studies, kiosk.code)) == 2


def test_release_kiosk_non_kiosk_study_keeps_response(
    create_open_study, create_session, answer_steps
):
    session = create_session(create_open_study())
    answer_steps(session)
    assert session.release_kiosk().status == "done"


def test_start_with_counterbalance_alternates_first_step(create_open_study, create_session):
    code = create_open_study(counterbalance=["order", "liking"])
    assert [create_session(code).start().step.id for _ in range(4)] == ["order", "liking"] * 2


def test_update_study_with_answers_rejects_locked_fields(
    studies, create_open_study, make_study, create_session, answer_steps
):
    code = create_open_study()
    session = create_session(code)
    stale_screen = session.start()
    items = ["v", "w", "x", "y", "z"]
    studies.store.update_study(code, make_study(items=items))
    assert session.submit(stale_screen.key, ORDER).outcome == "out_of_date"
    answer_steps(session)
    with pytest.raises(NantonacError, match="its items cannot change"):
        studies.store.update_study(code, make_study(items=items[::-1]))
    studies.store.update_study(code, make_study(items=items, texts={"thanks": "Merci"}))
    assert session.get_screen().message == "Merci"


def test_start_real_respondent_in_simulated_study_is_closed(studies, make_study, create_session):
    code = studies.store.create_study(make_study(), simulated=True)
    studies.open_study(code)
    assert create_session(code).start().status == "closed"


def test_preview_session_stores_nothing(studies, make_study, answer_steps, data_directory):
    assert answer_steps(create_preview_session(make_study(panel={}))).status == "done"
    assert not data_directory.exists()
    assert studies.list_studies().empty


def test_start_after_consent_change_stores_nothing(
    studies, create_open_study, make_study, create_session
):
    code = create_open_study(consent="We keep it for a year.")
    session = create_session(code)
    old_screen = session.get_screen()
    studies.store.update_study(code, make_study(consent="We keep it for ever."))
    new_screen = session.start(old_screen.key)
    assert (new_screen.message, new_screen.outcome) == ("We keep it for ever.", "consent_changed")
    assert studies.count_responses(code).started == 0
    assert session.start(new_screen.key).status == "step"


def test_keep_alive_on_kiosk_resets_idle_timeout(create_open_study, create_session, advance_clock):
    session = create_session(create_open_study(kiosk=True))
    session.start()
    for _ in range(3):
        advance_clock(10)
        assert session.keep_alive().status == "step"
    advance_clock(16)
    assert session.keep_alive().status == "consent"


@pytest.mark.parametrize(("first_id", "second_id"), [("AbC1", "aBc1"), ("É1", "é1")])
def test_panel_id_in_other_letter_case_is_same_respondent(
    studies, create_open_study, create_session, answer_steps, first_id, second_id
):
    code, token = create_open_study(panel={}), generate_token()
    answer_steps(studies.get_session(code, token, {"PROLIFIC_PID": first_id}))
    assert create_session(code, PROLIFIC_PID=second_id).start().status == "repeat"
    assert studies.get_session(code, token, {"PROLIFIC_PID": second_id}).start().status == "done"
    assert studies.load_responses(code).respondents["panel_id"].tolist() == [first_id]
    studies.withdraw_response(code, panel_id=second_id)
    assert create_session(code, PROLIFIC_PID=first_id).start().status == "step"


def test_resume_after_consenting_again_replaces_empty_response(
    studies, create_open_study, create_session
):
    code = create_open_study()
    first, second = create_session(code), create_session(code)
    receipt = first.submit(first.start().key, ORDER).receipt
    second.start()
    screen = second.resume(receipt)
    assert (screen.receipt, screen.step_number) == (receipt, 2)
    assert studies.list_stored_studies()[0][1].started == 1


@pytest.mark.parametrize("item_set", [{"items": ["Unknown"]}, {"draw": 9, "design": "balanced"}])
def test_start_without_item_steps_ignores_sets(create_open_study, create_session, item_set):
    steps = [{"id": "note", "kind": "text", "prompt": "?"}]
    session = create_session(create_open_study(steps=steps, sets={"unused": item_set}))
    assert session.submit(session.start().key, "Fine").status == "done"
