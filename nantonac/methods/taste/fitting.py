"""Fit the taste model by approximate EM: one EP sweep, then one step in every parameter."""

import logging
from collections.abc import Callable, Iterator
from concurrent.futures import ThreadPoolExecutor
from contextlib import contextmanager
from dataclasses import replace
from functools import partial
from typing import Any

import numpy as np
import pandas as pd
from pydantic import Field
from scipy.special import ndtr, ndtri
from threadpoolctl import threadpool_limits

from nantonac.core.arrays import Floats, Ints
from nantonac.core.preferences import Preferences
from nantonac.methods.base import MethodSettings, validate_memory_estimate
from nantonac.methods.linear_algebra import LowRankMatrix, get_diagonal, load_solver
from nantonac.methods.taste.constraints import build_constraints, find_nearest_level
from nantonac.methods.taste.full_rank import FullRankEstimator
from nantonac.methods.taste.low_rank import LowRankEstimator
from nantonac.methods.taste.priors import TASTE_STRENGTH, update_variances
from nantonac.methods.taste.propagation import EPState, Population

MAX_FULL_RANK_ITEMS = 400  # Above this item count, Σ is diagonal plus low rank.
INITIAL_RATING_VARIANCES = 0.3, 0.5  # Of the rating noise and of the users' offsets.
_BYTES_PER_ANSWER = 260
_MIN_POOLED_BALLOTS = 10
_MAX_BALLOT_DILUTION = 4
_THREAD_COUNT, _MIN_THREADED_ANSWERS = 2, 100_000
_LOGGER = logging.getLogger(__name__)

type _Mapper = Callable[..., Iterator[Any]]


class TasteSettings(MethodSettings):
    prior_people: float = Field(
        default=60.0, ge=1, le=1e6, description="Weight of the prior covariance, in respondents."
    )
    noise: float = Field(default=0.1, ge=0.01, le=10, description="Noise variance of an order.")
    iterations: int = Field(default=18, ge=3, le=200, description="Number of EM iterations.")


def fit_population(data: Preferences, levels: Floats, settings: TasteSettings) -> Population:
    answer_count = len(data.orders.value) + len(data.ratings.value)
    validate_memory_estimate("The taste model", _BYTES_PER_ANSWER * answer_count)
    with _create_mapper(answer_count) as map_batches:
        population = _run_em(data, levels, settings, map_batches)
    return _pool_unranked_items(population, data)


def _run_em(
    data: Preferences, levels: Floats, settings: TasteSettings, map_batches: _Mapper
) -> Population:
    is_low_rank = len(data.items) > MAX_FULL_RANK_ITEMS
    batches = build_constraints(data, levels, is_low_rank, is_training=True)
    states = [EPState(batch) for batch in batches]
    items, user_counts = data.items, data.item_user_counts
    # An omitted item says little about Σ, so a ballot counts for less than a complete order.
    dilution = user_counts.sum() / max(len(data.interactions.item), 1)
    prior_strength = settings.prior_people * float(np.clip(dilution, 1, _MAX_BALLOT_DILUTION))
    estimator = (
        LowRankEstimator(items, user_counts)
        if is_low_rank
        else FullRankEstimator(items, user_counts, prior_strength, settings.iterations // 3)
    )
    level_counts = np.zeros((len(items), max(len(levels), 1)), dtype=np.intp)
    np.add.at(level_counts, (data.ratings.item, find_nearest_level(levels, data.ratings.value)), 1)
    population = Population(
        estimator.mean, estimator.covariance, settings.noise, *INITIAL_RATING_VARIANCES, np.zeros(0)
    )

    for iteration in range(settings.iterations):
        _LOGGER.debug("taste model iteration %d of %d", iteration + 1, settings.iterations)
        population = replace(population, thresholds=_fit_thresholds(population, level_counts))
        noise_statistics, sweep_count = np.zeros((2, 2)), 1 if iteration else 2
        run_sweeps = partial(EPState.run_sweeps, population=population, sweep_count=sweep_count)
        for derivatives in map_batches(run_sweeps, states):
            estimator.accumulate_statistics(derivatives)
            noise_statistics += derivatives.noise_statistics
        estimator.update_parameters(iteration)
        population = replace(population, mean=estimator.mean, covariance=estimator.covariance)
        if iteration and level_counts.any():
            population = _update_rating_noise(population, *noise_statistics)
    return replace(population, covariance=estimator.compute_predictive_covariance())


@contextmanager
def _create_mapper(answer_count: int) -> Iterator[_Mapper]:
    """Yield a `map` that uses threads for large data. It keeps the order, so sums are the same."""
    if answer_count < _MIN_THREADED_ANSWERS:
        yield map
        return
    # Idle BLAS threads busy-wait, which would take a core from the executor.
    with threadpool_limits(1), ThreadPoolExecutor(_THREAD_COUNT) as executor:
        executor.submit(load_solver)  # Concurrently with the caller's preprocessing.
        yield partial(executor.map, buffersize=2 * _THREAD_COUNT)


def _pool_unranked_items(population: Population, data: Preferences) -> Population:
    """Give one mean and one covariance row to items that the same number of ballots all omit.

    No answer distinguishes such items, so their fitted differences are mostly sampling noise.
    """
    user_counts, item_count = data.item_user_counts, len(data.items)
    is_unranked = user_counts >= _MIN_POOLED_BALLOTS
    is_unranked[data.interactions.item] = False
    if not is_unranked.any():
        return population
    group = np.where(is_unranked, -user_counts, np.arange(item_count))

    def average_rows(values: Floats) -> Floats:
        means = pd.DataFrame(values).groupby(group).transform("mean")
        return means.to_numpy().reshape(values.shape)

    covariance = population.covariance
    variance = average_rows(get_diagonal(covariance))
    if isinstance(covariance, LowRankMatrix):
        loadings = average_rows(covariance.left)
        covariance = LowRankMatrix(variance - np.vecdot(loadings, loadings), loadings, loadings)
    else:
        covariance = average_rows(average_rows(covariance).T).copy()
        np.fill_diagonal(covariance, variance)
    return replace(population, mean=average_rows(population.mean), covariance=covariance)


def _update_rating_noise(population: Population, scatter: Floats, curvature: Floats) -> Population:
    current = np.array([population.rating_noise, population.offset_variance])
    initial = np.array(INITIAL_RATING_VARIANCES)
    noise, offset = update_variances(current, scatter, curvature, initial, TASTE_STRENGTH)
    return replace(population, rating_noise=noise, offset_variance=offset)


def _fit_thresholds(population: Population, level_counts: Ints) -> Floats:
    """Match the model's rating distribution to the marginal of (items, levels) `level_counts`."""
    if not level_counts.any():
        return np.zeros(0)
    item_weights = level_counts.sum(axis=1) / level_counts.sum()
    empirical_cdf = np.cumsum(level_counts.sum(axis=0))[:-1] / level_counts.sum()
    sd = np.sqrt(
        get_diagonal(population.covariance) + population.rating_noise + population.offset_variance
    )
    radius = np.abs(population.mean).max() + 6 * sd.max()
    grid = np.linspace(-radius, radius, 100)
    model_cdf = (ndtr((grid[:, None] - population.mean) / sd) @ item_weights).clip(1e-15, 1 - 1e-15)
    return np.asarray(np.interp(ndtri(empirical_cdf), ndtri(model_cdf), grid))
