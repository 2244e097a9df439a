import numpy as np
import pytest
from scipy.stats import spearmanr

from nantonac.core.catalogue import Catalogue, Item
from nantonac.core.errors import MethodNotApplicableError
from nantonac.core.preferences import Preferences
from nantonac.core.sparse_rows import SparseRows
from nantonac.methods.clustering import solver
from nantonac.methods.clustering.k_o_means import ClusterSettings, compute_rho, fit_k_o_means
from nantonac.methods.clustering.order_mean import compute_order_mean


def make_order_preferences(orders, item_count, user_index=None):
    """Each order is {item: rank}. By default, order i belongs to user i."""
    user_index = np.arange(len(orders)) if user_index is None else np.array(user_index)
    items = Catalogue(Item(str(i), f"Item {i}") for i in range(item_count))
    ratings = SparseRows.from_mappings([{}] * (user_index[-1] + 1))
    return Preferences(items, ratings, SparseRows.from_mappings(orders), user_index, None)


def draw_random_orders(rng, order_count, item_count, max_length, ties=False):
    orders = []
    for length in [max_length, *rng.integers(1, max_length + 1, order_count - 1)]:
        ranks = rng.integers(1, length + 1, length) if ties else rng.permutation(length) + 1
        orders.append(dict(zip(rng.choice(item_count, length, replace=False), ranks, strict=True)))
    return orders


def compute_reference_rho(ranks, mu, support):
    shared = [item for item in ranks if support[item]]
    x, y = [ranks[item] for item in shared], [-mu[item] for item in shared]
    return spearmanr(x, y).statistic if len(set(x)) > 1 < len(set(y)) else 0.0


def fit_reference_k_o_means(orders, item_count, settings, seed):
    """Run the paper's Figure 1 as plain loops, from the same random initial partitions."""
    rng, results = np.random.default_rng(seed), []
    for _ in range(settings.starts):
        labels = list(rng.permutation(np.arange(len(orders)) % settings.k))
        for _ in range(settings.iterations):
            mu, support = compute_centres(orders, item_count, labels, settings.k)
            rho = [
                [
                    round(compute_reference_rho(ranks, mu[:, c], support[:, c]), 5)
                    for c in range(settings.k)
                ]
                for ranks in orders
            ]
            previous, labels = labels, [row.index(max(row)) for row in rho]
            if labels == previous:
                break
        results.append((sum(1 - max(row) for row in rho), labels))
    return min(results, key=lambda result: result[0])[1]


def compute_centres(orders, item_count, labels, k):
    rows = SparseRows.from_mappings(orders)
    clusters = [rows.select_rows(np.flatnonzero(np.equal(labels, c))) for c in range(k)]
    return (
        np.column_stack([compute_order_mean(members, item_count) for members in clusters]),
        np.column_stack([np.bincount(members.item, minlength=item_count) for members in clusters]),
    )


def get_partition(labels):
    return {frozenset(np.flatnonzero(np.array(labels) == c)) for c in set(labels)}


@pytest.mark.parametrize("ties", [False, True])
@pytest.mark.parametrize(("item_count", "max_length"), [(12, 7), (300, 300)])
def test_compute_rho_partial_orders_matches_spearman_on_shared_items(item_count, max_length, ties):
    rng = np.random.default_rng(item_count)
    orders = [*draw_random_orders(rng, 25, item_count, max_length, ties), {}]
    mu = rng.normal(size=(item_count, 5))
    mu[:, 1] = mu[:, 1].round()
    mu[:, 2] = 0
    mu[list(orders[0]), 0] = [-rank for rank in orders[0].values()]
    support = np.ones(mu.shape, dtype=int)
    support[:, 1], support[:, 3], support[:, 4] = *rng.integers(0, 3, (2, item_count)), 0

    rho = compute_rho(SparseRows.from_mappings(orders), mu, support)

    expected = [
        [compute_reference_rho(o, mu[:, c], support[:, c]) for c in range(5)] for o in orders
    ]
    assert rho == pytest.approx(np.array(expected), abs=1e-5)
    assert rho[0, 0] == 1


# The sizes straddle the limits of int8 ranks, of ranking by counting and of the score table.
@pytest.mark.parametrize("ties", [False, True])
@pytest.mark.parametrize(
    ("order_count", "item_count", "max_length"),
    [(25, 12, 7), (25, 127, 127), (25, 128, 128), (25, 300, 40), (129, 9, 4), (900, 5, 5)],
)
def test_run_start_one_iteration_matches_numpy_functions(order_count, item_count, max_length, ties):
    rng = np.random.default_rng(item_count)
    orders = draw_random_orders(rng, order_count, item_count, max_length, ties)
    rows, labels = SparseRows.from_mappings(orders), np.arange(order_count) % 3

    result = solver.Solver(rows, item_count, 3).run_start(labels, max_iterations=1)

    rho = compute_rho(rows, *compute_centres(orders, item_count, labels, 3))
    assert list(result.labels) == list(rho.argmax(axis=1))
    assert result.total_rho == pytest.approx(rho.max(axis=1).sum(), abs=1e-4)
    mu, support = compute_centres(orders, item_count, result.labels, 3)
    assert pytest.approx(mu, abs=2e-11) == result.mu.T
    np.testing.assert_array_equal(result.support.T, support)


