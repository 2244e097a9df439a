import pytest

from nantonac.core.text import format_number
from nantonac.datasets.rating_grids import read_paper_grid
from nantonac.papers import reproduction
from nantonac.papers.worked_example import compute_worked_example

expect = pytest.importorskip("playwright.sync_api").expect


def test_papers_page_new_install_shows_reports_and_worked_example(server, open_page):
    page = open_page(f"{server.url}/papers", phone=True)
    expect(page.get_by_text("The main claim")).to_be_in_viewport()
    expect(page.get_by_text("nantonac data fetch sushi")).to_be_visible()
    assert page.get_by_test_id("stMainBlockContainer").bounding_box()["height"] < 1800
    for summary in page.locator("summary").all():
        summary.press("Enter")
    expect(page.get_by_text("paper: 0.432")).to_be_visible()
    expect(page.locator(".vega-embed .marks")).to_have_count(6)
    assert page.evaluate(
        "[...document.querySelectorAll('.scrolls')].every(e => e.scrollWidth <= e.clientWidth)"
    )

    page.get_by_text("Zhang 2007").click()
    page.locator("summary", has_text="Table 3: ten ways").press("Enter")
    expect(page.get_by_text("paper: 0.7029")).to_be_visible()

    page.get_by_text("Example", exact=True).click()
    page.get_by_text("Table 2: equal").click()
    prediction = page.get_by_test_id("stMetricValue")
    expect(prediction).to_have_text(format_prediction(n=0.6))
    page.get_by_role("slider", name="Exponent n").press("End")
    expect(prediction).to_have_text(format_prediction(n=5))
    cell = page.get_by_label("y, E", exact=True)
    cell.fill("9")
    cell.press("Enter")
    expect(page.get_by_role("alert")).to_contain_text("y's rating of E cannot be “9”")
    expect(page.get_by_role("alert")).to_be_in_viewport()
    page.get_by_text("Table 1: five").click()
    expect(prediction).to_be_visible()
    page.get_by_text("Table 2: equal").click()
    expect(cell).to_have_value("9")
    page.reload()
    expect(cell).to_have_value("9")
    page.get_by_role("button", name="Restore").click()
    expect(prediction).to_have_text(format_prediction(n=5))


def format_prediction(n):
    grid = read_paper_grid(2)
    lambda_ = round(compute_worked_example(grid, "factor-overlap").lambda_, 2)
    return format_number(compute_worked_example(grid, "factor-overlap", n, lambda_).prediction)


def test_report_file_offline_renders_without_requests(browser, tmp_path):
    report_path, *_ = reproduction.load_shipped_reproduction("zhang2007").write_files(tmp_path)
    with browser.new_context(offline=True) as context:
        page, requests = context.new_page(), []
        page.on("request", lambda request: requests.append(request.url))
        page.goto(report_path.as_uri())
        expect(page.locator("svg")).to_have_count(3)
        expect(page.get_by_text("paper: 0.7029")).to_be_visible()
    assert requests == [report_path.as_uri()]
