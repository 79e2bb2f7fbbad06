"""Take the zigzag out of the seams between charts."""

from dataclasses import replace

import numpy as np

from gamla_core.meshes.measures import signed_areas
from gamla_core.meshes.topology import Topology, neighbour_mean
from gamla_core.model.control_mesh import Skeleton

_STEPS = 4
_LEAST_AREA = 0.3


def straightened(skeleton: Skeleton) -> Skeleton:
    """Seam vertices slide towards their neighbours on the seam, alike in space and in both charts."""
    sources, corners = skeleton.sources, skeleton.corners
    along = neighbour_mean(Topology(corners).rim, len(sources), own_weight=2)
    on_one_seam = (np.bincount(sources) == 2) & ~skeleton.on_rim
    values = np.c_[skeleton.coordinates, skeleton.vertices[sources]]
    least = _LEAST_AREA * signed_areas(skeleton.coordinates, corners)
    for _ in range(_STEPS if on_one_seam.any() else 0):
        moves, free = along @ values - values, on_one_seam.copy()
        while True:
            moved = values + moves * free[sources, None]
            squashed = skeleton.cells[signed_areas(moved[:, :2], corners) < least]
            if not free[squashed].any():
                break
            free[squashed] = False
        values = moved
    vertices = skeleton.vertices.copy()
    vertices[sources] = values[:, 2:]
    return replace(skeleton, vertices=vertices, coordinates=values[:, :2].copy())
