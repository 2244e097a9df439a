import re
import time

import pytest
from playwright.sync_api import expect

import nantonac
from tests.browser.drivers import (
    ROW_SELECTOR,
    Keyboard,
    Mouse,
    Touch,
    add_method,
    get_button,
    get_centre,
    is_within_viewport_width,
    read_item_names,
    sort_and_submit,
    wait_for_columns,
    wait_until_stored,
)

RATINGS = [1, 5, 4, 4, 3, 3, 2, 2, 2, 1]


def locate_recommendations(page, method_id):
    return page.locator(f".column[data-method='{method_id}'] .pick b")


def expect_recommendations(page, panel, method_id, **answers):
    expected = nantonac.recommend(panel, methods=method_id, top=5, **answers)
    expect(locate_recommendations(page, method_id)).to_have_text(expected["name"].tolist())


def wait_until_rendered(page, frames, text):
    for _ in range(600):
        if any(text.encode() in frame for frame in frames):
            break
        page.wait_for_timeout(100)
    expect(page.locator(".stApp")).to_have_attribute("data-test-script-state", "notRunning")


@pytest.mark.parametrize("driver_class", [Mouse, Touch, Keyboard])
def test_demo_full_flow_matches_library_recommendations(driver_class, server, open_page, panel):
    page = open_page(server.url, phone=driver_class.phone)
    driver = driver_class(page)
    initial_names = read_item_names(page)
    expect(page.get_by_text("simulated people")).to_be_visible()

    driver.move(3, 0)
    order = [initial_names[3], *initial_names[:3], *initial_names[4:]]
    assert read_item_names(page) == order
    driver.press(page.get_by_role("button", name=f"Haven't tried it: {order[2]}", exact=True))
    expect(page.locator(f"{ROW_SELECTOR} .name").nth(2)).not_to_have_text(order[2])
    order[2] = read_item_names(page)[2]
    assert order[2] not in initial_names
    wait_until_stored(page, '"untried":["')
    page.reload()
    assert read_item_names(page) == order

    driver.press(get_button(page, "Show my recommendations"))
    for method_id in ("taste-orders", "rcr", "cls", "hcr", "popular"):
        expect_recommendations(page, panel, method_id, order=order)
    assert is_within_viewport_width(page)
    driver.press(page.locator(".pick").first)
    expect(page.get_by_role("dialog")).to_contain_text(f"Your answer on {order[0]}")
    page.keyboard.press("Escape")
    expect(page.get_by_role("dialog")).to_have_count(0)

    driver.press(get_button(page, "Rate the same ten"))
    expect(page.locator(".scale")).to_have_count(10)
    expect(page.locator(".scale input:checked")).to_have_count(0)
    ratings = dict(zip(order, RATINGS, strict=True))
    for row, name in enumerate(read_item_names(page)):
        driver.rate(row, ratings[name])
    driver.press(get_button(page, "Show my recommendations"))
    expect_recommendations(page, panel, "scr", ratings=ratings)
    wait_for_columns(page)
    expect(page.locator(".column").first).to_have_attribute("data-method", "taste-both")
    expect(page.get_by_text("contradict each other on 8 pairs")).to_be_visible()

    driver.press(get_button(page, "Sort five more"))
    expect(page.locator(ROW_SELECTOR)).to_have_count(5)
    driver.move(2, 0)
    extra_order = read_item_names(page)
    driver.press(get_button(page, "Update my recommendations"))
    expect(page.get_by_text("What your last five moved")).to_be_visible()
    wait_until_stored(page, '"extra_orders":[[')
    page.reload()
    expect_recommendations(page, panel, "taste-both", orders=[order, extra_order], ratings=ratings)
    previous = nantonac.recommend(panel, order, ratings, methods="taste-both", top=5)
    for rank, name in enumerate(previous["name"], start=1):
        row = page.locator(".rows li").filter(has=page.get_by_text(name, exact=True)).first
        expect(row).to_contain_text(re.compile(rf"was {rank}\b|^\s*{rank}\b.*no change", re.S))

    driver.press(get_button(page, "Which method knew you best?"))
    assert len(set(read_item_names(page)) - {*initial_names, *order, *extra_order}) == 10
    driver.move(1, 0)
    quiz_names = read_item_names(page)
    driver.press(get_button(page, "Score the methods"))
    expect(page.locator("tr[data-method]")).to_have_count(6)
    expect(page.locator(".winner")).to_contain_text(page.locator("tr th").first.inner_text())
    expect(page.locator(".guesses th .name")).to_have_text(quiz_names)
    expect(page.locator(".guesses td")).to_have_count(60)
    expect(page.get_by_text("One person's figure is noisy")).to_be_visible()

    driver.press(get_button(page, "Take the quiz again"))
    assert len(set(read_item_names(page)) - {*order, *extra_order, *quiz_names}) == 10

    driver.press(page.get_by_role("link", name="Back to the results"))
    expect(page.get_by_text("Go further")).to_be_visible()
    expect(locate_recommendations(page, "taste-both")).to_have_count(5)
    wait_for_columns(page)
    for selector in (".pick b", ".shared-items b", ".rows .grow"):
        assert not set(page.locator(selector).all_inner_texts()) & set(quiz_names)
    driver.press(get_button(page, "Find yourself on the map"))
    expect(page.locator(".nearest-cluster")).to_have_count(1)
    assert [path.name for path in server.data_directory.iterdir()] == ["organiser-key.sha256"]


