"""`fit`, `recommend` and `Recommender`: recommendations for a user outside the data set."""

from collections.abc import Iterable, Mapping
from dataclasses import dataclass

import numpy as np
import pandas as pd

from nantonac.api import batch
from nantonac.api.loading import Source, load
from nantonac.api.metadata import DatasetMetadata
from nantonac.core.catalogue import convert_ids
from nantonac.core.dataset import Dataset
from nantonac.core.display import attach_notes, render_summary_html
from nantonac.core.errors import (
    MethodNotApplicableError,
    SkippedMethodWarning,
    emit_warning,
    validate_seed,
)
from nantonac.core.messages import join_messages
from nantonac.core.preferences import Preferences
from nantonac.core.query import Order, Ratings, build_query
from nantonac.methods.base import Method, Model, is_built_in
from nantonac.methods.clustering.models import ClusterOrderModel
from nantonac.methods.registry import (
    MethodLike,
    configure_methods,
    find_method,
    get_default_methods,
    list_requested_methods,
)
from nantonac.methods.selection import Recommendations, select_recommendations, validate_query
from nantonac.methods.taste.model import TasteModel
from nantonac.runtime.model_cache import get_model


@dataclass(frozen=True, repr=False)
class Recommender:
    """A method fitted to a data set, as `fit` returns it.

    Attributes:
        method: The `Method`, with its `id` and `settings`.
        model: The object that the method's `fit_model` returned.
    """

    _metadata: DatasetMetadata
    method: Method
    model: Model

    def __repr__(self) -> str:
        metadata = self._metadata
        return (
            f"<Recommender {self.method.id!r} fitted to {metadata.source_label!r}: "
            f"{metadata.pool.respondent_count:,} respondents, {len(metadata.items):,} items>"
        )

    def _repr_html_(self) -> str:
        fields = self.method.settings_class.model_fields.values()
        rows = [
            (name, str(value), field.description or "")
            for (name, value), field in zip(self.method.get_settings().items(), fields, strict=True)
        ]
        table = pd.DataFrame(rows, columns=["setting", "value", "description"])
        notes = [self.method.summary, *self._metadata.notes]
        return render_summary_html(repr(self)[1:-1], table, notes)

    def predict_scores(self, data: Source, pairs: pd.DataFrame) -> pd.DataFrame:
        """Score pairs of a respondent and an item.

        Args:
            data: The respondents' known answers: the training data, or any other source.
            pairs: A frame with the columns respondent (an id in `data`) and item (an id or name).
                Headings that `load` recognises, such as userId and movieId, work too.

        Returns:
            A copy of `pairs` with the columns score, support and flag set. The flag is "", or it
            names a problem such as "unknown item". A pair that cannot be scored has NaN.

        Raises:
            NantonacError: `data` cannot be loaded, or `pairs` lacks a column.

        Example:
            >>> pairs = pd.DataFrame({"respondent": [1, 1], "item": ["tuna", "pizza"]})
            >>> nantonac.fit("simulated", "scr").predict_scores("simulated", pairs)["flag"].tolist()
            ['', 'unknown item']
        """
        return batch.build_score_table(
            self._metadata, self.method, self.model, batch.load_answers(data), pairs
        )

    def recommend_batch(
        self, data: Source, top: int = 10, *, min_support: int | None = None
    ) -> pd.DataFrame:
        """Recommend unanswered items to every respondent of a data set.

        Args:
            data: The respondents' known answers: the training data, or any other source.
            top, min_support: As for `nantonac.recommend`.

        Returns:
            A frame with the columns respondent, position, item, name, score, support and flag.
            Ids have the types that they have in `data`. A respondent without a list has one row,
            with no item and a flag such as "equal ratings".

        Raises:
            NantonacError: An argument is invalid.

        Example:
            >>> lists = nantonac.fit("simulated", "cls").recommend_batch("simulated", top=2)
            >>> lists["position"].head(4).tolist()
            [1, 2, 1, 2]
        """
        return batch.build_list_table(
            self._metadata, self.method, self.model, batch.load_answers(data), top, min_support
        )

    def recommend(
        self,
        order: Order | None = None,
        ratings: Ratings | None = None,
        *,
        orders: Iterable[Order] = (),
        top: int = 10,
        min_support: int | None = None,
    ) -> pd.DataFrame:
        """Recommend items that the user has not answered.

        Args:
            order, ratings, orders, top, min_support: As for `nantonac.recommend`.

        Returns:
            A frame with the columns of `nantonac.recommend`.

        Raises:
            NantonacError: An argument is invalid, or the method cannot use these answers.

        Example:
            >>> recommender = nantonac.fit("simulated", "rcr")
            >>> recommender.recommend(["salmon", "tuna", "egg"], top=3)["position"].tolist()
            [1, 2, 3]
        """
        query = _build_query(self._metadata, order, orders, ratings)
        recommendations = select_recommendations(
            self._metadata.pool, self.method, self.model, query, top, min_support
        )
        return _build_table(self._metadata, [recommendations])

    def explain(
        self,
        item: object,
        order: Order | None = None,
        ratings: Ratings | None = None,
        *,
        orders: Iterable[Order] = (),
    ) -> pd.DataFrame:
        """Split one item's score into additive contributions.

        Args:
            item: The item's id or name.
            order, ratings, orders: As for `nantonac.recommend`.

        Returns:
            A frame with the columns part and amount. The amounts sum to the score.

        Raises:
            NantonacError: An argument is invalid, or the method cannot use these answers.

        Example:
            >>> recommender = nantonac.fit("simulated", "rcr")
            >>> list(recommender.explain("fatty tuna", ["salmon", "tuna", "egg"]))
            ['part', 'amount']
        """
        query = _build_query(self._metadata, order, orders, ratings)
        validate_query(self.method, query)
        contributions = self.model.explain(query, self._metadata.items.find_index(item))
        rows = [(contribution.label, contribution.amount) for contribution in contributions]
        return pd.DataFrame(rows, columns=["part", "amount"])

    def chance(
        self,
        first: object,
        second: object,
        order: Order | None = None,
        ratings: Ratings | None = None,
        *,
        orders: Iterable[Order] = (),
    ) -> float:
        """Estimate the probability that the user prefers one item to another.

        Args:
            first, second: The two items' ids or names.
            order, ratings, orders: As for `nantonac.recommend`.

        Returns:
            The posterior probability that the user ranks `first` above `second`.

        Raises:
            NantonacError: An argument is invalid, or the method is not a taste model.

        Example:
            >>> recommender = nantonac.fit("simulated", "taste-orders")
            >>> recommender.chance("fatty tuna", "egg", ["salmon", "tuna", "egg"]) > 0.5
            True
        """
        if not isinstance(self.model, TasteModel):
            raise MethodNotApplicableError(
                f"chance() requires a taste model, such as taste-orders, got {self.method.id}."
            )
        posterior = self.model.infer_posterior(_build_query(self._metadata, order, orders, ratings))
        pair = np.array(self._metadata.items.find_indices([first, second], "the pair"))
        return float(posterior.compute_preference_probability(pair[0], pair[1]))


