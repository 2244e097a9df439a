"""StudyService: the owner of the study store and of the caches derived from its responses."""

import threading
from collections.abc import Hashable, Iterable, Mapping
from contextlib import suppress
from dataclasses import replace
from functools import partial
from pathlib import Path
from typing import Self
from urllib.parse import urlencode

import numpy as np
import pandas as pd

from nantonac.analysis.designs import UtilityEstimates
from nantonac.core.dataset import SOURCE_PREFIX, Dataset
from nantonac.core.errors import NantonacError
from nantonac.core.privacy import MIN_GROUP_SIZE
from nantonac.runtime.cache import LIBRARY_CACHES, CacheRegistry
from nantonac.runtime.job_queue import JobQueue
from nantonac.runtime.jobs import QueueLimits
from nantonac.survey.errors import StudyNotFoundError
from nantonac.survey.respondent.adaptive import AdaptiveEstimator
from nantonac.survey.snapshots import SnapshotCache
from nantonac.survey.storage.location import get_database_location, store_exists
from nantonac.survey.study_cache import StudyCache

# Lazy, so that a process without a study database never loads SQLAlchemy.
lazy from nantonac.runtime.model_cache import Fitter
lazy from nantonac.survey import cohorts
lazy from nantonac.survey.export.tables import add_simulated_column
lazy from nantonac.survey.respondent.session import RespondentSession, match_receipt
lazy from nantonac.survey.respondent.state import match_panel_id
lazy from nantonac.survey.responses import (
    CLEAN_SUFFIX,
    FLAGS,
    Responses,
    parse_filter_names,
    read_responses,
)
lazy from nantonac.survey.results import TABLE_BUILDERS
lazy from nantonac.survey.storage import drafts, schema
lazy from nantonac.survey.storage.store import ResponseCounts, StoredStudy, StudyStore

LINK_PARAMETER = "study"
REMAINING_COPIES_NOTE = (
    "Earlier exports and backups, and copies made by `data add`, still hold the answers."
)
# A refresh's thread mostly waits for its fits, which have timeouts of their own.
_REFIT_LIMITS = QueueLimits(max_pending=100, timeout_seconds=24 * 3600, max_workers=8)


