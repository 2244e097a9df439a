"""How one visitor's recommendations vary with the number of answers and of respondents."""

from collections.abc import Callable, Sequence
from contextlib import suppress
from dataclasses import dataclass, replace

import numpy as np

from nantonac.core.dataset import Dataset
from nantonac.core.errors import MethodNotApplicableError
from nantonac.core.preferences import Preferences
from nantonac.core.sparse_rows import SparseRows
from nantonac.core.translation import _, format_names, ngettext
from nantonac.demo.columns import RECOMMENDATIONS_PER_COLUMN, ListOptions
from nantonac.demo.state import DemoState
from nantonac.methods.base import Method
from nantonac.methods.selection import CandidatePool, Recommendations, rank_candidates
from nantonac.runtime.model_cache import get_model

_ITEM_COUNTS = (2, 3, 5, 7, 10)
_USER_COUNTS = (100, 300, 1000, 3000, 10_000, 30_000, 100_000, 300_000)
_MAX_SUBSET_COUNT = 4
_MAX_SUBSET_SHARE = 0.9
_MIN_SETTLED_COUNT = 3  # Of the final list's items that a step has.
_MIN_SETTLED_SHARE = 0.75  # Of a step's comparable items that are in the final list.


@dataclass(frozen=True)
class Variation:
    """Each method's top items at each of `sizes`. The last size is that of the results' columns.

    A method is omitted if one of its fits or predictions fails, is pending or is cancelled.
    """

    sizes: list[int]
    lists: dict[Method, list[list[int]]]
    answered_items: list[int]  # All of the visitor's. Along the item axis, a step uses a prefix.

    def find_settled_size(self, method: Method) -> int:
        """Return the size from which every list of `method` mostly agrees with the final one.

        An item that the visitor answered later cannot be in the final list, so it is ignored.
        """
        lists, step = self.lists[method], len(self.sizes) - 1
        while step:
            comparable = set(lists[step - 1]) - set(self.answered_items)
            min_count = min(_MIN_SETTLED_COUNT, len(lists[-1]))
            if len(comparable & set(lists[-1])) < max(
                _MIN_SETTLED_SHARE * len(comparable), min_count
            ):
                break
            step -= 1
        return self.sizes[step]

    def describe_settling(self, format_size: Callable[[int], str]) -> str:
        """Return a sentence on the first and the last methods to settle."""
        if not self.lists:
            return _(
                "These picks were not worked out. If you cancelled, press “Try again” at the top."
            )
        personal = [method for method in self.lists if method.input_type != "nothing"]
        sizes = {method.name: self.find_settled_size(method) for method in personal or self.lists}
        first, last = min(sizes.values()), max(sizes.values())
        early, late = ([name for name in sizes if sizes[name] == size] for size in (first, last))
        if first == self.sizes[-1]:
            return _(
                "No method settles early: the picks keep changing up to {size}.",
                size=format_size(first),
            )
        early_clause = ngettext(
            "{names} settles by {size}",
            "{names} settle by {size}",
            len(early),
            names=format_names(early),
            size=format_size(first),
        )
        if first == last:
            return _("{clause}.", clause=early_clause)
        late_clause = ngettext(
            "{names} keeps changing up to {size}",
            "{names} keep changing up to {size}",
            len(late),
            names=format_names(late),
            size=format_size(last),
        )
        return _("{early}, while {late}.", early=early_clause, late=late_clause)


def list_user_counts(dataset: Dataset) -> list[int]:
    """Return the sizes along the user axis, which end with the whole of `dataset`."""
    total = len(dataset.respondents)
    # Like a cluster, a subset splits a study's cohorts: see `core.privacy`.
    counts = [count for count in _USER_COUNTS if count <= _MAX_SUBSET_SHARE * total]
    if not counts or not dataset.allows_clusters:
        return [total]
    indices = np.linspace(0, len(counts) - 1, min(len(counts), _MAX_SUBSET_COUNT)).round()
    return [*(counts[int(index)] for index in indices), total]


