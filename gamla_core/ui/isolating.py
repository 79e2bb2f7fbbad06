"""The Data page's tools for isolating an object. Each shows the rows of its step before the step is taken."""

import json
from collections.abc import Callable
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any

import numpy as np
import streamlit as st

from gamla_core import isolating
from gamla_core.dataset import Dataset
from gamla_core.errors import counted
from gamla_core.isolating import clusters, floor
from gamla_core.ui import controls, tab, viewer
from gamla_core.ui.current import choose_data, remember
from gamla_core.ui.downloads import download_file
from gamla_core.ui.reading_form import apply
from gamla_core.ui.widgets import friendly, text
from gamla_core.wording import titled
from gamla_core.workspace import rereading
from gamla_core.workspace.store import DataEntry

VIEW_KEY = "data"

_BOX_STOPS = 500


@dataclass(frozen=True)
class _Tool:
    """counted: what its rows are. buttons: by label, whether they remove the rows.

    length: the name of its one setting, and what gives the usual value.
    """

    hint: str
    counted: str = "inside"
    buttons: dict[str, bool] = field(default_factory=lambda: {"Keep": False, "Remove": True})
    length: tuple[str, Callable[[Dataset], float]] | None = None
    needs_space: bool = False


_TOOLS = {
    "Loop": _Tool("Drag a loop round the rows. It takes them at every depth."),
    "Rectangle": _Tool("Drag a rectangle round the rows. It takes them at every depth.", needs_space=True),
    "Box": _Tool("Move the box's sides with the sliders under the view.", needs_space=True),
    "Floor": _Tool(
        "The largest plane, such as a floor or a table, is marked.",
        "on the plane",
        {"Remove the plane": True},
        ("tolerance", lambda data: floor.largest_plane(data.points)[2]),
        needs_space=True,
    ),
    "Cluster": _Tool(
        "All but the largest cluster is marked.",
        "in the largest cluster",
        {"Keep the largest": False},
        ("gap", clusters.usual_gap),
    ),
    "Thin": _Tool(
        "Keeps one row in each cell of a grid.", "would stay", {"Thin out": False}, ("spacing", clusters.usual_spacing)
    ),
}


@dataclass
class Preview:
    """What the view shows of a tool. step: as JSON, if its rows are to be marked. options: for `viewer.show`."""

    step: str | None = None
    options: dict[str, Any] = field(default_factory=dict)


def applies(data: Dataset) -> bool:
    return data.points.shape[1] in (2, 3) and not data.image_shape


def choose_tool(entry: DataEntry) -> str | None:
    """The row of tools, with Undo."""
    steps = entry.reading.get("isolate", [])
    tools = [name for name, tool in _TOOLS.items() if entry.dataset.points.shape[1] == 3 or not tool.needs_space]
    with st.container(horizontal=True, vertical_alignment="center", gap="xsmall"):
        st.markdown("**Isolate**", width="content")
        look: dict[str, Any] = {"widget": st.segmented_control, "label_visibility": "collapsed"}
        tool = controls.choice("Isolate", "isolate", tools, None, of=entry, on_change=_clear_outline, **look)
        if st.button("Undo", icon=":material/undo:", disabled=not steps, help="Takes back the last step."):
            _take(entry, steps[:-1])
        if steps:

            def write(path: Path) -> None:
                path.write_text(json.dumps(entry.reading, indent=1), encoding="utf-8")

            download_file("Steps", f"{entry.stem} reading.json", write)
    return tool


def offer_step(entry: DataEntry, tool: str | None) -> Preview:
    """The tool's setting, how many rows it would take, and the buttons that take the step."""
    preview = Preview()
    if tool is None:
        return preview
    with st.container(border=True), friendly():
        st.caption(_TOOLS[tool].hint)
        step: dict[str, Any] | None
        if length := _TOOLS[tool].length:
            step = {"step": tool.lower(), length[0]: _ask_length(entry, *length)}
        elif tool == "Box":
            step = _box(entry, preview)
        else:
            step = _outline(entry, tool, preview)
        if step:
            count = int(marked(entry, json.dumps(step)).sum())
            preview.step = None if tool in ("Box", "Thin") else json.dumps(step)
            _offer_buttons(entry, _TOOLS[tool], step, count)
    return preview


