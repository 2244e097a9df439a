"""The split protocol, top-N metrics, per-user rows, grids and warnings, through `evaluate`."""

import math
from dataclasses import replace

import numpy as np
import pandas as pd
import pytest
import vl_convert

from nantonac import NantonacError, evaluate, load, plot_accuracy
from nantonac.core.errors import DataWarning, SkippedMethodWarning
from nantonac.methods.baselines import MostRatedMethod
from nantonac.methods.registry import METHODS
from tests.factories import make_dataset, make_question, make_two_cluster_dataset

CLUSTERS = make_two_cluster_dataset(user_count=60, item_count=30, items_per_user=14)
RATINGS = replace(CLUSTERS, questions=CLUSTERS.questions[1:])
FRAME = RATINGS.to_frame()[["respondent", "item", "rating"]]
FRAME.attrs = {}
IS_TEST = np.random.default_rng(0).random(len(FRAME)) < 0.3
TRAIN, TEST = FRAME[~IS_TEST], FRAME[IS_TEST].iloc[::-1]


def make_ratings(rows):
    return pd.DataFrame(rows, columns=["respondent", "item", "rating"])


def get_means(table):
    return table.set_index("metric")["mean"].to_dict()


def compute_expected_rows(method_id, cutoff):
    """Each respondent's list and metrics, from the definitions in plain loops."""
    training = load(TRAIN)
    ids = [item.id for item in training.items]
    prediction = (
        METHODS[method_id]
        .fit(training.preferences)
        .predict(training.preferences, np.arange(len(ids)))
    )
    for respondent, rows in TEST.groupby("respondent"):
        user = training.respondents.index(respondent)
        score, support = (dict(zip(ids, a[user], strict=True)) for a in vars(prediction).values())
        rated = set(TRAIN.loc[TRAIN["respondent"] == respondent, "item"])
        listed = sorted(set(ids) - rated, key=lambda i: (-score[i], -support[i], ids.index(i)))
        relevant = set(rows.loc[rows["rating"] >= 4, "item"])
        weights = [1 / max(math.log2(position), 1) for position in range(1, cutoff + 1)]
        hits = [item in relevant for item in listed[:cutoff]]
        values = {"mae": (rows["item"].map(score) - rows["rating"]).abs().mean()}
        if relevant:
            values[f"ndcg@{cutoff}"] = np.dot(hits, weights) / sum(weights[: len(relevant)])
            values[f"precision@{cutoff}"] = sum(hits) / cutoff
            values[f"recall@{cutoff}"] = sum(hits) / min(len(relevant), cutoff)
        yield respondent, listed[:cutoff], values


@pytest.mark.parametrize("method_id", ["popular", "bayes-mf"])
def test_evaluate_shared_respondents_scores_the_split(method_id):
    metrics = ["ndcg@3", "precision@3", "recall@3", "coverage@3", "mae"]
    options = {"train": TRAIN, "methods": method_id, "metrics": metrics}
    expected_rows = list(compute_expected_rows(method_id, 3))
    expected = {(r, name): v for r, _, values in expected_rows for name, v in values.items()}
    per_user = evaluate(TEST, per_user=True, **options).set_index(["respondent", "metric"])
    assert per_user["value"].to_dict() == pytest.approx(expected)
    means = get_means(evaluate(TEST, **options))
    assert list(means) == metrics
    assert means["ndcg@3"] == pytest.approx(per_user["value"].xs("ndcg@3", level=1).mean())
    assert (
        means["coverage@3"] == len({item for _, items, _ in expected_rows for item in items}) / 30
    )


def test_evaluate_split_changed_test_ratings_change_no_score():
    fits = []

    class SpyMethod(MostRatedMethod):
        id = "spy"

        def fit_model(self, data, seed):
            ratings = data.ratings
            fits.append([data.scale, len(data.items), ratings.row.tolist(), ratings.value.tolist()])
            return super().fit_model(data, seed)

    changed = pd.concat([TEST.assign(rating=9 - TEST["rating"]), make_ratings([("p0", "new", 9)])])
    for test in (TEST, changed):
        evaluate(test, train=TRAIN, methods=SpyMethod)
    assert fits[0] == fits[1]
    assert len(fits[0][-1]) == len(TRAIN)


