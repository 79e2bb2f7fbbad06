"""A fitted surface's area and volume."""

from typing import NamedTuple

import numpy as np

from gamla_core.geometry.applicability import require
from gamla_core.geometry.newton import project_to_level
from gamla_core.meshes.editing import split_edges
from gamla_core.meshes.measures import area_vectors, dot, length
from gamla_core.meshes.topology import Topology
from gamla_core.model.manifold import Manifold
from gamla_core.model.mesh_distance import MeshDistance


class Quantities(NamedTuple):
    """In the user's unit. `volume` is None unless the surface is closed."""

    area: float
    volume: float | None


def is_design(manifold: Manifold) -> bool:
    """Whether the surface came as a mesh, so that R = 0 is exactly its `triangles`."""
    return type(manifold.equation) is MeshDistance


def triangles(manifold: Manifold) -> tuple[np.ndarray, np.ndarray]:
    """The finest mesh that the model holds, in its frame, with vertices on R = 0."""
    if isinstance(manifold.equation, MeshDistance):
        return manifold.equation.vertices, manifold.equation.faces
    return manifold.mesh.vertices, manifold.mesh.cells


def quantities(manifold: Manifold) -> Quantities:
    """Exact for a design. Elsewhere chords fall short by their length squared, which Richardson's rule removes."""
    control_mesh, (vertices, faces) = require(manifold, "quantities"), triangles(manifold)
    sizes = _area_and_volume(vertices, faces)
    if not is_design(manifold):
        topology = Topology(faces)
        starts = manifold.tensor(np.r_[vertices, vertices[topology.edges].mean(axis=1)])
        feet = project_to_level(manifold.equation, starts, control_mesh.spacing).points.cpu().numpy()
        halved = split_edges(topology, np.ones(len(topology.edges), dtype=bool))
        sizes = (4 * _area_and_volume(feet, halved) - _area_and_volume(feet, faces)) / 3
    is_closed = control_mesh.orientable and not control_mesh.on_boundary.any()
    area, volume = (np.abs(sizes) * manifold.frame.scale ** np.array([2, 3])).tolist()
    return Quantities(area, volume if is_closed else None)


def _area_and_volume(vertices: np.ndarray, faces: np.ndarray) -> np.ndarray:
    """The volume is by the divergence theorem."""
    vectors = area_vectors(vertices, faces)
    return np.array([length(vectors).sum(), dot(vectors, vertices[faces[:, 0]]).sum() / 3])
