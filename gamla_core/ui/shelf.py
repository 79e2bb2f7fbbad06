"""Lists of what is stored, and the dialogs that rename and delete it."""

import time
from collections.abc import Callable, Sequence
from typing import Any, TypeVar

import streamlit as st

from gamla_core.dataset import listing
from gamla_core.errors import counted
from gamla_core.ui import tab
from gamla_core.ui.widgets import friendly, text
from gamla_core.workspace import store
from gamla_core.workspace.jobs import Job, runner

AnyEntry = TypeVar("AnyEntry", bound=store.Entry)

_OPEN = "open_dialog"


def shelf(entries: Sequence[AnyEntry], choose: Callable[[AnyEntry], None], current: AnyEntry | None) -> None:
    for entry in entries:
        with st.container(horizontal=True, vertical_alignment="center"):
            saved = time.strftime("%d %b %Y, %H:%M", time.localtime(entry.facts["created"]))
            size = entry.path.stat().st_size / 1e6
            st.markdown(f"**{text(entry.name)}** &nbsp; :gray[{saved} · {size:,.1f} MB]", width="stretch")
            st.button("Open", key=f"open/{entry.id}", on_click=choose, args=(entry,), disabled=entry == current)
            _dialog_button("Rename", _rename, entry)
            delete_button(entry)


def damaged() -> None:
    """Whatever is stored and cannot be opened."""
    broken: list[tuple[store.Entry | Job, str, str]] = [
        *((entry, f"The {entry.noun} {entry.name}", entry.damage) for entry in store.damaged()),
        *((job, job.label, job.message) for job in runner.find() if job.state == "damaged"),
    ]
    if broken:
        with st.expander(f"Damaged: {counted(len(broken), 'stored item')}", icon=":material/warning:"):
            for thing, name, why in broken:
                with st.container(horizontal=True, vertical_alignment="center"):
                    st.markdown(f"{text(name)} is damaged: {text(why)}.", width="stretch")
                    delete_button(thing)


def delete_button(thing: store.Entry | Job, label: str = "Delete", **options: Any) -> None:
    _dialog_button(label, _delete, thing, **options)


def _dialog_button(label: str, dialog: Callable[[Any], None], thing: store.Entry | Job, **options: Any) -> None:
    """The dialog stays open when the page runs again, as it does when a job ends."""
    key = f"{label}/{thing.id}"
    st.button(label, key=key, on_click=st.session_state.__setitem__, args=(_OPEN, key), **options)
    if st.session_state.get(_OPEN) == key:
        dialog(thing)


def _close() -> None:
    st.session_state.pop(_OPEN, None)


@st.dialog("Rename", on_dismiss=_close)
def _rename(entry: store.Entry) -> None:
    with st.form("rename", border=False), friendly():
        name = st.text_input("Name", entry.name, max_chars=120)
        if st.form_submit_button("Save", type="primary"):
            entry.rename(name)
            _close()
            st.rerun()


@st.dialog("Delete", on_dismiss=_close)
def _delete(thing: store.Entry | Job) -> None:
    owners = {thing.id, *(entry.id for entry in thing.replaced())} if isinstance(thing, store.DataEntry) else {thing.id}
    jobs = [job for job in runner.find() if owners & set(job.about.split("/"))]
    models = store.models(thing) if isinstance(thing, store.DataEntry) else []
    counts = {"model": len(models), "result": sum(job.has_result and job.about == thing.id for job in jobs)}
    along = listing(counted(count, noun) for noun, count in counts.items() if count)
    name = f"the result of **{text(thing.label)}**" if isinstance(thing, Job) else f"**{text(thing.name)}**"
    st.markdown(f"Delete {name}{along and f', with its {along}'}? This cannot be undone.")
    with friendly():
        if st.button("Delete for good", type="primary"):
            if isinstance(thing, Job):
                jobs = [thing]
            else:
                thing.delete()
            for job in jobs:
                runner.dismiss(job)
            tab.replace(thing.id, None)
            _close()
            st.rerun()
