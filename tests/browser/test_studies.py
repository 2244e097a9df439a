"""The organiser's study pages: creation, settings, results, export and publishing."""

import io
import json
import re
import zipfile

from playwright.sync_api import expect

from nantonac.core.paths import BUNDLE_DIRECTORY
from nantonac.core.privacy import MIN_GROUP_SIZE
from nantonac.survey.definition.parsing import parse_study
from nantonac.survey.respondent.session import RespondentSession
from nantonac.survey.tokens import generate_token
from tests.browser.drivers import (
    get_button,
    open_menu_page,
    read_item_names,
    sign_in,
    sort_and_submit,
    wait_for_columns,
)
from tests.browser.survey_drivers import (
    COMMENT,
    HOSTILE_TEXT,
    RATE,
    SORT,
    HostedStudy,
    accept_consent,
    complete_study,
    download_export,
    expect_step,
    open_section,
    open_signed_in_page,
    open_tab,
    rate_items,
    read_csv,
    sort_items,
)


def test_first_study_guide_followed_in_order_exports_the_answers(new_server, open_page):
    guide = (BUNDLE_DIRECTORY / "docs" / "first-study.md").read_text(encoding="utf-8")
    labels = iter(re.findall(r"\*\*(.+?)\*\*", guide))
    items = re.search(r"```text\n(.*?)```", guide, re.DOTALL)[1].split()

    def click_next_label(page, role="button"):
        """Click the element with the guide's next bold label."""
        page.get_by_role(role, name=next(labels)).first.click()

    server = new_server()
    page = open_page(server.url + re.search(r"<http://localhost:8501(\S+)>", guide)[1])
    page.get_by_label("Organiser's key", exact=True).fill(server.key)
    with page.expect_response("**/organiser-cookie"):
        click_next_label(page)
    click_next_label(page)
    page.get_by_label("Title", exact=True).fill("Desserts")
    page.get_by_label("Items, one on each line").fill("\n".join(items))
    click_next_label(page)
    with page.expect_popup() as preview:
        click_next_label(page, "link")
    expect(preview.value.get_by_text("This is a preview")).to_be_visible()
    complete_study(preview.value, "This is the end of the preview")
    preview.value.close()
    click_next_label(page)
    expect(page.get_by_text("The study is taking answers")).to_be_visible()

    respondent = open_page(page.get_by_test_id("stCode").inner_text().strip(), phone=True)
    click_next_label(respondent)
    order = sort_items(respondent)
    click_next_label(respondent)
    expect_step(respondent, 2)
    ratings = rate_items(respondent)
    click_next_label(respondent)
    expect(respondent.get_by_text("All your answers are saved")).to_be_visible()

    click_next_label(page, "radio")
    expect(page.get_by_text("An analysis needs at least 2 respondents")).to_be_visible()
    expect(page.get_by_text("1 of 1 responses")).to_be_visible()
    click_next_label(page, "radio")
    with page.expect_download() as download_event:
        click_next_label(page, "link")
    assert next(labels, None) is None
    with zipfile.ZipFile(download_event.value.path()) as archive:
        table = read_csv(archive.read("long.csv"))
        assert "codebook.csv" in archive.namelist()
    assert sorted(order) == sorted(items)
    assert table.dropna(subset="rank").sort_values("rank")["name"].tolist() == order
    assert dict(table.dropna(subset="rating")[["name", "rating"]].to_numpy()) == ratings


def apply_changes(page):
    expect(page.get_by_text("are pending")).to_be_visible()
    get_button(page, "Apply the changes").click()
    expect(page.get_by_text("saved and in effect")).to_be_visible()


