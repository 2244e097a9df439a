import pickle
import subprocess
import sys

import nantonac
from nantonac.core.compilation import compile_kernel
from tests.factories import make_two_cluster_dataset


def test_compile_kernel_without_cache_directory_still_compiles(monkeypatch):
    def double_value(value):
        return 2 * value

    monkeypatch.setattr("numba.core.caching.CacheImpl._locator_classes", [])
    assert compile_kernel(double_value)(3) == 6


def test_recommend_one_user_from_fitted_models_does_not_load_numba():
    dataset = make_two_cluster_dataset(user_count=30)
    recommenders = [nantonac.fit(dataset, method) for method in ("taste-both", "bayes-mf")]
    script = """import pickle, sys
for recommender in pickle.load(sys.stdin.buffer):
    assert len(recommender.recommend([1, 4, 3], {1: 5, 3: 2}))
print("numba" in sys.modules)"""
    output = subprocess.check_output(
        [sys.executable, "-c", script], input=pickle.dumps(recommenders)
    )
    assert output.strip() == b"False"
