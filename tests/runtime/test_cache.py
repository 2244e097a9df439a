import threading
import time
from concurrent.futures import ThreadPoolExecutor
from dataclasses import replace

import numpy as np

from nantonac.methods.baselines import POPULAR
from nantonac.runtime import model_cache
from nantonac.runtime.cache import CacheRegistry, SizedCache, has_study_prefix
from nantonac.runtime.model_cache import get_model
from tests.factories import make_two_cluster_dataset


def test_cache_full_evicts_least_recent_and_skips_oversized_value():
    cache = SizedCache(25_000)
    for key in "ab":
        cache.put(key, np.zeros(10_000, np.uint8))
    cache.get("a")
    cache.put("c", np.zeros(10_000, np.uint8))
    assert len(cache.get_or_compute("giant", lambda: np.zeros(30_000, np.uint8))) == 30_000
    assert [key for key in ("a", "b", "c", "giant") if cache.get(key) is not None] == ["a", "c"]


def test_get_or_compute_concurrent_callers_share_one_computation():
    cache, calls, barrier = SizedCache(1000), [], threading.Barrier(4)

    def compute_value():
        calls.append(1)
        time.sleep(0.05)
        return "value"

    def get_value(_):
        barrier.wait()
        return cache.get_or_compute("key", compute_value)

    with ThreadPoolExecutor(4) as pool:
        assert list(pool.map(get_value, range(4))) == ["value"] * 4
    assert calls == [1]


def test_get_statistic_cached_false_is_not_requested_again():
    job = model_cache.build_statistic_job(make_two_cluster_dataset(), "name", lambda: False)
    model_cache.invalidate_models()
    with model_cache.use_fitter(lambda key, function: "requested"):
        assert model_cache.get_statistic(job) == "requested"
    assert model_cache.get_statistic(job) is False
    with model_cache.use_fitter(lambda key, function: "requested"):
        assert model_cache.get_statistic(job) is False


def test_use_fitter_gets_only_calling_threads_cache_misses():
    requested_keys = []

    def record_fit(key, fit):
        requested_keys.append(key)
        return model_cache.MODEL_CACHE.get_or_compute(key, fit)

    local_data, other_thread_data = (
        make_two_cluster_dataset(user_count=20, seed=801),
        make_two_cluster_dataset(user_count=20, seed=802),
    )
    with (
        model_cache.use_fitter(record_fit),
        ThreadPoolExecutor(1) as pool,
    ):
        assert get_model(local_data, POPULAR, seed=0) is get_model(local_data, POPULAR, seed=0)
        pool.submit(get_model, other_thread_data, POPULAR, 0).result()
    assert [key[0] for key in requested_keys] == [local_data.fingerprint]


def test_invalidate_caches_evicts_only_study_models_from_library_cache(studies):
    external, study = (
        make_two_cluster_dataset(user_count=20),
        replace(make_two_cluster_dataset(user_count=20), origin="study"),
    )
    models = [get_model(data, POPULAR, seed=0) for data in (external, study)]
    studies.invalidate_caches()
    assert get_model(external, POPULAR, seed=0) is models[0]
    assert get_model(study, POPULAR, seed=0) is not models[1]


def test_get_or_compute_invalidated_meanwhile_returns_but_does_not_store():
    caches = CacheRegistry()
    cache = caches.create_cache("test", 1000)
    assert cache.get_or_compute("key", lambda: caches.invalidate() or "value") == "value"
    assert cache.get("key") is None


def test_invalidate_one_study_keeps_only_entries_known_to_be_unrelated():
    caches = CacheRegistry()
    by_study = caches.create_cache("by_study", 1000, has_study_prefix)
    default = caches.create_cache("default", 1000)
    for cache in (by_study, default):
        for code in ("tea", "film"):
            cache.put((code,), code)
    caches.invalidate("tea")
    assert (by_study.get(("tea",)), by_study.get(("film",)), len(default)) == (None, "film", 0)
