"""Quick denoising in two or three columns: one quadric for each cell of a grid, fitted to the means of finer cells.

Least squares on the means, weighted by their counts, is nearly least squares on the points. No point needs a search.
"""

from dataclasses import replace

import torch
from torch import Tensor

from gamla_core.numerics.blocks import in_blocks
from gamla_core.numerics.neighbours import NeighbourIndex
from gamla_core.numerics.ordering import in_rows
from gamla_core.pointcloud.local_fits import (
    LeastSquares,
    Planes,
    depth_in_ball,
    fewest_neighbours,
    gather,
)
from gamla_core.pointcloud.noise_estimation import Scales
from gamla_core.pointcloud.outliers import find_outliers
from gamla_core.pointcloud.thinning import Voxels

# A patch covers the length or area of so many voxels; a cell is so many wide.
_VOXELS_A_PATCH, _VOXELS_A_CELL = 14.5, 1.8
# In points. Wider patches leave little less noise, and their middles sag.
_WIDEST = 240


def smooth_by_voxel(points: Tensor, dim: int, scales: Scales) -> tuple[Tensor, Tensor]:
    """The points (N, n) moved onto their manifold, and (N,) which are outliers."""
    size = max(min(scales.neighbours, _WIDEST), scales.resolving)
    side = scales.spacing * (size / _VOXELS_A_PATCH) ** (1 / dim)
    fine = Voxels.of(points, side)
    cells = Voxels.of(fine.means, _VOXELS_A_CELL * side, fine.counts)
    index, is_outlier = NeighbourIndex(fine.means), torch.zeros_like(fine.counts, dtype=torch.bool)
    lone = cells.means[cells.counts <= 2]
    if (index.query(lone, 4)[0][:, -1] > 2 * side + 2 * scales.noise).any():
        is_outlier = find_outliers(fine.means, dim, scales=replace(scales, resolving=1))
        index = NeighbourIndex(fine.means[~is_outlier])
    counts = fine.counts[~is_outlier]
    members = max(fewest_neighbours(dim), round(size * len(counts) / len(points)))
    # About a bend, a voxel's mean lies inside the surface, and noise outside it.
    blur = side**2 / 12 * (1 - len(counts) / len(points)) - scales.noise**2

    def moves(own: Tensor, seeds: Tensor) -> tuple[Tensor]:
        distances, near = index.query(seeds, members)
        weights = (depth_in_ball(distances) * counts[near]).float()
        planes = Planes((gather(index.points, near) - seeds[..., None]).float(), weights, dim)
        fits = LeastSquares(planes.terms, weights)
        coefficients = fits.coefficients(planes.heights)
        misfit = fits.mean((planes.heights - coefficients @ fits.basis).square().mean(1)) / scales.noise**2
        terms, heights = planes.place((gather(points, own) - seeds[..., None]).float())
        monomials = coefficients @ fits.to_monomials
        fitted = monomials @ terms - blur * planes.bending(monomials)[..., :1]
        # Where the quadric misses by more than the noise, as at an edge, points go only part of the way.
        steps = (fitted - heights) / misfit.clamp_min(1)[:, None, None]
        return (steps.mT @ planes.frames[:, dim:],)

    labels, is_outlier = cells.labels[fine.labels], is_outlier[fine.labels]
    rows, places = in_rows(labels, round(2 * len(points) / len(cells.means)))
    steps = in_blocks(moves, rows, cells.means[labels[rows[:, 0]]], size=1_024)[0].flatten(0, 1)[places]
    return points + steps * ~is_outlier[:, None], is_outlier
