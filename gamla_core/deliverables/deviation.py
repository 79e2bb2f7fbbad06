"""The signed distance of a scan from a reference surface, and what of it is out of tolerance."""

from collections.abc import Callable
from dataclasses import dataclass
from functools import cached_property, lru_cache
from typing import TYPE_CHECKING, Any

import numpy as np
import pandas as pd

from gamla_core.dataset import Dataset, listing
from gamla_core.deliverables.nominal import TUBE_AXES, against_nominal
from gamla_core.deliverables.placing import PlacedScan, place_scan
from gamla_core.deliverables.raster import Raster, rasterize
from gamla_core.deliverables.reference import stiffen, stiffest
from gamla_core.deliverables.regions import Cells
from gamla_core.errors import InputError, counted
from gamla_core.geometry.alignment import Alignment
from gamla_core.geometry.primitives.surfaces import Cone, Cylinder, Plane, Primitive
from gamla_core.geometry.quantities import is_design
from gamla_core.meshes.editing import split_long_edges
from gamla_core.meshes.measures import face_areas
from gamla_core.numerics import limits
from gamla_core.numerics.threads import one_blas_thread
from gamla_core.progress import OnStep, Step, ignore_step
from gamla_core.shape import Shape
from gamla_core.wording import decimals_for, length, percent

if TYPE_CHECKING:
    from gamla_core.fitted import FittedModel

REFERENCES = ("auto", "plane", "cylinder", "cone", "sphere", "profile")
_FORM_ERRORS = {"plane": "Flatness", "cylinder": "Cylindricity"}
_NOISES_IN_TOLERANCE = 3
_DRAWN_VERTICES = 12_000


