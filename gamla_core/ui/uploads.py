"""A second file that a page works on, such as rows to score."""

from typing import Any

import streamlit as st

from gamla_core.errors import InputError
from gamla_core.ui.widgets import friendly
from gamla_core.workspace import store
from gamla_core.workspace.store import DataEntry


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


def store_upload(upload: Any) -> DataEntry:
    """Keep an uploaded file as a data set. One that no choice of options would make readable is refused."""
    from gamla_core.io import AmbiguousError

    with st.spinner("Reading"):
        entry = store.add_file(upload.name, upload)
        try:
            len(entry.dataset)
        except AmbiguousError:
            pass
        except InputError:
            entry.delete()
            raise
    return entry


def upload_data(label: str, key: str, *, none: str = "Choose a data set") -> DataEntry | None:
    """Let the user pick another stored data set, or upload one. The current data set stays as it is."""
    chooser = st.container()
    with friendly():
        if upload := take_upload("Or upload a file", f"{key}/upload"):
            st.session_state[key] = store_upload(upload).id
    entries = {entry.id: entry for entry in store.datasets()}
    chosen = chooser.selectbox(
        label, list(entries), None, lambda id: entries[id].name, key=key, placeholder=none, persist_state="session"
    )
    return entries.get(chosen or "")
