"""The utility estimates of studies' adaptive sets, refitted in the background.

They exist only in this process's memory, and each is tied to the study's withdrawal count.
"""

from collections.abc import Mapping
from functools import partial

import numpy as np

from nantonac.analysis.designs import UtilityEstimates, update_estimates
from nantonac.runtime.cache import CacheRegistry, count_entry, has_study_prefix
from nantonac.runtime.job_queue import JobQueue
lazy from nantonac.survey.responses import Responses, read_responses
lazy from nantonac.survey.storage.store import StoredStudy, StudyStore

_MAX_STUDY_COUNT = 16
_REREAD_GROWTH_RATIO = 1.01  # Of `StoredStudy.changes`.

# The responses last read, whose unchanged rows the next read reuses, and the estimates by set name.
type _Fit = tuple[Responses | None, dict[str, UtilityEstimates]]


class AdaptiveEstimator:
    def __init__(self, caches: CacheRegistry, queue: JobQueue) -> None:
        self._fits = caches.create_cache(
            "adaptive_fits", _MAX_STUDY_COUNT, has_study_prefix, count_entry
        )
        self._queue = queue

    def get_estimates(
        self, store: StudyStore, stored: StoredStudy
    ) -> Mapping[str, UtilityEstimates]:
        """Return the latest estimates without blocking, and start a refit if they are outdated."""
        if not _list_adaptive_sets(stored):
            return {}
        responses, estimates = self._get_fit(stored)
        if not responses or stored.changes > responses.stored.changes * _REREAD_GROWTH_RATIO:
            key = (stored.code, "adaptive")
            self._queue.run_in_background([(key, partial(self._refit, store, stored))], repr(key))
        return estimates

    def _get_fit(self, stored: StoredStudy) -> _Fit:
        return self._fits.get(_get_key(stored)) or (None, {})

    def _refit(self, store: StudyStore, stored: StoredStudy, progress: object = None) -> None:
        key, generation = _get_key(stored), self._fits.generation
        previous_responses, estimates = self._get_fit(stored)
        responses = read_responses(store, stored.code, previous_responses)
        if _get_key(responses.stored) != key:
            return
        for name in _list_adaptive_sets(stored):
            if updated := _fit_set(responses, name, estimates.get(name)):
                estimates = estimates | {name: updated}
        self._fits.put(key, (responses, estimates), generation)


def _get_key(stored: StoredStudy) -> tuple[object, ...]:
    return stored.code, stored.created_at, stored.withdrawals, stored.digest


def _list_adaptive_sets(stored: StoredStudy) -> list[str]:
    return [name for name, item_set in stored.study.sets.items() if item_set.design == "adaptive"]


def _fit_set(
    responses: Responses, name: str, previous: UtilityEstimates | None
) -> UtilityEstimates | None:
    study, steps = responses.study, responses.study.get_preference_steps(name)
    pool = list(study.counted_pools[name])
    positions = np.zeros(len(study.catalogue), dtype=np.intp)
    positions[pool] = np.arange(len(pool))
    rounds = [responses.step_answers[one.id] for step in steps for one in study.rounds[step.id]]
    values = np.concatenate([answers.value for answers in rounds])
    return update_estimates(
        previous,
        np.concatenate([answers.respondent_index for answers in rounds]),
        positions[np.concatenate([answers.displayed_items for answers in rounds])],
        values if steps[0].kind == "sort" else -values,
        len(pool),
    )