@dataclass(frozen=True, eq=False)
class Deviation:
    """A scan against a reference surface. Lengths are in the model's unit, and positive on the side of the normals.

    values: (N,) for the rows of `placed`; NaN where they are not measured.
    reference: one of `REFERENCES`. stiffness: of the automatic one; 0 if that is the fitted surface itself.
    surface, outline: the fitted surface's, from `Gamla.surface` and `Gamla.outline`.
    axes: the names of the map's two axes.
    primitive: the best fit, for a nominal shape.
    unroll: from points to the map, if that is not the chart.
    """

    placed: PlacedScan
    values: np.ndarray
    reference: str
    stiffness: float
    surface: Shape
    outline: Shape
    notes: tuple[str, ...]
    axes: tuple[str, str]
    primitive: Primitive | None = None
    unroll: Callable[[np.ndarray], np.ndarray] | None = None

    @property
    def scan(self) -> Dataset:
        return self.placed.scan

    @property
    def noise(self) -> float:
        return self.placed.noise

    @property
    def alignment(self) -> Alignment | None:
        return self.placed.alignment

    @property
    def is_misaligned(self) -> bool:
        return self.placed.is_misaligned

    @cached_property
    def _measured(self) -> np.ndarray:
        return np.flatnonzero(np.isfinite(self.values))

    @cached_property
    def _cells(self) -> Cells:
        rows, beneath = self._measured, self.placed.beneath
        return Cells.of(rows, beneath.feet[rows], beneath.normals[rows], self.values[rows], self._area)

    @cached_property
    def _regions_at(self) -> Callable[[float], pd.DataFrame]:
        return lru_cache(maxsize=4)(self._cells.regions)

    @cached_property
    def _area(self) -> float:
        return float(face_areas(self.surface.vertices, self.surface.faces).sum())

    @cached_property
    def usual_tolerance(self) -> float:
        """Three times the sensor's noise, to one digit; for a scan without any, a length too small to matter."""
        return float(f"{max(_NOISES_IN_TOLERANCE * self.noise, 1e-4 * self._area**0.5):.1g}")

    @property
    def form_error(self) -> float:
        """From the lowest place to the highest, with the noise filtered out."""
        return self._cells.form_error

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
        place |= dict(zip(("z1", "z2"), self.placed.beneath.z[rows].T, strict=True))
        place |= dict(zip(self.axes, self._on_map(rows).T, strict=True))
        return pd.DataFrame({"region": table.index + 1, "depth": table["depth"], "area": table["area"], **place})

    def region_table(self, tolerance: float | None = None) -> pd.DataFrame:
        """`regions` for a file: with the unit, and the settings that they were found at."""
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
            **self.reference_figures,
        }

    @cached_property
    def reference_figures(self) -> dict[str, str]:
        """The stiffness; or a nominal shape's size and form error."""
        unit, shape = self.scan.unit, self.primitive
        if self.reference == "auto":
            return {"Stiffness": length(self.stiffness, unit) if self.stiffness else "none"}
        figures = {_FORM_ERRORS.get(self.reference, "Form error"): length(self.form_error, unit)}
        if shape is not None and not isinstance(shape, Plane):
            digits = decimals_for(self.usual_tolerance) + 1
            figures["Mean diameter" if isinstance(shape, Cone) else "Diameter"] = (
                f"{2 * shape.radius:.{digits}f} {unit or ''}".strip()
            )
        if isinstance(shape, Cone):
            figures["Cone angle"] = f"{2 * np.degrees(shape.half_angle):.3f}°"
        if isinstance(shape, Cylinder):
            # The longest diameter less the shortest, from the second harmonic of the radius.
            x, y, _ = shape.frame @ shape.offsets(self._cells.feet)
            turns = np.outer(np.arctan2(y, x), [1, 2])
            terms = np.linalg.lstsq(np.c_[np.cos(turns), np.sin(turns), np.ones(len(turns))], self._cells.values)[0]
            if abs(np.exp(1j * turns[:, 0]).mean()) < 0.5:
                figures["Ovality"] = length(4 * float(np.hypot(terms[1], terms[3])), unit)
        return figures

    def rows(self, tolerance: float | None = None) -> Dataset:
        """Every row with its own attributes and its results, for `gamla_core.write`."""
        tolerance, described = self.tolerance(tolerance), self.placed.described
        values = self.values[: len(described)]
        within = np.ma.array(np.abs(values) <= tolerance, mask=np.isnan(values))
        results = {"deviation": values, "within_tolerance": within if within.mask.any() else within.data}
        return described.with_results(
            results | {"tolerance": np.full(len(values), tolerance)}, **self.settings(tolerance)
        )

    def settings(self, tolerance: float | None = None) -> dict[str, Any]:
        """What a file made of this map records."""
        settings = {"tolerance": self.tolerance(tolerance), "stiffness": self.stiffness, "flip": self.placed.flip}
        nominal = {} if self.reference == "auto" else {"reference": self.reference}
        return settings | nominal | ({"aligned": True} if self.alignment else {})

    def _on_map(self, rows: np.ndarray) -> np.ndarray:
        return self.unroll(self.scan.points[rows]) if self.unroll else self.placed.beneath.z[rows]

    @cached_property
    def raster(self) -> Raster:
        """The deviation on the map, averaged in square pixels."""
        places = self._on_map(self._measured)
        extent = places if self.unroll else self.surface.fields["z"]
        return rasterize(places, self.values[self._measured], extent, self._area, self._cells.reach)

    @cached_property
    def shape(self) -> Shape:
        """The part of the surface that is measured, finely divided, with the field "deviation"."""
        longest = max(2.2 * (self._area / _DRAWN_VERTICES) ** 0.5, 1.5 * self.raster.pixel)
        placed, faces = split_long_edges(
            np.c_[self.surface.vertices, self.surface.fields["z"]], self.surface.faces, longest
        )
        vertices, z = placed[:, :3], placed[:, 3:]
        values = self.raster.at(self.unroll(vertices) if self.unroll else z)
        if self.unroll:
            values[self._cells.tree.query(vertices)[0] > 2 * self.raster.reach] = np.nan
        faces = faces[np.isfinite(values[faces]).all(axis=1)]
        return Shape(vertices, faces, {"deviation": values, "z": z}, unit=self.scan.unit, crs=self.surface.crs)