def test_demo_state_idle_tab_preserves_other_tab_answers(server, open_page):
    page = open_page(server.url)
    read_item_names(page)
    wait_until_stored(page, '"offered"')
    idle_tab = page.context.new_page()
    idle_tab.goto(server.url)
    read_item_names(idle_tab)
    page.bring_to_front()
    Mouse(page).move(1, 0)
    get_button(page, "Show my recommendations").click()
    wait_until_stored(page, '"untried":[],"order":["')
    idle_tab.get_by_role("link", name="Results").click()
    expect(locate_recommendations(idle_tab, "rcr")).to_have_count(5)
    page.reload()
    expect(locate_recommendations(page, "rcr")).to_have_count(5)


def test_demo_state_click_in_stale_tab_preserves_newer_answers(server, open_page):
    older_tab = open_page(server.url)
    sort_and_submit(older_tab)
    wait_until_stored(older_tab, '"untried":[],"order":["')
    newer_tab = older_tab.context.new_page()
    newer_tab.goto(f"{server.url}/results")
    get_button(newer_tab, "Sort five more").click()
    expect(newer_tab.locator(ROW_SELECTOR)).to_have_count(5)
    Mouse(newer_tab).move(1, 0)
    get_button(newer_tab, "Update my recommendations").click()
    older_tab.bring_to_front()
    expect(older_tab.get_by_text("What your last five moved")).to_be_visible()
    get_button(older_tab, "Rate the same ten").click()
    wait_until_stored(older_tab, '"kind":"rate"')
    newer_tab.reload()
    expect(newer_tab.get_by_text("What your last five moved")).to_be_visible()


@pytest.mark.parametrize(("label", "row_count"), [("Sort five more", 5), ("This one needs", 10)])
def test_results_clicks_during_navigation_are_ignored(server, open_page, label, row_count):
    page = open_page(server.url)
    sort_and_submit(page)
    wait_for_columns(page)
    page.locator(".pick").first.click()
    expect(page.get_by_role("dialog")).to_be_visible()
    page.keyboard.press("Escape")
    # Delay websocket messages, so that all three clicks precede the page switch.
    page.evaluate("""() => {
        const send = WebSocket.prototype.send;
        WebSocket.prototype.send = function (data) {
            setTimeout(send.bind(this, data.slice()), 300);
        };
    }""")
    get_button(page, label).evaluate("""button => {
        const pick = button.getRootNode().querySelector(".pick") ?? button;
        [button, button, pick].forEach((target, i) => setTimeout(() => target.click(), 100 * i));
    }""")
    page.wait_for_timeout(1500)
    expect(page.locator(ROW_SELECTOR)).to_have_count(row_count)


