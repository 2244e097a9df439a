"""The cache of fitted models, and the hook with which a server moves fits to a job queue."""

import time
from collections.abc import Callable, Hashable, Iterable, Iterator
from contextlib import contextmanager, suppress
from contextvars import ContextVar
from functools import partial
from typing import Any, NamedTuple
from weakref import WeakKeyDictionary

import numpy as np

from nantonac.core.dataset import Dataset
from nantonac.core.errors import MethodNotApplicableError, NantonacError
from nantonac.core.preferences import Preferences
from nantonac.methods.base import Method, Model, is_built_in
from nantonac.methods.clustering.k_o_means import fit_k_o_means
from nantonac.methods.knn.model import KNNMethod
from nantonac.runtime.cache import LIBRARY_CACHES, CacheRegistry, SizedCache
from nantonac.runtime.job_queue import JobQueue
from nantonac.runtime.jobs import Job, JobRequest
from nantonac.runtime.stored_models import ModelEntry
from nantonac.runtime.worker import JobFunction, start_spare_process

# Up to this size, a neighbourhood method's fit takes under 0.2 s, far less than a worker's start.
_MAX_INLINE_ANSWERS = 3_000_000
# From this size, fits take long enough to repay the start of a second worker.
MIN_PARALLEL_ANSWERS = 300_000
MAX_FIT_WORKER_BYTES = 8_000_000_000
# What a fit imports, including numba.
_FIT_MODULES = (__name__, "nantonac.methods.registry", "nantonac.methods.clustering.solver")
# `refit_models` skips a model that was last requested this long before the latest request.
_REQUEST_TTL_SECONDS = 300

# Given a cache key and the fit to run, returns the model or the reason why the method is not
# applicable, and caches it.
type Fitter = Callable[[Hashable, JobFunction], Model | str]


class FitPendingError(MethodNotApplicableError):
    """A `Fitter` that does not wait has requested the fit."""


class _ModelKey(NamedTuple):
    fingerprint: str
    is_from_study: bool
    method_id: str
    settings: Hashable
    seed: int
    user_count: int | None
    uses_clusters: bool


def create_model_cache(caches: CacheRegistry) -> SizedCache:
    caches.add_callback(fit_k_o_means.cache_clear)
    return caches.create_cache("models", 1_000_000_000, lambda key, code: key.is_from_study)


MODEL_CACHE = create_model_cache(LIBRARY_CACHES)
_cache_stack = [MODEL_CACHE]  # `get_model` uses the last one.
_fitter: ContextVar[Fitter | None] = ContextVar("fitter", default=None)
# For each study's data set, when each method, seed and user count was last requested.
_request_times: WeakKeyDictionary[Dataset, dict[tuple[Method, int, int | None], float]] = (
    WeakKeyDictionary()
)


def get_model(dataset: Dataset, method: Method, seed: int, user_count: int | None = None) -> Model:
    """Return `method` fitted to the first `user_count` respondents, or by default to all."""
    _record_request(dataset, method, seed, user_count)
    model = _load_model(dataset, method, seed, user_count)
    if isinstance(model, str):
        raise MethodNotApplicableError(model)
    return model


def build_statistic_job(
    dataset: Dataset, name: Hashable, compute: Callable[[], object]
) -> JobRequest:
    """Return the job for a slow statistic of `dataset`, to schedule and cache as a fit."""
    key = _ModelKey(dataset.fingerprint, dataset.is_from_study, "", name, 0, None, False)
    return key, lambda progress=None: compute()


def get_statistic(job: JobRequest) -> Any:
    cache, fitter = _cache_stack[-1], _fitter.get()
    if not fitter:
        return cache.get_or_compute(*job)
    value = cache.get(job[0])
    return fitter(*job) if value is None else value


def build_fit_jobs(dataset: Dataset, methods: Iterable[Method]) -> list[JobRequest]:
    """Return the jobs that a `Fitter` would get for `methods`, to run them ahead of time."""
    for method in (methods := list(methods)):
        _record_request(dataset, method, 0, None)
    return [_build_fit_job(dataset, m, 0, None) for m in methods if not _is_inline(dataset, m)]


def start_spare_fit_workers(dataset: Dataset) -> None:
    """Start a process per sequence of `start_fit_jobs`, if `dataset` is large.

    A server calls this before its own imports, which leave the other cores idle.
    """
    if dataset.answer_count >= MIN_PARALLEL_ANSWERS:
        has_orders = any(question.kind == "order" for question in dataset.questions)
        for _ in range(1 + has_orders):
            start_spare_process(MAX_FIT_WORKER_BYTES, _FIT_MODULES)


