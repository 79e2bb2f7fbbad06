"""The data set and the model that the user is working on."""

from collections.abc import Callable
from contextlib import suppress
from typing import Any, TypeVar, cast

import streamlit as st

from gamla_core import samples
from gamla_core.dataset import Dataset
from gamla_core.errors import InputError, NotApplicableError
from gamla_core.figures import Scene
from gamla_core.ui.navigation import pages
from gamla_core.ui.widgets import text
from gamla_core.workspace import store
from gamla_core.workspace.store import DataEntry, ModelEntry

Function = TypeVar("Function", bound=Callable[..., Any])


def current_data() -> DataEntry | None:
    """The chosen data set; else the newest, which then stays chosen whatever another tab adds."""
    entries = {entry.id: entry for entry in store.datasets()}
    if entries and _choice().get("data") not in entries:
        st.session_state["choice"] = {"data": next(iter(entries))}
    return entries.get(_choice().get("data", ""))


def current_model() -> ModelEntry | None:
    """The chosen model of the current data set. A model that arrives after the choice takes its place."""
    data = current_data()
    entries = store.models(data) if data else []
    if entries and entries[0].id == _choice().get("newest"):
        return next((entry for entry in entries if entry.id == _choice().get("model")), entries[0])
    return entries[0] if entries else None


def choose_data(entry: DataEntry) -> None:
    _choose(data=entry.id)


def choose_model(entry: ModelEntry) -> None:
    _choose(data=entry.facts["data"], model=entry.id, newest=store.models(entry.data)[0].id)


def add_sample(name: str, count: int | None = None, noise: float | None = None) -> DataEntry:
    """Store a sample and make it current. `facts["sample"]` then leads back to its true geometry."""
    sample = samples.SAMPLES[name]
    entry = store.add_dataset(sample.title, samples.make(name, count, noise), sample=name)
    choose_data(entry)
    return entry


def require_data() -> DataEntry:
    """The current data set; without a readable one, the page ends here with the way to one."""
    entry = current_data()
    try:
        if entry is None:
            raise InputError("Open a data set first.")
        with st.spinner("Reading"):
            len(entry.dataset)
    except InputError as error:
        st.info(text(error), icon=":material/info:")
        link_to("Data", "Go to Data")
        st.stop()
    return entry


def require_model(view: str | None = None) -> ModelEntry:
    """The current model. Without one, or if `view` does not apply to it, the page ends here and says why."""
    entry = current_model()
    if entry is None:
        require_data()
        st.info("This data set has no model yet.", icon=":material/info:")
        link_to("Fit", "Fit one")
        st.stop()
    with st.spinner("Opening the model"):
        model = entry.model
    if view is not None:
        from gamla_core.geometry.applicability import why_not

        if reason := why_not(model.manifold_, view):
            raise NotApplicableError(reason)
    return entry


def link_to(title: str, label: str | None = None) -> None:
    """A link to the page with this title."""
    if page := pages().get(title):
        st.page_link(page.path, label=label or title, icon=page.icon)


def remember(message: str = "Working", most: int = 6) -> Callable[[Function], Function]:
    """Decorate a function of entries and plain values: its last results are kept, and must not be changed."""
    by_folder: dict[Any, Callable[[Any], str]] = dict.fromkeys((DataEntry, ModelEntry), lambda entry: str(entry.folder))
    return cast(Any, st.cache_resource(max_entries=most, show_spinner=message, hash_funcs=by_folder))


def scene_of(data: Dataset, margin: float = 0.03) -> Scene:
    """An empty scene round a data set of two or three columns, with its names and unit."""
    return Scene(data.points, data.column_names, data.unit, margin=margin, true_aspect=data.kind == "coordinates")


def _choice() -> dict[str, str]:
    # Each tab has its own choice, which starts as the last one made in any.
    if "choice" not in st.session_state:
        st.session_state["choice"] = store.read_json(store.home() / "choice.json")
    return st.session_state["choice"]


def _choose(**choice: str) -> None:
    st.session_state["choice"] = choice
    with suppress(InputError):
        store.write_json(store.home() / "choice.json", choice)
