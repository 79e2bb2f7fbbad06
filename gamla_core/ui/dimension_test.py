"""The paper's dimension test (Fig. 9), and what it shares with the other studies: a job that ends in a table."""

from collections.abc import Callable, Mapping

import pandas as pd
import plotly.graph_objects as go
import streamlit as st

from gamla_core import ui
from gamla_core.figures.studies import dimension_curve
from gamla_core.workspace.store import DataEntry

_TABLE = "runs.csv"


def show(entry: DataEntry, standardize: bool) -> None:
    view, side = st.columns([3, 1])
    results = ui.Results("dimension", entry)
    with side:
        st.caption(
            "An autoencoder is trained for each dimension. Past the true dimension, the error falls only slowly."
        )
        hint = "Such as 2, 4, 8, 12."
        dims = ui.controls.words("Dimensions", **results.control("dims", ""), placeholder="Automatic", help=hint)
        repeats = ui.controls.number("Repeats", **results.control("repeats", 3, int), low=1, high=50)
        options = {"dims": dims.strip(), "repeats": repeats}
        start_button(results, "Dimension test", ["dimension", *entry.arguments], standardize, options)
    with view:
        conclusion, table = st.container(), outcome(results, dimension_curve)
        if table is not None:
            elbow = table["dim"][table["elbow"]].iloc[0]
            conclusion.markdown(
                f"The elbow is at dimension **{elbow}**. On a smooth curve it moves with the sizes tried."
            )


def start_button(
    results: ui.Results, label: str, command: list[str], standardize: bool, options: Mapping[str, object]
) -> None:
    if st.button("Run", f"run/{results.kind}", type="primary", icon=":material/play_arrow:", disabled=results.running):
        scaling = "standardize" if standardize else "no-standardize"
        results.start(label, [*command, "-o", _TABLE], {**options, scaling: True})
        st.rerun()


def outcome(results: ui.Results, draw: Callable[[pd.DataFrame], go.Figure]) -> pd.DataFrame | None:
    """Show any run under way, and the figure and table of a finished one."""
    job = results.panel()
    if job is None:
        if not results.running:
            st.info("Press Run. It goes on in the background while you use other pages.", icon=":material/info:")
        return None
    table = pd.read_csv(job.folder / _TABLE)
    ui.viewer.show(draw(table), key=f"study/{results.kind}", height=400)
    ui.download("Every run", f"{results.entry.stem} {results.kind}.csv", table, results.settings)
    return table
