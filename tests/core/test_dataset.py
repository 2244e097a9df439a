from dataclasses import replace

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from scipy.stats import rankdata

from nantonac.core.arrays import compute_mid_ranks
from nantonac.core.catalogue import Catalogue, Item
from nantonac.core.dataset import Attribute, Question
from nantonac.core.errors import NantonacError
from nantonac.core.long_frame import parse_attribute_column
from tests.factories import make_dataset, make_question


def to_dicts(rows):
    masks = (rows.row == index for index in range(rows.row_count))
    return [dict(zip(rows.item[mask], rows.value[mask], strict=True)) for mask in masks]


@given(
    st.lists(st.tuples(st.integers(0, 4), st.sampled_from([-2, 0, 0.5, 1, 2, 3, 7])), min_size=1)
)
def test_compute_mid_ranks_per_group_matches_scipy(entries):
    groups, values = map(np.array, zip(*entries, strict=True))
    ranks = compute_mid_ranks(values.astype(float), groups)
    for group in set(groups):
        assert ranks[groups == group].tolist() == rankdata(values[groups == group]).tolist()


def test_to_frame_tied_items_share_mid_rank():
    frame = make_dataset(make_question("q", "order", [[2, 0, 1], {0: 10, 1: 4, 2: 4}])).to_frame()
    assert frame["item"].tolist() == ["2", "0", "1", "1", "2", "0"]
    assert frame["rank"].tolist() == [1, 2, 3, 1.5, 1.5, 3]
    assert frame["rating"].isna().all()


def test_fingerprint_attribute_change_alters_it_but_not_answers_fingerprint():
    dataset = make_dataset(make_question("q", "order", [[0, 1], [1, 0]]))
    variants = [dataset] + [
        replace(dataset, attributes=(Attribute(name, ("a", value)),))
        for name, value in [("x", "b"), ("y", "b"), ("x", None), ("x", "None")]
    ]
    assert len({variant.fingerprint for variant in variants}) == len(variants)
    assert {variant.answers_fingerprint for variant in variants} == {dataset.fingerprint}


def test_attributes_invalid_or_unknown_error_names_cause():
    dataset = make_dataset(make_question("q", "order", [[0, 1], [1, 0]]))
    region = Attribute("region", ("north", None))
    with pytest.raises(NantonacError, match="same name"):
        replace(dataset, attributes=(region, region))
    with pytest.raises(NantonacError, match="'age' has 1 values for 2 respondents"):
        replace(dataset, attributes=(Attribute("age", ("20",)),))
    with pytest.raises(NantonacError, match=r"no attribute 'age'\. It has 'region'"):
        replace(dataset, attributes=(region,)).get_attribute("age")


def test_to_frame_attribute_columns_follow_respondents_and_avoid_reserved_names():
    dataset = make_dataset(make_question("q", "order", [[0, 1], [1, 0]]))
    names = ["region", "rank", "attribute:rank"]
    attributes = tuple(Attribute(name, (None, name)) for name in names)
    frame = replace(dataset, attributes=attributes).to_frame()
    assert list(map(parse_attribute_column, frame)) == [None] * 6 + names
    assert frame["rank"].tolist() == [1, 2, 1, 2]
    assert frame.iloc[:, 6:].fillna("").to_numpy().tolist() == [[""] * 3] * 2 + [names] * 2


def test_select_questions_id_of_rounds_selects_every_round():
    ids = ["taste-1", "taste-2", "price", "price-1"]
    dataset = make_dataset(*(make_question(name, "order", [[0, 1]]) for name in ids))
    assert list(dataset.question_groups) == ["taste", "price", "price-1"]
    for key, expected in {"Taste": ids[:2], "taste-2": ids[1:2], "price": ids[2:3]}.items():
        selected = dataset.select_questions([key])
        assert [q.id for q in selected.questions if q.role == "preference"] == expected


