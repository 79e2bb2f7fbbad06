"""The deviation map and its settings, which the Deviation page and the report on the Export page share."""

from pathlib import Path
from typing import Any

import numpy as np
import streamlit as st

from gamla_core import ui
from gamla_core.deliverables import REFERENCES, Deviation
from gamla_core.deliverables.deviation import against_reference
from gamla_core.deliverables.placing import PlacedScan, place_scan
from gamla_core.deliverables.reference import stiffness_range
from gamla_core.figures.report import write_report
from gamla_core.wording import titled
from gamla_core.workspace.store import DataEntry, ModelEntry

_STIFFNESS_HELP = (
    "A fit follows the data, dents and all. The reference does not follow anything narrower than this length, so set "
    "it larger than the dent that you are looking for. Automatic takes the stiffest reference that still matches most "
    "of the surface; for a design or a second scan, it takes the fitted surface as it is."
)
_REFERENCE_HELP = (
    "The model; the scan's own best-fit plane, cylinder, cone or sphere, which shows flatness and ovality; or a "
    "tunnel's or pipe's median cross-section, carried along its centre line."
)


def choose_reference(fitted: ModelEntry) -> str:
    def label(name: str) -> str:
        return "The model" if name == "auto" else name.capitalize()

    return ui.controls.choice("Reference", "reference", REFERENCES, of=fitted, format_func=label, help=_REFERENCE_HELP)


def choose_stiffness(fitted: ModelEntry, reference: str) -> float | None:
    def label(length: float | None) -> str:
        return "Automatic" if length is None else ui.length(length, fitted.model.unit_) if length else "None"

    least, most = stiffness_range(fitted.model)
    lengths = dict.fromkeys([None, 0.0, *(float(f"{value:.2g}") for value in np.geomspace(1.1 * least, most, 12))])
    look: dict[str, Any] = {"widget": st.select_slider, "format_func": label, "help": _STIFFNESS_HELP}
    stiffness = ui.controls.choice(
        "Stiffness", "stiffness", list(lengths), of=fitted, disabled=reference != "auto", **look
    )
    return stiffness if reference == "auto" else None


def choose_tolerance(fitted: ModelEntry, usual: float | None = None) -> float | None:
    look: dict[str, Any] = {"placeholder": "Automatic" if usual is None else f"{usual:g}", "optional": True}
    label, hint = titled("Tolerance", fitted.model.unit_), "By default three times the sensor's noise."
    return ui.controls.number(label, "tolerance", None, 0.0, of=fitted.data, help=hint, **look) or None


@ui.remember("Fitting the reference", most=3)
def mapped(
    fitted: ModelEntry, scan: DataEntry, reference: str, stiffness: float | None, align: bool = False
) -> Deviation:
    return against_reference(fitted.model, _measured(fitted, scan, align), reference, stiffness)


def report(
    path: Path, fitted: ModelEntry, scan: DataEntry, deviation: Deviation | None, tolerance: float | None
) -> None:
    names: dict[str, Any] = {"title": scan.name, "fitted_to": fitted.data.name if fitted.fitted_here else None}
    write_report(path, fitted.model, scan.dataset, source=scan.path, deviation=deviation, tolerance=tolerance, **names)


@ui.remember("Measuring every row", most=2)
def _measured(fitted: ModelEntry, scan: DataEntry, align: bool) -> PlacedScan:
    with ui.progress() as on_step:
        return place_scan(fitted.model, scan.dataset, fitted.flipped, align, on_step)
