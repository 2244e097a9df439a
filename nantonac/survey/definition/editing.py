"""The builder's edits to a definition in the format of `Study.to_dict`, which may be invalid."""

import copy
import tomllib
from collections.abc import Collection
from dataclasses import dataclass
from itertools import count
from typing import Any

from nantonac.core.translation import N_, SOURCE_LANGUAGE, _, use_language
from nantonac.survey.definition.components import ITEM_STEP_KINDS, Step, get_step_defaults
from nantonac.survey.definition.parsing import PRESETS, read_preset_text, translate_wording
from nantonac.survey.definition.study import DEFAULT_CONSENT

type Data = dict[str, Any]

_NEW_STEP_VALUES: frozendict[str, Data] = frozendict(
    grid={
        "prompt": N_("How often do you have each of these?"),
        "labels": [N_("Never"), N_("Often")],
    },
    choice={"prompt": N_("Which applies to you?"), "options": ["A", "B"]},
    text={"prompt": N_("Is there anything you would like to add?"), "optional": True},
)


@dataclass(frozen=True)
class RemovedStep:
    index: int
    step: Data
    counterbalance: list[str] | None  # The pair of step ids, if it included this step.


def add_step(data: Data, kind: str) -> None:
    step: Data = {"id": _generate_step_id(data, kind), "kind": kind}
    if kind in ITEM_STEP_KINDS:
        step["set"] = next(reversed(data["sets"]), "") or None
    with use_language(get_interface_language(data)):
        (step,) = translate_wording({"steps": [step | _NEW_STEP_VALUES.get(kind, {})]}, _)["steps"]
        data["steps"].append(Step.model_validate(step).model_dump(mode="json"))


def duplicate_step(data: Data, index: int) -> None:
    _insert_step(data, index + 1, data["steps"][index])


def remove_step(data: Data, index: int) -> RemovedStep:
    step, pair = data["steps"].pop(index), None
    if step["id"] in (data["counterbalance"] or ()):
        pair, data["counterbalance"] = data["counterbalance"], None
    return RemovedStep(index, step, pair)


def restore_step(data: Data, removed: RemovedStep) -> int:
    """Undo `remove_step`, keeping any edits made since. Return the step's index."""
    index = min(removed.index, len(data["steps"]))
    step_id = _insert_step(data, index, removed.step)
    if removed.counterbalance and not data["counterbalance"]:
        pair = [step_id if key == removed.step["id"] else key for key in removed.counterbalance]
        if set(pair) <= {step["id"] for step in data["steps"]}:
            data["counterbalance"] = pair
    return index


def _insert_step(data: Data, index: int, step: Data) -> str:
    """Insert a copy of `step`, replacing the values that conflict with `data`. Return its id."""
    step, steps = copy.deepcopy(step), data["steps"]
    if any(other["id"].casefold() == step["id"].casefold() for other in steps):
        step["id"] = _generate_step_id(data, step["kind"])
    if step["role"] == "reference" and any(other["role"] == "reference" for other in steps):
        step["role"] = "other"
    if step["set"] not in data["sets"]:
        step["set"] = None
    steps.insert(index, step)
    return str(step["id"])


def add_set(data: Data, design: str) -> None:
    name = _generate_unique_name("set", data["sets"])
    data["sets"][name] = {"items": [], "draw": None, "design": design}


def remove_set(data: Data, name: str) -> None:
    del data["sets"][name]
    for step in data["steps"]:
        if step["set"] == name:
            step["set"] = None


def change_language(data: Data, language: str, is_locked: bool) -> None:
    """Also translate the built-in wording that is unedited, unless the wording `is_locked`."""
    with use_language(get_interface_language(data)):
        sources = {_(text): text for text in _list_built_in_wording()}
    if not is_locked:
        with use_language(language):
            data |= translate_wording(data, lambda text: _(sources.get(text, "")) or text)
    data |= {"language": language, "translated": True}


def _list_built_in_wording() -> list[str]:
    texts = [DEFAULT_CONSENT]

    def collect_text(text: str) -> str:
        texts.append(text)
        return text

    with use_language(SOURCE_LANGUAGE):
        steps = [*map(get_step_defaults, ITEM_STEP_KINDS), *_NEW_STEP_VALUES.values()]
    for data in ({"steps": steps}, *(tomllib.loads(read_preset_text(name)) for name in PRESETS)):
        translate_wording(data, collect_text)
    return texts


def get_interface_language(data: Data) -> str:
    return str(data["language"]) if data["translated"] else SOURCE_LANGUAGE


def _generate_step_id(data: Data, kind: str) -> str:
    return _generate_unique_name(kind, [step["id"].casefold() for step in data["steps"]])


def _generate_unique_name(prefix: str, existing_names: Collection[str]) -> str:
    return next(name for number in count(1) if (name := f"{prefix}{number}") not in existing_names)
