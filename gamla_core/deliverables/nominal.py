"""References that a drawing would name: the scan's best plane, cylinder, cone or sphere, or a tube's own profile."""

from collections.abc import Callable
from dataclasses import dataclass, replace
from functools import partial

import numpy as np
import pandas as pd

from gamla_core.deliverables.chainage import Axis, axis_of, regions_between_creases
from gamla_core.deliverables.placing import PlacedScan
from gamla_core.deliverables.sections import drawing_axes
from gamla_core.errors import InputError
from gamla_core.geometry.primitives.fitting import fit_primitive
from gamla_core.geometry.primitives.surfaces import Cone, Cylinder, Plane, Primitive
from gamla_core.meshes.locate import Locator
from gamla_core.meshes.measures import as_pairs, dot, length
from gamla_core.model.manifold import Manifold

TUBE_AXES = ("chainage", "girth")
_FEWEST_ROWS = 30
_TRIED_FACES, _TRIED_ROWS = 4, 5_000
_FACING = 0.5  # cosine
# In the model's size.
_ON_IT, _ANOTHER_FACE, _FLAT = 0.01, 0.05, 100
_ROWS_A_SECTOR, _SECTORS, _PROFILE_POINTS = 100, (24, 1_440), 2_880
_BARE = 0.05  # of a usual sector's rows


@dataclass(frozen=True, eq=False)
class Rows:
    """Points (N, 3) of a scan, the fitted surface's normals beneath them, and which of its faces that is."""

    points: np.ndarray
    normals: np.ndarray
    faces: np.ndarray

    def __getitem__(self, index: np.ndarray) -> "Rows":
        return Rows(self.points[index], self.normals[index], self.faces[index])


@dataclass(frozen=True, eq=False)
class Nominal:
    """(N,) deviations, NaN for rows on other parts. A shape with a map of its own can `unroll` points onto `axes`."""

    values: np.ndarray
    primitive: Primitive | None = None
    unroll: Callable[[np.ndarray], np.ndarray] | None = None
    axes: tuple[str, str] | None = None


def against_nominal(manifold: Manifold, reference: str, placed: PlacedScan, seam: float) -> Nominal:
    """A profile needs the fitted surface only for its centre line, so it also measures rows over the fit's holes."""
    scan, over, values = placed.scan, placed.over, np.full(len(placed.scan), np.nan)
    axis = axis_of(manifold, "choose another reference") if reference == "profile" else None
    if axis:
        others = np.setdiff1d(np.flatnonzero(scan.valid), over, assume_unique=True)
        over = np.r_[over, others[axis.holds(scan.points[others])]]
    faces, cells = regions_between_creases(manifold.mesh), np.zeros(len(over), dtype=np.int64)
    if len(manifold.mesh.creases) or (faces.any() and not axis):
        cells = manifold.mesh.in_chart(placed.beneath.z[over] / manifold.frame.scale).cell
    rows = Rows(scan.points[over], placed.beneath.normals[over], faces[cells])
    if axis:
        values[over], primitive = _from_profile(axis, rows), None
    else:
        primitive = _best_fit(reference, rows, manifold.frame.scale)
        values[over] = _deviations(primitive, rows, manifold.frame.scale)
    if isinstance(primitive, Plane):
        return Nominal(values, primitive, lambda points: points @ drawing_axes(primitive.axis).T, ("u", "v"))
    if isinstance(primitive, Cylinder):
        axis = Axis.of_cylinder(primitive, scan.points[np.isfinite(values)])
    return (
        Nominal(values, primitive, partial(axis.unrolled, seam=seam), TUBE_AXES) if axis else Nominal(values, primitive)
    )


