"""Two processes that share only PostgreSQL, behind nginx with docs/nginx.conf."""

import re
import signal
import time
from concurrent.futures import ThreadPoolExecutor
from contextlib import closing

import pytest
import sqlalchemy as sa
from playwright.sync_api import expect

from benchmarks.classroom_clients import Browser, Phone
from benchmarks.servers import Server
from nantonac.survey.responses import read_responses
from nantonac.survey.storage.location import DATABASE_URL_VARIABLE
from nantonac.survey.storage.store import StudyStore
from tests.browser.drivers import get_button
from tests.browser.survey_drivers import (
    HostedStudy,
    complete_study,
    expect_step,
    open_signed_in_page,
    rate_items,
    submit_step,
)
from tests.browser.test_classroom import (
    PROJECTOR_VIEWPORT,
    complete_sort_steps,
    expect_projector_state,
    join_room,
)

STUDENT_COUNT, RESPONDENT_COUNT = 30, 10
BLOCKED_WRITES_QUERY = (
    "SELECT count(*) FROM pg_locks WHERE NOT granted AND relation = 'answers'::regclass"
)


@pytest.fixture
def server_pair(browser, postgres_url, tmp_path):
    """Two servers started concurrently on an empty database, with separate data directories."""
    env = {DATABASE_URL_VARIABLE: postgres_url, "NANTONAC_PUBLIC_URL": "https://class.test"}
    servers = [Server(tmp_path / name, env=env, wait=False) for name in "ab"]
    try:
        for server in servers:
            server.wait_until_up()
        yield servers
    finally:
        for server in servers:
            server.stop()
    assert not [server for server in servers if "Traceback" in server.log.read_text()]


def is_signed_in(server, cookies, code):
    client = Browser(server.port)
    client.cookies = cookies
    with closing(client):
        try:
            return bool(client.request("GET", f"/study-export?code={code}"))
        except RuntimeError as error:
            return False if "403" in str(error) else pytest.fail(str(error))


def test_failover_loses_no_answer_or_sign_in(server_pair, new_proxy, open_page):
    (key_server,) = [server for server in server_pair if server.key]
    proxy, study = new_proxy(*server_pair), HostedStudy(server_pair[0])
    teacher = open_signed_in_page(
        open_page,
        key_server,
        f"{proxy.url}/organiser",
        viewport=PROJECTOR_VIEWPORT,
        ignore_https_errors=True,
    )
    (teacher_port,) = proxy.read_upstream_ports("GET", "/organiser")[-1]
    survivor, killed = sorted(server_pair, key=lambda server: server.port == teacher_port)
    cookies = {cookie["name"]: cookie["value"] for cookie in teacher.context.cookies()}
    get_button(teacher, "Start a room").click()
    code = teacher.locator(".screen .code").inner_text().replace(" ", "").lower()

    # Route the real browser to the teacher's process too.
    phone = open_page("about:blank", phone=True, ignore_https_errors=True)
    route = {"name": "nantonac_route", "value": cookies["nantonac_route"], "url": proxy.url}
    phone.context.add_cookies([route])
    phone.goto(f"{proxy.url}/?study={code}")
    join_room(phone)
    clients = [Phone(proxy.plain_port, code) for _ in range(STUDENT_COUNT)]
    clients += [Phone(proxy.plain_port, study.code) for _ in range(RESPONDENT_COUNT)]
    students, submitted = clients[:STUDENT_COUNT], {}

    def submit_answer(client):
        client.send_action(**(request := client.build_random_answer()))
        assert client.screen["saved"]
        submitted.setdefault(client, []).append(request["answer"])

    for client in clients:
        client.load()
        client.send_action(action="start")
    expect_projector_state(teacher, joined=STUDENT_COUNT + 1)
    get_button(teacher, "Start sorting").click()
    complete_sort_steps(phone)
    for student in students:
        student.send_action(action="look")  # Both processes know of the new stage at once.
    for client in (*students, *clients):
        submit_answer(client)
    get_button(teacher, "Start rating").click()
    expect_step(phone, 3)
    ratings = rate_items(phone)
    for student in students:
        student.send_action(action="look")
    assert {port for (port,) in proxy.read_upstream_ports("POST")} == {
        server.port for server in server_pair
    }

    # The last answers block on a table lock, so that they are in flight when the process is killed.
    store = StudyStore(study.database_location)
    with closing(store.database), ThreadPoolExecutor(len(clients)) as pool:
        with store.database.begin_write() as connection:
            connection.exec_driver_sql("LOCK TABLE answers IN SHARE MODE")
            with phone.expect_request(lambda request: "submit" in (request.post_data or "")):
                submit_step(phone)
            for _ in range(200):
                if connection.scalar(sa.text(BLOCKED_WRITES_QUERY)):
                    break
                time.sleep(0.05)
            futures = [pool.submit(submit_answer, client) for client in clients]
            time.sleep(0.2)
            killed.stop()
        for future in futures:
            future.result()
        assert killed.process.returncode == -signal.SIGKILL
        assert [killed.port, survivor.port] in proxy.read_upstream_ports("POST")

        # The phone and the projector recover without user input.
        expect(phone.get_by_text("All your answers are saved")).to_be_visible()
        expect_projector_state(teacher, finished=STUDENT_COUNT + 1)
        polled_ports = proxy.read_upstream_ports("POST", "/projector")
        assert (polled_ports[0], polled_ports[-1][-1]) == ([killed.port], survivor.port)
        organiser = teacher.context.new_page()  # Its session starts on the fallback process.
        organiser.goto(f"{proxy.url}/organiser")
        expect(get_button(organiser, "Sign out")).to_be_visible()
        killed.start(wait=False)
        get_button(teacher, "Reveal").click()
        expect_projector_state(teacher, revealed=STUDENT_COUNT + 1)
        expect(phone.locator("#twin")).to_be_visible()
        room, fruit = read_responses(store, code), read_responses(store, study.code)

    def decode_answers(responses, respondent_index):
        ids = [item.id for item in responses.study.catalogue]
        for answers in responses.step_answers.values():
            assert answers.respondent_index.tolist() == list(range(len(responses.respondents)))
            value = dict(
                zip(
                    [ids[i] for i in answers.displayed_items[respondent_index]],
                    answers.value[respondent_index],
                    strict=True,
                )
            )
            yield sorted(value, key=value.get) if answers.step.kind == "sort" else value

    assert (len(room.respondents), len(fruit.respondents)) == (STUDENT_COUNT + 1, RESPONDENT_COUNT)
    stored = [list(decode_answers(room, 1 + index)) for index in range(STUDENT_COUNT)]
    stored += [list(decode_answers(fruit, index)) for index in range(RESPONDENT_COUNT)]
    assert stored == [submitted[client] for client in clients]
    assert list(list(decode_answers(room, 0))[-1].values()) == list(ratings.values())

    # The projector returns to the restarted process, which must fit its models first.
    # A withdrawal through the other process reaches it.
    killed.wait_until_up()
    withdrawing_phone = Phone(survivor.port, code)
    receipt = re.search('name="receipt" value="(.+?)"', students[0].screen["html"])[1]
    withdrawing_phone.send_action(action="withdraw", receipt=receipt)
    teacher.locator(f".screen[data-revealed='{STUDENT_COUNT}']").wait_for(timeout=120_000)

    # The organiser's session stays on the fallback process, and nginx retries its uploads there.
    for _ in range(100):
        if (ports := proxy.read_upstream_ports("GET", "/_stcore/health")) and ports[-1] == [
            killed.port
        ]:
            break
        organiser.evaluate("fetch('/_stcore/health', {cache: 'no-store'})")
        time.sleep(0.1)
    upload = {"name": "broken.zip", "mimeType": "application/zip", "buffer": b"PK"}
    with organiser.expect_response("**/upload_file/**") as upload_response:
        organiser.locator("input[type=file]").nth(1).set_input_files(upload)
    assert upload_response.value.ok
    assert proxy.read_upstream_ports("PUT", "/_stcore/upload_file/.*") == [
        [killed.port, survivor.port]
    ]

    assert [is_signed_in(server, cookies, code) for server in server_pair] == [True, True]
    get_button(organiser, "Sign out").click()
    expect(get_button(organiser, "Sign in")).to_be_visible()
    assert [is_signed_in(server, cookies, code) for server in server_pair] == [False, False]


