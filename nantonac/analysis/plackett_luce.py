"""The Plackett–Luce likelihood of orders with ties, and its maximization by Newton's method.

An answer's likelihood is the probability of all strict orders that are consistent with it. That
covers pairs, best–worst tasks (a tie in the middle) and items ranked below the rest (a tie at the
end). With worths w = exp(utility), it is a product over the answer's tie groups T of

    P(T precedes the later items) = ∫ exp(−t) ∏ᵢ (1 − exp(−t·wᵢ/W)) dt,   i in T, t > 0,

where W is the later items' total worth. For one item that is w / (w + W), and for the last group 1.
"""

from collections.abc import Iterator
from dataclasses import dataclass
from functools import cache, cached_property

import numpy as np
from scipy import sparse
from scipy.sparse.csgraph import connected_components

from nantonac.analysis.estimates import (
    PRIOR_PRECISION,
    Estimate,
    create_estimate,
    invert_information,
)
from nantonac.core.arrays import Bools, Floats, Ints, normalize_log_terms
from nantonac.core.preferences import Preferences
from nantonac.core.sparse_rows import SparseRows

_BLOCK_ENTRIES = 2**16
_MAX_UTILITY = 150  # Keeps squared ratios of worths finite.
_MAX_ITERATIONS = 200
_MAX_STEP = 10.0
_MAX_STEP_TO_REUSE_INFORMATION = 0.25


@dataclass(frozen=True, eq=False)
class _Block:
    """Orders of one length. Matrices are positions × orders, best first."""

    respondents: Ints
    items: Ints
    is_group_start: Bools

    @cached_property
    def is_untied(self) -> Bools:
        return self.is_group_start & np.roll(self.is_group_start, -1, axis=0)

    @cached_property
    def ties(self) -> list[tuple[Ints, Ints]]:
        """Per tie size, the positions (size × ties) and orders of the ties that are not last."""
        order, start = np.nonzero(self.is_group_start.T)
        sizes = np.diff(start, append=0)  # Not positive for an order's last group.
        return [
            (start[sizes == size] + np.arange(size)[:, None], order[sizes == size])
            for size in np.unique(sizes[sizes > 1])
        ]


@dataclass(frozen=True, eq=False)
class Evaluation:
    """The likelihood at one vector of utilities."""

    likelihood: OrderLikelihood
    log_likelihoods: Floats  # One per respondent.
    entry_scores: Floats  # Aligned with `likelihood.entries`.

    def compute_gradient(self, weights: Floats | None = None) -> Floats:
        """`weights` has one value per respondent."""
        respondents, items = self.likelihood.entries
        scores = self.entry_scores if weights is None else self.entry_scores * weights[respondents]
        return np.bincount(items, scores, self.likelihood.item_count).astype(float)

    def compute_scores(self) -> sparse.csr_array:
        """Return each respondent's gradient, as a respondents × items matrix."""
        shape = (self.likelihood.respondent_count, self.likelihood.item_count)
        return sparse.csr_array((self.entry_scores, self.likelihood.entries), shape)


