"""A real server and real Chromium. A test fails on any script error or external request."""

import os
import re
import shutil
from pathlib import Path

import pytest

from benchmarks.servers import Proxy, Server
from tests.browser.pseudo_locale import write_pseudo_catalogue

PHONE = {"viewport": {"width": 390, "height": 844}, "has_touch": True, "is_mobile": True}
DESKTOP = {"viewport": {"width": 1280, "height": 1000}}
# Resolves to 127.0.0.1, to simulate a visitor on the same network.
OTHER_NAME = "laptop.test"
AXE_SCRIPT = """async (selector) => {
  const hosts = [...document.querySelectorAll("*")].map((element) => element.shadowRoot);
  const roots = [document, ...hosts];
  const elements = roots.flatMap((root) => [...(root?.querySelectorAll(selector) ?? [])]);
  if (!elements.length) throw new Error(`No element matches ${selector}.`);
  const { violations, passes } = await axe.run({ include: elements });
  const serious = violations.filter(({ impact }) => ["serious", "critical"].includes(impact));
  return [passes.length, serious.map(({ id, nodes }) => `${id}: ${nodes[0].html.slice(0, 200)}`)];
}"""


@pytest.fixture(scope="session")
def browser():
    playwright = pytest.importorskip("playwright.sync_api")
    names = ["chromium", "chromium-browser", "google-chrome"]
    path = os.environ.get("NANTONAC_TEST_CHROMIUM") or next(
        filter(None, map(shutil.which, names)), None
    )
    if not path:
        pytest.skip("install Chromium, or set NANTONAC_TEST_CHROMIUM to it")
    playwright.expect.set_options(timeout=30_000)
    with playwright.sync_playwright() as driver:
        arguments = ["--no-proxy-server", f"--host-resolver-rules=MAP {OTHER_NAME} 127.0.0.1"]
        yield driver.chromium.launch(executable_path=path, args=arguments)


def _run_shared_server(tmp_path_factory, env=None):
    server = Server(tmp_path_factory.mktemp("shared") / "home", env=env)
    yield server
    server.stop()
    assert "Traceback" not in server.log.read_text()


@pytest.fixture(scope="session")
def server(browser, tmp_path_factory):
    """A fresh installation, shared by read-only tests."""
    yield from _run_shared_server(tmp_path_factory)


@pytest.fixture(scope="session")
def shared_server(browser, tmp_path_factory):
    """A server shared by the tests that only add a study."""
    yield from _run_shared_server(tmp_path_factory)


@pytest.fixture(scope="session")
def pseudo_locale_server(browser, tmp_path_factory):
    """A shared server whose only catalogue is the pseudo-locale."""
    write_pseudo_catalogue(directory := tmp_path_factory.mktemp("locale"))
    yield from _run_shared_server(tmp_path_factory, {"NANTONAC_LOCALE_DIRECTORY": str(directory)})


@pytest.fixture
def new_server(browser, data_directory):
    """Start a server for this test only: `new_server(*options, env=…)`."""
    processes = []

    def start_process(*options, **keywords):
        processes.append(Server(data_directory, *options, **keywords))
        return processes[-1]

    yield start_process
    for process in processes:
        process.stop()
        assert "Traceback" not in process.log.read_text()


@pytest.fixture
def new_proxy(tmp_path):
    """Start the documented nginx in front of servers. Its `url` is HTTPS, under another name."""
    if not (shutil.which("nginx") and shutil.which("openssl")):
        pytest.skip("install nginx and openssl")
    processes = []

    def start_process(*servers):
        processes.append(proxy := Proxy(tmp_path, servers))
        proxy.url = f"https://{OTHER_NAME}:{proxy.port}"
        return proxy

    yield start_process
    for process in processes:
        process.stop()


@pytest.fixture
def open_page(browser):
    """Open a URL in a new browser profile: `open_page(url, phone=True, color_scheme="dark")`."""
    contexts, errors = [], []

    def check_request_host(request):
        if not re.match(rf"(data:|blob:|https?://(localhost|{OTHER_NAME}):)", request.url):
            errors.append(f"request to {request.url}")

    def open_url(url, phone=False, **options):
        contexts.append(browser.new_context(**{**(PHONE if phone else DESKTOP), **options}))
        page = contexts[-1].new_page()
        page.on("request", check_request_host)
        page.on("pageerror", lambda error: errors.append(f"script error: {error}"))
        page.goto(url)
        return page

    yield open_url
    for context in contexts:
        context.close()
    assert not errors


@pytest.fixture
def check_accessibility():
    """Run axe-core on a page. Without axe-core the test still runs, but is reported as skipped."""
    axe_path = os.environ.get("NANTONAC_TEST_AXE")

    def run_axe(page, selector="html"):
        if axe_path:
            if not page.evaluate("Boolean(window.axe)"):
                page.evaluate(Path(axe_path).read_text(encoding="utf-8"))
            pass_count, violations = page.evaluate(AXE_SCRIPT, selector)
            assert pass_count
            assert violations == [], page.url

    yield run_axe
    if not axe_path:
        pytest.skip("set NANTONAC_TEST_AXE to axe-core's axe.min.js")
