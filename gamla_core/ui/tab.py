"""What one browser tab has chosen: its data set, its model and its settings.

They are copied into the tab's address, from which a reload or a restarted app takes them back.
"""

import json
from pathlib import Path
from typing import Any

import streamlit as st

from gamla_core.workspace.store import Entry

_SCRIPT = Path(__file__).with_name("tab.js").read_text(encoding="utf-8")
_OWNER_DIGITS = 6


def key(name: str, of: Entry | None = None) -> str:
    """The key of a setting. One that is `of` a data set or a model does not carry over to another."""
    return name if of is None else f"{of.id[-_OWNER_DIGITS:]}.{name}"


def values() -> dict[str, Any]:
    """Plain JSON values by key. They may come from an address that was edited by hand, so check them."""
    if "tab" not in st.session_state:
        st.session_state["tab"] = {name: _decoded(text) for name, text in st.query_params.items()}
    return st.session_state["tab"]


def forget(prefix: str) -> None:
    for name in [name for name in values() if name.startswith(prefix)]:
        del values()[name]


def replace(old_id: str, new_id: str | None) -> None:
    """Wherever this tab had chosen one entry, choose another; with None, go back to the default."""
    for name in [name for name, value in values().items() if value == old_id]:
        if new_id is None:
            del values()[name]
        else:
            values()[name] = new_id


def write_address() -> None:
    """Settings of data sets and models that are not chosen now stay in the session only."""
    kept = {name: value for name, value in values().items() if "." not in name}
    for _ in ("data set", "its model"):
        owners = {value[-_OWNER_DIGITS:] for value in kept.values() if isinstance(value, str)}
        kept |= {name: value for name, value in values().items() if name.partition(".")[0] in owners}
    st.query_params.from_dict({name: _encoded(value) for name, value in kept.items() if value not in ({}, [])})


def run_script(files: list[str]) -> None:
    """Keep tab.js running in the browser, and have it fetch the `files` that it has not fetched yet."""
    st.components.v2.component("gamla_tab", js=_SCRIPT)(key="tab_script", data=files)


def _encoded(value: Any) -> str:
    return value if isinstance(value, str) and _decoded(value) == value else json.dumps(value, separators=(",", ":"))


def _decoded(text: str) -> Any:
    try:
        return json.loads(text)
    except ValueError:
        return text
