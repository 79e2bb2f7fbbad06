"""Normals, curvature and stretch from the derivatives of R and of the decoder, in the model's frame."""

from dataclasses import dataclass
from functools import partial

import numpy as np
import torch
from torch import Tensor

from gamla_core.blocks import in_blocks
from gamla_core.geometry.projection import project
from gamla_core.manifold import Manifold
from gamla_core.networks.protocols import Equation

_BLOCK = 4_096


@dataclass(frozen=True, eq=False)
class Curvature:
    """Principal curvatures k1 >= k2 in 1/length, positive on a sphere, and their unit `directions` (N, 2, 3)."""

    k1: np.ndarray
    k2: np.ndarray
    directions: np.ndarray

    @property
    def gaussian(self) -> np.ndarray:
        return self.k1 * self.k2

    @property
    def mean(self) -> np.ndarray:
        return (self.k1 + self.k2) / 2


def _derivatives(equation: Equation, points: Tensor, second: bool) -> tuple[Tensor, ...]:
    with torch.enable_grad():
        points = points.detach().requires_grad_()
        (gradient,) = torch.autograd.grad(equation(points).sum(), points, create_graph=second)
        if not second:
            return (gradient,)
        rows = [torch.autograd.grad(column.sum(), points, retain_graph=True)[0] for column in gradient.unbind(1)]
    return gradient.detach(), torch.stack(rows, dim=1)


def normals(equation: Equation, feet: Tensor) -> Tensor:
    """(N, n) unit vectors along the gradient of R."""
    gradient = in_blocks(partial(_derivatives, equation, second=False), feet, size=_BLOCK)[0]
    return torch.nn.functional.normalize(gradient, dim=1)


def tangent_planes(normals: Tensor) -> Tensor:
    """(N, 2, 3): two unit vectors that make a right-handed frame with each unit normal."""
    least = torch.eye(3).to(normals)[normals.abs().argmin(1)]
    first = torch.nn.functional.normalize(torch.linalg.cross(normals, least), dim=1)
    return torch.stack([first, torch.linalg.cross(normals, first)], dim=1)


def principal_curvatures(equation: Equation, feet: Tensor) -> tuple[Tensor, Tensor, Tensor]:
    """Normals (N, 3), curvatures (N, 2), largest first, and directions (N, 2, 3) of the level sets through `feet`."""
    gradient, hessian = in_blocks(partial(_derivatives, equation, second=True), feet, size=_BLOCK)
    size = gradient.norm(dim=1, keepdim=True).clamp(min=1e-300)
    normal = gradient / size
    plane = tangent_planes(normal)
    a, b, _, c = (plane @ hessian @ plane.mT / size[..., None]).flatten(1).unbind(1)
    middle, spread, angle = (a + c) / 2, torch.hypot((a - c) / 2, b), torch.atan2(2 * b, a - c) / 2
    turn = torch.stack([angle.cos(), angle.sin(), -angle.sin(), angle.cos()], dim=1).view(-1, 2, 2)
    return normal, torch.stack([middle + spread, middle - spread], dim=1), turn @ plane


def chart_scales(manifold: Manifold, coordinates: Tensor) -> np.ndarray:
    """(N, 2): the most and the least chart length that a unit step on a surface takes."""
    tangents = manifold.chart.jet(coordinates)[1]
    a, b, _, c = (tangents @ tangents.mT).flatten(1).cpu().numpy().T
    middle, spread = (a + c) / 2, np.hypot((a - c) / 2, b)
    return np.maximum(np.c_[middle - spread, middle + spread], 1e-24) ** -0.5


def packed_curvatures(manifold: Manifold, points: Tensor) -> Tensor:
    """(N, 8): the two curvatures and their two directions, at the foot points."""
    _, curvatures, directions = principal_curvatures(manifold.equation, project(manifold, points))
    return torch.cat([curvatures, directions.flatten(1)], dim=1)