def test_projector_unanswered_poll_times_out_and_recovers(shared_server, open_page):
    teacher = open_signed_in_page(open_page, shared_server, f"{shared_server.url}/organiser")
    teacher.clock.install()
    get_button(teacher, "Start a room").click()
    expect_projector_state(teacher, joined=0)
    with teacher.expect_request("**/projector?*"):
        teacher.route("**/projector?*", lambda route: None)
    with teacher.expect_request("**/projector?*"):
        teacher.clock.run_for(6_000)
    expect(teacher.get_by_text("Reconnecting")).to_be_visible()
    teacher.unroute("**/projector?*")
    expect(teacher.get_by_text("Reconnecting")).to_have_count(0)


def test_app_works_under_base_path(new_server, open_page):
    server = new_server(env={"STREAMLIT_SERVER_BASE_URL_PATH": "/lab"})
    server.url += "/lab"
    study = HostedStudy(server)
    organiser = open_signed_in_page(open_page, server, study.page_url)
    with organiser.expect_response("**/lab/static/js/index.*.js") as script:
        organiser.reload()
    assert script.value.headers["content-encoding"] == "gzip"
    expect(organiser.get_by_test_id("stCode")).to_have_text(study.url)
    complete_study(respondent := open_page(study.url, phone=True))
    assert [cookie["path"] for cookie in respondent.context.cookies()] == ["/lab/"]
    assert "Kiwi" in organiser.request.get(f"{server.url}/study-export?code={study.code}").text()


def test_kiosk_idle_timeout_clears_screen(shared_server, open_page):
    study = HostedStudy(shared_server, kiosk=True)
    page = open_page("about:blank")
    page.clock.install()
    page.goto(study.url)
    complete_study(page)

    def advance_idle_time(seconds):
        def backdate_responses(store):
            with store.database.begin_write() as connection:
                update = "UPDATE responses SET seen_at = seen_at - :seconds WHERE study = :code"
                connection.execute(sa.text(update), {"seconds": seconds, "code": study.code})

        study.run_with_store(backdate_responses)
        with page.expect_response(study.url) as reply:
            page.clock.run_for(15_000)
        return reply.value.json()["html"]

    assert "All your answers are saved" in advance_idle_time(60)
    advance_idle_time(61)
    expect(get_button(page, "I agree, start")).to_be_visible()
    assert study.read_responses().finished.tolist() == [True]
