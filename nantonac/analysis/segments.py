"""Segments of respondents: how many the data support, who is in each, and how distinct they are."""

from dataclasses import dataclass, replace
from functools import partial
from itertools import combinations
from typing import Literal

import numpy as np
from scipy.optimize import linear_sum_assignment

from nantonac.analysis.mixture import (
    Mixture,
    add_component,
    create_uniform_mixture,
    fit_mixture,
    refine_mixture,
)
from nantonac.analysis.plackett_luce import OrderLikelihood
from nantonac.core.arrays import Floats, Ints, divide_or_zero, normalize_log_terms
from nantonac.core.preferences import Preferences
from nantonac.core.privacy import MIN_GROUP_SIZE

MAX_SEGMENT_COUNT = 6
FOLD_COUNT = 5
RESAMPLE_COUNT = 10
# Segments are "clear" from these values. A continuum that is cut in two has separation 3.4.
MIN_CLEAR_SEPARATION, MIN_CLEAR_STABILITY = 3.55, 0.85

# Another segment must raise the held-out log-likelihood by a z-test's margin more than
# this share of the gain over chance so far. Smaller gains also arise in one population whose noise
# is not Gumbel, such as Thurstone's.
_MIN_GAIN_SHARE = 0.025

# Subsamples bound the time. Sizes are in entries of orders.
_MAX_TRAINING_ENTRIES, _MAX_BOOTSTRAP_ENTRIES, _MAX_FINAL_ENTRIES = 40_000, 25_000, 100_000
_MAX_ENTRIES_IN_ALL_FOLDS = 80_000
_MAX_TIED_ENTRIES = 50_000  # Evaluating ties takes about ten times as long.
_MAX_IRREGULAR_LENGTH = 20
_TIE_JITTER = 1e-6  # Less than any difference between two ranks or ratings.
_MIN_SUBSAMPLE_SIZE = 100  # Respondents.


@dataclass(frozen=True, eq=False)
class Segments:
    """Segments in descending order of share. With the verdict "none" there is one."""

    verdict: Literal["none", "unclear", "clear"]
    shares: Floats
    utilities: Floats  # Segments × items. Each row is centred on 0.
    memberships: Floats  # Respondents × segments: posterior probabilities.
    stability: Floats  # Each segment's mean Jaccard index with its match in bootstrap refits.
    separation: float  # The closest two segments' distance in standard deviations. 0 for one.


def find_segments(likelihood: OrderLikelihood, seed: int = 0) -> Segments:
    """Fit a Plackett–Luce mixture whose size is selected by cross-validation."""
    rng = np.random.default_rng(seed)
    thinned = _thin_orders(likelihood, rng)
    strict = _break_ties(thinned, rng)
    mixture = _select_mixture(strict, MAX_SEGMENT_COUNT, rng)
    final = thinned if len(thinned.orders.item) <= _MAX_TIED_ENTRIES else strict
    if mixture is None:
        memberships, ones = np.ones((likelihood.respondent_count, 1)), np.ones(1)
        return Segments(
            "none", ones, _centre_utilities(fit_mixture(final), final), memberships, ones, 0.0
        )
    mixture = refine_mixture(_sample_respondents(final, _MAX_FINAL_ENTRIES, rng), mixture)
    sample = _sample_respondents(strict, _MAX_BOOTSTRAP_ENTRIES, rng)
    stability, separation = _resample_mixture(sample, mixture, rng)
    is_clear = separation >= MIN_CLEAR_SEPARATION and stability.min() >= MIN_CLEAR_STABILITY
    return Segments(
        "clear" if is_clear else "unclear",
        mixture.shares,
        _centre_utilities(mixture, final),
        normalize_log_terms(mixture.evaluate(final)[1])[1].T,
        stability,
        separation,
    )


def has_segment_evidence(preferences: Preferences, seed: int = 0) -> bool:
    """Return whether two segments predict held-out respondents better than one does.

    It uses the orders or, if there are none, the ratings as orders with ties.
    """
    likelihood, ratings = OrderLikelihood.from_preferences(preferences), preferences.ratings
    if not likelihood.item_mask.any():
        orders = ratings.replace_values(-ratings.value)
        likelihood = replace(
            likelihood, orders=orders, order_respondents=np.arange(orders.row_count)
        )
    rng = np.random.default_rng(seed)
    return _select_mixture(_break_ties(_thin_orders(likelihood, rng), rng), 2, rng) is not None


def _centre_utilities(mixture: Mixture, likelihood: OrderLikelihood) -> Floats:
    """An item that nobody compared gets 0."""
    mask = likelihood.item_mask
    means = mixture.utilities @ mask / max(int(mask.sum()), 1)
    return np.asarray((mixture.utilities - means[:, None]) * mask)


def _select_mixture(
    likelihood: OrderLikelihood, max_count: int, rng: np.random.Generator
) -> Mixture | None:
    """Add components while the held-out likelihood rises. Return the best fold's fit, if any."""
    respondents = rng.permutation(np.unique(likelihood.entries[0]))
    if len(respondents) < 2 * MIN_GROUP_SIZE:
        return None
    training_sets, test_sets = _split_folds(likelihood, respondents)

    def compute_held_out(mixtures: list[Mixture]) -> Floats:
        terms = [
            mixture.evaluate(test)[1] for mixture, test in zip(mixtures, test_sets, strict=True)
        ]
        return normalize_log_terms(np.hstack(terms))[0]

    chance = compute_held_out([create_uniform_mixture(likelihood.item_count)] * len(test_sets))
    selected, mixtures = None, list(map(fit_mixture, training_sets))
    for _ in range(max_count - 1):
        baseline = compute_held_out(mixtures)
        mixtures = list(map(partial(add_component, rng=rng), training_sets, mixtures, strict=True))
        gains = compute_held_out(mixtures) - baseline
        min_gain = _MIN_GAIN_SHARE * max(np.mean(baseline - chance), 0)
        # Under noise the mean gain is negative, less so in small samples. The critical value is
        # calibrated by simulation to keep false positives under 5%.
        critical_z = 0.7 + 4 / np.sqrt(len(gains))
        if gains.mean() <= min_gain + critical_z * gains.std() / np.sqrt(len(gains)):
            break
        best = max(mixtures, key=lambda fit: compute_held_out([fit] * len(test_sets)).sum())
        if best.shares.min() * len(respondents) < MIN_GROUP_SIZE:
            break
        selected = best
    return selected


