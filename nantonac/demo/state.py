"""A demo visitor's state: the items offered, and the visitor's answers."""

import secrets
from operator import not_
from typing import Literal

import numpy as np
from pydantic import BaseModel, Field, FiniteFloat

from nantonac.core.arrays import Ints
from nantonac.core.dataset import Dataset
from nantonac.core.errors import NantonacError
from nantonac.core.preferences import Preferences
from nantonac.core.query import build_query
from nantonac.core.translation import N_
from nantonac.methods.registry import METHODS

LIST_SIZE = 10
MIN_QUIZ_LENGTH = 3
MAX_EXTRA_ROUNDS = 10
_MAX_REMEMBERED_ITEMS = 500

AnswerKind = Literal["sort", "rate"]
DrawMode = Literal["familiar", "random"]
Task = Literal["plate", "extra", "quiz"]  # "plate" is the stored name of the initial items.


class Swap(BaseModel):
    """The replacement of an untried item in the list of `task`."""

    task: Task
    index: int
    removed: str
    added: str | None  # None if no candidate remained.


class DemoState(BaseModel):
    """Saved as JSON in browsers' local storage, so field names and values must not change.

    Items are ids. Stored state is untrusted: load it with `restore`.
    """

    revised: FiniteFloat = 0  # Time of the last change, so that a stale tab cannot overwrite it.
    draw: DrawMode = "familiar"
    offered: dict[Task, list[str]] = {}  # Each task's items, in their random start order.
    list_ids: dict[Task, str] = {}  # Unique per list, so that a stale draft is not reused.
    untried: list[str] = Field(default=[], max_length=_MAX_REMEMBERED_ITEMS)
    order: list[str] = []
    ratings: dict[str, float] = {}
    extra_orders: list[list[str]] = Field(default=[], max_length=MAX_EXTRA_ROUNDS)
    quiz_order: list[str] = []  # Test data only: never part of the query.
    kind: AnswerKind = "sort"
    methods: list[str] = []  # The visitor's selected method ids. Empty for the defaults.
    include_rare: bool = Field(default=False, exclude_if=not_)
    cluster_count: int = Field(default=2, ge=2, le=6, exclude_if=lambda count: count == 2)
    last_swap: Swap | None = Field(default=None, exclude_if=not_)
    past_quiz_items: list[str] = Field(
        default=[], max_length=_MAX_REMEMBERED_ITEMS, exclude_if=not_
    )

    @classmethod
    def start(cls, dataset: Dataset, draw: DrawMode = "familiar") -> DemoState:
        state = cls(draw=draw)
        state.offer_items(dataset, "plate", state.list_candidates(dataset, draw)[:LIST_SIZE])
        return state

    @classmethod
    def restore(cls, dataset: Dataset, stored_json: str) -> DemoState:
        """Parse `stored_json`, or start again if it is invalid or has items not in `dataset`."""
        try:
            state = cls.model_validate_json(stored_json)
            quizzes = [state.quiz_order, state.past_quiz_items]
            for items in [state.untried, *quizzes, *state.offered.values()]:
                dataset.items.find_indices(items, "a list")
            state.build_query(dataset)
        except ValueError, NantonacError:
            return cls.start(dataset)
        # A plugin may have been uninstalled since.
        state.methods = [method_id for method_id in state.methods if method_id in METHODS]
        lists = [state.order, state.ratings, *state.extra_orders, *state.offered.values()]
        is_complete = state.offered.get("plate") and state.offered.keys() <= state.list_ids.keys()
        return state if is_complete and max(map(len, lists)) <= LIST_SIZE else cls.start(dataset)

    @property
    def has_answers(self) -> bool:
        return bool(self.order or self.ratings)

    @property
    def answers_key(self) -> str:
        """A cache key that changes whenever the query does."""
        return repr((self.order, self.ratings, self.extra_orders))

    def build_query(self, dataset: Dataset, without_last_round: bool = False) -> Preferences:
        extra_orders = self.extra_orders[:-1] if without_last_round else self.extra_orders
        orders = [order for order in [self.order, *extra_orders] if len(order) > 1]
        return build_query(dataset.preferences, orders, self.ratings)

    def select_answers(self, item_ids: list[str]) -> DemoState:
        """Return a state with only the answers on `item_ids`."""
        order, *extra_orders = (
            [item_id for item_id in order if item_id in item_ids]
            for order in [self.order, *self.extra_orders]
        )
        ratings = {item_id: value for item_id, value in self.ratings.items() if item_id in item_ids}
        return DemoState(order=order, extra_orders=extra_orders, ratings=ratings)

    def get_quiz_items(self, dataset: Dataset) -> tuple[int, ...]:
        """Return the items of all quizzes, which the query omits and recommendations exclude."""
        return tuple(map(dataset.items.find_index, self.past_quiz_items + self.quiz_order))

    def list_candidates(self, dataset: Dataset, draw: DrawMode = "familiar") -> Ints:
        """Return the items that have not been offered yet, in the order to offer them."""
        lists = [self.untried, *self.extra_orders, *self.offered.values()]
        used_items = [dataset.items.find_index(item_id) for ids in lists for item_id in ids]
        used_items += self.get_quiz_items(dataset)
        items = sort_by_familiarity(dataset) if draw == "familiar" else _shuffle_by_support(dataset)
        return items[~np.isin(items, used_items)]

    def list_next_steps(self, dataset: Dataset) -> list[str]:
        """Return the steps available after the first results, in display order."""
        item_count = int(dataset.displayable_mask[self.list_candidates(dataset)].sum())
        has_round = "extra" in self.offered or item_count > 1
        is_available = {
            "rate": not self.ratings and list_rating_values(dataset),
            "sort": not self.order and len(dataset.preferences.orders.value),
            "quiz": self.quiz_order or "quiz" in self.offered or item_count >= MIN_QUIZ_LENGTH,
            "sort_more": has_round and len(self.extra_orders) < MAX_EXTRA_ROUNDS,
            "taste_map": True,
        }
        return [step for step in is_available if is_available[step]]

    def offer_items(self, dataset: Dataset, task: Task, items: Ints) -> None:
        shuffled = np.random.default_rng().permutation(items)
        self.offered[task] = [dataset.items[item].id for item in shuffled]
        self.list_ids[task] = secrets.token_hex(8)

    def offer_quiz(self, dataset: Dataset) -> None:
        """Offer new items or, if too few remain for a retake, those of the last quiz."""
        if "quiz" not in self.offered:
            items = self.list_candidates(dataset)
            items = items[dataset.displayable_mask[items]][:LIST_SIZE]
            if len(items) < MIN_QUIZ_LENGTH:
                items = np.array(dataset.items.find_indices(self.quiz_order, "the quiz"))
            if not len(items):
                raise NantonacError(N_("Too few items are left that enough people have answered."))
            self.offer_items(dataset, "quiz", items)

    def swap_item(self, dataset: Dataset, task: Task, item_id: str) -> None:
        """Replace an item that the visitor has not tried, or remove it if no candidate remains.

        Submitted answers are unchanged until the visitor submits the list again.
        """
        offered = self.offered[task]
        draw = self.draw if task == "plate" else "familiar"
        replacements = self.list_candidates(dataset, draw)[:1]
        if item_id not in offered:
            return
        if not len(replacements) and len(offered) <= 2:
            raise NantonacError(
                N_("There is nothing left to swap in, and it takes two to compare.")
            )
        index = offered.index(item_id)
        added_id = dataset.items[replacements[0]].id if len(replacements) else None
        offered[index : index + 1] = [] if added_id is None else [added_id]
        self.untried = [*self.untried, item_id][-_MAX_REMEMBERED_ITEMS:]
        self.last_swap = Swap(task=task, index=index, removed=item_id, added=added_id)

    def get_undoable_swap(self, task: Task) -> Swap | None:
        swap = self.last_swap
        return swap if swap and swap.task == task and swap.removed in self.untried else None

    def undo_swap(self, task: Task) -> None:
        if swap := self.get_undoable_swap(task):
            offered = [item_id for item_id in self.offered[task] if item_id != swap.added]
            self.offered[task] = [*offered[: swap.index], swap.removed, *offered[swap.index :]]
            self.untried.remove(swap.removed)
            self.last_swap = None

    def accept_order(self, task: Task, order: list[str]) -> None:
        self._validate_offered(task, order)
        self.last_swap = None
        if task == "plate":
            self.order = order
            return
        del self.offered[task]
        if task == "quiz":
            past_ids = [item_id for item_id in self.quiz_order if item_id not in order]
            self.past_quiz_items = [*self.past_quiz_items, *past_ids][-_MAX_REMEMBERED_ITEMS:]
            self.quiz_order = order
        else:
            self.extra_orders = [*self.extra_orders, order][-MAX_EXTRA_ROUNDS:]

    def accept_ratings(self, dataset: Dataset, ratings: dict[str, float]) -> None:
        self._validate_offered("plate", list(ratings))
        build_query(dataset.preferences, ratings=ratings)  # Validates the scale.
        self.ratings, self.last_swap = ratings, None

    def _validate_offered(self, task: Task, item_ids: list[str]) -> None:
        if sorted(item_ids) != sorted(self.offered.get(task, [])):
            raise NantonacError(
                N_("The list changed while you were answering. Check it and send again.")
            )


def compute_storage_key(dataset: Dataset) -> str:
    """Hash only the items, so that saved state survives a switch from the panel to real data."""
    return f"visit-{dataset.items.names_digest[:12]}"


def sort_by_familiarity(dataset: Dataset) -> Ints:
    """Return the answered items by descending catalogue weight, then respondent count."""
    support = dataset.preferences.item_user_counts
    items = np.lexsort((-support, -np.array([item.weight for item in dataset.items])))
    return items[support[items] > 0]


def _shuffle_by_support(dataset: Dataset) -> Ints:
    """Shuffle the answered items, weighted by respondent count to mimic the survey's own draw."""
    support = dataset.preferences.item_user_counts
    items = np.flatnonzero(support)
    return np.random.default_rng().choice(items, len(items), False, support[items] / support.sum())


def list_rating_values(dataset: Dataset) -> list[float]:
    """Return the rating buttons' values: the scale's integers, or else five even steps."""
    if dataset.preferences.scale is None:
        return []
    low, high = dataset.preferences.scale
    values = np.arange(np.ceil(low), np.floor(high) + 1) if high - low <= 10 else np.zeros(0)
    return list(map(float, values if len(values) > 1 else np.unique(np.linspace(low, high, 5))))
