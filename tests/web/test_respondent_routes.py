"""The respondent's routes over HTTP, without a browser: `/?study=CODE` and `/room-pulse`."""

import html
import io
import json
import re
import threading

import pandas as pd
import pytest

from nantonac.auth import keys, sessions
from nantonac.classroom import rooms
from nantonac.survey import limits
from nantonac.survey.definition.texts import TEXTS
from nantonac.survey.errors import StoreUnavailableError
from nantonac.survey.export.formats import export_responses
from nantonac.survey.storage.database import Database
from nantonac.web.http import respondent, serializers, sign_in, student
from tests.classroom.factories import build_film_study
from tests.polling import wait_until


class SurveyClient:
    """Sends what survey.js sends, with its own cookies."""

    def __init__(self, client, code, **parameters):
        self.client, self.parameters = client, {"study": code} | parameters
        client.get("/", params=self.parameters)
        self.screen = {}
        self.send_action("open")

    def post_action(self, action, **fields):
        body = {"action": action, "key": self.screen.get("key", "")} | fields
        return self.client.post("/", params=self.parameters, content=json.dumps(body))

    def send_action(self, action, **fields):
        payload = self.post_action(action, **fields).raise_for_status().json()
        if "html" in payload:
            self.screen = payload
        return payload

    def submit_step(self, rating=4):
        """Reverse the displayed order, or give every item `rating`."""
        ids = [item["id"] for item in self.screen["list"]["items"]]
        answer = ids[::-1] if self.screen["list"]["kind"] == "sort" else dict.fromkeys(ids, rating)
        return self.send_action("submit", answer=answer, moves=3, seconds=20)

    def complete_steps(self):
        self.send_action("start")
        while self.screen["list"]:
            self.submit_step()

    def has_text(self, text_id):
        return TEXTS[text_id] in html.unescape(self.screen["html"])

    @property
    def receipt(self):
        return re.search(r'id="receipt".*?>(.*?)<', self.screen["html"])[1]


@pytest.fixture
def open_phone(create_client):
    return lambda code, **parameters: SurveyClient(create_client(), code, **parameters)


@pytest.fixture
def organiser_client(create_client, studies):
    keys.reset_key(studies)
    (key_hash,) = keys.get_key_store(studies).read_hashes()
    return create_client(cookies={sign_in.COOKIE: sessions.create_session(studies, key_hash)})


def read_export(studies, code, export_format="long", panel_ids=False):
    export = export_responses(studies.load_responses(code), export_format, panel_ids)
    return pd.read_csv(io.BytesIO(b"".join(export.chunks)), encoding="utf-8-sig")


def count_respondents(studies, code):
    return len(studies.load_responses(code).respondents)


def fail_transactions(monkeypatch, method):
    def raise_error(*args, **kwargs):
        raise StoreUnavailableError("The disk is full.")

    monkeypatch.setattr(Database, method, raise_error)


@pytest.mark.usefixtures("database")
def test_study_all_steps_stores_each_answer_once(open_phone, studies, create_open_study):
    phone = open_phone(code := create_open_study())
    assert phone.has_text("agree")
    first_step = phone.send_action("start")
    items = first_step["list"]["items"][::-1]
    assert phone.submit_step()["saved"]
    retry = phone.send_action(
        "submit", key=first_step["key"], answer=[item["id"] for item in items]
    )
    assert (retry["saved"], retry["list"]["kind"]) == (True, "rate")
    assert phone.send_action("submit", answer={}) == {"refused": TEXTS["incomplete_ratings"]}
    assert phone.submit_step()["note"] == TEXTS["saved"]
    assert phone.has_text("thanks")
    answers = read_export(studies, code)
    assert answers["rating"].dropna().tolist() == [4] * 5
    order = answers.query("question == 'order'").sort_values("rank")["name"]
    assert order.str.removeprefix("'").tolist() == [item["name"] for item in items]
    step = studies.load_responses(code).step_answers["order"]
    assert (step.moves.tolist(), step.seconds.tolist()) == ([3], [20])


def test_submit_comment_with_lone_surrogate_is_saved(open_phone, create_open_study):
    phone = open_phone(create_open_study(steps=[{"id": "c", "kind": "text", "prompt": "?"}]))
    phone.send_action("start")
    assert phone.send_action("submit", answer="Tasty \ud83d")["saved"]


def test_panel_study_requires_id_and_accepts_it_once(open_phone, studies, create_open_study):
    code = create_open_study(panel={"completion_code": "C0DE"})
    assert open_phone(code).has_text("needs_id")
    phone = open_phone(code, PROLIFIC_PID="p1", STUDY_ID="s1")
    assert phone.has_text("agree")
    assert not re.search("C0DE|<a ", json.dumps(phone.screen))
    phone.complete_steps()
    assert 'href="https://app.prolific.com/submissions/complete?cc=C0DE"' in phone.screen["html"]
    second_phone = open_phone(code, PROLIFIC_PID="p1", STUDY_ID="s1")
    assert second_phone.has_text("repeat")
    assert 'id="receipt"' not in second_phone.screen["html"]
    assert read_export(studies, code, "respondents", panel_ids=True)["panel_id"].tolist() == ["p1"]


