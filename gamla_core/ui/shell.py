"""What surrounds every page: the menu, the choice of data set and model, and running jobs."""

from collections.abc import Callable, Sequence
from typing import TypeVar

import streamlit as st

from gamla_core import samples
from gamla_core.resources import ASSETS
from gamla_core.ui import current, viewer, warm_up
from gamla_core.ui.navigation import MENU, pages
from gamla_core.ui.widgets import bar, friendly, text
from gamla_core.workspace import store
from gamla_core.workspace.jobs import runner

AnyEntry = TypeVar("AnyEntry", bound=store.Entry)


def main() -> None:
    """Run once for every change in a browser tab."""
    warm_up.wait()
    st.set_page_config(page_icon=str(ASSETS / "icon.svg"), layout="wide", initial_sidebar_state=232)
    st.logo(str(ASSETS / "logo.svg"), icon_image=str(ASSETS / "icon.svg"), size="large")
    st.html(ASSETS / "app.css")
    menu = {
        section: [st.Page(page.path, title=page.title, icon=page.icon, url_path=page.address) for page in listed]
        for section, listed in MENU.items()
    }
    page = st.navigation(menu, expanded=True)
    st.set_page_config(page_title=f"{page.title} · GAMLA Explorer")
    try:
        with friendly():
            _draw_header(page.title)
            page.run()
    finally:
        warm_up.begin()


def _draw_header(title: str) -> None:
    if not store.datasets():
        with friendly():
            current.add_sample(next(iter(samples.SAMPLES)))
    data = current.current_data()
    st.session_state[viewer.DEFAULT_CAMERA] = title
    heading, data_slot, model_slot = st.columns([2.3, 1, 1], vertical_alignment="top")
    heading.title(title, anchor=False)
    heading.caption(pages()[title].summary)
    if data and pages()[title].choosers:
        st.session_state[viewer.DEFAULT_CAMERA] = data.facts.get("camera", data.id)
        with data_slot:
            _chooser("Data set", store.datasets(), data, current.choose_data)
        with model_slot:
            _chooser("Model", store.models(data), current.current_model(), current.choose_model)
    if any(job.active for job in runner.find()):
        with st.sidebar:
            _running_jobs()


def _chooser(
    label: str, entries: Sequence[AnyEntry], chosen: AnyEntry | None, choose: Callable[[AnyEntry], None]
) -> None:
    by_id = {entry.id: entry for entry in entries}
    key = f"chooser/{label}/{chosen and (chosen.id, chosen.name)}"
    st.selectbox(
        label,
        list(by_id),
        list(by_id).index(chosen.id) if chosen and chosen.id in by_id else None,
        lambda id: by_id[id].name,
        key=key,
        on_change=lambda: choose(by_id[st.session_state[key]]),
        placeholder="None yet",
        disabled=not entries,
    )


@st.fragment(run_every=1)
def _running_jobs() -> None:
    active = [job for job in reversed(runner.find()) if job.active]
    if not active:
        st.rerun()
    for job in active:
        bar(job.fraction, text(job.label))
