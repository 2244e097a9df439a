"""Lay out an analysis: the conclusion first, then each section as it is computed."""

from collections.abc import Callable
from functools import partial

import streamlit as st

from nantonac.analysis.report import REPORT_FILENAME, load_macros, render_files
from nantonac.analysis.result import Analysis
from nantonac.analysis.sections import Section, build_sections
from nantonac.core.dataset import Dataset
from nantonac.core.errors import NantonacError
from nantonac.datasets.writers import to_csv
from nantonac.web.context import get_context
from nantonac.web.ui.common.file_download import render_download_button
from nantonac.web.ui.common.job_status import JobStatus, PageInterruptedError
from nantonac.web.ui.common.views import show_alert

# Below these numbers of answers and of respondent × item cells, a section takes less time than a
# worker process needs to start.
_MAX_THREAD_SIZE = 600_000
_MAX_THREAD_SEGMENTS_SIZE = 2_000


def show_analysis(
    dataset: Dataset, is_public: bool, show_appendix: Callable[[], None] = lambda: None
) -> None:
    """With `is_public`, show only what `core.privacy` allows for a visitor.

    `show_appendix` lays out the end of the page. It runs before the slow search for segments.
    """
    st.html(str(load_macros().render_styles()))
    question, sections = _select_question(dataset), list[Section]()

    def show_sections(*section_ids: str, by: str | None = None) -> bool:
        """Compute and show the sections. Return False if that fails."""
        arguments = (question, by, is_public, section_ids)
        # The fingerprint omits the labels that tables and the methods paragraph contain.
        labels = (dataset.source, dataset.design_note, hash(dataset.respondents))
        size = max(dataset.answer_count, len(dataset.respondents) * len(dataset.items))
        max_size = _MAX_THREAD_SEGMENTS_SIZE if "segments" in section_ids else _MAX_THREAD_SIZE
        context = get_context()
        queue = context.analysis_thread_queue if size <= max_size else context.analysis_queue
        status = JobStatus(queue, f"analysis-{section_ids[0]}", "Analysing…")
        try:
            new_sections = status.run(
                (dataset.fingerprint, dataset.min_group_size, labels, arguments),
                partial(_compute_sections, dataset, *arguments),
            )
        except NantonacError as error:
            if not isinstance(error, PageInterruptedError):
                show_alert(str(error))
            return False
        for section in new_sections:
            _show_section(section, has_title=section.id not in ("utilities", "groups"))
        sections.extend(new_sections)
        return True

    if not show_sections("utilities"):
        show_appendix()
        return
    show_sections("pairs", "agreement", "ratings")
    if names := [attribute.name for attribute in dataset.attributes]:
        st.subheader("Differences between groups", anchor=False)
        by = st.selectbox(
            "Compare groups by",
            names,
            None,
            key="by",
            bind="query-params",
            persist_state="session",
            placeholder="Choose an attribute",
        )
        if by is not None:
            show_sections("groups", by=by)
    container = st.container()
    show_appendix()
    with container:
        show_sections("segments")
        _show_report_button(sections)


def _show_report_button(sections: list[Section]) -> None:
    st.subheader("Report", anchor=False)
    st.caption("One HTML file that opens offline, with the CSV files, figures and methods.")
    render_download_button(
        "Download the report",
        lambda: render_files(sections)[REPORT_FILENAME].encode(),
        REPORT_FILENAME,
        "text/html",
        content_id="analysis",
    )
    with st.expander("Methods paragraph"):
        st.html(str(load_macros().render_methods(sections)))


def _select_question(dataset: Dataset) -> str | None:
    """Return the question to analyse, or None to pool those whose role is "preference"."""
    if len(dataset.question_groups) == 1:
        return None
    return st.selectbox(
        "Question",
        list(dataset.question_groups),
        None,
        key="question",
        bind="query-params",
        persist_state="session",
        placeholder="All preference questions",
    )


def _compute_sections(
    dataset: Dataset,
    question: str | None,
    by: str | None,
    is_public: bool,
    section_ids: tuple[str, ...],
    progress: object = None,
) -> list[Section]:
    selected = dataset.select_questions([question] if question else ())
    return build_sections(Analysis(selected, by, is_public=is_public), *section_ids)


def _show_section(section: Section, has_title: bool) -> None:
    macros = load_macros()
    if has_title:
        st.subheader(section.title, anchor=False)
    st.html(str(macros.render_conclusion(section)))
    if section.chart:
        st.vega_lite_chart(spec=section.chart, width="stretch", alt=section.title)
    st.html(str(macros.render_details(section)))
    if section.table is None:
        return
    with st.expander("The numbers"):
        st.html(str(macros.render_table(section)))
        for name, table in section.files.items():
            render_download_button(
                f"Download {name}.csv",
                partial(lambda frame: to_csv(frame).encode(), table),
                f"{name}.csv",
                "text/csv",
                content_id="analysis",
            )
