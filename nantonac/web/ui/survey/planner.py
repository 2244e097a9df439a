"""The planning form under a study's Settings: simulate its precision by number of respondents."""

from functools import partial

import streamlit as st

from nantonac.analysis.power import MAX_SD, PlanSettings
from nantonac.core.errors import InvalidParameterError, NantonacError
from nantonac.survey.definition.parsing import validate_study
from nantonac.survey.planning import plan_study
from nantonac.survey.storage.drafts import Draft
from nantonac.web.ui.common.background_jobs import poll_job, start_job
from nantonac.web.ui.common.views import show_error, show_template

_LABELS = frozendict(
    respondents="Numbers of respondents",
    top="Top items to find",
    spread="Spread between items",
    heterogeneity="Spread between respondents",
)


def show_planner(draft: Draft) -> None:
    """Plan the study with its pending edits. A result is hidden once the design changes."""
    st.subheader("How many respondents?", anchor=False)
    if draft.error_message:
        st.caption("Correct the settings to simulate the study.")
        return
    design = repr([draft.applicable_data[name] for name in ("items", "sets", "steps")])
    key, defaults = f"plan-{draft.stored.code}", PlanSettings()
    state_key = f"{key}-{hash(design)}"
    with st.form(key):
        default_sizes = ", ".join(map(str, defaults.respondents))
        sizes = st.text_input(
            _LABELS["respondents"], default_sizes, key=f"{key}-respondents", persist_state="session"
        )
        top = st.number_input(
            _LABELS["top"],
            1,
            value=None,
            placeholder="5, or half of the items",
            key=f"{key}-top",
            persist_state="session",
        )
        spread, heterogeneity = (
            column.number_input(
                _LABELS[name],
                0.0,
                MAX_SD,
                getattr(defaults, name),
                0.1,
                "%g",
                key=f"{key}-{name}",
                persist_state="session",
            )
            for column, name in zip(st.columns(2), ("spread", "heterogeneity"), strict=True)
        )
        st.caption("Both are standard deviations of utility. If unsure, keep the defaults.")
        is_submitted = st.form_submit_button("Simulate the study")
    if is_submitted:
        try:
            settings = PlanSettings(_parse_sizes(sizes), top, spread, heterogeneity)
        except NantonacError as error:
            show_error(error.message, _LABELS)
            return
        job_function = partial(plan_study, validate_study(draft.applicable_data), settings)
        start_job(state_key, (state_key, settings), job_function)
    if job := poll_job(state_key, _LABELS):
        show_template("study_plan", rows=job.result.to_dict("records"), **job.result.attrs)


def _parse_sizes(text: str) -> tuple[int, ...]:
    try:
        return tuple(map(int, text.replace(",", " ").split()))
    except ValueError:
        raise InvalidParameterError("respondents", text, "integers such as 50, 100") from None
