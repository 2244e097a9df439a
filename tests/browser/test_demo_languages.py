import re

from playwright.sync_api import expect

from tests.browser.drivers import Mouse, get_button, read_item_names, wait_for_columns
from tests.browser.pseudo_locale import PSEUDO_LANGUAGE, find_untranslated_texts, pseudo_translate

# The labels of Streamlit's own controls for screen readers, and its icons' ligatures.
STREAMLIT_TEXTS = [
    "^(Navigate to home page|Skip to main content)$",
    "^(App pages|Close|Dismiss|Logo|Stop|Running...)$",
    r"^\w+(_\w+)+$",
]


def test_demo_in_pseudo_locale_has_no_untranslated_text(pseudo_locale_server, open_page, panel):
    page = open_page(f"{pseudo_locale_server.url}/results", locale=PSEUDO_LANGUAGE)
    aliases = sorted((re.escape(item.aliases[0]) for item in panel.items), key=len, reverse=True)
    allowed = [*STREAMLIT_TEXTS, "^English$", "^[RH]CR$", "^CLS$", *aliases]

    def expect_translated(text):
        expect(page.get_by_text(pseudo_translate(text)).first).to_be_visible(timeout=120_000)
        expect(page.locator(".stApp")).to_have_attribute("data-test-script-state", "notRunning")
        assert find_untranslated_texts(page, allowed) == []

    def click_text(text):
        page.get_by_text(pseudo_translate(text)).first.click()

    def submit_order(label):
        read_item_names(page)
        expect_translated(label)
        Mouse(page).move(1, 0)
        click_text(label)

    expect_translated("There is nothing here yet")
    expect(page.locator("html")).to_have_attribute("lang", PSEUDO_LANGUAGE)
    get_button(page, pseudo_translate("Try it")).click()
    click_text("Haven't tried it")
    expect_translated("This replaces")
    submit_order("Show my recommendations")
    expect_translated("Go further")
    wait_for_columns(page)
    for method_id in ("taste-orders", "hcr", "popular"):
        page.locator(f"[data-method={method_id}] .pick").first.click()
        expect(page.locator(".title")).to_be_visible()
        expect_translated("Why this pick?")
        page.keyboard.press("Escape")
        expect(page.get_by_role("dialog")).to_have_count(0)
    click_text("As you answer more")
    expect_translated("Only your answers on")
    click_text("More methods")
    expect_translated("Minor variants")

    click_text("Rate the same ten")
    expect(page.locator(".scale")).to_have_count(10)
    click_text("Show my recommendations")
    expect_translated("still to rate")
    for row in range(10):
        Mouse(page).rate(row, 3)
    click_text("Show my recommendations")
    expect_translated("yours are all equal")
    click_text("Sort five more")
    submit_order("Update my recommendations")
    expect_translated("What your last five moved")
    click_text("Which method knew you best?")
    submit_order("Score the methods")
    expect_translated("Take the quiz again")
    click_text("Taste map")
    expect_translated("Number of groups")


def test_language_switch_overrides_browser_and_survives_reload(server, open_page):
    page = open_page(server.url, locale="ja-JP")
    expect(get_button(page, "おすすめを見る")).to_be_visible()
    page.get_by_label("言語").select_option("de")
    expect(get_button(page, "Meine Empfehlungen zeigen")).to_be_visible()
    assert "Lachs" in read_item_names(page)
    page.reload()
    expect(page.locator("html")).to_have_attribute("lang", "de")
    get_button(page, "Für Forschende").click()
    page.get_by_role("menuitem", name="Daten").click()
    expect(page.get_by_role("heading", name="Data", exact=True)).to_be_visible()
    expect(page.locator("html")).to_have_attribute("lang", "en")
