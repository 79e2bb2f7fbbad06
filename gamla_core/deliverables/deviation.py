"""The signed distance of a scan from a fitted surface, and what of it is out of tolerance."""

from collections.abc import Callable
from dataclasses import dataclass, replace
from functools import cached_property, lru_cache
from typing import TYPE_CHECKING, Any

import numpy as np
import pandas as pd

from gamla_core.dataset import NORMAL_NAMES, Dataset, counted
from gamla_core.deliverables import reference, tables
from gamla_core.deliverables.raster import Raster, rasterize
from gamla_core.deliverables.regions import Cells
from gamla_core.errors import InputError
from gamla_core.fit.preparation import frame_for, training_rows
from gamla_core.geometry.applicability import require
from gamla_core.meshes.editing import split_long_edges
from gamla_core.meshes.measures import face_areas
from gamla_core.numerics import limits
from gamla_core.numerics.threads import one_blas_thread
from gamla_core.progress import OnStep, Step, ignore_step
from gamla_core.rows import for_model
from gamla_core.shape import Shape
from gamla_core.wording import length, percent

if TYPE_CHECKING:
    from gamla_core.estimator import Gamla

_COARSE_MESH = 20_000
_SAMPLED = "The mesh has few vertices, so the rows are points spread over its faces."
_FEWEST_ROWS = 3
_NOISES_IN_TOLERANCE = 3
_DRAWN_VERTICES = 12_000


