"""The base classes of a recommendation method: `Method`, its settings and its fitted `Model`."""

import copy
import logging
from abc import ABC, abstractmethod
from dataclasses import dataclass
from typing import Any, ClassVar, Literal, Protocol, Self

from pydantic import BaseModel, ConfigDict, ValidationError, ValidationInfo, field_validator

from nantonac.core.arrays import Floats, Ints
from nantonac.core.errors import InvalidParameterError, MethodNotApplicableError, NantonacError
from nantonac.core.memory import estimate_size_bytes
from nantonac.core.messages import Identifier
from nantonac.core.preferences import Preferences
lazy from nantonac.methods.checked_model import CheckedModel, isolate_plugin_errors

type InputType = Literal["nothing", "orders", "ratings", "either"]

MAX_FIT_BYTES = 4_000_000_000  # Peak memory of one fit: half of a small laptop's RAM.
_LOGGER = logging.getLogger(__name__)


@dataclass(frozen=True)
class Prediction:
    """The result of a model's `predict`: arrays of shape users × items.

    Attributes:
        score: Higher is better.
        support: The number of respondents that each score is based on.
    """

    score: Floats
    support: Ints


@dataclass(frozen=True)
class ScoreContribution:
    """One additive term of a score."""

    label: str
    amount: float
    item: int | None = None  # The item of the query's answer that produced this term, if any.


class Model(Protocol):
    def predict(self, query: Preferences, items: Ints, /) -> Prediction:
        """Score `items` for the users in `query`, who need not be in the training data."""

    def explain(self, query: Preferences, item: int, /) -> list[ScoreContribution]:
        """Split one user's score for `item` into terms. The first term is the baseline."""


class MethodSettings(BaseModel):
    """A method's hashable settings. Give each field a default, bounds and a description."""

    model_config = ConfigDict(frozen=True, extra="forbid", allow_inf_nan=False, defer_build=True)

    @field_validator("*", mode="before")
    @classmethod
    def _reject_boolean_number(cls, value: object, info: ValidationInfo) -> object:
        field = cls.model_fields[str(info.field_name)]
        if isinstance(value, bool) and field.annotation in (int, float, float | None):
            raise ValueError("expected a number")
        return value