def fit(
    data: Source, method: MethodLike, *, settings: Mapping[str, object] | None = None, seed: int = 0
) -> Recommender:
    """Fit one method to a data set.

    Args:
        data: The training data: any source that `nantonac.load` accepts.
        method: An id from `list_methods`, or your own subclass or instance of `Method`.
        settings: The method's settings by name, such as {"k": 3}.
        seed: The random seed.

    Returns:
        A `Recommender`.

    Raises:
        NantonacError: An argument is invalid, or the method cannot be fitted to `data`.

    Example:
        >>> nantonac.fit("simulated", "cls", settings={"k": 3}).method.id
        'cls'
    """
    method = find_method(method)
    qualified_settings = {
        name if "." in name else f"{method.id}.{name}": value
        for name, value in (settings or {}).items()
    }
    validate_seed(seed)
    dataset, (configured_method,) = load(data), configure_methods([method], qualified_settings)
    model = _fit_model(dataset, configured_method, seed)
    if isinstance(model, ClusterOrderModel):
        model = model.drop_labels()
    return Recommender(DatasetMetadata.from_dataset(dataset), configured_method, model)


def recommend(
    data: Source = None,
    order: Order | None = None,
    ratings: Ratings | None = None,
    *,
    orders: Iterable[Order] = (),
    methods: MethodLike | Iterable[MethodLike] | None = None,
    top: int = 10,
    min_support: int | None = None,
    settings: Mapping[str, object] | None = None,
    seed: int = 0,
) -> pd.DataFrame:
    """Recommend items to one user, with each of several methods.

    Args:
        data: The training data: any source that `nantonac.load` accepts.
        order: The user's item ids or names, best first. A nested list is a tie.
        ratings: The user's ratings, by item id or name.
        orders: Further orders from the same user.
        methods: Method ids, your own methods, or "all". The default depends on the answers.
        top: The maximum number of items per method.
        min_support: The minimum number of respondents that a score is based on. 0 disables the
            filter, and the default scales with the data set.
        settings: Settings by "method.name", such as {"cls.k": 3}.
        seed: The random seed.

    Returns:
        A frame with the columns method, position, item, name, score, support and source. A method
        that is not applicable is omitted with a `SkippedMethodWarning`, and the reason is also in
        `frame.attrs["notes"]`.

    Raises:
        NantonacError: An argument is invalid, or no method is applicable.

    Example:
        >>> table = nantonac.recommend("simulated", ["salmon", "tuna", "egg"], methods="rcr", top=3)
        >>> table["position"].tolist()
        [1, 2, 3]
    """
    validate_seed(seed)
    dataset = load(data)
    metadata = DatasetMetadata.from_dataset(dataset)
    query = _build_query(metadata, order, orders, ratings)
    requested = [] if methods is None else list_requested_methods(methods)
    lists, notes = [], list[str]()
    for method in configure_methods(
        requested or get_default_methods(dataset.preferences, query), settings
    ):
        if not requested and method.get_missing_input(query):
            continue
        try:
            validate_query(method, query)  # Before the fit, which can be slow.
            model = _fit_model(dataset, method, seed)
            lists.append(
                select_recommendations(metadata.pool, method, model, query, top, min_support)
            )
        except MethodNotApplicableError as error:
            notes.append(error.message)
    if not lists:
        raise MethodNotApplicableError(join_messages(notes))
    for note in notes:
        emit_warning(note, SkippedMethodWarning)
    query_items = query.answered.item
    if len(unknown_items := query_items[dataset.preferences.item_user_counts[query_items] == 0]):
        names = ", ".join(dataset.items[item].name for item in unknown_items)
        notes.append(f"Nobody answered these in the questions that methods learn from: {names}.")
    return _build_table(metadata, lists, notes)


