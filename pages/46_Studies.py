"""The Studies page."""

import streamlit as st

from gamla_core import ui
from gamla_core.figures.studies import noise_curve, structure_map
from gamla_core.ui import dimension_test
from gamla_core.ui.dimension_test import outcome, start_button
from gamla_core.workspace import store


def structure(entry: store.DataEntry, standardize: bool) -> None:
    results = ui.Results("structure", entry)
    view, side = st.columns([3, 1])
    with side:
        st.caption("Trains the paper's autoencoder with L layers of C units on each side (its Fig. 11B).")
        options = {
            "depths": ui.controls.words("Depths, L", **results.control("depths", "1, 2, 3, 4")),
            "widths": ui.controls.words("Widths, C", **results.control("widths", "6, 12, 18, 36")),
            **effort(results),
        }
        start_button(results, "Depth and width", ["study", "structure", *entry.arguments], standardize, options)
    with view:
        if outcome(results, structure_map) is not None:
            st.caption("Mean distance of held-out rows from their reconstructions, over all repeats. Darker is better.")


def noise(entry: store.DataEntry, standardize: bool) -> None:
    results = ui.Results("noise", entry)
    view, side = st.columns([3, 1])
    with side:
        st.caption("Trains the paper's autoencoder (L = 3, C = 18) on ever noisier rows (its Fig. 11D).")
        hint = "Standard deviations in the data's units, such as 0, 0.01, 0.02."
        levels = ui.controls.words(
            "Noise levels", **results.control("levels", ""), placeholder="From the data's size", help=hint
        )
        start_button(
            results, "Noise", ["study", "noise", *entry.arguments], standardize, {"levels": levels, **effort(results)}
        )
    with view:
        if outcome(results, noise_curve) is not None:
            st.caption("The error is measured on held-out rows, to which no noise was added.")


def effort(results: ui.Results) -> dict[str, int]:
    left, right = st.columns(2)
    with left:
        repeats = ui.controls.number("Repeats", **results.control("repeats", 5, int), low=1, high=50)
    with right:
        steps = ui.controls.number("Steps", **results.control("steps", 4_000, int), low=10, high=100_000, step=500)
    return {"repeats": repeats, "steps": steps}


STUDIES = {"Dimension": dimension_test.show, "Depth and width": structure, "Noise": noise}

entry = ui.require_data()
chosen = ui.controls.choice(
    "Study", "study", list(STUDIES), widget=st.segmented_control, required=True, label_visibility="collapsed"
)
STUDIES[chosen](entry, entry.dataset.kind == "measurements")
