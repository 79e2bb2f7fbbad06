"""The Chart page."""

import streamlit as st

from gamla_core import figures, ui, wording
from gamla_core.dataset import Dataset
from gamla_core.errors import counted
from gamla_core.ui import chart_view
from gamla_core.ui.described import described, is_surface, scale_notes
from gamla_core.workspace import store

MOST_PICTURES, MOST_LISTED = 96, 10_000


def choose_look(fitted: store.ModelEntry) -> chart_view.Look:
    usual, seen = chart_view.usual_look(fitted), described(fitted)
    axes, grid, solid, thumbnails = usual.axes, usual.grid, usual.solid, usual.thumbnails
    with st.container(horizontal=True, vertical_alignment="bottom", gap="medium"):
        choices = chart_view.color_choices(fitted)
        color = ui.controls.choice("Colour by", "color", choices, of=fitted.data, width=220)
        if is_surface(fitted):
            grid = ui.controls.number("Grid lines", "grid", grid, 0, 80, widget=st.slider, step=4, width=220)
            solid = ui.controls.toggle("Fitted surface", "solid", solid, of=fitted.data, help="In place of the points.")
        elif len(among := chart_view.axis_choices(fitted)) > 2:
            label, hint = "Axes (two or three)", "A loop can be drawn on two."
            chosen = ui.controls.several(label, "axes", among, axes, of=fitted, max_selections=3, width=340, help=hint)
            axes = tuple(dict.fromkeys([*chosen, *axes]))[: max(len(chosen), 2)]
        if seen.data.image_shape:
            hint = "On a chart with two axes."
            thumbnails = ui.controls.toggle("Thumbnails", "thumbnails", True, disabled=len(axes) == 3, help=hint)
    return chart_view.Look(color, axes, grid, solid, thumbnails)


def show_selection(fitted: store.ModelEntry, look: chart_view.Look, data: Dataset) -> None:
    with st.container(horizontal=True, vertical_alignment="center"):
        st.markdown(f"**{counted(len(data), 'row')} selected.**", width="content")
        st.button("Clear", on_click=ui.viewer.state(chart_view.view_key(fitted, look)).loop.clear)
        if not len(data):
            return
        ui.download("Selected rows", f"{fitted.stem} selected.csv", data, {"rows": len(data), "flip": fitted.flipped})
    if data.image_shape:
        sheet = figures.contact_sheet(figures.pictures_of(data, data.points[:MOST_PICTURES]), 24)
        titles = [f"The first {MOST_PICTURES}"] if len(data) > MOST_PICTURES else []
        ui.viewer.show(ui.viewer.Picture(sheet), key="chart_selection", height=200, titles=titles)
    elif data.points.shape[1] > 3:
        st.dataframe(data.to_frame().set_axis(data.rows).iloc[:MOST_LISTED], height=260)


fitted = ui.require_model()
look = choose_look(fitted)
selected = chart_view.show(fitted, look)
with st.container():
    if selected is not None:
        show_selection(fitted, look, selected)
report = fitted.model.report_
facts = wording.report_figures(report, fitted.model.dim_, described(fitted).unit)
shown = ("Charts", "Stretch", "Folds", "Overlaid", "Strays", "Held-out RMS")
ui.metrics({"Fit": report.verdict} | {name: facts[name] for name in shown if name in facts}, wording.REPORT_HELP)
ui.notes([*report.findings, *scale_notes(fitted)])
