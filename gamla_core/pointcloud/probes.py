"""Neighbourhoods of a few points, from which a cloud's noise is measured."""

import torch
from torch import Tensor

from gamla_core.numerics.neighbours import NeighbourIndex
from gamla_core.pointcloud.local_fits import LeastSquares, Planes, gather


def probe_balls(index: NeighbourIndex, count: int, size: int, centred: bool) -> tuple[Tensor, Tensor]:
    """Distances and neighbourhoods of the first points; `centred` first moves each to the middle of the noise."""
    probes = index.points[:count]
    if centred:
        probes = index.points[index.query(probes, size // 2)[1]].mean(1)
    distances, indices = index.query(probes, size)
    return distances, gather(index.points, indices)


def ball_planes(around: Tensor, dim: int) -> Planes:
    return Planes(around, torch.ones_like(around[:, 0]), dim)


def in_cylinder(planes: Planes, count: int) -> tuple[LeastSquares, Tensor]:
    """Quadrics and heights for the `count` points nearest each ball's axis: its edge cuts off the noise's tails."""
    count = min(planes.terms.shape[2], max(planes.terms.shape[1] + 4, count))
    inner = planes.terms[:, 1 : 1 + planes.dim].square().sum(1).topk(count, largest=False).indices[:, None]
    terms, heights = planes.terms.take_along_dim(inner, 2), planes.heights.take_along_dim(inner, 2)
    return LeastSquares(terms, torch.ones_like(terms[:, 0])), heights
