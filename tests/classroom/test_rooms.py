"""Rooms, with simulated students."""

import io
import threading
from collections import Counter
from itertools import product
from types import SimpleNamespace

import numpy as np
import pytest
from PIL import Image
from scipy import stats

import nantonac
from nantonac.classroom import addresses, rehearsal, rooms
from nantonac.classroom.custom_items import build_custom_study, choose_draw, collect_items
from nantonac.classroom.nicknames import get_nickname, translate_nickname
from nantonac.classroom.reveal import compute_class_evaluation, compute_reveal, compute_taste_groups
from nantonac.classroom.taste_map import build_anonymized_clusters
from nantonac.core.errors import NantonacError
from nantonac.core.translation import list_languages, use_language
from nantonac.survey import limits
from nantonac.survey.errors import StudyNotFoundError, SubmissionRejectedError
from tests.classroom.factories import (
    answer_open_steps,
    build_film_study,
    create_session,
    start_revealed_room,
)
from tests.polling import wait_until


def create_random_utility(seed):
    return lambda item_id: np.random.default_rng([seed, int(item_id)]).random()


def get_counts(studies, code):
    room = rooms.get_room(studies, code)
    return room.joined_count, room.sorted_count, room.finished_count


@pytest.mark.usefixtures("database")
def test_advance_stage_gates_steps_and_late_students_catch_up(studies):
    code = rooms.start_room(studies)
    early = create_session(studies, code)
    waiting = answer_open_steps(early)
    assert (waiting.status, get_counts(studies, code)) == ("waiting", (1, 0, 0))
    rooms.advance_stage(studies, code, "sort")
    assert answer_open_steps(early).status == "waiting"
    assert get_counts(studies, code) == (1, 1, 0)
    rooms.advance_stage(studies, code, "reveal")
    rooms.advance_stage(studies, code, "sort")
    assert rooms.get_room(studies, code).stage == "reveal"
    early_screen, late = answer_open_steps(early), answer_open_steps(create_session(studies, code))
    assert early_screen.status == late.status == "done"
    assert get_counts(studies, code) == (2, 2, 2)
    assert waiting.student_number == early_screen.student_number != late.student_number


@pytest.mark.usefixtures("database")
def test_advance_stage_replans_own_items_for_the_students_who_joined(studies):
    code = rooms.start_room(studies, build_film_study(15), class_size=30)
    sessions = [create_session(studies, code) for _ in range(8)]
    for session in sessions:
        session.start()
    rooms.advance_stage(studies, code, "sort")
    screens = [session.get_screen() for session in sessions]
    counts = Counter(item.id for screen in screens for item in screen.items)
    assert {len(screen.items) for screen in screens} == {13}
    assert (len(counts), set(counts.values())) == (15, {6, 7})
    assert len(create_session(studies, code).start().items) == 13


def test_choose_draw_every_size_gives_each_item_in_use_five_orders():
    for item_count, class_size in product(range(6, 201), range(5, 61)):
        draw, pool_size = choose_draw(item_count, class_size)
        assert 4 <= draw <= min(pool_size, 15)
        assert min(item_count, 15) <= pool_size <= item_count
        assert max(int(0.8 * class_size), 5) * draw >= 5 * pool_size
    assert [choose_draw(15, size)[0] for size in (5, 8, 12, 30)] == [15, 13, 13, 10]


def test_collect_items_pictures_match_items_by_file_name():
    Image.new("RGB", (4, 4)).save(picture := io.BytesIO(), "PNG")
    files = {"green_tea.PNG": picture.getvalue()}
    study = build_custom_study("Drinks", collect_items("A\nB\nGreen tea\nC\nD\nE", files), files)
    assert [item.name for item in study.catalogue if item.picture] == ["Green tea"]
    assert collect_items("", files) == [{"name": "green_tea", "picture": "green_tea.PNG"}]
    assert collect_items(" ", files | {"items.csv": b""}) == "items.csv"
    with pytest.raises(NantonacError, match=r"green_tea\.PNG.* matches no item"):
        collect_items("A\nB", files)
    with pytest.raises(NantonacError, match="Either write"):
        collect_items("A", {"items.csv": b""})


@pytest.mark.usefixtures("database")
def test_resume_after_joining_twice_drops_only_an_empty_response(studies):
    code = start_revealed_room(studies, build_film_study())
    first, duplicate, classmate = (create_session(studies, code) for _ in range(3))
    expected = answer_open_steps(first)
    duplicate.start()
    answer_open_steps(classmate)
    assert duplicate.resume(expected.receipt).student_number == expected.student_number
    with pytest.raises(SubmissionRejectedError, match="another response"):
        classmate.resume(expected.receipt)
    assert get_counts(studies, code) == (2, 2, 2)


