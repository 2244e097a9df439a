import numpy as np
import pytest

from nantonac.methods.knn import model
from nantonac.methods.knn.correlation import SCR
from tests.methods.knn_formulas import generate_ratings, make_ratings


@pytest.mark.parametrize("step", [1, -2])
@pytest.mark.usefixtures("sparse_small_queries")
def test_predict_compiled_products_match_scipy(monkeypatch, step):
    training_data = make_ratings(generate_ratings(30, 1, (0.1, 0.3, 0.7, 0.9)))
    query = make_ratings(generate_ratings(19, 2, (0.1, 0.3, 0.7, 0.9)))
    fitted, items = SCR.fit(training_data), np.arange(len(query.items))[::step]
    expected = fitted.predict(query, items)
    assert expected.support.any()
    monkeypatch.setattr(model, "_MIN_COMPILED_TERMS", 0)
    monkeypatch.delattr(model.FeatureMatrices, "sum_over_items")
    monkeypatch.delattr(model.FeatureMatrices, "sum_over_users")

    prediction = fitted.predict(query, items)

    np.testing.assert_allclose(prediction.score, expected.score, rtol=1e-12)
    np.testing.assert_array_equal(prediction.support, expected.support)
