"""The Data page: uploads, reading options and stored data sets."""

from playwright.sync_api import expect

from tests.browser.drivers import Mouse, get_button, open_menu_page, read_item_names, sign_in
from tests.factories import make_zip

MARKUP_NAME = "![x](http://elsewhere.test/x.png) <img src=x> **Pie**"
ORDERS_CSV = f"name,Mochi,Flan,{MARKUP_NAME}\n" + "".join(
    f"p{row},{2 + row % 2},{3 - row % 2},1\n" for row in range(7)
)
VERBAL_SCALE_CSV = "name,Mochi,Flan,Tart\n" + "p,Fine,Yum,Meh\nq,Yum,Meh,Fine\n" * 3


def upload_csv(page, text):
    file = {"name": "desserts.csv", "mimeType": "text/csv", "buffer": text.encode()}
    page.locator("input[type=file]").set_input_files(file)


def select_option(page, label, option):
    page.get_by_label(label, exact=True).press_sequentially(option)
    page.get_by_role("option", name=option).click()


def test_upload_with_corrected_reading_is_used_only_in_its_session(server, open_page):
    page = open_page(f"{server.url}/data")
    upload_csv(page, ORDERS_CSV)
    expect(
        page.get_by_text(f"7 people ordered 3 items; the first put {MARKUP_NAME} first")
    ).to_be_visible()
    page.get_by_text("Correct the reading").click()
    page.wait_for_timeout(600)  # A menu closes if the panel around it is still opening.
    select_option(page, "The best is", "The highest number")
    expect(page.get_by_text("the first put Flan first")).to_be_visible()
    expect(get_button(page, "Add for everybody")).to_have_count(0)
    get_button(page, "Use this data").click()
    expect(page.get_by_text("This data has no ratings")).to_be_visible()

    get_button(page, "Try it on these items").click()
    assert sorted(read_item_names(page)) == sorted(["Mochi", "Flan", MARKUP_NAME])
    Mouse(page).move(1, 0)
    get_button(page, "Show my recommendations").click()
    expect(page.get_by_text("Your order beside everyone's")).to_be_visible()
    expect(page.locator(".rows li")).to_have_count(3)

    open_menu_page(page, "Experiments")
    get_button(page, "Run").click()
    expect(page.get_by_text("By item-set size, with 7 people")).to_be_visible(timeout=90_000)
    expect(open_page(server.url).get_by_text("simulated people")).to_be_visible()
    assert "desserts" not in server.run_cli("data", "list")


def test_upload_task_role_is_saved_as_schema_and_loaded_again(server, open_page):
    rows = (
        f"p{n // 2},{n % 2},{order}\n" for n, order in enumerate(["Flan,Tart", "Tart,Flan"] * 4)
    )
    text = "id,visit,1st,2nd\n" + "".join(rows)
    page = open_page(f"{server.url}/data")
    upload_csv(page, text)
    expect(page.get_by_role("alert")).to_contain_text("has several rows")
    page.get_by_label("Role of visit").select_option("task")
    expect(page.get_by_text("4 people ordered")).to_be_visible()
    page.get_by_text("Correct the reading").click()
    with page.expect_download() as download:
        get_button(page, "Save this reading as a schema").click()

    page = open_page(f"{server.url}/data")
    upload_csv(page, text)
    expect(page.get_by_role("alert")).to_contain_text("has several rows")
    page.get_by_text("Correct the reading").click()
    page.get_by_text("with a saved schema").click()
    file = {
        "name": "a.toml",
        "mimeType": "text/plain",
        "buffer": download.value.path().read_bytes(),
    }
    page.locator("input[accept*=toml]").set_input_files(file)
    expect(page.get_by_text("4 people ordered")).to_be_visible()
    expect(page.get_by_label("Role of visit")).to_have_value("task")


