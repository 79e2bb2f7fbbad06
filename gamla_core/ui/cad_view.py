"""A surface's CAD faces and edges, with the STEP file and the table of primitives."""

import numpy as np
import streamlit as st
from streamlit.delta_generator import DeltaGenerator

from gamla_core import figures, io
from gamla_core.cad.brep import KINDS, Brep
from gamla_core.dataset import UNITS
from gamla_core.geometry.primitives.table import in_columns
from gamla_core.ui import controls, viewer
from gamla_core.ui.current import remember
from gamla_core.ui.described import described, space_scene
from gamla_core.ui.downloads import download, download_file
from gamla_core.ui.widgets import friendly, notes
from gamla_core.wording import titled
from gamla_core.workspace.store import ModelEntry


def show(fitted: ModelEntry, view: DeltaGenerator, side: DeltaGenerator) -> None:
    with side:
        tolerance, unit = _choose_settings(fitted)
        _offer_files(fitted, tolerance, unit)
    with view, friendly():
        brep = _brep(fitted, tolerance, unit)
        viewer.show(_draw(fitted, brep), key="cad", height=500)
        with side:
            notes(brep.notes)


def _choose_settings(fitted: ModelEntry) -> tuple[float | None, str | None]:
    unit = fitted.model.unit_ or controls.choice(
        "Length unit",
        "unit",
        list(UNITS),
        described(fitted).data.unit,
        of=fitted.data,
        placeholder="Choose one",
        help="The unit that the data is in. A STEP file needs it to open at the right size.",
    )
    tolerance = controls.number(
        titled("Tolerance", unit),
        "cad-tolerance",
        None,
        0.0,
        of=fitted.data,
        optional=True,
        placeholder="From the noise",
        help="How far a face may lie from the fitted surface.",
    )
    return tolerance or None, unit


def _offer_files(fitted: ModelEntry, tolerance: float | None, unit: str | None) -> None:
    with st.container(horizontal=True, gap="xsmall"):
        download_file(
            "STEP",
            f"{fitted.stem}.step",
            lambda path: io.write(path, _brep(fitted, tolerance, unit)),
            {"tolerance": tolerance},
            type="primary",
            disabled=unit is None,
        )
        download(
            "Primitives",
            f"{fitted.stem} primitives.csv",
            lambda: in_columns(fitted.model.primitives(tolerance)),
            {"tolerance": tolerance, "unit": unit},
            help="The analytic faces, with their sizes and form errors.",
        )
    if unit is None:
        st.caption("Choose the data's unit to download STEP.")


@remember("Fitting CAD faces", most=3)
def _brep(fitted: ModelEntry, tolerance: float | None, unit: str | None) -> Brep:
    return fitted.model.brep(tolerance, unit=unit)


def _draw(fitted: ModelEntry, brep: Brep) -> figures.Scene:
    scene, faces, edges = space_scene(fitted), brep.surface(), brep.edges()
    scene.mesh(faces, figures.Coloring(np.array(KINDS)[faces.fields["kind"]], "face", "category", categories=KINDS))
    if len(edges.faces):
        scene.segments(edges.vertices, edges.faces, figures.INK, name="edges", width=2.5)
    return scene
