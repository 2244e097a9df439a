"""The answers that one analysis uses: those of one kind that compare items, renumbered."""

from dataclasses import dataclass, replace
from functools import cached_property

import numpy as np

from nantonac.analysis.plackett_luce import OrderLikelihood
from nantonac.analysis.rating_effects import RatingLikelihood
from nantonac.core.arrays import Ints
from nantonac.core.dataset import Dataset, QuestionKind
from nantonac.core.preferences import merge_orders
from nantonac.core.sparse_rows import SparseRows
from nantonac.core.text import deduplicate_names, format_quoted_list

MAX_ITEM_COUNT = 2000  # The covariance and the table of pairs grow with its square.


@dataclass(frozen=True, eq=False)
class Sample:
    kind: QuestionKind
    answers: SparseRows  # A row per order, or per respondent's ratings.
    answer_respondents: Ints
    respondents: Ints  # Each respondent's index in the data set.
    items: Ints  # Each item's index in the catalogue.
    names: list[str]  # Of the items, made distinct.
    notes: tuple[str, ...]

    @cached_property
    def ranks(self) -> SparseRows:
        """One row of ranks per respondent."""
        if self.kind == "rating":
            return self.answers.replace_values(-self.answers.value).rank_values()
        return merge_orders(self.answers, self.answer_respondents, len(self.respondents))

    def create_likelihood(self) -> OrderLikelihood | RatingLikelihood:
        if self.kind == "rating":
            return RatingLikelihood(self.answers, len(self.items))
        return self.create_order_likelihood()

    def create_order_likelihood(self) -> OrderLikelihood:
        """Ratings count as an order with ties."""
        orders = self.answers if self.kind == "order" else self.ranks
        sizes = len(self.respondents), len(self.items)
        return OrderLikelihood(orders, self.answer_respondents, *sizes)


def hide_small_questions(dataset: Dataset) -> Dataset:
    """Exclude the questions with too few respondents, whom two selections would reveal."""
    questions = [
        question if is_large else replace(question, role="other")
        for rounds in dataset.question_groups.values()
        for is_large in [
            np.count_nonzero(sum(q.answers.lengths for q in rounds)) >= dataset.min_group_size
        ]
        for question in rounds
    ]
    return replace(dataset, questions=tuple(questions))


def select_sample(dataset: Dataset, kind: QuestionKind, min_respondent_count: int) -> Sample:
    """Pool the preference questions of `kind`, without the items that too few compared."""
    preferences, item_count = dataset.preferences, len(dataset.items)
    rows, row_respondents = preferences.orders, preferences.order_user_index
    if kind == "rating":
        rows, row_respondents = preferences.ratings, np.arange(preferences.user_count)
    is_restricted = is_capped = False
    while True:  # Dropping an item can leave an answer with nothing to compare.
        is_informative = rows.lengths > 1
        if kind == "order":
            is_informative &= rows.sum_by_row(rows.value != rows.means[rows.row]) > 0
        rows = rows.filter_entries(is_informative[rows.row])
        respondents = row_respondents[rows.row]
        pairs = SparseRows.from_entries(preferences.user_count, respondents, rows.item, rows.value)
        counts = np.bincount(pairs.item, minlength=item_count)
        mask = counts >= min_respondent_count
        if mask.sum() > MAX_ITEM_COUNT:
            mask[np.argsort(-counts, kind="stable")[MAX_ITEM_COUNT:]], is_capped = False, True
        if mask[rows.item].all():
            break
        rows, is_restricted = rows.filter_entries(mask[rows.item]), True
    row_indices = np.flatnonzero(rows.lengths)
    rows = rows.select_rows(row_indices)
    answers = SparseRows(rows.row_count, rows.row, (mask.cumsum() - 1)[rows.item], rows.value)
    if is_restricted and kind == "order":
        answers = answers.rank_values()
    respondents, answer_respondents = np.unique(row_respondents[row_indices], return_inverse=True)

    is_offered = np.zeros(item_count, dtype=bool)
    for question in dataset.questions:
        if (question.role, question.kind) == ("preference", kind):
            is_offered[list(question.offered or ()) or slice(None)] = True
    if (answers.lengths == mask.sum()).all() and not (is_restricted or is_capped):
        for question in dataset.questions:  # A fixed list does not offer other questions' items.
            is_offered[question.answers.item] = False
    notes: tuple[str, ...] = ()
    names = [item.name for item in dataset.items]
    if omitted := [names[item] for item in np.flatnonzero(is_offered & ~mask)]:
        subject = "nobody" if min_respondent_count == 1 else f"fewer than {min_respondent_count}"
        reason = f"{subject} compared them with another item in the {kind}s"
        if is_capped:
            reason = f"only the {MAX_ITEM_COUNT:,} most answered items are analysed"
        notes = (f"Left out, because {reason}: {format_quoted_list(omitted, 8)}.",)
    items = np.flatnonzero(mask)
    names = deduplicate_names(names[item] for item in items)
    return Sample(kind, answers, answer_respondents, respondents, items, names, notes)
