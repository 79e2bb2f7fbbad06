"""Curvature and stretch from the derivatives of the normals and of the decoder, in the model's frame."""

from dataclasses import dataclass
from functools import partial

import numpy as np
import torch
from torch import Tensor

from gamla_core.geometry.projection import ClosestPoints, closest_points, nearest, place
from gamla_core.model.manifold import Manifold
from gamla_core.model.protocols import Equation
from gamla_core.numerics.blocks import in_blocks
from gamla_core.numerics.linear import orthonormal

_BLOCK, _NUMBERS_AT_ONCE = 4_096, 500_000
_STEP = 1e-4


@dataclass(frozen=True, eq=False)
class Curvature:
    """Principal curvatures k1 >= k2 in 1/length, positive on a sphere, and their unit `directions` (N, 2, 3).

    A surface in more columns bends in several directions at once. It has only `gaussian`, and the rest are NaN.
    """

    k1: np.ndarray
    k2: np.ndarray
    directions: np.ndarray
    gaussian: np.ndarray

    @property
    def mean(self) -> np.ndarray:
        return (self.k1 + self.k2) / 2


def tangent_planes(normals: Tensor) -> Tensor:
    """(N, 2, 3): two unit vectors that make a right-handed frame with each unit normal."""
    least = torch.eye(3).to(normals)[normals.abs().argmin(1)]
    first = torch.nn.functional.normalize(torch.linalg.cross(normals, least), dim=1)
    return torch.stack([first, torch.linalg.cross(normals, first)], dim=1)


def _turning(equation: Equation, feet: Tensor, facing: Tensor, planes: Tensor) -> tuple[Tensor]:
    """(N, 2, 2): how the normal turns along each tangent."""
    with torch.enable_grad():
        feet = feet.detach().requires_grad_()
        field = equation.normals(feet)
        # On a surface with no sides, the normal may face the other way from one call to the next.
        planes_facing = planes * (field.detach() * facing).sum(1).sign()[:, None, None]
        leans = (planes_facing * field[:, None]).sum((0, 2))
        rows = [torch.autograd.grad(lean, feet, retain_graph=True)[0] for lean in leans]
    return ((torch.stack(rows, dim=1)[:, :, None] * planes[:, None]).sum(3),)


def principal_curvatures(equation: Equation, at: ClosestPoints) -> tuple[Tensor, Tensor]:
    """Curvatures (N, 2), largest first, and their directions (N, 2, 3)."""
    plane = tangent_planes(at.normals)
    a, b, other_b, c = in_blocks(partial(_turning, equation), *at, plane, size=_BLOCK)[0].flatten(1).unbind(1)
    b = (b + other_b) / 2
    middle, spread, angle = (a + c) / 2, torch.hypot((a - c) / 2, b), torch.atan2(2 * b, a - c) / 2
    turn = torch.stack([angle.cos(), angle.sin(), -angle.sin(), angle.cos()], dim=1).view(-1, 2, 2)
    return torch.stack([middle + spread, middle - spread], dim=1), turn @ plane


def chart_scales(manifold: Manifold, coordinates: Tensor) -> np.ndarray:
    """(N, m): the chart lengths that unit steps on the manifold take along its principal directions, longest first."""

    def squares(block: Tensor) -> tuple[Tensor]:
        tangents = manifold.chart.jet(block)[1]
        return (torch.linalg.eigvalsh(tangents @ tangents.mT),)

    return in_blocks(squares, coordinates, size=_rows_at_once(manifold))[0].clamp(min=1e-24).rsqrt().cpu().numpy()


def unit_tangents(manifold: Manifold, points: Tensor) -> Tensor:
    """(N, m, n) orthonormal, at the foot points: the first along z1, and each next as near its own as it can be."""
    if manifold.kind != "surface":
        return orthonormal(manifold.chart.jet(manifold.chart.encode(points))[1])
    coordinates, (_, normals) = place(manifold, points)
    # R knows finer detail than the decoder does.
    tangents = manifold.chart.jet(coordinates)[1]
    return orthonormal(tangents - tangents @ normals[..., None] * normals[:, None])


def unit_normals(manifold: Manifold, points: Tensor) -> Tensor:
    """(N, n) at the foot points, in codimension one."""
    feet, normals = nearest(manifold, points)
    return manifold.equation.normals(feet) if normals is None else normals


def gaussian_curvatures(manifold: Manifold, coordinates: Tensor) -> Tensor:
    """(N,) of a surface in any number of columns, by Gauss's equation from the decoder's second fundamental form."""

    def of_block(block: Tensor) -> tuple[Tensor]:
        tangents = manifold.chart.jet(block)[1]
        plane, steps = orthonormal(tangents), _STEP * torch.eye(2).to(block)
        bends = [(manifold.chart.jet(block + step)[1] - tangents) / _STEP for step in steps]
        first, second = (bend - bend @ plane.mT @ plane for bend in bends)
        products = (first[:, 0] * second[:, 1] - first[:, 1] * second[:, 0]).sum(1)
        return (products / torch.linalg.det(tangents @ tangents.mT),)

    return in_blocks(of_block, coordinates, size=_rows_at_once(manifold))[0]


def _rows_at_once(manifold: Manifold) -> int:
    return _NUMBERS_AT_ONCE // (manifold.dim * manifold.ambient_dim) + 1


def packed_curvatures(manifold: Manifold, points: Tensor) -> Tensor:
    """(N, 8): the two curvatures and their two directions, at the foot points."""
    curvatures, directions = principal_curvatures(manifold.equation, closest_points(manifold, points))
    return torch.cat([curvatures, directions.flatten(1)], dim=1)
