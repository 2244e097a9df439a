"""Simulate a study through the survey's own designs and estimators, to plan its size."""

from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass

import numpy as np
import pandas as pd

from nantonac.analysis import designs
from nantonac.analysis.estimates import Estimate
from nantonac.analysis.plackett_luce import OrderLikelihood
from nantonac.analysis.rating_effects import RatingLikelihood
from nantonac.core.arrays import Floats, Ints
from nantonac.core.errors import InvalidParameterError, validate_integer_range, validate_seed
from nantonac.core.sparse_rows import SparseRows

MAX_RESPONDENTS, MAX_RUNS, MAX_SD = 20_000, 10_000, 10.0

_MIN_DEFAULT_RUNS, _MAX_DEFAULT_RUNS, _DEFAULT_ANSWER_COUNT = 20, 200, 40_000
_REFIT_INTERVAL = 10  # Respondents who start before the earlier ones' answers reach the estimates.
_RATING_RANGE = 4.0  # A scale's categories divide this many standard deviations equally.


@dataclass(frozen=True, eq=False)
class SimulatedSet:
    """A set of items, and the steps that use it."""

    pool: Ints  # Item indexes.
    weights: Floats
    draw_size: int
    design: designs.Design
    round_counts: tuple[int, ...] = (1,)  # One per step.
    scale_size: int = 0  # The number of rating categories, or 0 for orders.


@dataclass(frozen=True)
class PlanSettings:
    respondents: tuple[int, ...] = (50, 100, 200, 400)
    top: int | None = None  # By default 5, or half of the items if that is fewer.
    spread: float = 0.8  # The SD of the items' mean utilities.
    heterogeneity: float = 1.0  # The SD of a respondent's deviations from them.
    runs: int | None = None  # By default, fewer for a larger study.
    seed: int = 0

    def __post_init__(self) -> None:
        if not self.respondents:
            raise InvalidParameterError("respondents", self.respondents, "one or more integers")
        for count in self.respondents:
            validate_integer_range("respondents", count, 2, MAX_RESPONDENTS)
        for name, value in (("spread", self.spread), ("heterogeneity", self.heterogeneity)):
            if not 0 <= value <= MAX_SD:
                raise InvalidParameterError(name, value, f"a number in [0, {MAX_SD:g}]")
        if self.runs is not None:
            validate_integer_range("runs", self.runs, 1, MAX_RUNS)
        validate_seed(self.seed)