@remember("Selecting", most=2)
def marked(entry: DataEntry, step: str) -> np.ndarray:
    return isolating.marked(entry.dataset, json.loads(step))


def highlighted(entry: DataEntry, step: str) -> np.ndarray:
    return ~marked(entry, step) if json.loads(step)["step"] == "cluster" else marked(entry, step)


def _offer_buttons(entry: DataEntry, tool: _Tool, step: dict[str, Any], count: int) -> None:
    st.markdown(f"**{count:,}** of {counted(int(entry.dataset.valid.sum()), 'row')} {tool.counted}")
    with st.container(horizontal=True, gap="xsmall"):
        for label, remove in tool.buttons.items():
            if st.button(label, type="secondary" if label == "Remove" else "primary", disabled=not count):
                _take(entry, [*entry.reading.get("isolate", []), step | {"remove": remove}])
        if not tool.length:
            st.button("Clear", type="tertiary", on_click=_clear_outline)


def _take(entry: DataEntry, steps: list[Any]) -> None:
    if earlier := rereading.return_to(entry, {"isolate": steps or None}):
        _arrive(earlier)
        st.rerun()
    apply(entry, {"isolate": steps or None}, _arrive)


def _arrive(entry: DataEntry) -> None:
    tab.forget(tab.key("isolate", entry))
    _clear_outline()
    choose_data(entry)


def _clear_outline() -> None:
    state = viewer.state(VIEW_KEY)
    state.loop.clear()
    state.sliders.clear()
    state.view = None


def _outline(entry: DataEntry, tool: str, preview: Preview) -> dict[str, Any] | None:
    state, in_space = viewer.state(VIEW_KEY), entry.dataset.points.shape[1] == 3
    # A loop in space means nothing without its camera, which a reload does not keep.
    drawn = len(state.loop) > 2 and in_space == (state.view is not None)
    if not in_space:
        preview.options["select"] = True
    elif not drawn:
        preview.options["outline"] = tool.lower()
        st.caption("Hold Shift to turn the view.")
    return {"step": "loop", "corners": list(state.loop), "view": state.view} if drawn else None


def _box(entry: DataEntry, preview: Preview) -> dict[str, Any] | None:
    data, moved, sliders = entry.dataset, viewer.state(VIEW_KEY).sliders, []
    ends: list[list[float | None]] = [[None] * 3, [None] * 3]
    for axis, (name, values) in enumerate(zip(data.column_names, data.points.T, strict=True)):
        low, high = float(np.fmin.reduce(values)), float(np.fmax.reduce(values))
        step = 10 ** np.floor(np.log10((high - low) / _BOX_STOPS or 1))
        span = (np.floor(low / step) - 1) * step, (np.ceil(high / step) + 1) * step
        for end, word in enumerate(("from", "to")):
            key = tab.key(f"{'xyz'[axis]}-{word}", entry)
            value = moved.get(key, span[end])
            sliders.append(viewer.Slider(key, f"{name} {word}", *span, value, step=step, clips=(axis, end)))
            ends[end][axis] = value if (value < high if end else value > low) else None
    preview.options["sliders"] = sliders
    return None if ends == [[None] * 3] * 2 else {"step": "box", "low": ends[0], "high": ends[1]}


def _ask_length(entry: DataEntry, name: str, find: Callable[[Dataset], float]) -> float:
    usual, label = _usual_length(entry, name, find), titled(name.capitalize(), entry.dataset.unit)
    step = 10 ** np.floor(np.log10(usual)) / 2
    return controls.number(text(label), f"isolate-{name}", usual, 0.0, of=entry, step=step)


@remember("Looking at the points")
def _usual_length(entry: DataEntry, name: str, _find: Callable[[Dataset], float]) -> float:
    """Streamlit tells the calls apart by all but `_find`."""
    return float(f"{_find(entry.dataset.take(entry.dataset.valid)):.2g}")
