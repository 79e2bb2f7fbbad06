"""The one form for how a file is read, with a control for each question that a reader can ask."""

from collections.abc import Callable, Mapping, Sequence
from contextlib import suppress
from typing import TYPE_CHECKING, Any

import streamlit as st

from gamla_core import io
from gamla_core.dataset import UNITS, Dataset, is_numeric
from gamla_core.errors import InputError
from gamla_core.ui import tab
from gamla_core.ui.current import PageEnded, choose_data, current_data, current_model, remember
from gamla_core.ui.widgets import friendly, notes, show_error, text
from gamla_core.workspace import store
from gamla_core.workspace.rereading import Wanted, preview, reread, with_wanted_columns
from gamla_core.workspace.store import DataEntry

if TYPE_CHECKING:
    import pandas as pd

Choose = Callable[[DataEntry], None]

LABELS = {
    "part": "Sheet, array or layer",
    "decimal": "Decimal mark",
    "cells": "Cells are the",
    "layer": "Layer",
    "id_column": "ID column",
    "label_column": "Label column",
    "unit": "Length unit",
    "kind": "The columns are",
}
DECIMAL_MARKS = (".", ",")
TEXT_FORMATS = (".xyz", ".pts", ".asc", ".txt", ".csv", ".tsv")

_HELP = {
    "unit": "A name: nothing is rescaled.",
    "kind": "**coordinates** share one length unit, and are never standardized.\n\n"
    "**measurements** each have their own unit, and are standardized for a fit.",
}
_MOST_LISTED = 50
_OF_ONE_PART = ("columns", "id_column", "label_column", "crop", "keep", "isolate")


def trouble(entry: DataEntry) -> InputError | None:
    """Why the data set cannot be read, if it cannot."""
    try:
        with st.spinner("Reading"):
            len(entry.dataset)
    except InputError as error:
        return error
    return None


def data_notes(entry: DataEntry) -> list[str]:
    """What the writer of a data set that was made here left out, and what its reader skipped or assumed."""
    return [*entry.facts.get("notes", ()), *entry.dataset.notes]


def require_read(entry: DataEntry, choose: Choose, wanted: Wanted) -> None:
    """For a page with an upload of its own: the form, folded away unless the page must end with a question."""
    if trouble(entry):
        show(entry, choose, wanted)
        raise PageEnded
    if (section := st.expander(f"How {text(entry.name)} is read", key="reading_form", on_change="rerun")).open:
        with section:
            show(entry, choose, wanted)
    notes(data_notes(entry))


def show(entry: DataEntry, choose: Choose = choose_data, wanted: Wanted | None = None) -> None:
    """choose: is given the data set as it is then read. wanted: picks the columns that the page needs."""
    error, reading, (table, parts) = trouble(entry), entry.reading, _contents(entry)
    data = None if error else entry.dataset
    if error:
        ask(error)
    asked = error if isinstance(error, io.AmbiguousError) else None
    choices: dict[str, Sequence[str]] = {"part": parts if len(parts) > 1 else ()}
    choices["decimal"] = DECIMAL_MARKS if entry.path.suffix.lower() in TEXT_FORMATS or "decimal" in reading else ()
    if asked and asked.option != "columns":
        choices[asked.option] = asked.choices
    has_columns = table is not None and not (data and data.image_shape)
    if table is not None:
        choices |= dict.fromkeys(("id_column", "label_column"), ["", *table.columns])
    if has_columns:
        choices |= {"unit": list(UNITS), "kind": ["coordinates", "measurements"]}
    if not any(choices.values()):
        return
    with st.form(f"reading/{entry.id}", border=False):
        changes: dict[str, Any] = {}
        if table is not None and has_columns:
            st.dataframe(table.iloc[:5, :50], hide_index=True)
            numeric = [name for name in table if is_numeric(table[name])]
            first = [name for name in _first_columns(table, data, asked, wanted) if name in numeric]
            first = [] if len(first) > _MOST_LISTED and "columns" not in reading else first
            columns = st.multiselect("Columns to use, in order", numeric, first, placeholder="Automatic")
            changes = {"columns": columns or None} if columns != first or data is None else {}
        with st.container(horizontal=True):
            for option, among in choices.items():
                if among and (answer := _answer(option, among, reading.get(option), data)) != reading.get(option):
                    changes[option] = answer
        if st.form_submit_button("Read it this way" if error else "Apply", type="primary"):
            apply(entry, _consistent(changes, entry), choose, wanted)


def ask(error: InputError) -> None:
    if isinstance(error, io.AmbiguousError):
        st.warning(text(error.question), icon=":material/help:")
    else:
        show_error(error)


def answer_label(answer: str | None) -> str:
    return {None: "Automatic", "": "None", ".": "Point", ",": "Comma"}.get(answer, str(answer))


def apply(entry: DataEntry, changes: Mapping[str, Any], choose: Choose, wanted: Wanted | None = None) -> None:
    with friendly():
        fitted = current_model() if entry == current_data() else None
        with st.spinner("Reading"):
            changed = reread(entry, changes)
            changed = changed if wanted is None or "columns" in changes else with_wanted_columns(changed, wanted)
        if entry not in store.datasets():
            tab.replace(entry.id, changed.id)
        for model in store.models(changed):
            if fitted and model.name == fitted.name:
                tab.values()[tab.key("model", changed)] = model.id
        choose(changed)
        st.rerun()


def _answer(option: str, among: Sequence[str], stored: str | None, data: Dataset | None) -> str | None:
    guess = getattr(data, option, None) if stored is None else None

    def label(answer: str | None) -> str:
        return f"Automatic ({guess})" if answer is None and guess else answer_label(answer)

    answers = list(dict.fromkeys([None, *among, stored]))
    return st.selectbox(LABELS[option], answers, answers.index(stored), label, help=_HELP.get(option))


def _first_columns(
    table: "pd.DataFrame", data: Dataset | None, asked: io.AmbiguousError | None, wanted: Wanted | None
) -> Sequence[str]:
    if data is not None:
        return [data.headings.get(name, name) for name in data.column_names]
    return (wanted and wanted(list(table.columns))) or (asked.suggested if asked else ())


def _consistent(changes: dict[str, Any], entry: DataEntry) -> dict[str, Any]:
    """Another sheet has other columns, and a column that names or groups the rows is not also fitted."""
    reading = entry.reading
    if "part" in changes and io.is_h5ad(entry.path):  # its matrices are of the same cells
        changes = changes | dict.fromkeys(["columns", "isolate"])
    elif changes.get("part") and reading.get("part"):
        changes = changes | dict.fromkeys(_OF_ONE_PART)
    now = {**reading, **changes}
    apart = {changes.get("id_column"), changes.get("label_column")}
    if apart & set(now.get("columns") or ()):
        return changes | {"columns": [name for name in now["columns"] if name not in apart] or None}
    return changes


@remember("Looking at the columns")
def _contents(entry: DataEntry) -> tuple["pd.DataFrame | None", tuple[str, ...]]:
    """The first rows under the file's own names, and its sheets or arrays."""
    parts: tuple[str, ...] = ()
    with suppress(InputError):
        parts = io.parts(entry.path)
    return preview(entry), parts
