"""The Quad mesh page: a surface as quads, or as a CAD model."""

from typing import Any

import streamlit as st
from streamlit.delta_generator import DeltaGenerator

from gamla_core import figures, io, ui
from gamla_core.dataset import Dataset
from gamla_core.geometry.quads import is_seamless
from gamla_core.model.scan import Scan
from gamla_core.numerics import limits
from gamla_core.shape import Shape
from gamla_core.ui import cad_view
from gamla_core.ui.described import creases, described, draw_creases, facing_out, space_scene
from gamla_core.wording import titled
from gamla_core.workspace import store

MOST_QUADS = 500_000
LAYOUTS = {
    "auto": "Automatic",
    "seamless": "Seamless",
    "chart": "Each chart's own grid",
}
COLORS = {"Scan's colours": "color", "Plain": None, "Chart": "chart", "Corner error": "corner_error"}
MOST_DRAWN = 60_000
HELP = {
    "Irregular vertices": "Inner vertices at which other than four quads meet.",
    "Open edges": "Edges with a quad on one side only. A watertight mesh has none.",
    "Crossing pairs of triangles": "Where the mesh passes through itself. A mesh to print should have none.",
    "Deviation, RMS": "The mesh's distance from the fitted surface.",
}


def choose_settings(fitted: store.ModelEntry) -> dict[str, Any]:
    count, label = st.container(), titled("Or edge length", described(fitted).unit)
    edge_length = ui.controls.number(
        label, "edge", None, 0.0, of=fitted.data, optional=True, placeholder="From the count"
    )
    with count:
        faces = ui.controls.number(
            "Quads", "quads", 5_000, limits.QUADS.low, MOST_QUADS, step=500, disabled=bool(edge_length)
        )
    hint = "Seamless quads join up across charts. A chart's own grid is the paper's method, and ends at its border."
    layout = ui.controls.choice("Layout", "layout", list(LAYOUTS), format_func=LAYOUTS.__getitem__, help=hint)
    report, control_mesh = fitted.model.report_, fitted.model.manifold_.control_mesh
    joined = control_mesh is not None and is_seamless(layout, control_mesh)
    hint = "Turns a chart's own grid. Seamless quads follow the shape instead."
    rotation = ui.controls.number(
        "Grid rotation", "rotation", 0, 0, 90, widget=st.slider, format="%d°", help=hint, disabled=joined
    )
    hint = (
        "Spans holes and a statue's base. The edge of a sheet stays open."
        if report.rims
        else "This surface is already closed."
    )
    fill_holes = ui.controls.toggle("Fill holes", "fill", help=hint, disabled=not report.rims)
    hint = "Bakes the scan's colours, and a normal map of the detail that the quads lose."
    texture = colored_scan(fitted) is not False and ui.controls.toggle("Texture", "texture", True, help=hint)
    return {
        **({"edge_length": edge_length} if edge_length else {"faces": faces}),
        **({} if layout == "auto" else {"layout": layout}),
        **({"rotation": rotation} if rotation and not joined else {}),
        "fill_holes": fill_holes and bool(report.rims),
        "texture": texture,
    }


@ui.remember("Looking for colours")
def colored_scan(fitted: store.ModelEntry) -> Dataset | bool:
    """What to give as a texture: the data set, or else True if the model holds colours."""
    data = described(fitted).whole
    return data if Scan.of(data, data.points).colors is not None else fitted.model.manifold_.scan is not None


@ui.remember("Laying quads")
def quad_mesh(fitted: store.ModelEntry, settings: dict[str, Any]) -> Shape:
    settings = {**settings, "texture": settings["texture"] and colored_scan(fitted)}
    return facing_out(fitted, fitted.model.quad_mesh(**settings))


def draw(fitted: store.ModelEntry, mesh: Shape, field: str | None, edges: bool) -> figures.Scene:
    scene = space_scene(fitted)
    color: figures.Coloring | str | None = None if field == "color" else figures.SURFACE
    if field == "chart":
        color = figures.Coloring(mesh.fields[field], "chart", "category")
    elif field == "corner_error":
        color = figures.Coloring(mesh.fields[field], "degrees from square")
    if edges and len(mesh.faces) > MOST_DRAWN:
        scene.note(f"Edges are not drawn above {MOST_DRAWN:,} quads")
    figures.draw_quads(scene, mesh, color, edges=edges and len(mesh.faces) <= MOST_DRAWN)
    draw_creases(scene, fitted)
    return scene


def offer_files(fitted: store.ModelEntry, mesh: Shape, settings: dict[str, Any]) -> None:
    for suffix in io.MESH_FORMATS:
        triangles = suffix in (".glb", ".stl")
        is_zipped = suffix == ".obj" and mesh.texture is not None
        ui.download(
            "OBJ with texture (ZIP)" if is_zipped else suffix[1:].upper(),
            f"{fitted.stem} quads{'.zip' if is_zipped else suffix}",
            mesh,
            settings | {"flip": fitted.flipped},
            type="primary" if suffix == ".obj" else "secondary",
            help="Triangles. Far-off coordinates are shifted, and the file records by how much." if triangles else None,
        )
    if len(creases(fitted).faces):
        ui.download("Creases", f"{fitted.stem} creases.obj", creases(fitted), help="The sharp edges as lines, in OBJ.")


def show_quads(fitted: store.ModelEntry, view: DeltaGenerator, side: DeltaGenerator) -> None:
    with side:
        settings = choose_settings(fitted)
        ui.flip_toggle(fitted)
        color = ui.controls.choice("Colour", "quad-color", list(COLORS)[0 if settings["texture"] else 1 :])
        edges = ui.controls.toggle("Edges", "edges", True)
    mesh = None
    with view, ui.friendly():
        mesh = quad_mesh(fitted, settings)
        ui.viewer.show(draw(fitted, mesh, COLORS[color], edges), key="quads", height=500)
    if mesh is None:
        return
    with view, st.container(horizontal=True):
        offer_files(fitted, mesh, settings)
    unit = described(fitted).unit
    ui.metrics(mesh.quality, HELP)
    ui.notes([*mesh.notes, *([f"Lengths are in {unit}."] if unit else [])])


FORMS = {"Quads": show_quads, "CAD (STEP)": cad_view.show}

fitted = ui.require_model("quads")
view, side = st.columns([3, 1])
with side:
    form = ui.controls.choice(
        "Form", "form", list(FORMS), widget=st.segmented_control, required=True, label_visibility="collapsed"
    )
FORMS[form](fitted, view, side)
