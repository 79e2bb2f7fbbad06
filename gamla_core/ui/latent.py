"""A probe on the manifold, moved by sliders. Python decodes it along each slider, and the viewer blends the stops."""

from collections.abc import Callable
from dataclasses import dataclass
from typing import Any

import numpy as np
from scipy.spatial import cKDTree

from gamla_core import figures
from gamla_core.ui import viewer
from gamla_core.ui.chart_view import chart_scene, space_title
from gamla_core.ui.current import remember
from gamla_core.ui.described import described, has_space, is_surface, outline, sign, space_scene, surface
from gamla_core.workspace.store import ModelEntry

PATH, OFFSET = "path", "R"
OUTSIDE = "outside the data"

_STOPS = (7, 49)
_VALUES_SENT = 1_500_000
_CURVE_POINTS = 64
_CURVE_COLORS = ("#d6336c", "#1c7ed6")
_PATH_COLOR = "#7048e8"
_MOST_BARS, _LEVEL_LABELS = 30, 10
_OFFSET_IN_SIZES = 0.08
_DRAG_PLACES, _DRAG_MARGIN = 12_000, 0.1


@dataclass(frozen=True, eq=False)
class Places:
    """K states of the probe.

    latent: (K, m), then R where there is a slider for it. points: (K, n), decoded.
    curves: for a surface, the two grid curves through each, as (K, P, 3) with NaN off the data.
    """

    latent: np.ndarray
    points: np.ndarray
    supported: np.ndarray
    curves: dict[int, np.ndarray]


Mover = Callable[[Places], list[viewer.Frames]]


def has_offset(fitted: ModelEntry) -> bool:
    return fitted.model.n_features_in_ - fitted.model.dim_ == 1


def chart_rows(fitted: ModelEntry, chart: int) -> np.ndarray:
    """Positions among the described rows of those on one chart."""
    seen = described(fitted)
    on_chart = seen.table["chart"].to_numpy() == chart if "chart" in seen.table else True
    return np.flatnonzero(on_chart & ~seen.flag("stray"))


def ranges(fitted: ModelEntry, chart: int) -> dict[str, tuple[float, float]]:
    """The span of each slider."""
    seen = described(fitted)
    z = seen.z[chart_rows(fitted, chart)]
    spans = dict(zip(seen.z_names, zip(z.min(axis=0), z.max(axis=0), strict=True), strict=True))
    if has_offset(fitted):
        off = np.abs(fitted.model.equation(seen.data.points[figures.sample_rows(len(seen.rows), 500)]))
        reach = max(3 * np.percentile(off, 90), _OFFSET_IN_SIZES * 3 * fitted.model.manifold_.frame.scale)
        spans[OFFSET] = -reach, reach
    return spans


