"""A fitted curve's shape and bending, from its decoder."""

import torch
from torch import Tensor

from gamla_core.geometry.applicability import require
from gamla_core.model.curve import CurveChart
from gamla_core.model.manifold import Manifold
from gamla_core.shape import Shape


def curve(manifold: Manifold) -> Shape:
    """Segments along the curve, split at the seam of a closed component so that each vertex has one coordinate "z"."""
    control_mesh = require(manifold, "curve")
    fields = {"z": control_mesh.coordinates * manifold.frame.scale, "chart": control_mesh.coordinate_charts}
    return Shape(manifold.frame.leave(control_mesh.vertices[control_mesh.sources]), control_mesh.corners, fields)


def bending(manifold: Manifold, coordinates: Tensor) -> tuple[Tensor, Tensor, Tensor]:
    """Unit tangents and normals (N, n), and curvatures (N,), in the model's frame.

    In the plane the normal points the way that R grows, and a circle's curvature is positive. In more dimensions it
    points away from the centre of the bend, and the curvature has no sign.
    """
    assert isinstance(manifold.chart, CurveChart)
    velocity, turning = manifold.chart.decoder.derivatives(coordinates, ((1,), (2,))).unbind(1)
    tangents = torch.nn.functional.normalize(velocity, dim=1)
    inward = (turning - (turning * tangents).sum(1, keepdim=True) * tangents) / velocity.square().sum(1, keepdim=True)
    if manifold.ambient_dim == 2:
        normals = torch.stack([tangents[:, 1], -tangents[:, 0]], dim=1)
    else:
        normals = torch.nn.functional.normalize(-inward, dim=1)
    return tangents, normals, -(inward * normals).sum(1)


def packed_bending(manifold: Manifold, points: Tensor) -> Tensor:
    """(N, 1 + 2n): the curvature, tangent and normal at the foot points."""
    tangents, normals, curvatures = bending(manifold, manifold.chart.encode(points))
    return torch.cat([curvatures[:, None], tangents, normals], dim=1)
