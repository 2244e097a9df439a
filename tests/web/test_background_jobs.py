from streamlit.testing.v1 import AppTest


def start_jobs_of_two_pages():
    import time

    import streamlit as st

    from nantonac.web.context import AppContext
    from nantonac.web.ui.common.background_jobs import cancel_job, start_job

    with AppContext().activate():
        for name in ("experiment", "paper"):
            start_job(name, name, lambda report_progress: time.sleep(60))
        experiment, paper = st.session_state["experiment"], st.session_state["paper"]
        cancel_job("paper")
        st.json([job.state == "failed" for job in (experiment, paper)])


def test_start_and_cancel_job_other_state_key_keeps_running():
    app = AppTest.from_function(start_jobs_of_two_pages, default_timeout=60).run()
    assert app.json[0].value == "[false, true]"
