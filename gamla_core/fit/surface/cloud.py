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

POINTS_PER_PATCH = 7
_MOST_PATCHES = 60_000
_FEWEST_PATCHES = 2_200
_PLANE_NEIGHBOURS = 12
_DENSEST = 1.7
_VOXELS = 96
_LINE_LIKE = 0.05
_MOST_HALVINGS = 8
_FEWEST_THINNED = 600
_FEWEST_RESOLVING = 40


@dataclass(frozen=True, eq=False)
class Cloud:
    """Shuffled points with unoriented normals; `gaps` is the side of the square of surface that each stands for."""

    points: np.ndarray
    normals: np.ndarray
    gaps: np.ndarray

    @cached_property
    def tree(self) -> cKDTree:
        return cKDTree(self.points, balanced_tree=False)

    @property
    def area(self) -> float:
        return float(np.square(self.gaps).sum())

    def first(self, count: int) -> "Cloud":
        if count >= len(self.points):
            return self
        return Cloud(self.points[:count], self.normals[:count], self.gaps[:count] * (len(self.points) / count) ** 0.5)


def is_noisy(scales: Scales) -> bool:
    """Whether noise rather than detail limits the fit, so that points need averaging before they are used."""
    return scales.neighbours > 40 and not (scales.wall and scales.noise < 0.5 * scales.spacing)


def is_plain(scales: Scales) -> bool:
    """Whether the surface is so smooth that a rough cloud will do until a trend or wider fits replace it."""
    return scales.neighbours > 300 and not scales.wall


def build_cloud(samples: Samples, scales: Scales, rng: np.random.Generator) -> Cloud:
    """`samples` are shuffled. Noise leaves less detail to resolve, so fewer of them are kept."""
    each = max(POINTS_PER_PATCH, scales.neighbours / 10 if is_noisy(scales) and not scales.wall else 0)
    patches = np.clip(len(samples) / each, _FEWEST_PATCHES, _MOST_PATCHES)
    chosen = even_sample(samples, int(patches * POINTS_PER_PATCH), rng)
    if not is_noisy(scales):
        return _measured(chosen, None, rng)
    points, normals = _denoised(samples.points, chosen.points, scales, rng)
    return _measured(replace(chosen, points=points), normals, rng)


def _denoised(points: Tensor, chosen: Tensor, scales: Scales, rng: np.random.Generator) -> tuple[Tensor, Tensor]:
    """The chosen points moved onto local fits of all, and their normals."""
    rough, step = is_plain(scales), 1
    if rough:
        # A rough cloud needs no more than a few hundred points to each local fit.
        step = max(1, min(scales.neighbours // 400, len(points) // len(chosen)))
    resolving = max(scales.resolving // step, min(scales.resolving, _FEWEST_RESOLVING))
    fewer = replace(
        scales, spacing=scales.spacing * step**0.5, neighbours=scales.neighbours // step, resolving=resolving
    )
    smoothed = smooth(points[::step], 2, queries=chosen, scales=fewer, rough=rough, seed=int(rng.integers(2**31)))
    return smoothed.points, smoothed.normals


def _measured(chosen: Samples, normals: Tensor | None, rng: np.random.Generator) -> Cloud:
    """With each point's plane and share of the area, and thinned where they crowd."""
    distances, near, variances, planes = _planes(chosen.points)
    for _ in range(_MOST_HALVINGS):
        # Along a scan line, neighbours show no plane. Thin there until they reach the next line.
        in_line = (variances[:, 1] < _LINE_LIKE * variances[:, 0]).double()[near].mean(1) > 0.3
        if in_line.double().mean() < 0.02 or len(chosen) < _FEWEST_THINNED:
            break
        kept = ~in_line | torch.from_numpy(rng.random(len(chosen)) < 0.5).to(in_line)
        chosen, normals = chosen[kept], None
        distances, near, variances, planes = _planes(chosen.points)
    normals = planes if normals is None else normals
    areas = (distances[:, -1].square() * (np.pi / (near.shape[1] - 1)))[near].mean(1).cpu().numpy()
    # A few far-flung points must not set the scale for all.
    areas = np.minimum(areas, np.quantile(areas, 0.995))
    chance = np.minimum(1, _DENSEST * areas / areas.mean())
    even = rng.random(len(areas)) < chance
    return Cloud(chosen.points.cpu().numpy()[even], normals.cpu().numpy()[even], np.sqrt(areas[even] / chance[even]))


def _planes(points: Tensor) -> tuple[Tensor, Tensor, Tensor, Tensor]:
    """Distances and indices of each point's neighbours, their variances, widest first, and their normal."""

    def fit(distances: Tensor, near: Tensor) -> tuple[Tensor, Tensor]:
        weights = 1.1 - (distances / distances[:, -1:].clamp(min=1e-300)).square()
        _, variances, axes = principal_frames(gather(points, near), weights)
        return variances, axes[:, -1]

    distances, near = NeighbourIndex(points).query(points, _PLANE_NEIGHBOURS)
    variances, normals = in_blocks(fit, distances, near, size=8_192)
    return distances, near, variances, normals


def even_sample(samples: Samples, count: int, rng: np.random.Generator) -> Samples:
    """About `count` of the points, in order, leaving out the most where they lie densest."""
    points = samples.points
    if len(points) <= count:
        return samples
    low, high = points.min(0).values, points.max(0).values
    # Voxels hold a few kept points each, whatever the shape; finer ones would favour the fringe of the noise.
    across = int(np.clip(count**0.5 / 4, 8, _VOXELS))
    voxels = ((points - low) * ((across - 1) / (high - low).max())).long()
    voxel = (voxels * across ** torch.arange(3, device=points.device)).sum(1).cpu().numpy()
    counts = np.bincount(voxel)
    filled = np.sort(counts[counts > 0])
    kept_at_cap = np.cumsum(filled) + filled * np.arange(len(filled))[::-1]
    cap = np.interp(count, np.r_[0, kept_at_cap], np.r_[0, filled])
    return samples[torch.from_numpy(rng.random(len(points)) * counts[voxel] < cap).to(points.device)]