@pytest.mark.parametrize("iterations", [20, 21])
def test_run_start_alternating_labels_match_single_iterations(iterations):
    rng, alternating_count = np.random.default_rng(0), 0
    for _ in range(40):
        rows = SparseRows.from_mappings(draw_random_orders(rng, 60, 12, 4))
        run_start, labels = solver.Solver(rows, 12, 3).run_start, [np.arange(60) % 3]
        for _ in range(iterations):
            expected = run_start(labels[-1], max_iterations=1)
            labels.append(expected.labels)
        result = run_start(labels[0], iterations)
        assert list(result.labels) == list(expected.labels)
        assert result.total_rho == expected.total_rho
        alternating_count += list(labels[-3]) == list(labels[-1]) != list(labels[-2])
    assert alternating_count > 0


def test_compute_rho_unshared_items_renumbers_ranks():
    mu, support = np.array([[2.0], [9], [9], [3], [1]]), np.array([[1], [0], [0], [1], [1]])
    order = SparseRows.from_mappings([{0: 1, 1: 2, 2: 3, 3: 4, 4: 5}])
    assert compute_rho(order, mu, support)[0, 0] == pytest.approx(0.5)


@pytest.mark.parametrize(("iterations", "min_threaded"), [(2, 0), (12, 10**6)])
def test_fit_k_o_means_several_starts_matches_reference_algorithm(
    monkeypatch, iterations, min_threaded
):
    monkeypatch.setattr(solver, "_MIN_THREADED_COMPARISONS", min_threaded)
    orders = draw_random_orders(np.random.default_rng(1), 40, 9, 6)
    settings = ClusterSettings(k=3, starts=4, iterations=iterations)
    clustering = fit_k_o_means(make_order_preferences(orders, 9), settings, 7)
    assert get_partition(clustering.labels) == get_partition(
        fit_reference_k_o_means(orders, 9, settings, 7)
    )


def test_fit_k_o_means_opposite_orders_sorts_clusters_by_size():
    order, reverse = {2: 1, 0: 2, 3: 3, 1: 4}, {2: 4, 0: 3, 3: 2, 1: 1}
    clustering = fit_k_o_means(
        make_order_preferences([reverse] * 4 + [order] * 9, 4), ClusterSettings(), 0
    )
    assert list(clustering.labels) == [1] * 4 + [0] * 9
    assert list(np.argsort(-clustering.mu[:, 0])) == [2, 0, 3, 1]
    assert list(
        clustering.find_nearest(make_order_preferences([{1: 1, 3: 2, 2: 3}, {0: 1, 1: 2}], 4))
    ) == [1, 0]


def test_fit_k_o_means_empty_cluster_receives_worst_fit_order():
    common, outlier = {0: 1, 1: 2, 2: 3, 3: 4}, {0: 1, 1: 2, 2: 4, 3: 3}
    settings = ClusterSettings(k=2, starts=1, iterations=1)
    clustering = fit_k_o_means(make_order_preferences([common] * 9 + [outlier], 4), settings, 0)
    assert list(clustering.labels) == [0] * 9 + [1]


@pytest.mark.parametrize(("k", "sizes"), [(4, [3, 1, 1, 1]), (50, [1] * 6)])
def test_fit_k_o_means_identical_orders_leaves_no_cluster_empty(k, sizes):
    clustering = fit_k_o_means(
        make_order_preferences([{0: 2, 1: 3, 2: 1}] * 6, 3), ClusterSettings(k=k), 0
    )
    assert list(clustering.sizes) == sizes


def test_fit_k_o_means_several_or_no_orders_labels_by_user():
    orders = [{0: 1, 1: 2}, {1: 1, 2: 2}, {2: 1, 1: 2, 0: 3}]
    clustering = fit_k_o_means(
        make_order_preferences(orders, 3, user_index=[0, 0, 2]), ClusterSettings(), 0
    )
    assert clustering.labels[1] == -1
    assert list(np.argsort(-clustering.mu[:, clustering.labels[0]])) == [0, 1, 2]
    assert clustering.support.max() == 1


def test_fit_k_o_means_cache_hits_only_for_equal_input():
    orders, settings = draw_random_orders(np.random.default_rng(1), 20, 9, 6), ClusterSettings()
    clustering = fit_k_o_means(make_order_preferences(orders, 9), settings, 0)
    assert fit_k_o_means(make_order_preferences(orders, 9), settings, 0) is clustering
    flipped = [{item: -rank for item, rank in ranks.items()} for ranks in orders]
    for other, seed in [
        (make_order_preferences(flipped, 9), 0),
        (make_order_preferences(orders, 10), 0),
        (make_order_preferences(orders, 9), 1),
    ]:
        assert fit_k_o_means(other, settings, seed) is not clustering


def test_fit_k_o_means_too_many_pairs_raises():
    ballot = {item: min(item, 3) for item in range(20_001)}
    with pytest.raises(MethodNotApplicableError, match="200,010,000 pairs"):
        fit_k_o_means(make_order_preferences([ballot], 20_001), ClusterSettings(), 0)


def test_fit_k_o_means_too_many_distinct_pairs_raises():
    order = {item: item for item in range(9_000)}
    with pytest.raises(MethodNotApplicableError, match="40,495,500 distinct pairs"):
        fit_k_o_means(make_order_preferences([order], 9_000), ClusterSettings(), 0)
