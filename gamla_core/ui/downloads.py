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

from gamla_core.errors import GamlaError
from gamla_core.ui.widgets import text
from gamla_core.workspace.folder import plain_file_name, shortened, writing
from gamla_core.workspace.jobs import in_words

ROUTE = "/download"
_LONGEST_NAME = 150


@dataclass
class _Outbox:
    """wanted: the label of each button that was clicked, by its key. messages: (icon, sentence) not yet shown."""

    page: str = ""
    wanted: dict[str, str] = field(default_factory=dict)
    files: list[Path] = field(default_factory=list)
    messages: list[tuple[str, str]] = field(default_factory=list)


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
    st.toast(f"Writing {text(path.name)}", icon=":material/download:")
    try:
        with writing(folder()):
            path.parent.mkdir(parents=True)
            notes = write(path)
    except GamlaError as error:
        outbox.messages.append(("error", f"{label} could not be downloaded. {in_words(error)}"))
        outbox.wanted.pop(key, None)
        return
    except Exception:
        outbox.wanted.pop(key, None)
        raise
    # A run that was overtaken goes on until it next draws, so two may have written the file.
    if outbox.wanted.pop(key, None):
        outbox.files.append(path)
        outbox.messages += [("info", f"{label}: {note}") for note in (notes if isinstance(notes, tuple) else ())]


def begin(page: str) -> None:
    _outbox().page = page


def hand_over() -> list[str]:
    """After a page has run: tell the user what there is to tell, and return the addresses of the files."""
    outbox = _outbox()
    while outbox.wanted:
        label = outbox.wanted.popitem()[1]
        outbox.messages.append(("error", f"{label} was not downloaded: the page changed before it was ready."))
    while outbox.messages:
        icon, sentence = outbox.messages[0]
        st.toast(text(sentence), icon=f":material/{icon}:", duration="infinite")
        del outbox.messages[0]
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
    return st.session_state.setdefault("outbox", _Outbox())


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
