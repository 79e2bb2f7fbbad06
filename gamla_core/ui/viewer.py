"""The one component behind every view: Plotly figures and pictures side by side, with sliders that act mid-drag.

Streamlit's own chart resets the camera at every change, and its slider reports only on release.
"""

import base64
from collections.abc import Mapping, Sequence
from contextlib import suppress
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any, TypeAlias

import numpy as np
import plotly.graph_objects as go
import streamlit as st

from gamla_core.figures import Scene
from gamla_core.ui import tab

PLOTLY_ROUTE = "/vendor/plotly.min.js"
DRAWN_ROUTE = "/drawn"
DEFAULT_CAMERA = "viewer_camera"
"""The session key under which the shell names the camera that views share."""

_SCRIPT = Path(__file__).with_name("viewer.js").read_text(encoding="utf-8")
_STYLE = Path(__file__).with_name("viewer.css").read_text(encoding="utf-8")
_PICKS_KEPT = 16


@dataclass(frozen=True, eq=False)
class Picture:
    """A panel that shows (H, W, C) uint8 pixels, with C of 1, 3 or 4."""

    pixels: np.ndarray


@dataclass(frozen=True, eq=False)
class Frames:
    """What a trace looks like at K even stops of a slider; the browser blends between them.

    values: trace properties, each (K, ...), as from `Scene.coordinates`; for a `Picture`, "pixels".
    """

    trace: int
    values: Mapping[str, np.ndarray]
    panel: int = 0


@dataclass(frozen=True, eq=False)
class Slider:
    """A slider under the panels. Python hears of it on release, or with `live` all through the drag.

    notes: K remarks at even stops; the nearest shows beside the value.
    """

    name: str
    label: str
    low: float
    high: float
    value: float
    frames: Sequence[Frames] = ()
    notes: Sequence[str] = ()
    step: float | None = None
    live: bool = False


@dataclass(frozen=True, eq=False)
class Pick:
    """A click on a point: its row's number in the file, if the point is a row, and its place in the user's frame."""

    panel: int
    trace: int
    row: int | None
    point: np.ndarray


@dataclass
class ViewerState:
    """What the user did in a viewer. A page may change it in place.

    sliders: the value of each slider that was moved. loop: the corners of the lasso or box. The tab keeps both.
    picks: oldest first.
    """

    sliders: dict[str, float]
    loop: list[list[float]]
    picks: list[Pick] = field(default_factory=list)
    heard: float = 0


Panel: TypeAlias = Scene | go.Figure | Picture


def state(key: str) -> ViewerState:
    """Read this before building the figures that depend on it."""
    if f"{key}/state" not in st.session_state:
        values, sliders, loop = tab.values(), {}, []
        with suppress(KeyError, AttributeError, TypeError, ValueError):
            sliders = {name: float(value) for name, value in values[f"{key}-sliders"].items() if np.isfinite(value)}
        with suppress(KeyError, TypeError, ValueError):
            loop = [[float(x), float(y)] for x, y in values[f"{key}-loop"]]
        values.update({f"{key}-sliders": sliders, f"{key}-loop": loop})
        st.session_state[f"{key}/state"] = ViewerState(sliders, loop)
    current = st.session_state[f"{key}/state"]
    _hear(current, st.session_state.get(key, {}).get("event"))
    return current


def show(
    *panels: Panel,
    key: str,
    height: int = 520,
    titles: Sequence[str] = (),
    widths: Sequence[float] = (),
    sliders: Sequence[Slider] = (),
    camera: str | None = None,
    link: bool = True,
    pick: bool = False,
    select: bool = False,
) -> ViewerState:
    """Draw the panels in a row.

    key: from `tab.key`, if the sliders belong to a data set or a model.
    camera: 3D views with the same name turn together and keep their view across pages. By default, the data set's.
    link: False gives each panel a camera of its own.
    pick, select: report clicks on points; offer a lasso in flat panels.
    """
    current = state(key)
    camera = camera or st.session_state.get(DEFAULT_CAMERA, key)

    def hear() -> None:
        state(key)

    data = {
        "plotly": PLOTLY_ROUTE,
        "drawn": DRAWN_ROUTE,
        "height": height,
        "pick": pick,
        "select": select,
        "heard": current.heard,
        "panels": [
            _pack_panel(panel)
            | {"title": titles[i] if titles else "", "width": widths[i] if widths else 1}
            | {"camera": camera if link or i == 0 else f"{camera}/{i}"}
            for i, panel in enumerate(panels)
        ],
        "sliders": [_pack_slider(slider) for slider in sliders],
    }
    component = st.components.v2.component("gamla_viewer", js=_SCRIPT, css=_STYLE, isolate_styles=False)
    component(key=key, data=data, on_event_change=hear)
    return current


def _hear(current: ViewerState, event: Mapping[str, Any] | None) -> None:
    if not event or event["stamp"] <= current.heard:
        return
    current.heard = event["stamp"]
    current.sliders.update(event.get("sliders", {}))
    if "loop" in event:
        current.loop[:] = event["loop"]
    if click := event.get("pick"):
        current.picks.append(Pick(click["panel"], click["trace"], click["row"], np.array(click["point"], float)))
        del current.picks[:-_PICKS_KEPT]


def _pack_panel(panel: Panel) -> dict[str, Any]:
    if isinstance(panel, Picture):
        return {"pixels": _pack(panel.pixels), "shape": np.atleast_3d(panel.pixels).shape}
    return {"figure": (panel.figure if isinstance(panel, Scene) else panel).to_json(validate=False)}


def _pack_slider(slider: Slider) -> dict[str, Any]:
    return {
        "name": slider.name,
        "label": slider.label,
        **{name: float(getattr(slider, name)) for name in ("low", "high", "value")},
        "step": slider.step,
        "live": slider.live,
        "notes": [str(note) for note in slider.notes],
        "frames": [
            {"panel": frames.panel, "trace": frames.trace, "name": name, "stops": len(values), "values": _pack(values)}
            for frames in slider.frames
            for name, values in frames.values.items()
        ],
    }


def _pack(values: np.ndarray) -> dict[str, str]:
    kind = {"uint8": "u1", "float32": "f4"}.get(values.dtype.name, "f8")
    return {"dtype": kind, "bdata": base64.b64encode(values.astype(f"<{kind}").tobytes()).decode()}
