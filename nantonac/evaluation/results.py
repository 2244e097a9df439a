"""An experiment's per-case scores, and their summary table."""

from collections import defaultdict
from dataclasses import asdict, dataclass, field
from typing import Any, NamedTuple

import numpy as np
import pandas as pd

from nantonac.core.arrays import Floats, Ints
from nantonac.core.errors import MethodNotApplicableError, NantonacError
from nantonac.evaluation.metrics import RATING_METRICS, Metrics
from nantonac.evaluation.statistics import PairedTest, run_paired_t_test, summarise_samples
from nantonac.evaluation.top_n import is_catalogue_coverage

type Outcome = dict[str, Metrics | MethodNotApplicableError]  # By method id.

_COLUMNS = ["method", "items", "users", "metric", "mean", "sd", "n", "low", "high"]
_USER_COLUMNS = ["method", "items", "users", "repeat", "respondent", "metric", "value"]
_TEST_COLUMNS = ["against", "difference", "t", "p"]
# Every other metric is in [0, 1].
_METRIC_BOUNDS = frozendict(
    rho=(-1.0, 1.0),
    rho_unseen=(-1.0, 1.0),
    mae=(0.0, np.inf),
    rmse=(0.0, np.inf),
)


class SampleSize(NamedTuple):
    users: int  # The number of users.
    items: int  # The maximum number of items per user.


class CaseUsers(NamedTuple):
    """The index in the data set of the user behind each value of a metric."""

    per_user: Ints
    per_rating: Ints


@dataclass
class ExperimentResults:
    """Per-case values by size, method id and metric, with one array per repeat."""

    values: dict[tuple[SampleSize, str, str], list[Floats]] = field(
        default_factory=lambda: defaultdict(list)
    )
    errors: dict[str, MethodNotApplicableError] = field(default_factory=dict)
    sparsity: dict[SampleSize, list[float]] = field(default_factory=lambda: defaultdict(list))
    case_users: dict[SampleSize, list[CaseUsers]] = field(default_factory=lambda: defaultdict(list))

    def add_outcome(self, size: SampleSize, outcome: Outcome) -> None:
        for method_id, metrics in outcome.items():
            if isinstance(metrics, MethodNotApplicableError):
                self.errors[method_id] = metrics
                continue
            for metric, values in metrics.items():
                self.values[size, method_id, metric].append(values)

    def to_frame(self, against: str | None = None) -> pd.DataFrame:
        """Return a row per size, method and metric, with a paired t-test if `against` is set."""
        rows: list[dict[str, Any]] = []
        for (size, method_id, metric), samples in self.values.items():
            summary = summarise_samples(samples)
            if summary is None or method_id in self.errors:
                continue
            row = {"method": method_id, "metric": metric, **size._asdict()}
            row |= asdict(summary.to_rmse() if metric == "rmse" else summary)
            minimum, maximum = _METRIC_BOUNDS.get(metric, (0.0, 1.0))
            baseline = self.values.get((size, against or "", metric))
            if is_catalogue_coverage(metric):  # A count over all items, not a sample estimate.
                minimum, maximum, baseline = row["mean"], row["mean"], None
            row |= {"low": max(row["low"], minimum), "high": min(row["high"], maximum)}
            if baseline and (test := _compare_methods(metric, samples, baseline)):
                row |= {"against": against, **asdict(test)}
            rows.append(row)
        return pd.DataFrame(rows, columns=_COLUMNS + (_TEST_COLUMNS if against else []))

    def to_user_frame(self, respondents: pd.Index[Any]) -> pd.DataFrame:
        """Return a row per size, method, metric, repeat and scored respondent."""
        frames = []
        for (size, method_id, metric), samples in self.values.items():
            if method_id in self.errors or is_catalogue_coverage(metric):
                continue
            for repeat, (values, cases) in enumerate(
                zip(samples, self.case_users[size], strict=True)
            ):
                users = cases.per_rating if metric in RATING_METRICS else cases.per_user
                means = pd.Series(values.ravel()).groupby(users).mean().dropna()
                columns = {"method": method_id, **size._asdict(), "repeat": repeat + 1}
                frames.append(
                    pd.DataFrame(columns, index=means.index).assign(
                        respondent=respondents.take(means.index.to_numpy()),
                        metric=metric,
                        value=np.sqrt(means) if metric == "rmse" else means,
                    )
                )
        if not frames:
            raise NantonacError(
                "Catalogue coverage has no value per respondent. Add another metric."
            )
        return pd.concat(frames, ignore_index=True)[_USER_COLUMNS]


def _compare_methods(metric: str, first: list[Floats], second: list[Floats]) -> PairedTest | None:
    pair = [first, second]
    if first[0].ndim == 2:  # All-but-one has rounds × cases, and is tested over the rounds.
        power = 0.5 if metric == "rmse" else 1
        pair = [[sample.mean(axis=1) ** power for sample in samples] for samples in pair]
    elif metric == "rmse":
        # a² − b² = (a − b)(a + b), so this turns a difference of squares into one of RMSEs.
        rmse_sum = sum(np.sqrt(np.concatenate(samples).mean()) for samples in pair) or 1
        pair = [[sample / rmse_sum for sample in samples] for samples in pair]
    return run_paired_t_test(*pair)
