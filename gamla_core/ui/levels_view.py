"""What the Level sets page draws: R = c in space, R on a cutting plane, and the latent view of GAMLA Fig. 7."""

from dataclasses import dataclass, replace

import numpy as np

from gamla_core import figures
from gamla_core.figures import Coloring, Scene
from gamla_core.geometry.newton import project_to_level
from gamla_core.meshes.contours import contour
from gamla_core.meshes.locate import ExactLocator
from gamla_core.meshes.measures import tangential, unit
from gamla_core.meshes.topology import Topology
from gamla_core.shape import Shape
from gamla_core.ui import viewer
from gamla_core.ui.current import remember
from gamla_core.ui.described import describe, described, level_set, outline, sign, space_scene, surface
from gamla_core.workspace.store import ModelEntry

REACH_IN_SIDES = 0.12
LEVEL_COLOR, EXTRAPOLATED_COLOR = figures.ACCENT, "#f0a13a"

_PLANE_PIXELS = 10_000
_JUMP_IN_PIXELS = 2
_PROBE_COLOR = "#7048e8"
_OTHER_COLORS = figures.CATEGORY_COLORS[2:]


@dataclass(frozen=True, eq=False)
class Probe:
    point: np.ndarray
    foot: np.ndarray
    z: np.ndarray
    value: float
    distance: float
    supported: bool


@dataclass(frozen=True, eq=False)
class CuttingPlane:
    """R on a plane. points: (rows, columns, 3). values: NaN where no data supports R.

    axes: (2, 3) the directions of its columns and rows.
    """

    normal: np.ndarray
    axes: np.ndarray
    points: np.ndarray
    values: np.ndarray

    def in_space(self, place: np.ndarray) -> np.ndarray:
        return place @ self.axes + (self.points[0, 0] @ self.normal) * self.normal


def tilted(axis: int, tilts: tuple[float, float]) -> np.ndarray:
    """(3, 3) a plane's two axes and its normal, which leans from `axis` towards the other two by `tilts` degrees."""
    upright, slopes = np.eye(3)[[*np.delete(range(3), axis), axis]], np.tan(np.radians(tilts))
    normal = unit(np.r_[slopes, 1] @ upright)
    first = unit(tangential(upright[0], normal))
    return np.stack([first, unit(tangential(tangential(upright[1], normal), first)), normal])


def reach(fitted: ModelEntry) -> float:
    """The greatest offset on offer, as a length."""
    return REACH_IN_SIDES * float(np.ptp(surface(fitted).vertices, axis=0).max())


def highest_level(fitted: ModelEntry) -> float:
    """R at about that offset: the paper's R is not a length."""
    return reach(fitted) / float(np.median(np.linalg.norm(_rise(fitted, 0.0), axis=1)))


@remember("Tracing the level set")
def _rise(fitted: ModelEntry, extend: float) -> np.ndarray:
    """(V, 3): how each vertex of level 0 moves as the level grows by one."""
    base = level_set(fitted, 0.0, extend)
    step = 0.01 * reach(fitted)
    slope = _equation(fitted, base.vertices + step * base.fields["normal"])[:, None] / step
    return base.fields["normal"] / np.maximum(slope, 0.3 * np.median(np.abs(slope)))


def probe_at(fitted: ModelEntry, point: np.ndarray, extend: float) -> Probe:
    """With `extend`, the foot may lie on the extension, as the level sets that are drawn do."""
    manifold, base = fitted.model.manifold_, level_set(fitted, 0.0, extend)
    row, foot = describe(fitted, point[None]).iloc[0], fitted.model.project(point[None])
    distance, supported = float(row["distance"]), bool(row["supported"])
    nearest, value = ExactLocator(base.vertices, base.faces)(point[None]), float(_equation(fitted, point[None])[0])
    if nearest.blend(base.fields["extrapolated"] * 1.0, base.faces)[0] > 0:
        start = manifold.tensor(manifold.frame.enter(nearest.blend(base.vertices, base.faces)))
        foot = manifold.frame.leave(project_to_level(manifold.equation, start, manifold.mesh.spacing)[0].cpu().numpy())
        distance, supported = float(np.copysign(np.linalg.norm(point - foot), value)), False
    return Probe(point, foot[0], row[["z1", "z2"]].to_numpy(float), value, distance, supported)


