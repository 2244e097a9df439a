from dataclasses import replace

import numpy as np
import pandas as pd
import pytest

import nantonac
from nantonac.core.catalogue import Catalogue, Item
from tests.factories import make_dataset, make_question, make_two_cluster_dataset

DATASET = make_two_cluster_dataset(user_count=30)
FRAME = pd.DataFrame(
    [
        (respondent, item, rating)
        for respondent, ratings in {
            70: {1: 5, 4: 4, 10: 1},
            71: {1: 3, 4: 3, 10: 3},
            72: {1: 5, 4: 4, 10: 1, -1: 2},
            73: {99: 2},
            74: {1: 9, 4: 4, 10: 1},
            75: {item: 1 + item % 5 for item in range(12)},
        }.items()
        for item, rating in ratings.items()
    ],
    columns=["respondent", "item", "rating"],
)


@pytest.fixture(scope="module")
def recommender():
    return nantonac.fit(DATASET, "scr")


def test_recommend_batch_unusable_answers_are_flagged_per_respondent(recommender):
    table = recommender.recommend_batch(FRAME, top=2)
    assert table.dtypes[["respondent", "item"]].tolist() == ["int64", "Int64"]
    assert table.groupby("respondent")["flag"].agg(list).to_dict() == {
        70: ["", ""],
        71: ["equal ratings"],
        72: ["unknown item in answers"] * 2,
        73: ["unknown item in answers"],
        74: ["rating off the scale"] * 2,
        75: ["all items answered"],
    }
    expected = recommender.recommend(ratings={1: 5, 4: 4, 10: 1}, top=2)
    table = table.set_index("respondent")
    for respondent in (70, 72, 74):
        assert table.loc[respondent, "name"].tolist() == expected["name"].tolist()
        np.testing.assert_allclose(table.loc[respondent, "score"], expected["score"])
    assert table.loc[[71, 73, 75], ["position", "item", "score"]].isna().all(axis=None)


@pytest.mark.parametrize("dtype", ["int32", "uint64", "float64", "Int64", "str"])
def test_results_from_frame_have_its_id_dtypes(dtype, tmp_path):
    frame = FRAME.query("respondent < 75 and item > 0").astype({"respondent": dtype, "item": dtype})
    dataset = nantonac.load(frame)
    nantonac.save_model(nantonac.fit(dataset, "popular"), tmp_path / "model")
    recommender = nantonac.load_model(tmp_path / "model")
    for table in (recommender.recommend_batch(dataset), dataset.to_frame()):
        assert table.dtypes[["respondent", "item"]].tolist() == [dtype, dtype]
        assert set(table["respondent"]) == set(frame["respondent"])
    assert set(recommender.recommend(min_support=0)["item"]) == set(frame["item"])


def test_recommend_batch_orders_on_other_catalogue_match_by_name():
    items = Catalogue(Item(str(i), f"Dish {j}") for i, j in enumerate([10, 99, 4, 1]))
    data = replace(make_dataset(make_question("o", "order", [[3, 1, 2, 0], []])), items=items)
    recommender = nantonac.fit(DATASET, "rcr")
    table, expected = recommender.recommend_batch(data, top=3), recommender.recommend([1, 4, 10])
    assert table["item"].tolist()[:3] == expected["item"].tolist()[:3]
    np.testing.assert_allclose(table["score"][:3], expected["score"][:3])
    assert table["flag"][3] == "no answers"


def test_recommend_batch_ballots_list_omitted_items():
    ballots = make_dataset(make_question("o", "order", [[0, 1], [0, 2], [2, 3]]))
    ballots = nantonac.load(ballots, missing="ranked-below")
    table = nantonac.fit(ballots, "popular").recommend_batch(ballots)
    assert table.groupby("respondent")["item"].agg(set).tolist() == [{*"23"}, {*"13"}, {*"01"}]


def test_recommend_batch_no_respondent_has_input_flags_all(recommender):
    table = recommender.recommend_batch(DATASET.select_questions(["order"]))
    assert table["flag"].tolist() == ["no answers"] * 30


def test_predict_scores_preserves_pairs_and_flags_unknown_ids(recommender):
    pairs = pd.DataFrame(
        {"respondent": [70, 71, 5, 70, 70], "item": [2.0, 2, 2, -1, np.nan], "note": list("abcde")},
        index=[9, 9, 3, 2, 1],
    )
    table = recommender.predict_scores(FRAME, pairs)
    pd.testing.assert_frame_equal(table[pairs.columns], pairs)
    expected_flags = ["", "equal ratings", "unknown respondent", "unknown item", "unknown item"]
    assert table["flag"].tolist() == expected_flags
    score = recommender.explain(2, ratings={1: 5, 4: 4, 10: 1})["amount"].sum()
    np.testing.assert_allclose(table["score"], [score, 3, np.nan, np.nan, np.nan])
    assert recommender.predict_scores(FRAME, pairs[:0]).empty


def test_predict_scores_padded_ids_on_implicit_model_are_not_flagged():
    frame = FRAME.assign(respondent=FRAME["respondent"].map(" user  {} ".format))
    recommender = nantonac.fit(frame[["respondent", "item"]], "ease")
    assert set(recommender.predict_scores(frame, frame)["flag"]) == {""}


def test_predict_scores_finds_id_columns_by_heading_or_raises(recommender):
    frame = FRAME.set_axis(["userId", "movieId", "rating"], axis=1)
    expected = recommender.predict_scores(FRAME, FRAME)["score"]
    pd.testing.assert_series_equal(recommender.predict_scores(frame, frame)["score"], expected)
    with pytest.raises(nantonac.InvalidParameterError, match=r"one 'item' column.*'userId'"):
        recommender.predict_scores(frame, frame.drop(columns="movieId"))


@pytest.mark.parametrize("rating", [55, 99, -1])
def test_recommend_batch_outlying_rating_is_flagged(recommender, rating):
    frame = FRAME.assign(rating=FRAME["rating"].replace(9, rating))
    table = recommender.recommend_batch(frame, top=1).set_index("respondent")
    assert table.loc[[70, 74], "flag"].tolist() == ["", "rating off the scale"]


def test_recommend_float_ids_match_integer_ids(recommender):
    actual = recommender.recommend(ratings={1.0: 5, np.float32(10): 1})
    pd.testing.assert_frame_equal(actual, recommender.recommend(ratings={1: 5, 10: 1}))


def test_repr_html_escapes_text_and_includes_notes():
    dataset = replace(DATASET, source="<b>", simulated=True)
    recommender = nantonac.fit(dataset, "cls")
    for value in (dataset, recommender, recommender.recommend([1, 4, 10])):
        html = value._repr_html_()
        assert "&lt;b&gt;" in html
        assert "<b>" not in html
        assert "are simulated." in html
