"""`evaluate` and `plot_accuracy`: compare the accuracy of methods on a data set."""

from collections.abc import Iterable, Mapping

import joblib
import numpy as np
import pandas as pd
lazy import altair as alt

from nantonac.api.loading import Source, load
from nantonac.core.catalogue import convert_ids
from nantonac.core.display import attach_notes
from nantonac.core.errors import (
    DataWarning,
    InvalidParameterError,
    MethodNotApplicableError,
    NantonacError,
    SkippedMethodWarning,
    emit_warning,
    validate_integer_range,
    validate_seed,
)
from nantonac.core.messages import Message, Parameter, join_messages
from nantonac.datasets.labels import get_evidence_warning, get_source_label
from nantonac.evaluation import planning
from nantonac.evaluation.experiment import Experiment, StepProgressCallback
from nantonac.evaluation.grids import expand_grids
from nantonac.evaluation.results import SampleSize
from nantonac.evaluation.top_n import get_cutoff
from nantonac.methods.registry import MethodLike, list_requested_methods
lazy from nantonac.charts.accuracy import build_results_chart


def evaluate(
    data: Source = None,
    *,
    train: Source = None,
    protocol: str | None = None,
    methods: MethodLike | Iterable[MethodLike] | None = None,
    metrics: str | Iterable[str] | None = None,
    min_rating: float | None = None,
    items: int | Iterable[int] | None = None,
    users: int | Iterable[int] | None = None,
    repeats: int = 1,
    rounds: int | None = None,
    seed: int = 0,
    settings: Mapping[str, object] | None = None,
    against: MethodLike | None = None,
    per_user: bool = False,
    progress: StepProgressCallback | None = None,
    workers: int | None = None,
    cluster: str | None = None,
) -> pd.DataFrame:
    """Measure each method's accuracy at every combination of `items` and `users`.

    Args:
        data: The test data: any source that `nantonac.load` accepts.
        train: Separate training data. By default, `data` is cross-validated.
        protocol: "reference", "held-out", "all-but-one" or "split". The default is "split" if
            `train` has other answers of the same respondents, "reference" if `data` has a reference
            order, and "held-out" if it has other orders. For ratings it is "all-but-one", or
            "split" with a top-N metric. Without `train`, "split" is a random 80/20 split.
        methods: Method ids, `Method` subclasses or instances, or "all". The default depends on the
            data and the protocol.
        metrics: "rho", "rho_unseen", "mae", "rmse", "coverage", or the top-N metrics "ndcg@K",
            "precision@K", "recall@K" and "coverage@K". The default depends on the protocol.
        min_rating: The lowest rating that top-N metrics count as relevant. The default is the top
            quarter of the scale: 4 on a scale of 1 to 5.
        items: The maximum numbers of items per respondent. The default is all.
        users: The numbers of respondents per sample. The default is all.
        repeats: The number of random samples to average.
        rounds: For "all-but-one", the number of rounds in which ratings are hidden.
        seed: The random seed.
        settings: Settings by "method.name", such as {"cls.k": 3}. A list of values is a grid, with
            a row for each combination, labelled like "cls[k=3]".
        against: A baseline method, or a grid's label, for paired t-tests.
        per_user: Return each respondent's values instead of their summary.
        progress: Called with the completed and total step counts. It may raise to cancel.
        workers: The number of CPU cores to use. The default is all.
        cluster: The address of a Dask scheduler to run on instead.

    Returns:
        A frame with the columns method, items, users, metric, mean, sd, n, low, high and source.
        "all-but-one" adds sparsity, and `against` adds against, difference, t and p.
        With `per_user`: method, items, users, repeat, respondent, metric, value and source.
        `frame.attrs["notes"]` lists caveats and the methods that were not applicable. A skipped
        method also issues a `SkippedMethodWarning`, and misleading data a `DataWarning`.

    Raises:
        NantonacError: An argument is invalid, the data is too small for the protocol, or no method
            is applicable.

    Example:
        >>> table = nantonac.evaluate("simulated", methods="popular", users=50, items=5)
        >>> table["metric"].tolist()
        ['rho', 'rho_unseen']
    """
    dataset = load(data)
    training_dataset = None if train is None else load(train)
    fitted_dataset, metric_names = training_dataset or dataset, planning.parse_metrics(metrics)
    prepared = planning.prepare_data(dataset, training_dataset, protocol, metric_names)
    protocol, samples = prepared.protocol, (prepared.test_sample, prepared.training_sample)
    requested = list_requested_methods(() if methods is None else methods) or [
        *planning.get_default_method_ids(fitted_dataset, protocol, metric_names)
    ]
    configured_methods, baseline_id = expand_grids(requested, settings or {}, against)
    workers = joblib.cpu_count() if workers is None else workers
    validate_integer_range("repeats", repeats, 1, planning.MAX_REPEATS)
    validate_seed(seed)
    validate_integer_range("workers", workers, 1, 1024)
    experiment = Experiment(
        *samples,
        configured_methods,
        planning.build_size_grid(fitted_dataset.source, *samples, users, items),
        repeats,
        seed,
        planning.resolve_rounds(protocol, rounds, baseline_id, prepared.test_sample),
        prepared.split,
        planning.resolve_metrics(metric_names, protocol, dataset),
        planning.resolve_min_rating(min_rating, dataset, fitted_dataset),
    )
    results = experiment.run(progress, workers, cluster)
    skipped = [error.message for error in results.errors.values()]
    if len(skipped) == len(experiment.methods):
        raise MethodNotApplicableError(join_messages(skipped))
    table = results.to_frame(baseline_id)
    reported = set(table["metric"])
    warnings = prepared.warnings + planning.list_constant_rating_warnings(
        fitted_dataset, reports_errors=bool(reported & {"mae", "rmse"})
    )
    unscored = [name for name in experiment.metrics if name not in reported]
    if unscored_top_n := ", ".join(filter(get_cutoff, unscored)):
        warnings.append(
            Message(
                t"{unscored_top_n} could not be measured: fewer than two respondents have a "
                t"relevant test item. That is an item in the upper half of an order, or a rating "
                t"of at least {Parameter('min_rating', experiment.min_rating)}."
            )
        )
    if table.empty:
        raise NantonacError(warnings[-1] if unscored_top_n else _describe_empty_table(experiment))

    if per_user:
        table = results.to_user_frame(convert_ids(prepared.respondents, dataset.respondent_dtype))
    trained_on = f", trained on {get_source_label(training_dataset)}" if training_dataset else ""
    table.insert(min(9, table.shape[1]), "source", get_source_label(dataset) + trained_on)
    if experiment.rounds and not per_user:
        sizes = map(SampleSize, table["users"], table["items"], strict=True)
        table.insert(10, "sparsity", [np.mean(results.sparsity[size]) for size in sizes])
    for message in warnings:
        emit_warning(message, DataWarning)
    for message in skipped:
        emit_warning(message, SkippedMethodWarning)
    caveat = get_evidence_warning(fitted_dataset) or get_evidence_warning(dataset)
    return attach_notes(table, filter(None, (caveat, *warnings, *skipped)))


