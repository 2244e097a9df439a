"""A room from start to finish, with the phones on plain HTTP at a non-localhost hostname."""

import io
import re
from contextlib import closing

import segno
from PIL import Image
from playwright.sync_api import expect

from nantonac.core.paths import BUNDLE_DIRECTORY
from nantonac.core.translation import get_language_name
from nantonac.survey.respondent.session import RespondentSession
from nantonac.survey.storage.store import StudyStore
from nantonac.survey.tokens import generate_token
from nantonac.web.ui.classroom.deck import SLIDES
from tests.browser.conftest import OTHER_NAME
from tests.browser.drivers import Keyboard, get_button, get_centre, sign_in
from tests.browser.pseudo_locale import PSEUDO_LANGUAGE, find_untranslated_texts, pseudo_translate
from tests.browser.survey_drivers import (
    HOSTILE_TEXT,
    expect_step,
    open_signed_in_page,
    rate_items,
    sort_items,
    submit_step,
)

PROJECTOR_VIEWPORT = {"width": 1280, "height": 720}
SMALL_PHONE_VIEWPORT = {"width": 360, "height": 720}

# Returns the count of overflowing boxes, and the smallest font size of visible text in pixels.
LAYOUT_SCRIPT = """(slide) => {
  const roots = [slide, slide.querySelector("#lesson")?.shadowRoot].filter(Boolean);
  const elements = [slide, ...roots.flatMap((root) => [...root.querySelectorAll("*")])];
  const overflowing = elements.filter((element) => element.matches("section, .part, .map-key")
    && (element.scrollHeight > element.clientHeight + 2
      || element.scrollWidth > element.clientWidth + 2));
  const hasText = (element) =>
    [...element.childNodes].some((node) => node.nodeType === 3 && node.data.trim());
  const sizes = elements.filter((element) => hasText(element) && element.checkVisibility())
    .map((element) => parseFloat(getComputedStyle(element).fontSize));
  return [overflowing.length, Math.min(...sizes.filter(Boolean))];
}"""


def expect_projector_state(teacher, **counts):
    for name, value in counts.items():
        expect(teacher.locator(".screen")).to_have_attribute(f"data-{name}", str(value))


def check_slide_layout(teacher):
    expect(teacher.get_by_text("Working it out")).to_have_count(0)
    overflow_count, min_font_size = teacher.locator("#slide").evaluate(LAYOUT_SCRIPT)
    assert (overflow_count, min_font_size >= 20) == (0, True), teacher.url


def press_key(teacher, key):
    """Wait until the guard against double presses has ended, then press `key`."""
    expect(teacher.locator("#next[aria-disabled=true]")).to_have_count(0)
    teacher.keyboard.press(key)


def read_lesson_plan():
    """Return the rows of the plan in docs/lesson.md: minutes, slide, instruction and question."""
    text = (BUNDLE_DIRECTORY / "docs" / "lesson.md").read_text(encoding="utf-8")
    return re.findall(r"^\| (\d+–\d+|Optional) \| (.*?) \| (.*?) \| (.*?) \|$", text, re.MULTILINE)


def join_room(phone):
    get_button(phone, "Join the room").click()
    return phone.locator("#nickname").inner_text()


def complete_sort_steps(phone):
    for step in (1, 2):
        expect_step(phone, step)
        sort_items(phone)
        submit_step(phone)


def submit_classmate_responses(store, code, student_count):
    for _ in range(student_count):
        session = RespondentSession(store, code, generate_token())
        screen = session.start()
        while screen.step:
            ids = [item.id for item in screen.items]
            ratings = {item_id: 1 + int(item_id) % 5 for item_id in ids}
            screen = session.submit(screen.key, ids if screen.step.kind == "sort" else ratings)


