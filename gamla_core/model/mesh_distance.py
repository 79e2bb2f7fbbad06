"""R for a surface that came as a mesh: the exact signed distance to its triangles.

The sign is that of the angle-weighted pseudonormal at the closest point (Bærentzen and Aanæs, 2005), which is right
everywhere for a closed mesh that does not cross itself; beside folded slivers, which do, the winding number decides.
Past a boundary, R = 0 goes on in the tangent plane. Normals are interpolated within each region, so they are sharp at
creases, and curvature is that of the surface that the facets stand for.
"""

from collections.abc import Callable
from dataclasses import dataclass
from functools import cached_property
from typing import NamedTuple, Self

import numpy as np
from torch import Tensor

from gamla_core.meshes.creases import CreasedMesh
from gamla_core.meshes.locate import ExactLocator, Location, winding_search
from gamla_core.meshes.measures import area_vectors, dihedral_angles, dot, length, pseudonormals, unit
from gamla_core.meshes.topology import Topology
from gamla_core.model.protocols import Equation, Guess
from gamla_core.numerics.backend import host, like, xp
from gamla_core.numerics.linear import normalized
from gamla_core.numerics.neighbours import nearby_together

# Nearer than this, the direction from the closest point is rounding.
_ON_THE_MESH = 1e-9
_FOLDED = np.radians(120)


class Contact(NamedTuple):
    """Closest points of a mesh, and the signed distance with its gradient."""

    location: Location
    feet: np.ndarray
    distances: np.ndarray
    gradients: np.ndarray


@dataclass(frozen=True, eq=False)
class MeshDistance(Equation):
    """`vertices`, `sources`, `wedge_normals` and `wedges` are a `CreasedMesh`'s.

    across: (F, 3) the face opposite each corner, or -1. vertex_normals: (V, 3) pseudonormals; zero on the boundary.
    folded: (F,) the faces of a closed mesh that touch an edge at which it doubles back.
    """

    vertices: np.ndarray
    sources: np.ndarray
    wedge_normals: np.ndarray
    wedges: np.ndarray
    across: np.ndarray
    vertex_normals: np.ndarray
    folded: np.ndarray

    @classmethod
    def to(cls, mesh: CreasedMesh) -> Self:
        topology = Topology(mesh.faces)
        across = np.full(mesh.wedges.size, -1, dtype=np.int32)
        across[topology.next_corner(topology.joins, 2)] = topology.joined_faces[:, ::-1]
        normals = pseudonormals(mesh.vertices, topology.faces) * ~topology.on_boundary[:, None]
        folds = topology.sides[topology.joins[dihedral_angles(mesh.vertices, topology) > _FOLDED, 0]]
        folded = np.logical_and(np.isin(topology.faces, folds).any(axis=1), not len(topology.boundary))
        sources, wedges = mesh.sources.astype(np.int32), mesh.wedges.astype(np.int32)
        return cls(mesh.vertices, sources, mesh.normals, wedges, across.reshape(-1, 3), normals, folded)

    @cached_property
    def faces(self) -> np.ndarray:
        return self.sources[self.wedges].astype(np.int64)

    @cached_property
    def _face_normals(self) -> np.ndarray:
        return unit(area_vectors(self.vertices, self.faces))

    @cached_property
    def _locator(self) -> ExactLocator:
        return ExactLocator(self.vertices, self.faces)

    @cached_property
    def _winding_numbers(self) -> Callable[[np.ndarray], np.ndarray]:
        return winding_search(self.vertices, self.faces)

    def __getstate__(self) -> dict[str, np.ndarray]:
        """Without the search trees, which cannot be pickled."""
        return {name: value for name, value in vars(self).items() if not name.startswith("_")}

    def locate(self, points: np.ndarray) -> Location:
        return self._locator(points)

    def contact(self, points: np.ndarray) -> Contact:
        location = self.locate(points)
        cell, weights, feet = location.cell, location.weights, location.blend(self.vertices, self.faces)
        offsets, normals, sides = points - feet, self._face_normals.take(cell, axis=0), np.zeros(len(points))
        # Over the inside of a face, its normal is the gradient; few points lie off an edge or a vertex.
        (rows,) = np.nonzero((weights.T <= 0).any(axis=0))
        own, shares = cell[rows], weights[rows]
        other = self.across[own, shares.argmin(axis=1)]
        at_edge = (normals[rows] + self._face_normals[other]) * (other >= 0)[:, None]
        at_vertex = self.vertex_normals[self.faces[own, shares.argmax(axis=1)]]
        sides[rows] = dot(offsets[rows], np.where((shares > 0).sum(axis=1, keepdims=True) == 1, at_vertex, at_edge))
        doubtful = self.folded[cell] & (location.distance > _ON_THE_MESH)
        if doubtful.any():
            sides[doubtful] = 0.5 - self._winding_numbers(points[doubtful])
        is_round = (sides != 0) & (location.distance > _ON_THE_MESH)
        normals[is_round] = unit(offsets[is_round]) * np.sign(sides[is_round])[:, None]
        return Contact(location, feet, dot(offsets, normals), normals)

    def __call__(self, points: Tensor) -> Tensor:
        return self.linearize(points)[0]

    def linearize(self, points: Tensor) -> tuple[Tensor, Tensor]:
        def of_block(block: Tensor) -> tuple[Tensor, Tensor]:
            contact = self.contact(host(block))
            return like(block, contact.distances[:, None]), like(block, contact.gradients[:, None])

        values, jacobians = nearby_together(of_block, points)
        return values, jacobians

    def normals(self, feet: Tensor) -> Tensor:
        location = self.locate(host(feet))
        corners, normals = self.vertices[self.faces[location.cell]], self.wedge_normals[self.wedges[location.cell]]
        # The gradients of the barycentric coordinates carry the derivative; the value is the plain interpolation.
        vectors = np.cross(corners[:, 1] - corners[:, 0], corners[:, 2] - corners[:, 0])
        rises = np.cross(unit(vectors)[:, None], np.roll(corners, 1, axis=1) - np.roll(corners, -1, axis=1))
        turning = like(feet, rises.mT @ normals / np.maximum(length(vectors), 1e-300)[:, None, None])
        moved = (feet - like(feet, host(feet)))[:, None] @ turning
        return normalized(like(feet, location.blend(self.wedge_normals, self.wedges)) + moved[:, 0])

    def guess_feet(self, points: Tensor, vertices: Tensor, spacing: float) -> Guess:
        contact = self.contact(host(points))
        normals = unit(contact.location.blend(self.wedge_normals, self.wedges))
        # Off an acute edge, the normal of either face can point the wrong way.
        normals = np.where((dot(normals, contact.gradients) > 0.1)[:, None], normals, contact.gradients)
        return Guess(like(points, contact.feet), like(points, normals), xp.ones_like(vertices) > 0)

    def resolution(self, spacing: float) -> float:
        return 0.0
