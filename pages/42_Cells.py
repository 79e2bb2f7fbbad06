"""The Cells page."""

from contextlib import suppress
from functools import partial
from pathlib import Path
from typing import Any

import streamlit as st
from streamlit.delta_generator import DeltaGenerator

from gamla_core import io, ui
from gamla_core.cells import CellClusters, layers, read_counts, write_clusters
from gamla_core.cells.result import groupings
from gamla_core.errors import InputError, counted
from gamla_core.figures.cells import cell_maps, marker_bars
from gamla_core.numerics import limits
from gamla_core.ui import current, navigation, reading_form, uploads
from gamla_core.ui.shelf import shelf
from gamla_core.workspace import count_store, store
from gamla_core.workspace.store import CountsEntry

RESULT = "clusters.npz"
ARI_HELP = "Adjusted Rand index against the known labels: 1 is full agreement, and 0 is chance."


def choose(entry: CountsEntry) -> None:
    ui.tab.values()["counts"] = entry.id


@ui.remember("Reading", most=16)
def contents(entry: CountsEntry, reading: dict[str, str]) -> list[str]:
    """The size of the matrix, and its reader's notes."""
    counts = read_counts(entry.path, **reading)
    return [f"{counted(len(counts.cells), 'cell')} and {counted(len(counts.genes), 'gene')}.", *counts.notes]


def open_counts() -> None:
    left, right = st.columns([3, 1], vertical_alignment="bottom")
    with left:
        hint = "h5ad, 10x .h5, a table, or the three 10x files (matrix, barcodes, features) chosen together."
        files = uploads.take_upload("Your own counts", "cells_upload", help=hint, accept_multiple_files=True)
    with st.container(), ui.friendly():
        if files:
            choose(keep_if_readable(count_store.add_files(files)))
    if right.button("Open synthetic sample", width="stretch"):
        choose(count_store.sample())


def keep_if_readable(entry: CountsEntry) -> CountsEntry:
    """Or if an answer, or another layer, could make it so."""
    try:
        contents(entry, {})
    except InputError as error:
        with suppress(InputError):
            if isinstance(error, io.AmbiguousError) or len(layers(entry.path)) > 1:
                return entry
        entry.delete()
        raise
    return entry


def ask_reading(entry: CountsEntry, results: ui.Results) -> dict[str, str]:
    """The options of `read_counts` that are not left to it."""
    name, reading = entry.path.name.lower().removesuffix(".gz"), {}
    questions = {
        "layer": layers(entry.path),
        "cells": () if name.endswith((".h5ad", ".h5")) else ("rows", "columns"),
        "decimal": reading_form.DECIMAL_MARKS if name.endswith(reading_form.TEXT_FORMATS) else (),
    }
    for option, answers in questions.items():
        if answers:
            look: dict[str, Any] = {"among": [None, *answers], "format_func": reading_form.answer_label, "width": 140}
            reading[option] = ui.controls.choice(reading_form.LABELS[option], **results.control(option), **look)
    with st.popover("Known labels"):
        st.caption("Labels serve only for scoring. Text columns and h5ad annotations are found by themselves.")
        reading["label_column"] = ui.controls.words("Column", **results.control("label", ""), placeholder="All").strip()
        control = results.control("annotations", kind=lambda path: Path(path).parent.name)
        if known := uploads.take_upload("A CSV file of cell names and labels", "labels_upload"):
            ui.tab.values()[ui.tab.key(control["name"], entry)] = count_store.add_labels(entry, known).parent.name
        if tables := count_store.labels(entry):
            names = {None: "None"} | {id: f"{at}. {path.name}" for at, (id, path) in enumerate(tables.items(), 1)}
            chosen = ui.controls.choice("Labels from", **control, among=list(names), format_func=names.__getitem__)
            reading["annotations"] = chosen and str(tables[chosen])
    return {option: answer for option, answer in reading.items() if answer}


