"""The response filter that a study's Results and Export sections share."""

import streamlit as st

from nantonac.survey.responses import FLAGS, UNFINISHED
from nantonac.web.context import get_context


def show_filters(code: str, is_clean: bool = False) -> tuple[bool, tuple[str, ...]]:
    """Show the filter and return `(finished_only, excluded_flags)`. `is_clean` preselects all."""
    options = [UNFINISHED, *FLAGS]
    exclusions = st.pills(
        "Leave out",
        options,
        selection_mode="multi",
        default=options if is_clean else None,
        format_func=lambda name: name.replace("_", " ").capitalize(),
        key=f"without-{code}{'-clean' * is_clean}",
        bind="query-params",
        persist_state="session",
    )
    filters = UNFINISHED in exclusions, tuple(flag for flag in exclusions if flag != UNFINISHED)
    studies = get_context().studies
    included_count = total_count = studies.count_responses(code).started
    if exclusions:
        with st.spinner("Counting…"):
            included_count = len(studies.load_responses(code, *filters).respondents)
    total_count = max(total_count, included_count)  # Responses may arrive between the two queries.
    st.caption(f"{included_count:,} of {total_count:,} responses. Nothing is deleted.")
    return filters