def test_resume_on_second_device_keeps_first_answer(open_phone, studies, create_open_study):
    code = create_open_study()
    phone, laptop = open_phone(code), open_phone(code)
    phone.send_action("start")
    phone.submit_step()
    assert laptop.send_action("resume", receipt="AAAA") == {"refused": TEXTS["receipt_unknown"]}
    assert laptop.send_action("resume", receipt=phone.receipt)["list"] == phone.screen["list"]
    laptop.submit_step(rating=2)
    assert laptop.has_text("thanks")
    assert phone.submit_step(rating=5)["note"] == TEXTS["saved_earlier"]
    assert read_export(studies, code)["rating"].dropna().tolist() == [2] * 5


def test_withdraw_from_closed_study_needs_no_cookie(open_phone, studies, create_open_study):
    phone = open_phone(code := create_open_study())
    phone.complete_steps()
    studies.close_study(code)
    new_device = open_phone(code)
    assert new_device.has_text("closed")
    assert "Fruit" not in json.dumps(new_device.screen)
    new_device.client.cookies.clear()
    new_device.send_action("withdraw", receipt=phone.receipt)
    assert new_device.has_text("withdrawn")
    assert count_respondents(studies, code) == 0


def test_decline_stores_nothing(open_phone, studies, create_open_study):
    phone = open_phone(code := create_open_study())
    phone.send_action("decline")
    assert phone.has_text("declined")
    assert count_respondents(studies, code) == 0
    first_step = phone.send_action("start")
    assert phone.send_action("decline") == first_step  # From a stale tab.


def test_start_after_consent_changed_displays_new_text(open_phone, studies, create_open_study):
    phone = open_phone(code := create_open_study(consent="We keep it for a year."))
    changed = studies.get_study(code).study.model_copy(update={"consent": "We keep it for ever."})
    studies.store.update_study(code, changed)
    assert phone.send_action("start")["note"] == TEXTS["consent_changed"]
    assert "for ever" in phone.screen["html"]
    assert phone.send_action("start")["list"]


def test_start_with_quota_reserved_reports_full(open_phone, create_open_study):
    code = create_open_study(quota=1)
    phone, late_phone = open_phone(code), open_phone(code)
    phone.send_action("start")
    late_phone.send_action("start")
    assert late_phone.has_text("full_for_now")
    phone.complete_steps()
    late_phone.send_action("look")
    assert late_phone.has_text("full")


def test_submit_after_study_closed_reports_not_saved(open_phone, studies, create_open_study):
    phone = open_phone(code := create_open_study())
    phone.send_action("start")
    studies.close_study(code)
    screen = phone.submit_step()
    assert phone.has_text("closed")
    assert (screen["note"], screen["saved"], screen["paused"]) == (
        TEXTS["not_saved"],
        False,
        True,
    )


def test_start_above_rate_limit_returns_429(create_client, studies, create_open_study, monkeypatch):
    monkeypatch.setattr(limits, "MAX_STARTS_PER_MINUTE", 3)
    code = create_open_study()
    phones = [
        SurveyClient(create_client(address=address), code) for address in ["first"] * 5 + ["second"]
    ]
    statuses = [phone.post_action("start").status_code for phone in phones]
    assert statuses == [200, 200, 200, 429, 429, 200]
    assert count_respondents(studies, code) == 4


def test_page_sets_cookie_unless_request_has_valid_one(client):
    response = client.get("/?study=any")
    token, *attributes = response.headers["set-cookie"].split("; ")
    assert re.fullmatch(r"nantonac-respondent=[\w-]{32,}", token)
    assert set(attributes) == {"HttpOnly", "Max-Age=31536000", "Path=/", "SameSite=lax"}
    assert response.headers["cache-control"] == "no-store"
    assert "set-cookie" not in client.get("/?study=any").headers
    assert "set-cookie" in client.get("/?study=any", headers={"cookie": token[:30]}).headers


def test_open_from_https_origin_makes_cookie_secure(client):
    token = client.get("/?study=any").cookies[respondent.COOKIE]
    headers = {"origin": "https://localhost"}
    response = client.post("/?study=any", json={"action": "open"}, headers=headers)
    assert {f"{respondent.COOKIE}={token}", "Secure"} <= {
        *response.headers["set-cookie"].split("; ")
    }


def test_actions_without_cookie_store_nothing(open_phone, studies, create_open_study):
    phone = open_phone(code := create_open_study())
    phone.client.cookies.clear()
    phone.send_action("start")
    assert phone.has_text("needs_cookies")
    assert phone.send_action("submit", answer=[]) == {"refused": TEXTS["needs_cookies"]}
    assert count_respondents(studies, code) == 0