def test_evaluate_split_unknown_respondent_and_item_are_scored():
    train = make_ratings([("a", "x", 5), ("a", "y", 1), ("b", "x", 3)])
    test = make_ratings([("b", "y", 5), ("b", "new", 5), ("c", "x", 4)])
    table = evaluate(test, train=train, methods="popular", per_user=True)
    values = table.pivot_table("value", "metric", "respondent")
    assert values.loc["recall@10"].tolist() == [0.5, 1]
    assert values.loc["precision@10"].tolist() == [1, 0.5]
    assert values.loc["coverage"].tolist() == [0.5, 1]
    assert values.loc["mae", "b"] == pytest.approx((5 - 16 / 6 + 5 - 3) / 2)


def test_evaluate_split_drops_test_answers_that_are_trained_on():
    expected = evaluate(TEST, train=TRAIN, methods="popular")
    with pytest.warns(DataWarning, match="20 of .* test answers are not scored"):
        table = evaluate(pd.concat([TEST, TRAIN[:20]]), train=TRAIN, methods="popular")
    assert get_means(table) == pytest.approx(get_means(expected))


def test_evaluate_shared_ids_with_conflicting_answers_is_no_split():
    other = make_two_cluster_dataset(60, 30, 14, seed=1)
    with pytest.warns(DataWarning, match="held-out protocol treats them as different people"):
        table = evaluate(CLUSTERS, train=other, methods="popular")
    assert table["metric"].tolist() == ["rho", "rho_unseen"]


def test_evaluate_split_without_train_holds_out_a_seeded_fifth():
    first, repeated, other = (
        evaluate(RATINGS, metrics=["mae", "ndcg@5"], methods="popular", seed=seed)
        for seed in (1, 1, 2)
    )
    assert first["n"][0] == len(FRAME) / 5
    assert get_means(first) == get_means(repeated) != get_means(other)


def test_evaluate_implicit_data_defaults_to_top_n():
    groups = [np.arange(user % 4, 40, 4).tolist() for user in range(80)]
    rows = [dict.fromkeys(items, 1) for items in groups]
    table = evaluate(make_dataset(make_question("interaction", "rating", rows)))
    means = table.pivot_table("mean", "metric", "method")
    assert means.index.tolist() == ["coverage@10", "ndcg@10", "precision@10", "recall@10"]
    assert means.loc["ndcg@10", "ease"] > 0.95 > 0.3 > means.loc["ndcg@10", "most-rated"]
    assert table.attrs["notes"] == []


def test_evaluate_reference_top_n_ranks_only_unanswered_asked_items():
    order = make_question("order", "order", [[0, 1, 2, 3, 4, 5]] * 18 + [[0, 5]] * 2)
    truth = make_question("truth", "order", [[0, 1]] * 18 + [[2, 3, 5, 1, 4], [1, 4, 3, 2]])
    dataset = make_dataset(order, replace(truth, role="reference"))
    options = {"methods": "popular", "metrics": ["precision@1", "coverage@2"]}
    rows = evaluate(dataset, per_user=True, **options)
    assert rows[["respondent", "value"]].to_numpy().tolist() == [["p18", 0], ["p19", 1]]
    assert get_means(evaluate(dataset, **options))["coverage@2"] == 2 / 4


@pytest.mark.parametrize("protocol", ["held-out", "all-but-one", "split"])
def test_evaluate_per_user_rows_belong_to_their_respondents(protocol):
    rows = [dict.fromkeys(range(30), 5 if user == 7 else 1) for user in range(20)]
    dataset = make_dataset(make_question("r", "rating", rows))
    table = evaluate(dataset, protocol=protocol, methods="popular", metrics="rmse", per_user=True)
    assert table.loc[table["value"] > 2, "respondent"].tolist() == ["p7"]


