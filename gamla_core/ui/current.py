"""The data set and the model that a tab is working on. They change only when its user does something."""

import os
from collections.abc import Callable, Collection, Mapping, Sequence
from contextlib import suppress
from dataclasses import replace
from typing import Any, NoReturn, TypeVar, cast

import streamlit as st

from gamla_core import samples
from gamla_core.dataset import Dataset
from gamla_core.errors import InputError
from gamla_core.figures import Scene, Space
from gamla_core.ui import controls, tab
from gamla_core.ui.navigation import pages
from gamla_core.ui.widgets import text
from gamla_core.workspace import store
from gamla_core.workspace.folder import home, read_json, write_json
from gamla_core.workspace.jobs import in_words
from gamla_core.workspace.store import DataEntry, Entry, ModelEntry

Function = TypeVar("Function", bound=Callable[..., Any])

# About as many characters of a name as a list shows, and how many of them come before a cut.
_VISIBLE, _BEFORE_A_CUT = 24, 8


class PageEnded(Exception):
    """The page has said why it can show no more. Unlike `st.stop`, this lets the shell finish."""


def current_data() -> DataEntry | None:
    """A new tab starts with the last choice made in any, or else with the newest."""
    if "data" not in tab.values():
        ids, last = [entry.id for entry in store.datasets()], _last_choice().get("data")
        if not ids:
            return None
        tab.values()["data"] = last if last in ids else ids[0]
    return store.claim_data(tab.values()["data"])


def current_model() -> ModelEntry | None:
    """The chosen model of the current data set, with the side that this tab takes as its outside."""
    data = current_data()
    entries = {entry.id: entry for entry in store.models(data)} if data else {}
    if not entries:
        return None
    last = str(_last_choice().get("model"))
    chosen = tab.values().setdefault(tab.key("model", data), last if last in entries else next(iter(entries)))
    if entry := entries.get(str(chosen)):
        flipped = tab.values().setdefault(tab.key("flip", entry), entry.facts.get("flipped", False))
        return replace(entry, flipped=flipped is True)
    return None


def choose_data(entry: DataEntry) -> None:
    tab.values()["data"] = entry.id
    _tell_new_tabs(data=entry.id)


def choose_model(entry: ModelEntry) -> None:
    tab.values().update({"data": entry.facts["data"], tab.key("model", entry.data): entry.id})
    _tell_new_tabs(data=entry.facts["data"], model=entry.id)


def await_fit(data: DataEntry, job_id: str) -> None:
    """Have this job's model become the current one."""
    tab.values()[tab.key("fitting", data)] = [*_awaited(data), job_id]
    _tell_new_tabs(data=data.id)


def take_finished_fits(data: DataEntry, active: Collection[str]) -> None:
    """`active`: the ids of the jobs that were under way a moment ago."""
    ended = [job_id for job_id in _awaited(data) if job_id not in active]
    if fitted := next((entry for entry in store.models(data) if entry.facts.get("job") in ended), None):
        choose_model(fitted)
    tab.values()[tab.key("fitting", data)] = [job_id for job_id in _awaited(data) if job_id in active]


def chooser(
    label: str,
    name: str,
    entries: Sequence[Entry],
    default: str | None = None,
    *,
    labels: Mapping[str, str] | None = None,
    **options: Any,
) -> str | None:
    """A list of stored entries, whose choice is a setting of the tab. Returns the id.

    labels: by id, in place of the names. The browser knows an entry by its label, so no two are the same.
    """
    shown: dict[str, str] = {}
    for entry in reversed(entries):
        shown[entry.id] = store.free_name(
            (labels or {}).get(entry.id, _told_apart(entry.name, entries)), shown.values()
        )
    return controls.choice(label, name, list(reversed(shown)), default, format_func=shown.__getitem__, **options)


