"""One picture of geometry, in space or in the plane, at true aspect."""

from collections.abc import Sequence
from typing import Any

import numpy as np
import plotly.graph_objects as go

from gamla_core.dataset import default_names
from gamla_core.figures.coloring import ACCENT, HIGHLIGHT, INK, LINE, MUTED, SURFACE, Coloring, plain, sample_rows
from gamla_core.figures.plots import flat_layout
from gamla_core.figures.splats import Discs, Splats
from gamla_core.meshes import measures
from gamla_core.meshes.topology import Topology
from gamla_core.shape import Shape
from gamla_core.wording import titled

# Beyond this many extents from zero, float32 would show: coordinates are then centred and the axes relabelled.
_FAR = 50
_BOX_DIAGONAL = 2.05
_WEBGL_FROM = 1_500
_AXIS_PIXELS, _NOTE_PIXELS = 42, 15
_LIGHTING = {"ambient": 0.5, "diffuse": 0.55, "specular": 0.12, "roughness": 0.6, "fresnel": 0.1}
# Plotly takes normals below an absolute epsilon as zero, which blackens fine meshes.
_EPSILONS = {"vertexnormalsepsilon": 0, "facenormalsepsilon": 0}


class Scene:
    """Collects layers into `figure`. Each method takes the user's coordinates and returns its trace's index.

    extent: (N, 2) or (N, 3) points that the view must hold. Its axes then stay put, whatever is drawn.
    margin: room around them, as a share of the longest side. In space, what lies beyond is cut off.
    true_aspect: False lets each axis fill the view, for axes with different units.
    """

    def __init__(
        self,
        extent: np.ndarray,
        names: Sequence[str] = (),
        unit: str | None = None,
        *,
        margin: float = 0.03,
        true_aspect: bool = True,
    ) -> None:
        self._axes = "xyz"[: extent.shape[1]]
        self._solid = len(self._axes) == 3
        self.is_lit = self._solid and true_aspect
        self.names, self.unit = tuple(names or default_names(len(self._axes))), unit
        # For the app's viewer: a cloud that is no trace, and by trace how to label a surface's values.
        self.splats: Splats | None = None
        self.legends: dict[int, dict[str, Any]] = {}
        self._names = [plain(name) for name in self.names]
        low, high = np.nan_to_num([[reduce(c) for c in extent.T] for reduce in (np.fmin.reduce, np.fmax.reduce)])
        sides = np.full_like(low, (high - low).max()) if true_aspect else high - low
        sides[sides == 0] = 1
        self.size = float(np.linalg.norm(high - low)) or 1.0
        # A wide margin may leave the view in part, so that the shape is about as large on every page.
        diagonal = float(np.linalg.norm((high - low) / sides + 0.04 + 0.6 * margin))
        low, high = low - margin * sides, high + margin * sides
        self._far = bool((np.abs(low + high) / 2 > _FAR * sides).any())
        self._origin = (low + high) / 2 if self._far and self._solid else np.zeros_like(low)
        titles = [titled(name, unit) for name in self._names]
        meta = {"origin": self._origin.tolist(), "true_aspect": true_aspect}
        if self._solid:
            frame = _space_frame(low, high, titles, self._origin, _BOX_DIAGONAL * (high - low) / sides / diagonal)
        else:
            frame = _plane_frame(low, high, titles, true_aspect)
        # Built whole, since Plotly's `update_layout` takes longer than all the drawing.
        self.figure = go.Figure(layout=frame | {"template": {}, "meta": meta, "showlegend": True})

    def coordinates(self, points: np.ndarray) -> dict[str, np.ndarray]:
        """Points (..., d) as the "x", "y" and "z" that this scene's traces hold."""
        narrowed = (points - self._origin).astype(np.float64 if self._far and not self._solid else np.float32)
        return {axis: np.ascontiguousarray(narrowed[..., i]) for i, axis in enumerate(self._axes)}

    def points(
        self,
        points: np.ndarray,
        color: Coloring | str = ACCENT,
        *,
        rows: np.ndarray | None = None,
        name: str = "",
        size: float | None = None,
        opacity: float = 1.0,
        bar: bool = True,
        limit: int = 20_000,
        total: int | None = None,
    ) -> int:
        """A cloud, or a labelled sample of a large one.

        rows: the row number that a hover or a pick gives for each point, or -1 for none; by default its position.
        total: how many points there are in all, if these are a sample already.
        """
        drawn = sample_rows(len(points), limit)
        if len(drawn) < (total or len(points)):
            self.note(f"Showing {len(drawn):,} of {total or len(points):,} points")
        drawn = drawn[np.isfinite(points[drawn]).all(axis=1)]
        numbers = (drawn if rows is None else rows[drawn]).astype(np.int32)
        shifted = self._origin.any()
        places = [f"customdata[{i + 1}]:.12g" if shifted else f"{axis}:.7g" for i, axis in enumerate(self._axes)]
        hover = [f"{title} %{{{place}}}" for title, place in zip(self._names, places, strict=True)]
        if (numbers >= 0).all():
            hover.insert(0, "row %{customdata[0]}" if shifted else "row %{customdata}")
        marker = color.style(drawn, bar) if isinstance(color, Coloring) else {"color": color}
        is_number = "cmin" in marker and "ticktext" not in marker["colorbar"]
        if isinstance(color, Coloring) and is_number and color.title not in self.names:
            hover.append(f"{plain(color.title)} %{{marker.color:.4g}}")
        size = size or float(np.clip(180 / np.sqrt(len(drawn) + 1), 1.3, 4)) * (1 if self._solid else 2.2)
        # Squares are drawn several times faster, and look the same when tiny.
        symbol = "square" if self._solid and size < 3 else "circle"
        return self._scatter(
            points[drawn],
            name,
            mode="markers",
            marker=marker | {"size": size, "symbol": symbol, "opacity": opacity, "line": {"width": 0}},
            customdata=np.column_stack([numbers, points[drawn]]) if shifted else numbers,
            hovertemplate="<br>".join(hover) + "<extra></extra>",
            meta={"cloud": True},
        )

    def cloud(
        self,
        points: np.ndarray,
        color: Coloring | str = SURFACE,
        *,
        rows: np.ndarray,
        bar: bool = True,
        total: int | None = None,
        marked: np.ndarray | None = None,
        start: np.ndarray | None = None,
    ) -> int:
        """The scene's subject, of any size. If the scene `is_lit` it is discs, which only the app's viewer draws.

        marked: (N,) the points that stand out. start: where the discs come from, as a slider that `morphs` runs.
        """
        if not self.is_lit or not np.isfinite(points).all(axis=1).any():
            trace = self.points(points, color, rows=rows, bar=bar, total=total)
            if marked is not None and marked.any():
                self.points(points[marked], HIGHLIGHT, rows=rows[marked])
            return trace
        self.splats = Splats(Discs.of(points, rows), self._origin, color, marked, start, total)
        # The trace only holds the colour bar.
        first = self.splats.discs.order[:1]
        marker = color.style(first, bar) if isinstance(color, Coloring) else {}
        return self._scatter(points[first], "", mode="markers", marker=marker | {"size": 0.1}, hoverinfo="skip")

    def markers(
        self,
        points: np.ndarray,
        labels: Sequence[str] = (),
        color: str = HIGHLIGHT,
        *,
        name: str = "",
        size: float = 8,
        on_top: bool = False,
    ) -> int:
        """A few prominent points, each with its label. on_top: the viewer shows the first through whatever hides it."""
        return self._scatter(
            np.atleast_2d(points),
            name,
            mode="markers+text",
            text=[plain(label) for label in labels],
            textposition="top center",
            textfont={"size": 14, "weight": "bold"},
            marker={"color": color, "size": size * (1 if self._solid else 1.6), "line": {"color": "white", "width": 1}},
            hoverinfo="skip",
            meta={"on_top": on_top},
        )

    def callout(self, point: np.ndarray, text: str, offset: np.ndarray, color: str) -> None:
        """A label on `color`, `offset` pixels to the right of and below a point, with a line to it."""
        place = {axis: float(values[0]) for axis, values in self.coordinates(point[None]).items()}
        look = {"font": {"color": "white"}, "bgcolor": color, "bordercolor": MUTED, "arrowcolor": MUTED}
        holder = self.figure.layout.scene if self._solid else self.figure.layout
        holder.annotations += (
            place | look | {"text": plain(text), "ax": offset[0], "ay": offset[1], "arrowwidth": 1.5},
        )

    def path(
        self, points: np.ndarray, color: str = HIGHLIGHT, *, name: str = "", width: float = 3, dash: str = "solid"
    ) -> int:
        """A line through the points in order; a row of NaN breaks it."""
        line = {"color": color, "width": width * (1.6 if self._solid else 1), "dash": dash}
        return self._scatter(points, name, mode="lines", line=line, hoverinfo="skip", meta={"themed": color == LINE})

    def segments(
        self, vertices: np.ndarray, pairs: np.ndarray, color: str = MUTED, *, name: str = "", width: float = 1
    ) -> int:
        """Lines between the (E, 2) pairs of vertices."""
        joined = np.zeros(len(pairs), bool)
        joined[:-1] = pairs[:-1, 1] == pairs[1:, 0]
        straight_on = np.zeros_like(joined)
        if not self._solid:
            # A chart's grid line has hundreds of vertices, and needs two.
            steps = measures.unit(vertices[pairs[:, 1]] - vertices[pairs[:, 0]])
            straight_on[1:] = joined[:-1] & (measures.dot(steps[:-1], steps[1:]) > 1 - 1e-12)
        with_gaps = np.column_stack([pairs, np.full(len(pairs), len(vertices))])
        order = with_gaps[np.column_stack([~straight_on, ~joined, ~joined])]
        gap = np.full((1, vertices.shape[1]), np.nan)
        return self.path(np.vstack([vertices, gap])[order], color, name=name, width=width)

    def arrows(self, points: np.ndarray, vectors: np.ndarray, color: str = HIGHLIGHT, *, name: str = "") -> int:
        """An arrow from each point, as long as its vector."""
        across = np.cross(vectors, [0.48, 0.6, 0.64]) if self._solid else vectors[:, ::-1] * [1, -1]
        tips, necks = points + vectors, points + 0.72 * vectors
        strokes = [points, tips, necks + 0.13 * across, necks - 0.13 * across, tips, points * np.nan]
        return self.path(np.stack(strokes, axis=1).reshape(-1, points.shape[1]), color, name=name, width=1.2)

    def mesh(
        self,
        shape: Shape,
        color: Coloring | str = SURFACE,
        *,
        name: str = "",
        opacity: float = 1.0,
        edges: bool = False,
        bar: bool = True,
    ) -> int:
        """A shaded surface of triangles or quads, with one colour value a vertex. Segments are drawn as lines."""
        corners = shape.faces.shape[1]
        if corners == 2:
            single = color if isinstance(color, str) and color != SURFACE else MUTED
            return self.segments(shape.vertices, shape.faces, single, name=name, width=2.5)
        fans = np.vstack([shape.faces[:, [0, i, i + 1]] for i in range(1, corners - 1)]).astype(np.int32)
        paint: dict[str, Any] = {"color": color}
        if isinstance(color, Coloring):
            paint = color.style(bar=bar)
            values = paint.pop("color")
            paint |= {"intensity": np.nan_to_num(values)} if paint else {"vertexcolor": values}
            # The viewer's label gives the colour's own number, unless that stands for another.
            if not np.allclose(numbers := color.numbers(np.arange(len(values))), paint.get("intensity", 0)):
                paint["customdata"] = numbers
        self.figure.add_mesh3d(
            **self.coordinates(shape.vertices),
            **dict(zip("ijk", np.ascontiguousarray(fans.T), strict=True)),
            **paint,
            name=plain(name),
            showlegend=bool(name),
            opacity=opacity,
            lighting=_LIGHTING | _EPSILONS,
            lightposition={"x": -90, "y": 220, "z": 0},
            hoverinfo="none",
        )
        index = len(self.figure.data) - 1
        self.legends[index] = color.legend() if isinstance(color, Coloring) else {}
        if edges:
            self.edges(shape)
        return index

    def edges(self, shape: Shape) -> int:
        """Each edge of the faces, once."""
        return self.segments(shape.vertices, np.sort(Topology(shape.faces).edges), INK)

    def note(self, text: str) -> None:
        """A small line of text under the figure, clear of its axes."""
        notes = self.figure.layout.annotations
        if plain(text) not in (note.text for note in notes):
            depth = (0 if self._solid else _AXIS_PIXELS) + _NOTE_PIXELS * (len(notes) + 1)
            corner = {"xref": "paper", "x": 1, "xanchor": "right", "yref": "paper", "y": 0, "yanchor": "bottom"}
            look = {"showarrow": False, "font": {"size": 11, "color": MUTED}, "xshift": -6, "yshift": -depth}
            self.figure.layout.annotations += (corner | look | {"text": plain(text)},)
            self.figure.layout.margin.b = depth + 2

    def _scatter(self, points: np.ndarray, name: str, **style: Any) -> int:
        # WebGL traces cover SVG ones, so after the first they all are.
        webgl = len(points) >= _WEBGL_FROM or any(trace.type == "scattergl" for trace in self.figure.data)
        kind = go.Scatter3d if self._solid else go.Scattergl if webgl else go.Scatter
        self.figure.add_trace(kind(**self.coordinates(points), name=plain(name), showlegend=bool(name), **style))
        return len(self.figure.data) - 1