def deviation_map(
    model: "FittedModel",
    scan: Dataset | np.ndarray,
    stiffness: float | None = None,
    *,
    reference: str = "auto",
    align: bool = False,
    flip: bool = False,
    on_step: OnStep = ignore_step,
) -> Deviation:
    """Measure a scan against a fitted surface or a nominal shape.

    reference: "auto" for the fitted surface at its `stiffness`; "plane", "cylinder", "cone" or "sphere" for the scan's
        robust best fit; "profile" for a tube's median cross-section, carried along its centre line.
    stiffness: the reference does not follow anything narrower than this length; 0 takes the fitted surface as it is.
        None takes 0 for a design and for a second scan. For the cloud that was fitted, whose dents the fit has
        followed, it takes the stiffest reference that still lies within the noise of most of the surface.
    align: move the scan onto the model first. Otherwise it must be in the same frame, and a note says if it seems not.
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
    if reference not in REFERENCES:
        raise InputError(f"There is no reference {reference!r}: choose {listing(REFERENCES, 'or')}.")
    if stiffness is not None and reference != "auto":
        raise InputError(f"A {reference} has no stiffness: give either a stiffness or that reference.")
    return against_reference(model, place_scan(model, scan, flip, align, on_step), reference, stiffness, on_step)


@one_blas_thread()
def against_reference(
    model: "FittedModel", placed: PlacedScan, reference: str, stiffness: float | None, on_step: OnStep = ignore_step
) -> Deviation:
    """The quick half of `deviation_map`."""
    on_step(Step("Fitting the reference", 0.9))
    manifold, scan, over, notes = model.manifold_, placed.scan, placed.over, list(placed.notes)
    values, (distances, feet, normals, _) = np.full(len(scan), np.nan), placed.beneath
    stiff, primitive, unroll = None, None, None
    axes = TUBE_AXES if len(manifold.mesh.tubes) == model.n_charts_ else ("z1", "z2")
    if reference == "auto":
        if stiffness is None and placed.is_fitted and not is_design(manifold):
            stiff = stiffest(model)
        elif stiffness:
            stiff = stiffen(model, stiffness)
        values[over] = distances[over] + (stiff.heights(feet[over], normals[over]) if stiff else 0)
        notes += [] if stiff else [_unstiffened(is_design(manifold), placed.is_fitted)]
    else:
        nominal = against_nominal(manifold, reference, placed, model.seam)
        values, primitive, unroll, axes = nominal.values, nominal.primitive, nominal.unroll, nominal.axes or axes
        if others := int(np.isnan(values[over]).sum()):
            notes.append(f"Not measured: {counted(others, 'row')} on parts that are not the {reference}.")
    if beyond := int(np.delete(scan.valid & np.isnan(values), over).sum()):
        notes.append(f"Not measured: {counted(beyond, 'row')} beyond the surface's edge or over a hole in it.")
    if model.report_.sided is False:
        notes.append("This surface has only one side, so the sign of a deviation means nothing.")
    stiffness, surface, outline = stiff.stiffness if stiff else 0.0, model.surface(), model.outline()
    return Deviation(placed, values, reference, stiffness, surface, outline, tuple(notes), axes, primitive, unroll)


def _unstiffened(design: bool, is_fitted: bool) -> str:
    if design:
        dents = " If the mesh is a scan, set a stiffness to find its dents." * is_fitted
        return f"The reference is the model's mesh itself, exactly.{dents}"
    if is_fitted:
        return (
            "The reference is the fitted surface itself, which follows dents as well as the shape. "
            "To find a dent, set a stiffness larger than its width."
        )
    return "The reference is the fitted surface itself, so the map shows what differs between the two scans."
