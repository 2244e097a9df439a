"""Edits under Settings and on the New study page are never lost."""

from playwright.sync_api import expect

from nantonac.survey.storage import drafts
from tests.browser.drivers import get_button, open_menu_page
from tests.browser.survey_drivers import (
    SORT,
    HostedStudy,
    open_section,
    open_signed_in_page,
    open_tab,
)


def open_settings(page):
    open_section(page, "Settings")
    expect(page.locator(".st-key-draft-status .notice").first).to_be_visible()


def upload_file(page, name, content):
    file = {"name": name, "mimeType": "text/plain", "buffer": content}
    with page.expect_response("**/upload_file/**"):
        page.locator("input[type=file][multiple]").set_input_files(file)


def test_settings_draft_study_saves_edits_on_section_and_page_change(shared_server, open_page):
    study = HostedStudy(shared_server, state="draft")
    page = open_signed_in_page(open_page, shared_server, study.page_url)
    open_settings(page)
    page.get_by_label("Consent text").fill("Typed before a change of section")
    open_section(page, "Run")
    expect(get_button(page, "Open the study")).to_be_visible()
    assert study.read_definition().consent == "Typed before a change of section"

    open_settings(page)
    page.get_by_label("Title", exact=True).fill("Typed before a change of page")
    open_menu_page(page, "Organiser")
    page.locator(f"[data-action='{study.code}']").click()
    open_settings(page)
    expect(page.get_by_label("Title", exact=True)).to_have_value("Typed before a change of page")

    open_tab(page, "Running")
    page.get_by_label("Stop when this many have finished").fill("40")
    open_tab(page, "Questions")
    get_button(page, "Add a step: Sort items").click()
    expect(page.get_by_text("3. Sort items")).to_be_visible()
    open_section(page, "Run")
    get_button(page, "Open the study").click()
    expect(page.get_by_text("The study is taking answers")).to_be_visible()
    definition = study.read_definition()
    assert (list(definition.expanded_steps), definition.quota) == (["order", "liking", "sort1"], 40)


def test_settings_item_cell_and_typed_text_are_saved_while_focused(shared_server, open_page):
    study = HostedStudy(shared_server, state="draft", quota=7)
    page = open_signed_in_page(open_page, shared_server, study.page_url)
    # A slow browser mounts widgets late, and must still send back their stored values.
    devtools = page.context.new_cdp_session(page)
    devtools.send("Emulation.setCPUThrottlingRate", {"rate": 6})
    open_settings(page)
    title = page.get_by_label("Title", exact=True)
    title.clear()
    title.press_sequentially("A b c", delay=350)
    expect(page.get_by_text("A b c", exact=True)).to_be_visible()
    expect(title).to_be_focused()
    assert study.read_definition().quota == 7
    devtools.send("Emulation.setCPUThrottlingRate", {"rate": 1})

    open_tab(page, "Items")
    page.locator(".dvn-scroller").dblclick(position={"x": 100, "y": 52})
    page.locator("#portal textarea").fill("Quince")
    open_section(page, "Run")
    expect(get_button(page, "Open the study")).to_be_visible()
    assert [item.name for item in study.read_definition().items] == [
        "Quince",
        "Fig",
        "Kiwi",
        "Plum",
    ]


def test_settings_invalid_draft_survives_restart_and_blocks_opening(new_server, open_page):
    server = new_server()
    study = HostedStudy(server, state="draft")
    page = open_signed_in_page(open_page, server, study.page_url, phone=True)
    open_settings(page)
    open_tab(page, "Items")
    upload_file(page, "teas.csv", b"name,picture\nSencha,sencha.png\nChai,\n")
    expect(page.get_by_role("alert")).to_contain_text("needs the file 'sencha.png'")
    server.stop()
    server.start()
    page.reload()
    open_section(page, "Run")
    get_button(page, "Open the study").click()
    expect(page.get_by_text("was not opened")).to_be_visible()
    assert study.run_with_store(lambda store: store.get_study(study.code).state) == "draft"

    open_settings(page)
    open_tab(page, "Items")
    expect(page.get_by_text("not in use yet: teas.csv")).to_be_visible()
    get_button(page, "Remove the uploaded files").click()
    expect(page.get_by_text("saved and in effect")).to_be_visible()
    page.get_by_label("Title", exact=True).fill("")
    expect(page.get_by_role("alert")).to_contain_text(["“Title”: it is empty"] * 2)
    expect(page.get_by_role("alert").first).to_be_in_viewport()
    expect(page.get_by_label("Title", exact=True)).to_be_focused()


