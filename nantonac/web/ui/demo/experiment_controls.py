"""The Experiments page's controls. Their state is in the session, and mirrored in the URL."""

from dataclasses import replace
from functools import partial

import streamlit as st

from nantonac.charts.accuracy import get_metric_title
from nantonac.core.dataset import Dataset
from nantonac.core.errors import NantonacError
from nantonac.datasets.labels import get_evidence_warning
from nantonac.datasets.published import PAPER_USERS
from nantonac.demo import curves
from nantonac.demo.columns import list_applicable_methods
from nantonac.demo.curves import CurvePlan
from nantonac.demo.experiment_link import ExperimentView, format_query, parse_query
from nantonac.methods.registry import METHODS
from nantonac.survey.sources import load_for_viewer
from nantonac.web.context import get_context
from nantonac.web.ui.common import background_jobs
from nantonac.web.ui.common.session import get_current_dataset, get_snapshot_pin, is_organiser
from nantonac.web.ui.common.views import show_alert, show_error, show_source_note

JOB_KEY = "experiment-job"
# Keyed by the parameter or setting of `evaluate` that each field sets.
FIELD_LABELS = frozendict(
    methods="Methods to compare",
    items="Items per person",
    users="People in the database",
    k="Taste groups (k)",
    repeats="Samples",
    seed="Seed",
)


def get_experiment_dataset() -> Dataset:
    """Return the data set that the URL names, if the visitor may see it, or the selected one."""
    pin = get_snapshot_pin()  # Another version of a live study would discard the experiment.
    selected = get_current_dataset(pin)
    name = st.query_params.get("data", selected.source)
    if name == selected.source:
        return selected
    return load_for_viewer(get_context().studies, name, is_organiser(), pin) or selected


def get_dataset_key(dataset: Dataset) -> tuple[str, ...]:
    return dataset.origin, dataset.fingerprint, dataset.source


def show_controls(dataset: Dataset) -> ExperimentView:
    """Display the controls, start the experiment that they request, and return their state."""
    state = st.session_state
    query = st.query_params.to_dict()
    if query and query != state.get("experiment-query"):
        _restore_link(dataset, query)
    elif state.get("experiment-dataset") != get_dataset_key(dataset):
        # A study's result must go too: its answers may have been withdrawn or deleted since.
        _set_view(dataset, _get_default_view(dataset))

    left, right = st.columns([2, 3])
    metric = left.pills(
        "Measure",
        curves.list_metric_choices(dataset),
        required=True,
        format_func=get_metric_title,
        wrap=True,
        key="experiment-metric",
        persist_state="session",
    )
    method_ids = right.multiselect(
        FIELD_LABELS["methods"],
        [option for option in list_applicable_methods(dataset) if option != "popular"],
        format_func=lambda method_id: METHODS[method_id].name,
        wrap=True,
        key="experiment-methods",
        persist_state="session",
    )
    with st.expander("Run your own experiment", expanded=not curves.is_sushi_survey(dataset)):
        show_source_note(dataset)
        if dataset.simulated:
            show_alert(get_evidence_warning(dataset), "problem")
        if plan := _show_form(dataset, tuple(method_ids)):
            _start_experiment(dataset, plan)
    view = ExperimentView(str(metric), tuple(method_ids), state.get("experiment-plan"))
    state["experiment-query"] = (
        {} if view == _get_default_view(dataset) else format_query(dataset, view)
    )
    if state["experiment-query"] != query:
        st.query_params.from_dict(state["experiment-query"])
    return view


def discard_experiment() -> None:
    st.session_state["experiment-plan"] = None
    background_jobs.cancel_job(JOB_KEY)


def _get_default_view(dataset: Dataset) -> ExperimentView:
    applicable = set(list_applicable_methods(dataset)) - {"popular"}
    method_ids = tuple(filter(applicable.__contains__, curves.list_default_methods(dataset)))
    return ExperimentView(curves.list_metric_choices(dataset)[0], method_ids)


def _restore_link(dataset: Dataset, query: dict[str, str]) -> None:
    view = _get_default_view(dataset)
    try:
        linked_view = parse_query(dataset, query)
    except NantonacError as error:
        show_error(error.message)
    else:
        has_methods = "show" in query or "methods" in query
        view = linked_view if has_methods else replace(view, metric=linked_view.metric)
    _set_view(dataset, view)


def _set_view(dataset: Dataset, view: ExperimentView) -> None:
    item_choices, user_choices = curves.list_size_choices(dataset)
    user_sizes = [size for size in user_choices if size <= PAPER_USERS][-3:]
    plan = view.plan or CurvePlan((), tuple(item_choices[-5:]), tuple(user_sizes))
    values = {
        "dataset": get_dataset_key(dataset),
        "metric": view.metric,
        "methods": [method_id for method_id in view.displayed_methods if method_id != "popular"],
        "items": list(plan.item_sizes),
        "users": list(plan.user_sizes),
        **plan.settings,
    }
    st.session_state.update({f"experiment-{name}": value for name, value in values.items()})
    if view.plan:
        _start_experiment(dataset, view.plan)
    else:
        discard_experiment()


def _start_experiment(dataset: Dataset, plan: CurvePlan) -> None:
    st.session_state["experiment-plan"] = plan
    job_key = (get_dataset_key(dataset), plan)
    background_jobs.start_job(JOB_KEY, job_key, partial(curves.run_plan, dataset, plan))


def _show_form(dataset: Dataset, method_ids: tuple[str, ...]) -> CurvePlan | None:
    """Return the plan, if Run was pressed."""
    with st.form("experiment", border=False):
        columns = zip(
            st.columns(2), ("items", "users"), curves.list_size_choices(dataset), strict=True
        )
        item_sizes, user_sizes = (
            column.pills(
                FIELD_LABELS[name],
                choices,
                selection_mode="multi",
                key=f"experiment-{name}",
                persist_state="session",
            )
            for column, name, choices in columns
        )
        with st.container(horizontal=True, vertical_alignment="bottom"):
            settings = {
                name: st.number_input(
                    FIELD_LABELS[name],
                    values[0],
                    values[-1],
                    width=140,
                    key=f"experiment-{name}",
                    persist_state="session",
                )
                for name, values in curves.SETTING_RANGES.items()
            }
            if not st.form_submit_button("Run", type="primary", width=140):
                return None
    return CurvePlan(method_ids, tuple(sorted(item_sizes)), tuple(sorted(user_sizes)), **settings)
