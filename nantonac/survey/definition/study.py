"""The `Study` model: items, steps and settings, with validation across fields."""

import re
from functools import cached_property
from typing import Annotated, Any, Literal, Self

from pydantic import AfterValidator, Field, model_validator

from nantonac.core.catalogue import Catalogue, Item
from nantonac.core.errors import NantonacError
from nantonac.core.translation import N_, SOURCE_LANGUAGE, _, use_language
from nantonac.datasets.sushi.catalogue import get_sushi_catalogue
from nantonac.survey import limits
from nantonac.survey.definition.components import (
    CustomItem,
    DefinitionModel,
    FlagThresholds,
    Id,
    ItemSet,
    Name,
    Step,
    Text,
    validate_distinct,
)
from nantonac.survey.definition.panel import Panel
from nantonac.survey.definition.texts import fill_placeholders, translate_texts, validate_texts
from nantonac.survey.errors import FieldError, FieldPath

DEFAULT_CONSENT = N_(
    "This survey stores your answers and how long each step took, but no IP address. Taking part "
    "is your choice. You can stop at any time, and delete your answers with your receipt code."
)
# These fields determine what an answer means, so they are immutable once a study has answers.
LOCKED_FIELDS = ("consent", "items", "sets", "steps", "counterbalance")


def _validate_language(tag: str) -> str:
    if not re.fullmatch(r"[A-Za-z]{2,3}(-[A-Za-z0-9]{2,8})*", tag):
        raise ValueError("expected a language code, such as en, ja or pt-BR.")
    return tag


