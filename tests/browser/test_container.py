"""The Dockerfile's commands and variables, without a container engine."""

import json
import re
import secrets
import subprocess
import sys

from playwright.sync_api import expect

from nantonac.core.paths import BUNDLE_DIRECTORY
from tests.browser.drivers import sign_in
from tests.browser.survey_drivers import HostedStudy

DOCKERFILE = (BUNDLE_DIRECTORY / "Dockerfile").read_text()


def test_dockerfile_start_serves_with_secret_key_and_legal_links(new_server, open_page):
    health_command, start_command = map(json.loads, re.findall(r"CMD (\[.*)", DOCKERFILE))
    key, imprint_url = secrets.token_hex(20), "https://example.org/imprint"
    env = {"NANTONAC_ORGANISER_KEY": key, "NANTONAC_IMPRINT_URL": imprint_url}
    program = [word.replace("0.0.0.0", "127.0.0.1") for word in start_command[:-1]]
    server = new_server(program=program, env=env)
    assert key not in server.log.read_text()

    def is_healthy():
        script = health_command[-1].replace(start_command[-1], str(server.port))
        return not subprocess.run([sys.executable, "-c", script], capture_output=True).returncode

    assert is_healthy()
    page = open_page(f"{server.url}/organiser")
    sign_in(page, key)
    expect(page.get_by_role("link", name="Add a table of your own")).to_be_visible()
    study = HostedStudy(server, texts={"imprint": "Impressum"})
    for url, label in [(server.url, "Imprint"), (study.url, "Impressum")]:
        page.goto(url)
        link = page.get_by_role("link", name=label)
        expect(link).to_have_attribute("href", imprint_url)
        assert link.bounding_box()["y"] > page.locator("h1").bounding_box()["y"]
    page.close()
    server.stop()
    assert not is_healthy()