class Lesson:
    """Carries out the plan's instructions. The teacher uses only the keyboard."""

    def __init__(self, server, open_page, check_accessibility):
        self.server, self.open_page, self.check_accessibility = (
            server,
            open_page,
            check_accessibility,
        )
        self.teacher = open_signed_in_page(
            open_page, server, f"{server.url}/organiser", viewport=PROJECTOR_VIEWPORT
        )
        get_button(self.teacher, "Start a room").click()
        self.displayed_code = self.teacher.locator(".screen .code").inner_text()
        self.code, self.phones = self.displayed_code.replace(" ", "").lower(), []

    def open_phone(self, path, **options):
        url = f"http://{OTHER_NAME}:{self.server.port}{path}"
        return self.open_page(url, phone=True, viewport=SMALL_PHONE_VIEWPORT, **options)

    def press_buttons(self, *names_and_results, page=None):
        page = page or self.teacher
        for name, expected in names_and_results:
            Keyboard(page).press(page.get_by_role("button", name=name, exact=True))
            expect(page.locator(".result b")).to_have_text(expected)

    def run_join(self):
        teacher, link = self.teacher, f"/?study={self.code}"
        qr = segno.make_qr(f"http://{OTHER_NAME}{link}", error="m")
        expect(teacher.locator(".qr")).to_have_attribute(
            "src", qr.svg_data_uri(light="#fff", omitsize=True)
        )
        scanner, code_phone = self.open_phone(link), self.open_phone("/join", color_scheme="dark")
        assert not scanner.evaluate("isSecureContext")
        code_phone.get_by_role("textbox").fill(self.displayed_code)
        get_button(code_phone, "Go to the room").click()
        join_room(code_phone)
        nickname = join_room(scanner)
        scanner.get_by_text("Changing browser?").click()
        get_button(scanner, "Copy my code").click()
        expect(get_button(scanner, "Copied")).to_be_visible()
        self.check_accessibility(scanner)
        default_browser = self.open_phone(link)
        default_browser.locator("summary", has_text="Already joined").click()
        default_browser.get_by_role("textbox").press("Control+v")
        get_button(default_browser, "Go on where I stopped").click()
        expect(default_browser.locator("#nickname")).to_have_text(nickname)
        scanner.goto(
            link.replace("/?study", f"http://{OTHER_NAME}:{self.server.port}/projector?room")
        )
        expect(scanner.get_by_text("The key would cross the network")).to_be_visible()
        scanner.close()
        expect_projector_state(teacher, joined=2)
        self.phones = [default_browser, code_phone]

    def run_sort(self):
        for phone in self.phones:
            complete_sort_steps(phone)
            expect(phone.get_by_text("This page moves on")).to_be_visible()
        expect_projector_state(self.teacher, sorted=2)
        self.phones[1].context.set_offline(True)  # Until after the stage has changed.

    def run_rate(self):
        teacher = self.teacher
        self.phones[1].context.set_offline(False)
        expect(teacher.locator(".scale li").nth(3)).to_have_text("4Like")
        press_key(teacher, "PageDown")  # An early reveal, confirmed and then undone.
        expect(teacher.locator("#question")).to_contain_text("0 of 2 students have finished")
        press_key(teacher, "PageDown")
        expect(teacher.get_by_text("wait until 5 students have finished")).to_be_visible()
        Keyboard(teacher).press(get_button(teacher, "Undo the reveal"))
        expect_projector_state(teacher, stage="rate", slide="rate")
        for phone in self.phones:
            expect_step(phone, 3)
            expect(phone.locator(".scale label").nth(3)).to_have_text("4 Like")
            rate_items(phone)
            submit_step(phone)
            expect(phone.get_by_text("when your teacher reveals")).to_be_visible()
        store = StudyStore(self.server.data_directory / "studies.sqlite")
        with closing(store.database):
            submit_classmate_responses(store, self.code, 6)
        expect_projector_state(teacher, joined=8, finished=8)

    def run_order(self):
        expect(self.teacher.locator("#included")).to_have_text("8 included")
        self.server.stop()
        expect(self.teacher.get_by_text("Reconnecting")).to_be_visible()
        self.server.start()
        expect(self.teacher.get_by_text("Reconnecting")).to_have_count(0)
        expect_projector_state(self.teacher, slide="order", revealed=8)

    def run_scale(self):
        expect(self.teacher.get_by_role("rowheader", name="4 Like", exact=True)).to_be_visible()

    def run_learn_scales(self):
        self.press_buttons(("Too polite", "0.00"))

    def run_learn_spearman(self):
        phone = self.phones[0]
        expect(phone.locator(".result")).to_contain_text("The example’s ρ")
        moves = [("Move Tuna up", "0.70"), ("Move Octopus up", "0.90"), ("Move Octopus up", "1.00")]
        self.press_buttons(*moves, page=phone)
        phone.reload()
        expect(phone.locator(".result")).to_have_text("Your ρ with the diner is 1.00")
        self.check_accessibility(phone)
        get_button(phone, "Back to my results").click()
        expect(phone.locator(".twin")).to_be_visible()
        get_button(phone, "Open the lesson").click()
        expect(phone.locator(".result")).to_be_visible()

    def run_learn_neighbours(self):
        expect(self.teacher.locator(".score").last).to_have_text("−1.00")
        self.press_buttons(("Move Octopus up", "1.00"))
        expect(self.teacher.locator(".score").last).to_have_text("+1.00")

    def run_learn_prediction(self):
        self.press_buttons(("No opposites", re.compile(r"\d")))
        expect(self.teacher.get_by_text("no vote").first).to_be_visible()

    def run_learn_groups(self):
        for number, expected in enumerate(["B, D", "B, C", "done"], 1):
            self.press_buttons((f"Round {number}", "?"), ("Show who moves", expected))

    def run_groups(self):
        expect(self.teacher.locator("#verdict")).to_contain_text("No evidence")

    def run_learn_baseline(self):
        self.press_buttons(("5,000", re.compile(r"\d")))
        expect(get_button(self.teacher, "5,000")).to_have_attribute("aria-pressed", "true")

    def run_learn_taste(self):
        initial_score = self.teacher.locator(".result b").inner_text()
        for index in (2, 1, 0):
            Keyboard(self.teacher).press(get_button(self.teacher, "Move Octopus up"))
            expect(self.teacher.locator(".sorter li").nth(index)).to_contain_text("Octopus")
        assert float(self.teacher.locator(".result b").inner_text()) > float(initial_score)

    def run_map(self):
        expect(self.teacher.locator(".map-label[style*=visible]").first).to_be_visible()
        for phone in self.phones:
            expect(phone.locator(".map-student")).to_be_in_viewport()
        self.check_accessibility(self.phones[1])

    def run_class_evaluation(self):
        expect(self.teacher.locator(".scores .interval")).to_have_count(6)

    def run_twins(self):
        expect(self.phones[0].locator(".twin")).to_be_in_viewport()
        Keyboard(self.teacher).press(get_button(self.teacher, "End the class"))
        expect(self.teacher.locator("#question")).to_be_visible()
        press_key(self.teacher, "Enter")
        expect(self.teacher.get_by_text("The room is closed")).to_be_visible()

    def run_learn_defaults(self):
        self.press_buttons(("None", "−0.10"))

    def run_learn_factors(self):
        self.press_buttons(("Variance", "3.62"))


