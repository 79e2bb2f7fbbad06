"""The points that a surface is built from: evenly spread, thin, and each with its tangent plane."""

from dataclasses import dataclass, replace
from functools import cached_property

import numpy as np
import torch
from scipy.spatial import cKDTree
from torch import Tensor

from gamla_core.numerics.blocks import in_blocks
from gamla_core.numerics.neighbours import NeighbourIndex
from gamla_core.pointcloud.local_fits import gather, principal_frames
from gamla_core.pointcloud.noise_estimation import Scales
from gamla_core.pointcloud.samples import Samples
from gamla_core.pointcloud.smoothing import smooth
from gamla_core.pointcloud.thinning import even_sample

POINTS_PER_PATCH = 7
_MOST_PATCHES = 60_000
_FEWEST_PATCHES = 2_200
_PLANE_NEIGHBOURS = 12
_DENSEST = 1.7
_AMPLE_NEIGHBOURS = 200


@dataclass(frozen=True, eq=False)
class Cloud:
    """Shuffled points with unoriented normals.

    gaps: the side of the square of surface that each point stands for.
    measured: the same points as they were given, before any smoothing.
    is_provisional: they were smoothed with only part of the data, which is enough for the control mesh.
    """

    points: np.ndarray
    normals: np.ndarray
    gaps: np.ndarray
    measured: Samples | None = None
    is_provisional: bool = False

    @cached_property
    def tree(self) -> cKDTree:
        return cKDTree(self.points, balanced_tree=False)

    @property
    def area(self) -> float:
        return float(np.square(self.gaps).sum())

    def first(self, count: int) -> "Cloud":
        if count >= len(self.points):
            return self
        gaps, measured = self.gaps[:count] * (len(self.points) / count) ** 0.5, self.measured and self.measured[:count]
        return Cloud(self.points[:count], self.normals[:count], gaps, measured, self.is_provisional)


def is_noisy(scales: Scales) -> bool:
    """Whether noise rather than detail limits the fit, so that R's own patches would not average enough points."""
    return scales.neighbours > 40 and not (scales.wall and scales.noise < 0.5 * scales.spacing)


def build_cloud(samples: Samples, scales: Scales, rng: np.random.Generator, vertices: int = 0) -> Cloud:
    """`samples` are shuffled. Noise leaves less detail to resolve, so fewer are kept, but enough for `vertices`."""
    each = max(POINTS_PER_PATCH, scales.neighbours / 10 if is_noisy(scales) and not scales.wall else 0)
    patches = np.clip(len(samples) / each, max(_FEWEST_PATCHES, vertices), _MOST_PATCHES)
    is_chosen = even_sample(samples.points, int(patches * POINTS_PER_PATCH), rng)
    chosen = samples[is_chosen]
    if not is_noisy(scales):
        return _with_areas(chosen, chosen.points, None, rng)
    # Smoothing takes most of the time on a large cloud, and a trend may yet replace it.
    # An even sample favours the fringe of deep noise, so a large cloud keeps three other points to each chosen one.
    spare = len(samples) // len(chosen)
    step = 1 if scales.wall else max(1, min(scales.neighbours // _AMPLE_NEIGHBOURS, spare, max(4, spare // 4)))
    used = torch.cat([chosen.points, samples.points[~is_chosen]])[: len(samples) // step]
    smoothed = smooth(used, 2, scales=scales.thinned(step), effort="half" if step == 1 else "rough", trim=step == 1)
    points, normals = (part[: len(chosen)] for part in smoothed)
    return replace(_with_areas(chosen, points, normals, rng), is_provisional=step > 1)


def _with_areas(measured: Samples, points: Tensor, normals: Tensor | None, rng: np.random.Generator) -> Cloud:
    """With each point's plane and share of the area, by its nearest neighbours, and thinned where they are dense."""
    distances, near, planes = _planes(points)
    normals = planes if normals is None else normals
    areas = (distances[:, -1].square() * (np.pi / (near.shape[1] - 1)))[near].mean(1).cpu().numpy()
    # A few far-flung points must not set the scale for all.
    areas = np.minimum(areas, np.quantile(areas, 0.995))
    chance = np.minimum(1, _DENSEST * areas / areas.mean())
    even = rng.random(len(areas)) < chance
    gaps = np.sqrt(areas[even] / chance[even])
    return Cloud(points.cpu().numpy()[even], normals.cpu().numpy()[even], gaps, measured[torch.from_numpy(even)])


def _planes(points: Tensor) -> tuple[Tensor, Tensor, Tensor]:
    """Local PCA (Hoppe and others, 1992): neighbours' distances and indices, and the normal."""

    def fit(distances: Tensor, near: Tensor) -> tuple[Tensor]:
        weights = 1.1 - (distances / distances[:, -1:].clamp(min=1e-300)).square()
        return (principal_frames(gather(points, near), weights)[2][:, -1],)

    distances, near = NeighbourIndex(points).query(points, _PLANE_NEIGHBOURS)
    return distances, near, in_blocks(fit, distances, near, size=8_192)[0]
