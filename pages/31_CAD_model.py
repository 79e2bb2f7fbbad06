"""The CAD model page."""

from pathlib import Path

import numpy as np
import streamlit as st

from gamla_core import figures, io, ui
from gamla_core.cad.brep import KINDS, Brep
from gamla_core.dataset import UNITS
from gamla_core.geometry.primitives.table import in_columns
from gamla_core.ui.described import described, space_scene
from gamla_core.wording import titled
from gamla_core.workspace.store import ModelEntry


@ui.remember("Fitting CAD faces", most=3)
def brep_of(fitted: ModelEntry, tolerance: float | None, unit: str | None) -> Brep:
    return fitted.model.brep(tolerance, unit=unit)


def draw(brep: Brep) -> figures.Scene:
    scene, faces, edges = space_scene(fitted), brep.surface(), brep.edges()
    scene.mesh(faces, figures.Coloring(np.array(KINDS)[faces.fields["kind"]], "face", "category", categories=KINDS))
    if len(edges.faces):
        scene.segments(edges.vertices, edges.faces, figures.INK, name="edges", width=2.5)
    return scene


def write_step(path: Path) -> tuple[str, ...]:
    return io.write(path, brep_of(fitted, tolerance, unit))


fitted = ui.require_model("cad")
view, side = st.columns([3, 1])
with side:
    unit = fitted.model.unit_ or ui.controls.choice(
        "Length unit",
        "unit",
        list(UNITS),
        described(fitted).data.unit,
        of=fitted.data,
        placeholder="Choose one",
        help="The unit that the data is in. A STEP file needs it to open at the right size.",
    )
    given = ui.controls.number(
        titled("Tolerance", unit),
        "cad-tolerance",
        None,
        0.0,
        of=fitted.data,
        optional=True,
        placeholder="From the noise",
        help="How far a face may lie from the fitted surface.",
    )
    tolerance = given or None
    with st.container(horizontal=True, gap="xsmall"):
        settings = {"tolerance": tolerance}
        ui.download_file("STEP", f"{fitted.stem}.step", write_step, settings, type="primary", disabled=unit is None)
        ui.download(
            "Primitives",
            f"{fitted.stem} primitives.csv",
            lambda: in_columns(fitted.model.primitives(tolerance)),
            settings | {"unit": unit},
            help="The analytic faces, with their sizes and form errors.",
        )
    if unit is None:
        st.caption("Choose the data's unit to download STEP.")
with view, ui.friendly():
    brep = brep_of(fitted, tolerance, unit)
    ui.viewer.show(draw(brep), key="cad", height=500)
    with side:
        ui.notes(brep.notes)
