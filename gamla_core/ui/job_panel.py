"""Background jobs as pages see them."""

from collections.abc import Callable, Iterator
from contextlib import contextmanager

import streamlit as st
from streamlit.delta_generator import DeltaGenerator

from gamla_core.errors import counted
from gamla_core.ui.widgets import bar, text
from gamla_core.workspace.jobs import Job, runner

start_job = runner.submit

POLL_SECONDS = 0.3
_FOLLOWED, _WATCHED = "jobs_on_the_page", "jobs_in_the_corner"


def is_running(kind: str, about: str | None = None) -> bool:
    return any(job.active for job in runner.find(kind, about))


def job_panel(kind: str, about: str | None = None, detail: Callable[[Job], None] | None = None) -> Job | None:
    """Show the jobs of this kind: progress and Cancel, or why the last one failed. Returns the newest that is done.

    detail: draws more about a job while it runs.
    """
    jobs = runner.find(kind, about)
    # One container, whatever it holds, so that the page below keeps its place when a job ends.
    with st.container():
        for job in reversed(jobs):
            if job.active:
                st.session_state[_FOLLOWED].add(job.id)
                _follow(job, detail)
        if jobs and jobs[0].state == "failed":
            st.session_state[_FOLLOWED].add(jobs[0].id)
            with st.container(horizontal=True, vertical_alignment="center"):
                st.error(_failure(jobs[0]), icon=":material/error:")
                st.button(
                    "Dismiss", key=f"dismiss/{jobs[0].id}", on_click=runner.dismiss, args=jobs[:1], type="tertiary"
                )
        elif jobs and jobs[0].state == "cancelled":
            st.caption(f"{text(jobs[0].label)} was cancelled.")
    return next((job for job in jobs if job.state == "done"), None)


@contextmanager
def other_jobs(corner: DeltaGenerator, active: set[str]) -> Iterator[None]:
    """After the page in the block, show in the `corner` every job under way that the page did not.

    active: the ids of those that were under way before the page ran. If one has ended since, the page runs again.
    """
    followed = st.session_state[_FOLLOWED] = set()
    yield
    jobs = runner.find()
    for job in jobs:
        if job.state == "failed" and job.id in st.session_state.get(_WATCHED, set()) - followed:
            st.toast(_failure(job), icon=":material/error:", duration="infinite")
    watched = st.session_state[_WATCHED] = (active | {job.id for job in jobs if job.active}) - followed
    with corner:
        for job in reversed(jobs):
            if job.id in watched:
                _follow(job, None)


def _failure(job: Job) -> str:
    return f"{text(job.label)} failed. {text(job.message)}"


@st.fragment(run_every=POLL_SECONDS)
def _follow(started: Job, detail: Callable[[Job], None] | None) -> None:
    jobs = runner.find()
    job = next((job for job in jobs if job.id == started.id and job.active), None)
    if job is None:
        st.rerun()
    ahead = sum(other.active and other.id < job.id for other in jobs)
    stage = f"Waiting for {counted(ahead, 'other job')}" if job.state == "queued" and ahead else job.stage
    with st.container(border=True):
        with st.container(horizontal=True, vertical_alignment="center"):
            bar(job.fraction, f"**{text(job.label)}** · {text(stage)}")
            st.button("Cancel", key=f"cancel/{job.id}", on_click=runner.cancel, args=(job,))
        if detail:
            detail(job)
