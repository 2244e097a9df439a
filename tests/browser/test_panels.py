"""Every ending of a survey leads back to a stand-in for the panel, on loopback."""

import threading
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer

import pytest
from playwright.sync_api import expect

from nantonac.survey.definition.panel import Panel
from tests.browser.drivers import get_button
from tests.browser.survey_drivers import (
    SORT,
    HostedStudy,
    accept_consent,
    sort_items,
    submit_step,
)


class PanelHandler(BaseHTTPRequestHandler):
    def do_GET(self):
        self.send_response(200)
        self.send_header("Content-Type", "text/plain")
        self.end_headers()
        self.wfile.write(f"Panel received {self.path}".encode())


@pytest.fixture
def panel_url():
    with ThreadingHTTPServer(("127.0.0.1", 0), PanelHandler) as panel_server:
        threading.Thread(target=panel_server.serve_forever, daemon=True).start()
        yield f"http://localhost:{panel_server.server_port}"
        panel_server.shutdown()


@pytest.mark.parametrize("has_exits", [False, True])
def test_each_ending_returns_to_panel(shared_server, open_page, panel_url, has_exits):
    reasons = ("declined", "full", "closed", "withdrawn") if has_exits else ()
    panel = {
        "preset": "sona",
        "completion_url": f"{panel_url}/credit?token=secret&survey_code=XXXX",
        "exits": {reason: {"url": f"{panel_url}/{reason}/{{id}}"} for reason in reasons},
    }
    study = HostedStudy(shared_server, panel=panel, quota=1, steps=[SORT])
    link = study.url + Panel.model_validate(panel).format_link_parameters()

    def open_as(survey_code):
        return open_page(link.replace("%SURVEY_CODE%", survey_code), phone=True)

    def expect_return(page, reason, survey_code):
        expect(page.get_by_role("link", name="Return to your panel")).to_be_visible()
        expect(page.get_by_text("grants no credit")).to_have_count(int(not has_exits))
        assert "secret" not in page.content()
        page.get_by_role("link", name="Return to your panel").click()
        path = f"/{reason}/{survey_code}" if has_exits else "/"
        expect(page.locator("body")).to_have_text(f"Panel received {path}")

    page = open_as("11")
    get_button(page, "No, thanks").click()
    expect_return(page, "declined", "11")

    page = open_as("12")
    accept_consent(page)
    sort_items(page)
    submit_step(page)
    page.get_by_role("link", name="Return to your panel").click()
    expect(page.locator("body")).to_have_text("Panel received /credit?token=secret&survey_code=12")
    expect_return(open_as("13"), "full", "13")

    page.go_back()
    get_button(page, "Withdraw my answers").click()
    get_button(page, "Yes, delete them").click()
    expect(page.get_by_text("Your answers are deleted")).to_be_visible()
    expect_return(page, "withdrawn", "12")

    study.set_state("closed")
    expect_return(open_as("14"), "closed", "14")
