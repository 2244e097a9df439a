"""The data on a class's projector slides. Every figure and dot has `MIN_GROUP_SIZE` students.

Subgroups are built from whole cohorts, or from fixed parts of intact batches, so two versions of a
subgroup also differ by at least that many students: see `core.privacy`.
"""

import threading
from dataclasses import dataclass, replace

import cachetools
import numpy as np
import pandas as pd

from nantonac.api.loading import load
from nantonac.classroom.taste_map import TasteMap, build_taste_map
from nantonac.core.arrays import Floats, Ints
from nantonac.core.catalogue import Item
from nantonac.core.dataset import Dataset
from nantonac.core.preferences import Preferences
from nantonac.core.privacy import MIN_GROUP_SIZE, group_by_cohort, group_by_intact_batch
from nantonac.methods.taste import TASTE_ORDERS
from nantonac.methods.taste.model import TasteModel
from nantonac.survey.definition.study import Study
from nantonac.survey.responses import Responses
from nantonac.survey.results import build_contradictions_table


@dataclass(frozen=True)
class RankedItem:
    item: Item
    mean_rank: float
    rank: int  # Tied items share their best rank.
    is_tied: bool


@dataclass(frozen=True)
class RaterGroup:
    """Students with a similar mean rating."""

    size: int
    mean: float
    shares: list[float]  # The share of each rating level, lowest first.


@dataclass(frozen=True)
class SlideData:
    order: list[RankedItem]
    reference_order: list[RankedItem]  # The same items in the reference data, if there is any.
    taste_map: TasteMap
    rater_groups: list[RaterGroup]  # By ascending mean.
    mean_rating_sd: float  # Between students.
    contradictions: dict[str, float]  # n, contradicting, rate, low and high.


def load_reference_data(study: Study) -> Dataset | None:
    """For a sushi study, return the SUSHI data if it is installed, else the simulated panel."""
    if study.catalogue_name != "sushi":
        return None
    default = load()
    return default if default.items is study.catalogue and default.reference else load("simulated")


def select_preferences(dataset: Dataset, *question_ids: str) -> Preferences:
    """Return these questions' answers, ignoring roles, which only the class evaluation needs."""
    questions = map(dataset.get_question, question_ids)
    training_questions = tuple(replace(question, role="preference") for question in questions)
    return replace(dataset, questions=training_questions).preferences


def select_first_orders(responses: Responses) -> Preferences:
    """Return the first step's orders, which overlap most: for sushi, all have the same items."""
    return select_preferences(responses.dataset, responses.study.steps[0].id)


def select_reference_orders(reference: Dataset) -> Preferences:
    assert reference.reference
    return select_preferences(reference, reference.reference.id)


def estimate_ranks(respondents: Preferences) -> pd.DataFrame:
    """Return each respondent's rank of every item that any of them sorted, by catalogue index.

    If the orders are partial, a taste model fitted to these respondents alone completes them.
    """
    orders, items = respondents.merged_orders, np.flatnonzero(respondents.item_user_counts)
    if len(orders.item) == respondents.user_count * len(items):
        scores: Floats = np.zeros((respondents.user_count, len(items)))
        scores[orders.row, np.searchsorted(items, orders.item)] = -orders.value
    else:
        scores = TASTE_ORDERS.fit(respondents).predict(respondents, items).score
    return pd.DataFrame(scores, columns=items).rank(axis=1, ascending=False)


def estimate_displayable_ranks(respondents: Preferences) -> pd.DataFrame:
    """As `estimate_ranks`, but ranked among the items that `MIN_GROUP_SIZE` respondents sorted."""
    displayable = np.flatnonzero(respondents.item_user_counts >= MIN_GROUP_SIZE)
    return estimate_ranks(respondents)[displayable].rank(axis=1)


def compute_slide_data(
    responses: Responses, points: Floats, model: TasteModel, reference: Dataset | None
) -> SlideData:
    """Summarise non-empty public `responses`. `points` are their coordinates under `model`."""
    students = select_preferences(responses.dataset, *responses.study.expanded_steps)
    (contradictions,) = build_contradictions_table(responses).iloc[:, 2:].to_dict("records")
    cohort_ids = responses.respondents["cohort"]
    return SlideData(
        rank_items(select_first_orders(responses)),
        rank_reference_items(reference) if reference else [],
        build_taste_map(students, model, [points[b] for b in group_by_intact_batch(cohort_ids)]),
        _build_rater_groups(students, group_by_cohort(cohort_ids)),
        float(students.ratings.means.std()),
        {str(name): value for name, value in contradictions.items()},
    )


def rank_items(respondents: Preferences) -> list[RankedItem]:
    """Sort the displayable items by mean rank. Those that are equal to two decimals are tied."""
    means = estimate_displayable_ranks(respondents).mean().round(2).sort_values(kind="stable")
    columns = means.index, means, means.rank(method="min"), means.duplicated(keep=False)
    return [
        RankedItem(respondents.items[item], mean, int(rank), is_tied)
        for item, mean, rank, is_tied in zip(*columns, strict=True)
    ]


@cachetools.cached(
    cachetools.LRUCache(2), lambda reference: reference.fingerprint, threading.Lock()
)
def rank_reference_items(reference: Dataset) -> list[RankedItem]:
    return rank_items(select_reference_orders(reference))


def _build_rater_groups(students: Preferences, cohorts: list[Ints]) -> list[RaterGroup]:
    """Partition whole `cohorts` into up to three groups whose mean ratings differ as displayed."""
    assert students.scale
    cohorts = sorted(cohorts, key=lambda rows: students.ratings.means[rows].mean())
    for group_count in range(min(3, len(cohorts)), 0, -1):
        groups = []
        for indices in np.array_split(np.arange(len(cohorts)), group_count):
            rows = np.concatenate([cohorts[index] for index in indices])
            ratings = students.ratings.select_rows(rows).value
            level_counts = np.bincount(ratings.astype(int) - 1, minlength=int(students.scale[1]))
            shares = level_counts / len(ratings)
            groups.append(RaterGroup(len(rows), float(ratings.mean()), shares.tolist()))
        if len({round(group.mean, 1) for group in groups}) == group_count:
            break
    return groups
