"""What surrounds every page: the menu, the choice of data set and model, running jobs, and downloads."""

from contextlib import suppress

import streamlit as st
from streamlit.delta_generator import DeltaGenerator

from gamla_core import samples
from gamla_core.resources import ASSETS
from gamla_core.ui import controls, current, downloads, guidance, shelf, tab, viewer, warm_up
from gamla_core.ui.job_panel import other_jobs
from gamla_core.ui.navigation import MENU, Page, pages
from gamla_core.ui.widgets import friendly
from gamla_core.workspace import store
from gamla_core.workspace.jobs import runner


def main() -> None:
    """Run once for every change in a browser tab."""
    tab.values()
    controls.take_edits()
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
    # These have fixed places, so that a longer or shorter page does not mount them anew.
    corner, script = st.container(key="corner", gap="xsmall"), st.container(key="unseen")
    downloads.begin(page.title, corner)
    try:
        with friendly():
            active = {job.id for job in runner.find() if job.active}
            with other_jobs(corner, active), friendly():
                next_step = _draw_header(pages()[page.title], active)
                tab.write_address()
                with friendly(), suppress(current.PageEnded):
                    page.run()
                guidance.show(pages()[page.title], next_step)
        tab.write_address()
        files = downloads.hand_over()
        with script:
            tab.run_script(files)
    finally:
        warm_up.begin()


def _draw_header(page: Page, active: set[str]) -> DeltaGenerator:
    """Returns the place beside the title."""
    st.session_state[viewer.DEFAULT_CAMERA] = page.title
    heading, data_slot, model_slot = st.columns([2.3, 1, 1], vertical_alignment="top")
    heading = heading.container(gap=None)
    title_row = heading.container(horizontal=True, vertical_alignment="center")
    title_row.title(page.title, anchor=False, width="content")
    heading.caption(page.summary)
    if store.is_new():
        with friendly():
            current.add_sample(next(iter(samples.SAMPLES)))
    if data := current.current_data():
        current.take_finished_fits(data, active)
    if page.choosers:
        with data_slot:
            current.chooser("Data set", "data", store.datasets(), on_change=_after_choice, placeholder="None")
        if data:
            st.session_state[viewer.DEFAULT_CAMERA] = data.facts.get("camera", data.id)
            current.current_model()
            models = store.models(data)
            none = "None" if models else "None yet"
            with model_slot:
                current.chooser(
                    "Model", "model", models, of=data, on_change=_after_choice, placeholder=none, disabled=not models
                )
    with st.container():
        shelf.damaged()
    return title_row


def _after_choice() -> None:
    if fitted := current.current_model():
        current.choose_model(fitted)
    elif data := current.current_data():
        current.choose_data(data)
