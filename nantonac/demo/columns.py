"""The demo's results page: one column of recommendations per method."""

from collections.abc import Sequence
from dataclasses import dataclass

from nantonac.core.dataset import Dataset
from nantonac.core.errors import MethodNotApplicableError
from nantonac.core.messages import apply_display_names
from nantonac.core.preferences import Preferences
from nantonac.core.query import build_query
from nantonac.methods.base import Method
from nantonac.methods.registry import METHODS, configure_methods, get_default_methods
from nantonac.methods.selection import (
    CandidatePool,
    Recommendations,
    select_recommendations,
    validate_disclosure,
    validate_query,
)
from nantonac.runtime.model_cache import FitPendingError, get_model

RECOMMENDATIONS_PER_COLUMN = 5


@dataclass(frozen=True)
class MethodColumn:
    method: Method
    recommendations: Recommendations | None
    error_message: str = ""
    is_pending: bool = False  # Its model is still being fitted.


@dataclass(frozen=True)
class ListOptions:
    """The visitor's settings, which apply to every list of recommendations on the page."""

    include_rare: bool = False
    excluded_items: tuple[int, ...] = ()

    @property
    def min_support(self) -> int | None:
        return 0 if self.include_rare else None


_DEFAULT_OPTIONS = ListOptions()


def select_default_methods(dataset: Dataset, query: Preferences) -> list[str]:
    """Return the default method ids, led by the most accurate one for the answers in `query`."""
    training_data = dataset.preferences
    method_ids = get_default_methods(training_data)
    if not len(query.orders.value):
        method_ids = [*get_default_methods(training_data, query), *method_ids]
    elif len(query.ratings.value):
        method_ids = ["taste-both", *(id_ for id_ in method_ids if not id_.startswith("taste-"))]
    return _filter_applicable(dataset, method_ids)


def list_applicable_methods(dataset: Dataset) -> list[str]:
    preferences = dataset.preferences
    return [method.id for method in METHODS.values() if not method.get_missing_input(preferences)]


def list_initial_methods(dataset: Dataset) -> list[str]:
    """Return the ids of the methods for the kind of answer that a visitor is asked for first."""
    return _filter_applicable(dataset, get_default_methods(dataset.preferences))


def list_prefetch_methods(dataset: Dataset) -> list[str]:
    """Return the ids of the methods displayed first, whether a visitor sorts, rates or both."""
    training_data = dataset.preferences
    rating_ids = get_default_methods(training_data, build_query(training_data))
    return _filter_applicable(
        dataset, [*get_default_methods(training_data), *rating_ids, "taste-both"]
    )


def compute_columns(
    dataset: Dataset,
    query: Preferences,
    method_ids: list[str],
    options: ListOptions = _DEFAULT_OPTIONS,
    top: int = RECOMMENDATIONS_PER_COLUMN,
) -> list[MethodColumn]:
    """Return columns with errors last. `dataset.min_group_size` applies despite `include_rare`."""
    columns, pool = [], CandidatePool.from_dataset(dataset)
    for method in configure_methods(method_ids):
        try:
            validate_disclosure(dataset, method)
            validate_query(method, query)  # Before the fit, which can be slow.
            recommendations = select_recommendations(
                pool,
                method,
                get_model(dataset, method, seed=0),
                query,
                top,
                options.min_support,
                dataset.min_group_size,
                options.excluded_items,
            )
            columns.append(MethodColumn(method, recommendations))
        except FitPendingError:
            columns.append(MethodColumn(method, None, is_pending=True))
        except MethodNotApplicableError as error:
            columns.append(MethodColumn(method, None, apply_display_names(error.message)))
    return sorted(columns, key=lambda column: not (column.recommendations or column.is_pending))


def _filter_applicable(dataset: Dataset, method_ids: Sequence[str]) -> list[str]:
    methods = configure_methods(method_ids)
    methods = [method for method in methods if dataset.allows_clusters or not method.uses_clusters]
    return [method.id for method in methods if not method.get_missing_input(dataset.preferences)]
