"""Accuracy curves by items per user and by number of training users."""

import streamlit as st

from nantonac.datasets.published import read_shipped_curves
from nantonac.demo.curves import SHIPPED_PLAN, is_sushi_survey
from nantonac.web.ui.common.background_jobs import poll_job
from nantonac.web.ui.common.views import show_alert, show_heading
from nantonac.web.ui.demo import experiment_controls as controls
from nantonac.web.ui.demo.experiments import show_curves

dataset = controls.get_experiment_dataset()
show_heading(
    "How accurate is each method?",
    "Each method is told part of what a person said, and has to predict the rest.",
    wide=True,
)
view = controls.show_controls(dataset)
job = poll_job(controls.JOB_KEY, controls.FIELD_LABELS, controls.discard_experiment)
if job and view.plan:
    show_curves(dataset, view, view.plan, job.result)
    if is_sushi_survey(dataset):
        st.button("Back to the stored curves", on_click=controls.discard_experiment)
elif is_sushi_survey(dataset):
    show_alert(
        "These curves were measured on the real SUSHI survey and come with Nantonac."
        + dataset.simulated * " They are not from the simulated panel."
    )
    show_curves(dataset, view, SHIPPED_PLAN, read_shipped_curves())
elif controls.JOB_KEY not in st.session_state:
    show_alert("Press Run to measure the methods on this data.")
