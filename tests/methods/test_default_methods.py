import numpy as np
import pytest

from nantonac.core.query import build_query
from nantonac.methods.registry import get_default_methods
from tests.factories import make_dataset, make_question

RNG = np.random.default_rng(0)


def simulate_ratings(lengths, item_count, skew, max_rating=5):
    weights = np.arange(1.0, item_count + 1) ** -skew
    ratings = [
        {
            item: 1 + item % max_rating
            for item in RNG.choice(item_count, n, False, weights / weights.sum())
        }
        for n in lengths
    ]
    return make_dataset(make_question("r", "rating", ratings)).preferences


@pytest.mark.parametrize(
    ("training_data", "expected"),
    [
        (simulate_ratings([10] * 100, 100, skew=1), "taste-ratings"),
        (simulate_ratings([3] * 60 + [10] * 40, 100, skew=1), "taste-ratings"),
        (simulate_ratings([10] * 100, 500, skew=0), "bayes-mf"),
        (simulate_ratings([20] * 100, 500, skew=1), "ease-bayes"),
        (simulate_ratings(300 // np.arange(5, 105), 100, skew=0), "ease-bayes"),
        (simulate_ratings([10] * 100, 100, skew=0, max_rating=1), "ease"),
    ],
    ids=["survey", "dropouts", "large survey", "popular items", "heavy users", "implicit"],
)
def test_get_default_methods_first_id_depends_on_self_selection(training_data, expected):
    query = build_query(training_data, ratings={0: 1})
    assert get_default_methods(training_data)[0] == expected
    assert get_default_methods(training_data, query)[0] == expected
