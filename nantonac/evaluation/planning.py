"""Defaults and validation that turn `evaluate`'s arguments into the fields of an `Experiment`."""

from collections.abc import Iterable, Sequence
from dataclasses import dataclass
from itertools import product
from typing import Any

import numpy as np

from nantonac.core.dataset import Dataset
from nantonac.core.errors import InvalidParameterError, NantonacError, validate_integer_range
from nantonac.core.messages import Message, Parameter
from nantonac.core.preferences import Preferences
from nantonac.evaluation.all_but_one import drop_orders, get_default_rounds
from nantonac.evaluation.metrics import DEFAULT_METRICS, RANK_METRICS, RATING_METRICS
from nantonac.evaluation.protocols import Sample, get_max_items_per_user
from nantonac.evaluation.results import SampleSize
from nantonac.evaluation.split import MatchedAnswers, Split
from nantonac.evaluation.top_n import TOP_N_MEASURES, get_cutoff, list_top_n_metrics
from nantonac.methods.registry import find_method, get_default_methods
from nantonac.methods.selection import CandidatePool

PROTOCOLS = ("reference", "held-out", "all-but-one", "split")
MAX_REPEATS = 1000
MAX_ROUNDS = 1000
# The most accurate method, Zhang 2007's best method and baseline, and the unpersonalised baseline.
_RATING_METHOD_IDS = ("bayes-mf", "factor-overlap-z", "pearson", "popular")
_IMPLICIT_METHOD_IDS = ("ease", "most-rated")
_SPLIT_METHOD_IDS = ("ease-bayes", *_IMPLICIT_METHOD_IDS, "bayes-mf", "popular")

type Sizes = int | Iterable[int] | None


@dataclass(frozen=True)
class EvaluationData:
    """A protocol, and the answers that it trains and tests on."""

    protocol: str
    test_sample: Sample
    training_sample: Sample | None
    respondents: Sequence[str]  # The ids of the users in `test_sample`.
    split: Split | None
    warnings: list[str]


def prepare_data(
    test: Dataset, training: Dataset | None, protocol: str | None, metrics: Sequence[str]
) -> EvaluationData:
    """Resolve a `protocol` of None to the default for the data sets and `metrics`."""
    if protocol and protocol not in PROTOCOLS:
        raise InvalidParameterError("protocol", protocol, f"one of {', '.join(PROTOCOLS)}")
    matched = MatchedAnswers.from_datasets(training, test) if training else None
    is_split = matched and matched.is_split
    protocol = protocol or ("split" if is_split else get_default_protocol(test, metrics))
    respondents, warnings = test.respondents, list[str]()
    if protocol == "split":
        sample = Sample(test.preferences, None)
        if matched:
            respondents, (sample, warnings) = matched.respondents, matched.build_sample()
        pool = CandidatePool.from_dataset(training or test)
        split = Split(pool, truth_is_ratings=not len(test.preferences.orders.value))
        return EvaluationData(protocol, sample, None, respondents, split, warnings)
    if matched and matched.has_shared_respondents and protocol != "reference":
        warnings.append(
            Message(
                t"{Parameter('train')} and {Parameter('data')} share respondent ids, but the "
                t"{protocol} protocol treats them as different people. If they are the same, "
                t"use {Parameter('protocol', 'split')}."
            )
        )
    if training:
        training, test = align_datasets(training, test, protocol)
    samples = build_samples(test, training, protocol)
    return EvaluationData(protocol, *samples, respondents, None, warnings)


def get_default_protocol(dataset: Dataset, metrics: Sequence[str] = ()) -> str:
    if dataset.reference:
        return "reference"
    if len(dataset.preferences.orders.value):
        return "held-out"
    if dataset.preferences.is_implicit or any(map(get_cutoff, metrics)):
        return "split"
    return "held-out" if {*metrics} & {*RANK_METRICS} else "all-but-one"


def get_default_method_ids(
    dataset: Dataset, protocol: str | None = None, metrics: Sequence[str] = ()
) -> list[str]:
    protocol, preferences = protocol or get_default_protocol(dataset, metrics), dataset.preferences
    if protocol == "all-but-one" or (metrics and {*metrics} <= {*RATING_METRICS}):
        return list(_RATING_METHOD_IDS)
    if protocol == "split" and not len(preferences.orders.value):
        return list(_IMPLICIT_METHOD_IDS if preferences.is_implicit else _SPLIT_METHOD_IDS)
    methods = map(find_method, get_default_methods(preferences))
    return [method.id for method in methods if not method.get_missing_input(preferences)]


def parse_metrics(metrics: str | Iterable[str] | None) -> list[str]:
    names = [metrics] if isinstance(metrics, str) else [] if metrics is None else metrics
    names = list(dict.fromkeys(str(name).strip().lower() for name in names))
    for name in names:
        if name not in DEFAULT_METRICS and not get_cutoff(name):
            choices = ", ".join([*DEFAULT_METRICS, *(f"{prefix}@K" for prefix in TOP_N_MEASURES)])
            raise InvalidParameterError("metrics", name, f"among {choices}, with K such as 10")
    return names


def resolve_metrics(metrics: list[str], protocol: str, test: Dataset) -> Sequence[str]:
    """Return `metrics` if `protocol` can measure them, or the protocol's defaults if empty."""
    has_ranks = protocol == "reference" or (
        protocol != "all-but-one" and len(test.preferences.orders.value) > 0
    )
    for name in metrics:
        if protocol == "all-but-one" and name not in RATING_METRICS:
            raise NantonacError(
                t"all-but-one predicts single ratings, so it cannot measure {name}. "
                t"Use {Parameter('protocol', 'split')}."
            )
        if has_ranks and name in RATING_METRICS:
            raise NantonacError(
                t"The {protocol} protocol tests on the orders in {test.source}, so it cannot "
                t"measure {name}. For ratings, use {Parameter('protocol', 'all-but-one')}."
            )
    if metrics or protocol != "split":
        return metrics or DEFAULT_METRICS
    other_metrics = () if test.preferences.is_implicit else ("rho_unseen", *RATING_METRICS)
    return [*list_top_n_metrics(10), *other_metrics]