def plot_accuracy(
    table: pd.DataFrame, metrics: str | Iterable[str] | None = None
) -> alt.VConcatChart:
    """Chart a table of results, with each method's mean and 95% interval.

    Args:
        table: A result of `evaluate` without `per_user`, or some of its rows.
        metrics: The metrics to plot. The default is all in `table`.

    Returns:
        An Altair chart with a panel per metric, which a notebook displays and `.save` writes. The
        panels are curves if `table` has several values of items or users.

    Raises:
        NantonacError: `table` is not such a result, or lacks one of `metrics`.

    Example:
        >>> table = nantonac.evaluate("simulated", methods="popular", users=50, items=[5, 10])
        >>> chart = nantonac.plot_accuracy(table, "rho_unseen")
    """
    columns = ["method", "items", "users", "metric", "mean", "low", "high", "source"]
    if not isinstance(table, pd.DataFrame) or table.empty or not {*columns} <= {*table}:
        raise NantonacError(
            f"table must be a summary from evaluate, with the columns {', '.join(columns)}."
        )
    available = table["metric"].unique().tolist()
    selected = planning.parse_metrics(metrics) or available
    if missing := [name for name in selected if name not in available]:
        raise InvalidParameterError("metrics", missing[0], f"among {', '.join(available)}")
    return build_results_chart(table.loc[table["metric"].isin(selected), columns])


def _describe_empty_table(experiment: Experiment) -> str:
    if experiment.rounds:
        return Message(t"Scoring requires 2 hidden ratings, got 1. Use more {Parameter('rounds')}.")
    return (
        "Fewer than two respondents could be scored. Each needs two test items that are not "
        "tied; for held-out, that requires at least three items per respondent."
    )
