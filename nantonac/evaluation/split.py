"""The split protocol: train and test on different answers of the same respondents."""

from dataclasses import dataclass, replace

import numpy as np
import pandas as pd

from nantonac.core.dataset import Dataset
from nantonac.core.errors import NantonacError
from nantonac.core.messages import Parameter
from nantonac.core.preferences import Preferences
from nantonac.core.sparse_rows import SparseRows
from nantonac.evaluation.protocols import Fold, Sample, get_true_ranks
from nantonac.methods.selection import CandidatePool

TEST_FRACTION = 0.2
_MAX_CONFLICT_FRACTION = 0.01  # Of the test answers. A log has a few repeated answers.


@dataclass(frozen=True)
class Split:
    pool: CandidatePool  # The training catalogue, from which each user's list is selected.
    truth_is_ratings: bool

    def build_fold(self, sample: Sample, seed: list[int]) -> Fold:
        """Test on `sample.reference` or, without one, on a random fifth of the answers."""
        # The original user order makes the fitted models equal to those of `nantonac.fit`.
        sample = sample.select_users(np.argsort(sample.user_indices))
        training_data, truth = sample.preferences, sample.reference
        if truth is None:
            answer_count = len(training_data.answered.row)
            shuffled = np.random.default_rng([*seed, 4]).permutation(answer_count)
            is_test = shuffled < TEST_FRACTION * answer_count
            truth = get_true_ranks(training_data.filter_entries(is_test), self.truth_is_ratings)
            training_data = training_data.filter_entries(~is_test)
        users = np.flatnonzero(truth.lengths)
        return Fold(
            training_data,
            training_data.select_users(users),
            truth.select_rows(users),
            self.truth_is_ratings,
            sample.user_indices[users],
            self.pool,
        )


@dataclass(frozen=True)
class MatchedAnswers:
    """A test set's answers, indexed like the training data set.

    Respondents and items that only the test set has are appended to the indices. The training
    catalogue is not extended, so nothing in the test set can affect a fit.
    """

    training: Dataset
    test: Dataset
    respondents: tuple[str, ...]
    truth: SparseRows

    @classmethod
    def from_datasets(cls, training: Dataset, test: Dataset) -> MatchedAnswers:
        """Match respondents by id, and items by name."""
        users, respondents = pd.factorize(pd.Index([*training.respondents, *test.respondents]))
        test_users = users[len(training.respondents) :]
        test_items = np.array(training.items.merge_items(test.items)[1])
        rows = get_true_ranks(test.preferences, not len(test.preferences.orders.value))
        entries = test_users[rows.row], test_items[rows.item], rows.value
        truth = SparseRows.from_entries(len(respondents), *entries)
        return cls(training, test, tuple(respondents), truth)

    @property
    def has_shared_respondents(self) -> bool:
        return bool((self.truth.row < len(self.training.respondents)).any())

    @property
    def is_split(self) -> bool:
        """False if shared ids have conflicting answers, as the row numbers of two surveys do."""
        truth_is_ratings = not len(self.test.preferences.orders.value)
        values = get_true_ranks(self.training.preferences, truth_is_ratings).lookup_values(
            self.truth
        )
        # The same answers may be on both sides of the reference protocol, which trains on neither.
        is_conflict = ~np.isnan(values) & ((values != self.truth.value) | bool(self.test.reference))
        return self.has_shared_respondents and bool(is_conflict.mean() <= _MAX_CONFLICT_FRACTION)

    def build_sample(self) -> tuple[Sample, list[str]]:
        """Return the training answers with the test answers as their reference, and warnings."""
        data, truth, notes = self.training.preferences, self.truth, []
        subject = f"{self.training.source} and {self.test.source}"
        if not self.has_shared_respondents:
            raise NantonacError(
                t"{subject} have no respondent id in common, so they are not a split. "
                t"Use {Parameter('protocol', 'held-out')} to test on other respondents."
            )
        if (truth.item >= len(data.items)).all():
            raise NantonacError(f"{subject} have no item name in common.")
        is_new = np.isnan(data.answered.lookup_values(truth))
        if not is_new.any():
            raise NantonacError(
                t"Every answer in {Parameter('data')} is also in {Parameter('train')}, so it would "
                t"be trained on. Omit {Parameter('train')} to split the data at random."
            )
        if not is_new.all():
            notes.append(
                f"{(~is_new).sum():,} of {len(is_new):,} test answers are not scored, because the "
                "training data has the same respondent's answer on the same item."
            )
        padded: Preferences = replace(
            data, ratings=replace(data.ratings, row_count=truth.row_count)
        )
        return Sample(padded, truth.filter_entries(is_new)), notes
