import numpy as np
import pytest

from nantonac.core.errors import MethodNotApplicableError
from nantonac.methods import batch
from nantonac.methods.registry import METHODS
from nantonac.methods.selection import CandidatePool, select_recommendations
from tests.factories import make_two_cluster_dataset

TRAINING_DATA = make_two_cluster_dataset(25, item_count=30, items_per_user=5).preferences
POOL = CandidatePool(np.arange(2, 30), TRAINING_DATA.user_count)


@pytest.fixture(autouse=True)
def small_blocks(monkeypatch):
    monkeypatch.setattr(batch, "_BLOCK_CELLS", 200)


@pytest.mark.parametrize("method_id", ["scr", "cls", "popular"])
@pytest.mark.parametrize(("top", "min_support"), [(3, None), (20, 0), (99, 0), (5, 3)])
def test_select_top_lists_matches_single_user_selection(method_id, top, min_support):
    method = METHODS[method_id]
    model = method.fit(TRAINING_DATA)
    lists = batch.select_top_lists(POOL, model, TRAINING_DATA, top, min_support, workers=2)
    for user in range(TRAINING_DATA.user_count):
        query, mask = TRAINING_DATA.select_users(np.array([user])), lists.user == user
        try:
            expected = select_recommendations(POOL, method, model, query, top, min_support)
        except MethodNotApplicableError:
            assert not mask.any()
            continue
        assert lists.item[mask].tolist() == expected.items.tolist()
        assert lists.position[mask].tolist() == list(range(1, mask.sum() + 1))
        assert lists.support[mask].tolist() == expected.support.tolist()
        np.testing.assert_allclose(lists.score[mask], expected.score)


def test_predict_pairs_unsorted_duplicate_pairs_match_full_prediction():
    model = METHODS["scr"].fit(TRAINING_DATA)
    user, item = np.random.default_rng(0).integers([[3], [0]], [[25], [30]], (2, 200))
    expected = model.predict(TRAINING_DATA, np.arange(30))
    actual = batch.predict_pairs(model, TRAINING_DATA, user, item)
    np.testing.assert_allclose(actual.score, expected.score[user, item])
    assert actual.support.tolist() == expected.support[user, item].tolist()
