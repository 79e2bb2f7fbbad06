"""The Chart page."""

import numpy as np
import streamlit as st

import gamla_core as gc
from gamla_core import figures, ui, wording
from gamla_core.ui import chart_view
from gamla_core.ui.described import described, is_surface
from gamla_core.workspace import store

MOST_PICTURES = 96


def choose_look(fitted: store.ModelEntry) -> chart_view.Look:
    usual, seen = chart_view.usual_look(fitted), described(fitted)
    axes, grid, solid, thumbnails = usual.axes, usual.grid, usual.solid, usual.thumbnails
    with st.container(horizontal=True, vertical_alignment="bottom", gap="medium"):
        choices = chart_view.color_choices(fitted)
        color = st.selectbox("Colour by", choices, key=f"chart/color/{fitted.id}", persist_state="session", width=220)
        if is_surface(fitted):
            grid = st.slider("Grid lines", 0, 80, grid, 4, key="chart/grid", persist_state="session", width=220)
            solid = st.toggle(
                "Fitted surface", key="chart/solid", persist_state="session", help="In place of the points."
            )
        elif len(chart_view.axis_choices(fitted)) > 2:
            chosen = st.multiselect(
                "Axes (two or three)",
                chart_view.axis_choices(fitted),
                axes,
                max_selections=3,
                key=f"chart/axes/{fitted.id}",
                persist_state="session",
                width=340,
            )
            axes = tuple(dict.fromkeys([*chosen, *axes]))[: max(len(chosen), 2)]
        if seen.data.image_shape:
            thumbnails = st.toggle("Thumbnails", True, disabled=len(axes) == 3, help="On a chart with two axes.")
    return chart_view.Look(color, axes, grid, solid, thumbnails)


def show_selection(fitted: store.ModelEntry, selected: np.ndarray) -> None:
    seen = described(fitted)
    among = np.isin(seen.rows, selected)
    data = seen.data.take(among)
    with st.container(horizontal=True, vertical_alignment="center"):
        drawn = " of those drawn" if len(seen.rows) < len(seen.whole) else ""
        st.markdown(f"**{len(data):,} rows{drawn} are selected.**", width="content")
        if st.button("Clear"):
            ui.viewer.state(f"chart/{fitted.id}").selected = selected[:0]
            st.rerun()
        results = {"row": seen.rows[among], **seen.table[among]}
        ui.download("Selected rows", "selected.csv", lambda path: gc.write(path, data.with_results(results)))
    if data.image_shape:
        sheet = figures.contact_sheet(figures.pictures_of(data, data.points[:MOST_PICTURES]), 24)
        titles = [f"The first {MOST_PICTURES}"] if len(data) > MOST_PICTURES else []
        ui.viewer.show(ui.viewer.Picture(sheet), key="chart_selection", height=200, titles=titles)
    elif data.points.shape[1] > 3:
        st.dataframe(data.to_frame().set_axis(seen.rows[among]), height=260)


fitted = ui.require_model()
selected = chart_view.show(fitted, choose_look(fitted), "chart")
if len(selected):
    show_selection(fitted, selected)
report = fitted.model.report_
facts = wording.report_figures(report, fitted.model.dim_, described(fitted).unit)
shown = ("Charts", "Stretch", "Folds", "Strays", "Held-out RMS")
ui.metrics({"Fit": report.verdict} | {name: facts[name] for name in shown if name in facts}, wording.REPORT_HELP)
ui.notes(report.findings)
