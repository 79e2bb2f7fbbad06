"""The Data page's controls for which rows of a file are kept."""

from typing import Any

import numpy as np
import streamlit as st

from gamla_core import io
from gamla_core.dataset import Dataset, is_numeric
from gamla_core.ui.current import choose_data, remember
from gamla_core.ui.reading_form import apply
from gamla_core.ui.widgets import text
from gamla_core.workspace.store import DataEntry

_MOST_VALUES_LISTED = 60
_GROUND = 2


def show(entry: DataEntry) -> None:
    """Crop by any numeric column, and filter by any column with few values."""
    whole, reading = _unfiltered(entry), entry.reading
    listed, ranges = _filters(entry)
    left, right = st.columns(2, gap="large")
    keep, crop = {}, dict[str, list[float | None]]()
    first = reading.get("keep") or [name for name in ("classification", whole.label_column) if name in listed][:1]
    for name in left.multiselect("Filter by", list(listed), list(first), key=f"filter/{entry.id}"):
        keep[name] = left.multiselect(
            f"Keep {text(name)}",
            list(listed[name]),
            reading.get("keep", {}).get(name),
            format_func=listed[name].__getitem__,
            placeholder="All values",
            key=f"keep/{entry.id}/{name}",
        )
    for name in right.multiselect("Crop by", list(ranges), list(reading.get("crop", {})), key=f"crop/{entry.id}"):
        crop[name] = []
        ends = reading.get("crop", {}).get(name, (None, None))
        for slot, word, end, bound in zip(right.columns(2), ("from", "to"), ends, ranges[name], strict=True):
            # Streamlit lets a number be cleared only if its default is empty.
            st.session_state.setdefault(key := f"{word}/{entry.id}/{name}", end)
            look: dict[str, Any] = {"format": "%.12g", "placeholder": f"{bound:.12g}"}
            crop[name].append(slot.number_input(f"{text(name)} {word}", value=None, key=key, **look))
    keep = {name: values for name, values in keep.items() if values}
    crop = {name: ends for name, ends in crop.items() if ends != [None, None]}
    if st.button("Keep these rows", type="primary"):
        apply(entry, {"keep": keep or None, "crop": crop or None}, choose_data)


def offer_ground(entry: DataEntry) -> None:
    """A shortcut for the usual first step with airborne lidar."""
    classes = entry.dataset.attributes.get("classification")
    mixed = entry.dataset.las_header is not None and classes is not None and 0 < (classes == _GROUND).mean() < 1
    if mixed and st.button("Keep only the ground class", icon=":material/filter_alt:", width="stretch"):
        apply(entry, {"keep": entry.reading.get("keep", {}) | {"classification": [_GROUND]}}, choose_data)


def _unfiltered(entry: DataEntry) -> Dataset:
    reading = entry.reading
    filtered = reading.pop("keep", None), reading.pop("crop", None), reading.pop("isolate", None)
    return entry.read_with(reading) if any(filtered) else entry.dataset


@remember("Looking at the columns")
def _filters(entry: DataEntry) -> tuple[dict[str, dict[Any, str]], dict[str, tuple[float, float]]]:
    """For each column with few values, a label a value; and for each numeric column, its range."""
    import pandas as pd

    data = _unfiltered(entry)
    listed, ranges = {}, {}
    own = {} if data.image_shape else dict(zip(data.column_names, data.points.T, strict=True))
    for name, values in {**own, **data.attributes}.items():
        if is_numeric(values):
            ranges[name] = float(np.fmin.reduce(values)), float(np.fmax.reduce(values))
        if name in data.attributes and len(pd.unique(values[:1000])) <= _MOST_VALUES_LISTED:
            counts = pd.Series(values).value_counts().sort_index()
            meanings = io.LAS_CLASSES if name == "classification" else {}
            if len(counts) <= _MOST_VALUES_LISTED:
                pairs = zip(counts.index.tolist(), counts, strict=True)
                listed[name] = {v: f"{v} {meanings.get(v, '')}".strip() + f" ({count:,})" for v, count in pairs}
    return listed, ranges
