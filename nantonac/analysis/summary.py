"""Summarise a data set's questions and items, as tables and as text."""

from dataclasses import replace

import numpy as np
import pandas as pd

from nantonac.core.arrays import Floats, Ints
from nantonac.core.dataset import Dataset, Question
from nantonac.core.errors import MethodNotApplicableError
from nantonac.core.sparse_rows import SparseRows
from nantonac.core.text import format_quoted_list
from nantonac.datasets.describe import (
    describe_attributes,
    describe_questions,
    group_rounds_by_role,
    list_notes,
)
from nantonac.datasets.labels import get_simulation_note, get_source_label
lazy from nantonac.analysis.agreement import compute_mean_rho
lazy from nantonac.analysis.consensus import rank_scores
lazy from nantonac.analysis.favourites import select_favourites
lazy from nantonac.methods.baselines import POPULAR
lazy from nantonac.methods.selection import compute_default_min_support
lazy from nantonac.runtime.model_cache import get_model

# The lazy imports keep the methods and SciPy out of `data add` and `data convert`.

_MAX_CONSENSUS_ANSWERS = 2_000_000  # With omitted items added. Above it, respondents are sampled.


def describe_dataset(dataset: Dataset) -> list[str]:
    """Return a sentence per question, then the items and the notes for the owner to check."""
    return [
        *describe_questions(dataset),
        f"The items are {format_quoted_list([item.name for item in dataset.items])}.",
        *describe_attributes(dataset),
        *list_notes(dataset),
        *[get_simulation_note(dataset)] * dataset.simulated,
    ]


def build_question_table(dataset: Dataset) -> pd.DataFrame:
    """Return one row per question, with its rounds pooled.

    `sparsity` is the share of respondent × item cells without an answer, `overlap` the mean number
    of items that two respondents share, and `consensus` the mean ρ between two respondents.
    """
    rows = []
    for question_id, rounds in group_rounds_by_role(dataset).items():
        question = rounds[0]
        pooled = question if len(rounds) == 1 else _pool_rounds(rounds)
        answers = pooled.answers
        support = np.bincount(answers.item)
        respondent_count, item_count = int((answers.lengths > 0).sum()), int((support > 0).sum())
        shared_item_count = int((support * (support - 1)).sum())  # Summed over ordered pairs.
        rows.append(
            {
                "question": question_id,
                "kind": question.kind,
                "role": question.role,
                "scale": "{:g} to {:g}".format(*question.scale) if question.scale else None,
                "missing": question.missing if question.kind == "order" else None,
                "respondents": respondent_count,
                "items": item_count,
                "answers": sum(len(q.answers.value) for q in rounds),
                "sparsity": 1 - len(answers.value) / max(respondent_count * item_count, 1),
                "overlap": shared_item_count / max(respondent_count * (respondent_count - 1), 1),
                "consensus": _compute_consensus(dataset, pooled),
                "source": get_source_label(dataset),
            }
        )
    return pd.DataFrame(rows)


def build_item_table(dataset: Dataset) -> pd.DataFrame:
    """Return one row per item, with its respondent count and consensus rank."""
    try:
        score, _ = _predict_popularity(dataset)
        ranks: Floats | None = rank_scores(score)
    except MethodNotApplicableError:  # List the items without ranks.
        ranks = None
    return pd.DataFrame(
        {
            "item": [item.id for item in dataset.items],
            "name": [item.name for item in dataset.items],
            "also": [", ".join(item.aliases) for item in dataset.items],
            "respondents": dataset.preferences.item_user_counts,
            "consensus_rank": ranks,
            "source": get_source_label(dataset),
        }
    )


def get_top_items(dataset: Dataset, max_count: int = 8) -> list[int]:
    """Return the top of the consensus order, omitting items with too little support to display."""
    try:
        score, support = _predict_popularity(dataset)
    except MethodNotApplicableError:
        return []
    min_support = compute_default_min_support(len(dataset.respondents), support)
    return select_favourites(score, support, max_count, max(min_support, dataset.min_group_size))


def _predict_popularity(dataset: Dataset) -> tuple[Floats, Ints]:
    """Return every item's score and support under `popular`, which ignores the query."""
    query = dataset.preferences.select_users(np.arange(1))
    prediction = get_model(dataset, POPULAR, seed=0).predict(query, np.arange(len(dataset.items)))
    return prediction.score[0], prediction.support[0]


def _pool_rounds(rounds: list[Question]) -> Question:
    """Return each respondent's mean normalized rank of each item, as a rating."""
    answers = SparseRows.from_entries(
        rounds[0].answers.row_count,
        np.concatenate([q.answers.row for q in rounds]),
        np.concatenate([q.answers.item for q in rounds]),
        np.concatenate([_normalize_ranks(q.answers) for q in rounds]),
    )
    return Question(rounds[0].id, "rating", answers.replace_values(answers.value.round(12)))


def _compute_consensus(dataset: Dataset, question: Question) -> float | None:
    """Return the mean ρ between two respondents: the analysis's `mean_rho`."""
    answers = question.answers
    if question.kind == "rating":
        return compute_mean_rho(answers.replace_values(-answers.value).rank_values())
    if question.missing == "ranked-below":
        respondents = np.flatnonzero(answers.lengths)
        step = len(respondents) * len(question.offered or dataset.items) // _MAX_CONSENSUS_ANSWERS
        answers = answers.select_rows(respondents[:: step + 1])
    return compute_mean_rho(dataset.get_ranks(replace(question, answers=answers)))


def _normalize_ranks(ranks: SparseRows) -> Floats:
    """Map each row's ranks to (−½, ½), where higher is better."""
    return 0.5 - ranks.value / (ranks.lengths[ranks.row] + 1)
