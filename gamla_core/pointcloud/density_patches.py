"""The density of points in space about chosen places, each in its own frame. The unit of length is the noise's.

Noise blurs away all detail finer than its deviation, so samples about that far apart hold all that the points tell,
however many they are.
"""

from functools import cache
from typing import NamedTuple

import torch
from torch import Tensor

from gamla_core.numerics.eigen import principal_directions

_VOXEL = 0.6
# Radii along the frame's axes, and the step between samples.
PATCH, _WINDOW = ((7.6, 6.7, 5.1), 1.1), ((6.0, 6.0, 6.0), 1.5)
_WINDOW_DEVIATION = 2.8
REACH = 10.0
"""No patch sees farther from its seed."""


class Patches(NamedTuple):
    """centres (S, 3), axes as rows (S, 3, 3), and the points in a unit volume at each place of the stencil (S, M)."""

    centres: Tensor
    frames: Tensor
    densities: Tensor

    def local(self, points: Tensor) -> Tensor:
        """Points (S, Q, 3) in their patches' frames."""
        return (points - self.centres[:, None]) @ self.frames.mT


@cache
def stencil(radii: tuple[float, ...], step: float) -> Tensor:
    """(M, 3) the nodes of a lattice within an ellipsoid."""
    nodes = torch.cartesian_prod(*[torch.arange(-8, 9) * step] * 3)
    return nodes[(nodes / torch.tensor(radii)).norm(dim=1) <= 1]


def density_patches(points: Tensor, seeds: Tensor) -> Patches:
    """Of `points` (N, 3) round `seeds` (S, 3). Time and memory go with the volume of the seeds' bounding box."""
    low = seeds.amin(0) - REACH
    shape = ((seeds.amax(0) + REACH - low) / _VOXEL).long() + 1
    voxels = ((points - low) / _VOXEL).floor().long()
    voxels = voxels[((voxels >= 0) & (voxels < shape)).all(1)]
    grid = points.new_zeros(shape.tolist()).index_put_(tuple(voxels.T), points.new_ones(1), accumulate=True)
    # A binomial filter, so that the stencil's wider steps pass over no points.
    for axis in (0, 0, 1, 1, 2, 2):
        grid = grid.narrow(axis, 1, grid.shape[axis] - 1) + grid.narrow(axis, 0, grid.shape[axis] - 1)
    middle, half = low + shape * (_VOXEL / 2), (shape - 2) * (_VOXEL / 2)

    def sampled(centres: Tensor, frames: Tensor, nodes: Tensor) -> Tensor:
        places = (nodes @ (frames / half) + ((centres - middle) / half)[:, None]).flip(2)
        values = torch.nn.functional.grid_sample(grid[None, None], places[None, None], align_corners=False)
        return values[0, 0, 0] / (64 * _VOXEL**3)

    # Like shapes look alike about their centroid, along their principal axes, each turned to its longer tail.
    nodes = stencil(*_WINDOW).to(points)
    shares = sampled(seeds, torch.eye(3).to(points), nodes) * (-nodes.square().sum(1) / 2 / _WINDOW_DEVIATION**2).exp()
    shares = shares / shares.sum(1, keepdim=True).clamp_min(1e-12)
    shifts = shares @ nodes
    moments = (shares @ (nodes[:, :, None] * nodes[:, None]).flatten(1)).unflatten(1, (3, 3))
    frames = principal_directions(moments - shifts[:, :, None] * shifts[:, None])[1]
    along = frames @ nodes.T - frames @ shifts[..., None]
    frames = frames * torch.ones_like(frames[..., :1]).copysign((along * along * along) @ shares[..., None])
    return Patches(seeds + shifts, frames, sampled(seeds + shifts, frames, stencil(*PATCH).to(points)))
