"""axe-core on this project's own components, on every page, in both themes."""

import pytest
from playwright.sync_api import expect

from nantonac.core.paths import BUNDLE_DIRECTORY
from nantonac.demo.state import DemoState
from tests.browser.drivers import (
    get_button,
    is_within_viewport_width,
    load_demo_state,
    wait_for_columns,
)
from tests.browser.survey_drivers import HostedStudy, open_signed_in_page

# Components' hosts, and the HTML of `st.html`.
OWN_ELEMENTS = "[data-testid^=stBidiComponent], [data-testid=stHtml]"
PAGE_NAMES = sorted(path.stem for path in (BUNDLE_DIRECTORY / "pages").glob("*.py"))


@pytest.fixture
def check_page(check_accessibility):
    def check_both_themes(page):
        expect(page.locator(".stApp[data-test-script-state=notRunning]")).to_be_attached(
            timeout=120_000
        )
        expect(page.locator(".st-key-app-shell select")).to_be_attached()
        expect(page.locator("[data-testid=stSkeleton]")).to_have_count(0)  # Code still loading.
        for scheme in ("dark", "light"):
            page.emulate_media(color_scheme=scheme)
            expect(page.locator(".stApp")).to_have_css("color-scheme", scheme)
            check_accessibility(page, OWN_ELEMENTS)
        assert is_within_viewport_width(page), page.url

    return check_both_themes


def test_every_page_at_360_px_has_no_serious_violation(shared_server, open_page, panel, check_page):
    state = DemoState.start(panel)
    state.accept_order("plate", state.offered["plate"])
    state.accept_ratings(panel, {item: 1 + i % 5 for i, item in enumerate(state.order)})
    state.offer_items(panel, "extra", state.list_candidates(panel)[:5])
    state.accept_order("extra", state.offered["extra"])
    state.offer_quiz(panel)
    state.accept_order("quiz", state.offered["quiz"])
    state.swap_item(panel, "plate", state.order[0])
    study = HostedStudy(shared_server)
    study.simulate_responses(6)
    page = open_signed_in_page(open_page, shared_server, f"{shared_server.url}/organiser")
    page.set_viewport_size({"width": 360, "height": 740})
    load_demo_state(page, panel, state, shared_server.url)
    ready_selectors = {
        "try_it": ".undo",
        "results": ".steps",
        "quiz": ".guesses",
        "sort_more": ".handle",
        "taste_map": ".nearest-cluster",
    }
    for name in PAGE_NAMES:
        path = "" if name == "try_it" else name.replace("_", "-")
        page.goto(f"{shared_server.url}/{path}?code={study.code}")
        page.locator(ready_selectors.get(name, "h1, .notice")).first.wait_for(timeout=120_000)
        if name == "results":
            wait_for_columns(page)
            page.locator(".axes").scroll_into_view_if_needed()
            page.locator(".node").first.wait_for()
        check_page(page)
        if name == "results":
            page.locator("[data-method=hcr] .pick").first.click()
            page.locator(".evidence").first.wait_for()
            check_page(page)
    page.goto(shared_server.url)
    page.get_by_text("Rate them").click()
    page.locator(".scale").first.wait_for()
    get_button(page, "Show my recommendations").click()
    check_page(page)
