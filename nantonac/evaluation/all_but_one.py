"""The all-but-one protocol (Zhang 2007): each round hides one rating from a tenth of the users.

Which ratings are hidden depends on the seed and on who rated what, never on a rating's value.
"""

from dataclasses import dataclass, replace

import numpy as np

from nantonac.core.arrays import Ints
from nantonac.core.errors import MethodNotApplicableError
from nantonac.core.messages import Parameter
from nantonac.core.preferences import Preferences
from nantonac.core.sparse_rows import SparseRows
from nantonac.evaluation.metrics import predict_entries
from nantonac.evaluation.parallel import ProgressCallback, ignore_progress, map_in_threads
from nantonac.methods.base import Method, Prediction
from nantonac.methods.knn.model import KNNMethod
lazy from nantonac.evaluation.leave_one_out_knn import predict_hidden

ROUNDS = 100
_ROUNDS_PER_PASS = 10


@dataclass(frozen=True)
class HiddenRatings:
    entries: Ints  # Rounds × users: indices into the ratings.
    rounds_per_pass: int  # No user occurs twice in a pass.

    def split_passes(self) -> list[Ints]:
        starts = range(0, len(self.entries), self.rounds_per_pass)
        return [self.entries[start : start + self.rounds_per_pass].ravel() for start in starts]


def drop_orders(preferences: Preferences) -> Preferences:
    """Remove the orders, which would leak a hidden rating."""
    no_orders, no_users = SparseRows.from_mappings([]), preferences.order_user_index[:0]
    return replace(preferences, orders=no_orders, order_user_index=no_users)


def get_default_rounds(ratings: SparseRows) -> int:
    """Return the paper's 100 rounds, or fewer if those would hide more ratings than exist.

    Hiding the same ratings repeatedly would make the confidence intervals too narrow.
    """
    return min(ROUNDS, max(2, len(ratings.value) // max(1, ratings.row_count // _ROUNDS_PER_PASS)))


def hide_ratings(ratings: SparseRows, rounds: int, seed: list[int]) -> HiddenRatings:
    """In each pass, partition the users with at least two ratings randomly into rounds."""
    rng = np.random.default_rng([*seed, 3])
    users = np.flatnonzero(ratings.lengths > 1)
    if not len(users):
        raise MethodNotApplicableError(
            "all-but-one needs respondents with at least two ratings, and this data has none."
        )
    round_size = max(1, len(users) // _ROUNDS_PER_PASS)
    rounds_per_pass = len(users) // round_size
    passes = []
    for _ in range(0, rounds, rounds_per_pass):
        shuffled = rng.permutation(users)[: round_size * rounds_per_pass]
        passes.append(ratings.starts[shuffled] + rng.integers(ratings.lengths[shuffled]))
    return HiddenRatings(np.concatenate(passes).reshape(-1, round_size)[:rounds], rounds_per_pass)


def predict_all(
    methods: list[Method],
    preferences: Preferences,
    hidden: HiddenRatings,
    training_data: Preferences | None = None,
    seed: int = 0,
    workers: int = 1,
    on_progress: ProgressCallback = ignore_progress,
) -> dict[str, Prediction | MethodNotApplicableError]:
    """Return each method's predictions, shaped like `hidden.entries`, or its error."""
    preferences = drop_orders(preferences)
    applicable = [method for method in methods if method.predicts_ratings]
    knn_methods = [m for m in applicable if isinstance(m, KNNMethod) and training_data is None]
    other_methods = [method for method in applicable if method not in knn_methods]
    stage_count = bool(knn_methods) + len(other_methods)

    def build_callback(stage: int) -> ProgressCallback:
        return lambda fraction: on_progress((stage + fraction) / stage_count)

    results: dict[str, Prediction | MethodNotApplicableError] = {}
    for stage, method in enumerate(other_methods):
        try:
            results[method.id] = _predict_by_refitting(
                method, preferences, hidden, training_data, seed, workers, build_callback(stage)
            )
        except MethodNotApplicableError as error:
            results[method.id] = error
    if knn_methods:
        callback = build_callback(stage_count - 1)
        predictions = predict_hidden(knn_methods, preferences, hidden.entries, workers, callback)
        results.update(zip([method.id for method in knn_methods], predictions, strict=True))
    return {method.id: results.get(method.id) or _build_scale_error(method) for method in methods}


def _build_scale_error(method: Method) -> MethodNotApplicableError:
    cause = "takes orders" if method.input_type == "orders" else "gives scores off the rating scale"
    return MethodNotApplicableError(
        t"{method.identifier} {cause}, so it cannot predict a hidden rating. "
        t"Use {Parameter('protocol', 'held-out')}."
    )


def _predict_by_refitting(
    method: Method,
    preferences: Preferences,
    hidden: HiddenRatings,
    training_data: Preferences | None,
    seed: int,
    workers: int,
    on_progress: ProgressCallback,
) -> Prediction:
    """Fit once per pass without that pass's hidden ratings, or once on `training_data`."""
    model = None if training_data is None else method.fit(drop_orders(training_data), seed)
    ratings = preferences.ratings

    def predict_pass(entries: Ints) -> Prediction:
        is_hidden = np.zeros(len(ratings.value), dtype=bool)
        is_hidden[entries] = True
        visible = replace(preferences, ratings=ratings.filter_entries(~is_hidden))
        users = ratings.row[entries]
        targets = ratings.filter_entries(is_hidden).select_rows(users)
        pass_model = model or method.fit(visible, seed)
        return predict_entries(pass_model, visible.select_users(users), targets)

    parts = map_in_threads(predict_pass, hidden.split_passes(), workers, on_progress)
    return Prediction(
        np.concatenate([part.score for part in parts]).reshape(hidden.entries.shape),
        np.concatenate([part.support for part in parts]).reshape(hidden.entries.shape),
    )