def _fit_model(dataset: Dataset, method: Method, seed: int) -> Model:
    """Only built-in methods are cached, because a user's code can change between two calls."""
    if is_built_in(method):
        return get_model(dataset, method, seed)
    return method.fit(dataset.preferences, seed)


def _build_query(
    metadata: DatasetMetadata,
    order: Order | None,
    orders: Iterable[Order],
    ratings: Ratings | None,
) -> Preferences:
    all_orders = [*orders] if order is None else [order, *orders]
    return build_query(metadata.empty_query, all_orders, ratings)


def _build_table(
    metadata: DatasetMetadata, lists: list[Recommendations], notes: Iterable[str] = ()
) -> pd.DataFrame:
    items = metadata.items
    rows = [
        (result.method.id, position, item, items[item].name, score, support)
        for result in lists
        for position, (item, score, support) in enumerate(
            zip(result.items, result.score, result.support, strict=True), start=1
        )
    ]
    table = pd.DataFrame(rows, columns=["method", "position", "item", "name", "score", "support"])
    item_ids = convert_ids([item.id for item in items], metadata.item_dtype)
    table["item"] = item_ids[table["item"].to_numpy(np.intp)]
    table["source"] = metadata.source_label
    return attach_notes(table, [*metadata.notes, *notes])
