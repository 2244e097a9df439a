import gzip
import re
import socket
import urllib.request

import pytest
from playwright.sync_api import expect
from websockets.exceptions import InvalidStatus
from websockets.sync.client import connect

from tests.browser.conftest import OTHER_NAME
from tests.browser.drivers import get_button, open_menu_page, sign_in
from tests.factories import make_sushi_files, make_zip


def upload_zip(page, name, content):
    page.locator("input[type=file][accept*=zip]").set_input_files(
        {"name": name, "mimeType": "application/zip", "buffer": content}
    )


def test_organiser_page_requires_key_and_uploaded_zip_becomes_default(new_server, open_page, panel):
    server = new_server()
    visitor = open_page(f"{server.url}/organiser")
    for attempt in range(6):
        sign_in(visitor, f"guess {attempt}")
        expect(visitor.get_by_label("Organiser's key", exact=True)).to_have_value("")
        expect(visitor.get_by_role("alert")).to_be_visible()
    expect(visitor.get_by_text("Too many wrong keys")).to_be_visible()
    expect(visitor).to_have_url(f"{server.url}/organiser")
    expect(visitor.get_by_text("Data sets")).to_have_count(0)

    page = open_page(f"{server.url}/organiser")
    # Typed, because "r" and "c" are also Streamlit's keyboard shortcuts.
    field = page.get_by_label("Organiser's key", exact=True)
    field.press_sequentially("rc")
    expect(field).to_have_value("rc")
    field.fill(server.key)
    field.press("Enter")
    expect(page.get_by_text("You need his permission")).to_be_visible()
    content = make_zip(make_sushi_files(panel, 60))
    upload_zip(page, "broken.zip", content[:-100])
    get_button(page, "Add it for everybody").click()
    expect(page.get_by_text("broken.zip is damaged")).to_be_visible()
    upload_zip(page, "sushi3-2016.zip", content)
    expect(page.get_by_text("broken.zip is damaged")).to_have_count(0)
    get_button(page, "Add it for everybody").click()
    expect(page.get_by_text("It is now the default")).to_be_visible()
    visitor.goto(server.url)
    expect(visitor.get_by_text("the answers of 60 people")).to_be_visible()

    server.run_cli("reset-key")
    open_menu_page(page, "Data")
    open_menu_page(page, "Organiser")
    expect(get_button(page, "Sign in")).to_be_visible()


def test_sign_in_form_is_hidden_over_plain_remote_http(server, open_page):
    page = open_page(f"http://{OTHER_NAME}:{server.port}/organiser")
    expect(page.get_by_text("would cross the network unencrypted")).to_be_visible()
    expect(page.locator("input[type=password]")).to_have_count(0)


def test_websocket_cross_origin_is_rejected(server):
    address = f"ws://127.0.0.1:{server.port}/_stcore/stream"
    with connect(address, origin=f"http://127.0.0.1:{server.port}", proxy=None):
        pass
    with pytest.raises(InvalidStatus), connect(address, origin="http://elsewhere.test", proxy=None):
        pass


def test_streamlit_page_has_security_policy_and_compressed_scripts(server):
    opener = urllib.request.build_opener(urllib.request.ProxyHandler({}))
    with opener.open(server.url) as index:
        assert index.headers["Content-Security-Policy"].startswith("default-src 'self'")
        script = f"{server.url}/{re.search(r'static/js/[^ ]+[.]js', index.read().decode())[0]}"
    request = urllib.request.Request(script, headers={"Accept-Encoding": "gzip"})
    with opener.open(request) as compressed:
        assert gzip.decompress(compressed.read()) == opener.open(script).read()


def test_server_listens_on_one_loopback_address(server):
    with socket.socket() as probe:
        probe.settimeout(2)
        assert probe.connect_ex(("127.0.0.2", server.port)) != 0
