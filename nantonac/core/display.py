"""HTML for notebooks."""

import weakref
from collections.abc import Iterable
from html import escape
from typing import Any

import pandas as pd


def render_summary_html(title: str, table: pd.DataFrame, notes: Iterable[str] = ()) -> str:
    table_html = table.to_html(index=False, border=0, max_rows=20) if len(table) else ""
    return f"<p><strong>{escape(title)}</strong></p>{table_html}{_render_notes(notes)}"


def attach_notes(table: pd.DataFrame, notes: Iterable[str]) -> pd.DataFrame:
    """Set `table.attrs["notes"]`, and make a notebook display them under this frame."""
    table.attrs["notes"] = list(notes)
    reference = weakref.ref(table)  # A reference cycle would delay freeing a large frame.

    def render_html() -> Any:
        frame: Any = reference()
        html = type(frame)._repr_html_(frame)  # None if pandas' HTML display is disabled.
        return html and html + _render_notes(frame.attrs.get("notes", ()))

    # Set on the instance, so that the result's type is exactly DataFrame.
    object.__setattr__(table, "_repr_html_", render_html)
    return table


def _render_notes(notes: Iterable[str]) -> str:
    return "".join(f"<p><small>{escape(note)}</small></p>" for note in notes)
