import numpy as np
import pytest
from scipy import stats

from nantonac.core.arrays import correlate_centred_ranks
from nantonac.core.sparse_rows import SparseRows
from nantonac.evaluation.statistics import (
    compute_spearman,
    run_paired_t_test,
    summarise_samples,
)


def test_compute_spearman_with_ties_matches_scipy():
    rng = np.random.default_rng(0)
    ranks = [np.r_[0, 9, rng.integers(6, size=extra)] for extra in range(1, 30)]
    scores = [np.r_[1, 2, rng.integers(4, size=len(row) - 2)] * 1.0 for row in ranks]
    expected = [stats.spearmanr(-r, s).statistic for r, s in zip(ranks, scores, strict=True)]
    truth = SparseRows.from_mappings([dict(enumerate(row)) for row in ranks])
    assert compute_spearman(truth, np.concatenate(scores)) == pytest.approx(expected)


def test_compute_spearman_tied_scores_give_zero_and_tied_truth_gives_nan():
    truth = SparseRows.from_mappings([{0: 1, 1: 2, 2: 3}, {0: 1.5, 1: 1.5}, {}])
    rho = compute_spearman(truth, np.array([0.1 + 0.2, 0.3, 0.3, 2, 1]))
    np.testing.assert_array_equal(rho, [0, np.nan, np.nan])


def test_correlate_centred_ranks_broadcast_rows_matches_scipy():
    ranks = stats.rankdata(np.random.default_rng(0).normal(size=(6, 9)).round(), axis=1)
    rho = correlate_centred_ranks(ranks[:, None] - 5, ranks - 5)
    assert rho == pytest.approx(stats.spearmanr(ranks.T).statistic)


def test_compute_spearman_nan_score_raises():
    with pytest.raises(FloatingPointError, match="score must be finite, got nan"):
        compute_spearman(SparseRows.from_mappings([{0: 1, 1: 2}]), np.array([1, np.nan]))


def test_paired_t_test_missing_cases_matches_scipy():
    first, second = np.random.default_rng(0).normal([[0.3], [0]], size=(2, 40))
    first[3] = second[8] = np.nan
    test = run_paired_t_test([first], [second])
    expected = stats.ttest_rel(first, second, nan_policy="omit")
    assert (test.t, test.p) == pytest.approx((expected.statistic, expected.pvalue))


def test_summaries_repeated_samples_are_not_pooled():
    first, second = np.random.default_rng(0).normal(size=(2, 40))
    single, repeated = (
        run_paired_t_test([first], [second]),
        run_paired_t_test([first] * 5, [second] * 5),
    )
    assert repeated.t == pytest.approx(single.t)
    summary = summarise_samples([first] * 5)
    interval = stats.ttest_1samp(first, 0).confidence_interval()
    assert (summary.n, summary.low, summary.high) == pytest.approx((40, *interval))
