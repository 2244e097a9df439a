"""A respondent can see and correct a mistake on a small phone."""

from playwright.sync_api import expect

from tests.browser.drivers import ROW_SELECTOR, get_button
from tests.browser.survey_drivers import (
    RATE,
    SORT,
    HostedStudy,
    accept_consent,
    expect_step,
    rate_items,
    sort_items,
    submit_step,
)

CHOICE = {"id": "pet", "kind": "choice", "prompt": "Pet?", "options": ["Cat", "Dog"]}


def test_survey_at_320_pixels_shows_errors_and_clears_optional_choice(shared_server, open_page):
    study = HostedStudy(
        shared_server,
        title="Lebensmittelgeschmackspräferenzuntersuchung",
        items=[f"Item {number}" for number in range(12)],
        steps=[SORT, RATE, CHOICE | {"optional": True}],
    )
    page = open_page(study.url, phone=True, viewport={"width": 320, "height": 568})
    accept_consent(page)
    title, progress = (page.locator("header p").nth(index).bounding_box() for index in (0, 1))
    assert title["x"] + title["width"] <= progress["x"]
    expect(page.get_by_text("I have a receipt code")).to_be_visible()
    sort_items(page)
    submit_step(page)

    expect_step(page, 2)
    submit_step(page)
    first_row = page.locator(ROW_SELECTOR).first
    expect(first_row.get_by_text("Please answer for every item")).to_be_in_viewport(ratio=1)
    expect(page.locator("#note")).to_be_empty()
    rate_items(page)
    expect(page.get_by_text("Please answer for every item")).to_have_count(0)
    submit_step(page)

    page.get_by_label("Cat").check()
    get_button(page, "Clear my choice").click()
    page.reload()
    expect_step(page, 3)
    expect(page.locator("input:checked")).to_have_count(0)
    submit_step(page)
    expect(page.get_by_text("All your answers are saved")).to_be_visible()
    assert study.read_export("wide")["pet answer"].isna().tolist() == [True]


def test_survey_failed_first_request_and_deletion_use_study_texts(shared_server, open_page):
    texts = {"unavailable": "Injoignable.", "not_found": "Introuvable.", "retry": "Réessayer"}
    study = HostedStudy(shared_server, language="fr", texts=texts)
    page = open_page("about:blank")
    page.route(
        study.url, lambda route: route.abort() if route.request.post_data else route.continue_()
    )
    page.goto(study.url)
    expect(page.get_by_role("alert")).to_have_text("Injoignable.")
    page.unroute(study.url)
    get_button(page, "Réessayer").click()
    expect(page.locator("h1")).to_have_text("Fruit")

    study.run_with_store(lambda store: store.delete_study(study.code))
    page.reload()
    expect(page.locator("h1")).to_have_text("Introuvable.")
    expect(open_page(study.url, locale="de-DE").locator("h1")).to_contain_text("keine Umfrage")
