"""Depths or coordinates that were rounded so coarsely that the points lie on terraces."""

import numpy as np
import torch
from scipy.ndimage import median_filter
from torch import Tensor

from gamla_core.meshes.measures import dot, unit
from gamla_core.numerics.neighbours import NeighbourIndex
from gamla_core.pointcloud.local_fits import quadric_misfits

_PROBES, _MOST_SORTED = 128, 16_000
_FEWEST_LEVELS = 4
# In point spacings.
_SAME_LEVEL, _HIGHEST_STEP = 0.005, 10
# The standard deviation of a uniform error, in steps.
ROUNDING_ERROR = 12**-0.5


def rounding_steps(index: NeighbourIndex) -> Tensor | None:
    """(N,) the height of the terrace at each of the shuffled points (N, 3), or None if there are no terraces.

    A depth camera's steps grow with range, and its frame may have been turned since.
    """
    if len(index.points) < 8 * _PROBES:
        return None
    distances, near = index.query(index.points[:_PROBES], 96)
    spacing, points = float(distances[:, 12].median()) / 2, index.points.cpu().numpy()
    around = points[near.cpu().numpy()]
    offsets = around - around.mean(axis=1, keepdims=True)
    normals = np.linalg.eigh(offsets.mT @ offsets)[1][..., 0]
    directions = [*np.eye(3), *_common_plane(around[:, :4])]
    levels = [_levels(points[:_MOST_SORTED] @ direction, _SAME_LEVEL * spacing) for direction in directions]
    discrete = sum(each is not None for each in levels[:3])
    facing = np.median(np.abs(normals @ np.transpose(directions)), axis=0)
    for which in np.argsort(-facing):
        direction, level = directions[which], levels[which]
        # The rows and columns of a grid are levels too, but they come in pairs and lie across the surface.
        least_facing = 0.2 if which < 3 and discrete != 2 else 0.5 if discrete < 2 else 1
        if level is None or facing[which] <= least_facing:
            continue
        steps = np.interp(points @ direction, (level[1:] + level[:-1]) / 2, median_filter(np.diff(level), 5))
        is_level = np.abs((around[:, 1:5] - around[:, :1]) @ direction) < _SAME_LEVEL * spacing
        errors = torch.from_numpy(ROUNDING_ERROR * steps[:_PROBES]).to(index.points)
        fine, wide = (quadric_misfits(index.points, near[:, :size], 2) / errors for size in (16, 96))
        # Noise well above the rounding dithers it, and true steps are flat for longer.
        is_rounding = fine.median() < 1.7 and fine.quantile(0.65) > 0.3 and wide.quantile(0.35) > 0.35
        if is_rounding and is_level.mean() > 0.25 and np.median(steps) < _HIGHEST_STEP * spacing:
            return torch.from_numpy(steps).to(index.points)
        if discrete == 3:
            break
    return None


def _common_plane(corners: np.ndarray) -> list[np.ndarray]:
    """The normal that many of the small triangles among (S, 4, 3) neighbours share exactly, if there is one."""
    spokes = corners[:, 1:] - corners[:, :1]
    normals = unit(np.cross(spokes, np.roll(spokes, 1, axis=1)).reshape(-1, 3))
    is_alike = np.abs(normals @ normals.T) > 1 - 1e-6
    alike = normals[is_alike[is_alike.sum(axis=1).argmax()]]
    if len(alike) < 0.1 * len(normals):
        return []
    return [unit(np.median(alike * np.sign(dot(alike, alike[:1]))[:, None], axis=0))]


def _levels(values: np.ndarray, tolerance: float) -> np.ndarray | None:
    """The few values that most rows share, in order; None if they are spread out."""
    values = np.sort(values)
    gaps = np.diff(values)
    is_step = gaps > tolerance
    is_discrete = is_step.mean() < 0.15 and gaps[~is_step].sum() < 0.05 * gaps.sum()
    return values[np.r_[True, is_step]] if is_discrete and is_step.sum() >= _FEWEST_LEVELS else None
