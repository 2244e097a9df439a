"""Explain one item's score to a visitor."""

from dataclasses import dataclass, replace

import numpy as np

from nantonac.analysis.favourites import select_cluster_favourites
from nantonac.core.arrays import Bools
from nantonac.core.dataset import Dataset
from nantonac.core.errors import MethodNotApplicableError
from nantonac.core.preferences import Preferences
from nantonac.core.translation import _
from nantonac.methods.base import Method, ScoreContribution
from nantonac.methods.baselines import PopularModel
from nantonac.methods.clustering.k_o_means import compute_rho
from nantonac.methods.clustering.models import ClusterOrderModel, HybridModel
from nantonac.methods.knn.model import KNNModel, get_negated_ranks
from nantonac.methods.selection import validate_disclosure, validate_query
from nantonac.methods.taste.model import TasteModel
from nantonac.runtime.model_cache import get_model


@dataclass(frozen=True)
class AnswerSummary:
    """How one group of respondents ranked or rated an item."""

    label: str
    user_count: int
    mean: float  # Their mean rank or rating.
    list_length: float | None  # The mean length of their orders, or None for ratings.
    shares: tuple[float, ...]  # In the top, middle and bottom third. Empty if not disclosable.


@dataclass(frozen=True)
class Explanation:
    score: float
    support: int
    contributions: list[ScoreContribution]  # The baseline, then the rest by descending amount.
    comparison_item: int | None = None  # Taste models: the query item of median utility.
    preference_probability: float | None = None  # Of preferring the item to `comparison_item`.
    cluster_top_items: tuple[int, ...] = ()  # Cluster models: the nearest cluster's favourites.
    cluster_rhos: tuple[float, ...] = ()  # The query's ρ with each cluster's centre, descending.
    evidence: tuple[AnswerSummary, ...] = ()  # Models that average a group's answers.
    is_negated_rank: bool = False  # Whether the score is −(the expected rank in the query's order).


def explain_recommendation(
    dataset: Dataset, query: Preferences, method: Method, item: int
) -> Explanation:
    validate_disclosure(dataset, method)
    validate_query(method, query)
    model = get_model(dataset, method, seed=0)
    prediction = model.predict(query, np.array([item]))
    score, support = float(prediction.score[0, 0]), int(prediction.support[0, 0])
    if support < dataset.min_group_size:
        raise MethodNotApplicableError(_("Too few people answered this to show their votes."))
    baseline, *terms = model.explain(query, item)
    contributions = [baseline, *sorted(terms, key=lambda term: -term.amount)]
    explanation = Explanation(score, support, contributions)
    if isinstance(model, TasteModel):
        posterior, query_items = model.infer_posterior(query), query.answered.item
        median_item = query_items[np.argsort(posterior.mean[query_items])[len(query_items) // 2]]
        probability = posterior.compute_preference_probability(np.array(item), median_item)
        return replace(
            explanation, comparison_item=int(median_item), preference_probability=float(probability)
        )
    if isinstance(model, ClusterOrderModel | HybridModel):
        clustering = model.clustering
        (rhos,) = compute_rho(query.merged_orders, clustering.mu, clustering.support)
        is_member = clustering.labels == rhos.argmax()
        groups = {_("Your taste group"): is_member, _("Everyone else"): ~is_member}
        return replace(
            explanation,
            cluster_top_items=select_cluster_favourites(dataset, clustering, int(rhos.argmax())),
            cluster_rhos=tuple(sorted(rhos.tolist(), reverse=True)),
            evidence=_summarize_answers(dataset, item, groups),
            is_negated_rank=isinstance(model, HybridModel),
        )
    if type(model) is PopularModel and not dataset.preferences.is_implicit:
        groups = {_("Everyone"): np.ones(len(dataset.respondents), dtype=bool)}
        return replace(explanation, evidence=_summarize_answers(dataset, item, groups))
    is_ranked = isinstance(model, KNNModel) and model.get_rows is get_negated_ranks
    return replace(explanation, is_negated_rank=is_ranked)


def _summarize_answers(
    dataset: Dataset, item: int, groups: dict[str, Bools]
) -> tuple[AnswerSummary, ...]:
    """Summarize each group's ranks of `item` or, without orders, its ratings of it."""
    data, summaries = dataset.preferences, []
    is_ranked = len(data.orders.value) > 0
    rows = data.merged_orders if is_ranked else data.ratings
    low, high = data.scale or (0, 1)
    for label, is_member in groups.items():
        entries = np.flatnonzero((rows.item == item) & is_member[rows.row])
        if len(entries) < max(dataset.min_group_size, 1):
            continue
        values, lengths = rows.value[entries], rows.lengths[rows.row[entries]]
        distance = (values - 0.5) / lengths if is_ranked else (high - values) / (high - low or 1)
        counts = np.bincount(np.digitize(distance, [1 / 3, 2 / 3]), minlength=3)
        is_disclosable = counts[counts > 0].min() >= dataset.min_group_size
        shares = tuple((counts / len(entries)).tolist()) if is_disclosable else ()
        length = float(lengths.mean()) if is_ranked else None
        summaries.append(AnswerSummary(label, len(entries), float(values.mean()), length, shares))
    return tuple(summaries)
