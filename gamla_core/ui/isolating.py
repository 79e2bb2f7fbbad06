"""The Data page's tools for isolating an object. Each shows the rows of its step before the step is taken."""

import json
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
from gamla_core.workspace import rereading
from gamla_core.workspace.store import DataEntry

_HINTS = {
    "Loop": "Drag a loop round the rows. It takes them at every depth.",
    "Rectangle": "Drag a rectangle round the rows. It takes them at every depth.",
    "Box": "Move the box's sides with the sliders under the view.",
    "Floor": "The largest plane, such as a floor or a table, is marked.",
    "Cluster": "All but the largest cluster is marked.",
    "Thin": "Keeps one row in each cell of a grid.",
}
_IN_THE_PLANE = ("Loop", "Cluster", "Thin")
_LENGTHS = {"Floor": "tolerance", "Cluster": "gap", "Thin": "spacing"}
_BOX_STOPS = 500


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
    tools = list(_HINTS) if entry.dataset.points.shape[1] == 3 else _IN_THE_PLANE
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
        st.caption(_HINTS[tool])
        step: dict[str, Any] | None
        if tool in _LENGTHS:
            step = _ask_length(entry, tool)
        elif tool == "Box":
            step = _box(entry, preview)
        else:
            step = _outline(entry, tool, preview)
        if step:
            count = int(marked(entry, json.dumps(step)).sum())
            preview.step = None if tool in ("Box", "Thin") else json.dumps(step)
            _offer_buttons(entry, tool, step, count)
    return preview


def view_state() -> viewer.ViewerState:
    return viewer.state("data")


@remember("Selecting", most=2)
def marked(entry: DataEntry, step: str) -> np.ndarray:
    return isolating.marked(entry.dataset, json.loads(step))


def highlighted(entry: DataEntry, step: str) -> np.ndarray:
    return ~marked(entry, step) if json.loads(step)["step"] == "cluster" else marked(entry, step)


def _offer_buttons(entry: DataEntry, tool: str, step: dict[str, Any], count: int) -> None:
    where = {"Floor": "on the plane", "Cluster": "in the largest cluster", "Thin": "would stay"}.get(tool, "inside")
    st.markdown(f"**{count:,}** of {counted(int(entry.dataset.valid.sum()), 'row')} {where}")
    actions = {"Floor": {"Remove the plane": True}, "Cluster": {"Keep the largest": False}, "Thin": {"Thin out": False}}
    with st.container(horizontal=True, gap="xsmall"):
        for label, remove in actions.get(tool, {"Keep": False, "Remove": True}).items():
            if st.button(label, type="secondary" if label == "Remove" else "primary", disabled=not count):
                _take(entry, [*entry.reading.get("isolate", []), step | {"remove": remove}])
        if tool not in _LENGTHS:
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
    state = view_state()
    state.loop.clear()
    state.sliders.clear()
    state.view = None


def _outline(entry: DataEntry, tool: str, preview: Preview) -> dict[str, Any] | None:
    state, in_space = view_state(), entry.dataset.points.shape[1] == 3
    # A loop in space means nothing without its camera, which a reload does not keep.
    drawn = len(state.loop) > 2 and in_space == (state.view is not None)
    if not in_space:
        preview.options["select"] = True
    elif not drawn:
        preview.options["outline"] = tool.lower()
        st.caption("Hold Shift to turn the view.")
    return {"step": "loop", "corners": list(state.loop), "view": state.view} if drawn else None


def _box(entry: DataEntry, preview: Preview) -> dict[str, Any] | None:
    data, moved, sliders = entry.dataset, view_state().sliders, []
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


def _ask_length(entry: DataEntry, tool: str) -> dict[str, Any]:
    name, usual, unit = _LENGTHS[tool], _usual_length(entry, tool), entry.dataset.unit
    label = text(name.capitalize() + (f" ({unit})" if unit else ""))
    step = 10 ** np.floor(np.log10(usual)) / 2
    return {"step": tool.lower(), name: controls.number(label, f"isolate-{name}", usual, 0.0, of=entry, step=step)}


@remember("Looking at the points")
def _usual_length(entry: DataEntry, tool: str) -> float:
    data = entry.dataset.take(entry.dataset.valid)
    usual = {"Floor": lambda data: floor.largest_plane(data.points)[2], "Cluster": clusters.usual_gap}
    return float(f"{usual.get(tool, clusters.usual_spacing)(data):.2g}")
