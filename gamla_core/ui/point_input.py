"""A point in space that can be typed, or set by a click."""

import numpy as np
import streamlit as st

from gamla_core.dataset import Dataset
from gamla_core.ui.widgets import text


def point_input(label: str, key: str, data: Dataset, first: np.ndarray, clicked: np.ndarray | None) -> np.ndarray:
    """A field a coordinate. They start at `first`, and take the value of `clicked` if there is one."""
    digits = int(5 - np.log10(np.ptp(data.points, axis=0).max()))
    keys = [f"{key}/{axis}" for axis in range(len(first))]
    for field, value in zip(keys, first if clicked is None else clicked, strict=True):
        if clicked is not None or field not in st.session_state:
            st.session_state[field] = round(float(value), digits) + 0.0
    step = 10.0 ** (3 - digits)
    with st.container(horizontal=True):
        return np.array(
            [
                st.number_input(
                    f"{label} {text(name)}", step=step, format="%.12g", key=field, persist_state="session", width=165
                )
                for name, field in zip(data.column_names, keys, strict=True)
            ]
        )
