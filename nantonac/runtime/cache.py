"""Thread-safe LRU caches, and the registry through which a withdrawal invalidates them."""

import threading
from collections.abc import Callable, Hashable
from contextlib import suppress
from typing import Any

import cachetools

from nantonac.core.memory import estimate_size_bytes

# Given a cache key and the code of a study that lost responses (None for any study), returns
# whether the entry may derive from that study.
type StalenessTest = Callable[[Any, str | None], bool]


def is_always_stale(key: object, code: str | None) -> bool:
    return True


def is_never_stale(key: object, code: str | None) -> bool:
    return False


def has_study_prefix(key: tuple[object, ...], code: str | None) -> bool:
    """The staleness test for keys that start with a study code."""
    return code in (None, key[0])


def count_entry(value: object) -> int:
    """The size function for a cache that is bounded by its number of entries."""
    return 1


class SizedCache:
    """An LRU cache bounded by the total size of its values. An oversized value is not stored."""

    def __init__(
        self,
        max_size: int,
        is_stale: StalenessTest = is_always_stale,
        get_size: Callable[[Any], int] = estimate_size_bytes,
    ) -> None:
        self.generation = 0  # The number of invalidations so far.
        self._is_stale = is_stale
        self._values: cachetools.LRUCache[Hashable, Any] = cachetools.LRUCache(max_size, get_size)
        self._pending_keys: set[Hashable] = set()
        self._condition = threading.Condition()

    def __len__(self) -> int:
        return len(self._values)

    def get(self, key: Hashable) -> Any:
        with self._condition:
            return self._values.get(key)

    def put(self, key: Hashable, value: object, generation: int | None = None) -> None:
        """Store `value`, unless it was computed in a `generation` that has been invalidated."""
        with self._condition, suppress(ValueError):
            if generation in (None, self.generation) or not self._is_stale(key, None):
                self._values[key] = value

    def get_or_compute[Value](self, key: Hashable, compute: Callable[[], Value]) -> Value:
        """Return the cached value or compute it. Concurrent callers share one computation."""
        value: Value
        with self._condition:
            self._condition.wait_for(lambda: key not in self._pending_keys)
            if key in self._values:
                value = self._values[key]
                return value
            self._pending_keys.add(key)
            generation = self.generation
        try:
            value = compute()
            self.put(key, value, generation)
            return value
        finally:
            with self._condition:
                self._pending_keys.remove(key)
                self._condition.notify_all()

    def invalidate(self, code: str | None = None) -> None:
        """Evict the entries that may derive from study `code`, or by default from any study."""
        with self._condition:
            self.generation += 1
            self.evict(lambda key: self._is_stale(key, code))

    def evict(self, is_match: Callable[[Any], bool]) -> None:
        with self._condition:
            for key in [key for key in self._values if is_match(key)]:
                del self._values[key]

    def clear(self) -> None:
        with self._condition:
            self.generation += 1
            self._values.clear()


class CacheRegistry:
    """The cache factory. A withdrawal empties each cache unless its `is_stale` says otherwise."""

    def __init__(self) -> None:
        self.by_name: dict[str, SizedCache] = {}
        self._callbacks: list[Callable[[], object]] = []

    def create_cache(
        self,
        name: str,
        max_size: int,
        is_stale: StalenessTest = is_always_stale,
        get_size: Callable[[Any], int] = estimate_size_bytes,
    ) -> SizedCache:
        if name in self.by_name:
            raise ValueError(f"name must be unique in a registry, got {name!r} twice")
        cache = self.by_name[name] = SizedCache(max_size, is_stale, get_size)
        return cache

    def add_callback(self, callback: Callable[[], object]) -> None:
        """Call `callback` on each invalidation, for state outside a cache, such as a worker's."""
        self._callbacks.append(callback)

    def invalidate(self, code: str | None = None) -> None:
        """Drop everything that may derive from study `code`, or by default from any study."""
        for cache in list(self.by_name.values()):
            cache.invalidate(code)
        for callback in self._callbacks:
            callback()


# The caches behind `load`, `fit` and `recommend`, whose callers have no AppContext. Every
# StudyService invalidates them along with its own.
LIBRARY_CACHES = CacheRegistry()