def test_preferences_omitted_item_follows_missing_policy():
    ballot = make_question("q", "order", [[3, 1], []])
    assert to_dicts(make_dataset(ballot).preferences.orders) == [{3: 1, 1: 2}]
    ranked_below = make_dataset(replace(ballot, missing="ranked-below"))
    assert to_dicts(ranked_below.preferences.orders) == [{3: 1, 1: 2, 0: 3.5, 2: 3.5}]
    partly_offered = make_dataset(replace(ballot, missing="ranked-below", offered=(3, 2, 1)))
    assert to_dicts(partly_offered.preferences.orders) == [{3: 1, 1: 2, 2: 3}]


def test_preferences_mixed_roles_include_only_preference_questions():
    data = make_dataset(
        replace(make_question("a", "order", [[0, 1, 2]]), role="reference"),
        replace(make_question("oily", "rating", [{0: 1, 1: 4}]), role="other"),
        make_question("b", "order", [[4, 2, 3]]),
    )
    assert to_dicts(data.preferences.orders) == [{4: 1, 2: 2, 3: 3}]
    assert not len(data.preferences.ratings.value)
    reassigned = data.select_questions(["A"], reference="3")
    assert [q.role for q in reassigned.questions] == ["preference", "other", "reference"]
    with pytest.raises(NantonacError, match="cannot be the reference"):
        data.select_questions(["b"], reference="b")
    with pytest.raises(NantonacError, match=r"no question 'c'.*'oily'"):
        data.select_questions(["c"])


def test_merged_orders_several_orders_sort_by_mean_relative_rank():
    preferences = make_dataset(
        make_question("a", "order", [[2, 0, 1], [1, 0]]),
        make_question("b", "order", [[3, 4, 2], []]),
    ).preferences
    assert preferences.order_user_index.tolist() == [0, 0, 1]
    assert to_dicts(preferences.merged_orders) == [{3: 1, 0: 3, 2: 3, 4: 3, 1: 5}, {1: 1, 0: 2}]
    assert preferences.select_users(np.array([1, 0])).order_user_index.tolist() == [0, 1, 1]


def test_filter_entries_removed_item_renumbers_orders_and_drops_rating():
    preferences = make_dataset(
        make_question("a", "order", [[2, 0, 1]]), make_question("b", "rating", [{0: 0, 1: 2, 2: 5}])
    ).preferences
    filtered = preferences.filter_entries(preferences.answered.item != 2)
    assert to_dicts(filtered.orders) == [{0: 1, 1: 2}]
    assert to_dicts(filtered.ratings) == [{0: 0, 1: 2}]


def test_fingerprint_depends_on_answers_and_metadata_but_not_source():
    base = make_question("q", "order", [[2, 0, 1]])
    changed = [
        make_question("q", "order", [[2, 1, 0]]),
        replace(base, missing="ranked-below"),
        replace(base, role="other"),
    ]
    assert len({make_dataset(q).fingerprint for q in [base, *changed]}) == 4
    assert make_dataset(base, source="elsewhere").fingerprint == make_dataset(base).fingerprint


def test_dataset_answer_assignment_raises():
    with pytest.raises(ValueError, match="read-only"):
        make_dataset(make_question("q", "order", [[2, 0, 1]])).questions[0].answers.value[0] = 9


def test_dataset_invalid_answer_error_names_respondent_and_item():
    duplicated = Question.from_entries(
        "q", "order", 1, np.array([0, 0]), np.array([1, 1]), np.array([1, 2])
    )
    with pytest.raises(NantonacError, match="'p0' has 'Dish 1' twice"):
        make_dataset(duplicated)
    with pytest.raises(NantonacError, match="'Dish 1' rated off the scale of 1 to 5"):
        make_dataset(replace(make_question("q", "rating", [{0: 2, 1: 6}]), scale=(1, 5)))


def test_find_index_prefers_id_and_rejects_inexact_or_ambiguous_name():
    tuna_roll = Item("7", "Tuna roll", ("tekka-maki",))
    items = Catalogue([tuna_roll, Item("8", "7"), Item("a", "Pie"), Item("b", "Pie")])
    keys = (7, " TUNA ROLL ", "tekka_maki", "8")
    assert list(map(items.find_index, keys)) == [0, 0, 0, 1]
    with pytest.raises(NantonacError, match="Did you mean 'Tuna roll'"):
        items.find_index("tuna rol")
    with pytest.raises(NantonacError, match="ids: a, b"):
        items.find_index("pie")
