import doctest
import pickle
import subprocess
import sys

import numpy as np
import pandas as pd
import pytest

import nantonac
from nantonac import NantonacError
from nantonac.api import evaluation, methods, recommendation
from nantonac.methods.registry import METHODS
from tests.factories import make_dataset, make_question, make_two_cluster_dataset

ORDER = ["salmon", "maguro", "0", "Egg", "kappa_maki"]


def test_recommend_simulated_panel_returns_ranked_unanswered_items_with_note(panel):
    table = nantonac.recommend(panel, ORDER, {"salmon": 5, "egg": 2, "tuna": 4}, top=4)
    assert set(table["method"]) == {"taste-orders", "rcr", "scr", "cls", "hcr", "popular"}
    for _, rows in table.groupby("method"):
        assert rows["position"].tolist() == [1, 2, 3, 4]
        assert rows["score"].is_monotonic_decreasing
    assert not set(table["item"]) & {"15", "2", "0", "7", "29"}
    assert set(table["source"]) == {"simulated"}
    assert "simulated" in table.attrs["notes"][0]


def test_recommend_nonzero_min_support_excludes_rare_items(panel):
    def get_support(min_support):
        table = nantonac.recommend(panel, ORDER, methods="rcr", top=95, min_support=min_support)
        return table["support"]

    assert len(get_support(0)) == 95
    assert get_support(0).min() < get_support(None).min()
    assert get_support(150).min() >= 150


def test_recommend_zero_support_items_come_last():
    dataset = make_dataset(make_question("o", "order", [[0, 1, 2], [0, 1, 2], [3, 4]]))
    table = nantonac.recommend(dataset, [0, 1], methods="rcr", min_support=0)
    assert table[["item", "support"]].to_numpy().tolist() == [["2", 2], ["3", 0], ["4", 0]]
    assert table["score"][0] < table["score"][1]


@pytest.mark.parametrize(
    ("arguments", "message"),
    [
        ({"order": ["tuna", "pizza"]}, "no item 'pizza'"),
        ({"order": ["tuna", "egg", "maguro"]}, "'Tuna' is in the order twice"),
        ({"order": ["tuna"]}, "at least two items"),
        ({"order": "tuna,egg"}, "list of items"),
        ({"order": {"tuna": 1, "egg": 5}}, "list of items"),
        ({"order": {"tuna", "egg"}}, "list of items"),
        ({"order": 5}, "list of items"),
        ({"ratings": ["12", "35"]}, "ratings= must be a mapping"),
        ({"ratings": 5}, "ratings= must be a mapping"),
        ({"ratings": {"tuna": 6}}, "off the scale. Give a number from 1 to 5"),
        ({"ratings": {"tuna": np.nan}}, "off the scale"),
        ({"ratings": {"tuna": 3, "egg": 3}, "methods": "scr"}, "all equal"),
        ({"order": ["tuna", "egg"], "methods": "scr"}, "needs your ratings"),
        ({"order": ["tuna", "egg"], "top": 0}, "top= must be an integer .* got 0"),
        ({"order": ["tuna", "egg"], "top": None}, "top= must be an integer .* got None"),
        ({"order": ["tuna", "egg"], "seed": -1}, "seed= must be an integer .* got -1"),
    ],
)
def test_recommend_invalid_arguments_raise(panel, arguments, message):
    with pytest.raises(NantonacError, match=message):
        nantonac.recommend(panel, **arguments)


@pytest.mark.parametrize(
    ("function", "arguments"), [(nantonac.recommend, {"order": [1, 2]}), (nantonac.evaluate, {})]
)
def test_api_methods_as_series_selects_those_methods(function, arguments):
    dataset, method_ids = make_two_cluster_dataset(user_count=20), pd.Series(["rcr", "popular"])
    assert set(function(dataset, methods=method_ids, **arguments)["method"]) == set(method_ids)


def test_recommend_equal_ratings_skips_inapplicable_methods_with_warning(panel):
    with pytest.warns(nantonac.SkippedMethodWarning, match="all equal") as warnings:
        table = nantonac.recommend(panel, ratings=pd.Series({"tuna": 3, "egg": 3}))
    assert {warning.filename for warning in warnings} == {__file__}
    assert "scr" not in set(table["method"])
    assert "popular" in set(table["method"])
    assert any("all equal" in note for note in table.attrs["notes"])


def test_recommender_taste_model_explains_score_and_estimates_chance():
    recommender = nantonac.fit(
        make_two_cluster_dataset(), "taste-orders", settings={"iterations": 8}
    )
    best = recommender.recommend([1, 4, 10], top=1).iloc[0]
    contributions = recommender.explain(best["item"], [1, 4, 10])
    assert contributions["amount"].sum() == pytest.approx(best["score"])
    assert recommender.chance(0, 11, [1, 4, 10]) > 0.8
    assert recommender.chance(0, 11, [10, 4, 1]) < 0.2


def test_api_items_outside_training_questions_are_reported():
    dataset = make_dataset(
        make_question("films", "order", [[2, 0, 1]] * 6),
        make_question("fruit", "order", [[5, 3, 4]] * 6),
    )
    table = nantonac.recommend(dataset.select_questions(["films"]), [3, 4], methods="popular")
    assert table["item"].tolist() == ["2", "0", "1"]
    assert "Dish 3, Dish 4" in table.attrs["notes"][0]
    with pytest.raises(NantonacError, match="'fruit' shares no item"):
        nantonac.evaluate(dataset.select_questions(reference="fruit"))


@pytest.mark.parametrize("module", [evaluation, methods, recommendation])
def test_api_docstring_examples_pass(module):
    results = doctest.testmod(module, extraglobs={"nantonac": nantonac})
    assert results.attempted
    assert not results.failed


@pytest.mark.parametrize(
    ("code", "unexpected_modules"),
    [
        ("import nantonac, nantonac.cli", "numpy pandas streamlit sqlalchemy"),
        (
            "import nantonac; nantonac.recommend(order=[1, 2], methods='rcr')",
            "streamlit sqlalchemy numba altair",
        ),
    ],
)
def test_import_unused_dependencies_are_not_loaded(code, unexpected_modules):
    script = f"{code}; import sys; print(*sys.modules)"
    output = subprocess.check_output([sys.executable, "-c", script], text=True)
    assert not set(output.split()) & set(unexpected_modules.split())


@pytest.mark.parametrize("method_id", METHODS)
def test_fit_pickle_omits_dataset_and_recommends_identically(method_id):
    dataset = make_two_cluster_dataset(user_count=30)
    recommender, order = nantonac.fit(dataset, method_id), [1, 4, 3, 7, 10]
    pickled = pickle.dumps(recommender)
    assert b"nantonac.core.dataset" not in pickled
    assert dataset.preferences.ratings.value.tobytes() not in pickle.dumps(recommender._metadata)
    query = order, dict(zip(order, [5, 4, 4, 2, 1], strict=True))
    restored = pickle.loads(pickled).recommend(*query)
    pd.testing.assert_frame_equal(restored, recommender.recommend(*query), check_exact=True)


def test_fit_cls_pickle_has_cluster_sizes_but_no_labels():
    recommender = nantonac.fit(make_two_cluster_dataset(user_count=30), "cls")
    clustering = pickle.loads(pickle.dumps(recommender)).model.clustering
    assert (len(clustering.labels), clustering.sizes.sum()) == (0, 30)
