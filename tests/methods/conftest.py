import pytest

from nantonac.methods.knn import item_index, model


@pytest.fixture
def sparse_small_queries(monkeypatch):
    """Use sparse matrices for few query users and dense ones for many, as on a large data set."""
    for module in (model, item_index):
        monkeypatch.setattr(module, "MAX_DENSE_CELLS", 0)
