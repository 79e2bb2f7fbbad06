"""What can be asked of a fitted model. Arrays come and go here in the user's frame and units."""

import os
import warnings
from collections.abc import Callable, Sequence
from dataclasses import replace
from typing import TYPE_CHECKING, Any

import numpy as np
import pandas as pd
from numpy.typing import ArrayLike
from torch import Tensor

from gamla_core import describing
from gamla_core.anomalies import attribution, scoring, summary
from gamla_core.dataset import Dataset, is_complete
from gamla_core.display import FitReport
from gamla_core.errors import InputError
from gamla_core.export.compact import CompactFormula
from gamla_core.export.formula import Written, formula, written
from gamla_core.export.standalone import numpy_module
from gamla_core.export.taylor import Taylor, taylor
from gamla_core.fit.compact import fit_compact
from gamla_core.fit.preparation import training_rows
from gamla_core.fit.settings import Settings
from gamla_core.geometry import curves, differential, paths, projection, views
from gamla_core.geometry.alignment import Alignment, align
from gamla_core.geometry.applicability import check, require
from gamla_core.geometry.differential import Curvature
from gamla_core.geometry.levels import level_set
from gamla_core.geometry.pieces import pieces
from gamla_core.geometry.quads import Layout, quad_mesh
from gamla_core.geometry.quantities import quantities
from gamla_core.geometry.sections import section
from gamla_core.model.file import read_model
from gamla_core.model.manifold import Manifold
from gamla_core.model.scan import Scan
from gamla_core.numerics import limits
from gamla_core.numerics.devices import choose_device, gpu_memory_errors
from gamla_core.numerics.threads import one_blas_thread
from gamla_core.progress import OnStep, ignore_step, shows_progress
from gamla_core.rows import Rows, as_offsets, as_rows, in_model_order, index_of
from gamla_core.shape import Shape

# The CAD code is large, and is imported when it is asked for.
if TYPE_CHECKING:
    from gamla_core.cad.brep import Brep

Work = Callable[[Manifold, Tensor], Tensor | np.ndarray]


