"""Sampling and train/test folds for the reference and held-out protocols.

Folds depend only on the data and the seed, so every method is scored on the same ones.
"""

from collections.abc import Iterator
from dataclasses import dataclass, replace

import numpy as np

from nantonac.core.arrays import Floats, Ints, compute_mid_ranks
from nantonac.core.preferences import Preferences
from nantonac.core.sparse_rows import SparseRows
from nantonac.methods.selection import CandidatePool

FOLD_COUNT = 10


@dataclass(frozen=True)
class Fold:
    training_data: Preferences
    queries: Preferences  # The test users' answers that methods receive.
    truth: SparseRows  # The test users' true ranks of the items to score.
    truth_is_ratings: bool  # `truth` holds negated ratings, because the data has no orders.
    user_indices: Ints  # The test users' indices in their data set.
    pool: CandidatePool | None = None  # The candidates for top-N lists. None: those in `truth`.


@dataclass(frozen=True)
class Sample:
    """Users' answers and, if there are any, their reference orders."""

    preferences: Preferences
    reference: SparseRows | None
    selected_users: Ints | None = None  # The indices in the data set, unless they are 0, 1, 2…

    @property
    def user_indices(self) -> Ints:
        all_users = np.arange(self.preferences.user_count)
        return all_users if self.selected_users is None else self.selected_users

    def select_users(self, users: Ints) -> Sample:
        reference = self.reference.select_rows(users) if self.reference else None
        return Sample(self.preferences.select_users(users), reference, self.user_indices[users])

    def draw(self, user_count: int, max_items: int | None, seed: list[int]) -> Sample:
        """Return `user_count` users in random order, each with up to `max_items` random items.

        For one `seed`, a smaller draw is a subset of a larger one, which smooths the curves.
        """
        rng = np.random.default_rng([*seed, 0])
        preferences = self.preferences
        users = rng.permutation(preferences.user_count)[:user_count]
        if max_items is not None and max_items < get_max_items_per_user(preferences):
            preferences = preferences.filter_entries(
                _draw_item_ranks(preferences, rng) <= max_items
            )
        return replace(self, preferences=preferences).select_users(users)


def get_max_items_per_user(preferences: Preferences) -> int:
    rows = preferences.answered if len(preferences.orders.value) else preferences.ratings
    return int(rows.lengths.max(initial=0))


def generate_folds(
    sample: Sample, training_data: Preferences | None, seed: list[int]
) -> Iterator[Fold]:
    """Yield `FOLD_COUNT` folds by user or, with separate `training_data`, one fold of all users.

    With reference orders this is Kamishima's §4.2. Without, it is the held-out protocol.
    """
    users = sample.preferences
    if sample.reference:
        queries, truth = users, sample.reference
    else:
        queries, truth = _hold_out_half(users, np.random.default_rng([*seed, 1]))
    truth_is_ratings = not sample.reference and not len(users.orders.value)
    if training_data is not None:
        yield Fold(training_data, queries, truth, truth_is_ratings, sample.user_indices)
        return
    user_folds = np.arange(users.user_count) % FOLD_COUNT  # `draw` has shuffled the users.
    for index in range(min(FOLD_COUNT, users.user_count)):
        test_users = np.flatnonzero(user_folds == index)
        yield Fold(
            users.select_users(np.flatnonzero(user_folds != index)),
            queries.select_users(test_users),
            truth.select_rows(test_users),
            truth_is_ratings,
            sample.user_indices[test_users],
        )


def _hold_out_half(users: Preferences, rng: np.random.Generator) -> tuple[Preferences, SparseRows]:
    """Split each user's items into a query and the truth."""
    query_lengths = np.maximum(users.answered.lengths // 2, 1)
    is_query = _draw_item_ranks(users, rng) <= query_lengths[users.answered.row]
    queries, hidden = users.filter_entries(is_query), users.filter_entries(~is_query)
    return queries, get_true_ranks(hidden, use_ratings=not len(users.orders.value))


def get_true_ranks(answers: Preferences, use_ratings: bool) -> SparseRows:
    """Return each user's merged order, or their negated ratings: lower is better in both."""
    ratings = answers.ratings
    return ratings.replace_values(-ratings.value) if use_ratings else answers.merged_orders


def _draw_item_ranks(users: Preferences, rng: np.random.Generator) -> Floats:
    """Rank each user's answered items at random from 1, independently of the answers."""
    return compute_mid_ranks(rng.random(len(users.answered.row)), users.answered.row)
