"""Studies on a test server, and Playwright drivers for a respondent's actions."""

import io
import json
import secrets
from contextlib import closing

import pandas as pd
from playwright.sync_api import expect

from nantonac.survey.definition.parsing import parse_study
from nantonac.survey.export import formats
from nantonac.survey.respondent.session import RespondentSession
from nantonac.survey.responses import read_responses
from nantonac.survey.storage.store import StudyStore
from nantonac.survey.tokens import generate_token
from tests.browser.drivers import ROW_SELECTOR, get_button, read_item_names, sign_in

HOSTILE_TEXT = "![x](http://elsewhere.test/x.png) <img src=x> **b** http://elsewhere.test"
SORT, RATE = {"id": "order", "kind": "sort"}, {"id": "liking", "kind": "rate"}
COMMENT = {"id": "comment", "kind": "text", "prompt": "Anything else?"}


class HostedStudy:
    """A study in a server's database, created and read directly, as the CLI does."""

    def __init__(self, server, study=None, code=None, state="open", **changes):
        definition = {
            "title": "Fruit",
            "items": ["Apple", "Fig", "Kiwi", "Plum"],
            "steps": [SORT, RATE],
        }
        self.database_location = (
            server.env.get("NANTONAC_DATABASE_URL") or server.data_directory / "studies.sqlite"
        )
        self.code = code or f"s{secrets.token_hex(4)}"
        self.url = f"{server.url}/?study={self.code}"
        self.page_url = f"{server.url}/study?code={self.code}"
        self.run_with_store(
            lambda store: store.create_study(study or parse_study(definition | changes), self.code)
        )
        self.set_state(state)

    def run_with_store(self, action):
        store = StudyStore(self.database_location)
        with closing(store.database):
            return action(store)

    def set_state(self, state):
        self.run_with_store(lambda store: store.set_state(self.code, state))

    def read_definition(self):
        return self.run_with_store(lambda store: store.get_study(self.code).study)

    def read_responses(self):
        return self.run_with_store(lambda store: read_responses(store, self.code))

    def read_export(self, export_format="long", panel_ids=False):
        export = formats.export_responses(self.read_responses(), export_format, panel_ids)
        return read_csv(b"".join(export.chunks))

    def simulate_responses(self, count, **parameters):
        def add_responses(store):
            for number in range(count):
                values = {name: f"{value}{number}" for name, value in parameters.items()}
                session = RespondentSession(store, self.code, generate_token(), values)
                screen = session.start()
                while screen.step:
                    ids = [item.id for item in screen.items]
                    answers = {"sort": sorted(ids), "text": f"Secret comment {number}"}
                    ratings = {item_id: 1 + (int(item_id) + number) % 5 for item_id in ids}
                    answer = answers.get(screen.step.kind, ratings)
                    screen = session.submit(screen.key, answer, 3, 20)

        self.run_with_store(add_responses)


def read_csv(content):
    return pd.read_csv(io.BytesIO(content), encoding="utf-8-sig")


def expect_step(page, number):
    expect(page.locator("#progress")).to_contain_text(f"Step {number} of")


def accept_consent(page):
    get_button(page, "I agree, start").click()
    expect_step(page, 1)


def submit_step(page):
    page.locator(".footer .primary").click()


def sort_items(page):
    """Move the third item to the top, and return the order."""
    first, second, third, *rest = read_item_names(page)
    page.locator(".handle").nth(2).press("Home")
    return [third, first, second, *rest]


def rate_items(page, points=5, shift=0):
    ratings = {name: 1 + (row + shift) % points for row, name in enumerate(read_item_names(page))}
    for row, rating in enumerate(ratings.values()):
        page.locator(ROW_SELECTOR).nth(row).get_by_role("radio").nth(rating - 1).check()
    return ratings


def complete_study(page, final_text="All your answers are saved"):
    """Answer a sorting step and a rating step, and return the receipt."""
    accept_consent(page)
    sort_items(page)
    submit_step(page)
    expect_step(page, 2)
    rate_items(page)
    submit_step(page)
    expect(page.get_by_text(final_text)).to_be_visible()
    return page.locator("#receipt").inner_text()


def read_local_storage(page):
    return json.loads(page.evaluate("JSON.stringify(localStorage)"))


def open_signed_in_page(open_page, server, url, **options):
    page = open_page(url, **options)
    sign_in(page, server.key)
    return page


def open_section(page, name):
    page.get_by_role("radio", name=name, exact=True).click()


def download_export(page, name):
    with page.expect_download() as download:
        page.get_by_role("link", name=f"Download: {name}").click()
    return download.value.path().read_bytes()


def open_tab(page, name):
    page.get_by_role("tab", name=name).click()
    expect(page.get_by_role("tab", name=name)).to_have_attribute("aria-selected", "true")


def select_step(page, heading):
    get_button(page, heading).click()
    expect(get_button(page, heading)).to_have_attribute("aria-current", "step")