@remember("Cutting")
def cutting_plane(
    fitted: ModelEntry, axis: int, tilts: tuple[float, float], height: float, extend: float
) -> CuttingPlane:
    """At `height` along the normal. R is given over level 0, so that its contours end where the level sets do."""
    base, frame = level_set(fitted, 0.0, extend), tilted(axis, tilts)
    places = base.vertices @ frame[:2].T
    low, high = places.min(axis=0) - reach(fitted), places.max(axis=0) + reach(fitted)
    pixel = np.sqrt((high - low).prod() / _PLANE_PIXELS)
    lines = [np.linspace(a, b, int((b - a) / pixel) + 2) for a, b in np.c_[low, high]]
    points = np.stack(np.meshgrid(*lines), axis=-1) @ frame[:2] + height * frame[2]
    flat = points.reshape(-1, 3)
    nearest = ExactLocator(base.vertices, base.faces)(flat)
    beside = nearest.blend(Topology(base.faces).on_boundary * 1.0, base.faces) > 1 - 1e-9
    near = (nearest.distance <= 1.2 * reach(fitted)) & ~beside
    values = np.full(points.shape[:2], np.nan)
    values[near.reshape(values.shape)] = _equation(fitted, flat[near])
    # Midway between two sheets R jumps from one's value to the other's, and passes no level in between.
    jump = _JUMP_IN_PIXELS * pixel * highest_level(fitted) / reach(fitted)
    torn = [np.abs(np.diff(values, axis=along, append=np.nan)) > jump for along in (0, 1)]
    return CuttingPlane(frame[2], frame[:2], points, np.where(torn[0] | torn[1], np.nan, values))


def in_space(
    fitted: ModelEntry, levels: list[float], top: float, extend: float, probe: Probe, cut: CuttingPlane | None
) -> tuple[Scene, list[viewer.Frames]]:
    """The scene, and the plain offsets that stand in for the level set while its slider is dragged.

    levels: the first is the slider's, which runs from -`top` to `top`.
    """
    (level, *others), margin = levels, REACH_IN_SIDES * top / highest_level(fitted) + 0.04
    scene = space_scene(fitted, margin=min(margin, 1.0))
    closed = fitted.model.report_.rims == 0
    scene.mesh(surface(fitted), name="R = 0", opacity=0.4 if closed and min([level, *others]) < 0 else 1)
    for other, color in zip(others, _OTHER_COLORS, strict=False):
        scene.mesh(level_set(fitted, other, extend), color, name=f"R = {other:.3g}", opacity=0.35)
    shape, base, frames = level_set(fitted, level, extend), level_set(fitted, 0.0, extend), []
    offsets = scene.coordinates(base.vertices + np.array([-top, top])[:, None, None] * _rise(fitted, extend))
    for guessed in (False, True) if base.fields["extrapolated"].any() else (False,):
        color, name = (EXTRAPOLATED_COLOR, "extrapolated") if guessed else (LEVEL_COLOR, "R = c")
        trace = scene.mesh(_part(shape, guessed), color, name=name, opacity=0.55)
        corners = _part(base, guessed).faces.T[:, None].astype(np.float32)
        frames.append(viewer.Frames(trace, offsets | dict(zip("ijk", corners, strict=True))))
    if cut is not None:
        corners = cut.points[[0, 0, -1, -1, 0], [0, -1, -1, 0, 0]]
        scene.path(corners, figures.MUTED, name="cutting plane", width=1.5)
    _mark(scene, probe.point, probe.foot)
    return scene, frames