def test_answer_list_swap_then_submit_leaves_no_error_in_next_list(server, open_page):
    page = open_page(server.url)
    sort_and_submit(page)
    wait_for_columns(page)
    for _ in range(2):
        get_button(page, "Sort five more").click()
        expect(page.locator(ROW_SELECTOR)).to_have_count(5)
        expect(page.locator(".answers .message")).to_have_text("")
        first_name = read_item_names(page)[0]
        page.locator(".swap").first.click()
        expect(page.locator(f"{ROW_SELECTOR} .name").first).not_to_have_text(first_name)
        Mouse(page).move(1, 0)
        get_button(page, "Update my recommendations").click()
        expect(page.get_by_text("What your last five moved")).to_be_visible()


def test_explanation_dialog_discarded_click_is_repeated(server, open_page):
    page = open_page(server.url)
    sort_and_submit(page)
    wait_for_columns(page)
    page.evaluate("""() => {
        const send = WebSocket.prototype.send;
        WebSocket.prototype.send = function (message) {
            const text = new TextDecoder().decode(message);
            if (!/rcr \\d+#/.test(text)) return send.call(this, message);
            WebSocket.prototype.send = send;
            window.isDiscarded = true;
        };
    }""")
    locate_recommendations(page, "rcr").first.click()
    expect(page.get_by_role("dialog")).to_contain_text("Its expected rank")
    assert page.evaluate("window.isDiscarded")
    page.get_by_role("dialog").get_by_role("button", name="Close").click()
    expect(page.get_by_role("dialog")).to_have_count(0)


def test_explanation_dialog_repeated_clicks_reopen_and_restore_focus(server, open_page):
    page = open_page(server.url)
    sort_and_submit(page)
    expect(locate_recommendations(page, "rcr")).to_have_count(5)
    wait_for_columns(page)
    for method_id, index in [("rcr", 0), ("rcr", 0), ("cls", 3)]:
        recommendation = locate_recommendations(page, method_id).nth(index)
        recommendation.click()
        expect(page.get_by_role("dialog").locator(".title b")).to_have_text(
            recommendation.inner_text()
        )
        page.keyboard.press("Escape")
        expect(page.get_by_role("dialog")).to_have_count(0)
        expect(recommendation.locator("xpath=ancestor::button")).to_be_focused()
    add_method(page, "bayes-mf")
    expect(page.get_by_role("dialog")).to_have_count(0)


def test_answer_list_unchanged_order_requires_confirmation(server, open_page):
    page = open_page(server.url)
    get_button(page, "Show my recommendations").dblclick()
    expect(page.get_by_text("You haven't moved anything")).to_be_visible()
    page.wait_for_timeout(500)
    get_button(page, "Yes, this is my order").click()
    expect(locate_recommendations(page, "rcr")).to_have_count(5)


def test_ratings_incomplete_or_constant_display_reason(server, open_page):
    page = open_page(server.url, phone=True, viewport={"width": 360, "height": 740})
    page.get_by_text("Rate them").click()
    driver = Mouse(page)
    for row in range(9):
        driver.rate(row, 3)
    page.reload()
    get_button(page, "Show my recommendations").click()
    expect(page.get_by_text("1 still to rate")).to_be_visible()
    assert is_within_viewport_width(page)
    driver.rate(9, 3)
    get_button(page, "Show my recommendations").click()
    expect(page.locator(".column[data-method='scr']")).to_contain_text(
        "“People who rate like you” compares how ratings rise and fall, and yours are all equal"
    )
    expect(locate_recommendations(page, "taste-ratings")).to_have_count(5)
    assert is_within_viewport_width(page)
    add_method(page, "bayes-mf")
    expect(locate_recommendations(page, "bayes-mf")).to_have_count(5)


def test_answer_list_swipe_scrolls_without_reordering(server, open_page):
    page = open_page(server.url, phone=True, viewport={"width": 390, "height": 600})
    initial_names, driver = read_item_names(page), Touch(page)
    x, y = get_centre(page.locator(ROW_SELECTOR).nth(4))
    page.clock.install()
    page.clock.pause_at(time.time() + 60)  # Under load, the swipe would become a long press.
    driver.dispatch_touch("touchStart", x, y)
    for step in range(1, 11):
        driver.dispatch_touch("touchMove", x, y - 20 * step)
    driver.dispatch_touch("touchEnd")
    page.clock.resume()
    page.wait_for_function("document.querySelector('[data-testid=stMain]').scrollTop > 100")
    assert read_item_names(page) == initial_names


