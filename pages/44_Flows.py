"""The Flows page."""

import math
from functools import partial

import numpy as np
import pandas as pd
import streamlit as st

from gamla_core import flows, ui
from gamla_core.dataset import Dataset
from gamla_core.errors import InputError
from gamla_core.figures.flows import flow_figure
from gamla_core.flows.field import scale_choices
from gamla_core.flows.inputs import SPACES, Located, degree_columns
from gamla_core.ui import reading_form, uploads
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
    with st.container(), ui.friendly():
        if upload is not None:
            ui.choose_data(uploads.store_upload(upload, degree_columns))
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


def offer_curves(name: str, traced: flows.Traced, data: Dataset, settings: dict[str, object]) -> None:
    formats = ["CSV", *["GeoJSON"] * traced.on_globe, *["OBJ"] * (len(traced.names) <= 3)]
    with st.container(horizontal=True):
        for kind in formats:
            ui.download_file(kind, f"{name}.{kind.lower()}", partial(flows.write_curves, traced=traced), settings)
        if isinstance(traced, flows.Boundary):
            ui.download("Classified points", f"{name} classes.csv", partial(traced.classify, data), settings)


def start_row(entry: store.DataEntry, picks: list[ui.viewer.Pick]) -> int | None:
    """The place of the row that was clicked last."""
    key, values = ui.tab.key("start", entry), ui.tab.values()
    if picks and picks[-1].row is not None:
        values[key] = picks[-1].row
    picks.clear()
    places = np.flatnonzero(entry.dataset.rows == (values[key] if isinstance(values.get(key), int) else -1))
    if not len(places):
        st.caption("Click a point to start from there.")
        return None
    st.caption(f"Starting at row {values[key]}.")
    st.button("Start at the mean again", on_click=values.pop, args=(key, None))
    return int(places[0])


def show(entry: store.DataEntry) -> None:
    view, side = st.columns([3, 1])
    key = f"flows/{entry.id}"
    with side:
        method = ui.controls.choice("Trace", "trace", list(METHODS), widget=st.radio, captions=list(METHODS.values()))
        hint = "Auto takes the sphere for latitude and longitude or for unit vectors, and otherwise flat space."
        space = ui.controls.choice("Space", "space", SPACES, of=entry, format_func=str.capitalize, help=hint)
        data, scales, classes = placed(entry, space)
        scale = ui.controls.choice(
            "Scale",
            "scale",
            ["auto", *scales, math.inf],
            of=entry,
            widget=st.select_slider,
            format_func=lambda scale: "∞" if scale == math.inf else "Auto" if scale == "auto" else f"{scale:g}",
            help="The radius of the neighbourhood that sets the direction; in radians on the sphere.",
        )
        label = start = None
        if method == "Boundary":
            label = ui.controls.choice("Classes", "classes", list(classes), of=entry)
        else:
            start = start_row(entry, ui.viewer.state(key).picks)
    with view:
        traced = None
        with ui.friendly():
            traced = trace(entry, space, method, None if scale == "auto" else scale, start, label)
        figure = flow_figure(data, traced, classes[label] if label else None)
        ui.viewer.show(figure, key=key, height=480, camera=key, pick=method != "Boundary")
    if traced:
        ui.metrics(traced.summary())
        is_sample = entry.facts.get("sample") == SAMPLE
        ui.notes([*traced.notes, *(flows.synthetic_bands().notes if is_sample else ())])
        settings = {
            "scale": traced.scale,
            "start": None if start is None else entry.dataset.rows[start],
            "classes": label,
        }
        offer_curves(f"{entry.stem} {method.lower()}", traced, entry.dataset, settings)


open_points()
if chosen := ui.current_data():
    with st.container():
        reading_form.require_read(chosen, ui.choose_data, degree_columns)
show(ui.require_data())