def on_plane(fitted: ModelEntry, cut: CuttingPlane, levels: list[float], probe: Probe) -> Scene:
    data, top = described(fitted).data, highest_level(fitted)
    flat, is_upright = cut.points @ cut.axes.T, np.count_nonzero(cut.normal) == 1
    names = [data.column_names[axis] for axis in cut.axes.argmax(axis=1)] if is_upright else ["u", "v"]
    scene = Scene(flat.reshape(-1, 2), names, data.unit, margin=0)
    paint = Coloring(cut.values, "R", "signed", (-top, top)).style()
    grid = {"x": flat[0, :, 0], "y": flat[:, 0, 1], "z": cut.values.astype(np.float32)}
    scene.figure.add_heatmap(
        **grid,
        zmin=-top,
        zmax=top,
        zsmooth="best",
        colorscale=paint["colorscale"],
        colorbar=paint["colorbar"],
        hoverongaps=False,
        hovertemplate="R %{z:.4g}<extra></extra>",
    )
    for value, color in zip([0.0, *levels], [figures.INK, LEVEL_COLOR, *_OTHER_COLORS], strict=False):
        scene.segments(*_contour(flat, cut.values - value), color, width=2)
    if abs((probe.point - cut.points[0, 0]) @ cut.normal) <= 0.02 * reach(fitted):
        _mark(scene, cut.axes @ probe.point, cut.axes @ probe.foot)
    return scene


def in_latent_space(fitted: ModelEntry, level: float, top: float, probe: Probe) -> tuple[Scene, list[viewer.Frames]]:
    """Here the data lies flat at R = 0, and a level set is a plane."""
    seen, border = described(fitted), outline(fitted)
    z = border.fields["z"]
    lifted = np.stack([np.c_[z, np.full(len(z), height)] for height in (-top, top)])
    place = np.r_[probe.z, probe.value]
    scene = Scene(np.vstack([*lifted, place]), ("z1", "z2", "R"), true_aspect=False)
    some = figures.sample_rows(len(seen.rows), 3_000)
    latent = np.c_[seen.z[some], _equation(fitted, seen.data.points[some])]
    scene.points(latent, figures.SURFACE, rows=seen.rows[some], size=1.5, total=seen.total)
    ends = np.where(np.arange(3)[:, None] < 2, lifted[:, border.faces[:, [0, 1, 1]]], np.nan).reshape(2, -1, 3)
    trace = scene.path(ends[0] + [0, 0, level + top], LEVEL_COLOR, width=2)
    _mark(scene, place, np.r_[probe.z, 0])
    return scene, [viewer.Frames(trace, scene.coordinates(ends), panel=1)]


def _equation(fitted: ModelEntry, points: np.ndarray) -> np.ndarray:
    return sign(fitted) * fitted.model.equation(points)[:, 0]


def _part(shape: Shape, extrapolated: bool) -> Shape:
    return replace(shape, faces=shape.faces[shape.fields["extrapolated"][shape.faces].any(axis=1) == extrapolated])


def _mark(scene: Scene, point: np.ndarray, foot: np.ndarray) -> None:
    scene.path(np.stack([point, foot]), _PROBE_COLOR, width=2)
    scene.markers(foot, color=figures.INK, size=4)
    scene.markers(point, ["probe"], _PROBE_COLOR, size=6)


def _contour(places: np.ndarray, values: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """Vertices and segments where the values on a grid pass through zero."""
    index = np.arange(values.size).reshape(values.shape)
    a, b, c, d = (corner.ravel() for corner in (index[:-1, :-1], index[:-1, 1:], index[1:, 1:], index[1:, :-1]))
    faces = np.r_[np.c_[a, b, c], np.c_[a, c, d]]
    faces, known = faces[np.isfinite(values.ravel()[faces]).all(axis=1)], np.nan_to_num(values).ravel()
    ends, shares, segments = contour(faces, known, every=2 * np.abs(known).max() or 1.0)
    start, end = places.reshape(-1, 2)[ends.T]
    return start + shares[:, None] * (end - start), segments
