"""The respondent's page in Chromium. tests/web/test_respondent_routes.py covers the server side."""

import pytest
from playwright.sync_api import expect

from nantonac.survey.definition.texts import TEXTS
from nantonac.survey.storage.schema import responses
from tests.browser.conftest import OTHER_NAME
from tests.browser.drivers import ROW_SELECTOR, get_button, read_item_names
from tests.browser.survey_drivers import (
    COMMENT,
    HOSTILE_TEXT,
    RATE,
    SORT,
    HostedStudy,
    accept_consent,
    complete_study,
    expect_step,
    rate_items,
    read_local_storage,
    sort_items,
    submit_step,
)


def expect_text(page, text_id):
    expect(page.get_by_text(TEXTS[text_id], exact=True)).to_be_visible()


def enter_receipt(page, receipt):
    page.get_by_text("I have a receipt code").click()
    page.get_by_label("Your receipt code").fill(receipt)


def test_completion_screen_after_503_retries_suggestions(shared_server, open_page):
    study = HostedStudy(shared_server, panel={"completion_code": "C0DE"}, recommendations=True)
    study.simulate_responses(6, PROLIFIC_PID="other")
    url = study.url.replace("localhost", OTHER_NAME) + "&PROLIFIC_PID=p1&STUDY_ID=s1"
    page = open_page(url)
    failed_requests = []

    def fail_first_suggest(route):
        if "suggest" in (route.request.post_data or "") and not failed_requests:
            failed_requests.append(route.request)
            route.fulfill(status=503, json={})
        else:
            route.continue_()

    page.route("**/*", fail_first_suggest)
    complete_study(page)
    expect_text(page, "comparison")
    assert failed_requests
    assert page.url == url
    assert not read_local_storage(page)


def test_receipt_form_resumes_on_enter_and_withdraws_after_confirmation(shared_server, open_page):
    study = HostedStudy(shared_server)
    phone, laptop = open_page(study.url, phone=True), open_page(study.url)
    accept_consent(phone)
    phone.get_by_text("Your receipt code").click()
    receipt = phone.locator("#receipt").inner_text()

    enter_receipt(laptop, "AAAA-AAAA-AAAA-AAAA")
    get_button(laptop, "Go on where I stopped").click()
    expect_text(laptop, "receipt_unknown")
    laptop.get_by_label("Your receipt code").fill(receipt.lower())
    laptop.keyboard.press("Enter")
    expect_step(laptop, 1)

    study.set_state("closed")
    new_device = open_page(study.url)
    enter_receipt(new_device, receipt)
    get_button(new_device, "Withdraw my answers").click()
    assert len(study.read_responses().respondents) == 1
    get_button(new_device, "Yes, delete them").click()
    expect_text(new_device, "withdrawn")
    assert study.read_responses().respondents.empty


def test_kiosk_next_person_clears_draft_and_ignores_stale_tab(shared_server, open_page):
    study = HostedStudy(shared_server, kiosk=True, steps=[SORT, COMMENT])
    page = open_page(study.url)
    accept_consent(page)
    sort_items(page)
    submit_step(page)
    page.get_by_role("textbox").fill("My private remark")
    receipt = page.locator("#receipt").text_content()
    assert "My private remark" in str(read_local_storage(page))
    stale_tab = page.context.new_page()
    stale_tab.goto(study.url)
    expect_step(stale_tab, 2)

    for _ in ("ask", "confirm"):
        get_button(page, "clear for the next person").click()
    expect(get_button(page, "I agree")).to_be_visible()
    assert not read_local_storage(page)
    accept_consent(page)
    assert receipt not in page.content()
    sort_items(page)
    submit_step(page)
    expect(page.get_by_role("textbox")).to_have_value("")

    # The first respondent's tab must not submit the second respondent's comment.
    stale_tab.evaluate("document.querySelector('#question')?.requestSubmit()")
    expect(stale_tab.get_by_role("textbox")).to_have_value("")
    assert study.read_responses().respondents["steps_done"].tolist() == [1, 1]


def test_kiosk_session_expires_when_idle_but_not_while_typing(shared_server, open_page):
    study = HostedStudy(shared_server, kiosk=True, steps=[COMMENT])

    def simulate_ten_minutes():
        def backdate_activity(store):
            with store.database.begin_write() as connection:
                update = responses.update().values(seen_at=responses.c.seen_at - 600)
                connection.execute(update.where(responses.c.study == study.code))

        study.run_with_store(backdate_activity)
        with page.expect_response(study.url) as response:
            page.clock.fast_forward(16_000)
        page.wait_for_timeout(200)  # The page does not poll while a response is pending.
        return response.value.json()

    page = open_page(study.url)
    page.clock.install()
    page.reload()
    accept_consent(page)
    for text in ("A long", "A long remark"):
        page.get_by_role("textbox").fill(text)
        assert simulate_ten_minutes()["kiosk"]
    for _ in range(4):
        if not simulate_ten_minutes()["kiosk"]:
            break
    expect(get_button(page, "I agree")).to_be_visible()
    assert not read_local_storage(page)


