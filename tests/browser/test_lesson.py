import pytest

from nantonac.core.text import format_number
from nantonac.lesson import models

expect = pytest.importorskip("playwright.sync_api").expect

HAS_NO_OVERFLOW_SCRIPT = """lesson => [...lesson.querySelectorAll("section, table, nav")].every(
    element => element.scrollWidth <= element.clientWidth + 1
        && element.getBoundingClientRect().right <= innerWidth)"""


def test_lesson_on_phone_all_nine_steps_respond_and_fit(server, open_page):
    page = open_page(f"{server.url}/learn", phone=True, viewport={"width": 360, "height": 740})
    result, heading = page.locator(".result b"), page.locator(".lesson h2")

    def tap_button(name, expected):
        page.get_by_role("button", name=name, exact=True).tap()
        expect(result).to_have_text(expected)
        assert page.locator(".lesson").evaluate(HAS_NO_OVERFLOW_SCRIPT)

    def open_next_step(title):
        page.get_by_role("link", name="Next:").tap()
        expect(heading).to_contain_text(title)
        expect(heading).to_be_focused()
        expect(heading).to_be_in_viewport()

    expect(result).to_have_text("1.00")
    tap_button("Generous", expected="0.71")

    open_next_step("Spearman")
    # Focus follows the item's button, so pressing Enter again moves the same item.
    page.get_by_role("button", name="Move Octopus up").focus()
    for rho in ["0.80", "0.90"]:
        page.keyboard.press("Enter")
        expect(result).to_have_text(rho)
    expect(page.get_by_role("status").filter(has_text="Your ρ")).to_contain_text("0.90")

    open_next_step("Finding neighbours")
    expect(page.locator(".result")).to_contain_text("diner D")
    tap_button("Move Egg up", expected="1.00")
    expect(page.locator(".sorter li").last).to_contain_text("Shrimp")
    open_next_step("The weighted prediction")
    tap_button("The closest", expected="0.00")
    open_next_step("Default voting")
    tap_button("None", expected="−0.10")
    open_next_step("k-o’means")
    tap_button("Round 3", expected="?")
    tap_button("Show who moves", expected="done")
    open_next_step("The factor weights")
    tap_button("Variance", expected="3.62")
    open_next_step("Why a baseline matters")
    (rcr,) = (row for row in models.compare_with_baseline(5000) if row.method.id == "rcr")
    tap_button("5,000", expected=format_number(rcr.lead, "+.3f"))
    open_next_step("The taste model")
    explanation = models.explain_taste_score(("Salmon", "Octopus", "Tuna", "Egg", "Shrimp"))
    tap_button("Move Octopus up", expected=format_number(explanation.score, "+.2f"))
    expect(page.get_by_text("simulated panel")).to_be_visible()

    page.get_by_role("link", name="Back", exact=True).tap()
    expect(heading).to_have_text("Why a baseline matters")
    page.get_by_role("link", name="Step 5:").tap()
    expect(page).to_have_url(f"{server.url}/learn?step=defaults")
    expect(heading).to_have_text("Default voting")
    page.go_back()
    expect(heading).to_have_text("Why a baseline matters")
    page.reload()
    expect(heading).to_have_text("Why a baseline matters")
    open_next_step("The taste model")
    expect(page.locator(".result")).to_contain_text("Your score")
    expect(page.locator(".sorter li").nth(1)).to_contain_text("Octopus")
