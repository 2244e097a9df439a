import re

import pandas as pd
from playwright.sync_api import expect

from nantonac.methods.registry import METHODS
from tests.browser.drivers import get_button, open_menu_page

CHART_SELECTOR = "[data-testid=stVegaLiteChart]"


def download_file(page, label):
    with page.expect_download() as download:
        get_button(page, label).click()
    return download.value.path()


def test_experiments_run_on_panel_replaces_shipped_curves_and_warns(server, open_page):
    page = open_page(f"{server.url}/experiments")
    expect(page.get_by_text("measured on the real SUSHI survey")).to_be_visible()
    expect(page.locator(CHART_SELECTOR)).to_have_count(4)
    page.get_by_text("ρ on all test items", exact=True).click()
    expect(page.get_by_text("Hollow diamonds")).to_be_visible()
    assert "Kamishima 2003, Table 1" in download_file(page, "Download this chart").read_text(
        "utf-8"
    )

    page.get_by_text("Run your own experiment").click()
    # A click during the expander's animation can miss its target.
    page.wait_for_function("""() => {
        const expander = document.querySelector("details[open]");
        return expander && !expander.getAnimations().length
            && expander.scrollHeight <= expander.offsetHeight;
    }""")
    for size in ("2", "3", "7", "500", "1025"):
        page.get_by_test_id("stForm").get_by_text(size, exact=True).click()
    get_button(page, "Run").click()
    expect(page.get_by_text("By item-set size, with 300 people")).to_be_visible(timeout=90_000)
    expect(page.get_by_text("is no evidence").last).to_be_visible()
    table = pd.read_csv(download_file(page, "Download the table"))
    assert (set(table["items"]), set(table["users"]), set(table["source"])) == (
        {5, 10},
        {300},
        {"simulated"},
    )
    assert table[["k", "repeats", "seed"]].drop_duplicates().to_numpy().tolist() == [[2, 1, 0]]


def test_experiments_run_survives_page_change_reload_and_link(server, open_page):
    link = "/experiments?methods=rcr+rcr-dv&items=3+5&users=100&seed=7&metric=rho"
    page = open_page(server.url + link)

    def expect_same_chart(page):
        chart = page.locator(CHART_SELECTOR).first
        expect(chart).to_contain_text("100 people, 1 sample, seed 7, k = 2", timeout=120_000)
        expect(chart.locator(".role-axis-title").last).to_have_text("ρ on all test items")
        expect(chart.locator(".role-legend-label")).to_have_text(
            [METHODS[method_id].name for method_id in ("rcr", "popular", "rcr-dv")]
        )

    expect_same_chart(page)
    open_menu_page(page, "Papers")
    expect(page.get_by_text("The main claim")).to_be_visible()
    open_menu_page(page, "Experiments")
    expect_same_chart(page)
    expect(page).to_have_url(re.compile("seed=7"))
    page.reload()
    expect_same_chart(page)
    get_button(page, "Back to the stored curves").click()
    expect(page.get_by_text("measured on the real SUSHI survey")).to_be_visible()
    expect(page).not_to_have_url(re.compile("seed"))


def test_experiments_long_run_shows_progress_until_cancelled(server, open_page):
    page = open_page(f"{server.url}/experiments")
    page.get_by_text("Run your own experiment").click()
    page.get_by_test_id("stForm").get_by_text("5000", exact=True).click()
    page.get_by_label("Samples", exact=True).fill("5")
    get_button(page, "Run").click()
    expect(page.get_by_text("Running…")).to_be_visible()
    get_button(page, "Cancel").click()
    expect(page.get_by_text("Running…")).to_have_count(0)


def test_accuracy_chart_changed_in_place_updates_axes_and_legend(server, open_page):
    page = open_page(f"{server.url}/experiments")
    chart = page.locator(CHART_SELECTOR).first
    legend_entries = chart.locator(".role-legend-label")
    expect(legend_entries.get_by_text(METHODS["cls"].name, exact=True)).to_be_visible()
    expected_entries = [
        entry for entry in legend_entries.all_text_contents() if entry != METHODS["cls"].name
    ]
    page.get_by_role("button", name=f"Remove {METHODS['cls'].name}").click()
    expect(legend_entries).to_have_text(expected_entries)

    previous_ticks = chart.locator(".role-axis-label").all_text_contents()
    page.get_by_text("ρ on all test items", exact=True).click()
    expect(chart.locator(".role-axis-title").last).to_have_text("ρ on all test items")
    expect(chart.locator(".role-axis-label")).not_to_have_text(previous_ticks)