def stops(fitted: ModelEntry) -> int:
    return int(np.clip(_VALUES_SENT // (fitted.model.n_features_in_ * (fitted.model.dim_ + 3)), *_STOPS))


@remember("Finding the path")
def path_between(fitted: ModelEntry, start: int, end: int, steps: int) -> np.ndarray:
    points = described(fitted).whole.points
    return fitted.model.interpolate(points[start], points[end], steps)


def blend_between(fitted: ModelEntry, start: int, end: int, steps: int) -> np.ndarray:
    points = described(fitted).whole.points
    return np.linspace(points[start], points[end], steps)


def show(
    fitted: ModelEntry,
    chart: int,
    ends: tuple[int, int] | None,
    axes: tuple[str, ...],
    key: str,
) -> Places:
    """Draw the probe with its sliders, and return where it is. `ends` are the rows that the path joins."""
    values, spans = viewer.state(key).sliders, ranges(fitted, chart)
    now = np.array([values.get(name, 0.0) for name in spans])
    here = _place(fitted, chart, spans, now[None])
    path = _on_path(fitted, spans, ends) if ends else None
    drawing = _Drawing(fitted, here, path, blend_between(fitted, *ends, 2) if ends else None, values.get(PATH, 0.0))
    columns = fitted.model.n_features_in_
    if has_space(fitted):
        drawing.add_space()
    if described(fitted).data.image_shape:
        drawing.add_pictures()
    elif not has_space(fitted) or 3 < columns <= _MOST_BARS:
        drawing.add_bars()
    drawing.add_chart(axes, spans.get(OFFSET, (0, 0))[1])

    sliders = []
    for axis, (name, (low, high)) in enumerate(spans.items()):
        latent = np.tile(now, (stops(fitted), 1))
        latent[:, axis] = np.linspace(low, high, len(latent))
        swept = _place(fitted, chart, spans, latent, moving=axis)
        notes = np.where(swept.supported, "", OUTSIDE).tolist()
        sliders.append(viewer.Slider(name, name, low, high, now[axis], drawing.frames(swept), notes))
    if path:
        frames = drawing.frames(path) + drawing.blend_frames
        sliders.append(viewer.Slider(PATH, "From A to B", 0, 1, values.get(PATH, 0.0), frames, playable=True))
    panels, titles, widths = zip(*drawing.panels, strict=True)
    height = 440 if len(sliders) <= 4 else 330 if described(fitted).data.image_shape else 380
    layout: dict[str, Any] = {"height": height, "titles": titles, "widths": widths}
    viewer.show(*panels, key=key, sliders=sliders, pick=True, handle=drawing.handle, **layout)
    return here


def dragged_to(fitted: ModelEntry, z: np.ndarray) -> np.ndarray:
    """The points of a surface for (K, 2) places of its atlas.

    From a place between the charts, the way goes on past the nearest edge, which at a seam leads into the next chart.
    """
    model, mesh = fitted.model, surface(fitted)
    points, off = model.inverse_transform(z), ~model.supports(z)
    if off.any():
        # A triangle at the nearest vertex gives the chart's derivative.
        places, corners = (at[mesh.faces] for at in (mesh.fields["z"], mesh.vertices))
        face, corner = np.divmod(cKDTree(places.reshape(-1, 2)).query(z[off])[1], 3)
        flat, solid = (at[face, 1:] - at[face, :1] for at in (places, corners))
        steps = (z[off] - places[face, corner])[:, None] @ np.linalg.pinv(flat) @ solid
        edge = corners[face, corner]
        beyond = model.project(edge + steps[:, 0])
        points[off] = np.where(model.supports(model.transform(beyond))[:, None], beyond, edge)
    return points


@remember("Drawing the surface", most=4)
def _drag_table(fitted: ModelEntry) -> tuple[np.ndarray, np.ndarray]:
    """A grid of places on and round the atlas, and where a drag to each leads."""
    z = surface(fitted).fields["z"]
    margin = _DRAG_MARGIN * np.ptp(z, axis=0).max()
    low, high = z.min(axis=0) - margin, z.max(axis=0) + margin
    step = np.sqrt((high - low).prod() / _DRAG_PLACES)
    places = np.stack(np.meshgrid(*map(np.arange, low, high, [step, step])), axis=-1).reshape(-1, 2)
    return places.astype(np.float32), dragged_to(fitted, places)


def _decode(fitted: ModelEntry, latent: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    model = fitted.model
    z, offset = latent[:, : model.dim_], latent[:, model.dim_ :]
    return model.inverse_transform(z, sign(fitted) * offset if offset.any() else None), model.supports(z)


def _place(
    fitted: ModelEntry, chart: int, spans: dict[str, tuple[float, float]], latent: np.ndarray, moving: int | None = None
) -> Places:
    """The grid curve along the `moving` coordinate stays as it is, and is left out."""
    latent, on_chart = _kept_on_chart(fitted, chart, latent)
    # Curves cost far more than points, so they get fewer stops; along R they move in straight lines.
    curves, fewer = {}, latent[:: max(1, len(latent) - 1) if moving == 2 else 2]
    for axis in {0, 1} - {moving} if is_surface(fitted) else ():
        along = np.repeat(fewer[:, None], _CURVE_POINTS, axis=1)
        along[..., axis] = np.linspace(*spans[f"z{axis + 1}"], _CURVE_POINTS)
        points, supported = _decode(fitted, along.reshape(-1, latent.shape[1]))
        curves[axis] = np.where(supported[:, None], points, np.nan).reshape(len(fewer), _CURVE_POINTS, -1)
    return Places(latent, _decode(fitted, latent)[0], on_chart, curves)


def _kept_on_chart(fitted: ModelEntry, chart: int, latent: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """The states, and whether each lies on the data. In an atlas, one that does not stops at the nearest that does."""
    seen, z = described(fitted), latent[:, : fitted.model.dim_]
    on_chart = fitted.model.supports(z)
    if fitted.model.manifold_.kind not in ("surface", "atlas"):
        return latent, on_chart
    rows = chart_rows(fitted, chart)
    on_chart &= np.isin(_index(fitted, None).query(z)[1], rows) | (fitted.model.n_charts_ == 1)
    nearest = seen.z[rows[_index(fitted, chart).query(z)[1]]]
    return np.c_[np.where(on_chart[:, None], z, nearest), latent[:, z.shape[1] :]], on_chart


@remember("Drawing")
def _index(fitted: ModelEntry, chart: int | None) -> cKDTree:
    return cKDTree(described(fitted).z[slice(None) if chart is None else chart_rows(fitted, chart)])


def _on_path(fitted: ModelEntry, spans: dict[str, tuple[float, float]], ends: tuple[int, int]) -> Places:
    points = path_between(fitted, *ends, stops(fitted))
    z = fitted.model.transform(points)
    hidden = {axis: np.full((len(z), 2, 3), np.nan) for axis in (0, 1) if is_surface(fitted)}
    return Places(np.pad(z, ((0, 0), (0, len(spans) - z.shape[1]))), points, np.ones(len(z), bool), hidden)


class _Drawing:
    """Panels, and for each a function that says how the probe's places show in it."""

    def __init__(
        self, fitted: ModelEntry, here: Places, path: Places | None, blend: np.ndarray | None, share: float
    ) -> None:
        self.fitted, self.seen = fitted, described(fitted)
        self.here, self.path, self.blend = here, path, blend
        self.blended = None if blend is None else blend[0] + share * (blend[-1] - blend[0])
        self.panels: list[tuple[viewer.Panel, str, float]] = []
        self.movers: list[Mover] = []
        self.blend_frames: list[viewer.Frames] = []
        self.handle: viewer.Handle | None = None
        self.twin: tuple[int, np.ndarray, dict[str, np.ndarray]] | None = None

    def frames(self, places: Places) -> list[viewer.Frames]:
        return [frames for mover in self.movers for frames in mover(places)]

    def add_space(self) -> None:
        scene, seen = space_scene(self.fitted, margin=_OFFSET_IN_SIZES + 0.03), self.seen
        if is_surface(self.fitted):
            scene.mesh(surface(self.fitted), opacity=0.4)
        else:
            scene.points(
                seen.space.places, figures.MUTED, rows=seen.rows, size=2, opacity=0.3, limit=4_000, total=seen.total
            )
        if self.path and self.blend is not None and self.blended is not None:
            ends = seen.space(self.blend)
            scene.path(ends, figures.MUTED, name="straight blend", width=1.5, dash="dash")
            scene.path(seen.space(self.path.points), _PATH_COLOR, name="path on the manifold")
            scene.markers(ends, "AB", _PATH_COLOR, size=5)
            trace = scene.markers(seen.space(self.blended), color=figures.MUTED, size=4)
            self.blend_frames.append(viewer.Frames(trace, scene.coordinates(ends[:, None])))
        curves = {axis: scene.path(curve[0], _CURVE_COLORS[axis]) for axis, curve in self.here.curves.items()}
        marker = scene.markers(seen.space(self.here.points), on_top=True)
        if is_surface(self.fitted):
            places, points = _drag_table(self.fitted)
            self.twin = marker, places, scene.coordinates(points)
        self.movers.append(
            lambda places: [
                viewer.Frames(marker, scene.coordinates(seen.space(places.points)[:, None])),
                *(viewer.Frames(curves[axis], scene.coordinates(curve)) for axis, curve in places.curves.items()),
            ]
        )
        self.panels.append((scene, space_title(self.fitted), 3))

    def add_pictures(self) -> None:
        def pictures(rows: np.ndarray) -> np.ndarray:
            return figures.pictures_of(self.seen.data, rows)

        self.panels.append((viewer.Picture(pictures(self.here.points[0])), "Decoded", 1))
        self.movers.append(lambda places: [viewer.Frames(0, {"pixels": pictures(places.points)})])
        if self.blend is not None and self.blended is not None:
            self.panels.append((viewer.Picture(pictures(self.blended)), "Straight blend of A and B", 1))
            self.blend_frames.append(viewer.Frames(0, {"pixels": pictures(self.blend)}, panel=1))

    def add_bars(self) -> None:
        data, panel = self.seen.data, len(self.panels)
        names, seen = [figures.plain(name) for name in data.column_names[:_MOST_BARS]], data.points[:, :_MOST_BARS]
        centre, spread = seen.mean(axis=0), np.where(seen.std(axis=0) > 0, seen.std(axis=0), 1)

        def bars(rows: np.ndarray) -> dict[str, np.ndarray]:
            return {"y": (rows[..., :_MOST_BARS] - centre) / spread, "customdata": rows[..., :_MOST_BARS]}

        figure = figures.plot("", "standard deviations")
        labels: dict[str, object] = {
            "texttemplate": "%{customdata:.4g}",
            "textposition": "outside",
            "hoverinfo": "skip",
        }
        labels |= {"textangle": -90 if len(names) > _LEVEL_LABELS else 0, "textfont_size": 10, "constraintext": "none"}
        figure.add_bar(x=names, **bars(self.here.points[0]), name="decoded", **labels)
        if self.blend is not None and self.blended is not None:
            ticks = {"symbol": "line-ew-open", "color": figures.MUTED, "size": 10, "line": {"width": 2}}
            figure.add_scatter(x=names, y=bars(self.blended)["y"], mode="markers", marker=ticks, name="straight blend")
            self.blend_frames.append(viewer.Frames(1, {"y": bars(self.blend)["y"]}, panel))
        figure.update_layout(yaxis_range=[-4.5, 4.5], xaxis={"type": "category", "dtick": 1, "tickfont": {"size": 11}})
        self.movers.append(lambda places: [viewer.Frames(0, bars(places.points), panel)])
        more = f", first {_MOST_BARS} columns" if len(names) < data.points.shape[1] else ""
        self.panels.append((figure, f"Decoded row against the mean{more}", 3))

    def add_chart(self, axes: tuple[str, ...], reach: float) -> None:
        seen, panel = self.seen, len(self.panels)
        (scene, places), kept = chart_scene(seen, axes, reach), ~seen.flag("stray")
        label = seen.data.label_column
        color = figures.color_by(seen.data, label).at(kept) if label else figures.MUTED
        total = seen.total - int((~kept).sum())
        scene.points(places[kept], color, rows=seen.rows[kept], limit=4_000, bar=False, opacity=0.6, total=total)
        if is_surface(self.fitted):
            scene.segments(outline(self.fitted).fields["z"], outline(self.fitted).faces)

        def flat(latent: np.ndarray) -> np.ndarray:
            # The column after the coordinates stands for the distance: R if it has a slider, else zero.
            columns = [seen.z_names.index(name) if name in seen.z_names else seen.dim for name in axes]
            return np.pad(latent, ((0, 0), (0, 1)))[:, columns]

        if self.path:
            scene.path(_broken_at_seams(flat(self.path.latent)), _PATH_COLOR)
            scene.markers(flat(self.path.latent)[[0, -1]], "AB", _PATH_COLOR, size=5)
        marker = scene.markers(flat(self.here.latent))
        self.handle = viewer.Handle(panel, marker, self.twin)
        self.movers.append(lambda at: [viewer.Frames(marker, scene.coordinates(flat(at.latent)[:, None]), panel)])
        self.panels.append((scene, "On the chart", 2))


def _broken_at_seams(path: np.ndarray) -> np.ndarray:
    steps = np.linalg.norm(np.diff(path, axis=0), axis=1)
    return np.insert(path, np.flatnonzero(steps > 3 * np.median(steps)) + 1, np.nan, axis=0)