@dataclass(frozen=True, eq=False)
class Deviation:
    """A scan against a reference surface. Lengths are in the model's unit, and positive on the side of the normals.

    scan: the rows, with the columns of `Gamla.describe` and "deviation", which is NaN beyond the surface's edge.
    stiffness: of the reference; 0 if that is the fitted surface itself.
    surface, outline: the fitted surface's, from `Gamla.surface` and `Gamla.outline`.
    """

    scan: Dataset
    stiffness: float
    surface: Shape
    outline: Shape
    notes: tuple[str, ...]

    @property
    def values(self) -> np.ndarray:
        return self.scan.attributes["deviation"]

    @cached_property
    def _measured(self) -> np.ndarray:
        return np.flatnonzero(np.isfinite(self.values))

    @cached_property
    def _cells(self) -> Cells:
        normals, feet = _normals_and_feet(self.scan, self._measured)
        return Cells.of(self._measured, feet, normals, self.values[self._measured], self._area)

    @cached_property
    def _regions_at(self) -> Callable[[float], pd.DataFrame]:
        return lru_cache(maxsize=4)(self._cells.regions)

    @cached_property
    def _area(self) -> float:
        return float(face_areas(self.surface.vertices, self.surface.faces).sum())

    @cached_property
    def usual_tolerance(self) -> float:
        """Three times the scan's noise, to one digit."""
        values = self.values[self._measured]
        spread = 1.48 * np.median(np.abs(values - np.median(values)))
        noise = self._cells.noise * np.sqrt(len(values) / len(self._cells.values))
        return float(f"{max(_NOISES_IN_TOLERANCE * min(noise, spread), 1e-4 * self._area**0.5):.1g}")

    def tolerance(self, asked: float | None) -> float:
        """`asked`, checked; the usual one for None."""
        limits.LENGTH.check(tolerance=asked)
        return asked or self.usual_tolerance

    def share_within(self, tolerance: float | None = None) -> float:
        """Of the rows that lie over the surface."""
        return float((np.abs(self.values[self._measured]) <= self.tolerance(tolerance)).mean())

    def regions(self, tolerance: float | None = None) -> pd.DataFrame:
        """Connected patches beyond the tolerance, worst first: signed depth, area, and where it is deepest."""
        table = self._regions_at(self.tolerance(tolerance))
        rows = self._cells.rows[table["cell"].to_numpy()]
        place = dict(zip("xyz", self.scan.points[rows].T, strict=True))
        place |= {name: self.scan.attributes[name][rows] for name in ("z1", "z2")}
        return pd.DataFrame({"region": table.index + 1, "depth": table["depth"], "area": table["area"], **place})

    def region_table(self, tolerance: float | None = None) -> pd.DataFrame:
        """`regions` for a file: with the unit, and the tolerance and stiffness that they were found at."""
        return self.regions(tolerance).assign(unit=self.scan.unit or "", **self.settings(tolerance))

    def figures(self, tolerance: float | None = None) -> dict[str, str]:
        """The map in a few figures, by name."""
        values, unit = self.values[self._measured], self.scan.unit
        return {
            "Within tolerance": percent(np.floor(1000 * self.share_within(tolerance)) / 1000),
            "Tolerance": f"±{length(self.tolerance(tolerance), unit)}",
            "RMS": length(float(np.sqrt(np.mean(values**2))), unit),
            "95th percentile": length(float(np.percentile(np.abs(values), 95)), unit),
            "Lowest row": length(values.min(), unit),
            "Highest row": length(values.max(), unit),
            "Stiffness": length(self.stiffness, unit) if self.stiffness else "none",
        }

    def rows(self, tolerance: float | None = None) -> Dataset:
        """Every row with its own attributes and its results, for `gamla_core.write`."""
        within = np.ma.array(np.abs(self.values) <= self.tolerance(tolerance), mask=np.isnan(self.values))
        results = {"within_tolerance": within if within.mask.any() else within.data}
        results["tolerance"] = np.full(len(within), self.tolerance(tolerance))
        return self.scan.with_results(results, **self.settings(tolerance))

    def settings(self, tolerance: float | None = None) -> dict[str, Any]:
        """What a file made of this map records."""
        flip = self.scan.settings.get("flip", False)
        return {"tolerance": self.tolerance(tolerance), "stiffness": self.stiffness, "flip": flip}

    @cached_property
    def raster(self) -> Raster:
        """The deviation on the chart, averaged in square pixels."""
        z = np.column_stack([self.scan.attributes[name][self._measured] for name in ("z1", "z2")])
        return rasterize(z, self.values[self._measured], self.surface.fields["z"], self._area)

    @cached_property
    def shape(self) -> Shape:
        """The part of the surface that the scan covers, finely divided, with the field "deviation"."""
        longest = max(2.2 * (self._area / _DRAWN_VERTICES) ** 0.5, 1.5 * self.raster.pixel)
        placed, faces = split_long_edges(
            np.c_[self.surface.vertices, self.surface.fields["z"]], self.surface.faces, longest
        )
        values = self.raster.at(placed[:, 3:])
        fields = {"deviation": values, "z": placed[:, 3:]}
        faces = faces[np.isfinite(values[faces]).all(axis=1)]
        return Shape(placed[:, :3], faces, fields, unit=self.scan.unit, crs=self.surface.crs)


def deviation_map(
    model: "Gamla",
    scan: Dataset | np.ndarray,
    stiffness: float | None = None,
    *,
    flip: bool = False,
    on_step: OnStep = ignore_step,
) -> Deviation:
    """Measure a scan against a fitted surface, in the same frame.

    stiffness: the reference does not follow anything narrower than this length; 0 takes the fitted surface as it is.
        None takes 0 for a second scan. For the scan that was fitted, whose dents the fit has followed, it takes the
        stiffest reference that still lies within the noise of most of the surface.
    flip: take the other side as outside.

    >>> from gamla_core import Gamla, deliverables, samples
    >>> model = Gamla().fit(samples.make("sphere", 2_000))
    >>> scan = samples.make("sphere", 5_000, seed=1).points
    >>> scan[scan[:, 2] > 0.48] *= 0.98  # a dent, 0.01 deep
    >>> regions = deliverables.deviation_map(model, scan).regions(tolerance=0.005)
    >>> regions["depth"].round(3).tolist()[0]
    -0.01
    """
    limits.LENGTH_OR_ZERO.check(stiffness=stiffness)
    return against_reference(model, *describe_scan(model, scan, flip, on_step), stiffness, on_step)


