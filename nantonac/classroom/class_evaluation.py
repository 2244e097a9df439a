"""Kamishima's experiment on one class: which method best predicts the students' orders."""

from contextlib import suppress
from dataclasses import dataclass

import numpy as np

from nantonac.core.arrays import Floats
from nantonac.core.dataset import Dataset
from nantonac.core.errors import MethodNotApplicableError
from nantonac.core.privacy import MIN_GROUP_SIZE
from nantonac.evaluation.metrics import compute_rank_metrics, predict_entries, score_fold
from nantonac.evaluation.protocols import Sample, generate_folds
from nantonac.evaluation.statistics import (
    compute_bounded_interval,
    run_paired_t_test,
    summarise_samples,
)
from nantonac.methods.base import Method
from nantonac.methods.registry import configure_methods
from nantonac.runtime.model_cache import get_model

_SIGNIFICANCE_LEVEL = 0.05


@dataclass(frozen=True)
class MethodScore:
    """A method's mean ρ on items that were not in the query, with its 95% interval."""

    method: Method
    mean: float
    low: float
    high: float
    is_significantly_worse: bool  # Than the best method.


@dataclass(frozen=True)
class ClassEvaluation:
    student_count: int
    scores: list[MethodScore]  # Best first. Empty if too few students could be scored.


def list_compared_methods() -> list[Method]:
    """Return the taste model, the methods of Kamishima's paper, and the baseline."""
    return configure_methods(["taste-orders", "rcr", "scr", "cls", "hcr", "popular"])


def evaluate_class(dataset: Dataset, reference: Dataset | None) -> ClassEvaluation:
    """Train on `reference` or, if it is None, cross-validate on the class's `dataset`."""
    rho: dict[str, Floats] = {}
    methods = list_compared_methods()
    for method in methods:
        with suppress(MethodNotApplicableError):
            rho[method.id] = _compute_student_rho(method, dataset, reference)
    summaries = {
        method_id: summary
        for method_id, values in rho.items()
        if (summary := summarise_samples([values])) and summary.n >= MIN_GROUP_SIZE
    }
    if not summaries:
        return ClassEvaluation(0, [])
    best_id = max(summaries, key=lambda method_id: summaries[method_id].mean)
    # Bonferroni correction over all pairs, because the best method is selected post hoc.
    alpha = _SIGNIFICANCE_LEVEL / max(len(summaries) * (len(summaries) - 1) // 2, 1)
    scores = []
    for method in methods:
        if summary := summaries.get(method.id):
            test = run_paired_t_test([rho[best_id]], [rho[method.id]])
            difference = summarise_samples([rho[best_id] - rho[method.id]])
            # With zero variance, a t-test is significant at any sample size.
            is_worse = bool(test and difference and difference.sd > 1e-9 and test.p < alpha)
            low, high = compute_bounded_interval(summary.mean, summary.sd, summary.n, -1, 1)
            scores.append(MethodScore(method, summary.mean, low, high, is_worse))
    return ClassEvaluation(summaries[best_id].n, sorted(scores, key=lambda score: -score.mean))


def _compute_student_rho(method: Method, dataset: Dataset, reference: Dataset | None) -> Floats:
    students = dataset.preferences
    if reference and dataset.reference:
        truth = dataset.get_ranks(dataset.reference)
        score = predict_entries(get_model(reference, method, seed=0), students, truth).score
        return compute_rank_metrics(method, score, students, truth)["rho_unseen"]
    folds = generate_folds(Sample(students, None).draw(students.user_count, None, [0]), None, [0])
    return np.concatenate([score_fold(method, fold, 0)["rho_unseen"] for fold in folds])
