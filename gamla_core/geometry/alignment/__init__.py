"""Rigid registration of a scan to a fitted surface, from any start."""

from dataclasses import dataclass, replace
from itertools import permutations

import numpy as np
from scipy.spatial.transform import Rotation

from gamla_core.dataset import NORMAL_NAMES, UNITS, Dataset, is_numeric
from gamla_core.errors import InputError
from gamla_core.geometry.alignment.icp import exact_surface, moved, refined
from gamla_core.geometry.alignment.search import MOST_ROWS, Scan, Search, linearized, open_freedoms
from gamla_core.geometry.applicability import require
from gamla_core.meshes.measures import length
from gamla_core.model.manifold import Manifold
from gamla_core.numerics import limits

_FEWEST_ROWS = 30
_LEAST_OVERLAP, _SURE_OVERLAP = 0.3, 0.8
# The scan's size over the model's.
_SMALLEST, _LARGEST = 1 / 50, 8.0
_TRIED_ROWS = 2_000


@dataclass(frozen=True, eq=False)
class Alignment:
    """Where a scan lies on a model. Lengths are in the model's `unit`, and so must the scan be.

    matrix: (4, 4), rigid; it carries the scan onto the model.
    overlap: the share of rows that then lie on the model, isolated ones aside. rms: their distance from it.
    travel: how far the rows move, on average.
    freedoms: in how many directions the scan could slide or turn and still fit.
    is_symmetric: whether a distinct pose fits as well.
    """

    matrix: np.ndarray
    overlap: float
    rms: float
    travel: float
    freedoms: int
    is_symmetric: bool
    unit: str | None = None
    crs: str | None = None

    @property
    def degrees(self) -> float:
        """By which the scan is turned."""
        return float(np.degrees(Rotation.from_matrix(self.matrix[:3, :3]).magnitude()))

    @property
    def text(self) -> str:
        """The matrix as four lines of four numbers."""
        return "".join(" ".join(f"{value:.17g}" for value in row) + "\n" for row in self.matrix)

    @property
    def notes(self) -> tuple[str, ...]:
        """Why the pose may not be the true one."""
        ways = {1: "one direction", 2: "two directions"}.get(self.freedoms, "three directions")
        notes = {
            f"Only {self.overlap:.0%} of the scan lies on the model: check that the pose is right, and that both show "
            "the same thing in the same unit.": self.overlap < _SURE_OVERLAP,
            f"Symmetry leaves the pose open: the scan can slide or turn in {ways} and still fit.": self.freedoms,
            "Symmetry leaves the pose open: another pose fits as well.": self.is_symmetric and not self.freedoms,
        }
        return tuple(text for text, applies in notes.items() if applies)

    def apply(self, scan: Dataset) -> Dataset:
        """The scan in the model's frame and unit, with its normals turned too."""
        scan, turned = scan.in_unit(self.unit), {}
        if all(name in scan.attributes and is_numeric(scan.attributes[name]) for name in NORMAL_NAMES):
            normals = self.matrix[:3, :3] @ [scan.attributes[name] for name in NORMAL_NAMES]
            turned = dict(zip(NORMAL_NAMES, normals, strict=True))
        points, attributes = moved(self.matrix, scan.points), {**scan.attributes, **turned}
        return replace(scan, points=points, attributes=attributes, crs=self.crs, las_header=None)


def align(manifold: Manifold, points: np.ndarray) -> Alignment:
    """For (N, 3) points in the user's frame."""
    require(manifold, "alignment")
    frame, rows = manifold.frame, _some_rows(manifold, points, MOST_ROWS)
    if len(rows) < _FEWEST_ROWS:
        raise InputError(f"Aligning needs at least {_FEWEST_ROWS} distinct rows, and the scan has {len(rows)}.")
    scan = Scan.of(rows)
    ratio = size_ratio(scan.oriented.points)
    if not _SMALLEST < ratio < _LARGEST:
        raise InputError(f"The scan cannot be aligned with the model. {unit_hint(ratio)}")
    pose, is_symmetric = Search(manifold, scan).best()
    is_on = pose.contact.gaps < scan.near
    if (overlap := float(is_on[scan.dense].mean())) < _LEAST_OVERLAP:
        raise InputError(
            f"The scan does not fit the model: at best {overlap:.0%} of its rows lie on it. "
            + (unit_hint(ratio) or "Crop the scan to what the model shows.")
        )
    matrix = linearized(scan, pose).step() @ pose.matrix
    travel = float(length(moved(matrix, rows[is_on]) - rows[is_on]).mean()) * frame.scale
    matrix[:3, 3] = matrix[:3, 3] * frame.scale + frame.centre - matrix[:3, :3] @ frame.centre
    rms = float(np.sqrt(np.mean(pose.contact.gaps[is_on] ** 2))) * frame.scale
    freedoms = open_freedoms(scan, pose)
    return Alignment(matrix, overlap, rms, travel, freedoms, is_symmetric, manifold.unit, manifold.crs)


def gaps_before_and_after(manifold: Manifold, points: np.ndarray) -> tuple[float, float]:
    """The distance that four fifths of a scan's rows keep to, as it lies and after a few steps of ICP."""
    surface, rows = exact_surface(manifold), _some_rows(manifold, points, _TRIED_ROWS)
    before = float(np.quantile(surface(rows).gaps, 0.8))
    pose = refined(surface, np.eye(4), rows, np.array([4, 2, 1, 1, 0.5]) * before + 1e-12)
    after = float(np.quantile(surface(moved(pose, rows)).gaps, 0.8))
    return before * manifold.frame.scale, after * manifold.frame.scale


def size_ratio(rows: np.ndarray) -> float:
    """The size of `rows`, in the model's frame, over that of the data that was fitted."""
    offsets = length(rows - np.median(rows, axis=0))
    return float(np.sqrt(np.mean(offsets[offsets <= 4 * np.median(offsets)] ** 2)))


def unit_hint(ratio: float) -> str:
    """A sentence on a scan that is `ratio` times the model's size, if that is far from one."""
    if 0.5 < ratio < 2:
        return ""
    pairs = permutations(("mm", "m", "in", "cm", "ft"), 2)
    fitting = [(own, other) for own, other in pairs if 0.7 < ratio * UNITS[own] / UNITS[other] < 1.2]
    example = f", such as {fitting[0][0]} against {fitting[0][1]}" if fitting else ""
    return f"It is {ratio:.3g} times the model's size, so their units may differ{example}: name the unit of each."


def _some_rows(manifold: Manifold, points: np.ndarray, count: int) -> np.ndarray:
    """Distinct complete rows in random order, in the model's frame."""
    rng, complete = np.random.default_rng(0), np.flatnonzero((np.abs(points) <= limits.NUMBER.high).all(axis=1))
    rows = manifold.frame.enter(points[rng.choice(complete, min(count, len(complete)), replace=False)])
    return rows[np.sort(np.unique(rows @ rng.normal(size=3), return_index=True)[1])]