@pytest.mark.parametrize(
    ("body", "headers"),
    [
        pytest.param(b"", {}, id="empty"),
        pytest.param(b"\xff{", {}, id="not_json"),
        pytest.param(b"[]", {}, id="not_object"),
        pytest.param(b"[" * 190_000, {}, id="deeply_nested"),
        pytest.param(b'{"action": "delete"}', {}, id="unknown_action"),
        pytest.param(b'{"action": "start", "moves": "many"}', {}, id="wrong_type"),
        pytest.param(b'{"action": "start"}'.ljust(200_001), {}, id="oversized"),
        pytest.param(b'{"action": "start"}', {"origin": "http://other.test"}, id="cross_origin"),
    ],
)
def test_action_invalid_request_returns_400(client, studies, create_open_study, body, headers):
    url = f"/?study={(code := create_open_study())}"
    client.get(url)
    assert client.post(url, content=body, headers=headers).status_code == 400
    assert count_respondents(studies, code) == 0
    client.post(url, content=b'{"action": "start"}'.ljust(200_000))
    assert count_respondents(studies, code) == 1


@pytest.mark.parametrize("action", ["open", "start", "submit", "suggest"])
def test_action_unknown_study_reports_not_found(open_phone, create_open_study, action):
    create_open_study()
    assert TEXTS["not_found"] in open_phone("no-such-study").send_action(action)["html"]


def test_preview_without_sign_in_returns_403(client, create_open_study):
    url = f"/?study={create_open_study()}&{respondent.PREVIEW_PARAMETER}"
    for response in (client.get(url), client.post(url, json={"action": "open"})):
        assert (response.status_code, response.text) == (403, respondent.SIGN_IN_REQUIRED_MESSAGE)


def test_preview_of_draft_stores_nothing_and_restarts(organiser_client, studies, make_study):
    code = studies.store.create_study(make_study())
    phone = SurveyClient(organiser_client, code, **{respondent.PREVIEW_PARAMETER: "1"})
    phone.complete_steps()
    assert phone.has_text("preview")
    assert phone.has_text("preview_done")
    assert not phone.has_text("thanks")
    assert phone.screen["drafts"] is None
    assert respondent.COOKIE not in organiser_client.cookies
    assert count_respondents(studies, code) == 0
    phone.send_action("open")
    assert phone.has_text("agree")


def test_submit_store_failure_returns_503_and_logs(open_phone, create_open_study, caplog):
    phone = open_phone(code := create_open_study())
    answer = [item["id"] for item in phone.send_action("start")["list"]["items"]]
    with pytest.MonkeyPatch.context() as monkeypatch:
        fail_transactions(monkeypatch, "begin_write")
        fail_transactions(monkeypatch, "begin_read")
        responses = [phone.post_action("look"), phone.post_action("submit", answer=answer)]
    assert [(response.status_code, response.json()) for response in responses] == [(503, {})] * 2
    assert caplog.messages == [
        f"Action 'submit' was not saved in study {code!r}. The disk is full."
    ]
    assert phone.send_action("submit", answer=answer)["saved"]


def test_suggest_slow_fit_returns_503_until_ready(open_phone, create_open_study, monkeypatch):
    phone = open_phone(create_open_study(recommendations=True))
    assert phone.send_action("suggest") == {"extra": ""}
    phone.complete_steps()
    fit_finished = threading.Event()
    with monkeypatch.context() as patch:
        patch.setattr(respondent, "_SUGGESTION_TIMEOUT_SECONDS", 0.01)
        patch.setattr(serializers, "compute_suggestions", lambda *_: fit_finished.wait(30) and None)
        assert phone.post_action("suggest").status_code == 503
        fit_finished.set()
    assert TEXTS["recommendations_later"] in phone.send_action("suggest")["extra"]


def test_room_status_changes_with_stage_and_matches_results(open_phone, studies):
    code = rooms.start_room(studies, build_film_study())
    phone = open_phone(code)
    status_url = phone.send_action("start")["follow"]
    assert 'id="nickname"' in phone.screen["html"]
    assert phone.client.get(status_url).text == "open join 0 -"
    assert phone.send_action("suggest") == {"extra": ""}
    rooms.advance_stage(studies, code, "reveal")
    phone.complete_steps()
    wait_until(lambda: phone.client.get(status_url).text == "open reveal 0 1")
    results = phone.send_action("suggest")["extra"]
    assert 'data-pulse="open reveal 0 1"' in results
    assert "Twins appear once 5 students have finished" in results


def test_room_status_unknown_room_or_store_failure(client, studies, monkeypatch):
    code = rooms.start_room(studies)
    assert client.get("/room-pulse?code=unknown").text == "gone"
    fail_transactions(monkeypatch, "begin_read")
    assert client.get(f"/room-pulse?code={code}").status_code == 503


def test_start_by_organiser_counts_except_in_room(organiser_client, studies, create_open_study):
    code = rooms.start_room(studies)
    assert (
        student.TEACHER_MESSAGE in SurveyClient(organiser_client, code).send_action("start")["html"]
    )
    assert count_respondents(studies, code) == 0
    assert SurveyClient(organiser_client, create_open_study()).send_action("start")["list"]
