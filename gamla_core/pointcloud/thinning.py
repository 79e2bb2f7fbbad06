"""Even subsets of shuffled points."""

from typing import NamedTuple

import numpy as np
import torch
from scipy.spatial import cKDTree
from torch import Tensor

from gamla_core.meshes.topology import independent_set
from gamla_core.numerics.ordering import distinct_rows

_MOST_VOXELS = 96


def even_sample(points: Tensor, count: int, rng: np.random.Generator) -> Tensor:
    """(N,) marks about `count` points in space, by a cap on the number in each cell of a voxel grid."""
    if len(points) <= count:
        return torch.ones_like(points[:, 0], dtype=torch.bool)
    low, high = points.aminmax(dim=0)
    # Voxels hold a few kept points each, whatever the shape; finer ones would favour the fringe of the noise.
    across = int(np.clip(count**0.5 / 4, 8, _MOST_VOXELS))
    voxels = ((points - low) * ((across - 1) / (high - low).max())).long()
    voxel = (voxels * across ** torch.arange(3, device=points.device)).sum(1).cpu().numpy()
    counts = np.bincount(voxel)
    filled = np.sort(counts[counts > 0])
    kept_at_cap = np.cumsum(filled) + filled * np.arange(len(filled))[::-1]
    cap = np.interp(count, np.r_[0, kept_at_cap], np.r_[0, filled])
    return torch.from_numpy(rng.random(len(points)) * counts[voxel] < cap).to(points.device)


class Voxels(NamedTuple):
    """The cubes of a grid that hold any points: each point's cube (N,), and the cubes' means and counts."""

    labels: Tensor
    means: Tensor
    counts: Tensor

    @classmethod
    def of(cls, points: Tensor, side: float, counts: Tensor | None = None) -> "Voxels":
        """Each point may stand for a count of others."""
        labels = distinct_rows((points / side).floor())[1]
        counts = torch.ones_like(points[:, 0]) if counts is None else counts
        totals = labels.bincount(counts)
        return cls(labels, torch.stack([labels.bincount(each * counts) / totals for each in points.T], 1), totals)


def poisson_disc(tree: cKDTree, radius: float) -> np.ndarray:
    """Indices of a maximal set of the tree's points that lie over `radius` apart.

    Poisson-disc sampling by dart throwing (Cook, 1986), with the points in their order as the darts.
    """
    return independent_set(tree.query_pairs(radius, output_type="ndarray"), tree.n)
