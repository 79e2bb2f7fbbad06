"""Background jobs as pages see them."""

from collections.abc import Callable

import streamlit as st

from gamla_core.ui.widgets import bar, text
from gamla_core.workspace.jobs import Job, runner

start_job = runner.submit

POLL_SECONDS = 0.3


def latest_job(kind: str, about: str | None = None) -> Job | None:
    return next(iter(runner.find(kind, about)), None)


def job_panel(kind: str, about: str | None = None, detail: Callable[[Job], None] | None = None) -> Job | None:
    """Show the newest job of this kind: progress and Cancel, or why it failed. Returns it once it is done.

    detail: draws more about a job while it runs.
    """
    job = latest_job(kind, about)
    if job is None:
        return None
    if job.active:
        _follow(job, detail)
    elif job.state == "failed":
        with st.container(horizontal=True, vertical_alignment="center"):
            st.error(f"{text(job.label)} failed. {text(job.message)}", icon=":material/error:")
            st.button("Dismiss", key=f"dismiss/{job.id}", on_click=runner.dismiss, args=(job,), type="tertiary")
    elif job.state == "cancelled":
        st.caption(f"{text(job.label)} was cancelled.")
    return job if job.state == "done" else None


@st.fragment(run_every=POLL_SECONDS)
def _follow(started: Job, detail: Callable[[Job], None] | None) -> None:
    jobs = runner.find()
    job = next((job for job in jobs if job.id == started.id and job.active), None)
    if job is None:
        st.rerun()
    ahead = sum(other.active and other.id < job.id for other in jobs)
    stage = f"Waiting for {ahead} other job{'s' * (ahead > 1)}" if job.state == "queued" and ahead else job.stage
    with st.container(border=True):
        with st.container(horizontal=True, vertical_alignment="center"):
            bar(job.fraction, f"**{text(job.label)}** · {text(stage)}")
            st.button("Cancel", key=f"cancel/{job.id}", on_click=runner.cancel, args=(job,))
        if detail:
            detail(job)
