"""The Fit page's guide: a polyline, clicked on the points, for a curve to follow."""

from typing import Any

import numpy as np
import streamlit as st

from gamla_core import figures
from gamla_core.dataset import Dataset
from gamla_core.errors import counted
from gamla_core.ui import controls, tab, viewer
from gamla_core.ui.current import scene_of
from gamla_core.workspace.store import DataEntry, ModelEntry

# The clicks are kept in the tab's address, which a server takes only up to some tens of kilobytes.
_MOST_CLICKS = 500
_DIGITS = 5


def is_wanted(entry: DataEntry) -> bool:
    """Draws the switch, for points that can be clicked on."""
    data = entry.dataset
    if data.points.shape[1] not in (2, 3) or data.faces is not None or data.image_shape:
        return False
    hint = "Click a rough line for the curve to follow, where turns touch or there are several curves."
    return controls.toggle("Guide a curve", "guided", of=entry, help=hint)


def clicked(entry: DataEntry) -> Dataset | None:
    """The guide so far, once it has two points."""
    points = _path(entry)
    return Dataset(points, entry.dataset.column_names) if len(points) > 1 else None


def show(entry: DataEntry, fitted: ModelEntry | None) -> None:
    """The points to click on, with the curve that was last fitted to them."""
    data, clicks = entry.dataset, _clicks(entry)
    with st.container(horizontal=True, vertical_alignment="center", gap="xsmall"):
        st.button("Undo", icon=":material/undo:", disabled=not clicks, on_click=_keep, args=(entry, slice(-1)))
        st.button("Clear", disabled=not clicks, on_click=_keep, args=(entry, slice(0)))
        controls.toggle("Closed", "guide-closed", of=entry, help="Join the last click to the first.")
        with st.container(width=200):
            look: dict[str, Any] = {"label_visibility": "collapsed", "format_func": "Colour by {}".format}
            color = controls.choice("Colour by", "guide-color", figures.color_choices(data), of=entry, **look)
        hint = "Click along the middle from the start, about ten times a turn, and then fit."
        st.caption(f"{counted(len(clicks), 'click')}. {'No more fit in.' if len(clicks) == _MOST_CLICKS else hint}")
    scene, path = scene_of(data), _path(entry)
    scene.points(data.points, figures.color_by(data, color), rows=data.rows)
    scene.path(path)
    if fitted and fitted.model.manifold_.kind == "curve":
        scene.mesh(fitted.model.curve(), figures.INK)
    scene.markers(path, ["Start"], size=5)
    viewer.show(scene, key=tab.key("guide-view", entry), height=620, pick="anywhere")


def _clicks(entry: DataEntry) -> list[list[float]]:
    """The tab's own list, with the viewer's newest picks."""
    data, key = entry.dataset, tab.key("guide", entry)
    try:
        kept = np.array(tab.values().get(key, []), float).reshape(-1, data.points.shape[1])
    except (TypeError, ValueError, OverflowError):
        kept = np.empty((0, 0))
    clicks = [point.tolist() for point in kept if np.isfinite(point).all()]
    picks = viewer.state(tab.key("guide-view", entry)).picks
    if picks:
        spans = np.nanmax(data.points, axis=0) - np.nanmin(data.points, axis=0)
        places = [_DIGITS - int(np.log10(span or 1)) for span in spans]
        clicks += [list(map(round, pick.point.tolist(), places)) for pick in picks]
        picks.clear()
    tab.values()[key] = clicks = clicks[:_MOST_CLICKS]
    return clicks


def _keep(entry: DataEntry, which: slice) -> None:
    tab.values()[tab.key("guide", entry)] = _clicks(entry)[which]


def _path(entry: DataEntry) -> np.ndarray:
    clicks = _clicks(entry)
    is_closed = tab.values().get(tab.key("guide-closed", entry)) is True and len(clicks) > 2
    return np.reshape(clicks + clicks[:1] * is_closed, (-1, entry.dataset.points.shape[1]))
