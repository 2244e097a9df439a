"""The Analysis page, for a visitor and for the organiser."""

from playwright.sync_api import expect

from tests.browser.drivers import get_button
from tests.browser.survey_drivers import HOSTILE_TEXT, HostedStudy, open_signed_in_page


def test_analysis_page_of_study_shows_memberships_only_to_organiser(
    shared_server, open_page, tmp_path
):
    def open_report(page):
        page.get_by_label("Data set", exact=True).fill(study.code)
        page.get_by_role("option", name=study.code).click()
        expect(page.get_by_text(f"{HOSTILE_TEXT} wins")).to_be_visible()
        expect(page.get_by_text("Orders against ratings")).to_be_visible()
        with page.expect_download() as download_event:
            get_button(page, "Download the report").click()
        download_event.value.save_as(path := tmp_path / "report.html")
        report = page.context.new_page()
        report.set_content(path.read_text(encoding="utf-8"))
        expect(report.get_by_text("We analysed 10 respondents")).to_be_visible()
        expect(report.get_by_role("link", name="utilities.csv")).to_be_visible()
        return report

    study = HostedStudy(shared_server, items=[HOSTILE_TEXT, "Fig", "Kiwi", "Plum"])
    study.simulate_responses(10)
    study.run_with_store(lambda store: store.set_published(study.code, True))
    organiser = open_signed_in_page(open_page, shared_server, study.page_url)
    organiser.goto(f"{shared_server.url}/analysis")
    expect(open_report(organiser).get_by_role("link", name="memberships.csv")).to_be_visible()
    expect(organiser.get_by_text("10 of 10 responses")).to_be_visible()

    visitor = open_page(f"{shared_server.url}/analysis", phone=True)
    expect(open_report(visitor).get_by_text("Segments")).to_have_count(0)
    expect(visitor.get_by_text("Leave out")).to_have_count(0)
