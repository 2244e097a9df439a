"""The user-based neighbourhood model shared by the methods of Kamishima 2003 and Zhang 2007.

It compares each query user with every respondent (pairs.py) and aggregates the respondents' votes
(voting.py). Query users are processed in blocks, so no users × users matrix is allocated.
"""

from collections.abc import Callable, Iterator
from dataclasses import replace
from typing import ClassVar

import numpy as np

from nantonac.core.arrays import Floats, Ints, divide_or_zero
from nantonac.core.preferences import Preferences
from nantonac.core.privacy import MIN_GROUP_SIZE
from nantonac.core.sparse_rows import SparseRows
from nantonac.core.translation import N_, _
from nantonac.methods.base import InputType, Method, Prediction, ScoreContribution
from nantonac.methods.knn.item_index import (
    MAX_DENSE_CELLS,
    BatchFeatureMatrices,
    FeatureMatrices,
    ItemIndex,
    SharedItems,
    get_feature,
)
from nantonac.methods.knn.pairs import UserPairs, UserStatistics, compute_max_square_sum
from nantonac.methods.knn.voting import NeighbourSettings, NeighbourWeights, VotingRule

_MIN_BATCH_USERS = 32  # From this many query users, dense matrices are faster even when large.
_MIN_BATCH_CELL_LIMIT, _MAX_BATCH_CELL_LIMIT = 2**20, 8_000_000
_DENSE_SPEEDUP = 32  # Dense cells that take as long as one sparse entry, in a batch's product.
_MIN_COMPILED_TERMS = 2**28  # Query users × training entries from which numba repays its import.
_BLOCK_CELLS = 2**18  # Query users × respondents in a block: fits in the CPU cache.
_DEFAULT_RULE = VotingRule()
# For the four groups of `_group_contributions`, then for all of them together.
_RANK_LABELS = (
    N_("{count:,} people with a taste like yours rank it high"),
    N_("{count:,} people with a taste like yours rank it low"),
    N_("{count:,} people with the opposite taste rank it high"),
    N_("{count:,} people with the opposite taste rank it low"),
    N_("{count:,} people rank it, each weighted by how much they agree with you"),
)
_RATING_LABELS = (
    N_("{count:,} people with a taste like yours rate it high"),
    N_("{count:,} people with a taste like yours rate it low"),
    N_("{count:,} people with the opposite taste rate it high"),
    N_("{count:,} people with the opposite taste rate it low"),
    N_("{count:,} people rate it, each weighted by how much they agree with you"),
)


def get_ratings(preferences: Preferences) -> SparseRows:
    return preferences.ratings


def get_negated_ranks(preferences: Preferences) -> SparseRows:
    """Return ranks with the sign flipped, so that higher is better, as for ratings."""
    return preferences.merged_orders.replace_values(-preferences.merged_orders.value)


class KNNMethod[SettingsT: NeighbourSettings = NeighbourSettings](Method[SettingsT]):
    """A neighbourhood method. All-but-one evaluation uses its rule without fitting a model."""

    input_type: ClassVar[InputType] = "ratings"
    settings_class = NeighbourSettings
    predicts_ratings = True
    rule = _DEFAULT_RULE

    def build_rule(self, training_data: Preferences) -> VotingRule:
        return replace(
            self.rule, threshold=self.settings.threshold, max_neighbours=self.settings.best
        )

    def fit_model(self, training_data: Preferences, seed: int) -> KNNModel:
        get_rows = get_ratings if self.input_type == "ratings" else get_negated_ranks
        return KNNModel(training_data, get_rows, self.build_rule(training_data))


