"""The builder's Language and Running tabs."""

from dataclasses import replace

import streamlit as st

from nantonac.core.translation import get_language_name, list_languages, use_language
from nantonac.survey.definition.panel import Panel, apply_preset
from nantonac.survey.definition.texts import TEXTS, translate_texts
from nantonac.web.ui.survey.field_group import FieldGroup

_PANEL_LABELS = {
    None: "No panel",
    "prolific": "Prolific",
    "sona": "SONA",
    "code": "A site that takes a completion code, such as MTurk",
    "custom": "Another panel",
}
_COMPLETION_URL_HINTS = frozendict(
    prolific="Optional. By default, Prolific's own",
    sona="The client-side completion URL",
    code="Optional",
    custom="{id} is the participant id",
)
_EXIT_LABELS = frozendict(
    declined="Declined consent", full="Quota full", closed="Study closed", withdrawn="Withdrew"
)
# By the first text id of each group in `TEXTS`.
_TEXT_GROUP_LABELS = frozendict(
    agree="Before the first step",
    progress="On every step",
    sort_hint="Sorting",
    saving="Saving, and its errors",
    thanks="At the end",
    receipt="The receipt, and withdrawing",
)


def select_language(form: FieldGroup) -> str:
    """Return the selected language tag, which the caller applies."""
    language, built_in = form.data["language"], sorted(list_languages())
    tags = list(dict.fromkeys([*built_in, language]))
    selected = form.show_input(
        st.selectbox,
        "language",
        tags,
        tags.index(language),
        format_func=lambda tag: f"{get_language_name(tag)} ({tag})" if tag in built_in else tag,
        accept_new_options=True,
    )
    st.caption(
        "The listed languages are built in, and model-translated. For another, type its code, "
        "such as fr or ar, and translate the texts below."
    )
    return str(selected)


def edit_texts(form: FieldGroup, interface_language: str) -> None:
    """Each field is labelled with the English text, and is empty unless it overrides that."""
    with use_language(interface_language):
        defaults = translate_texts()
    st.markdown("Leave a field empty to keep the built-in text. Keep any `{placeholder}` as it is.")
    form.add_error_slot("texts")
    texts = replace(form, data=dict.fromkeys(TEXTS, "") | form.data["texts"], path=("texts",))
    for name, english in TEXTS.items():
        if name in _TEXT_GROUP_LABELS:
            expander = st.expander(_TEXT_GROUP_LABELS[name])
        with expander:
            placeholder = "" if defaults[name] == english else defaults[name]
            texts.edit_line(name, label=english, placeholder=placeholder)
    initial = form.data["texts"]
    form.data["texts"] = {
        name: text for name, text in texts.data.items() if text or initial.get(name) == text
    }


def edit_run_options(form: FieldGroup) -> None:
    form.edit_optional_count("quota", "No limit")
    form.edit_boolean("recommendations")
    form.edit_boolean("kiosk")
    _edit_panel(form)
    with st.expander("Flags and timing"):
        flags = form.select_group("flags")
        flags.edit_float("fast_seconds_per_item")
        flags.edit_float("slow_minutes_per_step")
        form.edit_float("hold_minutes")


def _edit_panel(form: FieldGroup) -> None:
    data, presets = form.data["panel"] and apply_preset(form.data["panel"]), list(_PANEL_LABELS)
    index = form.show_input(
        st.selectbox,
        "panel",
        range(len(presets)),
        presets.index(data["preset"] if data else None),
        format_func=lambda index: _PANEL_LABELS[presets[index]],
    )
    if (preset := presets[index]) is None:
        form.data["panel"] = None
        return
    if not data or data["preset"] != preset:
        data = Panel.model_validate({"preset": preset}).model_dump(mode="json")
    form.data["panel"] = data
    panel = replace(form.select_group("panel"), key=f"{form.key}-{preset}")
    if preset != "sona" or data["completion_code"]:
        panel.edit_line("completion_code")
    panel.edit_line("completion_url", placeholder=_COMPLETION_URL_HINTS[preset])
    with st.expander("The link's parameters"):
        panel.edit_line("id_parameter")
        panel.edit_lines("other_parameters")
        panel.edit_boolean("required")
    with st.expander("If someone does not finish"):
        st.caption("They are told how to go back to the panel. You can give a code or an address.")
        empty_exit, initial_exits = {"code": "", "url": ""}, data.get("exits", {})
        data["exits"] = {key: empty_exit | initial_exits.get(key, {}) for key in _EXIT_LABELS}
        for reason, label in _EXIT_LABELS.items():
            for column, name in zip(st.columns([1, 2]), empty_exit, strict=True):
                with column:
                    field_label = f"{label}: {'code' if name == 'code' else 'address'}"
                    panel.select_group("exits", reason).edit_line(name, label=field_label)
        data["exits"] = {key: value for key, value in data["exits"].items() if value != empty_exit}
