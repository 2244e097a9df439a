"""The Experiments page's two curves: accuracy by item count and by user count."""

from dataclasses import dataclass
from functools import partial
from itertools import chain, product
from typing import Literal
lazy import sys

import pandas as pd

from nantonac.api.evaluation import evaluate
from nantonac.api.loading import load
from nantonac.core.dataset import Dataset
from nantonac.core.errors import NantonacError
from nantonac.datasets.published import PAPER_USERS
from nantonac.datasets.sushi.catalogue import get_sushi_catalogue
from nantonac.evaluation.experiment import StepProgressCallback
from nantonac.evaluation.planning import get_default_method_ids
from nantonac.evaluation.protocols import get_max_items_per_user
from nantonac.evaluation.top_n import list_top_n_metrics
from nantonac.methods.registry import METHODS
from nantonac.methods.selection import has_self_selected_ratings

_ITEM_SIZES = (2, 3, 5, 7, 10, 20, 50, 100)
_USER_SIZES = (10, 30, 100, 300, 500, 1025, 2500, 5000)
_CATALOGUE_CUTOFF, _SURVEY_CUTOFF = 10, 3  # A survey has about ten test items per respondent.

SETTING_RANGES = frozendict(k=range(1, 11), repeats=range(1, 6), seed=range(10_000))

type CurveAxis = Literal["items", "users"]


@dataclass(frozen=True)
class CurvePlan:
    """One curve varies `item_sizes` at `users`, and the other varies `user_sizes` at `items`."""

    methods: tuple[str, ...]
    item_sizes: tuple[int, ...]
    user_sizes: tuple[int, ...]
    k: int = 2
    repeats: int = 1
    seed: int = 0

    @property
    def users(self) -> int:
        return PAPER_USERS if PAPER_USERS in self.user_sizes else max(self.user_sizes)

    @property
    def items(self) -> int:
        return max(self.item_sizes)

    @property
    def settings(self) -> dict[str, int]:
        return {name: getattr(self, name) for name in SETTING_RANGES}

    def format_title(self, source: str, axis: CurveAxis) -> tuple[str, ...]:
        """Return the lines of a chart's title, with all that is needed to reproduce it."""
        size = f"{self.users:,} people" if axis == "items" else f"{self.items} items each"
        samples = f"{self.repeats} sample{'s' * (self.repeats > 1)}"
        return f"Source: {source}", f"{size}, {samples}, seed {self.seed}, k = {self.k}"

    def select_curve(self, table: pd.DataFrame, axis: CurveAxis) -> pd.DataFrame:
        """Return the rows of `table` that belong to the curve along `axis`."""
        mask = table["users"] == self.users if axis == "items" else table["items"] == self.items
        return table[mask]


SHIPPED_PLAN = CurvePlan(
    methods=(
        *("taste-orders", "taste-ratings", "taste-both", "rcr", "scr", "cls", "hcr"),
        *("popular", "rcr-dv", "rcr-dv-neutral", "scr-minmax"),
    ),
    item_sizes=(2, 3, 5, 7, 10),
    user_sizes=(100, 300, 500, 1025, 2500, 5000),
    repeats=5,
)


def ranks_catalogue(dataset: Dataset) -> bool:
    """Return whether top-N lists rank all items. Where a survey assigned them, only those asked."""
    has_orders = dataset.reference or len(dataset.preferences.orders.value)
    return not has_orders and has_self_selected_ratings(dataset.preferences)


def group_metrics_by_protocol(dataset: Dataset) -> dict[str, list[str]]:
    if dataset.reference:
        return {"reference": ["rho_unseen", "rho", *list_top_n_metrics(_SURVEY_CUTOFF)]}
    if ranks_catalogue(dataset) and dataset.preferences.is_implicit:
        return {"split": list_top_n_metrics(_CATALOGUE_CUTOFF)}
    metrics = ["rho_unseen"] + ["mae", "rmse"] * (not len(dataset.preferences.orders.value))
    if ranks_catalogue(dataset):
        return {"split": list_top_n_metrics(_CATALOGUE_CUTOFF), "held-out": metrics}
    return {"held-out": metrics + list_top_n_metrics(_SURVEY_CUTOFF)}


