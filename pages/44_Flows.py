"""The Flows page."""

import math

import numpy as np
import pandas as pd
import streamlit as st

from gamla_core import flows, io, ui
from gamla_core.dataset import Dataset
from gamla_core.errors import InputError
from gamla_core.figures.flows import flow_figure
from gamla_core.flows.field import scale_choices
from gamla_core.flows.files import point_columns
from gamla_core.flows.inputs import SPACES, Located
from gamla_core.ui import uploads
from gamla_core.workspace import store

METHODS = {
    "Flow": "The curve along the main direction",
    "Sub-manifold": "Rays along the two main directions",
    "Boundary": "The curve between two classes",
}
SAMPLE = "Synthetic bands"


def open_points() -> None:
    left, right = st.columns([3, 1], vertical_alignment="bottom")
    with left:
        hint = "A table with latitude and longitude columns, unit vectors, or any coordinates."
        upload = uploads.take_upload("Your own points", "flows_upload", help=hint)
    if right.button("Open synthetic sample", width="stretch"):
        stored = next((entry for entry in store.datasets() if entry.facts.get("sample") == SAMPLE), None)
        ui.choose_data(stored or store.add_dataset(SAMPLE, flows.synthetic_bands(), sample=SAMPLE))
        st.rerun()
    with ui.friendly():
        if upload is not None:
            entry = uploads.store_upload(upload)
            if columns := point_columns(entry.path):
                entry, plain = store.add_file(upload.name, entry.path, {"columns": columns}), entry
                plain.delete()
                entry.rename(plain.name)
            ui.choose_data(entry)
            st.rerun()


@ui.remember("Reading")
def placed(entry: store.DataEntry, space: str) -> tuple[Located, list[float], dict[str, np.ndarray]]:
    data = flows.locate(entry.dataset, space)
    attributes = entry.dataset.attributes.items()
    classes = {name: values for name, values in attributes if pd.Series(values).replace("", None).nunique() == 2}
    return data, scale_choices(data.space, data.points[data.valid]), classes


@ui.remember("Tracing", most=24)
def trace(
    entry: store.DataEntry, space: str, method: str, scale: float | None, start: int | None, label: str | None
) -> flows.Traced:
    data, _, classes = placed(entry, space)
    if method == "Boundary":
        if label is None:
            raise InputError("A boundary needs a column with exactly two classes, and this data set has none.")
        return flows.principal_boundary(data, classes[label], scale)
    origin = None if start is None else data.points[start]
    if method == "Flow":
        return flows.principal_flow(data, scale, start=origin)
    with ui.progress() as on_step:
        return flows.principal_submanifold(data, scale, start=origin, on_step=on_step)


def offer_curves(name: str, traced: flows.Traced, data: Dataset) -> None:
    formats = ["CSV", *["GeoJSON"] * traced.on_globe, *["OBJ"] * (len(traced.names) <= 3)]
    with st.container(horizontal=True):
        for kind in formats:
            ui.download(kind, f"{name} curves.{kind.lower()}", lambda path: flows.write_curves(path, traced))
        if isinstance(traced, flows.Boundary):
            ui.download("Classified points", f"{name} classes.csv", lambda path: io.write(path, traced.classify(data)))


def show(entry: store.DataEntry) -> None:
    view, side = st.columns([3, 1])
    key = f"flows/{entry.id}"
    picks = ui.viewer.state(key).picks
    with side:
        method = st.radio("Trace", list(METHODS), captions=list(METHODS.values()), key="flows_method")
        hint = "Auto takes the sphere for latitude and longitude or for unit vectors, and otherwise flat space."
        space = st.selectbox("Space", SPACES, format_func=str.capitalize, key=f"{key}/space", help=hint)
        data, scales, classes = placed(entry, space)
        scale = st.select_slider(
            "Scale",
            ["auto", *scales, math.inf],
            format_func=lambda scale: "∞" if scale == math.inf else "Auto" if scale == "auto" else f"{scale:g}",
            key=f"{key}/{space}/scale",
            help="The radius of the neighbourhood that sets the direction; in radians on the sphere.",
        )
        label = start = None
        if method == "Boundary":
            label = st.selectbox("Classes", list(classes))
        elif picks:
            start = picks[-1].row
            st.button("Start at the mean again", on_click=picks.clear)
        else:
            st.caption("Click a point to start from there.")
    with view:
        traced = None
        with ui.friendly():
            traced = trace(entry, space, method, scale if isinstance(scale, float) else None, start, label)
        figure = flow_figure(data, traced, classes[label] if label else None)
        ui.viewer.show(figure, key=key, height=480, camera=key, pick=method != "Boundary")
    if traced:
        ui.metrics(traced.summary())
        is_sample = entry.facts.get("sample") == SAMPLE
        ui.notes([*traced.notes, *(flows.synthetic_bands().notes if is_sample else ())])
        offer_curves(entry.stem, traced, entry.dataset)


open_points()
show(ui.require_data())
