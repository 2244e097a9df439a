import numpy as np
import pandas as pd
import pytest

from nantonac import NantonacError, load
from nantonac.demo.curves import CurvePlan, describe_curve, list_metric_choices, run_plan
from nantonac.demo.experiment_link import ExperimentView, format_query, parse_query
from nantonac.methods.registry import METHODS
from tests.factories import make_dataset, make_question


@pytest.mark.parametrize("plan", [None, CurvePlan(("rcr", "cls"), (2, 10), (100,), 3, 2, 41)])
def test_parse_query_formatted_view_round_trips(plan):
    dataset, view = load("simulated"), ExperimentView("rho", ("cls",), plan)
    assert parse_query(dataset, format_query(dataset, view)) == view


@pytest.mark.parametrize(
    ("parameter", "expected"),
    [
        ({"repeats": "500"}, "repeats=500"),
        ({"users": "100 9"}, "users=9"),
        ({"methods": "rcr,nope"}, "methods=nope"),
        ({"data": "mine.csv"}, "“mine.csv”, which is not available"),
    ],
)
def test_parse_query_value_outside_form_raises(parameter, expected):
    with pytest.raises(NantonacError, match=expected):
        parse_query(load("simulated"), {"items": "2", "users": "100"} | parameter)


@pytest.mark.parametrize(
    ("metric", "best", "other"), [("rho", "rcr", "scr"), ("mae", "scr", "rcr")]
)
def test_describe_curve_names_best_method_and_close_second(metric, best, other):
    means = pd.Series([0.5, 0.3, 0.21, 0.2])
    curve = pd.DataFrame(
        {"method": ["rcr", "scr"] * 2, "items": [10, 10, 2, 2], "metric": metric, "mean": means}
    ).assign(low=means - 0.05, high=means + 0.05)
    largest, smallest = describe_curve(curve, "items").split(". ")
    assert largest.startswith(f"With 10 items each, “{METHODS[best].name}” scores best")
    assert "margin" not in largest
    assert smallest.endswith(f"“{METHODS[other].name}” is within its margin of error.")


@pytest.mark.parametrize(
    ("lengths", "ratings", "expected"),
    [
        ([8] * 40, range(1, 6), {"ndcg@3", "mae"}),
        ([8] * 35 + [20, 21, 22, 23, 24], range(1, 6), {"ndcg@10", "mae"}),
        ([8] * 40, [1], {"ndcg@10"}),
    ],
)
def test_run_plan_measures_every_offered_metric(lengths, ratings, expected):
    rng = np.random.default_rng(0)
    rows = [{item: rng.choice(ratings) for item in rng.permutation(30)[:n]} for n in lengths]
    dataset = make_dataset(make_question("interaction", "rating", rows))
    measured = set(run_plan(dataset, CurvePlan(("ease",), (8,), (40,)))["metric"])
    assert measured == set(list_metric_choices(dataset))
    assert measured & {"ndcg@3", "ndcg@10", "mae"} == expected
