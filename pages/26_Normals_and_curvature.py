"""The Normals and curvature page."""

from functools import partial

import numpy as np
import pandas as pd
import streamlit as st

from gamla_core import figures, samples, ui, wording
from gamla_core.dataset import NORMAL_NAMES
from gamla_core.deliverables import tables
from gamla_core.figures import Coloring
from gamla_core.samples.comparison import angle_errors, open3d_normals
from gamla_core.ui.chart_view import chart_scene, space_title
from gamla_core.ui.described import describe, described, draw_creases, has_space, level_set, scale_notes, space_scene
from gamla_core.workspace import store

NORMALS, ERROR = "Normal direction", "Normal error, beside Open3D"
CURVATURES = {
    "Mean curvature": ("mean", "1/{}"),
    "Gaussian curvature": ("gaussian", "1/{}²"),
    "Largest curvature k1": ("k1", "1/{}"),
    "Smallest curvature k2": ("k2", "1/{}"),
}
LINES = ["None", "Normals", "Principal directions"]
# The least end of a scale of Gaussian curvature, for a shape of radius 1.
FLAT = 0.5
ARROWS = 700
ARROW_IN_SIZES = 0.025
NEIGHBOURS = [6, 10, 20, 30, 50, 100, 200]


def vectors(table: pd.DataFrame, prefix: str) -> np.ndarray:
    return table[[prefix + axis for axis in "xyz"]].to_numpy()


def coloring(table: pd.DataFrame, shown: str) -> Coloring:
    if shown == NORMALS:
        return Coloring(np.rint(127.5 * (np.nan_to_num(table[list(NORMAL_NAMES)].to_numpy()) + 1)).astype(np.uint8))
    name, power = CURVATURES[shown]
    # Where a curvature is zero throughout, as K on a cylinder, the scale must not blow up its rounding.
    typical = np.nanmedian(table[["k1", "k2"]].abs().max(axis=1)) ** (2 if name == "gaussian" else 1)
    values = table[name].to_numpy()
    reach = max(Coloring(values[~table["rim"] | table["rim"].all()], kind="signed").range[1], 0.05 * typical)
    return Coloring(values, seen.titled(shown, power), "signed", (-reach, reach))


@ui.remember("Measuring the surface")
def at_vertices(fitted: store.ModelEntry) -> pd.DataFrame:
    return describe(fitted, level_set(fitted, 0.0, 0.0).vertices)


def draw(table: pd.DataFrame, color: Coloring, lines: str | None, flag_rim: bool) -> figures.Scene:
    scene, shape = space_scene(fitted, margin=0.05), level_set(fitted, 0.0, 0.0)
    scene.mesh(shape, color)
    draw_creases(scene, fitted)
    boundary = table["rim"].to_numpy()[shape.faces].all(axis=1) & flag_rim
    if boundary.any():
        scene.points(
            shape.vertices[shape.faces[boundary]].mean(axis=1), figures.MUTED, name="rim: less certain", size=2.5
        )
    some, size = figures.sample_rows(len(table), ARROWS), ARROW_IN_SIZES * scene.size
    points, normals = shape.vertices[some], size * vectors(table, "n")[some]
    if lines == "Normals":
        scene.arrows(points, normals)
    for which, ink in ((1, "#a61e4d"), (2, "#1864ab")) if lines == "Principal directions" else ():
        half = 0.5 * size * vectors(table, f"d{which}")[some]
        centres, halves = np.r_[points + 0.1 * normals, points - 0.1 * normals], np.r_[half, half]
        pairs = np.arange(2 * len(centres)).reshape(2, -1).T
        scene.segments(np.r_[centres - halves, centres + halves], pairs, ink, name=f"along k{which}", width=1.8)
    return scene


@ui.remember("Asking Open3D")
def peer_normals(fitted: store.ModelEntry, neighbours: int) -> np.ndarray:
    seen = described(fitted)
    return open3d_normals(seen.whole.points, neighbours)[np.searchsorted(seen.whole.rows, seen.rows)]


def compare(truth: np.ndarray, neighbours: int) -> None:
    errors = {"GAMLA": angle_errors(vectors(seen.table, "n"), truth)}
    with ui.friendly():
        errors[f"Open3D, {neighbours} neighbours"] = angle_errors(peer_normals(fitted, neighbours), truth)
    limits = 0.0, max(Coloring(values).range[1] for values in errors.values())
    scenes = [space_scene(fitted) for _ in errors]
    for scene, values in zip(scenes, errors.values(), strict=True):
        color = Coloring(values, "error (degrees)", limits=limits)
        scene.cloud(seen.data.points, color, rows=seen.rows, bar=scene is scenes[-1], total=seen.total)
    ui.viewer.show(*scenes, key="normal_errors", height=460, titles=list(errors))
    ui.metrics({f"{name}: mean error": f"{wording.length(values.mean())}°" for name, values in errors.items()})


