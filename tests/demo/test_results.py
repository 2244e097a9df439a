from dataclasses import replace

import numpy as np
import pytest

from nantonac import NantonacError
from nantonac.analysis.consensus import compare_with_consensus
from nantonac.analysis.explanation import explain_recommendation
from nantonac.core.query import build_query
from nantonac.demo import comparison, refinement
from nantonac.demo.columns import ListOptions, compute_columns, select_default_methods
from nantonac.demo.state import sort_by_familiarity
from nantonac.demo.taste_map import (
    compute_layout,
    compute_taste_map,
    find_nearest_cluster,
    fit_taste_groups,
)
from nantonac.methods.registry import METHODS
from tests.factories import make_dataset, make_question, make_two_cluster_dataset

TWO_CLUSTERS = make_two_cluster_dataset()


def test_explain_recommendation_cls_summarizes_ranks_in_and_outside_group():
    dataset = make_dataset(make_question("o", "order", [[0, 1, 2]] * 7 + [[2, 1, 0]] * 5))
    query = build_query(dataset.preferences, [[1, 2]])
    evidence = explain_recommendation(dataset, query, METHODS["cls"], 0).evidence
    assert [(group.user_count, group.mean, group.shares) for group in evidence] == [
        (7, 1, (1, 0, 0)),
        (5, 3, (0, 0, 1)),
    ]


def test_explain_recommendation_popular_omits_shares_below_min_group_size():
    ratings = [{0: 5, 1: 1}] * 7 + [{0: 1, 1: 1}]
    dataset = make_dataset(make_question("r", "rating", ratings))
    query = build_query(dataset.preferences, ratings={1: 3})
    (group,) = explain_recommendation(dataset, query, METHODS["popular"], 0).evidence
    assert (group.user_count, group.mean, group.shares) == (8, 4.5, ())


def test_columns_and_explanation_below_min_group_size_suppress_item():
    dataset = make_dataset(make_question("o", "order", [[0, 1, 2]] * 5 + [[0, 3, 1]] * 4))
    query = build_query(dataset.preferences, [[0, 1]])
    columns = compute_columns(
        dataset, query, ["popular", "rcr", "taste-orders"], ListOptions(include_rare=True)
    )
    assert [column.recommendations.items.tolist() for column in columns] == [[2]] * 3
    with pytest.raises(NantonacError, match="Too few"):
        explain_recommendation(dataset, query, METHODS["rcr"], 3)


def test_consensus_and_map_below_min_group_size_suppress_items():
    dataset = make_dataset(make_question("o", "order", [[0, 1, 2]] * 5 + [[5, 3, 4]]))
    query = build_query(dataset.preferences, [range(6)])
    table = compare_with_consensus(dataset, query, dataset.min_group_size)
    assert table["item"].tolist() == ["0", "1", "2"]
    model = refinement.get_taste_model(dataset)
    assert len(compute_taste_map(dataset, model, None).items) == 3
    assert len(compute_taste_map(replace(dataset, min_group_size=1), model, None).items) == 6


@pytest.mark.parametrize(
    ("orders", "ratings", "expected"),
    [
        ([[0, 2]], {}, "taste-orders"),
        ([], {0: 5, 2: 1}, "taste-ratings"),
        ([[0, 2]], {0: 5, 2: 1}, "taste-both"),
    ],
)
def test_select_default_methods_first_uses_all_answers(panel, orders, ratings, expected):
    query = build_query(panel.preferences, orders, ratings)
    assert select_default_methods(panel, query)[0] == expected


@pytest.mark.parametrize("orders", [[[3, 0, 2, 1]], [[3, 0, 2, 1], [4, 5], [3, 0]]])
def test_find_contradictions_lists_distinct_pairs_within_each_order(orders):
    query = build_query(TWO_CLUSTERS.preferences, orders, {3: 2, 0: 5, 2: 2, 1: 3, 5: 4})
    pairs = [
        (pair.higher_ranked_item, pair.lower_ranked_item)
        for pair in comparison.find_contradictions(query)
    ]
    assert pairs == [(3, 0), (3, 1), (2, 1)]


