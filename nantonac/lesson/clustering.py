"""The lesson step on k-o'means: six users' orders, clustered one iteration at a time."""

from dataclasses import dataclass
from functools import cache

import numpy as np

from nantonac.core.arrays import Floats
from nantonac.lesson.examples import (
    NamedOrder,
    build_order_preferences,
    get_item_index,
    label_orders,
)
from nantonac.methods.baselines import fit_popular
from nantonac.methods.clustering.k_o_means import ClusterSettings, compute_rho

ORDERS = label_orders(
    [
        ("Tuna", "Shrimp", "Salmon", "Egg"),
        ("Tuna", "Salmon", "Egg", "Shrimp"),
        ("Shrimp", "Egg", "Tuna", "Salmon"),
        ("Tuna", "Salmon", "Shrimp", "Egg"),
        ("Egg", "Tuna", "Shrimp", "Salmon"),
        ("Egg", "Shrimp", "Tuna", "Salmon"),
    ]
)
INITIAL_LABELS = (0, 0, 0, 1, 1, 1)


@dataclass(frozen=True)
class ClusterTerms:
    members: list[str]
    mu: dict[str, float]  # The order mean, best first.
    comparisons: list[tuple[str, int, float]]  # Of the top item: other item, wins, probit.


@dataclass(frozen=True)
class ClusterAssignment:
    user: str
    order: NamedOrder
    rho: list[float]  # With each cluster's order mean.
    previous_label: int
    label: int


@dataclass(frozen=True)
class LessonIteration:
    clusters: list[ClusterTerms]
    assignments: list[ClusterAssignment]
    mean_rho: float  # Between each user and their newly assigned cluster.

    @property
    def reassigned_users(self) -> list[str]:
        return [row.user for row in self.assignments if row.previous_label != row.label]


@cache
def compute_iterations() -> list[LessonIteration]:
    """Run Figure 1's steps 3 and 4, and keep the intermediate values that a fit discards."""
    preferences, settings = build_order_preferences(*ORDERS.values()), ClusterSettings()
    labels, iterations = np.array(INITIAL_LABELS), []
    for _ in range(settings.iterations):
        members = [np.flatnonzero(labels == label) for label in range(settings.k)]
        means = [fit_popular(preferences.select_users(users)) for users in members]
        mu, support = np.array([(mean.score, mean.support) for mean in means]).transpose(1, 2, 0)
        rho = compute_rho(preferences.orders, mu, support)
        previous_labels, labels = labels.tolist(), rho.argmax(axis=1)
        columns = ORDERS, ORDERS.values(), rho.tolist(), previous_labels, labels.tolist()
        assignments = [ClusterAssignment(*row) for row in zip(*columns, strict=True)]
        clusters = [
            _describe_cluster([list(ORDERS)[user] for user in users], mean.score)
            for users, mean in zip(members, means, strict=True)
        ]
        iterations.append(LessonIteration(clusters, assignments, float(rho.max(axis=1).mean())))
        if not iterations[-1].reassigned_users:
            break
    return iterations


def _describe_cluster(members: list[str], mu: Floats) -> ClusterTerms:
    order = sorted(ORDERS[members[0]], key=lambda name: -mu[get_item_index(name)])
    comparisons = [(name, *_compare_items(members, order[0], name)) for name in order[1:]]
    mu_by_name = {name: float(mu[get_item_index(name)]) for name in order}
    return ClusterTerms(members, mu_by_name, comparisons)


def _compare_items(members: list[str], first: str, second: str) -> tuple[int, float]:
    """Return the wins of `first` and their probit, which is twice the two items' order mean."""
    pairs = [tuple(name for name in ORDERS[user] if name in (first, second)) for user in members]
    mu = fit_popular(build_order_preferences(*pairs)).score
    return pairs.count((first, second)), 2 * float(mu[get_item_index(first)])