def test_submit_before_its_stage_is_not_saved(studies):
    code = rooms.start_room(studies, build_film_study())
    rooms.advance_stage(studies, code, "sort")
    session = create_session(studies, code)
    first = session.start()
    answer_open_steps(session)
    early = session.submit(first.key[:-1] + "2", {item.id: 3 for item in first.items})
    assert (early.status, early.saved, get_counts(studies, code)) == ("waiting", False, (1, 1, 0))


def test_nicknames_full_room_are_unique(studies, monkeypatch):
    numbers = range(1, limits.MAX_ROOM_STUDENTS + 1)
    assert len({get_nickname("abc123", number) for number in numbers}) == len(numbers)
    monkeypatch.setattr(limits, "MAX_ROOM_STUDENTS", 1)
    code = rooms.start_room(studies)
    assert [create_session(studies, code).start().status for _ in range(2)] == ["waiting", "full"]


@pytest.mark.parametrize("language", list_languages())
def test_translate_nickname_full_room_stays_unique(language):
    numbers = range(1, limits.MAX_ROOM_STUDENTS + 1)
    with use_language(language):
        nicknames = {translate_nickname(get_nickname("abc123", number)) for number in numbers}
    assert len(nicknames) == len(numbers)


def test_find_room_normalizes_code_and_ignores_other_studies(studies):
    studies.store.create_study(build_film_study(), "a01b2c", room=True)
    studies.store.create_study(build_film_study(), "d3e4f5")
    assert rooms.find_room(studies, " AOl-b2C ").code == "a01b2c"
    for typed_code in ("d3e4f5", "", "'; --"):
        with pytest.raises(StudyNotFoundError):
            rooms.find_room(studies, typed_code)


def test_update_study_room_steps_is_rejected(studies):
    with pytest.raises(NantonacError, match="Start a new room"):
        studies.store.update_study(rooms.start_room(studies), build_film_study())


@pytest.mark.parametrize("student_count", [0, 1, 2, 4])
def test_reveal_fewer_than_five_students_has_no_class_results(studies, student_count):
    for custom_study in (None, build_film_study()):
        code = start_revealed_room(studies, custom_study)
        for seed in range(student_count):
            answer_open_steps(create_session(studies, code), create_random_utility(seed))
        create_session(studies, code).start()
        reveal = compute_reveal(studies, code)
        assert (reveal.student_count, reveal.slide_data) == (student_count, None)
        assert compute_class_evaluation(studies, code).scores == []
        # Recommendations of sushi come from the reference data, so they need no classmates.
        expected = [] if custom_study else [(5, "")] * student_count
        assert [
            (len(result.recommendations), result.twin_nickname)
            for result in reveal.student_results.values()
        ] == expected


def test_reveal_students_finishing_during_it_do_not_look_like_a_withdrawal(studies, monkeypatch):
    code, load_public = (
        start_revealed_room(studies, build_film_study()),
        studies.load_public_responses,
    )

    def load_then_add_students(code):
        public = load_public(code)
        for _ in range(5):
            answer_open_steps(create_session(studies, code))
        return public

    monkeypatch.setattr(studies, "load_public_responses", load_then_add_students)
    reveal = compute_reveal(studies, code)
    assert (reveal.student_count, reveal.included_count) == (0, 0)


def test_reveal_random_answers_matches_direct_computation(studies):
    code = start_revealed_room(studies)
    for seed in range(16):
        answer_open_steps(create_session(studies, code), create_random_utility(seed))
    names = [get_nickname(code, number) for number in range(1, 17)]
    reveal, dataset = compute_reveal(studies, code), studies.load_responses(code).dataset
    table = dataset.to_frame()
    ranks = table[table["question"] == "order-a"].pivot_table("rank", "respondent", "name")
    ranks = ranks.loc[list(dataset.respondents)]
    order = reveal.slide_data.order
    assert [ranks[row.item.name].mean() for row in order] == sorted(ranks.mean())
    assert [row.mean_rank for row in order] == sorted(ranks.mean().round(2))
    assert reveal.slide_data.reference_order[0].item.name == "Fatty tuna"
    rho = stats.spearmanr(ranks.T).statistic - 9 * np.eye(16)
    for row, (name, respondent) in enumerate(zip(names, dataset.respondents, strict=True)):
        result = reveal.student_results[name]
        assert rho[row, names.index(result.twin_nickname)] == pytest.approx(rho[row].max())
        assert result.twin_tie_count == np.isclose(rho[row], rho[row].max()).sum() - 1
        answered = set(table.loc[table["respondent"] == respondent, "item"])
        assert len({item.id for item in result.recommendations} - answered) == 5
    # Every student gave the same ratings, so no group is stricter than another.
    assert [group.size for group in reveal.slide_data.rater_groups] == [16]
    assert reveal.slide_data.rater_groups[0].shares == [0.2] * 5
    assert reveal.slide_data.contradictions["contradicting"] == 0


