"""A point in space that can be typed, or set by a click."""

from typing import Any

import numpy as np
import streamlit as st

from gamla_core.dataset import Dataset
from gamla_core.ui import controls, tab
from gamla_core.ui.widgets import text
from gamla_core.workspace.store import Entry


def point_input(
    label: str, name: str, of: Entry, data: Dataset, first: np.ndarray, clicked: np.ndarray | None
) -> np.ndarray:
    """A field a coordinate. They start at `first`, and take the value of `clicked` if there is one."""
    digits = int(5 - np.log10(np.ptp(data.points, axis=0).max()))
    look: dict[str, Any] = {"step": 10.0 ** (3 - digits), "format": "%.12g", "width": 165}
    point = []
    with st.container(horizontal=True):
        for axis, column in enumerate(data.column_names):
            if clicked is not None:
                tab.values()[tab.key(f"{name}{axis + 1}", of)] = round(float(clicked[axis]), digits) + 0.0
            start = round(float(first[axis]), digits) + 0.0
            point.append(controls.number(f"{label} {text(column)}", f"{name}{axis + 1}", start, of=of, **look))
    return np.array(point, float)
