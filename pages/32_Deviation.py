"""The Deviation page."""

from functools import partial

import pandas as pd
import streamlit as st

from gamla_core import ui
from gamla_core.deliverables import Deviation, write_map
from gamla_core.errors import NotAlignedError, counted
from gamla_core.figures.deviation import deviation_histogram, deviation_scenes, region_formats, region_headings
from gamla_core.ui import deviation_map, uploads
from gamla_core.ui.current import PageEnded
from gamla_core.workspace import store

HELP = {
    "Within tolerance": "The share of the rows that lie over the surface.",
    "Lowest row": "One row, noise included. A region's depth is the better measure of a dent.",
    "Highest row": "One row, noise included. Positive is on the side that the normals point to.",
    **dict.fromkeys(
        ("Flatness", "Cylindricity", "Form error"), "From the lowest place to the highest, with the noise filtered out."
    ),
    "Ovality": "The longest diameter less the shortest.",
}


def show_regions(regions: pd.DataFrame, tolerance: float, unit: str | None) -> None:
    if regions.empty:
        st.success("No region is out of tolerance.", icon=":material/check_circle:")
        return
    st.markdown(f"**{counted(len(regions), 'region')} out of tolerance**")
    formats = region_formats(tolerance, regions)
    columns = {
        name: st.column_config.NumberColumn(region_headings(unit).get(name, name), format=formats.get(name))
        for name in regions
    }
    st.dataframe(regions, hide_index=True, column_config=columns, height=250 if len(regions) > 6 else "auto")


def offer_downloads(fitted: store.ModelEntry, scan: store.DataEntry, deviation: Deviation, tolerance: float) -> None:
    stem, settings = f"{scan.stem} deviation", deviation.settings(tolerance)
    picture = partial(write_map, deviation=deviation, tolerance=tolerance)
    report = partial(deviation_map.report, fitted=fitted, scan=scan, deviation=deviation, tolerance=tolerance)
    with st.container(horizontal=True):
        ui.download_file("Map PNG", f"{stem}.png", picture, settings, type="primary")
        hint = "The values as float32, with the size of a pixel."
        ui.download_file("Map TIFF", f"{stem}.tif", picture, settings, help=hint)
        ui.download("Regions CSV", f"{stem} regions.csv", partial(deviation.region_table, tolerance), settings)
        for suffix in (".laz", ".ply", ".csv"):
            hint = "Every row with its own attributes, its deviation and the model's other results."
            ui.download(
                f"Points {suffix[1:].upper()}", stem + suffix, partial(deviation.rows, tolerance), settings, help=hint
            )
        ui.download_file("Report", f"{stem}.html", report, settings)
        if alignment := deviation.alignment:
            hint = "The 4 x 4 matrix that carries the scan onto the model."
            ui.download_file(
                "Matrix", f"{scan.stem} matrix.txt", lambda path: path.write_text(alignment.text), help=hint
            )


def offer_to_align(scan: store.DataEntry, reason: str) -> None:
    with st.container(horizontal=True, vertical_alignment="center"):
        st.warning(ui.text(reason), icon=":material/warning:")
        st.button(
            "Align the scan", type="primary", on_click=ui.tab.values().update, args=({ui.tab.key("align", scan): True},)
        )


fitted = ui.require_model("deviation")
columns = st.columns([2, 3, 2, 2, 2], vertical_alignment="center")
reference_column, stiffness_column, tolerance_column, scan_column, toggles = columns
with reference_column:
    reference = deviation_map.choose_reference(fitted)
with stiffness_column:
    stiffness = deviation_map.choose_stiffness(fitted, reference)
with toggles:
    ui.flip_toggle(fitted)
second = scan_column.popover("Second scan", icon=":material/compare:", width="stretch")
second.caption("Compare another scan with the fitted surface or the design.")
with st.container():
    scan = uploads.other_data("Scan to measure", "scan", fitted, "The fitted scan", second)
with toggles:
    align = ui.controls.toggle("Align", "align", of=scan, help="Move the scan onto the model before measuring.")
warning = st.container()
try:
    deviation = deviation_map.mapped(fitted, scan, reference, stiffness, align)
except NotAlignedError as error:
    with warning:
        offer_to_align(scan, str(error))
    raise PageEnded from error
if deviation.is_misaligned:
    with warning:
        offer_to_align(scan, deviation.notes[0])
unit = deviation.scan.unit
with tolerance_column:
    tolerance = deviation.tolerance(deviation_map.choose_tolerance(fitted, deviation.usual_tolerance))
regions = deviation.regions(tolerance)

ui.metrics(deviation.figures(tolerance), HELP)
titles = [scan.name, "Unrolled, to scale"]
ui.viewer.show(
    *deviation_scenes(deviation, tolerance, regions), key="deviation", height=440, titles=titles, widths=[2, 3]
)
ui.notes(deviation.notes[deviation.is_misaligned :])
offer_downloads(fitted, scan, deviation, tolerance)
listed, spread = st.columns([3, 2])
with listed:
    show_regions(regions, tolerance, unit)
with spread:
    ui.viewer.show(deviation_histogram(deviation, tolerance), key="deviation/histogram", height=220)
