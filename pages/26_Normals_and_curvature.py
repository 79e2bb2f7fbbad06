"""From the derivatives of the equation, with no radius to guess."""

import numpy as np
import pandas as pd
import streamlit as st

import gamla_core as gc
from gamla_core import figures, results, samples, store, ui, wording
from gamla_core.dataset import NORMAL_NAMES
from gamla_core.figures import Coloring
from gamla_core.samples.comparison import angle_errors, open3d_normals
from gamla_core.ui.described import described, space_scene

ICON = "north_east"
NORMALS, ERROR = "Normal direction", "Normal error, beside Open3D"
CURVATURES = {
    "Mean curvature": ("mean", "1/{}"),
    "Gaussian curvature": ("gaussian", "1/{}²"),
    "Largest curvature k1": ("k1", "1/{}"),
    "Smallest curvature k2": ("k2", "1/{}"),
}
ARROWS = 500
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
    return Coloring(values, seen.titled(name, power), "signed", (-reach, reach))


def draw(color: Coloring, lines: str | None, flag_rim: bool) -> figures.Scene:
    scene, points, rows = space_scene(fitted, margin=0.05), seen.data.points[kept], seen.rows[kept]
    rim = table["rim"].to_numpy() & flag_rim
    scene.points(points[~rim], color.at(~rim), rows=rows[~rim], size=None if len(points) < 8_000 else 1.8)
    seen.label_sample(scene)
    if rim.any():
        scene.points(points[rim], figures.MUTED, rows=rows[rim], name="rim: less certain", size=1.8)
    some, size = figures.sample_rows(len(points), ARROWS), ARROW_IN_SIZES * scene.size
    normals = size * vectors(table, "n")[some]
    if lines == "Normals":
        scene.arrows(points[some], normals)
    for which, ink in ((1, "#d6336c"), (2, "#1c7ed6")) if lines == "Principal directions" else ():
        centres, half = points[some] + 0.15 * normals, 0.5 * size * vectors(table, f"d{which}")[some]
        pairs = np.arange(2 * len(some)).reshape(2, -1).T
        scene.segments(np.r_[centres - half, centres + half], pairs, ink, name=f"along k{which}", width=1.8)
    return scene


@ui.remember("Asking Open3D")
def peer_normals(fitted: store.ModelEntry, neighbours: int) -> np.ndarray:
    return open3d_normals(described(fitted).whole.points, neighbours)[described(fitted).rows]


def compare(truth: np.ndarray, neighbours: int) -> None:
    errors = {"GAMLA": angle_errors(vectors(table, "n"), truth[kept])}
    with ui.friendly():
        errors[f"Open3D, {neighbours} neighbours"] = angle_errors(peer_normals(fitted, neighbours), truth)[kept]
    limits = 0.0, max(Coloring(values).range[1] for values in errors.values())
    scenes = [space_scene(fitted) for _ in errors]
    for scene, values in zip(scenes, errors.values(), strict=True):
        color = Coloring(values, "error (degrees)", limits=limits)
        scene.points(seen.data.points[kept], color, rows=seen.rows[kept], bar=scene is scenes[-1])
        seen.label_sample(scene)
    ui.viewer.show(*scenes, key="normal_errors", height=460, titles=list(errors))
    ui.metrics({f"{name}: mean error": f"{values.mean():.3g}°" for name, values in errors.items()})


def summarize(color: Coloring, shown: str) -> None:
    name = CURVATURES[shown][0]
    low, middle, high = np.nanpercentile(color.values, [5, 50, 95])
    facts = {"Median": wording.length(middle), "Middle 90%": f"{wording.length(low)} to {wording.length(high)}"}
    if (truth := seen.data.attributes.get(f"true_{name}")) is not None:
        facts["Median error in size"] = wording.length(np.median(np.abs(np.abs(color.values) - np.abs(truth[kept]))))
    ui.metrics(facts)
    reach = 1.25 * color.range[1]
    ui.viewer.show(figures.histogram(color.values, color.title, (-reach, reach), 81), key="curvatures", height=220)


fitted = ui.require_model("curvature")
seen, model, data = described(fitted), fitted.model, fitted.data.dataset
kept, truth = ~seen.flag("stray"), samples.true_normals(seen.data)
view, side = st.columns([3, 1])
with side:
    choices = [*CURVATURES, NORMALS, *([] if truth is None else [ERROR])]
    shown = st.radio("Colour by", choices, key="normals/shown", persist_state="session")
    if shown == ERROR:
        neighbours = st.select_slider("Open3D's neighbours", NEIGHBOURS, 30)
    else:
        lines = st.selectbox(
            "Lines", ["None", "Normals", "Principal directions"], key="normals/lines", persist_state="session"
        )
        flag_rim = st.toggle(
            "Flag the rim", True, key="normals/rim", persist_state="session", disabled=not model.report_.rims
        )
    hint = "Take the other side as outside. Normals, and the signs of k1, k2 and the mean curvature, follow."
    flip = st.toggle("Flip", key=f"flip/{fitted.id}", help=hint, persist_state="session")
    ui.download("All rows as CSV", "normals.csv", lambda path: gc.write(path, results.describe(model, data, flip)))
    if model.report_.sided is False:
        ui.notes(["This surface has only one side, so normals and signs jump along one line."])
table = results.flipped(model, seen.table[kept]) if flip else seen.table[kept]
with view:
    if shown == ERROR and truth is not None:
        compare(truth, neighbours)
    else:
        color = coloring(table, shown)
        ui.viewer.show(draw(color, lines, flag_rim), key="normals", height=460)
        if shown in CURVATURES:
            summarize(color, shown)
        else:
            ui.notes(["Red, green and blue grow with the normal's first, second and third component."])
