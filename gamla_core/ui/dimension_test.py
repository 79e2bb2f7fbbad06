"""The paper's dimension test (Fig. 9), and what it shares with the other studies: a job that ends in a table."""

from collections.abc import Callable, Mapping

import pandas as pd
import plotly.graph_objects as go
import streamlit as st

import gamla_core as gc
from gamla_core import ui
from gamla_core.figures.studies import dimension_curve
from gamla_core.workspace.store import DataEntry

_TABLE = "runs.csv"


def show(entry: DataEntry, standardize: bool) -> None:
    view, side = st.columns([3, 1])
    with side:
        st.caption(
            "An autoencoder is trained for each dimension. Past the true dimension, the error falls only slowly."
        )
        dims = st.text_input("Dimensions", placeholder="Automatic", help="Such as 2, 4, 8, 12.", **kept("dims"))
        repeats = st.number_input("Repeats", 1, 50, 3, **kept("dimension_repeats"))
        options = {"dims": dims.strip(), "repeats": repeats}
        start_button("dimension", "Dimension test", ["dimension"], entry, standardize, options)
    with view:
        table = outcome("dimension", entry, dimension_curve)
        if table is not None:
            elbow = table["dim"][table["elbow"]].iloc[0]
            st.caption(f"The elbow is at dimension **{elbow}**. On a smooth curve it moves with the sizes tried.")


def kept(name: str) -> dict:
    return {"key": f"studies/{name}", "persist_state": "session"}


def start_button(
    kind: str, label: str, command: list[str], entry: DataEntry, standardize: bool, options: Mapping[str, object]
) -> None:
    """Options that are empty are left to the command."""
    job = ui.latest_job(kind, entry.id)
    running = job is not None and job.active
    if st.button("Run", key=f"studies/{kind}/run", type="primary", icon=":material/play_arrow:", disabled=running):
        given = [f"--{name}={value}" for name, value in options.items() if value]
        scaling = "--standardize" if standardize else "--no-standardize"
        ui.start_job(kind, label, [*command, *entry.arguments, *given, scaling, "-o", _TABLE], about=entry.id)
        st.rerun()


def outcome(kind: str, entry: DataEntry, draw: Callable[[pd.DataFrame], go.Figure]) -> pd.DataFrame | None:
    """Show the newest job's progress, or its figure and table."""
    job = ui.job_panel(kind, entry.id)
    if job is None:
        if ui.latest_job(kind, entry.id) is None:
            st.info("Press Run. It goes on in the background while you use other pages.", icon=":material/info:")
        return None
    table = pd.read_csv(job.folder / _TABLE)
    ui.viewer.show(draw(table), key=f"studies/{kind}/view", height=400)
    ui.download(
        "Every run", f"{entry.name}_{kind}.csv", lambda path: gc.write(path, table), key=f"studies/{kind}/table"
    )
    return table