def _best_fit(kind: str, rows: Rows, size: float) -> Primitive:
    """Caps and flanges may outnumber the face that is meant, so the largest faces each propose a fit."""
    counts = np.bincount(rows.faces)
    some = rows[np.random.default_rng(0).permutation(len(rows.points))[:_TRIED_ROWS]]
    parts = [some, *(some[some.faces == face] for face in np.argsort(-counts)[:_TRIED_FACES] if len(counts) > 1)]
    fits = [fit_primitive(kind, part.points, part.normals) for part in parts if len(part.points) >= _FEWEST_ROWS]
    if not fits:
        raise InputError(f"A best-fit {kind} needs at least {_FEWEST_ROWS} rows over the surface.")
    fits = [fit for fit in fits if not _is_flat(fit, size)]
    if not fits:
        raise InputError(f"The surface is too flat to be a {kind}: measure it against a plane.")
    best = max(fits, key=lambda fit: (np.abs(_deviations(fit, some, size)) < _ON_IT * size).sum())
    own = rows[np.isfinite(_deviations(best, rows, size))]
    if len(own.points) < max(_FEWEST_ROWS, 0.01 * len(rows.points)):
        raise InputError(f"No part of the surface is near to being a {kind}: choose another reference.")
    best = fit_primitive(kind, own.points, own.normals)
    sign = 1 if isinstance(best, Cone) else np.sign(best.axis[np.abs(best.axis).argmax()])
    return replace(best, axis=sign * best.axis)


def _is_flat(primitive: Primitive, size: float) -> bool:
    is_disc = isinstance(primitive, Cone) and primitive.half_angle > np.radians(89)
    return not isinstance(primitive, Plane) and (is_disc or abs(primitive.radius) > _FLAT * size)


def _deviations(primitive: Primitive, rows: Rows, size: float) -> np.ndarray:
    """Signed like the rows' normals. NaN where they face another way, and on faces that lie far off as a whole."""
    distances, normals, _ = primitive.linearize(rows.points)
    facing = dot(normals, rows.normals)
    side = np.copysign(1, facing @ (1 / (1 + (distances / (_ON_IT * size)) ** 2)))
    is_own = side * facing > _FACING
    offsets = pd.Series(np.abs(distances)).groupby(rows.faces).transform("median").to_numpy()
    return np.where(is_own & (offsets <= offsets.min() + _ANOTHER_FACE * size), side * distances, np.nan)


def _from_profile(axis: Axis, rows: Rows) -> np.ndarray:
    """The profile is the median radius in each sector round the centre line. Distances are across it, not radial."""
    chainages, offsets = axis.locate(rows.points)
    centres, frames = axis.frames(chainages)
    lengthwise = pd.Series(np.abs(dot(rows.normals, frames[:, 0]))).groupby(rows.faces).transform("median")
    is_wall = lengthwise.to_numpy() < 1 - _FACING / 2
    count = int(np.clip(is_wall.sum() / _ROWS_A_SECTOR, *_SECTORS))
    angles = np.angle(offsets)
    sectors = ((angles + np.pi) * (count / 2 / np.pi)).astype(int) % count
    counts = np.bincount(sectors[is_wall], minlength=count)
    is_wall &= counts[sectors] >= max(3, _BARE * np.quantile(counts, 0.75))
    if is_wall.sum() < _FEWEST_ROWS:
        raise InputError("Too few rows lie on the tube's wall to give it a profile.")
    medians = pd.DataFrame({"angle": angles, "radius": np.abs(offsets)})[is_wall].groupby(sectors[is_wall]).median()

    def radius(turns: np.ndarray) -> np.ndarray:
        return np.interp(turns, medians["angle"], medians["radius"], period=2 * np.pi)

    steps = np.arange(_PROFILE_POINTS)
    turns = 2 * np.pi * steps / _PROFILE_POINTS
    profile = Locator(as_pairs(radius(turns) * np.exp(1j * turns)), np.c_[steps, np.roll(steps, -1)])
    beyond = np.abs(offsets) - radius(angles)
    distances = np.minimum(profile(as_pairs(offsets)).distance, np.abs(beyond))
    side = np.copysign(1, (dot(rows.points - centres, rows.normals) / (length(rows.points - centres) + 1e-300)).sum())
    return np.where(is_wall, side * np.copysign(distances, beyond), np.nan)