def test_lesson_plan_can_be_followed_by_keyboard(new_server, open_page, check_accessibility):
    lesson = Lesson(
        new_server("--public-url", f"http://{OTHER_NAME}"), open_page, check_accessibility
    )
    teacher, plan = lesson.teacher, read_lesson_plan()
    with teacher.expect_popup() as popup:
        teacher.keyboard.press("n")
    notes = popup.value
    expect(notes.locator("#slide tr")).to_have_count(1 + len(plan))
    for index, (minutes, title, instruction, question) in enumerate(plan):
        if index:
            press_key(teacher, ("ArrowRight", "PageDown", "Space", "ArrowDown")[index % 4])
        expect(teacher.locator("#slide")).to_have_attribute("aria-label", title)
        slide_id = teacher.locator(".screen").get_attribute("data-slide")
        expect(notes.locator("dl")).to_contain_text(f"Do{instruction}. Ask{question}")
        expect(notes.locator(".timing")).to_contain_text(minutes)
        for phone in lesson.phones if index > 2 else ():
            if slide_id.startswith("learn-"):
                expect(phone.get_by_role("heading", name=title.partition(". ")[2])).to_be_visible()
            else:
                expect(phone.locator(".twin")).to_be_visible()
            assert (
                phone.evaluate("document.documentElement.scrollWidth")
                <= SMALL_PHONE_VIEWPORT["width"]
            )
        # The other slides' instructions are only spoken.
        if slide_id not in ("contradictions", "vote"):
            getattr(lesson, f"run_{slide_id.replace('-', '_')}")()
        check_slide_layout(teacher)
        if slide_id in ("join", "order", "learn-groups", "map", "class_evaluation"):
            check_accessibility(teacher)

    for key in ("ArrowLeft", "PageUp"):
        teacher.keyboard.press(key)
    expect_projector_state(teacher, slide="twins")
    for key in ("m", "ArrowUp", "ArrowUp", "Enter"):
        teacher.keyboard.press(key)
    expect_projector_state(teacher, slide="vote")