def flip_toggle(fitted: ModelEntry) -> None:
    """The one choice of a surface's outside. New tabs start with it too."""

    def store_it() -> None:
        with suppress(InputError):
            fitted.note(flipped=tab.values()[tab.key("flip", fitted)])

    hint = "Takes the other side as outside, on every page: normals, faces and signs follow."
    controls.toggle("Flip outside", "flip", of=fitted, help=hint, on_change=store_it)


def add_sample(name: str, count: int | None = None, noise: float | None = None) -> DataEntry:
    """Store a sample and make it current. `facts["sample"]` then leads back to its true geometry."""
    sample = samples.SAMPLES[name]
    entry = store.add_dataset(sample.title, samples.make(name, count, noise), sample=name)
    choose_data(entry)
    return entry


def require_data() -> DataEntry:
    """The current data set; without a readable one, the page ends here with the way to one."""
    entry = current_data()
    if entry is None:
        _end(why_no_data(), "Data", "Go to Data")
    try:
        with st.spinner("Reading"):
            len(entry.dataset)
    except InputError as error:
        _end(in_words(error), "Data", "Go to Data")
    return entry


def why_no_data() -> str:
    gone = "The data set that this tab showed is deleted or damaged. Choose another."
    return gone if "data" in tab.values() else "Open a data set first."


def require_model(view: str | None = None) -> ModelEntry:
    """The current model. Without one, or if `view` does not apply to it, the page ends here and says why."""
    data, entry = require_data(), current_model()
    if entry is None:
        gone = "The model that this tab showed is deleted or damaged. Choose another."
        _end(gone if store.models(data) else "This data set has no model yet.", "Fit", "Fit one")
    with st.spinner("Opening the model"):
        _ = entry.model
    if view is not None:
        from gamla_core.geometry.applicability import check

        check(entry.model.manifold_, view)
    warn_if_outdated(entry)
    return entry


def link_to(title: str, label: str | None = None) -> None:
    """A link to the page with this title."""
    if page := pages().get(title):
        st.page_link(page.path, label=label or title, icon=page.icon)


def remember(message: str = "Working", most: int = 6) -> Callable[[Function], Function]:
    """Decorate a function of entries and plain values: its last results are kept, and must not be changed."""
    identities: dict[Any, Callable[[Any], object]] = {
        **dict.fromkeys((DataEntry, store.CountsEntry), lambda entry: str(entry.folder)),
        ModelEntry: lambda entry: (str(entry.folder), entry.flipped),
    }
    return cast(Any, st.cache_resource(max_entries=most, show_spinner=message, hash_funcs=identities))


def warn_if_outdated(fitted: ModelEntry) -> None:
    if reason := why_refit(fitted):
        st.warning(text(reason), icon=":material/warning:")


def scene_of(data: Dataset, margin: float = 0.03) -> Scene:
    """An empty scene round a data set of two or three columns, with its names and unit."""
    return Space(data).scene(margin)


@remember("Opening the model", most=32)
def why_refit(fitted: ModelEntry) -> str:
    from gamla_core.workspace import agreement

    return agreement.why_refit(fitted)


def _told_apart(name: str, entries: Sequence[Entry]) -> str:
    """The name, without the middle of a long beginning that it shares with others."""
    alike = [entry.name for entry in entries if entry.name[:_VISIBLE] == name[:_VISIBLE]]
    shared = len(os.path.commonprefix(alike))
    return f"{name[:_BEFORE_A_CUT]}…{name[shared - _BEFORE_A_CUT :]}" if alike[1:] and shared >= _VISIBLE else name


def _end(reason: str, title: str, label: str) -> NoReturn:
    st.info(text(reason), icon=":material/info:")
    link_to(title, label)
    raise PageEnded


def _awaited(data: DataEntry) -> list[str]:
    ids = tab.values().get(tab.key("fitting", data))
    return list(map(str, ids)) if isinstance(ids, list) else []


def _last_choice() -> dict[str, Any]:
    return read_json(home() / "choice.json")


def _tell_new_tabs(**choice: str) -> None:
    with suppress(InputError):
        write_json(home() / "choice.json", choice)