class FittedModel:
    """The part of `Gamla` that needs no scikit-learn, which is slow to import. The command opens models as this."""

    def __init__(self, manifold: Manifold, settings: dict[str, Any]) -> None:
        self.manifold_, self._settings = manifold, settings
        self.false_alarm_rate: float = settings["false_alarm_rate"]
        self.seam: float = settings.get("seam", 0.0)

    @staticmethod
    def open(path: str | os.PathLike[str], device: str = "auto") -> "FittedModel":
        manifold, settings = read_model(path, choose_device(device))
        return FittedModel(manifold, settings | {"device": device})

    def get_params(self) -> dict[str, Any]:
        """The settings that it was fitted with."""
        return self._settings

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
    def report_(self) -> FitReport:
        return FitReport(**vars(self.manifold_.report), dim=self.dim_, unit=self.unit_)

    @property
    def feature_names_in_(self) -> np.ndarray:
        if not self.manifold_.names:
            raise AttributeError("The model was fitted on columns without names.")
        return np.array(self.manifold_.names, dtype=object)

    @property
    def standardized_(self) -> bool:
        return bool((self.manifold_.frame.spread != 1).any())

    @property
    def unit_(self) -> str | None:
        return self.manifold_.unit

    @property
    def area_(self) -> float:
        """A surface's area, in the square of the data's unit."""
        return quantities(self._fitted()).area

    @property
    def volume_(self) -> float | None:
        """What a closed surface encloses, in the cube of the data's unit; None if it is open."""
        return quantities(self._fitted()).volume

    @property
    def chart_ranges_(self) -> np.ndarray:
        """(m, 2): the lowest and highest value of each coordinate over the data."""
        return scoring.baseline_of(self.manifold_).ranges * self.manifold_.frame.scale

    @property
    def offset_(self) -> float:
        """The `score_samples` below which a row is an anomaly. It follows `false_alarm_rate` with no new fit."""
        return -scoring.threshold(scoring.baseline_of(self._fitted()), self._rate)

    def transform(self, X: Rows) -> np.ndarray:
        """G(x), (N, m): chart coordinates, at true scale for curves, surfaces and atlases."""
        return self._each(X, projection.encode) * self.manifold_.frame.scale

    def inverse_transform(self, Z: ArrayLike, offset: ArrayLike | None = None) -> np.ndarray:
        """(N, n): back onto the manifold, or to R = `offset` beside it."""
        manifold = self._fitted()
        rows = as_rows(Z, manifold.dim, "chart coordinates") / manifold.frame.scale
        if offset is None:
            return manifold.frame.leave(_on_finite(manifold, rows, projection.decode))
        offsets = as_offsets(offset, len(rows), manifold.ambient_dim - manifold.dim) / manifold.frame.scale
        return manifold.frame.leave(_on_finite(manifold, np.c_[rows, offsets], projection.decode_beside))

    def equation(self, X: Rows) -> np.ndarray:
        """R(x), (N, n - m); near the data its length is the distance, and in codimension one it is signed."""
        return self._each(X, lambda manifold, points: manifold.equation(points)) * self.manifold_.frame.scale

    def distance(self, X: Rows) -> np.ndarray:
        """(N,) to the manifold, signed where it has two sides."""
        distances = self._each(
            X, lambda model, rows: projection.distance(model, rows, *projection.nearest(model, rows))
        )
        return distances * self.manifold_.frame.scale

    def project(self, X: Rows) -> np.ndarray:
        """(N, n): the nearest point of the fitted manifold, which ends just past the data."""
        return self._fitted().frame.leave(self._each(X, projection.project))

    def normals(self, X: Rows) -> np.ndarray:
        """(N, n) unit normals at the foot points; they point the way that R grows, or out of a space curve's bend."""
        if self._fitted().kind == "curve":
            return self._each(X, curves.packed_bending)[:, 1 + self.n_features_in_ :]
        check(self.manifold_, "normals")
        return self._each(X, differential.unit_normals)

    def tangents(self, X: Rows) -> np.ndarray:
        """(N, m, n): orthonormal directions along the manifold at the foot points. The first is that of z1."""
        return self._each(X, differential.unit_tangents)

    def curvature(self, X: Rows) -> Curvature:
        """At the foot points, in 1/length. The mean curvature of a sphere is positive. A curve has `k1` only."""
        if self._fitted().kind == "curve":
            packed = self._each(X, curves.packed_bending)
            k1, tangents = packed[:, 0] / self.manifold_.frame.scale, packed[:, None, 1 : 1 + self.n_features_in_]
            return Curvature(k1, np.full_like(k1, np.nan), tangents, np.full_like(k1, np.nan))
        check(self.manifold_, "curvature")
        if self.manifold_.kind != "surface":
            gaussian = self._each(
                X, lambda model, rows: differential.gaussian_curvatures(model, model.chart.encode(rows))
            )
            k1, k2 = np.full((2, len(gaussian)), np.nan)
            directions = np.broadcast_to(np.nan, (len(gaussian), 2, self.n_features_in_))
            return Curvature(k1, k2, directions, gaussian / self.manifold_.frame.scale**2)
        packed = self._each(X, differential.packed_curvatures)
        k1, k2 = packed[:, :2].T / self.manifold_.frame.scale
        return Curvature(k1, k2, packed[:, 2:].reshape(-1, 2, 3), k1 * k2)

    def describe(self, X: Rows) -> pd.DataFrame:
        """One row of results for each row: coordinates, distance, flags, normal, curvatures, score and cause."""
        rows = self._entered(X)
        finite = is_complete(rows)
        with gpu_memory_errors():
            columns = describing.describe(self.manifold_, self.manifold_.tensor(rows[finite]), self._rate)
        table = summary.in_their_places(columns, finite)
        return table if (index := index_of(X)) is None else table.set_axis(index)

    def score_samples(self, X: Rows) -> np.ndarray:
        """(N,), higher for more normal rows: minus the `score` of `describe`."""
        return -self._each(X, lambda model, rows: scoring.scores(model, rows, projection.project(model, rows))[0])

    def decision_function(self, X: Rows) -> np.ndarray:
        """(N,), negative for anomalies."""
        return self.score_samples(X) - self.offset_

    def predict(self, X: Rows) -> np.ndarray:
        """(N,): -1 for anomalies at the false-alarm rate, and +1 for normal rows."""
        margins = self.decision_function(X)
        signs = np.where(margins < 0, -1, 1)
        return np.where(np.isnan(margins), np.nan, signs) if np.isnan(margins).any() else signs

    def categorize(self, X: Rows, n_types: int = 2) -> np.ndarray:
        """(N,) from 1 to `n_types`, by the direction of deviation. The anomalies among the rows define the types."""
        return self._each(
            X, lambda model, rows: attribution.types(attribution.deviations(model, rows), -self.offset_, n_types)
        )

    def explain(self, X: Rows, n_types: int = 2) -> summary.Anomalies:
        """Each row's score, type, causes and expected values, by its ID."""
        return summary.explain(summary.score(self._fitted(), X), self._rate, n_types)

    def supports(self, Z: ArrayLike) -> np.ndarray:
        """(N,) whether chart coordinates lie on the data, rather than in a hole or past the boundary."""
        manifold = self._fitted()
        rows = as_rows(Z, manifold.dim, "chart coordinates") / manifold.frame.scale
        supported = is_complete(rows)
        supported[supported] = scoring.supports(manifold, rows[supported])
        return supported

    def interpolate(self, a: ArrayLike, b: ArrayLike, steps: int = 9) -> np.ndarray:
        """(steps, n): evenly spaced points along the manifold from the foot of `a` to that of `b`."""
        limits.PATH_STEPS.check(steps=steps)
        ends = np.vstack([self._entered(a), self._entered(b)])
        limits.check_values(steps, self.n_features_in_)
        if len(ends) != 2 or not is_complete(ends).all():
            raise InputError("A path needs two complete points.")
        return self.manifold_.frame.leave(
            paths.interpolate(self.manifold_, self.manifold_.tensor(ends), steps).cpu().numpy()
        )

    def curve(self) -> Shape:
        """Segments along a fitted curve, with fields "z", the arc length, and "chart", the piece."""
        return self._placed(curves.curve(self._fitted()))

    def surface(self) -> Shape:
        """A coarse triangle mesh of the fitted surface, with fields "normal", "chart", "z" and "stretch"."""
        return self._placed(views.surface(self._fitted()))

    def outline(self) -> Shape:
        """Segments round each chart and hole, with fields "z" and "chart"."""
        return self._placed(views.outline(self._fitted()))

    def pieces(self) -> pd.DataFrame:
        """A row for each connected piece of a surface, largest first: its area, share, and the box round it."""
        return pieces(self._fitted())

    def creases(self) -> Shape:
        """Segments along a surface's sharp edges, with the field "angle" in degrees; none on a smooth shape."""
        return self._placed(views.creases(self._fitted()))

    def section(self, point: ArrayLike, normal: ArrayLike) -> Shape:
        """Segments where the plane through `point` cuts the surface, in order along each line; its field is "line"."""
        return self._placed(section(self._fitted(), point, normal))

    def align(self, scan: Rows) -> np.ndarray:
        """(4, 4): the rigid matrix of `alignment`. Its notes, if the pose is open or in doubt, come as warnings."""
        alignment = self.alignment(scan)
        for note in alignment.notes:
            warnings.warn(note, stacklevel=2)
        return alignment.matrix

    @one_blas_thread()
    def alignment(self, scan: Rows) -> Alignment:
        """The pose that carries a scan of all or part of the surface onto it, from any start, and the distance left."""
        require(self._fitted(), "alignment")
        if isinstance(scan, Dataset) and scan.faces is not None:
            scan = replace(scan, points=training_rows(scan, np.random.default_rng(0)), attributes={}, faces=None)
        return align(self.manifold_, in_model_order(scan, self.manifold_))

    def grid_lines(self, count: int = 24, rotation: float = 0.0) -> Shape:
        """The charts' grid lines, turned by `rotation` degrees and mapped back, with fields "z" and "chart"."""
        return self._placed(views.grid_lines(self._fitted(), count, rotation), count=count, rotation=rotation)

    @one_blas_thread()
    def quad_mesh(
        self,
        faces: int = 10_000,
        layout: Layout = "auto",
        fill_holes: bool = False,
        *,
        edge_length: float | None = None,
        rotation: float = 0.0,
        texture: Rows | bool | None = None,
    ) -> Shape:
        """About `faces` square quads, or as many as `edge_length` gives.

        layout: "chart" maps each chart's own grid back, turned by `rotation` degrees; "seamless" joins up across
        charts; "auto" takes the first where there are no creases and no chart meets another.
        fill_holes: span holes, mark them in the field "filled", and part any triangles that cross.
        texture: a scan whose colours to bake, with a normal map; True for the colours that the model was fitted with.
        """
        mesh = quad_mesh(self._fitted(), faces, layout, fill_holes, edge_length, rotation, self._scan(texture))
        size = {"faces": faces} if edge_length is None else {"edge_length": edge_length}
        return self._placed(mesh, **size, layout=layout, fill_holes=fill_holes, rotation=rotation)

    @one_blas_thread()
    def level_set(self, c: float, extend: float = 0.0) -> Shape:
        """Triangles on R(x) = c where data supports it; with `extend`, across holes and that far past the boundary."""
        return self._placed(level_set(self._fitted(), c, extend), level=c, extend=extend)

    @one_blas_thread()
    def primitives(self, tolerance: float | None = None) -> pd.DataFrame:
        """A row for each region that is a plane, cylinder, cone, sphere or torus, with its sizes and form error.

        tolerance: as for `brep`.
        """
        from gamla_core.geometry.primitives.table import primitives_table

        return primitives_table(self._fitted(), tolerance)

    @shows_progress
    @one_blas_thread()
    def brep(self, tolerance: float | None = None, *, unit: str | None = None, on_step: OnStep = ignore_step) -> "Brep":
        """The surface as a CAD model of few faces, for `write` to save as STEP. It needs OpenCASCADE.

        tolerance: how far a face may lie from the surface; by default three times the noise, and at least 0.1% of
            the bounding radius.
        unit: names the length unit, in place of the model's own.
        """
        from gamla_core.cad.brep import Brep

        return Brep.of(self._fitted(), tolerance, unit or self.unit_, on_step)

    def formula(self) -> list[Any]:
        """R as n - m SymPy expressions in x1..xn, for models of up to a few hundred terms."""
        return formula(self._fitted())

    @shows_progress
    @one_blas_thread()
    def compact_formula(
        self, hidden: Sequence[int] = (16, 8), *, random_state: int = 0, on_step: OnStep = ignore_step
    ) -> CompactFormula:
        """A surface's R as one small tanh network with these `hidden` layer sizes, with its error and its exports."""
        with gpu_memory_errors():
            network, probes = fit_compact(self._fitted(), hidden, random_state, on_step)
        return CompactFormula(self.manifold_, network, probes)

    def written_equation(self) -> Written:
        """R's general form as LaTeX, a paragraph on it, and its coefficients if they are few."""
        return written(self._fitted())

    def taylor(self, point: ArrayLike, order: int = 3, axis: int | None = None) -> Taylor:
        """The surface near `point`, with coordinate `axis` as a polynomial in the other two (GAMLA Eq. 7)."""
        return taylor(self._fitted(), as_rows(point, self.n_features_in_, "point's coordinates")[0], order, axis)

    def to_numpy(self) -> str:
        """The source of a module that needs only NumPy, with G, the decoder, R and their valid region."""
        return numpy_module(self._fitted(), self.chart_ranges_)

    @property
    def _rate(self) -> float:
        return Settings(false_alarm_rate=self.false_alarm_rate).false_alarm_rate

    def _fitted(self) -> Manifold:
        return self.manifold_

    def _placed(self, shape: Shape, **settings: Any) -> Shape:
        """The shape with the data's unit and reference system, and the settings that made it."""
        return replace(shape, unit=self.manifold_.unit, crs=self.manifold_.crs, settings=settings)

    def _scan(self, texture: Rows | bool | None) -> Scan | None:
        if texture is None or texture is False:
            return None
        if texture is not True:
            points = self._entered(texture)
            columns = (
                {str(name): texture[name].to_numpy() for name in texture} if isinstance(texture, pd.DataFrame) else {}
            )
            return Scan.of(texture if isinstance(texture, Dataset) else Dataset(points, attributes=columns), points)
        if self.manifold_.scan is None:
            raise InputError("The model holds no colours: give a coloured scan as the texture.")
        return self.manifold_.scan

    def _entered(self, X: Rows) -> np.ndarray:
        return self._fitted().frame.enter(in_model_order(X, self.manifold_))

    def _each(self, X: Rows, work: Work) -> np.ndarray:
        return _on_finite(self._fitted(), self._entered(X), work)


def _on_finite(manifold: Manifold, rows: np.ndarray, work: Work) -> np.ndarray:
    finite = is_complete(rows)
    with gpu_memory_errors():
        done = work(manifold, manifold.tensor(rows if finite.all() else rows[finite]))
    values = done.cpu().numpy() if isinstance(done, Tensor) else done
    if finite.all():
        return values
    results = np.full((len(rows), *values.shape[1:]), np.nan)
    results[finite] = values
    return results
