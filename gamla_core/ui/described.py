"""The rows that pages draw of a model's data set, and what the model says about them.

All that has a sign or a side is given here for the outside that the tab has chosen.
"""

from dataclasses import dataclass, replace
from functools import cached_property

import numpy as np
import pandas as pd

from gamla_core import figures
from gamla_core.dataset import Dataset
from gamla_core.deliverables import tables
from gamla_core.fit.preparation import training_rows
from gamla_core.rows import for_model
from gamla_core.shape import Shape
from gamla_core.ui.current import remember
from gamla_core.wording import titled
from gamla_core.workspace.store import ModelEntry

NO_ROW = -1

_MOST_ROWS = 20_000
_MOST_VALUES = 20_000_000
_COARSE_MESH = 5_000
_CREASE_COLOR = "#d6336c"
_TOWARDS_THE_EYE = np.array([0.46, -0.77, 0.44])


@dataclass(frozen=True, eq=False)
class Described:
    """whole: the data set, in the model's columns. data, table: the points drawn, and `Gamla.describe` of them.

    rows: their numbers in the file. They are NO_ROW where the rows would not show the shape, and other points stand
    in: those of a coarse mesh's faces, or the model's own if no row lies near it.
    is_to_scale: whether the chart's axes share one scale.
    """

    whole: Dataset
    rows: np.ndarray
    data: Dataset
    table: pd.DataFrame
    dim: int
    is_to_scale: bool

    @cached_property
    def z(self) -> np.ndarray:
        return self.table[self.z_names].to_numpy()

    @cached_property
    def space(self) -> figures.Space:
        return figures.Space(self.data)

    @property
    def z_names(self) -> list[str]:
        return [f"z{axis + 1}" for axis in range(self.dim)]

    @property
    def unit(self) -> str | None:
        return self.data.unit if self.data.kind == "coordinates" else None

    @property
    def total(self) -> int:
        """How many points those drawn are a sample of."""
        return len(self.rows) if self.rows[0] == NO_ROW else len(self.whole)

    def flag(self, name: str) -> np.ndarray:
        """One of the table's flags; all False if this kind of model has none."""
        return self.table[name].to_numpy() if name in self.table else np.zeros(len(self.rows), bool)

    def titled(self, name: str, power: str = "{}") -> str:
        return titled(name, self.unit and power.format(self.unit))

    def nearest(self, point: np.ndarray) -> int:
        """The place in `whole` of the row nearest a point."""
        return int(np.nanargmin(np.square(self.whole.points - point).sum(axis=1)))

    def label_sample(self, scene: figures.Scene) -> None:
        """For a scene in which all the points are drawn, though perhaps in several layers."""
        if self.rows[0] == NO_ROW:
            scene.note("These points stand in for the file's rows")
        elif len(self.rows) < len(self.whole):
            scene.note(f"Showing {len(self.rows):,} of {len(self.whole):,} points")


@remember("Placing the data on the chart", most=4)
def described(fitted: ModelEntry) -> Described:
    model = fitted.model
    whole = for_model(fitted.data.dataset, model.manifold_)
    chart = model.dim_, whole.kind == "coordinates" or model.report_.stretch is not None

    def standing_in(points: np.ndarray) -> Described:
        data = Dataset(points, whole.names, kind=whole.kind, unit=whole.unit, crs=whole.crs)
        return Described(whole, np.full(len(data), NO_ROW), data, describe(fitted, points), *chart)

    if whole.faces is not None and len(whole) < _COARSE_MESH:
        seen = standing_in(training_rows(whole, np.random.default_rng(0))[:_MOST_ROWS])
    else:
        valid, most = np.flatnonzero(whole.valid), min(_MOST_ROWS, max(1_000, _MOST_VALUES // whole.points.shape[1]))
        data = whole.take(valid[figures.sample_rows(len(valid), most)])
        seen = Described(whole, data.rows, data, describe(fitted, data.points), *chart)
    if seen.flag("stray").all():
        return standing_in((model.surface() if is_surface(fitted) else model.curve()).vertices)
    return seen


def describe(fitted: ModelEntry, points: np.ndarray) -> pd.DataFrame:
    table = fitted.model.describe(points)
    return tables.flipped(fitted.model, table) if fitted.flipped else table


def sign(fitted: ModelEntry) -> float:
    """What the model's own R, distances and normals are multiplied by."""
    return -1.0 if fitted.flipped else 1.0


def facing_out(fitted: ModelEntry, shape: Shape) -> Shape:
    """One of the model's shapes, with its faces and normals towards the outside."""
    if not fitted.flipped:
        return shape
    fields = {name: -values if name in ("normal", "level") else values for name, values in shape.fields.items()}
    uv, texture = None if shape.uv is None else shape.uv[:, ::-1], shape.texture and shape.texture.reversed()
    return replace(shape, faces=shape.faces[:, ::-1], fields=fields, uv=uv, texture=texture)


def facing_row(fitted: ModelEntry) -> int:
    """Among the described rows of a surface, one near the middle of a 3D view as it first appears."""
    seen = described(fitted)
    points = seen.data.points - (seen.data.points.min(axis=0) + seen.data.points.max(axis=0)) / 2
    nearness = points @ _TOWARDS_THE_EYE
    aside = np.linalg.norm(points - np.outer(nearness, _TOWARDS_THE_EYE), axis=1)
    return int(np.where(seen.flag("stray"), np.inf, aside - 0.3 * nearness).argmin())


def is_surface(fitted: ModelEntry) -> bool:
    from gamla_core.geometry.applicability import why_not

    return why_not(fitted.model.manifold_, "surface") is None


@remember("Drawing the surface", most=4)
def surface(fitted: ModelEntry) -> Shape:
    return facing_out(fitted, fitted.model.surface())


@remember("Drawing the surface", most=4)
def outline(fitted: ModelEntry) -> Shape:
    return fitted.model.outline()


@remember("Drawing the surface", most=4)
def creases(fitted: ModelEntry) -> Shape:
    return fitted.model.creases()


def draw_creases(scene: figures.Scene, fitted: ModelEntry) -> None:
    if is_surface(fitted) and len((lines := creases(fitted)).faces):
        scene.segments(lines.vertices, lines.faces, _CREASE_COLOR, name="creases", width=2.5)


@remember("Tracing the level set", most=16)
def level_set(fitted: ModelEntry, level: float, extend: float) -> Shape:
    return facing_out(fitted, fitted.model.level_set(sign(fitted) * level + 0.0, extend))


def scale_notes(fitted: ModelEntry) -> list[str]:
    return ["The columns were standardized, so lengths are in standard deviations."] * fitted.model.standardized_


def has_space(fitted: ModelEntry) -> bool:
    """Whether the rows themselves are worth a view: as they are, or a curve's or surface's by principal components."""
    model, data = fitted.model, described(fitted).data
    is_laid_out = model.manifold_.kind in ("curve", "atlas") and model.dim_ <= 2
    return (model.n_features_in_ in (2, 3) or is_laid_out) and not data.image_shape


def space_scene(fitted: ModelEntry, margin: float = 0.03) -> figures.Scene:
    """An empty scene round the described rows."""
    return described(fitted).space.scene(margin)
