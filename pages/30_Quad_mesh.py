"""The Quad mesh page."""

from functools import partial
from typing import Any

import streamlit as st

from gamla_core import figures, io, ui
from gamla_core.shape import Shape
from gamla_core.ui.described import described, space_scene
from gamla_core.wording import titled
from gamla_core.workspace import store

COUNTS = [200, 500, 1_000, 2_000, 5_000, 10_000, 20_000, 50_000, 100_000, 200_000]
LAYOUTS = {
    "auto": "Automatic",
    "seamless": "Seamless",
    "chart": "Each chart's own grid",
}
COLORS = {"Plain": None, "Chart": "chart", "Corner error": "corner_error"}
MOST_DRAWN = 60_000
HELP = {
    "Irregular vertices": "Inner vertices at which other than four quads meet.",
    "Open edges": "Edges with a quad on one side only. A watertight mesh has none.",
    "Deviation, RMS": "The mesh's distance from the fitted surface.",
}


def choose_settings(fitted: store.ModelEntry) -> dict[str, Any]:
    unit = described(fitted).unit
    edge_length = st.session_state.get(f"quads/edge/{fitted.id}") or None
    faces = st.select_slider(
        "Quads", COUNTS, 5_000, "{:,}".format, "quads/faces", disabled=bool(edge_length), persist_state="session"
    )
    st.number_input(
        titled("Or edge length", unit),
        0.0,
        value=None,
        format="%g",
        placeholder="From the count",
        key=f"quads/edge/{fitted.id}",
        persist_state="session",
    )
    hint = "Seamless quads join up across charts. A chart's own grid is the paper's method, and ends at its border."
    layout = st.selectbox(
        "Layout", list(LAYOUTS), 0, LAYOUTS.__getitem__, "quads/layout", hint, persist_state="session"
    )
    report, control_mesh = fitted.model.report_, fitted.model.manifold_.control_mesh
    joined = layout == "seamless" or (
        layout == "auto" and control_mesh is not None and control_mesh.has_seams and control_mesh.orientable
    )
    hint = "Turns a chart's own grid. Seamless quads follow the shape instead."
    rotation = st.slider(
        "Grid rotation", 0, 90, 0, 1, "%d°", "quads/rotation", hint, disabled=joined, persist_state="session"
    )
    hint = "Spans holes, and leaves outer rims open." if report.rims else "This surface is already closed."
    fill_holes = st.toggle("Fill holes", key="quads/fill", help=hint, disabled=not report.rims, persist_state="session")
    return {
        "faces": faces,
        "edge_length": edge_length,
        "layout": layout,
        "rotation": 0 if joined else rotation,
        "fill_holes": fill_holes,
    }


@ui.remember("Laying quads")
def quad_mesh(fitted: store.ModelEntry, settings: dict[str, Any]) -> Shape:
    return fitted.model.quad_mesh(**settings)


def draw(fitted: store.ModelEntry, mesh: Shape, field: str | None, edges: bool) -> figures.Scene:
    scene = space_scene(fitted)
    color: figures.Coloring | str = figures.SURFACE
    if field == "chart":
        color = figures.Coloring(mesh.fields[field], "chart", "category")
    elif field:
        color = figures.Coloring(mesh.fields[field], "degrees from square")
    if edges and len(mesh.faces) > MOST_DRAWN:
        scene.note(f"Edges are not drawn above {MOST_DRAWN:,} quads")
    scene.mesh(mesh, color, edges=edges and len(mesh.faces) <= MOST_DRAWN)
    return scene


fitted = ui.require_model("quads")
view, side = st.columns([3, 1])
with side:
    settings = choose_settings(fitted)
    color = st.selectbox("Colour", list(COLORS), key="quads/color", persist_state="session")
    edges = st.toggle("Edges", True, key="quads/edges", persist_state="session")
mesh = None
with view, ui.friendly():
    mesh = quad_mesh(fitted, settings)
    ui.viewer.show(draw(fitted, mesh, COLORS[color], edges), key="quads", height=500)
if mesh is not None:
    stem, unit = fitted.data.stem, described(fitted).unit
    with view, st.container(horizontal=True):
        for suffix in io.MESH_FORMATS:
            triangles = suffix in (".glb", ".stl")
            ui.download(
                suffix[1:].upper(),
                f"{stem} quads{suffix}",
                partial(io.write, thing=mesh, unit=unit),
                type="primary" if suffix == ".obj" else "secondary",
                help="Triangles. Far-off coordinates are shifted, and the file records by how much."
                if triangles
                else None,
            )
    ui.metrics(mesh.quality, HELP)
    ui.notes([*mesh.notes, *([f"Lengths are in {unit}."] if unit else [])])
