"""The triangles on which a surface is divided into faces."""

from dataclasses import dataclass
from functools import cached_property
from typing import Self

import numpy as np

from gamla_core.errors import InputError
from gamla_core.meshes.creases import CreasedMesh
from gamla_core.meshes.measures import area_vectors, centres, dihedral_angles, edge_lengths, face_areas, length, unit
from gamla_core.meshes.topology import Topology, among, component_labels, groups, reverse_faces
from gamla_core.model.curved_mesh import CurvedMesh
from gamla_core.model.manifold import Manifold
from gamla_core.model.mesh_distance import MeshDistance
from gamla_core.numerics import limits

COPLANAR = np.radians(0.05)
# A given mesh is dense if it has this many times the control mesh's faces, and a design if this share of edges is flat.
_DENSE, _DESIGNED = 3, 0.1
# The default tolerance, in standard deviations of the noise, and at least in bounding radii.
_NOISES, _FINEST = 3.0, 1e-3
# Of a tolerance that is given, in bounding radii.
_RANGE = 1e-6, 0.1


@dataclass(frozen=True, eq=False)
class SourceMesh:
    """Consistently wound triangles in the model's frame.

    is_crease: (J,) for each of the topology's joins.
    is_given: whether this is the user's own mesh. A design's has its vertices on the true surfaces, and edges
        along the borders of its faces, even where those meet smoothly.
    """

    vertices: np.ndarray
    topology: Topology
    is_crease: np.ndarray
    is_given: bool

    @classmethod
    def of(cls, manifold: Manifold) -> Self:
        control, given = manifold.mesh, manifold.equation
        if isinstance(given, MeshDistance) and not isinstance(given, CurvedMesh) and control.orientable:
            topology = Topology(given.faces)
            is_flat = dihedral_angles(given.vertices, topology) < COPLANAR
            if len(given.faces) < _DENSE * len(control.cells) or is_flat.mean() > _DESIGNED:
                mesh = CreasedMesh(given.vertices, given.sources, given.wedge_normals, given.wedges)
                return cls(given.vertices, topology, mesh.is_crease(topology), True)
        # A one-sided surface cannot be wound one way, so it stays open along one seam.
        turned = control.topology.turned_faces() & (not control.orientable)
        wound = Topology(reverse_faces(control.cells, turned))
        sources, faces = wound.split(wound.inconsistent)
        topology = Topology(faces)
        edges = sources[topology.sides[topology.joins[:, 0]]]
        return cls(control.vertices[sources], topology, among(edges, control.creases), False)

    @property
    def faces(self) -> np.ndarray:
        return self.topology.faces

    @cached_property
    def radius(self) -> float:
        return float(length(self.vertices - (self.vertices.min(axis=0) + self.vertices.max(axis=0)) / 2).max())

    @cached_property
    def areas(self) -> np.ndarray:
        return face_areas(self.vertices, self.faces)

    @cached_property
    def centres(self) -> np.ndarray:
        return centres(self.vertices, self.faces)

    @cached_property
    def normals(self) -> np.ndarray:
        return unit(area_vectors(self.vertices, self.faces))

    @cached_property
    def side_lengths(self) -> np.ndarray:
        return edge_lengths(self.vertices, self.topology.sides).reshape(-1, 3)

    @cached_property
    def heights(self) -> np.ndarray:
        return 2 * self.areas / (self.side_lengths.max(axis=1) + 1e-300)

    @cached_property
    def bends(self) -> np.ndarray:
        return dihedral_angles(self.vertices, self.topology)

    @cached_property
    def neighbours(self) -> np.ndarray:
        """(F, 3) the face across each side, or -1 across a crease or the boundary."""
        across, joins = np.full(self.faces.size, -1), self.topology.joins[~self.is_crease]
        across[joins] = joins[:, ::-1] // 3
        return across.reshape(-1, 3)

    def components(self, members: np.ndarray) -> np.ndarray:
        """Labels for the faces `members`, of those that hang together without crossing a crease."""
        place = np.full(len(self.faces) + 1, -1)
        place[members] = np.arange(len(members))
        across = place[self.neighbours[members]]
        own, side = np.nonzero(across >= 0)
        return component_labels(np.c_[own, across[own, side]], len(members))

    def connected(self, members: np.ndarray) -> list[np.ndarray]:
        """The faces `members`, by their `components`."""
        return groups(members, self.components(members)) if len(members) else []


def tolerance_of(manifold: Manifold, mesh: SourceMesh, tolerance: float | None) -> float:
    """The user's `tolerance` in the model's frame, or the default."""
    limits.LENGTH.check(tolerance=tolerance)
    if tolerance is not None:
        low, high = mesh.radius * manifold.frame.scale * np.array(_RANGE)
        if not low <= tolerance <= high:
            raise InputError(
                f"tolerance={tolerance:g} cannot be used on this surface: give a length from {low:.2g} to {high:.2g}."
            )
        return tolerance / manifold.frame.scale
    noise = manifold.report.noise / manifold.frame.scale if manifold.report else 0.0
    return max(_NOISES * noise, _FINEST * mesh.radius)
