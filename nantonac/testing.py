"""The contract that every method must satisfy, as tests for your own."""

import pickle
from concurrent.futures import ThreadPoolExecutor
from functools import cached_property
from typing import Any

import numpy as np
from numpy.testing import assert_allclose, assert_array_equal

from nantonac.core.catalogue import Catalogue, Item
from nantonac.core.dataset import Dataset, Question
from nantonac.core.errors import MethodNotApplicableError
from nantonac.core.preferences import Preferences
from nantonac.core.query import build_query
from nantonac.methods.base import Method, Model
from nantonac.methods.registry import instantiate_method

_ITEMS = np.arange(12)


def _simulate_dataset(user_count: int, seed: int = 0) -> Dataset:
    """Each user orders and rates six items, by one of two opposite tastes. None has the last."""
    rng = np.random.default_rng(seed)
    user = np.repeat(np.arange(user_count), 6)
    item = rng.permuted(np.tile(_ITEMS[:-1], (user_count, 1)), axis=1)[:, :6].ravel()
    utility = rng.normal((-1.0) ** user * (item - 5) / 3, 0.5)
    questions = (
        Question.from_entries("orders", "order", user_count, user, item, -utility),
        Question.from_entries(
            "ratings", "rating", user_count, user, item, (3 + utility).round().clip(1, 5)
        ),
    )
    items = Catalogue(Item(str(index), f"Item {index}") for index in _ITEMS)
    return Dataset(items, tuple(map(str, range(user_count))), questions, "contract", simulated=True)


class MethodContract:
    """Tests that pytest collects from a subclass, which sets `method` to a class or an instance.

    Example:
        class TestMyMethod(nantonac.MethodContract):
            method = MyMethod
    """

    method: Method | type[Method]

    @cached_property
    def training_data(self) -> Preferences:
        return _simulate_dataset(60).preferences

    @cached_property
    def queries(self) -> Preferences:
        return _simulate_dataset(40, seed=1).preferences

    @cached_property
    def model(self) -> Model:
        return instantiate_method(self.method).fit(self.training_data)

    def test_predict_score_is_independent_of_other_users_and_items(self) -> None:
        batch, items = self.model.predict(self.queries, _ITEMS), np.array([9, 2, 5])
        single = self.model.predict(self.queries.select_users(np.array([7])), items)
        assert_allclose(single.score[0], batch.score[7, items], atol=1e-4)
        assert_array_equal(single.support[0], batch.support[7, items])

    def test_predict_support_counts_respondents(self) -> None:
        support = self.model.predict(self.queries, _ITEMS).support
        assert support.min() >= 0
        assert 0 < support.max() <= self.training_data.user_count

    def test_predict_uninformative_query_gives_finite_scores(self) -> None:
        answers: list[tuple[Any, Any]] = [
            ([], {}),
            ([], {3: 4}),
            ([], {0: 3, 5: 3, 9: 3}),
            ([[[0, 1, 2]]], {}),
            ([[0, 5], [5, 0]], {0: 1, 5: 5}),
        ]
        for orders, ratings in answers:
            prediction = self.model.predict(
                build_query(self.training_data, orders, ratings), _ITEMS
            )
            assert np.isfinite(prediction.score).all(), f"{orders=}, {ratings=}"

    def test_explain_contributions_sum_to_score(self) -> None:
        orders, ratings = [[1, 4, [3, 6], 10], [5, 1, 9]], {1: 5, 4: 3, 10: 2, 8: 1}
        query = build_query(self.training_data, orders, ratings)  # type: ignore[arg-type]
        sums = [sum(term.amount for term in self.model.explain(query, item)) for item in range(12)]
        assert_allclose(sums, self.model.predict(query, _ITEMS).score[0], atol=1e-5)

    def test_fit_same_seed_gives_same_scores(self) -> None:
        self._assert_same_predictions(instantiate_method(self.method).fit(self.training_data))

    def test_fit_single_answer_kind_succeeds_or_raises(self) -> None:
        method = instantiate_method(self.method)
        for input_type in ("orders", "ratings"):
            data = _simulate_dataset(20).select_questions([input_type]).preferences
            try:
                assert method.fit(data).predict(data, _ITEMS).support.any()
            except MethodNotApplicableError:
                if input_type in (method.input_types or [input_type]):
                    raise

    def test_model_unpickled_gives_same_scores(self) -> None:
        self._assert_same_predictions(pickle.loads(pickle.dumps(self.model)))

    def test_model_concurrent_use_gives_same_scores(self) -> None:
        users = [self.queries.select_users(np.array([user])) for user in range(7)]

        def query_model(query: Preferences) -> object:
            return self.model.predict(query, _ITEMS).score.tolist(), self.model.explain(query, 3)

        with ThreadPoolExecutor(4) as pool:
            assert list(pool.map(query_model, users)) == list(map(query_model, users))

    def test_method_pickles_and_hashes_by_value(self) -> None:
        method = instantiate_method(self.method)
        assert pickle.loads(pickle.dumps(method)) in {method}

    def _assert_same_predictions(self, other: Model) -> None:
        actual, expected = (model.predict(self.queries, _ITEMS) for model in (other, self.model))
        assert_array_equal([actual.score, actual.support], [expected.score, expected.support])


def check_method(method: Method | type[Method]) -> None:
    """Run the tests of `MethodContract` without pytest, as in a notebook.

    Args:
        method: A subclass or an instance of `Method`.

    Raises:
        Exception: The first failure, with a note that names the test.
    """
    contract = MethodContract()
    contract.method = method
    for name, test in vars(MethodContract).items():
        if name.startswith("test_"):
            try:
                test(contract)
            except Exception as error:
                error.add_note(f"Failed contract test: {name}")
                raise
