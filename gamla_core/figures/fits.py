"""Rows on their model: in the chart, and in their own space if that can be drawn."""

from typing import TYPE_CHECKING

import numpy as np
import plotly.graph_objects as go
from numpy.typing import ArrayLike

from gamla_core.dataset import Dataset, find_name
from gamla_core.errors import InputError
from gamla_core.figures.coloring import INK, Coloring, sample_rows
from gamla_core.figures.columns import color_by
from gamla_core.figures.scene import Scene
from gamla_core.wording import titled

if TYPE_CHECKING:
    from gamla_core.fitted import FittedModel

EYE = {"x": 1.25, "y": -2.1, "z": 1.05}
_MOST_ROWS, _MOST_VALUES = 20_000, 20_000_000


class RowsOnModel:
    """A sample of `data`, which has the model's columns, with its results.

    color: the name of a column or of a result of `describe`, or a value a row. By default a table's label, or z1.
    """

    def __init__(self, model: "FittedModel", data: Dataset, color: str | ArrayLike | None = None) -> None:
        valid = np.flatnonzero(data.valid)
        if not len(valid):
            raise InputError("No row has all its values, so there is nothing to draw.")
        chosen = valid[sample_rows(len(valid), min(_MOST_ROWS, _MOST_VALUES // data.points.shape[1]))]
        self._model, self._total, self._rows = model, len(valid), data.take(chosen)
        self.results = model.describe(self._rows.points)
        self._to_scale = data.kind == "coordinates"
        self._unit = data.unit if self._to_scale else None
        if color is None and data.label_column and not (self._to_scale and model.manifold_.is_shape):
            color = data.label_column
        if color is None or isinstance(color, str):
            self._color = self._named_color(color)
        elif np.shape(color) == (len(data),):
            self._color = Coloring(np.asarray(color)[chosen], str(getattr(color, "name", None) or ""))
        else:
            raise InputError(f"The colours must be a name, or one value for each of the {len(data):,} rows.")

    def chart(self, most_axes: int = 2) -> Scene:
        """The first coordinates; for a curve, the length along it and the distance from it."""
        dim = self._model.dim_
        axes = [f"z{axis + 1}" for axis in range(min(dim, most_axes))] if dim > 1 else ["z1", "distance"]
        places = self.results[axes].to_numpy()
        scene = Scene(places, axes, self._unit, true_aspect=self._to_scale and dim > 1)
        scene.points(places, self._color, rows=self._rows.rows, total=self._total)
        return scene

    def space(self) -> Scene | None:
        """The rows as given, with the fitted curve; None beyond three columns."""
        rows = self._rows
        if rows.points.shape[1] not in (2, 3):
            return None
        scene = Scene(rows.points, rows.column_names, self._unit, true_aspect=self._to_scale)
        scene.points(rows.points, self._color, rows=rows.rows, bar=False)
        if self._model.manifold_.kind == "curve":
            scene.mesh(self._model.curve(), INK)
        return scene

    def _named_color(self, name: str | None) -> Coloring:
        if name is None:
            return Coloring(self.results["z1"].to_numpy(), titled("z1", self._unit))
        own = [*self._rows.column_names, *self._rows.attributes]
        name = find_name(name, list(dict.fromkeys([*self._rows.attributes, *self.results.columns, *own])))
        if name in own:
            return color_by(self._rows, name)
        values = self.results[name].to_numpy()
        is_signed = name in ("distance", "mean", "gaussian", "k1", "k2") and (values < 0).any()
        return Coloring(values, name, "signed" if is_signed else "category" if name in ("chart", "piece") else "auto")


def plot_fit(model: "FittedModel", data: Dataset, color: str | ArrayLike | None = None) -> go.Figure:
    """The chart, with the rows in their own space on its left if they have two or three columns."""
    rows = RowsOnModel(model, data, color)
    space = rows.space()
    figure = rows.chart(most_axes=2 if space else 3).figure
    if space is not None:
        left, layout = {"domain": [0, 0.45]}, space.figure.layout
        figure.update_layout(xaxis_domain=[0.55, 1])
        if data.points.shape[1] == 3:
            figure.update_layout(scene=layout.scene.update(domain={"x": left["domain"]}, dragmode="turntable"))
        else:
            scale = {"scaleanchor": "x2"} if layout.yaxis.scaleanchor else {}
            figure.update_layout(
                xaxis2=layout.xaxis.to_plotly_json() | left | {"anchor": "y2"},
                yaxis2=layout.yaxis.to_plotly_json() | scale | {"anchor": "x2"},
            )
            space.figure.update_traces(xaxis="x2", yaxis="y2")
        figure.add_traces(space.figure.data)
    return figure.update_layout(height=460, showlegend=False, scene_camera_eye=EYE)
