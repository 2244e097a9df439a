"""The Papers page's worked example: an editable rating grid and its prediction."""

from typing import Any

import streamlit as st

from nantonac.core.errors import NantonacError
from nantonac.core.text import format_number
from nantonac.datasets.rating_grids import read_paper_grid
from nantonac.methods.registry import find_method
from nantonac.papers.report import load_report_macros
from nantonac.papers.worked_example import (
    METHODS,
    compute_worked_example,
    get_default_settings,
    parse_grid,
)
from nantonac.web.ui.common.views import show_alert
from nantonac.web.ui.papers.reports import show_blocks

_TABLE_LABELS = frozendict({1: "Table 1: five films", 2: "Table 2: equal correlations"})
# An edit survives a reload, in the URL, and a switch of table or page, in the session.
_PERSISTENCE: dict[str, Any] = {"bind": "query-params", "persist_state": "session"}
_GRID_STYLE = """<style>
  .st-key-grid [data-testid="stColumn"] { flex: 1 1 0; min-width: 0; }
  .st-key-grid [data-testid="stMarkdownContainer"] { margin: 0; }
  .st-key-grid p { margin: 0; font-size: 0.78rem; line-height: 1.15; text-align: center; }
  .st-key-grid input { padding-inline: 0; text-align: center; }
  .st-key-grid input[value="?"] { background: #cc473033; font-weight: 700; }
  .st-key-grid [data-testid="InputInstructions"] { display: none; }
</style>"""


def show_example() -> None:
    st.html(str(load_report_macros().styles()) + _GRID_STYLE)
    st.markdown(
        "These two tables are from the 2007 paper. Change any rating (1 to 5), empty a cell, or "
        "move the **?** to predict another one."
    )
    input_column, steps_column = st.columns([4, 5], gap="large")
    with input_column:
        table_number = st.segmented_control(
            "Ratings",
            _TABLE_LABELS,
            format_func=_TABLE_LABELS.__getitem__,
            default=1,
            required=True,
            wrap=True,
            key="table",
            **_PERSISTENCE,
        )
        result_area = st.container()  # Above the grid, where a phone's keyboard cannot cover it.
        paper_grid, cells = read_paper_grid(table_number), _show_grid_inputs(table_number)
        method = st.selectbox(
            "Method",
            METHODS,
            index=METHODS.index("factor-overlap"),
            format_func=lambda method_id: find_method(method_id).label,
            key="method",
            **_PERSISTENCE,
        )
        n, lambda_ = _show_setting_sliders(table_number, method)
    with result_area:
        try:
            grid = parse_grid(paper_grid.users, paper_grid.items, cells)
            example = compute_worked_example(grid, method, n, lambda_)
        except NantonacError as error:
            show_alert(error.message, "problem")
            return
        label = f"Predicted rating of {example.item} by {example.user}"
        st.metric(label, format_number(example.prediction))
    with steps_column:
        show_blocks(example.steps)


def _show_grid_inputs(table_number: int) -> list[list[str]]:
    grid = read_paper_grid(table_number)
    defaults = {
        f"{table_number}-{user}-{item}": grid.format_cell(user_index, item_index)
        for user_index, user in enumerate(grid.users)
        for item_index, item in enumerate(grid.items)
    }
    column_count, cells = len(grid.items) + 1, []
    with st.container(key="grid", gap="xsmall"):
        header_columns = st.columns(
            column_count, gap="xsmall", vertical_alignment="bottom", wrap=False
        )
        for column, item in zip(header_columns[1:], grid.items, strict=True):
            column.markdown(item)
        for user in grid.users:
            name_column, *columns = st.columns(
                column_count, gap="xsmall", vertical_alignment="center", wrap=False
            )
            name_column.markdown(user)
            texts = [
                column.text_input(
                    f"{user}, {item}",
                    defaults[key := f"{table_number}-{user}-{item}"],
                    max_chars=4,
                    key=key,
                    label_visibility="collapsed",
                    autocomplete="off",
                    **_PERSISTENCE,
                )
                for column, item in zip(columns, grid.items, strict=True)
            ]
            cells.append(texts)
    st.button(
        "Restore the paper's ratings",
        type="tertiary",
        disabled=[text for row in cells for text in row] == list(defaults.values()),
        on_click=lambda: st.session_state.update(defaults),
    )
    return cells


def _show_setting_sliders(table_number: int, method: str) -> tuple[float | None, float | None]:
    n, lambda_ = get_default_settings(table_number, method)
    if n is None or lambda_ is None:
        st.caption("This method has no λ or n. The factor methods do.")
        return None, None
    lambda_ = st.slider(
        "Shrinkage λ",
        0.01,
        1.0,
        round(lambda_, 2),
        0.01,
        key=f"lambda-{table_number}-{method}",
        **_PERSISTENCE,
    )
    n = st.slider("Exponent n", 0.1, 5.0, float(n), 0.1, key=f"n-{method}", **_PERSISTENCE)
    st.caption(
        "Weight = ±(λ × |r|) to the power n × α. λ starts where equation 10 puts it for the "
        "paper's table. A smaller λ or a larger n makes the factor count for more."
    )
    return n, lambda_