class StudyService:
    """Run the studies in the configured database. Callers check for the organiser's key."""

    def __init__(self, caches: CacheRegistry | None = None, fitter: Fitter | None = None) -> None:
        self.caches = caches or CacheRegistry()
        self.cache = StudyCache(self.caches)
        self.refit_queue = JobQueue(_REFIT_LIMITS)
        self.snapshots = SnapshotCache(self.caches, self.refit_queue, fitter)
        self.adaptive_estimator = AdaptiveEstimator(self.caches, self.refit_queue)
        self._stores: dict[str | Path, StudyStore] = {}  # By location. Has at most one entry.
        self._lock = threading.Lock()

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *exception_info: object) -> None:
        self.close()

    @property
    def store(self) -> StudyStore:
        """The store at the configured location. The first use opens it, or creates it."""
        location = get_database_location()
        if store := self._stores.get(location):
            return store
        # Opened outside the lock, so that threads do not queue behind a connection that hangs.
        new_store = StudyStore(location, self.invalidate_caches)
        with self._lock:
            store = self._stores.setdefault(location, new_store)
            has_moved = len(self._stores) > 1
            unused_stores = {new_store, *self._stores.values()} - {store}
            self._stores = {location: store}
        for unused_store in unused_stores:
            unused_store.database.close()
        if has_moved:
            self.invalidate_caches()
        return store

    def require_store(self, code: str) -> StudyStore:
        """Return the store for a lookup of `code`. A wrong code must not create a database."""
        if not store_exists():
            raise StudyNotFoundError(code)
        return self.store

    def close(self) -> None:
        """Close the store, and drop what was derived from it. The next use reopens it."""
        self.refit_queue.close()
        self.refit_queue.reopen()
        with self._lock:
            stores, self._stores = self._stores, {}
        for store in stores.values():
            store.database.close()
            self.caches.invalidate()

    def invalidate_caches(self, code: str | None = None) -> None:
        """Drop cached data of study `code`, or by default of every study.

        The store calls this when it detects a withdrawal or a deletion by any process.
        """
        for caches in {self.caches, LIBRARY_CACHES}:
            caches.invalidate(code)

    def get_study(self, code: str) -> StoredStudy:
        return self.require_store(code).get_study(code)

    def get_session(
        self, code: str, token: str | None, parameters: Mapping[str, str] | None = None
    ) -> RespondentSession:
        store = self.require_store(code)
        return RespondentSession(store, code, token, parameters, get_estimates=self.get_estimates)

    def get_estimates(self, stored: StoredStudy) -> Mapping[str, UtilityEstimates]:
        """Return the latest estimates of the study's adaptive sets, without blocking."""
        return self.adaptive_estimator.get_estimates(self.store, stored)

    def open_study(self, code: str) -> None:
        drafts.validate_no_pending_edits(self.require_store(code), code)
        self.store.set_state(code, "open")

    def close_study(self, code: str) -> None:
        self.require_store(code).set_state(code, "closed")

    def withdraw_response(
        self,
        code: str,
        *,
        receipt: str | None = None,
        panel_id: str | None = None,
        respondent: str | None = None,
    ) -> None:
        """Delete the response that exactly one of the keywords identifies."""
        if [receipt, panel_id, respondent].count(None) != 2:
            raise NantonacError(
                "Name the response by one of its receipt, panel id or respondent id."
            )
        if receipt is not None:
            condition = match_receipt(self.get_study(code).code, receipt)
        elif panel_id is not None:
            condition = match_panel_id(
                self.get_study(code).code, panel_id.strip().replace("\0", "")
            )
        else:
            digits = str(respondent).strip().lower().removeprefix("r")
            is_number = digits.isdecimal() and len(digits) < 10
            condition = schema.responses.c.number == (int(digits) if is_number else 0)
        if not self.require_store(code).withdraw_response(code, condition):
            raise NantonacError(f"Study {code} has no such response. It may be withdrawn already.")

    def build_study_link(self, code: str, base_url: str) -> str:
        """Return the respondents' URL. With a panel, it has that panel's placeholders."""
        stored = self.get_study(code)
        url = f"{base_url.rstrip('/')}/?{urlencode({LINK_PARAMETER: stored.code})}"
        panel = stored.study.panel
        return url + panel.format_link_parameters() if panel else url

    def list_stored_studies(self) -> list[tuple[StoredStudy, ResponseCounts]]:
        return self.store.list_studies() if store_exists() else []

    def list_studies(self) -> pd.DataFrame:
        rows = [
            (
                *(stored.code, stored.study.title, stored.state),
                *(counts.started, counts.answered, counts.finished, stored.study.quota),
                *(len(stored.study.catalogue), stored.published, stored.simulated),
            )
            for stored, counts in self.list_stored_studies()
        ]
        columns = "code title state started answered finished quota items published simulated"
        return pd.DataFrame(rows, columns=columns.split()).astype({"quota": "Int64"})

    def list_source_names(self, organiser: bool = False) -> list[str]:
        """Return the "study:CODE" sources that have responses and that this viewer may use."""
        return [
            SOURCE_PREFIX + stored.code
            for stored, counts in self.list_stored_studies()
            if (counts.answered if organiser else self._is_public(stored))
        ]

    def _is_public(self, stored: StoredStudy) -> bool:
        return stored.published and self.cache.get_current(
            stored, "is_public", lambda _: cohorts.has_public_responses(self.store, stored.code)
        )

    def count_responses(self, code: str) -> ResponseCounts:
        """Count started, answered and finished responses without reading their answers."""
        counts_by_code = {stored.code: counts for stored, counts in self.list_stored_studies()}
        return counts_by_code.get(self.get_study(code).code, ResponseCounts(0, 0, 0))

    def load_responses(
        self, code: str, finished_only: bool = False, excluded_flags: Iterable[str] = ()
    ) -> Responses:
        """Return the current responses that pass the filters. Only changed rows are reread."""
        stored, flags = self.get_study(code), tuple(excluded_flags)
        filter_names = parse_filter_names(finished_only, flags)
        responses = self.cache.get_current(
            stored, "responses", partial(read_responses, self.store, stored.code)
        )
        if not filter_names:
            return responses
        return self.cache.get_current(
            responses.stored, filter_names, lambda _: responses.apply_filters(finished_only, flags)
        )

    def load_public_responses(self, code: str) -> Responses:
        """Return the responses for views that others than the organiser see: `core.privacy`."""
        finished = self.load_responses(code, finished_only=True)
        select = partial(cohorts.select_public_responses, self.store, finished)
        return self.cache.get_current(finished.stored, "public", lambda _: select())

    def load_study_dataset(self, source: str) -> Dataset:
        """Return the current data set for "study:CODE" or "study:CODE:clean"."""
        code = source.removeprefix(SOURCE_PREFIX).removesuffix(CLEAN_SUFFIX)
        is_clean = source.endswith(CLEAN_SUFFIX)
        return self.load_responses(code, is_clean, FLAGS if is_clean else ()).dataset

    def load_study_snapshot(self, source: str, organiser: bool, pin: Hashable = None) -> Dataset:
        """Like `load_study_dataset`, but it may lag behind a live study: see `SnapshotCache`.

        A visitor gets only public responses, and cannot tell a private study from a missing one.
        """
        code = source.removeprefix(SOURCE_PREFIX)
        if organiser:
            return self.snapshots.get_dataset(
                partial(self.get_study, code.removesuffix(CLEAN_SUFFIX)),
                source.endswith(CLEAN_SUFFIX),
                partial(self.load_study_dataset, source),
                pin,
            )
        with suppress(NantonacError):
            # No code ends in CLEAN_SUFFIX, so only the organiser gets the clean responses.
            if self.get_study(code).published:
                dataset = self.snapshots.get_dataset(
                    partial(self.get_study, code),
                    "public",
                    lambda: replace(
                        self.load_public_responses(code).dataset, allows_clusters=False
                    ),
                    pin,
                )
                if np.count_nonzero(dataset.preferences.answered.lengths) >= MIN_GROUP_SIZE:
                    return dataset
        raise NantonacError("That study is not published, or has too few answers yet.")

    def compute_result_table(self, responses: Responses, table_name: str) -> pd.DataFrame:
        """Return a table of `TABLE_BUILDERS`, for the organiser: small groups are not hidden."""
        if table_name not in TABLE_BUILDERS:
            raise NantonacError(
                f"table_name must be one of {', '.join(TABLE_BUILDERS)}, got {table_name!r}"
            )
        return self.cache.get_current(
            responses.stored,
            (responses.applied_filters, table_name),
            lambda _: add_simulated_column(responses, TABLE_BUILDERS[table_name](responses)),
        ).copy(deep=False)
