"""Take the zigzag out of the seams between charts, by Laplacian smoothing along them."""

from dataclasses import replace

import numpy as np

from gamla_core.meshes.measures import signed_areas
from gamla_core.meshes.topology import Topology, neighbour_mean
from gamla_core.model.control_mesh import ControlMesh

_STEPS = 4
_LEAST_AREA = 0.3


def straightened(control_mesh: ControlMesh) -> ControlMesh:
    """Seam vertices slide towards their neighbours on the seam, alike in space and in both charts."""
    sources, corners = control_mesh.sources, control_mesh.corners
    along = neighbour_mean(Topology(corners).boundary, len(sources), own_weight=2)
    on_one_seam = (np.bincount(sources) == 2) & ~control_mesh.on_boundary
    on_one_seam[control_mesh.creases] = False
    values = np.c_[control_mesh.coordinates, control_mesh.vertices[sources]]
    least = _LEAST_AREA * signed_areas(control_mesh.coordinates, corners)
    for _ in range(_STEPS if on_one_seam.any() else 0):
        moves, free = along @ values - values, on_one_seam.copy()
        while True:
            moved = values + moves * free[sources, None]
            squashed = control_mesh.cells[signed_areas(moved[:, :2], corners) < least]
            if not free[squashed].any():
                break
            free[squashed] = False
        values = moved
    vertices = control_mesh.vertices.copy()
    vertices[sources] = values[:, 2:]
    return replace(control_mesh, vertices=vertices, coordinates=values[:, :2].copy())
