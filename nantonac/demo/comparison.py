"""Compare recommendation lists, a visitor's orders and ratings, and methods on the quiz."""

from collections import defaultdict
from contextlib import suppress
from dataclasses import dataclass

import numpy as np

from nantonac.analysis.contradictions import mark_contradictions
from nantonac.core.dataset import Dataset
from nantonac.core.errors import MethodNotApplicableError
from nantonac.core.preferences import Preferences
from nantonac.core.query import build_query
from nantonac.core.sparse_rows import SparseRows
from nantonac.evaluation.metrics import compute_rank_metrics, predict_entries
from nantonac.methods.base import Method
from nantonac.methods.registry import configure_methods
from nantonac.methods.selection import Recommendations, validate_disclosure, validate_query
from nantonac.runtime.model_cache import get_model


def find_shared_recommendations(lists: list[Recommendations]) -> list[tuple[int, list[Method]]]:
    """Return each item in several `lists` with its methods, by method count and then rank sum."""
    methods: dict[int, list[Method]] = defaultdict(list)
    rank_sums: dict[int, int] = defaultdict(int)
    for recommendations in lists:
        for rank, item in enumerate(recommendations.items.tolist()):
            methods[item].append(recommendations.method)
            rank_sums[item] += rank
    shared_items = [item for item in methods if len(methods[item]) > 1]
    shared_items.sort(key=lambda item: (-len(methods[item]), rank_sums[item]))
    return [(item, methods[item]) for item in shared_items]


@dataclass(frozen=True)
class Contradiction:
    """An item that was sorted above another, but rated lower."""

    higher_ranked_item: int
    lower_ranked_item: int
    higher_ranked_rating: float
    lower_ranked_rating: float


def find_contradictions(query: Preferences) -> list[Contradiction]:
    """List one user's contradictions by descending rating difference, then rank difference."""
    row, items, ranks = query.orders.row, query.orders.item, query.orders.value
    ratings = query.ratings.lookup_values(SparseRows(1, np.zeros_like(row), items, ranks))
    pairs = [
        (ratings[a] - ratings[b], ranks[a] - ranks[b], a, b)
        for a in range(len(items))
        for b in np.flatnonzero(mark_contradictions(ranks, ratings, a) & (row == row[a]))
    ]
    contradictions = (
        Contradiction(int(items[a]), int(items[b]), ratings[a], ratings[b])
        for *_, a, b in sorted(pairs)
    )
    return list(dict.fromkeys(contradictions))


@dataclass(frozen=True)
class QuizScore:
    method: Method
    rho: float
    guess: list[int]  # The quiz's items in the method's order, best first.


def compute_quiz_scores(
    dataset: Dataset, query: Preferences, method_ids: list[str], quiz_order: list[str]
) -> list[QuizScore]:
    """Return each applicable method's guess and its ρ with `quiz_order`, best first."""
    truth = build_query(dataset.preferences, [quiz_order]).orders
    scores = []
    for method in configure_methods(method_ids):
        with suppress(MethodNotApplicableError):
            validate_disclosure(dataset, method)
            validate_query(method, query)
            score = predict_entries(get_model(dataset, method, seed=0), query, truth).score
            rho = compute_rank_metrics(method, score, query, truth)["rho"]
            # Ties are broken by item index, because `truth.item` is in the visitor's order.
            guess = truth.item[np.lexsort((truth.item, -score))].tolist()
            scores.append(QuizScore(method, round(float(rho[0]), 9), guess))
    return sorted(scores, key=lambda score: -score.rho)


def compute_chance_margin(item_count: int) -> float:
    """Return the 95% bound on |ρ| for a random order of `item_count` items."""
    return min(1.0, 1.96 / float(np.sqrt(item_count - 1)))