def resolve_min_rating(min_rating: float | None, test: Dataset, training: Dataset) -> float:
    """Default to the top quarter of the training scale: a test set may not span its own scale."""
    if min_rating is None:
        use_test_scale = test.preferences.is_implicit or training.preferences.is_implicit
        has_scale = training.preferences.scale and not use_test_scale
        return (training if has_scale else test).preferences.min_relevant_rating
    if not isinstance(min_rating, int | float | np.number) or not np.isfinite(min_rating):
        raise InvalidParameterError("min_rating", min_rating, "a finite number")
    return min_rating


def list_constant_rating_warnings(dataset: Dataset, reports_errors: bool) -> list[str]:
    """A table of interactions has equal ratings by design, which matters only to rating errors."""
    ratings = dataset.preferences.ratings.value
    is_interactions = [question.id for question in dataset.questions] == ["interaction"]
    is_rating_data = not len(dataset.preferences.orders.value) and not is_interactions
    if not len(ratings) or np.ptp(ratings) or not (reports_errors or is_rating_data):
        return []
    return [
        Message(
            t"All ratings in {dataset.source} equal {ratings[0]:g}, so a rating error of 0 says "
            t"nothing about a method. Compare top-N lists, with {Parameter('protocol', 'split')}."
        )
    ]


def align_datasets(training: Dataset, test: Dataset, protocol: str) -> tuple[Dataset, Dataset]:
    """Return both data sets on one catalogue, matching items by name."""
    # Reference orders are never trained on, but the other protocols' hidden answers would be.
    if training.answers_fingerprint == test.answers_fingerprint and protocol != "reference":
        raise NantonacError(
            t"{Parameter('train')} and {Parameter('data')} contain the same answers, so the hidden "
            t"answers would be trained on. Omit {Parameter('train')} to cross-validate."
        )
    if training.items is test.items:
        return training, test
    items, test_index = training.items.merge_items(test.items)
    if len(items) == len(training.items) + len(test.items):
        raise NantonacError(f"{training.source} and {test.source} have no item name in common.")
    training_index = range(len(training.items))
    return training.remap_items(items, training_index), test.remap_items(items, test_index)


def build_samples(
    test: Dataset, training: Dataset | None, protocol: str
) -> tuple[Sample, Sample | None]:
    """Return the test and training samples, with only the answers that `protocol` uses."""
    reference = None
    if protocol == "reference":
        if test.reference is None:
            raise NantonacError(
                t"{test.source} has no reference order. Name an order question with "
                t"{Parameter('reference')}, or use {Parameter('protocol', 'held-out')}."
            )
        reference = test.get_ranks(test.reference)
        if not (training or test).preferences.item_user_counts[reference.item].any():
            raise NantonacError(
                t"The reference order {test.reference.id!r} shares no item with the training data. "
                t"Select other questions with {Parameter('question')} or {Parameter('reference')}."
            )
    test_sample = Sample(_select_answers(test, protocol), reference)
    return test_sample, Sample(_select_answers(training, protocol), None) if training else None


def resolve_rounds(
    protocol: str, rounds: int | None, against: str | None, test_sample: Sample
) -> int | None:
    """Return the validated or default `rounds` for all-but-one, and None for other protocols."""
    if protocol == "all-but-one":
        rounds = get_default_rounds(test_sample.preferences.ratings) if rounds is None else rounds
        validate_integer_range("rounds", rounds, 2 if against else 1, MAX_ROUNDS)
    elif rounds is not None:
        raise NantonacError(
            t"The {protocol} protocol has no rounds, got {Parameter('rounds', rounds)}. "
            t"Use {Parameter('repeats')} or {Parameter('protocol', 'all-but-one')}."
        )
    return rounds


def build_size_grid(
    source: str, test_sample: Sample, training_sample: Sample | None, users: Sizes, items: Sizes
) -> list[SampleSize]:
    """Return every combination of `users` and `items`. None stands for the maximum."""
    training_data = (training_sample or test_sample).preferences
    max_users = training_data.user_count
    max_items = max(map(get_max_items_per_user, (training_data, test_sample.preferences)))
    if max_users < 2 or max_items < 2:
        raise NantonacError(
            f"{source} is too small to compare methods on. That requires 2 respondents and 2 items "
            f"from one respondent, got {max_users} and {max_items}."
        )
    grid = product(_list_sizes("users", users, max_users), _list_sizes("items", items, max_items))
    return [SampleSize(*size) for size in grid]


def _list_sizes(parameter: str, sizes: Sizes, maximum: int) -> list[int]:
    values: list[Any] = [maximum if sizes is None else sizes]
    if isinstance(sizes, Iterable) and not isinstance(sizes, str):
        values = [*sizes]
    for value in values:
        validate_integer_range(parameter, value, 2, maximum)
    return list(dict.fromkeys(values))


def _select_answers(dataset: Dataset, protocol: str) -> Preferences:
    if protocol != "all-but-one":
        return dataset.preferences
    if not len(dataset.preferences.ratings.value):
        raise NantonacError(
            t"all-but-one hides ratings, and {dataset.source} has none. "
            t"Use {Parameter('protocol', 'held-out')}."
        )
    return drop_orders(dataset.preferences)
