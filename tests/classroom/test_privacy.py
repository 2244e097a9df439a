"""What a room's slides and phones disclose, and what they claim, with simulated students."""

from itertools import combinations

import numpy as np
import pandas as pd
import pytest

from nantonac.analysis import summary
from nantonac.analysis.favourites import select_cluster_favourites
from nantonac.classroom import rooms, slides
from nantonac.classroom.nicknames import get_nickname
from nantonac.classroom.reveal import compute_class_evaluation, compute_reveal, compute_taste_groups
from nantonac.classroom.taste_groups import select_group_favourites
from nantonac.core.dataset import Dataset, Question
from nantonac.core.sparse_rows import SparseRows
from nantonac.methods.clustering.k_o_means import ClusterSettings, fit_k_o_means
from nantonac.web.ui.common.views import render_template
from tests.classroom.factories import (
    answer_open_steps,
    build_film_study,
    create_session,
    render_slide,
    start_revealed_room,
)


def add_students(studies, code, seeds):
    """Submit random orders and ratings, and return the nicknames."""
    nicknames = []
    for seed in seeds:
        rng, session = np.random.default_rng(seed), create_session(studies, code)
        screen = session.start()
        while screen.step:
            ids = rng.permutation(sorted(item.id for item in screen.items)).tolist()
            ratings = {item_id: int(rng.integers(1, 6)) for item_id in ids}
            screen = session.submit(screen.key, ids if screen.step.kind == "sort" else ratings)
        nicknames.append(get_nickname(code, screen.student_number))
    return nicknames


def render_phone(studies, code, reveal, nickname):
    values = {
        "room": rooms.get_room(studies, code),
        "reveal": reveal,
        "result": reveal.student_results[nickname],
    }
    return render_template(
        "room_results", **values, status_token="", translate_nickname=str, min_group_size=5
    )


@pytest.mark.parametrize("has_custom_items", [False, True])
def test_reveal_one_latecomer_changes_no_shared_result(studies, has_custom_items):
    code = start_revealed_room(studies, build_film_study() if has_custom_items else None)
    nicknames = add_students(studies, code, range(12))
    expected, expected_evaluation = (
        compute_reveal(studies, code),
        compute_class_evaluation(studies, code),
    )
    expected_groups = compute_taste_groups(studies, code)
    (latecomer,) = add_students(studies, code, [12])
    reveal = compute_reveal(studies, code)
    assert reveal.slide_data == expected.slide_data
    assert compute_class_evaluation(studies, code) == expected_evaluation
    assert compute_taste_groups(studies, code) == expected_groups
    assert {name: reveal.student_results[name] for name in nicknames} == expected.student_results
    assert (reveal.student_count, reveal.included_count) == (13, 12)
    assert reveal.student_results[latecomer].recommendations is not None
    assert reveal.student_results[latecomer].twin_nickname in nicknames
    slide = render_slide(studies, code, "scale")
    assert "<b>12</b> included" in slide
    assert "1 waiting" in slide


def test_subgroups_five_latecomers_change_each_by_zero_or_five(studies, monkeypatch):
    # Random orders have neither groups nor favourites, but are partitioned like any others.
    monkeypatch.setattr("nantonac.classroom.taste_groups.has_segment_evidence", lambda _: True)
    monkeypatch.setattr("nantonac.classroom.taste_groups.select_group_favourites", lambda _: [0])
    code = start_revealed_room(studies)
    add_students(studies, code, range(23))
    before, old_groups = (
        compute_reveal(studies, code).slide_data,
        compute_taste_groups(studies, code).groups,
    )
    add_students(studies, code, range(23, 28))
    after, new_groups = (
        compute_reveal(studies, code).slide_data,
        compute_taste_groups(studies, code).groups,
    )
    assert set(before.taste_map.anonymized_clusters) < set(after.taste_map.anonymized_clusters)
    growth = sorted(new.size - old.size for old, new in zip(old_groups, new_groups, strict=True))
    assert growth == [0, 5]
    public = studies.load_public_responses(code)
    ratings = pd.DataFrame(public.step_answers["rating-b"].value.astype(int))
    cohort_histograms = [
        np.bincount(cohort.to_numpy().ravel(), minlength=6)[1:]
        for _, cohort in ratings.groupby(public.respondents["cohort"])
    ]
    union_histograms = {
        tuple(sum(union)) for size in (1, 2) for union in combinations(cohort_histograms, size)
    }
    for raters in before.rater_groups + after.rater_groups:
        assert tuple(np.rint(np.array(raters.shares) * raters.size * 10)) in union_histograms


