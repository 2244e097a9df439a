"""The first rows of an uploaded table, with a role control over each column."""

from dataclasses import dataclass
from typing import get_args

import streamlit as st

from nantonac.datasets.tabular.preview import ColumnRole, TablePreview
from nantonac.web.ui.common.components import mount_column_roles
from nantonac.web.ui.common.views import render_template

_ROLE_LABELS = frozendict({role: role.capitalize() for role in get_args(ColumnRole)})
_MAX_COLUMNS, _MAX_ROWS = 500, 5
_MAX_LABEL_LENGTH = 48
_EDITS_KEY = "edited-column-roles"


@dataclass(frozen=True)
class RoleEdit:
    preview: TablePreview
    roles: dict[str, ColumnRole]  # Of every column of `preview`.


def get_role_edit(table_id: str) -> RoleEdit | None:
    edits: dict[str, RoleEdit] = st.session_state.get(_EDITS_KEY, {})
    return edits.get(table_id)


def store_roles(table_id: str, preview: TablePreview, roles: dict[str, ColumnRole]) -> None:
    st.session_state[_EDITS_KEY] = {table_id: RoleEdit(preview, roles)}


def show_column_roles(preview: TablePreview, table_id: str) -> None:
    roles = (get_role_edit(table_id) or preview).roles
    names = list(roles)[:_MAX_COLUMNS]

    def handle_change(event: object) -> None:
        match event:
            case {"tableId": event_table_id, "roles": list(selected)} if (
                event_table_id == table_id
                and len(selected) == len(names)
                and all(role in list(_ROLE_LABELS) for role in selected)
            ):
                store_roles(table_id, preview, roles | dict(zip(names, selected, strict=True)))

    headings = [heading or name for heading, name in zip(preview.headings, names, strict=False)]
    html = render_template(
        "column_roles",
        names=names,
        labels=list(map(_abbreviate_heading, headings)),
        roles=[roles[name] for name in names],
        role_labels=_ROLE_LABELS,
        rows=[row[:_MAX_COLUMNS] for row in preview.rows[:_MAX_ROWS]],
        column_count=len(roles),
        item_name_column=preview.schema.item_name_column,
    )
    mount_column_roles(html, table_id, handle_change)


def _abbreviate_heading(heading: str) -> str:
    """Keep the end, where a survey tool's long heading names the item."""
    is_short = len(heading) <= _MAX_LABEL_LENGTH
    return heading if is_short else f"{heading[:14]}…{heading[15 - _MAX_LABEL_LENGTH :]}"
