"""Curvature and stretch from the derivatives of the normals and of the decoder, in the model's frame."""

from dataclasses import dataclass
from functools import partial

import numpy as np
import torch
from torch import Tensor

from gamla_core.geometry.projection import ClosestPoints, closest_points
from gamla_core.model.manifold import Manifold
from gamla_core.model.protocols import Equation
from gamla_core.numerics.blocks import in_blocks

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
    """(N, 2): the most and the least chart length that a unit step on a surface takes."""
    tangents = manifold.chart.jet(coordinates)[1]
    a, b, _, c = (tangents @ tangents.mT).flatten(1).cpu().numpy().T
    middle, spread = (a + c) / 2, np.hypot((a - c) / 2, b)
    return np.maximum(np.c_[middle - spread, middle + spread], 1e-24) ** -0.5


def packed_curvatures(manifold: Manifold, points: Tensor) -> Tensor:
    """(N, 8): the two curvatures and their two directions, at the foot points."""
    curvatures, directions = principal_curvatures(manifold.equation, closest_points(manifold, points))
    return torch.cat([curvatures, directions.flatten(1)], dim=1)