def summarize(values: np.ndarray, title: str, limits: tuple[float, float], truth: np.ndarray | None = None) -> None:
    low, middle, high = np.nanpercentile(values, [5, 50, 95])
    facts = {"Median": wording.length(middle), "Middle 90%": f"{wording.length(low)} to {wording.length(high)}"}
    if truth is not None:
        facts["Median error against the truth"] = wording.length(np.nanmedian(np.abs(np.abs(values) - np.abs(truth))))
    ui.metrics(facts)
    ui.notes(scale_notes(fitted))
    ui.viewer.show(
        figures.histogram(values, title, (1.25 * limits[0], 1.25 * limits[1]), 81), key="curvatures", height=200
    )


def offer_rows() -> None:
    rows = partial(tables.describe, model, fitted.data.dataset, fitted.flipped)
    ui.download("All rows as CSV", f"{fitted.stem} curvature.csv", rows, {"flip": fitted.flipped})


def show_surface() -> None:
    # A sample's true values hold only while its columns are in their own order.
    truth = samples.true_normals(seen.data) if seen.data.column_names == tuple("xyz") else None
    view, side = st.columns([3, 1])
    with side:
        choices = [*CURVATURES, NORMALS, *([] if truth is None else [ERROR])]
        shown = ui.controls.choice("Colour by", "curvature", choices, widget=st.radio)
        if shown == ERROR and truth is not None:
            neighbours = ui.controls.choice(
                "Open3D's neighbours", "neighbours", NEIGHBOURS, 30, widget=st.select_slider
            )
            with view:
                return compare(truth, neighbours)
        lines = ui.controls.choice("Lines", "lines", LINES)
        flag_rim = ui.controls.toggle("Flag the rim", "rim", True, disabled=not model.report_.rims)
        ui.flip_toggle(fitted)
        offer_rows()
        if model.report_.sided is False:
            ui.notes(["This surface has only one side, so normals and signs jump along one line."])
    on_mesh = at_vertices(fitted)
    color = coloring(on_mesh, shown)
    with view:
        ui.viewer.show(draw(on_mesh, color, lines, flag_rim), key="normals", height=430)
        if shown == NORMALS:
            return ui.notes(["Red, green and blue grow with the normal's first, second and third component."])
        name = CURVATURES[shown][0]
        return summarize(
            seen.table[name].to_numpy(), color.title, color.range, seen.data.attributes.get(f"true_{name}")
        )


def show_curve() -> None:
    values, points = seen.table["curvature"].to_numpy(), seen.data.points
    color = Coloring(values, seen.titled("curvature", "1/{}"), "signed" if (values < 0).any() else "magnitude")
    along = figures.Scene(
        np.c_[seen.z, np.clip(values, *color.range)], (seen.titled("length along"), color.title), true_aspect=False
    )
    along.points(np.c_[seen.z, values], color, rows=seen.rows, bar=False, total=seen.total)
    panels = [along]
    if has_space(fitted):
        panels.insert(0, scene := space_scene(fitted, margin=0.06))
        scene.points(seen.space.places, color, rows=seen.rows, total=seen.total)
        if points.shape[1] == 2 and ui.controls.toggle("Normals", "normals"):
            feet = model.project(points[figures.sample_rows(len(points), ARROWS // 4)])
            scene.arrows(feet, ARROW_IN_SIZES * scene.size * model.normals(feet))
    ui.viewer.show(*panels, key="curve_curvature", height=430)
    summarize(values, color.title, color.range if color.kind == "signed" else (0, color.range[1]))
    offer_rows()


def show_atlas() -> None:
    """In more than three columns a surface has no one normal, and of its curvatures only the Gaussian."""
    values = seen.table["gaussian"].to_numpy() if "gaussian" in seen.table else model.curvature(seen.data).gaussian
    # As in `coloring`: what is flat must look flat, whatever its rounding.
    reach = max(Coloring(values, kind="signed").range[1], FLAT / model.manifold_.frame.scale**2)
    color = Coloring(values, seen.titled("Gaussian curvature", "1/{}²"), "signed", (-reach, reach))
    chart, places = chart_scene(seen, ("z1", "z2"))
    chart.points(places, color, rows=seen.rows, total=seen.total)
    panels = {"On the chart": chart}
    if has_space(fitted):
        panels = {space_title(fitted): (scene := space_scene(fitted))} | panels
        scene.cloud(seen.space.places, color, rows=seen.rows, bar=False)
    ui.viewer.show(*panels.values(), key="atlas_curvature", height=430, titles=list(panels))
    summarize(values, color.title, color.range)
    offer_rows()


fitted = ui.require_model("curvature")
seen, model = described(fitted), fitted.model
if model.manifold_.kind == "curve":
    show_curve()
elif model.manifold_.kind == "surface":
    show_surface()
else:
    show_atlas()
