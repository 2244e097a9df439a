"""Without the key, no Streamlit page reveals a study. tests/web/test_access.py covers routes."""

import re

from playwright.sync_api import expect

from nantonac.datasets.sources import SERVED_DATA_VARIABLE
from tests.browser.drivers import get_button, open_menu_page
from tests.browser.survey_drivers import (
    COMMENT,
    RATE,
    SORT,
    HostedStudy,
    complete_study,
    open_section,
    open_signed_in_page,
)


def fetch_in_page(page, url):
    """Return the status and text of a GET with this page's cookies."""
    script = "url => fetch(url).then(async (response) => [response.status, await response.text()])"
    return page.evaluate(script, url)


def test_pages_without_key_reveal_nothing_of_private_study(new_server, open_page):
    server = new_server(env={SERVED_DATA_VARIABLE: "study:private"})  # As `serve --data` sets it.
    steps = [SORT, RATE, COMMENT]
    study = HostedStudy(
        server, code="private", title="Secret title", steps=steps, recommendations=True
    )
    study.simulate_responses(6)
    study.set_state("closed")

    visitor, frames = open_page("about:blank"), []
    visitor.on(
        "websocket",
        lambda socket: socket.on("framereceived", lambda frame: frames.append(repr(frame))),
    )
    for url in (f"{server.url}/study-new", study.page_url):
        visitor.goto(url)
        expect(get_button(visitor, "Sign in")).to_be_visible()
    open_menu_page(visitor, "Data")
    expect(visitor.get_by_text("Everyone's favourites")).to_be_visible()
    expect(visitor.get_by_text("simulated people")).to_be_visible()
    assert not [cookie for cookie in visitor.context.cookies() if "nantonac" in cookie["name"]]
    assert frames
    assert not re.search("Secret (title|comment)|Kiwi", "".join(frames))

    # With the key, the page and the export work until the key is reset.
    export_url = f"{server.url}/study-export?code={study.code}&format=respondents"
    organiser = open_signed_in_page(open_page, server, study.page_url)
    organiser.reload()
    open_section(organiser, "Export")
    expect(organiser.get_by_role("link", name="Download: Respondents")).to_be_visible()
    assert "Secret comment 5" in fetch_in_page(organiser, export_url)[1]
    (server.data_directory / "organiser-key.sha256").write_text("0" * 64)  # As `reset-key` does.
    assert fetch_in_page(organiser, export_url)[0] == 403
    open_section(organiser, "Results")
    expect(get_button(organiser, "Sign in")).to_be_visible()


def test_sign_in_form_is_hidden_behind_plain_local_proxy(shared_server, open_page):
    page = open_page(
        f"{shared_server.url}/organiser", extra_http_headers={"X-Forwarded-For": "127.0.0.1"}
    )
    expect(page.get_by_text("would cross the network unencrypted")).to_be_visible()


def test_study_works_behind_documented_proxy(shared_server, new_proxy, open_page):
    proxy_url = new_proxy(shared_server).url
    study = HostedStudy(shared_server)
    url = study.page_url.replace(shared_server.url, proxy_url)
    organiser = open_signed_in_page(open_page, shared_server, url, ignore_https_errors=True)
    organiser.reload()
    link = f"{proxy_url}/?study={study.code}"
    expect(organiser.get_by_test_id("stCode")).to_have_text(link)
    respondent = open_page(link, ignore_https_errors=True)
    complete_study(respondent)
    assert "Kiwi" in fetch_in_page(organiser, f"{proxy_url}/study-export?code={study.code}")[1]
    cookies = [*organiser.context.cookies(), *respondent.context.cookies()]
    assert [cookie["secure"] for cookie in cookies if "nantonac" in cookie["name"]] == [True] * 4
