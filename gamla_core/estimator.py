"""`Gamla`: the library's front door. Arrays come and go here in the user's frame and units."""

import os
from collections.abc import Callable
from typing import Any, Literal, Self

import numpy as np
import pandas as pd
from numpy.typing import ArrayLike
from sklearn.base import BaseEstimator, TransformerMixin
from sklearn.utils.validation import check_is_fitted
from torch import Tensor

from gamla_core.dataset import Dataset
from gamla_core.devices import choose_device, explaining_memory
from gamla_core.errors import InputError
from gamla_core.fit.pipeline import fit_manifold
from gamla_core.geometry import describing, differential, paths, projection, views
from gamla_core.geometry.applicability import require
from gamla_core.geometry.differential import Curvature
from gamla_core.geometry.quads import Layout, quad_mesh
from gamla_core.io.model_file import read_model, write_model
from gamla_core.manifold import Manifold
from gamla_core.progress import OnStep, ignore_step
from gamla_core.report import Report
from gamla_core.shape import Shape

Rows = ArrayLike | pd.DataFrame | Dataset


class Gamla(TransformerMixin, BaseEstimator):
    """A chart G and an equation R(x) = 0 for points near a manifold.

    dim: the manifold's dimension; None estimates it.
    recipe: "auto", or "paper" for the paper's own autoencoder, with `layers`.
    charts: "auto" for as many as keep the stretch low, or 1 to unfold each piece whole.
    seam: degrees round a tube at which it is cut open.
    stiffness: a length below which a surface does not bend to follow the data; None takes it from the data.
    standardize: divide each column by its standard deviation; for measurements, never for coordinates.
    false_alarm_rate: the share of normal rows that `predict` flags.
    device: "auto", "cpu" or "cuda".

    Rows with NaN are left out of a fit, and give NaN results in their own places.
    """

    manifold_: Manifold

    def __init__(
        self,
        dim: int | None = None,
        *,
        recipe: Literal["auto", "paper"] = "auto",
        layers: tuple[int, ...] | None = None,
        charts: Literal["auto", 1] = "auto",
        seam: float = 0.0,
        stiffness: float | None = None,
        standardize: bool = False,
        false_alarm_rate: float = 0.01,
        device: str = "auto",
        random_state: int = 0,
    ) -> None:
        self.dim = dim
        self.recipe = recipe
        self.layers = layers
        self.charts = charts
        self.seam = seam
        self.stiffness = stiffness
        self.standardize = standardize
        self.false_alarm_rate = false_alarm_rate
        self.device = device
        self.random_state = random_state

    def fit(self, X: Rows, y: object = None, *, on_step: OnStep = ignore_step) -> Self:
        """Run both rounds. A mesh's faces are sampled by area."""
        self.manifold_ = fit_manifold(_as_dataset(X), on_step, **self.get_params())
        return self

    @property
    def dim_(self) -> int:
        return self.manifold_.dim

    @property
    def n_features_in_(self) -> int:
        return self.manifold_.ambient_dim

    @property
    def n_charts_(self) -> int:
        return self.report_.charts

    @property
    def report_(self) -> Report:
        assert self.manifold_.report is not None
        return self.manifold_.report

    def transform(self, X: Rows) -> np.ndarray:
        """G(x), (N, m): chart coordinates, at true scale for curves and surfaces."""
        return self._each(X, projection.encode) * self.manifold_.frame.scale

    def inverse_transform(self, Z: ArrayLike, offset: ArrayLike | None = None) -> np.ndarray:
        """(N, n): back onto the manifold, or to R = `offset` beside it."""
        manifold = self._fitted()
        rows = _as_rows(Z, manifold.dim, "chart coordinates") / manifold.frame.scale
        if offset is None:
            return manifold.frame.leave(_on_finite(manifold, rows, projection.decode))
        offsets = np.broadcast_to(np.reshape(offset, (-1, 1)), (len(rows), 1)) / manifold.frame.scale
        return manifold.frame.leave(_on_finite(manifold, np.c_[rows, offsets], projection.decode_beside))

    def equation(self, X: Rows) -> np.ndarray:
        """R(x), (N, n - m); for a surface, the signed distance near the data."""
        return self._each(X, lambda manifold, points: manifold.equation(points)) * self.manifold_.frame.scale

    def distance(self, X: Rows) -> np.ndarray:
        """(N,) to the manifold, signed where it has two sides."""
        found = self._each(
            X, lambda model, points: projection.distance(model, points, projection.project(model, points))
        )
        return found * self.manifold_.frame.scale

    def project(self, X: Rows) -> np.ndarray:
        """(N, n): the nearest point of the fitted manifold, which ends just past the data."""
        return self._fitted().frame.leave(self._each(X, projection.project))

    def normals(self, X: Rows) -> np.ndarray:
        """(N, n) unit normals at the foot points; they point the way that R grows."""
        require(self._fitted(), "normals")
        return self._each(
            X, lambda model, points: differential.normals(model.equation, projection.project(model, points))
        )

    def curvature(self, X: Rows) -> Curvature:
        """At the foot points, in 1/length. The mean curvature of a sphere is positive."""
        require(self._fitted(), "curvature")
        found = self._each(X, differential.packed_curvatures)
        return Curvature(*found[:, :2].T / self.manifold_.frame.scale, found[:, 2:].reshape(-1, 2, 3))

    def describe(self, X: Rows) -> pd.DataFrame:
        """One row of results for each row: coordinates, distance, flags, and a surface's normal and curvatures."""
        rows = self._entered(X)
        finite = np.isfinite(rows).all(axis=1)
        with explaining_memory():
            table = pd.DataFrame(
                describing.describe(self.manifold_, self.manifold_.tensor(rows[finite])), np.flatnonzero(finite)
            )
        blanks = {"b": False, "i": -1, "f": np.nan}
        places = pd.RangeIndex(len(rows))
        return pd.DataFrame(
            {name: column.reindex(places, fill_value=blanks[column.dtype.kind]) for name, column in table.items()}
        )

    def supports(self, Z: ArrayLike) -> np.ndarray:
        """(N,) whether chart coordinates lie on the data, rather than in a hole or past the rim."""
        manifold = self._fitted()
        rows = _as_rows(Z, manifold.dim, "chart coordinates") / manifold.frame.scale
        supported = np.isfinite(rows).all(axis=1)
        supported[supported] = describing.supports(require(manifold, "surface"), rows[supported])
        return supported

    def interpolate(self, a: ArrayLike, b: ArrayLike, steps: int = 9) -> np.ndarray:
        """(steps, n): evenly spaced points along the manifold from the foot of `a` to that of `b`."""
        ends = self._entered(np.vstack([a, b]))
        if steps < 2 or len(ends) != 2 or not np.isfinite(ends).all():
            raise InputError("A path needs two complete points and at least 2 steps.")
        return self.manifold_.frame.leave(
            paths.interpolate(self.manifold_, self.manifold_.tensor(ends), steps).cpu().numpy()
        )

    def surface(self) -> Shape:
        """A coarse triangle mesh of the fitted surface, with fields "normal", "chart", "z" and "stretch"."""
        return views.surface(self._fitted())

    def outline(self) -> Shape:
        """Segments round each chart and hole, with fields "z" and "chart"."""
        return views.outline(self._fitted())

    def grid_lines(self, count: int = 24, rotation: float = 0.0) -> Shape:
        """The charts' grid lines, turned by `rotation` degrees and mapped back, with fields "z" and "chart"."""
        return views.grid_lines(self._fitted(), count, rotation)

    def quad_mesh(
        self,
        faces: int = 10_000,
        layout: Layout = "auto",
        fill_holes: bool = False,
        *,
        edge_length: float | None = None,
        rotation: float = 0.0,
    ) -> Shape:
        """About `faces` square quads, or as many as `edge_length` gives.

        layout: "chart" maps each chart's own grid back, turned by `rotation` degrees; "seamless" joins up across
        charts; "auto" takes the first wherever no chart meets another.
        """
        return quad_mesh(self._fitted(), faces, layout, fill_holes, edge_length, rotation)

    def save(self, path: str | os.PathLike[str]) -> None:
        """Write one .gamla file, whole or not at all."""
        write_model(path, self._fitted(), self.get_params())

    def _fitted(self) -> Manifold:
        check_is_fitted(self)
        return self.manifold_

    def _entered(self, X: Rows) -> np.ndarray:
        manifold = self._fitted()
        if isinstance(X, Dataset | pd.DataFrame):
            data = _as_dataset(X)
            X = (data.aligned_to(manifold.names) if manifold.names and data.names else data).points
        return manifold.frame.enter(_as_rows(X, manifold.ambient_dim, "points"))

    def _each(self, X: Rows, work: Callable[[Manifold, Tensor], Tensor]) -> np.ndarray:
        return _on_finite(self._fitted(), self._entered(X), work)


