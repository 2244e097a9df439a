"""Validate one user's orders and ratings against the training data, and build a query."""

from collections.abc import Iterable, Mapping, Sequence, Sized
from typing import Any

import numpy as np
import pandas as pd

from nantonac.core.catalogue import Catalogue
from nantonac.core.errors import InvalidParameterError, NantonacError
from nantonac.core.preferences import Preferences
from nantonac.core.sparse_rows import SparseRows

# Items by id or name, best first. A nested list, tuple or set holds tied items.
Order = Iterable[Any]
Ratings = Mapping[Any, Any] | Sequence[tuple[Any, Any]] | pd.Series

_TIE_TYPES = (list, tuple, set, frozenset)


def build_query(
    training_data: Preferences, orders: Iterable[Order] = (), ratings: Ratings | None = None
) -> Preferences:
    ranks = SparseRows.from_mappings([_parse_order(training_data.items, order) for order in orders])
    rated = SparseRows.from_mappings(
        [_parse_ratings(training_data, {} if ratings is None else ratings)]
    )
    user_index = np.zeros(ranks.row_count, dtype=np.intp)
    return Preferences(
        training_data.items, rated, ranks.rank_values(), user_index, training_data.scale
    )


def _parse_order(catalogue: Catalogue, order: Order) -> dict[int, float]:
    # A set has no order, and a mapping's values would be ignored.
    if isinstance(order, str | set | frozenset | Mapping) or not isinstance(order, Iterable):
        raise NantonacError(f"An order must be a list of items, best first, got {order!r}.")
    groups = [group if isinstance(group, _TIE_TYPES) else [group] for group in order]
    items = catalogue.find_indices((item for group in groups for item in group), "the order")
    if len(items) < 2:
        raise NantonacError(f"An order needs at least two items, got {len(items)}.")
    ranks = [rank for rank, group in enumerate(groups) for _ in group]
    return dict(zip(items, ranks, strict=True))


def _list_rating_pairs(ratings: Ratings) -> list[tuple[Any, Any]]:
    if isinstance(ratings, Mapping | pd.Series):
        return list(ratings.items())
    pairs: list[Any] = list(ratings) if isinstance(ratings, Iterable) else [ratings]
    for pair in pairs:
        if isinstance(pair, str) or not isinstance(pair, Sized) or len(pair) != 2:
            raise InvalidParameterError("ratings", pair, "a mapping or (item, rating) pairs")
    return pairs


def _parse_ratings(training_data: Preferences, ratings: Ratings) -> dict[int, float]:
    pairs = _list_rating_pairs(ratings)
    items = training_data.items.find_indices((item for item, _ in pairs), "the ratings")
    if pairs and training_data.scale is None:
        raise NantonacError("This data holds no ratings to compare yours with. Give an order.")
    low, high = training_data.scale or (0, 0)
    values = {}
    for item, (_, rating) in zip(items, pairs, strict=True):
        values[item] = float(pd.to_numeric(str(rating).strip(), errors="coerce"))
        if not low <= values[item] <= high:
            raise NantonacError(
                f"The rating {rating} for {training_data.items[item].name!r} is off the scale. "
                f"Give a number from {low:g} to {high:g}."
            )
    return values