def ask_and_start(entry: CountsEntry, results: ui.Results, row: DeltaGenerator) -> None:
    with row:
        look: dict[str, Any] = {"optional": True, "placeholder": "Estimate", "width": 150}
        control = results.control("clusters", kind=int)
        clusters = ui.controls.number("Clusters", **control, low=1, high=limits.GROUPS.high, **look)
        reading = ask_reading(entry, results)
        pressed = st.button("Cluster", type="primary", disabled=results.running)
    try:
        sample = ["The sample is synthetic: six made-up types, drawn from a random model."]
        ui.notes([" ".join([*contents(entry, reading), *(sample if entry.facts.get("sample") else ())])])
    except InputError as error:
        reading_form.ask(error)
        return
    if pressed:
        options = {name.removesuffix("_column"): value for name, value in reading.items()} | {"clusters": clusters}
        command = ["cells", str(entry.path), "--tsne", "-o", RESULT]
        results.start(f"Clustering {entry.name}", command, options, reading=reading)
        st.rerun()


@ui.remember("Opening the clusters", most=2)
def load(path: str) -> CellClusters:
    return CellClusters.load(path)


def show_cells(result: CellClusters) -> None:
    view, side = st.columns([3.6, 1])
    known = groupings(result.annotations)
    with side:
        chosen = ui.controls.choice(
            "Colour by", "cell-color", [None, *known], format_func=lambda name: name or "Cluster"
        )
        tsne = ui.controls.choice("Picture", "cell-map", ["t-SNE", "Principal components"], widget=st.radio) == "t-SNE"
        figures: dict[str, object] = {"Cells": len(result.labels), "Clusters": result.n_clusters}
        if known:
            against = (
                ui.controls.choice("Score against", "against", list(known)) if len(known) > 1 else next(iter(known))
            )
            figures |= {f"ARI {name}": f"{score:.3f}" for name, score in result.scores().loc[against].items()}
    with view:
        panels = cell_maps(result, known[chosen] if chosen else result.labels, chosen or "cluster", tsne)
        ui.viewer.show(*panels, key="cells", height=380, titles=["Before fitting", "After fitting"], widths=[1, 1.15])
    ui.metrics(figures, help={"ARI with fitting": ARI_HELP})
    ui.notes([f"Chosen without labels: {result.method}.", *result.notes])


def show_tables(result: CellClusters) -> None:
    markers, clusters, candidates = st.tabs(["Marker genes", "Clusters", "Candidates"])
    with markers:
        cluster = ui.controls.choice("Cluster", "cluster", range(result.n_clusters), width=170)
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


def offer_results(entry: CountsEntry, result: CellClusters, reading: dict[str, str], settings: dict[str, Any]) -> None:
    def write_h5ad(path: Path) -> tuple[str, ...]:
        is_h5ad = entry.path.suffix.lower() == ".h5ad"
        return write_clusters(path, result, entry.path if is_h5ad else read_counts(entry.path, **reading))

    stem = Path(entry.stem).stem if entry.path.suffix.lower() == ".gz" else entry.stem
    with st.container(horizontal=True):
        # Other tools take these tables to have just their own columns, so only their names hold the settings.
        for label, table in (("Labels", result.to_frame()), ("Markers", result.markers)):
            ui.download_file(f"{label} (CSV)", f"{stem} {label.lower()}.csv", partial(io.write, thing=table), settings)
        ui.download_file("h5ad with results", f"{stem} clustered.h5ad", write_h5ad, settings)
        hint = "Stores their principal components as a data set, to fit and explore on the other pages."
        if st.button("Hand the fitted cells to GAMLA", icon=":material/arrow_forward:", help=hint):
            ui.choose_data(store.add_dataset(f"{entry.name}, fitted", result.to_dataset()))
            st.switch_page(navigation.pages()["Data"].path)


open_counts()
stored = store.listed(CountsEntry) or [count_store.sample()]
row = st.container(horizontal=True, vertical_alignment="bottom")
with row:
    ui.tab.values().setdefault("counts", stored[0].id)
    chosen = current.chooser("Counts", "counts", stored, placeholder="Choose one", width=240)
entry = next((each for each in stored if each.id == chosen), None)
with st.container(), ui.friendly():
    if entry:
        results = ui.Results("cells", entry)
        ask_and_start(entry, results, row)
        if job := results.panel():
            result = load(str(job.folder / RESULT))
            show_cells(result)
            offer_results(entry, result, job.facts.get("reading", {}), results.settings)
            show_tables(result)
with st.expander("Stored counts"):
    shelf(stored, choose, entry)