def test_rehearsal_on_own_items_becomes_a_real_room(new_server, open_page):
    server = new_server()
    teacher = open_page(f"{server.url}/projector?room=unknown", viewport=PROJECTOR_VIEWPORT)
    sign_in(teacher, server.key)
    expect(teacher.get_by_text("There is no room at this address")).to_be_visible()
    teacher.get_by_role("link", name="← Organiser").click()
    teacher.get_by_label("The room's title").fill("Films of 7B")
    teacher.get_by_label("Class size").fill("8")
    teacher.get_by_text("Use your own items").click()
    item_input = teacher.get_by_label("items, one on each line")
    item_input.fill("Tea\nCoffee")
    get_button(teacher, "Rehearse").click()
    expect(teacher.get_by_text("A room takes 6 to 200 items")).to_be_visible()
    item_input.fill("\n".join([HOSTILE_TEXT, *(f"Film {number}" for number in range(14))]))
    Image.new("RGB", (40, 30), "teal").save(picture := io.BytesIO(), "PNG")
    upload = {"name": "film 3.png", "mimeType": "image/png", "buffer": picture.getvalue()}
    with teacher.expect_response("**/upload_file/**"):
        teacher.locator("input[type=file]").first.set_input_files(upload)
    get_button(teacher, "Rehearse").click()
    expect_projector_state(teacher, joined=8, sorted=0)

    position = get_centre(get_button(teacher, "Start sorting"))
    teacher.mouse.click(*position)
    teacher.wait_for_timeout(350)
    teacher.mouse.click(*position)
    teacher.wait_for_timeout(1000)
    expect_projector_state(teacher, stage="sort", sorted=8)
    for label in ("Start rating", "Reveal"):
        get_button(teacher, label).click()
    expect(teacher.get_by_text(HOSTILE_TEXT)).to_be_visible()
    expect(teacher.locator(".list img")).to_have_count(1)
    expect(teacher.get_by_text("these students are simulated")).to_be_visible()
    check_slide_layout(teacher)

    teacher.goto(teacher.url.replace("slide=order", "slide=map"))
    expect(teacher.locator(".map-label[style*=visible]").first).to_be_visible()
    check_slide_layout(teacher)
    unlabelled_names = teacher.locator(".map-label:not([style*=visible])").all_text_contents()
    assert teacher.locator(".map-label").count() == 15
    assert all(name in teacher.locator(".map-rest").inner_text() for name in unlabelled_names)

    get_button(teacher, "Start a real room").click()
    expect(teacher.locator("#unreachable code")).to_have_text(
        f"nantonac serve --host 0.0.0.0 --port {server.port}"
    )
    expect(teacher.locator(".qr")).to_have_count(0)
    teacher.get_by_role("link", name="← Organiser").click()
    expect(teacher.locator(".room .muted").first).to_contain_text(re.compile(r"\d{4}, \d\d:\d\d"))
    expect(teacher.get_by_text("Films of 7B")).to_have_count(2)  # The room and its rehearsal.


