"""Default voting (Kamishima 2003, §3.1.2): correlate two orders over the union of their items.

The d items that an order lacks are inserted, tied, in its middle. Relative to their rank, an item
of the order itself lies at `offset + d · side`, where `side` is ±½ (0 if it ties with them). The
sums over the union therefore follow from sums over the shared items.
"""

import numpy as np

from nantonac.core.arrays import Floats, Ints
from nantonac.core.preferences import Preferences
from nantonac.core.sparse_rows import SparseRows
from nantonac.core.translation import N_
from nantonac.methods.base import Method
from nantonac.methods.knn.item_index import SharedItems
from nantonac.methods.knn.model import KNNModel, get_negated_ranks
from nantonac.methods.knn.pairs import compute_correlation
from nantonac.methods.knn.voting import NeighbourWeights


class DefaultVotingModel(KNNModel):
    def __init__(self, training_data: Preferences, neutral: bool) -> None:
        self.is_neutral = neutral
        super().__init__(training_data, get_negated_ranks)
        self.moments = self._compute_moments(get_negated_ranks(training_data))

    def build_features(self, rows: SparseRows) -> dict[str, Floats]:
        rank, length = -rows.value, rows.lengths[rows.row]
        # The paper inserts after position ⌈L/2⌉, which for an odd length L is below the middle.
        boundary = (length + 1) / 2 if self.is_neutral else np.ceil(length / 2) + 0.25
        side = np.sign(boundary - rank) / 2
        inserted_rank = rows.sum_by_row(side > 0) + (rows.sum_by_row(side == 0) + 1) / 2
        return {"offset": inserted_rank[rows.row] - rank, "side": side}

    def compute_weights(self, rows: SparseRows, shared: SharedItems) -> NeighbourWeights:
        """Kamishima 2003, equation 2, on the filled orders of query user a and neighbour i."""
        (shared_count,) = shared.sum_products(["one"], "one")
        moments_a = self._compute_moments(rows).astype(shared_count.dtype)[:, :, None]
        moments_i = self.moments.astype(shared_count.dtype)
        added_a, added_i = moments_i[0] - shared_count, moments_a[0] - shared_count
        union_size = moments_a[0] + added_a
        sum_a, square_a = _sum_over_union(moments_a, added_a)
        sum_i, square_i = _sum_over_union(moments_i, added_i)
        offset_offset, side_offset = shared.sum_products(["offset", "side"], "offset")
        offset_side, side_side = shared.sum_products(["offset", "side"], "side")
        product = (
            offset_offset + added_a * side_offset + added_i * (offset_side + added_a * side_side)
        )
        sums = union_size, sum_a, sum_i, square_a, square_i, product
        weight = compute_correlation(*sums, is_exact=product.dtype == np.float32)
        mean_i = sum_i / np.maximum(union_size, 1)
        coefficients = {"offset": weight, "side": weight * added_i, "one": -weight * mean_i}
        return NeighbourWeights(weight, coefficients)

    def fill_default_ranks(self, order: SparseRows, missing_items: Ints) -> SparseRows:
        """Return one order's ranks with `missing_items` inserted. Prediction never builds these."""
        offset, side = self.build_features(order).values()
        values = np.concatenate([offset + len(missing_items) * side, np.zeros(len(missing_items))])
        items = np.concatenate([order.item, missing_items])
        return SparseRows(1, np.zeros(len(items), dtype=np.intp), items, -values).rank_values()

    def _compute_moments(self, rows: SparseRows) -> Floats:
        offset, side = self.build_features(rows).values()
        terms = [np.ones(len(side)), offset, side, offset**2, 2 * offset * side, side**2]
        return np.array([rows.sum_by_row(term) for term in terms])


def _sum_over_union(moments: Floats, added: Floats) -> tuple[Floats, Floats]:
    """Return Σx and Σx² of an order's relative ranks after `added` items are inserted."""
    _, offset, side, offset_square, cross_term, side_square = moments
    return offset + added * side, offset_square + added * (cross_term + added * side_square)


class DefaultVotingMethod(Method):
    id = "rcr-dv"
    name = N_("Rank-alikes, gaps filled")
    term = "RCR with default voting"
    summary = N_(
        "Like RCR, but puts what only one of you sorted in the middle of the other's list."
    )
    input_type = "orders"
    colour = "#7570d3"
    is_variant = True
    is_neutral = False

    def fit_model(self, training_data: Preferences, seed: int) -> DefaultVotingModel:
        return DefaultVotingModel(training_data, self.is_neutral)


class NeutralDefaultVotingMethod(DefaultVotingMethod):
    id = "rcr-dv-neutral"
    name = N_("Rank-alikes, gaps filled evenly")
    term = "neutral default voting"
    summary = N_(
        "Default voting that ties the filled-in items with the middle of an odd-length list."
    )
    colour = "#3aa6d8"
    is_neutral = True


RCR_DV = DefaultVotingMethod()
RCR_DV_NEUTRAL = NeutralDefaultVotingMethod()
