"""The CLS and HCR methods, which recommend from k-o'means clusters (Kamishima 2003)."""

import copy
from dataclasses import replace
from typing import Self

import numpy as np

from nantonac.core.arrays import Ints
from nantonac.core.preferences import Preferences
from nantonac.core.translation import N_, _
from nantonac.methods.base import Method, Prediction, ScoreContribution
from nantonac.methods.clustering.k_o_means import ClusterSettings, fit_k_o_means
from nantonac.methods.knn.model import KNNModel, get_negated_ranks


class ClusterOrderModel:
    """CLS (§3.2): scores by the order mean of the cluster nearest to the query's order."""

    def __init__(self, training_data: Preferences, settings: ClusterSettings, seed: int) -> None:
        self.clustering = fit_k_o_means(training_data, settings, seed)

    def drop_labels(self) -> Self:
        """Return a copy without the respondents' cluster labels, which prediction does not use."""
        model = copy.copy(self)
        model.clustering = replace(self.clustering, labels=np.zeros(0, dtype=np.int16))
        return model

    def predict(self, query: Preferences, items: Ints) -> Prediction:
        clustering, nearest = self.clustering, self.clustering.find_nearest(query)
        return Prediction(clustering.mu[items].T[nearest], clustering.support[items].T[nearest])

    def explain(self, query: Preferences, item: int) -> list[ScoreContribution]:
        (nearest,) = self.clustering.find_nearest(query)
        label = _(
            "How highly your taste group of {count:,} people ranks it",
            count=self.clustering.sizes[nearest],
        )
        return [ScoreContribution(label, self.clustering.mu[item, nearest])]


class HybridModel:
    """HCR (§3.3): RCR with the members of the nearest cluster as neighbours."""

    def __init__(self, training_data: Preferences, settings: ClusterSettings, seed: int) -> None:
        self.clustering = fit_k_o_means(training_data, settings, seed)
        labels = self.clustering.labels
        self.cluster_models = [
            KNNModel(training_data, get_negated_ranks, members=np.flatnonzero(labels == cluster))
            for cluster in range(len(self.clustering.sizes))
        ]

    def predict(self, query: Preferences, items: Ints) -> Prediction:
        nearest = self.clustering.find_nearest(query)
        score = np.empty((query.user_count, len(items)))
        support = np.empty(score.shape, dtype=np.intp)
        for cluster in np.unique(nearest):
            users = np.flatnonzero(nearest == cluster)
            prediction = self.cluster_models[cluster].predict(query.select_users(users), items)
            score[users], support[users] = prediction.score, prediction.support
        return Prediction(score, support)

    def explain(self, query: Preferences, item: int) -> list[ScoreContribution]:
        return self.cluster_models[int(self.clustering.find_nearest(query)[0])].explain(query, item)


class ClusterOrderMethod(Method[ClusterSettings]):
    id = "cls"
    name = N_("Your taste group")
    term = "CLS"
    summary = N_(
        "Splits everyone into taste groups, finds yours, and lists that group's favourites."
    )
    input_type = "orders"
    colour = "#d99400"
    settings_class = ClusterSettings
    uses_clusters = True

    def fit_model(self, training_data: Preferences, seed: int) -> ClusterOrderModel:
        return ClusterOrderModel(training_data, self.settings, seed)


class HybridMethod(Method[ClusterSettings]):
    id = "hcr"
    name = N_("Rank-alikes in your group")
    term = "HCR"
    summary = N_("Finds your taste group first, then asks only its members who rank like you.")
    input_type = "orders"
    colour = "#c8679f"
    settings_class = ClusterSettings
    uses_clusters = True

    def fit_model(self, training_data: Preferences, seed: int) -> HybridModel:
        return HybridModel(training_data, self.settings, seed)


CLS = ClusterOrderMethod()
HCR = HybridMethod()
