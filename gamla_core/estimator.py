"""`Gamla`: the library's front door, and a scikit-learn estimator. `FittedModel` has its questions."""

import os
import warnings
from collections.abc import Sequence
from dataclasses import replace
from typing import TYPE_CHECKING, Literal, Self

import numpy as np
import pandas as pd
from numpy.typing import ArrayLike
from sklearn.base import BaseEstimator, OutlierMixin, TransformerMixin
from sklearn.utils import Tags
from sklearn.utils._set_output import _get_output_config
from sklearn.utils.validation import check_is_fitted

from gamla_core.errors import BadFitWarning
from gamla_core.fit.pipeline import fit_manifold
from gamla_core.fit.settings import Settings, guide_points
from gamla_core.fitted import FittedModel
from gamla_core.model.file import write_model
from gamla_core.model.manifold import Manifold
from gamla_core.numerics.threads import one_blas_thread
from gamla_core.progress import OnStep, ignore_step, shows_progress
from gamla_core.rows import Rows, as_dataset, index_of, with_columns

if TYPE_CHECKING:
    from plotly.graph_objects import Figure


class Gamla(OutlierMixin, TransformerMixin, BaseEstimator, FittedModel):
    """A chart G and an equation R(x) = 0 for points near a manifold.

    dim: the manifold's dimension; None estimates it.
    recipe: "auto", or "paper" for the paper's own autoencoder, with `layers`.
    charts: "auto" for as many as keep the stretch low, or 1 to unfold each piece whole.
    seam: degrees round a tube at which it is cut open.
    smoothness: a length in the data's unit; a surface's ripples up to this long are smoothed away. 0 follows the
        points closely, and None goes by their noise.
    keep_pieces: "largest", or numbers from `pieces()`, to fit only those pieces of a surface.
    guide: points in order, in the data's columns: a rough polyline that a curve is to follow from its first point.
        One that ends on its first point gives a closed curve.
    standardize: divide each column by its standard deviation; for measurements, never for coordinates.
        None does so for a `Dataset` of measurements, as the command does, and leaves arrays and DataFrames alone.
    false_alarm_rate: the share of normal rows that `predict` flags.
    device: "cpu", "cuda", or "auto" for a CUDA card if one works.

    Rows with NaN are left out of a fit, and give NaN results in their own places.

    >>> from gamla_core import Gamla, samples
    >>> model = Gamla().fit(samples.make("sphere", 2_000))  # of radius 0.5
    >>> model.dim_, model.report_.verdict
    (2, 'good')
    >>> model.distance([[0, 0, 0.6], [0.45, 0, 0]]).round(2).tolist()
    [0.1, -0.05]
    >>> model.curvature([[0, 0.5, 0]]).mean.round(1).tolist()
    [2.0]
    """

    def __init__(
        self,
        dim: int | None = None,
        *,
        recipe: Literal["auto", "paper"] = "auto",
        layers: tuple[int, ...] | None = None,
        charts: Literal["auto", 1] = "auto",
        seam: float = 0.0,
        smoothness: float | None = None,
        keep_pieces: Literal["largest"] | Sequence[int] | None = None,
        guide: Rows | None = None,
        standardize: bool | None = None,
        false_alarm_rate: float = 0.01,
        device: str = "auto",
        random_state: int | None = 0,
    ) -> None:
        self.dim = dim
        self.recipe = recipe
        self.layers = layers
        self.charts = charts
        self.seam = seam
        self.smoothness = smoothness
        self.keep_pieces = keep_pieces
        self.guide = guide
        self.standardize = standardize
        self.false_alarm_rate = false_alarm_rate
        self.device = device
        self.random_state = random_state

    @shows_progress
    @one_blas_thread()
    def fit(
        self,
        X: Rows,
        y: object = None,
        *,
        layer: str | None = None,
        obsm: str | None = None,
        on_step: OnStep = ignore_step,
    ) -> Self:
        """Run both rounds. A mesh's faces are sampled by area.

        layer, obsm: the matrix of an AnnData to fit in place of its X. The model then takes it from every AnnData.
        """
        data = as_dataset(X, layer, obsm)
        self.manifold_ = replace(fit_manifold(data, Settings(**self.get_params()), on_step), part=data.part)
        if self.report_.verdict == "bad":
            warnings.warn(" ".join(["The fit is bad.", *self.report_.findings]), BadFitWarning, stacklevel=4)
        return self

    def transform(self, X: Rows) -> np.ndarray:
        """G(x), (N, m): chart coordinates, at true scale for curves, surfaces and atlases."""
        coordinates = super().transform(X)
        # `set_output` keeps the index of a DataFrame that goes in or comes out, but does not know AnnData's.
        if _get_output_config("transform", self)["dense"] == "pandas":
            return pd.DataFrame(coordinates, index_of(X))
        return coordinates

    def plot(self, X: Rows, color: str | ArrayLike | None = None) -> "Figure":
        """A Plotly figure of up to 20,000 rows in the chart, and also as given if they have two or three columns.

        color: a column, a gene or a result of `describe`, by name; or a value a row. By default a label, or else z1.
        """
        from gamla_core.figures.fits import plot_fit

        return plot_fit(self, with_columns(X, self._fitted(), color if isinstance(color, str) else None), color)

    def save(self, path: str | os.PathLike[str]) -> None:
        """Write one .gamla file, whole or not at all."""
        manifold = self._fitted()
        guide = None if self.guide is None else guide_points(self.guide, manifold.names, manifold.ambient_dim)
        write_model(path, manifold, self.get_params() | {"guide": guide})

    def get_feature_names_out(self, input_features: ArrayLike | None = None) -> np.ndarray:
        return np.array([f"z{axis + 1}" for axis in range(self._fitted().dim)], dtype=object)

    def __sklearn_tags__(self) -> Tags:
        tags = super().__sklearn_tags__()
        tags.input_tags.allow_nan = tags.input_tags.sparse = True
        return tags

    def _fitted(self) -> Manifold:
        check_is_fitted(self)
        return self.manifold_


def load(path: str | os.PathLike[str], device: str = "auto") -> Gamla:
    """Open a model that `Gamla.save` wrote, on any device.

    >>> from gamla_core import Gamla, load, samples
    >>> Gamla().fit(samples.make("circle", 500, noise=0)).save("circle.gamla")
    >>> round(load("circle.gamla").report_.length, 2)
    6.28
    """
    stored = FittedModel.open(path, device)
    model = Gamla(**stored.get_params())
    model.manifold_ = stored.manifold_
    return model
