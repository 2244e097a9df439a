from dataclasses import replace

import pytest

from nantonac.demo.columns import ListOptions, compute_columns
from nantonac.demo.state import DemoState
from nantonac.demo.variation import Variation, compute_item_variation, list_user_counts
from nantonac.methods.registry import METHODS
from tests.factories import make_dataset, make_question, make_two_cluster_dataset


@pytest.mark.parametrize(
    ("user_count", "expected"),
    [(104, [104]), (400, [100, 300, 400]), (50_000, [100, 1000, 3000, 30_000, 50_000])],
)
def test_list_user_counts_has_at_most_five_sizes_and_none_for_a_study(user_count, expected):
    dataset = make_dataset(make_question("o", "order", [[0, 1]] * user_count))
    assert list_user_counts(dataset) == expected
    assert list_user_counts(replace(dataset, allows_clusters=False)) == [user_count]


def test_compute_item_variation_ratings_and_extra_round_match_columns_of_each_subset():
    dataset = make_two_cluster_dataset(item_count=24)
    state, options = DemoState.start(dataset), ListOptions(excluded_items=(23,))
    item_ids, method_ids = list(map(str, range(10))), ["taste-both", "scr", "hcr", "popular"]
    state.offered["plate"], state.order = item_ids, item_ids[::-1]
    state.ratings = dict(zip(item_ids, [1, 1, 2, 3, 2, 4, 3, 5, 4, 5], strict=True))
    state.extra_orders = [["12", "11"]]

    def compute_lists(state):
        columns = compute_columns(dataset, state.build_query(dataset), method_ids, options)
        return [column.recommendations for column in columns if column.recommendations]

    variation = compute_item_variation(dataset, state, compute_lists(state), options)
    assert variation.sizes == [2, 3, 5, 7, 10, 12]
    assert variation.lists[METHODS["scr"]][0] == []  # The first two ratings are equal.
    for step, size in enumerate(variation.sizes[:-1]):
        expected = compute_lists(state.select_answers(item_ids[:size]))
        actual = {method: lists[step] for method, lists in variation.lists.items() if lists[step]}
        assert actual == {column.method: column.items.tolist() for column in expected}


def test_describe_settling_ignores_baseline_and_items_answered_later():
    final = [1, 2, 3, 4, 5]
    lists = {
        METHODS["rcr"]: [final, [6, 7, 3, 4, 5], final, final],
        METHODS["cls"]: [[6, 7, 8, 9, 1], [8, 9, 1, 2, 3], [6, 4, 3, 2, 1], final],
        METHODS["popular"]: [final] * 4,
    }
    assert Variation([2, 3, 5, 7], lists, [8, 9]).describe_settling("{} answers".format) == (
        "“Your taste group” settles by 3 answers, while "
        "“People who rank like you” keeps changing up to 5 answers."
    )