def test_slides_withdrawal_hides_cohort_and_its_batchs_subgroups(studies):
    code = start_revealed_room(studies)
    add_students(studies, code, range(15))
    assert len(compute_reveal(studies, code).slide_data.taste_map.anonymized_clusters) == 3
    studies.withdraw_response(code, respondent="r1")
    slide_data = compute_reveal(studies, code).slide_data
    assert (slide_data.contradictions["n"], compute_taste_groups(studies, code).groups) == (10, [])
    assert (slide_data.taste_map.anonymized_clusters, slide_data.taste_map.spread) == ([], None)
    assert "A student withdrew" in render_slide(studies, code, "map")


def test_slides_withdrawal_from_only_cohort_hides_everything(studies):
    code = start_revealed_room(studies)
    nicknames = add_students(studies, code, range(8))
    assert compute_reveal(studies, code).included_count == 8
    studies.withdraw_response(code, respondent="r1")
    reveal = compute_reveal(studies, code)
    assert (reveal.slide_data, compute_class_evaluation(studies, code).scores) == (None, [])
    assert "A student withdrew" in render_slide(studies, code, "order")
    assert "A student withdrew" in render_phone(studies, code, reveal, nicknames[1])


def test_favourites_suppressed_top_items_promote_no_other():
    # Only the two worst of 15 films have five orders in the group.
    orders = [[2 + 2 * index, 3 + 2 * index, 1, 0] for index in range(6)] + [[14, 1, 0]]
    ranks = SparseRows.from_mappings(
        [{item: rank for rank, item in enumerate(order, 1)} for order in orders]
    )
    question = Question.from_entries(
        "order", "order", ranks.row_count, ranks.row, ranks.item, ranks.value
    )
    dataset = Dataset(build_film_study(15).catalogue, tuple("abcdefg"), (question,), "films")
    clustering = fit_k_o_means(dataset.preferences, ClusterSettings(k=1), 0)
    assert summary.get_top_items(dataset) == []
    assert select_cluster_favourites(dataset, clustering, 0) == ()
    assert select_group_favourites(dataset.preferences) == []


def test_taste_groups_sparse_orders_list_only_items_that_five_members_sorted(studies):
    code = start_revealed_room(studies, build_film_study(24))
    for index in range(20):
        answer_open_steps(
            create_session(studies, code), int if index % 2 else lambda item_id: -int(item_id)
        )
    orders = slides.select_first_orders(studies.load_responses(code))
    for camp in (0, 1):
        members = orders.select_users(np.arange(camp, 20, 2))
        indices = [int(item.id) - 1 for item in select_group_favourites(members)]
        assert all(members.item_user_counts[index] >= 5 for index in indices)
        assert all(index // 12 == camp for index in indices)


def test_phone_recommendations_unanimous_class_omit_disliked_items(studies):
    code = start_revealed_room(studies, build_film_study())
    for _ in range(30):
        answer_open_steps(create_session(studies, code))
    nicknames = [get_nickname(code, 1)]
    reveal = compute_reveal(studies, code)
    recommended_ids = {
        int(item.id)
        for result in reveal.student_results.values()
        for item in result.recommendations
    }
    assert {8, 9} <= recommended_ids <= {5, 6, 7, 8, 9}
    reveal.student_results[nicknames[0]].recommendations.clear()
    phone = render_phone(studies, code, reveal, nicknames[0])
    assert "none is predicted" in phone
    assert "Respondents included: 30." in phone
