"""A room's reveal, taste groups and class evaluation, computed once per change by a job."""

import logging
import time
from collections.abc import Callable
from contextlib import suppress
from dataclasses import dataclass
from functools import cache, partial
from typing import Any

import numpy as np

from nantonac.analysis.favourites import select_liked_items
from nantonac.api.loading import load
from nantonac.classroom.class_evaluation import ClassEvaluation, evaluate_class
from nantonac.classroom.nicknames import get_nickname
from nantonac.classroom.rooms import Room
from nantonac.classroom.slides import (
    SlideData,
    compute_slide_data,
    load_reference_data,
    rank_reference_items,
    select_first_orders,
    select_preferences,
)
from nantonac.classroom.taste_groups import GroupSlideData, compute_group_slide_data
from nantonac.core.arrays import Floats, correlate_centred_ranks
from nantonac.core.catalogue import Item
from nantonac.core.dataset import Dataset
from nantonac.core.errors import NantonacError
from nantonac.core.preferences import Preferences
from nantonac.core.privacy import MIN_GROUP_SIZE
from nantonac.methods.taste import TASTE_BOTH
from nantonac.methods.taste.model import TasteModel
from nantonac.runtime.cache import count_entry, has_study_prefix
from nantonac.runtime.job_queue import JobQueue
from nantonac.runtime.model_cache import get_model
from nantonac.survey.errors import StoreUnavailableError, StudyNotFoundError
from nantonac.survey.responses import Responses
from nantonac.survey.service import StudyService

RECOMMENDATION_COUNT = 5
_STORE_RETRY_SECONDS, _FAILURE_RETRY_SECONDS = 1.0, 5.0
_IDLE_RATIO = 2  # Idle time per unit of CPU time, so late responses cost a third of a core at most.


@dataclass(frozen=True)
class StudentResult:
    # None if no unanswered item has enough support. Empty if none is predicted to be liked.
    recommendations: list[Item] | None
    twin_nickname: str  # The nickname of the most similar classmate. Empty if none can be shown.
    twin_tie_count: int  # Other classmates who are as similar as the twin.
    coordinates: tuple[float, float]  # On the taste map. Only this student sees them.


@dataclass(frozen=True)
class Reveal:
    student_count: int  # Students who had finished.
    included_count: int  # Students whose responses the slides and classmates' results use.
    reference: Dataset | None
    student_results: dict[str, StudentResult]  # By nickname.
    slide_data: SlideData | None  # None if `included_count` is 0.


def compute_reveal(studies: StudyService, code: str) -> Reveal:
    """Compute each finished student's results from their response and the public responses."""
    # In this order, so that `student_count` counts nobody whom `public` was read too early for.
    finished = studies.load_responses(code, finished_only=True)
    public = studies.load_public_responses(code)
    nicknames, included_count = _list_nicknames(finished), len(public.respondents)
    reference = load_reference_data(finished.study)
    if not nicknames or not (included_count or reference):
        return Reveal(len(nicknames), 0, reference, {}, None)
    step_ids = finished.study.expanded_steps
    if reference:
        model = get_model(reference, TASTE_BOTH, seed=0)
    else:
        model = TASTE_BOTH.fit(select_preferences(public.dataset, *step_ids))
    assert isinstance(model, TasteModel)
    students = select_preferences(finished.dataset, *step_ids)
    points = model.compute_coordinates(students)
    twins = _find_twins(finished, public) if included_count else [("", 0)] * len(nicknames)
    columns = nicknames, _recommend_items(model, students), twins, points.tolist()
    student_results = {
        nickname: StudentResult(items, *twin, (x, y))
        for nickname, items, twin, (x, y) in zip(*columns, strict=True)
    }
    if not included_count:
        return Reveal(len(nicknames), 0, reference, student_results, None)
    if len(nicknames) != included_count or finished.stored.version != public.stored.version:
        points = model.compute_coordinates(select_preferences(public.dataset, *step_ids))
    slide_data = compute_slide_data(public, points, model, reference)
    return Reveal(len(nicknames), included_count, reference, student_results, slide_data)


def compute_class_evaluation(studies: StudyService, code: str) -> ClassEvaluation:
    public = studies.load_public_responses(code)
    if public.respondents.empty:
        return ClassEvaluation(0, [])
    return evaluate_class(public.dataset, load_reference_data(public.study))


def compute_taste_groups(studies: StudyService, code: str) -> GroupSlideData | None:
    public = studies.load_public_responses(code)
    return None if public.respondents.empty else compute_group_slide_data(public)


def _list_nicknames(responses: Responses) -> list[str]:
    code = responses.stored.code
    return [get_nickname(code, number) for number in responses.respondents["number"].tolist()]


