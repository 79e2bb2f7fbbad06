"""A scan brought onto a fitted surface: converted, aligned if that is asked for, and measured row by row."""

from dataclasses import dataclass, replace
from functools import cached_property
from typing import TYPE_CHECKING, NamedTuple

import numpy as np

from gamla_core.anomalies.scoring import OFF_THE_CHART
from gamla_core.dataset import Dataset, is_complete
from gamla_core.deliverables import tables
from gamla_core.errors import InputError, NotAlignedError
from gamla_core.fit.preparation import frame_for, training_rows
from gamla_core.geometry import projection
from gamla_core.geometry.alignment import Alignment, gaps_before_and_after, size_ratio, unit_hint
from gamla_core.geometry.applicability import require
from gamla_core.meshes.measures import tangential
from gamla_core.model.manifold import Manifold
from gamla_core.numerics.backend import host
from gamla_core.numerics.devices import gpu_memory_errors
from gamla_core.numerics.neighbours import NeighbourIndex
from gamla_core.numerics.ordering import without_repeats
from gamla_core.pointcloud.local_fits import quadric_misfits
from gamla_core.pointcloud.noise_estimation import estimate_scales, robust_noise
from gamla_core.pointcloud.noise_zones import find_zones, usual_noise
from gamla_core.pointcloud.scan_lines import find_scan_lines
from gamla_core.progress import OnStep, Step, ignore_step
from gamla_core.rows import for_model, in_model_order
from gamla_core.wording import length, percent

if TYPE_CHECKING:
    from gamla_core.fitted import FittedModel

_COARSE_MESH = 20_000
_SAMPLED = "The mesh has few vertices, so the figures and the map also count points spread over its faces."
_FEWEST_ROWS, _FEWEST_FOR_NOISE, _MOST_FOR_NOISE = 3, 200, 400_000
_PROBES, _NARROWEST = 1_000, 12
_CLEAR_OF_NOISE, _MUCH_NEARER = 1.8, 0.75
# In the model's size.
_NEGLIGIBLE, _FAR, _LARGEST = 1e-5, 0.05, 8.0
_SLIP = 0.05  # control mesh spacings


class Beneath(NamedTuple):
    """For each row, in the user's frame: its signed distance, and its foot with the normal and the chart's z there."""

    distances: np.ndarray
    feet: np.ndarray
    normals: np.ndarray
    z: np.ndarray


@dataclass(frozen=True, eq=False)
class PlacedScan:
    """scan: the rows, in the model's frame and unit. over: the numbers of those that lie over the surface.

    noise: the sensor's, from the scan alone, so that neither its pose nor its deviations change it.
    is_fitted: whether the model was fitted to this scan.
    alignment: how it was moved, if it was. is_misaligned: whether it seems that it should be, as the first
        of the `notes` then says.
    mesh: the scan as it came, but moved, if it is a coarse mesh. `scan` then has points on its faces after its rows.
    """

    model: "FittedModel"
    scan: Dataset
    flip: bool
    beneath: Beneath
    over: np.ndarray
    noise: float
    is_fitted: bool
    alignment: Alignment | None
    is_misaligned: bool
    mesh: Dataset | None
    notes: tuple[str, ...]

    @cached_property
    def described(self) -> Dataset:
        """The scan's own rows with the columns of `Gamla.describe`, which take longer than the map itself."""
        return tables.describe(self.model, self.scan if self.mesh is None else self.mesh, self.flip)


