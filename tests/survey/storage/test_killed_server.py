"""Kill a real server repeatedly while respondents submit answers."""

import os
import sys
import threading
import time
from concurrent.futures import ThreadPoolExecutor

import psutil
import requests

from benchmarks.servers import Server
from nantonac.survey.tokens import generate_token

KILL_COUNT, QUOTA, RESPONDENT_COUNT, STEP_COUNT = 20, 40, 50, 8
# Imports take most of a start, so this does them once, and forks a server whenever the last exits.
SUPERVISOR = """
import os
import nantonac.cli, nantonac.web.http.routes, nantonac.web.ui.common.navigation
import streamlit.web.cli, streamlit.web.server.starlette.starlette_app
while os.fork():
    os.wait()
nantonac.cli.main()
"""


def test_server_killed_repeatedly_stores_each_answer_exactly_once(
    studies, database, create_open_study, data_directory, tmp_path
):
    code = create_open_study(
        steps=[{"id": f"t{index}", "kind": "text", "prompt": "?"} for index in range(STEP_COUNT)],
        quota=QUOTA,
    )
    (tmp_path / "supervisor.py").write_text(SUPERVISOR)
    python_path = os.pathsep.join([str(tmp_path), *sys.path])
    server = Server(
        data_directory, env={"PYTHONPATH": python_path}, program=("supervisor", "serve", "--port")
    )
    supervisor, deadline = psutil.Process(server.process.pid), time.monotonic() + 400
    # The semaphore admits submissions in batches, and the server is killed during each batch.
    permits, answer_saved = threading.Semaphore(0), threading.Event()
    confirmed, interrupted_actions = [], []

    def run_respondent(number):
        browser = requests.Session()
        browser.trust_env = False
        browser.cookies["nantonac-respondent"] = generate_token()

        def post_with_retry(**payload):
            while time.monotonic() < deadline:
                try:
                    response = browser.post(f"{server.url}/?study={code}", json=payload, timeout=60)
                    response.raise_for_status()
                    return response.json()
                except requests.RequestException:
                    interrupted_actions.append(payload["action"])
                    time.sleep(0.2)
            raise TimeoutError

        screen = post_with_retry(action="start")
        while screen["key"] and permits.acquire(timeout=400):
            text = f"{number}/{screen['key']}"
            screen = post_with_retry(action="submit", key=screen["key"], answer=text)
            assert screen["saved"]
            confirmed.append(text)
            answer_saved.set()

    try:
        with ThreadPoolExecutor(RESPONDENT_COUNT) as pool:
            futures = [pool.submit(run_respondent, number) for number in range(RESPONDENT_COUNT)]
            for _ in range(KILL_COUNT):
                answer_saved.clear()
                permits.release(QUOTA * STEP_COUNT // (KILL_COUNT + 1))
                answer_saved.wait(60)
                (process,) = supervisor.children()
                process.kill()
                process.wait()
                server.wait_until_up()
            permits.release(RESPONDENT_COUNT * STEP_COUNT)
            for future in futures:
                future.result()
    finally:
        supervisor.suspend()
        for process in supervisor.children():
            process.kill()
        server.stop()

    responses = studies.load_responses(code)
    assert "submit" in interrupted_actions
    assert sorted(studies.compute_result_table(responses, "comments")["text"]) == sorted(confirmed)
    assert len(set(confirmed)) == QUOTA * STEP_COUNT
    assert len(responses.respondents) == responses.finished.sum() == QUOTA