def _recommend_items(model: TasteModel, students: Preferences) -> list[list[Item] | None]:
    prediction = model.predict(students, np.arange(len(students.items)))
    candidate_masks = prediction.support >= MIN_GROUP_SIZE
    candidate_masks[students.answered.row, students.answered.item] = False
    liked_lists = select_liked_items(
        prediction.score, model.support, candidate_masks, RECOMMENDATION_COUNT
    )
    return [
        [students.items[index] for index in liked_items] if has_candidates else None
        for liked_items, has_candidates in zip(
            liked_lists, candidate_masks.any(axis=1), strict=True
        )
    ]


def _find_twins(finished: Responses, public: Responses) -> list[tuple[str, int]]:
    """Find each student's nearest public order by Spearman's ρ, and count the orders tied with it.

    Items that a student was not shown get the mean rank.
    """
    correlations = correlate_centred_ranks(_centre_ranks(finished)[:, None], _centre_ranks(public))
    correlations[
        finished.respondents[["number"]].to_numpy() == public.respondents["number"].to_numpy()
    ] = 0
    nicknames = _list_nicknames(public)
    return [
        (nicknames[row.argmax()], int((row > row.max() - 1e-9).sum()) - 1)
        if row.max() > 0
        else ("", 0)
        for row in correlations
    ]


def _centre_ranks(responses: Responses) -> Floats:
    orders = select_first_orders(responses).merged_orders
    centred = np.zeros((orders.row_count, len(responses.study.catalogue)))
    centred[orders.row, orders.item] = orders.value - orders.means[orders.row]
    return centred


@dataclass(eq=False)
class _RoomEntry:
    result: Any = None
    finished_count: int = -1  # The room's count when the computation of `result` was requested.
    next_refresh_at: float = 0.0

    def is_refresh_due(self, room: Room) -> bool:
        is_outdated = self.finished_count < room.finished_count
        return is_outdated and time.monotonic() >= self.next_refresh_at


class RoomResults:
    """Return each room's latest results without blocking, and refresh them through job queues."""

    def __init__(
        self, studies: StudyService, reveal_queue: JobQueue, evaluation_queue: JobQueue
    ) -> None:
        self._studies = studies
        self._reveal_queue, self._evaluation_queue = reveal_queue, evaluation_queue
        self._entries = studies.caches.create_cache("rooms", 96, has_study_prefix, count_entry)

    def get_reveal(self, room: Room) -> Reveal | None:
        """Return None until it is ready. Before the reveal stage, do what can be done ahead."""
        if room.stage == "reveal":
            return self._get_latest(room, compute_reveal, self._reveal_queue)
        self._get_latest(room, _prepare_reveal, self._evaluation_queue)
        return None

    def get_class_evaluation(self, room: Room) -> ClassEvaluation | None:
        if room.stage != "reveal":
            return None
        return self._get_latest(room, compute_class_evaluation, self._evaluation_queue)

    def get_taste_groups(self, room: Room) -> GroupSlideData | None:
        if room.stage != "reveal":
            return None
        return self._get_latest(room, compute_taste_groups, self._evaluation_queue)

    def _get_latest[Result](
        self, room: Room, compute: Callable[[StudyService, str], Result], queue: JobQueue
    ) -> Result | None:
        key = (room.code, room.stored.created_at, room.stored.withdrawals, compute)
        entry = self._entries.get_or_compute(key, _RoomEntry)
        if entry.is_refresh_due(room):
            # If a withdrawal evicts the entry meanwhile, no reader can reach the result.
            refresh = partial(self._refresh_entry, entry, room, compute)
            queue.run_in_background([(entry, refresh)], subscriber_id=repr(key))
        result: Result | None = entry.result
        return result

    def _refresh_entry(
        self,
        entry: _RoomEntry,
        room: Room,
        compute: Callable[[StudyService, str], object],
        progress: object = None,
    ) -> None:
        if not entry.is_refresh_due(room):  # Another job finished just before this was submitted.
            return
        start_time, delay_seconds = time.thread_time(), _FAILURE_RETRY_SECONDS
        try:
            entry.result = compute(self._studies, room.code)
            entry.finished_count = room.finished_count
            delay_seconds = (time.thread_time() - start_time) * _IDLE_RATIO
        except StudyNotFoundError, StoreUnavailableError:  # The pages report these themselves.
            delay_seconds = _STORE_RETRY_SECONDS
        except Exception:
            logging.getLogger(__name__).exception("The results of room %s failed.", room.code)
        entry.next_refresh_at = time.monotonic() + delay_seconds


def _prepare_reveal(studies: StudyService, code: str) -> None:
    """Fill the caches that the reveal needs. An early read also loads the readers' modules."""
    with suppress(NantonacError):
        stored = studies.get_study(code)
        if stored.stage == "join":
            studies.load_responses(code)
        if reference := load_reference_data(stored.study):
            get_model(reference, TASTE_BOTH, seed=0)
            rank_reference_items(reference)
        _load_taste_kernels()


@cache
def _load_taste_kernels() -> None:
    """A process's first fit or prediction loads numba, and an installation's first compiles."""
    TASTE_BOTH.fit(load("simulated").preferences.select_users(np.arange(20)))
