"""Accuracy metrics for one method on one fold: ρ and top-N metrics per user, errors per rating."""

from collections.abc import Sequence

import numpy as np

from nantonac.core.arrays import Bools, Floats
from nantonac.core.errors import MethodNotApplicableError
from nantonac.core.preferences import Preferences
from nantonac.core.sparse_rows import SparseRows
from nantonac.evaluation.protocols import Fold
from nantonac.evaluation.statistics import compute_spearman, validate_finite
from nantonac.evaluation.top_n import compute_top_n_metric, get_cutoff, rank_entries
from nantonac.methods.base import Method, Model, Prediction
from nantonac.methods.batch import predict_pairs, select_top_lists

type Metrics = dict[str, Floats]  # By metric, a value per case, or NaN where it is undefined.

RANK_METRICS = ("rho", "rho_unseen")
RATING_METRICS = ("mae", "rmse", "coverage")
DEFAULT_METRICS = (*RANK_METRICS, *RATING_METRICS)


def score_fold(
    method: Method,
    fold: Fold,
    seed: int,
    names: Sequence[str] = DEFAULT_METRICS,
    min_rating: float = 0,
) -> Metrics:
    """Return those of the metrics `names` that apply. `min_rating` is the lowest relevant one."""
    trained_on_orders = len(fold.training_data.orders.value) > 0
    if not (fold.truth_is_ratings and method.predicts_ratings and not trained_on_orders):
        names = [name for name in names if name not in RATING_METRICS]
    if not names:
        raise MethodNotApplicableError(
            f"{method.id} gives scores off the rating scale, so it has no rating error."
        )
    model = method.fit(fold.training_data, seed)
    metrics: Metrics = {}
    top_n_names = [name for name in names if get_cutoff(name)]
    if len(top_n_names) < len(names) or not fold.pool:
        # An item outside the training catalogue has no score, so it has no part in ρ.
        is_known = fold.truth.item < len(fold.queries.items)
        known = fold.truth.filter_entries(is_known)
        prediction = predict_entries(model, fold.queries, known)
        metrics |= compute_rank_metrics(method, prediction.score, fold.queries, known)
        if {*names} & {*RATING_METRICS}:
            filled = _fill_unknown_items(prediction, is_known, fold.training_data.ratings.value)
            metrics |= compute_rating_metrics(filled, -fold.truth.value)
    if top_n_names:
        is_unseen = np.isnan(fold.queries.answered.lookup_values(fold.truth))
        truth = fold.truth.filter_entries(is_unseen)
        if fold.pool:
            candidates, top = fold.pool.items, max(map(get_cutoff, names))
            lists = select_top_lists(fold.pool, model, fold.queries, top, min_support=0)
            validate_finite(lists.score)
        else:
            candidates = truth.item
            lists = rank_entries(truth, prediction.score[is_unseen], prediction.support[is_unseen])
        relevant = _select_relevant(truth, min_rating if fold.truth_is_ratings else None)
        for name in top_n_names:
            item_count = len(fold.queries.items)
            metrics[name] = compute_top_n_metric(name, lists, relevant, candidates, item_count)
    return {name: metrics[name] for name in names}


def _fill_unknown_items(prediction: Prediction, is_known: Bools, ratings: Floats) -> Prediction:
    """Predict the mean of the training `ratings`, with no support, where `is_known` is False."""
    score = np.full(len(is_known), ratings.sum() / max(len(ratings), 1))
    support = np.zeros(len(is_known), dtype=np.intp)
    score[is_known], support[is_known] = prediction.score, prediction.support
    return Prediction(score, support)


def _select_relevant(truth: SparseRows, min_rating: float | None) -> SparseRows:
    """Keep the ratings of at least `min_rating` or, if it is None, the upper half of each order."""
    if min_rating is None:
        return truth.filter_entries(truth.rank_values().value < (truth.lengths[truth.row] + 1) / 2)
    return truth.filter_entries(-truth.value >= min_rating)


def compute_rank_metrics(
    method: Method, score: Floats, queries: Preferences, truth: SparseRows
) -> Metrics:
    """Return `rho` over each user's items in `truth`, and `rho_unseen` over the unanswered ones."""
    if method.recalls_ratings:
        query_ratings = queries.ratings.lookup_values(truth)
        score = np.where(np.isnan(query_ratings), score, query_ratings)
    is_unseen = np.isnan(queries.answered.lookup_values(truth))
    return {
        "rho": compute_spearman(truth, score),
        "rho_unseen": compute_spearman(truth.filter_entries(is_unseen), score[is_unseen]),
    }


def compute_rating_metrics(prediction: Prediction, true_ratings: Floats) -> Metrics:
    """Return metrics per hidden rating. `rmse` holds squared errors until it is summarised."""
    error = prediction.score - true_ratings
    validate_finite(error)
    return {"mae": np.abs(error), "rmse": error**2, "coverage": (prediction.support > 0) * 1.0}


def predict_entries(model: Model, queries: Preferences, targets: SparseRows) -> Prediction:
    """Predict each (user, item) entry of `targets`, without reading its values."""
    return predict_pairs(model, queries, targets.row, targets.item)