def test_class_in_pseudo_locale_has_no_untranslated_text(pseudo_locale_server, open_page):
    def expect_translated(page, selector):
        expect(page.locator(selector).first).to_be_visible(timeout=120_000)
        romanized = page.locator(".aliases").all_text_contents()
        receipt_pattern = r"(\w{4}-){3}\w{4}"
        assert set(find_untranslated_texts(page, [receipt_pattern])) <= set(romanized)

    server, language = pseudo_locale_server, PSEUDO_LANGUAGE
    teacher = open_signed_in_page(open_page, server, f"{server.url}/organiser")
    teacher.get_by_role("combobox", name="The room's language").click()
    teacher.get_by_role("option", name=get_language_name(language)).click()
    get_button(teacher, "Start a room").click()
    expect_translated(teacher, "#unreachable")
    code = re.search(r"room=(\w+)", teacher.url)[1]
    phone = open_page(f"{server.url}/join?code=unknown", phone=True, locale=language)
    expect_translated(phone, "#join")
    phone.goto(f"{server.url}/?study={code}")
    phone.locator("[data-action=start]").click()
    expect_translated(phone, ".student")
    for slide_id in ("sort", "rate"):
        press_key(teacher, "PageDown")
        expect_translated(teacher, f"[data-slide={slide_id}].screen")
    press_key(teacher, "PageDown")
    expect_translated(teacher, "#question")
    press_key(teacher, "PageDown")
    expect_translated(teacher, "[data-slide=order].screen")
    for step_number, answer_step in enumerate([sort_items, sort_items, rate_items]):
        expect(phone.locator("progress")).to_have_attribute("value", str(step_number))
        answer_step(phone)
        submit_step(phone)
    expect_translated(phone, ".twin")
    store = StudyStore(server.data_directory / "studies.sqlite")
    with closing(store.database):
        submit_classmate_responses(store, code, 5)
    expect_translated(phone, ".map-student")
    for slide in list(SLIDES.values())[3:]:
        expect_projector_state(teacher, slide=slide.id)
        expect(teacher.get_by_text(pseudo_translate("Working it out"))).to_have_count(0)
        expect_translated(teacher, ".result" if slide.step_id else "#slide > *")
        press_key(teacher, "PageDown")
    expect_translated(phone, ".result")
    teacher.context.set_offline(True)
    expect_translated(teacher, "#note:not(:empty)")


def test_room_polling_after_withdrawal_during_lesson_slide_continues(
    shared_server, open_page, make_study
):
    store = StudyStore(shared_server.data_directory / "studies.sqlite")
    with closing(store.database):
        code = store.create_study(make_study(), room=True)
        phone = open_page(f"{shared_server.url}/?study={code}", phone=True)
        phone.route("**/room-pulse?*", lambda route: route.abort())
        phone.locator("[data-action=start]").click()
        RespondentSession(store, code, None).withdraw(phone.locator("#own-code").input_value())
        store.change_stage(code, "join", "join", "learn-scales")
        phone.unroute("**/room-pulse?*")
        phone.locator("[data-action=start]").click()
        expect(phone.locator("#lesson-panel")).to_be_visible()
        store.delete_study(code)  # Other tests check the shared server's Organiser page.