def start_fit_jobs(
    queue: JobQueue,
    dataset: Dataset,
    requests: Iterable[JobRequest],
    subscriber_id: str,
    is_active: Callable[[], bool] = lambda: True,
    on_submit: Callable[[Job], object] = lambda job: None,
) -> list[Job]:
    """Run fits in the background in at most two sequences, and return the first job of each.

    The methods that share a clustering are in one sequence, so that one worker computes it once.
    """
    is_parallel = dataset.answer_count >= MIN_PARALLEL_ANSWERS
    sequences: dict[bool, list[JobRequest]] = {}
    for key, fit in requests:
        assert isinstance(key, _ModelKey)
        sequences.setdefault(is_parallel and key.uses_clusters, []).append((key, fit))
    jobs = [
        queue.run_in_background(sequence, f"{subscriber_id}-{name}", is_active, on_submit)
        for name, sequence in sequences.items()
    ]
    return [job for job in jobs if job]


def refit_models(previous: Dataset, dataset: Dataset, is_active: Callable[[], bool]) -> None:
    """Fit to a study's `dataset` the models that were recently requested for its `previous` one."""
    request_times = _request_times[dataset] = _request_times.setdefault(previous, {})
    requests = dict(request_times)  # A copy, because other threads add to it.
    for request, requested_at in requests.items():
        if is_active() and requested_at > max(requests.values()) - _REQUEST_TTL_SECONDS:
            with suppress(NantonacError):  # The page that needs the model reports the error.
                _load_model(dataset, *request)


def evict_models(fingerprint: str) -> None:
    _cache_stack[-1].evict(lambda key: key.is_from_study and key.fingerprint == fingerprint)


@contextmanager
def use_model_cache(cache: SizedCache) -> Iterator[None]:
    """Make `get_model` use `cache` in every thread, in place of the library's MODEL_CACHE."""
    _cache_stack.append(cache)
    try:
        yield
    finally:
        _cache_stack.remove(cache)


@contextmanager
def use_fitter(fitter: Fitter | None) -> Iterator[None]:
    """Make `get_model` pass its cache misses to `fitter`, in the calling thread only."""
    token = _fitter.set(fitter)
    try:
        yield
    finally:
        _fitter.reset(token)


def invalidate_models() -> None:
    """Empty the library's model cache, so that a fit that is not on disk starts cold."""
    MODEL_CACHE.clear()
    fit_k_o_means.cache_clear()


def _record_request(dataset: Dataset, method: Method, seed: int, user_count: int | None) -> None:
    if dataset.origin == "study":
        _request_times.setdefault(dataset, {})[method, seed, user_count] = time.time()


def _load_model(dataset: Dataset, method: Method, seed: int, user_count: int | None) -> Model | str:
    """Look in memory, then on disk, and then fit."""
    cache, fitter = _cache_stack[-1], _fitter.get()
    model: Model | str | None = cache.get(_build_key(dataset, method, seed, user_count))
    if model is not None:
        return model
    key, fit = _build_fit_job(dataset, method, seed, user_count)
    if not fitter or _is_inline(dataset, method):
        result: Model | str = cache.get_or_compute(key, fit)
        return result
    entry = ModelEntry.from_dataset(dataset, method, seed, user_count)
    if entry and (model := entry.read()):
        cache.put(key, model)
        return model
    return fitter(key, fit)


def _is_inline(dataset: Dataset, method: Method) -> bool:
    is_neighbourhood = isinstance(method, KNNMethod) and is_built_in(method)
    return is_neighbourhood and dataset.answer_count <= _MAX_INLINE_ANSWERS


def _build_key(dataset: Dataset, method: Method, seed: int, user_count: int | None) -> _ModelKey:
    return _ModelKey(
        dataset.fingerprint,
        dataset.is_from_study,
        method.id,
        method.settings,
        seed,
        user_count,
        method.uses_clusters,
    )


def _build_fit_job(
    dataset: Dataset, method: Method, seed: int, user_count: int | None
) -> JobRequest:
    entry = ModelEntry.from_dataset(dataset, method, seed, user_count)
    fit = partial(_fit_model, entry, method, dataset.preferences, seed, user_count)
    return _build_key(dataset, method, seed, user_count), fit


def _fit_model(
    entry: ModelEntry | None,
    method: Method,
    training_data: Preferences,
    seed: int,
    user_count: int | None,
    progress: object = None,
) -> Model | str:
    if entry and (model := entry.read()):
        return model
    if user_count is not None:
        training_data = training_data.select_users(np.arange(user_count))
    try:
        model = method.fit(training_data, seed)
    except MethodNotApplicableError as error:
        return error.message
    if entry:
        entry.write(model)
    return model
