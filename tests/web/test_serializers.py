from itertools import product

from nantonac.classroom import rooms
from nantonac.runtime.cache import SizedCache
from nantonac.survey.tokens import generate_token
from nantonac.web.http.serializers import serialize_screen

STEPS = [{"id": "order", "kind": "sort"}, {"id": "rating", "kind": "rate"}]


def answer_step(session):
    screen = session.start()
    ids = [item.id for item in screen.items]
    answer = ids if screen.step.kind == "sort" else dict.fromkeys(ids, 1)
    return [screen, session.submit(screen.key, answer)]


def test_serialize_screen_with_cache_equals_uncached(studies, create_open_study):
    panel = {"id_parameter": "pid", "completion_url": "https://example.org/?id={id}"}
    study_code = create_open_study(steps=STEPS, counterbalance=["order", "rating"], panel=panel)
    room_code, cache = rooms.start_room(studies), SizedCache(10**6)
    rooms.advance_stage(studies, room_code, "rate")
    for code, panel_id in product((study_code, room_code), ("panel-1", "panel-2", "panel-3")):
        session = studies.get_session(code, generate_token(), {"pid": panel_id})
        for screen in answer_step(session) + answer_step(session):
            payload = serialize_screen(screen, code, cache=cache)
            assert payload == serialize_screen(screen, code)
            assert screen.receipt in payload["html"]
            assert screen.receipt not in str(list(cache._values.values()))
    assert len(cache) == 10
    assert "panel-" not in str(list(cache._values.values()))


def test_serialize_screen_placeholder_in_title_stays_text(studies, create_open_study):
    code = create_open_study(steps=STEPS, title="<receipt>")
    screen = studies.get_session(code, generate_token()).start()
    assert "&lt;receipt&gt;" in serialize_screen(screen, code)["html"]
