from pathlib import Path

import pytest

from nantonac.core.errors import NantonacError
from nantonac.demo.state import DemoState
from tests.factories import make_two_cluster_dataset


def test_start_familiar_draw_offers_familiar_items_in_random_order(panel):
    lists = {tuple(DemoState.start(panel).offered["plate"]) for _ in range(5)}
    assert len(lists) > 1
    items = [panel.items[panel.items.find_index(item_id)] for ids in lists for item_id in ids]
    assert {item.weight for item in items} == {4}


def test_start_random_draw_favours_common_items(panel):
    states = [DemoState.start(panel, "random") for _ in range(200)]
    items = [int(item_id) for state in states for item_id in state.offered["plate"]]
    assert 0.15 < sum(item < 10 for item in items) / len(items) < 0.35
    assert max(items) >= 80


def test_swap_item_untried_item_is_removed_permanently():
    dataset = make_two_cluster_dataset()
    state = DemoState.start(dataset)
    initial_items = list(state.offered["plate"])
    state.accept_order("plate", initial_items)
    for item_id in initial_items[:3]:
        state.swap_item(dataset, "plate", item_id)
    assert state.order == initial_items
    assert len(state.offered["plate"]) == 9
    assert not set(state.offered["plate"]) & set(initial_items[:3])


def test_accept_answers_wrong_items_or_scale_raises(panel):
    state = DemoState.start(panel)
    items = state.offered["plate"]
    for order in (items[1:], [*items[1:], items[1]], [*items[1:], "99"]):
        with pytest.raises(NantonacError):
            state.accept_order("plate", order)
    with pytest.raises(NantonacError, match="off the scale"):
        state.accept_ratings(panel, dict.fromkeys(items, 9))
    assert not state.has_answers


def test_restore_valid_json_round_trips_and_invalid_json_restarts(panel):
    state = DemoState.start(panel)
    state.accept_order("plate", state.offered["plate"][::-1])
    stored = state.model_dump_json()
    assert DemoState.restore(panel, stored) == state
    unknown_item = stored.replace('"15"', '"pizza"')
    for invalid in ("", "[]", stored[:40], unknown_item, '{"order": ["1", "2"]}'):
        restored = DemoState.restore(panel, invalid)
        assert not restored.has_answers
        assert len(restored.offered["plate"]) == 10


def test_restore_released_state_writes_identical_json(panel):
    # Saved by commit 08a738c, with a non-default value in every field.
    stored = Path(__file__).with_name("released_state.json").read_text().strip()
    state = DemoState.restore(panel, stored)
    assert state.model_dump_json() == stored
    query = state.build_query(panel)
    assert (query.orders.lengths.tolist(), len(query.ratings.value)) == ([10, 5], 10)


@pytest.mark.parametrize("item_count", [10, 12])
def test_undo_swap_restores_list_with_or_without_replacement(item_count):
    dataset = make_two_cluster_dataset(item_count=item_count)
    state = DemoState.start(dataset)
    expected = state.model_copy(deep=True)
    state.swap_item(dataset, "plate", state.offered["plate"][3])
    state = DemoState.restore(dataset, state.model_dump_json())
    assert state != expected
    for _ in range(2):
        state.undo_swap("plate")
        assert state == expected


@pytest.mark.parametrize(("item_count", "expected_count"), [(30, 20), (20, 10)])
def test_offer_quiz_retake_prefers_new_items(item_count, expected_count):
    dataset = make_two_cluster_dataset(item_count=item_count)
    state = DemoState.start(dataset)
    for _ in range(2):
        state.offer_quiz(dataset)
        state.accept_order("quiz", state.offered["quiz"])
    quiz_items = state.get_quiz_items(dataset)
    assert len(set(quiz_items)) == len(quiz_items) == expected_count


def test_restore_uninstalled_method_keeps_answers(panel):
    state = DemoState.start(panel)
    state.accept_order("plate", state.offered["plate"])
    state.methods = ["uninstalled", "rcr"]
    restored = DemoState.restore(panel, state.model_dump_json())
    assert (restored.order, restored.methods) == (state.order, ["rcr"])
