"""Even subsets of shuffled points."""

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


def voxel_means(points: Tensor, side: float) -> Tensor:
    """The mean of the points in each cube of a grid that holds any."""
    voxels = distinct_rows((points / side).floor())[1]
    counts = voxels.bincount()
    return points.new_zeros(len(counts), points.shape[1]).index_add_(0, voxels, points) / counts[:, None]


def poisson_disc(tree: cKDTree, radius: float) -> np.ndarray:
    """Indices of a maximal set of the tree's points that lie over `radius` apart.

    Poisson-disc sampling by dart throwing (Cook, 1986), with the points in their order as the darts.
    """
    return independent_set(tree.query_pairs(radius, output_type="ndarray"), tree.n)