def test_settings_form_after_first_answer_locks_consent_and_steps(shared_server, open_page):
    items = [
        {"name": HOSTILE_TEXT, "id": "7", "weight": 2.5},
        {"name": "Fig", "description": "Dried"},
    ]
    study = HostedStudy(
        shared_server,
        title=HOSTILE_TEXT,
        items=[*items, "Kiwi"],
        sets={"some": {"items": [7, "fig", 3]}},
        steps=[SORT | {"prompt": f"Two\nlines {HOSTILE_TEXT}", "set": "some"}, RATE],
        counterbalance=["order", "liking"],
        texts={"agree": HOSTILE_TEXT},
    )
    original = study.read_definition().to_dict()
    page = open_signed_in_page(open_page, shared_server, study.page_url)
    expect(page.get_by_text(HOSTILE_TEXT)).to_be_visible()
    open_section(page, "Settings")
    expect(page.get_by_text("saved and in effect")).to_be_visible()
    assert study.read_definition().to_dict() == original

    open_tab(page, "Running")
    page.get_by_label("Stop when this many have finished").fill("40")
    open_tab(page, "Questions")
    get_button(page, "Add a step: Sort items").click()
    expect(page.get_by_text("Changes to “Steps”, “Quota” are pending")).to_be_visible()
    new_step = page.get_by_test_id("stExpander").filter(has_text="More about this step")
    new_step.locator("summary").press("Enter")
    new_step.get_by_label("Rounds").fill("2")
    new_step.get_by_label("Its name in exports").fill("order")
    expect(page.get_by_role("alert").first).to_contain_text("'order' comes twice")
    new_step.get_by_label("Its name in exports").fill("again")
    open_tab(page, "Running")
    page.get_by_text("Kiosk: people take turns").click()
    open_tab(page, "Items")
    page.get_by_label("Draw this many").fill("2")
    apply_changes(page)
    updated = study.read_definition()
    assert list(updated.expanded_steps) == ["order", "liking", "again-1", "again-2"]
    assert (updated.quota, updated.kiosk, updated.sets["some"].draw) == (40, True, 2)
    assert updated.to_dict()["items"] == original["items"]

    study.simulate_responses(1)
    page.reload()
    open_tab(page, "Questions")
    expect(page.get_by_label("Consent text")).to_be_disabled()
    expect(get_button(page, "Add a step")).to_have_count(0)
    page.get_by_label("Title", exact=True).fill("Renamed")
    apply_changes(page)
    assert study.read_definition().to_dict() == updated.to_dict() | {"title": "Renamed"}
    expect(page.locator("a[href*=elsewhere], img[src*=elsewhere]")).to_have_count(0)


def test_settings_uploaded_table_survives_other_edits(shared_server, open_page):
    study = HostedStudy(shared_server, title="Fruit", items=["Fig", "Kiwi"], steps=[SORT])
    page = open_signed_in_page(open_page, shared_server, study.page_url)
    open_section(page, "Settings")
    open_tab(page, "Items")
    table = {"name": "teas.csv", "mimeType": "text/csv", "buffer": b"name\nSencha\nChai\nAssam\n"}
    with page.expect_response(lambda response: "upload_file" in response.url):
        page.locator("input[type=file][multiple]").set_input_files(table)
    expect(page.get_by_text("Changes to “Items” are pending")).to_be_visible()
    open_tab(page, "Questions")
    get_button(page, "Add a step: Sort items").click()
    expect(page.get_by_text("Changes to “Items”, “Steps” are pending")).to_be_visible()
    apply_changes(page)
    assert [item.name for item in study.read_definition().catalogue] == ["Sencha", "Chai", "Assam"]


def test_new_study_from_file_and_table_is_exported_and_deleted(shared_server, open_page):
    def upload_file(name, text):
        file = {"name": name, "mimeType": "text/plain", "buffer": text.encode()}
        with page.expect_response("**/upload_file/**"):
            page.locator("input[type=file]").set_input_files(file)
        expect(get_button(page, "Create the study")).to_be_enabled()

    page = open_signed_in_page(open_page, shared_server, f"{shared_server.url}/study-new")
    open_section(page, "A study file")
    expect(page.get_by_text("A study file, with any table")).to_be_visible()
    upload_file("teas.json", json.dumps({"title": "Teas", "items": "teas.csv", "steps": [SORT]}))
    get_button(page, "Create the study").click()
    expect(page.get_by_role("alert")).to_contain_text("needs the file 'teas.csv'")
    upload_file("teas.csv", "name,weight\nSencha,2\nAssam,1\n")
    get_button(page, "Create the study").click()
    expect(page.get_by_text("Nobody can answer yet")).to_be_visible()
    open_section(page, "Export")
    exported = parse_study(json.loads(download_export(page, "Study file")))
    assert [(item.name, item.weight) for item in exported.items] == [("Sencha", 2), ("Assam", 1)]

    code = re.search(r"code=(\w+)", page.url)[1]
    open_section(page, "Run")
    page.get_by_text("Delete the whole study").click()
    page.get_by_label("to confirm").fill(code)
    get_button(page, "Delete the study for good").click()
    expect(page.get_by_text(f"Deleted {code}.")).to_be_visible()
    expect(page.locator(f"[data-action='{code}']")).to_have_count(0)