def load(path: str | os.PathLike[str], device: str = "auto") -> Gamla:
    """Open a model that `Gamla.save` wrote, on any device."""
    manifold, settings = read_model(path, choose_device(device))
    model = Gamla(**settings | {"device": device})
    model.manifold_ = manifold
    return model


def _as_dataset(X: Rows) -> Dataset:
    if isinstance(X, Dataset):
        return X
    names = tuple(X.columns) if isinstance(X, pd.DataFrame) and all(isinstance(n, str) for n in X.columns) else ()
    return Dataset(_as_rows(X, None, "points"), names)


def _as_rows(values: Any, width: int | None, what: str) -> np.ndarray:
    try:
        rows = np.atleast_2d(np.asarray(values, dtype=np.float64))
    except (TypeError, ValueError) as error:
        raise InputError(f"The {what} must be a table of numbers ({error}).") from error
    if rows.ndim != 2 or rows.shape[1] != (width or rows.shape[1]):
        raise InputError(f"The {what} must have shape (N, {width or 'n'}), but have {np.shape(values)}.")
    return rows


def _on_finite(manifold: Manifold, rows: np.ndarray, work: Callable[[Manifold, Tensor], Tensor]) -> np.ndarray:
    finite = np.isfinite(rows).all(axis=1)
    with explaining_memory():
        found = work(manifold, manifold.tensor(rows if finite.all() else rows[finite])).cpu().numpy()
    if finite.all():
        return found
    results = np.full((len(rows), *found.shape[1:]), np.nan)
    results[finite] = found
    return results
