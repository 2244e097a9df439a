"""The route table, without a Streamlit server: a URL that would reach Streamlit returns 404."""

import pytest
from streamlit import config

from nantonac.classroom import rooms
from tests.classroom.factories import build_film_study


@pytest.fixture(params=["", "/tools/nantonac"])
def base_path(request):
    config.set_option("server.baseUrlPath", request.param)
    yield request.param
    config.set_option("server.baseUrlPath", "")


def test_routes_are_served_under_base_path(base_path, client, studies):
    code = rooms.start_room(studies, build_film_study())
    assert client.get(f"{base_path}/room-pulse", params={"code": code}).text == "open join 0 -"
    assert client.get(f"{base_path}/", params={"study": code}).status_code == 200
    assert client.get(f"{base_path}/", params={"other": code}).status_code == 404
    assert client.get(f"{base_path}/study-export").status_code == 403
    assert client.get(f"{base_path}/join").status_code == 200
    assert client.get(f"{base_path}/projector").status_code == 200
    assert "Spearman" in client.get(f"{base_path}/lesson-step?step=spearman").text


def test_join_redirects_to_room_or_reports_unknown_code(base_path, client, studies):
    code = rooms.start_room(studies, build_film_study())
    response = client.get(f"{base_path}/join?code={code.upper()}", follow_redirects=False)
    assert response.headers["location"] == f"{base_path}/?study={code}"
    response = client.get(f"{base_path}/join?code=<nope>")
    assert response.status_code == 404
    assert "No room has that code" in response.text
    assert 'value="&lt;nope&gt;"' in response.text
    assert response.headers["Content-Security-Policy"].startswith("default-src 'self'")
