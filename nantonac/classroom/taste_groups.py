"""The "Taste groups" slide: the class's own groups, and alternatives for a class without any."""

from dataclasses import dataclass

import numpy as np
import pandas as pd
from scipy.special import stdtrit

from nantonac.classroom.slides import (
    estimate_displayable_ranks,
    estimate_ranks,
    load_reference_data,
    select_first_orders,
    select_reference_orders,
)
from nantonac.core.arrays import Ints
from nantonac.core.catalogue import Item
from nantonac.core.preferences import Preferences
from nantonac.core.privacy import MIN_GROUP_SIZE, group_by_intact_batch
from nantonac.evaluation.statistics import compute_spearman
from nantonac.methods.clustering.k_o_means import Clustering, ClusterSettings, fit_k_o_means
from nantonac.survey.responses import Responses
lazy from nantonac.analysis.segments import has_segment_evidence

_MAX_FAVOURITES = 5
_MIN_STUDENTS_FOR_THREE_GROUPS = 60
_FAVOURITE_SHARE = 0.27  # Of the items: 3 of 10, or 4 of 15.
_FAVOURITE_CONFIDENCE = 0.995  # One-sided. It is high because the top items are selected post hoc.


@dataclass(frozen=True)
class TasteGroup:
    size: int
    favourites: list[Item]
    class_rho: float | None = None  # Reference groups: the students' mean ρ with its order.


@dataclass(frozen=True)
class GroupSlideData:
    has_evidence: bool  # Of more than one group in the class.
    groups: list[TasteGroup]  # Empty without evidence, or if a group cannot be displayed.
    reference_groups: list[TasteGroup]
    rank_sds: list[tuple[Item, float]]  # Between students, largest first.


def compute_group_slide_data(responses: Responses) -> GroupSlideData:
    """Summarise non-empty public `responses`."""
    orders, reference = select_first_orders(responses), load_reference_data(responses.study)
    has_evidence = has_segment_evidence(orders)
    batches = group_by_intact_batch(responses.respondents["cohort"])
    sds = estimate_displayable_ranks(orders).std().sort_values(ascending=False, kind="stable")
    return GroupSlideData(
        has_evidence,
        _build_class_groups(orders, batches) if has_evidence and batches else [],
        _build_reference_groups(select_reference_orders(reference), orders) if reference else [],
        [(orders.items[item], sd) for item, sd in zip(sds.index, sds, strict=True)],
    )


def select_group_favourites(members: Preferences) -> list[Item]:
    """Return the top items by mean rank, without those that may belong to the lower half.

    Every item is ranked before any is suppressed, so no item moves up into the list.
    """
    ranks = estimate_ranks(members)
    support = pd.Series(members.item_user_counts)[ranks.columns]
    t_values = stdtrit(np.maximum(support - 1, 1), _FAVOURITE_CONFIDENCE)
    upper_limits = ranks.mean() + t_values * ranks.std() / np.sqrt(support)
    is_listed = (upper_limits < (ranks.shape[1] + 1) / 2) & (support >= MIN_GROUP_SIZE)
    top_items = (
        ranks.mean().nsmallest(min(round(_FAVOURITE_SHARE * ranks.shape[1]), _MAX_FAVOURITES)).index
    )
    return [members.items[item] for item in top_items if is_listed[item]]


def _build_reference_groups(reference: Preferences, orders: Preferences) -> list[TasteGroup]:
    """Only the whole class's mean ρ is displayed: a count per group could be below five."""
    clustering, ranks = fit_k_o_means(reference, ClusterSettings(k=2), 0), orders.merged_orders
    groups = []
    for label, mu in enumerate(clustering.mu.T):
        members = reference.select_users(np.flatnonzero(clustering.labels == label))
        rho = float(compute_spearman(ranks, mu[ranks.item]).mean())
        groups.append(TasteGroup(members.user_count, select_group_favourites(members), rho))
    return groups


def _cluster_orders(orders: Preferences) -> Clustering | None:
    """Return None unless every cluster has `MIN_GROUP_SIZE` members."""
    if orders.user_count < 2 * MIN_GROUP_SIZE:
        return None
    for k in (3, 2) if orders.user_count >= _MIN_STUDENTS_FOR_THREE_GROUPS else (2,):
        clustering = fit_k_o_means(orders, ClusterSettings(k=k), 0)
        if len(clustering.sizes) == k and clustering.sizes.min() >= MIN_GROUP_SIZE:
            return clustering
    return None


def _build_class_groups(orders: Preferences, batches: list[Ints]) -> list[TasteGroup]:
    """Cluster each batch alone, then assign each part whole to the centre nearest its majority.

    The centres are those of the largest batch if it splits, so latecomers do not regroup the class.
    """
    rows = np.concatenate(batches)
    centres = _cluster_orders(orders.select_users(max(batches, key=len)))
    if not (centres := centres or _cluster_orders(orders.select_users(rows))):
        return []
    nearest, labels = centres.find_nearest(orders), np.full(orders.user_count, -1)
    for batch in batches:
        clustering = _cluster_orders(orders.select_users(batch))
        batch_labels = clustering.labels if clustering else np.zeros(len(batch))
        for batch_label in np.unique(batch_labels):
            part = batch[batch_labels == batch_label]
            labels[part] = np.bincount(nearest[part]).argmax()
    groups = []
    for label in np.unique(labels[rows]):
        members = orders.select_users(np.flatnonzero(labels == label))
        groups.append(TasteGroup(members.user_count, select_group_favourites(members)))
    return groups if len(groups) > 1 and all(group.favourites for group in groups) else []
