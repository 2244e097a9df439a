"""The experiments of Kamishima 2003, §4.

The paper's 1,025 respondents are not identified among the 5,000 that were published, so every
result is the mean over `SAMPLE_COUNT` seeded samples.
"""

from collections import defaultdict
from collections.abc import Iterable
from dataclasses import asdict
from itertools import product

import numpy as np
import pandas as pd

from nantonac.analysis.contradictions import flag_contradictions
from nantonac.core.arrays import Floats
from nantonac.core.dataset import Dataset
from nantonac.core.errors import NantonacError
from nantonac.core.preferences import Preferences
from nantonac.datasets.published import PAPER_ITEMS, PAPER_USERS, read_published_table
from nantonac.evaluation.experiment import Experiment, StepProgressCallback
from nantonac.evaluation.protocols import Sample
from nantonac.evaluation.results import ExperimentResults, SampleSize
from nantonac.evaluation.statistics import run_paired_t_test, summarise_samples
from nantonac.methods.base import Method
from nantonac.methods.registry import configure_methods
from nantonac.papers import verdicts

ID = "kamishima2003"
SAMPLE_COUNT = 5
CLUSTER_COUNTS = range(2, 11)

USER_COUNTS, ITEM_COUNTS = (PAPER_USERS, 500, 300), (PAPER_ITEMS, 7, 5, 3, 2)
FULL_SIZE = SampleSize(PAPER_USERS, PAPER_ITEMS)
_ALL_SIZES = [SampleSize(*counts) for counts in product(USER_COUNTS, ITEM_COUNTS)]
# Figures 2 and 3 reduce one count at a time. Only default voting is tested with both reduced.
SIZES = [size for size in _ALL_SIZES if size.users == PAPER_USERS or size.items == PAPER_ITEMS]
DEFAULT_VOTING_SIZES = [size for size in _ALL_SIZES if size not in SIZES]

DEFAULT_VOTING_METHODS = ["rcr-dv", "rcr-dv-neutral"]
CLUSTERED_METHODS = ["cls", "hcr"]
UNCLUSTERED_METHODS = ["scr", "scr-minmax", "rcr", *DEFAULT_VOTING_METHODS, "popular"]
COMPARISONS = [
    *product(["rcr", "cls", "hcr", "scr-minmax"], ["scr"]),
    *product(["hcr"], ["rcr", "cls"]),
    *product([*DEFAULT_VOTING_METHODS, "scr-minmax"], ["rcr"]),
]
_MAIN_RUN_PERCENT = 95  # Of the progress bar. The run at `DEFAULT_VOTING_SIZES` has the rest.