def _space_frame(
    low: np.ndarray, high: np.ndarray, titles: list[str], origin: np.ndarray, ratio: np.ndarray
) -> dict[str, Any]:
    scene: dict[str, Any] = {"aspectmode": "manual", "aspectratio": dict(zip("xyz", ratio, strict=True))}
    for axis, start, end, shift, title, length in zip("xyz", low, high, origin, titles, ratio, strict=True):
        ticks = _round_values(start, end, most=1 + 4 * length)
        scene[f"{axis}axis"] = {
            "title": {"text": title},
            "range": [start - shift, end - shift],
            "tickvals": (ticks - shift).tolist(),
            "ticktext": [f"{tick + 0:.12g}" for tick in ticks],
            "showspikes": False,
        }
    legend = {"orientation": "h", "x": 0.01, "y": 0.99, "yanchor": "top", "itemsizing": "constant"}
    return {"scene": scene, "margin": dict.fromkeys("lrtb", 0), "legend": legend}


def _plane_frame(low: np.ndarray, high: np.ndarray, titles: list[str], true_aspect: bool) -> dict[str, Any]:
    frame: dict[str, Any] = flat_layout() | {"dragmode": "pan", "hovermode": "closest"}
    frame["legend"]["itemsizing"] = "constant"
    for axis, start, end, title in zip("xy", low, high, titles, strict=True):
        look = {"range": [start, end], "zeroline": False, "exponentformat": "none"}
        frame[f"{axis}axis"] |= look | {"title": {"text": title, "standoff": 6}}
    frame["yaxis"]["scaleanchor"] = "x" if true_aspect else None
    return frame


def _round_values(low: float, high: float, most: float) -> np.ndarray:
    least = (high - low) / most
    steps = np.array([1, 2, 5, 10]) * 10 ** np.floor(np.log10(least))
    step = steps[steps >= least][0]
    return np.arange(np.ceil(low / step), np.floor(high / step) + 1) * step
