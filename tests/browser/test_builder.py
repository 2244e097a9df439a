"""A study is built in the browser, without a table or a study file."""

import io
import sqlite3
import unicodedata
from contextlib import closing

from PIL import Image
from playwright.sync_api import expect

from nantonac.survey.storage.store import StudyStore
from tests.browser.drivers import get_button
from tests.browser.survey_drivers import (
    HostedStudy,
    open_section,
    open_signed_in_page,
    open_tab,
    select_step,
)

NAMES = ["Crème", *(f"Cake {number}" for number in range(2, 13))]


def make_picture(name, colour="teal"):
    content = io.BytesIO()
    Image.new("RGB", (300, 200), colour).save(content, "JPEG")
    return {"name": name, "mimeType": "image/jpeg", "buffer": content.getvalue()}


def test_builder_from_nothing_to_open_study_loses_nothing(shared_server, open_page):
    page = open_signed_in_page(open_page, shared_server, f"{shared_server.url}/study-new")
    page.get_by_label("Title", exact=True).fill("Cakes")
    page.get_by_label("Items, one on each line").fill("\n".join(NAMES))
    with page.expect_response("**/upload_file/**"):
        decomposed_name = unicodedata.normalize("NFD", "crème.JPG")
        page.locator("input[type=file]").set_input_files(make_picture(decomposed_name))
    get_button(page, "Create the study").click()
    expect(page.get_by_text("Nobody can answer yet")).to_be_visible()
    code = page.url.rpartition("code=")[2]
    open_section(page, "Settings")
    expect(page.get_by_text("gets 10 of the 12 items")).to_be_visible()
    preview = page.frame_locator("iframe")
    expect(preview.get_by_text("I agree, start")).to_be_visible()

    get_button(page, "Add a step: Single choice").click()
    expect(preview.locator("h1")).to_have_text("Which applies to you?")
    question = page.get_by_role("textbox", name="Question")
    question.fill("Where do you live? </script>")
    expect(preview.locator("h1")).to_have_text("Where do you live? </script>")
    expect(question).to_be_focused()
    page.get_by_label("Options, one on each line").fill("North")
    error = "Step 3, “Options, one on each line”: expected at least two"
    expect(page.get_by_role("tabpanel").get_by_text(error)).to_be_in_viewport()
    page.get_by_label("Options, one on each line").fill("North\nSouth")
    expect(preview.get_by_text("South")).to_be_visible()
    get_button(page, "Move up").click()
    expect(page.get_by_text("2. Single choice")).to_be_visible()
    get_button(page, "Duplicate the step").click()
    expect(page.get_by_text("3. Single choice")).to_be_visible()
    get_button(page, "Remove the step").click()
    expect(page.get_by_text("3. Rate items")).to_be_visible()
    select_step(page, "2. Single choice")
    get_button(page, "Remove the step").click()
    expect(page.get_by_text("2. Rate items")).to_be_visible()
    get_button(page, "Undo the removal").click()
    expect(page.get_by_text("3. Rate items")).to_be_visible()
    get_button(page, "Add a step: Free text").click()
    expect(preview.locator("textarea")).to_be_visible()
    question.fill("Typed before a change of step")
    select_step(page, "1. Sort items")

    open_tab(page, "Items")
    pictures = page.locator(".item-picture img")
    expect(pictures).to_have_count(1)
    page.locator(".st-key-pictures input[type=file]").first.set_input_files(make_picture("a.jpg"))
    expect(pictures).to_have_count(2)
    page.reload()
    expect(pictures).to_have_count(2)
    expect(page.locator(".stApp")).to_have_attribute("data-test-script-state", "notRunning")
    files = [make_picture(f"cake_{number}.jpg", "tan") for number in range(3, 13)]
    page.locator("input[type=file][multiple]").set_input_files(files)
    expect(pictures).to_have_count(12)
    expect(page.locator(".stApp")).to_have_attribute("data-test-script-state", "notRunning")
    page.get_by_label("Draw this many").fill("13")
    error = "“Draw this many for each respondent”: expected at most 12, got 13"
    expect(page.get_by_role("tabpanel").get_by_text(error)).to_be_visible()
    page.get_by_label("Draw this many").fill("6")

    open_tab(page, "Language")
    page.get_by_role("combobox", name="Language").click()
    page.get_by_role("option", name="Deutsch").click()
    expect(page.get_by_placeholder("Ich stimme zu")).to_be_attached()
    page.get_by_text("Before the first step").click()
    page.get_by_label("I agree, start").fill("Los geht's")
    open_section(page, "Run")
    get_button(page, "Open the study").click()
    expect(page.get_by_text("The study is taking answers")).to_be_visible()

    store = StudyStore(shared_server.data_directory / "studies.sqlite")
    with closing(store.database):
        study = store.get_study(code).study
    assert [item.name for item in study.items if item.picture] == NAMES
    assert [step.prompt for step in study.steps][1:] == [
        "Where do you live? </script>",
        "Wie gern mögen Sie jeden dieser Einträge?",
        "Typed before a change of step",
    ]
    assert (study.steps[1].options, study.sets["shown"].draw) == (("North", "South"), 6)

    phone = open_page(f"{shared_server.url}/?study={code}", phone=True)
    get_button(phone, "Los geht's").click()
    get_button(phone, "vergrößern").tap()
    assert phone.get_by_role("dialog").locator("img").bounding_box()["width"] > 300
    get_button(phone, "Schließen").tap()
    expect(phone.get_by_role("dialog")).to_have_count(0)


def test_duplicate_and_backup_buttons_copy_study(shared_server, open_page):
    study = HostedStudy(shared_server, quota=9)
    study.simulate_responses(1)
    page = open_signed_in_page(open_page, shared_server, study.page_url, phone=True)
    get_button(page, "Duplicate the study").click()
    expect(page.get_by_text("This is the copy")).to_be_in_viewport()
    expect(page.get_by_text("0 started · 0 of 9 finished")).to_be_visible()

    page.goto(f"{shared_server.url}/organiser")
    with page.expect_download() as download:
        page.get_by_role("link", name="Download a backup").click()
    with closing(sqlite3.connect(download.value.path())) as backup:
        query = "SELECT count(*) FROM responses WHERE study = ?"
        assert backup.execute(query, [study.code]).fetchone() == (1,)
    assert open_page(shared_server.url).request.get(download.value.url).status == 403