def list_metric_choices(dataset: Dataset) -> list[str]:
    return [*chain.from_iterable(group_metrics_by_protocol(dataset).values())]


def list_default_methods(dataset: Dataset) -> list[str]:
    method_ids = get_default_method_ids(dataset)
    if ranks_catalogue(dataset) and not dataset.preferences.is_implicit:
        return ["ease-bayes", *method_ids, "most-rated"]
    return method_ids


def list_size_choices(dataset: Dataset) -> tuple[list[int], list[int]]:
    """Return the item counts and the user counts to offer for `dataset`."""

    def filter_sizes(sizes: tuple[int, ...], minimum: int, maximum: int) -> list[int]:
        return sorted(
            {size for size in sizes if minimum <= size < maximum} | {min(maximum, sizes[-1])}
        )

    min_items = 2 if dataset.reference else 4  # The held-out protocol hides half of them.
    max_items, max_users = get_max_items_per_user(dataset.preferences), len(dataset.respondents)
    item_sizes = filter_sizes(_ITEM_SIZES, min_items, max_items)
    return item_sizes, filter_sizes(_USER_SIZES, max_users // 50, max_users)


def run_plan(
    dataset: Dataset,
    plan: CurvePlan,
    progress: StepProgressCallback | None = None,
    workers: int = 1,
) -> pd.DataFrame:
    """Return `evaluate`'s table for both curves, always including `popular`."""
    if not plan.item_sizes or not plan.user_sizes:
        raise NantonacError("Choose at least one item-set size and one database size.")
    sizes = [(plan.users, items) for items in plan.item_sizes]
    sizes += [(users, plan.items) for users in plan.user_sizes if users != plan.users]
    runs = list(product(sizes, group_metrics_by_protocol(dataset).items()))

    def report_progress(run_index: int, completed_steps: int, step_count: int) -> None:
        if progress:
            progress(run_index * step_count + completed_steps, len(runs) * step_count)

    tables = [
        evaluate(
            dataset,
            protocol=protocol,
            metrics=metrics,
            methods=[*plan.methods, "popular"],
            users=users,
            items=items,
            repeats=plan.repeats,
            seed=plan.seed,
            settings={"cls.k": plan.k, "hcr.k": plan.k},
            progress=partial(report_progress, index),
            workers=workers,
        )
        for index, ((users, items), (protocol, metrics)) in enumerate(runs)
    ]
    combined = pd.concat(tables, ignore_index=True)
    notes = (note for table in tables for note in table.attrs["notes"])
    combined.attrs["notes"] = list(dict.fromkeys(notes))
    return combined


def describe_curve(curve: pd.DataFrame, axis: CurveAxis) -> str:
    """Name the best method at the largest and the smallest size. `curve` has one metric."""
    if curve.empty:
        return ""
    unit = "items each" if axis == "items" else "people"
    sentences = []
    for size in dict.fromkeys([curve[axis].max(), curve[axis].min()]):
        rows = curve[curve[axis] == size]
        rows = rows.sort_values("mean", ascending=rows["metric"].iloc[0] in ("mae", "rmse"))
        best, *others = rows.to_dict("records")
        sentence = f"With {size:,} {unit}, “{METHODS[best['method']].name}” scores"
        sentence += f" best, at {best['mean']:.2f}" if others else f" {best['mean']:.2f}"
        if others and best["low"] <= others[0]["mean"] <= best["high"]:
            sentence += f", but “{METHODS[others[0]['method']].name}” is within its margin of error"
        sentences.append(f"{sentence}.")
    return " ".join(sentences)


def is_sushi_survey(dataset: Dataset) -> bool:
    """Return whether `dataset` has the SUSHI design, so the shipped curves are comparable."""
    has_sushi_shape = dataset.items is get_sushi_catalogue() and dataset.reference is not None
    return has_sushi_shape and not dataset.is_from_study


if __name__ == "__main__":
    curves = run_plan(load(sys.argv[1]), SHIPPED_PLAN, workers=2).round(4)
    print("# Written by `python -m nantonac.demo.curves`: seed 0, five samples, k = 2.")
    print("# Source: the SUSHI preference data (Kamishima, KDD 2003).")
    print(curves.to_csv(index=False), end="")