def test_compute_quiz_scores_reversed_order_negates_rho():
    query = build_query(TWO_CLUSTERS.preferences, [[1, 4, 10]])
    for order, expected in [(["0", "5", "11"], 1), (["11", "5", "0"], -1)]:
        scores = comparison.compute_quiz_scores(TWO_CLUSTERS, query, ["taste-orders", "scr"], order)
        assert [(score.rho, score.guess) for score in scores] == [(expected, [0, 5, 11])]


def test_select_uncertain_items_returns_familiar_items_of_highest_variance(panel):
    answered, candidates = np.split(sort_by_familiarity(panel), [10])
    query, pool = build_query(panel.preferences, [answered.tolist()]), candidates[:20]
    selected = refinement.select_uncertain_items(panel, query, candidates)
    assert len(set(selected)) == 5
    assert set(selected) <= set(pool)
    posterior = refinement.get_taste_model(panel, False).infer_posterior(query)
    sd = posterior.compute_difference_sd(pool[:, None], pool).mean(axis=1)
    is_selected = np.isin(pool, selected)
    assert is_selected[sd.argmax()]
    assert sd[is_selected].min() > np.median(sd[~is_selected])


@pytest.mark.parametrize("method_ids", [[], ["rcr"]])
@pytest.mark.parametrize("old_orders", [[[5, 6, 3]], []])
def test_compute_rank_changes_ranks_match_both_columns(panel, method_ids, old_orders):
    def list_column(query):
        ids = method_ids or select_default_methods(panel, query)
        recommendations = compute_columns(panel, query, ids[:1])[0].recommendations
        return recommendations.items.tolist() if recommendations else []

    before = build_query(panel.preferences, old_orders, {5: 5, 6: 1})
    extra_order = [19, 8, 1, 2, 0]
    after = build_query(panel.preferences, [*old_orders, extra_order], {5: 5, 6: 1})
    _, changes = refinement.compute_rank_changes(panel, before, after, method_ids, ListOptions())
    assert [change.item for change in changes[:5]] == list_column(after)
    old_ranks = {change.item: change.old_rank for change in changes}
    assert all(old_ranks[item] == rank for rank, item in enumerate(list_column(before), start=1))


def test_compute_taste_map_query_is_near_its_group_and_favourites():
    query = build_query(TWO_CLUSTERS.preferences, [[1, 4, 7, 10]])
    model = refinement.get_taste_model(TWO_CLUSTERS)
    taste_groups = fit_taste_groups(TWO_CLUSTERS, model, 2)
    taste_map = compute_taste_map(TWO_CLUSTERS, model, taste_groups)
    cluster = find_nearest_cluster(taste_groups, query)
    (group,) = [group for group in taste_map.groups if group.cluster == cluster]
    assert (group.size, group.favourites[0]) == (80, 0)
    signs = dict(zip(taste_map.items, np.sign(taste_map.points[:, 0]), strict=True))
    query_sign = np.sign(model.compute_coordinates(query)[0, 0]) * taste_map.axis_signs[0]
    assert query_sign == np.sign(group.point[0]) == signs[0] == -signs[11]


def test_compute_taste_map_either_model_has_same_axis_directions(panel):
    for uses_ratings in (False, True):
        taste_map = compute_taste_map(panel, refinement.get_taste_model(panel, uses_ratings), None)
        (_, right), (bottom, _) = taste_map.axis_ends
        assert right.startswith("vegetable")
        assert bottom.startswith("shellfish")


def test_compute_layout_coincident_markers_overlap_nothing():
    taste_map = compute_taste_map(TWO_CLUSTERS, refinement.get_taste_model(TWO_CLUSTERS), None)
    layout = compute_layout(taste_map, [taste_map.points[0]] * 2, 100, (10, 10))
    first, second = layout.marker_positions
    assert np.abs(first - second).max() >= layout.marker_size
    positions = np.array([*layout.item_positions.values()])
    assert np.abs(positions[:, None] - [first, second]).max(axis=2).min() > 8
