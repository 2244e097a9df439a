"""The fast all-but-one path: one pass over the user pairs serves every neighbourhood method."""

from collections.abc import Iterator

import numpy as np
from scipy import sparse

from nantonac.core.arrays import Floats, Ints, divide_or_zero
from nantonac.core.preferences import Preferences
from nantonac.core.sparse_rows import SparseRows
from nantonac.evaluation.formula_compiler import apply_compiled
from nantonac.evaluation.parallel import ProgressCallback, map_in_threads
from nantonac.evaluation.shared_sums import CompressedRatings, fill_sums, sum_votes
from nantonac.methods.base import Prediction
from nantonac.methods.knn.model import KNNMethod
from nantonac.methods.knn.pairs import UserPairs, UserStatistics, compute_max_square_sum
from nantonac.methods.knn.voting import VotingRule

_BLOCK_PAIRS = 2**16


def predict_hidden(
    methods: list[KNNMethod],
    preferences: Preferences,
    hidden: Ints,
    workers: int,
    on_progress: ProgressCallback,
) -> list[Prediction]:
    """For each method, predict each `hidden` entry of the ratings from all the other entries."""
    entries, inverse = np.unique(hidden, return_inverse=True)
    index = _RatingIndex(preferences.ratings, len(preferences.items))
    # A rule's λ is estimated from data, so each half of the users gets the other half's rules.
    first_half, second_half = np.array_split(np.arange(preferences.user_count), 2)
    is_first = preferences.ratings.row[entries] < len(first_half)
    jobs = []
    for mask, training_users in [(is_first, second_half), (~is_first, first_half)]:
        training_data = preferences.select_users(training_users)
        rules = [method.build_rule(training_data) for method in methods]
        jobs += [(rules, block) for block in index.split_blocks(entries[mask])]
    blocks = map_in_threads(lambda job: index.predict(*job), jobs, workers, on_progress)
    return [
        Prediction(
            np.concatenate([part.score for part in parts])[inverse],
            np.concatenate([part.support for part in parts])[inverse],
        )
        for parts in zip(*blocks, strict=True)
    ]


class _FlatPairs(UserPairs):
    apply = staticmethod(apply_compiled)


class _RatingIndex:
    """The ratings, indexed by user and by item."""

    def __init__(self, ratings: SparseRows, item_count: int) -> None:
        self.ratings, self.statistics = ratings, UserStatistics(ratings)
        shape = (ratings.row_count, item_count)
        # float32 halves the kernel's memory traffic.
        is_exact = compute_max_square_sum(ratings) <= 2**24
        values: Floats = ratings.value.astype(np.float32 if is_exact else np.float64)
        matrix = sparse.csr_array((values, ratings.item, ratings.starts), shape=shape)
        self.by_user, self.by_item = _unpack_matrix(matrix), _unpack_matrix(matrix.tocsc())
        self.neighbour_counts = np.bincount(ratings.item, minlength=item_count) - 1

    def split_blocks(self, entries: Ints) -> Iterator[Ints]:
        """Split sorted `entries` between users, into blocks of about `_BLOCK_PAIRS` pairs."""
        users, items = self.ratings.row[entries], self.ratings.item[entries]
        cumulative_cost = np.cumsum(self.neighbour_counts[items] + self.ratings.lengths[users])
        user_starts = np.flatnonzero(np.diff(users, prepend=-1))
        boundaries = user_starts[1:][np.diff(cumulative_cost[user_starts] // _BLOCK_PAIRS) > 0]
        return (block for block in np.split(entries, boundaries) if len(block))

    def predict(self, rules: list[VotingRule], hidden: Ints) -> list[Prediction]:
        query = UserStatistics(self._select_visible_ratings(hidden))
        lengths = self.neighbour_counts[self.ratings.item[hidden]]
        with_cosine = any(rule.uses_cosine for rule in rules)
        sums, neighbours, values = self._compute_sums(hidden, int(lengths.sum()))
        pairs = _FlatPairs(
            sums,
            lambda name: query[name].repeat(lengths),
            lambda name: self.statistics[name].take(neighbours, mode="clip"),
            with_cosine,
        )
        # Rules share their weights and their deviations (the votes at weight 1) where they can.
        weights, deviations, vote_sums = {}, {}, np.empty((len(rules), 3, len(hidden)))
        for rule, rule_sums in zip(rules, vote_sums, strict=True):
            if rule.compute_weights not in weights:
                weights[rule.compute_weights] = rule.compute_weights(pairs)
            if (key := (rule.spread, rule.uses_shared_mean)) not in deviations:
                deviations[key] = rule.compute_deviations(pairs, values)
            weight = rule.select_best(
                rule.apply_threshold(pairs, weights[rule.compute_weights]), lengths
            )
            sum_votes(weight, deviations[key], lengths, rule_sums)
        means, supports = (
            divide_or_zero(vote_sums[:, 0], vote_sums[:, 1]),
            vote_sums[:, 2].astype(np.intp),
        )
        return [
            Prediction(rule.compute_scores(query, mean), support)
            for rule, mean, support in zip(rules, means, supports, strict=True)
        ]

    def _compute_sums(self, hidden: Ints, pair_count: int) -> tuple[Floats, Ints, Floats]:
        """Return each pair's six sums, its neighbour, and their rating of the hidden item."""
        _, items, ratings = self.by_user
        sums, values = np.empty((6, pair_count)), np.empty(pair_count)
        neighbours = np.empty(pair_count, np.intp)
        entries = self.ratings.row[hidden], items[hidden], ratings[hidden]
        fill_sums(self.by_user, self.by_item, entries, sums, neighbours, values)
        return sums, neighbours, values

    def _select_visible_ratings(self, hidden: Ints) -> SparseRows:
        """Return one row per hidden entry: its user's other ratings."""
        users = self.ratings.row[hidden]
        lengths = self.ratings.lengths[users]
        mask = np.ones(lengths.sum(), dtype=bool)
        mask[np.cumsum(lengths) - lengths + hidden - self.ratings.starts[users]] = False
        return self.ratings.select_rows(users).filter_entries(mask)


def _unpack_matrix(matrix: sparse.csr_array | sparse.csc_array) -> CompressedRatings:
    # With unsigned indices, numba omits its check for negative ones.
    starts, indices = matrix.indptr.astype(np.uint32), matrix.indices.astype(np.uint32)
    return starts, indices, matrix.data
