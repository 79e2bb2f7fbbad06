"""A quick test for creases in a surface's points, in a time that does not grow with N."""

import math

import torch
from torch import Tensor

from gamla_core.numerics.neighbours import NeighbourIndex
from gamla_core.pointcloud.local_fits import LeastSquares, Planes, gather, normals_of
from gamla_core.pointcloud.noise_estimation import Scales

_MOST_POINTS, _FEWEST_POINTS = 32_000, 1_500
_PROBES, _TIGHTEST = 1_536, 64
_NEAR, _WIDE = 20, 96
_NOISE_DEPTHS = (0.3, 0.12, 0.04)
_ROUNDS = 4
_SHALLOWEST = math.radians(20)
# What a quadric gains over a plane by chance alone, in the noise's variance.
_CHANCE = 7
_ENOUGH = 0.1


def may_have_creases(points: Tensor, scales: Scales) -> bool:
    """Whether, where the shuffled `points` fit one quadric worst, two that meet at an angle often fit them."""
    # Fewer points leave the noise shallow beside their spacing: a faint crease stands out, and a narrow face is lost.
    counts = (len(points) * (depth * scales.spacing / max(scales.noise, 1e-9)) ** 2 for depth in _NOISE_DEPTHS)
    tried = {int(min(max(count, _FEWEST_POINTS), _MOST_POINTS, len(points))) for count in counts}
    return len(points) >= _FEWEST_POINTS and any(_creased(points[:count], scales.noise) > _ENOUGH for count in tried)


def _creased(points: Tensor, noise: float) -> float:
    """The share of the tightest places that look like a crease."""
    index = NeighbourIndex(points)
    around = gather(points, index.query(points[:_PROBES], _NEAR)[1])
    tightest = _quadrics(around, torch.ones_like(around[:, 0]))[2].topk(_TIGHTEST).indices
    around = gather(points, index.query(around[tightest].mean(2), _WIDE)[1])
    heights, normals, one, _ = _quadrics(around, torch.ones_like(around[:, 0]))
    # One first guess parts the points across the direction in which the normals turn most. At an acute edge the
    # quadric runs between the faces, so the other parts them by height.
    normals = normals - normals.mean(2, keepdim=True)
    across = torch.linalg.eigh(normals @ normals.mT).eigenvectors[:, None, :, -1]
    side = (across @ (around - around[..., :_NEAR].mean(2, keepdim=True)))[:, 0] > 0
    side, around, one = torch.cat([side, heights > 0]), around.repeat(2, 1, 1), one.repeat(2)
    for _ in range(_ROUNDS):
        sides = torch.cat([side, ~side])
        heights, normals, _, curved = _quadrics(around.repeat(2, 1, 1), sides + around.new_tensor(1e-6))
        # The sides part at the bisector. Giving each point to the nearer quadric would fit the noise.
        first, second = (heights * (heights * ~sides).sum(1, keepdim=True).sign()).chunk(2)
        side = first < second
    two = torch.minimum(first, second).square().sum(1) / (_WIDE - 12)
    meeting = normals.take_along_dim((first - second).abs().argmin(1).repeat(2)[:, None, None], 2)
    turn = 1 - torch.mul(*meeting.chunk(2)).sum((1, 2)).abs()
    # On an organic ridge the sides themselves bend by a good part of the angle between them.
    bend = ((1 - (normals * meeting).sum(1).abs()) * sides).sum(1) / sides.sum(1).clamp_min(1)
    is_even = (bend < 0.06 * turn.repeat(2)) | (curved < _CHANCE * noise**2)
    is_sharp = (turn > 1 - math.cos(_SHALLOWEST)) & torch.logical_and(*is_even.chunk(2))
    is_crease = is_sharp & (two < 1.2 * noise**2 + 0.01 * one) & (one > 1.8 * two)
    return float(torch.logical_or(*is_crease.chunk(2)).double().mean())


def _quadrics(around: Tensor, weights: Tensor) -> tuple[Tensor, Tensor, Tensor, Tensor]:
    """Points' heights (S, k) above their quadric, its normals (S, 3, k), its misfit, and its gain over a plane."""
    planes = Planes(around, weights, 2)
    fits = LeastSquares(planes.terms, weights)
    coefficients = fits.coefficients(planes.heights)
    slopes = planes.slopes(coefficients @ fits.to_monomials, planes.terms)
    heights = (fits.residuals(planes.heights) / (1 + slopes.square().sum(2)).sqrt())[:, 0]
    return (
        heights,
        normals_of(slopes, planes.frames),
        fits.misfit(heights.square()),
        coefficients[:, 0, 3:].square().sum(1),
    )
