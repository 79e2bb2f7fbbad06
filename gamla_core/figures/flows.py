"""Flows over their points: on a globe, or in flat space."""

from collections.abc import Sequence
from functools import cache

import numpy as np
import plotly.graph_objects as go

from gamla_core.dataset import Dataset
from gamla_core.figures.coloring import CATEGORY_COLORS, HIGHLIGHT, INK, MUTED, plain, sample_rows
from gamla_core.figures.plots import plot
from gamla_core.figures.space import Space
from gamla_core.flows import Boundary, Traced, to_degrees
from gamla_core.flows.inputs import Located, degree_columns
from gamla_core.flows.spaces import Sphere, frechet_mean
from gamla_core.meshes.measures import length
from gamla_core.resources import ASSETS

_MOST_ON_GLOBE = 4000
_CLASS_COLORS = CATEGORY_COLORS[0], CATEGORY_COLORS[2]

Layer = tuple[str, str, np.ndarray]
"""A name, a colour, and either rows of the data or the points of a line."""


def flow_figure(data: Located, traced: Traced | None, labels: np.ndarray | None = None) -> go.Figure:
    """The points, split by `labels` under a boundary, and the curves. Past three dimensions, a principal view."""
    clouds: list[Layer] = [("points", _CLASS_COLORS[0], np.flatnonzero(data.valid))]
    lines: list[Layer] = []
    if isinstance(traced, Boundary) and labels is not None:
        classes = zip(traced.classes, _CLASS_COLORS, strict=True)
        clouds = [(str(name), color, np.flatnonzero(data.valid & (labels == name))) for name, color in classes]
        colors = (HIGHLIGHT, *_CLASS_COLORS)
        lines = [(curve.name, color, curve.points) for curve, color in zip(traced.curves, colors, strict=True)]
    elif traced:
        name = "flow" if len(traced.curves) == 1 else "rays"
        lines = [(name, HIGHLIGHT, _joined([curve.points for curve in traced.curves]))]
    width = 1.5 if traced and len(traced.curves) > 3 else 3.5
    return (_on_globe if data.on_globe else _in_flat_space)(
        data, clouds, lines, width, traced.start if traced else None
    )


def _on_globe(
    data: Located, clouds: list[Layer], lines: list[Layer], width: float, start: np.ndarray | None
) -> go.Figure:
    figure = plot()
    longitude, latitude = _coastlines().T
    coast = {"color": MUTED, "width": 0.8}
    figure.add_scattergeo(lon=longitude, lat=latitude, mode="lines", line=coast, hoverinfo="skip", showlegend=False)
    for name, color, rows in clouds:
        drawn = rows[sample_rows(len(rows), _MOST_ON_GLOBE // len(clouds))]
        latitude, longitude = to_degrees(data.points[drawn])
        figure.add_scattergeo(
            lon=longitude,
            lat=latitude,
            name=plain(name) + (f" ({len(drawn):,} of {len(rows):,})" if len(drawn) < len(rows) else ""),
            marker={"color": color, "size": 4, "opacity": 0.5},
            customdata=data.source.rows[drawn].astype(np.int32),
            hovertemplate="latitude %{lat:.3f}<br>longitude %{lon:.3f}<extra></extra>",
        )
    for name, color, points in lines:
        latitude, longitude = to_degrees(points)
        line = {"color": color, "width": width}
        figure.add_scattergeo(lon=longitude, lat=latitude, name=plain(name), mode="lines", line=line, hoverinfo="skip")
    if start is not None:
        latitude, longitude = to_degrees(start[None])
        marker = {"color": INK, "size": 11, "line": {"color": "white", "width": 1.5}}
        figure.add_scattergeo(lon=longitude, lat=latitude, name="start", marker=marker, hoverinfo="skip")
    seen = data.points[data.valid][sample_rows(int(data.valid.sum()), _MOST_ON_GLOBE)]
    centre = frechet_mean(Sphere(), seen)
    reach = np.clip(np.quantile(length(Sphere().log(centre, seen)), 0.99), 1e-4, np.pi / 2)
    grid = {"showgrid": True, "gridcolor": "rgba(139,150,163,0.25)", "dtick": 15}
    # Plotly would fetch its own map layers from the internet, so all of them stay off.
    figure.update_geos(
        projection={
            "type": "orthographic",
            "rotation": dict(zip(("lat", "lon"), map(float, to_degrees(centre)), strict=True)),
            "scale": max(0.98, 0.85 / np.sin(reach)),
        },
        showcoastlines=False,
        bgcolor="rgba(0,0,0,0)",
        framecolor=MUTED,
        lonaxis=grid,
        lataxis=grid,
    )
    # An origin marks the figure as a map, which the viewer zooms with the wheel.
    return figure.update_layout(meta={"origin": []}, showlegend=True, legend={"itemsizing": "constant"})


def _in_flat_space(
    data: Located, clouds: list[Layer], lines: list[Layer], width: float, start: np.ndarray | None
) -> go.Figure:
    # As on a map: longitude across, and latitude up.
    degrees = degree_columns(data.names)
    names = (*reversed(degrees), *(name for name in data.names if name not in degrees))
    order = [data.names.index(name) for name in names]
    space = Space(Dataset(data.points[:, order], names, unit=data.source.unit))
    scene = space.scene(margin=0.08)
    for name, color, rows in clouds:
        scene.points(space.places[rows], color, rows=data.source.rows[rows], name=name, opacity=0.5)
    for name, color, points in lines:
        scene.path(space(points[:, order]), color, name=name, width=width)
    if start is not None:
        scene.markers(space(start[order]), color=INK, name="start", size=7)
    return scene.figure


def _joined(lines: Sequence[np.ndarray]) -> np.ndarray:
    """One line, broken by rows of NaN."""
    return np.vstack([part for line in lines for part in (line, line[:1] * np.nan)])


@cache
def _coastlines() -> np.ndarray:
    with np.load(ASSETS / "coastlines.npz") as stored:
        return _joined(np.split(stored["centidegrees"] / 100, stored["starts"])).astype(np.float32)
