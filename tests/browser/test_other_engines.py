"""The demo visit in Firefox and WebKit, through Selenium."""

import os
import shutil
import subprocess

import pytest
from selenium import webdriver
from selenium.common import JavascriptException, StaleElementReferenceException, TimeoutException
from selenium.webdriver.support.wait import WebDriverWait
from selenium.webdriver.webkitgtk.service import Service as WebKitService

import nantonac
from tests.browser.drivers import ROW_SELECTOR

# Components render in shadow roots, which `querySelectorAll` does not enter.
FIND_SCRIPT = """
const findAll = (root) => [...root.querySelectorAll("*")].flatMap((element) => [
    ...(element.matches(arguments[0]) ? [element] : []),
    ...(element.shadowRoot ? findAll(element.shadowRoot) : []),
]);
const elements = findAll(document).filter((element) => element.checkVisibility());
"""


def find_program(*names):
    path = next(filter(None, map(shutil.which, names)), None)
    return path or pytest.skip(f"install {names[0]}")


def start_firefox():
    options = webdriver.FirefoxOptions()
    options.binary_location = find_program("firefox", "firefox-esr")
    options.add_argument("-headless")
    with webdriver.Firefox(
        options, webdriver.FirefoxService(find_program("geckodriver"))
    ) as driver:
        yield driver


def start_webkit():
    driver_path = find_program("WebKitWebDriver")
    command = [find_program("Xvfb"), "-displayfd", "1", "-screen", "0", "1400x1200x24"]
    with subprocess.Popen(command, stdout=subprocess.PIPE, text=True) as display_server:
        try:
            env = os.environ | {"DISPLAY": f":{display_server.stdout.readline().strip()}"}
            with webdriver.WebKitGTK(service=WebKitService(driver_path, env=env)) as driver:
                yield driver
        finally:
            display_server.terminate()


@pytest.fixture(params=[start_firefox, start_webkit], ids=["firefox", "webkit"])
def page(request):
    for driver in request.param():
        driver.set_window_size(1280, 1100)
        yield Page(driver)


class Page:
    def __init__(self, driver):
        self.driver = driver

    def wait_until(self, predicate):
        ignored = [JavascriptException, StaleElementReferenceException]
        return WebDriverWait(self.driver, 120, 0.1, ignored).until(lambda _: predicate())

    def read_texts(self, selector):
        script = f"{FIND_SCRIPT} return elements.map((element) => element.textContent.trim());"
        return self.driver.execute_script(script, selector)

    def find_all(self, selector, text=""):
        script = f"{FIND_SCRIPT} return elements.filter(e => e.textContent.includes(arguments[1]));"
        return self.wait_until(lambda: self.driver.execute_script(script, selector, text))

    def expect_texts(self, selector, expected):
        try:
            self.wait_until(lambda: self.read_texts(selector) == expected)
        except TimeoutException:
            assert self.read_texts(selector) == expected

    def click(self, selector, text="", index=0):
        def click_element():
            element = self.find_all(selector, text)[index]
            self.driver.execute_script("arguments[0].scrollIntoView({block: 'center'})", element)
            webdriver.ActionChains(self.driver, duration=0).click(element).perform()
            return True

        self.wait_until(lambda: self.find_all("[data-test-script-state=notRunning]"))
        self.wait_until(click_element)

    def drag_to_top(self, index):
        """Move a row with the mouse, and return the new order."""
        rows = self.find_all(ROW_SELECTOR)
        order = self.read_texts(f"{ROW_SELECTOR} .name")
        order.insert(0, order.pop(index))
        step = round((rows[0].rect["y"] - rows[index].rect["y"]) / 10)
        actions = webdriver.ActionChains(self.driver, duration=0).click_and_hold(rows[index])
        for _ in range(10):
            actions.move_by_offset(0, step).pause(0.05)
        actions.perform()

        def has_arrived():  # SortableJS reorders only on pointer moves.
            actions.move_by_offset(0, -1).pause(0.05).move_by_offset(0, 1).perform()
            return self.read_texts(f"{ROW_SELECTOR} .name") == order

        self.wait_until(has_arrived)
        actions.release().pause(0.3).perform()
        return order


def test_demo_visit_matches_library_recommendations(page, server, panel):
    def expect_recommendations(method_id, **answers):
        expected = nantonac.recommend(panel, methods=method_id, top=5, **answers)["name"].tolist()
        page.expect_texts(f".column[data-method='{method_id}'] .pick b", expected)

    page.driver.get(server.url)
    order = page.drag_to_top(3)
    page.click("button", "Show my recommendations")
    expect_recommendations("taste-orders", order=order)
    page.driver.refresh()
    expect_recommendations("rcr", order=order)

    page.click("button", "As you answer more")
    expected = nantonac.recommend(panel, order, methods="taste-orders", top=5)["name"].tolist()
    page.expect_texts(".size:last-child .node span", expected)

    page.click("button", "Rate the same ten")
    page.find_all(".scale")
    names = page.read_texts(f"{ROW_SELECTOR} .name")
    ratings = {name: 1 + index % 5 for index, name in enumerate(names)}
    for index, rating in enumerate(ratings.values()):
        page.click(".scale label", index=5 * index + rating - 1)
    page.click("button", "Show my recommendations")
    expect_recommendations("scr", ratings=ratings)

    page.click("button", "Which method knew you best?")
    page.drag_to_top(2)
    page.click("button", "Score the methods")
    assert len(page.find_all("[data-method]")) > 1

    page.driver.get(f"{server.url}/taste-map")
    assert page.find_all(".map .marker.visitor")
    page.driver.get(f"{server.url}/experiments")
    assert page.find_all(".vega-embed svg .role-mark")
    page.driver.get(f"{server.url}/papers?show=Example")
    page.expect_texts("[data-testid=stMetricValue]", ["5.265"])
