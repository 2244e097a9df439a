from playwright.sync_api import expect

from nantonac.survey.definition.parsing import parse_study
from tests.browser.drivers import get_button
from tests.browser.pseudo_locale import PSEUDO_LANGUAGE, find_untranslated_texts, pseudo_translate
from tests.browser.survey_drivers import HostedStudy, rate_items, sort_items, submit_step


def test_survey_in_pseudo_locale_has_no_untranslated_text(pseudo_locale_server, open_page):
    def expect_translated(text, page):
        expect(page.get_by_text(pseudo_translate(text)).first).to_be_visible(timeout=120_000)
        # Romanized sushi names, and the format of a receipt code.
        romanized = page.locator(".aliases").all_text_contents()
        assert set(find_untranslated_texts(page, ["XXXX"])) <= set(romanized)

    def click_button(text):
        get_button(page, pseudo_translate(text)).click()

    wording = {"prompt": "1?", "top": "+", "bottom": "-"}
    steps = [
        {"id": "order", "kind": "sort", "set": "s", **wording},
        {"id": "liking", "kind": "rate", "set": "s", "prompt": "2?", "labels": [*"12345"]},
        {"id": "pet", "kind": "choice", "prompt": "3?", "options": [*"12"], "optional": True},
        {"id": "comment", "kind": "text", "prompt": "4?"},
    ]
    definition = {"title": "0", "consent": "0?", "items": "sushi", "sets": {"s": {"draw": 3}}}
    definition |= {"steps": steps, "language": PSEUDO_LANGUAGE, "recommendations": True}
    study = HostedStudy(pseudo_locale_server, parse_study(definition | {"panel": {}}))
    expect_translated("This link lacks", open_page(study.url))
    page = open_page(f"{study.url}&PROLIFIC_PID=1", phone=True)
    click_button("No, thanks")
    expect_translated("Nothing was stored", page)
    page.reload()
    expect_translated("I agree", page)
    click_button("I agree")
    expect_translated("Drag each item", page)
    sort_items(page)
    page.context.set_offline(True)
    submit_step(page)
    expect_translated("You are offline", page)
    page.context.set_offline(False)
    expect(page.locator("h1")).to_have_text("2?")
    submit_step(page)
    expect_translated("Please answer for every item", page)
    rate_items(page)
    submit_step(page)
    expect_translated("You may leave this empty", page)
    submit_step(page)
    expect(page.locator("h1")).to_have_text("4?")
    submit_step(page)
    expect_translated("Please write an answer", page)
    page.locator("textarea").fill("1")
    submit_step(page)
    expect_translated("You might also like", page)
    click_button("Withdraw my answers")
    click_button("Yes, delete them")
    expect_translated("Your answers are deleted", page)
    study.set_state("closed")
    page.reload()
    expect_translated("This survey is not taking answers", page)
    study.run_with_store(lambda store: store.delete_study(study.code))
    page.reload()
    expect_translated("There is no survey", page)