@dataclass(frozen=True, eq=False)
class OrderLikelihood:
    """Orders prepared for repeated evaluation."""

    orders: SparseRows  # One row of ranks per order.
    order_respondents: Ints
    respondent_count: int
    item_count: int

    @classmethod
    def from_preferences(cls, preferences: Preferences) -> OrderLikelihood:
        sizes = preferences.user_count, len(preferences.items)
        return cls(preferences.orders, preferences.order_user_index, *sizes)

    def select_respondents(self, respondents: Ints) -> OrderLikelihood:
        """Select and renumber `respondents`, which must be distinct."""
        new_index = np.full(self.respondent_count, -1)
        new_index[respondents] = np.arange(len(respondents))
        rows = np.flatnonzero(new_index[self.order_respondents] >= 0)
        orders, order_respondents = self.orders.select_rows(rows), self.order_respondents[rows]
        sizes = len(respondents), self.item_count
        return OrderLikelihood(orders, new_index[order_respondents], *sizes)

    @cached_property
    def _blocks(self) -> list[_Block]:
        """The orders that prefer some item to another. The others have probability 1."""
        blocks = []
        for rows, entries in self.orders.group_by_length():
            entries = entries[:, :1] + self.orders.value[entries].argsort(axis=1)
            is_group_start = np.diff(self.orders.value[entries], prepend=-np.inf) > 0
            informative = np.flatnonzero(is_group_start.sum(axis=1) > 1)
            block_size = max(_BLOCK_ENTRIES // entries.shape[1], 1)
            for start in range(0, len(informative), block_size):
                selected = informative[start : start + block_size]
                items = self.orders.item[entries[selected]].T.copy()
                respondents = self.order_respondents[rows[selected]]
                blocks.append(_Block(respondents, items, is_group_start[selected].T.copy()))
        return blocks

    @cached_property
    def entries(self) -> tuple[Ints, Ints]:
        """The respondent and the item of every entry of an informative order."""
        empty = np.zeros(0, dtype=np.intp)
        respondents = [np.tile(block.respondents, len(block.items)) for block in self._blocks]
        items = [block.items.ravel() for block in self._blocks]
        return np.concatenate([empty, *respondents]), np.concatenate([empty, *items])

    @cached_property
    def item_mask(self) -> Bools:
        """The items that were compared with another."""
        return np.bincount(self.entries[1], minlength=self.item_count) > 0

    @cached_property
    def is_strongly_connected(self) -> bool:
        """Whether wins lead from every item to every other, which makes the maximum finite."""
        return self._connects_items(self._blocks[:1]) or self._connects_items(self._blocks)

    def _connects_items(self, blocks: list[_Block]) -> bool:
        # A node between consecutive tie groups keeps the edge count linear in the tie sizes.
        edges, node_count = [np.zeros((2, 0), dtype=np.intp)], self.item_count
        for block in blocks:
            items, is_start = block.items.T.ravel(), block.is_group_start.T
            group = is_start.cumsum(axis=1)
            next_node = node_count + (group + np.arange(len(group))[:, None] * (group.shape[1] + 1))
            next_node = next_node.ravel()
            edges += [np.stack([items, next_node]), np.stack([next_node - 1, items])]
            node_count = int(next_node[-1]) + 1
        source, target = np.concatenate(edges, axis=1)
        graph = sparse.csr_array((np.ones(len(source)), (source, target)), (node_count, node_count))
        _, labels = connected_components(graph, connection="strong")
        return len(np.unique(labels[: self.item_count][self.item_mask])) == 1

    def evaluate(self, utilities: Floats) -> Evaluation:
        log_likelihoods, entry_scores = np.zeros(self.respondent_count), [np.zeros(0)]
        for block, worth, later_worth in self._iterate_blocks(utilities):
            total = worth + later_worth
            # `gain` is the derivative of an item's own factor. `hazard` × worth is subtracted from
            # the derivative of every later item.
            hazard = block.is_untied / total
            gain = hazard * later_worth
            log_factors = (np.log(worth / total) * block.is_untied).sum(axis=0)
            for positions, orders in block.ties:
                below = later_worth[positions[-1], orders]
                log_factor, posterior, derivatives, _ = _integrate_ties(
                    worth[positions, orders] / below
                )
                np.add.at(log_factors, orders, log_factor)
                gain[positions, orders] = tie_gain = np.einsum("int,nt->it", derivatives, posterior)
                hazard[positions[-1], orders] = tie_gain.sum(axis=0) / below
            np.add.at(log_likelihoods, block.respondents, log_factors)
            entry_scores.append((gain - worth * _sum_preceding(hazard)).ravel())
        return Evaluation(self, log_likelihoods, np.concatenate(entry_scores))

    def compute_information(self, utilities: Floats) -> Floats:
        """Return the negative Hessian of the log-likelihood."""
        # Entry (i, j) sums, over orders where i precedes j, a coefficient of i × the worth of j.
        sums = np.zeros(self.item_count**2)

        def add_terms(earlier: Ints, later: Ints, terms: Floats) -> None:
            cells = earlier * self.item_count + later
            np.add.at(sums, cells.ravel(), np.broadcast_to(terms, cells.shape).ravel())

        for block, worth, later_worth in self._iterate_blocks(utilities):
            curvature = block.is_untied / (worth + later_worth) ** 2
            cross_term = -worth * curvature
            for positions, orders in block.ties:
                below, tied_worth = later_worth[positions[-1], orders], worth[positions, orders]
                gain, hessian = _differentiate_ties(tied_worth / below)
                row_sums = hessian.sum(axis=1)
                cross_term[positions, orders] = row_sums / below
                curvature[positions[-1], orders] = (row_sums + gain).sum(axis=0) / below**2
                first, second = np.triu_indices(len(positions), 1)
                terms = hessian[first, second] / tied_worth[second] + row_sums[first] / below
                items = block.items[positions, orders]
                add_terms(items[first], items[second], -terms)
            coefficients = cross_term - worth * _sum_preceding(curvature)
            if 2 * len(block.items) > self.item_count:
                sums += _sum_dense_terms(block.items, coefficients, self.item_count).ravel()
            else:
                for position, items in enumerate(block.items[:-1]):
                    add_terms(items, block.items[position + 1 :], coefficients[position])
        information = sums.reshape(self.item_count, -1) * _compute_worths(utilities)
        information = information + information.T
        return np.asarray(information - np.diag(information.sum(axis=1)))

    def fit_utilities(
        self, prior_precision: float, initial: Floats | None = None, tolerance: float = 1e-8
    ) -> Floats:
        """Maximize the log-likelihood minus `prior_precision` × |utilities|² / 2.

        `prior_precision` may be 0 only if `is_strongly_connected`. `initial` must be centred.
        """

        def compute_objective(utilities: Floats) -> tuple[float, Floats]:
            evaluation = self.evaluate(utilities)
            total = evaluation.log_likelihoods.sum()
            gradient = evaluation.compute_gradient() - prior_precision * utilities
            return float(total - prior_precision * (utilities @ utilities) / 2), gradient

        utilities = np.zeros(self.item_count) if initial is None else initial * self.item_mask
        objective, gradient = compute_objective(utilities)
        inverse: Floats = np.zeros(0)
        step_size = np.inf
        for iteration in range(_MAX_ITERATIONS):
            if step_size > _MAX_STEP_TO_REUSE_INFORMATION or iteration % 8 == 0:
                information = self.compute_information(utilities)
                inverse = invert_information(information, self.item_mask, prior_precision)
            step = inverse @ gradient
            step *= _MAX_STEP / max(np.abs(step).max(), _MAX_STEP)
            while (step_size := np.abs(step).max()) > tolerance:
                new_objective, gradient = compute_objective(utilities + step)
                if new_objective >= objective - 1e-12 * abs(objective):
                    break
                step /= 2
            else:
                break
            utilities, objective = utilities + step, new_objective
        return utilities

    def estimate(self, initial: Floats | None = None) -> Estimate:
        """Fit by maximum likelihood, with the weak prior only if the maximum is not finite."""
        prior_precision = 0.0 if self.is_strongly_connected else PRIOR_PRECISION
        if initial is not None and self.item_mask.any():
            initial = initial - initial[self.item_mask].mean()
        utilities = self.fit_utilities(prior_precision, initial)
        scores = self.evaluate(utilities).compute_scores()
        information = self.compute_information(utilities)
        return create_estimate(utilities, information, scores, prior_precision)

    def _iterate_blocks(self, utilities: Floats) -> Iterator[tuple[_Block, Floats, Floats]]:
        """Yield each block, with each entry's worth and the total worth of the later entries."""
        worths = _compute_worths(utilities)
        for block in self._blocks:
            worth = worths[block.items]
            yield block, worth, _sum_preceding(worth[::-1])[::-1]


def _compute_worths(utilities: Floats) -> Floats:
    return np.exp(utilities.clip(-_MAX_UTILITY, _MAX_UTILITY))


def _sum_dense_terms(items: Ints, coefficients: Floats, item_count: int) -> Floats:
    """Sum item i's `coefficients` over the orders where it precedes j. Faster for long orders."""
    shape, orders = (item_count, items.shape[1]), np.arange(items.shape[1])
    positions, by_item = np.full(shape, -1, dtype=np.int32), np.zeros(shape)
    positions[items, orders], by_item[items, orders] = np.arange(len(items))[:, None], coefficients
    return np.array([(positions > positions[item]) @ by_item[item] for item in range(item_count)])


def _sum_preceding(matrix: Floats) -> Floats:
    """Return the exclusive cumulative sum over rows. `cumsum` is slower along this axis."""
    sums = np.zeros(matrix.shape)
    for row in range(1, len(matrix)):
        np.add(sums[row - 1], matrix[row - 1], out=sums[row])
    return sums


@cache
def _get_quadrature(tie_size: int) -> tuple[Floats, Floats]:
    """Return double-exponential nodes t, and log-weights that include the factor exp(−t)."""
    spacing = min(0.3, 0.6 / np.sqrt(tie_size))
    grid = np.arange(-2.4, np.log(tie_size + 6 * np.sqrt(tie_size) + 16), spacing)
    nodes = np.exp(grid - np.exp(-grid))
    return nodes, np.log(spacing * nodes * (1 + np.exp(-grid))) - nodes


def _integrate_ties(relative_worths: Floats) -> tuple[Floats, Floats, Floats, Floats]:
    """Integrate ties of one size, given their worths wᵢ/W as an items × ties matrix.

    Returns:
        Each tie's log-probability; the nodes' shares of it (nodes × ties); and, as items × nodes ×
        ties, the derivative of log(1 − exp(−x)) with respect to log x, and x = t·wᵢ/W.
    """
    nodes, log_weights = _get_quadrature(len(relative_worths))
    exponents = np.minimum(relative_worths[:, None] * nodes[:, None], 50)
    factors = -np.expm1(-exponents)
    log_terms = np.log(factors).sum(axis=0) + log_weights[:, None]
    return *normalize_log_terms(log_terms), exponents / factors - exponents, exponents


def _differentiate_ties(relative_worths: Floats) -> tuple[Floats, Floats]:
    """Return the gradient and the Hessian (items × items × ties) with respect to log(wᵢ/W)."""
    _, posterior, derivatives, exponents = _integrate_ties(relative_worths)
    gradient = np.einsum("int,nt->it", derivatives, posterior)
    deviations = ((derivatives - gradient[:, None]) * np.sqrt(posterior)).transpose(2, 0, 1)
    hessian = (deviations @ deviations.mT).transpose(1, 2, 0)
    diagonal = np.arange(len(gradient))
    second_derivatives = derivatives * (1 - exponents - derivatives)
    hessian[diagonal, diagonal] += np.einsum("int,nt->it", second_derivatives, posterior)
    return gradient, hessian