def test_results_unpublished_study_is_accessible_only_to_organiser(shared_server, open_page):
    study = HostedStudy(shared_server, steps=[SORT, RATE, COMMENT], panel={"required": False})
    study.simulate_responses(7, PROLIFIC_PID="panellist")
    accept_consent(open_page(study.url))
    page = open_signed_in_page(open_page, shared_server, f"{shared_server.url}/organiser")
    page.locator(f"[data-action='{study.code}']").click()
    open_section(page, "Results")
    expect(page.get_by_text("8 of 8 responses")).to_be_visible()
    charts = page.get_by_test_id("stVegaLiteChart")
    expect(charts).to_have_count(7)
    for chart in charts.all():
        expect(chart.locator(".role-mark path").first).to_be_attached()
    get_button(page, "Unfinished").click()
    expect(page.get_by_text("7 of 8 responses")).to_be_visible()

    open_section(page, "Export")
    content = download_export(page, "Respondents")
    assert len(read_csv(content)) == 7
    assert b"panellist" not in content
    page.get_by_text("Include the panel's participant ids").click()
    expect(page.locator("a[href*='ids=yes']").first).to_be_visible()
    with zipfile.ZipFile(io.BytesIO(download_export(page, "Everything"))) as archive:
        assert b"panellist3" in archive.read("respondents.csv")

    open_section(page, "Results")
    get_button(page, "Use all responses").click()
    expect(page.get_by_text(f"7 people, from “study:{study.code}”")).to_be_visible()
    other_tab = page.context.new_page()
    other_tab.goto(study.page_url)
    other_tab.get_by_text("Withdraw one response").click()
    other_tab.get_by_label("Id or code").fill("r2")
    get_button(other_tab, "Delete this response for good").click()
    expect(other_tab.get_by_text("copies made by data add, still hold")).to_be_visible()
    get_button(page, "Try it on these items").click()
    assert sorted(read_item_names(page)) == ["Apple", "Fig", "Kiwi", "Plum"]
    expect(page.get_by_text(f"6 people, from “study:{study.code}”")).to_be_visible()

    export_url = f"{shared_server.url}/study-export?code={study.code}"
    assert page.request.get(export_url).ok
    other_tab.get_by_role("link", name="All studies").click()
    get_button(other_tab, "Sign out").click()
    expect(get_button(other_tab, "Sign in")).to_be_visible()
    assert page.request.get(export_url).status == 403
    open_menu_page(page, "Data")
    expect(page.get_by_text("In use now")).to_be_visible()
    expect(page.get_by_text("simulated people")).to_be_visible()
    assert study.code not in read_dataset_options(page)

    sign_in(other_tab, shared_server.key)
    other_tab.locator(f"[data-action='{study.code}']").click()
    get_button(other_tab, "Share results with visitors").click()
    expect(get_button(other_tab, "Stop sharing the results")).to_be_visible()
    visitor = open_page(f"{shared_server.url}/data")
    assert study.code in read_dataset_options(visitor)
    visitor.get_by_role("option", name=study.code).click()
    expect(visitor.get_by_text(f"6 people, from “study:{study.code}”")).to_be_visible()
    get_button(other_tab, "Stop sharing the results").click()
    expect(get_button(other_tab, "Share results with visitors")).to_be_visible()
    get_button(visitor, "Try it on these items").click()
    expect(visitor.get_by_text("simulated people")).to_be_visible()