def test_start_over_random_draw_replaces_items_and_clears_answers(server, open_page):
    page = open_page(server.url)
    initial_names = read_item_names(page)
    Mouse(page).move(1, 0)
    get_button(page, "Show my recommendations").click()
    expect(locate_recommendations(page, "rcr")).to_have_count(5)
    page.get_by_role("link", name="Try it").click()
    get_button(page, "Start over").click()
    get_button(page, "random ten").click()
    expect(page.locator(f"{ROW_SELECTOR} .name")).not_to_have_text(
        [initial_names[1], initial_names[0], *initial_names[2:]]
    )
    assert set(read_item_names(page)) != set(initial_names)
    page.get_by_role("link", name="Results").click()
    expect(page.get_by_text("There is nothing here yet")).to_be_visible()


def test_demo_state_after_server_restart_is_restored(new_server, open_page):
    server = new_server()
    page = open_page(server.url)
    Mouse(page).move(2, 0)
    order = read_item_names(page)
    server.stop()
    expect(page.get_by_text("The connection is lost")).to_be_in_viewport()
    page.wait_for_timeout(4000)  # Streamlit opens its dialog after several failed pings.
    expect(page.get_by_role("dialog")).to_have_count(0)
    frames = []
    page.on(
        "websocket", lambda socket: socket.on("framereceived", lambda frame: frames.append(frame))
    )
    server.start()
    wait_until_rendered(page, frames, "Start over")
    expect(page.get_by_text("The connection is lost")).to_have_count(0)
    get_button(page, "Show my recommendations").click()
    wait_for_columns(page)
    page.locator(".pick").first.click()
    expect(page.get_by_role("dialog")).to_contain_text(f"Your answer on {order[0]}")

    page.keyboard.press("Escape")
    server.stop()
    page.wait_for_timeout(200)
    frames.clear()
    server.start()
    wait_until_rendered(page, frames, "Go further")
    get_button(page, "Sort five more").click()
    expect(page.locator(ROW_SELECTOR)).to_have_count(5)


def test_answer_list_double_tap_replaces_one_item_and_keeps_saved_order(server, open_page):
    page = open_page(server.url)
    expect(page.get_by_text("By keyboard")).to_be_in_viewport(ratio=1)
    assert page.get_by_text("By keyboard").bounding_box()["width"] > 100
    sort_and_submit(page)
    expected = locate_recommendations(page, "rcr")
    expect(expected).to_have_count(5)
    expected = expected.all_inner_texts()
    get_button(page, "Rate the same ten").click()
    expect(page.locator(".scale")).to_have_count(10)
    initial_names = read_item_names(page)
    Mouse(page).rate(2, 4)
    page.clock.set_fixed_time(time.time())  # Under load, the taps would be too far apart.
    page.locator(".swap").nth(2).click()
    expect(page.locator(".undo-prompt")).to_contain_text(f"This replaces {initial_names[2]}")
    page.locator(".swap").nth(2).click()

    page.get_by_role("link", name="Results").click()
    expect(locate_recommendations(page, "rcr")).to_have_text(expected)
    page.get_by_role("link", name="Try it").click()
    get_button(page, "Undo").click()
    expect(page.locator(f"{ROW_SELECTOR} .name")).to_have_text(initial_names)
    expect(page.locator(ROW_SELECTOR).nth(2).get_by_role("radio").nth(3)).to_be_checked()


def test_answer_list_drag_over_header_scrolls_to_first_position(server, open_page):
    page = open_page(server.url, phone=True, viewport={"width": 360, "height": 560})
    names, driver = read_item_names(page), Touch(page)
    x, y = get_centre(page.locator(".handle").last)
    driver.dispatch_touch("touchStart", x, y)
    for step in range(1, 9):
        driver.dispatch_touch("touchMove", x, y + (20 - y) * step / 8)
    page.wait_for_function("document.querySelector('[data-testid=stMain]').scrollTop < 1")
    driver.dispatch_touch("touchEnd")
    expect(page.locator(f"{ROW_SELECTOR} .name")).to_have_text([names[-1], *names[:-1]])

    page.get_by_test_id("stExpandSidebarButton").tap()
    page.get_by_role("link", name="Results").tap()
    expect(page.get_by_test_id("stSidebar")).to_have_attribute("data-collapsed", "true")
