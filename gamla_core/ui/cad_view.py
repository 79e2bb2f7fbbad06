"""The CAD model of a fitted surface: its picture, and its STEP file."""

from pathlib import Path
from typing import TYPE_CHECKING

import numpy as np
import streamlit as st

from gamla_core import figures, io, ui
from gamla_core.dataset import UNITS
from gamla_core.figures.coloring import INK
from gamla_core.ui.described import described, space_scene
from gamla_core.wording import titled
from gamla_core.workspace.store import ModelEntry

if TYPE_CHECKING:
    import pandas as pd

    from gamla_core.cad.brep import Brep


def show(fitted: ModelEntry) -> None:
    """Faces take seconds to fit, so they are made only when they are shown or downloaded."""
    st.subheader("CAD model")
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
        tolerance = ui.controls.number(
            titled("Tolerance", unit),
            "cad-tolerance",
            None,
            0.0,
            of=fitted.data,
            optional=True,
            placeholder="From the noise",
            help="How far a face may lie from the fitted surface.",
        )
        tolerance = tolerance or None
        is_shown = ui.controls.toggle("Show the faces", "cad-faces", of=fitted.data)
    with view:
        if is_shown:
            with ui.friendly():
                brep = _brep(fitted, tolerance, unit)
                ui.viewer.show(_draw(fitted, brep), key="cad", height=500)
                ui.notes(brep.notes)
        else:
            st.caption("A solid or sheet for CAD programs, of planes, cylinders, cones, spheres, tori and B-splines.")

        def write_step(path: Path) -> tuple[str, ...]:
            brep = _brep(fitted, tolerance, unit)
            return *io.write(path, brep), *brep.notes

        with st.container(horizontal=True):
            settings = {"tolerance": tolerance}
            ui.download_file("STEP", f"{fitted.stem}.step", write_step, settings, disabled=unit is None)
            ui.download(
                "Primitives",
                f"{fitted.stem} primitives.csv",
                lambda: _primitives(fitted, tolerance),
                settings | {"unit": unit},
                help="The analytic faces, with their sizes and form errors.",
            )
        if unit is None:
            st.caption("Choose the data's unit to download STEP.")


@ui.remember("Fitting CAD faces", most=3)
def _brep(fitted: ModelEntry, tolerance: float | None, unit: str | None) -> "Brep":
    return fitted.model.brep(tolerance, unit=unit)


def _primitives(fitted: ModelEntry, tolerance: float | None) -> "pd.DataFrame":
    from gamla_core.geometry.primitives.table import in_columns

    return in_columns(fitted.model.primitives(tolerance))


def _draw(fitted: ModelEntry, brep: "Brep") -> figures.Scene:
    from gamla_core.cad.brep import KINDS

    scene, faces, edges = space_scene(fitted), brep.surface(), brep.edges()
    scene.mesh(faces, figures.Coloring(np.array(KINDS)[faces.fields["kind"]], "face", "category", categories=KINDS))
    if len(edges.faces):
        scene.segments(edges.vertices, edges.faces, INK, name="edges", width=2.5)
    return scene
