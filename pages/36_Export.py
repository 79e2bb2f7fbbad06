"""The Export page."""

from contextlib import suppress
from pathlib import Path

import streamlit as st

from gamla_core import io, ui
from gamla_core.dataset import Dataset
from gamla_core.deliverables import tables
from gamla_core.errors import counted
from gamla_core.geometry.applicability import why_not
from gamla_core.ui import deviation_map, uploads
from gamla_core.ui.current import PageEnded
from gamla_core.ui.described import is_surface
from gamla_core.workspace import store

FORMATS = {
    ".laz": "LAZ, with extra bytes",
    ".las": "LAS, with extra bytes",
    ".ply": "PLY, with scalar fields",
    ".csv": "CSV",
    ".tsv": "TSV",
    ".parquet": "Parquet",
    ".npz": "NPZ",
    ".h5ad": "h5ad, with obs and obsm",
}
ROWS_PREVIEWED = 5


def rows_section(fitted: store.ModelEntry) -> None:
    st.subheader("Rows with results")
    format_column, flip_column, scan_column = st.columns([2, 1, 1], vertical_alignment="bottom")
    other = scan_column.popover("Other rows", icon=":material/compare:", width="stretch")
    other.caption("Apply the model to another file with the same columns.")
    with st.container():
        entry = uploads.other_data("Rows to export", "export-rows", fitted, "The fitted data", other)
    data = entry.dataset
    cloud = data.kind == "coordinates" and data.points.shape[1] <= 3
    suffixes = [suffix for suffix in FORMATS if cloud or suffix in (*io.TABLE_FORMATS, ".npz", ".h5ad")]
    own = entry.path.suffix.lower() if entry.path.suffix.lower() in (".laz", ".las", ".ply") and cloud else ".csv"
    own = ".h5ad" if data.origin else own
    with format_column:
        suffix = ui.controls.choice("Format", "format", suffixes, own, of=fitted.data, format_func=FORMATS.__getitem__)
    if is_surface(fitted):
        with flip_column:
            ui.flip_toggle(fitted)

    first = tables.describe(fitted.model, data.take(data.valid.nonzero()[0][:ROWS_PREVIEWED]), fitted.flipped)
    table = first.to_frame()
    added = [name for name in first.attributes if name not in data.attributes]
    st.dataframe(table[added + [name for name in table if name not in added][:40]], hide_index=True)
    whole = f"The file has all {counted(len(data), 'row')}, in order and with their own columns."
    ui.notes([f"A preview of {entry.name}. {whole}", *first.notes[len(data.notes) :]])

    def all_rows() -> Dataset:
        with ui.progress() as on_step:
            return tables.describe(fitted.model, data, fitted.flipped, on_step)

    ui.download("Download rows", f"{entry.stem} results{suffix}", all_rows, {"flip": fitted.flipped}, type="primary")


def report_section(fitted: store.ModelEntry) -> None:
    st.subheader("Report")
    st.caption("One HTML file with the figures, the settings and interactive views. It opens without a network.")
    has_map, reference, stiffness, tolerance = not why_not(fitted.model.manifold_, "deviation"), "auto", None, None
    if has_map:
        reference = deviation_map.choose_reference(fitted)
        stiffness, tolerance = deviation_map.choose_stiffness(fitted, reference), deviation_map.choose_tolerance(fitted)

    def write(path: Path) -> None:
        deviation = deviation_map.mapped(fitted, fitted.data, reference, stiffness) if has_map else None
        deviation_map.report(path, fitted, fitted.data, deviation, tolerance)

    settings: dict[str, object] = {"tolerance": tolerance, "stiffness": stiffness, "flip": fitted.flipped}
    settings["reference"] = None if reference == "auto" else reference
    ui.download_file("Download report", f"{fitted.stem} report.html", write, settings)


fitted = ui.require_model()
with st.container(border=True), ui.friendly(), suppress(PageEnded):
    rows_section(fitted)

report_column, model_column, more_column = st.columns(3, border=True)
with report_column:
    report_section(fitted)
with model_column:
    st.subheader("Model")
    st.caption("One file, with no pickle in it, for `gamla apply` or `gamla_core.load`.")
    ui.download_file("Download model", f"{fitted.stem}.gamla", fitted.model.save)
with more_column:
    st.subheader("More")
    if is_surface(fitted):
        ui.link_to("Quad mesh", "Quad mesh or CAD: OBJ, STL, STEP")
        ui.link_to("Deviation", "Deviation map: PNG, TIFF")
        ui.link_to("Flat pattern", "Flat pattern: SVG, DXF")
    else:
        ui.link_to("Anomalies", "Anomalies by ID")
        ui.link_to("Latent sliders", "Paths between rows")
    ui.link_to("Equation", "The equation")
