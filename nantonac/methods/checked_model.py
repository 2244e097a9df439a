"""Validation of the models that are defined outside this package."""

import logging
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from dataclasses import dataclass
from typing import Any

import numpy as np

from nantonac.core.arrays import Ints
from nantonac.core.errors import MethodNotApplicableError, NantonacError
from nantonac.core.preferences import Preferences
from nantonac.core.translation import _
from nantonac.methods.base import Prediction, ScoreContribution

_LOGGER = logging.getLogger(__name__)


@dataclass(frozen=True, eq=False)
class CheckedModel:
    """Validates `model`'s predictions, and supplies a default support and explanation."""

    model: Any
    method_id: str
    is_plugin: bool
    default_support: Ints  # The number of respondents who answered each item.

    def __post_init__(self) -> None:
        if not hasattr(self.model, "predict"):
            raise NantonacError(
                f"{self.method_id}: fit_model must return an object with a method "
                f"predict(query, items), got {type(self.model).__name__}."
            )

    def __getattr__(self, name: str) -> Any:
        if name == "model" or name.startswith("__"):  # Unpickling requests these before `model`.
            raise AttributeError(name)
        return getattr(self.model, name)

    def predict(self, query: Preferences, items: Ints) -> Prediction:
        with isolate_plugin_errors(self.method_id, self.is_plugin):
            result = self.model.predict(query, items)
            if not isinstance(result, Prediction):
                result = Prediction(result, self.default_support[items])
            score, shape = np.asarray(result.score, dtype=float), (query.user_count, len(items))
            if score.shape != shape or np.shape(result.support) not in (shape, shape[1:]):
                raise NantonacError(
                    f"{self.method_id}: predict must return (query.user_count, len(items)) = "
                    f"{shape} values, got scores of shape {score.shape} and support of shape "
                    f"{np.shape(result.support)}."
                )
            if not (is_finite := np.isfinite(score)).all():
                row, column = np.argwhere(~is_finite)[0]
                raise NantonacError(
                    f"{self.method_id}: predict must return finite scores, got "
                    f"{score[row, column]} for {query.items[items[column]].name!r}. Return a "
                    "default for a user or an item without answers."
                )
            return Prediction(score, np.broadcast_to(np.asarray(result.support, np.intp), shape))

    def explain(self, query: Preferences, item: int) -> list[ScoreContribution]:
        """Fall back to the score as one term, if `model` has no explanation or a plugin's fails."""
        if hasattr(self.model, "explain"):
            with (
                suppress(MethodNotApplicableError),
                isolate_plugin_errors(self.method_id, self.is_plugin),
            ):
                baseline, *terms = self.model.explain(query, item)
                return [ScoreContribution(t.label, t.amount, t.item) for t in (baseline, *terms)]
        return [
            ScoreContribution(_("Its score"), self.predict(query, np.array([item])).score.item())
        ]


@contextmanager
def isolate_plugin_errors(method_id: str, is_plugin: bool) -> Iterator[None]:
    """Convert a plugin's exceptions to the error with which callers skip one method."""
    try:
        yield
    except MethodNotApplicableError, MemoryError:
        raise
    except (Exception, SystemExit) as error:
        if not is_plugin:
            raise
        _LOGGER.debug("plugin %s failed", method_id, exc_info=True)
        raise MethodNotApplicableError(
            f"The plugin {method_id} failed with {type(error).__name__}: {error}"
        ) from error