def run_experiments(
    dataset: Dataset,
    seed: int,
    progress: StepProgressCallback | None,
    workers: int,
    cluster: str | None = None,
) -> dict[str, pd.DataFrame]:
    population = _validate_dataset(dataset)

    def run_methods(
        methods: list[Method], sizes: list[SampleSize], start_percent: int, end_percent: int
    ) -> ExperimentResults:
        def report_progress(done: int, total: int) -> None:
            if progress:
                progress(start_percent + (end_percent - start_percent) * done // total, 100)

        experiment = Experiment(population, None, methods, sizes, SAMPLE_COUNT, seed, is_slow=True)
        results = experiment.run(report_progress, workers, cluster)
        for error in results.errors.values():
            raise error
        return results

    # CLS and HCR are adjacent at each k, so that they share its cached clustering.
    methods = configure_methods(UNCLUSTERED_METHODS) + [
        method.replace_setting("k", k).replace_id(_format_method_id(method.id, k))
        for k in CLUSTER_COUNTS
        for method in configure_methods(CLUSTERED_METHODS)
    ]
    results, clusters = select_best_k(run_methods(methods, SIZES, 0, _MAIN_RUN_PERCENT))
    methods = configure_methods(["rcr", *DEFAULT_VOTING_METHODS])
    results.values |= run_methods(methods, DEFAULT_VOTING_SIZES, _MAIN_RUN_PERCENT, 100).values
    return {
        "accuracy": _join_published_accuracy(results.to_frame()),
        "t-values": _join_published_t_values(_compute_t_values(results)),
        "clusters": clusters,
        "facts": _join_published_statistics(_compute_data_statistics(population, seed)),
    }


def select_best_k(results: ExperimentResults) -> tuple[ExperimentResults, pd.DataFrame]:
    """Select each sample's k by its test ρ, as the paper does (§4.3), and tabulate every k."""
    selected = ExperimentResults()
    for (size, method, metric), samples in results.values.items():
        if method in UNCLUSTERED_METHODS:
            selected.values[size, method, metric] = samples
    rows = []
    for size, method in product(SIZES, CLUSTERED_METHODS):
        ids = [_format_method_id(method, k) for k in CLUSTER_COUNTS]
        means = np.nanmean([results.values[size, method_id, "rho"] for method_id in ids], axis=2)
        best_indices = means.argmax(axis=0)
        for metric in ("rho", "rho_unseen"):
            selected.values[size, method, metric] = [
                results.values[size, ids[best_index], metric][sample]
                for sample, best_index in enumerate(best_indices)
            ]
        rows += [
            (method, *size, k, means[index].mean(), (best_indices == index).sum())
            for index, k in enumerate(CLUSTER_COUNTS)
        ]
    columns = ["method", "users", "items", "k", "mean", "times_best"]
    return selected, pd.DataFrame(rows, columns=columns)


def count_shared_items(preferences: Preferences) -> Floats:
    """Return, per user, the mean number of items shared with another user's order (Table 4)."""
    orders = preferences.merged_orders
    other_user_counts = np.bincount(orders.item)[orders.item] - 1.0
    return orders.sum_by_row(other_user_counts) / (preferences.user_count - 1)


def _validate_dataset(dataset: Dataset) -> Sample:
    """Return all of `dataset` as a sample, or raise an error that lists what it lacks."""
    preferences = dataset.preferences
    full_order_count = int((preferences.merged_orders.lengths >= PAPER_ITEMS).sum())
    full_orders = f"{PAPER_USERS:,} respondents who ordered {PAPER_ITEMS} items"
    requirements = {
        "a reference order": dataset.reference is not None,
        "ratings": len(preferences.ratings.value) > 0,
        full_orders: full_order_count >= PAPER_USERS,
    }
    if dataset.reference is None or not all(requirements.values()):
        missing = " and ".join(name for name, is_met in requirements.items() if not is_met)
        raise NantonacError(
            f"{ID} requires {missing}, which {dataset.source} lacks. Use the SUSHI data "
            "(`nantonac data fetch sushi`), or `nantonac evaluate` for other data."
        )
    return Sample(preferences, dataset.get_ranks(dataset.reference))


def _format_method_id(method: str, k: int) -> str:
    return f"{method} k={k}"


def _compute_t_values(results: ExperimentResults) -> pd.DataFrame:
    rows = []
    for pair, size in product(COMPARISONS, _ALL_SIZES):
        first, second = (results.values.get((size, method, "rho")) for method in pair)
        if first and second and (test := run_paired_t_test(first, second)):
            rows.append((*pair, *size, test.difference, test.t))
    return pd.DataFrame(rows, columns=["method", "against", "users", "items", "difference", "t"])


def _compute_data_statistics(population: Sample, seed: int) -> pd.DataFrame:
    """Describe the experiment's samples. Column `at` is an order length or a rating."""
    values: dict[tuple[str, float], list[Floats]] = defaultdict(list)
    scale = np.unique(population.preferences.ratings.value)
    for repeat, item_count in product(range(SAMPLE_COUNT), ITEM_COUNTS):
        sample = population.draw(PAPER_USERS, item_count, [seed, repeat])
        preferences = sample.preferences
        orders, ratings = preferences.merged_orders, preferences.ratings
        shared_counts = count_shared_items(preferences)
        # Each user appears on both sides of a pair, which doubles their influence on the mean.
        values["shared_items", item_count].append(2 * shared_counts - shared_counts.mean())
        if item_count == PAPER_ITEMS and sample.reference:
            values["contradicting", item_count].append(flag_contradictions(preferences))
            in_reference = ~np.isnan(sample.reference.lookup_values(orders))
            values["shared_with_reference", item_count].append(orders.sum_by_row(in_reference))
            for rating in scale:
                share = ratings.sum_by_row(ratings.value == rating) / ratings.lengths.mean()
                values["rating_share", rating].append(share)
    rows = [
        {"fact": name, "at": float(at), **asdict(summary)}
        for (name, at), samples in values.items()
        if (summary := summarise_samples(samples))
    ]
    return pd.DataFrame(rows).sort_values(["fact", "at"], ignore_index=True)


def _join_published_accuracy(accuracy: pd.DataFrame) -> pd.DataFrame:
    minmax_rho = read_published_table(ID, "facts").query("fact == 'minmax_rho'")["value"].item()
    minmax_row = pd.DataFrame({"method": ["scr-minmax"], "mean": [minmax_rho]})
    published = pd.concat([read_published_table(ID, "table1"), minmax_row])
    published = published.rename(columns={"mean": "published", "sd": "published_sd"})
    table = accuracy.merge(published.assign(metric="rho", **FULL_SIZE._asdict()), how="left")
    standard_error = table["sd"] / np.sqrt(table["n"])
    return table.assign(
        verdict=_compare_columns(table["mean"], table["published"], standard_error),
        verdict_sd=_compare_columns(table["sd"], table["published_sd"], standard_error / 2**0.5),
    )


def _join_published_t_values(t_values: pd.DataFrame) -> pd.DataFrame:
    """A `claim` is a finding that the paper states without a t-value."""
    published = read_published_table(ID, "t-values").rename(columns={"t": "published"})
    table = t_values.merge(published, how="left").fillna({"claim": ""})
    verdict = [
        verdicts.compare_with_finding(t, claim)
        if claim
        else verdicts.compare_t_values(t, published_t, SAMPLE_COUNT)
        for t, published_t, claim in table[["t", "published", "claim"]].itertuples(index=False)
    ]
    return table.rename(columns={"claim": "published_claim"}).assign(verdict=verdict)


def _join_published_statistics(statistics: pd.DataFrame) -> pd.DataFrame:
    published = read_published_table(ID, "facts").rename(columns={"value": "published"})
    table = statistics.merge(published.astype({"at": float}), how="left")
    standard_error = table["sd"] / np.sqrt(table["n"])
    return table.assign(verdict=_compare_columns(table["mean"], table["published"], standard_error))


def _compare_columns(*columns: Iterable[float]) -> list[str]:
    return [
        verdicts.compare_values(value, published, standard_error, SAMPLE_COUNT)
        for value, published, standard_error in zip(*columns, strict=True)
    ]
