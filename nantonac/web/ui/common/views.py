"""Render the Jinja templates in templates/, and the page elements that all features use.

Streamlit parses nearly every label and message as Markdown. Display untrusted text only through
these templates, which escape it, or with `st.text`.
"""

from collections.abc import Mapping
from numbers import Real
from typing import Any, Literal

import jinja2
import streamlit as st
from markupsafe import Markup, escape

from nantonac.core.dataset import Dataset
from nantonac.core.messages import Parameter, apply_display_names, render_message
from nantonac.core.translation import (
    N_,
    _,
    format_names,
    localize_number,
    ngettext,
)
from nantonac.datasets.sushi.catalogue import get_sushi_catalogue, translate_item
from nantonac.datasets.sushi.panel import PANEL_NAME
from nantonac.web.ui.common.components import mount_html

ICON = get_sushi_catalogue()[get_sushi_catalogue().find_index("salmon")].picture
LOGO = (
    '<svg xmlns="http://www.w3.org/2000/svg" viewBox="0 0 290 72" width="290" height="72">'
    f'<image href="{ICON}" width="96" height="72"/><text x="102" y="50" fill="#d5452c" '
    'font-family="sans-serif" font-size="36" font-weight="700" textLength="178">'
    "Nantonac</text></svg>"
)

_TEMPLATES = jinja2.Environment(
    loader=jinja2.PackageLoader("nantonac.web"),
    autoescape=True,
    auto_reload=False,
    undefined=jinja2.StrictUndefined,
)


def _translate_html(message: str, /, **values: object) -> Markup:
    """Like `_`, for a message that contains markup. `values` are escaped unless they are markup."""
    escaped = {
        name: value if isinstance(value, Real) else escape(value) for name, value in values.items()
    }
    return Markup(_(message, **escaped))


def format_people(count: int, simulated: bool) -> str:
    if simulated:
        return _("{count:,} simulated people", count=count)
    return ngettext("{count:,} person", "{count:,} people", count)


_TEMPLATES.globals |= {
    "_": _,
    "ngettext": ngettext,
    "html_": _translate_html,
    "format_names": format_names,
    "format_people": format_people,
}
_TEMPLATES.filters |= {"translate_item": translate_item, "localize_number": localize_number}


def render_template(template: str, /, **values: Any) -> str:
    return _TEMPLATES.get_template(f"{template}.html").render(values)


def show_template(template: str, key: str | None = None, /, **values: Any) -> str | None:
    """Display a template. With a `key`, return the `data-action` of the clicked element, if any."""
    return mount_html(render_template(template, **values), key)


def show_alert(text: str, tone: Literal["note", "good", "problem"] = "note") -> None:
    st.html(render_template("alert", text=text, tone=tone))


def show_error(message: str, field_labels: Mapping[str, str] = frozendict()) -> None:
    """Display `message`, with each parameter replaced by its label in `field_labels`.

    A constant message that is marked with `N_` is translated here, because a worker or a callback
    has no language.
    """

    def format_field(parameter: Parameter) -> str:
        label = field_labels.get(parameter.name)
        if label is None:
            return str(parameter)
        return f"“{label}”" if parameter.value is None else f"{parameter.value} under “{label}”"

    show_alert(_(render_message(apply_display_names(message), format_field)), "problem")


def show_heading(title: str, lead: str = "", wide: bool = False) -> None:
    """Set the page's layout and title. `title` and `lead` are trusted Markdown."""
    st.set_page_config(layout="wide" if wide else "centered")
    st.html(render_template("page", wide=wide))
    st.title(title, anchor=False)
    if lead:
        st.markdown(lead)


def show_source_note(dataset: Dataset) -> None:
    if dataset.simulated and dataset.source == PANEL_NAME:
        text = N_(
            "Based on {count:,} simulated people, drawn from a model of the real SUSHI survey."
        )
    elif dataset.simulated:
        text = N_("Based on {count:,} simulated people, from “{source}”.")
    else:
        text = N_("Based on the answers of {count:,} people, from “{source}”.")
    text = _(text, count=len(dataset.respondents), source=dataset.source)
    if dataset.origin == "study":
        text += " " + _("Reload to include any newer responses.")
    show_alert(text)