def compute_power_table(
    sets: Sequence[SimulatedSet],
    item_count: int,
    settings: PlanSettings,
    progress: Callable[[int, int], None] = lambda completed, total: None,
) -> pd.DataFrame:
    """Return a row of means over runs per number of respondents, with the assumptions as notes."""
    top = min(5, item_count // 2) if settings.top is None else settings.top
    validate_integer_range("top", top, 1, item_count - 1)
    sizes = sorted(set(settings.respondents))
    answer_count = sizes[-1] * sum(sum(item_set.round_counts) for item_set in sets)
    # With many items, the fits take longer than the draws.
    affordable_runs = _DEFAULT_ANSWER_COUNT // max(answer_count, item_count**2 // 25)
    runs = settings.runs or min(max(affordable_runs, _MIN_DEFAULT_RUNS), _MAX_DEFAULT_RUNS)
    rows = []
    for run in range(runs):
        rng = np.random.default_rng([settings.seed, run])
        means = settings.spread * (true_scores := rng.standard_normal(item_count))
        utilities = rng.normal(means, settings.heterogeneity, (sizes[-1], item_count))
        for size, estimate in zip(sizes, simulate_study(sets, utilities, sizes, rng), strict=True):
            rows.append({"respondents": size} | _score_estimate(estimate, true_scores, top))
        progress(run + 1, runs)
    table = pd.DataFrame(rows).groupby("respondents", as_index=False).mean()
    table.attrs = {
        "top": top,
        "notes": _describe_assumptions(sets, item_count, settings, top, runs),
    }
    return table


def simulate_study(
    sets: Sequence[SimulatedSet], utilities: Floats, sizes: Sequence[int], rng: np.random.Generator
) -> Iterator[Estimate]:
    """Yield the estimate after each of `sizes` respondents, who have a row of `utilities` each."""
    item_count = utilities.shape[1]
    answers = [_simulate_answers(item_set, utilities, rng) for item_set in sets]
    respondents, items, values = (
        np.concatenate([array.ravel() for array in arrays]) for arrays in zip(*answers, strict=True)
    )
    lengths = np.concatenate([np.full(len(rows), rows.shape[1]) for rows, _, _ in answers])
    orders = SparseRows(len(lengths), np.repeat(np.arange(len(lengths)), lengths), items, values)
    likelihood: OrderLikelihood | RatingLikelihood
    if sets[0].scale_size:
        ratings = SparseRows.from_entries(len(utilities), respondents, items, -values)
        likelihood = RatingLikelihood(ratings, item_count)
    else:
        order_respondents = respondents[orders.starts[:-1]]
        likelihood = OrderLikelihood(orders, order_respondents, len(utilities), item_count)
    for size in sizes:
        yield likelihood.select_respondents(np.arange(size)).estimate()


def _simulate_answers(
    item_set: SimulatedSet, utilities: Floats, rng: np.random.Generator
) -> tuple[Ints, Ints, Floats]:
    """Return respondents, items and values, each with a row per answer. Lower values are better."""
    pool, size, round_count = item_set.pool, item_set.draw_size, max(item_set.round_counts)
    rounds = np.concatenate([np.arange(count) for count in item_set.round_counts])
    respondents = np.repeat(np.arange(len(utilities)), len(rounds))
    positions = np.zeros((len(respondents), size), dtype=np.intp)
    values = -rng.gumbel(size=positions.shape)
    category_width = (
        _RATING_RANGE * np.sqrt(utilities.var() + values.var()) / (item_set.scale_size or 1)
    )
    counts, estimates = designs.DisplayCounts.create_empty(len(pool)), None
    for start in range(0, len(utilities), _REFIT_INTERVAL):
        completed_rows = slice(start * len(rounds))
        if item_set.design == "adaptive":
            answers = respondents[completed_rows], positions[completed_rows], values[completed_rows]
            estimates = designs.update_estimates(estimates, *answers, len(pool))
        draws = [
            designs.draw_random_rounds(item_set.weights, size, round_count, rng)
            if item_set.design == "random"
            else designs.draw_counted_rounds(counts, size, round_count, rng, estimates)
            for _ in utilities[start : start + _REFIT_INTERVAL]
        ]
        batch = slice(completed_rows.stop, completed_rows.stop + len(draws) * len(rounds))
        positions[batch] = np.array(draws)[:, rounds].reshape(-1, size)
        values[batch] -= utilities[respondents[batch, None], pool[positions[batch]]]
        if scale_size := item_set.scale_size:
            categories = (values[batch] + np.euler_gamma) / category_width + scale_size / 2
            values[batch] = np.floor(categories).clip(0, scale_size - 1)
    return np.repeat(respondents[:, None], size, axis=1), pool[positions], values


def _score_estimate(estimate: Estimate, true_scores: Floats, top: int) -> dict[str, float]:
    is_seen = estimate.respondent_counts > 0
    widths = 2 * estimate.margins
    true_top = np.argsort(-true_scores)[:top]
    estimated_top = np.argsort(-np.where(is_seen, estimate.utilities, -np.inf))[:top]
    top_recall = np.isin(true_top, estimated_top).mean()
    return {
        "interval_width": float(np.median(widths[is_seen])),
        "top_interval_width": float(np.median(widths[estimated_top[is_seen[estimated_top]]])),
        "top_share_found": float(top_recall),
        "chance_all_top_found": float(top_recall == 1),
        "chance_best_found": float(true_top[0] == estimated_top[0]),
    }


def _describe_assumptions(
    sets: Sequence[SimulatedSet], item_count: int, settings: PlanSettings, top: int, runs: int
) -> list[str]:
    tasks = "; ".join(
        f"{'rates' if item_set.scale_size else 'sorts'} "
        f"{item_set.draw_size} of {len(item_set.pool)} items"
        + (f" {sum(item_set.round_counts)} times" if sum(item_set.round_counts) > 1 else "")
        + (f", by the {item_set.design} design" if item_set.draw_size < len(item_set.pool) else "")
        for item_set in sets
    )
    unit = "rating points" if sets[0].scale_size else "log-odds"
    return [
        f"Simulated: the mean of {runs} runs, so a chance is within about {runs**-0.5:.2f}. "
        f"Each respondent {tasks}.",
        f"Assumed: the {item_count} items' mean utilities are normal with SD {settings.spread:g} "
        f"(the spread between items), and each respondent deviates from them independently with SD "
        f"{settings.heterogeneity:g} (between respondents). Answers add Gumbel noise, as in the "
        "Plackett–Luce model. Everyone finishes and answers with care, so recruit more.",
        f"The top items are the best {top}. A width is that of the median item's 95% interval, in "
        f"{unit}: among all items, or among those that the results place at the top.",
    ]
