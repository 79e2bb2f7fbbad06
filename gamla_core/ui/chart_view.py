"""The data beside its chart, in shared colours (GAMLA Fig. 4 and 5)."""

from dataclasses import dataclass

import numpy as np

from gamla_core import figures
from gamla_core.dataset import Dataset
from gamla_core.figures import Coloring, Scene
from gamla_core.figures.coloring import LINE
from gamla_core.figures.strips import thumbnail_address
from gamla_core.shape import Shape
from gamla_core.ui import tab, viewer
from gamla_core.ui.current import remember
from gamla_core.ui.described import (
    NO_ROW,
    Described,
    describe,
    described,
    draw_creases,
    has_space,
    is_surface,
    outline,
    sign,
    space_scene,
    surface,
)
from gamla_core.workspace.store import ModelEntry

_FLAGS = {"rim": "rim", "sharp": "rounded edge", "stray": "stray"}
_MEASURES = ("stretch", "curvature", "gaussian", "crease_distance", "noise", "score")
_THUMBNAILS_ACROSS = 16


@dataclass(frozen=True)
class Look:
    """axes: the two or three columns of the results that the chart shows."""

    color: str
    axes: tuple[str, ...]
    grid: int = 24
    solid: bool = False
    thumbnails: bool = True


def color_choices(fitted: ModelEntry) -> list[str]:
    """The model's results, then the data's own columns."""
    seen = described(fitted)
    first = ["chart"] if fitted.model.n_charts_ > 1 else []
    first += ["piece"] if "piece" in seen.table else []
    flags = [name for name in _FLAGS if seen.flag(name).any()]
    results = [*first, *seen.z_names, "distance", *(name for name in _MEASURES if name in seen.table), *flags]
    own = [f"data: {name}" for name in figures.color_choices(seen.data)]
    return own[:1] + results + own[1:] if seen.data.label_column else results + own


def axis_choices(fitted: ModelEntry) -> list[str]:
    return [*described(fitted).z_names, "distance"]


def usual_look(fitted: ModelEntry) -> Look:
    seen = described(fitted)
    is_a_solid = fitted.model.manifold_.kind == "atlas" and seen.dim == 3 and not seen.data.image_shape
    axes = tuple(axis_choices(fitted)[: 3 if is_a_solid else 2])
    return Look(color_choices(fitted)[0], axes, solid=bool(seen.rows[0] == NO_ROW))


def view_key(fitted: ModelEntry, look: Look) -> str:
    """A loop belongs to the axes that it was drawn on."""
    return tab.key("-".join(("chart", *look.axes)), fitted)


def show(fitted: ModelEntry, look: Look, height: int = 520, select: bool = True) -> Dataset | None:
    """Draw the view. If there is a loop on the chart, return all the rows inside it, drawn or not."""
    key = view_key(fitted, look) if select else "chart"
    loop = np.array(viewer.state(key).loop) if len(viewer.state(key).loop) > 2 else None
    panels = [_chart(fitted, look, loop)]
    if has_space(fitted):
        panels.insert(0, _space(fitted, look, loop))
    titles = [space_title(fitted), "Atlas" if fitted.model.n_charts_ > 1 else "Chart"][-len(panels) :]
    camera = None if len(panels) == 2 else f"{fitted.id}/chart"
    viewer.show(*panels, key=key, height=height, titles=titles, select=select, camera=camera, link=False)
    return None if loop is None else _selected(fitted, look.axes, loop)


def space_title(fitted: ModelEntry) -> str:
    columns = fitted.model.n_features_in_
    return f"Data, in 3 principal components of {columns:,}" if columns > 3 else "Data"


def chart_scene(seen: Described, axes: tuple[str, ...], reach: float = 0.0) -> tuple[Scene, np.ndarray]:
    """An empty scene with these results as its axes, and the rows' places in it. A distance axis holds ±`reach`."""
    places = seen.table[list(axes)].to_numpy()
    true_aspect = "distance" not in axes and seen.is_to_scale
    extent = places[~seen.flag("stray")]
    if "distance" in axes:
        extent = np.r_[extent, np.where(np.array(axes) == "distance", [[-reach], [reach]], extent[:2])]
    return Scene(extent, axes, seen.unit, true_aspect=true_aspect), places


def coloring(seen: Described, name: str) -> Coloring:
    if name.startswith("data: "):
        return figures.color_by(seen.data, name.removeprefix("data: "))
    values = seen.table[name].to_numpy()
    if name in _FLAGS:
        return Coloring(np.where(values, _FLAGS[name], "other"), categories=("other", _FLAGS[name]))
    if name in ("chart", "piece"):
        return Coloring(values, name, "category")
    if name == "stretch":
        return Coloring(100 * values, "stretch (%)")
    titles = {"score": name, "curvature": seen.titled(name, "1/{}"), "gaussian": seen.titled(name, "1/{}²")}
    is_signed = name in ("distance", "curvature", "gaussian") and (values < 0).any()
    return Coloring(values, titles.get(name, seen.titled(name)), "signed" if is_signed else "magnitude")


@remember("Drawing the grid")
def _grid(fitted: ModelEntry, count: int) -> tuple[Shape, np.ndarray]:
    lines = fitted.model.grid_lines(count)
    return lines, fitted.model.normals(lines.vertices)