def _split_folds(
    likelihood: OrderLikelihood, respondents: Ints
) -> tuple[list[OrderLikelihood], list[OrderLikelihood]]:
    """Return the training sets and the disjoint test sets. Larger data gets fewer folds."""
    training_count = min(
        len(respondents) - len(respondents) // FOLD_COUNT,
        _get_subsample_size(likelihood, _MAX_TRAINING_ENTRIES),
    )
    test_count = min(len(respondents) - training_count, FOLD_COUNT * training_count)
    fold_count = min(
        FOLD_COUNT,
        len(respondents) // test_count,
        _get_subsample_size(likelihood, _MAX_ENTRIES_IN_ALL_FOLDS) // training_count,
    )
    rotations = [np.roll(respondents, -index * test_count) for index in range(fold_count)]
    return (
        [likelihood.select_respondents(rotation[-training_count:]) for rotation in rotations],
        [likelihood.select_respondents(rotation[:test_count]) for rotation in rotations],
    )


def _resample_mixture(
    likelihood: OrderLikelihood, mixture: Mixture, rng: np.random.Generator
) -> tuple[Floats, float]:
    """Return the stability and the separation, both from refits to bootstrap resamples.

    Each refit classifies the respondents that its resample omits, so overfitting inflates neither.
    """
    segment_count, respondent_count = len(mixture.shares), likelihood.respondent_count
    labels = mixture.evaluate(likelihood)[1].argmax(axis=0)
    overlaps, omitted_terms = np.zeros((segment_count, segment_count)), []
    for _ in range(RESAMPLE_COUNT):
        weights = rng.multinomial(respondent_count, np.full(respondent_count, 1 / respondent_count))
        sampled = np.flatnonzero(weights)
        refit = fit_mixture(likelihood.select_respondents(sampled), mixture, weights[sampled] * 1.0)
        terms = refit.evaluate(likelihood)[1][:, weights == 0]
        table = np.zeros_like(overlaps)
        np.add.at(table, (labels[weights == 0], terms.argmax(axis=0)), 1)
        matches = linear_sum_assignment(table, maximize=True)[1]
        overlaps += table[:, matches]
        omitted_terms.append(terms[matches])
    shared = overlaps.diagonal()
    stability = divide_or_zero(shared, overlaps.sum(axis=0) + overlaps.sum(axis=1) - shared)
    return stability, _compute_separation(np.hstack(omitted_terms))


def _compute_separation(log_terms: Floats) -> float:
    """Return the least distance between two segments' medians, on the log-odds between the two.

    The unit is the root mean square deviation on the sides that face each other, so it measures
    the gap. Posterior certainty would not: long answers also divide a continuum with certainty.
    """
    labels: Ints = log_terms.argmax(axis=0)
    distances = []
    for pair in combinations(range(len(log_terms)), 2):
        log_odds = log_terms[pair[0]] - log_terms[pair[1]]
        first, second = (log_odds[labels == label] for label in pair)
        if not (len(first) and len(second)):
            return 0.0
        high, low = np.median(first), np.median(second)
        deviations = np.append(high - first[first <= high], second[second >= low] - low)
        distances.append((high - low) / np.sqrt(np.mean(deviations**2) + 1e-2))
    return float(min(distances))


def _thin_orders(likelihood: OrderLikelihood, rng: np.random.Generator) -> OrderLikelihood:
    """Keep a random subset of each long order if lengths vary, since each length costs time.

    A Plackett–Luce order of any subset has the same utilities.
    """
    orders = likelihood.orders
    if len(np.unique(orders.lengths[orders.lengths > _MAX_IRREGULAR_LENGTH])) <= 2:
        return likelihood
    positions = orders.replace_values(rng.random(len(orders.item))).rank_values().value
    return replace(likelihood, orders=orders.filter_entries(positions <= _MAX_IRREGULAR_LENGTH))


def _break_ties(likelihood: OrderLikelihood, rng: np.random.Generator) -> OrderLikelihood:
    """Order tied items at random, except in an order's last group, whose evaluation is free."""
    orders = likelihood.orders
    ranks = orders.value.astype(float)
    for _, entries in orders.group_by_length():
        values = ranks[entries]
        keys = rng.random(values.shape) * (values < values.max(axis=1, keepdims=True))
        ranks[entries] += keys * _TIE_JITTER
    return replace(likelihood, orders=orders.replace_values(ranks))


def _get_subsample_size(likelihood: OrderLikelihood, entry_count: int) -> int:
    """Return the number of respondents who have about `entry_count` entries together."""
    respondents, _ = likelihood.entries
    size = np.count_nonzero(np.bincount(respondents)) * entry_count // len(respondents)
    return max(int(size), _MIN_SUBSAMPLE_SIZE)


def _sample_respondents(
    likelihood: OrderLikelihood, entry_count: int, rng: np.random.Generator
) -> OrderLikelihood:
    respondents = rng.permutation(np.unique(likelihood.entries[0]))
    return likelihood.select_respondents(
        respondents[: _get_subsample_size(likelihood, entry_count)]
    )