def test_evaluate_per_user_rows_keep_integer_ids():
    test, train = (f.assign(respondent=f["respondent"].str[1:].astype(int)) for f in (TEST, TRAIN))
    dataset = replace(load(test), respondent_dtype="int64")
    table = evaluate(dataset, train=train, methods="popular", metrics="mae", per_user=True)
    assert set(table["respondent"]) == set(test["respondent"])


def test_evaluate_grid_labels_rows_that_equal_single_runs():
    settings = {"cls.k": [1, 2], "cls.starts": range(1, 3), "hcr.k": 3}
    table = evaluate(CLUSTERS, methods="popular", settings=settings, against="cls[k=1,starts=1]")
    labels = [f"cls[k={k},starts={starts}]" for k in (1, 2) for starts in (1, 2)]
    assert table["method"].unique().tolist() == ["popular", *labels]
    assert set(table["against"]) == {labels[0]}
    single = evaluate(CLUSTERS, methods="cls", settings={"cls.k": 2, "cls.starts": 1})
    assert get_means(table[table["method"] == labels[2]]) == get_means(single)


@pytest.mark.parametrize("protocol", ["all-but-one", "split"])
def test_evaluate_skipped_method_warns(protocol):
    with pytest.warns(SkippedMethodWarning, match="ease gives scores off the rating scale") as log:
        table = evaluate(RATINGS, protocol=protocol, methods=["popular", "ease"], metrics="mae")
    assert table.attrs["notes"] == [str(warning.message) for warning in log]
    assert log[0].filename == __file__


@pytest.mark.parametrize("protocol", [None, "held-out", "split"])
def test_evaluate_equal_ratings_warns(protocol):
    with pytest.warns(DataWarning, match="All ratings in .* equal 3"):
        evaluate(FRAME.assign(rating=3), protocol=protocol, methods="popular")


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({"metrics": "ndcg@0"}, "metrics= must be among rho, .*ndcg@K"),
        ({"metrics": "ndcg@5", "protocol": "all-but-one"}, "cannot measure ndcg@5"),
        ({"metrics": "ndcg@5", "min_rating": 6}, "at least min_rating=6"),
        ({"min_rating": math.nan}, "min_rating= must be a finite number"),
        ({"train": FRAME}, "Every answer in data= is also in train="),
        (
            {"train": TRAIN.assign(respondent="x" + TRAIN["respondent"]), "protocol": "split"},
            "no respondent id",
        ),
        ({"train": TRAIN.assign(item="x" + TRAIN["item"])}, "no item name in common"),
        ({"settings": {"ease.lambda": []}}, "non-empty"),
        ({"settings": {"ease.lambda": [1, -1]}}, "ease.lambda must be"),
        (
            {"settings": {"ease.lambda": [1, 2]}, "against": "ease"},
            r"one of popular, ease\[lambda=1\]",
        ),
    ],
)
def test_evaluate_invalid_split_arguments_raise(options, message):
    with pytest.raises(NantonacError, match=message):
        evaluate(TEST, methods="popular", **options)


@pytest.mark.parametrize(
    ("sizes", "panel_count"), [({}, 1), ({"items": [8, 14], "users": [30, 60]}, 2)]
)
def test_plot_accuracy_draws_every_grid_row(sizes, panel_count):
    settings = {"ease.lambda": [1, 100]}
    table = evaluate(RATINGS, protocol="split", methods="popular", settings=settings, **sizes)
    chart = plot_accuracy(table, "ndcg@10")
    svg = vl_convert.vegalite_to_svg(chart.to_dict())
    assert len(chart.vconcat) == panel_count
    for text in ("popular", "ease[lambda=1]", "ease[lambda=100]", "nDCG at 10"):
        assert svg.count(f">{text}</text>") == panel_count
    with pytest.raises(NantonacError, match="among ndcg@10"):
        plot_accuracy(table, "ndcg@5")
