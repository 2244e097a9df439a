"""The projector's route over HTTP, without a browser."""

import pytest

from nantonac.auth import keys
from nantonac.classroom import rooms
from tests.classroom.factories import answer_open_steps, build_film_study, create_session
from tests.web.test_sign_in import post_form


@pytest.fixture
def code(studies):
    return rooms.start_room(studies, build_film_study(), title="Secret <i>title</i>")


@pytest.fixture
def post_action(client, studies, code):
    post_form(client, keys.reset_key(studies))

    def post(action, room=code, **fields):
        return client.post(f"/projector?room={room}", json={"action": action, **fields}).json()

    return post


def get_position(reply):
    return reply["state"]["stage"], reply["state"]["slide"]


def test_projector_without_sign_in_discloses_and_changes_nothing(client, studies, code):
    url, expected = f"/projector?room={code}", studies.get_study(code)
    assert "Secret" not in client.get(url).text
    for action in ("poll", "show", "undo_reveal", "close", "start_real_room"):
        body = {"action": action, "slide": "sort", "stage": "join", "confirmed": True}
        response = client.post(url, json=body, headers={"Origin": "http://localhost"})
        assert response.status_code == 403
        assert "organiser-cookie" in response.text
        assert "Secret" not in response.text
    assert studies.get_study(code) == expected


def test_projector_cross_origin_or_malformed_action_is_rejected(client, post_action, code):
    url, body = f"/projector?room={code}", {"action": "show", "slide": "sort", "stage": "join"}
    assert client.post(url, json=body, headers={"Origin": "http://other.test"}).status_code == 400
    assert client.post(url, json=body | {"stage": "lunch"}).status_code == 400
    assert get_position(post_action("show", slide="lunch", stage="join")) == ("join", "join")
    assert "no room at this address" in post_action("poll", room="unknown")["html"]


def test_poll_unchanged_content_is_omitted(post_action):
    reply = post_action("poll")
    assert "Secret &lt;i&gt;title" in reply["html"]
    assert post_action("poll", digest=reply["digest"]) == {"digest": reply["digest"]}


@pytest.mark.usefixtures("database")
def test_show_applies_only_to_the_stage_that_it_was_pressed_on(post_action):
    assert get_position(post_action("show", slide="sort")) == ("join", "join")
    assert get_position(post_action("show", slide="sort", stage="join")) == ("sort", "sort")
    assert get_position(post_action("show", slide="rate", stage="join")) == ("sort", "sort")
    assert get_position(post_action("show", slide="join", stage="sort")) == ("sort", "join")
    assert get_position(post_action("show", slide="learn-taste")) == ("sort", "learn-taste")


def test_show_early_reveal_asks_first_and_can_be_undone(post_action, client, studies, code):
    assert "question" in post_action("show", slide="rate", stage="join")
    rooms.advance_stage(studies, code, "rate")
    sessions = [create_session(studies, code) for _ in range(6)]
    for session in sessions[:5]:
        answer_open_steps(session)
    sessions[5].start()
    assert "5 of 6" in post_action("show", slide="order", stage="rate")["question"]
    reply = post_action("show", slide="order", stage="rate", confirmed=True)
    assert get_position(reply) == ("reveal", "order")
    assert get_position(post_action("undo_reveal", stage="reveal")) == ("rate", "rate")
    assert answer_open_steps(sessions[5]).saved
    reply = post_action("show", slide="class_evaluation", stage="rate")
    assert get_position(reply) == ("reveal", "class_evaluation")
    assert client.get(f"/room-pulse?code={code}").headers["Room-Slide"] == "class_evaluation"


@pytest.mark.parametrize("custom_study", [None, build_film_study()])
def test_start_real_room_keeps_rehearsals_title_and_items(post_action, studies, custom_study):
    rehearsal = rooms.start_room(studies, custom_study, rehearsal=True, class_size=7, title="7B")
    assert post_action("poll", room=rehearsal)["state"]["joined"] == 7
    location = post_action("start_real_room", room=rehearsal)["location"]
    room = rooms.get_room(studies, location.removeprefix("/projector?room="))
    assert (room.stored.simulated, room.joined_count, room.stored.study.title) == (False, 0, "7B")
    assert room.stored.study.to_dict() == studies.get_study(rehearsal).study.to_dict()
