"""A study's Results section: the analysis, then the tables that only a study has."""

from collections.abc import Callable
from functools import partial
from typing import Any, NoReturn

import numpy as np
import pandas as pd
import streamlit as st

from nantonac.core.dataset import SOURCE_PREFIX, Dataset
from nantonac.core.errors import NantonacError
from nantonac.survey.definition.components import ITEM_STEP_KINDS
from nantonac.survey.responses import CLEAN_SUFFIX, FLAGS, Responses
from nantonac.survey.results import TABLE_BUILDERS
from nantonac.survey.service import StudyService
from nantonac.survey.storage.store import StoredStudy
from nantonac.web.context import get_context
from nantonac.web.ui.common.job_status import JobStatus
from nantonac.web.ui.common.navigation import get_page
from nantonac.web.ui.common.session import select_dataset
from nantonac.web.ui.common.views import show_alert, show_template
from nantonac.web.ui.survey.filters import show_filters
lazy from nantonac.charts import survey as charts
lazy from nantonac.web.ui.analysis.view import show_analysis

type ChartBuilder = Callable[..., Any]

_REFRESH_KEY = "results-refresh-token"
# A larger study's analysis takes seconds, so it uses a snapshot until Refresh is pressed.
_MAX_LIVE_RESPONDENTS = 1000


def show_results(stored: StoredStudy, is_clean: bool = False) -> None:
    filters, context = show_filters(stored.code, is_clean), get_context()
    if st.button("Refresh"):
        st.session_state[_REFRESH_KEY] = stored.changes
    refresh_token = st.session_state.setdefault(_REFRESH_KEY, stored.changes)
    status = JobStatus(context.result_table_queue, stored.code, "Computing the results…")
    job = partial(_load_responses, context.studies, stored.code, filters, refresh_token)
    responses, dataset = status.run(
        (stored.code, stored.version, filters, refresh_token), job, False
    )
    if dataset and dataset.answer_count != _count_answers(responses):
        show_alert("New answers have arrived. Press Refresh to include them in the analysis.")

    def show_study_tables() -> None:
        key = (stored.code, responses.stored.version, filters, "tables")
        tables = status.run(key, partial(_compute_tables, context.studies, responses), False)
        st.subheader("Responses", anchor=False)
        if stored.simulated:
            show_alert("These respondents are simulated.")
        counts = tables["counts"]
        names = counts["measure"].str.replace("_", " ")
        show_template("study_counts", counts=dict(zip(names, counts["respondents"], strict=True)))
        if len(tables) == 1:
            show_alert(
                "No answers to show yet. Open the study and send its link, or leave out fewer."
            )
            return
        _show_answer_sections(responses, tables)
        _show_quality_sections(responses, tables)
        if dataset:
            _show_method_buttons(stored.code)

    if dataset:
        show_analysis(dataset, False, show_study_tables)
    else:
        show_study_tables()


def _load_responses(
    studies: StudyService,
    code: str,
    filters: tuple[bool, tuple[str, ...]],
    refresh_token: int,
    progress: object = None,
) -> tuple[Responses, Dataset | None]:
    def load_dataset() -> Dataset:
        return studies.load_responses(code, *filters).dataset

    responses = studies.load_responses(code, *filters)
    try:
        if len(responses.respondents) <= _MAX_LIVE_RESPONDENTS:
            return responses, responses.dataset
        get_study = partial(studies.get_study, code)
        return responses, studies.snapshots.get_dataset(
            get_study, filters, load_dataset, refresh_token
        )
    except NantonacError:  # There are no orders or ratings yet.
        return responses, None


def _count_answers(responses: Responses) -> int:
    steps = responses.get_answered_steps(*ITEM_STEP_KINDS)
    return sum(int(np.isfinite(answers.value).sum()) for answers in steps)


def _compute_tables(
    studies: StudyService, responses: Responses, progress: object = None
) -> dict[str, pd.DataFrame]:
    has_answers = responses.respondents["steps_done"].any()
    names = TABLE_BUILDERS.keys() - {"consensus"} if has_answers else {"counts"}
    return {name: studies.compute_result_table(responses, name) for name in names}


def _show_method_buttons(code: str) -> None:
    st.subheader("Run the recommendation methods", anchor=False)
    st.caption("Try it and Experiments can use this study. Clean means finished, with no flag.")
    with st.container(horizontal=True):
        if st.button("Use all responses"):
            _open_data_page(code)
        if st.button("Use the clean responses"):
            if get_context().studies.load_responses(code, True, FLAGS).respondents.size:
                _open_data_page(f"{code}{CLEAN_SUFFIX}")
            show_alert("Every response is unfinished or has a flag.", "problem")


def _open_data_page(study_source: str) -> NoReturn:
    select_dataset(f"{SOURCE_PREFIX}{study_source}")
    st.switch_page(get_page("data"))


def _show_answer_sections(responses: Responses, tables: dict[str, pd.DataFrame]) -> None:
    table = tables["ratings"]
    if step := _select_step("Ratings of each item", responses, table):
        _show_chart(responses, charts.build_ratings_chart, table, step)
    table = tables["choices"]
    if step := _select_step("Choices", responses, table):
        _show_chart(responses, charts.build_choices_chart, table, step)
    table = tables["comments"]
    if step := _select_step("Written answers", responses, table):
        st.dataframe(table.loc[table["step"] == step, ["respondent", "text"]], hide_index=True)


def _show_quality_sections(responses: Responses, tables: dict[str, pd.DataFrame]) -> None:
    def show_section(name: str, title: str, build_chart: ChartBuilder, caption: str) -> None:
        if len(tables[name]):
            st.subheader(title, anchor=False)
            st.caption(caption)
            _show_chart(responses, build_chart, tables[name])

    caption = "Those who stopped may yet come back."
    show_section("drop-out", "Drop-out", charts.build_drop_out_chart, caption)
    caption = "How long each step was open in the browser."
    show_section("times", "Time taken", charts.build_times_chart, caption)
    caption = "A contradiction is to sort one item above another, yet rate it lower."
    show_section("contradictions", "Contradictions", charts.build_contradictions_chart, caption)
    caption = "Each person's start order is random. If an interval leaves out 0, it swayed them."
    title = "Did the start order matter?"
    show_section("start-order", title, charts.build_start_order_chart, caption)


def _select_step(title: str, responses: Responses, table: pd.DataFrame) -> str | None:
    """Show a section's header and return the selected step id, or None if `table` is empty."""
    steps: list[str] = list(dict.fromkeys(table["step"]))
    if not steps:
        return None
    st.subheader(title, anchor=False)
    step = st.selectbox("Step", steps, key=f"step-{title}") if len(steps) > 1 else steps[0]
    st.text(responses.study.expanded_steps[step].prompt)
    return step


def _show_chart(
    responses: Responses, build_chart: ChartBuilder, table: pd.DataFrame, *selection: str
) -> None:
    """Show a chart and its table. `selection` is empty or `(step,)`."""
    spec = get_context().studies.cache.get_current(
        responses.stored,
        (responses.applied_filters, build_chart, selection),
        lambda _: build_chart(table, *selection).to_dict(validate=False),
    )
    st.vega_lite_chart(spec=spec, width="stretch")
    with st.expander("The numbers"):
        rows = table[table["step"] == selection[0]] if selection else table
        st.dataframe(rows.round(3), hide_index=True)
