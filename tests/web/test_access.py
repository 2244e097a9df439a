"""Without the key, no route reveals a response, an export or a study's settings."""

import re
import tempfile

import pytest
from starlette.requests import ClientDisconnect

from nantonac.auth import keys
from nantonac.survey.errors import StoreUnavailableError
from nantonac.survey.export.formats import FORMATS, ExportFile
from nantonac.web.http import downloads
from tests.web.test_sign_in import post_form

ACTIONS = "open look stay start submit resume withdraw next_person suggest"


@pytest.fixture
def code(studies, create_open_study, create_session, answer_steps):
    """A closed study with six responses, each with the comment "Tasty"."""
    steps = [{"id": "order", "kind": "sort"}, {"id": "note", "kind": "text", "prompt": "Why?"}]
    code = create_open_study(title="Secret title", steps=steps, recommendations=True)
    for _ in range(6):
        answer_steps(create_session(code))
    studies.store.set_state(code, "closed")
    return code


def test_study_link_closed_study_reveals_nothing(client, code, studies):
    url = f"/?study={code}"
    client.get(url)
    for action in ACTIONS.split():
        response = client.post(url, json={"action": action})
        assert response.status_code == 200
        assert not re.search("Secret|Tasty|Apple", response.text, re.IGNORECASE)
    for body in ({"action": "export"}, {"action": "submit", "answer": "x" * 300_000}):
        assert client.post(url, json=body).status_code == 400
    assert len(studies.load_responses(code).respondents) == 6


def test_export_without_sign_in_returns_403(client, code):
    for export_format in (*FORMATS, "definition"):
        url = f"/study-export?code={code}&format={export_format}"
        assert client.get(url).status_code == 403
        assert client.post(url, json={"action": "open"}).status_code == 403


def test_export_after_sign_in_works_until_key_reset(client, code, studies):
    post_form(client, keys.reset_key(studies))
    url = f"/study-export?code={code}&format=respondents"
    assert "Tasty" in client.get(url).text
    keys.reset_key(studies)
    assert client.get(url).status_code == 403


def test_export_backup_failure_returns_error_before_streaming(client, code, studies, monkeypatch):
    def fail_backup(path):
        raise StoreUnavailableError("The study database is busy.")

    post_form(client, keys.reset_key(studies))
    monkeypatch.setattr(downloads, "create_backup", fail_backup)
    response = client.get("/study-export?format=backup")
    assert (response.status_code, response.text) == (503, "The study database is busy.")


def test_export_backup_after_disconnect_leaves_no_copy(code, tmp_path, monkeypatch):
    async def drop_connection(message):
        raise OSError

    monkeypatch.setattr(tempfile, "tempdir", str(tmp_path))
    response = downloads._DownloadResponse(ExportFile("a", downloads._stream_backup(), "text/csv"))
    assert list(tmp_path.glob("*/studies.backup"))
    sending = response({"type": "http", "asgi": {"spec_version": "2.4"}}, None, drop_connection)
    with pytest.raises(ClientDisconnect):
        sending.send(None)  # Runs the coroutine, which fails before it first suspends.
    assert not list(tmp_path.glob("*/studies.backup"))