def test_settings_open_study_keeps_edits_pending_through_concurrent_changes(
    shared_server, open_page
):
    study = HostedStudy(shared_server, steps=[SORT])
    original = study.read_definition()
    page = open_signed_in_page(open_page, shared_server, study.page_url)
    open_settings(page)
    open_tab(page, "Running")
    page.get_by_label("Stop when this many have finished").fill("40")
    expect(page.get_by_text("Changes to “Quota” are pending")).to_be_visible()
    open_tab(page, "Questions")
    page.get_by_label("Consent text").fill("Half typ")
    expect(page.get_by_text("Changes to “Consent text”, “Quota” are pending")).to_be_visible()
    page.reload()
    expect(page.get_by_text("Changes to “Consent text”, “Quota” are pending")).to_be_visible()
    assert study.read_definition().to_dict() == original.to_dict()

    open_settings(page)
    expect(page.get_by_label("Consent text")).to_have_value("Half typ")
    study.run_with_store(
        lambda store: store.update_study(study.code, original.model_copy(update={"kiosk": True}))
    )
    study.simulate_responses(1)
    page.get_by_label("Title", exact=True).fill("Renamed")
    expect(page.get_by_role("alert")).to_contain_text("before your changes to “Consent text”")
    expect(page.get_by_label("Consent text")).to_be_disabled()
    get_button(page, "Apply the changes").click()
    expect(page.get_by_text("are pending")).to_have_count(0)
    expected = original.to_dict() | {"title": "Renamed", "quota": 40, "kiosk": True}
    assert study.read_definition().to_dict() == expected
    assert study.run_with_store(
        lambda store: drafts.load_draft(store, study.code)
    ).blocked_fields == ["consent"]

    get_button(page, "Copy to a new study").click()
    expect(page.get_by_text("0 started")).to_be_visible()
    open_settings(page)
    expect(page.get_by_text("saved and in effect")).to_be_visible()
    assert study.code not in page.url
    expect(page.get_by_role("textbox", name="Consent text")).to_have_value("Half typ")


def test_new_study_form_keeps_input_until_study_is_created(shared_server, open_page):
    page = open_signed_in_page(open_page, shared_server, f"{shared_server.url}/study-new")
    title, lines = (
        page.get_by_label("Title", exact=True),
        page.get_by_label("Items, one on each line"),
    )
    upload_file(page, "teas.csv", b"name\nSencha\nChai\n")
    title.fill("Desserts")
    lines.fill("Mochi\nFlan")
    open_section(page, "A preset")
    expect(page.get_by_text("Sushi, in a minute")).to_be_visible()
    open_section(page, "My own items")
    expect(page.get_by_text("Uploaded earlier: teas.csv")).to_be_visible()
    get_button(page, "Create the study").click()
    expect(page.get_by_role("alert")).to_contain_text("Either write the items or upload")
    expect(lines).to_have_value("Mochi\nFlan")
    get_button(page, "Remove these files").click()
    expect(page.get_by_text("Uploaded earlier")).to_have_count(0)

    page.reload()
    expect(title).to_have_value("Desserts")
    expect(lines).to_have_value("Mochi\nFlan")
    get_button(page, "Create the study").click()
    expect(page.get_by_text("Nobody can answer yet")).to_be_visible()
    page.wait_for_function("localStorage.getItem('nantonac:new-study') === ''")
    page.get_by_role("link", name="All studies").click()
    get_button(page, "New study").click()
    expect(lines).to_have_value("")
