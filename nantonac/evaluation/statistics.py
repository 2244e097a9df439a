"""Spearman's ρ, 95% confidence intervals and paired t-tests."""

from dataclasses import dataclass

import numpy as np
from scipy.special import ndtri, stdtr, stdtrit

from nantonac.core.arrays import Floats, compute_mid_ranks, correlate_centred_ranks
from nantonac.core.sparse_rows import SparseRows

TIE_TOLERANCE = 1e-5  # Scores this close differ only by rounding error.


def validate_finite(score: Floats) -> None:
    """Reject NaN and infinity, which would otherwise count as a tie or an unscored case."""
    if not (is_finite := np.isfinite(score)).all():
        raise FloatingPointError(f"score must be finite, got {score[~is_finite][0]} from a method.")


def compute_spearman(truth: SparseRows, score: Floats) -> Floats:
    """Return ρ between each row's true ranks and a `score` per entry, where higher is better."""
    validate_finite(score)
    mean_rank = (truth.lengths[truth.row] + 1) / 2
    return correlate_centred_ranks(
        truth.rank_values().value - mean_rank,
        compute_mid_ranks(-score, truth.row, TIE_TOLERANCE) - mean_rank,
        lambda first, second: truth.sum_by_row(first * second),
    )


def compute_t_interval(mean: float, sd: float, n: int) -> tuple[float, float]:
    """Return Student's 95% interval for the mean of `n` values."""
    margin = float(stdtrit(n - 1, 0.975) * sd / np.sqrt(n))
    return mean - margin, mean + margin


def compute_bounded_interval(
    mean: float, sd: float, n: int, minimum: float, maximum: float
) -> tuple[float, float]:
    """Return a 95% interval for the mean of `n` values in [`minimum`, `maximum`]."""
    if n > 1 and sd > 1e-12:
        low, high = compute_t_interval(mean, sd, n)
        return max(low, minimum), min(high, maximum)
    # The t-interval has zero width here. Instead, move to either bound the largest share of the
    # population that a sample of n could have missed (the Clopper–Pearson limit for 0 of n).
    unseen_share = 1 - 0.025 ** (1 / n)
    return mean - unseen_share * (mean - minimum), mean + unseen_share * (maximum - mean)


def compute_wilson_interval(success_count: int, n: int) -> tuple[float, float]:
    """Return Wilson's 95% interval for the proportion `success_count` / `n`."""
    z = float(ndtri(0.975))
    centre = success_count + z * z / 2
    margin = z * np.sqrt(success_count * (n - success_count) / n + z * z / 4)
    return max((centre - margin) / (n + z * z), 0.0), min((centre + margin) / (n + z * z), 1.0)


@dataclass(frozen=True)
class Summary:
    mean: float
    sd: float
    n: int
    low: float  # The 95% interval of the mean.
    high: float

    def to_rmse(self) -> Summary:
        """Convert a summary of squared errors to one of RMSE, with `sd` by the delta method."""
        mean, low, high = np.sqrt(np.maximum([self.mean, self.low, self.high], 0)).tolist()
        return Summary(mean, self.sd / (2 * mean) if mean else 0.0, self.n, low, high)


def summarise_samples(samples: list[Floats]) -> Summary | None:
    """Average each sample's mean, sd and size, ignoring NaN. Return None if none has two values.

    Repeated samples overlap, so they are not pooled: the interval is that of one sample.
    """
    scored = [values for sample in samples if len(values := sample[~np.isnan(sample)]) > 1]
    if not scored:
        return None
    mean = float(np.mean([sample.mean() for sample in scored]))
    sd = float(np.mean([sample.std(ddof=1) for sample in scored]))
    n = round(float(np.mean([len(sample) for sample in scored])))
    return Summary(mean, sd, n, *compute_t_interval(mean, sd, n))


@dataclass(frozen=True)
class PairedTest:
    difference: float
    t: float
    p: float  # Two-sided.


def run_paired_t_test(first: list[Floats], second: list[Floats]) -> PairedTest | None:
    """Test `first` − `second` over the cases that both scored.

    Each sample is tested separately. The result has the mean t-value and its p-value.
    """
    summaries = [
        summary
        for a, b in zip(first, second, strict=True)
        if (summary := summarise_samples([a - b]))
    ]
    if not summaries:
        return None
    differences = np.array([summary.mean for summary in summaries])
    standard_errors = [summary.sd / np.sqrt(summary.n) for summary in summaries]
    t = float((differences / np.maximum(standard_errors, np.finfo(float).eps)).mean())
    n = min(summary.n for summary in summaries)
    return PairedTest(float(differences.mean()), t, float(2 * stdtr(n - 1, -abs(t))))