@pytest.mark.parametrize(("minority", "sizes"), [(0, []), (4, []), (5, [8, 5])])
def test_taste_groups_minority_below_five_are_hidden(studies, minority, sizes):
    code = start_revealed_room(studies)
    for get_utility in [int] * 8 + [lambda item_id: -int(item_id)] * minority:
        answer_open_steps(create_session(studies, code), get_utility)
    groups = compute_taste_groups(studies, code).groups
    assert [group.size for group in groups] == sizes
    assert [group.favourites[0].id for group in groups] == ["29", "0"][: len(sizes)]


@pytest.mark.parametrize("count", [5, 9, 10, 14, 33, 300])
def test_anonymized_clusters_have_five_to_nine_students(count):
    actual = build_anonymized_clusters(np.random.default_rng(count).normal(size=(count, 2)))
    assert sorted(np.concatenate(actual)) == list(range(count))
    assert {len(rows) for rows in actual} <= {5, 6, 7, 8, 9}


def test_class_evaluation_matches_evaluate(studies, panel):
    code = start_revealed_room(studies)
    for seed in range(8):
        answer_open_steps(create_session(studies, code), create_random_utility(seed))
    evaluation = compute_class_evaluation(studies, code)
    table = nantonac.evaluate(f"study:{code}", train=panel, methods=["rcr", "popular"], workers=1)
    table = table[table["metric"] == "rho_unseen"].set_index("method")
    scores = {score.method.id: score for score in evaluation.scores}
    assert (evaluation.student_count, len(scores)) == (8, 6)
    for method_id in ("rcr", "popular"):
        actual = [scores[method_id].mean, scores[method_id].low, scores[method_id].high]
        assert actual == pytest.approx(table.loc[method_id, ["mean", "low", "high"]].tolist())


def test_class_evaluation_five_identical_students_has_wide_intervals(studies):
    code = start_revealed_room(studies, build_film_study(6))
    for _ in range(5):
        answer_open_steps(create_session(studies, code))
    taste_map = compute_reveal(studies, code).slide_data.taste_map
    scores = compute_class_evaluation(studies, code).scores
    assert np.isfinite(
        [point[1:] for point in (*taste_map.items, *taste_map.anonymized_clusters)]
    ).all()
    assert len(scores) == 6
    assert all(score.high - score.low > 0.5 for score in scores)


def test_reveal_100_students_recommends_only_undisplayed_items(studies):
    code = rooms.start_room(studies, build_film_study(), rehearsal=True, class_size=100)
    rooms.advance_stage(studies, code, "reveal")
    responses, reveal = studies.load_responses(code), compute_reveal(studies, code)
    displayed_sets = [set(row) for row in responses.step_answers["order"].displayed_items.tolist()]
    assert len({frozenset(displayed) for displayed in displayed_sets}) > 30
    for displayed, result in zip(displayed_sets, reveal.student_results.values(), strict=True):
        assert {int(item.id) - 1 for item in result.recommendations} <= set(range(9)) - displayed
    assert sum(bool(result.recommendations) for result in reveal.student_results.values()) > 66
    assert len(displayed_sets) == compute_class_evaluation(studies, code).student_count == 100


def test_rehearsal_and_real_room_reject_each_others_students(studies):
    simulated = rooms.start_room(studies, build_film_study(), rehearsal=True)
    real = start_revealed_room(studies, build_film_study())
    rooms.advance_stage(studies, simulated, "sort")
    assert create_session(studies, simulated).start().status == "closed"
    rehearsal.simulate_open_steps(studies, real, 5)
    assert (get_counts(studies, simulated), get_counts(studies, real)) == ((30, 30, 0), (0, 0, 0))
    assert studies.load_responses(simulated).dataset.simulated


@pytest.fixture
def gated_reveal(monkeypatch):
    """Replace `compute_reveal` with a call counter that blocks until the event is set."""
    codes, gate = [], threading.Event()

    def count_call(studies, code):
        codes.append(code)
        gate.wait(30)
        return len(codes)

    monkeypatch.setattr("nantonac.classroom.reveal.compute_reveal", count_call)
    yield gate, codes
    gate.set()