def _inside(loop: np.ndarray, places: np.ndarray) -> np.ndarray:
    from matplotlib.path import Path

    return Path(loop).contains_points(places)


@remember("Placing every row on the chart", most=2)
def _all_places(fitted: ModelEntry, axes: tuple[str, ...]) -> np.ndarray:
    seen, model = described(fitted), fitted.model
    results = dict(zip(seen.z_names, model.transform(seen.whole.points).T, strict=True))
    if "distance" in axes:
        results["distance"] = sign(fitted) * model.distance(seen.whole.points)
    return np.column_stack([results[axis] for axis in axes])


@remember("Selecting", most=2)
def _selected(fitted: ModelEntry, axes: tuple[str, ...], loop: np.ndarray) -> Dataset:
    """With their results. Strays are not on the chart."""
    data = described(fitted).whole.take(_inside(loop, _all_places(fitted, axes)))
    if not len(data):
        return data
    table = describe(fitted, data.points)
    kept = ~table["stray"].to_numpy() if "stray" in table else np.ones(len(data), bool)
    return data.take(kept).with_results(table[kept])


@remember("Drawing")
def _space(fitted: ModelEntry, look: Look, loop: np.ndarray | None) -> Scene:
    seen, scene = described(fitted), space_scene(fitted)
    points, colors, outliers = seen.space.places, coloring(seen, look.color), seen.flag("stray")
    kept, chosen = np.flatnonzero(~outliers), np.zeros(len(points), bool)
    if loop is not None:
        chosen = _inside(loop, seen.table[list(look.axes)].to_numpy()) & ~outliers
    if look.solid and is_surface(fitted):
        from scipy.spatial import cKDTree

        shape = surface(fitted)
        nearest = kept[cKDTree(seen.z[kept]).query(shape.fields["z"])[1]]
        scene.mesh(shape, figures.SURFACE if chosen.any() else colors.at(nearest), bar=False)
        if chosen.any():
            scene.points(points[chosen], figures.HIGHLIGHT, rows=seen.rows[chosen], size=2.5)
    else:
        color = figures.SURFACE if chosen.any() else colors.at(kept)
        # Discs would hide a curve that runs among them.
        scene.is_lit &= fitted.model.dim_ > 1
        scene.cloud(points[kept], color, rows=seen.rows[kept], bar=False, marked=chosen[kept])
        seen.label_sample(scene)
    if outliers.any():
        scene.points(
            points[outliers],
            figures.HIGHLIGHT if look.color == "stray" else figures.MUTED,
            rows=seen.rows[outliers],
            name="strays",
            size=1.8,
        )
    if look.grid and is_surface(fitted):
        lines, normals = _grid(fitted, look.grid)
        # Lines just above and below the surface stay clear of the points, from either side.
        lift = normals * max(scene.size * 0.002, fitted.model.report_.noise)
        for side in (1,) if fitted.model.report_.rims == 0 else (1, -1):
            scene.segments(lines.vertices + side * lift, lines.faces, figures.INK)
    elif fitted.model.manifold_.kind == "curve":
        curve = fitted.model.curve()
        scene.mesh(Shape(seen.space(curve.vertices), curve.faces), figures.HIGHLIGHT, name="fitted curve")
    draw_creases(scene, fitted)
    return scene


@remember("Drawing")
def _chart(fitted: ModelEntry, look: Look, loop: np.ndarray | None) -> Scene:
    seen = described(fitted)
    (scene, places), kept = chart_scene(seen, look.axes), ~seen.flag("stray")
    scene.cloud(places[kept], coloring(seen, look.color).at(kept), rows=seen.rows[kept])
    if is_surface(fitted) and look.axes == ("z1", "z2"):
        if look.grid:
            lines = _grid(fitted, look.grid)[0]
            scene.segments(lines.fields["z"], lines.faces, LINE, width=0.7)
        border = outline(fitted)
        scene.segments(border.fields["z"], border.faces, figures.MUTED, width=1.2)
    if not has_space(fitted):
        seen.label_sample(scene)
    if seen.data.image_shape and look.thumbnails and len(look.axes) == 2:
        _add_thumbnails(scene, seen, places)
    if loop is not None:
        scene.path(np.r_[loop, loop[:1]], figures.HIGHLIGHT, width=2.5)
    return scene


def _add_thumbnails(scene: Scene, seen: Described, places: np.ndarray) -> None:
    """The picture nearest the middle of each cell of a grid."""
    side = np.ptp(places, axis=0) / [_THUMBNAILS_ACROSS, _THUMBNAILS_ACROSS / 2]
    cells = (places - places.min(axis=0)) / np.where(side > 0, side, 1)
    order = np.argsort(np.abs(cells % 1 - 0.5).max(axis=1))
    chosen = order[np.unique(cells[order].astype(int), axis=0, return_index=True)[1]]
    size = {"sizex": 0.6 * side[0], "sizey": 0.6 * side[1], "xanchor": "center", "yanchor": "middle"}
    scene.figure.layout.images = [
        {"source": thumbnail_address(picture), "x": x, "y": y, "xref": "x", "yref": "y", **size}
        for picture, (x, y) in zip(
            figures.pictures_of(seen.data, seen.data.points[chosen]), places[chosen], strict=True
        )
    ]