def describe_scan(
    model: "Gamla", scan: Dataset | np.ndarray, flip: bool = False, on_step: OnStep = ignore_step
) -> tuple[Dataset, bool]:
    """The slow half of `deviation_map`: the scan with its results, and whether the model was fitted to it."""
    require(model.manifold_, "deviation")
    scan = scan if isinstance(scan, Dataset) else Dataset(np.atleast_2d(np.asarray(scan, dtype=np.float64)))
    own_notes, scan = scan.notes, for_model(scan, model.manifold_)
    if scan.points.shape[1] != 3:
        raise InputError(f"A scan needs three coordinates, and this has {scan.points.shape[1]}.")
    scan = replace(scan, unit=scan.unit or model.unit_, notes=tuple(n for n in scan.notes if n not in own_notes))
    seen, frame = training_rows(scan, np.random.default_rng(model.report_.seed)), model.manifold_.frame
    fitted_to_it = np.abs(frame_for(seen, False).centre - frame.centre).max() < 1e-7 * frame.scale
    if scan.faces is not None and len(scan) < _COARSE_MESH:
        scan = Dataset(seen, scan.names, notes=(*scan.notes, _SAMPLED), unit=scan.unit, crs=scan.crs)
    return tables.describe(model, scan, flip, on_step), bool(fitted_to_it)


@one_blas_thread()
def against_reference(
    model: "Gamla", scan: Dataset, fitted_to_it: bool, stiffness: float | None, on_step: OnStep = ignore_step
) -> Deviation:
    """The quick half of `deviation_map`, on what `describe_scan` gave."""
    over = np.flatnonzero(_straight_over(model, scan))
    if len(over) < _FEWEST_ROWS:
        raise InputError("The scan does not lie over the fitted surface. Both must be in the same frame and unit.")
    on_step(Step("Stiffening the reference", 0.9))
    if stiffness is None:
        stiff = reference.stiffest(model) if fitted_to_it else None
    else:
        stiff = reference.stiffen(model, stiffness) if stiffness else None
    values = np.full(len(scan), np.nan)
    values[over] = scan.attributes["distance"][over]
    if stiff:
        normals, feet = _normals_and_feet(scan, over)
        values[over] += stiff.heights(feet, normals)

    notes = list(scan.notes)
    if beyond := int(scan.valid.sum()) - len(over):
        notes.append(f"Not measured: {counted(beyond, 'row')} beyond the surface's edge or over a hole in it.")
    if not stiff and fitted_to_it:
        notes.append(
            "The reference is the fitted surface itself, which follows dents as well as the shape. "
            "To find a dent, set a stiffness larger than its width."
        )
    elif not stiff:
        notes.append("The reference is the fitted surface itself, so the map shows what differs between the two scans.")
    if model.report_.sided is False:
        notes.append("This surface has only one side, so the sign of a deviation means nothing.")
    scan = scan.with_results({"deviation": values})
    return Deviation(scan, stiff.stiffness if stiff else 0.0, model.surface(), model.outline(), tuple(notes))


def _normals_and_feet(scan: Dataset, rows: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    normals = np.column_stack([scan.attributes[name][rows] for name in NORMAL_NAMES])
    return normals, scan.points[rows] - scan.attributes["distance"][rows, None] * normals


def _straight_over(model: "Gamla", scan: Dataset) -> np.ndarray:
    """A row beside the surface has its foot on the boundary, and its distance is then no deviation."""
    control_mesh, scale = require(model.manifold_, "deviation"), model.manifold_.frame.scale
    over = scan.valid & ~scan.attributes["rim"]
    doubtful = np.flatnonzero(scan.attributes["rim"] & scan.attributes["supported"])
    if len(doubtful):
        slips = _normals_and_feet(scan, doubtful)[1] - model.project(scan.points[doubtful])
        over[doubtful] = np.linalg.norm(slips, axis=1) < 0.05 * control_mesh.spacing * scale
    return over