def test_get_reveal_computes_once_per_change_and_is_invalidated_by_withdrawal(
    app_context, gated_reveal
):
    reveal_gate, computed_codes = gated_reveal
    studies, results = app_context.studies, app_context.room_results
    code = rooms.start_room(studies, build_film_study())

    def get_reveal():
        return results.get_reveal(rooms.get_room(studies, code))

    assert (get_reveal(), computed_codes) == (None, [])
    rooms.advance_stage(studies, code, "reveal")
    assert {get_reveal() for _ in range(50)} == {None}
    reveal_gate.set()
    assert wait_until(get_reveal) == 1
    late = create_session(studies, code)
    late.start()
    assert {get_reveal() for _ in range(50)} == {1}
    answer_open_steps(late)
    wait_until(lambda: get_reveal() == 2)
    before = rooms.get_room(studies, code)
    reveal_gate.clear()
    late.withdraw()
    assert results.get_reveal(before) is get_reveal() is None
    reveal_gate.set()


def test_get_reveal_busy_evaluation_queue_does_not_delay_it(app_context, monkeypatch):
    studies, results, gate = app_context.studies, app_context.room_results, threading.Event()
    monkeypatch.setattr(
        "nantonac.classroom.reveal.compute_class_evaluation", lambda *_: gate.wait(120)
    )
    room = rooms.get_room(studies, start_revealed_room(studies, build_film_study()))
    assert results.get_class_evaluation(room) is None
    assert wait_until(lambda: results.get_reveal(room)).student_count == 0
    gate.set()


def set_interfaces(monkeypatch, **ips_by_name):
    adapters = [
        SimpleNamespace(nice_name=name, ips=[SimpleNamespace(ip=ip)])
        for name, ip in ips_by_name.items()
    ]
    monkeypatch.setattr("ifaddr.get_adapters", lambda: adapters)


@pytest.mark.parametrize(
    ("name", "address"),
    [
        ("Cisco AnyConnect Secure Mobility Client Virtual Miniport Adapter", "10.0.0.2"),
        ("Microsoft Wi-Fi Direct Virtual Adapter", "192.168.137.1"),
        ("TAP-Windows Adapter V9", "10.8.0.2"),
        ("VirtualBox Host-Only Ethernet Adapter", "192.168.56.1"),
        ("Local Area Connection 2", "10.0.0.2"),
        ("tailscale0", "100.101.102.103"),
        ("bridge100", "192.168.64.1"),
        ("eth1", "169.254.3.4"),
    ],
)
def test_list_interface_addresses_physical_adapter_comes_first(monkeypatch, name, address):
    for physical_name in ("Intel(R) Wi-Fi 6 AX201 160MHz", "wlp2s0", "en0", "eth0"):
        set_interfaces(monkeypatch, **{name: address, physical_name: "192.168.200.7"})
        assert addresses.list_interface_addresses() == ["192.168.200.7", address]


def test_server_addresses_follow_interfaces_or_public_url(monkeypatch):
    monkeypatch.delenv(addresses.PUBLIC_URL_VARIABLE, raising=False)
    assert "127.0.0.1" not in addresses.list_interface_addresses()
    set_interfaces(
        monkeypatch,
        lo="127.0.0.1",
        docker0="172.17.0.1",
        wlan0="192.168.1.20",
        eth0=("fe80::1", 0, 2),
    )
    assert addresses.get_server_addresses("0.0.0.0", 8501, "/").addresses == (
        "http://192.168.1.20:8501",
        "http://172.17.0.1:8501",
    )
    assert addresses.get_server_addresses("10.0.0.5", 80, "/app/").addresses == (
        "http://10.0.0.5:80/app",
    )
    for host in ("127.0.0.1", "localhost", "::1"):
        assert (
            addresses.get_server_addresses(host, 99).command
            == "nantonac serve --host 0.0.0.0 --port 99"
        )
    set_interfaces(monkeypatch, lo="127.0.0.1")
    assert "no network" in addresses.get_server_addresses("0.0.0.0", 8501).error_message
    monkeypatch.setenv(addresses.PUBLIC_URL_VARIABLE, "https://class.test/")
    assert addresses.get_server_addresses("127.0.0.1", 8501).addresses == ("https://class.test",)
    monkeypatch.setenv(addresses.PUBLIC_URL_VARIABLE, "http://192.168.1.20:8501")
    assert addresses.get_server_addresses("127.0.0.1", 8501).command


@pytest.mark.parametrize(
    "url", ["class.test", "javascript:x", "http://", "http://a:b", "http://a?"]
)
def test_validate_public_url_malformed_is_rejected(url):
    with pytest.raises(NantonacError, match="Write it like"):
        addresses.validate_public_url(url)
