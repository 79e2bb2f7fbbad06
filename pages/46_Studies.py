"""The Studies page."""

import streamlit as st

from gamla_core import ui
from gamla_core.figures.studies import noise_curve, structure_map
from gamla_core.ui import dimension_test
from gamla_core.ui.dimension_test import kept, outcome, start_button
from gamla_core.workspace import store


def structure(entry: store.DataEntry, standardize: bool) -> None:
    view, side = st.columns([3, 1])
    with side:
        st.caption("Trains the paper's autoencoder with L layers of C units on each side (its Fig. 11B).")
        options = {
            "depths": st.text_input("Depths, L", "1, 2, 3, 4", **kept("depths")),
            "widths": st.text_input("Widths, C", "6, 12, 18, 36", **kept("widths")),
            **effort("structure"),
        }
        start_button("structure", "Depth and width", ["study", "structure"], entry, standardize, options)
    with view:
        if outcome("structure", entry, structure_map) is not None:
            st.caption("Mean distance of held-out rows from their reconstructions, over all repeats. Darker is better.")


def noise(entry: store.DataEntry, standardize: bool) -> None:
    view, side = st.columns([3, 1])
    with side:
        st.caption("Trains the paper's autoencoder (L = 3, C = 18) on ever noisier rows (its Fig. 11D).")
        hint = "Standard deviations in the data's units, such as 0, 0.01, 0.02."
        levels = st.text_input("Noise levels", placeholder="From the data's size", help=hint, **kept("levels"))
        start_button("noise", "Noise", ["study", "noise"], entry, standardize, {"levels": levels, **effort("noise")})
    with view:
        if outcome("noise", entry, noise_curve) is not None:
            st.caption("The error is measured on held-out rows, to which no noise was added.")


def effort(study: str) -> dict[str, int]:
    left, right = st.columns(2)
    return {
        "repeats": left.number_input("Repeats", 1, 50, 5, **kept(f"{study}/repeats")),
        "steps": right.number_input("Steps", 10, 100_000, 4_000, 500, **kept(f"{study}/steps")),
    }


STUDIES = {"Dimension": dimension_test.show, "Depth and width": structure, "Noise": noise}

entry = ui.require_data()
chosen = st.segmented_control(
    "Study", list(STUDIES), default="Dimension", required=True, label_visibility="collapsed", **kept("which")
)
STUDIES[chosen](entry, entry.dataset.kind == "measurements")
