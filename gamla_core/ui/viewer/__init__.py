"""The one component behind every view: Plotly figures and pictures side by side, with sliders that act mid-drag.

Streamlit's own chart resets the camera at every change, and its slider reports only on release.
"""

import base64
from collections.abc import Mapping, Sequence
from contextlib import suppress
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any, Literal, TypeAlias

import numpy as np
import plotly.graph_objects as go
import streamlit as st

from gamla_core.figures import Scene
from gamla_core.ui import tab
from gamla_core.ui.viewer import clouds, measuring

PLOTLY_ROUTE = "/vendor/plotly.min.js"
DRAWN_ROUTE = "/drawn"
DEFAULT_CAMERA = "viewer_camera"
"""The session key under which the shell names the camera that views share."""

_PARTS = ("basics", "camera", "splats", "space", "tools", "outline", "panel", "sliders", "viewer")
_SCRIPT = "\n".join(Path(__file__).with_name(f"{part}.js").read_text(encoding="utf-8") for part in _PARTS)
_SOLID_TRACES = ("scatter3d", "mesh3d", "surface", "cone")
_STYLE = Path(__file__).with_name("viewer.css").read_text(encoding="utf-8")
_PICKS_KEPT = 64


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

    notes: K remarks at even stops; the nearest shows beside the value. playable: has a button that runs it to its end.
    clips: the axis, and 0 or 1 for its low or high end, if this is a side of a clipping box.
    morphs: from 0 to 1, it carries a lit cloud from its `start` to its points.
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
    playable: bool = False
    clips: tuple[int, int] | None = None
    morphs: bool = False


@dataclass(frozen=True, eq=False)
class Handle:
    """A marker of a flat panel that can be dragged.

    twin: a marker's trace in the first panel, (K, 2) places, and the "x", "y" and "z" that it has at each. With a
        twin Python hears of a drag on release, and without one all through it.
    """

    panel: int
    trace: int
    twin: tuple[int, np.ndarray, Mapping[str, np.ndarray]] | None = None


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
    view: for a loop in space, the (3, 4) camera that it was drawn with. picks: oldest first.
    dragged: where the handle was put. measure: the panel and the two points that were measured.
    """

    sliders: dict[str, float]
    loop: list[list[float]]
    picks: list[Pick] = field(default_factory=list)
    view: list[list[float]] | None = None
    dragged: np.ndarray | None = None
    measure: tuple[int, np.ndarray] | None = None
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
    pick: bool | Literal["anywhere"] = False,
    select: bool = False,
    outline: Literal["loop", "rectangle"] | None = None,
    handle: Handle | None = None,
    subject: str = "",
) -> ViewerState:
    """Draw the panels in a row.

    height: the least; a page's first view of something in space grows to fill the window.
    key: from `tab.key`, if the sliders belong to a data set or a model.
    camera: 3D views with the same name turn together and keep their view across pages. By default, the data set's.
    link: False gives each panel a camera of its own.
    pick: report clicks on points; with "anywhere", a flat panel reports the very place instead.
    select: offer a lasso in flat panels. outline: what a drag draws in space.
    subject: a view keeps its direction when the camera's name changes and this does not.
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
        "outline": outline,
        "handle": handle and _pack_handle(handle),
        "measured": _measured(current, panels),
        "heard": current.heard,
        "panels": [
            _pack_panel(panel, f"{key}/{i}")
            | {"title": titles[i] if titles else "", "width": widths[i] if widths else 1}
            | {"camera": camera if link or i == 0 else f"{camera}/{i}", "subject": subject}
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
    clicks = [click for click in event.get("picks", ()) if click["stamp"] > current.heard]
    current.heard = event["stamp"]
    current.sliders.update(event.get("sliders", {}))
    if "loop" in event:
        current.loop[:], current.view = event["loop"], event.get("view")
    if "dragged" in event:
        current.dragged = np.array(event["dragged"], float)
    if "measure" in event:
        current.measure = (event["panel"], np.array(event["measure"], float)) if event["measure"] else None
    for click in clicks:
        current.picks.append(Pick(click["panel"], click["trace"], click["row"], np.array(click["point"], float)))
    del current.picks[:-_PICKS_KEPT]


def _measured(current: ViewerState, panels: Sequence[Panel]) -> dict[str, Any] | None:
    if current.measure is None or current.measure[0] >= len(panels):
        return None
    scene = panels[current.measure[0]]
    return measuring.measured(scene, current.measure[1]) if isinstance(scene, Scene) else None


def _pack_handle(handle: Handle) -> dict[str, Any]:
    twin = None
    if handle.twin:
        trace, places, points = handle.twin
        twin = {"trace": trace, "places": _pack(places), "points": _pack(np.column_stack(list(points.values())))}
    return {"panel": handle.panel, "trace": handle.trace, "twin": twin}


def _pack_panel(panel: Panel, place: str) -> dict[str, Any]:
    if isinstance(panel, Picture):
        return {"pixels": _pack(panel.pixels), "shape": np.atleast_3d(panel.pixels).shape}
    if isinstance(panel, Scene):
        cloud = panel.splats and clouds.offer(panel.splats, place)
        return _pack_panel(panel.figure, place) | {"names": panel.names, "legends": panel.legends, "cloud": cloud}
    return {"figure": panel.to_json(validate=False), "solid": any(trace.type in _SOLID_TRACES for trace in panel.data)}


def _pack_slider(slider: Slider) -> dict[str, Any]:
    return {
        "name": slider.name,
        "label": slider.label,
        **{name: float(getattr(slider, name)) for name in ("low", "high", "value")},
        **{name: getattr(slider, name) for name in ("step", "live", "playable", "clips", "morphs")},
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