def test_upload_invalid_row_or_verbal_scale_prompts_for_correction(new_server, open_page):
    server = new_server()
    page = open_page(f"{server.url}/organiser")
    sign_in(page, server.key)
    page.get_by_role("link", name="Add a table of your own").click()
    expect(page.get_by_text("In use now")).to_be_visible()
    upload_csv(page, "respondent,item,rank\na,Mochi,1\na,Flan,2\na,Tart,soon\n")
    expect(page.get_by_role("alert")).to_contain_text("row 4")

    upload_csv(page, VERBAL_SCALE_CSV)
    get_button(page, "One person's answers").click()
    page.get_by_label("Pick the words from worst to best").click()
    for word in ("Meh", "Fine", "Yum"):
        page.get_by_role("option", name=word).click()
    page.keyboard.press("Escape")
    expect(page.get_by_text("the first liked Flan best")).to_be_visible()
    get_button(page, "Add for everybody").click()
    expect(page.get_by_text("Added desserts for everybody")).to_be_visible()
    assert "desserts" in server.run_cli("data", "list")
    page.wait_for_function("document.cookie.includes('desserts')")
    page.goto(server.url)
    assert sorted(read_item_names(page)) == ["Flan", "Mochi", "Tart"]


def test_upload_role_changes_update_sentence_in_either_orientation(server, open_page):
    page = open_page(f"{server.url}/data", phone=True)
    rows = [
        f"p{p},Pie {i},{1 + (p + i) % 5},{10 + p * i},Z{p % 2}" for p in range(6) for i in range(4)
    ]
    upload_csv(page, "\n".join(["who,what,crunch,shine,zone", *rows]))
    expect(page.get_by_text("These roles are a guess")).to_be_visible()
    expect(page.get_by_label("Role of who")).to_have_value("respondent")
    page.get_by_label("Role of crunch").select_option("ignore")
    page.get_by_label("Role of zone").select_option("ignore")
    expect(page.get_by_text("6 people rated 4 items from 10 to 25")).to_be_visible()
    expect(page.get_by_text("attributes are 'zone'")).to_have_count(0)
    expect(page.get_by_text("These roles are a guess")).to_have_count(0)
    assert page.evaluate("document.documentElement.scrollWidth <= innerWidth")

    page.get_by_text("Set several of the 5 columns").click()
    get_button(page, "Set these columns").click()
    expect(page.get_by_role("alert")).to_contain_text("Mark at least one column")
    expect(page.get_by_label("Role of shine")).to_have_value("ignore")

    upload_csv(page, "name,Mochi,Flan,Tart\na,5,4,4\nb,5,5,1\nc,2,3,3\nd,1,2,2\n")
    expect(page.get_by_text("4 people rated 3 items")).to_be_visible()
    get_button(page, "Swap rows and columns").click()
    expect(page.get_by_text("3 people rated 4 items")).to_be_visible()
    page.get_by_label("Role of d", exact=True).select_option("attribute")
    expect(page.get_by_text("3 people rated 3 items")).to_be_visible()
    get_button(page, "Use this data").click()
    expect(page.get_by_text("People can be grouped by 'd'")).to_be_visible()


def test_upload_zip_with_two_files_offers_selection(server, open_page):
    page = open_page(f"{server.url}/data")
    content = make_zip({"monday.csv": VERBAL_SCALE_CSV, "tuesday.csv": ORDERS_CSV}, directory="")
    file = {"name": "week.zip", "mimeType": "application/zip", "buffer": content}
    page.locator("input[type=file]").set_input_files(file)
    expect(page.get_by_role("alert")).to_contain_text("holds 2 data files")
    select_option(page, "Sheet or file", "tuesday.csv")
    expect(page.get_by_text("7 people ordered 3 items")).to_be_visible()


def test_demo_movielens_shows_recommendations_explanation_and_map(new_server, open_page, real_data):
    page = open_page(new_server("--data", str(real_data / "ml-latest-small")).url)
    assert "Forrest Gump (1994)" in read_item_names(page)
    for row in range(10):
        Mouse(page).rate(row, 1 + row % 5)
    get_button(page, "Show my recommendations").click()
    recommendations = page.locator(".column[data-method='bayes-mf'] .pick")
    expect(recommendations).to_have_count(5, timeout=120_000)  # Waits for a low-priority fit.
    recommendations.first.click()
    expect(page.get_by_role("dialog")).to_contain_text("Your answer on Forrest Gump")
    page.keyboard.press("Escape")
    get_button(page, "Find yourself on the map").click()
    marker = page.locator(".map.wide .marker.visitor")
    expect(marker).to_be_visible(timeout=120_000)  # Likewise, for the taste model.
