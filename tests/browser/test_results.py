"""The Results page and the taste map, for a visitor who has already sorted ten items."""

import re
from dataclasses import replace
from itertools import combinations

import numpy as np
import pytest
from playwright.sync_api import expect

import nantonac
from nantonac.demo.state import DemoState
from nantonac.methods.registry import METHODS
from tests.browser.drivers import (
    add_method,
    get_button,
    is_within_viewport_width,
    load_demo_state,
    sort_and_submit,
    wait_for_columns,
    wait_until_stored,
)
from tests.browser.test_data import upload_csv

SMALL_PHONE = {"phone": True, "viewport": {"width": 360, "height": 640}}
METHOD_IDS = ["taste-orders", "rcr", "cls", "popular"]


@pytest.fixture
def state(panel):
    state = DemoState.start(panel)
    state.accept_order("plate", sorted(state.offered["plate"]))
    return state


@pytest.fixture
def open_as_visitor(server, open_page, panel, state):
    def open_path(path, **options):
        page = open_page("about:blank", **options)
        load_demo_state(page, panel, state, server.url + path)
        return page

    return open_path


def expect_rank_chart(page, cases):
    """`cases` has the data set and the order of each step."""
    for method_id in METHOD_IDS:
        page.locator(".methods").get_by_text(METHODS[method_id].name).click()
        for step, (dataset, order) in enumerate(cases):
            expected = nantonac.recommend(dataset, order, methods=method_id, top=5)["name"].tolist()
            expect(page.locator(".size").nth(step).locator(".node")).to_have_text(expected)
            page.get_by_role("slider").fill(str(step))
            expect(page.locator(".step .grow")).to_have_text(expected)


def test_rank_chart_both_axes_match_library_on_same_subsets(open_as_visitor, panel, state):
    state.methods = METHOD_IDS
    page = open_as_visitor("/results")
    wait_for_columns(page)
    page.get_by_text("How your results vary").scroll_into_view_if_needed(timeout=120_000)
    expect(page.locator(".size > b")).to_have_text(["2", "3", "5", "7", "10"], timeout=120_000)
    expect(page.locator(".node img")).to_have_count(25)
    expect(page.locator(".summary")).to_contain_text("settle")
    subsets = [state.offered["plate"][:size] for size in (2, 3, 5, 7, 10)]
    expect_rank_chart(page, [(panel, sorted(subset)) for subset in subsets])

    get_button(page, "As more people answer").click()
    sizes = [100, 300, 1000, 3000, 5000]
    expect(page.locator(".size > b")).to_have_text([f"{n:,}" for n in sizes], timeout=180_000)

    def select_first(count):
        rows = np.arange(count)
        questions = [replace(q, answers=q.answers.select_rows(rows)) for q in panel.questions]
        return nantonac.Dataset(panel.items, panel.respondents[:count], tuple(questions), "subset")

    expect_rank_chart(page, [(select_first(size), state.order) for size in sizes])
    page.reload()
    page.get_by_text("How your results vary").scroll_into_view_if_needed(timeout=120_000)
    expect(page.locator(".step h3")).to_have_text("With 5,000 simulated people")
    page.get_by_role("link", name="same two axes").click()
    expect(page).to_have_url(re.compile("/experiments"))


def test_results_on_phone_have_methods_first_with_names_and_explanations(open_as_visitor):
    page = open_as_visitor("/results", **SMALL_PHONE)
    wait_for_columns(page)
    for column in (0, 1):
        pick = page.locator(".column").nth(column).locator(".pick").last
        expect(pick).to_be_in_viewport(timeout=120_000)
    for method_id, pattern in {
        "rcr": r"The middle of your order\s+no\. 5\.5.*rank it high.*Its expected rank",
        "hcr": r"The middle of your order\s+no\. 5\.5.*Your taste group:\s+\d+ people",
        "cls": r"Your taste group:\s+[\d,]+ people ranked it.*near the top.*Everyone else",
        "popular": r"Everyone:\s+[\d,]+ people ranked it.*near the top",
    }.items():
        page.locator(f"[data-method={method_id}] .pick").first.tap()
        expect(page.get_by_role("dialog")).to_contain_text(re.compile(pattern, re.DOTALL))
        page.keyboard.press("Escape")
        expect(page.get_by_role("dialog")).to_have_count(0)

    add_method(page, "most-rated")
    expect(get_button(page, METHODS["cosine"].name)).to_be_hidden()
    page.get_by_text("Minor variants").tap()
    expect(get_button(page, METHODS["cosine"].name)).to_be_visible()
    page.get_by_text("Allow picks that few").tap()
    wait_until_stored(page, '"include_rare":true')
    page.reload()
    expect(page.locator(".column[data-method=most-rated]")).to_be_visible()
    page.get_by_text("More methods").tap()
    expect(page.get_by_label("Allow picks that few")).to_be_checked()
    expect(page.get_by_text(re.compile(r"taste-|\b(popular|RCR|HCR|CLS|rcr|scr)\b"))).to_have_count(
        0
    )
    assert is_within_viewport_width(page)


@pytest.mark.parametrize("options", [SMALL_PHONE, {}])
def test_taste_map_has_names_and_markers_that_cover_nothing(open_as_visitor, options):
    page = open_as_visitor("/taste-map", **options)
    markers = page.locator(".map:visible .marker")
    expect(markers).to_have_text(["You", "A", "B"], timeout=120_000)
    page.get_by_role("radio", name="3", exact=True).click()
    wait_until_stored(page, '"cluster_count":3')
    page.reload()
    expect(markers).to_have_text(["You", "A", "B", "C"], timeout=120_000)
    expect(page.get_by_role("rowheader").first).to_have_text("You")
    expect(page.get_by_role("list", name="Legend")).to_contain_text("taste group")
    assert page.locator(".map-item span:visible").count() > 10
    shapes = page.locator(".map:visible").locator(".marker, img, span")
    boxes = shapes.evaluate_all("elements => elements.map(e => e.getBoundingClientRect().toJSON())")
    for first, second in combinations(boxes, 2):
        width = min(first["right"], second["right"]) - max(first["left"], second["left"])
        height = min(first["bottom"], second["bottom"]) - max(first["top"], second["top"])
        assert min(width, height) < 1


def test_upload_of_random_orders_has_no_groups_and_its_loss_is_explained(server, open_page):
    rng = np.random.default_rng(0)
    rows = [f"p{row}," + ",".join(map(str, rng.permutation(6) + 1)) for row in range(400)]
    page = open_page(f"{server.url}/data")
    upload_csv(page, "\n".join(["respondent,Mochi,Flan,Tart,Pie,Cake,Jelly", *rows]))
    get_button(page, "Use this data").click()
    get_button(page, "Try it on these items").click()
    sort_and_submit(page)
    get_button(page, "Find yourself on the map").click()
    expect(page.get_by_text("no evidence of taste groups")).to_be_visible(timeout=120_000)
    expect(page.locator(".map:visible .marker")).to_have_text(["You"])
    page.goto(f"{server.url}/results")
    expect(page.get_by_role("alert")).to_contain_text("Your upload “desserts.csv” was dropped")
