"""Files that come in through a page."""

from typing import Any

import streamlit as st
from streamlit.delta_generator import DeltaGenerator

from gamla_core import io
from gamla_core.ui import reading_form, tab
from gamla_core.ui.current import chooser
from gamla_core.ui.widgets import friendly
from gamla_core.workspace import store
from gamla_core.workspace.rereading import Wanted, preview, with_wanted_columns
from gamla_core.workspace.store import DataEntry, ModelEntry


def take_upload(label: str, key: str, **options: Any) -> Any:
    """A file uploader that returns each file once, and then empties so that its memory is freed."""
    turn = st.session_state.setdefault(f"{key}/turn", 0)

    def arrive() -> None:
        # A click while the page is still busy with the file reports that file again.
        if st.session_state[f"{key}/turn"] == turn:
            st.session_state[f"{key}/file"] = st.session_state[f"{key}/{turn}"]
            st.session_state[f"{key}/turn"] += 1

    st.file_uploader(label, key=f"{key}/{turn}", on_change=arrive, **options)
    return st.session_state.pop(f"{key}/file", None)


def store_upload(upload: Any, wanted: Wanted | None = None, part: str | None = None) -> DataEntry:
    """Keep an uploaded file as a data set. One that the reading form could not make readable is refused."""
    with st.spinner("Reading"):
        entry = store.add_file(upload.name, upload, {"part": part} if part and io.is_h5ad(upload.name) else None)
        entry = with_wanted_columns(entry, wanted) if wanted else entry
    error = reading_form.trouble(entry)
    if error and not isinstance(error, io.AmbiguousError) and preview(entry) is None:
        entry.delete()
        raise error
    return entry


def other_data(label: str, name: str, fitted: ModelEntry, none: str, place: DeltaGenerator) -> DataEntry:
    """The rows that a model is applied to: its own, another stored data set, or an upload.

    The choice is drawn in `place`, and the reading form here. The current data set stays as it is.
    """
    own, key = fitted.data, tab.key(name, fitted.data)

    def choose(entry: DataEntry) -> None:
        tab.values()[key] = entry.id

    def model_columns(names: list[str]) -> list[str]:
        by_name = {name.casefold(): name for name in names}
        needed = [name.casefold() for name in fitted.model.manifold_.names]
        return [by_name[name] for name in needed] if set(needed) <= by_name.keys() else []

    with place:
        listing = st.container()
        with friendly():
            if upload := take_upload("Or upload a file", f"{name}/upload"):
                choose(store_upload(upload, model_columns, fitted.model.manifold_.part))
        entry = store.claim_data(tab.values().get(key)) or own
        with listing:
            chooser(label, name, store.datasets(), own.id, of=own, labels={own.id: none})
    if entry != own:
        reading_form.require_read(entry, choose, model_columns)
    return entry