def test_consent_buttons_send_action_and_displayed_consent_key(shared_server, open_page):
    study = HostedStudy(shared_server, consent="We keep it for a year.")
    page = open_page(study.url)
    get_button(page, "No, thanks").click()
    expect_text(page, "declined")
    page.reload()
    expect(page.get_by_text("for a year")).to_be_visible()
    changed = study.read_definition().model_copy(update={"consent": "We keep it for ever."})
    study.run_with_store(lambda store: store.update_study(study.code, changed))
    get_button(page, "I agree").click()
    expect_text(page, "consent_changed")
    accept_consent(page)


def test_draft_while_study_is_closed_is_retained(shared_server, open_page):
    study = HostedStudy(shared_server, steps=[SORT], quota=1)
    page = open_page(study.url)
    accept_consent(page)
    late_page = open_page(study.url)
    expect_text(late_page, "full_for_now")
    order = sort_items(page)
    study.set_state("closed")
    submit_step(page)
    expect_text(page, "not_saved")
    study.set_state("open")
    page.reload()
    assert read_item_names(page) == order
    submit_step(page)
    expect_text(page, "thanks")
    get_button(late_page, "Try again").click()
    expect_text(late_page, "full")


def test_study_texts_with_markup_replace_all_defaults_and_are_escaped(shared_server, open_page):
    choice = {
        "id": "c",
        "kind": "choice",
        "prompt": HOSTILE_TEXT,
        "options": [HOSTILE_TEXT, 'a" b'],
    }
    study = HostedStudy(
        shared_server,
        title=HOSTILE_TEXT,
        consent=HOSTILE_TEXT,
        items=[
            {"name": f"{HOSTILE_TEXT} {index}", "description": HOSTILE_TEXT} for index in range(3)
        ],
        steps=[
            SORT | {"prompt": HOSTILE_TEXT, "top": HOSTILE_TEXT, "bottom": HOSTILE_TEXT},
            RATE
            | {
                "prompt": HOSTILE_TEXT,
                "labels": [HOSTILE_TEXT, HOSTILE_TEXT],
                "skip": HOSTILE_TEXT,
            },
            choice,
        ],
        texts=dict.fromkeys(TEXTS, HOSTILE_TEXT),
    )
    page = open_page(study.url)

    def assert_only_study_text(selector):
        expect(page.locator(selector).first).to_be_visible()
        expect(page.locator("img, a")).to_have_count(0)
        text = page.evaluate("document.querySelector('main').textContent")
        other_text = text.replace(HOSTILE_TEXT, "").replace('a" b', "")
        assert HOSTILE_TEXT in text
        assert not any(character.islower() for character in other_text), other_text

    assert_only_study_text(".actions")
    page.locator(".primary").click()
    assert_only_study_text(".handle")
    sort_items(page)
    submit_step(page)
    assert_only_study_text(".scale")
    rate_items(page, points=3)
    submit_step(page)
    assert_only_study_text(".options")
    page.get_by_label('a" b').check()
    submit_step(page)
    assert_only_study_text(".checkmark")
    assert study.read_export("respondents").isin(['a" b']).any(axis=None)
    assert sorted(study.read_export().query("question == 'liking'")["rating"].dropna()) == [1, 2]


@pytest.mark.parametrize(
    ("language", "labels", "layout"),
    [
        ("ar", ["أبداً", "نادراً", "أحياناً", "غالباً", "دائماً"], "right_to_left"),
        ("de", [f"{index} Donaudampfschifffahrt" for index in range(5)], "vertical"),
    ],
)
def test_scale_with_long_labels_fits_small_phone(
    shared_server, open_page, language, labels, layout
):
    grid = {"id": "often", "kind": "grid", "prompt": "?", "labels": labels}
    study = HostedStudy(shared_server, language=language, translated=False, steps=[grid])
    page = open_page(study.url, phone=True, viewport={"width": 360, "height": 640})
    accept_consent(page)
    boxes = [
        label.bounding_box() for label in page.locator(ROW_SELECTOR).first.locator("label").all()
    ]
    assert all(0 <= box["x"] <= 360 - box["width"] and box["height"] >= 36 for box in boxes)
    offsets = [-box["x"] if layout == "right_to_left" else box["y"] for box in boxes]
    assert offsets == sorted(set(offsets))


def test_sort_keyboard_keys_match_instructions(shared_server, open_page):
    page = open_page(HostedStudy(shared_server).url)
    accept_consent(page)
    initial_order = read_item_names(page)
    for key in ("Tab", "Space", "ArrowDown", "ArrowDown", "Escape"):
        page.keyboard.press(key)
    assert read_item_names(page) == initial_order
    for key in ("Space", "ArrowDown", "Space", "Escape"):
        page.keyboard.press(key)
    assert read_item_names(page) == [initial_order[1], initial_order[0], *initial_order[2:]]
    expect(page.get_by_text(f"Dropped {initial_order[0]} at position 2 of 4.")).to_be_attached()
