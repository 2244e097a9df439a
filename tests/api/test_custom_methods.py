import csv
import os
import subprocess
import sys
from contextlib import closing

import numpy as np
import pytest

import nantonac
from nantonac.core.query import build_query
from nantonac.demo.columns import compute_columns, list_applicable_methods
from nantonac.methods.registry import METHODS
from nantonac.runtime.model_cache import use_fitter
from nantonac.runtime.worker import ProcessWorker
from tests.api.custom_methods import FailingFitMethod, MeanMethod, MeanModel
from tests.factories import make_two_cluster_dataset

DATASET = make_two_cluster_dataset(user_count=30)
RATINGS = {0: 5, 11: 1}
ENTRY_POINTS = """[nantonac.methods]
missing = missing_module:Method
exiting = exiting_module:Method
wrong-type = tests.api.custom_methods:MeanModel
built-in-id = nantonac.methods.baselines:PopularMethod
failing-fit = tests.api.custom_methods:FailingFitMethod
failing-prediction = tests.api.custom_methods:FailingPredictionMethod
item-mean = tests.api.custom_methods:MeanMethod
"""


@pytest.fixture(autouse=True)
def restore_registry(monkeypatch):
    monkeypatch.setattr(METHODS, "_methods", dict(METHODS))


@pytest.fixture
def installed_plugins(tmp_path, monkeypatch):
    directory = tmp_path / "example-1.dist-info"
    directory.mkdir()
    (directory / "METADATA").write_text("Name: example\nVersion: 1\n")
    (directory / "entry_points.txt").write_text(ENTRY_POINTS)
    (tmp_path / "exiting_module.py").write_text("raise SystemExit(3)")
    monkeypatch.syspath_prepend(tmp_path)
    monkeypatch.setenv("PYTHONPATH", os.pathsep.join(sys.path))
    monkeypatch.setattr(METHODS, "_has_loaded_plugins", False)


class TestMeanMethod(nantonac.MethodContract):
    method = MeanMethod


def test_check_method_batch_dependent_scores_raises_with_test_name(monkeypatch):
    def predict(self, query, items):
        return np.full((query.user_count, len(items)), query.user_count)

    monkeypatch.setattr(MeanModel, "predict", predict)
    with pytest.raises(AssertionError, match="independent_of_other_users"):
        nantonac.check_method(MeanMethod)


def test_fit_unregistered_class_applies_settings_and_defaults():
    recommender = nantonac.fit(DATASET, MeanMethod, settings={"offset": 1})
    best = recommender.recommend(ratings=RATINGS).iloc[0]
    ratings = DATASET.to_frame().query("item == @best['item']")["rating"]
    assert (best["score"], best["support"]) == pytest.approx((ratings.mean() + 1, ratings.count()))
    assert recommender.explain(best["item"], ratings=RATINGS)["amount"].tolist() == [best["score"]]
    assert "item-mean" not in METHODS


def test_evaluate_unregistered_instance_is_compared_with_built_in():
    table = nantonac.evaluate(DATASET, methods=[MeanMethod(), "popular"], protocol="all-but-one")
    assert set(table["method"]) == {"item-mean", "popular"}


def test_register_method_redefined_class_replaces_method_and_model():
    nantonac.register_method(MeanMethod)
    assert nantonac.fit(DATASET, "item-mean").model.means.min() > 1
    last_row = nantonac.list_methods().iloc[-1].tolist()
    assert last_row == ["item-mean", "ratings", "offset=0", "Each item's mean rating."]

    @nantonac.register_method
    class RedefinedMethod(FailingFitMethod):
        id = "item-mean"

    with pytest.raises(ZeroDivisionError):
        nantonac.fit(DATASET, "item-mean")


@pytest.mark.parametrize(
    ("attributes", "message"),
    [
        ({"id": "rcr"}, "no built-in method has, got 'rcr'"),
        ({"id": "a,b"}, "letters, digits and dashes"),
        ({"input_type": "rating"}, "input_type must be one of"),
        ({"colour": "red;"}, "colour"),
        ({"__init__": lambda self: None}, "must call super"),
    ],
)
def test_register_method_invalid_class_raises(attributes, message):
    with pytest.raises(nantonac.NantonacError, match=message):
        nantonac.register_method(type("InvalidMethod", (MeanMethod,), attributes))


@pytest.mark.parametrize(
    ("scores", "message"),
    [(np.zeros(10), r"\(1, 10\) values, got scores of shape \(10,\)"), ([[np.nan] * 10], "Dish 1")],
)
def test_recommend_invalid_prediction_raises(monkeypatch, scores, message):
    monkeypatch.setattr(MeanModel, "predict", lambda *arguments: scores)
    with pytest.raises(nantonac.NantonacError, match=message):
        nantonac.recommend(DATASET, ratings=RATINGS, methods=MeanMethod)


@pytest.mark.usefixtures("installed_plugins")
def test_plugins_fitted_in_worker_give_columns_despite_broken_ones():
    with pytest.warns(nantonac.PluginWarning) as warnings:
        method_ids = list_applicable_methods(DATASET)[-3:]
    assert len(warnings) == 4
    query = build_query(DATASET.preferences, ratings=RATINGS)
    with (
        closing(ProcessWorker(4_000_000_000)) as worker,
        use_fitter(lambda key, fit: worker.run(fit, print)),
    ):
        working, *failing = compute_columns(DATASET, query, method_ids)
    assert (working.method.name, len(working.recommendations.items)) == ("item-mean", 5)
    assert "ZeroDivisionError: in fit" in failing[0].error_message
    assert "IndexError" in failing[1].error_message


def test_explain_failing_plugin_returns_score_as_one_term(monkeypatch):
    monkeypatch.setattr(MeanModel, "explain", lambda *arguments: 1 / 0, raising=False)
    with pytest.raises(ZeroDivisionError):
        nantonac.fit(DATASET, MeanMethod).explain(3, ratings=RATINGS)
    monkeypatch.setattr(MeanMethod, "is_plugin", True)
    recommender = nantonac.fit(DATASET, MeanMethod)
    assert recommender.explain(3, ratings=RATINGS)["amount"].tolist() == [
        recommender.model.means[3]
    ]


@pytest.mark.usefixtures("installed_plugins")
def test_cli_plugins_recommend_despite_broken_ones():
    arguments = "recommend --ratings tuna=5 --method failing-fit,item-mean --top 1 --format csv"
    result = subprocess.run(
        [sys.executable, "-m", "nantonac", *arguments.split()], capture_output=True, text=True
    )
    assert [row["method"] for row in csv.DictReader(result.stdout.splitlines())] == ["item-mean"]
    assert "Skipped the plugin missing" in result.stderr
    assert result.stderr.count("failing-fit failed") == 1
