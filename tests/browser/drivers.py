"""Playwright drivers for a visitor's actions, by mouse, touch or keyboard."""

import json

from playwright.sync_api import expect

from nantonac.demo.state import compute_storage_key
from nantonac.methods.registry import METHODS

ROW_SELECTOR = ".answers li:not(.sortable-fallback)"


def read_item_names(page):
    expect(page.locator(ROW_SELECTOR).first).to_be_visible()
    return page.locator(f"{ROW_SELECTOR} .name").all_inner_texts()


def get_centre(locator):
    locator.scroll_into_view_if_needed()
    box = locator.bounding_box()
    return box["x"] + box["width"] / 2, box["y"] + box["height"] / 2


def wait_until_at_index(page, name, index, move_pointer):
    """SortableJS reorders only on pointer moves, so repeat them until the row is at `index`."""
    for step in range(100):
        if read_item_names(page)[index] == name:
            return
        move_pointer(step % 2)
        page.wait_for_timeout(60)


class Mouse:
    phone = False

    def __init__(self, page):
        self.page = page

    def press(self, locator):
        locator.click()

    def move(self, source, target):
        page, name = self.page, read_item_names(self.page)[source]
        (x, y), (_, target_y) = (
            get_centre(page.locator(ROW_SELECTOR).nth(i)) for i in (source, target)
        )
        page.mouse.move(x, y)
        page.mouse.down()
        page.mouse.move(x, target_y, steps=8)
        wait_until_at_index(
            page, name, target, lambda jitter: page.mouse.move(x, target_y + jitter)
        )
        page.mouse.up()
        expect(page.locator(".sortable-fallback")).to_have_count(0)

    def rate(self, row, rating):
        self.press(self.page.locator(ROW_SELECTOR).nth(row).get_by_role("radio").nth(rating - 1))


class Touch(Mouse):
    phone = True

    def __init__(self, page):
        super().__init__(page)
        self.devtools = page.context.new_cdp_session(page)

    def press(self, locator):
        locator.tap()

    def dispatch_touch(self, kind, *point):
        points = [{"x": point[0], "y": point[1]}] if point else []
        self.devtools.send("Input.dispatchTouchEvent", {"type": kind, "touchPoints": points})

    def move(self, source, target):
        page, name = self.page, read_item_names(self.page)[source]
        (x, y), (_, target_y) = (
            get_centre(page.locator(".handle").nth(i)) for i in (source, target)
        )
        self.dispatch_touch("touchStart", x, y)
        for step in range(1, 9):
            self.dispatch_touch("touchMove", x, y + (target_y - y) * step / 8)
        wait_until_at_index(
            page,
            name,
            target,
            lambda jitter: self.dispatch_touch("touchMove", x, target_y + jitter),
        )
        self.dispatch_touch("touchEnd")
        expect(page.locator(".sortable-fallback")).to_have_count(0)


class Keyboard(Mouse):
    def tab_to(self, locator):
        expect(locator).to_be_visible()
        for _ in range(300):
            if locator.evaluate("element => element.matches(':focus')"):
                return
            self.page.keyboard.press("Tab")
        raise AssertionError(f"Tab never reaches {locator}")

    def press(self, locator):
        self.tab_to(locator)
        self.page.keyboard.press("Enter")

    def move(self, source, target):
        self.tab_to(self.page.locator(".handle").nth(source))
        for _ in range(abs(source - target)):
            self.page.keyboard.press("ArrowUp" if target < source else "ArrowDown")

    def rate(self, row, rating):
        self.tab_to(self.page.locator(ROW_SELECTOR).nth(row).get_by_role("radio").first)
        self.page.keyboard.press("Space")
        for _ in range(rating - 1):
            self.page.keyboard.press("ArrowRight")


def get_button(page, name):
    return page.get_by_role("button", name=name).first


def open_menu_page(page, title):
    """Open a researcher's page from the navigation menu, at desktop size."""
    get_button(page, "For researchers").click()
    page.get_by_role("menuitem", name=title, exact=True).click()


def sign_in(page, key):
    page.get_by_label("Organiser's key", exact=True).fill(key)
    with page.expect_navigation(timeout=60_000):
        get_button(page, "Sign in").click()


def sort_and_submit(page):
    Mouse(page).move(1, 0)
    get_button(page, "Show my recommendations").click()


def wait_for_columns(page):
    """Each column that arrives renders the grid again, and a click at that moment is lost."""
    page.locator(".method-grid:not(:has(.pending))").wait_for(timeout=120_000)


def add_method(page, method_id):
    """Its column may need a fit, which in a low-priority worker takes long on a busy machine."""
    page.get_by_text("More methods").click()
    expect(page.get_by_text("Allow picks that few")).to_be_visible()
    # Wait for the expander's animation, during which a click can miss its target.
    page.wait_for_function("""() => {
        const box = document.querySelector("details[open]");
        return box && !box.getAnimations().length && box.scrollHeight <= box.offsetHeight;
    }""")
    page.get_by_role("button", name=METHODS[method_id].name, exact=True).click()
    page.locator(f".column[data-method='{method_id}']").wait_for()
    wait_for_columns(page)


def wait_until_stored(page, text):
    """Local storage is written asynchronously, after the page has rendered."""
    predicate = "text => Object.values(localStorage).some(value => value.includes(text))"
    page.wait_for_function(predicate, arg=text)


def is_within_viewport_width(page):
    return page.evaluate("""() => {
        const main = document.querySelector('[data-testid=stMain]');
        return main.scrollWidth <= main.clientWidth;
    }""")


def load_demo_state(page, dataset, state, url):
    """Open `url` as a returning visitor, whose browser has stored `state`."""
    stored = json.dumps(state.model_copy(update={"revised": 1}).model_dump_json())
    page.add_init_script(f"localStorage['nantonac:{compute_storage_key(dataset)}'] ??= {stored}")
    page.goto(url)