def place_scan(
    model: "FittedModel",
    scan: Dataset | np.ndarray,
    flip: bool = False,
    align: bool = False,
    on_step: OnStep = ignore_step,
) -> PlacedScan:
    """The slow half of `deviation_map`."""
    manifold = model.manifold_
    require(manifold, "deviation")
    scan = scan if isinstance(scan, Dataset) else Dataset(np.atleast_2d(np.asarray(scan, dtype=np.float64)))
    own_notes, scan = scan.notes, for_model(scan, manifold)
    if scan.points.shape[1] != 3:
        raise InputError(f"A scan needs three coordinates, and this has {scan.points.shape[1]}.")
    scan = replace(scan, unit=scan.unit or model.unit_, notes=tuple(n for n in scan.notes if n not in own_notes))
    seen, frame = training_rows(scan, np.random.default_rng(model.report_.seed)), manifold.frame
    if len(seen) < _FEWEST_ROWS:
        raise InputError(f"A deviation map needs at least {_FEWEST_ROWS} complete rows, and the scan has {len(seen)}.")
    is_fitted = np.abs(frame_for(seen, False).centre - frame.centre).max() < 1e-7 * frame.scale
    mesh = scan if scan.faces is not None and len(scan) < _COARSE_MESH else None
    if mesh is not None:
        scan = Dataset(
            np.r_[scan.points, seen], scan.names, notes=(*scan.notes, _SAMPLED), unit=scan.unit, crs=scan.crs
        )
    noise, notes, alignment = _noise(model, scan.points[scan.valid]), list(scan.notes), None
    if align:
        on_step(Step("Aligning", 0.0))
        alignment = model.alignment(scan)
        scan, is_fitted = alignment.apply(scan), is_fitted and alignment.travel < noise
        mesh = None if mesh is None else alignment.apply(mesh)
        figures = (f"{name}: {value}." for name, value in alignment_figures(alignment).items())
        notes += [" ".join(["The scan was aligned with the model.", *figures]), *alignment.notes]
    points = scan.points[scan.valid]
    hint = unit_hint(ratio := size_ratio(frame.enter(points[:: len(points) // 100_000 + 1])))
    apart = NotAlignedError(
        "The scan does not lie over the fitted surface. Both must be in the same frame and unit: align the scan if it "
        f"is in another frame. {hint}".strip()
    )
    if not align and (ratio > _LARGEST or not _shares_a_box(manifold, points)):
        raise apart
    beneath = _beneath(manifold, scan.points, flip, on_step)
    if len(over := _straight_over(manifold, scan.points, beneath)) < _FEWEST_ROWS:
        raise apart
    doubt = None if align else _doubt(model, scan.points[over], noise, hint)
    notes = [doubt, *notes] if doubt else notes
    is_fitted = bool(is_fitted and not doubt)
    return PlacedScan(model, scan, flip, beneath, over, noise, is_fitted, alignment, bool(doubt), mesh, tuple(notes))


def alignment_figures(alignment: Alignment) -> dict[str, str]:
    return {
        "Turned by": f"{alignment.degrees:.3g}°",
        "Mean movement": length(alignment.travel, alignment.unit),
        "On the model": percent(alignment.overlap),
        "RMS distance left": length(alignment.rms, alignment.unit),
    }


def _beneath(manifold: Manifold, points: np.ndarray, flip: bool, on_step: OnStep) -> Beneath:
    """NaN for rows that lack a coordinate."""
    frame, side = manifold.frame, -1 if flip else 1
    distances, feet, normals, z = (np.full((len(points), *shape), np.nan) for shape in ((), (3,), (3,), (2,)))
    entered = frame.enter(in_model_order(points, manifold))
    complete = np.flatnonzero(is_complete(entered))
    for start in range(0, len(complete), tables.ROWS_A_STEP):
        on_step(Step("Measuring rows", start / len(complete)))
        rows = complete[start : start + tables.ROWS_A_STEP]
        with gpu_memory_errors():
            coordinates, closest = projection.place(manifold, block := manifold.tensor(entered[rows]))
            distances[rows] = host(projection.distance(manifold, block, *closest)) * frame.scale
        feet[rows], normals[rows] = frame.leave(host(closest.feet)), side * host(closest.normals)
        z[rows] = host(coordinates) * frame.scale
    return Beneath(side * distances if manifold.has_sides else distances, feet, normals, z)


def _noise(model: "FittedModel", points: np.ndarray) -> float:
    """As a fit would report it, along scan lines or zone by zone where need be."""
    points = points[np.random.default_rng(0).permutation(len(points))[:_MOST_FOR_NOISE]]
    scale = model.manifold_.frame.scale
    rows = without_repeats(model.manifold_.tensor((points - points.mean(axis=0)) / scale))
    if len(rows) < _FEWEST_FOR_NOISE:
        return model.report_.noise
    if lines := find_scan_lines(index := NeighbourIndex(rows)):
        return lines.noise * scale
    zones = find_zones(rows, 2, scales := estimate_scales(rows, 2), 0, index)
    # Where edges and thin walls fill the wider neighbourhoods, that takes the noise for detail. The narrowest show it.
    misfits = quadric_misfits(rows, index.query(rows[:_PROBES], _NARROWEST)[1], 2).cpu().numpy()
    least = robust_noise(misfits * (_NARROWEST - 6) ** 0.5, _NARROWEST - 6, 0.2)
    return max(usual_noise(zones) if zones else scales.noise, least) * scale


def _doubt(model: "FittedModel", points: np.ndarray, noise: float, hint: str) -> str | None:
    """A sentence, if the scan seems to be in another frame."""
    before, after = gaps_before_and_after(model.manifold_, points)
    size, unit = model.manifold_.frame.scale, model.unit_
    if before < max(_CLEAR_OF_NOISE * noise, _NEGLIGIBLE * size):
        return None
    if after < _MUCH_NEARER * before and before < _FAR * size:
        return (
            f"The scan seems not to be aligned: most rows lie within {length(before, unit)} of the surface, and a "
            f"rigid motion would bring them within {length(after, unit)}. Align it, unless that motion is "
            "what you measure."
        )
    far = f"The scan seems not to be aligned: a fifth of its rows lie over {length(before, unit)} from the surface."
    return f"{far} {hint}".strip() if before >= _FAR * size else None


def _shares_a_box(manifold: Manifold, points: np.ndarray) -> bool:
    """Whether any row lies near the surface's bounding box."""
    vertices = manifold.mesh.vertices
    low, high = manifold.frame.leave(np.array([vertices.min(axis=0) - 1, vertices.max(axis=0) + 1]))
    return bool(((points > low) & (points < high)).all(axis=1).any())


def _straight_over(manifold: Manifold, points: np.ndarray, beneath: Beneath) -> np.ndarray:
    """Row numbers. A row beside the surface has its foot on the boundary, and its distance is then no deviation."""
    mesh, scale, rows = manifold.mesh, manifold.frame.scale, np.flatnonzero(np.isfinite(beneath.distances))
    if not mesh.on_boundary.any():
        return rows
    location = mesh.in_chart(beneath.z[rows] / scale)
    at_rim = location.blend(mesh.on_boundary * 1.0, mesh.cells) > 0
    slips = np.linalg.norm(tangential(points - beneath.feet, beneath.normals), axis=1)[rows] / scale
    return rows[~at_rim | (location.distance < OFF_THE_CHART * mesh.spacing) & (slips < _SLIP * mesh.spacing)]
