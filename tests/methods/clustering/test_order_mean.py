import tracemalloc
from collections import Counter
from statistics import NormalDist

import numpy as np
import pytest

from nantonac.core.errors import MethodNotApplicableError
from nantonac.core.sparse_rows import SparseRows
from nantonac.methods.clustering import order_mean, pair_counts
from nantonac.methods.clustering.order_mean import compute_order_mean


def compute_reference_order_mean(orders):
    """Compute the paper's §3.2 with plain loops. Each order is {item: rank}."""
    wins = Counter((a, b) for ranks in orders for a in ranks for b in ranks if ranks[a] < ranks[b])
    items = {item for ranks in orders for item in ranks}
    return {
        a: sum(
            NormalDist().inv_cdf((wins[a, b] + 0.5) / (wins[a, b] + wins[b, a] + 1)) for b in items
        )
        / len(items)
        for a in items
    }


def compute_single_mean(orders, item_count):
    return compute_order_mean(SparseRows.from_mappings(orders), item_count)


@pytest.mark.parametrize(("order_count", "item_count"), [(100, 5), (5, 14)])
def test_order_mean_random_orders_matches_paper_formula(order_count, item_count):
    rng = np.random.default_rng(0)
    orders = []
    for _ in range(order_count):
        items = rng.choice(item_count, rng.integers(1, 6), replace=False)
        orders.append(dict(zip(items, rng.integers(1, 5, len(items)), strict=True)))
    expected = compute_reference_order_mean(orders)
    mu = compute_single_mean(orders, item_count)
    assert mu == pytest.approx([expected.get(item, 0) for item in range(item_count)])


def test_order_mean_single_order_returns_that_order():
    mu = compute_single_mean([{3: 1, 0: 2, 2: 3, 1: 4}], 4)
    assert list(np.argsort(-mu)) == [3, 0, 2, 1]


def test_order_mean_tied_items_form_no_comparison():
    mu = compute_single_mean([{0: 1, 1: 2}, *[{0: 1.5, 1: 1.5}] * 9], 2)
    assert mu == pytest.approx(compute_single_mean([{0: 1, 1: 2}], 2))


def test_order_mean_equal_records_tie_exactly():
    wins = {(0, 2): 1, (0, 3): 4, (0, 4): 9, (1, 2): 9, (1, 3): 1, (1, 4): 4}
    mu = compute_single_mean([{a: 1, b: 2} for (a, b), n in wins.items() for _ in range(n)], 5)
    assert mu[0] == mu[1] > 0


@pytest.mark.parametrize("order_count", [255, 256, 65_536])
def test_order_mean_large_counts_do_not_overflow(order_count):
    orders = [{0: 1, 1: 2}] * (order_count - 10) + [{0: 2, 1: 1}] * 10
    mu = compute_single_mean(orders, 2)
    assert mu[0] == pytest.approx(compute_reference_order_mean(orders)[0])


def test_order_mean_small_blocks_give_identical_result(monkeypatch):
    rng = np.random.default_rng(0)
    orders = SparseRows.from_mappings(
        [dict(zip(rng.permutation(9), rng.integers(1, 5, n), strict=False)) for n in range(9)]
    )
    expected = compute_order_mean(orders, 9)
    monkeypatch.setattr(pair_counts, "_BLOCK_COMPARISONS", 4)
    np.testing.assert_array_equal(compute_order_mean(orders, 9), expected)


def test_order_mean_comparison_limit_counts_only_untied_pairs():
    with pytest.raises(MethodNotApplicableError, match="2,449,965,000 untied pairs"):
        compute_single_mean([{item: item for item in range(70_000)}], 70_000)
    mu = compute_single_mean([{item: min(item, 3) for item in range(20_000)}], 20_000)
    assert mu[0] > mu[1] > mu[2] > mu[3] == mu[-1]


def generate_orders(order_count, length, item_count, tie_size=1):
    rng = np.random.default_rng(0)
    items = [rng.choice(item_count, length, replace=False) for _ in range(order_count)]
    ranks = np.tile(np.arange(length) // tie_size + 1.0, order_count)
    rows = np.repeat(np.arange(order_count), length)
    return SparseRows.from_entries(order_count, rows, np.concatenate(items), ranks)


def measure_peak_bytes(orders, item_count):
    tracemalloc.start()
    try:
        compute_order_mean(orders, item_count)
        return tracemalloc.get_traced_memory()[1]
    finally:
        tracemalloc.stop()


def test_order_mean_long_orders_allocate_less_than_a_byte_per_comparison():
    assert measure_peak_bytes(generate_orders(100, 500, 500), 500) < 100 * 500 * 499 // 2


def test_order_mean_sparse_orders_allocate_one_block_at_a_time(monkeypatch):
    monkeypatch.setattr(pair_counts, "_BLOCK_COMPARISONS", 2**14)
    assert measure_peak_bytes(generate_orders(50, 200, 2_000), 2_000) < 8_000_000


def test_order_mean_duplicate_orders_are_compared_once(monkeypatch):
    orders = generate_orders(3, 10, 10).select_rows(np.arange(12_000) % 3)
    monkeypatch.setattr(order_mean, "MAX_SPARSE_COMPARISONS", 0)
    with pytest.raises(MethodNotApplicableError, match=f"contain {3 * 45} untied pairs"):
        compute_order_mean(orders, 10)


def test_order_mean_too_many_sparse_comparisons_raises():
    with pytest.raises(MethodNotApplicableError, match="limit for this data is 200,000,000"):
        compute_order_mean(generate_orders(101, 2_000, 100_000), 100_000)


@pytest.mark.parametrize("tie_size", [1, 3])
@pytest.mark.parametrize("repeat_count", [1, 400])
def test_order_mean_dense_and_sparse_counters_agree_exactly(monkeypatch, tie_size, repeat_count):
    orders = generate_orders(30, 9, 12, tie_size).select_rows(np.arange(30 * repeat_count) % 30)
    monkeypatch.setattr(pair_counts, "_BLOCK_CELLS", 40)
    monkeypatch.setattr(pair_counts, "_BLOCK_COMPARISONS", 100)
    expected = compute_order_mean(orders, 12)
    monkeypatch.setattr(order_mean, "_MIN_DENSE_COMPARISONS", 0)
    monkeypatch.delattr(order_mean, "count_sparse_pairs")
    np.testing.assert_array_equal(compute_order_mean(orders, 12), expected)