class Study(DefinitionModel):
    title: Name
    language: Annotated[str, AfterValidator(_validate_language)] = SOURCE_LANGUAGE
    # Whether built-in texts and sushi names follow `language`. True in new studies.
    translated: bool = False
    consent: str = Field(
        default_factory=lambda: _(DEFAULT_CONSENT),
        min_length=1,
        max_length=limits.MAX_CONSENT_LENGTH,
    )
    catalogue_name: Literal["sushi", "own"] = "own"
    items: tuple[CustomItem, ...] = Field((), max_length=limits.MAX_ITEMS)
    sets: dict[Id, ItemSet] = Field({}, max_length=limits.MAX_STEPS)
    steps: tuple[Step, ...] = Field(max_length=limits.MAX_STEPS)
    counterbalance: tuple[Id, Id] | None = None  # Swapped for every second respondent.
    quota: int | None = Field(None, ge=1, le=limits.MAX_RESPONSES)  # Of finished responses.
    hold_minutes: float = Field(30, gt=0, le=10_080)  # Idle time until a quota slot expires.
    kiosk: bool = False
    recommendations: bool = False
    panel: Panel | None = None
    flags: FlagThresholds = FlagThresholds()
    texts: Annotated[dict[str, Text], AfterValidator(validate_texts)] = Field({})

    def get_text(self, name: str, **values: object) -> str:
        """Return the respondent-facing text `name`, with `values` in its placeholders."""
        text = self.all_texts[name]
        return fill_placeholders(text, values) if values else text

    @cached_property
    def all_texts(self) -> dict[str, str]:
        with use_language(self.interface_language):
            return translate_texts() | self.texts

    @property
    def interface_language(self) -> str:
        return self.language if self.translated else SOURCE_LANGUAGE

    @cached_property
    def catalogue(self) -> Catalogue:
        if self.catalogue_name == "sushi":
            return get_sushi_catalogue()
        return Catalogue(
            Item(item_id, item.name, (), item.description, item.picture, (), item.weight)
            for item_id, item in zip(self._item_ids, self.items, strict=True)
        )

    @cached_property
    def rounds(self) -> dict[str, list[Step]]:
        """Each step's rounds by step id: the step itself, or copies with the ids ID-1, ID-2…"""
        return {
            step.id: [step]
            if step.rounds == 1
            else [step.model_copy(update={"id": f"{step.id}-{n + 1}"}) for n in range(step.rounds)]
            for step in self.steps
        }

    @cached_property
    def expanded_steps(self) -> dict[str, Step]:
        return {step.id: step for steps in self.rounds.values() for step in steps}

    @cached_property
    def draw_keys(self) -> dict[str, tuple[str | None, int]]:
        """(Set name, round index) by expanded step id. Item steps with equal keys share items."""
        return {
            step.id: (step.set, index)
            for steps in self.rounds.values()
            for index, step in enumerate(steps)
        }

    @cached_property
    def counted_pools(self) -> dict[str, dict[int, int]]:
        """For each set with a balanced or adaptive draw: pool positions by catalogue index."""
        return {
            name: {item: position for position, item in enumerate(self._item_pools[name])}
            for name, item_set in self.sets.items()
            if item_set.draw and item_set.design != "random" and self._has_item_steps
        }

    def get_weights(self, set_name: str | None) -> list[float]:
        return [self.catalogue[index].weight for index in self._item_pools[set_name]]

    def get_preference_steps(self, set_name: str | None) -> list[Step]:
        """Return the steps that measure a set's utilities: its sorts or, if none, its ratings."""
        steps = [step for step in self.steps if step.set == set_name and step.role != "other"]
        return [step for step in steps if step.kind == "sort"] or steps

    def is_swapped(self, number: int) -> bool:
        return self.counterbalance is not None and number % 2 == 0

    def get_step_sequence(self, number: int) -> list[tuple[Step, int]]:
        """Return (step, 0-based round index) pairs in the order for response `number`."""
        step_ids = list(self.rounds)
        if self.counterbalance and self.is_swapped(number):
            first, second = map(step_ids.index, self.counterbalance)
            step_ids[first], step_ids[second] = step_ids[second], step_ids[first]
        rounds = (self.rounds[step_id] for step_id in step_ids)
        return [(step, index) for steps in rounds for index, step in enumerate(steps)]

    def get_item_pool(self, step: Step) -> list[int]:
        """Return the catalogue indexes of the items that `step` can display."""
        return self._item_pools[step.set] if step.has_items else []

    def get_item_count(self, step: Step) -> int:
        """Return the number of items that `step` displays to each respondent."""
        return (self.sets[step.set].draw if step.set else None) or len(self.get_item_pool(step))

    def to_dict(self) -> dict[str, Any]:
        """Return the definition in study-file format, including defaults."""
        data = self.model_dump(mode="json", exclude={"catalogue_name"})
        return data | {"items": "sushi"} if self.catalogue_name == "sushi" else data

    def find_changed_locked_fields(self, other: Study) -> list[str]:
        fields, other_fields = self.to_dict(), other.to_dict()
        return [name for name in LOCKED_FIELDS if fields.get(name) != other_fields.get(name)]

    @property
    def _item_ids(self) -> list[str]:
        return [item.id or str(number) for number, item in enumerate(self.items, 1)]

    @property
    def _has_item_steps(self) -> bool:
        return any(step.has_items for step in self.steps)

    @cached_property
    def _item_pools(self) -> dict[str | None, list[int]]:
        all_items = list(range(len(self.catalogue)))
        if not self._has_item_steps:  # The sets are then unused, and are not validated.
            return dict.fromkeys([None, *self.sets], all_items)
        pools: dict[str | None, list[int]] = {None: all_items}
        for name, item_set in self.sets.items():
            try:
                pools[name] = self.catalogue.find_indices(item_set.items, "the set") or all_items
            except NantonacError as error:
                raise FieldError(("sets", name, "items"), str(error)) from error
            if (draw := item_set.draw or 0) > len(pools[name]):
                raise FieldError(
                    ("sets", name, "draw"),
                    f"expected at most {len(pools[name])}, got {draw}. The set has no more items.",
                )
        return pools

    @model_validator(mode="after")
    def _validate_consistency(self) -> Self:
        validate_distinct([item.name for item in self.items], "items", "the name")
        validate_distinct(self._item_ids, "items", "the id")
        expanded_ids = [step.id for steps in self.rounds.values() for step in steps]
        validate_distinct([step.id for step in self.steps], "steps", "the id")
        validate_distinct(expanded_ids, "steps", "with the rounds, the id")
        if not 1 <= (step_count := len(expanded_ids)) <= limits.MAX_STEPS:
            raise FieldError(
                ("steps",), f"expected 1 to {limits.MAX_STEPS} rounds, got {step_count}."
            )
        for index, step in enumerate(self.steps):
            if step.has_items:
                self._validate_step_items(step, ("steps", index, "set"))
        for name, item_set in self.sets.items():
            if item_set.design == "adaptive" and not (
                item_set.draw and item_set.draw > 1 and self.get_preference_steps(name)
            ):
                raise FieldError(
                    ("sets", name, "design"),
                    "adaptive requires a draw of at least 2, and a preference step on this set.",
                )
        if sum(step.role == "reference" for step in self.steps) > 1:
            raise FieldError(("steps",), "at most one step can be the reference.")
        scale_sizes = {len(step.labels) for step in self.steps if step.role == "preference"}
        if len(scale_sizes - {0}) > 1:
            raise FieldError(
                ("steps",),
                "methods pool the ratings, so give each rating step the same number of labels, or "
                'use the others only for the export (`role = "other"`).',
            )
        if self.counterbalance and len(set(self.counterbalance) & self.rounds.keys()) < 2:
            raise FieldError(
                ("counterbalance",), f"expected two of the steps {', '.join(self.rounds)}."
            )
        return self

    def _validate_step_items(self, step: Step, path: FieldPath) -> None:
        if step.set not in self._item_pools:
            raise FieldError(path, f"unknown set {step.set!r}. Add [sets.{step.set}].")
        item_count = self.get_item_count(step)
        if item_count < (2 if step.kind == "sort" else 1):
            raise FieldError(path, f"the step has too few items ({item_count}). Add more.")
        if item_count > limits.MAX_ITEMS_PER_STEP:
            raise FieldError(
                path,
                f"the step would show {item_count} items, and the limit is "
                f"{limits.MAX_ITEMS_PER_STEP}. Give it a set with a draw, such as 10.",
            )
        if step.role == "reference" and item_count < len(self.get_item_pool(step)):
            raise FieldError(path, "a reference requires a set without a draw.")