def test_results_after_data_filter_or_question_changes_reorder_chart(shared_server, open_page):
    def submit_orders(order, respondent_count, is_finished):
        def submit_responses(store):
            for _ in range(respondent_count):
                session = RespondentSession(store, study.code, generate_token())
                screen = session.submit(session.start().key, order, 3, 20)
                if is_finished:
                    session.submit(screen.key, order[::-1], 3, 20)

        study.run_with_store(submit_responses)

    study = HostedStudy(shared_server, steps=[SORT, SORT | {"id": "reversed", "role": "other"}])
    submit_orders(["1", "2", "3", "4"], 2, is_finished=True)
    page = open_signed_in_page(open_page, shared_server, study.page_url)
    open_section(page, "Results")
    chart = page.get_by_test_id("stVegaLiteChart").first

    def expect_labels(expected):
        # Sorted by screen position, since Vega may keep the elements' document order.
        page.wait_for_function(
            """([chart, expected]) => expected == [...chart.querySelectorAll(
                "[aria-label^='Y-axis'] .role-axis-label text"
            )].sort((a, b) => a.getBoundingClientRect().y - b.getBoundingClientRect().y)
                .map(label => label.textContent).filter(Boolean).join(" ")""",
            arg=[chart.element_handle(), expected],
        )

    expect_labels("Apple Fig Kiwi Plum")
    submit_orders(["3", "4", "1", "2"], 5, is_finished=False)
    get_button(page, "Refresh").click()
    expect_labels("Kiwi Plum Apple Fig")
    get_button(page, "Unfinished").click()
    expect_labels("Apple Fig Kiwi Plum")
    expect(page.get_by_text("2 of 7 responses")).to_be_visible()
    expect(page.get_by_text("Based on 2 respondents")).to_be_visible()
    page.get_by_label("Question", exact=True).first.click()
    page.get_by_role("option", name="reversed").click()
    expect_labels("Plum Kiwi Fig Apple")


def read_dataset_options(page):
    expect(get_button(page, "Compare the methods")).to_be_visible()
    page.get_by_label("Data set", exact=True).click()
    expect(page.get_by_role("option", name="simulated")).to_be_visible()
    return " ".join(page.get_by_role("option").all_inner_texts())


def select_dataset(page, name):
    assert name in read_dataset_options(page)
    page.get_by_role("option", name=name).click()


def test_dataset_selector_study_without_preferences_shows_reason(shared_server, open_page):
    study = HostedStudy(shared_server, steps=[COMMENT])
    study.simulate_responses(MIN_GROUP_SIZE)
    study.run_with_store(lambda store: store.set_published(study.code, True))
    page = open_page(f"{shared_server.url}/data")
    select_dataset(page, f"study:{study.code}")
    expect(page.get_by_text("has too few orders or ratings yet")).to_be_visible()
    study.run_with_store(lambda store: store.set_published(study.code, False))


def test_explanation_after_withdrawal_uses_refitted_model(shared_server, open_page):
    study = HostedStudy(
        shared_server, items=[f"Dish {letter}" for letter in "ABCDEFGHIJKL"], steps=[SORT]
    )
    study.simulate_responses(2 * MIN_GROUP_SIZE)
    study.run_with_store(lambda store: store.set_published(study.code, True))
    page = open_page(f"{shared_server.url}/data")
    select_dataset(page, f"study:{study.code}")
    expect(page.get_by_text(f"{2 * MIN_GROUP_SIZE} people, from")).to_be_visible()
    get_button(page, "Try it on these items").click()
    sort_and_submit(page)
    wait_for_columns(page)
    recommendation = page.locator(".column[data-method=popular] .pick").first
    expect(recommendation).to_contain_text(f"{2 * MIN_GROUP_SIZE} people")
    shared_server.run_cli("study", "withdraw", study.code, "--respondent", "r1")
    recommendation.click()
    expect(page.get_by_role("dialog")).to_contain_text(f"From {MIN_GROUP_SIZE} people")
    expect(recommendation).to_contain_text(f"{MIN_GROUP_SIZE} people")
    study.run_with_store(lambda store: store.set_published(study.code, False))


def test_new_adaptive_study_planner_shows_simulated_results(shared_server, open_page):
    page = open_signed_in_page(open_page, shared_server, f"{shared_server.url}/study-new")
    page.get_by_label("Title", exact=True).fill("Teas")
    page.get_by_label("Items, one on each line").fill("\n".join(f"Tea {n}" for n in range(12)))
    page.get_by_role("combobox", name="design of the draw").click()
    page.get_by_role("option", name="Adaptive").click()
    expect(page.get_by_text("Items that lead so far")).to_be_visible()
    get_button(page, "Create the study").click()
    open_section(page, "Settings")
    open_tab(page, "Sample size")
    page.get_by_label("Numbers of respondents").fill("many")
    get_button(page, "Simulate the study").click()
    expect(page.get_by_text("“Numbers of respondents” must be integers")).to_be_visible()
    page.get_by_label("Numbers of respondents").fill("5, 10")
    get_button(page, "Simulate the study").click()
    expect(page.get_by_text("sorts 10 of 12 items, by the adaptive design")).to_be_visible(
        timeout=120_000
    )
    expect(page.get_by_role("columnheader")).to_have_text(["5", "10"])
