"""The contract that every registered method must satisfy."""

import pickle
from dataclasses import replace
from unittest.mock import patch

import numpy as np
import pytest

from nantonac.core.errors import MethodNotApplicableError, NantonacError
from nantonac.core.query import build_query
from nantonac.methods import base
from nantonac.methods.clustering.k_o_means import fit_k_o_means
from nantonac.methods.registry import METHODS, configure_methods
from nantonac.methods.taste import CombinedTasteMethod, fitting
from nantonac.testing import MethodContract
from tests.factories import make_dataset, make_question, make_two_cluster_dataset

TRAINING_DATA = make_two_cluster_dataset().preferences
ALL_ITEMS = np.arange(12)


class LowRankTasteMethod(CombinedTasteMethod):
    """Forces the low-rank covariance, which is otherwise used only on large catalogues."""

    id = "taste-both, low rank"

    def fit_model(self, training_data, seed):
        with patch.object(fitting, "MAX_FULL_RANK_ITEMS", 0):
            return super().fit_model(training_data, seed)


@pytest.fixture(
    params=[*METHODS.values(), LowRankTasteMethod()], ids=lambda m: m.id, scope="module"
)
def method(request):
    return request.param


@pytest.fixture(scope="module")
def model(method):
    return method.fit(TRAINING_DATA)


def make_query(order):
    return build_query(TRAINING_DATA, [order], dict(zip(order, [5, 4, 4, 2, 1], strict=True)))


def test_predict_new_user_matches_nearest_cluster(method, model):
    low, high = (
        model.predict(make_query(order), ALL_ITEMS).score[0]
        for order in ([1, 4, 3, 7, 10], [10, 7, 8, 4, 1])
    )
    if method.input_type == "nothing":
        assert low.tolist() == high.tolist()
    elif method.id != "ease":  # It uses only which items were answered, which is random here.
        assert min(low[[0, 2]]) > max(low[[9, 11]])
        assert max(high[[0, 2]]) < min(high[[9, 11]])


class TestContract(MethodContract):
    training_data = TRAINING_DATA

    @pytest.fixture(autouse=True)
    def share_model(self, method, model):
        fit_k_o_means.cache_clear()
        self.method, self.model = method, model


def test_model_pickles_without_training_data(model):
    assert b"nantonac.core" not in pickle.dumps(model)  # No Preferences, SparseRows or Catalogue.


def test_model_prediction_leaves_it_unchanged(method):
    model = method.fit(make_two_cluster_dataset(user_count=40).preferences)
    pickled, query = pickle.dumps(model), make_query([1, 4, 3, 7, 10])
    model.explain(query, 3)
    for users in (query, TRAINING_DATA):
        model.predict(users, ALL_ITEMS)
    assert pickle.dumps(model) == pickled


@pytest.mark.parametrize("method_id", ["cls", "hcr", "taste-both", "bayes-mf"])
def test_fit_above_memory_limit_raises(method_id, monkeypatch):
    fit_k_o_means.cache_clear()
    monkeypatch.setattr(base, "MAX_FIT_BYTES", 10_000)
    with pytest.raises(MethodNotApplicableError, match="GB of memory"):
        METHODS[method_id].fit(replace(TRAINING_DATA))  # A copy has no cached solver.


@pytest.mark.parametrize(
    ("orders", "ratings"),
    [
        ([[2, 0, 1]], [{0: 0, 1: 0, 2: 0}]),
        ([[2, 0, 1]] * 30, [{0: -2, 1: 0, 2: 2}] * 30),
        ([[1], [], {0: 1, 1: 1}], [{0: 0}, {1: 100, 2: 0.3}, {}]),
    ],
)
def test_fit_degenerate_data_gives_finite_scores(method, orders, ratings):
    training_data = make_dataset(
        make_question("o", "order", orders), make_question("r", "rating", ratings), item_count=5
    ).preferences
    predicted = method.fit(training_data).predict(training_data, np.arange(5))
    assert np.isfinite(predicted.score).all()
    assert not predicted.support[:, 4].any()


def test_fit_missing_answer_kind_raises():
    training_data = make_two_cluster_dataset(user_count=20).select_questions(["order"]).preferences
    with pytest.raises(MethodNotApplicableError, match="scr learns from ratings"):
        METHODS["scr"].fit(training_data)


def test_settings_all_have_descriptions(method):
    assert all(field.description for field in method.settings_class.model_fields.values())


def test_configure_methods_validates_settings():
    assert configure_methods(["CLS"], {"cls.k": "4"})[0].settings.k == 4
    for settings, message in [
        ({"cls.k": "2.5"}, r"cls.k must be an integer in \[1, 50\], got 2.5"),
        ({"taste-orders.noise": "nan"}, r"a number in \[0.01, 10\], got nan"),
        ({"cls.k": True}, "got True"),
        ({"factor-all.lambda": "2"}, r"factor-all.lambda must be a number in \[0.01, 1\], got 2"),
        ({"cls.q": 1}, "It has k"),
        ({"k": 1}, "METHOD.SETTING"),
        ({"nope.k": 1}, "no method 'nope'"),
    ]:
        with pytest.raises(NantonacError, match=message):
            configure_methods(["cls"], settings)


def test_popular_rarely_rated_item_has_damped_mean():
    ratings = [{0: 5, 1: 4, 2: 1}] + [{1: 4, 2: 1}] * 9
    training_data = make_dataset(make_question("r", "rating", ratings)).preferences
    overall = 55 / 21
    expected = [(5 + 5 * overall) / 6, (40 + 5 * overall) / 15, (10 + 5 * overall) / 15]
    assert METHODS["popular"].fit(training_data).predict(training_data, np.arange(3)).score[
        0
    ] == pytest.approx(expected)
