"""Pydantic models for the sections of a study file: items, item sets, steps and flags."""

import re
from typing import Annotated, Any, Literal, Self

from pydantic import AfterValidator, BaseModel, ConfigDict, Field, model_validator

from nantonac.analysis.designs import Design
from nantonac.core.dataset import Role
from nantonac.core.text import normalize_text
from nantonac.core.translation import _
from nantonac.survey import limits
from nantonac.survey.definition.pictures import validate_picture_uri
from nantonac.survey.errors import FieldError

ITEM_STEP_KINDS = ("sort", "rate", "grid")  # The kinds of step that show items.


def _validate_id(text: str) -> str:
    if not re.fullmatch(r"[A-Za-z][A-Za-z0-9_-]{0,39}", text):
        raise ValueError(f"expected a letter, then up to 39 of A-Z a-z 0-9 - _, got {text!r:.50}.")
    return text


def _validate_name(text: str) -> str:
    if not normalize_text(text):
        raise ValueError("it is empty. Enter a value.")
    return normalize_text(text)


def validate_distinct(names: list[str], field: str, subject: str) -> None:
    folded_names = set()
    for name in names:
        if name.casefold() in folded_names:
            raise FieldError((field,), f"{subject} {name!r} comes twice. Make it unique.")
        folded_names.add(name.casefold())


Id = Annotated[str, AfterValidator(_validate_id)]
Name = Annotated[str, Field(max_length=limits.MAX_NAME_LENGTH), AfterValidator(_validate_name)]
Text = Annotated[str, Field(max_length=limits.MAX_TEXT_LENGTH)]


class DefinitionModel(BaseModel):
    model_config = ConfigDict(
        extra="forbid",
        frozen=True,
        coerce_numbers_to_str=True,
        str_strip_whitespace=True,
        allow_inf_nan=False,
    )


class CustomItem(DefinitionModel):
    name: Name
    id: Name | None = None  # Defaults to the item's 1-based position.
    description: Text = ""
    picture: Annotated[str, AfterValidator(validate_picture_uri)] = ""
    weight: float = Field(1.0, ge=1e-9, le=1e9)


class ItemSet(DefinitionModel):
    """Items shared by steps. With `draw`, each respondent gets that many, by `design`."""

    items: tuple[Name, ...] = Field((), max_length=limits.MAX_ITEMS)  # Empty means every item.
    draw: int | None = Field(None, ge=1, le=limits.MAX_ITEMS_PER_STEP)
    design: Design = "random"  # For stored definitions. `parse_study` has the default for new ones.


_ITEM_FIELDS = {"set", "role", "shuffle"}
_FIELDS_BY_KIND = {
    "sort": {*_ITEM_FIELDS, "rounds", "top", "bottom"},
    "rate": {*_ITEM_FIELDS, "labels", "skip"},
    "grid": {*_ITEM_FIELDS, "labels", "skip"},
    "choice": {"options", "optional"},
    "text": {"optional"},
}


def get_step_defaults(kind: object) -> dict[str, Any]:
    """Return the defaults of a kind of step, in the current language."""
    match kind:
        case "sort":
            return {
                "prompt": _("Sort these, from the one you like most to the one you like least."),
                "role": "preference",
                "top": _("Like most"),
                "bottom": _("Like least"),
            }
        case "rate":
            return {
                "prompt": _("How much do you like each of these?"),
                "role": "preference",
                "labels": (
                    _("Dislike a lot"),
                    _("Dislike"),
                    _("Neutral"),
                    _("Like"),
                    _("Like a lot"),
                ),
            }
    return {}


class Step(DefinitionModel):
    id: Id
    kind: Literal["sort", "rate", "grid", "choice", "text"]
    prompt: Text = Field(min_length=1)
    help: Text = ""
    set: Id | None = None  # None means every item.
    role: Role = "other"
    shuffle: bool = True
    rounds: int = Field(1, ge=1, le=limits.MAX_STEPS)
    top: Text = ""
    bottom: Text = ""
    labels: tuple[Name, ...] = Field((), max_length=11)  # For the ratings 1, 2, 3…
    skip: Text = ""  # The label of the option to skip an item, such as "Never tried".
    options: tuple[Name, ...] = Field((), max_length=limits.MAX_CHOICES)
    optional: bool = False

    @property
    def has_items(self) -> bool:
        return self.kind in ITEM_STEP_KINDS

    @model_validator(mode="before")
    @classmethod
    def _apply_defaults(cls, raw_step: Any) -> Any:
        if not isinstance(raw_step, dict):
            return raw_step
        return get_step_defaults(raw_step.get("kind")) | raw_step

    @model_validator(mode="after")
    def _validate_fields(self) -> Self:
        for name in sorted({name for names in _FIELDS_BY_KIND.values() for name in names}):
            is_set = getattr(self, name) != Step.model_fields[name].default
            if is_set and name not in _FIELDS_BY_KIND[self.kind]:
                raise ValueError(f"`{name}` is not valid in a {self.kind} step. Remove it.")
        for name in _FIELDS_BY_KIND[self.kind] & {"labels", "options"}:
            if (value_count := len(getattr(self, name))) < 2:
                raise FieldError((name,), f"expected at least two {name}, got {value_count}.")
        validate_distinct(list(self.options), "options", "the option")
        if self.role == "reference" and (self.kind != "sort" or self.rounds > 1):
            raise FieldError(("role",), "a reference must be a sort step with one round.")
        return self


class FlagThresholds(DefinitionModel):
    fast_seconds_per_item: float = Field(default=0.7, ge=0)
    slow_minutes_per_step: float = Field(default=10, gt=0)
