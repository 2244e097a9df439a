"""Show a paper's reproduction report, and rerun the reproduction on request."""

from collections.abc import Iterable
from functools import partial

import streamlit as st

from nantonac.core.dataset import Dataset
from nantonac.papers import reproduction
from nantonac.papers.report import Block, Charts, load_report_macros
from nantonac.papers.reproduction import Reproduction
from nantonac.survey.sources import load_for_viewer
from nantonac.web.context import get_context
from nantonac.web.ui.common import background_jobs
from nantonac.web.ui.common.views import show_alert


def show_report(paper_id: str) -> None:
    stored = reproduction.load_shipped_reproduction(paper_id)
    st.html(str(load_report_macros().styles()))
    header, sections = st.container(), st.container(gap="xsmall")
    report = (_show_rerun(stored) or stored).report
    header.html(str(load_report_macros().head(report)))
    for section in report.sections:
        label = section.title + f" :gray-badge[{section.agreement}]" * bool(section.agreement)
        with sections.expander(label):
            show_blocks(section.blocks)


def show_blocks(blocks: Iterable[Block]) -> None:
    for block in blocks:
        if not isinstance(block, Charts):
            st.html(str(load_report_macros().block(block)))
            continue
        for spec, column in zip(block.specs, st.columns(len(block.specs)), strict=True):
            column.vega_lite_chart(spec=spec, width="stretch", alt=spec["title"])


def _show_rerun(stored: Reproduction) -> Reproduction | None:
    """Show the rerun's button, progress or outcome. Return its result once it has finished.

    Any visitor may start it: it has no options, so all sessions share one job and its result,
    and it uses one core in the worker, at a lower priority than the pages.
    """
    paper, state_key = stored.paper, f"reproduce-{stored.paper.id}"
    dataset = _find_paper_dataset(paper)
    if dataset is None:
        show_alert(
            f"These results come with Nantonac. To rerun them here, install the paper's data "
            f"on the Organiser page, or with `nantonac data fetch {paper.data.name}`."
        )
        return None
    job_key = ("reproduce", paper.id, dataset.fingerprint)
    result: Reproduction | None = get_context().experiment_queue.results.get(job_key)
    if result is None and (job := background_jobs.poll_job(state_key)):
        result = job.result
    if result is not None:
        changed_tables = result.find_changed_tables(stored)
        verdict = "differs from" if changed_tables else "matches"
        message = f"This is a fresh run on this server. It {verdict} the stored one."
        show_alert(message, "problem" if changed_tables else "good")
        return result
    if state_key not in st.session_state:
        function = partial(reproduction.reproduce, paper.id, dataset, seed=stored.seed, workers=1)
        arguments = (state_key, job_key, function)
        st.button("Rerun on this server", on_click=background_jobs.start_job, args=arguments)
    return None


def _find_paper_dataset(paper: reproduction.Paper) -> Dataset | None:
    dataset = (
        load_for_viewer(get_context().studies, paper.data.name, organiser=False)
        or get_context().get_served_dataset()
    )
    return dataset if paper.matches_dataset(dataset) and not dataset.is_from_study else None
