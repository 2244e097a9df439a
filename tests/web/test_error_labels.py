"""Errors on the Experiments page name its fields, not Python parameters."""

from types import SimpleNamespace

import pytest
from streamlit.testing.v1 import AppTest

from nantonac import NantonacError
from nantonac.demo.curves import CurvePlan, run_plan
from tests.factories import make_two_cluster_dataset


def render_failed_job():
    from nantonac.web.ui.common.background_jobs import poll_job
    from nantonac.web.ui.demo.experiment_controls import FIELD_LABELS

    poll_job("job", FIELD_LABELS)


@pytest.mark.parametrize(
    ("plan", "expected"),
    [
        (CurvePlan(("rcr",), (4,), (1,)), "“People in the database” must be an integer"),
        (CurvePlan(("rcr",), (4,), (10,), repeats=0), "“Samples” must be an integer"),
        (CurvePlan(("rcr",), (1,), (10,)), "“Items per person” must be an integer"),
    ],
)
def test_follow_job_invalid_parameter_displays_field_label(plan, expected):
    with pytest.raises(NantonacError) as raised:
        run_plan(make_two_cluster_dataset(), plan)
    app = AppTest.from_function(render_failed_job, default_timeout=60)
    app.session_state["job"] = SimpleNamespace(state="failed", result=raised.value)
    (alert,) = app.run().get("html")
    assert expected in alert.proto.body
