"""The Export page."""

import shutil
from functools import partial
from pathlib import Path
from typing import Any

import streamlit as st

from gamla_core import io, ui
from gamla_core.deliverables import tables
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
}
ROWS_PREVIEWED = 5


def offer(what: str, about: str, name: str, arguments: list[str], **button: Any) -> None:
    """A button that makes a file in the background, and then one that downloads it."""
    made, controls = f"export{Path(name).suffix}", st.container()
    job = ui.job_panel("export", about=about)
    latest = ui.latest_job("export", about)
    if job:
        with controls:
            copy = partial(shutil.copyfile, job.folder / made)
            ui.download(f"Download {what}", name, copy, key=f"download/{about}", **button)
        ui.notes(line for line in job.printed.splitlines() if not line.startswith("Wrote "))
    elif not (latest and latest.active) and controls.button(f"Make {what}", key=f"make/{about}", **button):
        ui.start_job("export", f"Making {name}", [*arguments, "--output", made], about=about)
        st.rerun()


def rows_section(fitted: store.ModelEntry) -> None:
    st.subheader("Rows with results")
    format_column, flip_column, scan_column = st.columns([2, 1, 1], vertical_alignment="bottom")
    with scan_column, st.popover("Other rows", icon=":material/compare:", width="stretch"):
        st.caption("Apply the model to another file with the same columns.")
        entry = ui.upload_data("Data set", key=f"export/data/{fitted.id}", none="The fitted data") or fitted.data
    data = entry.dataset
    cloud = data.kind == "coordinates" and data.points.shape[1] <= 3
    suffixes = [suffix for suffix in FORMATS if cloud or suffix in (*io.TABLE_FORMATS, ".npz")]
    own = entry.path.suffix.lower() if entry.path.suffix.lower() in (".laz", ".las", ".ply") and cloud else ".csv"
    key = f"export/format/{entry.id}"
    suffix = format_column.selectbox(
        "Format", suffixes, suffixes.index(own), FORMATS.__getitem__, key, persist_state="session"
    )
    hint = "Turns the normals round, and with them the signs of distance and curvature."
    flip = is_surface(fitted) and flip_column.toggle(
        "Flip outside", key=f"export/flip/{fitted.id}", help=hint, persist_state="session"
    )

    first = tables.describe(fitted.model, data.take(data.valid.nonzero()[0][:ROWS_PREVIEWED]), flip)
    table = first.to_frame()
    added = [name for name in first.attributes if name not in data.attributes]
    st.dataframe(table[added + [name for name in table if name not in added][:40]], hide_index=True)
    ui.notes([f"A preview of {entry.name}. The file has all {len(data):,} rows, in order and with their own columns."])
    arguments = ["apply", str(fitted.path), *entry.arguments, *["--flip"] * flip]
    name = f"{entry.stem} results{suffix}"
    offer(suffix[1:].upper(), f"{fitted.id}/{entry.id}/{suffix}/{flip}", name, arguments, type="primary")


fitted = ui.require_model()
stem = fitted.data.stem
with st.container(border=True), ui.friendly():
    rows_section(fitted)

report_column, model_column, more_column = st.columns(3, border=True)
with report_column:
    st.subheader("Report")
    st.caption("One HTML file with the figures, the settings and interactive views. It opens without a network.")
    command = ["report", str(fitted.path), *fitted.data.arguments, f"--title={fitted.data.name}"]
    offer("report", f"{fitted.id}/report", f"{stem} report.html", command)
with model_column:
    st.subheader("Model")
    st.caption("One file, with no pickle in it, for `gamla apply` or `gamla_core.load`.")
    ui.download("Download model", f"{stem}.gamla", partial(shutil.copyfile, fitted.path))
with more_column:
    st.subheader("More")
    if is_surface(fitted):
        ui.link_to("Quad mesh", "Quad mesh: OBJ, PLY, STL")
        ui.link_to("Deviation", "Deviation map: PNG, TIFF")
        ui.link_to("Flat pattern", "Flat pattern: SVG, DXF")
    else:
        ui.link_to("Anomalies", "Anomalies by ID")
        ui.link_to("Latent sliders", "Paths between rows")
    ui.link_to("Equation", "The equation")
