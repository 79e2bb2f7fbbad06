"""What the normals that came with a surface's points are worth, and the thin walls that they show."""

from typing import Literal, NamedTuple

import numpy as np
from scipy.spatial import cKDTree
from torch import Tensor

from gamla_core.meshes.measures import dot, length, unit
from gamla_core.pointcloud.samples import Samples

Flaw = Literal["missing", "nonsense", "unoriented"]

_POINTS, _PROBES, _NEIGHBOURS = 16_000, 2_000, 32
_COARSE_POINTS = 2_000
_PARALLEL = 0.9
# Shares of the surface.
_SOME, _MUCH = 0.02, 0.25


class ThinWalls(NamedTuple):
    """A surface's area, and its thinnest common wall and narrowest common slit; infinite where it has none."""

    area: float
    wall: float
    slit: float


class _Neighbourhoods:
    """Each probe's neighbours, (P, k): their distances, their normals' cosines with its own, and their heights.

    A height is along the mean of the two normals, so it is zero on one sheet however that bends.
    """

    def __init__(self, samples: Samples, count: int) -> None:
        assert samples.normals is not None
        points, normals = (part[:count].cpu().numpy() for part in (samples.points, samples.normals))
        points, normals = points[normals.any(axis=1)], normals[normals.any(axis=1)]
        near = cKDTree(points, balanced_tree=False).query(points[:_PROBES], min(_NEIGHBOURS, len(points) // 4))[1][
            :, 1:
        ]
        offsets, own = points[near] - points[: len(near), None], normals[: len(near), None]
        self.distances, self.cosines = length(offsets), dot(own, normals[near])
        self.heights = dot(offsets, unit(own + np.copysign(1, self.cosines)[..., None] * normals[near]))
        self.count = len(points)

    def opposite(self) -> np.ndarray:
        """The median height of the neighbours that face the other way, at the probes that have a few."""
        is_opposed = self.cosines < -_PARALLEL
        return np.nanmedian(np.where(is_opposed, self.heights, np.nan)[is_opposed.sum(axis=1) >= 3], axis=1)


def flaw_of_normals(samples: Samples) -> Flaw | None:
    """For shuffled samples with normals."""
    assert samples.normals is not None
    if samples.normals[:_COARSE_POINTS].any(1).double().mean() < 1 - _MUCH:
        return "missing"
    fine = _Neighbourhoods(samples, _POINTS)
    # Deep noise hides the tangent planes from near neighbours, and detail hides them from far ones.
    if not (_lie_across(fine) or _lie_across(_Neighbourhoods(samples, _COARSE_POINTS))):
        return "nonsense"
    # A wall's other side lies behind a point; a flipped normal lies beside it.
    is_aligned = fine.cosines > _PARALLEL
    beside = np.quantile(np.abs(fine.heights[is_aligned]), 0.7) + 0.005 * np.median(fine.distances)
    return "unoriented" if (np.abs(fine.opposite()) < beside).sum() > _SOME * len(fine.heights) else None


def _lie_across(around: _Neighbourhoods) -> bool:
    """Whether, in most places, many neighbours share a point's normal, and lie in the plane square to it."""
    in_plane = (np.abs(around.cosines) > 0.8) & (np.abs(around.heights) < 0.2 * around.distances)
    return bool((in_plane.mean(axis=1) > 0.25).mean() > 0.55)


def thin_walls(samples: Samples) -> ThinWalls:
    """For shuffled samples with sound normals."""
    around = _Neighbourhoods(samples, _POINTS)
    shares = np.pi * around.distances[:, -1] ** 2 / (1 + (around.cosines > -0.5).sum(axis=1))
    heights, few = around.opposite(), int(_SOME * len(shares))
    wall, slit = (float(np.sort(np.r_[side[side > 0], np.full(few + 1, np.inf)])[few]) for side in (-heights, heights))
    return ThinWalls(float(np.median(shares)) * around.count, wall, slit)


def one_side(samples: Samples) -> Tensor:
    """The points that face about the same way as the first, among which no wall has both its sides."""
    assert samples.normals is not None
    # Tilted, so that no face of a box lies on the dividing line.
    view = samples.normals[samples.normals.any(1)][0] + samples.normals.new_tensor([0.3, 0.41, 0.23])
    return samples.points[samples.normals @ view > 0]