def compute_item_variation(
    dataset: Dataset, state: DemoState, columns: list[Recommendations], options: ListOptions
) -> Variation:
    """Vary the query: step n has the visitor's answers on the first n items that were offered."""
    extra_ids = [item_id for order in state.extra_orders for item_id in order]
    answered_ids = dict.fromkeys([*state.order, *state.ratings, *extra_ids])
    offered_ids = [item_id for item_id in state.offered["plate"] if item_id in answered_ids]
    item_ids = list(dict.fromkeys([*offered_ids, *answered_ids]))
    sizes = [size for size in _ITEM_COUNTS if size < len(item_ids)]
    queries = [state.select_answers(item_ids[:size]).build_query(dataset) for size in sizes]
    lists, steps = {}, _Steps(dataset, queries, options)
    for column in columns:
        with suppress(MethodNotApplicableError):
            lists[column.method] = [*steps.list_top_items(column.method), column.items.tolist()]
    return Variation([*sizes, len(item_ids)], lists, list(map(dataset.items.find_index, item_ids)))


def compute_user_variation(
    dataset: Dataset, query: Preferences, columns: list[Recommendations], options: ListOptions
) -> Variation:
    """Vary the training data: step n has the first n respondents. The fits are cached for all."""
    sizes = list_user_counts(dataset)
    lists, steps = {}, _Steps(dataset, [query], options)
    for column in columns:
        top_lists = []
        for size in sizes[:-1]:  # Also after a failure, so that every pending fit is requested.
            with suppress(MethodNotApplicableError):
                top_lists += steps.list_top_items(column.method, size)
        if len(top_lists) == len(sizes) - 1:
            lists[column.method] = [*top_lists, column.items.tolist()]
    return Variation(sizes, lists, query.answered.item.tolist())


class _Steps:
    """The queries of a chart's steps, and what the methods' predictions for them share."""

    def __init__(self, dataset: Dataset, queries: list[Preferences], options: ListOptions) -> None:
        self._dataset, self._queries, self._options = dataset, queries, options
        self._pool = CandidatePool.from_dataset(dataset)
        self._candidates = [
            self._pool.select_unanswered(query, options.excluded_items) for query in queries
        ]
        self._batches: dict[tuple[int, ...], Preferences] = {}

    def list_top_items(self, method: Method, user_count: int | None = None) -> list[list[int]]:
        """Return a list per query, from one prediction. It is empty if no item has the support."""
        dataset, queries = self._dataset, self._queries
        pool = replace(self._pool, respondent_count=user_count or self._pool.respondent_count)
        lists: list[list[int]] = [[] for _query in queries]
        indices = tuple(i for i, query in enumerate(queries) if not method.get_missing_input(query))
        if not indices:
            return lists
        if indices not in self._batches:
            self._batches[indices] = _stack_queries([queries[index] for index in indices])
        model = get_model(dataset, method, seed=0, user_count=user_count)
        prediction = model.predict(self._batches[indices], np.arange(len(dataset.items)))
        rows = zip(indices, prediction.score, prediction.support, strict=True)
        for index, score, support in rows:
            items = self._candidates[index]
            with suppress(MethodNotApplicableError):
                lists[index] = rank_candidates(
                    Recommendations(method, items, score[items], support[items]),
                    pool,
                    queries[index],
                    RECOMMENDATIONS_PER_COLUMN,
                    self._options.min_support,
                    dataset.min_group_size,
                ).items.tolist()
        return lists


def _stack_queries(queries: Sequence[Preferences]) -> Preferences:
    def stack_rows(parts: list[SparseRows]) -> SparseRows:
        lengths = np.concatenate([part.lengths for part in parts])
        return SparseRows(
            len(lengths),
            np.repeat(np.arange(len(lengths)), lengths),
            np.concatenate([part.item for part in parts]),
            np.concatenate([part.value for part in parts]),
        )

    order_counts = [query.orders.row_count for query in queries]
    return replace(
        queries[0],
        ratings=stack_rows([query.ratings for query in queries]),
        orders=stack_rows([query.orders for query in queries]),
        order_user_index=np.repeat(np.arange(len(queries)), order_counts),
    )
