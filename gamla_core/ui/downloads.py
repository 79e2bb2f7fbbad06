"""The one way in which a page hands over a file.

A click only asks for it. The file is written by the run of the page that follows, which has every edit made up to
the click, so it holds what that run draws. Streamlit's own button would hand over the file of the run before.
"""

import shutil
import tempfile
import uuid
from collections.abc import Callable, Iterable, Mapping
from dataclasses import dataclass, field
from functools import cache
from pathlib import Path
from typing import Any

import streamlit as st
from streamlit.delta_generator import DeltaGenerator

from gamla_core.errors import GamlaError
from gamla_core.ui.widgets import text
from gamla_core.workspace.folder import plain_file_name, shortened, writing
from gamla_core.workspace.jobs import in_words

ROUTE = "/download"
_LONGEST_NAME = 150


@dataclass
class _Outbox:
    """wanted: the label of each button that was clicked, by its key. notes: for the user, until the page changes."""

    page: str
    corner: DeltaGenerator
    wanted: dict[str, str] = field(default_factory=dict)
    files: list[Path] = field(default_factory=list)
    notes: list[str] = field(default_factory=list)


def download(
    label: str, file_name: str, content: Any, settings: Mapping[str, Any] | None = None, **options: Any
) -> None:
    """A button for what `gamla_core.write` can write, or for a function that makes it. The file records `settings`."""

    def write(path: Path) -> Iterable[str]:
        from gamla_core import io

        return io.write(path, content() if callable(content) else content, settings=_given(settings))

    download_file(label, file_name, write, settings, **options)


def download_file(
    label: str,
    file_name: str,
    write: Callable[[Path], object],
    settings: Mapping[str, Any] | None = None,
    **options: Any,
) -> None:
    """A button for the file that `write(path)` makes. Notes that it returns are shown.

    settings: what made the file. They go into its name, since not every format has a place for them.
    """
    outbox = _outbox()
    key = f"download/{outbox.page}/{label}"
    st.button(label, key, on_click=outbox.wanted.__setitem__, args=(key, label), icon=":material/download:", **options)
    if key not in outbox.wanted or options.get("disabled"):
        return
    path = folder() / uuid.uuid4().hex / _name_with(file_name, settings)
    try:
        with outbox.corner, st.spinner(f"Writing {text(path.name)}"), writing(folder()):
            path.parent.mkdir(parents=True)
            notes = write(path)
    except GamlaError as error:
        outbox.notes.append(f"{label} could not be downloaded. {in_words(error)}")
        outbox.wanted.pop(key, None)
        return
    except Exception:
        outbox.wanted.pop(key, None)
        raise
    # A run that was overtaken goes on until it next draws, so two may have written the file.
    if outbox.wanted.pop(key, None):
        outbox.files.append(path)
        outbox.notes += [f"{label}: {note}" for note in (notes if isinstance(notes, tuple) else ())]


def begin(page: str, corner: DeltaGenerator) -> None:
    """Before a page runs. Progress and notes are shown in the `corner`."""
    outbox = st.session_state.setdefault("outbox", _Outbox(page, corner))
    if page != outbox.page:
        outbox.notes.clear()
    outbox.page, outbox.corner = page, corner


def hand_over() -> list[str]:
    """After a page has run: show the notes, and return the addresses of the files."""
    outbox = _outbox()
    while outbox.wanted:
        outbox.notes.append(f"{outbox.wanted.popitem()[1]} was not downloaded: the page changed before it was ready.")
    if outbox.notes:
        with outbox.corner, st.container(border=True, horizontal=True):
            st.markdown("\n\n".join(map(text, dict.fromkeys(outbox.notes))), width="stretch")
            st.button("Close", "close_notes", on_click=outbox.notes.clear, type="tertiary")
    outbox.files[:] = filter(Path.exists, outbox.files)
    return [f"{ROUTE}/{path.parent.name}" for path in outbox.files]


def waiting(token: uuid.UUID) -> Path | None:
    """The file at one of those addresses."""
    return next((folder() / token.hex).glob("*"), None)


def discard(path: Path) -> None:
    shutil.rmtree(path.parent, ignore_errors=True)


def folder() -> Path:
    return Path(_scratch().name)


@cache
def _scratch() -> tempfile.TemporaryDirectory[str]:
    return tempfile.TemporaryDirectory(prefix="gamla-downloads-")


def _outbox() -> _Outbox:
    return st.session_state["outbox"]


def _given(settings: Mapping[str, Any] | None) -> dict[str, Any]:
    return {name: value for name, value in (settings or {}).items() if value is not None}


def _name_with(file_name: str, settings: Mapping[str, Any] | None) -> str:
    def spelled(value: Any) -> str:
        if isinstance(value, list | tuple):
            return " ".join(map(spelled, value))
        return f"{value:.6g}" if isinstance(value, float) else str(value)

    stem, dot, suffix = file_name.rpartition(".")
    named = {name.replace("_", " "): value for name, value in _given(settings).items() if value is not False}
    listed = ", ".join(name if value is True else f"{name} {spelled(value)}" for name, value in named.items())
    return plain_file_name(
        f"{shortened(stem, _LONGEST_NAME // 2, '~')} ({listed}){dot}{suffix}" if listed else file_name, _LONGEST_NAME
    )
