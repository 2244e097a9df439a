"""The recommendations that a respondent gets after finishing, if the study enables them."""

from dataclasses import dataclass
from functools import partial

import numpy as np
import pandas as pd

from nantonac.analysis.consensus import compare_with_consensus
from nantonac.analysis.favourites import select_liked_items
from nantonac.api.loading import load
from nantonac.core.catalogue import Item
from nantonac.core.dataset import Dataset
from nantonac.core.errors import NantonacError
from nantonac.core.privacy import MIN_GROUP_SIZE
from nantonac.core.query import build_query
from nantonac.methods.registry import find_method, get_default_methods
from nantonac.methods.selection import compute_default_min_support, get_candidate_items
from nantonac.runtime.model_cache import get_model
from nantonac.runtime.worker import JobAbortedError
from nantonac.survey.definition.study import Study
from nantonac.survey.errors import StoreUnavailableError
from nantonac.survey.respondent.session import RespondentSession
from nantonac.survey.service import StudyService

# The respondent may be included and knows their own answers, so one more than for a visitor.
_MIN_RESPONDENTS = MIN_GROUP_SIZE + 1


@dataclass(frozen=True)
class Suggestions:
    """Recommendations, a comparison, or neither if no unanswered item is predicted to be liked."""

    recommendations: tuple[Item, ...] = ()
    comparison: pd.DataFrame | None = None  # If the respondent answered every item.
    simulated: bool = False
    respondent_count: int = 0  # Included in the data set. 0 if there are too few answers yet.


def compute_suggestions(
    studies: StudyService, session: RespondentSession, code: str = "", max_count: int = 5
) -> Suggestions | None:
    """None if the study gives none, or this respondent has not finished.

    A preview has a store of its own, so it needs the `code` of the study that it shows.
    """
    study, code = session.store.get_study(session.code).study, code or session.code
    orders, ratings = session.read_preferences() if study.recommendations else ([], {})
    if not orders and not ratings:
        return None

    def load_study_data() -> Dataset:
        # A first cohort that is too small to use would delay suggestions until the second.
        if studies.count_responses(code).finished < _MIN_RESPONDENTS:
            raise NantonacError(f"Study {code} has fewer than {_MIN_RESPONDENTS} responses.")
        return studies.load_public_responses(code).dataset

    try:
        dataset = _load_sushi_data(study, bool(orders)) or studies.snapshots.get_dataset(
            partial(studies.get_study, code), "suggestions", load_study_data
        )
        return _build_suggestions(dataset, orders, ratings, max_count)
    except StoreUnavailableError, JobAbortedError:
        raise
    except NantonacError:
        return Suggestions()


def _build_suggestions(
    dataset: Dataset, orders: list[list[str]], ratings: dict[str, float], max_count: int
) -> Suggestions:
    training_data = dataset.preferences
    respondent_count = int(np.count_nonzero(training_data.answered.lengths))
    if respondent_count < _MIN_RESPONDENTS:
        return Suggestions()
    query = build_query(training_data, orders, None if orders else ratings)
    answered = {*ratings, *(item_id for order in orders for item_id in order)}
    used_items = training_data.item_user_counts.nonzero()[0].tolist()
    if all(dataset.items[index].id in answered for index in used_items):
        comparison = compare_with_consensus(dataset, query, _MIN_RESPONDENTS)
        if len(comparison) < 2:
            return Suggestions()
        return Suggestions((), comparison, dataset.simulated, respondent_count)
    model = get_model(dataset, find_method(get_default_methods(query)[0]), seed=0)
    prediction = model.predict(query, np.arange(len(dataset.items)))
    support = prediction.support[0]
    unanswered_items = get_candidate_items(dataset, query)
    typical_support = compute_default_min_support(respondent_count, support[unanswered_items])
    min_support = max(typical_support, _MIN_RESPONDENTS)
    candidates = [
        index
        for index in unanswered_items.tolist()
        if support[index] >= min_support and dataset.items[index].id not in answered
    ]
    if not candidates:
        return Suggestions()
    candidate_mask = np.isin(np.arange(len(dataset.items)), candidates)
    (liked_items,) = select_liked_items(prediction.score, support, candidate_mask[None], max_count)
    recommendations = tuple(dataset.items[index] for index in liked_items)
    return Suggestions(recommendations, None, dataset.simulated, respondent_count)


def _load_sushi_data(study: Study, has_orders: bool) -> Dataset | None:
    """Return the default data set if it covers the study's items, since it needs no responses."""
    scales = {len(step.labels) for step in study.steps if step.role == "preference"}
    if study.catalogue_name != "sushi" or not (has_orders or scales == {5}):
        return None
    default = load()
    return default if default.items is study.catalogue else None
