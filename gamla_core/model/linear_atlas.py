"""Round one for a surface with creases or fine parts: the control mesh's own charts, linear on each triangle."""

from dataclasses import dataclass

import numpy as np
from torch import Tensor

from gamla_core.model.control_mesh import ControlMesh
from gamla_core.model.protocols import Chart
from gamla_core.numerics.backend import host, like


@dataclass(frozen=True, eq=False)
class LinearAtlas(Chart):
    """Unlike a spline it folds sharply, and follows faces of any width. Past its edge, a chart goes on flat."""

    control_mesh: ControlMesh

    def encode(self, points: Tensor) -> Tensor:
        mesh = self.control_mesh
        return like(points, mesh.in_space(host(points)).blend(mesh.coordinates, mesh.corners))

    def jet(self, coordinates: Tensor) -> tuple[Tensor, Tensor]:
        mesh, places = self.control_mesh, host(coordinates)
        cell = mesh.in_chart(places).cell
        flat, corners = mesh.coordinates[mesh.corners[cell]], mesh.vertices[mesh.cells[cell]]
        (a, b), (c, d) = (flat[:, 1:] - flat[:, :1]).transpose(1, 2, 0)
        inverse = np.array([[d, -b], [-c, a]]) * (a * d - b * c) / np.maximum(np.square(a * d - b * c), 1e-60)
        tangents = inverse.transpose(2, 0, 1) @ (corners[:, 1:] - corners[:, :1])
        points = corners[:, 0] + ((places - flat[:, 0])[:, None] @ tangents)[:, 0]
        return like(coordinates, points), like(coordinates, tangents)
