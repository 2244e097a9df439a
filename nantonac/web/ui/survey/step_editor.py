"""The builder's Questions tab: the list of steps, one step's fields, and its preview."""

import json

import streamlit as st

from nantonac.core.translation import use_language
from nantonac.survey import limits
from nantonac.survey.definition import editing
from nantonac.survey.definition.components import ITEM_STEP_KINDS
from nantonac.survey.definition.study import Study
from nantonac.survey.respondent.screens import build_sample_screen
from nantonac.web.http import shell
from nantonac.web.http.serializers import serialize_screen
from nantonac.web.ui.common.views import show_template
from nantonac.web.ui.survey.field_group import FieldGroup, FormData

CONSENT_INDEX = -1  # In place of a step's index.

_KIND_LABELS = frozendict(
    sort="Sort items",
    rate="Rate items",
    grid="A grid about each item",
    choice="Single choice",
    text="Free text",
)
_ROLE_LABELS = frozendict(
    preference="Methods learn from it",
    reference="Methods are scored against it",
    other="Only for the export",
)
# Replaces the server for the respondent's script. Only the first request returns a screen.
_FETCH_SCRIPT = """const fetch = async (url, { body }) => new Response(JSON.stringify(
  JSON.parse(body).action === "open" ? SCREEN : { refused: SCREEN.previewText }));"""


def edit_selected_step(form: FieldGroup, index: int) -> None:
    if index == CONSENT_INDEX:
        form.edit_text("consent")
        return
    step = form.select_group("steps", index)
    kind = step.data["kind"]
    step.edit_text("prompt")
    step.edit_line("help")
    if kind == "sort":
        for column, name in zip(st.columns(2), ("top", "bottom"), strict=True):
            with column:
                step.edit_line(name)
    elif kind in ITEM_STEP_KINDS:
        step.edit_lines("labels")
        step.edit_line("skip", placeholder="None. For example: Never tried")
    else:
        if kind == "choice":
            step.edit_lines("options")
        step.edit_boolean("optional")
    with st.expander("More about this step"):
        if kind in ITEM_STEP_KINDS:
            set_labels = {name: f"Set {name}" for name in form.data["sets"]}
            step.edit_choice("set", {None: "All the items"} | set_labels)
            step.edit_choice("role", _ROLE_LABELS)
            step.edit_boolean("shuffle")
        if kind == "sort":
            step.edit_count("rounds", limits.MAX_STEPS)
        step.edit_line("id")
    step.add_error_slot()


def edit_counterbalance(form: FieldGroup, initial_ids: list[str]) -> None:
    """`initial_ids` are the steps' ids before this form's edits, which the widget refers to."""
    initial_pair = [key for key in form.data["counterbalance"] or () if key in initial_ids]
    pair = form.show_input(
        st.multiselect,
        "counterbalance",
        initial_ids,
        initial_pair,
        max_selections=2,
        placeholder="None",
        select_all=False,
    )
    edited_ids = [form.data["steps"][initial_ids.index(step_id)]["id"] for step_id in pair]
    form.data["counterbalance"] = edited_ids or None


def show_step_list(
    form: FieldGroup, selected_index: int, removed_steps: list[editing.RemovedStep]
) -> list[str]:
    """Return the clicked action's name and argument. A click on an outdated list is ignored."""
    action = show_template(
        "study_steps",
        "step-list",
        form=form,
        selected_index=selected_index,
        removed_steps=removed_steps,
        consent_index=CONSENT_INDEX,
        kind_labels=_KIND_LABELS,
    )
    form_key, *parts = (action or "").split(":")
    return parts if form_key == form.key else []


def apply_list_action(
    data: FormData, removed_steps: list[editing.RemovedStep], name: str, argument: str
) -> int:
    """Edit `data` and the undo stack `removed_steps`. Return the index of the step to select."""
    if name == "restore":
        return editing.restore_step(data, removed_steps.pop())
    if name == "add":
        editing.add_step(data, argument)
        return len(data["steps"]) - 1
    steps, index = data["steps"], int(argument)
    match name:
        case "up" | "down":
            target_index = index + (1 if name == "down" else -1)
            steps.insert(target_index, steps.pop(index))
            return target_index
        case "duplicate":
            editing.duplicate_step(data, index)
            return index + 1
        case "remove":
            removed_steps.append(editing.remove_step(data, index))
            return min(index, len(steps) - 1)
    return index


def show_preview(study: Study, index: int) -> None:
    """Render the screen of the step at `index` with the respondent's own script and styles."""
    screen = build_sample_screen(study, None if index == CONSENT_INDEX else study.steps[index].id)
    payload = serialize_screen(screen, "", is_preview=True)
    payload["previewText"] = study.get_text("preview")
    # In a script element, "<" could start its end tag.
    prelude = f"const SCREEN = {json.dumps(payload).replace('<', '\\u003c')};\n{_FETCH_SCRIPT}"
    with use_language(study.interface_language):
        html = shell.render_page(script=f"{prelude}\n{shell.read_survey_script()}")
    with st.container(border=True):
        st.iframe(html, height=600, alt="The respondent's screen")
