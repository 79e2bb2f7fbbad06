"""A list of stored data sets or models, each with Rename and Delete."""

import time
from collections.abc import Callable, Sequence
from typing import TypeVar

import streamlit as st

from gamla_core.ui.widgets import text
from gamla_core.workspace import store
from gamla_core.workspace.jobs import runner

AnyEntry = TypeVar("AnyEntry", bound=store.Entry)


def shelf(entries: Sequence[AnyEntry], choose: Callable[[AnyEntry], None], current: AnyEntry | None) -> None:
    for entry in entries:
        with st.container(horizontal=True, vertical_alignment="center"):
            saved = time.strftime("%d %b %Y, %H:%M", time.localtime(entry.facts["created"]))
            size = entry.path.stat().st_size / 1e6
            st.markdown(f"**{text(entry.name)}** &nbsp; :gray[{saved} · {size:,.1f} MB]", width="stretch")
            st.button("Open", key=f"open/{entry.id}", on_click=choose, args=(entry,), disabled=entry == current)
            if st.button("Rename", key=f"rename/{entry.id}"):
                _rename(entry)
            if st.button("Delete", key=f"delete/{entry.id}"):
                _delete(entry)


@st.dialog("Rename")
def _rename(entry: store.Entry) -> None:
    with st.form("rename", border=False):
        name = st.text_input("Name", entry.name, max_chars=120)
        if st.form_submit_button("Save", type="primary"):
            entry.rename(name)
            st.rerun()


@st.dialog("Delete")
def _delete(entry: store.Entry) -> None:
    count = len(store.models(entry)) if isinstance(entry, store.DataEntry) else 0
    models = f" and its {count} model{'s' * (count > 1)}" if count else ""
    st.markdown(f"Delete **{text(entry.name)}**{models}? This cannot be undone.")
    if st.button("Delete for good", type="primary"):
        for job in runner.find(about=entry.id):
            runner.dismiss(job)
        entry.delete()
        st.rerun()
