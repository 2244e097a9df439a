import http.client
from contextlib import closing

import psutil
from playwright.sync_api import expect

from nantonac.web.http import admission
from nantonac.web.queues import UPLOAD_LIMITS
from tests.browser.drivers import get_button, sort_and_submit
from tests.factories import make_two_cluster_dataset


def get_upload_status(server, content_length):
    """Send only the headers. An admitted upload gets 404, because its session does not exist."""
    with closing(http.client.HTTPConnection("127.0.0.1", server.port, timeout=30)) as connection:
        connection.putrequest("PUT", "/_stcore/upload_file/session/file")
        if content_length:
            connection.putheader("Content-Length", str(content_length))
        connection.endheaders()
        return connection.getresponse().status


def test_upload_fit_suspended_blocks_no_other_session_and_allows_retry(new_server, open_page):
    server = new_server()
    page = open_page(f"{server.url}/data", phone=True)
    dataset = make_two_cluster_dataset(user_count=40, item_count=14)
    table = dataset.to_frame().query("question == 'order'")
    content = table[["respondent", "name", "rank"]].to_csv(index=False).encode()
    file = {"name": "dishes.csv", "mimeType": "text/csv", "buffer": content}
    page.locator("input[type=file]").set_input_files(file)
    expect(get_button(page, "Use this data")).to_be_visible()
    assert get_upload_status(server, admission.MAX_UPLOADED_BYTES - 100) == 507
    get_button(page, "Use this data").click()
    expect(get_button(page, "Try it on these items")).to_be_visible()
    assert get_upload_status(server, admission.MAX_UPLOADED_BYTES - 100) == 404

    workers = psutil.Process(server.process.pid).children()
    memory_limit = str(UPLOAD_LIMITS.max_memory_bytes)
    (worker,) = [process for process in workers if memory_limit in process.cmdline()]
    worker.suspend()
    try:
        get_button(page, "Try it on these items").click()
        sort_and_submit(page)
        expect(page.get_by_text("Learning from everyone's answers")).to_be_in_viewport()
        # The neighbourhood method needs no worker, so its column works while the others wait.
        expect(page.locator(".column[data-method=taste-orders]")).to_contain_text("Still learning")
        page.locator(".column[data-method=rcr] .pick").first.click()
        expect(page.get_by_role("dialog")).to_contain_text("Its expected rank")
        page.keyboard.press("Escape")
        expect(page.get_by_text("Learning from everyone's answers")).to_be_in_viewport()

        other_page = open_page(server.url)
        sort_and_submit(other_page)
        # Every column but scr, which requires ratings.
        expect(other_page.locator(".column .pick")).to_have_count(25)

        get_button(page, "Cancel").click()
        expect(page.get_by_text("Cancelled.")).to_be_visible()
        expect(page.get_by_text("More methods")).to_be_visible()
        worker.wait(30)
    finally:
        if worker.is_running():
            worker.kill()
    get_button(page, "Try again").click()
    expect(page.locator(".column[data-method=popular] .pick")).to_have_count(4)
    expect(page.get_by_text("Cancelled.")).to_have_count(0)


def test_upload_without_content_length_returns_411(server):
    assert get_upload_status(server, None) == 411
