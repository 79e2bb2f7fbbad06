"""The Data page's controls for how a file is read: columns, unit, crop and filter."""

from typing import Any

import numpy as np
import streamlit as st

from gamla_core import io
from gamla_core.dataset import UNITS, Dataset, is_numeric
from gamla_core.errors import InputError
from gamla_core.ui.current import choose_data, remember
from gamla_core.ui.widgets import friendly, text
from gamla_core.workspace import store
from gamla_core.workspace.jobs import runner
from gamla_core.workspace.store import DataEntry

_MOST_VALUES_LISTED = 60
_GROUND = 2
_KINDS = {
    "coordinates": "One length unit for all. They are never standardized.",
    "measurements": "Each has its own unit. They are standardized for a fit.",
}


def ask(entry: DataEntry, error: io.AmbiguousError) -> None:
    """Put the reader's question to the user."""
    st.warning(text(error), icon=":material/help:")
    answer: Any
    if error.option == "columns":
        preview = io.preview(entry.path, **_spelling(entry))
        st.dataframe(preview, hide_index=True, height=220)
        answer = st.multiselect("Columns to fit, in order", list(preview.columns), key=f"ask/{entry.id}")
    else:
        label = "Decimal mark" if error.option == "decimal" else "Sheet or array"
        answer = st.selectbox(label, error.choices, index=None, key=f"ask/{entry.id}")
    if st.button("Read it this way", type="primary", disabled=not answer):
        _reread(entry, {error.option: answer})


def choose_columns(entry: DataEntry) -> None:
    data = entry.dataset
    others = list(data.attributes)
    with st.form(f"columns/{entry.id}", border=False):
        changes: dict[str, Any] = {}
        if not data.image_shape:
            numeric = [*data.column_names, *(name for name in others if is_numeric(data.attributes[name]))]
            changes["columns"] = st.multiselect("Columns to fit, in order", numeric, list(data.column_names))
            others += data.column_names
        slots = st.columns(4)
        for slot, label, option in zip(
            slots, ("ID column", "Label column"), ("id_column", "label_column"), strict=False
        ):
            changes[option] = _optional(slot, label, others, getattr(data, option))
        if not data.image_shape:
            changes["unit"] = _optional(slots[2], "Length unit", list(UNITS), data.unit, "A name: nothing is rescaled.")
            changes["kind"] = slots[3].selectbox(
                "The columns are",
                list(_KINDS),
                list(_KINDS).index(data.kind),
                help="\n\n".join(f"**{kind}**: {meaning}" for kind, meaning in _KINDS.items()),
            )
        if st.form_submit_button("Apply", type="primary"):
            with friendly():
                if changes.get("columns") == []:
                    raise InputError("Choose at least one column to fit.")
                _reread(entry, changes)


def choose_rows(entry: DataEntry) -> None:
    """Crop by any numeric column, and filter by any column with few values."""
    whole, reading = _unfiltered(entry), entry.reading
    listed, ranges = _filters(entry)
    left, right = st.columns(2, gap="large")
    keep, crop = {}, {}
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
        ends = zip(right.columns(2), ("from", "to"), reading.get("crop", {}).get(name, (None, None)), strict=True)
        crop[name] = [
            slot.number_input(
                f"{text(name)} {word}",
                value=end,
                format="%.12g",
                placeholder=f"{bound:.12g}",
                key=f"{word}/{entry.id}/{name}",
            )
            for (slot, word, end), bound in zip(ends, ranges[name], strict=True)
        ]
    changes = {
        "keep": {name: values for name, values in keep.items() if values},
        "crop": {name: ends for name, ends in crop.items() if ends != [None, None]},
    }
    unchanged = all(reading.get(option, {}) == value for option, value in changes.items())
    if st.button("Keep these rows", type="primary", disabled=unchanged):
        with friendly():
            _reread(entry, changes)


def offer_ground(entry: DataEntry) -> None:
    """A shortcut for the usual first step with airborne lidar."""
    classes = entry.dataset.attributes.get("classification")
    mixed = entry.dataset.las_header is not None and classes is not None and 0 < (classes == _GROUND).mean() < 1
    if mixed and st.button("Keep only the ground class", icon=":material/filter_alt:", width="stretch"):
        _reread(entry, {"keep": entry.reading.get("keep", {}) | {"classification": [_GROUND]}})


def _optional(slot: Any, label: str, options: list[str], chosen: str | None, help: str | None = None) -> str:
    options = ["", *options]
    return slot.selectbox(label, options, options.index(chosen or ""), lambda name: name or "None", help=help)


def _spelling(entry: DataEntry) -> dict[str, Any]:
    return {option: entry.reading.get(option) for option in ("decimal", "part")}


def _unfiltered(entry: DataEntry) -> Dataset:
    reading = entry.reading
    filtered = reading.pop("keep", None), reading.pop("crop", None)
    return entry.read_with(reading) if any(filtered) else entry.dataset


@remember("Looking at the columns")
def _filters(entry: DataEntry) -> tuple[dict[str, dict[Any, str]], dict[str, tuple[float, float]]]:
    """For each column with few values, a label a value; and for each numeric column, its range."""
    import pandas as pd

    data = _unfiltered(entry)
    listed, ranges = {}, {}
    for name in [*(() if data.image_shape else data.column_names), *data.attributes]:
        values = data.column(name)
        if is_numeric(values):
            ranges[name] = float(np.fmin.reduce(values)), float(np.fmax.reduce(values))
        if name in data.attributes and len(pd.unique(values[:1000])) <= _MOST_VALUES_LISTED:
            counts = pd.Series(values).value_counts().sort_index()
            meanings = io.LAS_CLASSES if name == "classification" else {}
            if len(counts) <= _MOST_VALUES_LISTED:
                pairs = zip(counts.index.tolist(), counts, strict=True)
                listed[name] = {v: f"{v} {meanings.get(v, '')}".strip() + f" ({count:,})" for v, count in pairs}
    return listed, ranges


def _reread(entry: DataEntry, changes: dict[str, Any]) -> None:
    """Read the file with other options. Models keep the rows that they were fitted to, as a data set of their own."""
    facts = {"sample": entry.facts["sample"]} if "sample" in entry.facts else {}
    changed = store.add_file(entry.name, entry.path, entry.reading | changes, **facts)
    try:
        with st.spinner("Reading"):
            len(changed.dataset)
    except InputError as error:
        # One question may lead to the next; anything else leaves the data set as it was.
        if not isinstance(error, io.AmbiguousError) or error.option in changes:
            changed.delete()
            raise
    if not store.models(entry) and not any(job.active for job in runner.find(about=entry.id)):
        entry.delete()
        changed.rename(entry.name)
    choose_data(changed)
    st.rerun()
