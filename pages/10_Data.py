"""The Data page."""

import numpy as np
import streamlit as st

from gamla_core import figures, io, samples, ui
from gamla_core.dataset import Dataset
from gamla_core.figures.coloring import rgb_of
from gamla_core.figures.columns import FILE_COLORS
from gamla_core.shape import Shape
from gamla_core.ui import current, fitting, isolating, navigation, reading_form, row_form, uploads
from gamla_core.ui.shelf import shelf
from gamla_core.workspace import store
from gamla_core.workspace.folder import home

MOST_TRIANGLES_DRAWN = 150_000
VIEW_HEIGHT = 380
PLAIN = "plain"


def open_something() -> None:
    left, right = st.columns([2.3, 2], vertical_alignment="bottom")
    with left:
        formats = ", ".join(suffix[1:].upper() for suffix in io.READABLE)
        upload = uploads.take_upload("Your own file", "data_upload", help=f"{formats}. It stays on this computer.")
    with right, st.container(horizontal=True, vertical_alignment="bottom"):
        name = st.selectbox("Or a sample", list(samples.SAMPLES), format_func=lambda name: samples.SAMPLES[name].title)
        sample, count, noise = samples.SAMPLES[name], None, None
        with st.popover("Options", disabled=sample.count is None):
            if sample.count is not None:
                most = 50 * sample.count
                count = st.number_input("Points", 100, most, sample.count, 1000, key=f"count/{name}")
            if sample.noise is not None:
                hint = "The standard deviation on every coordinate. The shapes are about 1 across."
                noise = st.number_input("Noise", 0.0, 0.5, sample.noise, 0.001, "%.3f", f"noise/{name}", hint)
        if st.button("Open sample"):
            current.add_sample(name, count, noise)
            st.rerun()
    with ui.friendly():
        if upload is not None:
            ui.choose_data(uploads.store_upload(upload))
            st.rerun()


@ui.remember("Drawing")
def picture(entry: store.DataEntry, color: str | None, step: str | None) -> ui.viewer.Panel:
    """step: an isolating step whose rows are to stand out."""
    data = entry.dataset
    if data.image_shape:
        shown = data.points[figures.sample_rows(len(data), 104)]
        return ui.viewer.Picture(figures.contact_sheet(figures.pictures_of(data, shown), 13))
    if data.points.shape[1] == 1:
        return figures.histogram(data.points[:, 0], data.column_names[0])
    coloring = figures.SURFACE if color in (None, PLAIN) else figures.color_by(data, color)
    space = figures.Space(data)
    scene, marked = space.scene(), isolating.highlighted(entry, step) if step else None
    if marked is not None and color != FILE_COLORS:
        # A scale's own warm colours could pass for marks.
        coloring = figures.SURFACE
    if data.points.shape[1] == 3 and data.faces is not None and len(data.faces) <= MOST_TRIANGLES_DRAWN:
        if marked is not None:
            coloring = figures.Coloring(np.where(marked[:, None], rgb_of(figures.HIGHLIGHT), rgb_of(figures.SURFACE)))
        scene.mesh(Shape(data.points, data.faces), coloring)
        scene.figure.update_traces(flatshading=True)
    else:
        scene.cloud(space.places, coloring, rows=data.rows, marked=marked)
    return scene


def color_choices(data: Dataset) -> list[str]:
    """Light alone shows a mesh best, unless it has colours or labels of its own."""
    names = [] if data.image_shape else figures.color_choices(data)
    if data.kind == "coordinates" and data.points.shape[1] == 3:
        is_bare_mesh = data.faces is not None and names[0] in data.column_names
        names.insert(0 if is_bare_mesh else 1, PLAIN)
    return names


@ui.remember("Counting")
def summaries(entry: store.DataEntry) -> tuple[dict[str, str], object]:
    return io.summary(entry.dataset), io.column_summary(entry.dataset)


def show(entry: store.DataEntry) -> None:
    data = entry.dataset
    view, side = st.columns([2.3, 1])
    with view:
        tool = isolating.choose_tool(entry) if isolating.applies(data) else None
    with side:
        with st.container():
            preview = isolating.offer_step(entry, tool)
        if store.models(entry):
            ui.link_to("Chart", "Explore its model")
        elif st.button("Fit this data set", type="primary", icon=":material/arrow_forward:", width="stretch"):
            if not ui.is_running(fitting.KIND, entry.id):
                fitting.fit_in_this_tab(entry)
            st.switch_page(navigation.pages()["Fit"].path)
        row_form.offer_ground(entry)
        st.markdown("  \n".join(f":gray[{name}] &nbsp; {ui.text(fact)}" for name, fact in summaries(entry)[0].items()))
        sample = samples.SAMPLES.get(entry.facts.get("sample", ""))
        ui.notes([*([sample.about] if sample else []), *reading_form.data_notes(entry)])
        colors = color_choices(data)
        color = ui.controls.choice("Colour by", "data-color", colors, of=entry) if colors else None
    with view:
        panel, file = picture(entry, color, preview.step), f"{entry.path.name} {entry.path.stat().st_size}"
        ui.viewer.show(panel, key=isolating.VIEW_KEY, height=VIEW_HEIGHT, subject=file, **preview.options)


open_something()
entry = ui.current_data()
readable = entry is not None and not reading_form.trouble(entry)
with st.container(), ui.friendly():
    if entry is None:
        st.info(current.why_no_data(), icon=":material/info:")
    elif readable:
        show(entry)
    else:
        reading_form.show(entry)

read, columns, rows, stored = st.tabs(
    ["What was read", "Columns and unit", "Crop and filter", "Stored data sets"], key="data_tab", on_change="rerun"
)
if entry and readable:
    if read.open:
        digits = st.column_config.NumberColumn(format="%.10g")
        read.dataframe(summaries(entry)[1], hide_index=True, column_config={"min": digits, "max": digits})
    if columns.open:
        with columns:
            reading_form.show(entry)
    if rows.open:
        with rows:
            row_form.show(entry)
if stored.open:
    with stored:
        shelf(store.datasets(), ui.choose_data, entry)
        ui.notes([f"Kept in {home()}"])
