"""The Cells page."""

from pathlib import Path

import streamlit as st

from gamla_core import io, ui
from gamla_core.cells import CellClusters, read_counts, write_clusters
from gamla_core.cells.result import groupings
from gamla_core.figures.cells import cell_maps, marker_bars
from gamla_core.ui import navigation, uploads
from gamla_core.workspace import count_store, store

RESULT = "clusters.npz"
ORIENTATIONS = {"Tell from the names": None, "Rows": "rows", "Columns": "columns"}
ARI_HELP = "Adjusted Rand index against the known labels: 1 is full agreement, and 0 is chance."


def open_counts() -> None:
    left, right = st.columns([3, 1], vertical_alignment="bottom")
    with left:
        hint = "h5ad, 10x .h5, a table, or the three 10x files (matrix, barcodes, features) chosen together."
        files = uploads.take_upload("Your own counts", "cells_upload", help=hint, accept_multiple_files=True)
    with ui.friendly():
        if files:
            count_store.add_files(files)
    if right.button("Open synthetic sample", width="stretch"):
        count_store.add_sample()


def ask_and_start(entry: store.Entry) -> None:
    reading: dict[str, str | None] = {}
    with st.container(horizontal=True, vertical_alignment="bottom"):
        st.text_input("Counts", entry.name, disabled=True, width=260)
        clusters = st.number_input("Clusters", 1, 200, None, placeholder="Estimate", key=f"k/{entry.id}", width=170)
        if entry.path.suffix.lower() == ".h5ad":
            hint = "X, raw or the name of a layer. By default the layer 'counts' if there is one, and else X."
            reading["layer"] = st.text_input("Layer", placeholder="Automatic", help=hint, width=170).strip()
        elif entry.path.suffix.lower() != ".h5":
            reading["cells"] = ORIENTATIONS[st.selectbox("Cells are the", list(ORIENTATIONS), width=200)]
        with st.popover("Known labels"):
            st.caption("Labels serve only for scoring. Text columns and h5ad annotations are found by themselves.")
            reading["label_column"] = st.text_input("Column", placeholder="All", key=f"label/{entry.id}").strip()
            known = st.file_uploader("A CSV file of cell names and labels", key=f"known/{entry.id}")
        running = (job := ui.latest_job("cells", entry.id)) is not None and job.active
        if st.button("Cluster", type="primary", disabled=running):
            reading["annotations"] = str(count_store.add_labels(entry, known)) if known else None
            given = {name: value for name, value in reading.items() if value}
            flags = [f"--{name.removesuffix('_column')}={value}" for name, value in given.items()]
            flags += [f"--clusters={clusters}"] if clusters else []
            arguments = ["cells", str(entry.path), "--tsne", "-o", RESULT, *flags]
            ui.start_job("cells", f"Clustering {entry.name}", arguments, about=entry.id, facts={"reading": given})
            st.rerun()
    if entry.facts.get("sample"):
        st.caption("The sample is synthetic: 900 cells of six made-up types, drawn from a random model.")


@ui.remember("Opening the clusters", most=2)
def load(path: str) -> CellClusters:
    return CellClusters.load(path)


def show_cells(result: CellClusters) -> None:
    view, side = st.columns([3.6, 1])
    known = groupings(result.annotations)
    with side:
        chosen = st.selectbox("Colour by", [None, *known], format_func=lambda name: name or "Cluster", index=0)
        tsne = st.radio("Picture", ["t-SNE", "Principal components"]) == "t-SNE"
        figures: dict[str, object] = {"Cells": len(result.labels), "Clusters": result.n_clusters}
        if known:
            against = st.selectbox("Score against", list(known)) if len(known) > 1 else next(iter(known))
            figures |= {f"ARI {name}": f"{score:.3f}" for name, score in result.scores().loc[against].items()}
    with view:
        panels = cell_maps(result, known[chosen] if chosen else result.labels, chosen or "cluster", tsne)
        ui.viewer.show(*panels, key="cells", height=380, titles=["Before fitting", "After fitting"], widths=[1, 1.15])
    ui.metrics(figures, help={"ARI with fitting": ARI_HELP})
    ui.notes([f"Chosen without labels: {result.method}.", *result.notes])


def show_tables(result: CellClusters) -> None:
    markers, clusters, candidates = st.tabs(["Marker genes", "Clusters", "Candidates"])
    with markers:
        cluster = st.selectbox("Cluster", range(result.n_clusters), width=170)
        chart, table = st.columns(2)
        with chart:
            ui.viewer.show(marker_bars(result, cluster), key="markers", height=300)
        columns = {
            "score": st.column_config.NumberColumn("t score", format="%.1f"),
            "log2_fold_change": st.column_config.NumberColumn("log2 fold change", format="%.2f"),
            "share_inside": st.column_config.NumberColumn("inside", format="percent"),
            "share_outside": st.column_config.NumberColumn("outside", format="percent"),
        }
        rows = result.markers[result.markers["cluster"] == cluster].drop(columns="cluster").round(2)
        table.dataframe(rows, hide_index=True, height=300, column_config=columns)
    clusters.dataframe(result.summary())
    candidates.caption("The fewest tiny clusters win, and then the best silhouette on the unfitted cells.")
    candidates.dataframe(result.candidates.rename(columns={"tiny_clusters": "tiny clusters"}), hide_index=True)


def offer_results(entry: store.Entry, result: CellClusters, reading: dict[str, str]) -> None:
    def write_h5ad(path: Path) -> None:
        is_h5ad = entry.path.suffix.lower() == ".h5ad"
        write_clusters(path, result, entry.path if is_h5ad else read_counts(entry.path, **reading))

    stem = entry.path.name.partition(".")[0]
    with st.container(horizontal=True):
        ui.download("Labels (CSV)", f"{stem} clusters.csv", lambda path: io.write(path, result.to_frame()))
        ui.download("Markers (CSV)", f"{stem} markers.csv", lambda path: io.write(path, result.markers))
        ui.download("h5ad with results", f"{stem} clustered.h5ad", write_h5ad)
        hint = "Stores their principal components as a data set, to fit and explore on the other pages."
        if st.button("Hand the fitted cells to GAMLA", icon=":material/arrow_forward:", help=hint):
            ui.choose_data(store.add_dataset(f"{entry.name}, fitted", result.to_dataset()))
            st.switch_page(navigation.pages()["Data"].path)


open_counts()
entry = count_store.newest()
ask_and_start(entry)
if job := ui.job_panel("cells", about=entry.id):
    result = load(str(job.folder / RESULT))
    show_cells(result)
    offer_results(entry, result, job.facts["reading"])
    show_tables(result)
