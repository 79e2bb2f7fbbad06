"""The Deviation page."""

from dataclasses import replace
from functools import partial
from pathlib import Path
from tempfile import TemporaryDirectory

import numpy as np
import pandas as pd
import streamlit as st

from gamla_core import io, ui
from gamla_core.dataset import Dataset, is_numeric
from gamla_core.deliverables import Deviation, write_map
from gamla_core.deliverables.deviation import against_reference, describe_scan
from gamla_core.deliverables.reference import stiffness_range
from gamla_core.figures.deviation import deviation_histogram, deviation_scenes, region_formats, region_headings
from gamla_core.figures.report import write_report
from gamla_core.wording import titled
from gamla_core.workspace import store

AUTOMATIC = "Automatic"
STIFFNESS_HELP = (
    "A fit follows the data, dents and all. The reference does not follow anything narrower than this length, so set "
    "it larger than the dent that you are looking for. Automatic takes the stiffest reference that still matches most "
    "of the surface; for a second scan, it takes the fitted surface as it is."
)
HELP = {
    "Within tolerance": "The share of the rows that lie over the surface.",
    "Lowest row": "One row, noise included. A region's depth is the better measure of a dent.",
    "Highest row": "One row, noise included. Positive is on the side that the normals point to.",
}


@ui.remember("Measuring every row", most=2)
def measured(fitted: store.ModelEntry, scan: store.DataEntry, flip: bool) -> tuple[Dataset, bool]:
    with ui.progress() as on_step:
        return describe_scan(fitted.model, scan.dataset, flip, on_step)


@ui.remember("Stiffening the reference", most=3)
def mapped(fitted: store.ModelEntry, scan: store.DataEntry, flip: bool, stiffness: float | None) -> Deviation:
    return against_reference(fitted.model, *measured(fitted, scan, flip), stiffness)


@ui.remember("Checking the formats")
def format_notes(fitted: store.ModelEntry, scan: store.DataEntry, flip: bool) -> list[str]:
    """What the point formats cannot hold, from a trial: a download is written too late for the page to tell."""
    rows = measured(fitted, scan, flip)[0]
    # Numbers always fit, and would only slow the trial.
    words = {name: values for name, values in rows.attributes.items() if not is_numeric(values)}
    trial = replace(rows, attributes=words, id_column=None, label_column=None)
    with TemporaryDirectory() as folder:
        written = {kind: io.write(Path(folder, f"trial.{kind}"), trial) for kind in ("LAZ", "PLY")}
    return [f"Points {kind}: {note}" for kind, notes in written.items() for note in notes]


def choose_stiffness(fitted: store.ModelEntry, unit: str | None) -> float | None:
    least, most = stiffness_range(fitted.model)
    lengths = [float(f"{value:.2g}") for value in np.geomspace(1.1 * least, most, 12)]
    options = {AUTOMATIC: None, "None": 0.0} | {ui.length(value, unit): value for value in lengths}
    key = f"deviation/stiffness/{fitted.id}"
    return options[st.select_slider("Stiffness", list(options), key=key, help=STIFFNESS_HELP, persist_state="session")]


def show_regions(regions: pd.DataFrame, tolerance: float, unit: str | None) -> None:
    if regions.empty:
        st.success("No region is out of tolerance.", icon=":material/check_circle:")
        return
    st.markdown(f"**{len(regions):,} region{'s' * (len(regions) > 1)} out of tolerance**")
    formats = region_formats(tolerance)
    columns = {
        name: st.column_config.NumberColumn(region_headings(unit).get(name, name), format=formats.get(name))
        for name in regions
    }
    st.dataframe(regions, hide_index=True, column_config=columns, height=250 if len(regions) > 6 else "auto")


def offer_downloads(
    fitted: store.ModelEntry, scan: store.DataEntry, deviation: Deviation, tolerance: float, regions: pd.DataFrame
) -> None:
    stem, model, data = f"{scan.stem} deviation", fitted.model, scan.dataset
    picture = partial(write_map, deviation=deviation, tolerance=tolerance)
    report = partial(
        write_report,
        model=model,
        data=data,
        title=scan.name,
        source=scan.path,
        deviation=deviation,
        tolerance=tolerance,
    )
    with st.container(horizontal=True):
        ui.download("Map PNG", f"{stem}.png", picture, type="primary")
        ui.download("Map TIFF", f"{stem}.tif", picture, help="The values as float32, with the size of a pixel.")
        ui.download("Regions CSV", f"{stem} regions.csv", partial(io.write, thing=regions))
        for suffix in (".laz", ".ply", ".csv"):
            rows = partial(io.write, thing=deviation.rows(tolerance))
            hint = "Every row with its own attributes, its deviation and the model's other results."
            ui.download(f"Points {suffix[1:].upper()}", stem + suffix, rows, help=hint)
        ui.download("Report", f"{stem}.html", report)


fitted = ui.require_model("deviation")
stiffness_column, tolerance_column, scan_column, flip_column = st.columns([3, 2, 2, 2], vertical_alignment="center")
with scan_column, st.popover("Second scan", icon=":material/compare:", width="stretch"):
    st.caption("Compare another scan, already in the same frame and unit, with the fitted surface.")
    scan = ui.upload_data("Scan to measure", key=f"deviation/scan/{fitted.id}", none="The fitted scan") or fitted.data
hint = "Takes the other side of the surface as positive, if dents show as bulges."
flip = flip_column.toggle("Flip outside", key=f"deviation/flip/{fitted.id}", help=hint, persist_state="session")
with stiffness_column:
    stiffness = choose_stiffness(fitted, fitted.data.dataset.unit)
deviation = mapped(fitted, scan, flip, stiffness)
unit = deviation.scan.unit
asked = tolerance_column.number_input(
    titled("Tolerance", unit),
    0.0,
    value=None,
    step=deviation.usual_tolerance / 10,
    format="%g",
    placeholder=f"{deviation.usual_tolerance:g}",
    help="By default three times the noise.",
    key=f"deviation/tolerance/{fitted.id}",
    persist_state="session",
)
tolerance = deviation.tolerance(asked or None)
regions = deviation.regions(tolerance)

ui.metrics(deviation.figures(tolerance), HELP)
titles = [scan.name, "Unrolled, to scale"]
ui.viewer.show(
    *deviation_scenes(deviation, tolerance, regions), key="deviation", height=440, titles=titles, widths=[2, 3]
)
ui.notes(deviation.notes)
offer_downloads(fitted, scan, deviation, tolerance, regions)
with ui.friendly():
    ui.notes(format_notes(fitted, scan, flip))
listed, spread = st.columns([3, 2])
with listed:
    show_regions(regions, tolerance, unit)
with spread:
    ui.viewer.show(deviation_histogram(deviation, tolerance), key="deviation/histogram", height=220)
