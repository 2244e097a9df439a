"""The cache of values read or computed from studies' responses.

Each entry records the study version that it came from, and callers pass the version that the
database holds now. A write by another process therefore takes effect as soon as a local one.
"""

import threading
from collections.abc import Callable, Hashable
from dataclasses import dataclass
from typing import Any
from weakref import WeakValueDictionary

from nantonac.runtime.cache import CacheRegistry, has_study_prefix
lazy from nantonac.survey.storage.store import StoredStudy

# 50,000 responses to the 2003 questionnaire take 55 MB, and twice that again as a data set.
_MAX_BYTES = 500_000_000


@dataclass(frozen=True)
class _CacheEntry:
    version: Hashable
    value: Any


class StudyCache:
    def __init__(self, caches: CacheRegistry) -> None:
        self._entries = caches.create_cache("studies", _MAX_BYTES, has_study_prefix)
        self._locks: WeakValueDictionary[Hashable, threading.Lock] = WeakValueDictionary()

    def get_current[Value](
        self, stored: StoredStudy, name: Hashable, compute: Callable[[Any], Value]
    ) -> Value:
        """Return the value for this study version. `compute` gets the previous value, or None."""
        key = (stored.code, name)
        with self._locks.setdefault(key, threading.Lock()):
            generation, entry = self._entries.generation, self._entries.get(key)
            if entry is None or entry.version != stored.version:
                entry = _CacheEntry(stored.version, compute(entry.value if entry else None))
                self._entries.put(key, entry, generation)
        value: Value = entry.value
        return value