@dataclass(init=False, unsafe_hash=True)
class Method[SettingsT: MethodSettings = Any](ABC):
    """A recommendation method. A subclass sets `id`, and implements `fit_model`.

    `fit_model(training_data, seed)` receives `Preferences`, and returns a model: an object whose
    `predict(query, items)` returns a `Prediction`, or only its users × items scores. The model's
    optional `explain(query, item)` returns a list of `ScoreContribution`.

    Attributes:
        id: The name in `methods=`, on the command line and in results.
        input_type: The answers that it needs: "orders", "ratings", "either" or "nothing".
        predicts_ratings: Whether its scores are on the rating scale, as MAE requires.
        settings_class: A subclass of `MethodSettings`. The values are in `self.settings`.
        name, summary, colour: For the pages. The defaults are the id, the docstring and pink.
    """

    id: str
    settings: SettingsT
    name: ClassVar[str]  # The display name. Pages translate it and `summary` with `_`.
    term: ClassVar[str] = ""  # The name in the literature, if any.
    summary: ClassVar[str]
    input_type: ClassVar[InputType] = "either"
    colour: ClassVar[str] = "#d4267e"
    settings_class: ClassVar[type[Any]] = MethodSettings
    predicts_ratings: ClassVar[bool] = False  # Fitted on ratings, it scores on the rating scale.
    recalls_ratings: ClassVar[bool] = False  # In evaluation, a rated item's score is its rating.
    uses_clusters: ClassVar[bool] = False  # See `Dataset.allows_clusters`.
    is_variant: ClassVar[bool] = False  # Pages fold it away. They group the rest by `input_type`.
    is_plugin = False  # Loaded from an entry point, so its exceptions only skip this method.

    def __init_subclass__(cls) -> None:
        super().__init_subclass__()
        if "id" in vars(cls) and "name" not in vars(cls):
            cls.name, cls.term = vars(cls)["id"], vars(cls).get("term", "")
        if "id" in vars(cls) and "summary" not in vars(cls):
            cls.summary = (cls.__doc__ or "").strip().partition("\n")[0]

    def __init__(self, settings: SettingsT | None = None) -> None:
        if settings is not None and not isinstance(settings, self.settings_class):
            expected = f"an instance of {self.settings_class.__name__}"
            raise InvalidParameterError("settings", settings, expected)
        self.settings = self.settings_class() if settings is None else settings

    @abstractmethod
    def fit_model(self, training_data: Preferences, seed: int) -> Model:
        """Fit with `self.settings`. `training_data` contains answers of `input_type`."""

    def fit(self, training_data: Preferences, seed: int = 0) -> Model:
        if missing_input := self.get_missing_input(training_data):
            raise MethodNotApplicableError(
                t"{self.identifier} learns from {missing_input}, and this data has none."
            )
        _LOGGER.debug("fitting %s", self.id)
        with isolate_plugin_errors(self.id, self.is_plugin):
            model = self.fit_model(training_data, seed)
            if self.is_plugin:
                estimate_size_bytes(model)  # Raises if the worker process could not pickle it.
            elif is_built_in(model):
                return model
            return CheckedModel(model, self.id, self.is_plugin, training_data.item_user_counts)

    @property
    def input_types(self) -> tuple[str, ...]:
        """The kinds of answer of which the method needs at least one."""
        return tuple(kind for kind in ("orders", "ratings") if self.input_type in (kind, "either"))

    @property
    def identifier(self) -> Identifier:
        """For a t-string message: the id, which pages spell as `name`."""
        return Identifier(self.id, self.name)

    @property
    def label(self) -> str:
        return f"{self.name} ({self.term})" if self.term else self.name

    def get_missing_input(self, preferences: Preferences) -> str:
        """Return the required kind of answer that `preferences` lacks, or an empty string."""
        is_present = {
            "orders": len(preferences.orders.value) > 0,
            "ratings": len(preferences.ratings.value) > 0,
        }
        return "" if any(map(is_present.get, self.input_types)) else " or ".join(self.input_types)

    def get_settings(self) -> dict[str, object]:
        return self.settings.model_dump(by_alias=True)

    def replace_setting(self, name: str, value: object) -> Self:
        """Return a copy with one setting changed. `value` may be a string."""
        values = self.get_settings()
        if name not in values:
            hint = f"It has {', '.join(values)}." if values else "It has none."
            raise NantonacError(f"{self.id} has no setting {name!r}. {hint}")
        method = copy.copy(self)
        try:
            method.settings = self.settings_class.model_validate(values | {name: value})
        except ValidationError as error:
            schema = self.settings_class.model_json_schema()["properties"][name]
            expected = _describe_range(schema) or f"valid ({error.errors()[0]['msg']})"
            raise NantonacError(f"{self.id}.{name} must be {expected}, got {value}.") from None
        return method

    def replace_id(self, method_id: str) -> Self:
        """Return a copy with another id, to evaluate several settings of a method together."""
        method = copy.copy(self)
        method.id = method_id
        return method


def is_built_in(method_or_model: object) -> bool:
    return type(method_or_model).__module__.startswith("nantonac.")


def _describe_range(schema: dict[str, Any]) -> str | None:
    """Describe a numeric field from its JSON schema, if it has both bounds."""
    match schema.get("anyOf", [schema])[0]:
        case {"type": json_type, "minimum": minimum, "maximum": maximum}:
            noun = "an integer" if json_type == "integer" else "a number"
            return f"{noun} in [{minimum:.12g}, {maximum:.12g}]"
    return None


def validate_memory_estimate(subject: str, estimated_bytes: int) -> None:
    """Raise before a fit starts if it would exceed `MAX_FIT_BYTES`."""
    if estimated_bytes > MAX_FIT_BYTES:
        raise MethodNotApplicableError(
            f"{subject} would need about {estimated_bytes / 1e9:,.1f} GB of memory for this data, "
            f"and the limit is {MAX_FIT_BYTES / 1e9:g} GB. "
            "Use fewer respondents, or another method."
        )
