"""The rows that pages draw of a model's data set, with what the model says about them."""

from dataclasses import dataclass
from functools import cached_property

import numpy as np
import pandas as pd

from gamla_core import figures
from gamla_core.dataset import Dataset
from gamla_core.errors import InputError
from gamla_core.shape import Shape
from gamla_core.ui.current import remember
from gamla_core.wording import titled
from gamla_core.workspace.store import ModelEntry

_MOST_ROWS = 20_000
_MOST_VALUES = 20_000_000
_COARSE_MESH = 5_000
_TOWARDS_THE_EYE = np.array([0.46, -0.77, 0.44])


@dataclass(frozen=True, eq=False)
class Described:
    """data, table: the rows drawn, and `Gamla.describe` of them. rows: their numbers in `whole`.

    whole: the data set; for a coarse mesh, points spread over its faces.
    """

    whole: Dataset
    rows: np.ndarray
    data: Dataset
    table: pd.DataFrame
    dim: int

    @cached_property
    def z(self) -> np.ndarray:
        return self.table[self.z_names].to_numpy()

    @property
    def z_names(self) -> list[str]:
        return [f"z{axis + 1}" for axis in range(self.dim)]

    @property
    def unit(self) -> str | None:
        return self.data.unit if self.data.kind == "coordinates" else None

    def flag(self, name: str) -> np.ndarray:
        """One of the table's flags; all False if this kind of model has none."""
        return self.table[name].to_numpy() if name in self.table else np.zeros(len(self.rows), bool)

    def titled(self, name: str, power: str = "{}") -> str:
        return titled(name, self.unit and power.format(self.unit))

    def label_sample(self, scene: figures.Scene) -> None:
        """For a scene in which all the rows are drawn, though perhaps in several layers."""
        if len(self.rows) < len(self.whole):
            scene.note(f"Showing {len(self.rows):,} of {len(self.whole):,} points")


@remember("Placing the data on the chart", most=4)
def described(fitted: ModelEntry) -> Described:
    whole, model = fitted.data.dataset.aligned_to(fitted.model.manifold_.names), fitted.model
    if whole.faces is not None and len(whole) < _COARSE_MESH:
        from gamla_core.fit.preparation import training_rows

        whole = Dataset(training_rows(whole, np.random.default_rng(0))[:_MOST_ROWS], whole.names, unit=whole.unit)
    rows = np.flatnonzero(whole.valid)
    rows = rows[figures.sample_rows(len(rows), min(_MOST_ROWS, max(1_000, _MOST_VALUES // whole.points.shape[1])))]
    data = whole.take(rows)
    seen = Described(whole, rows, data, model.describe(data.points), model.dim_)
    if seen.flag("stray").all():
        raise InputError("No row of this data set lies near the model. Open the data that it was fitted to.")
    return seen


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
    return fitted.model.surface()


@remember("Drawing the surface", most=4)
def outline(fitted: ModelEntry) -> Shape:
    return fitted.model.outline()


@remember("Tracing the level set", most=12)
def level_set(fitted: ModelEntry, level: float, extend: float) -> Shape:
    return fitted.model.level_set(level, extend)


def space_scene(fitted: ModelEntry, margin: float = 0.03) -> figures.Scene:
    """An empty scene round the data, which must have two or three columns."""
    data = described(fitted).data
    return figures.Scene(
        data.points, data.column_names, data.unit, margin=margin, true_aspect=data.kind == "coordinates"
    )
