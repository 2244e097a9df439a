"""The versions of live studies that methods run on, refreshed and refitted in the background."""

import threading
import time
from collections.abc import Callable, Hashable
from dataclasses import dataclass, replace
from functools import partial
from itertools import repeat
from operator import attrgetter
from weakref import WeakValueDictionary

from nantonac.core.dataset import Dataset
from nantonac.runtime.cache import CacheRegistry, has_study_prefix
from nantonac.runtime.job_queue import JobQueue
lazy from nantonac.runtime.model_cache import Fitter, evict_models, refit_models, use_fitter
lazy from nantonac.survey.storage.store import StoredStudy

# docs/survey.md states these two values.
SMALL_STUDY_SIZE = 20  # Up to this many respondents, a snapshot never lags.
WATCH_SECONDS = 1800  # A snapshot is refreshed for this long after its last use.

POLL_INTERVAL_SECONDS = 1
# The pause after a refresh, as a multiple of its duration and of its CPU time in this process.
_PAUSE_RATIO, _CPU_PAUSE_RATIO = 0.5, 4
_MAX_BYTES = 500_000_000
# A change to any of these fields expires a snapshot immediately.
_get_version = attrgetter("created_at", "withdrawals", "digest", "state", "published")


@dataclass
class _Snapshot:
    version: Hashable
    change_count: int
    dataset: Dataset
    used_at: float
    refresh_at: float = 0.0  # The earliest time of the next refresh.
    previous_fingerprint: str = ""  # Its models stay cached, for the pages that still use it.

    @property
    def is_watched(self) -> bool:
        return time.time() < self.used_at + WATCH_SECONDS

    def may_lag(self, stored: StoredStudy) -> bool:
        return stored.state == "open" and len(self.dataset.respondents) > SMALL_STUDY_SIZE


class SnapshotCache:
    def __init__(self, caches: CacheRegistry, queue: JobQueue, fitter: Fitter | None) -> None:
        """Refreshes run in `queue`, and pass their fits to `fitter`."""
        self._snapshots = caches.create_cache("snapshots", _MAX_BYTES, has_study_prefix)
        self._queue, self._fitter = queue, fitter
        self._locks: WeakValueDictionary[Hashable, threading.Lock] = WeakValueDictionary()

    def get_dataset(
        self,
        get_study: Callable[[], StoredStudy],
        name: Hashable,
        compute: Callable[[], Dataset],
        pin: Hashable = None,
    ) -> Dataset:
        """Return the latest result of `compute` whose models are ready. Withdrawals apply at once.

        With a `pin`, new responses are not added until another `pin` is passed.
        """
        stored = get_study()
        key = (stored.code, name, pin)
        if not (snapshot := self._find_snapshot(key, stored, pin is not None)):
            with self._locks.setdefault(key, threading.Lock()):
                stored = get_study()  # The previous lock holder may have seen a later version.
                generation = self._snapshots.generation
                if not (snapshot := self._find_snapshot(key, stored, pin is not None)):
                    snapshot = _Snapshot(_get_version(stored), stored.changes, compute(), 0)
                    self._snapshots.put(key, snapshot, generation)
        snapshot.used_at = time.time()
        if pin is None and snapshot.may_lag(stored):
            self._queue.run_in_background(
                repeat((key, partial(self._refresh, key, get_study, compute))),
                repr(key),
                lambda: bool((latest := self._snapshots.get(key)) and latest.is_watched),
                delay_seconds=POLL_INTERVAL_SECONDS,
            )
        return snapshot.dataset

    def _find_snapshot(
        self, key: Hashable, stored: StoredStudy, is_pinned: bool
    ) -> _Snapshot | None:
        snapshot: _Snapshot | None = self._snapshots.get(key)
        if snapshot is None or snapshot.version != _get_version(stored):
            return None
        if snapshot.change_count < stored.changes:
            may_lag = snapshot.may_lag(stored) and (is_pinned or snapshot.is_watched)
            return snapshot if may_lag else None
        # A refresh may have seen a later version than `stored`, which a caller then rereads.
        return snapshot if snapshot.change_count == stored.changes else None

    def _refresh(
        self,
        key: Hashable,
        get_study: Callable[[], StoredStudy],
        compute: Callable[[], Dataset],
        progress: object = None,
    ) -> None:
        generation, stored = self._snapshots.generation, get_study()
        previous = self._find_snapshot(key, stored, is_pinned=False)
        if previous is None:
            self._snapshots.evict(lambda other_key: other_key == key)  # This ends the polling.
            return
        start_time, start_cpu_time = time.time(), time.thread_time()
        if previous.change_count == stored.changes or start_time < previous.refresh_at:
            return

        def is_current() -> bool:
            return self._snapshots.generation == generation and self._snapshots.get(key) is previous

        dataset = compute()
        snapshot = replace(previous, change_count=stored.changes)
        # A new response need not change the data set: see `core.privacy`.
        if dataset.fingerprint != previous.dataset.fingerprint:
            with use_fitter(self._fitter):
                refit_models(previous.dataset, dataset, is_current)
            evict_models(previous.previous_fingerprint if is_current() else dataset.fingerprint)
            snapshot.dataset, snapshot.previous_fingerprint = dataset, previous.dataset.fingerprint
        pause_seconds = max(
            (time.time() - start_time) * _PAUSE_RATIO,
            (time.thread_time() - start_cpu_time) * _CPU_PAUSE_RATIO,
        )
        snapshot.used_at, snapshot.refresh_at = previous.used_at, time.time() + pause_seconds
        if is_current():
            self._snapshots.put(key, snapshot, generation)
