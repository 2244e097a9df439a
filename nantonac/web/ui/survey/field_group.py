"""Widgets that edit the fields of a study definition, and show each field's error beside it."""

from collections.abc import Callable, Mapping
from dataclasses import dataclass, replace
from typing import Any

import streamlit as st
from streamlit.delta_generator import DeltaGenerator

from nantonac.core.text import quote_text
from nantonac.survey.errors import FieldError, FieldPath

type FormData = dict[str, Any]

# By a field's key in the study file. Streamlit reads a label as Markdown, so none has users' text.
FIELD_LABELS = frozendict(
    title="Title",
    consent="Consent text",
    steps="Steps",
    prompt="Question",
    help="A hint under it",
    top="The top means",
    bottom="The bottom means",
    rounds="Rounds, each with a new draw",
    labels="The scale, from lowest to highest, one on each line",
    skip="An option to skip an item",
    options="Options, one on each line",
    optional="May be left empty",
    set="Items shown",
    role="Use of the answers",
    shuffle="Start in a random order",
    id="Its name in exports",
    counterbalance="Two steps that swap for every second respondent",
    items="Items",
    name="Name",
    description="Description",
    weight="Weight",
    picture="Picture",
    sets="Item sets",
    draw="Draw this many for each respondent",
    design="Design of the draw",
    language="Language",
    translated="Translation",
    texts="Texts",
    quota="Stop when this many have finished",
    recommendations="Give each respondent recommendations at the end",
    kiosk="Kiosk: people take turns on one device",
    panel="Panel",
    completion_code="Completion code",
    completion_url="Completion address",
    id_parameter="The link's parameter for the participant id",
    other_parameters="Other parameters to keep, one on each line",
    required="Turn away a link without an id",
    code="Code",
    url="Address",
    flags="Flags",
    fast_seconds_per_item="Too fast: under this many seconds an item",
    slow_minutes_per_step="Too slow: over this many minutes on a step",
    hold_minutes="Minutes that an idle respondent keeps a quota slot",
)


@dataclass(frozen=True)
class FieldGroup:
    """Widgets for the table of a definition at `path`. Each writes its value to `data[name]`."""

    data: Any
    key: str
    error_slots: dict[FieldPath, DeltaGenerator]  # Shared by all the groups of a form.
    path: FieldPath = ()
    is_locked: bool = False

    def select_group(self, *path: str | int) -> FieldGroup:
        data = self.data
        for part in path:
            data = data[part]
        return replace(self, data=data, path=self.path + path)

    def get_key(self, name: str) -> str:
        return "-".join(map(str, (self.key, *self.path, name)))

    def add_error_slot(self, *path: str) -> None:
        self.error_slots[self.path + path] = st.empty()

    def show_input(
        self, widget: Callable[..., Any], name: str, *args: Any, label: str = "", **options: Any
    ) -> Any:
        label, key = label or FIELD_LABELS[name], self.get_key(name)
        value = widget(label, *args, key=key, disabled=self.is_locked, **options)
        self.add_error_slot(name)
        return value

    def edit_line(self, name: str, **options: Any) -> None:
        # A one-line field would drop the line breaks of a text from a study file.
        widget = st.text_area if "\n" in self.data[name] else st.text_input
        self.data[name] = self.show_input(widget, name, self.data[name], **options)

    def edit_text(self, name: str) -> None:
        self.data[name] = self.show_input(st.text_area, name, self.data[name], height="content")

    def edit_lines(self, name: str) -> None:
        text = self.show_input(st.text_area, name, "\n".join(self.data[name]), height="content")
        self.data[name] = [line for line in text.splitlines() if line.strip()]

    def edit_boolean(self, name: str) -> None:
        self.data[name] = self.show_input(st.checkbox, name, self.data[name])

    def edit_count(self, name: str, maximum: int) -> None:
        self.data[name] = self.show_input(st.number_input, name, 1, maximum, self.data[name])

    def edit_optional_count(self, name: str, placeholder: str) -> None:
        """Edit an integer that is None if empty. Validation reports any other text.

        A `number_input` is clearable only with the default None, which a slow browser sends back
        in place of a value that was set through `session_state`.
        """
        default = "" if self.data[name] is None else str(self.data[name])
        text = self.show_input(st.text_input, name, default, placeholder=placeholder).strip()
        if text != default:
            self.data[name] = text or None

    def edit_float(self, name: str) -> None:
        value = float(self.data[name])
        self.data[name] = self.show_input(st.number_input, name, 0.0, None, value, 0.1, "%g")

    def edit_choice(self, name: str, options: Mapping[Any, str]) -> None:
        values, labels = list(options), list(options.values())
        index = values.index(self.data[name]) if self.data[name] in values else 0
        # Select by index, since Streamlit treats the value None as no selection.
        index = self.show_input(st.selectbox, name, range(len(values)), index, labels.__getitem__)
        self.data[name] = values[index]


def describe_field_error(error: FieldError) -> str:
    """Name the field as the form does, such as: Step 2, “Question” is “”: it is empty."""
    labels = [FIELD_LABELS[part] for part in map(str, error.path) if part in FIELD_LABELS]
    subject = f"“{labels[-1]}”" if labels else ""
    match error.path:
        case "steps" | "items" as table, int(index), *rest:
            subject = f"{table[:-1].capitalize()} {index + 1}" + f", {subject}" * bool(rest)
        case "sets", name, *_:
            subject = f"Set {name}, {subject}"
        case "texts", *_:
            subject = "A text"
    if isinstance(error.value, str | int | float) and str(error.value).strip():
        subject += f" is {quote_text(str(error.value))}"
    return f"{subject}: {error.message}" if subject else error.message