class KNNModel:
    def __init__(
        self,
        training_data: Preferences,
        get_rows: Callable[[Preferences], SparseRows],
        rule: VotingRule = _DEFAULT_RULE,
        members: Ints | None = None,  # The respondents to use as neighbours; by default all.
    ) -> None:
        self.get_rows, self.rule = get_rows, rule
        rows = get_rows(training_data)
        rows = rows if members is None else rows.select_rows(members)
        self.index = ItemIndex.from_rows(rows, len(training_data.items), self.build_features(rows))
        self.statistics, self.is_exact = UserStatistics(rows).to_dict(), _is_exact_in_float32(rows)

    def build_features(self, rows: SparseRows) -> dict[str, Floats]:
        """Return the per-entry features that `compute_weights` needs."""
        return {"value": rows.value}

    def compute_pairs(self, rows: SparseRows, shared: SharedItems | None = None) -> UserPairs:
        """Compare the query users in `rows` with every respondent."""
        shared = shared or SharedItems(rows, self.build_features(rows), FeatureMatrices(self.index))
        count, sum_a, square_a = shared.sum_products(["one", "value", "square"], "one")
        sum_i, product = shared.sum_products(["one", "value"], "value")
        (square_i,) = shared.sum_products(["one"], "square")
        sums = (count, sum_a, sum_i, square_a, square_i, product)
        query = UserStatistics(rows)
        return UserPairs(
            sums,
            lambda name: query[name][:, None],
            self.statistics.__getitem__,
            self.rule.uses_cosine,
        )

    def compute_weights(self, rows: SparseRows, shared: SharedItems) -> NeighbourWeights:
        pairs = self.compute_pairs(rows, shared)
        weight = self.rule.apply_threshold(pairs, self.rule.compute_weights(pairs))
        return self.rule.build_neighbour_weights(pairs, weight)

    def predict(self, query: Preferences, items: Ints) -> Prediction:
        """Evaluate the formula in voting.py, such as Kamishima 2003, equation 3."""
        rows = self.get_rows(query)
        matrices = self._build_matrices(rows)
        # Selecting most of the entries would take longer than scoring the rest.
        is_subset = 2 * self.index.lengths[items].sum() < len(self.index.user)
        targets = matrices.select_items(items) if is_subset else matrices
        columns = slice(None) if is_subset else items
        deviation = np.empty((rows.row_count, len(items)))
        support = np.empty(deviation.shape, dtype=np.intp)
        # Selecting the best neighbours per item cannot be written as a matrix product.
        aggregate = self._aggregate_best_votes if self.rule.max_neighbours else _aggregate_all_votes
        for block, weights in self._iterate_blocks(rows, matrices):
            result = aggregate(weights, targets)
            deviation[block], support[block] = result.score[:, columns], result.support[:, columns]
        return Prediction(self.rule.compute_scores(UserStatistics(rows), deviation), support)

    def get_contributions(self, query: Preferences, item: int) -> tuple[Ints, Floats, Floats]:
        """Return the respondents who answered `item`, their weights and their score terms."""
        rows, index = self.get_rows(query), self.index.select_items(np.array([item]))
        ((_, weights),) = self._iterate_blocks(rows, FeatureMatrices(self.index))
        features = {name: get_feature(index.features, name) for name in weights.coefficients}
        weights = weights.select_pairs((0, index.user))
        weight, votes = self.rule.select_votes(weights, features, index.lengths)
        deviations = divide_or_zero(votes, np.abs(weight).sum(keepdims=True))
        return index.user, weight, self.rule.get_query_spread(UserStatistics(rows)) * deviations

    def explain(self, query: Preferences, item: int) -> list[ScoreContribution]:
        weight, contributions = self.get_contributions(query, item)[1:]
        is_ranked = self.get_rows is get_negated_ranks
        label = _("The middle of your order") if is_ranked else _("Your average rating")
        baseline = ScoreContribution(label, self.get_rows(query).means[0])
        labels = _RANK_LABELS if is_ranked else _RATING_LABELS
        return [baseline, *_group_contributions(weight, contributions, labels)]

    def _aggregate_best_votes(
        self, weights: NeighbourWeights, targets: FeatureMatrices
    ) -> Prediction:
        index = targets.index
        features = {name: get_feature(index.features, name) for name in weights.coefficients}
        by_user = (weights.select_pairs((row, index.user)) for row in range(len(weights.weight)))
        rows = [self.rule.aggregate_votes(row, features, index.lengths) for row in by_user]
        scores, supports = [row.score for row in rows], [row.support for row in rows]
        return Prediction(np.array(scores), np.array(supports))

    def _build_matrices(self, rows: SparseRows) -> FeatureMatrices:
        is_batch = rows.row_count >= _MIN_BATCH_USERS
        max_cells = MAX_DENSE_CELLS
        if is_batch:
            break_even_cells = _DENSE_SPEEDUP * len(self.index.user)
            max_cells = min(max(break_even_cells, _MIN_BATCH_CELL_LIMIT), _MAX_BATCH_CELL_LIMIT)
        if len(self.index.lengths) * self.index.user_count > max_cells:
            is_large = rows.row_count * len(self.index.user) >= _MIN_COMPILED_TERMS
            return (BatchFeatureMatrices if is_large else FeatureMatrices)(self.index)
        # In float32, rounding error would decide who passes `threshold` or wins a tie for `best`.
        has_selection = self.rule.threshold > -1 or self.rule.max_neighbours > 0
        is_float32 = is_batch and not has_selection and self.is_exact and _is_exact_in_float32(rows)
        return FeatureMatrices(self.index, np.float32 if is_float32 else float, is_dense=True)

    def _iterate_blocks(
        self, rows: SparseRows, matrices: FeatureMatrices
    ) -> Iterator[tuple[Ints, NeighbourWeights]]:
        block_size = max(8, _BLOCK_CELLS // max(self.index.user_count, len(self.index.starts) - 1))
        for start in range(0, rows.row_count, block_size):
            block = np.arange(start, min(start + block_size, rows.row_count))
            block_rows = rows if len(block) == rows.row_count else rows.select_rows(block)
            shared = SharedItems(block_rows, self.build_features(block_rows), matrices)
            yield block, self.compute_weights(block_rows, shared)


def _aggregate_all_votes(weights: NeighbourWeights, targets: FeatureMatrices) -> Prediction:
    """`VotingRule.aggregate_votes` without `max_neighbours`, as matrix products."""
    votes = sum(
        targets.sum_over_users(values, name) for name, values in weights.coefficients.items()
    )
    magnitude = np.abs(weights.weight)
    deviation = divide_or_zero(np.asarray(votes), targets.sum_over_users(magnitude, "one"))
    support = targets.sum_over_users((magnitude > 0).astype(magnitude.dtype), "one")
    return Prediction(deviation, support.astype(np.intp))


def _is_exact_in_float32(rows: SparseRows) -> bool:
    """Whether float32 represents count × Σx² exactly, even with default votes added."""
    return bool(16 * rows.lengths.max(initial=0) * compute_max_square_sum(rows) <= 2**24)


def _group_contributions(
    weight: Floats, contributions: Floats, labels: tuple[str, ...]
) -> list[ScoreContribution]:
    """Sum the contributions in four groups, or in one if a group is too small to disclose."""
    is_liked = contributions * weight > 0
    masks = [side & mask for side in (weight > 0, weight < 0) for mask in (is_liked, ~is_liked)]
    groups = dict(zip(labels[:-1], masks, strict=True))
    if any(0 < mask.sum() < MIN_GROUP_SIZE for mask in masks):
        groups = {labels[-1]: weight != 0}
    return [
        ScoreContribution(_(label, count=mask.sum()), float(contributions[mask].sum()))
        for label, mask in groups.items()
        if mask.any()
    ]
